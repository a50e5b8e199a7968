"""Each finding on a real CMake project: the failure really happens, and the printed fix really works."""

import json
import shutil

import pytest
from support import parts
from support.sandbox import findings
from support.world import World, fake_driver

UNREACHABLE_AT_LINK = [("error", "library-unreachable", "link")]
UNREACHABLE_AT_LOAD = [("error", "library-unreachable", "load")]
CALLS_THE_DRIVER = """
target_link_libraries(kernels PRIVATE CUDA::cuda_driver)
target_compile_definitions(kernels PRIVATE CALL_DRIVER)
"""


def stop_fail_fix(project, expected, *names):
    message = project.stopped()
    report = project.report
    assert findings(report) == expected
    for name in map(str, names):
        assert name in message and name in json.dumps(report)
    assert report["fix"]["shell"].splitlines()[-1] in message
    stage, log = project.really_fails()
    assert stage == expected[0][2], log
    project.works_after_the_fix()
    return report, log


@pytest.mark.parametrize(
    ("cmake", "generator"), [("4", "Ninja Multi-Config"), ("4", "Unix Makefiles"), ("3.22", "Ninja")]
)
def test_a_toolkit_that_the_linker_cannot_see(project, toolkit, cmake, generator):
    project.sandbox.put_first("PATH", parts.cmake(cmake))
    project.generator = generator
    project.append("set_target_properties(kernels engine PROPERTIES VERSION 1.2.3 SOVERSION 1)")
    project.defines["CMAKE_SHARED_LINKER_FLAGS"] = "-Wl,-O1"
    names = (
        "libcudart.so.13",
        "libcublas.so.13",
        "app -> engine -> kernels",
        "nvcc's default directories",
        toolkit,
    )
    report, log = stop_fail_fix(project, UNREACHABLE_AT_LINK, *names)
    assert "undefined reference to `cudaRuntimeGetVersion@libcudart.so.13'" in log
    assert report["fix"]["verified"] == ["link", "load", "install"]
    assert "CMAKE_SHARED_LINKER_FLAGS:STRING=-Wl,-O1" in (project.folder / "CMakeCache.txt").read_text()


def test_the_fix_works_as_data_and_survives_install(project):
    project.append("install(TARGETS app engine kernels)")
    project.defines |= {
        "CMAKE_INSTALL_PREFIX": project.sandbox.home / "prefix",
        "CMAKE_INSTALL_LIBDIR": "lib",
    }
    project.defines["CMAKE_INSTALL_RPATH"] = "$ORIGIN/../lib"
    project.stopped()
    project.defines |= project.report["fix"]["defines"]
    shutil.rmtree(project.folder)
    assert project.configure().returncode == 0
    project.works()
    project.sandbox.ok("cmake", "--install", project.folder)
    shutil.rmtree(project.folder)
    project.sandbox.ok("prefix/bin/app")


def test_a_runpath_that_install_strips_is_a_note(project, toolkit):
    project.append("install(TARGETS app engine kernels)")
    project.defines |= {"CMAKE_BUILD_RPATH": toolkit / "lib64", "CMAKE_INSTALL_RPATH": "$ORIGIN/../lib"}
    assert project.configure().returncode == 0 and "install" not in project.report["checked"]
    assert project.configure("-DCUDAGUARD_REHEARSE=always").returncode == 0
    assert findings(project.report) == []
    assert ("note", "library-unreachable", "install") in findings(project.report, "note")
    project.works()
    project.sandbox.ok("cmake", "--install", project.folder, "--prefix", "prefix")
    assert "libcudart.so.13: cannot open" in project.sandbox.run("prefix/bin/app").stderr


