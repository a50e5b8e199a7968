"""Advice for a missing library names the package that has it."""

import pytest
from support.machine import machine_of

from cudaguard_build.checks.helpers.install_command import how_to_install
from cudaguard_build.machine.toolkits import toolkit_at

CUDNN_8 = "nvidia-cudnn-cu12==8.* for libcudnn.so.8"


def needing(venv, soname, *requires):
    library = venv.world.library(f"gone/{soname}")
    venv.extension("ops._ops", "", "-Wl,--no-as-needed", library)
    library.unlink()
    venv.write("ops/__init__.py", "from . import _ops")
    venv.record("ops", "1.0", "ops", requires=requires)
    return venv.probe()


@pytest.mark.parametrize(
    ("soname", "requires", "expected"),
    [
        ("libcudnn.so.8", [], CUDNN_8),
        ("libcudnn.so.8", ["nvidia-cudnn-cu12~=8.9; extra == 'gpu'"], "ops[gpu]==1.0"),
        ("libcudnn.so.8", ["nvidia-cudnn-cu12>=8; extra == 'gpu'"], CUDNN_8),  # that installs 9
        ("libcudnn.so.8", ["nvidia-cudnn-cu12==8.*; extra == 'dev'", "pytest; extra == 'dev'"], CUDNN_8),
        (
            "libcublas.so.13",
            [f"cuda-toolkit[cublas]=={x}.*; extra == 'cu{x}'" for x in (12, 13)],
            "ops[cu13]",
        ),
        ("libcudart.so.10.2", [], "the CUDA 10.2 toolkit"),
        ("libnvinfer.so.10", [], "NVIDIA's TensorRT 10"),
    ],
)
def test_the_package_and_version_are_named(venv, soname, requires, expected):
    report = needing(venv, soname, *requires)
    assert report["findings"][0]["alternatives"][0].startswith(f"install {expected}")
    if "[" in expected:
        assert report["fix"]["commands"][0][-1].startswith(expected)


def test_another_series_is_installed(venv):
    venv.record("nvidia-cudnn-cu12", "9.1.0")
    report = needing(venv, "libcudnn.so.8")
    assert not report["fix"] and report["findings"][0]["alternatives"] == [
        f"install {CUDNN_8}",
        "to keep nvidia-cudnn-cu12 9.1.0, install a release of ops that was built for it",
    ]


@pytest.mark.parametrize("file", ["libnccl.so", "nccl.h"])
def test_nccl_is_never_left_to_apt_which_takes_the_newest_cuda(world, file):
    world.path("etc/os-release").write_text("ID=debian\n")
    world.path("cuda/include/cuda_runtime_api.h").write_text("#define CUDART_VERSION 12040\n")
    world.path("cuda/bin/nvcc").touch()
    machine = machine_of({"HOME": str(world.root)}, system=str(world.root))
    apt, pip = how_to_install(machine, toolkit_at(machine, f"{world.root}/cuda"), ["libcufft.so", file])
    assert apt.endswith("install libcufft-dev-12-4") and pip.endswith(" nvidia-nccl-cu12")
