"""The step that brings a fix's defines into a build that has begun."""

import fnmatch
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..errors import CannotCheck, InputError
from ..host import read_text
from ..inputs.cmake.build_dir import BuildFolder, read_build_folder
from ..inputs.cmake.module_dump import read_module_dump
from ..inputs.cmake.parent_process import Caller
from ..own_command import BUILD_ENVIRONMENT, own_command
from ..protocol import File
from ..run_journal import is_under_run, run_options
from ..system.versions import numbers
from .flag_changes import flag_changes
from .plan import Assignment, FixPlan, FlagChange, FromCache

_INSTALL_AGAIN = (
    ", then rerun the install command (if the package is already installed,"
    " add --force-reinstall --no-cache-dir)"
)
_SET_ON_THE_LINE = "; if that command sets CMAKE_ARGS itself, add these options to its value"
_NEEDS_QUOTES = re.compile(r"""[\s"'\\]""")
_SKBUILD_READS_QUOTES = (0, 9, 10)  # scikit-build-core 0.8.2 does not
TOOLSET = "CMAKE_GENERATOR_TOOLSET"


def with_last_step(caller: Caller, folder: BuildFolder, plan: FixPlan, forget: Sequence[str]) -> FixPlan:
    """Add the step that brings the defines into this build, after the options in `forget`.

    Raises CannotCheck where that would have to repeat the user's flags, or a superbuild would undo it.
    """
    env = caller.host.env
    plan = replace(plan, flag_changes=flag_changes(folder, env, plan.defines))
    # An installer deletes the CMake of its build environment, so only another install can reconfigure.
    is_package_build = folder.is_skbuild or bool(BUILD_ENVIRONMENT.search(folder.cmake))
    variables: list[Assignment] = []
    arguments: list[str | FromCache] = []
    for name, value in plan.defines.items():
        if not (change := plan.flag_changes.get(name)):
            arguments.append(f"-T{value}" if name == TOOLSET else f"-D{name}={value}")
        elif name in folder.cache and not is_package_build:
            suffix, is_quoted = (
                change.added and change.separator + change.added,
                folder.value(name)[-1] in " \t",
            )
            cache_file = f"{folder.path}/CMakeCache.txt"
            arguments.append(FromCache(f"-D{name}=", name, cache_file, suffix, change.removed, is_quoted))
        else:
            variable = _variable_for(folder, name, change)
            old = env.get(variable, "")
            variables.append(Assignment(variable, old, f"{old.strip()} {change.added}".lstrip()))
    if is_package_build:
        return _through_cmake_args(
            env, folder, plan, [*forget, *map(str, arguments)] if arguments else [], variables
        )
    plan = replace(plan, define_variables=tuple(variables))
    if folder.superbuild and caller.pinned(folder) & plan.defines.keys():
        return _through_superbuild(caller, folder, plan, arguments)
    return replace(plan, reconfigure=_reconfigure_command(caller, folder, [*forget, *arguments]))


def _through_cmake_args(
    env: Mapping[str, str], folder: BuildFolder, plan: FixPlan, words: list[str], variables: list[Assignment]
) -> FixPlan:
    """Return the plan with its CMake arguments in the variable that Python's build backends read."""
    # Most backends split it at spaces, and would take a quote as a part of the argument.
    reads_quotes = numbers(folder.value("SKBUILD_CORE_VERSION")) >= _SKBUILD_READS_QUOTES
    if not reads_quotes and any(map(_NEEDS_QUOTES.search, words)):
        raise CannotCheck("this build backend does not support arguments with spaces")
    own = env.get("CMAKE_ARGS", "")
    added = " ".join(shlex.quote(each) if _NEEDS_QUOTES.search(each) else each for each in words)
    assignment = [Assignment("CMAKE_ARGS", own, f"{own.strip()} {added}".lstrip())] if words else []
    summary = plan.summary + _INSTALL_AGAIN + (_SET_ON_THE_LINE if own and words else "")
    plan = replace(plan, summary=summary, define_variables=(*variables, *assignment))
    if words and not folder.is_skbuild:
        return replace(plan, summary=f"{summary}; this works only if setup.py reads CMAKE_ARGS", verified=())
    return plan


def _variable_for(folder: BuildFolder, name: str, change: FlagChange) -> str:
    """Return the environment variable that adds to a flags variable whose value cannot be read back."""
    if change.source and name not in folder.cache:
        return change.source
    if name in ("CMAKE_CUDA_FLAGS", "CUDA_NVCC_FLAGS") and not change.removed and ";" not in change.added:
        return "NVCC_APPEND_FLAGS"
    raise CannotCheck(f"the fix would have to repeat the value of {name}")


def _reconfigure_command(
    caller: Caller, folder: BuildFolder, arguments: Sequence[str | FromCache]
) -> tuple[str | FromCache, ...]:
    on_path = os.path.realpath(caller.host.which("cmake") or "/")
    launches = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
    is_same = os.path.normcase(on_path) == os.path.normcase(
        os.path.realpath(folder.cmake)
    ) or fnmatch.fnmatch(folder.cmake, launches)
    program = "cmake" if is_same else folder.cmake
    # Under `run` nothing else arms the guard, and one fix may uncover the need for another.
    env, guard = caller.host.env, own_command()
    prefix = (*guard, "run", *run_options(env), "--") if guard and is_under_run(env) else ()
    return (
        *prefix,
        program,
        *_preset_options(caller, folder),
        "-S",
        folder.source,
        "-B",
        folder.path,
        *arguments,
    )


def _preset_options(caller: Caller, folder: BuildFolder) -> Iterator[str | FromCache]:
    """Yield the preset, and the user's own values for what it would otherwise reset."""
    if not caller.preset:
        return
    yield from ("--preset", caller.preset.name)
    yield from ("-G", folder.generator) if caller.names_generator else ()
    cache_file = f"{folder.path}/CMakeCache.txt"
    for name in caller.overrides:
        if name == "CMAKE_INSTALL_PREFIX":
            yield from ("--install-prefix", FromCache("", name, cache_file))
        else:
            yield FromCache(f"-D{name}=", name, cache_file)


def _through_superbuild(
    caller: Caller, folder: BuildFolder, plan: FixPlan, arguments: Sequence[str | FromCache]
) -> FixPlan:
    """Return the plan with its defines given to the superbuild, which would otherwise set them back.

    Raises CannotCheck unless the superbuild seems to pass them on.
    """
    try:
        outer = read_build_folder(caller.host, folder.superbuild)
    except InputError as error:
        raise CannotCheck(str(error)) from None
    code = "\n".join(read_module_dump(outer.file(File.DECLARED)).own_code())
    code += read_text(f"{outer.source}/CMakeLists.txt")
    is_passed_on = all(outer.value(name) and outer.value(name) == folder.value(name) for name in plan.defines)
    if not is_passed_on and not all(re.search(rf"\b{name}\b(?![:=][^$])", code) for name in plan.defines):
        raise CannotCheck("the superbuild overrides the variable")
    return replace(
        plan,
        verified=plan.verified if is_passed_on else (),
        reconfigure=_reconfigure_command(Caller(caller.host), outer, arguments),
    )
