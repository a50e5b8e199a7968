"""Check that libcuda matches the kernel module."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..images.container import is_for_jetson
from ..machine.driver import Driver
from ..machine.versions import numbers, version_text
from ..report import Evidence, Finding, Severity
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import how_it_won
from .helpers.path_fixes import ways_to_driver

CODE = "driver-mismatch"
EXPLANATION = """\
The loaded libcuda does not match the kernel module, so every CUDA call fails.

Their versions must match (error 803). They diverge when the driver is upgraded without a reboot, or an image
ships its own libcuda. A forward-compatibility build (`cuda-compat`) may be newer if it lists the module's
branch and the GPU is a data center model (otherwise error 804).

Containers may mount unmarked forward-compatibility builds, so a newer libcuda there is at most a warning,
except on GeForce GPUs. If the module is visible without `/dev/nvidia*`, as in `docker build`, this is a note.
Jetson is not checked.

With `--image`, the image's own libcuda is compared with `target-driver`. NVIDIA's runtime prefers the one in
`/usr/local/cuda/compat` by itself, if that is newer than the host's.

Reboot, or remove the image's libcuda.
"""
_DATA_CENTER = re.compile(r"Tesla|\b(G?[ABH]\d{2,3}[A-Z]?|A2|L\d{1,2}S?|T4G?|V100S?)\b")


class _Verdict(NamedTuple):
    severity: Severity
    message: str
    error: int | None = None


def find(simulation: Simulation) -> Iterator[Problem]:
    driver, machine = simulation.driver, simulation.machine
    if not driver or not driver.library or driver.is_the_hosts:
        return
    version, module = version_text(machine, driver.library.path), driver.module_version
    way = "reboot if the driver was upgraded; otherwise install the same version of all driver components"
    if driver.in_container:
        way = "remove this libcuda from the image; the kernel module can only be changed on the host"
    if simulation.input.container:
        verdict, matching = _check_image(simulation, driver, version), [x for x in driver.others if x.planned]
        if verdict and verdict.error == 804:
            branch = numbers(version or "")[0]
            way = f"use a host with driver {branch} or later, or a data center GPU that --target-arch names"
    else:
        verdict = _check(driver, version, module)
        matching = [x for x in driver.others if version_text(machine, x.path) == module] if verdict else []
    if not verdict:
        return
    hidden = [Evidence("instead of", "the host's" if x.planned else x.path) for x in matching[:1]]
    found = Finding(
        code=CODE,
        severity=verdict.severity,
        stage="run",
        message=verdict.message,
        evidence=(*how_it_won(simulation, driver.search), *hidden),
        symptom=f"CUDA error {verdict.error}" if verdict.error else None,
        alternatives=(way,) if verdict.error else (),
        libraries=(driver.name,),
    )
    yield Problem(found, ways_to_driver(simulation, driver, matching) if matching and verdict.error else ())


def _check_image(simulation: Simulation, driver: Driver, version: str | None) -> _Verdict | None:
    """Check a libcuda that the image brings, and that is loaded instead of the host's."""
    host, gpus = simulation.settings.target_driver or "", simulation.settings.target_gpus
    own = f"the image's own libcuda{f' {version}' if version else ''}"
    if is_for_jetson(simulation.machine) or numbers(version or "0") == numbers(host):
        return None
    if not version or numbers(version)[: len(numbers(host))] == numbers(host):
        return _Verdict(
            "warning", f"CUDA calls may fail: {own} hides the host's, and suits only some drivers", 803
        )
    if (verdict := _check(driver, version, host)) or not driver.is_forward_compatible:
        return verdict
    forward = f"{own} replaces driver {host}, which only works on data center GPUs"
    if any(each.kind == "GeForce" for each in gpus):
        return _Verdict("error", f"CUDA calls will fail on a GeForce GPU: {forward}", 804)
    is_supported = gpus and all(each.kind == "data center" for each in gpus)
    return None if is_supported else _Verdict("warning", f"CUDA calls may fail: {forward}", 804)


def _check(driver: Driver, version: str | None, module: str | None) -> _Verdict | None:
    branches = driver.forward_branches
    if not (version and module) or version == module or driver.is_tegra:
        return None
    forward, fails = f"libcuda {version} is a forward-compatibility build", "CUDA calls will fail"
    if not driver.is_forward_compatible:
        differs = f"libcuda is {version}, but the kernel module is {module}"
        if driver.in_container and numbers(version)[0] > numbers(module)[0]:
            return _check_unmarked_build(driver, differs)
        return _Verdict("error", f"{fails}: {differs}", 803)
    if numbers(version) < numbers(module):
        return _Verdict("error", f"{fails}: {forward} older than kernel module {module}", 803)
    if branches and numbers(module)[0] not in branches:
        return _Verdict("error", f"{fails}: {forward} that does not support kernel module {module}", 803)
    for gpu in (each.name for each in driver.gpus):
        if "GeForce" in gpu:
            return _Verdict("error", f"{fails}: {forward}, which the {gpu} does not support", 804)
        if not _DATA_CENTER.search(gpu):
            return _Verdict("warning", f"{forward}, which the {gpu} may not support", 804)
    return None


def _check_unmarked_build(driver: Driver, differs: str) -> _Verdict | None:
    """Check a newer libcuda in a container, which may be an unmarked forward-compatibility build."""
    if any("GeForce" in each.name for each in driver.gpus):
        return _Verdict("error", f"CUDA calls will fail: {differs}", 803)
    return _Verdict("warning", f"{differs}; this only works if libcuda is a forward-compatibility build", 803)
