"""Fixes made of variables and commands: for existing files, and for a build that has not started."""

from collections.abc import Callable, Iterator, Sequence

from ..architectures import as_cmake_list, as_torch_list
from ..edits import (
    AddCudaFlag,
    AddLinkDir,
    AddRunpath,
    ChangePackage,
    Edit,
    InstallToolkit,
    LinkEdit,
    SetArchitectures,
    SetupEdit,
    ShellEdit,
    UseCompiler,
    UseHostCompiler,
    UseToolkit,
    merged,
)
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..machine.host_compiler import c_compiler_of
from ..machine.machine import Machine
from ..machine.toolkits import variables_to_call
from ..python_env.environment import Environment
from ..report import Stage
from .apply import commands, linker_flags, with_flags
from .for_installer import install_commands, where_variables_last
from .for_windows import WindowsBackend
from .plan import FixPlan, assignments
from .staging import Staging

Dialect = Callable[[Machine, Edit], Iterator[tuple[str, str]]]


def _for_cmake(machine: Machine, edit: Edit) -> Iterator[tuple[str, str]]:
    match edit:
        case UseToolkit(pin=True):
            raise CannotCheck("no environment variable selects individual libraries")
        case UseToolkit():
            yield "CUDAToolkit_ROOT", edit.root
        case UseCompiler():
            yield from {"CUDACXX": edit.nvcc, "CUDAToolkit_ROOT": edit.root}.items()
        case UseHostCompiler():
            yield "CUDAHOSTCXX", edit.path
        case AddCudaFlag():
            yield "CUDAFLAGS", with_flags(machine.env.get("CUDAFLAGS", ""), [edit.flag])
        case SetArchitectures():
            yield "CUDAARCHS", as_cmake_list(edit.architectures)


def _for_setuptools(machine: Machine, edit: Edit) -> Iterator[tuple[str, str]]:
    match edit:
        case UseCompiler():
            yield "CUDA_HOME", edit.root
        case UseHostCompiler():
            yield "CC", c_compiler_of(edit.path)
            yield "CXX", edit.path
        case AddCudaFlag():
            yield "NVCC_APPEND_FLAGS", with_flags(machine.env.get("NVCC_APPEND_FLAGS", ""), [edit.flag])
        case SetArchitectures():
            yield "TORCH_CUDA_ARCH_LIST", as_torch_list(edit.architectures)


def _for_plain_nvcc(machine: Machine, edit: Edit) -> Iterator[tuple[str, str]]:
    """Yield variables that nvcc, the compiler and the linker read themselves. A Makefile may read none."""
    match edit:
        case UseCompiler():
            yield from variables_to_call(machine, edit.nvcc, edit.root).items()
        case UseHostCompiler() | AddCudaFlag():
            flags = ["-ccbin", edit.path] if isinstance(edit, UseHostCompiler) else [edit.flag]
            yield "NVCC_APPEND_FLAGS", with_flags(machine.env.get("NVCC_APPEND_FLAGS", ""), flags)
        case AddLinkDir() | AddRunpath():
            name = "LIBRARY_PATH" if isinstance(edit, AddLinkDir) else "LD_RUN_PATH"
            yield name, ":".join([edit.directory, *(x for x in machine.entries(name) if x != edit.directory)])
        case _ if not isinstance(edit, ShellEdit | InstallToolkit):
            raise CannotCheck("no environment variable makes this change in every build")


CMAKE: Dialect = _for_cmake
SETUPTOOLS: Dialect = _for_setuptools
PLAIN_NVCC: Dialect = _for_plain_nvcc


def build_variables(machine: Machine, edits: Sequence[Edit], dialect: Dialect) -> dict[str, str | None]:
    """Return the variables that pass the edits to the commands of one kind of build."""
    variables: dict[str, str | None] = {}
    if dialect is not PLAIN_NVCC and (flags := linker_flags(edits)):
        variables["LDFLAGS"] = with_flags(machine.env.get("LDFLAGS", ""), flags)
    for edit in edits:  # each on top of the last, since two may add to one variable
        variables.update(dialect(machine.changed(variables), edit))
    return variables


def backend_for(
    check_input: CheckInput, input_for: Callable[[Machine], CheckInput]
) -> "ShellBackend | WindowsBackend":
    """Return this platform's backend for an input that is not a build directory."""
    if not check_input.machine.platform.models_builds:
        return WindowsBackend(check_input)
    return ShellBackend(check_input.machine, input_for, python=check_input.python)


class ShellBackend:
    """Tries and plans a fix that is made of variables and commands.

    `input_for` reads the input from a changed machine. `python` is the environment that is checked.
    """

    def __init__(
        self,
        machine: Machine,
        input_for: Callable[[Machine], CheckInput],
        dialect: Dialect = CMAKE,
        python: Environment | None = None,
    ) -> None:
        self._machine = machine
        self._python = python
        self._input_for = input_for
        self._dialect = dialect
        self._staging = Staging(machine)
        self.close = self._staging.close

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        edits = self._staging.for_trial(edits)
        return self._input_for(
            self._machine.after(edits).changed(build_variables(self._machine, edits, self._dialect))
        )

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan:
        lasting = self._staging.for_real(edits)
        is_cached = self._dialect is CMAKE and any(
            isinstance(edit, LinkEdit | SetupEdit | UseToolkit) for edit in lasting.edits
        )
        caveat = " (takes effect only in a new CMake build directory)" if is_cached else ""
        packages = merged(edit for edit in edits if isinstance(edit, ChangePackage))
        installs = []
        if self._python:
            installs = install_commands(self._machine, self._python, packages)
            if not is_cached and any(isinstance(edit, ShellEdit) for edit in edits):
                caveat = f" (to make this permanent, {where_variables_last(self._machine, self._python)})"
        variables = self._machine.variables_after(lasting.edits)
        variables |= build_variables(self._machine, lasting.edits, self._dialect)
        return FixPlan(
            edits=tuple(edits),
            summary=lasting.summary + caveat,
            verified=() if packages else stages,  # what is not installed yet cannot be read
            preparations=lasting.preparations,
            assignments=assignments(self._machine.env, variables),
            commands=(*installs, *commands(lasting.edits)),
        )
