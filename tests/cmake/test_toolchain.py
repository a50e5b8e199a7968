"""LinkerQuery faults. Each unguarded build really fails, the guard speaks first, and its fix works."""

import json
import os
import shutil

import pytest
from support import parts
from support.sandbox import findings
from support.world import World, fake_driver, script

BOTH = pytest.mark.parametrize("cmake", ["3.22", "4"])


def fails_unguarded(project):
    guarded, project.folder = project.folder, project.sandbox.home / "unguarded"
    configured = project.configure(guard=False)
    failed = configured if configured.returncode else project.build()
    project.folder = guarded
    assert failed.returncode
    return failed.stdout + failed.stderr


def stopped_for(project, code, *names):
    log, message = fails_unguarded(project), project.stopped()
    assert findings(project.report) == [("error", code, "compile")]
    assert all(str(name) in message for name in names), message
    assert message.lstrip().startswith("CMake Error at") and "CudaGuard" in message.lstrip().splitlines()[0]
    assert len(message.splitlines()) < 40
    return log


def mended(project):
    """A toolchain fix may uncover a link fault, whose own fix then follows."""
    project.sandbox.paste({"shell": project.report["fix"]["shell"] + " || true"})
    if project.report["failed"]:
        assert [code for _, code, _ in findings(project.report)] == ["library-unreachable"]
        project.sandbox.paste(project.report["fix"])
    assert "link" in project.report["checked"]
    assert "MINE:UNINITIALIZED=kept" in (project.folder / "CMakeCache.txt").read_text()
    project.works()


@pytest.fixture
def build(healthy):
    healthy.defines["MINE"] = "kept"
    healthy.append("set(unused ${MINE})")
    return healthy


@pytest.fixture
def copy(build, toolkit):
    """A toolkit of the test's own, to damage."""
    root = shutil.copytree(toolkit, build.sandbox.home / "copy", symlinks=True)
    build.defines |= {"CMAKE_CUDA_COMPILER": root / "bin/nvcc", "CUDAToolkit_ROOT": root}
    return root


@BOTH
def test_a_toolkit_whose_nvcc_is_not_on_path(build, toolkit, cmake):
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    build.replace(
        "find_package(CUDAToolkit REQUIRED)\nenable_language(CUDA)",
        "enable_language(CUDA)\nfind_package(CUDAToolkit)",
    )
    del build.defines["CMAKE_CUDA_COMPILER"], build.defines["CUDAToolkit_ROOT"]
    build.sandbox.env["CUDA_HOME"] = str(toolkit)
    stopped_for(build, "nvcc-absent", toolkit / "bin/nvcc")
    assert findings(build.sandbox.probe()) == [("error", "nvcc-absent", "compile")]
    mended(build)


def test_no_toolkit_at_all(build):
    del build.defines["CMAKE_CUDA_COMPILER"], build.defines["CUDAToolkit_ROOT"]
    stopped_for(build, "nvcc-absent", "install-toolkit")
    assert not build.sandbox.probe()["failed"]


def test_a_lone_symlink_to_nvcc(build):
    link = World(build.sandbox.home).path("bin/nvcc")
    link.symlink_to(parts.wheels13() / "bin/nvcc")
    build.defines["CMAKE_CUDA_COMPILER"] = link
    stopped_for(build, "nvcc-absent", "is a symlink")
    mended(build)


def test_a_flag_that_only_nvccs_own_link_refuses(build):
    build.defines["CMAKE_CUDA_FLAGS"] = "-lnosuch"
    assert not build.configure().returncode and findings(build.report) == []
    build.works()
    shutil.rmtree(build.folder)
    build.sandbox.env["NVCC_APPEND_FLAGS"] = build.defines.pop("CMAKE_CUDA_FLAGS")
    assert "cannot find -lnosuch" in fails_unguarded(build)
    assert "nvcc cannot link an empty program" in build.stopped()
    assert findings(build.report) == [("error", "link-failed", "link")]


