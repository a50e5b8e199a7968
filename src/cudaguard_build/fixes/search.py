"""Searches for a small set of edits after which the checks find nothing."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Protocol

from ..checks import (
    arch_uncovered,
    driver_absent,
    driver_refuses,
    driver_unusable,
    file_damaged,
    image_refused,
    library_shadowed,
    not_checked,
    not_relocatable,
)
from ..edits import (
    ChangePackage,
    Edit,
    InstallToolkit,
    LinkToolkit,
    PathEdit,
    RemoveFromImage,
    SetArchitectures,
    ShellEdit,
    UseCompiler,
    UseHostCompiler,
)
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..report import Stage
from ..simulate.problem import Problem
from .plan import FixPlan

_MAX_TRIALS = 40
_ONE_AT_MOST = (UseCompiler, LinkToolkit, UseHostCompiler, InstallToolkit)
_MUST_NOT_INTRODUCE = (library_shadowed.CODE, driver_absent.CODE, not_checked.CODE)
# No edit resolves these, and they must not block a fix for the rest.
_UNFIXABLE = (not_checked.CODE, driver_unusable.CODE, driver_refuses.CODE)
# Errors that hide no other, and that may have no remedy but a new build or download.
_INDEPENDENT = (arch_uncovered.CODE, file_damaged.CODE, not_relocatable.CODE, image_refused.CODE)
Check = Callable[[CheckInput], list[Problem]]


class FixBackend(Protocol):
    """Tries edits and plans a fix for one context, such as a build directory or a shell."""

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        """Return the input as the edits would leave it. Raises CannotCheck if they cannot be made here."""

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan | None:
        """Return steps that make the edits so that `holds` is true of the real result, if there are any."""


class _Cost(NamedTuple):
    errors: int
    warnings: int
    notes: int  # that have a remedy: the fix should also hold once installed and in a new shell
    side_effects: int  # edits that delete files, or that also hide or remove other libraries on a path
    shell_edits: int  # which a new shell forgets


@dataclass(frozen=True)
class _Trial:
    edits: tuple[Edit, ...]
    problems: list[Problem]

    @property
    def to_fix(self) -> list[Problem]:
        return [each for each in self.problems if not each.ignored and each.finding.code not in _UNFIXABLE]

    @property
    def cost(self) -> _Cost:
        def total(severity: str) -> int:
            alike = (problem for problem in self.to_fix if problem.finding.severity == severity)
            return sum(problem.extent for problem in alike if problem.remedies or severity != "note")

        in_shell = sum(isinstance(edit, ShellEdit) for edit in self.edits)
        losing = sum(isinstance(edit, PathEdit) and bool(edit.loses) for edit in self.edits)
        losing += any(isinstance(edit, RemoveFromImage) for edit in self.edits)
        return _Cost(total("error"), total("warning"), total("note"), losing, in_shell)

    @property
    def losses(self) -> set[tuple[str, str]]:
        """What a fix must not introduce: problems that hide others, and those that `ignore` hides."""
        losses = set()
        for problem in self.problems:
            finding = problem.finding
            if finding.code in _MUST_NOT_INTRODUCE:
                losses |= {(finding.code, name) for name in finding.libraries or (finding.message,)}
            elif problem.ignored and finding.severity != "note":
                losses |= {(finding.code, name) for name in finding.libraries or ("",)}
        return losses


def find_fix(
    problems: list[Problem], check: Check, backend: FixBackend, stages: tuple[Stage, ...], even_notes: bool
) -> FixPlan | None:
    """Return the best plan that fixes every error or, where there are only warnings, some of those."""
    wanted = {name for each in problems if each.finding.severity != "note" for name in each.finding.libraries}

    def weighed(found: list[Problem]) -> list[Problem]:
        """Drop problems that importing torch resolves, unless `wanted`. Downgrade those that may remain."""
        kept = (x for x in found if not x.works_after_torch or wanted.intersection(x.finding.libraries))
        return [
            replace(x, finding=replace(x.finding, severity="warning")) if _may_remain(x) else x for x in kept
        ]

    @cache
    def trial_of(edits: tuple[Edit, ...]) -> _Trial | None:
        try:
            found = weighed(check(backend.input_after(edits)))
        except CannotCheck:
            return None
        hidden = _hidden_by_download(start, edits) if _downloads(edits) else []
        return _Trial(edits, [*found, *(each for each in hidden if each not in found)])

    start = _Trial((), weighed(problems))
    has_loads = "load" in stages or "install" in stages

    def is_harmless(result: _Trial) -> bool:
        # A build that failed before any load could not show that the machine has no driver.
        was_hidden = not (has_loads or any(isinstance(each, PathEdit) for each in result.edits))
        return all(was_hidden and code == driver_absent.CODE for code, _ in result.losses - start.losses)

    def acceptable(result: _Trial) -> bool:
        improves = result.cost.errors == 0 and result.cost[: 2 + even_notes] < start.cost[: 2 + even_notes]
        return improves and is_harmless(result)

    def best_of(may_download: bool) -> _Trial | None:
        results = _explore(start, trial_of, is_harmless, may_download)
        return min(filter(acceptable, results), key=lambda result: result.cost, default=None)

    # A download is slow and cannot be tried, so it is only for what nothing on this machine resolves.
    best = best_of(may_download=False)
    if any(_downloads(remedy) for each in (best or start).to_fix for remedy in each.remedies):
        candidates = filter(None, [best, best_of(may_download=True)])
        best = min(candidates, key=lambda result: result.cost[:2], default=None)
    if not best:
        return None
    # The model cannot see that uninstalling one package deletes the files of another.
    for edit in [each for each in best.edits if len(best.edits) > 1 and not isinstance(each, ChangePackage)]:
        shorter = None if _downloads(best.edits) else trial_of(tuple(x for x in best.edits if x != edit))
        if shorter and acceptable(shorter) and shorter.cost <= best.cost:
            best = shorter
    goal = best.cost[:3]
    if any(problem.finding.stage == "install" for problem in best.to_fix):
        stages = tuple(stage for stage in stages if stage != "install")

    def holds(check_input: CheckInput) -> bool:
        result = _Trial(best.edits, weighed(check(check_input)))
        return result.cost[:3] <= goal and is_harmless(result)

    try:
        plan = backend.to_plan(best.edits, holds, stages)
    except CannotCheck:
        return None
    if plan and _downloads(best.edits):
        plan = replace(plan, verified=())
    return plan and _with_remainder(plan, start, best)


def _downloads(edits: Iterable[Edit]) -> bool:
    return any(isinstance(each, InstallToolkit) for each in edits)


def _hidden_by_download(start: _Trial, edits: Sequence[Edit]) -> list[Problem]:
    """Return the build's problems that the edits do not address. No check runs on a future toolkit."""

    def is_made(edit: Edit) -> bool:
        """A setting that comes with the download replaces the one that suits the old toolkit."""
        return edit in edits or (isinstance(edit, SetArchitectures) and SetArchitectures in map(type, edits))

    return [
        each
        for each in start.to_fix
        if (each.is_of_toolchain or each.finding.stage == "compile") and each.finding.severity != "note"
        if not any(_downloads(remedy) or all(map(is_made, remedy)) for remedy in each.remedies)
    ]


