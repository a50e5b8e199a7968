"""Runs a trial build from start to end."""

import os
from collections.abc import Callable, Iterator

from ..local_files import list_dir
from ..machine.compiler_arguments import host_compiler_in
from ..simulate.result import Simulation
from ..simulate.trial_result import Trial
from .compiler import Compiler, Known
from .compiles import CompileTrial
from .links import LinkTrial
from .suspects import Suspects
from .workspace import workspace

_TOOL_PREFIXES = ("nv", "cicc", "ptxas", "cudafe", "fatbin")


def run_trial(
    simulation: Simulation, suspects: Suspects, known: Known, seconds: float, refine: Callable[[Trial], None]
) -> tuple[Trial, set[str]]:
    """Return the result, and the files that it depends on.

    `refine` runs the models again with what the trial has measured, before the links are tried.
    """
    check_input, trial = simulation.input, Trial()
    with workspace(check_input.machine, seconds) as space:
        compiler = Compiler(space, known)
        compiles = CompileTrial(simulation, compiler)
        compiles.run()
        trial.compile_failures += compiles.failures
        trial.gaps += compiles.gaps
        trial.own_errors = compiles.own_errors
        if compiles.has_cuda and not (trial.has_failed or trial.gaps):
            trial.passed.append("compile")
        if not any(each.command.language == "CUDA" for each in compiles.failures) and simulation.planned:
            links = LinkTrial(check_input, space, compiles, trial)
            space.allow(2 / 3)
            for name in suspects.names:
                links.measure(simulation.planned[name], for_versions=name in suspects.need_versions)
            for user, library, requester in suspects.of_versions:
                # Unless that target really needs the library, another may be the first to load it.
                if library not in trial.versions.get(requester, {}) and requester not in trial.calls:
                    trial.versions.get(user, {}).pop(library, None)
            refine(trial)
            failing = (x for x in simulation.outcomes if x.stage == "link" and not x.is_acceptable)
            doomed = {each.resolution.root.target or "" for each in failing}
            targets = [x for x in simulation.planned.values() if x.has_cuda and not x.target.optional]
            space.allow(1)
            if targets:
                links.run(targets, doomed & {each.target.name for each in targets})
    trial.gaps = list(dict.fromkeys(trial.gaps))
    return trial, {*compiler.headers, *compiles.includes.sizes, *_tools_and_libraries(simulation)}


def _tools_and_libraries(simulation: Simulation) -> Iterator[str]:
    build = simulation.build
    commands = [each for code in build.code for each in code.compiles]
    programs = {"gcc", "as", "ld", *(each.compiler[0] for each in build.targets)}
    programs.update(x for each in commands for x in (*each.launcher[:1], each.compiler))
    programs.update(host_compiler_in(each.flags) or "gcc" for each in commands if each.language == "CUDA")
    yield from filter(None, map(simulation.machine.which, programs))
    if build.compiler:
        for directory in f"{build.compiler.root}/bin", f"{build.compiler.root}/nvvm/bin":
            yield from (f"{directory}/{x}" for x in list_dir(directory) if x.startswith(_TOOL_PREFIXES))
    for planned in (each for each in simulation.planned.values() if each.has_cuda):
        for found in planned.linked.inputs:
            path = found.archive or (found.library and not found.library.planned and found.library.path)
            if path and not os.path.normpath(path).startswith(f"{build.directory}/"):
                yield path
