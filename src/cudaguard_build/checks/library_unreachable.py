"""A library that the linker or the loader will not find."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import catalog
from ..edits import AddLibrary, AddLinkDir, AddUnversionedLink, Remedy
from ..formats.elf.binary import NOT_FOUND, BadFile, Binary
from ..inputs.wheel import UNKNOWN_SITE, major_of
from ..machine.rules import RuleKind
from ..machine.trace import Search
from ..machine.versions import is_stub, numbers
from ..platforms.linux.ld_so_conf import configured_dirs
from ..report import Evidence
from ..simulate.hooks import hook_for
from ..simulate.outcome import Effect, Outcome
from ..simulate.result import Simulation
from ..simulate.shipping import is_lacking
from .helpers.better_copy import good_copy, versioned_copy
from .helpers.evidence import blame_module, dir_of, listed, other_majors
from .helpers.failed_searches import FailedSearch, consequence, extent, finding, leading, names_at_stage
from .helpers.install_command import how_to_install
from .helpers.package_fixes import add_packages
from .helpers.path_fixes import kinds_of, put_first, ways_to_reach
from .helpers.protocol import Problem

CODE = "library-unreachable"
EXPLANATION = """\
The linker or the loader will not find a required library.

This can happen with a working toolkit. CMake links targets with only CUDA sources as CUDA, and omits the
toolkit's directory from their RUNPATH. It also omits any directory in `LIBRARY_PATH`.

When a program links against such a target, GNU ld searches for the target's dependencies, ignoring `-L`,
`LIBRARY_PATH` and `ld.so.cache`. gold, LLD and mold skip that search, so the program links but does not
start. A backend loaded at run time fails only then.

The fix adds a RUNPATH to the library that has the dependency, because the program's RUNPATH is not inherited.
A linker with a sysroot, such as conda's, also needs `-rpath-link`.

On Windows, DLLs must be next to the program or on `PATH`. For Python modules, they must be next to the module
or in a directory passed to `os.add_dll_directory`. CUDA 13 and later keep them in `bin\\x64`.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    by_home: dict[object, tuple[list[Binary], list[FailedSearch]]] = {}
    for outcome in (each for each in simulation.outcomes if not each.is_for_another_torch):
        for search in outcome.resolution.failed:
            if not search.obstacle and _counts(simulation, outcome, search):
                copy = _home(simulation, search)
                cause: object = _cause(simulation, outcome, copy), search in simulation.unsupplied
                copies, failures = by_home.setdefault(cause, ([], []))
                copies += [copy] if copy else []
                failures.append(FailedSearch(_with_doubt(outcome, search), search))
    # Probed directories that each keep their own copy out of reach have one cause, and get one fix.
    by_names: dict[object, tuple[list[Binary], list[FailedSearch]]] = {}
    for cause, (copies, failures) in by_home.items():
        is_probed = copies and not any(
            x.outcome.package or x.outcome.resolution.root.planned for x in failures
        )
        key = frozenset(each.search.name for each in failures) if is_probed else cause
        all_copies, all_failures = by_names.setdefault(key, ([], []))
        all_copies += copies
        all_failures += failures
    for copies, failures in by_names.values():
        yield _problem(simulation, failures, copies)


def _cause(simulation: Simulation, outcome: Outcome, copy: Binary | None) -> object:
    """Return what the failures of one finding share: a directory and, in an environment, a package."""
    home = copy and simulation.disk.real_path(os.path.dirname(copy.path))
    if not outcome.package:
        return home
    # NVIDIA's wheels for CUDA 12 have a directory each.
    return home and home.partition("/nvidia/")[0], outcome.package, outcome.optional and outcome.action