@pytest.mark.parametrize("reason", ["registered", "static", "one C++ source"])
def test_a_healthy_build_gets_one_line(project, toolkit, reason):
    if reason == "registered":
        project.sandbox.register(toolkit / "lib64")
    elif reason == "static":
        project.defines["BUILD_SHARED_LIBS"] = "OFF"
    else:
        (project.source / "empty.cpp").touch()
        project.append("target_sources(kernels PRIVATE empty.cpp)")
    done = project.configure()
    assert (done.returncode, done.stderr, findings(project.report)) == (0, "", [])
    assert done.stdout.count("CudaGuard") == 1 and "\nnote" not in done.stdout
    assert {"link", "load"} <= set(project.report["checked"])
    project.works()


def test_a_build_that_leans_on_the_shell_gets_the_lasting_cure(project, toolkit):
    project.sandbox.env["LD_LIBRARY_PATH"] = str(toolkit / "lib64")
    done = project.configure()
    assert (done.returncode, findings(project.report)) == (0, [])
    assert "note[shell-dependent]" in done.stdout
    project.works()
    assert project.start(LD_LIBRARY_PATH=None).returncode
    _, flag, _, variable = project.report["findings"][0]["alternatives"][0].split()
    project.reconfigure(f"-D{variable}={flag}")
    project.works(LD_LIBRARY_PATH=None)


@pytest.mark.parametrize("linker", ["gold", "mold"])
def test_other_linkers_move_the_failure_to_the_start(project, linker):
    parts.need(f"ld.{linker}")
    project.append(f"target_link_options(app PRIVATE -fuse-ld={linker})")
    report, log = stop_fail_fix(project, UNREACHABLE_AT_LOAD, "libcudart.so.13")
    assert report["findings"][0]["symptom"] in log


def test_a_backend_that_is_opened_at_run_time(project):
    project.replace("add_library(kernels", "add_library(kernels MODULE")
    project.replace("engine.cpp", "opener.cpp")
    project.replace(
        "PRIVATE kernels)", "PRIVATE dl)\nset_property(TARGET engine PROPERTY BUILD_RPATH $ORIGIN)"
    )
    report, _ = stop_fail_fix(project, UNREACHABLE_AT_LOAD, "kernels will not load")
    assert list(report["fix"]["defines"]) == ["CMAKE_MODULE_LINKER_FLAGS"]


def test_ldconfig_was_not_run(project, toolkit):
    project.sandbox.listed.append(toolkit / "lib64")
    stop_fail_fix(project, UNREACHABLE_AT_LOAD, "ldconfig has not been run")


def test_library_path_from_a_module(project, toolkit):
    (project.source / "empty.cpp").touch()
    project.append("target_sources(kernels PRIVATE empty.cpp)")
    (project.sandbox.home / "13.0.lua").write_text(f'prepend_path("LIBRARY_PATH", "{toolkit}/lib64")')
    project.sandbox.env |= {
        "LIBRARY_PATH": f"{toolkit}/lib64",
        "LOADEDMODULES": "gcc/12:sdk/13.0",
        "_LMFILES_": f"/dev/null:{project.sandbox.home}/13.0.lua",
    }
    stop_fail_fix(project, UNREACHABLE_AT_LINK, "LIBRARY_PATH contains", "module sdk/13.0")


def test_a_linker_with_a_sysroot(project):
    sysroot = project.sandbox.home / "sysroot"
    sysroot.mkdir()
    project.append(f"target_link_options(app PRIVATE LINKER:--sysroot={sysroot})")
    report, _ = stop_fail_fix(project, UNREACHABLE_AT_LINK, "sysroot")
    assert "-rpath-link" in report["fix"]["defines"]["CMAKE_EXE_LINKER_FLAGS"]


@pytest.mark.parametrize("cmake", ["3.22", "4"])
def test_a_builder_with_no_driver(healthy, cmake):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    healthy.append(CALLS_THE_DRIVER)
    if cmake == "3.22":
        assert "libcuda.so.1" in healthy.stopped()
        assert "undefined reference to `cuMemCreate'" in healthy.really_fails()[1]
        healthy.sandbox.paste(healthy.report["fix"])
    else:
        assert healthy.configure().returncode == 0
    assert findings(healthy.report, "error", "warning", "note") == [("note", "driver-absent", "run")]
    assert healthy.build().returncode == 0
    healthy.sandbox.register(fake_driver(healthy.sandbox.home / "driver"))
    healthy.works()


