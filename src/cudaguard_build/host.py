"""The machine as one value, so that trying a fix is checking again on a changed copy."""

import contextlib
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from . import limits
from .errors import CannotCheck
from .records import record

_NO_WAIT = getattr(os, "O_NONBLOCK", 0)  # which Windows lacks
_OF_UNKNOWN_SIZE = 16 << 20


@record(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str


@record(frozen=True, eq=False)
class Host:
    env: Mapping[str, str]
    cwd: str
    root: str = "/"
    time_limit: float = 20
    verbose: bool = False
    answers: dict[object, Any] = field(default_factory=dict)  # of slow tools; changed copies share them

    def log(self, text: str) -> None:
        """Print to stderr under --verbose."""
        if self.verbose:
            with contextlib.suppress(OSError):  # a lost debug line must not change the verdict
                print(f"cudaguard: {text}", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def timed(self, step: str) -> Iterator[None]:
        """Log how long a step takes."""
        start = time.monotonic()
        try:
            yield
        finally:
            self.log(f"{time.monotonic() - start:6.3f} s  {step}")

    def system(self, path: str) -> str:
        """Return where one of the system's own paths, such as /etc/ld.so.cache, lies."""
        return self.root.rstrip("/") + path

    def exists(self, system_path: str) -> bool:
        return os.path.exists(self.system(system_path))

    def data_folder(self) -> str:
        """Return where a fix may put what has to last."""
        home = self.env.get("HOME") or os.path.expanduser("~")
        return f"{self.env.get('XDG_DATA_HOME') or f'{home}/.local/share'}/cudaguard"

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else os.path.join(self.cwd, path)

    def entries(self, variable: str) -> list[str]:
        """Return the entries of a path variable. An empty one stands for the working folder."""
        value = self.env.get(variable)
        return value.split(":") if value else []

    def changed(self, changes: Mapping[str, str | None]) -> "Host":
        merged = {**self.env, **changes}
        return replace(self, env={name: value for name, value in merged.items() if value is not None})

    def which(self, program: str) -> str | None:
        if "/" in program:
            return shutil.which(self.absolute(program))
        return shutil.which(program, path=":".join(map(self.absolute, self.entries("PATH"))))

    def run(self, argv: Sequence[str]) -> Output:
        """Run a tool of the toolchain. It and its children are killed at the time limit."""
        with self.timed("run " + shlex.join("SCRIPT" if "\n" in word else word for word in argv)):
            output = self._run(argv)
        if output.status:
            self.log(f"          it ended with {output.status}: {output.stderr.strip()[-2000:]}")
        return output

    def _run(self, argv: Sequence[str]) -> Output:
        try:
            process = subprocess.Popen(
                argv,
                env=self.env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotCheck(f"{argv[0]} cannot be run: {getattr(error, 'strerror', error)}") from error
        with process:
            try:
                stdout, stderr = _output_of(process, self.time_limit, argv[0])
            except BaseException as error:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise CannotCheck(f"{argv[0]} did not answer in {self.time_limit:g} s") from None
                raise
        return Output(process.returncode, os.fsdecode(stdout), os.fsdecode(stderr))


def _output_of(process: "subprocess.Popen[bytes]", time_limit: float, name: str) -> list[bytes]:
    """Return a tool's stdout and stderr. Unlike communicate(), this stops at a limit on their size."""
    assert process.stdout and process.stderr
    said = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    deadline = time.monotonic() + time_limit
    with selectors.DefaultSelector() as selector:
        for pipe in said:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(name, time_limit)
            for key, _ in selector.select(left):
                said[key.fd] += (chunk := os.read(key.fd, 1 << 16))
                if not chunk:
                    selector.unregister(key.fd)
                if len(said[key.fd]) > limits.TOOL_OUTPUT:
                    raise limits.exceeded(f"the output of {name}", limits.TOOL_OUTPUT, "bytes")
    process.wait(max(deadline - time.monotonic(), 0))
    return list(map(bytes, said.values()))


def require_a_supported_system() -> None:
    """Raise CannotCheck anywhere but on Linux with glibc."""
    system = {"win32": "Windows", "darwin": "macOS"}.get(sys.platform, sys.platform)
    if system == "linux":
        with contextlib.suppress(ValueError, OSError):
            if os.confstr("CS_GNU_LIBC_VERSION"):
                return
        if not any(name.startswith("ld-musl") for name in list_folder("/lib")):
            return  # a Python that is linked statically
        system = "musl"
    raise unsupported(system)


def unsupported(system: str) -> CannotCheck:
    return CannotCheck(f"only Linux with glibc is supported, not {system}")


def read_bytes(path: str, limit: int = 64 << 20) -> bytes:
    """Return the start of a file, or nothing where it cannot be read. A FIFO does not block."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAIT)) as file:
            # read() sets aside all that it is asked for. Files under /proc state no size.
            return file.read(min(limit, os.fstat(file.fileno()).st_size or _OF_UNKNOWN_SIZE)) or b""
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = 64 << 20) -> str:
    return os.fsdecode(read_bytes(path, limit))


def temporary_folder(parent: str | None = None) -> contextlib.AbstractContextManager[str]:
    import tempfile  # which is slow to import, and which not every check needs

    return tempfile.TemporaryDirectory(dir=parent)


def tidy(path: str) -> str:
    """Return the path without `..`, where no symlink makes that another file."""
    short = os.path.normpath(path)
    return short if os.path.realpath(short) == os.path.realpath(path) else path


def list_folder(path: str) -> list[str]:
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
