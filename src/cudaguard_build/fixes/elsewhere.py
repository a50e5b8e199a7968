"""Formats edits for a machine of which only a log is known."""

import errno
from collections.abc import Sequence

from ..edits import ChangePackage, Edit, InstallToolkit, LinkEdit, SetupEdit, merged
from ..filesystem import FileSystem
from ..machine.machine import Machine, Platform
from ..machine.runner import NoRunner
from ..own_command import NAME, own_command
from ..python_env.installer import REBUILD_FLAGS
from .apply import commands
from .for_installer import with_pip
from .for_shell import Dialect, build_variables
from .plan import Command, FixPlan, assignments, reference
from .shell import format_lines

_EXTENDED = (
    *("HOME", "PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "CPATH"),
    *("LDFLAGS", "CUDAFLAGS", "NVCC_APPEND_FLAGS", "XLA_FLAGS"),
)


class _NoFiles(FileSystem):
    def locate(self, path: str, *, follow: bool = True) -> str:
        raise OSError(errno.ENOENT, "the file is on another machine", path)

    def resolve(self, path: str) -> str:
        return path


def unseen_machine(platform: Platform) -> Machine:
    """Return a machine with no files, whose variables stand for the values that they have when pasted."""
    env = {each: reference(each) for each in _EXTENDED} if platform.name == "Linux" else {}
    return Machine(_NoFiles(), NoRunner(), platform, "", env, "")


def lines_for(
    machine: Machine,
    steps: Sequence[Edit | Command],
    dialects: Sequence[Dialect],
    pip: Command,
    *,
    at_cmd: bool,
) -> list[str]:
    """Return the lines to paste, for a build that reads any of the `dialects`. Raises CannotCheck."""
    edits = [each for each in steps if not isinstance(each, tuple)]
    variables: dict[str, str | None] = {}
    for dialect in dialects:
        variables |= build_variables(
            machine, [x for x in edits if isinstance(x, SetupEdit | LinkEdit)], dialect
        )
    variables |= machine.variables_after(edits)
    guard = own_command() or (NAME,)
    plan = FixPlan(
        tuple(edits),
        summary="",
        verified=(),
        preparations=tuple((*guard, *x.arguments) for x in edits if isinstance(x, InstallToolkit)),
        assignments=assignments(machine.env, variables),
        commands=(
            *_installs(pip, merged(each for each in edits if isinstance(each, ChangePackage))),
            *commands(edits),
            *(each for each in steps if isinstance(each, tuple)),
        ),
    )
    if machine.platform.name == "Linux":
        return format_lines(plan, "sh")
    # PowerShell also reads cmd's quotes, but not its assignments.
    return format_lines(plan, "powershell" if variables and not at_cmd else "cmd")


def _installs(pip: Command, changes: Sequence[ChangePackage]) -> list[Command]:
    removed = [each.name for each in changes if not each.version]
    found = [(*pip, "uninstall", *(() if pip[0] == "uv" else ["--yes"]), *removed)] if removed else []
    kept = [each for each in changes if each.version]
    found += with_pip(lambda _: (*pip, "install"), [each for each in kept if each.how != "rebuild"])
    for each in (x for x in kept if x.how == "rebuild"):
        found.append((*pip, "install", *REBUILD_FLAGS, "--no-binary", each.name, each.requirement))
    return found