@pytest.mark.parametrize("impostor", ["empty", "other major"])
def test_a_shadowing_file(healthy, impostor):
    folder = healthy.sandbox.home / "stale"
    folder.mkdir()
    if impostor == "empty":
        (folder / "libcudart.so.13").touch()
    else:
        (folder / "libcudart.so.13").symlink_to(parts.cudart12(4) / "lib/libcudart.so.12")
    healthy.sandbox.env["LD_LIBRARY_PATH"] = str(folder)
    stage = "load" if impostor == "empty" else "link"
    report, _ = stop_fail_fix(healthy, [("error", "library-shadowed", stage)], folder, "LD_LIBRARY_PATH")
    assert report["fix"]["env"] == {}


def test_a_prebuilt_library_that_needs_a_newer_symbol(healthy):
    """Any CUDA library counts. nvJitLink 12.1 and 12.4 differ only in their symbols."""
    new, old = parts.nvjitlink12(4), parts.nvjitlink12(1)
    code = "int __nvJitLinkComplete_12_4(); void *vendor = __nvJitLinkComplete_12_4;"
    vendor = World(healthy.sandbox.home).library("vendor/libvendor.so", code, new / "libnvJitLink.so.12")
    healthy.append(f"target_link_libraries(app PRIVATE -Wl,--no-as-needed {vendor})")
    healthy.sandbox.register(old)
    healthy.defines["CUDAGUARD_IGNORE"] = "mixed-majors"
    assert "lacks __nvJitLinkComplete_12_4" in healthy.stopped()
    assert (findings(healthy.report), healthy.report["fix"]) == ([("error", "symbol-missing", "link")], None)
    assert healthy.report["findings"][0]["symptom"] in healthy.really_fails()[1]
    healthy.sandbox.register(new)
    healthy.stopped()
    assert findings(healthy.report) == [("error", "library-shadowed", "link")]
    healthy.works_after_the_fix()


def test_a_library_that_is_not_cuda_counts_in_a_cuda_targets_closure(healthy):
    helper = World(healthy.sandbox.home).library("omp/libomp.so.5")
    healthy.sandbox.env["LIBRARY_PATH"] = str(helper.parent)
    healthy.append(f"target_link_libraries(kernels PRIVATE -Wl,--no-as-needed {helper})")
    healthy.append("target_link_options(app PRIVATE -fuse-ld=gold)")
    stop_fail_fix(healthy, UNREACHABLE_AT_LOAD, "libomp.so.5")


def cudart12_on_the_prefix_path(healthy):
    prefix = healthy.sandbox.home / "prefix"
    (prefix / "lib").mkdir(parents=True)
    for name in "libcudart.so", "libcudart.so.12":
        (prefix / "lib" / name).symlink_to(parts.cudart12(4) / "lib/libcudart.so.12")
    healthy.sandbox.put_first("PATH", healthy.defines.pop("CUDAToolkit_ROOT") / "bin")
    healthy.defines["CMAKE_PREFIX_PATH"] = prefix
    return prefix


def test_a_generate_step_that_fails_for_no_known_cause_is_not_called_healthy(healthy):
    """CMake 3.22 looks for cuBLAS only beside the libcudart that it found."""
    healthy.sandbox.put_first("PATH", parts.cmake("3.22"))
    cudart12_on_the_prefix_path(healthy)
    done = healthy.configure()
    assert done.returncode and "no problems found" not in done.stdout
    assert "not checked: a second CMake configure failed" in done.stderr and not healthy.report["failed"]


