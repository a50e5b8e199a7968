"""The Python API. It returns the report that the command prints."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from typing import BinaryIO, Literal, ParamSpec

from .checks import CHECKS
from .cmake_files.build_dir import BuildDir, read_build_dir
from .commands.pipeline import not_checked
from .commands.torch_extension import probe_extension
from .errors import CannotCheck, InputError, obstacle
from .machine.machine import Machine
from .platforms.local import local_machine, require_a_supported_system
from .render.markdown import for_notebook
from .report import Report
from .settings import Settings, load_settings

_Parameters = ParamSpec("_Parameters")
StrPath = str | os.PathLike[str]
Shell = Literal["sh", "fish", "csh", "powershell", "cmd"]


class _NotebookReport(Report):
    def _repr_markdown_(self) -> str:
        return for_notebook(self)


def _shown_in_notebooks(check: Callable[_Parameters, Report]) -> Callable[_Parameters, Report]:
    """Make a function return a report that a Jupyter notebook displays as Markdown."""

    @wraps(check)
    def wrapper(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Report:
        return _NotebookReport(**vars(check(*args, **kwargs)))

    return wrapper


@_shown_in_notebooks
def probe(
    *paths: StrPath,
    build_dir: StrPath | None = None,
    commands: StrPath | BinaryIO | None = None,
    image: StrPath | BinaryIO | None = None,
    platform: str | None = None,
    image_env: Iterable[str] | None = None,
    python: StrPath | None = None,
    nvcc: StrPath | None = None,
    confirm: bool = False,
    torch_extension: bool = False,
    ignore: Iterable[str] | None = None,
    fail_on: Literal["error", "warning"] | None = None,
    required: bool | None = None,
    runtime: Literal["here", "elsewhere"] | None = None,
    target_driver: str | None = None,
    target_arch: str | None = None,
    require_driver: bool | None = None,
    expect_cuda: bool | None = None,
    rehearse: Literal["auto", "always", "never"] | None = None,
    trial: Literal["auto", "never"] | None = None,
    shell: Shell | None = None,
    verbose: bool | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Check files, a build directory or a Python environment; with none of them, this machine.

    `commands` is the output of `make -n`, as a path or an open binary file.
    `image` is a container image, given likewise. `paths` and `python` are then inside it, `platform` chooses
    one such as `linux/arm64`, and `image_env` has NAME=VALUE texts to add to its ENV.
    With `torch_extension`, it checks the build of a CUDA extension against that environment's torch.
    `env` replaces this process's environment, so a script can check the one that it will build in.
    Raises InputError for a path, tool or setting that cannot be used.
    """
    machine = local_machine(dict(os.environ if env is None else env))
    if build_dir is not None and (paths or nvcc or python):
        raise InputError("--build-dir cannot be combined with paths, --python or --nvcc")
    if confirm and build_dir is not None:
        raise InputError(
            "--confirm cannot be combined with --build-dir; it tests Python imports and the driver"
        )
    if torch_extension and (paths or confirm or build_dir is not None):
        raise InputError("--torch-extension cannot be combined with paths, --build-dir or --confirm")
    if commands is not None and (
        paths or nvcc or python or confirm or torch_extension or build_dir is not None
    ):
        raise InputError(
            "--commands cannot be combined with paths, --build-dir, --python, --nvcc, --confirm"
            " or --torch-extension"
        )
    if image is not None and (
        nvcc or confirm or torch_extension or build_dir is not None or commands is not None
    ):
        raise InputError(
            "--image cannot be combined with --build-dir, --commands, --nvcc, --confirm or --torch-extension"
        )
    if image is None and (platform or image_env):
        raise InputError("--platform and --image-env require --image")
    directory = None if build_dir is None else os.path.normpath(machine.absolute(os.fspath(build_dir)))
    is_ninja = directory and _is_plain_ninja_directory(directory)
    cmake_dir = None if build_dir is None or is_ninja else read_build_dir(machine, os.fspath(build_dir))
    flags = {
        "ignore": _codes(ignore),
        "fail-on": fail_on,
        "required": required,
        "runtime": runtime,
        "target-driver": target_driver,
        "target-arch": target_arch,
        "require-driver": require_driver,
        "expect-cuda": expect_cuda,
        "rehearse": rehearse,
        "trial": trial,
        "shell": shell,
        "verbose": verbose,
    }
    settings = _settings(machine, cmake_dir, flags)
    machine = replace(machine, verbose=settings.verbose)
    compiler, interpreter = (None if each is None else os.fspath(each) for each in (nvcc, python))
    files = [os.fspath(path) for path in paths]
    try:
        if image is not None:  # this machine's own system does not matter
            from .commands.probe_image import probe_image

            source = os.fspath(image) if isinstance(image, str | os.PathLike) else image
            return probe_image(machine, settings, source, files, interpreter, platform, list(image_env or ()))
        require_a_supported_system()
        if cmake_dir:
            from .commands.probe_build_dir import probe_build

            return probe_build(machine, settings, cmake_dir)
        # Every configure imports this module, and must not load what only these probes need.
        if directory:
            from .commands.probe_commands import probe_ninja

            return probe_ninja(machine, settings, directory)
        if commands is not None:
            from .commands.probe_commands import probe_commands

            return probe_commands(machine, settings, commands)
        if torch_extension:
            return probe_extension(machine, settings, interpreter, compiler)
        if paths or interpreter is not None:
            from .commands.probe_paths import probe_given

            return probe_given(machine, settings, files, interpreter, compiler, confirm)
        from .commands.probe_machine import probe_machine

        return probe_machine(machine, settings, compiler, confirm)
    except CannotCheck as reason:
        subject = directory or ("the commands" if commands else "this machine")
        return not_checked(cmake_dir.path if cmake_dir else subject, str(reason), machine, settings)
    except RecursionError as error:
        raise InputError(obstacle(error)) from None


