"""What a configure cannot judge is listed as skipped, and stops it under `required`."""

import pytest
from support import parts
from support.project import rewrite
from support.sandbox import findings, skipped
from support.world import fake_driver, script

from cudaguard_build import catalog

APP = "add_executable(app main.cpp)\n"
LINKS_CUDART = "find_package(CUDAToolkit REQUIRED)\ntarget_link_libraries(app CUDA::cudart)\n"
# Each asks for an architecture that CUDA 13 has dropped, so the build really fails. @ is the toolkit.
HIDDEN = {
    "a script": (
        "add_custom_command(OUTPUT k.o COMMAND ${CMAKE_SOURCE_DIR}/compile k.o DEPENDS k.cu)\n"
        f"add_executable(app main.cpp k.o)\n{LINKS_CUDART}",
        "k.cu",
    ),
    "a script that is given nvcc": (
        f"{APP}{LINKS_CUDART}include(cmake/Kernels.cmake)\nadd_ptx(k)\n",
        "k.cu",
    ),
    "a launcher that keeps nvcc's answer to itself": (
        "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CMAKE_SOURCE_DIR}/launch)\n"
        "find_package(CUDAToolkit REQUIRED)\nadd_library(core STATIC main.cpp)\n"
        "target_compile_options(core PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-arch=sm_61>)\n",
        "core",
    ),
}
ADD_PTX = """
function(add_ptx name)
  add_custom_command(OUTPUT ${name}.ptx
    COMMAND timeout 60 ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=sm_61 ${CMAKE_SOURCE_DIR}/${name}.cu)
  add_custom_target(${name} ALL DEPENDS ${name}.ptx)
endfunction()
"""


def test_a_healthy_build_gets_one_line_that_says_what_it_covers(healthy):
    done = healthy.configure(
        "-DCUDAGUARD_REQUIRED=ON", "-DCUDAGUARD_TARGET_ARCH=86", "-DCUDAGUARD_TARGET_DRIVER=580"
    )
    covered = "tried compile and link; checked load, install, target-driver and target-arch"
    lines = [line for line in done.stdout.splitlines() if "CudaGuard" in line]
    assert lines == [f"-- CudaGuard: no problems found in this build ({covered})"]
    judged = {(row["stage"], name) for row in healthy.report["coverage"] for name in row["names"]}
    assert {("compile", "kernels"), ("link", "engine"), ("load", "kernels"), ("load", "app")} <= judged
    assert (healthy.report["outcome"], healthy.report["skipped"]) == ("passed", [])


@pytest.mark.parametrize(
    ("way", "generator"),
    [
        ("a script", "Ninja"),
        ("a script that is given nvcc", "Ninja"),
        ("a launcher that keeps nvcc's answer to itself", "Unix Makefiles"),
    ],
)
def test_a_compile_that_cannot_be_read(healthy, toolkit, way, generator):
    lists, name = HIDDEN[way]
    world, healthy.generator = rewrite(healthy, lists.replace("@", str(toolkit))), generator
    world.path("cmake/Kernels.cmake").write_text(ADD_PTX)
    script(world.path("compile"), f'exec {toolkit}/bin/nvcc -arch=sm_61 -c {world.root}/k.cu -o "$1"')
    nvcc = f"{toolkit}/bin/nvcc -forward-unknown-to-host-compiler"
    script(world.path("launch"), f'shift; exec env -u NVCC_APPEND_FLAGS {nvcc} -x cu "$@"')
    done = healthy.configure("-DCUDAGUARD_EXPECT_CUDA=ON")
    assert done.returncode == 0 and f"skipped compile of {name})" in done.stdout, done.stdout + done.stderr
    assert "no problems found" not in done.stdout
    for report in healthy.report, healthy.sandbox.probe("--build-dir", healthy.folder):
        assert (report["outcome"], skipped(report), findings(report)) == (
            "not checked",
            [("compile", name)],
            [],
        )
        assert "compile" not in report["checked"]
    built = healthy.build()
    assert "Unsupported gpu architecture" in built.stdout + built.stderr
    assert healthy.reconfigure("-DCUDAGUARD_REQUIRED=ON").returncode
    assert findings(healthy.report) == [("error", "not-checked", "compile")]


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
def test_a_custom_command_that_only_writes_or_reads_a_cuda_source(healthy, generator):
    healthy.generator = generator
    healthy.append("""
add_custom_command(OUTPUT made.cu COMMAND touch made.cu)
add_custom_target(count ALL COMMAND wc ${CMAKE_SOURCE_DIR}/kernels.cu)
set_property(TARGET kernels PROPERTY CUDA_SEPARABLE_COMPILATION ON)
target_sources(kernels PRIVATE made.cu)""")
    assert "no problems found" in healthy.configure("-DCUDAGUARD_REQUIRED=ON").stdout


