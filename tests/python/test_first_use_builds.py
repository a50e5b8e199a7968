"""Packages that compile CUDA on first use get the checks of an extension build."""

import shutil

import pytest
from support.sandbox import findings
from support.world import script

LOAD = """
import os
from torch.utils.cpp_extension import load
def build():
    return load("k", [os.path.dirname(__file__) + "/k.cu"], is_python_module=False)
"""


@pytest.fixture
def with_torch(venv):
    venv.install_whole("torch==2.14.1", "setuptools")
    venv.sandbox.env |= {
        "TORCH_EXTENSIONS_DIR": str(venv.sandbox.home / "built"),
        "TORCH_CUDA_ARCH_LIST": "8.6",
    }
    yield venv
    shutil.rmtree(venv.sandbox.home / "data", ignore_errors=True)


def add_package(venv, code):
    venv.write("jit/__init__.py", code)
    venv.write("jit/k.cu", "#include <c10/cuda/CUDAStream.h>\n__global__ void k() {}\n")
    venv.record("jit", "1", "jit")


def test_one_that_compiles_at_import_works_after_the_fix(with_torch):
    add_package(with_torch, f"{LOAD}\nbuild()")
    assert with_torch.error_of("import jit")
    assert findings(with_torch.probe()) == [("warning", "jit-toolkit", "load")]
    report = with_torch.probe("--expect-cuda")
    assert report["failed"]
    with_torch.sandbox.paste(report["fix"])
    assert findings(with_torch.probe()) == [] and with_torch.error_of("import jit") is None


def test_one_that_only_offers_to_compile_gets_a_note(with_torch):
    add_package(with_torch, LOAD)
    report = with_torch.probe("--expect-cuda")
    assert findings(report) == [] and ("note", "jit-toolkit", "load") in findings(report, "note")


def test_its_nvcc_has_to_know_the_gpu(with_torch, toolkit):
    add_package(with_torch, f"{LOAD}\nbuild()")
    sandbox = with_torch.sandbox
    sandbox.env |= {
        "CUDA_HOME": str(toolkit),
        "TORCH_CUDA_ARCH_LIST": "",
        "CPATH": str(with_torch.site / "nvidia/cu13/include"),
    }
    sandbox.put_first("PATH", script(sandbox.home / "bin/nvidia-smi", "echo 8.6").parent)
    assert findings(with_torch.probe()) == []
    script(sandbox.home / "bin/nvidia-smi", "echo 6.1")
    messages = [each["message"] for each in with_torch.probe()["findings"] if each["code"] == "jit-toolkit"]
    assert messages == [
        "jit will fail when it first compiles a kernel: CUDA 13.0 does not support GPU architecture 61"
    ]


@pytest.mark.parametrize("package", ["gsplat==1.5.3", "exllamav2==0.3.2"])
def test_real_ones_are_recognized_without_a_hook(with_torch, package):
    with_torch.install(package)
    finding = with_torch.probe("--expect-cuda")["findings"][0]
    assert (finding["code"], finding["packages"]) == ("jit-toolkit", [package.partition("=")[0]])


def test_one_that_runs_nvcc_by_name_gets_it_on_path(with_torch, toolkit):
    with_torch.install("nerfacc==0.5.3")
    with_torch.sandbox.env |= {
        "CUDA_HOME": str(toolkit),
        "CPATH": str(with_torch.site / "nvidia/cu13/include"),
    }
    with_torch.sandbox.paste(with_torch.probe()["fix"])
    assert findings(with_torch.probe()) == [] and with_torch.sandbox.run("nvcc", "--version").returncode == 0


def test_an_editable_one(with_torch):
    project = with_torch.sandbox.home / "project"
    (project / "src/jit").mkdir(parents=True)
    (project / "src/jit/__init__.py").write_text(f"{LOAD}\nbuild()")
    (project / "src/jit/k.cu").touch()
    (project / "pyproject.toml").write_text("[project]\nname = 'jit'\nversion = '1'\n")
    with_torch.install("-e", project)
    assert findings(with_torch.probe()) == [("warning", "jit-toolkit", "load")]
