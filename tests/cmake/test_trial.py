"""The trial build. Each stopped build really fails, and each healthy one really builds."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import parts
from support.sandbox import findings
from support.world import World, script

CLANGS_FLAG = "-Wunreachable-code-break"


@pytest.fixture
def build(healthy):
    healthy.sandbox.after_each_run = lambda done: None
    return healthy


def add_to(project, name, text):
    with open(project.source / name, "a") as file:
        file.write(text + "\n")


def enlarge(project):
    for number in range(8):
        add_to(project, f"more{number}.cu", f"void more{number}() {{}}")
    project.append("file(GLOB more more*.cu)\ntarget_sources(kernels PRIVATE ${more})")


def stopped_for(project, code, stage, *names):
    """Return the guard's message, once the unguarded build has failed with the error that it quotes."""
    message = project.stopped()
    report = project.report
    assert findings(report) == [("error", code, stage)], message
    assert all(str(name) in message for name in names), message
    guarded, project.folder = project.folder, project.sandbox.home / "unguarded"
    done = project.sandbox.run(*project.arguments(guard=False), env={"LC_ALL": "C"})
    done = (
        done
        if done.returncode
        else project.sandbox.run("cmake", "--build", project.folder, env={"LC_ALL": "C"})
    )
    project.folder = guarded
    quoted = (report["findings"][0]["symptom"] or "").split(": ")[-1].partition("tmpxft")[0]
    assert done.returncode and quoted in " ".join((done.stdout + done.stderr).split()), (
        done.stdout + done.stderr
    )
    return message


def passes(project, tried=("compile", "link")):
    done = project.configure()
    assert not done.returncode and findings(project.report) == [], done.stderr
    assert project.report["tried"] == list(tried), project.report["skipped"]
    return done.stdout


def tools_run(project, *extra):
    return re.findall(r" s  run (.*)", project.configure("-DCUDAGUARD_VERBOSE=ON", *extra).stderr)


def compiles(project, *extra):
    return [each for each in tools_run(project, *extra) if "trial.d" in each]


def test_a_pass_says_what_was_tried_and_is_kept_until_something_changes(build):
    add_to(build, "own.h", "")
    add_to(build, "kernels.cu", '#include "own.h"')
    assert "(tried compile and link; checked load" in passes(build)
    assert not compiles(build)
    add_to(build, "own.h", "#include <cuda_profiler_api.h>")
    assert "cuda_profiler_api.h not found" in build.stopped()
    assert not compiles(build, "-DCUDAGUARD_TRIAL=never", "-DCUDAGUARD_REQUIRED=ON")
    assert (build.report["outcome"], build.report["tried"]) == ("passed", [])


@pytest.mark.parametrize("generator", ["Ninja"])
def test_a_flag_in_the_cache_is_named_and_taken_out(build, generator):
    build.generator = generator
    build.defines["CMAKE_CUDA_FLAGS_DEBUG"] = f"-DKEY=hunter2 {CLANGS_FLAG} -O1"
    build.defines["CMAKE_BUILD_TYPE"] = "Debug"
    message = stopped_for(build, "compile-failed", "compile", CLANGS_FLAG, "CMAKE_CUDA_FLAGS_DEBUG")
    assert "hunter2" not in message + str(build.report)
    build.works_after_the_fix()
    assert "DEBUG:STRING=-DKEY=hunter2 -O1\n" in (build.folder / "CMakeCache.txt").read_text()


@pytest.mark.parametrize("place", ["CMAKE_CUDA_FLAGS", "CUDAFLAGS"])
def test_a_flag_that_fails_cmakes_own_test_of_the_compiler(build, place):
    (build.defines if place.startswith("CMAKE") else build.sandbox.env)[place] = CLANGS_FLAG
    stopped_for(build, "compile-failed", "compile", CLANGS_FLAG, place)
    build.works_after_the_fix()


def test_a_flag_of_a_large_target_is_traced_to_its_option(build):
    enlarge(build)
    build.append(
        'option(STRICT "" ON)\nif(STRICT)\ntarget_compile_options(kernels PRIVATE --no-such)\nendif()'
    )
    stopped_for(build, "compile-failed", "compile", "--no-such", "CMakeLists.txt:", "(if STRICT)")
    build.works_after_the_fix()


@pytest.mark.parametrize("generator", ["Ninja"])
def test_a_flag_for_another_tool_that_looks_like_one_of_cmakes_own(build, generator):
    build.generator = generator
    build.defines |= {"CMAKE_CUDA_FLAGS": "-Xcompiler -MD --use_fast_math", "CUDAGUARD_REHEARSE": "always"}
    passes(build)
    build.works()


