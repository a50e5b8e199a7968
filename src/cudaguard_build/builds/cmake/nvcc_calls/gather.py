"""All calls of nvcc in a directory's build files that CMake's CUDA language does not make."""

import os
from collections.abc import Iterator

from ....cmake_files.build_dir import BuildDir
from ....coverage import Item
from ....inputs.nvcc_from_env import words
from ....machine.machine import Machine
from ..commands import BuildFiles, TargetCommands, split_command
from ..external_projects import configure_step
from .call import CUDA_OPTION, NAMES_NVCC, NvccCall
from .custom_commands import read_custom_command
from .wrappers import may_be_a_wrapper, wrapped_compile


def gather_calls(
    machine: Machine, directory: BuildDir, files: BuildFiles
) -> tuple[list[NvccCall], list[Item]]:
    """Return the calls that use the first nvcc, and a skipped item for each compile that is not checked."""
    found = [each for target in files.targets for each in _through_wrappers(machine, target)]
    for custom in files.custom:
        found += () if configure_step(custom) else read_custom_command(custom, directory.path)
    has_cuda_sources = any("CUDA" in target.compilers for target in files.targets)
    first = directory.language_facts("CUDA").get("COMPILER") if has_cuda_sources else None
    appended = words(machine.env.get("NVCC_APPEND_FLAGS", ""))
    calls, skipped = [], []
    for each in dict.fromkeys(found):
        if isinstance(each, Item):
            skipped.append(each)
            continue
        nvcc = machine.which(each.nvcc) or each.nvcc
        if nvcc.startswith(f"{directory.path}/") and not os.path.exists(nvcc):
            reason = "its nvcc has not been built or downloaded yet"
            skipped.append(Item("compile", "file", each.owner, reason))
        elif os.path.realpath(nvcc) != os.path.realpath(first := first or nvcc):
            reason = f"it is compiled by {nvcc}, and only one compiler per build is checked"
            skipped.append(Item("compile", "file", each.owner, reason))
        else:
            calls.append(each._replace(nvcc=nvcc, flags=(*each.flags, *appended)))
    return calls, skipped


def _through_wrappers(machine: Machine, target: TargetCommands) -> Iterator[NvccCall | Item]:
    for language, flags in target.compiles:
        start = target.compilers.get(language, "")
        if language != "CUDA" and (CUDA_OPTION.search(flags) or NAMES_NVCC.search(start)):
            command = split_command(start)
            is_asked = may_be_a_wrapper(command)
            if call := is_asked and wrapped_compile(machine, command, split_command(flags), target.name):
                yield call._replace(object_dir=target.object_dir, is_default=target.is_default)
            elif CUDA_OPTION.search(flags) or _is_named_after_nvcc(command):
                reason = "CUDA code is compiled as C or C++ by a compiler that does not behave like nvcc"
                yield Item("compile", "target", target.name, reason)


def _is_named_after_nvcc(command: tuple[str, ...]) -> bool:
    """Return whether the compiler itself is named after nvcc. A launcher may leave a source alone."""
    return bool(NAMES_NVCC.fullmatch([word for word in command if not word.startswith("-")][-1]))
