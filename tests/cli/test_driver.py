"""The driver checks, on a made-up root: this machine may have no GPU, and has no WSL or Jetson."""

import json
import os
import shutil

import pytest
from support import parts
from support.machine import machine_of
from support.sandbox import findings
from support.venv import CALLS_CUDART
from support.world import fake_driver, nvidia_smi

from cudaguard_build.commands.probe_paths import probe_given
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

    def run(*library_path, env=(), confirm=False, time_limit=20, **settings):
        env = {"LD_LIBRARY_PATH": ":".join(map(str, library_path)), "PATH": f"{world.root}/bin", **dict(env)}
        host = machine_of(env, str(world.root), str(world.root), time_limit=time_limit)
        return probe_given(host, Settings(**settings), [str(program)], None, None, confirm).to_dict()

    return run


def load_module(world, version, *gpus, devices=("nvidiactl", "nvidia0", "nvidia-uvm")):
    world.path("proc/driver/nvidia/version").write_text(OPEN.format(version))
    for index, gpu in enumerate(gpus):
        text = f"Model: \t\t {gpu}\nGPU UUID: \t GPU-{index}abc\n"
        world.path(f"proc/driver/nvidia/gpus/0000:0{index}:00.0/information").write_text(text)
    for name in devices:
        world.path(f"dev/{name}").touch()


def test_no_driver(judge, world):
    assert findings(judge(), "note") == [("note", "driver-absent", "run")]
    world.path(".dockerenv").touch()
    report = judge(require_driver=True)
    assert findings(report) == [("error", "driver-absent", "run")] and "start the container" in json.dumps(
        report
    )


@pytest.mark.parametrize(("version", "fails"), [("575.57.08", True), ("580.00", False), ("615.10", False)])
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
    load_module(world, "590.44.01")
    world.path("proc/driver/nvidia/version").write_text(text.format("590.44.01"))
    assert findings(judge(current)) == []
    report = judge(stale, current)
    assert findings(report) == [("error", "driver-mismatch", "run")]
    assert report["fix"]["env"] == {"LD_LIBRARY_PATH": str(current)}


@pytest.mark.parametrize(
    ("module", "gpu", "severity", "error"),
    [
        (None, None, None, None),
        ("570.86.10", "NVIDIA H100 80GB HBM3", None, None),
        ("570.86.10", "NVIDIA GeForce RTX 4090", "error", "CUDA error 804"),
        ("550.54.14", "NVIDIA A100-SXM4-40GB", "error", "CUDA error 803"),
        ("610.10.01", "NVIDIA A100-SXM4-40GB", "error", "CUDA error 803"),
    ],
)
def test_a_forward_compatibility_build(judge, world, module, gpu, severity, error):
    folder = fake_driver(world.root / "driver", code=FORWARD_NOTE)
    if module:
        load_module(world, module, gpu)
    found = [(each["severity"], each["symptom"]) for each in judge(folder)["findings"]]
    assert found == ([(severity, error)] if severity else [])


def test_wsl(judge, world):
    wsl = fake_driver(world.root / "usr/lib/wsl/lib", "1.1")
    assert judge()["fix"]["env"] == {"LD_LIBRARY_PATH": "/usr/lib/wsl/lib"}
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
    load_module(world, "595.45.04")
    assert findings(judge(driver), "error", "warning", "note") == [("note", "driver-link-broken", "link")]


def test_a_jetson_whose_driver_seems_too_old_is_not_stopped(judge, world):
    folder = fake_driver(world.root / "driver", "1.1")
    nvidia_smi(world.root / "bin", "540.4.0", "8.7")
    assert findings(judge(folder)) == [("warning", "driver-too-old", "run")]
    assert findings(judge(folder, require_driver=True, ignore={"driver-too-old"})) == []
    compat = FORWARD_NOTE.replace(r"driver\\\":[535,570]", r"CUDA version\\\":13.0")
    load_module(world, "540.4.0")
    assert findings(judge(fake_driver(world.root / "newer", "570.1", compat))) == []


