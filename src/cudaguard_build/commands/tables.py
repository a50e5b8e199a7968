"""The rows of the tables that `probe` prints."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import catalog
from ..filesystem import Trees
from ..formats.cuda import involves_cuda, is_stub
from ..formats.cuda_release import static_cudart
from ..formats.device_code import units
from ..formats.elf.binary import Binary
from ..formats.pe.file import PeFile
from ..inputs.installed import InstalledToolkits
from ..inputs.wheel import Wheel, major_of
from ..machine.rules import RuleKind
from ..machine.trace import Resolution, Search
from ..machine.versions import Version, dotted, numbers, version_text
from ..report import LibraryRow, SystemLibrary, WheelRow
from ..simulate.result import Simulation
from ..simulator import Simulator

_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|util)\.so\.|ld-linux")


def _binaries(simulation: Simulation, wheel: Wheel) -> list[Binary]:
    return [each for _, source in wheel.files if isinstance(each := simulation.disk.read(source), Binary)]


def wheel_row(simulation: Simulation, wheel: Wheel) -> WheelRow:
    return _needs(simulation, wheel.name, _binaries(simulation, wheel))


def file_rows(simulation: Simulation, paths: Sequence[str]) -> Iterator[WheelRow]:
    """Yield the CUDA requirements of each program, library or directory, including all that it loads."""
    machine, fs = simulation.machine, simulation.machine.fs
    openers = {each.path: each.opened_by for each in simulation.named.roots}
    by_path: dict[str, list[Resolution]] = {}
    for load in (x.resolution for x in simulation.outcomes if x.stage == "load" and not x.package):
        opener = openers.get(load.root.path)
        for path in {*fs.lineage(load.root.path), *([next(fs.lineage(opener))] if opener else ())}:
            by_path.setdefault(path, []).append(load)
    for given in paths:
        own = by_path.get(next(fs.lineage(machine.absolute(given))), ())
        binaries = list({x.identity: x for each in own for x in each.binaries()}.values())
        if any(involves_cuda(each) or simulation.release_of(each) for each in binaries):
            row = _needs(simulation, given, binaries)
            if simulation.settings.runtime == "elsewhere" and machine.platform.binary_format == "ELF":
                shipped = Trees(fs, map(machine.absolute, paths))
                row = replace(row, system_libraries=_system_libraries(binaries, shipped))
            yield row


def _system_libraries(binaries: Sequence[Binary], shipped: Trees) -> tuple[SystemLibrary, ...]:
    """Return what the shipped files and their CUDA libraries need from the machine on which they run."""
    own = [x for x in binaries if x.path in shipped or catalog.is_cuda_library(x.title)]
    at_hand = {name for each in own for name in (each.title, each.soname)}
    newest: dict[str, dict[str, Version]] = {}
    for binary in (each for each in own if not catalog.is_driver_library(each.title)):
        for name in binary.needed:
            if name not in at_hand and not catalog.is_cuda_library(name):
                series = newest.setdefault("libc.so.6" if _OF_GLIBC.match(name) else name, {})
                for prefix, _, number in (
                    each.rpartition("_") for each in binary.version_needs.get(name, ())
                ):
                    series[prefix] = max(series.get(prefix, ()), numbers(number))
    return tuple(
        SystemLibrary(name, tuple(f"{prefix}_{dotted(x)}" for prefix, x in sorted(series.items()) if x))
        for name, series in sorted(newest.items())
    )


def _needs(simulation: Simulation, name: str, binaries: Sequence[Binary]) -> WheelRow:
    """Return a row in which an architecture counts as whole only if every compiled source has it."""
    sonames = (need for each in binaries for need in (each.soname or "", *each.needed))
    named = map(min, filter(None, map(catalog.majors, sonames)))
    release = max(map(simulation.release_of, binaries), default=())
    of_add_ons = filter(None, map(simulation.disk.add_on_major, binaries))
    major = max([*named, *release[:1], *of_add_ons], default=None)
    own = (each for each in binaries if not catalog.is_cuda_library(each.soname or each.title))
    sources = [
        {str(x.arch) for x in unit.entries} for each in own for unit in units(each.file) if unit.has_kernels
    ]
    everywhere = set.intersection(*sources) if sources else set[str]()
    whole, partial = (
        tuple(sorted(names, key=lambda name: (len(name), name)))
        for names in (everywhere, set[str]().union(*sources) - everywhere)
    )
    exact = dotted(release) if len(release) > 1 and release[0] == major else None
    driver = simulation.machine.platform.lowest_driver.get(major or 0)
    return WheelRow(name, major, driver, whole, partial, exact)


def file_library_rows(simulation: Simulation) -> Iterator[LibraryRow]:
    """Yield each CUDA library that the files load, and where it comes from. No driver is ever shipped."""
    loads = [each.resolution for each in simulation.outcomes if each.stage == "load" and not each.package]
    searches = [search for each in loads for search in each.searches if catalog.is_cuda_library(search.name)]
    searches += [each.search for each in simulation.drivers.values() if loads]
    is_here = simulation.settings.runtime == "here"
    distinct: dict[object, Search] = {}
    for search in searches:
        distinct.setdefault((search.name, search.found and search.found.identity), search)
    for search in (x for x in distinct.values() if is_here or not catalog.is_driver_library(x.name)):
        found, rule = search.found, str(search.rule) if search.found else None
        if not is_here and not (found and found.path in simulation.shipped):
            where = "on the target machine" if isinstance(search.requester, PeFile) else "in the image"
            rule = f"must be bundled or installed {where}"
        elif found and search.rule.kind is RuleKind.ASSUMED:
            rule = "in the directory, but not on any RUNPATH"
        if found and simulation.input.container and found.planned:
            yield LibraryRow(search.name, found.path, simulation.settings.target_driver, "the host's driver")
        elif found:
            version = "stub" if is_stub(found) else version_text(simulation.machine, found.path)
            yield LibraryRow(search.name, simulation.machine.fs.tidy(found.path), version, rule)
        else:
            yield LibraryRow(search.name, None, None, rule)
    for binary in {each.identity: each for load in loads for each in load.binaries()}.values():
        if simulation.release_of(binary) and (major := static_cudart(binary)) is not None:
            name = "cudart_static.lib" if isinstance(binary, PeFile) else "libcudart_static.a"
            yield LibraryRow(name, binary.path, str(major) if major else None, "statically linked")


def wheel_library_rows(simulation: Simulation, wheel: Wheel) -> Iterator[LibraryRow]:
    """Yield each CUDA library that the wheel needs, and where it will come from."""
    binaries = _binaries(simulation, wheel)
    users = {name: each for each in binaries for name in each.needed if catalog.is_cuda_library(name)}
    own = {os.path.normpath(place) for place, _ in wheel.files}
    for name, user in users.items():
        search = next(filter(None, (each.resolution.search_for(name) for each in simulation.outcomes)), None)
        supplier = wheel.supplier(name, major_of(user))
        found = search.found if search and search.found and search.rule.kind is not RuleKind.ASSUMED else None
        if catalog.is_driver_library(name):
            yield LibraryRow(name, found.path if found else None, None, "the driver on the target machine")
        elif search and found:
            path = os.path.normpath(found.path) if found.path.startswith(wheel.site) else found.path
            outside = supplier[0] if supplier and found.planned else "this machine"
            origin = "the wheel" if path in own else outside
            version = None if found.planned or path in own else version_text(simulation.machine, path)
            yield LibraryRow(name, path, version, f"{origin}, through {search.rule}")
        else:
            yield LibraryRow(name, None, None, supplier and f"{supplier[0]}, if it is loaded first")


def machine_library_rows(installed: InstalledToolkits, simulator: Simulator) -> Iterator[LibraryRow]:
    """Yield what the loader picks for the toolkit's major, or with no toolkit for any major."""
    machine, platform, compiler = installed.machine, installed.machine.platform, installed.compiler()
    majors = compiler.version[:1] if compiler and compiler.version else (13, 12, 11)
    for stem in "cudart", "cublas", "cuda":
        names = (
            [platform.driver_library] if stem == "cuda" else [platform.library_name(stem, x) for x in majors]
        )
        searches = [simulator.find(machine, name) for name in names]
        for search in searches:
            if found := search.found:
                version = "stub" if is_stub(found) else version_text(machine, found.path)
                yield LibraryRow(search.name, found.path, version, str(search.rule))
        if not any(search.found for search in searches):
            label = names[0] if len(names) == 1 else names[0].partition(stem)[0] + stem
            yield LibraryRow(label, None, None, None)
