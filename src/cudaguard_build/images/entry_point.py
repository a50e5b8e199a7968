"""What an image's ENTRYPOINT and CMD start."""

import os
import re
from collections.abc import Sequence

from ..machine.machine import Machine
from .config import Config
from .container import Launch, Obstacle
from .environment import knows_user
from .executables import bad_shebang, obstacle_of, why_not_found, without_arguments, without_permission
from .scripts import Scripts, is_shell

_MAX_DEPTH = 12
_SHEBANG_BYTES = 256  # the kernel reads no more
_INITS = ("tini", "dumb-init", "catatonit")
# A command line that only runs one program.
_RUNS_A_PROGRAM = re.compile(r"\s*(?:exec\s+)?([\w./][\w./+-]*)(?:[ \t][^|;&\n]*)?\s*")
_BUILT_INTO_SHELLS = re.compile(
    r"\.|alias|builtin|cd|command|declare|echo|eval|exec|exit|export|false|hash|kill|printf|pwd|read|set|shopt"
    r"|source|test|time|trap|true|type|ulimit|umask|unset|wait"
)


def read_launch(machine: Machine, config: Config) -> Launch:
    launch = Launch()
    scripts = Scripts(machine, launch)
    for path in config.setup_scripts:
        scripts.read(path)
    if config.command:
        launch.first = without_arguments(config.command[0])
        launch.obstacle = _Follower(machine, launch, scripts).follow(config.command)
        scripts.read_arguments(config.command)
    if not knows_user(machine.fs, config):
        cause, hint = (
            f"its USER, {config.user}, is not in /etc/passwd",
            "create that user, or give USER a number",
        )
        launch.obstacle = Obstacle("the container", cause, "unable to find user", hint)
    return launch


class _Follower:
    """Records the programs that a command certainly runs."""

    def __init__(self, machine: Machine, launch: Launch, scripts: Scripts) -> None:
        self._machine, self._launch, self._scripts = machine, launch, scripts
        self._steps = 0

    def follow(self, command: Sequence[str], script: str = "", *, by_shell: bool = False) -> Obstacle | None:
        """Return what keeps one of them from running. With `script`, the command is its #! line."""
        machine, (name, *arguments) = self._machine, command
        self._steps += 1
        path = os.path.normpath(machine.absolute(name)) if "/" in name else self._on_path(name)
        if self._steps > _MAX_DEPTH or (path and machine.fs.is_pending(path)):
            return None
        if not path or not machine.fs.exists(path):
            return why_not_found(machine, name, script)
        start = machine.fs.read_bytes(path, _SHEBANG_BYTES)
        if start.startswith(b"#!"):
            return self._follow_script(path, os.fsdecode(start[2:].partition(b"\n")[0]), arguments)
        if by_shell and not start.startswith(machine.platform.magic):  # the shell runs it as a script
            self._scripts.read(path)
            return without_permission(machine, path)
        obstacle = obstacle_of(machine, path)
        if not obstacle or obstacle.needs_chmod:
            self._launch.programs.append(path)
        return obstacle or self._follow_program(os.path.basename(name), arguments, script)

    def _follow_script(self, path: str, shebang: str, arguments: Sequence[str]) -> Obstacle | None:
        if obstacle := without_permission(self._machine, path) or bad_shebang(path, shebang):
            return obstacle
        self._scripts.read(path)
        obstacle = self.follow([*shebang.strip().split(maxsplit=1), path], path)
        if not obstacle and arguments and self._scripts.only_runs_its_arguments(path):
            return self.follow(arguments, by_shell=True)
        return obstacle

    def _follow_program(self, name: str, arguments: Sequence[str], script: str) -> Obstacle | None:
        self._launch.is_idle = is_shell(name) and all(each.startswith("-") for each in arguments)
        if is_shell(name):
            self._scripts.read_startup_files(arguments)
            match = (
                _RUNS_A_PROGRAM.fullmatch(arguments[1]) if arguments[1:] and arguments[0] == "-c" else None
            )
            # A start-up file may define a function, or change PATH.
            is_known = match and ("/" in match[1] or "BASH_ENV" not in self._machine.env)
            is_program = match and is_known and not _BUILT_INTO_SHELLS.fullmatch(match[1])
            return self.follow([match[1]], by_shell=True) if match and is_program else None
        if name == "env" and arguments and re.fullmatch(r"[\w./][\w./+-]*", arguments[0]):
            return self.follow(arguments, script)
        if name in _INITS and "--" in arguments[:-1]:
            return self.follow(arguments[arguments.index("--") + 1 :], by_shell=True)
        return None

    def _on_path(self, name: str) -> str | None:
        """Return the program of that name, or else a file that lacks only the permission to be it."""
        machine = self._machine
        paths = [machine.absolute(os.path.join(each, name)) for each in machine.entries("PATH")]
        found = [*filter(machine.fs.is_executable, paths), *filter(machine.fs.is_file, paths)]
        return found[0] if found else None
