"""Python environments: each predicted failure is shown with the real import, and each fix is applied."""

import json
import re
import shutil
import sys

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART, CALLS_NEW_NVJITLINK, SUFFIX
from support.world import World, fake_driver

CUDART = "nvidia/cuda_runtime/lib/libcudart.so.12"


def fails_then_works(venv, statement, code, *names):
    report = venv.probe()
    assert findings(report) == [("error", code, "load")]
    assert all(str(name) in json.dumps(report) for name in names), report
    assert report["findings"][0]["symptom"] in venv.error_of(statement)
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of(statement), findings(venv.probe())) == (None, [])
    return report


def test_torch_is_healthy_through_its_retry_and_with_an_old_copy_in_the_cache(venv):
    venv.add_torch(finds_cudart=False)
    assert findings(venv.probe()) == [("error", "library-unreachable", "load")]
    assert "not found in the system path" in venv.error_of("import torch")  # the retry wants them all
    for folder, name in re.findall(r'"(\w+)": "(lib\w+)', (venv.site / "torch/__init__.py").read_text()):
        if not (venv.site / "nvidia" / folder).exists():
            venv.world.library(f"nvidia/{folder}/lib/{name}.so.1")
    venv.sandbox.register(parts.nvjitlink12(1))
    assert (findings(venv.probe()), venv.error_of("import torch")) == ([], None)


@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_torch_under_an_older_nvjitlink(venv, variable):
    venv.add_torch()
    old = parts.nvjitlink12(1)
    venv.sandbox.env[variable] = str(old / "libnvJitLink.so.12" if variable == "LD_PRELOAD" else old)
    names = (
        variable,
        "nvidia-nvjitlink-cu12 12.1.105",
        "nvidia-nvjitlink-cu12 12.4.127",
        "nvidia-cusparse-cu12",
    )
    fails_then_works(venv, "import torch", "library-shadowed", *names)


def test_a_torch_that_preloads_is_immune(venv):
    venv.add_torch("2.14.1")
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    assert (findings(venv.probe()), venv.error_of("import torch")) == ([], None)


def test_a_torch_whose_loading_code_is_unknown_may_fail(venv):
    venv.add_torch()
    venv.write("torch/__init__.py", "from torch._C import *")
    (venv.site / "torch/lib/libtorch_global_deps.so").unlink()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    assert "may fail" in venv.probe()["findings"][0]["message"]
    assert findings(venv.probe()) == [("warning", "library-shadowed", "load")]


@pytest.mark.parametrize("manager", ["uv", "pip"])
def test_an_older_wheel_is_replaced_by_the_pinned_one(venv, manager):
    venv.add_torch()
    if manager == "pip":
        venv.install("pip")
        parts.call(venv.python, "-m", "pip", "install", "--no-deps", "nvidia-nvjitlink-cu12==12.1.105")
    else:
        venv.install("nvidia-nvjitlink-cu12==12.1.105")
    report = fails_then_works(venv, "import torch", "symbol-missing", "12.1.105")
    assert manager in report["fix"]["commands"][0][:3]
    assert report["fix"]["commands"][0][-1] == "nvidia-nvjitlink-cu12==12.4.127"


def test_no_fix_breaks_another_package(venv):
    venv.add_torch()
    venv.install("nvidia-nvjitlink-cu12==12.1.105")
    venv.record("other", "1", requires=["nvidia-nvjitlink-cu12<12.2"])
    report = venv.probe()
    assert report["failed"] and report["fix"] is None


def test_a_missing_wheel_is_installed(venv):
    venv.add_torch()
    parts.call(parts.UV, "pip", "uninstall", "--python", venv.python, "nvidia-nvjitlink-cu12")
    report = fails_then_works(venv, "import torch", "library-unreachable", "libnvJitLink.so.12")
    assert report["fix"]["env"] == {}


