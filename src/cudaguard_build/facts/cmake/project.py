"""The scene of a CMake project: rehearsed where that is possible, else guessed from the cache."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...edits import FLAG_VARIABLES, LinkKind
from ...errors import CannotCheck
from ...host import Host
from ..scene import Scene
from ..setup import Setup
from ..toolkit import Toolkit, ask_nvcc, find_nvcc, toolkit_around, toolkit_at
from ..typical import cmake_version, default_compiler, typical_targets
from .declared import Declared
from .folder import BuildFolder
from .rehearsal import ConfigureFailed, Rehearsal
from .setup import before_the_end, from_failure, of_targets
from .skbuild import read_wheel_plan


class Project:
    """`first` is what the configure in progress declared; the build will follow that one."""

    def __init__(
        self, host: Host, folder: BuildFolder, rehearsal: Rehearsal, first: Declared | None = None
    ) -> None:
        self.host = host
        self.folder = folder
        self.can_rehearse = True
        self._rehearsal = rehearsal
        self._first = first
        self._doubt: str | None = None

    def scene(self, obstacle: str | None = None) -> Scene:
        """Without an `obstacle` to a rehearsal, try one."""
        if not obstacle:
            try:
                return self.rehearse()
            except CannotCheck as error:
                obstacle = str(error)
                if isinstance(error, ConfigureFailed) and (
                    setup := from_failure(self.host, self.folder, error.complaint)
                ):
                    return self.toolchain_scene(setup)
                # In a folder whose last configure failed, the toolchain is the first suspect.
                if (
                    isinstance(error, ConfigureFailed)
                    and not self._first
                    and re.search("CUDA|nvcc", error.complaint)
                ):
                    setup = before_the_end(self.host, self.folder, {"REQUIRED": "TRUE"})
                    return replace(self.toolchain_scene(setup), unplanned=obstacle)
        self.can_rehearse = False
        try:
            return self._guess(f"{obstacle}, so a build of llama.cpp's shape was judged instead")
        except CannotCheck:
            raise CannotCheck(obstacle) from None

    def toolchain_scene(self, setup: Setup) -> Scene:
        """For a configure that does not get as far as link lines."""
        self.can_rehearse = False
        return Scene(self.host, toolkits=self._toolkits(None), build_folder=self.folder.path, setup=setup)

    def rehearse(self, arguments: Sequence[str] = (), repairs: Mapping[LinkKind, str] = {}) -> Scene:
        rehearsed = self._rehearsal.run(arguments, repairs)
        if (
            not arguments
            and not repairs
            and self._first
            and (change := self._first.first_difference(rehearsed.declared))
        ):
            self._doubt = f"{change} changes on a second configure, which is the one that was judged"
        nvcc = rehearsed.cuda.get("COMPILER") if rehearsed.cuda.get("COMPILER_ID") == "NVIDIA" else None
        compiler = None
        if nvcc and os.path.exists(nvcc):
            compiler = ask_nvcc(self.host, nvcc, rehearsed.cuda.get("HOST_COMPILER") or None)
        return Scene(
            self.host,
            rehearsed.targets,
            compiler=compiler,
            toolkits=self._toolkits(compiler),
            build_folder=self.folder.path,
            source_folder=self.folder.source,
            doubt=self._doubt,
            setup=of_targets(self.folder, rehearsed.cuda, rehearsed.sources),
            wheel=read_wheel_plan(self.host, self.folder, rehearsed.installs),
        )

    def _toolkits(self, compiler: Toolkit | None) -> tuple[Toolkit, ...]:
        roots = (
            os.path.dirname(self.folder.value("CUDAToolkit_BIN_DIR")),
            self.folder.value("CUDAToolkit_ROOT"),
        )
        found = [toolkit_at(root) for root in roots if root]
        others = [toolkit_around(sighting.nvcc) for sighting in find_nvcc(self.host)]
        return tuple(filter(None, [compiler, *found, *others]))

    def _guess(self, doubt: str) -> Scene:
        value = self.folder.value
        nvcc = value("CMAKE_CUDA_COMPILER") or value("CUDAToolkit_NVCC_EXECUTABLE")
        if not nvcc:
            raise CannotCheck("the cache names no toolkit")
        compiler = ask_nvcc(self.host, nvcc, value("CMAKE_CUDA_HOST_COMPILER"))
        toolkits = self._toolkits(compiler)
        cudart = value("CUDA_cudart_LIBRARY")
        targets = typical_targets(
            self.host,
            nvcc=compiler,
            libraries=next((toolkit for toolkit in toolkits if cudart and toolkit.holds(cudart)), compiler),
            compiler=(cxx,) if (cxx := value("CMAKE_CXX_COMPILER")) else default_compiler(self.host),
            flags={kind: value(name) for kind, name in FLAG_VARIABLES.items()},
            cmake=cmake_version(self.host, self.folder.cmake),
        )
        return Scene(self.host, targets, (), compiler, toolkits, doubt=doubt)
