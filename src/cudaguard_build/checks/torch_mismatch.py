"""Check for packages that were built for another torch release, C++ ABI or CUDA version."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import catalog
from ..edits import ChangePackage, Edit
from ..formats.cuda import is_torch_library
from ..formats.elf.binary import Binary
from ..formats.pe.file import PeFile
from ..machine.files import Disk
from ..python_env.distributions import Package
from ..python_env.installer import rebuild_command
from ..report import Evidence, Finding
from ..simulate.hooks import hook_for
from ..simulate.hooks.torch import Torch
from ..simulate.imports import Imports
from ..simulate.outcome import Outcome
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from ..simulate.torch_extensions import MISMATCH, is_torchs
from .helpers.evidence import listed
from .helpers.torch_releases import agreeing_installs, is_built_here, release_notes, torch_in_name, torch_pin

CODE = MISMATCH
EXPLANATION = """\
A package such as vLLM, torchvision or flash-attn was built for a different torch or CUDA version.

torch's C++ interface changes between releases, and its wheels moved from the old libstdc++ ABI to the C++11
ABI. Most packages work only with the torch that they were compiled against, so upgrading either one alone
breaks them. Installing the missing CUDA library does not help.

To fix it, install the package's release for this torch, or rebuild it without build isolation or the
installer's cache. If neither is possible, install the torch that the package pins, with matching releases of
the other packages.
"""
_SYMPTOMS = {
    "torchvision": "operator torchvision::nms does not exist",
    "xformers": "xFormers can't load C++/CUDA extensions",
}


def find(simulation: Simulation) -> Iterator[Problem]:
    if not (imports := simulation.imports) or not (torch := imports.torch):
        return
    by_package: dict[str, list[Outcome]] = {}
    for outcome in (each for each in simulation.outcomes if each.is_for_another_torch):
        by_package.setdefault(outcome.package or outcome.resolution.root.title, []).append(outcome)
    findings = [_load_failure(imports, torch, simulation.disk, name, x) for name, x in by_package.items()]
    for reported in (problem.finding for problem in simulation.reported(CODE)):
        for name in reported.packages:
            effect, cause = f"import {name} will fail", Evidence("cause", reported.message)
            findings.append(_finding(imports, torch, name, effect, [cause], reported.symptom))
    names = [name for each in findings for name in each.packages]
    certain = [name for each in findings if each.severity == "error" for name in each.packages]
    attempts = dict.fromkeys(tuple(each) for each in (names, certain) if each)
    remedies = tuple(remedy for each in attempts for remedy in agreeing_installs(simulation, each))
    remedies = tuple(tuple(_keeping_editable(imports, edit) for edit in each) for each in remedies)
    yield from (Problem(each, remedies) for each in findings)


def _keeping_editable(imports: Imports, edit: Edit) -> Edit:
    """Return the rebuild of an editable install in place of an edit that replaces it with a release."""
    if isinstance(edit, ChangePackage) and edit.version and edit.name != "torch":
        package = imports.packages.get(edit.name)
        if package and package.is_editable:
            return ChangePackage(package.name, package.version, how="rebuild")
    return edit


def _load_failure(
    imports: Imports, torch: Torch, disk: Disk, name: str, outcomes: Sequence[Outcome]
) -> Finding:
    outcome = min(outcomes, key=lambda each: bool(each.doubt))
    resolution, directory = outcome.resolution, torch.directory
    missing = [x.name for x in resolution.failed if is_torch_library(x.name) or catalog.majors(x.name)]
    lacks = list(filter(is_torchs, resolution.unbound))
    is_dll = isinstance(resolution.root, PeFile)
    evidence = [Evidence("library", resolution.root.path)]
    if missing:
        evidence.append(Evidence("needs", f"{listed(missing)}, which this torch does not provide"))
    if lacks:
        home = "libc10.so" if "3c10" in (lacks[0].symbol or "")[:8] else "libtorch_cpu.so"
        home = (is_dll and lacks[0].library) or home
        wanted = listed(list(dict.fromkeys(_plain_name(each.symbol or "") for each in lacks)))
        evidence += [
            Evidence("calls", wanted),
            Evidence("not found in", f"{os.path.join(directory, 'lib', home)} (no exact match)"),
        ]
        core = disk.read(f"{directory}/lib/libc10.so")
        theirs, ours = _abi(lacks[0].requester), _abi(core) if isinstance(core, Binary) else None
        if theirs and ours and theirs != ours:
            evidence.append(Evidence("cause", f"it uses the {theirs} C++ ABI, but torch uses the {ours} ABI"))
    evidence += [Evidence("but", outcome.doubt)] if outcome.doubt else []
    if is_dll:
        failure = "DLL load failed"
    elif missing:
        failure = f"{missing[0]}: cannot open shared object file"
    else:
        failure = f"{lacks[0].requester.title}: undefined symbol"
    is_certain = not outcome.doubt
    effect = f"{outcome.action or name} {'will' if is_certain else 'may'} fail"
    found = _finding(imports, torch, name, effect, evidence, (is_certain and _SYMPTOMS.get(name)) or failure)
    return replace(
        found,
        severity="error" if is_certain else "warning",
        libraries=tuple(missing),
        targets=tuple(each.resolution.root.title for each in outcomes),
    )


def _finding(
    imports: Imports, torch: Torch, name: str, effect: str, evidence: list[Evidence], symptom: str | None
) -> Finding:
    package = imports.packages.get(name)
    pin = package and torch_pin(imports, package)
    version = imports.packages["torch"].version if "torch" in imports.packages else torch.version
    if pin and not pin.specifier.startswith("==") and pin.allows(version):
        required = f"torch{pin.specifier}, so it may be built for the oldest such version"
        evidence.append(Evidence("requires", required))
        pin = None
    evidence += release_notes(imports)
    wanted = pin.specifier.removeprefix("==") if pin else torch_in_name(package) if package else None
    cuda = imports.built_for(name)
    subject = f"{name} {package.version}" if package else "it"
    theirs = f"torch {wanted}" if wanted else "another torch or C++ ABI"
    theirs += f" with CUDA {cuda}" if cuda else ""
    ours = f"torch {version} " + (f"with CUDA {torch.cuda}" if torch.cuda else "without CUDA")
    message = f"{effect}: {subject} was built for {theirs}, but {ours} is installed"
    rebuild = f"rebuild {name} against the installed torch"
    ways = tuple(_ways(imports, package, wanted, cuda)) if package else (rebuild,)
    return Finding(
        CODE, "error", "load", message, tuple(evidence), symptom=symptom, alternatives=ways, packages=(name,)
    )


def _ways(imports: Imports, package: Package, torch: str | None, cuda: str | None) -> Iterator[str]:
    other = f", or install torch {torch}{f' for CUDA {cuda}' if cuda else ''}" if torch else ""
    yield f"install a build of {package.name} for this torch{other}"
    if not (torch or is_built_here(package)) and imports.machine.platform.models_builds:
        variables = hook_for(imports.machine, package.name).rebuild_variables
        command = rebuild_command(imports.machine, imports.python, package, variables)
        yield f"rebuild {package.name}, if it has a source distribution: {shlex.join(command)}"


def _plain_name(symbol: str) -> str:
    """Return c10::cuda::SetDevice for _ZN3c104cuda9SetDeviceEa. A C function's name is returned unchanged."""
    if symbol.startswith("?"):  # MSVC lists the innermost scope first
        return "::".join(reversed(symbol.lstrip("?").partition("@@")[0].split("@")))
    parts, rest = [], re.sub(r"^_Z(T[VIS])?NK?", "", symbol)
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(parts) or symbol


def _abi(binary: Binary) -> str | None:
    """Return the C++ ABI that a file uses, from how std::string is mangled in its undefined symbols."""
    names = [each.raw_name for each in binary.symbols.references] if binary.symbols else []
    if any(b"__cxx11" in name for name in names):
        return "C++11"
    is_old = any(name.startswith((b"_ZNSs", b"_ZNKSs")) or name.endswith(b"Ss\0") for name in names)
    return "old" if is_old else None
