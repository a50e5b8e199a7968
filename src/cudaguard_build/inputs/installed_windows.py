"""A Windows machine as a build that has not begun would find it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from .. import catalog
from ..coverage import Item, Weight
from ..machine.machine import Machine
from ..machine.nvcc_config import VisualStudioBuild
from ..machine.toolkit import Toolkit
from ..machine.versions import dotted
from ..platforms.windows.toolkits import dll_dirs, roots
from ..platforms.windows.visual_studio import find_visual_studios
from ..report import ToolkitRow
from .installed import InstalledToolkits
from .model import TYPICAL_PROGRAM, CheckInput, DllTarget
from .msvc import toolkits_in_sight, with_cl_of_the_shell, with_visual_studio
from .nvcc_from_env import for_cmake


class WindowsToolkits(InstalledToolkits):
    def __init__(self, machine: Machine, nvcc: str | None = None) -> None:
        super().__init__(machine, nvcc)
        self._with_nvcc = self.toolkits
        self.toolkits = toolkits_in_sight(self.machine)

    def typical_build(self, machine: Machine, *, trial: Literal["always", "in doubt", "never"]) -> CheckInput:
        """Return a program that links cudart and cuBLAS, built in this prompt or else by Visual Studio."""
        compiler = self.compiler(machine)
        config = with_cl_of_the_shell(
            machine, for_cmake(machine, compiler.nvcc if compiler else None, compiles=True)
        )
        studios = (
            find_visual_studios(machine) if compiler and not (config.host_compiler or self._is_named) else []
        )
        if compiler and studios:
            toolset = dotted(next(iter(studios[0].cuda_toolsets), None)) or ""
            build = VisualStudioBuild(studios[0].directory, toolset, nvcc_in_use=compiler.nvcc)
            config = with_visual_studio(machine, config, build)
        check_input = CheckInput(machine, compiler=compiler, toolkits=self.toolkits, nvcc_config=config)
        if not compiler:
            return replace(
                check_input, skipped=(Item("link", "build", "", "nvcc was not found", Weight.MINOR),)
            )
        return replace(check_input, dll_targets=tuple(_program(machine, compiler)))

    def toolkit_rows(self) -> Iterator[ToolkitRow]:
        yield from self._rows(self._with_nvcc)
        found_by = {os.path.normcase(root): how for root, how in reversed(list(roots(self.machine)))}
        for each in (each for each in self.toolkits if not os.path.exists(each.nvcc)):
            how = found_by.get(os.path.normcase(each.root), "")
            yield ToolkitRow("", each.root, dotted(each.version), how, used=False)


def _program(machine: Machine, toolkit: Toolkit) -> Iterator[DllTarget]:
    major = toolkit.version[0] if toolkit.version else 0
    names = filter(None, (catalog.dll_name(each, major) for each in ("cudart", "cublas")))
    paths = {
        name: os.path.join(x, name)
        for name in names
        for x in dll_dirs(toolkit.root)
        if os.path.exists(f"{x}/{name}")
    }
    path = machine.absolute("(build directory)/program.exe")
    yield DllTarget(
        TYPICAL_PROGRAM,
        "program",
        path,
        tuple(paths),
        tuple(paths.items()),
        major or None,
    )
