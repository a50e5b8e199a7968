"""Links, loads and installs a build's targets on the models."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..coverage import Item, Weight
from ..errors import CannotCheck
from ..formats.elf.binary import Binary
from ..inputs.model import CheckInput
from ..inputs.wheel import Wheel
from ..machine.files import Files
from ..machine.machine import Machine
from ..platforms.linux.linker_query import LinkerQuery
from .link_plan import Plan, PlannedTarget
from .load import Loads
from .outcome import Outcome
from .result import Simulation
from .wheel import load_installed


def simulate_build(simulation: Simulation, linker_query: LinkerQuery, loads: Loads) -> None:
    check_input, this_shell = simulation.input, simulation.machine
    new_shell = this_shell.changed({"LD_LIBRARY_PATH": None})
    plan = Plan(check_input, linker_query, simulation.disk, uses_inherited=False)
    simulation.planned = {each.target.name: each for each in plan.targets.values()}
    simulation.outcomes = _links(plan)

    def run(plan: Plan, machine: Machine) -> list[Outcome]:
        foreign = [each.binary.arch for each in plan.with_cuda() if each.binary.arch != machine.arch]
        if foreign:
            raise CannotCheck(f"the build targets {foreign[0]}, so it will not run on this machine")
        # Nobody runs the build directory of a wheel.
        if check_input.build.wheel:
            return _in_wheel(simulation, check_input.build.wheel, plan, machine, loads)
        return _in_place(check_input, plan, machine, loads)

    try:
        simulation.outcomes += run(plan, this_shell)
        simulation.in_new_shell = run(plan, new_shell) if this_shell.env.get("LD_LIBRARY_PATH") else []
        installed = [] if check_input.build.wheel else _installed(check_input, plan, new_shell, loads)
        simulation.outcomes = [*_excused_by_bundling(check_input, simulation.outcomes, installed), *installed]
    except CannotCheck as reason:
        simulation.skipped += [
            Item("load", "build", "", str(reason)),
            Item("install", "build", "", str(reason), Weight.MINOR),
        ]
    if any(not outcome.is_acceptable and not outcome.optional for outcome in simulation.outcomes):
        plan = Plan(check_input, linker_query, simulation.disk, uses_inherited=True)
        outcomes = _links(plan) + ([] if simulation.has_given_up("load") else run(plan, this_shell))
        doomed = {outcome.resolution.root.path for outcome in outcomes if not outcome.is_acceptable}
        doubt = "it works if the code also calls a library that its target links only transitively"
        simulation.outcomes = [
            each
            if each.optional or each.is_acceptable or each.resolution.root.path in doomed
            else replace(each, doubt=doubt)
            for each in simulation.outcomes
        ]


def _links(plan: Plan) -> list[Outcome]:
    return [Outcome("link", each.linked.resolution, each.linker, each.doubt) for each in plan.with_cuda()]


def _by_soname(binaries: list[Binary]) -> dict[str, Binary]:
    return {binary.soname: binary for binary in binaries if binary.soname}


def _load_each(targets: Sequence[PlannedTarget], load: Callable[[PlannedTarget], Outcome]) -> list[Outcome]:
    """Load the programs and modules, and then the shared libraries that none of those has loaded.

    The program that opens such a library is unknown, so its failure is only a note.
    """
    outcomes = [load(planned) for planned in targets if planned.target.kind != "shared"]
    loaded = {binary.target for outcome in outcomes for binary in outcome.resolution.binaries()}
    for planned in reversed(targets):
        if planned.target.name not in loaded:
            outcomes.append(replace(load(planned), optional=True))
            loaded.update(binary.target for binary in outcomes[-1].resolution.binaries())
    return outcomes


def _in_place(check_input: CheckInput, plan: Plan, machine: Machine, loads: Loads) -> list[Outcome]:
    """Load each target in the build directory."""
    built = [each.binary for each in plan.targets.values()]
    strict = loads.loaders(machine, plan.files)
    lenient = loads.loaders(machine, plan.files, _by_soname(built))
    programs = [binary for binary in built if binary.is_program]

    def load(planned: PlannedTarget) -> Outcome:
        # A target that is installed may be meant to find the project's own libraries only there.
        is_installed = planned.target.install and check_input.build.knows_installs
        loader_for = lenient if is_installed or planned.target.kind == "shared" else strict
        outcome = loads.load(loader_for(planned.binary), planned.binary, programs)
        if loader_for is strict and not outcome.is_acceptable:
            # CMake leaves the project's own libraries out of a RUNPATH only where it is told to.
            with_own = loads.load(lenient(planned.binary), planned.binary, programs)
            outcome = replace(outcome, optional=with_own.is_acceptable)
        return replace(outcome, linker=planned.linker, doubt=planned.doubt or outcome.doubt)

    return _load_each(plan.with_cuda(), load)


def _installed(check_input: CheckInput, plan: Plan, machine: Machine, loads: Loads) -> list[Outcome]:
    """Load each installed target. The project's own libraries are assumed to be found."""
    files = Files(plan.files.disk)
    final = {path: each.installed() for path, each in plan.targets.items()}
    for binary in final.values():
        files.plan(binary)
    files.place(check_input.build.bundled)
    loader_for = loads.loaders(machine, files, _by_soname(list(final.values())))

    def load(planned: PlannedTarget) -> Outcome:
        root = final[planned.target.path]
        return replace(loads.load(loader_for(root), root), stage="install", optional=True)

    return _load_each([each for each in plan.with_cuda() if each.target.install], load)


def _excused_by_bundling(
    check_input: CheckInput, outcomes: list[Outcome], installed: list[Outcome]
) -> list[Outcome]:
    """Return the outcomes, with a doubt on the load of each target that works beside its bundled CUDA."""
    places = {os.path.normpath(place) for place, _ in check_input.build.bundled}
    self_contained = {
        outcome.resolution.root.target
        for outcome in installed
        if outcome.is_acceptable
        and any(os.path.normpath(each.path) in places for each in outcome.resolution.binaries())
    }
    doubt = "it works once installed, next to the CUDA libraries that the project installs"
    return [
        replace(each, doubt=doubt)
        if each.stage == "load" and each.resolution.root.target in self_contained
        else each
        for each in outcomes
    ]


def _in_wheel(
    simulation: Simulation, wheel: Wheel, plan: Plan, machine: Machine, loads: Loads
) -> list[Outcome]:
    installed = [each.installed() for each in plan.with_cuda() if each.target.install]
    binaries = [replace(binary, path=wheel.place(binary.path)) for binary in installed]
    others = _by_soname([each.binary for each in plan.targets.values() if not each.has_cuda])
    outcomes = load_installed(wheel, binaries, others, machine, loads, simulation)
    return [replace(outcome, doubt=outcome.doubt or simulation.input.doubt) for outcome in outcomes]
