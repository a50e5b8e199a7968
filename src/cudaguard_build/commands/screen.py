"""Checks a CMake build from its single real configure, and clears it if no rehearsal is needed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..builds.cmake.predict.build import Prediction, predict
from ..builds.cmake.predict.graph import Unsure
from ..builds.cmake.project import Project
from ..builds.cmake.unsafe_steps import unsafe_step
from ..checks import find_problems
from ..cmake_files.list_files import has_unread_flags
from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..local_files import list_dir
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.trial_result import Trial
from ..simulator import Simulator
from ..trial.step import with_measurements

_FLAGS_UNKNOWN = "the flags passed to add_definitions() cannot be read in a single configure"
_INSTALL_UNKNOWN = (
    "install rules were not read, and a library is found only through the build directory's RUNPATH"
)


class Screening(NamedTuple):
    cleared: Simulation | None = None
    predicted: CheckInput | None = None  # the predicted input of a build that is not cleared, if known
    reason: str = ""  # why it is not cleared
    partly_cleared: Simulation | None = None  # its links and loads pass, but some compiles are unknown


def screen(project: Project, simulator: Simulator) -> Screening:
    """Check each form that the build may take, and clear it if none has an error or a warning."""
    directory, declared = project.directory, project.declared
    try:
        prediction = predict(directory, declared)
        simulations: list[tuple[Simulation, list[Problem]]] = []
        for targets in prediction.orders:
            # One trial serves for all orders of the libraries.
            trial = simulations[0][0].trial if simulations else None
            targets, code = (with_measurements(targets, trial), []) if trial else (targets, prediction.code)
            check_input = project.predicted_input(targets, prediction.sources, code)
            simulation = simulator.run(check_input)
            problems = find_problems(simulation)
            if serious := next((each for each in problems if each.finding.severity != "note"), None):
                problem = f"the build appears to have the problem {serious.finding.code}"
                return Screening(predicted=check_input, reason=problem)
            if reason := next(_uncertainties(simulation, prediction), None):
                raise Unsure(reason)
            simulations.append((simulation, problems))
    except (Unsure, CannotCheck) as reason:
        return Screening(reason=str(reason))
    simulation = simulations[0][0]
    stages = {each.finding.stage for _, problems in simulations for each in problems}
    if not simulation.build.wheel and "install" in stages:
        simulation = replace(
            simulation,
            outcomes=[outcome for outcome in simulation.outcomes if outcome.stage != "install"],
            skipped=[*simulation.skipped, Item("install", "build", "", _INSTALL_UNKNOWN, Weight.MINOR)],
        )
    if simulation.trial and not prediction.unread_compile and has_unread_flags(directory, declared):
        if simulation.settings.rehearse != "never" and not unsafe_step(directory, declared):
            return Screening(reason=_FLAGS_UNKNOWN, predicted=simulation.input)
        untried = Item("compile", "build", "", _FLAGS_UNKNOWN, Weight.MINOR, "trial")
        simulation = replace(simulation, trial=Trial(), skipped=[*simulation.skipped, untried])
    if prediction.unread_compile:
        return Screening(reason=prediction.unread_compile, partly_cleared=simulation)
    return Screening(cleared=simulation)


def _uncertainties(simulation: Simulation, prediction: Prediction) -> Iterator[str]:
    """Yield each reason why the real build could differ from the prediction."""
    machine = simulation.machine
    directories = [*machine.entries("LD_LIBRARY_PATH"), *machine.entries("LD_RUN_PATH")]
    for planned in simulation.planned.values():
        name = planned.target.name
        for found in planned.linked.inputs if planned.has_cuda else ():
            if found.item.searched and not (found.item.implicit or found.library or found.archive):
                yield f"{name} links {found.item.name}, which is not a target and was not found as a library"
            if found.library and not found.library.soname:
                yield f"{found.library.title} has no SONAME, so CMake may link it differently"
        directories += [*planned.line.rpath, *planned.line.rpath_link]
        installed = planned.installed()
        search_path = installed.runpath or installed.rpath or ""
        for entry in search_path.split(":") if simulation.build.wheel else ():
            if "$" in entry and entry.rstrip("/.") not in ("$ORIGIN", "${ORIGIN}"):
                yield f"the search path {entry} depends on where {name} is installed"
    # Targets that are alike were checked through one of them, but each is searched for by its own name.
    for directory in {machine.absolute(each) for each in directories} - prediction.output_dirs:
        for name in prediction.library_names.intersection(list_dir(directory)):
            yield f"{os.path.join(directory, name)} has the same name as a library in this build"
