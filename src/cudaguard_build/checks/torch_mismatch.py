"""An extension that was built for another release of torch, or for the other C++ ABI."""

import shlex
from collections.abc import Iterator

from ..edits import ChangePackage, Remedy
from ..elf.binary import Binary
from ..python_env.installer import rebuild_command, source_of
from ..report import Evidence
from ..resolve.trace import Search, Unbound
from ..simulate.hooks import hook_for
from ..simulate.outcome import Outcome
from ..simulate.result import Simulation
from .helpers.evidence import described
from .helpers.failed_searches import FailedSearch, consequence, finding
from .helpers.protocol import Fault
from .helpers.undefined_symbols import is_wanted_of_torch

CODE = "torch-mismatch"
EXPLANATION = """\
An extension such as flash-attn was built for another release of torch, or for the other C++ ABI.

torch's C++ interface changes between releases, and its wheels moved from the old ABI of libstdc++ to the
C++11 one. An extension works only with the torch that it was compiled against. Build it again without
build isolation and without the installer's cache, or install the torch that it was built for.
"""


def find(simulation: Simulation) -> Iterator[Fault]:
    by_package: dict[str, list[tuple[Outcome, Unbound]]] = {}
    for outcome in simulation.outcomes:
        for symbol in outcome.resolution.unbound:
            if is_wanted_of_torch(simulation, symbol):
                by_package.setdefault(outcome.package or symbol.requester.path, []).append((outcome, symbol))
    for failures in by_package.values():
        yield _fault(simulation, *min(failures, key=lambda pair: (pair[0].optional, bool(pair[0].doubt))))


def _fault(simulation: Simulation, outcome: Outcome, symbol: Unbound) -> Fault:
    imports = simulation.imports
    assert imports and imports.torch
    torch, user = imports.torch, symbol.requester
    library = (
        f"{torch.folder}/lib/{'libc10.so' if '3c10' in (symbol.symbol or '')[:8] else 'libtorch_cpu.so'}"
    )
    evidence = [Evidence("wanted by", described(user.path)), Evidence("not in", described(library))]
    core = simulation.disk.read(f"{torch.folder}/lib/libc10.so")
    theirs, ours = _abi(user), _abi(core) if isinstance(core, Binary) else None
    differs = theirs and ours and theirs != ours
    if differs:
        evidence.append(Evidence("cause", f"it uses the {theirs} C++ ABI, and this torch the {ours} one"))
    package = imports.packages.get(outcome.package or "")
    remedies: tuple[Remedy, ...] = ()
    ways = [f"build {user.title} again, against this torch"]
    if package:
        variables = hook_for(package.name).rebuild_variables
        command = rebuild_command(simulation.input.host, imports.python, package, variables)
        ways = [f"install the {package.name} that was built for torch {torch.version}"]
        # A wheel with this tag was built here, so there is a source to build it from again.
        if source_of(package) or "-linux_" in package.read("WHEEL"):
            remedies = ((ChangePackage(package.name, package.version, command, rebuilds=True),),)
        else:
            ways.append(f"if it has a source release: {shlex.join(command)}")
    failure = FailedSearch(outcome, Search(library.rpartition("/")[2], (user,), ()))
    what = "another C++ ABI than that of" if differs else "another release or C++ ABI than"
    message = f"{consequence(failure)}: it was built for {what} torch {torch.version}"
    symptom = f"undefined symbol: {symbol.symbol}"
    return Fault(finding(CODE, [failure], message, evidence, symptom=symptom, alternatives=ways), remedies)


def _abi(binary: Binary) -> str | None:
    """Return the C++ ABI that a file uses, by how std::string is spelt in the symbols that it needs."""
    names = [each.raw_name for each in binary.symbols.references] if binary.symbols else []
    if any(b"__cxx11" in name for name in names):
        return "C++11"
    return (
        "old"
        if any(name.startswith((b"_ZNSs", b"_ZNKSs")) or name.endswith(b"Ss\0") for name in names)
        else None
    )
