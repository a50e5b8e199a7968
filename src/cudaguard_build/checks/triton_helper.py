"""Check that Triton can build its helper module and has not cached a broken one."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..edits import Edit, MakeLink, RemoveCacheFile, SetVariable
from ..formats.elf.binary import Binary
from ..machine.driver import LIBCUDA
from ..machine.machine import Machine
from ..report import Evidence, Finding
from ..simulate.hooks.triton import Triton, is_wanted
from ..simulate.imports import Imports
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed, with_link_target
from .helpers.image_advice import build_tools

CODE = "triton-helper"
EXPLANATION = """\
Triton will fail to build its driver helper module, or has cached a broken one.

Triton compiles `cuda_utils` at startup, which needs a C compiler, `Python.h` and libcuda. Versions up to 3.5
link `libcuda.so`. If that file is empty or a different library, the link succeeds without recording a
dependency, the import fails with an undefined symbol, and the broken helper stays cached.

A missing compiler or `Python.h` is only a warning if Triton was installed just as a dependency of torch.

To fix it, give Triton a valid `libcuda.so`. Up to 3.3, also delete the broken helper; later versions rebuild
it automatically.
"""
_UNDEFINED = "cuda_utils.so: undefined symbol: cuModuleGetFunction"


class _Obstacle(NamedTuple):
    text: str
    symptom: str
    way_out: str
    is_libcuda: bool = True


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (triton := simulation.triton):
        return
    driver = simulation.driver.library if simulation.driver else None
    obstacle = _obstacle(simulation.machine, triton, driver) if driver else None
    bad, imports = triton.bad_helpers, simulation.imports
    if not obstacle and not bad:
        return
    evidence = [Evidence("cached", f"{path}, which does not load {LIBCUDA}") for path in bad[:3]]
    edits: list[Edit] = []
    if obstacle and obstacle.is_libcuda and driver:
        edits += _point_at(simulation, triton, driver)
    elif obstacle and simulation.input.container:
        edits += build_tools(simulation.machine, triton.python_h)
    edits += dict.fromkeys(RemoveCacheFile(path) for path in bad)
    is_certain = bad or not (obstacle and imports) or _is_certain(imports, triton, obstacle)
    cached = listed(sorted({*map(os.path.basename, bad)}))
    cause = obstacle.text if obstacle else f"its cache contains a broken {cached}"
    found = Finding(
        code=CODE,
        severity="error" if is_certain else "warning",
        stage="load",
        message=f"Triton {'will' if is_certain else 'may'} fail to start: {cause}",
        evidence=tuple(evidence),
        symptom=_UNDEFINED if bad or not obstacle else obstacle.symptom,
        alternatives=(obstacle.way_out,) if obstacle else (),
        libraries=(triton.link_name,),
    )
    yield Problem(found, (tuple(edits),) if edits else (), len(bad) + bool(obstacle))


def _obstacle(machine: Machine, triton: Triton, driver: Binary) -> _Obstacle | None:
    link = f"{os.path.dirname(driver.path)}/{triton.link_name}"
    relink = f"as root, make {link} a symlink to {LIBCUDA}"
    linked = triton.linked
    if not triton.compiler:
        way = "install gcc, or set CC"
        return _Obstacle("there is no C compiler", "Failed to find C compiler", way, False)
    if triton.python_h:
        way = "install this Python's development package, such as python3-dev"
        return _Obstacle(f"{triton.python_h} is missing", "Python.h: No such file or directory", way, False)
    if not triton.has_libcuda:
        places = listed(triton.directories) or "ld.so.cache or LD_LIBRARY_PATH"
        text = f"it cannot find {LIBCUDA} in {places}"
        return _Obstacle(text, "libcuda.so cannot found!", "as root, run ldconfig")
    shown = with_link_target(machine, linked.path if linked else link, is_bad=True)
    if isinstance(linked, Binary):
        text = f"it will link {shown}, which is a different library ({linked.soname})"
        return None if linked.soname in (LIBCUDA, None) else _Obstacle(text, _UNDEFINED, relink)
    if linked and linked.loader == "fail":
        return _Obstacle(f"it will link {shown}, which is {linked.what}", _UNDEFINED, relink)
    text = f"{with_link_target(machine, link, is_bad=True)} is {linked.what if linked else 'missing'}"
    return _Obstacle(text, "cannot find -lcuda", relink)


def _is_certain(imports: Imports, triton: Triton, obstacle: _Obstacle) -> bool:
    is_certain = obstacle.is_libcuda or not imports.torch or is_wanted(imports.packages)
    return is_certain and not (triton.has_sound_helper and triton.has_libcuda)


def _point_at(simulation: Simulation, triton: Triton, driver: Binary) -> list[Edit]:
    """Return the edits that give Triton a valid libcuda.so.

    A directory that the user owns needs no root access, and its symlinks survive a driver upgrade.
    """
    directory = os.path.dirname(driver.path)
    if not triton.reads_variable:
        return [MakeLink(f"{directory}/{triton.link_name}", driver.path)]
    beside = simulation.disk.read(f"{directory}/{triton.link_name}")
    if isinstance(beside, Binary) and beside.soname == LIBCUDA:
        return [SetVariable("TRITON_LIBCUDA_PATH", directory)]
    own = f"{simulation.machine.data_dir()}/libcuda"
    links = [MakeLink(f"{own}/{name}", driver.path) for name in ("libcuda.so", LIBCUDA)]
    return [*links, SetVariable("TRITON_LIBCUDA_PATH", own)]
