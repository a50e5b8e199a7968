"""Builds the command line string that Windows passes to a program."""

import os
import re
import subprocess
from collections.abc import Sequence

# cmd has no escape for % on a command line. An empty substring of %cd% after it keeps it from starting a
# variable's name, as in Rust's std::process.
_LITERAL_PERCENT = "%%cd:~,%"


def command_line(argv: Sequence[str]) -> str:
    """Return a program's command line. cmd parses that of a batch file, and would act on a bare > or &."""
    name = os.path.basename(argv[0]).lower()
    if name.endswith((".bat", ".cmd")):
        argv = [argv[0], *(each.replace("%", _LITERAL_PERCENT) for each in argv[1:])]
    elif name not in ("cmd", "cmd.exe"):
        return subprocess.list2cmdline(argv)
    return " ".join(x if re.fullmatch(r"[\w./\\:+-]+", x) else '"' + x.replace('"', '""') + '"' for x in argv)
