"""The nvcc of packages that compile their kernels on first use. They look for it as torch does."""

import os
import zlib
from collections.abc import Iterator

from ..edits import ChangePackage, LinkWheels, Remedy, SetVariable
from ..inputs.torch_build import cuda_home
from ..machine.toolkits import is_wheels, toolkit_at
from ..machine.versions import Version, dotted, numbers
from ..report import Evidence
from .hook import ImportContext
from .interpreter import Interpreter
from .outcome import Effect

JIT_TOOLKIT = "jit-toolkit"
_COMPILER_WHEELS = ("nvcc", "cudart", "cccl", "crt", "nvvm")
_RUNS_IT = (
    "import subprocess; from torch.utils.cpp_extension import CUDA_HOME; "
    "assert 'release {}' in subprocess.check_output([f'{{CUDA_HOME}}/bin/nvcc', '-V'], text=True)"
)


def find_nvcc(context: ImportContext, package: str, *, of_torchs_major: bool) -> Interpreter:
    """Return the run in which a package looks for nvcc. nvcc's files are inspected, but it is not run."""
    release, machine = numbers(context.torch_cuda or ""), context.machine
    if not release:  # without a CUDA build of torch, it compiles nothing for a GPU
        return context.start.then(package, package)
    statement = _RUNS_IT.format(release[0] if of_torchs_major else "")
    interpreter, home = context.start.then(package, package, statement), cuda_home(machine)
    nvcc, version = f"{home}/bin/nvcc", toolkit_at(machine, home).version
    if not context.start.files.open(nvcc):
        cause = "it cannot find nvcc"
    elif of_torchs_major and version and version[0] != release[0]:
        cause = f"its nvcc is from CUDA {dotted(version)}, but it requires CUDA {release[0]} to match torch"
    else:
        return interpreter
    if variable := next((name for name in ("CUDA_HOME", "CUDA_PATH") if machine.env.get(name)), None):
        why = f"from {variable}"
    else:
        why = "from PATH" if machine.which("nvcc") else "because nvcc is not on PATH and CUDA_HOME is not set"
    interpreter.report(
        JIT_TOOLKIT,
        Effect.PARTLY,
        f"{package} will fail when it first compiles a kernel: {cause}",
        (Evidence("uses", f"{nvcc}, {why}"), Evidence("torch", f"built for CUDA {dotted(release)}")),
        remedies=_nvcc_remedies(context, release),
        alternatives=(f"install the CUDA {dotted(release)} toolkit and set CUDA_HOME to its directory",),
    )
    return interpreter


def _nvcc_remedies(context: ImportContext, release: Version) -> Iterator[Remedy]:
    for toolkit in context.toolkits:
        if toolkit.version and toolkit.version[0] == release[0] and not is_wheels(toolkit):
            yield (SetVariable("CUDA_HOME", toolkit.root),)
    if release[0] == 13:  # the wheels of CUDA 12 have no nvcc
        python, present = context.start.python, context.packages.get("cuda-toolkit")
        version = present.version if present else f"{dotted(release)}.*"
        # Its links lead into this environment, so each environment gets its own directory.
        mark = zlib.crc32(os.fsencode(python.prefix))
        root = f"{context.machine.data_dir()}/cuda-{dotted(release)}-{mark:08x}"
        yield (
            ChangePackage("cuda-toolkit", version, extras=_COMPILER_WHEELS),
            LinkWheels(f"{python.site}/nvidia/cu13/bin/nvcc", root),
            SetVariable("CUDA_HOME", root),
        )
