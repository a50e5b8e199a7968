"""What the packages that are built against torch have in common."""

import re
from dataclasses import replace

from .. import catalog
from ..formats.cuda import is_torch_library, needs_torch
from ..formats.pe.file import PeFile
from ..machine.trace import Unbound
from ..machine.versions import numbers
from ..python_env.distributions import Package
from .hook import ImportContext
from .interpreter import Interpreter
from .outcome import Effect, Outcome

MISMATCH = "torch-mismatch"
_OF_TORCH = re.compile(rf"_{catalog.MANGLED_IN_TORCH}|(aoti_)?torch_|TH[PC]")


def is_torchs(symbol: Unbound) -> bool:
    # In a PE file, each import names its DLL.
    is_from_a_dll = isinstance(symbol.requester, PeFile) and is_torch_library(symbol.library or "")
    return is_from_a_dll or bool(_OF_TORCH.match(symbol.symbol or ""))


def against_torch(outcome: Outcome, torch_cuda: str | None) -> Outcome:
    """Return a load that follows `import torch`, marked if it fails because it was built for another torch.

    It then lacks a symbol or a library of torch's, or a CUDA library of another major than torch's.
    """
    resolution, major = outcome.resolution, numbers(torch_cuda or "")[:1]
    missing = (search.name for search in resolution.failed)
    lacks_torch = any(map(is_torchs, resolution.unbound)) or any(map(is_torch_library, missing))
    wanted = (catalog.majors(search.name) for search in resolution.failed if needs_torch(search.requester))
    wants_other_cuda = any(majors and majors.isdisjoint(major) for majors in wanted)
    return replace(outcome, is_for_another_torch=True) if lacks_torch or wants_other_cuda else outcome


def load_into_torch(context: ImportContext, action: str, *files: str) -> Interpreter | None:
    """Open, after torch, the first library whose path starts with each of `files`, up to a failure.

    Returns None if the package has none of them, or if there is no torch to check them against.
    """
    libraries = [found[0] for file in files if (found := context.own(file))]
    if not libraries or not (start := context.torch_for(libraries[0].package)):
        return None
    interpreter = start.then(action, libraries[0].owner)
    for library in libraries:
        interpreter.outcomes.append(against_torch(interpreter.open(library.path), context.torch_cuda))
        if not interpreter.is_acceptable:
            break
    return interpreter


def cuda_in_version_file(package: Package) -> str | None:
    """Return 12.4 where the package's version.py says 0.21.0+cu124."""
    code = package.machine.fs.read_text(f"{package.site}/{package.name}/version.py")
    match = re.search(r"""__version__ = ['"].*\+cu(\d+)(\d)['"]""", code)
    return f"{match[1]}.{match[2]}" if match else None


def refuse_other_cuda(context: ImportContext, interpreter: Interpreter, *, compares_minors: bool) -> None:
    """Repeat the comparison with torch's CUDA that torchvision and torchaudio make at import."""
    package = context.packages.get(interpreter.package or "")
    own, parts = package and cuda_in_version_file(package), 2 if compares_minors else 1
    if not (package and own and context.torch_cuda and interpreter.is_acceptable):
        return
    if numbers(own)[:parts] != numbers(context.torch_cuda)[:parts]:
        reason = "it requires its CUDA version to match torch's"
        symptom = "were compiled with different CUDA"
        interpreter.report(MISMATCH, Effect.FAILS, reason, symptom=symptom)
