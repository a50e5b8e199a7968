"""The exact compile commands in a directory's build files, for the trial build."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise

from ...cmake_files.build_dir import BuildDir
from ...inputs.code import Code, Compile
from .commands import SOURCE, BuildFiles, TargetCommands, split_command, steps_of
from .nvcc_calls.call import NvccCall

_NAMES_A_FILE = ("-c", "-o", "-MT", "-MF")


def read_code(
    directory: BuildDir, files: BuildFiles, calls: Sequence[NvccCall], owner_of: Callable[[str], str]
) -> Iterator[Code]:
    """Yield the code of each target, named by its object directory, which `owner_of` finds for an object."""
    compiler_of = cache(lambda language: directory.language_facts(language).get("COMPILER", ""))
    directories = {each.object_dir for each in files.targets}
    by_custom_commands = {owner_of(f"{each.object_dir}/") for each in calls}
    for target in files.targets:
        compiles = [_compile(target, *key, compiler_of(key[0]), each) for key, each in target.sources.items()]
        is_archive = target.type == "STATIC_LIBRARY"
        objects = (os.path.join(target.directory, x) for x in split_command(target.link) if x.endswith(".o"))
        owners = {owner_of(each) for each in objects}
        others = owners - {target.object_dir} if is_archive else owners - directories
        has_more = others or target.object_dir in by_custom_commands or (is_archive and target.device_link)
        yield Code(
            target.object_dir,
            tuple(filter(None, compiles)),
            archive=target.output if is_archive else "",
            is_complete=all(compiles) and not has_more,
            optional=not target.is_default,
        )
    # Their objects are not linked by the trial, since no target is known to use them.
    for is_default in True, False:
        direct = (each.compile for each in calls if each.compile and each.is_default == is_default)
        yield Code(f"custom commands {is_default}", tuple(dict.fromkeys(direct)), optional=not is_default)


def device_link_of(target: TargetCommands) -> tuple[str, ...]:
    words = next((step for step in steps_of(target.device_link) if "-dlink" in step), [])
    return tuple(each for each in words if each != "-o" and not each.endswith(".o"))


def _compile(
    target: TargetCommands, language: str, command: str, compiler: str, sources: list[str]
) -> Compile | None:
    """Parse a C, C++ or CUDA compile. Return None for other languages, or if the command does more."""
    words = split_command(command)
    if language not in ("C", "CXX", "CUDA") or compiler not in words or "&&" in words:
        return None
    start = len(words) - words[::-1].index(compiler)
    # Drop only the options that CMake added. The project may use the same words, as in -Xcompiler -MD.
    added = {("-MD", "-MT"), *((option, SOURCE) for option in _NAMES_A_FILE)}
    flags = tuple(
        word
        for word, following in pairwise((*words[start:], ""))
        if word != SOURCE and (word, following) not in added
    )
    paths = tuple(os.path.normpath(os.path.join(target.directory, each)) for each in sources)
    return Compile(target.name, language, words[: start - 1], compiler, flags, target.directory, paths)