def test_a_copy_of_nvcc_outside_its_toolkit(build, toolkit):
    stray = World(build.sandbox.home).path("bin/nvcc")
    shutil.copy(toolkit / "bin/nvcc", stray)
    build.sandbox.put_first("PATH", toolkit / "bin")
    build.defines["CMAKE_CUDA_COMPILER"] = stray
    stopped_for(build, "nvcc-absent", "is a copy")
    mended(build)


@pytest.mark.parametrize("cmake", ["3.22"])
def test_a_folder_that_remembers_a_removed_toolkit(build, copy, toolkit, cmake):
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    assert build.configure().returncode == 0
    shutil.rmtree(copy)
    build.sandbox.env["CUDA_HOME"] = str(toolkit)
    assert build.reconfigure("-DCUDAGUARD_MODE=OFF").returncode
    assert "error[toolkit-stale]" in build.reconfigure("-UCUDAGUARD_MODE").stderr
    mended(build)


def test_a_folder_that_remembers_another_version(build):
    build.configure()
    recorded = next(build.folder.glob("CMakeFiles/*/CMakeCUDACompiler.cmake"))
    recorded.write_text(recorded.read_text().replace('COMPILER_VERSION "13.0', 'COMPILER_VERSION "12.8'))
    assert "warning[toolkit-stale]" in build.reconfigure().stderr
    mended(build)
    assert findings(build.report) == []


@pytest.mark.parametrize("cmake", ["3.22"])
def test_nvidias_wheels_as_shipped(build, cmake):
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    build.defines |= {
        "CMAKE_CUDA_COMPILER": parts.wheels13() / "bin/nvcc",
        "CUDAToolkit_ROOT": parts.wheels13(),
    }
    stopped_for(build, "toolkit-incomplete", "libcudart.so", "lib64")
    mended(build)


@pytest.mark.usefixtures("driver")
def test_a_toolkit_without_cublas(build, copy):
    for path in [*copy.glob("lib64/libcublas*"), *copy.glob("include/cublas*")]:
        path.unlink()
    stopped_for(build, "toolkit-incomplete", "libcublas.so", copy, "cuda-toolkit[cublas]==13.0.*")
    assert findings(build.sandbox.probe("--nvcc", copy / "bin/nvcc")) == [
        ("warning", "toolkit-incomplete", "compile")
    ]


def test_a_missing_header(build, copy):
    (copy / "include/cublas_v2.h").unlink()
    stopped_for(build, "toolkit-incomplete", "cublas_v2.h")


def test_nvvm_newer_than_ptxas(build, copy):
    (copy / "nvvm").unlink()
    (copy / "nvvm").symlink_to(parts.site("nvvm-13.2", "nvidia-nvvm==13.2.*") / "nvidia/cu13/nvvm")
    assert "Unsupported .version" in stopped_for(
        build, "parts-mismatch", "nvidia-nvvm 13.2", "nvidia-cuda-nvcc 13.0"
    )


def test_headers_that_cccl_refuses(build, copy):
    shutil.rmtree(copy / "include")
    header = shutil.copytree(parts.wheels13() / "include", copy / "include") / "cuda_runtime_api.h"
    header.write_text(header.read_text().replace("13000", "13010"))
    (build.source / "kernels.cu").write_text(
        "#include <cuda/std/limits>\n#include <cuda/std/__cccl/cuda_toolkit.h>"
    )
    assert "are incompatible" in fails_unguarded(build)
    assert build.stopped() and findings(build.report) == [("error", "parts-mismatch", "compile")]
    assert build.configure("-DCUDAGUARD_TRIAL=never").returncode == 0
    assert findings(build.report) == [("warning", "parts-mismatch", "compile")]
    assert build.sandbox.probe("--nvcc", copy / "bin/nvcc")["failed"]


