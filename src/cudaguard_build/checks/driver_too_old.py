"""Check that the driver is new enough for the CUDA major version in use."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .. import catalog
from ..formats.elf.binary import Binary
from ..inputs.model import headline_order
from ..machine.versions import numbers
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import LoadedAddOn, Simulation
from .helpers.evidence import how_it_won, listed, with_link_target
from .helpers.path_fixes import ways_to_driver
from .helpers.torch_releases import release_notes, torch_by_hand, torch_for_this_machine

CODE = "driver-too-old"
EXPLANATION = """\
The driver is too old for the CUDA major version that a package, program or build needs.

Everything loads, but the first CUDA call fails with error 35. A major version's minimum driver runs all its
toolkits and all older ones. cuDNN and NCCL embed their own CUDA runtime under an unchanging file name, so a
CUDA 13 copy needs driver 580 even in a CUDA 12 program.

This is only a warning for cuDNN or NCCL in a Python package, on Jetson (whose drivers are numbered
differently), or when `target-driver` predates a `target-arch` GPU.

Upgrade the driver, or use a build for an older CUDA. Set `target-driver` to check another machine's driver
version.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    yield from _check_code(simulation)
    yield from _check_add_ons(simulation)
    yield from _check_target_gpu(simulation)


def _check_target_gpu(simulation: Simulation) -> Iterator[Problem]:
    """Yield a problem if `target-driver` predates a `target-arch` GPU. A local GPU already has a driver."""
    target = simulation.settings.target_driver
    added = {gpu: numbers(catalog.added_in(gpu, "") or "") for gpu in simulation.settings.target_arch or ()}
    branch, gpu = max(((catalog.DRIVER_BRANCH.get(x, 0), gpu) for gpu, x in added.items()), default=(0, 0))
    if target and numbers(target)[0] < branch and simulation.uses_cuda():
        message = f"GPU architecture {gpu} requires driver {branch}, but target-driver is {target}"
        way = f"install driver {branch} or later on the machine that has that GPU"
        yield Problem(Finding(CODE, "warning", "run", message, alternatives=(way,)))


def _check_code(simulation: Simulation) -> Iterator[Problem]:
    if majors := _unsupported_majors(simulation):
        problem = _problem(simulation, majors)
        if "torch" in majors:
            evidence = *problem.finding.evidence, *release_notes(simulation.imports)
            ways = *problem.finding.alternatives, *torch_by_hand(simulation)
            found = replace(problem.finding, evidence=evidence, alternatives=ways)
            problem = Problem(found, (*problem.remedies, *torch_for_this_machine(simulation)))
        yield problem


def _check_add_ons(simulation: Simulation) -> Iterator[Problem]:
    """Yield a problem for each add-on library that needs a newer driver than the code that loads it."""
    too_new = [each for each in simulation.add_ons() if not simulation.driver_runs(each.major, each.user)]
    reported = _unsupported_majors(simulation) if too_new else {}
    by_file: dict[object, list[LoadedAddOn]] = {}
    for each in too_new:
        if each.major > reported.get(each.user, 0):
            by_file.setdefault(each.library.identity, []).append(each)
    for uses in by_file.values():
        yield _problem(simulation, {each.user: each.major for each in uses}, uses[0].library)


def _unsupported_majors(simulation: Simulation) -> dict[str, int]:
    """Return each target, file or package whose own CUDA major version is too new for the driver."""
    return {user: major for user, major in simulation.own_majors() if not simulation.driver_runs(major, user)}


def _problem(simulation: Simulation, majors: Mapping[str, int], add_on: Binary | None = None) -> Problem:
    user, major = max(majors.items(), key=lambda pair: pair[1])
    driver = simulation.drivers.get(user, simulation.driver)
    version = simulation.driver_version(user)
    lowest_driver = simulation.machine.platform.lowest_driver
    lowest = lowest_driver.get(major, "").partition(".")[0]
    where = "the host, outside the container" if driver and driver.in_container else "the target machine"
    runnable = [each for each in sorted(lowest_driver) if simulation.driver_runs(each, user)]
    subject, build = listed(sorted(majors, key=headline_order)), "a build"
    own = None if driver and driver.is_the_hosts else driver
    evidence = [*how_it_won(simulation, own.search)] if own else [Evidence("set by", "target-driver")]
    packages = tuple(each for each in majors if simulation.imports and each in simulation.imports.packages)
    may_work = {name for name, each in simulation.planned.items() if each.target.optional}
    if any(simulation.driver_runs(number, name) for name, number in simulation.own_majors()):
        roots = simulation.named.roots  # an image may have a build for each CUDA major
        may_work |= {os.path.basename(each.path) for each in roots if each.may_be_unused}
    if add_on:
        name = add_on.soname or add_on.title
        subject = name if subject == add_on.title else f"{name} in {subject}"
        build = f"a build of {name}"
        shown = with_link_target(simulation.machine, add_on.path)
        evidence.insert(0, Evidence(name, f"{shown}, built for CUDA {major}"))
        may_work.update(packages)
    ways = [f"install driver {lowest} or later on {where}"]
    for older in runnable[-1:]:
        wheel = catalog.wheel_of(name, older) if add_on else None
        ways.append(f"use {build} for CUDA {older}" + (f", such as the one in {wheel[0]}" if wheel else ""))
    found = Finding(
        code=CODE,
        severity="warning" if may_work.issuperset(majors) or (driver and driver.is_tegra) else "error",
        stage="run",
        message=f"{subject} will see no GPU: CUDA {major} needs driver {lowest}, but the driver is {version}",
        evidence=tuple(evidence),
        symptom="CUDA driver version is insufficient for CUDA runtime version (error 35)",
        alternatives=tuple(ways),
        libraries=(name,) if add_on else (),
        targets=tuple(majors),
        packages=packages,
    )
    remedies = ways_to_driver(simulation, own, own.others) if own and own.others else ()
    return Problem(found, tuple(remedies))
