"""A Windows machine as a build that has not begun would find it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ... import catalog
from ...coverage import Item, Weight
from ...host import Host
from ...report import ToolkitRow
from ...system.nvcc_config import VisualStudioBuild
from ...system.toolkit import Toolkit
from ...system.versions import dotted
from ...system.windows.toolkits import dll_folders, roots
from ...system.windows.visual_studio import find_visual_studios
from ..machine import Machine
from ..model import TYPICAL_PROGRAM, CheckInput, DllTarget
from ..nvcc_from_env import for_cmake
from .toolchain import toolkits_in_sight, with_cl_of_the_shell, with_visual_studio


class WindowsMachine(Machine):
    def __init__(self, host: Host, nvcc: str | None = None) -> None:
        super().__init__(host, nvcc)
        self._with_nvcc = self.toolkits
        self.toolkits = toolkits_in_sight(self.host)

    def typical_build(self, host: Host, *, trial: Literal["always", "in doubt", "never"]) -> CheckInput:
        """Return a program that links cudart and cuBLAS, built in this prompt or else by Visual Studio."""
        compiler = self.compiler(host)
        config = with_cl_of_the_shell(
            host, for_cmake(host, compiler.nvcc if compiler else None, compiles=True)
        )
        studios = (
            find_visual_studios(host) if compiler and not (config.host_compiler or self._is_named) else []
        )
        if compiler and studios:
            toolset = dotted(next(iter(studios[0].cuda_toolsets), None)) or ""
            build = VisualStudioBuild(studios[0].folder, toolset, nvcc_in_use=compiler.nvcc)
            config = with_visual_studio(host, config, build)
        check_input = CheckInput(host, compiler=compiler, toolkits=self.toolkits, nvcc_config=config)
        if not compiler:
            return replace(
                check_input, skipped=(Item("link", "build", "", "nvcc was not found", Weight.MINOR),)
            )
        return replace(check_input, dll_targets=tuple(_program(host, compiler)))

    def toolkit_rows(self) -> Iterator[ToolkitRow]:
        yield from self._rows(self._with_nvcc)
        found_by = {os.path.normcase(root): how for root, how in reversed(list(roots(self.host)))}
        for each in (each for each in self.toolkits if not os.path.exists(each.nvcc)):
            how = found_by.get(os.path.normcase(each.root), "")
            yield ToolkitRow("", each.root, dotted(each.version), how, used=False)


def _program(host: Host, toolkit: Toolkit) -> Iterator[DllTarget]:
    major = toolkit.version[0] if toolkit.version else 0
    names = filter(None, (catalog.dll_name(each, major) for each in ("cudart", "cublas")))
    paths = {
        name: os.path.join(x, name)
        for name in names
        for x in dll_folders(toolkit.root)
        if os.path.exists(f"{x}/{name}")
    }
    path = host.absolute("(build directory)/program.exe")
    yield DllTarget(
        TYPICAL_PROGRAM,
        "program",
        path,
        tuple(paths),
        tuple(paths.items()),
        major or None,
    )
