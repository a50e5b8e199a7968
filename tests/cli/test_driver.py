"""The driver checks, on a made-up root: this machine may have no GPU, and has no WSL or Jetson."""

import json
import os
import shutil

import pytest
from support.sandbox import findings
from support.venv import CALLS_CUDART
from support.world import fake_driver

from cudaguard_build.commands.probe_paths import probe_given
from cudaguard_build.host import Host
from cudaguard_build.settings import Settings

PROPRIETARY = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}  Tue Mar  4 2025"
OPEN = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {}  Release Build"
FORWARD_NOTE = r"""
__asm__(".pushsection .note.cuda.fwd_compatibility,\"a\",@note; .balign 4; .long 19, 2f-1f, 0;"
        ".asciz \"NVIDIA Corporation\"; .balign 4;"
        "1: .asciz \"{\\\"driver\\\":[535,570]}\"; 2: .balign 4; .popsection");
"""


@pytest.fixture
def judge(world, toolkit):
    """Probes a program that needs CUDA 13, on a system whose files lie in the world's folder."""
    for name in "lib", "lib64":
        (world.root / name).symlink_to(f"/{name}")
    link = toolkit / "lib64/libcudart.so", f"-Wl,-rpath,{toolkit}/lib64"
    program = world.compile("app", CALLS_CUDART + "int main() {}", *link)
    if os.path.exists("/lib/x86_64-linux-gnu/libcuda.so.1"):
        (world.root / "lib").unlink()
        for name in "libc.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1":
            world.path(f"lib/{name}").symlink_to(f"/lib/x86_64-linux-gnu/{name}")

    def run(*library_path, **settings):
        env = {"LD_LIBRARY_PATH": ":".join(map(str, library_path)), "PATH": f"{world.root}/bin"}
        host = Host(env, str(world.root), str(world.root))
        return probe_given(host, Settings(**settings), [str(program)], None, None, False).to_dict()

    return run


def test_no_driver(judge, world):
    assert findings(judge(), "note") == [("note", "driver-absent", "run")]
    world.path(".dockerenv").touch()
    report = judge(require_driver=True)
    assert findings(report) == [("error", "driver-absent", "run")] and "outside the container" in json.dumps(
        report
    )


@pytest.mark.parametrize(("version", "fails"), [("575.57.08", True), ("580.65.06", False), ("615.10", False)])
def test_too_old_for_the_major(judge, world, version, fails):
    folder = fake_driver(world.root / "driver", version)
    expected = [("error", "driver-too-old", "run")] if fails else []
    assert findings(judge(folder)) == findings(judge(target_driver=version, runtime="elsewhere")) == expected
    assert findings(judge(folder, runtime="elsewhere")) == findings(judge(folder, target_driver="580")) == []


@pytest.mark.parametrize("text", [PROPRIETARY, OPEN])
def test_a_library_that_differs_from_the_kernel_module(judge, world, text):
    stale, current = (
        fake_driver(world.root / "stale", "580.65.06"),
        fake_driver(world.root / "new", "590.44.01"),
    )
    world.path("proc/driver/nvidia/version").write_text(text.format("590.44.01"))
    assert findings(judge(current)) == []
    report = judge(stale, current)
    assert findings(report) == [("error", "driver-mismatch", "run")]
    assert report["fix"]["env"] == {"LD_LIBRARY_PATH": str(current)}


@pytest.mark.parametrize(
    ("module", "gpu", "severity", "error"),
    [
        (None, None, "note", None),
        ("570.86.10", "NVIDIA H100 80GB HBM3", None, None),
        ("570.86.10", "NVIDIA GeForce RTX 4090", "error", "CUDA error 804"),
        ("550.54.14", "NVIDIA A100-SXM4-40GB", "error", "CUDA error 803"),
        ("610.10.01", "NVIDIA A100-SXM4-40GB", "error", "CUDA error 803"),
    ],
)
def test_a_forward_compatibility_build(judge, world, module, gpu, severity, error):
    folder = fake_driver(world.root / "driver", code=FORWARD_NOTE)
    if module:
        world.path("proc/driver/nvidia/version").write_text(OPEN.format(module))
        world.path("proc/driver/nvidia/gpus/0000:01:00.0/information").write_text(f"Model: \t\t {gpu}\n")
    found = [(each["severity"], each["symptom"]) for each in judge(folder)["findings"]]
    assert found == ([(severity, error)] if severity else [])


def test_wsl(judge, world):
    wsl = fake_driver(world.root / "usr/lib/wsl/lib", "1.1")
    assert judge()["fix"]["env"] == {"LD_LIBRARY_PATH": str(wsl)}
    assert (findings(judge(wsl)), [each["code"] for each in judge(wsl)["skipped"]]) == (
        [],
        ["driver-too-old", "run"],
    )
    assert findings(judge(fake_driver(world.root / "linux"), wsl)) == [("error", "driver-shadowed", "run")]
    (wsl / "nvidia-smi").write_text("#!/bin/sh\necho 560.94\n")
    (wsl / "nvidia-smi").chmod(0o755)
    assert findings(judge(wsl)) == [("error", "driver-too-old", "run")]


def test_jetson(judge, world):
    tegra = fake_driver(world.root / "usr/lib/aarch64-linux-gnu/tegra", "1.1")
    assert (findings(judge()), findings(judge(tegra))) == ([("warning", "driver-absent", "run")], [])


@pytest.mark.parametrize("impostor", ["stub", "empty", "foreign"])
def test_something_in_the_drivers_place(judge, world, toolkit, impostor):
    path = world.path("front/libcuda.so.1")
    if impostor == "foreign":
        world.library("front/libcuda.so.1", soname="libother.so")
    else:
        shutil.copy(toolkit / "lib64/stubs/libcuda.so" if impostor == "stub" else os.devnull, path)
    assert findings(judge(path.parent)) == []
    driver = fake_driver(world.root / "driver")
    report = judge(path.parent, driver)
    assert findings(report) == [("error", "driver-shadowed", "run")]
    assert report["fix"]["env"] == {"LD_LIBRARY_PATH": str(driver)}


def test_an_empty_development_link_is_a_note(judge, world):
    driver = fake_driver(world.root / "driver")
    (driver / "libcuda.so").unlink()
    (driver / "libcuda.so").touch()
    assert findings(judge(driver), "error", "warning", "note") == [("note", "driver-link-broken", "link")]
