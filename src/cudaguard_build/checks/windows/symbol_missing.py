"""A DLL that lacks an export, and has no better copy in sight."""

from collections.abc import Iterator

from ...platforms.windows.system_dlls import is_vc_runtime
from ...report import Evidence
from ...simulate.result import Simulation
from ..helpers.evidence import how_it_won
from ..helpers.failed_searches import consequence, ends_in_shipped_file, extent, finding, leading
from ..helpers.protocol import Problem
from ..symbol_missing import CODE
from .helpers.exports import SYMPTOM, mismatches


def find(simulation: Simulation) -> Iterator[Problem]:
    for mismatch in (each for each in mismatches(simulation) if not each.better):
        lead, user = leading(mismatch.failures), mismatch.lacks[0].requester
        name = "the Visual C++ runtime" if is_vc_runtime(lead.search.name) else lead.search.name
        found = finding(
            CODE,
            mismatch.failures,
            f"{consequence(lead)}: {lead.search.name} lacks {mismatch.names}",
            [*how_it_won(simulation, lead.search), Evidence("required by", user.path)],
            symptom=SYMPTOM,
            alternatives=[f"upgrade {name} to at least the version that {user.title} was built with"],
        )
        is_shipped = ends_in_shipped_file(simulation, mismatch.failures)
        yield Problem(found, (), extent(mismatch.failures), is_shipped=is_shipped)
