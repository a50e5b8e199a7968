"""The README's command, on the real llama.cpp."""

import json
import shutil
import sys

from support import parts

EXAMPLE = parts.CHECKOUT / "examples/llama_server/run.py"


def test_llama_cpp_is_stopped_and_then_passes(sandbox):
    del sandbox.env["CUDAGUARD_PYTHON"]
    done = sandbox.ok(sys.executable, EXAMPLE, "--work", "work")
    report = json.loads((sandbox.home / "work/build/cudaguard-report.json").read_text())
    shutil.rmtree(sandbox.home / "work")
    assert "llama-server will not link: ld cannot find libcudart.so.13, libcublas.so.13" in done.stderr
    assert done.stdout.endswith("The configure passes\n")
    assert not report["failed"] and {"link", "load", "install"} <= set(report["checked"])


def test_a_folder_that_is_not_llama_cpp_is_refused_before_any_download(sandbox):
    done = sandbox.run(sys.executable, EXAMPLE, "--work", "work", "--llama", ".")
    assert done.returncode == 2 and "not a checkout" in done.stderr and not (sandbox.home / "work").exists()
