"""Simulates the ways in which the packages of an environment get to CUDA on Windows."""

import os
from collections.abc import Iterator

from ...errors import CannotCheck
from ...formats.elf.binary import Binary
from ...machine.files import Files
from ...machine.machine import Machine
from ...platforms.windows.loader import DllProcess
from ...platforms.windows.toolkits import dll_dirs
from ...python_env.libraries import InstalledLibrary
from ..general_rules import GeneralRules
from ..hooks.torch import Torch
from ..imports import Importer
from ..interpreter import Interpreter
from ..outcome import Effect
from .hooks.torch import simulate_import
from .interpreter import dlls_of
from .later_loads import later_loads


def start_python(machine: Machine, files: Files, path: str) -> DllProcess:
    program = files.open(path)
    if not isinstance(program, Binary):
        raise CannotCheck(f"{path} cannot be read as a Windows program")
    if program.arch == "x86":
        raise CannotCheck(f"{path} is a 32-bit Python, but the CUDA DLLs are 64-bit")
    process, home = DllProcess(machine, files, program), os.path.dirname(program.path)
    if os.path.isdir(f"{home}/conda-meta"):  # conda patches its Python to do so
        process.add_dll_directory(f"{home}/Library/bin")
    process.has_default_dirs = "\\windowsapps\\" in home.lower()  # the Store's Python ignores PATH
    return process


class _DllRules(GeneralRules):
    def _prepare(self, run: Interpreter, file: InstalledLibrary) -> None:
        """Add the directories that the package's code seems to pass to os.add_dll_directory."""
        code, machine = self._code(file.directory, file.top), self._context.machine
        if not code.opens_libraries:
            return
        directories = [
            os.path.dirname(each.path) for each in self._context.libraries if each.owner == file.owner
        ]
        for variable in "CUDA_PATH", "CUDA_HOME":
            if code.mentions(variable) and (root := machine.env.get(variable)):
                directories += (x for x in dll_dirs(root) if x.endswith("bin") or code.mentions("x64"))
        if code.mentions("PATH") or code.mentions("winmode"):
            directories += machine.program_dirs()
        for directory in dict.fromkeys(directories):
            dlls_of(run).add_dll_directory(directory)
        if not run.action.startswith("import "):
            run.statement = None  # on its own it would lack those directories


class DllImporter(Importer):
    _RULES = _DllRules

    def _import_torch(self, torch: Torch, interpreter: Interpreter) -> bool:
        return simulate_import(self._input.machine, torch, interpreter)

    def _first_use(self, run: Interpreter) -> Iterator[Interpreter]:
        later = run.then(f"part of {run.package or 'the package'}", run.package)
        for resolution in later_loads(dlls_of(later), run.outcomes):
            later.on_first_use(later.outcome(resolution), Effect.PARTLY)
        if later.outcomes:
            yield later
