"""A library that the linker or the loader will not find."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import catalog
from ..edits import AddLibrary, AddLinkFolder, Remedy
from ..elf.binary import NOT_FOUND, BadFile, Binary
from ..inputs.wheel import UNKNOWN_SITE, major_of
from ..report import Evidence
from ..resolve.ld_so_conf import configured_folders
from ..resolve.trace import Search
from ..simulate.outcome import Attempt
from ..simulate.result import Survey
from .helpers.better_copy import good_copy
from .helpers.evidence import blame_module, folder_of, listed, other_majors, rebuild_llama_cpp_python
from .helpers.failed_searches import Hit, consequence, extent, finding, leading, names_at_stage
from .helpers.package_fixes import add_packages
from .helpers.path_fixes import kinds_of, ways_to_reach
from .helpers.protocol import Fault

CODE = "library-unreachable"
EXPLANATION = """\
The linker or the loader will not find a library that is needed.

One healthy toolkit is enough for this. CMake links a target whose sources are all CUDA as CUDA, and then
leaves the toolkit's folder out of its RUNPATH; LIBRARY_PATH does the same to any folder. When a program
is linked against that target, GNU ld looks for the target's own libraries, and ignores -L, LIBRARY_PATH
and ld.so.cache while it does. gold, LLD and mold do not look, so there the program links and does not
start. A backend that is opened at run time fails only when it is opened.

