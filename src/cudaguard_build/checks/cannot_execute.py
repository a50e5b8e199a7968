"""Check that the kernel can execute an image's entry point and its CUDA programs."""

from collections.abc import Iterator

from ..edits import MakeExecutable
from ..images.container import Obstacle
from ..report import Evidence, Finding
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import listed

CODE = "cannot-execute"
EXPLANATION = """\
An image's entry point, or one of its CUDA programs, cannot be executed at all.

The file may be missing, lack execute permission, or be built for another processor. "No such file or
directory" for a file that exists means that its interpreter is missing: glibc's loader on Alpine or
`scratch`, or the program on a script's `#!` line, which a CR LF line ending also hides.

The fix adds a missing execute permission. For the other causes, change the stage that builds or copies the
file.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    by_cause: dict[object, list[Obstacle]] = {}
    for each in simulation.input.container.obstacles if simulation.input.container else ():
        by_cause.setdefault((each.cause, each.doubt), []).append(each)
    for alike in by_cause.values():
        first, paths = alike[0], [each.path for each in alike]
        evidence = [Evidence("also affects", listed(paths[1:]))] if paths[1:] else []
        finding = Finding(
            CODE,
            "error",
            "load",
            f"{first.path} {'may' if first.doubt else 'will'} not start: {first.cause}",
            (*evidence, *([Evidence("but", first.doubt)] if first.doubt else ())),
            symptom=first.symptom,
            alternatives=(first.hint,),
            targets=tuple(paths),
        )
        remedies = (tuple(map(MakeExecutable, paths)),) if first.needs_chmod else ()
        yield Problem(finding, remedies, len(alike), is_doubtful=bool(first.doubt))
