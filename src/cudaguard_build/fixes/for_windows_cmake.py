"""Fixes that reconfigure a build directory on Windows."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ..builds.cmake.architecture_variables import ARCHITECTURES
from ..builds.cmake.parent_process import Caller
from ..builds.cmake.project import Project
from ..edits import AddCudaFlag, Edit, SetArchitectures, UseCompiler, UseCudaToolset, UseMsvc
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.nvcc_config import NvccConfig
from ..machine.versions import numbers
from ..platforms.windows.files import path_key
from ..platforms.windows.visual_studio import msvc_of
from .apply import with_flags
from .cmake_command import TOOLSET, with_last_step
from .compiler_change import DETECT_AGAIN, as_if_from_the_cache, compiler_defines, forgetting
from .for_cmake import FORGET_THE_TOOLKIT
from .for_windows import WindowsBackend, developer_prompt
from .plan import FixPlan, assignments
from .project_variables import choices

_FORGET_MSVC = ("-UCMAKE_C_COMPILER", "-UCMAKE_CXX_COMPILER", "-UCMAKE_LINKER", "-UCMAKE_AR")
_PLATFORM_TOOLSETS = ((50, "v145"), (30, "v143"), (20, "v142"), (10, "v141"))  # by MSVC's lowest minor


class WindowsCMakeBackend(WindowsBackend):
    """`fixed` are variables that the project itself sets, so that a -D would change nothing."""

    def __init__(
        self, project: Project, check_input: CheckInput, fixed: frozenset[str] = frozenset()
    ) -> None:
        config = check_input.nvcc_config
        if config and config.targets:
            names = config.cmake.architecture_variables
            is_sure = bool(names) and ARCHITECTURES not in names
            config = as_if_from_the_cache(config, project.directory, is_sure=is_sure)
            check_input = replace(check_input, nvcc_config=config)
        super().__init__(check_input)
        self._project, self._directory, self._fixed = project, project.directory, fixed

    def _config_after(self, edits: Sequence[Edit]) -> NvccConfig | None:
        if self._fixed & self._defines(edits).keys():
            raise CannotCheck("the project overrides the variable")
        return super()._config_after(edits)

    def _with_toolchain(self, plan: FixPlan, edits: Sequence[Edit]) -> FixPlan:
        config, defines = self._input.nvcc_config, self._defines(edits)
        forget = forgetting(self._directory, defines)
        flags = [each.flag for each in edits if isinstance(each, AddCudaFlag)]
        if flags:  # CMAKE_CUDA_FLAGS may not exist yet, and giving it would drop CMake's own defaults
            env = self._machine.env
            variables = {"NVCC_APPEND_FLAGS": with_flags(env.get("NVCC_APPEND_FLAGS", ""), flags)}
            plan = replace(plan, assignments=(*plan.assignments, *assignments(env, variables)))
        if flags or (config and not config.visual_studio and any(isinstance(x, UseMsvc) for x in edits)):
            plan = replace(plan, summary=f"{plan.summary}, in the shell where you run the build")
        if config and config.targets and any(isinstance(each, SetArchitectures) for each in edits):
            plan = replace(plan, verified=())  # only another configure shows whether the project follows it
        if "CUDAToolkit_ROOT" in defines:
            forget += FORGET_THE_TOOLKIT
        if TOOLSET in defines:
            forget += [f"-U{TOOLSET}", DETECT_AGAIN]  # CMake refuses a -T that differs from the cached one
        elif msvc := next((each for each in edits if isinstance(each, UseMsvc)), None):
            plan = replace(plan, developer_prompt=developer_prompt(self._project.machine, msvc))
            cached = [self._directory.value(f"CMAKE_{each}_COMPILER") for each in ("C", "CXX")]
            compilers = (msvc_of(self._project.machine, each) for each in cached if each)
            if not self._directory.is_skbuild and not all(compilers):
                # The cache also has the other compiler's flags, which look the same as the user's own.
                summary = f"{plan.summary}, then configure a new build directory"
                return replace(plan, summary=summary, defines=defines)
            forget += [*_FORGET_MSVC, DETECT_AGAIN]
        options = [] if self._directory.is_skbuild else list(dict.fromkeys(forget))
        return with_last_step(Caller(self._machine), self._directory, replace(plan, defines=defines), options)

    def _defines(self, edits: Sequence[Edit]) -> dict[str, str]:
        config, defines = self._input.nvcc_config, dict[str, str]()
        for edit in (each for each in edits if isinstance(each, UseCompiler | SetArchitectures)):
            own = []
            if isinstance(edit, SetArchitectures) and config and config.targets:
                own = choices(edit, self._project, config)
            defines |= own[0].defines if own else compiler_defines(self._machine, self._directory, [edit])
        found = self._directory.value("CUDAToolkit_BIN_DIR")  # by find_package(), whatever the toolset
        for root in (each.root for each in edits if isinstance(each, UseCudaToolset)):
            if found and path_key(os.path.dirname(found)) != path_key(root):
                defines["CUDAToolkit_ROOT"] = root
        if config and config.visual_studio and any(isinstance(x, UseCudaToolset | UseMsvc) for x in edits):
            defines[TOOLSET] = _toolset(self._directory.value(TOOLSET), edits)
        return {name: value.replace(os.sep, "/") for name, value in defines.items()}


def _toolset(old: str, edits: Sequence[Edit]) -> str:
    """Return the value for -T, keeping the user's fields that the edits do not change."""
    fields = {x.partition("=")[0] if "=" in x else "": x for x in old.split(",") if x}
    for edit in edits:
        if isinstance(edit, UseCudaToolset):
            if "," in edit.root:
                raise CannotCheck("CMake would split the path at its comma")
            fields["cuda"] = f"cuda={edit.root}"
        elif isinstance(edit, UseMsvc):
            platform = next(name for lowest, name in _PLATFORM_TOOLSETS if numbers(edit.toolset)[1] >= lowest)
            fields |= {"": platform, "version": f"version={edit.toolset}"}
    return ",".join(fields[key] for key in sorted(fields, key=bool))
