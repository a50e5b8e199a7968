"""The line with which the host compiler links, also where nvcc is the one to call it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from ...architectures import without_architectures
from ...credentials import quotation
from ...errors import CannotCheck
from ...machine.machine import Machine
from .calls import OBJECTS, Call

_OUTPUT = "cudaguard-output"


def host_link(machine: Machine, call: Call) -> tuple[str, list[str]]:
    """Return the compiler that links, and its arguments without `-o FILE`. Raises CannotCheck."""
    arguments = without_language(call.arguments)
    if not call.is_nvcc:
        return call.program, arguments
    # A refused architecture is a finding of its own, and does not change the line.
    command = (call.program, "--dryrun", *without_architectures(arguments), "-o", _OUTPUT)
    key = command, call.directory, frozenset(machine.env.items())
    if key not in machine.answers:
        machine.answers[key] = (
            replace(machine, cwd=call.directory).changed({"LC_ALL": "C"}).run(command).stderr
        )
    said: str = machine.answers[key]
    if not (link := re.search(rf'^#\$ (.*) -o "{_OUTPUT}"(.*)', said, re.MULTILINE)):
        complaint = next((line for line in said.splitlines() if not line.startswith("#$")), "no link command")
        raise CannotCheck(f"nvcc --dryrun reported: {quotation(complaint, 200)}")
    try:
        program, *words = shlex.split(link[1] + link[2])
    except ValueError:
        raise CannotCheck("nvcc's link command has an unclosed quote") from None
    own = (word for word in words if word == OBJECTS or not (word.endswith("_dlink.o") or word[:2] == "-D"))
    return replace(machine, cwd=call.directory).which(program) or program, list(own)


def soname_in(arguments: Sequence[str]) -> str | None:
    words = [
        part for each in arguments if each != "-Xlinker" for part in each.removeprefix("-Wl,").split(",")
    ]
    match = re.search(r"(?:^|\0)(?:--?soname[=\0]|-h\0)([^\0]+)", "\0".join(words))
    return match[1] if match else None


def without_language(arguments: Sequence[str]) -> list[str]:
    """Return the arguments without -x, under which an object file would be taken for a source."""
    pairs = zip(("", *arguments), arguments, strict=False)
    return [
        x for before, x in pairs if before not in ("-x", "--x") and x.partition("=")[0] not in ("-x", "--x")
    ]
