"""No NVIDIA driver where the loader looks."""

from collections.abc import Iterator

from ..facts.survey import Survey
from ..facts.versions import is_stub
from ..report import Evidence, Finding
from .copies import good_copy
from .fault import Fault

CODE = "driver-absent"
EXPLANATION = """\
The loader finds no NVIDIA driver (libcuda.so.1) on this machine.

That is healthy for a builder: containers and CI link against the toolkit's stub, and the driver comes from
the machine that runs the result. To run here, install the driver, or start the container with --gpus.
"""


def find(survey: Survey) -> Iterator[Fault]:
    search = survey.driver
    if not search or (search.found and not is_stub(search.found)):
        return
    evidence = []
    if search.found or search.obstacle:
        if good_copy(survey, search):
            return
        what = search.obstacle.what if search.obstacle else "a stub"
        evidence.append(Evidence("instead", f"{search.steps[-1].path}, which is {what}"))
    message = "there is no NVIDIA driver here: building works, and running on a GPU needs one"
    yield Fault(Finding(CODE, "note", "run", message, tuple(evidence), libraries=(search.name,)))