def _counts(simulation: Simulation, outcome: Outcome, search: Search) -> bool:
    if search.direct:  # an ExternalProject may yet write it
        build = simulation.input.build_dir
        return not (build and any((step.path or "").startswith(f"{build}/") for step in search.steps))
    if outcome.stage == "link" or search in simulation.unsupplied:
        return True
    if simulation.shipped and is_lacking(simulation.shipped, search):
        return False  # not-relocatable names it
    is_cuda = catalog.is_cuda_library(search.name)
    return not catalog.is_driver_library(search.name) and (is_cuda or outcome.stage == "load")


def _with_doubt(outcome: Outcome, search: Search) -> Outcome:
    if search.direct and search.steps[0].rule.kind is RuleKind.LINK_LINE:
        return replace(outcome, doubt="a step of the build may yet write that file")
    return outcome


def _home(simulation: Simulation, search: Search) -> Binary | None:
    if catalog.is_driver_library(search.name) and not search.direct:
        stub = simulation.input.compiler and simulation.input.compiler.library(
            f"lib{catalog.stem(search.name)}.so"
        )
        found = search.requester.linked_against.get(search.name) or (stub and simulation.disk.read(stub))
        return found if isinstance(found, Binary) else None
    # The copy in a directory that the build names is the one that it means.
    target, versioned = simulation.target_of(search.requester), versioned_copy(simulation, search)
    if target and versioned:
        named = (
            os.path.join(target.directory, x.removeprefix("-L")) for x in (*target.flags, *target.libraries)
        )
        if simulation.disk.real_path(os.path.dirname(versioned)) in map(simulation.disk.real_path, named):
            return None
    return good_copy(simulation, search)


def _problem(simulation: Simulation, failures: list[FailedSearch], copies: list[Binary]) -> Problem:
    by_dir = {os.path.dirname(each.path): each for each in copies}
    lead, names = leading(failures), names_at_stage(failures)
    homes = set(map(simulation.disk.real_path, by_dir))
    is_repeated = len(homes) > 1 and not lead.outcome.package
    copy = _home(simulation, lead.search) if is_repeated else next(iter(copies), None)
    linking = lead.outcome.stage == "link"
    if copy:
        are_wheels = lead.outcome.package and len(by_dir) > 1
        where = (
            f"NVIDIA's wheels, under {os.path.commonpath(list(by_dir))}"
            if are_wheels
            else dir_of(simulation, copy.path)
        )
        evidence = [Evidence("located in", where)]
        if is_stub(copy) and copy.title != lead.search.name:
            evidence = [
                Evidence("stub library", f"{copy.title} in {where} can replace the driver for linking")
            ]
        evidence += _causes(simulation, lead, copy)
        if is_repeated:
            others = [each for each in by_dir if each != os.path.dirname(copy.path)]
            evidence.append(Evidence("also in", listed(others)))
    elif (wheel := simulation.input.wheel) and any(
        wheel.vanishes(each.path) for each in _linked(lead.search)
    ):
        evidence = [Evidence("cause", "it is in the build environment, which is deleted after the build")]
    elif versioned := versioned_copy(simulation, lead.search):
        evidence = [Evidence("cause", f"{versioned} exists, but -l needs a symlink named {lead.search.name}")]
    else:
        evidence = [Evidence("cause", "not found in any toolkit or searched directory")]
    evidence += _other_majors(simulation, lead.search)
    message = f"{consequence(lead)}: {'ld' if linking else 'the loader'} cannot find {listed(names)}"
    found = finding(
        CODE,
        failures,
        message,
        evidence,
        symptom=_symptom(lead),
        alternatives=_alternatives(simulation, lead, names, copy),
    )
    remedies = _remedies(simulation, failures, copy)
    if lead.outcome.package and len(by_dir) > 1:
        remedies += (tuple(put_first(simulation, each) for each in by_dir.values()),)
    is_plugin = lead.outcome.package and lead.outcome.optional and not lead.outcome.advice
    return Problem(
        found,
        () if is_plugin else remedies,  # a program that does not use it should not be told to install it
        extent(failures),
        works_after_torch=lead.outcome.optional and bool(lead.outcome.advice),
        is_shipped=any(each.search in simulation.unsupplied for each in failures),
    )


