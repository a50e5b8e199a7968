"""Small seeded samples of the comparisons with the real tools. docs/proof.md has the full ones."""

import re
import subprocess
import sys

from support import parts
from support.sandbox import need_namespace


def run(script, *arguments):
    command = [sys.executable, parts.CHECKOUT / "tests/models" / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_random_worlds_agree_and_broken_rules_do_not():
    parts.need("ld.gold", "ld.lld", "ld.mold")
    need_namespace("mount its worlds")
    done = run("agreement", "--worlds=80", "--jobs=1", "--break-rules")
    assert "80 worlds on x86_64, 0 with a disagreement" in done.stdout, done.stdout + done.stderr
    assert 80 / 3 < int(re.search(r"(\d+) under ld.so", done.stdout)[1]) < 80 * 3 / 4
    assert int(re.search(r"(\d+) of \d+ broken rules caught", done.stdout)[1]) >= 21, done.stdout


def test_random_worlds_agree_on_aarch64():
    parts.need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    need_namespace("mount its worlds")
    done = run("agreement", "--worlds=20", "--jobs=1", "--machine=aarch64", "--linkers", "bfd", "gold")
    assert done.returncode == 0, done.stdout + done.stderr


def test_random_worlds_agree_under_another_root():
    need_namespace("chroot")
    done = run("agreement", "--worlds=60", "--jobs=1", "--chroot")
    assert "60 worlds on x86_64, 0 with a disagreement" in done.stdout, done.stdout + done.stderr
    assert 60 / 3 < int(re.search(r"(\d+) under ld.so", done.stdout)[1]) < 60 * 3 / 4


def test_real_files_agree():
    done = run("real_files.py", parts.wheels13(), parts.cmake())
    assert done.returncode == 0, done.stdout + done.stderr
