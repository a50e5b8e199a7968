"""A GPU architecture that this nvcc does not build for."""

from collections.abc import Iterator

from .. import catalog
from ..architectures import Code
from ..edits import Remedy, SetArchitectures
from ..report import Evidence
from ..simulate.result import Survey
from .helpers.evidence import listed
from .helpers.nvcc import fault, release, switches
from .helpers.protocol import Fault

CODE = "arch-unsupported"
EXPLANATION = """\
The build asks for a GPU architecture that this nvcc does not build for.

Toolkits drop old architectures (CUDA 13 builds none below 75) and add new ones. nvcc itself is asked what it
supports. The fix takes another installed toolkit that builds them all. Failing that, it drops the
architecture where a variable names it, others remain, and no GPU to run on needs it. On a target that the
default build leaves out, this is a warning.
"""


def find(survey: Survey) -> Iterator[Fault]:
    examined = survey.examined
    if not examined or not examined.toolkit or not examined.setup.codes:
        return
    codes = examined.setup.codes
    verdicts = {
        name: examined.supports(code) for name, code in {code.name: code for code, _ in codes}.items()
    }
    bad = {code.name: code for code, _ in codes if not verdicts[code.name]}
    if not bad:
        return
    owners = list(dict.fromkeys(owner for code, owner in codes if code.name in bad))
    kept = tuple(dict.fromkeys(code for code, _ in codes if code.name not in bad))
    gpus = survey.gpus() or ()
    remedies: list[Remedy] = list(switches(survey, examined))
    if kept and all(any(code.runs_on(gpu) for code in kept) for gpu in gpus):
        remedies.append((SetArchitectures(kept),))
    evidence = [Evidence("asked by", listed(owners))]
    evidence += [Evidence(name, _history(code, examined.supported)) for name, code in list(bad.items())[:4]]
    is_optional = examined.setup.optional.issuperset(owners)
    evidence += [Evidence("but", "it is not part of the default build")] if is_optional else []
    yield fault(
        survey,
        CODE,
        f"{release(examined.toolkit)} does not build for the architecture {listed(list(bad))}",
        evidence,
        remedies=remedies,
        alternatives=[f"ask for some of {', '.join(map(str, examined.supported))}"],
        symptom=f"Unsupported gpu architecture 'compute_{next(iter(bad))}'",
        severity="warning" if is_optional else "error",
    )


def _history(code: Code, supported: tuple[int, ...]) -> str:
    dropped, added = catalog.dropped_in(code.number), catalog.added_in(code.number, code.suffix)
    if dropped and (code.number < supported[0] or supported[-1] > 120):
        return f"dropped in CUDA {dropped}"
    return f"first built by CUDA {added}" if added else "unknown to this toolkit"
