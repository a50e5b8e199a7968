"""PTX that is newer than the driver which has to compile it."""

from collections.abc import Iterator

from .. import catalog
from ..architectures import Code
from ..edits import SetArchitectures
from ..report import Finding
from ..simulate.result import Survey
from ..system.versions import numbers
from .helpers.nvcc import release
from .helpers.protocol import Fault

CODE = "driver-ptx"
EXPLANATION = """\
The build relies on PTX, and the driver is older than the toolkit that writes it.

A driver runs machine code from any toolkit of its major, but compiles only PTX of its own release or older
(else error 222). So a newer toolkit minor matters only where no machine code in the build fits the GPU. The
fix adds machine code for it.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    version = survey.settings.target_driver or (survey.driver and survey.driver.version)
    if not (
        examined and version and examined.setup.codes and (toolkit := examined.toolkit) and toolkit.version
    ):
        return
    branch, lowest = catalog.DRIVER_BRANCH.get(toolkit.version), catalog.LOWEST_DRIVER.get(toolkit.version[0])
    if not (branch and lowest and numbers(lowest)[0] <= numbers(version)[0] < branch):
        return
    codes = tuple(dict.fromkeys(code for code, _ in examined.setup.codes))
    fitting = {gpu: [code for code in codes if code.runs_on(gpu)] for gpu in survey.gpus() or ()}
    on_ptx = [gpu for gpu, found in fitting.items() if found and all(code.is_ptx for code in found)]
    if on_ptx or (not fitting and all(code.is_ptx for code in codes)):
        wanted = on_ptx or [code.number for code in codes]
        found = Finding(
            code=CODE,
            severity="error",
            stage="run",
            message=f"kernels will fail: the PTX of {release(toolkit)} needs driver {branch}, not {version}",
            symptom="the provided PTX was compiled with an unsupported toolchain (error 222)",
            alternatives=(f"install driver {branch} or later",),
        )
        yield Fault(found, ((SetArchitectures((*codes, *map(Code, wanted))),),))
