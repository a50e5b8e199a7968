"""Images with real GPU code, NVIDIA's real forward-compatibility driver, and real files for aarch64."""

import shutil
import subprocess

import pytest
from support import gpu_code, parts
from support.images import LIBRARY_DIR, docker_archive, layer_of
from support.parts import call, need
from support.sandbox import findings
from support.small_image import CALLS_CUDA
from support.world import World

from cudaguard_build import probe
from cudaguard_build.checks.helpers.image_advice import SYSTEM_PACKAGES
from cudaguard_build.render import FORMATS


@pytest.fixture
def real(image, toolkit):
    gpu_code.program(image.register(), toolkit, "-arch=sm_89", "-cudart", "shared", name="app/server")
    shutil.copy(toolkit / "lib64/libcudart.so.13", image.cudart)
    for name in "libstdc++.so.6", "libgcc_s.so.1":
        shutil.copy(f"/{LIBRARY_DIR}/{name}", image.root / LIBRARY_DIR)
    return image


def test_the_report_opens_with_what_the_image_needs(real):
    assert FORMATS["text"](real.report()).splitlines()[:3] == [
        "the image (linux/amd64) needs CUDA 13.0 and driver 580.65.06 or later",
        "its GPU code runs on 89 (RTX 4090)",
        "through PTX, it runs on 90 (H100), 100 (B200), 103 (B300), 120 (RTX 5090)",
    ]
    assert findings(real.probe(target_arch="A100")) == [("error", "arch-uncovered", "run")]
    assert findings(real.probe(target_driver="570")) == [("error", "driver-too-old", "run")]
    assert real.probe(target_driver="580", target_arch="H100", required=True)["outcome"] == "passed"


def test_the_compat_library_takes_over_only_for_the_branches_in_its_note(real):
    shutil.copytree(parts.real_driver(), real.path("usr/local/cuda/compat"), symlinks=True)
    note = call("readelf", "-p", ".note.cuda.fwd_compatibility", parts.real_driver() / "libcuda.so.1")
    for branch in "565", "570":
        assert real.probe(target_driver=branch, target_arch="L4")["failed"] == (branch not in note)
    assert "570" in note and "565" not in note


def test_an_aarch64_image_is_checked_on_any_machine(tmp_path):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    arm = World(tmp_path / "root", "aarch64-linux-gnu-gcc")
    for name in "ld-linux-aarch64.so.1", "libc.so.6":
        shutil.copy(f"/usr/aarch64-linux-gnu/lib/{name}", arm.path(f"lib/{name}"))
    program = arm.compile(
        "app", CALLS_CUDA, arm.library("opt/libcudart.so.13", "int cudaMalloc() { return 0; }")
    )

    def codes(processor, *env):
        archive = tmp_path / "image.tar"
        archive.write_bytes(docker_archive([layer_of(arm.root)], processor, Entrypoint=["/app"], Env=env))
        return [each.code for each in probe(image=archive, env={}).findings]

    def starts(*env):
        command = ["qemu-aarch64", "-L", arm.root, *(x for each in env for x in ("-E", each)), program]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert codes("arm64") == ["library-unreachable"] and not starts()
    assert codes("arm64", "LD_LIBRARY_PATH=/opt") == [] and starts(f"LD_LIBRARY_PATH={arm.root}/opt")
    assert codes("amd64") == ["cannot-execute"]
    assert codes("s390x") == ["not-checked"]


def test_the_names_of_system_packages_are_apts():
    need("apt-get")
    if not call("apt-cache", "search", "^libvulkan1$"):
        pytest.skip("apt has no package lists")
    call("apt-get", "install", "--simulate", *(name for name, _ in SYSTEM_PACKAGES.values()))


def test_a_script_may_choose_among_builds_for_several_gpus(real, toolkit):
    gpu_code.program(real, toolkit, "-gencode=arch=compute_80,code=sm_80", name="app/old")
    real.config["Entrypoint"] = ["/bin/sh", "-c", "if [ -e /old ]; then /app/old; else /app/server; fi"]
    assert findings(real.probe(target_arch="H100")) == [("warning", "arch-uncovered", "run")]
    assert real.probe(target_arch="V100")["failed"]
    real.config["Entrypoint"] = ["/app/old"]
    assert real.probe(target_arch="H100")["failed"]


def test_a_script_may_choose_among_builds_for_several_drivers(image):
    old = image.register().library("opt/nv/libcudart.so.12", "int cudaMalloc() { return 0; }")
    image.compile("app/server12", CALLS_CUDA, old)
    assert findings(image.probe(target_driver="570")) == [("error", "driver-too-old", "run")]
    image.config["Entrypoint"] = ["/bin/sh", "-c", "/app/server || /app/server12"]
    assert findings(image.probe(target_driver="570")) == [("warning", "driver-too-old", "run")]