@pytest.mark.parametrize(
    ("beside", "gpu", "expected"),
    [
        (True, "NVIDIA A100", []),
        (False, "NVIDIA A100", ["warning"]),
        (False, "NVIDIA GeForce RTX 3090", ["error"]),
    ],
)
def test_an_unmarked_compat_library_that_a_container_runtime_has_mounted(judge, world, beside, gpu, expected):
    folder = fake_driver(world.root / "driver", "580.65.06")
    load_module(world, "535.183.01", gpu)
    if beside:
        world.library("driver/libcuda.so.535.183.01", soname="libcuda.so.1")
    assert findings(judge(folder)) == [("error", "driver-mismatch", "run")]  # on a machine, it wants a reboot
    world.path(".dockerenv").touch()
    assert [severity for severity, _, _ in findings(judge(folder))] == expected


@pytest.mark.parametrize(
    ("visible", "fails"), [("1", False), ("GPU-1a", False), ("1,7,0", False), ("1,0", True)]
)
def test_a_gpu_that_is_hidden_does_not_count(judge, world, visible, fails):
    folder = fake_driver(world.root / "driver", code=FORWARD_NOTE)
    load_module(world, "570.86.10", "NVIDIA GeForce GT 1030", "NVIDIA H100")
    assert judge(folder, env={"CUDA_VISIBLE_DEVICES": visible})["failed"] == fails


@pytest.mark.parametrize(("visible", "is_hidden"), [("GPU-", True), ("GPU-1", False), ("1,0,1", True)])
def test_an_ambiguous_or_repeated_entry_selects_no_gpu(judge, world, visible, is_hidden):
    load_module(world, "595.45.04", "NVIDIA L4", "NVIDIA L4")
    report = judge(fake_driver(world.root / "driver"), env={"CUDA_VISIBLE_DEVICES": visible})
    assert ("hides every GPU" in json.dumps(report["findings"])) == is_hidden


@pytest.mark.parametrize(
    ("module", "devices", "visible", "named"),
    [
        (False, (), None, "kernel module is not loaded"),
        (True, ("nvidiactl", "nvidia3"), None, "there is no /dev/nvidia-uvm"),
        (True, ("nvidiactl", "nvidia-uvm"), None, "there is no /dev/nvidia0"),
        *(
            (True, ("nvidiactl", "nvidia3", "nvidia-uvm"), x, "hides every GPU")
            for x in ("", "-1", "1", "NoDevFiles", "0,0", "GPU-0a,GPU-0ab")
        ),
        (True, ("nvidiactl", "nvidia3", "nvidia-uvm"), "0", None),
    ],
)
def test_a_driver_that_offers_no_gpu(judge, world, module, devices, visible, named):
    folder = fake_driver(world.root / "driver")
    if module:
        load_module(world, "595.45.04", "NVIDIA L4", devices=devices)
    env = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    for required, severity in (False, "note"), (True, "error"):
        found = judge(folder, env=env, require_driver=required)["findings"]
        assert [(x["severity"], named in x["message"]) for x in found] == (
            [(severity, True)] if named else []
        )


def answering(folder, init="0", context="0", version="595.45.04"):
    code = f"""
    int cuInit() {{ return {init}; }}
    int cuDeviceGetCount(int *count) {{ *count = 2; return 0; }}
    int cuDeviceGet(int *device, int index) {{ *device = index; return 0; }}
    int cuDeviceGetName(char *name, int size, int device) {{ sprintf(name, "Card %d", device); return 0; }}
    int cuDevicePrimaryCtxRetain(void **context, int device) {{ return {context}; }}
    """
    return fake_driver(folder, version, code)


def test_confirm_makes_a_context_on_each_gpu(judge, world):
    load_module(world, "595.45.04", "NVIDIA L4")
    report = judge(answering(world.root / "works"), confirm=True, require_driver=True)
    assert [(x["held"], x["output"]) for x in report["confirmations"]] == [(True, "on Card 0, Card 1")]
    assert report["findings"] == []
    report = judge(answering(world.root / "busy", context="46 * device"), confirm=True)
    assert findings(report) == [("warning", "driver-refuses", "run")]
    assert "error 46 from cuDevicePrimaryCtxRetain on GPU 1" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("init", "cure"),
    [
        ("34", "stubs directory"),
        ("35", "upgrade the driver"),
        ("46", "exclusive mode"),
        ("100", "--gpus all"),
        ("304", "seccomp"),
        ("802", "nvidia-fabricmanager"),
        ("803", "reboot"),
        ("804", "cuda-compat"),
        ("999", "nvidia_uvm"),
        ("1234", "dmesg"),
        ("sleep(100)", "dmesg"),
        ("*(int *)0", "dmesg"),
    ],
)
def test_confirm_explains_the_drivers_error(judge, world, init, cure):
    load_module(world, "595.45.04", "NVIDIA L4")
    report = judge(
        answering(world.root / "driver", init), confirm=True, time_limit=0.5 if "sleep" in init else 20
    )
    (found,) = report["findings"]
    assert (found["severity"], found["code"], report["failed"]) == ("error", "driver-refuses", True)
    assert cure in found["alternatives"][0] and (not init.isdigit() or f"error {init} " in found["message"])