@pytest.mark.parametrize("cmake", ["4"])
def test_a_host_compiler_that_is_too_new(build, toolkit, cmake):
    future = 'case "$1" in -dumpversion) echo 99;; *) exec g++ -w -U__GNUC__ -D__GNUC__=99 "$@";; esac'
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    build.sandbox.env["CUDAHOSTCXX"] = str(script(build.sandbox.home / "future/g++", future))
    assert "unsupported GNU version" in stopped_for(
        build, "host-compiler", "version 99", "later than 15", "CUDA 13.0"
    )
    assert "-allow-unsupported" not in build.report["fix"]["shell"]
    assert "CUDAHOSTCXX" in build.sandbox.probe("--nvcc", toolkit / "bin/nvcc")["fix"]["env"]
    mended(build)


def test_a_glibc_that_clashes_with_the_math_headers(build):
    """Only the newer glibc is faked: 2.42 declares these two."""
    newer = World(build.sandbox.home).path("glibc/math.h")
    newer.write_text(
        '#include_next <math.h>\nextern "C" double rsqrt(double) noexcept(true);\n'
        'extern "C" float rsqrtf(float) noexcept(true);\n'
    )
    build.sandbox.env["CPATH"] = str(newer.parent)
    assert "exception specification" in stopped_for(build, "glibc-clash", "rsqrt")
    mended(build)
    assert "noexcept(true);" not in (parts.wheels13() / "include/crt/math_functions.h").read_text()


@pytest.mark.parametrize("cmake", ["3.22"])
def test_an_architecture_that_the_toolkit_dropped(build, cmake):
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    build.defines["CMAKE_CUDA_ARCHITECTURES"] = "61;86-real"
    stopped_for(build, "arch-unsupported", "61", "dropped in CUDA 13.0")
    assert build.report["fix"]["defines"] == {"CMAKE_CUDA_ARCHITECTURES": "86-real"}
    mended(build)


@pytest.mark.parametrize(
    "line",
    [
        "set_property(TARGET kernels PROPERTY CUDA_ARCHITECTURES 86 199)",
        "target_compile_options(kernels PRIVATE -gencode=arch=compute_86a,code=sm_86a)",
    ],
)
def test_an_architecture_that_a_target_asks_for(build, line):
    build.append(line)
    stopped_for(build, "arch-unsupported", "kernels")
    assert build.report["fix"] is None


@pytest.mark.parametrize("cmake", ["3.25", "4"])
def test_native_with_no_gpu(build, cmake):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has a GPU")
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    build.defines |= {"CMAKE_CUDA_ARCHITECTURES": "native", "CUDAGUARD_TARGET_ARCH": "8.9"}
    if cmake == "4":
        assert (build.configure().returncode, findings(build.report)) == (
            0,
            [("warning", "arch-native", "compile")],
        )
    else:
        stopped_for(build, "arch-native")
    assert build.report["fix"]["defines"] == {"CMAKE_CUDA_ARCHITECTURES": "89"}
    mended(build)


def test_native_that_cmake_refuses_in_a_project_that_is_unsafe_to_repeat(build):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has a GPU")
    build.sandbox.put_first("PATH", parts.cmake("3.25"))
    build.append('file(APPEND ${CMAKE_BINARY_DIR}/log "once")')
    build.defines["CMAKE_CUDA_ARCHITECTURES"] = "native"
    stopped_for(build, "arch-native", "CMake will reject it")


def test_a_gpu_that_nothing_runs_on(build):
    build.sandbox.put_first("PATH", script(build.sandbox.home / "gpu/nvidia-smi", "echo 9.0").parent)
    assert (build.configure().returncode, findings(build.report)) == (
        0,
        [("warning", "arch-uncovered", "compile")],
    )
    build.sandbox.paste(build.report["fix"])
    assert findings(build.report) == [] and "sm_90" in (build.folder / "build.ninja").read_text()
    for arguments in (
        ["-DCMAKE_CUDA_ARCHITECTURES=86"],
        ["-DCMAKE_CUDA_ARCHITECTURES=80-real", "-DCUDAGUARD_TARGET_ARCH=89"],
    ):
        build.reconfigure(*arguments)
        assert findings(build.report) == []


