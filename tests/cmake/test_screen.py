"""A healthy build is judged from its one configure.

support/project.py also holds the screen to the rehearsal in every other CMake test.
"""

import pytest
from screening.compare import Bench, tally
from support import parts
from support.project import MODULE
from support.sandbox import findings
from support.world import World

IN_A_SUBFOLDER = """
find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)
add_custom_command(OUTPUT made.cpp COMMAND touch made.cpp)
add_library(backend SHARED ../kernels.cu made.cpp)
target_link_libraries(backend PRIVATE CUDA::cublas CUDA::cuda_driver Threads::Threads)
target_compile_options(backend PRIVATE "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<VERSION_LESS:1,2>>:-lineinfo>")
target_include_directories(backend PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
"""


@pytest.mark.parametrize(("cmake", "generator"), [("4", "Ninja Multi-Config"), ("3.22", "Unix Makefiles")])
@pytest.mark.usefixtures("driver")
def test_a_healthy_project_runs_once(healthy, cmake, generator):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    healthy.generator = generator
    healthy.replace("find_package", "add_subdirectory(sub)\nfind_package")
    World(healthy.source).path("sub/CMakeLists.txt").write_text("enable_language(CUDA)" + IN_A_SUBFOLDER)
    healthy.append("target_link_libraries(app PRIVATE backend)\nfile(LOCK ${CMAKE_BINARY_DIR}/held)")
    runs = healthy.counts_configures()
    assert (
        "no problems found in this build (tried compile and link; checked load, install and the"
        in healthy.configure().stdout
    )
    assert (healthy.reconfigure().stderr, runs()) == ("", 2)
    healthy.works()


def test_a_toolkit_that_only_cmakes_runpath_leads_to(project, toolkit):
    """As conda's, whose libraries are named by links outside the folder that nvcc knows."""
    for library in toolkit.glob("lib64/lib*.so*"):
        World(project.sandbox.home).path(f"prefix/lib/{library.name}").symlink_to(library)
    for name in "cudart", "cublas":
        project.defines[f"CUDA_{name}_LIBRARY"] = project.sandbox.home / f"prefix/lib/lib{name}.so"
    runs = project.counts_configures()
    assert ("; checked load; skipped install)" in project.configure().stdout, runs()) == (
        True,
        1,
    )
    assert [each["code"] for each in project.report["skipped"]] == ["install"]
    project.works()
    assert project.reconfigure("-DCMAKE_SKIP_BUILD_RPATH=ON").returncode


def test_a_project_that_appends_to_a_source_builds(healthy):
    healthy.append('file(APPEND ${CMAKE_SOURCE_DIR}/engine.cpp "int once() { return 1; }")')
    assert "no problems found" in healthy.configure().stdout
    healthy.works()


def test_asking_about_a_source_does_not_move_it(healthy):
    healthy.append("""
file(GENERATE OUTPUT ${CMAKE_SOURCE_DIR}/in_source.cpp CONTENT "")
file(GENERATE OUTPUT in_build.cpp CONTENT "")
target_sources(app PRIVATE in_build.cpp)
add_library(more in_source.cpp)""")
    assert healthy.configure().returncode == 0
    healthy.works()


@pytest.mark.parametrize(
    "hidden",
    [
        "add_library(hidden SHARED IMPORTED)\nset_property(TARGET hidden PROPERTY IMPORTED_LOCATION @)\n"
        "target_link_libraries(tool hidden)",
        'target_link_libraries(tool "$<$<VERSION_LESS:1,2>:@>")',
        "add_custom_command(OUTPUT made.o COMMAND touch made.o)\ntarget_sources(tool PRIVATE made.o)",
    ],
    ids=["imported target", "expression", "object file"],
)
def test_what_cannot_be_read_is_rehearsed(healthy, toolkit, hidden):
    lists = "add_executable(tool ../app.cpp)\n" + hidden.replace("@", f"{toolkit}/lib64/libcudart.so")
    World(healthy.source).path("sub/CMakeLists.txt").write_text(lists)
    healthy.append("add_subdirectory(sub)")
    runs = healthy.counts_configures()
    assert ("no problems found" in healthy.configure().stdout, runs()) == (True, 2)
    done = healthy.reconfigure("-DCUDAGUARD_REHEARSE=never")
    assert (done.returncode, runs(), healthy.report["checked"]) == (0, 3, [])
    assert (
        findings(healthy.report) == [("warning", "not-checked", "link")]
        and "rehearse is set to never" in done.stderr
    )


@pytest.mark.parametrize("armed", ["first", "last"])
@pytest.mark.parametrize("flag", ["-gencode=arch=compute_61,code=sm_61", "${FLAGS}"])
def test_an_architecture_that_an_included_file_adds(healthy, flag, armed):
    path = World(healthy.source).path("tools/deep/flags.txt" if armed == "first" else "cmake/flags.cmake")
    path.write_text(f"set(FLAGS -arch=sm_61)\nadd_definitions({flag})")
    (healthy.source / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(p CUDA)\ninclude({path})\n"
        f"add_library(kernels STATIC kernels.cu)\ninclude({MODULE})\n"
    )
    assert "error[arch-unsupported]" in healthy.configure(guard=armed == "first").stderr


def test_never_says_nothing_of_targets_that_the_project_does_not_have(project, toolkit):
    project.append("target_link_libraries(app PRIVATE $<TARGET_PROPERTY:app,EXTRA>)")
    done = project.configure("-DCUDAGUARD_REHEARSE=never")
    assert (findings(project.report), project.report["fix"]) == ([("warning", "not-checked", "link")], None)
    assert "a typical CUDA program" not in done.stderr and "a typical CUDA library" not in done.stderr


def test_always_rehearses_and_the_projects_files_stand_as_after_two_configures(healthy):
    runs = healthy.counts_configures()
    healthy.append('file(APPEND ${CMAKE_BINARY_DIR}/appended "x")')
    (healthy.source / "pyproject.toml").write_text('[tool.cudaguard]\nrehearse = "always"\n')
    assert "no problems found" in healthy.configure().stdout
    assert (runs(), (healthy.folder / "appended").read_text()) == (2, "xx")


def test_never_only_warns_of_a_doomed_build_and_its_fix_works(project):
    project.replace("find_package", "set(CMAKE_SHARED_LINKER_FLAGS -Wl,-O1)\nfind_package")
    runs = project.counts_configures()
    assert (project.configure("-DCUDAGUARD_REHEARSE=never").returncode, runs()) == (0, 1)
    assert findings(project.report) == [
        ("warning", "library-unreachable", "link"),
        ("warning", "not-checked", "link"),
    ]
    assert project.build().returncode
    project.works_after_the_fix()


@pytest.mark.parametrize("mode", ["WARN", "REPAIR"])
def test_a_build_that_goes_on_runs_twice_at_most(project, mode):
    runs = project.counts_configures()
    assert (project.configure(f"-DCUDAGUARD_MODE={mode}").returncode, runs()) == (0, 2)
    assert project.report["fix"] or project.report["repairs"]


@pytest.mark.parametrize(
    ("cmake", "generator", "first"), [("4", "Ninja", 0), ("3.22", "Unix Makefiles", 1000)]
)
def test_generated_projects(tmp_path, toolkit, cmake, generator, first):
    outcomes = tally(Bench(tmp_path, toolkit, cmake, generator), range(first, first + 25))
    assert outcomes["wrongly cleared"] == []
    assert len(outcomes["cleared"]) >= 4 and len(outcomes["faulty"]) >= 4, outcomes
