"""PYTHONPATH and the user site, where they hide an environment's own packages."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART, Venv

MISMATCH = [("error", "torch-mismatch", "load")]
UNREACHABLE = [("error", "library-unreachable", "load")]


@pytest.fixture
def other(sandbox):
    """Another environment, whose packages come first."""
    other = Venv(sandbox, "other")
    sandbox.env["PYTHONPATH"] = f"{sandbox.home}/mine:{other.site}"
    return other


def add_ops(venv):
    calls, c10 = "_ZN3c107currentEv", "torch/lib/libc10.so"
    venv.extension("ops._C", f"void {calls}(); void *p = {calls};", "-Wl,--no-as-needed", c10)
    venv.write("ops/__init__.py", "import torch\nfrom . import _C")
    venv.record("ops", "1", "ops", requires=["torch"])


def add_package(venv, cudart=None, *, is_installed=True, requires=()):
    venv.extension("pkg._native", *([CALLS_CUDART, cudart] if cudart else [""]))
    venv.write("pkg/__init__.py", "from . import _native")
    if is_installed:
        venv.record("pkg", "2" if cudart else "1", "pkg", requires=requires)


def cause(report, label="cause"):
    evidence = (each for each in report["findings"][0]["evidence"] if each["label"] == label)
    return next((each["text"] for each in evidence if " hides " in each["text"]), None)


def test_another_torch_comes_first(venv, other):
    venv.add_torch()
    add_ops(venv)
    other.add_torch()
    other.world.library("torch/lib/libc10.so", "void _ZN3c105newerEv() {}")
    report = venv.probe("--confirm")
    assert findings(report) == MISMATCH and "undefined symbol" in venv.error_of("import ops")
    assert cause(report) == f"{other.site}, on PYTHONPATH, hides torch 2.5.1 in {venv.site}"
    fix = report["fix"]
    assert (fix["env"], fix["commands"]) == ({"PYTHONPATH": f"{venv.sandbox.home}/mine"}, [])
    assert fix["verified"] == ["load"] and report["confirmations"][-1]["works_after_fix"]
    venv.sandbox.paste(fix)
    assert (venv.error_of("import ops"), findings(venv.probe())) == (None, [])


@pytest.mark.parametrize("is_installed", [True, False], ids=["installed", "a source tree"])
def test_any_other_package(venv, other, toolkit, is_installed):
    add_package(venv)
    add_package(other, toolkit / "lib64/libcudart.so", is_installed=is_installed)
    other.write("notes.py")
    report = venv.probe()
    assert findings(report) == UNREACHABLE and "hides pkg 1" in cause(report) and venv.error_of("import pkg")
    assert "also provides notes" in report["fix"]["summary"]
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of("import pkg"), findings(venv.probe())) == (None, [])


def test_two_directories_with_the_same_package(venv, other, toolkit):
    add_package(venv)
    add_package(other, toolkit / "lib64/libcudart.so")
    shutil.copytree(other.site, venv.sandbox.home / "mine")
    assert venv.error_of("import pkg")
    venv.sandbox.paste(venv.probe()["fix"])
    assert venv.error_of("import pkg") is None and "PYTHONPATH" not in venv.sandbox.env


def test_the_user_site_and_a_requirement_that_only_it_meets(venv, other, toolkit):
    """An environment without a pyvenv.cfg, as conda's are, reads the user site first."""
    sandbox, prefix = venv.sandbox, venv.python.parents[1]
    (prefix / "pyvenv.cfg").unlink()
    venv.python.unlink()
    shutil.copy(sys.executable, venv.python)
    for each in (Path(sys.base_prefix) / "lib" / venv.site.parent.name).iterdir():
        if each.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (venv.site.parent / each.name).symlink_to(each)
    del sandbox.env["PYTHONPATH"]
    sandbox.env["PYTHONUSERBASE"] = str(other.python.parents[1])
    add_package(venv, requires=["six"])
    add_package(other, toolkit / "lib64/libcudart.so")
    other.install("six==1.16.0")
    report = venv.probe()
    assert findings(report) == UNREACHABLE and venv.error_of("import pkg")
    assert cause(report).startswith(f"{other.site}, the user site, hides pkg 1")
    assert report["fix"]["env"] == {"PYTHONNOUSERSITE": "1"}
    sandbox.paste(report["fix"])
    assert (venv.error_of("import pkg, six"), findings(venv.probe())) == (None, [])


def test_a_directory_is_not_blamed_for_another_cause(venv, other):
    venv.add_torch()
    other.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    report = venv.probe()
    assert list(report["fix"]["env"]) == ["LD_LIBRARY_PATH"] and cause(report) is None
    venv.sandbox.paste(report["fix"])
    assert venv.error_of("import torch") is None


def test_a_fix_does_not_take_the_failing_package_away(venv, other, toolkit):
    for each in venv, other:
        each.install("six==1.16.0")
    add_package(other, toolkit / "lib64/libcudart.so")
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    report = venv.probe()
    assert findings(report) == UNREACHABLE and "PYTHONPATH" not in json.dumps(report)
    venv.sandbox.paste(report["fix"])
    assert venv.error_of("import pkg") is None


def test_an_install_is_no_fix_while_another_copy_comes_first(venv, other):
    for each in venv, other:
        each.add_torch()
        each.install("nvidia-nvjitlink-cu12==12.1.105")
    report = venv.probe()
    assert "undefined symbol" in venv.error_of("import torch") and cause(report, "also")
    assert list(report["fix"]["env"]) == ["PYTHONPATH"] and report["fix"]["commands"]
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of("import torch"), findings(venv.probe())) == (None, [])
