"""Starts the package that this module came with, installed or in a checkout. Any Python must parse this."""

import gc
import os
import site
import sys

TRY_ANOTHER_INTERPRETER = 13

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(TRY_ANOTHER_INTERPRETER)
gc.disable()  # the process is short-lived, and importing alone would trigger many collections
above = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
home = os.path.dirname(above) if os.path.basename(above) == "cudaguard_build" else above + "/src"
if home not in sys.path:
    system = [entry for entry in sys.path if entry.endswith("-packages")]
    sys.path.insert(sys.path.index(system[0]) if system else len(sys.path), home)
    site.addsitedir(home)
sys.path.append(site.getusersitepackages())
try:
    if sys.argv[1] == "--":  # from bin/cmake, with CMake's arguments
        from cudaguard_build.commands.run.stand_in import before_cmake

        sys.exit(before_cmake(sys.argv[2:]))
    from cudaguard_build.configure import main
except ImportError:
    sys.exit(TRY_ANOTHER_INTERPRETER)
status = main(*sys.argv[1:])
sys.stdout.flush()
os._exit(status)  # spares freeing each object