@_shown_in_notebooks
def diagnose(
    log: StrPath | BinaryIO,
    *,
    build_dir: StrPath | None = None,
    python: StrPath | None = None,
    nvcc: StrPath | None = None,
    ignore: Iterable[str] | None = None,
    shell: Shell | None = None,
    verbose: bool | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Explain the failure in a log, given as a path or an open binary file.

    It runs cmake only for a `build_dir` whose configure was stopped, and an interpreter only for `python`.
    """
    from .commands.diagnose import diagnose_log  # its patterns are not worth compiling for a probe

    machine = local_machine(dict(os.environ if env is None else env))
    if build_dir is not None and (nvcc or python):
        raise InputError("--build-dir cannot be combined with --python or --nvcc")
    cmake_dir = None if build_dir is None else read_build_dir(machine, os.fspath(build_dir))
    settings = _settings(machine, cmake_dir, {"ignore": _codes(ignore), "shell": shell, "verbose": verbose})
    machine = replace(machine, verbose=settings.verbose)
    compiler, interpreter = (None if each is None else os.fspath(each) for each in (nvcc, python))
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open(log, "rb")) if isinstance(log, str | os.PathLike) else log
        except OSError as error:
            raise InputError(f"cannot read {log}: {error.strerror}") from None
        return diagnose_log(machine, settings, source, cmake_dir, interpreter, compiler)


def _is_plain_ninja_directory(path: str) -> bool:
    """Return whether a directory has a Ninja build that CMake did not generate."""
    return os.path.exists(f"{path}/build.ninja") and not os.path.exists(f"{path}/CMakeCache.txt")


def _codes(ignore: Iterable[str] | None) -> object:
    return ignore if ignore is None or isinstance(ignore, str) else list(ignore)


def _settings(machine: Machine, cmake_dir: BuildDir | None, flags: Mapping[str, object]) -> Settings:
    cached = {name: entry.value for name, entry in cmake_dir.cache.items()} if cmake_dir else None
    is_cross = bool(cmake_dir and cmake_dir.is_cross_compiling)
    settings = load_settings(
        machine, CHECKS, project=machine.cwd, flags=flags, cmake_variables=cached, cross_compiling=is_cross
    )
    return replace(settings, mode="ERROR")  # the mode only applies to builds
