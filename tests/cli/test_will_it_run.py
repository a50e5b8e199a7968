"""What built files and packages need, against a GPU and a driver. The drivers are real, the GPUs made up."""

import json
import re
import shutil
import struct
import sys

import pytest
from support import parts
from support.gpu_code import program
from support.sandbox import findings
from support.world import World, fake_driver, nvidia_smi

from cudaguard_build.architectures import from_nvcc_flags

UNCOVERED = [("error", "arch-uncovered", "run")]
MAY_BE_A_VARIANT = [("warning", "arch-uncovered", "run")]


@pytest.fixture(scope="module")
def app(tmp_path_factory, toolkit):
    """With a static cudart, machine code for 86, and an RPATH to ./lib."""
    flags = "-gencode=arch=compute_86,code=sm_86", "-Xlinker", "--disable-new-dtags,-rpath=$ORIGIN/lib"
    return program(World(tmp_path_factory.mktemp("app")), toolkit, *flags)


def test_a_program_a_folder_and_a_wheel_say_what_they_need(sandbox, world, app):
    shutil.copy(app, world.path("dist/app"))
    world.path("k-1.dist-info/METADATA").write_text("Name: k\n")
    parts.call(sys.executable, "-m", "zipfile", "-c", "k.whl", "dist", "k-1.dist-info", cwd=world.root)
    for given in "dist/app", "dist", "k.whl":
        said = sandbox.cudaguard("probe", given).stdout
        assert said.startswith(f"{given} needs CUDA 13.0 and driver 580.65.06; its GPU code is for sm_86\n")
        report = sandbox.probe(given, "--target-arch", "89", "--target-driver", "580", "--required")
        assert (report["outcome"], [*report["files"], *report["wheels"]][0]["release"]) == ("passed", "13.0")
        report = sandbox.probe(given, "--target-arch", "90", "--target-driver", "575")
        assert findings(report) == [*UNCOVERED, ("error", "driver-too-old", "run")]


def test_the_driver_is_sought_through_the_programs_own_rpath(sandbox, world, app):
    path = shutil.copy(app, world.root)
    sandbox.register(parts.real_driver("575.57.08"))
    assert (findings(sandbox.probe(path)), sandbox.run(path).returncode) == (
        [("error", "driver-too-old", "run")],
        35,
    )
    (world.root / "lib").symlink_to(parts.real_driver())
    assert findings(sandbox.probe(path)) == [] and sandbox.run(path).returncode in (0, 100)
    (world.root / "lib").unlink()
    shutil.copy(parts.conda_toolkit() / "lib/stubs/libcuda.so", world.path("lib/libcuda.so.1"))
    assert findings(sandbox.probe(path)) == [("error", "driver-shadowed", "run")]
    assert sandbox.run(path).returncode in (34, 35)


def test_each_program_is_held_to_the_driver_that_it_gets(sandbox, world, app):
    shutil.copy(app, world.path("dist/new"))
    fake_driver(world.root / "dist/lib", "580.65.06")
    program(world, parts.conda_toolkit(), name="dist/old")
    sandbox.register(fake_driver(world.root / "driver", "575.57.08"))
    assert findings(sandbox.probe("dist/new", "dist/old")) == []


def test_a_program_that_links_an_absent_driver(sandbox, world):
    driver = fake_driver(world.root / "elsewhere") / "libcuda.so"
    path = world.compile("app", "int cuMemCreate(); int main() { return cuMemCreate(); }", driver)
    assert (findings(sandbox.probe(path)), sandbox.run(path).returncode) == (
        [("warning", "driver-absent", "run")],
        127,
    )
    assert findings(sandbox.probe(path, "--runtime", "elsewhere")) == []


