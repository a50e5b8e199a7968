"""The build of a torch extension, held to the rules in a real torch's own code."""

import ast
import collections
import os
import re
import shutil
import types
import warnings

import pytest
from support import parts
from support.sandbox import findings, pasted_fix
from support.world import script

CONTEXT = "#include <ATen/cuda/CUDAContext.h>\n"
LISTS = [None, "", "native", "8.6", "8.0;8.6+PTX", "8.0 9.0a", "Ampere", "Pascal;8.6", "Blackwell"]
LISTS += ["8.0,8.6", "86", "8.6;", "8.0; 8.6", "8.8;9.0", "ampere;8.0", "8.6+ptx"]


@pytest.fixture(scope="session")
def real_torch():
    return parts.torch("2.14.1")


@pytest.fixture
def machine(venv, real_torch, toolkit):
    for name in "version.py", "utils/cpp_extension.py", "include":
        venv.world.path(f"torch/{name}").symlink_to(real_torch / name)
    venv.sandbox.env |= {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": "8.6"}
    venv.sandbox.env["CPATH"] = str(parts.math_headers())
    return venv


def builds(machine, real_torch):
    """Run torch's own function with no GPU, and then nvcc with its flags."""
    tree = ast.parse((real_torch / "utils/cpp_extension.py").read_text())
    code = next(each for each in tree.body if getattr(each, "name", "") == "_get_cuda_arch_flags")
    no_gpu = types.SimpleNamespace(cuda=types.SimpleNamespace(device_count=lambda: 0))
    names = {"collections": collections, "re": re, "warnings": warnings, "torch": no_gpu}
    names["os"] = types.SimpleNamespace(environ=machine.sandbox.env)
    exec(ast.unparse(code), names)
    try:
        flags = names[code.name]()
    except (IndexError, ValueError):
        return False
    nvcc = f"{machine.sandbox.env['CUDA_HOME']}/bin/nvcc"
    return machine.sandbox.run(nvcc, *flags, "--dryrun", "-c", "-x", "cu", os.devnull).returncode == 0


@pytest.mark.parametrize("listed", LISTS)
def test_the_guard_stops_just_what_torch_or_nvcc_refuses(machine, real_torch, listed):
    del machine.sandbox.env["TORCH_CUDA_ARCH_LIST"]
    machine.sandbox.env |= {} if listed is None else {"TORCH_CUDA_ARCH_LIST": listed}
    report = machine.probe("--torch-extension", "--required")
    assert report["failed"] != builds(machine, real_torch), report["findings"]
    if report["failed"]:
        machine.sandbox.paste(report["fix"])
        assert builds(machine, real_torch)
    else:
        assert report["checked"] == ["compile", "link"]


def test_commas_keep_their_meaning(machine):
    machine.sandbox.env["TORCH_CUDA_ARCH_LIST"] = "8.0,8.6+PTX"
    assert machine.probe("--torch-extension")["fix"]["env"] == {"TORCH_CUDA_ARCH_LIST": "8.0;8.6+PTX"}


def test_a_gpu_stands_in_for_the_list(machine):
    del machine.sandbox.env["TORCH_CUDA_ARCH_LIST"]
    smi = script(machine.sandbox.home / "bin/nvidia-smi", "echo 8.6")
    machine.sandbox.put_first("PATH", smi.parent)
    assert findings(machine.probe("--torch-extension")) == []
    script(smi, "echo 6.1")
    assert findings(machine.probe("--torch-extension")) == [("error", "arch-unsupported", "compile")]


@pytest.mark.parametrize(
    "code", ['flags = ["-gencode", "arch=compute_80,code=sm_80"]', 'environ["TORCH_CUDA_ARCH_LIST"] = "8.0"']
)
def test_a_setup_that_chooses_for_itself_is_not_stopped(machine, code):
    del machine.sandbox.env["TORCH_CUDA_ARCH_LIST"]
    (machine.sandbox.home / "setup.py").write_text(code)
    report = machine.probe("--torch-extension")
    assert findings(report) == [] and "setup.py chooses" in str(report["skipped"])


def test_nvidias_wheels_as_cuda_home_do_not_link(machine):
    def links():
        home = machine.sandbox.env["CUDA_HOME"]
        return machine.sandbox.run("g++", "-shared", f"-L{home}/lib", "-lcudart", "-o", "out").returncode == 0

    machine.sandbox.env["CUDA_HOME"] = str(parts.wheels13())
    report = machine.probe("--torch-extension")
    assert (findings(report), links()) == ([("error", "toolkit-incomplete", "link")], False)
    machine.sandbox.paste(report["fix"])
    assert (findings(machine.probe("--torch-extension")), links()) == ([], True)


def test_a_wrapper_of_nvcc_misleads_torch_about_the_toolkit(machine, toolkit):
    del machine.sandbox.env["CUDA_HOME"]
    wrapper = script(machine.sandbox.home / "local/bin/nvcc", f'exec {toolkit}/bin/nvcc "$@"')
    machine.sandbox.put_first("PATH", wrapper.parent)
    report = machine.probe("--torch-extension")
    assert findings(report) == [("error", "toolkit-incomplete", "link")]
    assert report["fix"]["env"] == {"CUDA_HOME": str(toolkit)}


def preprocesses(machine, real_torch):
    home = machine.sandbox.env["CUDA_HOME"]
    return (
        machine.sandbox.run(
            "g++", "-std=c++20", "-E", f"-I{real_torch}/include", f"-I{home}/include", "a.cpp"
        ).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("setup", "source", "severity"),
    [
        (None, CONTEXT, "warning"),
        ('CUDAExtension("a", ["a.cpp", "k.cu"])', CONTEXT, "error"),
        ('CUDAExtension("a", ["a.cpp", "k.cu"], include_dirs=found)', CONTEXT, "warning"),
        ('CUDAExtension("a", ["a.cpp", "k.cu"])', f"#if 1\n{CONTEXT}#endif", "warning"),
        ('CUDAExtension("a", glob("*.c*"))', '#include "a.h"', "warning"),
        ('CUDAExtension("a", ["a.cpp", "k.cu"])', "#include <c10/cuda/CUDAStream.h>", None),
    ],
)
def test_the_headers_that_the_sources_include(machine, real_torch, setup, source, severity):
    del machine.sandbox.env["CPATH"]
    for name, text in {"setup.py": setup, "a.cpp": source, "a.h": CONTEXT, "k.cu": "\n"}.items():
        if text:
            (machine.sandbox.home / name).write_text(text)
    machine.world.path("nvidia/cusparse/include").symlink_to(parts.math_headers())
    report = machine.probe("--torch-extension")
    assert findings(report) == ([(severity, "toolkit-incomplete", "compile")] if severity else [])
    assert preprocesses(machine, real_torch) == (not severity)
    if severity:
        machine.sandbox.paste(report["fix"])
        assert preprocesses(machine, real_torch) and report["fix"]["commands"] == []


def test_a_torch_header_that_nvcc_cannot_compile(machine, real_torch):
    machine.sandbox.env["NVCC_APPEND_FLAGS"] = "-std=c++14"
    finding = machine.probe("--torch-extension")["findings"][0]
    assert (finding["severity"], finding["code"]) == ("warning", "compile-failed")


def test_a_gxx_that_torchs_own_table_refuses(machine):
    body = '[ "$1" = -dumpversion ] && exec echo 16; exec g++ "$@"'
    machine.sandbox.env["CXX"] = str(script(machine.sandbox.home / "new/compiler", body))
    report = machine.probe("--torch-extension")
    assert findings(report) == [("error", "host-compiler", "compile")] and "CXX" in report["fix"]["env"]


def test_in_setup_py(machine, real_torch):
    machine.sandbox.env |= {"TORCH_CUDA_ARCH_LIST": "8.0,9.0", "PYTHONPATH": str(machine.site)}
    call = [parts.CUDAGUARD[0], "-c", "import cudaguard_build; cudaguard_build.guard_torch_extension()"]
    machine.sandbox.paste(pasted_fix(machine.sandbox.run(*call).stderr))
    assert machine.sandbox.ok(*call).stderr == "" and builds(machine, real_torch)


def test_an_interpreter_without_torch(venv):
    done = venv.sandbox.cudaguard("probe", "--torch-extension", "--python", venv.python)
    assert done.returncode == 2 and "torch is not installed for" in done.stderr


def test_a_cpu_only_torch_gets_the_install_of_a_cuda_build(venv):
    venv.add_torch()
    venv.write("torch/version.py", "__version__ = '2.5.1+cpu'\ncuda = None\n")
    shutil.rmtree(venv.site / "torch-2.5.1.dist-info")
    venv.record("torch", "2.5.1+cpu", "torch")
    report = venv.probe("--torch-extension")
    assert findings(report) == [("error", "cuda-absent", "compile")]
    assert report["fix"]["commands"][-1][-1] == "torch===2.5.1"


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("args = ['-arch', 'arm64']", "error"),
        ("args = [f'-gencode=arch=compute_{x}' for x in named]", "warning"),
    ],
)
def test_an_option_that_names_no_gpu_does_not_replace_the_list(machine, code, severity):
    del machine.sandbox.env["TORCH_CUDA_ARCH_LIST"]
    (machine.sandbox.home / "setup.py").write_text(code)
    assert findings(machine.probe("--torch-extension")) == [(severity, "arch-native", "compile")]


@pytest.mark.parametrize(("standard", "found"), [(17, [("warning", "compile-failed", "compile")]), (20, [])])
def test_the_standard_that_setup_py_chooses(machine, standard, found):
    home = machine.sandbox.home
    (home / "setup.py").write_text(
        f'CUDAExtension("a", ["a.cpp", "k.cu"], extra_compile_args=["-std=c++{standard}"])'
    )
    (home / "a.cpp").write_text("#include <torch/extension.h>\n")
    (home / "k.cu").write_text("\n")
    report = machine.probe("--torch-extension")
    assert findings(report) == found and ("remove -std=c++17" in str(report["findings"])) == bool(found)
