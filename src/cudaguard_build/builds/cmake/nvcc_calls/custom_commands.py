"""Finds the calls of nvcc in a custom command, and the compiles that it hides."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ....coverage import Item
from ....errors import CannotCheck
from ....inputs.code import Compile
from ....machine.compiler_arguments import COMPILER_CACHES, PASSES_NEXT_ON
from ....machine.nvcc_config import Route
from ..commands import CustomCommand, steps_of
from .call import CUDA_OPTION, NAMES_NVCC, NvccCall
from .find_cuda import read_find_cuda

_WORTH_READING = re.compile(r"nvcc|\.cu\b|_generated_")
_COMPILED = (".o", ".obj", ".ptx", ".cubin", ".fatbin", ".optixir", ".a", ".so")
_QUERIES = {"--version", "-V", "--help", "-h", "--list-gpu-arch", "--list-gpu-code"}
# What the shell or nvcc would expand, and what lets a failure pass.
_UNREADABLE = re.compile(r"[$`]|^(@|--options-file|-optf|\|\|?$|;$)")
_HIDDEN = "it is compiled by a custom command that cudaguard cannot parse"


def read_custom_command(custom: CustomCommand, top: str) -> Iterator[NvccCall | Item]:
    """Yield each call of nvcc that can be read, or else a skipped item if the command compiles CUDA code."""
    text = " ".join([custom.command, *custom.inputs])
    if not (_WORTH_READING.search(text) or CUDA_OPTION.search(custom.command)):
        return
    try:
        steps = steps_of(custom.command)
    except CannotCheck:
        steps = [custom.command.split()]
    words = [word for step in steps for word in step]
    source = next((each for each in (*words, *custom.inputs) if each.endswith(".cu")), None)
    name = os.path.basename(source or custom.outputs[0])
    objects = (os.path.normpath(os.path.join(top, each)) for each in custom.outputs if each.endswith(".o"))
    object_dir = os.path.dirname(next(objects, ""))
    calls, is_hidden, directory = [], False, top
    for step in filter(None, steps):
        if step[0] == "cd":
            directory = os.path.join(directory, step[-1])
        elif call := read_find_cuda(step, directory) or _direct_call(step, name, object_dir, directory):
            calls.append(call._replace(is_default=custom.is_default))
        else:
            is_hidden |= _may_compile(step, directory)
    yield from calls
    writes_code = source and any(each.endswith(_COMPILED) for each in custom.outputs)
    if is_hidden or (writes_code and not calls):
        yield Item("compile", "file", name, _HIDDEN)


def _direct_call(step: Sequence[str], name: str, object_dir: str, directory: str) -> NvccCall | None:
    program, *flags = step[1:] if os.path.basename(step[0]) in COMPILER_CACHES and step[1:] else step
    if os.path.basename(program) != "nvcc" or _QUERIES & {*flags} or any(map(_UNREADABLE.search, step)):
        return None
    sources = [each for each in flags if each.endswith(".cu")]
    options = tuple(
        word
        for before, word in pairwise(("", *flags))
        if PASSES_NEXT_ON.fullmatch(before) or (word not in (*sources, "-c", "-o") and before != "-o")
    )
    paths = tuple(os.path.normpath(os.path.join(directory, each)) for each in sources)
    command = Compile(name, "CUDA", tuple(step[: -len(flags) - 1]), program, options, directory, paths)
    is_a_compile = sources and not any(each.endswith((".o", ".a", ".so", ".cpp", ".c")) for each in options)
    call = NvccCall(Route.COMMAND, name, program, tuple(flags), object_dir)
    return call._replace(compile=command) if is_a_compile else call


def _may_compile(step: Sequence[str], directory: str) -> bool:
    """Return whether a step names nvcc or one of its options, and may do more than print or copy."""
    is_cmakes_tool = "cmake" in os.path.basename(step[0]) and step[1:2] == ["-E"] and "env" not in step[2:3]
    if is_cmakes_tool or step[0] == "echo" or _QUERIES & {*step}:
        return False
    text = " ".join(step)
    paths = (re.sub(r"^-\w(?=/)", "", each) for each in NAMES_NVCC.findall(text))
    return bool(CUDA_OPTION.search(text)) or any(not os.path.isdir(os.path.join(directory, x)) for x in paths)
