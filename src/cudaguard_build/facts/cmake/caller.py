"""The running CMake that called the guard, as /proc shows it."""

import os

from ...host import Host, list_folder, read_text
from ...records import record
from .presets import Preset, read_preset


@record(frozen=True)
class Caller:
    host: Host  # with the environment that a build would get
    preset: Preset | None = None
    overrides: tuple[str, ...] = ()  # the user's -D that beat the preset, to repeat with it
    holds_a_lock: bool = False


def read_caller(host: Host, process: str, source: str) -> Caller:
    """`process` is CMake's folder under /proc.

    Our own environment holds whatever the project leaked with set(ENV{}), which no build will see. The
    one that CMake started with lacks only what a preset added. It may hold secrets, so it stays in memory.
    """
    arguments = read_text(f"{process}/cmdline").split("\0")
    entries = read_text(f"{process}/environ").split("\0")
    started_with = {name: value for name, _, value in (entry.partition("=") for entry in entries) if name}
    names = _values("--preset", arguments)
    preset = read_preset(source, names[-1].removeprefix("=")) if names else None
    caller = Host(started_with or host.env, host.cwd, host.root)
    overrides: tuple[str, ...] = ()
    if preset:
        caller = caller.changed({name: host.env.get(name) for name in preset.environment})
        defines = _values("-D", arguments)
        overrides = tuple(f"-D{each}" for each in defines if _variable(each) in preset.variables)
    descriptions = (
        read_text(os.path.join(process, "fdinfo", each)) for each in list_folder(f"{process}/fdinfo")
    )
    return Caller(caller, preset, overrides, any("\nlock:" in text for text in descriptions))


def _values(option: str, arguments: list[str]) -> list[str]:
    pairs = zip(arguments, [*arguments[1:], ""], strict=True)
    return [word.removeprefix(option) or following for word, following in pairs if word.startswith(option)]


def _variable(define: str) -> str:
    return define.partition("=")[0].partition(":")[0]
