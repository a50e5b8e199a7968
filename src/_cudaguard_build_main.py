"""The `cudaguard` script. It is outside the package, so that it runs before the package imports anything."""

import gc
import os
import sys


def main() -> int:
    """Run the command line, with PYTHONPATH last: its modules may have the names of standard ones."""
    if entries := os.environ.get("PYTHONPATH"):
        # Python does not start with a relative entry in a deleted directory, so abspath() cannot fail.
        users = set(map(os.path.abspath, entries.split(os.pathsep)))
        sys.path.sort(key=users.__contains__)
    gc.set_threshold(200_000)  # imports and checks create many small objects, and little garbage
    from cudaguard_build import cli

    return cli.main()
