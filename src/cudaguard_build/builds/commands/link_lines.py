"""Finds the host compiler's link command, including the one that nvcc would run."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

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
    machine = replace(machine, cwd=call.directory)
    if key not in machine.answers:
        machine.answers[key] = machine.changed({"LC_ALL": "C"}).run(command).stderr
    printed: str = machine.answers[key]
    if not (link := re.search(rf'^#\$ (.*) -o "{_OUTPUT}"(.*)', printed, re.MULTILINE)):
        complaint = next((x for x in printed.splitlines() if not x.startswith("#$")), "no link command")
        raise CannotCheck(f"nvcc --dryrun reported: {quotation(complaint, 200)}")
    try:
        program, *words = shlex.split(link[1] + link[2])
    except ValueError:
        raise CannotCheck("nvcc's link command has an unclosed quote") from None
    own = (word for word in words if word == OBJECTS or not (word.endswith("_dlink.o") or word[:2] == "-D"))
    return machine.which(program) or program, list(own)


def soname_in(arguments: Sequence[str]) -> str | None:
    words = [part for x in arguments if x != "-Xlinker" for part in x.removeprefix("-Wl,").split(",")]
    match = re.search(r"(?:^|\0)(?:--?soname[=\0]|-h\0)([^\0]+)", "\0".join(words))
    return match[1] if match else None


def without_language(arguments: Sequence[str]) -> list[str]:
    """Return the arguments without -x, under which an object file would be taken for a source."""
    pairs = pairwise(("", *arguments))
    return [x for before, x in pairs if not {before, x.partition("=")[0]} & {"-x", "--x"}]
