"""Runs a command on a pseudo-terminal."""

import os
import select
import subprocess
from contextlib import suppress

_MOST_SILENT_SECONDS = 120


def on_terminal(argv, answer=("", ""), **options):
    """Return the exit status, and all that the command wrote to the terminal.

    `answer` is a text to wait for, and the standard input that the command gets once that has appeared.
    """
    outer, inner = os.openpty()
    output = b""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=inner, stderr=inner, **options) as process:
        os.close(inner)
        with suppress(OSError):  # how Linux reports that the other end is closed
            while select.select([outer], [], [], _MOST_SILENT_SECONDS)[0]:
                output += os.read(outer, 1 << 16)
                if not process.stdin.closed and answer[0].encode() in output:
                    with process.stdin:
                        process.stdin.write(answer[1].encode())
    os.close(outer)
    return process.returncode, output.decode().replace("\r\n", "\n")


def as_displayed(output):
    """Return what is left on the screen once each carriage return has taken effect."""
    lines = []
    for line in output.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return "\n".join(lines)
