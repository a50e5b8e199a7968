"""CuPy, which adds a toolkit's directories at import. From release 14 on, cuda-pathfinder finds its DLLs."""

import os
from collections.abc import Iterator

from .... import catalog
from ....coverage import Weight
from ....platforms.windows.loader import Flags
from ....platforms.windows.toolkits import dll_dirs
from ...hook import BlindSpot, ImportContext
from ...hooks import cupy as on_linux
from ...interpreter import Interpreter
from ...outcome import Effect
from .. import pathfinder
from ..interpreter import add_from_cuda_path, dlls_of

_FIRST_KERNEL = "import cupy; from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    return on_linux.simulate(context, _CuPy)


class _CuPy(on_linux.CuPy):
    def before_import(self, run: Interpreter) -> None:
        """Repeat _setup_win32_dll_directory(). It takes NVRTC's toolkit, or else CUDA_PATH's or nvcc's."""
        machine = self._context.machine
        if self._has_pathfinder:
            found = pathfinder.load(run, machine, "nvrtc", self._major).resolution.binaries()
            directories = [os.path.dirname(x.path) for x in found if catalog.stem(x.path) == "nvrtc"]
        elif os.path.exists(root := machine.env.get("CUDA_PATH", "")):
            add_from_cuda_path(self._context, run, ["bin"] if self._package.startswith("cupy-cuda") else [])
            directories = [x for x in dll_dirs(root) if x.endswith("bin") or "x64" in self._code]
        else:
            directories = list(dll_dirs(f"{nvcc}/../..")) if (nvcc := machine.which("nvcc")) else []
        for directory in directories:
            dlls_of(run).add_dll_directory(directory)

    def _imported(self, start: Interpreter, action: str, statement: str) -> Interpreter:
        run = start.then(action, self._package, statement)
        self.before_import(run)
        return run

    def first_kernel(self, start: Interpreter) -> Interpreter:
        run = self._imported(start, "CuPy", _FIRST_KERNEL)
        if self._has_pathfinder:
            outcome = pathfinder.load(run, self._context.machine, "nvrtc", self._major)
        else:
            process = dlls_of(run)
            outcome = run.outcome(
                process.dlopen_name(self._nvrtc, process.started.root, flags=Flags.DEFAULT_DIRS)
            )
        run.on_first_use(outcome, Effect.NO_GPU)
        return run

    def maths(self, start: Interpreter) -> Interpreter:
        run = self._imported(start, "CuPy's math routines", f"import cupy; {on_linux.IMPORTS_MATHS}")
        for stem, file in on_linux.MODULES.items():
            if module := self._context.binary(file):
                found = (
                    pathfinder.load(run, self._context.machine, stem, self._major)
                    if self._has_pathfinder
                    else None
                )
                run.on_first_use(
                    found if found and not found.is_acceptable else run.open(module.path), Effect.PARTLY
                )
        return run

    def optional_parts(self, start: Interpreter) -> Iterator[Interpreter]:
        return iter(())  # there is no NCCL for Windows


HOOK = on_linux.HOOK._replace(
    simulate=simulate,
    blind_spot=BlindSpot("run", "the headers for its kernels were not checked", Weight.MINOR),
)
