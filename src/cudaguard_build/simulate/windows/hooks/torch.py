"""torch, which adds some directories and then loads each DLL of its own `lib`."""

import os
from collections.abc import Iterator

from ....machine.machine import Machine, list_dir
from ....platforms.windows.loader import Flags
from ....platforms.windows.toolkits import program_files
from ...hooks import torch as on_linux
from ...interpreter import Interpreter
from ..interpreter import dlls_of, load_library


def simulate_import(machine: Machine, torch: on_linux.Torch, run: Interpreter) -> bool:
    """Repeat _load_dll_libraries() of its __init__.py, and return whether the import works."""
    process, directories = dlls_of(run), list(filter(os.path.isdir, _directories(machine, torch, run)))
    for directory in directories:
        process.add_dll_directory(directory)
    for path in run.files.matching(f"{torch.directory}/lib", "*.dll"):
        outcome = run.open(path)
        if any(not search.obstacle for search in outcome.resolution.failed):  # error 126
            process.path = tuple(dict.fromkeys([*directories, *process.path]))
            outcome = load_library(run, path, Flags.NONE)
        run.outcomes.append(outcome)
        if not outcome.is_acceptable:
            return False
    return all(map(run.must_open, run.files.matching(torch.directory, "_C.*pyd")))


def _directories(machine: Machine, torch: on_linux.Torch, run: Interpreter) -> Iterator[str]:
    prefix, base = run.python.prefix, os.path.dirname(run.python.program)
    user = machine.env.get("PYTHONUSERBASE") or f"{machine.env.get('APPDATA', '')}/Python"
    own = [
        f"{torch.directory}/lib",
        *(f"{each}/Library/bin" for each in (prefix, base, user)),
        f"{prefix}/bin",
    ]
    yield from own
    yield (
        machine.env.get("NVTOOLSEXT_PATH", f"{program_files(machine)}/NVIDIA Corporation/NvToolsExt")
        + "/bin/x64"
    )
    if torch.cuda and not any(name.startswith("cudart64") for each in own for name in list_dir(each)):
        usual = f"{program_files(machine)}/NVIDIA GPU Computing Toolkit/CUDA/v{torch.cuda}"
        yield machine.env.get(f"CUDA_PATH_V{torch.cuda.replace('.', '_')}", usual) + "/bin"


HOOK = on_linux.HOOK