def test_a_flag_of_add_definitions(build):
    build.append(f"add_definitions({CLANGS_FLAG})")
    stopped_for(build, "compile-failed", "compile", CLANGS_FLAG)


def test_a_standard_that_cub_refuses(build):
    build.defines["CMAKE_CUDA_STANDARD"] = "14"
    enlarge(build)
    add_to(build, "more3.cu", "#include <cub/version.cuh>\n#include <cub/config.cuh>")
    stopped_for(build, "compile-failed", "compile", "-std=c++14", "CMAKE_CUDA_STANDARD", "cub/")
    build.works_after_the_fix()


def test_a_header_that_only_a_cxx_source_includes(build):
    add_to(build, "engine.cpp", "#ifdef NEVER\n#include <nccl.h>\n#endif\n#include <cublas_v2.h>")
    assert "nccl" not in stopped_for(build, "toolkit-incomplete", "compile", "cublas_v2.h", "engine.cpp")
    build.works_after_the_fix()


def test_the_projects_own_errors_and_ungenerated_files_are_not_findings(build):
    build.append("""
        add_custom_command(OUTPUT nvml.h first.h COMMAND ${CMAKE_COMMAND} -E touch nvml.h first.h)
        add_library(second second.cu nvml.h first.h)
        target_include_directories(second PRIVATE ${CMAKE_BINARY_DIR})
        add_library(third third.cu first.h)
        target_compile_options(third PRIVATE "SHELL:-include ${CMAKE_BINARY_DIR}/first.h")
        add_dependencies(third second)
    """)
    add_to(build, "second.cu", "#include <nvml.h>")
    add_to(build, "third.cu", "")
    assert not build.configure().returncode and findings(build.report) == []
    build.works()
    add_to(build, "kernels.cu", "#include <vector>\nstd::vector<int&> no_such; int x = undeclared;")
    assert not build.configure().returncode and findings(build.report) == []
    assert build.build().returncode


def test_code_that_needs_a_newer_architecture(build):
    build.generator = "Unix Makefiles"  # whose rules for .i and .s files are no steps of the build
    add_to(build, "kernels.cu", "__global__ void sum(int* p) { *p = __reduce_add_sync(~0u, *p); }")
    build.defines["CMAKE_CUDA_ARCHITECTURES"] = "75;86"
    message = stopped_for(build, "compile-failed", "compile", "80 or newer", "CMAKE_CUDA_ARCHITECTURES\n")
    assert "-DCMAKE_CUDA_ARCHITECTURES=86" in message
    build.works_after_the_fix()


def test_code_that_compiles_with_another_installed_toolkit(build):
    older = parts.conda_toolkit()
    build.sandbox.env["PATH"] += f":{older / 'bin'}"
    build.sandbox.register(next(older.glob("targets/*/lib")))
    add_to(build, "kernels.cu", "int rate(cudaDeviceProp p) { return p.clockRate; }")
    stopped_for(build, "compile-failed", "compile", "fails with CUDA 13.0 but compiles with CUDA 12.9")
    build.works_after_the_fix()


def test_code_that_a_step_of_the_build_patches_is_not_stopped(build):
    add_to(build, "kernels.cu", "__global__ void sum(int* p) { *p = __reduce_add_sync(~0u, *p); }")
    add_to(build, "patch.sh", f"sed -i /__reduce_add_sync/d {build.source}/kernels.cu")
    build.append("add_custom_target(patch sh ${CMAKE_SOURCE_DIR}/patch.sh)\nadd_dependencies(kernels patch)")
    build.defines["CMAKE_CUDA_ARCHITECTURES"] = "75"
    assert not build.configure().returncode
    assert findings(build.report) == [("warning", "compile-failed", "compile")]
    build.works()


def test_a_project_that_leaves_its_own_libraries_to_the_library_path(build):
    build.defines["CMAKE_SKIP_RPATH"] = "ON"
    build.sandbox.env["LDFLAGS"] = f"-Wl,-rpath-link,{build.folder}"
    assert not build.configure().returncode and findings(build.report) == []
    build.sandbox.env["LD_LIBRARY_PATH"] = str(build.folder)
    build.works()


def test_an_include_directory_with_the_headers_of_another_c_library(build):
    header = World(build.sandbox.home).path("system/sys/cdefs.h")
    header.write_text("#error of another C library\n")
    build.defines["CUDNN_INCLUDE_DIR"] = header.parents[1]
    build.append("target_include_directories(kernels PRIVATE ${CUDNN_INCLUDE_DIR})")
    stopped_for(build, "compile-failed", "compile", f"-I{header.parents[1]}", "CUDNN_INCLUDE_DIR")


def test_a_temporary_directory_that_is_gone(build):
    build.sandbox.env["TMPDIR"] = str(build.sandbox.home / "gone")
    stopped_for(build, "compile-failed", "compile", "TMPDIR", "does not exist")
    build.works_after_the_fix()