@pytest.mark.parametrize("generator", ["Ninja"])
def test_a_mention_of_nvcc_that_compiles_nothing(healthy, generator):
    healthy.generator, healthy.folder = generator, healthy.sandbox.home / "nvcc-release"
    healthy.append("add_custom_target(version COMMAND ${CMAKE_CUDA_COMPILER} --version)")
    assert "no problems found" in healthy.configure("-DCUDAGUARD_REQUIRED=ON").stdout


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
def test_a_superbuild(healthy, generator):
    adding = "ExternalProject_Add({} SOURCE_DIR ${{CMAKE_SOURCE_DIR}} CMAKE_ARGS -DGGML_CUDA={})\n"
    rewrite(healthy, f"include(ExternalProject)\n{adding.format('cpu', 'OFF')}")
    healthy.generator, runs = generator, healthy.counts_configures()
    assert "CudaGuard" not in healthy.configure().stdout
    healthy.append(adding.format("gpu", "ON"))
    assert ("nothing could be checked" in healthy.reconfigure().stdout, runs()) == (True, 2)
    expected = [(stage, "gpu") for stage in ("compile", "link", "load")]
    assert skipped(healthy.report) == expected
    (healthy.folder / ".cmake/CudaGuard/declared").unlink()  # as in a folder that was never guarded
    assert skipped(healthy.sandbox.probe("--build-dir", healthy.folder)) == expected


@pytest.mark.parametrize("is_found", [True, False])
def test_a_shared_library_that_no_program_loads(project, toolkit, is_found):
    project.replace("add_executable(app app.cpp)", "")
    project.replace("target_link_libraries(app PRIVATE engine)", "")
    if is_found:
        project.sandbox.register(toolkit / "lib64")
    done = project.configure()
    assert done.returncode == 0 and ("no problems found" in done.stdout) == is_found
    assert (("load", "engine") in skipped(project.report)) != is_found
    assert project.build().returncode == 0
    assert ("not found" in project.sandbox.ok("ldd", "build/libengine.so").stdout) != is_found
    assert bool(project.reconfigure("-DCUDAGUARD_REQUIRED=ON").returncode) != is_found
    assert project.reconfigure("-DCUDAGUARD_RUNTIME=elsewhere").returncode == 0


def test_no_fault_found_does_not_stand_beside_a_predicted_failure(project):
    done = project.configure(
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined", "-DCUDAGUARD_RUNTIME=elsewhere"
    )
    assert done.returncode == 0 and "but the note library-unreachable predicts a later failure" in done.stdout
    assert project.really_fails()[0] == "load"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (
            "add_library(other kernels.cu)\nset_property(TARGET other PROPERTY CUDA_ARCHITECTURES 90-real)",
            "other has no architecture for 86",
        ),
    ],
)
def test_a_target_arch_that_cannot_be_applied(healthy, change, why):
    healthy.append(change)
    assert "skipped target-arch" in healthy.configure("-DCUDAGUARD_TARGET_ARCH=86").stdout
    assert why in healthy.reconfigure("-DCUDAGUARD_REQUIRED=ON").stderr and healthy.report["failed"]


def test_a_target_arch_is_held_against_nvccs_default(healthy):
    healthy.append("set_property(TARGET kernels PROPERTY CUDA_ARCHITECTURES OFF)")
    healthy.defines["CUDAGUARD_TARGET_ARCH"] = "70"
    assert "error[arch-uncovered]" in healthy.stopped()


def test_this_machines_driver_is_named_among_what_was_checked(healthy):
    healthy.sandbox.register(fake_driver(healthy.sandbox.home / "driver"))
    assert "; checked load, install and the driver)" in healthy.configure().stdout


@pytest.mark.parametrize(
    "lists",
    [
        "target_link_libraries(app @)",
        "target_link_libraries(app $<$<BOOL:1>:@>)",
        "add_library(jit INTERFACE)\ntarget_link_libraries(jit INTERFACE @)\ntarget_link_libraries(app jit)",
        "add_library(My::jit SHARED IMPORTED)\nset_property(TARGET My::jit PROPERTY IMPORTED_LOCATION @)\n"
        "target_link_libraries(app My::jit)",
    ],
    ids=["path", "expression", "interface", "imported"],
)
def test_a_project_that_links_only_nvjitlink_is_guarded(project, lists):
    library = parts.nvjitlink12(4) / "libnvJitLink.so.12"
    world = rewrite(project, f"set(CMAKE_SKIP_RPATH ON)\n{APP}{lists.replace('@', str(library))}")
    call = "int main() { int major, minor; return nvJitLinkVersion(&major, &minor); }"
    world.path("main.cpp").write_text(f'extern "C" int nvJitLinkVersion(int*, int*);\n{call}')
    project.defines = {}
    assert "libnvJitLink.so.12" in project.stopped()
    assert project.really_fails()[0] == "load"


def test_the_module_knows_each_library_of_the_catalog(sandbox):
    names = [f"{each.stem}{'_part' * each.has_parts}" for each in catalog.LIBRARIES]
    items = [
        form.format(name) for name in names for form in ("{}", "-l{}", "/x/lib{}.so.1", "/x/lib{}_static.a")
    ]
    others = ["curl", "-lcups", "/cuda/libz.so", "mycuda", "cuda_helpers"]
    (sandbox.home / "ask.cmake").write_text(f"""
cmake_minimum_required(VERSION 3.22)
include({parts.CHECKOUT}/cmake/CudaGuard.cmake)
foreach(item {" ".join([*items, *others])})
  _cudaguard_names_a_cuda_library(${{item}} found)
  if(found)
    message(${{item}})
  endif()
endforeach()
""")
    assert sandbox.ok("cmake", "-P", "ask.cmake").stderr.split() == items


def test_a_project_that_enables_cuda_and_then_does_without(healthy):
    rewrite(healthy, "enable_language(CUDA)\nadd_library(only STATIC main.cpp)")
    healthy.defines["CUDAGUARD_EXPECT_CUDA"] = "ON"
    assert "error[cuda-absent]" in healthy.stopped()
