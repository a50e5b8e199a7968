"""Runs the tools of the machine that is checked, where that is possible."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..errors import CannotCheck
from ..native import decode, run_tool


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str


class Runner(Protocol):
    def run(self, argv: Sequence[str], env: Mapping[str, str], cwd: str, time_limit: float) -> Output:
        """Run a tool, and kill it and its children at the time limit. Raises CannotCheck."""


class LocalRunner:
    def run(self, argv: Sequence[str], env: Mapping[str, str], cwd: str, time_limit: float) -> Output:
        try:
            done = run_tool(argv, env, cwd, time_limit)
        except subprocess.TimeoutExpired:
            raise CannotCheck(f"{argv[0]} did not answer in {time_limit:g} s") from None
        except (OSError, ValueError) as error:
            raise CannotCheck(f"{argv[0]} cannot be run: {getattr(error, 'strerror', error)}") from error
        return Output(done.returncode, decode(done.stdout), decode(done.stderr))


class NoRunner:
    """For a machine of which only the files are available."""

    def run(self, argv: Sequence[str], env: Mapping[str, str], cwd: str, time_limit: float) -> Output:
        raise CannotCheck(f"{argv[0]} cannot be run, because only the machine's files are available")
