"""install-toolkit, with the real package managers."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import parts
from support.sandbox import findings, pasted_fix
from support.world import script

PROGRAM = """
#include <ctime>
#include <cublas_v2.h>
int main() { int v = 0; cublasHandle_t h; cudaRuntimeGetVersion(&v); return v ? 0 : cublasCreate(&h); }
"""


@pytest.fixture
def home(sandbox):
    sandbox.put_first("PATH", Path(parts.UV).parent)
    yield sandbox.home
    for each in "cuda", "data":
        shutil.rmtree(sandbox.home / each, ignore_errors=True)


def install(sandbox, *arguments, **options):
    done = sandbox.cudaguard("install-toolkit", "cuda", *arguments, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    sandbox.paste({"shell": done.stdout.partition("to use it:\n")[2]})
    return done


def builds_a_program(sandbox, *libraries, **options):
    (sandbox.home / "a.cu").write_text(PROGRAM)
    sandbox.ok(
        "nvcc", "a.cu", "-lcublas", "-Xlinker=--as-needed", "-lcuda", "-lnvidia-ml", *libraries, **options
    )
    return sandbox.run("./a.out", env={"LD_LIBRARY_PATH": sandbox.home / "cuda/lib64"}).returncode == 0


def test_from_wheels_and_then_with_one_more_library(sandbox, home):
    assert "chose CUDA 13.0" in install(sandbox).stderr
    assert builds_a_program(sandbox) and not (home / "cuda/bin/g++").exists()
    assert "downloading" not in install(sandbox).stderr
    (home / "meson.build").write_text("project('a', 'cpp')\ndependency('cuda', modules: ['cublas'])")
    meson = {"PYTHONPATH": parts.site("meson", "meson==1.13.1"), "CUDA_HOME": home / "cuda"}
    sandbox.ok(sys.executable, "-m", "mesonbuild.mesonmain", "setup", "by-meson", env=meson)
    assert (
        sandbox.cudaguard(
            "install-toolkit",
            "cuda",
            "--with=cufft",
            env={"UV_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_NO_CACHE": "1"},
        ).returncode
        == 2
    )
    assert builds_a_program(sandbox)
    install(sandbox, "--with", "cufft")
    assert builds_a_program(sandbox, "-lcufft") and len(list(home.glob("cuda/packages/*"))) == 1
    assert "holds CUDA 13.0" in sandbox.cudaguard("install-toolkit", "cuda", "--cuda", "12.9").stderr


def test_an_old_driver_gets_cuda_12_which_find_cuda_can_use(sandbox, home):
    sandbox.register(parts.real_driver("575.57.08"))
    sandbox.put_first("PATH", parts.micromamba())
    sandbox.put_first("PATH", parts.cmake("3.22"))
    assert "chose CUDA 12.9: driver 575 runs it" in install(sandbox).stderr
    assert builds_a_program(sandbox)
    lines = (
        "project(a CXX)",
        "find_package(CUDA REQUIRED)",
        "cuda_add_executable(a a.cu)",
        "cuda_add_cublas_to_target(a)",
    )
    (home / "CMakeLists.txt").write_text("\n".join(["cmake_minimum_required(VERSION 3.22)", *lines]))
    sandbox.ok("sh", "-c", "cmake -B build && cmake --build build && build/a")


def test_a_refused_gcc_is_replaced(sandbox, home):
    """Each installed GCC is too new, so one is downloaded. It has to find the system's headers."""
    sandbox.put_first("PATH", parts.micromamba())
    gxx = parts.conda_gxx(14)
    too_new = {
        name: script(home / "new" / name, f'exec {str(gxx).replace("g++", name)} "$@"')
        for name in ("gcc", "g++")
    }
    installed = {
        path.resolve(): name
        for name in too_new
        for path in Path("/usr/bin").glob(f"{name}*")
        if "gcc-" not in path.name
    }
    mounts = [("--bind", too_new[name], path) for path, name in installed.items()]
    assert "GCC 13 is downloaded" in install(sandbox, "--cuda", "12.4", mounts=mounts).stderr
    assert builds_a_program(sandbox, mounts=mounts)
    assert (
        "/usr/include/stdio.h" in sandbox.ok("g++", "-M", "-xc++", "-include", "stdio.h", "/dev/null").stdout
    )


def test_it_is_the_fix_for_a_cmake_build_without_a_toolkit(sandbox, home):
    lines = (
        "project(a CUDA)",
        "find_package(CUDAToolkit REQUIRED)",
        "add_executable(a a.cu)",
        "target_link_libraries(a CUDA::cublas)",
    )
    (home / "own").mkdir()
    (home / "own/a.cu").write_text(PROGRAM)
    (home / "own/CMakeLists.txt").write_text("\n".join(["cmake_minimum_required(VERSION 3.22)", *lines]))
    stopped = sandbox.cudaguard("run", "--", "cmake", "-S", "own", "-B", "out")
    assert "error[nvcc-absent]" in stopped.stderr and "fix (not tried here)" in stopped.stderr
    sandbox.paste(pasted_fix(stopped.stderr))
    sandbox.ok("sh", "-c", "cmake --build out && out/a")


def test_an_installed_toolkit_is_preferred_to_a_download(sandbox, toolkit):
    sandbox.env["CUDA_HOME"] = str(toolkit)
    report = sandbox.probe()
    assert findings(report) == [("error", "nvcc-absent", "compile")]
    assert "install-toolkit" not in report["fix"]["shell"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["cuda", "--cuda", "12"], "invalid release"),
        (["cuda", "--cuda", "11.8"], "NVIDIA's installer"),
        (["cuda", "--with", "cudnn"], "no known package"),
        (["cuda/deep", "--cuda", "13.99"], "could not install"),
        (["my cuda"], "without spaces"),
        (["mine"], "is not empty"),
        (["mine/bin/tool"], "is not a directory"),
    ],
)
def test_a_failure_leaves_everything_as_it_was(sandbox, home, arguments, reason):
    script(home / "mine/bin/tool", "true")
    done = sandbox.cudaguard("install-toolkit", *arguments)
    assert done.returncode == 2 and reason in done.stderr
    assert {each.name for each in home.rglob("*") if ".sandbox" not in each.parts} == {"mine", "bin", "tool"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_install_leaves_no_toolkit_and_does_not_block_the_next(sandbox, home, number):
    slow = script(home / "slow/uv", f"touch partial {home}/started; exec sleep 5")
    command = sandbox.command(
        *parts.CUDAGUARD, "install-toolkit", "cuda", env={"PATH": f"{slow.parent}:/usr/bin:/bin"}
    )
    with subprocess.Popen(command, cwd=home) as process:
        while not (home / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        assert "another install-toolkit" in sandbox.cudaguard("install-toolkit", "cuda").stderr
        process.send_signal(number)
    assert (home / "cuda").exists() == (number == signal.SIGKILL) and not (home / "cuda/bin").exists()
    assert "could not install" in sandbox.cudaguard("install-toolkit", "cuda", "--cuda", "13.99").stderr
    assert not list(home.glob("cuda/*"))
