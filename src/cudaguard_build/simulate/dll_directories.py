"""The directories that Python packages add to the DLL search on Windows."""

import os
from collections.abc import Iterable

from ..edits import SetVariable
from ..platforms.windows.loader import DllProcess
from ..platforms.windows.toolkits import dll_dirs
from ..python_env.libraries import InstalledLibrary
from ..python_env.package_code import PackageCode
from ..report import Evidence
from .hook import ImportContext
from .interpreter import Interpreter
from .outcome import Effect

STALE = "toolkit-stale"


def add_from_cuda_path(
    context: ImportContext, run: Interpreter, dlls: DllProcess, below: Iterable[str]
) -> None:
    """Add directories of CUDA_PATH as os.add_dll_directory does, which raises if one does not exist."""
    root = context.machine.env.get("CUDA_PATH")
    for directory in (os.path.join(root, each) for each in below if root is not None):
        if not (os.path.isabs(directory) and context.machine.fs.is_dir(directory)):
            installed = (each.root for each in context.toolkits if "site-packages" not in each.root)
            run.report(
                STALE,
                Effect.FAILS,
                f"{run.action} will fail: it adds {directory} to the DLL search path, "
                "but that directory does not exist",
                [Evidence("cause", f"CUDA_PATH is {root}")],
                symptom="FileNotFoundError: [WinError 2] or [WinError 3]",
                remedies=[(SetVariable("CUDA_PATH", each),) for each in (*installed, None)],
            )
            return
        dlls.add_dll_directory(directory)


def likely_dll_dirs(context: ImportContext, file: InstalledLibrary, code: PackageCode) -> list[str]:
    """Return the directories that a package's code seems to pass to os.add_dll_directory."""
    machine = context.machine
    directories = [os.path.dirname(each.path) for each in context.libraries if each.owner == file.owner]
    for variable in "CUDA_PATH", "CUDA_HOME":
        if code.mentions(variable) and (root := machine.env.get(variable)):
            directories += (x for x in dll_dirs(machine, root) if x.endswith("bin") or code.mentions("x64"))
    if code.mentions("PATH") or code.mentions("winmode"):
        directories += machine.program_dirs()
    return list(dict.fromkeys(directories))
