"""CUDAGUARD_MODE=REPAIR: edits that the module makes to this build, in place of a fix to paste."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence

from ..builds.cmake.repairs import Repairs
from ..cmake_files.build_dir import BuildDir
from ..edits import FLAG_VARIABLES, Edit, LinkEdit
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.machine import Machine
from ..machine.toolkits import find_nvcc, is_wheels, toolkit_around
from ..protocol import File
from ..report import Stage
from .apply import apply, linker_flags, summary
from .link_toolkit import link_toolkit
from .plan import FixPlan


class RepairBackend:
    """Adds linker flags to the targets. It changes no variable of the shell, and no toolkit."""

    def __init__(self, check_input: CheckInput) -> None:
        self._input = check_input

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        if not all(isinstance(edit, LinkEdit) for edit in edits):
            raise CannotCheck("only search paths can be repaired")
        return apply(self._input, edits)

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan:
        """Return the plan as it is: the module adds the flags last, where nothing can overwrite them."""
        return FixPlan(tuple(edits), summary(edits), stages)

    def repairs(self, edits: Sequence[Edit]) -> Repairs:
        flags = {kind: shlex.join(found) for kind in FLAG_VARIABLES if (found := linker_flags(edits, kind))}
        return Repairs(flags, bool(self._input.build.bundled))


def link_wheels(machine: Machine, directory: BuildDir, variables: Mapping[str, str]) -> str | None:
    """If the chosen toolkit is NVIDIA's wheels, link one in the build directory and return a summary."""
    root = variables.get("CUDAToolkit_ROOT") or machine.env.get("CUDAToolkit_ROOT")
    named = variables.get("CMAKE_CUDA_COMPILER", "").partition(";")[0] or machine.env.get("CUDACXX")
    candidates = find_nvcc(machine)
    first_usable = next((each.nvcc for each in candidates if each.usable), None)
    chosen = named or (root and f"{root}/bin/nvcc") or first_usable
    # If nothing was chosen, use the wheels only if there is no other toolkit.
    nvcc = machine.which(chosen) if chosen else candidates[0].nvcc if len(candidates) == 1 else None
    if not nvcc or not is_wheels(toolkit := toolkit_around(machine, nvcc)):
        return None
    if root and os.path.realpath(root) != os.path.realpath(toolkit.root):
        return None
    link_toolkit(machine, directory.file(File.LINKED_TOOLKIT), nvcc, ())
    return f"use the wheels in {toolkit.root} through symlinks in {directory.file(File.LINKED_TOOLKIT)}"
