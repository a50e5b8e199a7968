"""The fix for a torch extension: its toolchain, its build tools and the command that builds it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..edits import DisableIsolation, Edit, InstallToolkit
from ..inputs.model import CheckInput
from ..machine.gpus import installed_gpus
from ..machine.machine import Machine
from ..python_env.environment import Environment
from ..python_env.installer import pip_command
from ..report import Stage
from .for_shell import SETUPTOOLS, ShellBackend
from .plan import Assignment, Command, FixPlan

_BUILD_TOOLS = ("setuptools", "wheel", "packaging", "ninja")  # which a build without isolation does not get


class ExtensionBackend(ShellBackend):
    """`retry` is the command that builds the extension without isolation, if that is known."""

    def __init__(
        self,
        machine: Machine,
        input_for: Callable[[Machine], CheckInput],
        python: Environment | None,
        retry: Command,
    ) -> None:
        super().__init__(machine, input_for, SETUPTOOLS)
        self._environment, self._retry = python, retry

    def input_after(self, edits: Sequence[Edit]) -> CheckInput:
        after = super().input_after(edits)
        if DisableIsolation() in edits and (config := after.nvcc_config) and config.torch:
            return replace(after, nvcc_config=replace(config, torch=replace(config.torch, isolation="")))
        return after

    def to_plan(
        self, edits: Sequence[Edit], holds: Callable[[CheckInput], bool], stages: tuple[Stage, ...]
    ) -> FixPlan:
        plan, python = super().to_plan(edits, holds, stages), self._environment
        is_first_build = any(isinstance(each, DisableIsolation | InstallToolkit) for each in edits)
        if (
            python
            and python.is_trusted
            and is_first_build
            and (tools := [x for x in _BUILD_TOOLS if x not in python.packages])
        ):
            install = (*pip_command(self._machine, python, "install"), *tools)
            plan = replace(plan, summary=f"{plan.summary}; install the build tools", commands=(install,))
        if is_first_build and installed_gpus(self._machine) == () and "FORCE_CUDA" not in self._machine.env:
            forced = Assignment("FORCE_CUDA", "", "1")
            summary = (
                f"{plan.summary}; set FORCE_CUDA, or many extensions build only for the CPU without a GPU"
            )
            plan = replace(plan, summary=summary, assignments=(*plan.assignments, forced))
        if self._retry:
            summary = f"{plan.summary}; run the command again"
            return replace(plan, summary=summary, commands=(*plan.commands, self._retry))
        return replace(plan, summary=f"{plan.summary}; then install the extension with --no-build-isolation")
