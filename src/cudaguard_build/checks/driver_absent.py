"""Check that the loader can find an NVIDIA driver."""

from collections.abc import Iterator
from dataclasses import replace

from .. import catalog
from ..edits import SetVariable
from ..images import capabilities
from ..machine.driver import LIBCUDA, Driver
from ..report import Evidence, Finding, Severity
from ..simulate.outcome import Effect
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed, search_rows, with_link_target
from .helpers.path_fixes import put_first

CODE = "driver-absent"
EXPLANATION = """\
The loader cannot find an NVIDIA driver (`libcuda.so.1` or `nvcuda.dll`).

This is normal on build machines: containers and CI link against the toolkit's stub library, and the target
machine provides the driver. It is therefore a note, or an error with `require-driver`.

It is a warning if a probed program links the driver directly and cannot start, or if the driver is outside
the search path, as on WSL or Jetson. The fix adds its directory to that path.

In an image, it is an error if `NVIDIA_DRIVER_CAPABILITIES` omits a driver library that is needed.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    driver, is_required = simulation.driver, simulation.settings.require_driver
    if simulation.input.container and (problem := _not_mounted(simulation) or _not_searched(simulation)):
        yield problem
        return
    if driver and driver.library:
        yield from _missing_parts(simulation, driver)
    if not driver or driver.library or (driver.flaw and (driver.others or driver.search.rule.is_recorded)):
        return
    if simulation.input.container:  # it needs no libcuda
        return
    evidence = []
    for file in (step.result for step in driver.search.steps if step.result):
        shown = with_link_target(simulation.machine, file.path, is_bad=True)
        evidence.append(Evidence("unusable", f"{shown} is {getattr(file, 'what', driver.flaw)}"))
    severity: Severity = "error" if is_required else "warning" if driver.others else "note"
    message = "no NVIDIA driver found: building will work, but running on a GPU requires a driver"
    ways: tuple[str, ...] = ()
    if driver.others:
        message = f"CUDA will see no GPU: the driver, {driver.others[0].path}, is not on the search path"
    elif module := driver.module_version:
        message = f"CUDA will see no GPU: kernel module {module} is loaded, but {driver.name} is missing"
        ways = (f"install the user-space libraries of driver {module}",)
    if driver.in_container and not driver.others and (driver.module_version or severity == "error"):
        ways = ("start the container with --gpus all and NVIDIA_DRIVER_CAPABILITIES=compute,utility",)
    remedies = tuple((put_first(simulation, each),) for each in driver.others)
    loads = (x for x in simulation.outcomes if x.stage == "load" and not (x.optional or x.doubt))
    fatal = (each for each in loads if each.effect is Effect.FAILS)
    linking = [x for x in fatal if any(y.name.lower() == driver.name for y in x.resolution.failed)]
    built = (each.resolution.root for each in linking if not each.resolution.root.planned)
    programs = [each.title for each in built if each.is_program]
    failing = [each.action for each in linking if each.action]
    if programs and not driver.others:
        message = f"{programs[0]} will not start here: it needs {driver.name}, but no NVIDIA driver was found"
        severity = "warning" if severity == "note" else severity
        ways += ("pass --runtime elsewhere if the program will run on another machine",)
    elif failing and severity == "note":
        message = f"no NVIDIA driver found, so {failing[0]} will fail"
    finding = Finding(
        CODE, severity, "run", message, tuple(evidence), alternatives=ways, libraries=(driver.name,)
    )
    yield Problem(replace(finding, predicts_failure=bool(failing) and severity == "note"), remedies)


def _not_mounted(simulation: Simulation) -> Problem | None:
    """Return the problem of an image that needs driver libraries for which it does not ask."""
    asked = capabilities.requested(simulation.machine.env)
    # Each library, with whether it is certainly needed. cudart opens libcuda by name.
    needs = {LIBCUDA: True} if any(simulation.majors()) else {}
    for outcome in (each for each in simulation.outcomes if not each.optional):
        is_fatal = not outcome.doubt and outcome.effect is Effect.FAILS
        needs |= {each.name: needs.get(each.name) or is_fatal for each in outcome.resolution.failed}
    lacking = {
        name: each for name in needs if (each := capabilities.capability_with(name)) and each not in asked
    }
    if not lacking:
        return None
    added, is_certain = list(dict.fromkeys(lacking.values())), any(needs[name] for name in lacking)
    finding = Finding(
        CODE,
        "error",
        "run",
        f"the container will not get the host's {listed(list(lacking))}:"
        f" {capabilities.VARIABLE} lacks {listed(added)}",
        (Evidence("asks for", ",".join(asked)),),
        alternatives=(f"start the container with -e {capabilities.VARIABLE}={','.join([*asked, *added])}",),
        libraries=tuple(lacking),
    )
    remedy = (SetVariable(capabilities.VARIABLE, ",".join([*asked, *added])),)
    return Problem(finding, (remedy,), is_doubtful=not is_certain)


def _not_searched(simulation: Simulation) -> Problem | None:
    """Return the problem of a loader that ignores the driver's directory and the cache, as Nix's does."""
    driver = simulation.driver
    if not driver or driver.library or driver.others or not any(simulation.majors()):
        return None
    message = f"CUDA may see no GPU: the loader does not search where the host's {driver.name} is mounted"
    way = "put the directory into which your hosts mount the driver on LD_LIBRARY_PATH"
    rows = search_rows(simulation.machine, driver.search)
    return Problem(Finding(CODE, "warning", "run", message, (), "the loader", rows, alternatives=(way,)))


def _missing_parts(simulation: Simulation, driver: Driver) -> Iterator[Problem]:
    """Yield a problem if other driver libraries, such as NVML, are missing. Containers must request them."""
    loads = (each for each in simulation.outcomes if each.stage == "load" and not each.optional)
    built = [(x, y.name) for x in loads for y in x.resolution.failed if not y.requester.planned]
    if failures := [(x, y) for x, y in built if catalog.is_driver_library(y) and y.lower() != driver.name]:
        outcome, name = failures[0]
        severity: Severity = "note" if driver.has_no_module else "warning"
        way = f"install the remaining libraries of driver {driver.version or ''}".strip()
        if driver.in_container:
            way = "start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility,video"
        found = Finding(
            CODE,
            "error" if simulation.settings.require_driver and not outcome.doubt else severity,
            "run",
            f"{outcome.action or outcome.resolution.root.title} will fail: the driver lacks {name}",
            alternatives=(way,),
            libraries=tuple(dict.fromkeys(name for _, name in failures)),
            predicts_failure=driver.has_no_module and not simulation.settings.require_driver,
            packages=tuple(dict.fromkeys(x.package for x, _ in failures if x.package)),
        )
        yield Problem(found)
