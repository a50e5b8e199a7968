"""What a log alone proves. Nothing here looks at this machine."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from .. import catalog
from ..report import Evidence, Finding, Stage
from .clues import Clue
from .signatures import SIGNATURES

Causes = Sequence[tuple[str, str]]


def explain(clues: Sequence[Clue], *, is_from_here: bool = False) -> list[Finding]:
    """Return one finding for each kind of failure. A log from elsewhere also gets a command to run there."""
    by_kind: dict[str, list[Clue]] = {}
    for clue in clues:
        is_driver = clue.kind in ("link", "no-flag", "load") and catalog.is_driver_library(clue.library)
        by_kind.setdefault(
            f"driver-{'load' if clue.kind == 'load' else 'link'}" if is_driver else clue.kind, []
        ).append(clue)
    command = "" if is_from_here else _command(by_kind)
    findings = [
        _finding(*told, alike, command) for kind, alike in by_kind.items() if (told := _told(kind, alike))
    ]
    signatures = {kind: SIGNATURES[kind] for kind in by_kind if kind in SIGNATURES}
    has_cause = bool(findings) or any(not signature.is_effect for signature in signatures.values())
    for kind, signature in signatures.items():
        if not (signature.is_effect and has_cause):
            proves = signature.proves.format(by_kind[kind][0].detail).rstrip(": ")
            findings.append(_finding(signature.code, signature.stage, proves, signature.causes, (), command))
    return findings


def _finding(
    code: str, stage: Stage, proves: str, causes: Causes, clues: Sequence[Clue], command: str
) -> Finding:
    users = sorted({os.path.basename(clue.path) for clue in clues if clue.path})
    evidence = [Evidence("needed by", ", ".join(users[:3]))] if users else []
    for number, (cause, fix) in enumerate(causes, 1):
        evidence += [Evidence(f"cause {number}", cause), Evidence("  not tried", fix)]
    evidence += [Evidence("to be sure", f"on that machine, run: {command}")] if command else []
    return Finding(
        code, "error", stage, f"the log shows that {proves}", tuple(evidence), libraries=_names(clues)
    )


def _names(clues: Sequence[Clue]) -> tuple[str, ...]:
    names = {clue.library for clue in clues if clue.library}
    return tuple(sorted(name for name in names if not any(other.startswith(f"{name}.") for other in names)))


def _told(kind: str, clues: Sequence[Clue]) -> tuple[str, Stage, str, Causes] | None:
    names = _names(clues)
    known = [majors for name in names if (majors := catalog.majors(name))]
    shared = sorted(frozenset.intersection(*known)) if known else []
    cuda = f"CUDA {' or '.join(map(str, shared))}" if shared else "CUDA"
    what = ", ".join(names) + (f" ({cuda})" if shared else "")
    other_major = (
        f"only another major than {cuda} is installed",
        f"install {cuda}, or build again with the one there",
    )
    older = ("an older copy wins, most often through LD_LIBRARY_PATH", "take its folder out of that variable")
    match kind:
        case "link" if any(clue.path or re.search(r"\.so\.\d", clue.library) for clue in clues):
            unseen = "the toolkit's folder is in neither that library's RUNPATH nor ld.so.conf"
            flag = "add -Wl,-rpath,/usr/local/cuda/lib64, or wherever that is, to CMAKE_SHARED_LINKER_FLAGS"
            sysroot = (
                "the linker has a sysroot, as conda's has",
                "also add that folder as an -rpath-link to CMAKE_EXE_LINKER_FLAGS",
            )
            return (
                "library-unreachable",
                "link",
                f"the linker did not find {what}",
                [(unseen, flag), other_major, sysroot],
            )
        case "link":
            unnamed = (
                "the target does not link it",
                f"link CUDA::{catalog.stem(names[0])}, after the code that uses it",
            )
            newer = ("the headers are newer than the library", "take both from one toolkit")
            return "symbol-missing", "link", f"the linker had no definition from {what}", [unnamed, newer]
        case "no-flag":
            folder = ("no -L names the toolkit's folder", "link the CUDA:: target, or add that -L")
            wheels = ("the toolkit is pip wheels, with no unversioned names", "run `cudaguard link-toolkit`")
            return "library-unreachable", "link", f"the linker did not find {what}", [folder, wheels]
        case "driver-link":
            stub = "use CMake 3.29 or later, or put the toolkit's stubs/libcuda.so in CMAKE_EXE_LINKER_FLAGS"
            causes = [("the builder has no driver, and the stub is not on the link line", stub)]
            causes.append(("the driver API is not wanted", "for llama.cpp, set GGML_CUDA_NO_VMM=ON"))
            return (
                "library-unreachable",
                "link",
                f"the linker did not find the driver library, {names[0]}",
                causes,
            )
        case "driver-load":
            return (
                "driver-absent",
                "run",
                f"the loader did not find the driver, {names[0]}",
                SIGNATURES["no-driver"].causes,
            )
        case "load":
            elsewhere = f"{cuda} is installed where the loader does not look"
            path = "put its lib64 folder on LD_LIBRARY_PATH, or link with an -rpath to it"
            return (
                "library-unreachable",
                "load",
                f"the loader did not find {what}",
                [(elsewhere, path), other_major],
            )
        case "bad-file":
            empty = (
                "it is an empty placeholder of an image, or was cut short",
                "remove it, or install it again",
            )
            return "library-shadowed", "load", f"the file found as {what} is no library", [empty]
        case "version":
            link = ("a symlink gives another major's file that name", f"remove it, and install {cuda}")
            return "symbol-missing", "load", f"the file found as {what} is of another major", [link]
        case "symbol":
            release = max((clue.detail for clue in clues), key=lambda text: (len(text), text))
            age = f"is older than {release}, which is needed" if release else "lacks a symbol that is needed"
            wheel = (
                "its own package is too old",
                f"install {catalog.stem(names[0])} {release or 'in a release'} or later",
            )
            return "symbol-missing", "load", f"the {names[0]} that was loaded {age}", [older, wheel]
        case "triton":
            mend = "make it a symlink to libcuda.so.1, and delete that entry (by default in ~/.triton/cache)"
            causes = [("libcuda.so is an empty file or another library", mend)]
            causes.append(("the link was mended, and the bad helper is still cached", "delete that entry"))
            return "triton-helper", "load", "Triton's cached helper was linked without the driver", causes
        case "torch-abi":
            abi = f"; it uses the {clues[0].detail} C++ ABI" if clues[0].detail else ""
            rebuild = "install it again with --force-reinstall --no-deps --no-build-isolation --no-cache-dir"
            causes = [("torch was changed after it was built", rebuild)]
            causes.append(
                ("it is a prebuilt wheel for another torch or ABI", "take the wheel that names this torch")
            )
            return (
                "torch-mismatch",
                "load",
                f"an extension was built for another torch than the one installed{abi}",
                causes,
            )
    return None


def _command(by_kind: dict[str, list[Clue]]) -> str:
    if "dll" in by_kind or "no-toolset" in by_kind:
        return "where nvcc && nvcc --version && nvidia-smi"
    if by_kind.keys() & {"link", "no-flag", "driver-link"}:
        return "cudaguard probe --build-dir build --format markdown"
    programs: Iterator[str] = (
        each.path for kind in ("load", "file") for each in by_kind.get(kind, []) if each.path
    )
    program = None if "site" in by_kind else next(programs, None)
    return shlex.join(["cudaguard", "probe", "--format", "markdown", *(["--", program] if program else [])])
