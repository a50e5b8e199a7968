"""An extension that was built for another release of torch, or for the other C++ ABI."""

import shlex
from collections.abc import Iterator

from ..edits import ChangePackage, Remedy
from ..elf.binary import Binary
from ..python_env.installer import rebuild_command, source_of
from ..report import Evidence
from ..resolve.trace import Search, Unbound
from ..simulate.outcome import Attempt
from ..simulate.result import Survey
from .helpers.evidence import described
from .helpers.failed_searches import Hit, consequence, finding
from .helpers.protocol import Fault
from .helpers.undefined_symbols import is_wanted_of_torch

CODE = "torch-mismatch"
EXPLANATION = """\
An extension such as flash-attn was built for another release of torch, or for the other C++ ABI.

torch's C++ interface changes between releases, and its wheels moved from the old ABI of libstdc++ to the
C++11 one. An extension works only with the torch that it was compiled against. Build it again without
build isolation and without the installer's cache, or install the torch that it was built for.
"""


def find(survey: Survey) -> Iterator[Fault]:
    by_package: dict[str, list[tuple[Attempt, Unbound]]] = {}
    for attempt in survey.attempts:
        for symbol in attempt.resolution.unbound:
            if is_wanted_of_torch(survey, symbol):
                by_package.setdefault(attempt.package or symbol.requester.path, []).append((attempt, symbol))
    for failures in by_package.values():
        yield _fault(survey, *min(failures, key=lambda pair: (pair[0].optional, bool(pair[0].doubt))))


def _fault(survey: Survey, attempt: Attempt, symbol: Unbound) -> Fault:
    imports = survey.imports
    assert imports and imports.torch
    torch, user = imports.torch, symbol.requester
    library = (
        f"{torch.folder}/lib/{'libc10.so' if '3c10' in (symbol.symbol or '')[:8] else 'libtorch_cpu.so'}"
    )
    evidence = [Evidence("wanted by", described(user.path)), Evidence("not in", described(library))]
    core = survey.disk.read(f"{torch.folder}/lib/libc10.so")
    theirs, ours = _abi(user), _abi(core) if isinstance(core, Binary) else None
    differs = theirs and ours and theirs != ours
    if differs:
        evidence.append(Evidence("cause", f"it uses the {theirs} C++ ABI, and this torch the {ours} one"))
    package = imports.packages.get(attempt.package or "")
    remedies: tuple[Remedy, ...] = ()
    ways = [f"build {user.title} again, against this torch"]
    if package:
        command = rebuild_command(survey.scene.host, imports.python, package)
        ways = [f"install the {package.name} that was built for torch {torch.version}"]
        # A wheel with this tag was built here, so there is a source to build it from again.
        if source_of(package) or "-linux_" in package.read("WHEEL"):
            remedies = ((ChangePackage(package.name, package.version, command, rebuilds=True),),)
        else:
            ways.append(f"if it has a source release: {shlex.join(command)}")
    hit = Hit(attempt, Search(library.rpartition("/")[2], (user,), ()))
    what = "another C++ ABI than that of" if differs else "another release or C++ ABI than"
    message = f"{consequence(hit)}: it was built for {what} torch {torch.version}"
    symptom = f"undefined symbol: {symbol.symbol}"
    return Fault(finding(CODE, [hit], message, evidence, symptom=symptom, alternatives=ways), remedies)


def _abi(binary: Binary) -> str | None:
    """By how std::string is spelt in the symbols that it needs."""
    names = [each.raw_name for each in binary.symbols.references] if binary.symbols else []
    if any(b"__cxx11" in name for name in names):
        return "C++11"
    return (
        "old"
        if any(name.startswith((b"_ZNSs", b"_ZNKSs")) or name.endswith(b"Ss\0") for name in names)
        else None
    )