@pytest.mark.parametrize(
    ("variables", "severity"),
    [
        ({}, "warning"),  # the program may use the other
        ({"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "error"),
        ({"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, None),
        ({"CUDA_VISIBLE_DEVICES": "0"}, None),  # the fastest comes first
        ({"CUDA_VISIBLE_DEVICES": "1"}, "warning"),
    ],
)
def test_ptx_that_is_too_new_for_the_driver_of_one_gpu(sandbox, world, variables, severity):
    flags = "-gencode=arch=compute_52,code=compute_52", "-gencode=arch=compute_86,code=sm_86"
    path = program(world, parts.conda_toolkit(), *flags)
    sandbox.register(fake_driver(world.root / "driver", "535.183.01"))
    sandbox.put_first("PATH", nvidia_smi(world.root / "bin", "535.183.01", "6.1", "8.6").parent)
    sandbox.env |= variables
    assert findings(sandbox.probe(path)) == ([(severity, "driver-ptx", "run")] if severity else [])


def test_a_cuda_newer_than_the_tables_is_skipped_aloud(sandbox, world, app):
    world.path("app").write_bytes(app.read_bytes().replace(b"release 13.0", b"release 19.0"))
    report = sandbox.probe("app", "--target-driver", "580")
    assert (findings(report), report["outcome"]) == ([], "not checked")
    assert "CUDA 19 is unknown" in json.dumps(report["skipped"])


def test_a_real_torch_on_a_gpu_that_it_lacks(venv):
    venv.install_whole("torch==2.5.1", "torchvision==0.20.1")
    report = venv.probe("--target-arch", "61,70,90", "--required")
    assert (findings(report), report["outcome"]) == ([], "passed")
    report = venv.probe("--target-arch", "120")
    assert findings(report) == UNCOVERED and "CUDA 12.8 or later" in json.dumps(report["findings"])
    assert report["packages"][0]["status"] == "broken"
    assert report["fix"]["commands"][0][-2:] == ["torch==2.8.0", "torchvision==0.23.0"]


def test_code_for_desktop_gpus_may_not_run_on_orin(sandbox, world, toolkit, app):
    report = sandbox.probe(app, "--target-arch", "87")
    assert findings(report) == MAY_BE_A_VARIANT and "Orin" in report["findings"][0]["message"]
    for flag in "-gencode=arch=compute_87,code=sm_87", "-arch=sm_86":
        assert findings(sandbox.probe(program(world, toolkit, flag), "--target-arch", "87")) == []


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_86",
        "-arch=sm_90a",
        "-arch=sm_100f",
        "-arch=compute_90a",
        "-arch=compute_86 -code=sm_86",
        "--gpu-architecture=compute_80 --gpu-code=sm_86,compute_80",
        "-arch=sm_80 -gencode arch=compute_90a,code=sm_90a",
    ],
)
def test_flags_are_read_as_nvcc_reads_them(sandbox, toolkit, flags):
    steps = sandbox.run(
        toolkit / "bin/nvcc", *flags.split(), "--dryrun", "-c", "-x", "cu", "/dev/null"
    ).stderr
    images = re.findall(r"kind=(elf|ptx),sm=(\w+)", steps)
    built = {f"{'sm' if kind == 'elf' else 'compute'}_{name}" for kind, name in images}
    assert built and set(map(str, from_nvcc_flags(flags))) == built


def test_every_gpu_that_is_left_out_is_named(sandbox, app):
    report = sandbox.probe(app, "--runtime", "elsewhere", "--target-arch", "61,75")
    messages = (each["message"] for each in report["findings"] if each["code"] == "arch-uncovered")
    assert sorted(each[-2:] for each in messages) == ["61", "75"]


def test_a_target_driver_that_is_older_than_the_target_gpu(sandbox, app):
    said = {
        driver: str(sandbox.probe(app, "--target-arch", "120", "--target-driver", driver)["findings"])
        for driver in ("535", "580")
    }
    assert "requires driver 570" in said["535"] and "requires driver" not in said["580"]


@pytest.fixture(scope="module")
def variants(tmp_path_factory, toolkit):
    """The directory of libk86.so and libk90.so, each with machine code for that architecture alone."""
    world = World(tmp_path_factory.mktemp("variants"))
    for each in 86, 90:
        flags = f"-gencode=arch=compute_{each},code=sm_{each}", "-shared", "-Xcompiler=-fPIC"
        program(world, toolkit, *flags, name=f"lib/libk{each}.so")
    return world.root / "lib"


def test_a_library_that_may_be_a_variant_for_other_gpus(sandbox, world, variants):
    def on(gpu, path):
        return findings(sandbox.probe(path, "--target-arch", gpu))

    assert (on("86", variants), on("75", variants)) == (MAY_BE_A_VARIANT, UNCOVERED)
    assert on("86", variants / "libk90.so") == UNCOVERED
    link = "-Wl,--no-as-needed", f"-L{variants}", f"-Wl,-rpath,{variants}"
    assert on("86", world.compile("one", "int main() {}", *link, "-lk90")) == UNCOVERED
    assert on("86", world.compile("both", "int main() {}", *link, "-lk90", "-lk86")) == MAY_BE_A_VARIANT


@pytest.mark.parametrize(("gpus", "expected"), [(["9.0"], UNCOVERED), (["9.0", "8.6"], MAY_BE_A_VARIANT)])
def test_a_program_needs_one_of_this_machines_gpus(sandbox, world, app, variants, gpus, expected):
    sandbox.register(fake_driver(world.root / "driver"))
    sandbox.put_first("PATH", nvidia_smi(world.root / "bin", "595.45.04", *gpus).parent)
    assert findings(sandbox.probe(app)) == expected
    assert findings(sandbox.probe(variants / "libk86.so")) == MAY_BE_A_VARIANT


@pytest.mark.parametrize(("target", "severity"), [(["--target-arch", "75"], "error"), ([], "warning")])
def test_a_build_with_nothing_for_the_gpu(sandbox, world, toolkit, target, severity):
    sandbox.register(toolkit / "lib64")
    sandbox.register(fake_driver(world.root / "driver"))
    sandbox.put_first("PATH", nvidia_smi(world.root / "bin", "595.45.04", "7.5").parent)
    sandbox.env["CUDAARCHS"] = "86"
    report = sandbox.probe("--nvcc", toolkit / "bin/nvcc", *target)
    assert findings(report) == [(severity, "arch-uncovered", "compile")]


def test_ptx_past_the_tables_needs_at_least_the_last_known_driver(sandbox, world, toolkit):
    path = program(world, toolkit, "-arch=compute_80")
    # In the header of a PTX entry, version 9.0 for compute_80 becomes 9.9, which CUDA 13.9 would write.
    data = path.read_bytes().replace(struct.pack("<HHI", 0, 9, 80), struct.pack("<HHI", 9, 9, 80))
    path.write_bytes(data)
    old, new = (sandbox.probe(path, "--target-arch", "90", "--target-driver", x) for x in ("580", "615"))
    assert findings(old) == [("error", "driver-ptx", "run")] and "at least driver 615" in str(old["findings"])
    assert (findings(new), new["outcome"]) == ([], "not checked")
