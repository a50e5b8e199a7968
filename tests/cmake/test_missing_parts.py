"""Libraries that CMake does not find, and a host compiler that brings a C library of its own."""

import pytest
from support import parts
from support.project import rewrite
from support.sandbox import findings
from support.venv import Venv

APP = "add_executable(app main.cpp)\n"


def test_all_that_is_missing_is_named_with_one_command(healthy):
    healthy.append("""
find_library(DNN NAMES cudnn)
set(name cusolver)
find_library(CUSOLVER_LIBRARY ${name})
target_link_libraries(kernels PRIVATE CUDA::cufftw CUDA::nppc CUDA::nppig CUDA::cublas_static ${DNN})
target_link_libraries(app PRIVATE ${CUSOLVER_LIBRARY} $<$<BOOL:0>:CUDA::curand>)
""")
    healthy.stopped()
    (finding,) = healthy.report["findings"]
    names = "cufftw.so", "nppc.so", "nppig.so", "cublas_static.a", "cudnn.so", "cusolver.so"
    assert all(f"lib{name}" in finding["message"] for name in names) and "curand" not in finding["message"]
    command, rest = finding["alternatives"]
    assert "'cuda-toolkit[cufft,npp,cusolver]==13.0.*' nvidia-cudnn-cu13 && " in command
    assert "get libcublas_static.a from NVIDIA" in rest


def test_the_command_for_a_linked_toolkit_works(healthy):
    venv, root = Venv(healthy.sandbox), healthy.sandbox.home / "cuda"
    parts.call(parts.UV, "pip", "install", "--python", venv.python, parts.TOOLKIT)
    parts.call(*parts.CUDAGUARD, "link-toolkit", root, "--nvcc", venv.site / "nvidia/cu13/bin/nvcc")
    healthy.sandbox.register(root / "lib64")
    healthy.defines |= {"CMAKE_CUDA_COMPILER": root / "bin/nvcc", "CUDAToolkit_ROOT": root}
    healthy.append("target_link_libraries(kernels PRIVATE CUDA::nvjpeg CUDA::nvJitLink)")
    healthy.stopped()
    (advice,) = healthy.report["findings"][0]["alternatives"]
    healthy.sandbox.paste({"shell": advice})
    assert healthy.reconfigure().returncode == 0
    healthy.works()


def test_condas_name_for_a_static_library(project):
    conda = parts.conda_toolkit()
    project.defines |= {"CMAKE_CUDA_COMPILER": conda / "bin/nvcc", "CUDAToolkit_ROOT": conda}
    project.append("target_link_libraries(kernels PRIVATE CUDA::cublas_static CUDA::cufft)")
    assert f"--prefix {conda} libcublas-static libcufft-dev cuda-version=12.9" in project.stopped()


def test_find_cuda_leaves_a_library_notfound(healthy, toolkit):
    healthy.defines = {"CUDA_TOOLKIT_ROOT_DIR": toolkit}
    linked = "target_link_libraries(app ${CUDA_cufft_LIBRARY} ${CUDA_curand_LIBRARY})"
    rewrite(healthy, f"find_package(CUDA REQUIRED)\n{APP}{linked}")
    assert "cuda-toolkit[cufft,curand]" in healthy.stopped()


def test_a_library_that_the_project_looks_for_in_the_wrong_place(healthy, toolkit):
    healthy.append(
        "find_library(LT libcublasLt cublasLt PATHS /usr/local/cuda/lib64)\n"
        "target_link_libraries(app PRIVATE ${LT})"
    )
    assert "cannot find libcublasLt.so" in healthy.stopped()
    assert healthy.report["fix"]["defines"] == {"LT": f"{toolkit}/lib64/libcublasLt.so"}
    healthy.works_after_the_fix()


def test_another_library_that_is_notfound_is_left_to_cmake(healthy):
    healthy.append("find_library(CUDA_HELPERS absent)\ntarget_link_libraries(app PRIVATE ${CUDA_HELPERS})")
    done = healthy.configure()
    assert done.returncode and "set to NOTFOUND" in done.stderr and not healthy.report["failed"]


@pytest.fixture
def with_condas_gxx(healthy):
    healthy.sandbox.env["CUDAHOSTCXX"] = str(parts.conda_gxx())
    healthy.defines["BUILD_SHARED_LIBS"] = "OFF"
    return healthy


def test_condas_gxx_under_the_systems_linker(with_condas_gxx):
    build = with_condas_gxx
    build.stopped()
    assert findings(build.report) == [("error", "sysroot-mixed", "link")]
    symptom, fix = build.report["findings"][0]["symptom"], build.report["fix"]
    assert symptom in build.really_fails()[1]
    build.sandbox.paste(fix)
    build.works()
    assert not fix["env"] and "conda" in (build.folder / "CMakeFiles/rules.ninja").read_text()


def test_repair_mends_that(with_condas_gxx):
    said = with_condas_gxx.configure("-DCUDAGUARD_MODE=REPAIR").stdout
    assert "repaired: add " in said and "to the linker's search path" in said
    with_condas_gxx.works()


@pytest.mark.usefixtures("driver")
def test_a_bare_probe_warns_of_it(with_condas_gxx, toolkit):
    build = with_condas_gxx
    build.sandbox.put_first("PATH", toolkit / "bin")
    report = build.sandbox.probe()
    assert findings(report) == [("warning", "sysroot-mixed", "link")]
    build.sandbox.paste(report["fix"])
    assert build.configure(guard=False).returncode == 0
    build.works()


@pytest.mark.parametrize("shared", ["ON", "OFF"])
def test_a_host_compiler_with_a_newer_cxx_library(healthy, shared):
    healthy.sandbox.env["CUDAHOSTCXX"] = str(parts.conda_gxx(14))
    if parts.call("g++", "-dumpversion").strip() >= "13":
        pytest.skip("this machine's libstdc++ has what <iostream> needs")
    healthy.defines |= {"BUILD_SHARED_LIBS": shared, "CUDAGUARD_MODE": "REPAIR", "CUDAGUARD_TRIAL": "never"}
    source = healthy.source / "kernels.cu"
    source.write_text("#include <iostream>\n" + source.read_text())
    assert healthy.configure().returncode == 0
    assert findings(healthy.report) == [("warning", "cxx-library", "link")]
    built = healthy.build()
    failed = built if built.returncode else healthy.start()
    assert "GLIBCXX_3.4.32" in failed.stdout + failed.stderr
    if shared == "ON":
        healthy.works_after_the_fix()
