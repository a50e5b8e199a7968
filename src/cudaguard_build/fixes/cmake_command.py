"""Plans the last step of a fix, which applies its defines to an existing build directory."""

import fnmatch
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..builds.cmake.parent_process import Caller
from ..cmake_files.build_dir import BuildDir, read_build_dir
from ..cmake_files.module_dump import read_module_dump
from ..errors import CannotCheck, InputError
from ..local_files import read_text
from ..machine.versions import numbers
from ..own_command import BUILD_ENVIRONMENT, own_command
from ..protocol import File
from ..run_journal import is_under_run, run_options
from .flag_changes import flag_changes
from .plan import Assignment, FixPlan, FlagChange, FromCache

_INSTALL_AGAIN = (
    ", then rerun the install command (if the package is already installed,"
    " add --force-reinstall --no-cache-dir)"
)
_IF_SET_INLINE = "; if that command sets CMAKE_ARGS itself, add these options to its value"
_NEEDS_QUOTES = re.compile(r"""[\s"'\\]""")
_SKBUILD_READS_QUOTES = (0, 9, 10)  # scikit-build-core 0.8.2 does not
TOOLSET = "CMAKE_GENERATOR_TOOLSET"


def with_last_step(caller: Caller, directory: BuildDir, plan: FixPlan, forget: Sequence[str]) -> FixPlan:
    """Add the step that applies the defines to this build, after the options in `forget`.

    Raises CannotCheck where that would have to repeat the user's flags, or a superbuild would undo it.
    """
    env = caller.machine.env
    plan = replace(plan, flag_changes=flag_changes(directory, env, plan.defines))
    # An installer deletes the CMake of its build environment, so only another install can reconfigure.
    is_package_build = directory.is_skbuild or bool(BUILD_ENVIRONMENT.search(directory.cmake))
    variables: list[Assignment] = []
    arguments: list[str | FromCache] = []
    for name, value in plan.defines.items():
        if not (change := plan.flag_changes.get(name)):
            arguments.append(f"-T{value}" if name == TOOLSET else f"-D{name}={value}")
        elif name in directory.cache and not is_package_build:
            suffix = change.added and change.separator + change.added
            is_quoted = directory.value(name)[-1] in " \t"
            cache_file = f"{directory.path}/CMakeCache.txt"
            arguments.append(FromCache(f"-D{name}=", name, cache_file, suffix, change.removed, is_quoted))
        else:
            variable = _variable_for(directory, name, change)
            old = env.get(variable, "")
            variables.append(Assignment(variable, old, f"{old.strip()} {change.added}".lstrip()))
    if is_package_build:
        words = [*forget, *map(str, arguments)] if arguments else []
        return _through_cmake_args(env, directory, plan, words, variables)
    plan = replace(plan, define_variables=tuple(variables))
    if directory.superbuild and caller.pinned(directory) & plan.defines.keys():
        return _through_superbuild(caller, directory, plan, arguments)
    return replace(plan, reconfigure=_reconfigure_command(caller, directory, [*forget, *arguments]))


def _through_cmake_args(
    env: Mapping[str, str], directory: BuildDir, plan: FixPlan, words: list[str], variables: list[Assignment]
) -> FixPlan:
    """Return the plan with its CMake arguments in the variable that Python's build backends read."""
    # Most backends split it at spaces, and would take a quote as a part of the argument.
    reads_quotes = numbers(directory.value("SKBUILD_CORE_VERSION")) >= _SKBUILD_READS_QUOTES
    if not reads_quotes and any(map(_NEEDS_QUOTES.search, words)):
        raise CannotCheck("this build backend does not support arguments with spaces")
    own = env.get("CMAKE_ARGS", "")
    added = " ".join(shlex.quote(each) if _NEEDS_QUOTES.search(each) else each for each in words)
    assignment = [Assignment("CMAKE_ARGS", own, f"{own.strip()} {added}".lstrip())] if words else []
    summary = plan.summary + _INSTALL_AGAIN + (_IF_SET_INLINE if own and words else "")
    plan = replace(plan, summary=summary, define_variables=(*variables, *assignment))
    if words and not directory.is_skbuild:
        return replace(plan, summary=f"{summary}; this works only if setup.py reads CMAKE_ARGS", verified=())
    return plan


def _variable_for(directory: BuildDir, name: str, change: FlagChange) -> str:
    """Return the environment variable that adds to a flags variable whose value cannot be read back."""
    if change.source and name not in directory.cache:
        return change.source
    if name in ("CMAKE_CUDA_FLAGS", "CUDA_NVCC_FLAGS") and not change.removed and ";" not in change.added:
        return "NVCC_APPEND_FLAGS"
    raise CannotCheck(f"the fix would have to repeat the value of {name}")


def _reconfigure_command(
    caller: Caller, directory: BuildDir, arguments: Sequence[str | FromCache]
) -> tuple[str | FromCache, ...]:
    on_path = os.path.realpath(caller.machine.which("cmake") or "/")
    wrapped = f"{os.path.dirname(os.path.dirname(on_path))}/lib/*/site-packages/cmake/data/bin/cmake"
    is_same = os.path.normcase(on_path) == os.path.normcase(os.path.realpath(directory.cmake))
    program = "cmake" if is_same or fnmatch.fnmatch(directory.cmake, wrapped) else directory.cmake
    # Keep the `run` prefix: nothing else enables the checks, and one fix may uncover the need for another.
    env, guard = caller.machine.env, own_command()
    prefix = (*guard, "run", *run_options(env), "--") if guard and is_under_run(env) else ()
    options = *_preset_options(caller, directory), "-S", directory.source, "-B", directory.path
    return *prefix, program, *options, *arguments


def _preset_options(caller: Caller, directory: BuildDir) -> Iterator[str | FromCache]:
    """Yield the preset, and the user's own values for what it would otherwise reset."""
    if not caller.preset:
        return
    yield from ("--preset", caller.preset.name)
    yield from ("-G", directory.generator) if caller.names_generator else ()
    cache_file = f"{directory.path}/CMakeCache.txt"
    for name in caller.overrides:
        if name == "CMAKE_INSTALL_PREFIX":
            yield from ("--install-prefix", FromCache("", name, cache_file))
        else:
            yield FromCache(f"-D{name}=", name, cache_file)


def _through_superbuild(
    caller: Caller, directory: BuildDir, plan: FixPlan, arguments: Sequence[str | FromCache]
) -> FixPlan:
    """Return the plan with its defines given to the superbuild, which would otherwise set them back.

    Raises CannotCheck unless the superbuild seems to pass them on.
    """
    try:
        outer = read_build_dir(caller.machine, directory.superbuild)
    except InputError as error:
        raise CannotCheck(str(error)) from None
    code = "\n".join(read_module_dump(outer.file(File.DECLARED)).own_code())
    code += read_text(f"{outer.source}/CMakeLists.txt")
    is_passed_on = all(outer.value(x) and outer.value(x) == directory.value(x) for x in plan.defines)
    if not is_passed_on and not all(re.search(rf"\b{name}\b(?![:=][^$])", code) for name in plan.defines):
        raise CannotCheck("the superbuild overrides the variable")
    reconfigure = _reconfigure_command(Caller(caller.machine), outer, arguments)
    return replace(plan, verified=plan.verified if is_passed_on else (), reconfigure=reconfigure)
