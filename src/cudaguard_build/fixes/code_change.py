"""Predicts the compile commands after a fix, for when a rehearsal cannot show them."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ..architectures import without_architectures
from ..edits import (
    COMPILE_AS_PIC,
    AddCudaFlag,
    Edit,
    SetArchitectures,
    UseCompiler,
    UseHostCompiler,
    UseToolkit,
)
from ..inputs.code import Code, Compile
from ..machine.machine import Machine


def code_after(machine: Machine, code: Sequence[Code], edits: Sequence[Edit]) -> tuple[Code, ...]:
    def changed(command: Compile) -> Compile:
        for edit in edits:
            command = _command_after(machine, command, edit)
        return command

    return tuple(replace(each, compiles=tuple(map(changed, each.compiles))) for each in code)


def _command_after(machine: Machine, command: Compile, edit: Edit) -> Compile:
    flags = command.flags
    if isinstance(edit, UseCompiler | UseToolkit):
        command = command.with_headers_of(machine, edit.root)
    if edit == COMPILE_AS_PIC:
        is_nvcc = command.language == "CUDA" and "clang" not in os.path.basename(command.compiler)
        return replace(command, flags=(*flags, "-Xcompiler=-fPIC" if is_nvcc else "-fPIC"))
    if command.language != "CUDA":
        return command
    match edit:
        case UseCompiler():
            return replace(command, compiler=edit.nvcc)
        case UseHostCompiler():
            others = (each for each in flags if not each.startswith("-ccbin="))
            return replace(command, flags=(*others, f"-ccbin={edit.path}"))
        case AddCudaFlag():
            return replace(command, flags=(*flags, edit.flag))
        case SetArchitectures() if "clang" not in os.path.basename(command.compiler):
            chosen = (f"-gencode=arch=compute_{each.name},code={each}" for each in edit.architectures)
            return replace(command, flags=(*without_architectures(flags), *chosen))
    return command
