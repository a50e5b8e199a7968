"""The Python of an image, whose import path is worked out from files and held against the interpreter's."""

import ast
import shutil
import sys
from pathlib import Path

import pytest
from support import parts
from support.images import copy_in, start
from support.machine import machine_of
from support.parts import call, need
from support.sandbox import findings, skipped

from cudaguard_build import InputError
from cudaguard_build.python_env.environment import read_environment
from cudaguard_build.python_env.from_files import environment_of

DEBIANS = "/usr/bin/python3"
MODULE = "int cudaMalloc(); void *PyInit_fast() { cudaMalloc(); return 0; }"


@pytest.mark.parametrize("base", ["debian", "conda", "own"])
@pytest.mark.parametrize("venv", [None, (), ("--system-site-packages",), ("--copies",)])
def test_the_files_tell_what_the_interpreter_does(tmp_path, base, venv):
    python = {"debian": lambda: DEBIANS, "conda": parts.conda_python, "own": lambda: sys.executable}[base]()
    need(str(python))
    if venv is not None:
        call(python, "-m", "venv", "--without-pip", *venv, tmp_path / "venv")
        python = tmp_path / "venv/bin/python"
    machine = machine_of({"HOME": str(tmp_path), "PATH": "/usr/bin"})
    asked, read = (each(machine, str(python)) for each in (read_environment, environment_of))
    real = machine.fs.resolve
    assert [*map(real, read.path)] == [*map(real, asked.path)] and read.path
    assert (read.program, read.version[:2], read.suffix) == (asked.program, asked.version[:2], asked.suffix)
    assert (real(read.include), real(read.site)) == (real(asked.include), real(asked.site))


@pytest.fixture
def site(image):
    """Give the image Debian's Python, and return the site-packages of a virtual environment in it."""
    need(DEBIANS)
    real = Path(DEBIANS).resolve()
    copy_in(image.root, real)
    shutil.copytree(f"/usr/lib/{real.name}/encodings", image.path(f"usr/lib/{real.name}/encodings"))
    shutil.copy(f"/usr/lib/{real.name}/os.py", image.path(f"usr/lib/{real.name}/os.py"))
    image.write("etc/debian_version", "12\n")
    image.path("usr/bin/python3").symlink_to(real.name)
    image.path("opt/venv/bin/python").symlink_to(DEBIANS)
    image.write("opt/venv/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n")
    site = f"opt/venv/lib/{real.name}/site-packages"
    image.library(f"{site}/kernels/fast.abi3.so", MODULE, image.cudart, soname=False)
    image.write(f"{site}/kernels/__init__.py", "from . import fast\n")
    image.write(f"{site}/kernels-1.0.dist-info/METADATA", "Name: kernels\n")
    image.write(f"{site}/kernels-1.0.dist-info/RECORD", "kernels/__init__.py,,\nkernels/fast.abi3.so,,\n")
    image.path("app/server").unlink()
    image.config = {"Cmd": ["/bin/sh"], "WorkingDir": "/"}
    return site


def loads(image):
    """Return whether the real import gets as far as the module's own code."""
    done = start(image.root, ["/opt/venv/bin/python", "-c", "import kernels"], image.variables)
    assert "initialization of fast failed" in done.stderr or "libcudart" in done.stderr, done.stderr
    return "libcudart" not in done.stderr


@pytest.mark.parametrize("way", ["PATH", "entry point", "script", "--python"])
def test_the_packages_are_checked_and_fixed(image, site, way):
    image.write("opt/venv/bin/serve", "#!/opt/venv/bin/python\nimport kernels\n")
    image.env["PATH"] = "/opt/venv/bin:/usr/bin" if way == "PATH" else "/usr/bin"
    image.config["Cmd"] = {
        "entry point": ["/opt/venv/bin/python", "a.py"],
        "script": ["/opt/venv/bin/serve"],
    }.get(way, [])
    options = {"python": "/opt/venv/bin/python"} if way == "--python" else {}
    report = image.probe(**options)
    assert findings(report) == [("error", "library-unreachable", "load")] and not loads(image)
    assert [(x["name"], x["status"]) for x in report["packages"]] == [("kernels", "broken")]
    image.env["LD_LIBRARY_PATH"] = ast.literal_eval(
        report["fix"]["dockerfile"].removeprefix("ENV LD_LIBRARY_PATH=")
    )
    assert not image.probe(**options)["failed"] and loads(image)


def test_environments_that_are_not_on_the_path(image, site):
    image.path(f"opt/venv/bin/{Path(DEBIANS).resolve().name}").symlink_to("python")
    assert findings(image.probe()) == [("error", "library-unreachable", "load")]
    shutil.copytree(image.root / "opt/venv", image.root / "opt/second", symlinks=True)
    report = image.probe()
    assert report["outcome"] == "not checked" and ("load", f"/{site}") in skipped(report)


def test_a_missing_wheel_is_installed_with_the_images_own_pip(image, site):
    image.cudart.unlink()
    image.env["PATH"] = "/opt/venv/bin:/usr/bin"
    assert image.probe()["fix"] is None
    image.write(f"{site}/pip/__init__.py", "")
    install = '["/opt/venv/bin/python", "-m", "pip", "install", "nvidia-cuda-runtime==13.*"]'
    assert image.probe()["fix"]["dockerfile"].endswith(f"\nRUN {install}")


def test_triton_needs_a_compiler_and_pythons_headers(image, site):
    image.register().env["PATH"] = "/opt/venv/bin:/usr/bin"
    image.write(f"{site}/triton/backends/nvidia/driver.py", "libraries = ['libcuda.so.1']\n")
    image.write("usr/bin/apt-get", "#!/bin/sh\n")
    report = image.probe()
    assert findings(report) == [("error", "triton-helper", "load")]
    assert f" gcc libc6-dev lib{Path(DEBIANS).resolve().name}-dev && " in report["fix"]["dockerfile"]


def test_this_machines_python_is_not_the_images(image):
    with pytest.raises(InputError, match="is not a program in the image"):
        image.probe(python=sys.executable)


def test_libraries_beside_a_named_environment_count(image, site):
    shutil.rmtree(image.root / site / "kernels")
    image.register().library("opt/venv/lib/libboost.so", MODULE, image.cudart)
    assert not image.probe(python="/opt/venv/bin/python", expect_cuda=True)["failed"]
    image.cudart.unlink()
    report = image.probe(python="/opt/venv/bin/python")
    assert findings(report, "note") == [("note", "library-unreachable", "load")]


def test_a_library_that_a_package_opens_itself_lacks_openmp(image, site):
    image.register().env["PATH"] = "/opt/venv/bin:/usr/bin"
    image.path(f"{site}/kernels/fast.abi3.so").unlink()
    image.library(f"{site}/kernels/lib/boost.so", MODULE, image.cudart, "-Wl,--no-as-needed", "-lgomp")
    image.write(f"{site}/kernels/__init__.py", "import ctypes\ndef load(path): return ctypes.CDLL(path)\n")
    image.write(f"{site}/kernels-1.0.dist-info/RECORD", "kernels/__init__.py,,\nkernels/lib/boost.so,,\n")
    (finding,) = image.probe()["findings"]
    assert finding["severity"] == "warning" and finding["alternatives"] == [
        "install libgomp1, for libgomp.so.1"
    ]