@pytest.mark.parametrize("is_tested_by_cmake", [False, True])
def test_a_broken_launcher(build, is_tested_by_cmake):
    broken = script(build.sandbox.home / "bin/ccache", "echo 'ccache: error: libhiredis is gone' >&2; exit 1")
    build.defines["CMAKE_CUDA_COMPILER_LAUNCHER"] = broken
    if not is_tested_by_cmake:
        build.replace("enable_language(CUDA)", "set(CMAKE_CUDA_COMPILER_WORKS ON)\nenable_language(CUDA)")
    stopped_for(build, "compile-failed", "compile", broken, "CMAKE_CUDA_COMPILER_LAUNCHER")
    build.works_after_the_fix()


def test_a_launcher_whose_error_names_the_source_is_not_taken_for_an_architecture(build):
    error = "for x; do case $x in *.cu) n=${x##*/};; esac; done; echo fatal: no ${n%.cu}.cubin >&2; exit 1"
    broken = script(build.sandbox.home / "bin/sccache", error)
    build.append(f"set_target_properties(kernels PROPERTIES CUDA_COMPILER_LAUNCHER {broken})")
    stopped_for(build, "compile-failed", "compile", f"with the launcher {broken}")


@pytest.mark.parametrize("name", ["ccache", "sccache"])
def test_the_trial_leaves_nothing_behind(build, name):
    home, launcher = build.sandbox.home, parts.compiler_cache(name)
    for directory in "home", "tmp", "out":
        (home / directory).mkdir()
    build.sandbox.env |= {"HOME": str(home / "home"), "TMPDIR": str(home / "tmp")}
    build.sandbox.env.pop("XDG_CACHE_HOME", None)
    build.append(f"""
        set_target_properties(kernels PROPERTIES CUDA_COMPILER_LAUNCHER {launcher})
        target_compile_options(kernels PRIVATE -Xcompiler=-fopt-info-all={home}/out/info)
        target_link_options(kernels PRIVATE -Wl,-Map={home}/out/map)
        target_link_options(app PRIVATE LINKER:-Map,{home}/out/second)
    """)
    assert any(each.startswith(str(launcher)) for each in compiles(build))
    assert build.report["tried"] == ["compile", "link"], build.report["skipped"]
    assert [path for each in ("home", "tmp", "out") for path in (home / each).iterdir()] == []
    running = (path for path in Path("/proc").glob("[0-9]*/exe") if os.path.realpath(path) == str(launcher))
    assert not [path for path in running if bytes(home) in path.with_name("environ").read_bytes()]


def test_a_launcher_of_the_users_own_is_not_run(build):
    launcher = script(build.sandbox.home / "launcher", 'touch "$0.ran"; exec "$@"')
    build.append(f"set_target_properties(kernels PROPERTIES CUDA_COMPILER_LAUNCHER {launcher})")
    passes(build, ["link"])
    assert not launcher.with_suffix(".ran").exists()


@pytest.mark.parametrize("generator", ["Ninja"])
def test_static_kernels_without_pic(build, generator):
    build.generator = generator
    build.replace("add_library(kernels", "add_library(kernels STATIC")
    add_to(build, "kernels.cu", 'void say() { fputs("x", stderr); }')
    stopped_for(build, "link-failed", "link", "kernels is compiled without -fPIC")
    build.works_after_the_fix()


def test_a_library_that_is_called_and_not_linked(build):
    build.replace(" CUDA::cublas", "")
    build.append("target_link_options(kernels PRIVATE -Wl,--no-undefined)")
    stopped_for(build, "link-failed", "link", "kernels.cu needs libcublas.so")
    build.works_after_the_fix()


def test_a_project_that_defines_what_looks_like_cudas_symbols(build):
    enlarge(build)
    build.replace(" CUDA::cublas", "")
    add_to(build, "more7.cu", 'extern "C" int cublasGetProperty(int, int* v) { *v = 13; return 0; }')
    add_to(build, "more7.cu", 'extern "C" int cublasDestroy_v2(void*) { return 0; }')
    add_to(build, "more6.cu", 'extern "C" void cudaOfMyOwn() {}')
    add_to(build, "kernels.cu", 'extern "C" void cudaOfMyOwn(); void use() { cudaOfMyOwn(); }')
    add_to(build, "exports.map", "{ global: *; more5; };")
    build.append(
        "target_link_options(kernels PRIVATE LINKER:-z,defs,--version-script=${CMAKE_SOURCE_DIR}/exports.map)"
    )
    passes(build)
    build.works()


