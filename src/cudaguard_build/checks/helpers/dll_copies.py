"""Finds the copies of a DLL on this machine other than the one that a search found."""

import os
import re
from collections.abc import Iterator

from ... import catalog
from ...formats.elf.binary import Binary
from ...inputs.wheel import major_of
from ...machine.files import Files
from ...machine.trace import Search
from ...platforms.windows.exports import missing_exports
from ...platforms.windows.files import path_key
from ...platforms.windows.system_dlls import is_vc_runtime
from ...platforms.windows.toolkits import cudnn_dirs, dll_dirs
from ...platforms.windows.visual_studio import find_visual_studios
from ...simulate.result import Simulation

_MAX_COPIES = 3
_MAJOR_IN_PATH = re.compile(r"[\\/](?:v|cu)?(1\d)(?:\.\d+)?(?=[\\/])")


def good_copies(simulation: Simulation, search: Search) -> list[Binary]:
    """Return the copies that export everything that the requester imports, the likeliest first."""
    user, files = search.requester, Files(simulation.disk)
    paths = {path_key(x): x for x in (os.path.join(x, search.name) for x in _directories(simulation, search))}
    read = (simulation.disk.read(os.path.normpath(path)) for path in paths.values())
    copies = [
        each
        for each in read
        if isinstance(each, Binary) and not each.planned and each.arch == user.arch
        if not (search.found and search.found.is_same_file(each))
        if not missing_exports(files, user, search.name, each)
    ]
    # cuDNN's DLLs have the same names for every CUDA major.
    majors = {min(x) for each in search.chain for name in each.needed if (x := catalog.majors(name))}
    if majors and not catalog.comes_with_toolkit(search.name):
        allowed = {*majors, major_of(user)}
        copies = [x for x in copies if set(map(int, _MAJOR_IN_PATH.findall(x.path))) <= allowed]
    return copies[:_MAX_COPIES]


def _directories(simulation: Simulation, search: Search) -> Iterator[str]:
    machine, python = simulation.machine, simulation.input.python
    if linked := search.requester.linked_against.get(search.name):
        yield os.path.dirname(linked.path)
    home = os.path.dirname(search.requester.path)
    yield home
    yield from (os.path.dirname(each.path) for each in search.untried if each.path)
    for toolkit in simulation.input.toolkits:
        yield from dll_dirs(machine, toolkit.root)
    yield from machine.program_dirs()
    yield from cudnn_dirs(machine)
    for site in python.path if python else ():
        for pattern in "nvidia/*/bin", "nvidia/*/bin/x86_64", "torch/lib":
            yield from machine.fs.glob(site, pattern)
    yield from (f"{home}/{each}" for each in ("lib", "bin", "../lib", "../bin", ".."))
    for studio in find_visual_studios(machine) if is_vc_runtime(search.name) else ():
        yield from machine.fs.glob(studio.directory, "VC/Redist/MSVC/*/x64/Microsoft.VC*")[::-1]


def with_its_needs(simulation: Simulation, copy: Binary) -> list[Binary]:
    """Return a DLL and the DLLs in its directory that it imports or opens."""
    closure, directory = {copy.title.lower(): copy}, os.path.dirname(copy.path)
    pending = [copy]
    for each in pending:
        names = [*each.needed, *catalog.opened_by_dll(each.title)]
        if catalog.stem(each.title).startswith(("cudnn", "nvrtc")):  # their parts open one another
            family = simulation.machine.fs.glob(directory, f"{each.title[:5]}*.dll")
            names += map(os.path.basename, family)
        for name in (x for x in names if x.lower() not in closure and not catalog.is_driver_library(x)):
            if isinstance(need := simulation.disk.read(os.path.join(directory, name)), Binary):
                closure[name.lower()] = need
                pending.append(need)
    return pending
