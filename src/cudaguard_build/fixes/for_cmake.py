"""Fixes that reconfigure a build directory, tried on a rehearsal or on the models alone."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TypeGuard

from .. import catalog
from ..builds.cmake.architecture_variables import ARCHITECTURES
from ..builds.cmake.nvcc_from_cache import LIBRARY_ENTRY
from ..builds.cmake.parent_process import Caller
from ..builds.cmake.project import Project
from ..edits import (
    COMPILE_AS_PIC,
    AddCudaFlag,
    CacheEdit,
    Edit,
    InstallToolkit,
    LinkEdit,
    NameLibrary,
    SetArchitectures,
    SetupEdit,
    SetVariable,
    UseCompiler,
    UseHostCompiler,
    UseToolkit,
)
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.toolkits import toolkit_at
from ..report import Stage
from .apply import apply
from .cmake_command import with_last_step
from .code_change import code_after
from .compiler_change import (
    COMPILER_TEST_ENTRIES,
    as_if_from_the_cache,
    compiler_defines,
    config_after,
    forgetting,
    root_defines,
)
from .flag_variables import flag_choices
from .plan import FixPlan, assignments
from .project_variables import Choice, NvccEdit, choices, follows
from .staging import Staging
from .toolkit_change import input_with_toolkit

# FindCUDAToolkit caches what it found, so a new CUDAToolkit_ROOT alone changes nothing.
FORGET_THE_TOOLKIT = (
    "-UCUDA_*_LIBRARY",
    "-UCUDA_CUDART",
    "-UCUDA_*_EXECUTABLE",
    "-UCUDAToolkit_*",
    "-U_cmake_CUDAToolkit_*",
)
_TOOLKIT_ROOTS = {"CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"}


class CMakeBackend:
    """Tries and plans a fix that reconfigures a build directory.

    `fixed` are variables that the project itself sets, so that a -D would change nothing.

    Unless `rehearses` is set, it runs no CMake and writes nothing into the build directory.
    """

    def __init__(
        self,
        project: Project,
        check_input: CheckInput,
        caller: Caller,
        fixed: frozenset[str] = frozenset(),
        *,
        rehearses: bool,
    ) -> None:
        self._project = project
        self._directory = project.directory
        self._input = check_input
        self._machine = check_input.machine
        self._caller = caller
        self._fixed = fixed
        self._rehearses = rehearses
        self._rehearse = cache(project.rehearse)
        self._staging = Staging(self._machine)
        self._choice = cache(self._first_choice_that_works)

    def close(self) -> None:
        try:
            if self._rehearses:
                self._project.rehearsal.undo_changes()
        finally:
            self._staging.close()

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        edits = self._staging.for_trial(edits)
        return apply(self._configured(edits), edits)

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan | None:
        """Return the plan with the first choice of flag variables that holds."""
        trial, lasting = self._staging.for_trial(edits), self._staging.for_real(edits)
        carriers = partial(flag_choices, self._directory, self._input, is_rehearsed=self._rehearses)
        for flags, lasting_flags in zip(carriers(trial), carriers(lasting.edits), strict=True):
            defines = {**self._defines(trial), **flags}
            arguments = self._arguments(defines)
            if self._caller.pinned(self._directory) & flags.keys():
                continue  # the next configure would undo it
            if self._changes_the_compiler(trial):
                stages = ("compile",)
            elif self._rehearses:
                changes_the_build = arguments or self._nvcc_variables(trial)
                if changes_the_build and not self._holds_in_rehearsal(arguments, trial, holds):
                    continue
            elif not self._holds_on_the_models(flags, trial, holds):
                continue
            elif self._input.doubt:
                stages = ()
            if (config := self._input.nvcc_config) and config.cmake.lookups:  # only a rehearsal checks these
                is_rehearsed = self._rehearses and not self._changes_the_compiler(trial)
                stages = ("compile", "link", "load") if is_rehearsed else ()
            if self._is_a_guess(trial):
                stages = ()
            plan = FixPlan(
                edits=tuple(edits),
                summary=lasting.summary,
                verified=stages,
                preparations=lasting.preparations,
                assignments=assignments(self._machine.env, self._variables(lasting.edits)),
                defines={**self._defines(lasting.edits), **lasting_flags},
            )
            with suppress(CannotCheck):
                return with_last_step(self._caller, self._directory, plan, self._forget(plan.defines))
        return None

    def _configured(self, edits: Sequence[Edit]) -> CheckInput:
        """Return the input after the edits, except those to linker flags and the shell."""
        check_input, preset, defines = self._input, self._caller.preset, self._defines(edits)
        if (preset and preset.environment & self._variables(edits).keys()) or self._fixed & defines.keys():
            raise CannotCheck("the project or its preset overrides the variable")
        is_rehearsed = self._rehearses and not self._changes_the_compiler(edits)
        entries = {edit.variable for edit in edits if isinstance(edit, CacheEdit)}
        if not self._project.sets(COMPILE_AS_PIC.variable):
            entries.discard(COMPILE_AS_PIC.variable)
        if not is_rehearsed and entries and (check_input.build.code or not entries <= COMPILER_TEST_ENTRIES):
            raise CannotCheck("checking a changed cache entry needs a second CMake configure")
        variables = self._nvcc_variables(edits)
        if defines or variables:
            check_input = check_input.with_code(code_after(self._machine, check_input.build.code, edits))
        if self._changes_the_compiler(edits):
            assert check_input.nvcc_config
            build = replace(check_input.build, targets=(), compiler=None)
            return replace(check_input, build=build, nvcc_config=config_after(check_input.nvcc_config, edits))
        if not defines and not variables:
            return check_input
        if self._rehearses:
            return self._rehearse(self._arguments(defines), variables)
        if (config := check_input.nvcc_config) and any(isinstance(edit, SetupEdit) for edit in edits):
            config = as_if_from_the_cache(config, self._directory, is_sure=ARCHITECTURES not in defines)
            check_input = replace(check_input, nvcc_config=config_after(config, edits))
        for edit in (edit for edit in edits if isinstance(edit, UseToolkit)):
            if not edit.pin or not check_input.build.targets:
                raise CannotCheck("checking another toolkit root needs a second CMake configure")
            moved = {self._directory.value(x): defines[x] for x in filter(LIBRARY_ENTRY.fullmatch, defines)}
            check_input = input_with_toolkit(check_input, toolkit_at(self._machine, edit.root), moved)
        return check_input

    def _changes_the_compiler(self, edits: Sequence[Edit]) -> bool:
        """Return whether the edits need a trial compile. Rehearsing a new compiler would wipe the cache."""
        if any(isinstance(each, InstallToolkit) for each in edits):  # which no rehearsal could find yet
            return True
        if self._rehearses:
            standard = (each for each in edits if not self._needs_project_variable(each))
            edits = [each for each in standard if not isinstance(each, NameLibrary | CacheEdit)]
        changes_compiler = any(isinstance(x, UseCompiler | UseHostCompiler | AddCudaFlag) for x in edits)
        changes_its_test = SetVariable("CUDAFLAGS", None) in edits
        changes_its_test |= any(isinstance(each, SetupEdit | CacheEdit) for each in edits)
        return changes_compiler or (not self._input.build.targets and changes_its_test)

    def _needs_project_variable(self, edit: Edit) -> TypeGuard[NvccEdit]:
        """Return whether an edit has no standard variable here, so that the project's own must be found."""
        config = self._input.nvcc_config
        if not config or not isinstance(edit, NvccEdit):
            return False
        language_compiler = self._directory.language_facts("CUDA").get("COMPILER", "")
        if isinstance(edit, UseCompiler) and language_compiler == config.nvcc:
            return False
        return bool(config.targets if isinstance(edit, SetArchitectures) else config.routes)

    def _is_a_guess(self, edits: Sequence[Edit]) -> bool:
        """Return whether the edits go through a variable that the project was not seen to follow."""
        has_sources = self._input.nvcc_config and self._input.nvcc_config.targets
        is_projects = bool(has_sources) and any(map(self._needs_project_variable, edits))
        return not self._rehearses and (is_projects or COMPILE_AS_PIC in edits)

    def _first_choice_that_works(self, edit: NvccEdit) -> Choice:
        assert self._input.nvcc_config
        for choice in choices(edit, self._project, self._input.nvcc_config):
            if not self._rehearses or isinstance(edit, UseCompiler):  # which has only one choice
                return choice
            with suppress(CannotCheck):
                tried = self._rehearse(self._arguments(choice.defines), tuple(choice.variables.items()))
                if follows(tried.nvcc_config, edit):
                    return choice
        raise CannotCheck("the project has no variable for this change")

    def _choices(self, edits: Sequence[Edit]) -> list[Choice]:
        return [self._choice(edit) for edit in edits if self._needs_project_variable(edit)]

    def _nvcc_variables(self, edits: Sequence[Edit]) -> tuple[tuple[str, str], ...]:
        return tuple(pair for choice in self._choices(edits) for pair in choice.variables.items())

    def _holds_on_the_models(
        self, flags: dict[str, str], edits: Sequence[Edit], holds: Callable[[CheckInput], bool]
    ) -> bool:
        to_every_kind = any(name.endswith("_STANDARD_LIBRARIES") for name in flags)
        is_kept = not any(map(self._project.sets, flags))
        return is_kept and holds(apply(self._configured(edits), edits, to_every_kind=to_every_kind))

    def _holds_in_rehearsal(
        self, arguments: tuple[str, ...], edits: Sequence[Edit], holds: Callable[[CheckInput], bool]
    ) -> bool:
        try:
            tried = self._rehearse(arguments, self._nvcc_variables(edits))
            is_followed = all(follows(tried.nvcc_config, x) for x in edits if self._needs_project_variable(x))
            return is_followed and holds(apply(tried, [x for x in edits if not isinstance(x, LinkEdit)]))
        except CannotCheck:
            return False

    def _variables(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        variables = self._machine.variables_after(edits)
        variables.update(self._nvcc_variables(edits))
        if self._machine.env.get("CUDAHOSTCXX"):  # which takes precedence over the cache
            variables.update(("CUDAHOSTCXX", x.path) for x in edits if isinstance(x, UseHostCompiler))
        return variables

    def _defines(self, edits: Sequence[Edit]) -> dict[str, str]:
        """Return the cache entries that the edits set, without the linker flags."""
        standard = [edit for edit in edits if not self._needs_project_variable(edit)]
        defines = compiler_defines(self._machine, self._directory, standard)
        for choice in self._choices(edits):
            defines.update(choice.defines)
        for edit in edits:
            defines.update(self._toolkit_defines(edit) if isinstance(edit, UseToolkit) else {})
        return defines

    def _arguments(self, defines: Mapping[str, str]) -> tuple[str, ...]:
        return *self._forget(defines), *(f"-D{name}={value}" for name, value in defines.items())

    def _forget(self, defines: Mapping[str, str]) -> list[str]:
        toolkit = FORGET_THE_TOOLKIT if defines.keys() & _TOOLKIT_ROOTS else ()
        return [*toolkit, *forgetting(self._directory, defines)]

    def _toolkit_defines(self, edit: UseToolkit) -> dict[str, str]:
        defines = root_defines(self._directory, edit.root)
        toolkit = toolkit_at(self._machine, edit.root)
        for name in self._directory.cache if edit.pin else ():
            path = self._directory.value(name)
            if LIBRARY_ENTRY.fullmatch(name) and path and not catalog.is_driver_library(path):
                own = toolkit.library(re.sub(r"(?<=\.so)\..*", "", os.path.basename(path)))
                defines.update({name: own} if own and not toolkit.holds(path) else {})
        return defines