The lasting cure is a RUNPATH on the library that has the need: a RUNPATH is not inherited, so one on the
program alone does not help. An ld with a sysroot, such as conda's, needs -rpath-link as well.
"""


def find(survey: Survey) -> Iterator[Fault]:
    by_home: dict[object, tuple[Binary | None, list[Hit]]] = {}
    for attempt in survey.attempts:
        for search in attempt.resolution.failed:
            if not search.obstacle and _counts(survey, attempt, search):
                copy = _home(survey, search)
                home = copy and survey.disk.real_path(os.path.dirname(copy.path))
                by_home.setdefault(home, (copy, []))[1].append(Hit(_with_doubt(attempt, search), search))
    for copy, hits in by_home.values():
        yield _fault(survey, hits, copy)


def _counts(survey: Survey, attempt: Attempt, search: Search) -> bool:
    if search.direct:  # an ExternalProject may yet write it
        build = survey.scene.build_folder
        return not (build and any((step.path or "").startswith(f"{build}/") for step in search.steps))
    if attempt.stage == "link":
        return True
    is_cuda = catalog.is_cuda_library(search.name)
    return not catalog.is_driver_library(search.name) and (is_cuda or attempt.stage == "load")


def _with_doubt(attempt: Attempt, search: Search) -> Attempt:
    if search.direct and search.steps[0].rule == "link line":
        return replace(attempt, doubt="a step of the build may yet write that file")
    return attempt


def _home(survey: Survey, search: Search) -> Binary | None:
    if catalog.is_driver_library(search.name) and not search.direct:
        stub = survey.scene.compiler and survey.scene.compiler.library(f"lib{catalog.stem(search.name)}.so")
        found = search.requester.linked_against.get(search.name) or (stub and survey.disk.read(stub))
        return found if isinstance(found, Binary) else None
    return good_copy(survey, search)


def _fault(survey: Survey, hits: list[Hit], copy: Binary | None) -> Fault:
    lead, names = leading(hits), names_at_stage(hits)
    linking = lead.attempt.stage == "link"
    if copy:
        evidence = [Evidence("they are in" if len(names) > 1 else "it is in", folder_of(survey, copy.path))]
        evidence += _causes(survey, lead, copy)
    elif (wheel := survey.scene.wheel) and any(wheel.vanishes(each.path) for each in _linked(lead.search)):
        evidence = [Evidence("cause", "it lies in the build environment, which is deleted after the build")]
    else:
        evidence = [Evidence("cause", "no toolkit or folder in sight has a library of that name")]
    evidence += _other_majors(survey, lead.search)
    message = f"{consequence(lead)}: {'ld' if linking else 'the loader'} cannot find {listed(names)}"
    found = finding(
        CODE, hits, message, evidence, symptom=_symptom(lead), alternatives=_alternatives(survey, lead, copy)
    )
    return Fault(found, _remedies(survey, hits, copy), extent(hits))


def _remedies(survey: Survey, hits: Sequence[Hit], copy: Binary | None) -> tuple[Remedy, ...]:
    if not (copy and catalog.is_driver_library(copy.path)):
        imported = [hit.search for hit in hits if hit.attempt.action]
        installs = add_packages(survey, imported, only_required=bool(copy)) if imported else ()
        return (*installs, *ways_to_reach(survey, hits, copy))
    kinds = kinds_of(survey, [hit.attempt.resolution.root for hit in hits])
    if leading(hits).search.direct:
        return (tuple(AddLinkFolder(kind, os.path.dirname(copy.path)) for kind in kinds),)
    return (tuple(AddLibrary(kind, copy.path, keep=False) for kind in kinds),)


def _causes(survey: Survey, lead: Hit, copy: Binary) -> Iterator[Evidence]:
    attempt, search = lead
    host, real_path = survey.scene.host, survey.disk.real_path
    requester, linker = search.requester, attempt.linker
    target = survey.target_of(requester)
    folders = {real_path(os.path.dirname(each.path)) for each in (copy, *_linked(search))}

    def among(entries: Sequence[str]) -> str | None:
        return next((entry for entry in entries if real_path(host.absolute(entry)) in folders), None)

    registered = among(configured_folders(host.root))
    if search.direct:
        yield Evidence("cause", f"{requester.title} names it, and no -L option names that folder")
    elif attempt.stage == "install" and target:
        yield Evidence("cause", f"installing leaves that folder out of the RUNPATH of {requester.title}")
    elif catalog.is_driver_library(search.name):
        yield Evidence("cause", "ld sees no driver, and the toolkit's stub is not on the program's link line")
    elif target and (entry := among(host.entries("LIBRARY_PATH"))):
        yield Evidence("cause", f"LIBRARY_PATH names {entry}, so CMake leaves it out of every RUNPATH")
        yield from blame_module(survey, "LIBRARY_PATH", entry)
    elif target and among(target.implicit_folders):
        reason = (
            "is linked as CUDA" if target.language == "CUDA" else "has a compiler that counts it as its own"
        )
        yield Evidence("cause", f"{target.name} {reason}, so CMake leaves that folder out of its RUNPATH")
    elif not among((requester.runpath or requester.rpath or "").split(":")):
        yield Evidence("cause", f"{requester.title} has no RUNPATH to that folder")
    if attempt.stage == "link" and linker and linker.sysroot and not search.direct:
        yield Evidence("cause", f"this ld reads ld.so.conf and RUNPATHs under its sysroot, {linker.sysroot}")
    elif attempt.stage != "link" and registered:
        yield Evidence("cause", "ld.so.conf lists that folder, but ldconfig has not been run since")
    elif attempt.stage == "load" and linker and linker.flavour != "bfd" and len(search.chain) > 1:
        yield Evidence("note", f"{linker.title} does not look for it, so the link itself will succeed")


def _linked(search: Search) -> list[Binary]:
    linked = search.requester.linked_against.get(search.name)
    return [linked] if linked else []


def _other_majors(survey: Survey, search: Search) -> Iterator[Evidence]:
    for rule, path, _ in search.steps:
        if rule == "LD_LIBRARY_PATH" and path and other_majors(path):
            yield from blame_module(survey, rule, os.path.dirname(path))


def _symptom(lead: Hit) -> str | None:
    search = lead.search
    if search.direct:
        return None if lead.attempt.doubt else f"cannot find -l{search.name[3:].removesuffix('.so')}"
    if lead.attempt.stage == "link":
        versions = search.requester.version_needs.get(search.name, ())
        suffix = f"@{versions[0]}" if len(versions) == 1 else ""
        return f"undefined reference to `{catalog.sample_symbol(search.name)}{suffix}'"
    skipped = [step.result for step in search.steps if isinstance(step.result, BadFile)]
    complaints = [file.loader_says for file in skipped if file.loader_says != NOT_FOUND]
    return f"{search.name}: {complaints[0] if complaints else NOT_FOUND}"


def _alternatives(survey: Survey, lead: Hit, copy: Binary | None) -> Iterator[str]:
    attempt, search = lead
    supplier = catalog.wheel_of(search.name, major_of(search.requester))
    if attempt.stage == "install" and not attempt.optional and supplier:
        requester, site = search.requester, survey.scene.wheel.site if survey.scene.wheel else UNKNOWN_SITE
        way = os.path.relpath(f"{site}/{supplier[1]}", os.path.dirname(requester.path))
        line = f"set_property(TARGET {requester.title} APPEND PROPERTY INSTALL_RPATH $ORIGIN/{way})"
        lasting = (
            f"add to CMakeLists.txt: {line}" if requester.planned else f"give it the RUNPATH $ORIGIN/{way}"
        )
        yield f"as its author, depend on {supplier[0]} and {lasting}"
    if attempt.package == "llama-cpp-python" and copy:
        flags = f"-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-rpath,{os.path.dirname(copy.path)}"
        yield rebuild_llama_cpp_python(flags)
    if not copy:
        needs = " or ".join(map(str, sorted(catalog.majors(search.name))))
        yield f"install the package that has {search.name}" + (f" (CUDA {needs})" if needs else "")
        return
    folder = os.path.dirname(copy.path)
    if catalog.is_driver_library(search.name):
        yield "use CMake 3.29 or later, whose CUDA::cuda_driver passes the stub on"
    elif attempt.stage == "install" and attempt.optional:
        yield f"add {folder} to CMAKE_INSTALL_RPATH"
    elif not search.direct and not (attempt.stage == "link" and attempt.linker and attempt.linker.sysroot):
        if not search.requester.planned and not attempt.first_use:
            yield f"link {search.requester.title} again with -Wl,-rpath,{folder}"
        yield f"as root, list {folder} in /etc/ld.so.conf.d and run ldconfig"
