"""What Python code does with DLLs, on the loader model."""

import os
from collections.abc import Iterable, Iterator

from ...edits import Remedy, SetVariable
from ...formats.elf.binary import Binary
from ...platforms.windows.loader import DllProcess, Flags
from ...report import Evidence
from ..hook import ImportContext
from ..interpreter import Interpreter, Objection
from ..outcome import Effect, Outcome

STALE = "toolkit-stale"


def dlls_of(run: Interpreter) -> DllProcess:
    assert isinstance(run.process, DllProcess)
    return run.process


def load_library(run: Interpreter, path: str, flags: Flags) -> Outcome:
    """Open a path as LoadLibraryEx does, without recording the outcome."""
    library = run.files.open(path)
    return (
        run.outcome(dlls_of(run).dlopen(library, flags=flags))
        if isinstance(library, Binary)
        else run.open(path)
    )


def add_from_cuda_path(context: ImportContext, run: Interpreter, below: Iterable[str]) -> None:
    """Add directories of CUDA_PATH as os.add_dll_directory does, which raises for one that is not there."""
    root = context.machine.env.get("CUDA_PATH")
    for directory in (os.path.join(root, each) for each in below if root is not None):
        if not (os.path.isabs(directory) and os.path.isdir(directory)):
            run.objections.append(
                Objection(
                    STALE,
                    run.package or "",
                    Effect.FAILS,
                    f"{run.action} will fail: it adds {directory} to the DLL search path, "
                    "but that directory does not exist",
                    (Evidence("cause", f"CUDA_PATH is {root}"),),
                    "FileNotFoundError: [WinError 2] or [WinError 3]",
                    tuple(_ways_to_fix_cuda_path(context)),
                )
            )
            return
        dlls_of(run).add_dll_directory(directory)


def _ways_to_fix_cuda_path(context: ImportContext) -> Iterator[Remedy]:
    installed = (each.root for each in context.toolkits if "site-packages" not in each.root)
    yield from ((SetVariable("CUDA_PATH", root),) for root in installed)
    yield (SetVariable("CUDA_PATH", None),)
