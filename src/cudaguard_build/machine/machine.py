"""The machine as one value, so that trying a fix is checking again on a changed copy."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import native
from ..credentials import MASK, mask_credentials
from ..errors import CannotCheck
from ..progress import step
from ..termination import unwind_on_termination

_NO_WAIT = getattr(os, "O_NONBLOCK", 0)  # which Windows lacks
_OF_UNKNOWN_SIZE = 16 << 20
# The second form is the word after a lone -D.
_DEFINE = r"(?s)((?:(?<![^\s=,])-(?:D|-define-macro)[\s=,]?|^(?=[A-Z_]))[\w:]+=).*"


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True, eq=False)
class Machine:
    env: Mapping[str, str]
    cwd: str
    root: str = "/"
    time_limit: float = 20
    verbose: bool = False
    runs_users_code: bool = False  # which has to get the environment exactly as it is
    answers: dict[object, Any] = field(default_factory=dict)  # of slow tools; changed copies share them

    def __post_init__(self) -> None:
        object.__setattr__(self, "env", native.environment(self.env))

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

    def system(self, path: str) -> str:
        """Return where one of the system's own paths, such as /etc/ld.so.cache, lies."""
        return self.root.rstrip("/") + path

    def exists(self, system_path: str) -> bool:
        return os.path.exists(self.system(system_path))

    def data_dir(self) -> str:
        """Return where a fix may put what has to last."""
        home = self.env.get("HOME") or os.path.expanduser("~")
        return f"{self.env.get('XDG_DATA_HOME') or f'{home}/.local/share'}/cudaguard"

    def absolute(self, path: str) -> str:
        if native.IS_WINDOWS:  # which resolves `..` by the text alone
            return os.path.normpath(os.path.join(self.cwd, path))
        return path if path.startswith("/") else os.path.join(self.cwd, path)

    def entries(self, variable: str) -> list[str]:
        """Return the entries of a path variable. An empty one stands for the working directory."""
        value = self.env.get(variable)
        return value.split(os.pathsep) if value else []

    def changed(self, changes: Mapping[str, str | None]) -> "Machine":
        merged = native.environment({**self.env, **{name: value or "" for name, value in changes.items()}})
        gone = native.environment({name: "" for name, value in changes.items() if value is None})
        return replace(self, env={name: value for name, value in merged.items() if name not in gone})

    def program_dirs(self) -> list[str]:
        """Return the directories of PATH. A relative one would lead into whichever checkout we stand in."""
        entries = self.entries("PATH")
        if native.IS_WINDOWS:
            entries = [each.strip('"') for each in entries]
        return [self.absolute(each) for each in entries if os.path.isabs(each)]

    def which(self, program: str) -> str | None:
        name = self.absolute(program) if os.path.dirname(program) else program
        return native.find_program(name, self.program_dirs(), self.env)

    def run(self, argv: Sequence[str]) -> Output:
        """Run a tool of the toolchain. It and its children are killed at the time limit."""
        if not self.verbose:
            return self._run(argv)
        with self.timed("run " + shlex.join(map(_for_the_log, argv))):
            output = self._run(argv)
        if output.status:
            self.log(
                f"          exit status {output.status}: {mask_credentials(output.stderr).strip()[-2000:]}"
            )
        return output

    def _run(self, argv: Sequence[str]) -> Output:
        try:
            done = native.run_tool(argv, self._tool_environment(), self.cwd, self.time_limit)
        except subprocess.TimeoutExpired:
            raise CannotCheck(f"{argv[0]} did not answer in {self.time_limit:g} s") from None
        except (OSError, ValueError) as error:
            raise CannotCheck(f"{argv[0]} cannot be run: {getattr(error, 'strerror', error)}") from error
        return Output(done.returncode, native.decode(done.stdout), native.decode(done.stderr))

    def _tool_environment(self) -> Mapping[str, str]:
        """Return the variables without relative search paths, since a compiler runs other programs."""
        if self.runs_users_code or native.IS_WINDOWS:
            return self.env
        kept = {
            name: ":".join(filter(os.path.isabs, self.entries(name))) for name in ("PATH", "LD_LIBRARY_PATH")
        }
        return self.changed({name: value or None for name, value in kept.items()}).env


def _for_the_log(argument: str) -> str:
    """Return an argument up to any credential or the value of a define, which may go on after a space."""
    argument = re.sub(_DEFINE, rf"\1{MASK}", argument)
    before, mask, _ = mask_credentials(argument).partition(MASK)
    return "SCRIPT" if "\n" in argument else before + mask


def working_directory() -> str:
    """Return the working directory, or a path that still leads to it where it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return "/proc/self/cwd"


def require_a_supported_system() -> None:
    """Raise CannotCheck anywhere but on Windows, and on Linux with glibc."""
    if native.IS_WINDOWS:
        return
    system = "macOS" if sys.platform == "darwin" else sys.platform
    if system == "linux":
        with contextlib.suppress(ValueError, OSError):
            if os.confstr("CS_GNU_LIBC_VERSION"):
                return
        if not any(name.startswith("ld-musl") for name in list_dir("/lib")):
            return  # a Python that is linked statically
        system = "musl"
    raise unsupported(system)


def unsupported(system: str) -> CannotCheck:
    return CannotCheck(f"only Windows and Linux with glibc are supported, not {system}")


def require_linux(feature: str) -> None:
    """Raise CannotCheck where a feature that Windows lacks cannot be used."""
    if native.IS_WINDOWS:
        raise CannotCheck(f"{feature} is not supported on Windows")
    require_a_supported_system()


def read_bytes(path: str, limit: int = 64 << 20) -> bytes:
    """Return the start of a file, or nothing where it cannot be read. A FIFO does not block."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAIT)) as file:
            # read() sets aside all that it is asked for. Files under /proc state no size.
            return file.read(min(limit, os.fstat(file.fileno()).st_size or _OF_UNKNOWN_SIZE)) or b""
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = 64 << 20) -> str:
    return native.decode(read_bytes(path, limit))


@contextlib.contextmanager
def temporary_dir(parent: str | None = None) -> Iterator[str]:
    """Yield a new directory, which is removed afterwards, also when the process is terminated."""
    with unwind_on_termination(), tempfile.TemporaryDirectory(dir=parent) as directory:
        yield directory


def tidy(path: str) -> str:
    """Return the path without `..`, where no symlink makes that another file."""
    short = os.path.normpath(path)
    return short if os.path.realpath(short) == os.path.realpath(path) else path


def list_dir(path: str) -> list[str]:
    try:
        return sorted(os.listdir(path))
    except OSError:
        return []


def modified(path: str) -> int:
    """Return when a file was last written, in nanoseconds, or 0 where there is none."""
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0
