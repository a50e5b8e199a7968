"""The one string in which Windows hands a program its arguments."""

import os
import re
import subprocess
from collections.abc import Sequence

# cmd has no escape for % on a command line. An empty substring of %cd% after it keeps it from starting a
# variable's name, as in Rust's std::process.
_LITERAL_PERCENT = "%%cd:~,%"


def command_line(argv: Sequence[str]) -> str:
    """Return the line that starts a program. cmd reads that of a batch file, and would obey a bare > or &."""
    name = os.path.basename(argv[0]).lower()
    if not (name.endswith((".bat", ".cmd")) or name in ("cmd", "cmd.exe")):
        return subprocess.list2cmdline(argv)
    if name.endswith((".bat", ".cmd")):
        argv = [argv[0], *(each.replace("%", _LITERAL_PERCENT) for each in argv[1:])]
    return " ".join(x if re.fullmatch(r"[\w./\\:+-]+", x) else '"' + x.replace('"', '""') + '"' for x in argv)
