"""The causes and remedies of a failed search by ld or ld.so."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from ... import catalog
from ...edits import AddLibrary, AddLinkDir, AddUnversionedLink, Remedy
from ...formats.cuda import is_stub
from ...formats.elf.binary import NOT_FOUND, BadFile, Binary
from ...inputs.wheel import UNKNOWN_SITE, major_of
from ...machine.rules import RuleKind
from ...machine.trace import Search, Unbound
from ...machine.versions import numbers
from ...platforms.linux.binding import satisfies
from ...platforms.linux.ld_so_conf import configured_dirs
from ...report import Evidence
from ...simulate.hooks import hook_for
from ...simulate.outcome import Effect
from ...simulate.result import Simulation
from . import image_advice
from .better_copy import good_copy, versioned_copy
from .evidence import blame_module, dir_of, listed, other_majors
from .failed_searches import Explanation, FailedSearch, leading, names_at_stage
from .install_command import how_to_install
from .package_fixes import add_packages
from .path_fixes import kinds_of, put_first, ways_to_reach
from .providers import how_to_provide


def copies(simulation: Simulation, search: Search, suits: Callable[[Binary], bool] = bool) -> list[Binary]:
    return list(filter(None, [good_copy(simulation, search, suits)]))


def copies_of_missing(simulation: Simulation, search: Search) -> list[Binary]:
    return list(filter(None, [_home(simulation, search)]))


def copies_defining(simulation: Simulation, search: Search, lack: Unbound) -> list[Binary]:
    return copies(simulation, search, partial(satisfies, symbol=lack))


def ways_to_any(
    simulation: Simulation, failures: Sequence[FailedSearch], copies: Sequence[Binary]
) -> tuple[Remedy, ...]:
    return ways_to_reach(simulation, failures, next(iter(copies), None))


def explain_missing(simulation: Simulation, found: Mapping[FailedSearch, list[Binary]]) -> Explanation:
    failures, copies = list(found), [copy for each in found.values() for copy in each]
    by_dir = {os.path.dirname(each.path): each for each in copies}
    lead, names = leading(failures), names_at_stage(failures)
    homes = set(map(simulation.disk.real_path, by_dir))
    wheel = simulation.build.wheel
    is_repeated = len(homes) > 1 and not lead.outcome.package
    copy = _home(simulation, lead.search) if is_repeated else next(iter(copies), None)
    if copy:
        if lead.outcome.package and len(by_dir) > 1:
            where = f"NVIDIA's wheels, under {os.path.commonpath(list(by_dir))}"
        else:
            where = dir_of(simulation, copy.path)
        evidence = [Evidence("located in", where)]
        if is_stub(copy) and copy.title != lead.search.name:
            text = f"{copy.title} in {where} can replace the driver for linking"
            evidence = [Evidence("stub library", text)]
        evidence += _causes(simulation, lead, copy)
        if is_repeated:
            others = [each for each in by_dir if each != os.path.dirname(copy.path)]
            evidence.append(Evidence("also in", listed(others)))
    elif wheel and any(wheel.vanishes(each.path) for each in _linked(lead.search)):
        evidence = [Evidence("cause", "it is in the build environment, which is deleted after the build")]
    elif versioned := versioned_copy(simulation, lead.search):
        evidence = [Evidence("cause", f"{versioned} exists, but -l needs a symlink named {lead.search.name}")]
    else:
        evidence = [Evidence("cause", "not found in any toolkit or searched directory")]
    evidence += _other_majors(simulation, lead.search)
    remedies = _remedies(simulation, failures, copy)
    if lead.outcome.package and len(by_dir) > 1:
        remedies += (tuple(put_first(simulation, each) for each in by_dir.values()),)
    explanation = Explanation(
        evidence, _symptom(lead), _alternatives(simulation, lead, names, copy), remedies
    )
    if simulation.input.container and not copy:
        return image_advice.for_absent_library(simulation, failures, explanation)
    return explanation


def _home(simulation: Simulation, search: Search) -> Binary | None:
    if catalog.is_driver_library(search.name) and not search.direct:
        toolkit = simulation.build.compiler
        stub = toolkit and toolkit.library(f"lib{catalog.stem(search.name)}.so")
        found = search.requester.linked_against.get(search.name) or (stub and simulation.disk.read(stub))
        return found if isinstance(found, Binary) else None
    # If the build names the directory of a versioned copy, that copy is the intended one.
    target, versioned = simulation.target_of(search.requester), versioned_copy(simulation, search)
    if target and versioned:
        arguments = (*target.flags, *target.libraries)
        named = (os.path.join(target.directory, x.removeprefix("-L")) for x in arguments)
        if simulation.disk.real_path(os.path.dirname(versioned)) in map(simulation.disk.real_path, named):
            return None
    return good_copy(simulation, search)


def _remedies(
    simulation: Simulation, failures: Sequence[FailedSearch], copy: Binary | None
) -> tuple[Remedy, ...]:
    if not (copy and catalog.is_driver_library(copy.path)):
        imported = [failure for failure in failures if failure.outcome.action]
        imports = simulation.imports
        installs = add_packages(imports, imported, only_required=bool(copy)) if imports and imported else ()
        links = () if copy else _unversioned_links(simulation, failures)
        return (*installs, *ways_to_reach(simulation, failures, copy), *filter(None, [links]))
    kinds = kinds_of(simulation, [failure.outcome.resolution.root for failure in failures])
    if leading(failures).search.direct:
        return (tuple(AddLinkDir(kind, os.path.dirname(copy.path)) for kind in kinds),)
    return (tuple(AddLibrary(kind, copy.path, keep=False) for kind in kinds),)


def _unversioned_links(simulation: Simulation, failures: Sequence[FailedSearch]) -> Remedy:
    return tuple(
        AddUnversionedLink(kind, path, search.name)
        for _, search in failures
        if (path := versioned_copy(simulation, search))
        for kind in kinds_of(simulation, [search.requester])
    )


def _causes(simulation: Simulation, lead: FailedSearch, copy: Binary) -> Iterator[Evidence]:
    outcome, search = lead
    machine, real_path = simulation.machine, simulation.disk.real_path
    requester, linker = search.requester, outcome.linker
    target = simulation.target_of(requester)
    directories = {real_path(os.path.dirname(each.path)) for each in (copy, *_linked(search))}

    def among(entries: Sequence[str]) -> str | None:
        return next((entry for entry in entries if real_path(machine.absolute(entry)) in directories), None)

    registered = among(configured_dirs(machine))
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
        if rule.kind is RuleKind.LD_LIBRARY_PATH and path and other_majors(simulation.machine, path):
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
    machine, requester = simulation.machine, search.requester
    major = major_of(requester)
    supplier = catalog.wheel_series(search.name, major) and catalog.wheel_of(search.name, major)
    if outcome.stage == "install" and not outcome.optional and supplier:
        site = simulation.build.wheel.site if simulation.build.wheel else UNKNOWN_SITE
        way = os.path.relpath(f"{site}/{supplier[1]}", os.path.dirname(requester.path))
        line = f"set_property(TARGET {requester.title} APPEND PROPERTY INSTALL_RPATH $ORIGIN/{way})"
        lasting = (
            f"add to CMakeLists.txt: {line}"
            if requester.planned
            else f"set the RUNPATH of {requester.title} to $ORIGIN/{way}"
        )
        yield f"if you maintain this package, depend on {supplier[0]} and {lasting}"
    if copy and outcome.package and (rebuild_command := hook_for(machine, outcome.package).rebuild_command):
        flags = f"-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-rpath,{os.path.dirname(copy.path)}"
        yield rebuild_command(machine.platform, [flags])
    toolkit = simulation.build.compiler or next(iter(simulation.input.toolkits), None)
    if not copy and search.direct and toolkit:
        yield from how_to_install(machine, toolkit, names)
        return
    torch_cuda = simulation.imports and outcome.package and simulation.imports.built_for("torch")
    if torch_cuda and (majors := catalog.majors(search.name)) and numbers(torch_cuda)[0] not in majors:
        yield f"install a release of {outcome.package} for CUDA {numbers(torch_cuda)[0]}, to match torch"
    if not copy:
        yield from how_to_provide(simulation, lead, names)
        return
    directory = os.path.dirname(copy.path)
    if catalog.is_driver_library(search.name):
        yield "use CMake 3.29 or later, where CUDA::cuda_driver passes the stub library to dependent targets"
    elif outcome.stage == "install" and outcome.optional:
        yield f"add {directory} to CMAKE_INSTALL_RPATH"
    elif not search.direct and not (outcome.stage == "link" and outcome.linker and outcome.linker.sysroot):
        if outcome.package and "/nvidia/" in directory:
            return  # one environment's wheels are not for the whole system
        if not requester.planned and outcome.effect is Effect.FAILS:
            way = os.path.relpath(directory, os.path.dirname(machine.fs.resolve(requester.path)))
            # A project's own library that is this close will probably be moved with the binary.
            is_near = way.count("..") <= 1 and not catalog.is_cuda_library(search.name)
            recorded = shlex.quote(f"$ORIGIN/{way}".removesuffix("/.")) if is_near else directory
            yield f"relink {requester.title} with -Wl,-rpath,{recorded}"
        real_path = simulation.disk.real_path
        is_listed = real_path(directory) in map(real_path, configured_dirs(machine))
        yield f"as root, {'' if is_listed else f'list {directory} in /etc/ld.so.conf.d and '}run ldconfig"
