"""Report what cudaguard could not check."""

from collections.abc import Iterable, Iterator

from ..coverage import Item, Weight
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import with_names

CODE = "not-checked"
EXPLANATION = """\
cudaguard could not check the build, so it is not known to work.

This happens when a second CMake configure is needed but impossible: `rehearse` is `never`, or the project
holds a file lock, or fails or changes when configured again. It also happens on systems other than Windows
and x86-64 or aarch64 Linux with glibc, when Python is missing, and when cudaguard was uninstalled or has an
internal error.

The build continues unless `required` is on. In that case this is an error, as is any skipped compile, link or
load of CUDA code, and a `target-arch` or `target-driver` that cannot be applied. With `runtime = elsewhere`,
loads are exempt.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    if simulation.input.doubt:
        yield Problem(Finding(CODE, "warning", "link", f"not checked: {simulation.input.doubt}"))
    for item in *simulation.input.skipped, *simulation.skipped:
        if item.weight is Weight.LOUD:
            message = f"not checked: {with_names([item.name], str(item.reason))}"
            yield Problem(Finding(CODE, "warning", item.stage, message))


def required_finding(items: Iterable[Item]) -> Finding | None:
    """Return the error for skipped items that `required` does not allow. `find` does not report these."""
    missed = [item for item in items if not item.is_checked and item.weight is Weight.ESSENTIAL]
    if not missed:
        return None
    names: dict[tuple[str, str], list[str]] = {}
    for item in missed:
        label = "setting" if item.kind == "setting" else item.stage
        names.setdefault((label, item.reason or ""), []).append(item.name)
    return Finding(
        CODE,
        "error",
        missed[0].stage,
        "not checked: `required` is on, but some CUDA checks were skipped",
        tuple(Evidence(label, with_names(each, reason)) for (label, reason), each in names.items()),
        alternatives=("turn `required` off to list the skipped checks and continue",),
    )
