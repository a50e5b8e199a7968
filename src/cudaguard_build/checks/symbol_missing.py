"""Check for libraries that lack a symbol or version when no better copy exists."""

from collections.abc import Iterator
from dataclasses import replace

from ..machine.trace import Resolution, Unbound
from ..platforms.windows.system_dlls import is_vc_runtime
from ..report import Evidence
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import described, how_it_won
from .helpers.failed_searches import consequence, ends_in_shipped_file, leading, search_problem
from .helpers.image_advice import newer_base_image
from .helpers.undefined_symbols import mismatches

CODE = "symbol-missing"
EXPLANATION = """\
A library lacks a required symbol or version, and no other copy was found that has it.

Releases within a CUDA major version share file names, so an outdated library goes unnoticed until a symbol is
looked up. The same happens if one major version's name is a symlink to another's file. A lazily bound
function fails only when first called.

To fix it, upgrade the library to at least the release that the calling code was built with, or rebuild that
code against the installed release.
"""


def find(simulation: Simulation) -> Iterator[Problem]:
    for mismatch in mismatches(simulation):
        if mismatch.better:
            continue
        lead = leading(mismatch.failures)
        requester = mismatch.lacks[0].requester
        user = requester.title
        effect = consequence(lead)
        if mismatch.only_when_called:
            effect = f"{lead.outcome.resolution.root.title} will fail when it calls a missing function"
        if mismatch.provider:
            message = f"{effect}: {lead.search.name} lacks {mismatch.names}"
            required_by = Evidence("required by", described(simulation.machine, requester.path))
            evidence = [*how_it_won(simulation, lead.search), required_by]
            name = "the Visual C++ runtime" if is_vc_runtime(lead.search.name) else lead.search.name
            way_out = f"upgrade {name} to at least the version that {user} was built with"
            way_out = newer_base_image(simulation, name, user) or way_out
        else:
            message, evidence = f"{effect}: no library defines {mismatch.names}", []
            way_out = f"relink {user} with the library that defines the missing symbols"
        found = search_problem(
            simulation.machine,
            CODE,
            mismatch.failures,
            message,
            evidence,
            symptom=mismatch.symptom(lead.outcome),
            alternatives=[way_out],
            remedies=mismatch.reinstalls(simulation),
            at_most=mismatch.severity,
        )
        is_shipped = ends_in_shipped_file(simulation, mismatch.failures) or _has_only_shipped_providers(
            simulation, lead.outcome.resolution, mismatch.lacks[0]
        )
        yield replace(found, is_shipped=is_shipped)


def _has_only_shipped_providers(simulation: Simulation, resolution: Resolution, lack: Unbound) -> bool:
    """Return whether a shipped program lacks a symbol that only a shipped library could define."""
    if lack.library or not resolution.root.is_program or resolution.root.path not in simulation.shipped:
        return False
    unversioned = (name for name in lack.requester.needed if name not in lack.requester.version_needs)
    searches = map(resolution.search_for, unversioned)
    return all(each and each.found and each.found.path in simulation.shipped for each in searches)