def test_libraries_of_another_major(healthy, toolkit):
    prefix = cudart12_on_the_prefix_path(healthy)
    if parts.CMAKE == "3.22":
        for path in toolkit.glob("lib64/libcublas*"):
            (prefix / "lib" / path.name).symlink_to(path)
    stop_fail_fix(healthy, [("error", "mixed-majors", "run")], "CUDA 12.4", "CUDA 13.0", prefix)


def test_headers_of_another_major(healthy):
    healthy.append(f"target_include_directories(kernels PRIVATE {healthy.sandbox.home}/old)")
    header = (parts.wheels13() / "include/cuda_runtime_api.h").read_text()
    (healthy.sandbox.home / "old").mkdir()
    (healthy.sandbox.home / "old/cuda_runtime_api.h").write_text(header.replace("13000", "12040"))
    (healthy.sandbox.home / "old/cuda_runtime.h").write_text(
        '#include "cuda_runtime_api.h"\n#include_next <cuda_runtime.h>'
    )
    assert "headers from CUDA 12.4" in healthy.stopped()
    assert (findings(healthy.report), healthy.report["fix"]) == ([("error", "mixed-majors", "run")], None)
    assert healthy.really_fails()[0] == "run"


def test_an_older_minor_that_wins_at_load(project):
    (project.source / "app.cpp").write_text(
        '#include <stdio.h>\nextern "C" int cudaRuntimeGetVersion(int*);\n'
        'int main() { int v; cudaRuntimeGetVersion(&v); printf("%d", v); }'
    )
    (project.source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(p CXX)\nadd_executable(app app.cpp)\n"
        f"target_link_libraries(app {parts.cudart12(4)}/lib/libcudart.so.12)\n"
    )
    project.sandbox.env["LD_LIBRARY_PATH"] = str(parts.cudart12(1) / "lib")
    done = project.configure()
    assert (done.returncode, findings(project.report)) == (0, [("warning", "older-minor", "load")])
    assert "12.1 instead of 12.4" in done.stderr
    assert project.works() == "12010"
    assert project.works_after_the_fix() == "12040"


def test_a_program_that_an_inherited_library_may_save_is_only_warned_about(project):
    project.replace("kernels PRIVATE CUDA::", "kernels PUBLIC CUDA::")
    project.replace("engine PRIVATE", "engine PUBLIC")
    assert project.configure().returncode == 0
    assert [severity for severity, _, _ in findings(project.report)] == ["warning"]
    assert project.really_fails()[0] == "load"
    project.works_after_the_fix()


def test_a_program_outside_the_default_build_is_only_warned_about(project):
    project.append("set_property(TARGET app PROPERTY EXCLUDE_FROM_ALL ON)")
    assert project.configure().returncode == 0
    assert findings(project.report) == [("warning", "library-unreachable", "link")]
    assert project.build().returncode == 0


def test_a_library_that_the_build_itself_fetches_is_no_fault(healthy, toolkit):
    healthy.append(f"""
add_custom_command(OUTPUT libcudnn.so COMMAND cp {toolkit}/lib64/stubs/libcuda.so libcudnn.so)
add_custom_target(fetch DEPENDS libcudnn.so)
add_dependencies(kernels fetch)
target_link_libraries(kernels PRIVATE -Wl,--as-needed ${{CMAKE_BINARY_DIR}}/libcudnn.so)
""")
    assert (healthy.configure().returncode, findings(healthy.report)) == (0, [])
    healthy.works()


def test_a_library_that_is_named_without_its_folder(healthy):
    healthy.replace("add_library(kernels kernels.cu)", "add_library(kernels STATIC kernels.cu)")
    healthy.append("set_property(TARGET kernels PROPERTY POSITION_INDEPENDENT_CODE ON)")
    healthy.append("add_executable(tool app.cpp opener.cpp)\ntarget_link_libraries(tool cublas dl)")
    _, log = stop_fail_fix(healthy, UNREACHABLE_AT_LINK, "libcublas.so", "no -L")
    assert "cannot find -lcublas" in log
