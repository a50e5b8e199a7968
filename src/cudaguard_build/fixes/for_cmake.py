"""Fixes that reconfigure a build folder, each spelling tried on a rehearsal."""

import fnmatch
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from .. import catalog
from ..edits import Edit, UseToolkit
from ..errors import CannotCheck
from ..facts.cmake.presets import Preset
from ..facts.cmake.project import FLAG_VARIABLES, Project
from ..facts.scene import Scene
from ..facts.toolkit import toolkit_at
from ..report import Fix, Stage
from .apply import apply, changed_variables, chosen_toolkit, linker_flags, shell_lines, summary, with_flags

# FindCUDAToolkit caches what it found, so a new CUDAToolkit_ROOT alone changes nothing.
_FORGET_THE_TOOLKIT = (
    "-UCUDA_*_LIBRARY",
    "-UCUDA_CUDART",
    "-UCUDA_*_EXECUTABLE",
    "-UCUDAToolkit_*",
    "-U_cmake_CUDAToolkit_*",
)
_LIBRARY_ENTRY = re.compile(r"CUDA_(\w+_LIBRARY|CUDART)")


class CMakeMender:
    """`overrides` are the user's own -D, to repeat beside a preset that would undo them."""

    def __init__(
        self, project: Project, scene: Scene, preset: Preset | None = None, overrides: Sequence[str] = ()
    ) -> None:
        self._project = project
        self._folder = project.folder
        self._scene = scene
        self._preset = preset
        self._overrides = overrides
        self._rehearse = cache(project.rehearse)

    def scene_after(self, edits: Sequence[Edit]) -> Scene:
        if self._preset and self._preset.environment & changed_variables(self._scene.host, edits).keys():
            raise CannotCheck("the preset sets that variable again")
        if not (toolkit := chosen_toolkit(edits)):
            return apply(self._scene, edits)
        if not self._project.can_rehearse:
            raise CannotCheck("only a rehearsal shows what CMake finds in another toolkit")
        return apply(self._rehearse(_arguments(edits, self._toolkit_defines(toolkit))), edits)

    def spell(
        self, edits: Sequence[Edit], holds: Callable[[Scene], bool], stages: tuple[Stage, ...]
    ) -> Fix | None:
        toolkit = chosen_toolkit(edits)
        variables = changed_variables(self._scene.host, edits)
        for flags in self._spellings(edits):
            defines = {**(self._toolkit_defines(toolkit) if toolkit else {}), **flags}
            arguments = _arguments(edits, defines)
            if self._preset and self._preset.variables & flags.keys():
                continue  # the next `cmake --preset` would undo it
            if not self._project.can_rehearse:
                stages = ()
            elif arguments and not self._holds_for_real(arguments, edits, holds):
                continue
            shell = "\n".join([*shell_lines(variables), self._command(arguments)])
            return Fix(summary(edits), stages, shell, variables, defines)
        return None

    def _holds_for_real(
        self, arguments: tuple[str, ...], edits: Sequence[Edit], holds: Callable[[Scene], bool]
    ) -> bool:
        in_shell = [edit for edit in edits if not linker_flags([edit])]
        try:
            return holds(apply(self._rehearse(arguments), in_shell))
        except CannotCheck:
            return False

    def _spellings(self, edits: Sequence[Edit]) -> Iterator[dict[str, str]]:
        """A project or toolchain file may overwrite one variable; it seldom overwrites all of these."""
        value = self._folder.value
        flags = {name: found for kind, name in FLAG_VARIABLES.items() if (found := linker_flags(edits, kind))}
        configurations = value("CMAKE_CONFIGURATION_TYPES") if "Multi" in self._folder.generator else ""
        names = (configurations or value("CMAKE_BUILD_TYPE")).upper().split(";")
        for suffixes in [[""], *([[f"_{name}" for name in names]] if all(names) else [])]:
            yield {
                name + suffix: with_flags(value(name + suffix), found)
                for name, found in flags.items()
                for suffix in suffixes
            }
        languages = dict.fromkeys(target.language for target in self._scene.targets)
        last_on_the_line = [f"CMAKE_{language}_STANDARD_LIBRARIES" for language in languages]
        yield {
            name: with_flags(value(name), linker_flags(edits, spelt_out=True)) for name in last_on_the_line
        }

    def _toolkit_defines(self, edit: UseToolkit) -> dict[str, str]:
        defines = {"CUDAToolkit_ROOT": edit.root}
        toolkit = toolkit_at(edit.root)
        for name in self._folder.cache if edit.pin else ():
            path = self._folder.value(name)
            if _LIBRARY_ENTRY.fullmatch(name) and path and not catalog.is_driver_library(path):
                own = toolkit.library(os.path.basename(path))
                defines.update({name: own} if own and not toolkit.holds(path) else {})
        return defines

    def _command(self, arguments: Sequence[str]) -> str:
        folder = self._folder
        on_path = os.path.realpath(self._scene.host.which("cmake") or "/")
        launches = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
        is_same = on_path == os.path.realpath(folder.cmake) or fnmatch.fnmatch(folder.cmake, launches)
        cmake = "cmake" if is_same else folder.cmake
        preset = ["--preset", self._preset.name, *self._overrides] if self._preset else []
        return shlex.join([cmake, *preset, "-S", folder.source, "-B", folder.path, *arguments])


def _arguments(edits: Sequence[Edit], defines: dict[str, str]) -> tuple[str, ...]:
    forget = _FORGET_THE_TOOLKIT if chosen_toolkit(edits) else ()
    return *forget, *(f"-D{name}={value}" for name, value in defines.items())
