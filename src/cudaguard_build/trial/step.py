"""The trial as a step of a simulation: whether it runs, its cache, and what the models take from it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from .. import limits
from ..architectures import without_architectures
from ..coverage import Item, Weight
from ..deadline import seconds_left
from ..errors import CannotCheck, obstacle
from ..inputs.code import Code, Compile
from ..inputs.model import Target
from ..machine.compiler_variables import steering_variables
from ..simulate.result import Simulation
from ..simulate.trial_result import Trial
from .cache import TrialCache
from .suspects import Suspects, find_suspects

if TYPE_CHECKING:
    from .compiler import Known


class TrialStep:
    """Adds a trial to the simulations of one check. `cache` is a file in the build directory, if any."""

    def __init__(self, cache: str | None) -> None:
        self._cache = cache
        self._compiled: Known = {}
        self._seconds: float = limits.TRIAL_SECONDS

    def add_to(self, simulation: Simulation, simulate_targets: Callable[[Simulation], None]) -> None:
        check_input = simulation.input
        if code := _code_to_try(simulation):
            simulation.input = check_input.with_code(code)
            with check_input.machine.timed("running a trial build"):
                self._add_to(simulation, simulate_targets)
            simulation.input = simulation.input.with_code(check_input.build.code)

    def _add_to(self, simulation: Simulation, simulate_targets: Callable[[Simulation], None]) -> None:
        def refine(trial: Trial) -> None:
            if trial.calls or trial.versions:
                targets = with_measurements(simulation.build.targets, trial)
                simulation.input, simulation.skipped = simulation.input.with_targets(targets), []
                simulate_targets(simulation)

        suspects = find_suspects(simulation)
        build = simulation.build.directory
        cache = TrialCache(self._cache, build, _key(simulation, suspects)) if self._cache and build else None
        if trial := cache and cache.load():
            refine(trial)
        else:
            from .run import run_trial  # which a probe and an unchanged reconfigure never need

            # The rest of a configure's time is for the models, the rehearsal and the fix.
            seconds, start = min(self._seconds, seconds_left() * 2 / 3), time.monotonic()
            try:
                trial, files = run_trial(simulation, suspects, self._compiled, seconds, refine)
                if cache and not trial.has_failed:
                    cache.store(trial, files)
            except (OSError, CannotCheck) as error:
                trial = Trial(gaps=[obstacle(error) or str(error)])
            self._seconds -= time.monotonic() - start
        simulation.trial = trial
        simulation.skipped += (Item("compile", "build", "", x, Weight.MINOR, "trial") for x in trial.gaps)


def _code_to_try(simulation: Simulation) -> tuple[Code, ...]:
    """Return a build's commands. Before there are any, return one that shows why nvcc's probe has failed."""
    probe, code = simulation.nvcc_probe, simulation.build.code
    if not probe:
        return code
    config = probe.nvcc_config
    if code or not probe.toolkit:
        # A failure of nvcc itself would hide any failure of these commands.
        return code if (probe.toolkit or config.is_clang) and not probe.compile_error else ()
    if not ((config.flags and probe.compile_error) or (config.cmake.launcher and config.compiles)):
        return ()
    host_compiler = [f"-ccbin={config.host_compiler}"] if config.host_compiler else []
    flags = "-forward-unknown-to-host-compiler", *host_compiler, *without_architectures(config.flags)
    launcher, cwd = config.cmake.launcher, probe.machine.cwd
    command = Compile("CUDA code", "CUDA", launcher, probe.toolkit.nvcc, flags, cwd, ())
    return (Code(command.owner, (command,)),)


def with_measurements(targets: tuple[Target, ...], trial: Trial) -> tuple[Target, ...]:
    """Return the targets with the calls and symbol versions that the trial has measured."""
    return tuple(
        replace(
            each,
            calls=frozenset(trial.calls[each.name]) if each.name in trial.calls else each.calls,
            versions=tuple((key, tuple(value)) for key, value in trial.versions.get(each.name, {}).items()),
        )
        for each in targets
    )


def _key(simulation: Simulation, suspects: Suspects) -> object:
    links = [
        (x.path, x.kind, x.compiler, x.flags, x.libraries, x.code, x.device_link, x.optional)
        for x in simulation.build.targets
    ]
    failing = [each.resolution.root.path for each in simulation.outcomes if not each.is_acceptable]
    return simulation.build.code, links, suspects, failing, steering_variables(simulation.machine)