def _remedies(
    simulation: Simulation, failures: Sequence[FailedSearch], copy: Binary | None
) -> tuple[Remedy, ...]:
    if not (copy and catalog.is_driver_library(copy.path)):
        imported = [failure for failure in failures if failure.outcome.action]
        installs = add_packages(simulation, imported, only_required=bool(copy)) if imported else ()
        links = [] if copy else [tuple(_unversioned_links(simulation, failures))]
        return (*installs, *ways_to_reach(simulation, failures, copy), *filter(None, links))
    kinds = kinds_of(simulation, [failure.outcome.resolution.root for failure in failures])
    if leading(failures).search.direct:
        return (tuple(AddLinkDir(kind, os.path.dirname(copy.path)) for kind in kinds),)
    return (tuple(AddLibrary(kind, copy.path, keep=False) for kind in kinds),)


def _unversioned_links(
    simulation: Simulation, failures: Sequence[FailedSearch]
) -> Iterator[AddUnversionedLink]:
    for _, search in failures:
        if path := versioned_copy(simulation, search):
            yield from (
                AddUnversionedLink(x, path, search.name) for x in kinds_of(simulation, [search.requester])
            )


def _causes(simulation: Simulation, lead: FailedSearch, copy: Binary) -> Iterator[Evidence]:
    outcome, search = lead
    machine, real_path = simulation.input.machine, simulation.disk.real_path
    requester, linker = search.requester, outcome.linker
    target = simulation.target_of(requester)
    directories = {real_path(os.path.dirname(each.path)) for each in (copy, *_linked(search))}

    def among(entries: Sequence[str]) -> str | None:
        return next((entry for entry in entries if real_path(machine.absolute(entry)) in directories), None)

    registered = among(configured_dirs(machine.root))
    if search.direct:
        yield Evidence("cause", f"{requester.title} links it by name, but no -L option adds that directory")
    elif outcome.stage == "install" and target:
        yield Evidence("cause", f"the installed {requester.title} has no RUNPATH entry for that directory")
    elif catalog.is_driver_library(search.name):
        yield Evidence("cause", "ld finds no driver, and the stub library is not on the program's link line")
    elif target and (entry := among(machine.entries("LIBRARY_PATH"))):
        yield Evidence("cause", f"LIBRARY_PATH contains {entry}, so CMake omits it from every RUNPATH")
        yield from blame_module(simulation, "LIBRARY_PATH", entry)
    elif target and among(target.implicit_dirs):
        is_by_nvcc = target.language == "CUDA" and catalog.is_cuda_library(search.name)
        compiler = "nvcc" if is_by_nvcc else "the compiler"
        omitted = f"{compiler}'s default directories, such as this one,"
        yield Evidence("cause", f"CMake leaves {omitted} out of the RUNPATH of {target.name}")
    elif not among((requester.runpath or requester.rpath or "").split(":")):
        yield Evidence("cause", f"{requester.title} has no RUNPATH entry for that directory")
    if outcome.stage == "link" and linker and linker.sysroot and not search.direct:
        yield Evidence("cause", f"this ld reads ld.so.conf and RUNPATHs under its sysroot, {linker.sysroot}")
    elif outcome.stage != "link" and registered:
        yield Evidence("cause", "ld.so.conf lists that directory, but ldconfig has not been run since")
    elif outcome.stage == "load" and linker and linker.flavour != "bfd" and len(search.chain) > 1:
        yield Evidence("note", f"{linker.title} does not look for it, so the link itself will succeed")


def _linked(search: Search) -> list[Binary]:
    linked = search.requester.linked_against.get(search.name)
    return [linked] if linked else []


def _other_majors(simulation: Simulation, search: Search) -> Iterator[Evidence]:
    for rule, path, _ in search.steps:
        if rule.kind is RuleKind.LD_LIBRARY_PATH and path and other_majors(path):
            yield from blame_module(simulation, "LD_LIBRARY_PATH", os.path.dirname(path))


