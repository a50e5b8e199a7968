"""The machine that is checked, as one value, and the interface to its operating system."""

import contextlib
import os
import re
import shlex
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from ..credentials import MASK, mask_credentials
from ..edits import ChangePackage, Edit, FileEdit, changed_variables, merged
from ..errors import CannotCheck
from ..filesystem import FileSystem
from ..formats.elf.binary import BadFile, Binary
from ..progress import step
from .overlay import OverlayFileSystem
from .runner import NoRunner, Output, Runner
from .toolkit import NvccCandidate, Toolkit

# The second form is the word after a lone -D.
_DEFINE = r"(?s)((?:(?<![^\s=,])-(?:D|-define-macro)[\s=,]?|^(?=[A-Z_]))[\w:]+=).*"


class PythonLayout(NamedTuple):
    """The paths and version of a Python environment."""

    python: str
    program: str
    prefix: str
    version: tuple[int, ...]
    suffix: str
    include: str
    base_site: str  # of the interpreter that a virtual environment is based on


class Platform(ABC):
    """What differs between operating systems. `platforms` has one instance for each."""

    name: Literal["Linux", "Windows"]
    binary_format: Literal["ELF", "PE"]
    binary_title: str  # what users call a file of that format
    magic: bytes
    library_ending: str  # a pattern
    path_separator: str
    driver_library: str
    lowest_driver: Mapping[int, str]  # for each CUDA major
    has_kernel_module: bool  # described in /proc, and versioned separately from the driver's library
    models_builds: bool  # compile and link commands can be read, simulated and tried
    skipped_checks: Mapping[str, str] = {}  # the codes that are not checked, with the reason
    partial_checks: Mapping[str, str] = {}  # the codes that are only partly checked, with the reason
    site_pattern: str  # of site-packages, below an environment's prefix
    python_values: Mapping[str, str]  # the values of expressions such as sys.platform
    opens_a_library: bytes  # a pattern for Python code that opens a library itself

    def driver_runs(self, driver: str, major: int) -> bool:
        """Return whether a driver's branch supports a CUDA major. Jetson Thor runs CUDA 13 on 580.00."""
        return int(driver.partition(".")[0]) >= int(self.lowest_driver.get(major, "0").partition(".")[0])

    @abstractmethod
    def environment(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        """Return variables whose names match as they do on this system."""

    @abstractmethod
    def absolute(self, cwd: str, path: str) -> str: ...

    @abstractmethod
    def program_names(self, program: str, env: Mapping[str, str]) -> list[str]:
        """Return the file names that a command may stand for."""

    @abstractmethod
    def read_binary(self, fs: FileSystem, path: str) -> Binary | BadFile | None:
        """Return a program or library, or why the file is not one, or None if it does not exist."""

    @abstractmethod
    def was_loadable(self, machine: "Machine", file: BadFile, name: str) -> bool:
        """Return whether a file that fails to load, called `name`, is a damaged program or library."""

    @abstractmethod
    def library_name(self, stem: str, major: int) -> str:
        """Return the file name of a library such as `cublas` in one CUDA major."""

    @abstractmethod
    def wheel_dir(self, name: str, major: int) -> str | None:
        """Return the directory below site-packages in which NVIDIA's wheel has a library."""

    @abstractmethod
    def library_version(self, machine: "Machine", path: str) -> tuple[int, ...] | None:
        """Return a component's own version, which need not be that of its toolkit."""

    @abstractmethod
    def toolkit_at(self, machine: "Machine", root: str) -> Toolkit: ...

    @abstractmethod
    def runtime_dirs(self, machine: "Machine", root: str) -> Sequence[str]:
        """Return where a toolkit keeps the libraries that programs load."""

    @abstractmethod
    def nvcc_candidates(self, machine: "Machine") -> Iterator[NvccCandidate]:
        """Yield the paths where nvcc may be, first those that CMake tries."""

    @abstractmethod
    def driver_dirs(self, machine: "Machine") -> Sequence[str]:
        """Return where a driver may be installed, first the directory that may also have nvidia-smi."""

    @abstractmethod
    def gpu_signs(self, machine: "Machine") -> Sequence[str]:
        """Return the paths whose existence suggests that there is a GPU."""

    @abstractmethod
    def python_of(self, fs: FileSystem, prefix: str) -> str:
        """Return the path of an environment's interpreter."""

    @abstractmethod
    def python_layout(self, machine: "Machine", site: str) -> PythonLayout | None:
        """Return the environment around a site-packages directory, from its files alone."""


@dataclass(frozen=True, eq=False)
class Machine:
    """Only the entry points construct one. Everything below them asks it for files, variables and tools."""

    fs: FileSystem
    runner: Runner
    platform: Platform
    arch: str
    env: Mapping[str, str]
    cwd: str
    time_limit: float = 20  # for one tool
    verbose: bool = False
    runs_users_code: bool = False  # if so, the environment is passed on unchanged
    package_changes: tuple[ChangePackage, ...] = ()  # of the fix on trial
    library_cache: Mapping[str, list[str]] | None = None  # what ldconfig writes when an image starts
    answers: dict[object, Any] = field(default_factory=dict)  # cached tool results, shared with copies

    def __post_init__(self) -> None:
        object.__setattr__(self, "env", self.platform.environment(self.env))

    @property
    def is_image(self) -> bool:
        return self.library_cache is not None

    def after(self, edits: Sequence[Edit]) -> "Machine":
        """Return the machine as edits to its files, packages and variables would leave it."""
        to_files = [each for each in edits if isinstance(each, FileEdit)]
        to_packages = (x for x in (*self.package_changes, *edits) if isinstance(x, ChangePackage))
        changed = self.changed(self.variables_after(edits))
        fs = OverlayFileSystem(self.fs, to_files) if to_files else self.fs
        return replace(changed, fs=fs, package_changes=tuple(merged(to_packages)))

    def variables_after(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        """Return the complete new value of each variable that the edits change. Raises CannotCheck."""
        return changed_variables(self.env, edits, self.platform.path_separator)

    def changed(self, changes: Mapping[str, str | None]) -> "Machine":
        """Return the machine with some variables changed. None unsets a variable."""
        environment = self.platform.environment
        env = environment({**self.env, **{name: value or "" for name, value in changes.items()}})
        gone = environment({name: "" for name, value in changes.items() if value is None})
        return replace(self, env={name: value for name, value in env.items() if name not in gone})

    def log(self, text: str) -> None:
        """Print to stderr under --verbose."""
        if self.verbose and sys.stderr:
            with contextlib.suppress(OSError):  # a lost debug line must not change the verdict
                print(f"cudaguard: {mask_credentials(text)}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Name a step for the progress line, and log how long it takes."""
        start = time.monotonic()
        try:
            with step(name):
                yield
        finally:
            self.log(f"{time.monotonic() - start:6.3f} s  {name}")

    def data_dir(self) -> str:
        """Return where a fix may put persistent files."""
        home = self.env.get("HOME") or os.path.expanduser("~")
        return f"{self.env.get('XDG_DATA_HOME') or f'{home}/.local/share'}/cudaguard"

    def absolute(self, path: str) -> str:
        return self.platform.absolute(self.cwd, path)

    def entries(self, variable: str) -> list[str]:
        """Return the entries of a path variable. An empty one stands for the working directory."""
        value = self.env.get(variable)
        return value.split(self.platform.path_separator) if value else []

    def program_dirs(self) -> list[str]:
        """Return the absolute directories of PATH. A relative one would lead into the current checkout."""
        entries = (x.strip('"') if self.platform.path_separator == ";" else x for x in self.entries("PATH"))
        return [self.absolute(each) for each in entries if os.path.isabs(each)]

    def which(self, program: str) -> str | None:
        """Return a program by its path or from PATH. Unlike cmd, do not look in the working directory."""
        is_path = os.path.dirname(program)
        names = self.platform.program_names(self.absolute(program) if is_path else program, self.env)
        paths = names if is_path else (os.path.join(x, name) for x in self.program_dirs() for name in names)
        return next(filter(self.fs.is_executable, paths), None)

    def require_build_model(self, feature: str) -> None:
        """Raise CannotCheck if a feature needs compile and link commands, and this platform has none."""
        if not self.platform.models_builds:
            raise CannotCheck(f"{feature} is not supported on {self.platform.name}")

    def run(self, argv: Sequence[str]) -> Output:
        """Run a tool of the toolchain. Raises CannotCheck."""
        run = partial(self.runner.run, argv, self._tool_environment(), self.cwd, self.time_limit)
        if not self.verbose or isinstance(self.runner, NoRunner):
            return run()
        with self.timed("run " + shlex.join(map(_redacted, argv))):
            output = run()
        if output.status:
            stderr = mask_credentials(output.stderr).strip()[-2000:]
            self.log(f"          exit status {output.status}: {stderr}")
        return output

    def _tool_environment(self) -> Mapping[str, str]:
        """Return the variables without relative search paths, since a compiler runs other programs."""
        if self.runs_users_code or not self.platform.models_builds:
            return self.env
        kept = {x: ":".join(filter(os.path.isabs, self.entries(x))) for x in ("PATH", "LD_LIBRARY_PATH")}
        return self.changed({name: value or None for name, value in kept.items()}).env


def _redacted(argument: str) -> str:
    """Truncate an argument at a credential or at the value of a define, since either may contain spaces."""
    argument = re.sub(_DEFINE, rf"\1{MASK}", argument)
    before, mask, _ = mask_credentials(argument).partition(MASK)
    return "SCRIPT" if "\n" in argument else before + mask
