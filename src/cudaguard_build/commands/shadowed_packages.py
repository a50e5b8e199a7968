"""Finds out which problems come from a directory that hides the environment's own packages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..checks import find_problems
from ..checks.helpers.evidence import listed
from ..edits import ChangePackage, Remedy, SetVariable
from ..errors import CannotCheck
from ..python_env.environment import Environment
from ..python_env.requirements import requirements_for
from ..python_env.shadows import Shadow, find_shadows
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulator import Simulator


class ShadowedPackages:
    """Checks an input again without each such directory. What then goes away was caused by it."""

    def __init__(self, problems: Sequence[Problem], simulation: Simulation, simulator: Simulator) -> None:
        self._simulation = simulation
        self._serious = [each for each in problems if each.finding.severity != "note"]
        self._causes: dict[object, tuple[Sequence[Shadow], Remedy]] = {}
        self._obstacles: list[tuple[Sequence[Shadow], Remedy]] = []  # which keep an install from helping
        python = simulation.input.python
        shadows = find_shadows(python) if python and self._serious else []
        for group in [[each] for each in shadows] + ([shadows] if len(shadows) > 1 else []):
            if python and (removal := self._removal(python, group)):
                self._try(simulator, group, removal)

    def explain(self, problem: Problem) -> Problem:
        """Return the problem with the directory that is involved in it, and that one's removal."""
        python, finding = self._simulation.input.python, problem.finding
        if not python or finding.severity == "note":
            return problem
        if cause := self._causes.get(_identity(finding)):
            evidence = (*_evidence(python, "cause", cause[0], problem), *finding.evidence)
            return replace(
                problem, finding=replace(finding, evidence=evidence, alternatives=()), remedies=(cause[1],)
            )
        for group, removal in self._obstacles:
            if any(each.name in _packages_of(problem) for shadow in group for each in shadow.hidden):
                evidence = (*finding.evidence, *_evidence(python, "also", group, problem))
                found = replace(finding, evidence=evidence)
                return replace(problem, finding=found, remedies=(*problem.remedies, removal))
        return problem

    def _removal(self, python: Environment, group: Sequence[Shadow]) -> Remedy:
        """Return the edits that remove the directories, and install what other packages need from them.

        Return none if a problem would go away only because its package does.
        """
        machine, imports = self._simulation.machine, self._simulation.imports
        edits: Remedy = tuple(edit for shadow in group for edit in shadow.removal)
        without = python.on(machine.after(edits))
        lost = {name for each in group for name in each.only_there}.union(python.packages)
        lost -= without.packages.keys()
        needed = {
            name
            for user in without.packages.values()
            for name in user.required_names & lost & python.packages.keys()
            if requirements_for(without, user, name)
        }
        failing = {name for each in self._serious for name in each.finding.packages}
        if lost & failing or any(run.package in needed for run in (imports.runs if imports else ())):
            return ()
        if machine.platform.name == "Windows":  # where a fix cannot remove a single entry
            edits = tuple(SetVariable(*each) for each in machine.variables_after(edits).items())
        return *edits, *(ChangePackage(name, python.packages[name].version) for name in sorted(needed))

    def _try(self, simulator: Simulator, group: Sequence[Shadow], removal: Remedy) -> None:
        before = self._simulation.input
        try:
            after = simulator.run(replace(before, machine=before.machine.after(removal)))
            left = {_identity(x.finding) for x in find_problems(after) if x.finding.severity != "note"}
        except CannotCheck:
            return
        for identity in {_identity(each.finding) for each in self._serious} - left:
            self._causes.setdefault(identity, (group, removal))
        self._obstacles.append((group, removal))


def _identity(finding: Finding) -> object:
    """Return what stays the same if another copy of a package has the same problem."""
    return finding.code, finding.packages


def _packages_of(problem: Problem) -> set[str]:
    """Return the packages that a problem breaks, and those that its remedies would change."""
    changes = (edit for remedy in problem.remedies for edit in remedy if isinstance(edit, ChangePackage))
    return {*problem.finding.packages, *(each.name for each in changes)}


def _evidence(
    python: Environment, label: str, group: Sequence[Shadow], problem: Problem
) -> Iterator[Evidence]:
    named = _packages_of(problem) | set(problem.finding.message.split())
    for shadow in group:
        relevant = [each for each in shadow.hidden if each.name in named]
        changed = [x for x in shadow.hidden if python.packages[x.name].version != x.version]
        hidden = relevant or changed or shadow.hidden
        names = listed([f"{each.name} {each.version}" for each in hidden])
        yield Evidence(label, f"{shadow.title} hides {names} in {hidden[0].site}")
        if shadow.only_there and not shadow.entries:  # the summary of a fix says this for PYTHONPATH
            yield Evidence("but", f"only the user site provides {listed(shadow.only_there)}")
