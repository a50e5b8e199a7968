"""A small seeded sample of the comparison with the real loader. docs/proof.md has the full one."""

import re
import runpy
from pathlib import Path

from support.windows_parts import IS_NATIVE


def test_random_worlds_agree_and_wrong_orders_do_not(user):
    compare = runpy.run_path(str(Path(__file__).with_name("loader_agreement") / "__main__.py"))["compare"]
    done = compare(user, 60)
    assert "60 worlds, 0 with a disagreement" in done.stdout, done.stdout + done.stderr
    # On Windows itself no DLL is put into the system's directories, and two wrong orders show only with one.
    assert int(re.search(r"(\d) of 6 wrong", done.stdout)[1]) >= (4 if IS_NATIVE else 6), done.stdout
