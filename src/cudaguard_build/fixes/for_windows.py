"""Tries and plans a fix on Windows, for existing files and for a build that has not started."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..architectures import as_cmake_list
from ..edits import (
    AddCudaFlag,
    AppendToPath,
    ChangePackage,
    CopyFiles,
    Edit,
    PrependPathEntry,
    SetArchitectures,
    SetAside,
    SetupEdit,
    SetVariable,
    UseCompiler,
    UseCudaToolset,
    UseMsvc,
    merged,
)
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..inputs.msvc import with_visual_studio
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from ..machine.toolkits import toolkit_at
from ..machine.versions import dotted
from ..own_command import own_command
from ..platforms.windows.visual_studio import Msvc
from ..report import Stage
from .apply import summary, with_flags
from .compiler_change import config_after
from .for_installer import install_commands
from .plan import COPY, RENAME, Command, DeveloperPrompt, FixPlan, assignments

_SYSTEM_EDIT = AppendToPath | PrependPathEntry | SetVariable | CopyFiles | SetAside | ChangePackage
_TOOLCHAIN_EDIT = UseCompiler | AddCudaFlag | SetArchitectures | UseCudaToolset | UseMsvc


class WindowsBackend:
    def __init__(self, check_input: CheckInput) -> None:
        self._input = check_input
        self._machine = check_input.machine

    def close(self) -> None:
        """Do nothing, since this backend creates no temporary files."""

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        if not all(isinstance(each, _SYSTEM_EDIT | _TOOLCHAIN_EDIT) for each in edits):
            raise CannotCheck("this change is not supported on Windows")
        if any(sum(isinstance(each, kind) for each in edits) > 1 for kind in (UseCudaToolset, UseMsvc)):
            raise CannotCheck("a build can use only one toolset of each kind")
        changed = replace(self._input, machine=self._machine.after(edits))
        if config := self._config_after(edits):
            changed = replace(changed, nvcc_config=config)
        if any(isinstance(each, UseCompiler | UseCudaToolset) for each in edits):
            # The targets would link the other toolkit's libraries.
            return replace(changed, build=replace(changed.build, dll_targets=(), compiler=None))
        return changed

    def _config_after(self, edits: Sequence[Edit]) -> NvccConfig | None:
        if not (before := self._input.nvcc_config):
            return None
        config = replace(config_after(before, edits), compiles=before.compiles)
        for edit in edits:
            if isinstance(edit, UseCudaToolset) and (build := config.visual_studio):
                release = dotted(toolkit_at(self._machine, edit.root).version) or "?"
                build = replace(build, cuda=release, cuda_dir=edit.root, is_chosen=True)
                changed = with_visual_studio(self._machine, config, build)
                cmake = replace(changed.cmake, remembered=None)
                config = replace(changed, host_compiler=config.host_compiler, cmake=cmake)
            elif isinstance(edit, UseMsvc):
                msvc = Msvc(self._machine.fs, edit.instance, edit.toolset)
                config = replace(config, host_compiler=msvc.compiler)
            elif isinstance(edit, UseCompiler) and config.visual_studio:
                raise CannotCheck("Visual Studio always uses the nvcc of its CUDA toolset")
        return config

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan | None:
        packages = merged(each for each in edits if isinstance(each, ChangePackage))
        if any(each.how == "rebuild" for each in packages):
            raise CannotCheck("a rebuild needs a developer prompt")
        python = self._input.python
        installs = install_commands(self._machine, python, packages) if python and packages else []
        # No compiler is run here, and what is not installed yet cannot be read.
        is_untried = packages or any(
            isinstance(x, _TOOLCHAIN_EDIT) and not isinstance(x, SetArchitectures) for x in edits
        )
        lasting = list(_persisting_commands(edits)) if own_command() else []
        saving = ", and save this in your user environment" if lasting else ""
        plan = FixPlan(
            edits=tuple(edits),
            summary=summary(edits) + saving + self._caveat(edits),
            verified=() if is_untried else stages,
            assignments=assignments(self._machine.env, self._machine.variables_after(edits)),
            commands=(*installs, *_file_commands(edits), *lasting),
        )
        return self._with_toolchain(plan, edits)

    def _with_toolchain(self, plan: FixPlan, edits: Sequence[Edit]) -> FixPlan:
        """Add the steps that change the compilers, as variables that a new build directory reads."""
        variables: dict[str, str | None] = {}
        for edit in edits:
            match edit:
                case UseCompiler():
                    variables.update(CUDACXX=edit.nvcc, CUDAToolkit_ROOT=edit.root)
                case AddCudaFlag():
                    name = "NVCC_APPEND_FLAGS"
                    flags = variables.get(name) or self._machine.env.get(name, "")
                    variables[name] = with_flags(flags, [edit.flag])
                case SetArchitectures():
                    variables["CUDAARCHS"] = as_cmake_list(edit.architectures)
                case UseMsvc():
                    plan = replace(plan, developer_prompt=developer_prompt(self._machine, edit))
                    plan = replace(plan, summary=f"{plan.summary}, and build with -G Ninja")
                case UseCudaToolset():
                    raise CannotCheck("-T needs a build directory")
        return replace(plan, assignments=(*plan.assignments, *assignments(self._machine.env, variables)))

    def _caveat(self, edits: Sequence[Edit]) -> str:
        """Return a note for the summary on how to make the change permanent, or on when it takes effect."""
        if any(isinstance(each, SetVariable) and each.value is None for each in edits):
            return ' (to make this permanent, delete the variable under "Edit environment variables")'
        if any(_persisting_commands(edits)) and not own_command():
            return ' (to make this permanent, make the same change under "Edit environment variables")'
        if not any(isinstance(each, PrependPathEntry) for each in edits):
            needs_new_dir = not self._input.build.directory and any(isinstance(x, SetupEdit) for x in edits)
            return " (takes effect only in a new CMake build directory)" if needs_new_dir else ""
        python = self._input.python
        if python and self._machine.fs.exists(f"{python.prefix}/Scripts/activate.bat"):
            scripts = os.path.join(python.prefix, "Scripts")
            return f" (to make this permanent, add the line to the activate script in {scripts})"
        return ' (to make this permanent, move the entry up under "Edit environment variables")'


def developer_prompt(machine: Machine, edit: UseMsvc) -> DeveloperPrompt:
    if not machine.fs.exists(f"{edit.instance}/VC/Auxiliary/Build/vcvars64.bat"):
        raise CannotCheck("this Visual Studio installation has no x64 developer prompt")
    return DeveloperPrompt(edit.instance, edit.toolset)


def _file_commands(edits: Sequence[Edit]) -> Iterator[Command]:
    for path in (each.path for each in edits if isinstance(each, SetAside)):
        yield *RENAME, path, f"{os.path.basename(path)}.old"
    copies = ((source, x.directory) for x in edits if isinstance(x, CopyFiles) for source in x.sources)
    yield from ((*COPY, *pair) for pair in dict.fromkeys(copies))


def _persisting_commands(edits: Sequence[Edit]) -> Iterator[Command]:
    """Yield the commands that give new shells the same variables."""
    remember = (*(own_command() or ()), "remember")
    for edit in edits:
        if isinstance(edit, AppendToPath):
            yield *remember, "PATH", edit.directory
        elif isinstance(edit, SetVariable) and edit.variable == "CUDA_PATH" and edit.value:
            yield *remember, edit.variable, edit.value
