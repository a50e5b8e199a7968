"""A build folder that remembers a toolkit which was removed or upgraded."""

from collections.abc import Iterator

from ..edits import UseCompiler
from ..report import Evidence
from ..simulate.result import Survey
from ..system.versions import numbers
from .helpers.nvcc import fault, release, switches
from .helpers.protocol import Fault

CODE = "toolkit-stale"
EXPLANATION = """\
The build folder remembers a toolkit that was removed or upgraded since.

CMake caches the compiler, its version and each library's path, and does not look again. The cure makes it
forget those and keeps your own options, which `--fresh` or a new CMAKE_CUDA_COMPILER alone would drop.
"""


def find(survey: Survey) -> Iterator[Fault]:
    if not (examined := survey.examined):
        return
    setup, toolkit = examined.setup, examined.toolkit
    again = [(UseCompiler(toolkit.nvcc, toolkit.root),)] if toolkit else []
    if setup.vanished:
        # With a compiler that still works, the library may be one that nothing links.
        yield fault(
            survey,
            CODE,
            f"this build folder remembers {setup.vanished[0]}, which is gone",
            [Evidence("also gone", path) for path in setup.vanished[1:3]],
            remedies=[*again, *switches(survey, examined)],
            severity="warning"
            if toolkit and not any("cudart" in path for path in setup.vanished)
            else "error",
        )
    elif toolkit and setup.remembered and numbers(setup.remembered)[:2] != toolkit.version:
        message = (
            f"this build folder was configured for nvcc {setup.remembered}, which is now {release(toolkit)}"
        )
        yield fault(survey, CODE, message, remedies=again, severity="warning")