@pytest.mark.parametrize("is_large", [False, True])
def test_link_time_optimization(build, is_large):
    enlarge(build) if is_large else build.append("target_sources(kernels PRIVATE more.cu)")
    add_to(build, "more.cu", "__global__ void second() {}\nvoid launch() { second<<<1, 1>>>(); }")
    build.defines |= {"CMAKE_CUDA_FLAGS": "-Xcompiler=-flto", "CMAKE_SHARED_LINKER_FLAGS": "-flto"}
    stopped_for(build, "link-failed", "link", "-flto", "CMAKE_CUDA_FLAGS")
    build.works_after_the_fix()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_separable_compilation_needs_its_device_link(build, generator):
    build.generator = generator
    build.append("set_property(TARGET kernels PROPERTY CUDA_SEPARABLE_COMPILATION ON)")
    build.append("target_link_options(kernels PRIVATE $<HOST_LINK:LINKER:--no-undefined>)")
    passes(build)
    assert any("-dlink" in each for each in tools_run(build, "-DCUDAGUARD_REHEARSE=always"))
    assert build.report["tried"] == ["compile", "link"]
    shutil.rmtree(build.folder)
    build.replace("CUDA_SEPARABLE_COMPILATION ON", "COMPILE_OPTIONS -rdc=true")
    stopped_for(build, "link-failed", "link", "-rdc=true", "no device link")


def test_a_library_that_is_named_and_never_called(project):
    project.sandbox.after_each_run = lambda done: None
    (project.source / "kernels.cu").write_text('extern "C" int kernels() { return 0; }\n')
    project.replace("CUDA::cudart ", "")
    passes(project)
    project.works()
    # With sources that the trial does not compile, the model's error stands.
    enlarge(project)
    assert "libcublas.so.13" in project.stopped()


def test_a_library_that_needs_a_newer_cxx_library_than_its_program_loads(build):
    gxx = parts.conda_gxx(14)
    world = World(build.source)
    world.path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.22)
        project(p CXX CUDA)
        add_library(kernels SHARED k.cu)
        add_executable(app app.cpp)
        target_link_libraries(app kernels)
        target_link_options(app PRIVATE -Wl,--allow-shlib-undefined)
    """)
    world.path("k.cu").write_text("#include <iostream>\nint engine() { std::cout << 1; return 0; }\n")
    build.defines["CMAKE_CUDA_HOST_COMPILER"] = gxx
    build.sandbox.env["LD_LIBRARY_PATH"] = "/usr/lib/x86_64-linux-gnu"
    # The library's own RPATH leads to the newer one, unless the program has loaded the system's first.
    passes(build)
    build.works()
    add_to(build, "app.cpp", "#include <string>\nstd::string text(99, 'x');")
    assert "GLIBCXX_3.4.32" in build.stopped()
    assert "GLIBCXX_3.4.32" in build.really_fails()[1]


def test_cmake_that_does_not_know_the_standard(build):
    build.sandbox.put_first("PATH", parts.cmake("3.22"))
    build.append("set_target_properties(kernels PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)")
    stopped_for(build, "cmake-too-old", "compile", "3.22", "C++20")
    build.works_after_the_fix()
    for directory in build.folder, build.sandbox.home / "unguarded":
        shutil.rmtree(directory)
    build.defines |= {"CMAKE_CUDA_STANDARD": "20", "CMAKE_CUDA_STANDARD_REQUIRED": "ON"}
    stopped_for(build, "cmake-too-old", "compile", "3.22", "C++20")


def test_a_variable_without_effect_is_not_blamed(build):
    build.append('set_target_properties(kernels PROPERTIES CUDA_ARCHITECTURES "61;86")')
    message = stopped_for(build, "arch-unsupported", "compile", "CMakeLists.txt:")
    assert "CMAKE_CUDA_ARCHITECTURES" not in message


def test_nvcc_tells_what_an_architecture_flag_means(build):
    """-arch=sm_90a also embeds PTX for compute_90, which runs on any newer GPU."""
    build.defines |= {"CMAKE_CUDA_ARCHITECTURES": "OFF", "CUDAGUARD_TARGET_ARCH": "120"}
    build.defines["CMAKE_CUDA_FLAGS"] = "-arch=sm_90a"
    passes(build)
    build.defines["CMAKE_CUDA_FLAGS"] = "-arch=compute_90 -code=sm_90"
    assert "arch-uncovered" in build.stopped()


def test_the_cost_follows_the_distinct_commands(build):
    for number in range(30):
        add_to(build, f"k{number}.cu", f"void k{number}() {{}}")
        build.append(f"add_library(k{number} SHARED k{number}.cu)")
    tools = tools_run(build)
    assert len([each for each in tools if "trial.d" in each]) == 2
    assert len([each for each in tools if "--no-demangle" in each]) <= 5
