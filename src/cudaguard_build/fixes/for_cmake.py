"""Fixes that reconfigure a build folder, each spelling of a linker flag tried on a rehearsal."""

import fnmatch
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from .. import catalog
from ..edits import (
    FLAG_VARIABLES,
    AddCudaFlag,
    Edit,
    LinkEdit,
    SetupEdit,
    UseCompiler,
    UseHostCompiler,
    UseToolkit,
)
from ..errors import CannotCheck
from ..facts.cmake.caller import Caller
from ..facts.cmake.project import Project
from ..facts.cmake.setup import LIBRARY_ENTRY
from ..facts.scene import Scene
from ..facts.toolkit import toolkit_at
from ..report import Fix, Stage
from .apply import apply, changed_variables, linker_flags, shell_lines, summary, with_flags
from .for_compiler import compiler_defines, forgetting, setup_after
from .workshop import Workshop

# FindCUDAToolkit caches what it found, so a new CUDAToolkit_ROOT alone changes nothing.
_FORGET_THE_TOOLKIT = (
    "-UCUDA_*_LIBRARY",
    "-UCUDA_CUDART",
    "-UCUDA_*_EXECUTABLE",
    "-UCUDAToolkit_*",
    "-U_cmake_CUDAToolkit_*",
)
_INSTALL_AGAIN = (
    ", then repeat the install command (for a package that is installed already,"
    " add --force-reinstall --no-cache-dir)"
)


class CMakeMender:
    """`fixed` are variables that the project itself sets, so that a -D would change nothing."""

    def __init__(
        self, project: Project, scene: Scene, caller: Caller, fixed: frozenset[str] = frozenset()
    ) -> None:
        self._project = project
        self._folder = project.folder
        self._scene = scene
        self._caller = caller
        self._fixed = fixed
        self._rehearse = cache(project.rehearse)
        self._workshop = Workshop(scene.host, project.folder.scratch)
        self.close = self._workshop.close

    def scene_after(self, edits: Sequence[Edit]) -> Scene:
        edits = self._workshop.prepared(edits)
        preset, defines = self._caller.preset, self._defines(edits)
        if (preset and preset.environment & self._variables(edits).keys()) or self._fixed & defines.keys():
            raise CannotCheck("the project or its preset sets that again")
        if self._is_tried_on_the_model(edits):
            assert self._scene.setup
            scene = replace(
                self._scene, targets=(), compiler=None, setup=setup_after(self._scene.setup, edits)
            )
            return apply(scene, edits)
        if not defines:
            return apply(self._scene, edits)
        if not self._project.can_rehearse:
            raise CannotCheck("only a rehearsal shows what CMake makes of that")
        return apply(self._rehearse(self._arguments(defines)), edits)

    def spell(
        self, edits: Sequence[Edit], holds: Callable[[Scene], bool], stages: tuple[Stage, ...]
    ) -> Fix | None:
        made = self._workshop.prepared(edits)
        variables, preset = self._variables(made), self._caller.preset
        for flags in self._spellings(made):
            defines = {**self._defines(made), **flags}
            arguments = self._arguments(defines)
            if preset and preset.variables & flags.keys():
                continue  # the next `cmake --preset` would undo it
            if self._is_tried_on_the_model(made):
                stages = ("compile",)
            elif not self._project.can_rehearse:
                stages = ()
            elif arguments and not self._holds_for_real(arguments, made, holds):
                continue
            if self._folder.value("SKBUILD"):
                own = with_flags(self._scene.host.env.get("CMAKE_ARGS", ""), arguments)
                shell = "\n".join(shell_lines({**variables, "CMAKE_ARGS": own} if arguments else variables))
                fix = Fix(summary(made) + _INSTALL_AGAIN, stages, shell, variables, defines)
            else:
                shell = "\n".join([*shell_lines(variables), self._command(arguments)])
                fix = Fix(summary(made), stages, shell, variables, defines)
            return self._workshop.for_real(fix, edits)
        return None

    def _is_tried_on_the_model(self, edits: Sequence[Edit]) -> bool:
        changes_compiler = any(
            isinstance(edit, UseCompiler | UseHostCompiler | AddCudaFlag) for edit in edits
        )
        return changes_compiler or (
            not self._scene.targets and any(isinstance(each, SetupEdit) for each in edits)
        )

    def _holds_for_real(
        self, arguments: tuple[str, ...], edits: Sequence[Edit], holds: Callable[[Scene], bool]
    ) -> bool:
        try:
            return holds(apply(self._rehearse(arguments), [x for x in edits if not isinstance(x, LinkEdit)]))
        except CannotCheck:
            return False

    def _variables(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        variables = changed_variables(self._scene.host, edits)
        if self._scene.host.env.get("CUDAHOSTCXX"):  # which outranks the cache
            variables.update(
                ("CUDAHOSTCXX", edit.path) for edit in edits if isinstance(edit, UseHostCompiler)
            )
        return variables

    def _defines(self, edits: Sequence[Edit]) -> dict[str, str]:
        """All but the linker flags, which have more than one spelling."""
        defines = compiler_defines(self._scene.host, self._folder, edits)
        for edit in edits:
            defines.update(self._toolkit_defines(edit) if isinstance(edit, UseToolkit) else {})
        return defines

    def _arguments(self, defines: dict[str, str]) -> tuple[str, ...]:
        forget = [
            *(_FORGET_THE_TOOLKIT if "CUDAToolkit_ROOT" in defines else ()),
            *forgetting(self._folder, defines),
        ]
        return *forget, *(f"-D{name}={value}" for name, value in defines.items())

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
        languages = dict.fromkeys(target.language for target in self._scene.targets if flags)
        last_on_the_line = [f"CMAKE_{language}_STANDARD_LIBRARIES" for language in languages]
        yield {
            name: with_flags(value(name), linker_flags(edits, spelt_out=True)) for name in last_on_the_line
        }

    def _toolkit_defines(self, edit: UseToolkit) -> dict[str, str]:
        defines = {"CUDAToolkit_ROOT": edit.root}
        toolkit = toolkit_at(edit.root)
        for name in self._folder.cache if edit.pin else ():
            path = self._folder.value(name)
            if LIBRARY_ENTRY.fullmatch(name) and path and not catalog.is_driver_library(path):
                own = toolkit.library(os.path.basename(path))
                defines.update({name: own} if own and not toolkit.holds(path) else {})
        return defines

    def _command(self, arguments: Sequence[str]) -> str:
        folder, preset = self._folder, self._caller.preset
        on_path = os.path.realpath(self._scene.host.which("cmake") or "/")
        launches = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
        is_same = on_path == os.path.realpath(folder.cmake) or fnmatch.fnmatch(folder.cmake, launches)
        chosen = ["--preset", preset.name, *self._caller.overrides] if preset else []
        return shlex.join(
            [
                "cmake" if is_same else folder.cmake,
                *chosen,
                "-S",
                folder.source,
                "-B",
                folder.path,
                *arguments,
            ]
        )
