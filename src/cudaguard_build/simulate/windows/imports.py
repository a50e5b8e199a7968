"""Simulates the ways in which the packages of an environment get to CUDA on Windows."""

import os
from collections.abc import Iterator

from ...elf.binary import Binary
from ...errors import CannotCheck
from ...host import Host
from ...python_env.libraries import InstalledLibrary
from ...resolve.files import Files
from ...resolve.windows.loader import DllProcess
from ...system.windows.toolkits import dll_folders
from ..general_rules import GeneralRules
from ..hooks.torch import Torch
from ..imports import Importer
from ..interpreter import Interpreter
from ..outcome import Effect
from .hooks.torch import simulate_import
from .interpreter import dlls_of
from .later_loads import later_loads


def start_python(host: Host, files: Files, path: str) -> DllProcess:
    program = files.open(path)
    if not isinstance(program, Binary):
        raise CannotCheck(f"{path} cannot be read as a Windows program")
    if program.machine == "x86":
        raise CannotCheck(f"{path} is a 32-bit Python, but the CUDA DLLs are 64-bit")
    process, home = DllProcess(host, files, program), os.path.dirname(program.path)
    if os.path.isdir(f"{home}/conda-meta"):  # conda patches its Python to do so
        process.add_dll_directory(f"{home}/Library/bin")
    process.has_default_dirs = "\\windowsapps\\" in home.lower()  # the Store's Python ignores PATH
    return process


class _DllRules(GeneralRules):
    def _prepare(self, run: Interpreter, file: InstalledLibrary) -> None:
        """Add the folders that the package's code seems to pass to os.add_dll_directory."""
        code, host = self._code(file.folder, file.top), self._context.host
        if not code.opens_libraries:
            return
        folders = [os.path.dirname(each.path) for each in self._context.libraries if each.owner == file.owner]
        for variable in "CUDA_PATH", "CUDA_HOME":
            if code.mentions(variable) and (root := host.env.get(variable)):
                folders += (x for x in dll_folders(root) if x.endswith("bin") or code.mentions("x64"))
        if code.mentions("PATH") or code.mentions("winmode"):
            folders += host.program_folders()
        for folder in dict.fromkeys(folders):
            dlls_of(run).add_dll_directory(folder)
        if not run.action.startswith("import "):
            run.statement = None  # on its own it would lack those folders


class DllImporter(Importer):
    _RULES = _DllRules

    def _import_torch(self, torch: Torch, interpreter: Interpreter) -> bool:
        return simulate_import(self._input.host, torch, interpreter)

    def _first_use(self, run: Interpreter) -> Iterator[Interpreter]:
        later = run.then(f"part of {run.package or 'the package'}", run.package)
        for resolution in later_loads(dlls_of(later), run.outcomes):
            later.on_first_use(later.outcome(resolution), Effect.PARTLY)
        if later.outcomes:
            yield later