@pytest.mark.parametrize(("library", "error"), [("real", 100), ("stub", 34)])
def test_confirm_leaves_a_builder_healthy(sandbox, toolkit, venv, library, error):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has a GPU")
    folder = parts.real_driver()
    if library == "stub":
        folder = venv.world.path("stubs/libcuda.so.1").parent
        shutil.copy(parts.conda_toolkit() / "lib/stubs/libcuda.so", folder / "libcuda.so.1")
    sandbox.env["LD_LIBRARY_PATH"] = str(folder)
    for more in [], ["--require-driver"]:
        report = venv.probe("--confirm", *more)
        (answer,) = report["confirmations"]
        assert (report["failed"], answer["held"]) == (bool(more), True) and f"error {error} " in answer[
            "output"
        ]


@pytest.mark.parametrize("version", ["535.183.01", "580.65.06"])
@pytest.mark.parametrize("has_modprobe", [False, True])
def test_docker_build_on_a_machine_with_gpus(judge, world, toolkit, version, has_modprobe):
    compat = answering(world.root / "usr/local/cuda/compat", init="100", version=version)
    stubs = shutil.copy(toolkit / "lib64/stubs/libcuda.so", world.path("stubs/libcuda.so.1")).parent
    load_module(world, "590.44.01", "NVIDIA GeForce RTX 4090", devices=())
    if has_modprobe:
        world.path("usr/bin/nvidia-modprobe").touch()
        assert judge(compat)["failed"]  # outside a container, libcuda would create the devices
        mount = "9 8 0:52 / / rw - overlay overlay rw,lowerdir=/var/lib/docker/overlay2/l/A\n"
        world.path("proc/self/mountinfo").write_text(mount)
    assert (
        findings(judge(compat))
        == findings(judge(stubs, compat))
        == findings(judge(compat, confirm=True))
        == []
    )
    assert ("error", "driver-mismatch", "run") in findings(judge(compat, require_driver=True))


@pytest.mark.parametrize("mounts_wsl", [False, True])
def test_a_wsl_container_without_nvidia_smi(judge, world, mounts_wsl):
    world.path("dev/dxg").touch()
    world.path(".dockerenv").touch()
    if mounts_wsl:
        fake_driver(world.root / "usr/lib/wsl/lib", "1.1")
    folder = answering(world.root / "driver", version="1.1")
    assert judge(folder, require_driver=True)["findings"] == []
    report = judge(folder, require_driver=True, confirm=True)
    assert (report["findings"], [each["held"] for each in report["confirmations"]]) == ([], [True])


@pytest.mark.parametrize(
    ("context", "is_required", "severity", "works"),
    [
        ("device ? 0 : 2", True, "warning", True),
        ("2", False, "warning", False),
        ("2", True, "error", False),
        ("device ? 999 : 2", False, "error", False),
    ],
)
def test_confirm_goes_on_past_a_full_gpu(judge, world, context, is_required, severity, works):
    load_module(world, "595.45.04", "NVIDIA L4")
    report = judge(
        answering(world.root / "driver", context=context), confirm=True, require_driver=is_required
    )
    assert findings(report) == [(severity, "driver-refuses", "run")]
    assert report["confirmations"][0]["works"] == works and "Card 1" in str(report["findings"])


def test_a_driver_that_works_refutes_a_mismatch_and_not_its_age(judge, world):
    load_module(world, "590.44.01", "NVIDIA L4")
    folder = answering(world.root / "driver")
    assert findings(judge(folder)) == [("error", "driver-mismatch", "run")]
    report = judge(folder, confirm=True)
    assert (report["findings"], report["failed"], report["fix"]) == ([], False, None)
    assert [(x["predicted_to_work"], x["works"]) for x in report["confirmations"]] == [(False, True)]
    old = answering(world.root / "old", version="575.57.08")
    assert findings(judge(old, confirm=True)) == [("error", "driver-too-old", "run")]
