"""Runs CMake once more in a build folder, to read the link lines that it generates.

It has to be the same folder: in another one, FetchContent and projects that write into their source
tree would record that folder's path and corrupt the real build.
"""

import contextlib
import glob
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...edits import LinkKind
from ...errors import CannotCheck
from ...host import Host, read_bytes
from ...records import record
from ..scene import Install, Sources, Target
from .codemodel import CLIENT, KINDS, Codemodel
from .declared import Declared, read_declared
from .folder import BuildFolder

_DISARM = "_CUDAGUARD_REHEARSAL"  # CudaGuard.cmake reads this
_TIME_LIMIT = 3600  # under the module, its own limit comes first
_SET_BY_CMAKE_ITSELF = ("CMAKE_CACHE_", "CMAKE_CACHEFILE_DIR", "CMAKE_HOME_DIRECTORY")
_GENERATOR_ENTRIES = ("CMAKE_GENERATOR", "CMAKE_EXTRA_GENERATOR")
_BUILD_FILES = ("build.ninja", "build-*.ninja", "Makefile")
_INJECTION_POINTS = ("CMAKE_PROJECT_INCLUDE_BEFORE", "CMAKE_PROJECT_INCLUDE")


@record(frozen=True)
class Rehearsed:
    targets: tuple[Target, ...]
    declared: Declared
    cuda: dict[str, str]  # what CMake knows of the CUDA compiler
    sources: list[Sources]
    installs: dict[str, list[Install]]


class ConfigureFailed(CannotCheck):
    def __init__(self, stderr: str) -> None:
        self.complaint = " ".join(stderr[max(stderr.find("CMake Error"), 0) :].split())
        super().__init__(f"a second configure fails: {self.complaint[:200]}")


class Rehearsal:
    """A context manager, which leaves the folder as one unchanged configure would.

    `module` is the CudaGuard.cmake to inject into a project that may not load it by itself.
    """

    def __init__(self, host: Host, folder: BuildFolder, module: str | None = None) -> None:
        self._host = replace(host.changed({_DISARM: folder.path}), time_limit=_TIME_LIMIT)
        self._folder = folder
        self._module = module
        self._changed = False

    def __enter__(self) -> "Rehearsal":
        with contextlib.suppress(OSError):  # `run` tells of a folder that cannot be written
            os.makedirs(self._folder.scratch, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._changed:
                # What was tried would otherwise stay in build rules, generated files and an IDE's reply.
                with contextlib.suppress(CannotCheck, OSError), self._restoring():
                    self._configure([])
        finally:
            shutil.rmtree(self._folder.scratch, ignore_errors=True)

    def run(self, arguments: Sequence[str] = (), repairs: Mapping[LinkKind, str] = {}) -> Rehearsed:
        """Configure with the folder's cache and `arguments`, and with `repairs` as more linker flags."""
        arguments = [*arguments, *self._injection()]
        self._changed = self._changed or bool(arguments or repairs)
        dump = Path(self._folder.scratch, "rehearsed")
        try:
            with self._restoring(), self._query():
                dump.unlink(missing_ok=True)
                self._configure(arguments, repairs)
                if not dump.exists():
                    raise CannotCheck("the project does not load the guard on its second configure")
                declared = read_declared(str(dump))
                model = Codemodel(self._folder, declared)
                return Rehearsed(
                    model.targets(), declared, model.language("CUDA"), model.sources, model.installs
                )
        except OSError as error:
            raise CannotCheck(f"the rehearsal cannot use {error.filename}: {error.strerror}") from error

    def _injection(self) -> list[str]:
        values = {name: self._folder.value(name) for name in _INJECTION_POINTS}
        if not self._module or self._module in values.values():
            return []
        project = self._folder.value("CMAKE_PROJECT_NAME")
        unused = next(
            (name for name, value in values.items() if not value), f"CMAKE_PROJECT_{project}_INCLUDE"
        )
        return [f"-D{unused}={self._module}"]

    def _configure(self, arguments: Sequence[str], repairs: Mapping[LinkKind, str] = {}) -> None:
        folder = self._folder
        write_repairs(folder, repairs)
        script = Path(folder.scratch, "cache.cmake")
        script.write_bytes(os.fsencode("".join(self._cache_script())))
        generator = " - ".join(filter(None, [folder.value("CMAKE_EXTRA_GENERATOR"), folder.generator]))
        command = [folder.cmake, "-G", generator, "-S", folder.source, "-B", folder.path]
        done = self._host.run([*command, "-U*", "-C", str(script), *arguments])
        if done.status:
            raise ConfigureFailed(done.stderr)

    def _cache_script(self) -> Iterator[str]:
        """INTERNAL entries stay, so that compilers are not detected again."""
        for name, (kind, value) in self._folder.cache.items():
            if (
                kind != "STATIC"
                and name not in _GENERATOR_ENTRIES
                and not name.startswith(_SET_BY_CMAKE_ITSELF)
            ):
                yield f'set({_bracketed(name)} {_bracketed(value)} CACHE {kind} "" FORCE)\n'

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[None]:
        top = self._folder.path
        cache = Path(top, "CMakeCache.txt")
        saved = read_bytes(str(cache), 1 << 30) if cache.exists() else None
        had = set(_build_files(top))
        os.makedirs(self._folder.scratch, exist_ok=True)
        with _signals_as_exceptions():
            try:
                cache.touch()  # with no cache, CMake deletes what it knows of the compilers
                yield
            finally:
                # With build files left behind, `cmake --build` would run in a stopped folder.
                for path in set(_build_files(top)) - had:
                    os.remove(path)
                if saved is None:
                    cache.unlink(missing_ok=True)
                else:
                    # Newer than the build files, so that the next build configures for real first.
                    restored = Path(self._folder.scratch, cache.name)
                    restored.write_bytes(saved)
                    restored.replace(cache)

    @contextlib.contextmanager
    def _query(self) -> Iterator[None]:
        api = Path(self._folder.path, ".cmake/api/v1")
        client = api / "query" / CLIENT
        ours = [path for path in (*reversed(client.parents), api / "reply") if not path.exists()]
        try:
            client.mkdir(parents=True, exist_ok=True)
            (client / "codemodel-v2").touch()
            yield
        finally:
            for path in client, *ours:
                shutil.rmtree(path, ignore_errors=True)


def write_repairs(folder: BuildFolder, flags: Mapping[LinkKind, str]) -> None:
    """CudaGuard.cmake adds each file's content to the link flags of the targets of that type."""
    os.makedirs(folder.scratch, exist_ok=True)
    for cmake_type, kind in KINDS.items():
        Path(folder.scratch, f"repair-{cmake_type}").write_bytes(os.fsencode(flags.get(kind, "")))


def _build_files(folder: str) -> Iterator[str]:
    for pattern in _BUILD_FILES:
        yield from glob.glob(f"{glob.escape(folder)}/{pattern}")


def _bracketed(text: str) -> str:
    level = "="
    while f"]{level}" in text:
        level += "="
    return f"[{level}[\n{text}]{level}]"  # CMake drops a newline that follows the bracket


@contextlib.contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    """Lets the clean-up run on the signals that would otherwise end Python at once."""

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGTERM, signal.SIGHUP] if in_main_thread else []
    replaced = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in replaced:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in replaced:
            signal.signal(number, signal.SIG_DFL)