def _may_remain(problem: Problem) -> bool:
    """Return whether a fix for the other findings is worth having while this one remains."""
    needs_manual_fix = problem.finding.code in _INDEPENDENT and not problem.remedies
    return problem.works_after_torch or (needs_manual_fix and problem.finding.severity == "error")


def _with_remainder(plan: FixPlan, before: _Trial, after: _Trial) -> FixPlan:
    """Record the findings that the plan leaves, and drop their stages from the verified ones.

    A plan that fixes only a part of a finding has no verified stage.
    """
    left = [each for each in after.to_fix if each.finding.severity != "note" and not each.works_after_torch]
    untouched = {(each.finding.code, each.finding.libraries, each.extent) for each in before.to_fix}
    is_partial = any((x.finding.code, x.finding.libraries, x.extent) not in untouched for x in left)
    failing = {each.finding.stage for each in left}
    return replace(
        plan,
        verified=() if is_partial else tuple(stage for stage in plan.verified if stage not in failing),
        unfixed=tuple(dict.fromkeys(each.finding.code for each in left)),
    )


def _explore(
    start: _Trial,
    trial_of: Callable[[tuple[Edit, ...]], _Trial | None],
    is_harmless: Callable[[_Trial], bool],
    may_download: bool,
) -> list[_Trial]:
    """Try remedies and their combinations best first, since one fix may uncover the next problem."""
    order = itertools.count()
    queue = [(start.cost, next(order), start)]
    seen = {frozenset(start.edits)}
    results = []
    while queue:
        current = heapq.heappop(queue)[-1]
        for remedy in (remedy for problem in current.to_fix for remedy in problem.remedies):
            edits = tuple(dict.fromkeys([*current.edits, *remedy]))
            if _downloads(edits) and any(isinstance(edit, LinkToolkit) for edit in edits):
                continue
            if any(sum(isinstance(edit, kind) for edit in edits) > 1 for kind in _ONE_AT_MOST):
                continue
            if frozenset(edits) in seen or (_downloads(edits) and not may_download):
                continue
            seen.add(frozenset(edits))
            if result := trial_of(edits):
                results.append(result)
                heapq.heappush(queue, (result.cost, next(order), result))
            if (result and not any(result.cost) and is_harmless(result)) or len(seen) > _MAX_TRIALS:
                return results
    return results
