"""The running CMake that called the guard, as /proc shows it."""

from dataclasses import dataclass, replace

from ...cmake_files.build_dir import BuildDir
from ...local_files import list_dir, read_text
from ...machine.machine import Machine
from ...native import IS_WINDOWS
from ...run_journal import users_own
from .presets import Preset, read_preset

_OPTIONS_THAT_DEFINE = {"--install-prefix": "CMAKE_INSTALL_PREFIX", "--toolchain": "CMAKE_TOOLCHAIN_FILE"}


@dataclass(frozen=True)
class Caller:
    machine: Machine  # with the environment that a build would get
    preset: Preset | None = None
    overrides: tuple[str, ...] = ()  # the preset's variables that the command line overrides
    names_generator: bool = False
    holds_a_lock: bool = False
    given: tuple[str, ...] = ()  # the variables that its command line sets

    def pinned(self, directory: BuildDir) -> frozenset[str]:
        """Return the variables that the next configure will set again: by its preset, or by a superbuild."""
        by_preset = self.preset.variables if self.preset else frozenset()
        return by_preset.union(self.given if directory.superbuild else ())


def read_caller(machine: Machine, process: str, source: str) -> Caller:
    """Read CMake's arguments, environment and locks from `process`, its directory under /proc.

    Our own environment holds whatever the project leaked with set(ENV{}), which no build will see. The
    one that CMake started with lacks only what a preset added. It may hold secrets, so it stays in memory.
    """
    if IS_WINDOWS:  # there is no /proc
        return Caller(machine.changed(users_own(machine.env)))
    arguments = read_text(f"{process}/cmdline").split("\0")
    entries = read_text(f"{process}/environ").split("\0")
    started_with = {name: value for name, _, value in (entry.partition("=") for entry in entries) if name}
    names = _values("--preset", arguments)
    preset = read_preset(source, names[-1].removeprefix("=")) if names else None
    caller = replace(machine, env=started_with or machine.env)
    caller = caller.changed(users_own(caller.env))
    overrides: tuple[str, ...] = ()
    given = [*map(_variable, _values("-D", arguments))]
    given += (name for option, name in _OPTIONS_THAT_DEFINE.items() if _values(option, arguments))
    if preset:
        caller = caller.changed({name: machine.env.get(name) for name in preset.environment})
        overrides = tuple(dict.fromkeys(name for name in given if name in preset.variables))
    descriptions = (read_text(f"{process}/fdinfo/{each}") for each in list_dir(f"{process}/fdinfo"))
    holds_a_lock = any("\nlock:" in text for text in descriptions)
    return Caller(caller, preset, overrides, bool(_values("-G", arguments)), holds_a_lock, tuple(given))


def _values(option: str, arguments: list[str]) -> list[str]:
    pairs = zip(arguments, [*arguments[1:], ""], strict=True)
    return [word.removeprefix(option) or following for word, following in pairs if word.startswith(option)]


def _variable(define: str) -> str:
    return define.partition("=")[0].partition(":")[0]
