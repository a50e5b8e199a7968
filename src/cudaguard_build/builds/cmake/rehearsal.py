"""Runs CMake once more in a build directory, to read the link lines that it generates.

It has to be the same directory: in another one, FetchContent and projects that write into their source
tree would record that directory's path and corrupt the real build. Afterwards only the cache is put back, and
build files that were not there are removed. Other files are left, since their origin is unknown.
"""

import contextlib
import glob
import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...cmake_files.build_dir import BuildDir, locked
from ...cmake_files.module_dump import ModuleDump, read_module_dump
from ...credentials import quotation
from ...errors import CannotCheck
from ...local_files import read_bytes
from ...machine.machine import Machine
from ...protocol import REHEARSAL_VARIABLE, File
from ...termination import unwind_on_termination
from .build_files import Generated, read_build_files

_TIME_LIMIT = 3600  # under the module, its own limit comes first
_SET_BY_CMAKE_ITSELF = ("CMAKE_CACHE_", "CMAKE_CACHEFILE_DIR", "CMAKE_HOME_DIRECTORY")
_GENERATOR_ENTRIES = ("CMAKE_GENERATOR", "CMAKE_EXTRA_GENERATOR")
_INJECTION_POINTS = ("CMAKE_PROJECT_INCLUDE_BEFORE", "CMAKE_PROJECT_INCLUDE")


class ConfigureFailed(CannotCheck):
    def __init__(self, stderr: str) -> None:
        self.complaint = " ".join(stderr[max(stderr.find("CMake Error"), 0) :].split())
        super().__init__(f"a second CMake configure failed: {quotation(self.complaint, 200)}")


class Rehearsal:
    """Configures a directory again, and puts its cache back.

    `module` is given by a command, which holds the directory's lock and has to inject the guard's module.
    """

    def __init__(self, machine: Machine, directory: BuildDir, module: str | None = None) -> None:
        self._machine = machine
        self._directory = directory
        self._scratch = directory.file(File.SCRATCH)
        self._module = module
        self._has_tried_a_change = False

    def run(self, arguments: Sequence[str], variables: Mapping[str, str]) -> tuple[Generated, ModuleDump]:
        """Configure with the directory's cache, `arguments` and environment `variables`."""
        self._has_tried_a_change |= bool(arguments or variables)
        machine = self._machine.changed(variables)
        dump = Path(self._directory.file(File.REHEARSED))
        try:
            with self._restoring():
                dump.unlink(missing_ok=True)
                self._configure(machine, [*arguments, *self._injection()])
                if not dump.exists():
                    raise CannotCheck("the project does not load cudaguard on a second CMake configure")
                declared = read_module_dump(str(dump))
                files = read_build_files(self._directory)
                return Generated(machine, self._directory, files, declared), declared
        except OSError as error:
            reason = f"the second CMake configure cannot use {error.filename}: {error.strerror}"
            raise CannotCheck(reason) from error

    def undo_changes(self) -> None:
        """Configure with the unchanged settings, so that no trial change stays in generated files."""
        if self._has_tried_a_change:
            self._has_tried_a_change = False
            with contextlib.suppress(CannotCheck, OSError), self._restoring():
                self._configure(self._machine, [])

    def _injection(self) -> list[str]:
        if not self._module:
            return []
        unused = (name for name in _INJECTION_POINTS if not self._directory.value(name))
        name = next(unused, f"CMAKE_PROJECT_{self._directory.value('CMAKE_PROJECT_NAME')}_INCLUDE")
        return [f"-D{name}={self._module}"]

    def _configure(self, machine: Machine, arguments: Sequence[str]) -> None:
        directory = self._directory
        script = Path(self._scratch, "cache.cmake")
        script.write_bytes(os.fsencode("".join(self._cache_script())))
        generator = " - ".join(filter(None, [directory.value("CMAKE_EXTRA_GENERATOR"), directory.generator]))
        command = [directory.cmake, "-G", generator, "-S", directory.source, "-B", directory.path]
        machine = machine.changed({REHEARSAL_VARIABLE: directory.path})
        machine = replace(machine, time_limit=_TIME_LIMIT, runs_users_code=True)
        with machine.timed("running CMake again to get the exact commands"):
            done = machine.run([*command, "-U*", "-C", str(script), *arguments])
        if done.status:
            raise ConfigureFailed(done.stderr)

    def _cache_script(self) -> Iterator[str]:
        """Yield the commands that set the cache. INTERNAL entries prevent a second compiler detection."""
        for name, (kind, value) in self._directory.cache.items():
            is_cmakes_own = name in _GENERATOR_ENTRIES or name.startswith(_SET_BY_CMAKE_ITSELF)
            if kind != "STATIC" and not is_cmakes_own:
                yield f'set({_bracketed(name)} {_bracketed(value)} CACHE {kind} "" FORCE)\n'

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[None]:
        directory = self._directory
        cache, saved = Path(directory.path, "CMakeCache.txt"), Path(self._scratch, "CMakeCache.txt")
        with contextlib.nullcontext() if self._module else locked(directory.path), unwind_on_termination():
            had_cache, had_files = cache.exists(), self._build_files()
            os.makedirs(self._scratch, exist_ok=True)
            if had_cache:  # now, so that putting it back needs no room on the disk
                saved.write_bytes(read_bytes(str(cache), 1 << 30))
            try:
                cache.touch()  # with no cache, CMake deletes what it knows of the compilers
                yield
            finally:
                with _uninterrupted():
                    # With build files left behind, `cmake --build` would run in a stopped directory.
                    for path in self._build_files() - had_files:
                        os.remove(path)
                    if had_cache:
                        # Newer than the build files, so that the next build configures for real first.
                        saved.replace(cache)
                        cache.touch()
                        Path(directory.path, "CMakeFiles/cmake.check_cache").touch()
                    else:
                        cache.unlink(missing_ok=True)
                    if self._module:
                        shutil.rmtree(self._scratch, ignore_errors=True)

    def _build_files(self) -> set[str]:
        names = ("build.ninja", "build-*.ninja") if "Ninja" in self._directory.generator else ("Makefile",)
        return {path for name in names for path in glob.glob(f"{glob.escape(self._directory.path)}/{name}")}


def _bracketed(text: str) -> str:
    level = "="
    while f"]{level}" in text:
        level += "="
    return f"[{level}[\n{text}]{level}]"  # CMake drops a newline that follows the bracket


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM, signal.SIGINT, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
