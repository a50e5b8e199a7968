"""`run -- pip install` and its uv twin, with a real torch."""

import shutil

import pytest
from support import parts
from support.sandbox import pasted_fix

from cudaguard_build.commands.run.install_command import read_install_command
from cudaguard_build.inputs.extension_sources import ExtensionProject
from cudaguard_build.platforms.local import local_machine

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
module = CUDAExtension("k", ["m.cpp", "k.cu"])
setup(name="k", version="1", ext_modules=[module], cmdclass={"build_ext": BuildExtension})
"""
MODULE = """
#include <Python.h>
#include <ATen/cuda/CUDAContextLight.h>
int launch();
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "k"};
PyMODINIT_FUNC PyInit_k() { return launch() ? nullptr : PyModule_Create(&definition); }
"""
KERNEL = "__global__ void k() {}\nint launch() { int v = 0; cudaRuntimeGetVersion(&v); return !v; }\n"
INSTALLERS = {"pip": ("pip", "install"), "uv": ("uv", "pip", "install")}


def write(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(text)


@pytest.fixture
def active(venv):
    venv.install("pip")
    venv.sandbox.put_first("PATH", venv.python.parent)
    venv.sandbox.env |= {"VIRTUAL_ENV": str(venv.python.parents[1]), "MAX_JOBS": "1"}
    yield venv
    shutil.rmtree(venv.sandbox.home / "data", ignore_errors=True)


def extension(venv, *requires):
    table = (
        f"[build-system]\nrequires = {['setuptools', *requires]}\nbuild-backend = 'setuptools.build_meta'\n"
    )
    write(
        venv.sandbox.home / "k", {"setup.py": SETUP, "m.cpp": MODULE, "k.cu": KERNEL, "pyproject.toml": table}
    )


@pytest.mark.parametrize("installer", INSTALLERS)
def test_one_fix_leads_from_only_torch_to_an_import(active, installer):
    active.install_whole("torch==2.14.1")
    extension(active)
    failed = active.sandbox.cudaguard("run", "--", *INSTALLERS[installer], "./k")
    assert failed.returncode and "error[build-isolated]" in failed.stderr and "[nvcc-absent]" in failed.stderr
    active.sandbox.paste(pasted_fix(failed.stderr))
    assert active.error_of("import torch, k") is None


def test_an_isolated_build_for_another_torch_is_stopped(active, toolkit):
    active.install_whole("torch==2.5.1")
    extension(active, "torch")
    write(active.sandbox.home, {"newer.txt": "torch==2.14.1"})
    active.sandbox.env |= {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": "8.6"}
    write(
        active.sandbox.home / "k",
        {"m.cpp": MODULE.replace("ATen/cuda/CUDAContextLight", "c10/cuda/CUDAStream")},
    )
    stopped = active.sandbox.cudaguard("run", "--", "uv", "pip", "install", "-b", "newer.txt", "./k")
    assert (
        stopped.returncode == 1
        and "was stopped" in stopped.stderr
        and "another torch (2.14.1" in stopped.stderr
    )
    assert "--cuda 12.4" in stopped.stderr and "./k --no-build-isolation" in stopped.stderr
    assert not list(active.site.glob("k.*"))


def test_without_torch_the_advice_is_to_install_it_first(active):
    extension(active)
    failed = active.sandbox.cudaguard("run", "--", "uv", "pip", "install", "./k")
    assert "hint: install torch first" in failed.stderr and "fix (" not in failed.stderr


@pytest.fixture
def cpu_llama(active):
    active.write("llama_cpp/llama_cpp.py")
    active.world.library("llama_cpp/lib/libllama.so", "int llama_backend_init;")
    active.record("llama-cpp-python", "0.3.16", "llama_cpp")
    return active.sandbox


@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_installed_cpu_build_does_not_satisfy_a_request_for_cuda(cpu_llama, installer):
    command = "run", "--", *INSTALLERS[installer], "--no-deps", "llama_cpp_python"
    assert "cudaguard" not in cpu_llama.ok(*parts.CUDAGUARD, *command).stderr
    done = cpu_llama.cudaguard(*command, env={"CMAKE_ARGS": "-DGGML_CUDA=on"})
    assert done.returncode == 1 and "error[cuda-absent]: llama-cpp-python 0.3.16" in done.stderr
    assert "install-toolkit" in pasted_fix(done.stderr)["shell"]
    again = "--force-reinstall --no-deps --no-cache-dir --no-binary llama-cpp-python llama-cpp-python==0.3.16"
    assert pasted_fix(done.stderr)["shell"].endswith(f"{' '.join(INSTALLERS[installer])} {again}\n")


def test_only_the_packages_that_were_asked_for_count(cpu_llama):
    done = cpu_llama.cudaguard(
        "run", "--", "uv", "pip", "install", "numpy", env={"CMAKE_ARGS": "-DGGML_CUDA=on"}
    )
    assert done.returncode == 0 and "cudaguard" not in done.stderr


def test_a_credential_in_the_command_is_not_repeated(cpu_llama):
    command = (
        "pip",
        "install",
        "--no-index",
        "-i",
        "http://me:hunter2secret@localhost/simple",
        "llama-cpp-python",
    )
    said = cpu_llama.cudaguard("run", "--expect-cuda", "--", *command).stderr
    assert "--force-reinstall" in said and "hunter2secret" not in said


def test_a_package_that_will_not_import_is_reported_after_its_install(active):
    active.install_whole("torch==2.5.1", "numpy", "pillow")
    done = active.sandbox.cudaguard("run", "--", "uv", "pip", "install", "--no-deps", "torchvision==0.21.0")
    assert (
        done.returncode == 0
        and "warning[torch-mismatch]" in done.stderr
        and active.error_of("import torchvision")
    )
    active.sandbox.paste(pasted_fix(done.stderr))
    assert active.error_of("import torchvision") is None


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("pip install -U -i http://host/simple Flash_Attn[dev]>=2 six", {"flash-attn", "six"}),
        ("env A=b python -m pip install --no-binary gsplat --no-cache-dir numpy", {"numpy"}),
        ("uv pip install --no-index -C a=b -r list.txt ./k", {"torch", "vllm"}),
        ("pip install --target elsewhere numpy", None),
        ("pip download numpy", None),
    ],
)
def test_the_packages_that_a_command_names(active, monkeypatch, words, names):
    monkeypatch.chdir(active.sandbox.home)
    write(active.sandbox.home, {"list.txt": "# a comment\n--pre\ntorch==2.5.1  # pinned\r\nvllm\n"})
    install = read_install_command(local_machine(active.sandbox.env), words.split())
    assert (install and install.names) == names
    assert not install or install.environment().site == str(active.site)


@pytest.mark.parametrize(
    ("code", "must"),
    [
        ("try:\n    fetch()\nexcept HTTPError:\n    super().run()", True),
        ("try:\n    import wheel\nexcept Exception:\n    pass", True),
        ("extra_link_args = ['-s']", True),
        ("try:\n    super().run()\nexcept Exception:\n    pass", False),
        ("extra_link_args = ['-L/opt/cuda/lib']", False),
        ("CUDAExtension(optional=True)", False),
    ],
)
def test_whether_a_setup_can_get_past_a_missing_cudart(tmp_path, code, must):
    (tmp_path / "setup.py").write_text(f"{SETUP}\n{code}\n")
    assert ExtensionProject(local_machine({}), str(tmp_path)).must_link_cudart == must