def test_a_wheel_that_breaks_a_requirement(venv):
    venv.add_torch()
    venv.install("nvidia-cuda-runtime-cu12==12.1.105")
    report = venv.probe()
    assert (findings(report), venv.error_of("import torch")) == (
        [("warning", "requirement-broken", "load")],
        None,
    )
    venv.sandbox.paste(report["fix"])
    assert findings(venv.probe()) == []


def test_wheels_of_two_majors_that_overwrite_each_other(venv):
    venv.add_torch()
    (venv.site / CUDART).unlink()  # it is a hard link into uv's cache
    shutil.copy(parts.cudart12(1) / "lib/libcudart.so.12", venv.site / CUDART)
    venv.record("nvidia-cuda-runtime-cu11", "11.8", CUDART)
    report = venv.probe()
    assert findings(report) == [("error", "wheels-overlap", "load")]
    venv.sandbox.paste(report["fix"])
    assert findings(venv.probe()) == []
    assert (venv.site / CUDART).read_bytes() == (parts.cudart12(4) / "lib/libcudart.so.12").read_bytes()


@pytest.mark.parametrize("place", ["site", "PYTHONPATH", ".pth"])
def test_any_extension_that_needs_cuda(venv, toolkit, place):
    venv.extension("pkg._native", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    venv.write("pkg/__init__.py", "from . import _native")
    if place != "site":
        other = venv.sandbox.home / "other"
        other.mkdir()
        shutil.move(venv.site / "pkg", other)
        venv.sandbox.env.update({"PYTHONPATH": str(other)} if place == "PYTHONPATH" else {})
        venv.write("other.pth", str(other) if place == ".pth" else "")
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    fails_then_works(venv, "import pkg", "library-unreachable", "libcudart.so.13", toolkit)


def test_llama_cpp_python(venv, toolkit):
    venv.write("llama_cpp/llama_cpp.py")
    venv.write("llama_cpp/__init__.py", "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libllama.so')")
    venv.world.library("llama_cpp/lib/libllama.so")
    assert findings(venv.probe()) == []
    assert "llama-cpp-python was built without CUDA" in json.dumps(venv.probe("--expect-cuda"))
    venv.world.library("llama_cpp/lib/libllama.so", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    fails_then_works(venv, "import llama_cpp", "library-unreachable", "import llama_cpp will fail")
    assert findings(venv.probe("--expect-cuda")) == []


def test_llama_cpp_python_with_the_library_in_another_package(venv):
    """conda-forge patches its loading code to fall back to the bare name."""
    venv.write("llama_cpp/llama_cpp.py")
    venv.write("llama_cpp/__init__.py", "from . import _ctypes_extensions")
    code = 'import ctypes\nname = "llama"\nctypes.CDLL(\n    f"lib{name}.so",\n)'
    venv.write("llama_cpp/_ctypes_extensions.py", code)
    assert venv.probe()["failed"] and venv.error_of("import llama_cpp")
    venv.sandbox.register(World(venv.sandbox.home).library("lib/libllama.so").parent)
    assert (findings(venv.probe()), venv.error_of("import llama_cpp")) == ([], None)


def test_expect_cuda(venv):
    assert findings(venv.probe("--expect-cuda")) == [("error", "cuda-absent", "run")]
    venv.add_torch()
    assert findings(venv.probe("--expect-cuda")) == []
    venv.write("torch/version.py", "__version__ = '2.5.1+cpu'\ncuda = None\n")
    assert "torch 2.5.1+cpu was built without CUDA" in json.dumps(venv.probe("--expect-cuda"))


def test_a_conda_package_is_named_and_mended_with_conda(venv):
    prefix = venv.python.parents[1]
    shutil.copy(parts.nvjitlink12(1) / "libnvJitLink.so.12", prefix / "lib")
    World(prefix).path("conda-meta/libnvjitlink-12.1.105-h0_0.json").write_text(
        '{"files": ["lib/libnvJitLink.so.12"]}'
    )
    venv.extension(
        "linker", CALLS_NEW_NVJITLINK, parts.nvjitlink12(4) / "libnvJitLink.so.12", f"-Wl,-rpath,{prefix}/lib"
    )
    report = venv.probe()
    assert "conda package libnvjitlink 12.1.105" in json.dumps(report) and venv.error_of("import linker")
    assert report["fix"]["commands"] == [
        ["conda", "install", "--yes", "--prefix", str(prefix), "libnvjitlink=12.4"]
    ]


def test_confirm_runs_the_import_before_and_after_the_fix(venv):
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    (result,) = venv.probe("--confirm")["confirmations"]
    assert (result["statement"], result["works"], result["works_after_fix"], result["held"]) == (
        "import torch",
        False,
        True,
        True,
    )
    del venv.sandbox.env["LD_LIBRARY_PATH"]
    with open(venv.site / "torch/__init__.py", "a") as code:
        code.write("raise RuntimeError('unforeseen')")
    done = venv.sandbox.cudaguard("probe", "--python", venv.python, "--confirm")
    assert done.returncode == 1 and "not as predicted" in done.stdout and "unforeseen" in done.stdout


def test_nothing_of_the_environment_is_run(venv):
    trap = f"import os; open('{venv.sandbox.home}/ran', 'w')"
    venv.add_torch()
    for name in "trap.pth", "sitecustomize.py", "sysconfig.py", "torch/version.py":
        venv.write(name, trap)
    assert "load" in venv.probe()["checked"]
    assert not (venv.sandbox.home / "ran").exists()


def test_a_bare_probe_checks_the_active_environment(venv):
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    assert not venv.sandbox.probe()["failed"]
    venv.sandbox.env["VIRTUAL_ENV"] = str(venv.python.parents[1])
    assert venv.sandbox.probe()["failed"]


def test_the_user_site_counts_for_a_system_python_only(venv, toolkit):
    user = venv.sandbox.home / f"user/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    user.mkdir(parents=True)
    shutil.move(venv.extension("mine", CALLS_CUDART, toolkit / "lib64/libcudart.so"), user)
    venv.sandbox.env["PYTHONUSERBASE"] = str(venv.sandbox.home / "user")
    assert not venv.probe()["failed"]
    assert "import mine will fail" in json.dumps(venv.sandbox.probe("--python", venv.python.resolve()))


def test_toolkit_faults_are_notes(venv, toolkit):
    report = venv.probe("--nvcc", toolkit / "bin/nvcc")
    assert not report["failed"] and ("note", "library-unreachable", "link") in findings(report, "note")


def test_a_damaged_environment_is_ordinary_input(venv):
    venv.add_torch()
    (venv.site / "torch-2.5.1.dist-info/METADATA").write_bytes(b"\xff\0")
    (venv.site / "torch-2.5.1.dist-info/RECORD").unlink()
    venv.record("odd", "1", requires=["nvidia-cublas ===>> what"])
    venv.write(f"cut{SUFFIX}", "\x7fELF")
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    report = venv.probe()
    assert findings(report) == [("error", "library-shadowed", "load")]
    assert any("METADATA" in each["reason"] for each in report["skipped"])
    venv.python.unlink()
    venv.python.symlink_to("/removed/python")
    report = venv.probe()
    assert findings(report) == [("warning", "not-checked", "load")] and "load" not in report["checked"]
    assert venv.sandbox.cudaguard("probe", "--python", "nowhere").returncode == 2


def test_a_fix_keeps_a_folder_that_also_holds_the_driver(venv):
    venv.add_torch()
    folder = fake_driver(venv.sandbox.home / "mixed")
    shutil.copy(parts.nvjitlink12(1) / "libnvJitLink.so.12", folder)
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(folder)
    report = fails_then_works(venv, "import torch", "library-shadowed")
    assert report["fix"]["env"]["LD_LIBRARY_PATH"] == f"{venv.site}/nvidia/nvjitlink/lib:{folder}"