def _symptom(lead: FailedSearch) -> str | None:
    search = lead.search
    if search.direct:
        return None if lead.outcome.doubt else f"cannot find -l{search.name[3:].removesuffix('.so')}"
    if lead.outcome.stage == "link":
        versions = search.requester.version_needs.get(search.name, ())
        suffix = f"@{versions[0]}" if len(versions) == 1 else ""
        return f"undefined reference to `{catalog.sample_symbol(search.name)}{suffix}'"
    skipped = [step.result for step in search.steps if isinstance(step.result, BadFile)]
    complaints = [file.loader_says for file in skipped if file.loader_says != NOT_FOUND]
    return f"{search.name}: {complaints[0] if complaints else NOT_FOUND}"


def _alternatives(
    simulation: Simulation, lead: FailedSearch, names: Sequence[str], copy: Binary | None
) -> Iterator[str]:
    outcome, search = lead
    major = major_of(search.requester)
    supplier = catalog.wheel_series(search.name, major) and catalog.wheel_of(search.name, major)
    if outcome.stage == "install" and not outcome.optional and supplier:
        requester, site = (
            search.requester,
            simulation.input.wheel.site if simulation.input.wheel else UNKNOWN_SITE,
        )
        way = os.path.relpath(f"{site}/{supplier[1]}", os.path.dirname(requester.path))
        line = f"set_property(TARGET {requester.title} APPEND PROPERTY INSTALL_RPATH $ORIGIN/{way})"
        lasting = (
            f"add to CMakeLists.txt: {line}"
            if requester.planned
            else f"set the RUNPATH of {requester.title} to $ORIGIN/{way}"
        )
        yield f"if you maintain this package, depend on {supplier[0]} and {lasting}"
    if copy and outcome.package and (rebuild_command := hook_for(outcome.package).rebuild_command):
        flags = f"-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-rpath,{os.path.dirname(copy.path)}"
        yield rebuild_command([flags])
    toolkit = simulation.input.compiler or next(iter(simulation.input.toolkits), None)
    if not copy and search.direct and toolkit:
        yield from how_to_install(simulation.input.machine, toolkit, names)
        return
    torch_cuda = simulation.imports and outcome.package and simulation.imports.built_for("torch")
    if torch_cuda and (majors := catalog.majors(search.name)) and numbers(torch_cuda)[0] not in majors:
        yield f"install a release of {outcome.package} for CUDA {numbers(torch_cuda)[0]}, to match torch"
    if not copy:
        needs = " or ".join(map(str, sorted(catalog.majors(search.name))))
        yield f"install a package that provides {listed(names)}" + (f" (CUDA {needs})" if needs else "")
        return
    directory = os.path.dirname(copy.path)
    if catalog.is_driver_library(search.name):
        yield "use CMake 3.29 or later, where CUDA::cuda_driver passes the stub library to dependent targets"
    elif outcome.stage == "install" and outcome.optional:
        yield f"add {directory} to CMAKE_INSTALL_RPATH"
    elif not search.direct and not (outcome.stage == "link" and outcome.linker and outcome.linker.sysroot):
        if outcome.package and "/nvidia/" in directory:
            return  # one environment's wheels are not for the whole system
        if not search.requester.planned and outcome.effect is Effect.FAILS:
            way = os.path.relpath(directory, os.path.dirname(os.path.realpath(search.requester.path)))
            # A project's own library that lies so near is likely to be moved along.
            is_near = way.count("..") <= 1 and not catalog.is_cuda_library(search.name)
            recorded = shlex.quote(f"$ORIGIN/{way}".removesuffix("/.")) if is_near else directory
            yield f"relink {search.requester.title} with -Wl,-rpath,{recorded}"
        real_path = simulation.disk.real_path
        is_listed = real_path(directory) in map(real_path, configured_dirs(simulation.input.machine.root))
        yield f"as root, {'' if is_listed else f'list {directory} in /etc/ld.so.conf.d and '}run ldconfig"