def test_a_driver_that_is_too_old_for_the_toolkit(build):
    build.sandbox.register(fake_driver(build.sandbox.home / "driver", "575.57.08"))
    assert "driver 580" in build.stopped() and findings(build.report) == [("error", "driver-too-old", "run")]
    assert build.reconfigure("-DCUDAGUARD_TARGET_DRIVER=580").returncode == 0


@pytest.mark.parametrize(("architectures", "fails"), [("86", True), ("86;90-real", False)])
@pytest.mark.usefixtures("driver")
def test_ptx_that_is_newer_than_the_driver(sandbox, toolkit, architectures, fails):
    """An nvcc that says it is 13.2, then 13.99, for which the last known driver branch is a lower bound."""
    for release in "2", "99":
        fake = f'{toolkit}/bin/nvcc "$@" 2>e; s=$?; sed s/MINOR__=0/MINOR__={release}/ e >&2; exit $s'
        sandbox.env |= {"CUDACXX": str(script(sandbox.home / "bin/nvcc", fake)), "CUDAARCHS": architectures}
        sandbox.register(toolkit / "lib64")
        report = sandbox.probe("--target-driver=580.65.06", "--target-arch=90", "--ignore=parts-mismatch")
        assert findings(report) == ([("error", "driver-ptx", "run")] if fails else [])
        assert not fails or report["fix"]["env"] == {"CUDAARCHS": "86;90-real"}


@pytest.mark.usefixtures("driver")
def test_variables_that_disagree_are_a_note(sandbox, toolkit):
    sandbox.register(toolkit / "lib64")
    sandbox.env |= {"CUDACXX": f"{toolkit}/bin/nvcc", "CUDA_HOME": str(parts.cudart12(4))}
    report = sandbox.probe()
    assert not report["failed"] and ("note", "toolkits-disagree", "compile") in findings(report, "note")


def test_a_failure_of_unknown_cause_is_quoted(build):
    build.defines["CMAKE_CUDA_FLAGS"] = "--no-such-option"
    stopped_for(build, "compile-failed", "--no-such-option")


@pytest.mark.parametrize(
    "lookup",
    ["find_package(CUDAToolkit)", "include(CheckLanguage)\ncheck_language(CUDA)"],
    ids=["find_package", "check_language"],
)
def test_optional_cuda_is_never_stopped(project, toolkit, lookup):
    (project.source / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(p CXX)\n{lookup}\nadd_library(engine engine.cpp)\n"
    )
    project.defines = {}
    done = project.configure()
    assert (done.returncode, done.stderr) == (0, "")
    assert "error[cuda-absent]" in project.reconfigure("-DCUDAGUARD_EXPECT_CUDA=ON").stderr
    shutil.rmtree(project.folder)
    is_finding = "find" in lookup
    project.sandbox.env.update(
        {"CUDAToolkit_ROOT": str(parts.wheels13())} if is_finding else {"CUDA_HOME": str(toolkit)}
    )
    done = project.configure("-DCUDAGUARD_FAIL_ON=error")
    assert done.returncode == 0 and "warning[" in done.stderr
    project.sandbox.paste(project.report["fix"])
    cache = (project.folder / "CMakeCache.txt").read_text()
    assert ("CUDA_CUDART:FILEPATH=/" if is_finding else f"={toolkit}/bin/nvcc") in cache


def test_with_clang_the_questions_to_nvcc_are_skipped(sandbox):
    parts.need("clang++")
    sandbox.env["CUDACXX"] = "clang++"
    report = sandbox.probe()
    assert not report["failed"] and "sources are compiled with clang" in json.dumps(report["skipped"])


def test_a_host_flag_that_fails_cmakes_first_try_is_no_fault(build):
    build.defines["CMAKE_CUDA_FLAGS"] = "-Wall"
    assert (build.configure().returncode, findings(build.report)) == (0, [])
    build.works()
