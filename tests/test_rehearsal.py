"""The hazards of configuring twice, and of pasting a fix into a folder that has a cache."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from support.project import MODULE
from support.sandbox import findings


def snapshot(folder):
    """All that decides what is built, without the guard's own traces."""
    names = "build.ninja", "CMakeFiles/rules.ninja", "cmake_install.cmake", "CMakeCache.txt", "made.txt"
    return {name: (folder / name).read_text() for name in names}, sorted(os.listdir(folder))


def test_a_guarded_folder_equals_a_plain_one(healthy):
    (healthy.source / "dependency").mkdir()
    (healthy.source / "dependency/CMakeLists.txt").write_text("add_library(dependency INTERFACE)")
    healthy.append("""
set(odd "a;b ]] ]=] \\"c\\" \\\\ \\${d}" CACHE STRING "")
file(WRITE ${CMAKE_BINARY_DIR}/made.txt "${odd} ${CMAKE_BINARY_DIR} $ENV{LEAKED}")
set(ENV{LEAKED} yes)
include(FetchContent)
FetchContent_Declare(dependency SOURCE_DIR ${CMAKE_SOURCE_DIR}/dependency)
FetchContent_MakeAvailable(dependency)
install(TARGETS app)
""")
    healthy.sandbox.env["CUDAGUARD_MODE"] = "OFF"
    assert healthy.configure().returncode == 0
    plain, sources = snapshot(healthy.folder), sorted(healthy.source.rglob("*"))
    shutil.rmtree(healthy.folder)
    del healthy.sandbox.env["CUDAGUARD_MODE"]
    assert healthy.configure().returncode == 0
    assert "link" in healthy.report["checked"]
    (healthy.folder / "cudaguard-report.json").unlink()
    assert snapshot(healthy.folder) == plain
    assert sorted(healthy.source.rglob("*")) == sources


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_stopped_folder_stays_stopped(healthy, generator):
    healthy.generator = generator
    registered, healthy.sandbox.listed, healthy.sandbox.cached = healthy.sandbox.listed, [], []
    healthy.stopped()
    assert healthy.build().returncode and not list(healthy.folder.rglob("kernels.cu.o"))
    healthy.sandbox.register(registered[0])
    assert healthy.reconfigure().returncode == 0
    healthy.sandbox.listed, healthy.sandbox.cached = [], []
    assert healthy.reconfigure().returncode
    built = healthy.build()
    assert "error[library-unreachable]" in built.stdout + built.stderr
    assert built.returncode and not list(healthy.folder.rglob("kernels.cu.o"))


def test_a_tried_fix_leaves_no_trace(project):
    project.append('file(WRITE ${CMAKE_BINARY_DIR}/made.txt "${CMAKE_SHARED_LINKER_FLAGS}")')
    query = project.folder / ".cmake/api/v1/query/client-ide"
    query.mkdir(parents=True)
    (query / "codemodel-v2").touch()
    project.stopped()
    assert project.report["fix"]
    assert (project.folder / "made.txt").read_text() == ""
    assert "rpath," not in (project.folder / "CMakeCache.txt").read_text()
    assert os.listdir(query.parent) == ["client-ide"]


def test_a_project_that_changes_on_a_second_configure_is_never_stopped(project):
    project.replace('set(BUILD_SHARED_LIBS ON CACHE BOOL "")', "")
    project.append('option(BUILD_SHARED_LIBS "" ON)')
    done = project.configure()
    assert done.returncode == 0 and "changes on a second configure" in done.stderr
    assert project.report["checked"] == []
    project.works()


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("file(LOCK ${CMAKE_BINARY_DIR}/held)", "holds a file lock"),
        ('if(SEEN)\nmessage(FATAL_ERROR "only once")\nendif()\nset(SEEN 1 CACHE INTERNAL "")', "only once"),
    ],
)
def test_without_a_rehearsal_the_cached_toolkit_is_judged(project, obstacle, reason):
    project.append(obstacle)
    done = project.configure()
    assert done.returncode == 0 and reason in done.stderr
    assert findings(project.report) == [
        ("warning", "library-unreachable", "link"),
        ("warning", "not-checked", "link"),
    ]
    assert [each["code"] for each in project.report["skipped"]] == ["link", "load"]
    assert project.report["fix"]["verified"] == []
    assert "undefined reference" in project.build().stdout


def test_the_projects_own_deferred_calls_go_first(project, toolkit):
    project.append(f"""
function(late)
  cmake_language(DEFER CALL set_property TARGET kernels PROPERTY BUILD_RPATH {toolkit}/lib64)
endfunction()
cmake_language(DEFER CALL late)
""")
    assert (project.configure().returncode, findings(project.report)) == (0, [])
    project.works()


def test_a_variable_that_the_project_leaks_does_not_reach_the_build(project, toolkit):
    project.append(f"set(ENV{{LD_LIBRARY_PATH}} {toolkit}/lib64)")
    project.sandbox.env["ACCESS_TOKEN"] = "hunter2-secret"
    project.stopped()
    assert subprocess.run(["grep", "-rq", "hunter2-secret", project.folder]).returncode == 1
    assert project.really_fails()[0] == "link"


@pytest.mark.parametrize("build_type", ["Release", ""])
def test_a_project_that_overwrites_the_linker_flags(project, build_type):
    project.replace("find_package", "set(CMAKE_SHARED_LINKER_FLAGS -Wl,-O1)\nfind_package")
    project.defines["CMAKE_BUILD_TYPE"] = build_type
    project.stopped()
    assert "CMAKE_SHARED_LINKER_FLAGS" not in project.report["fix"]["defines"]
    project.works_after_the_fix()


def test_a_fix_under_a_preset_outlasts_the_next_use_of_it(project):
    variables = {name: str(value) for name, value in project.defines.items()}
    base = {
        "name": "base",
        "hidden": True,
        "cacheVariables": {**variables, "CMAKE_SHARED_LINKER_FLAGS": "-s"},
    }
    preset = {"name": "gpu", "inherits": "base", "generator": "Ninja", "binaryDir": str(project.folder)}
    preset["environment"] = {"FROM_PRESET": "1"}
    (project.source / "CMakePresets.json").write_text(
        json.dumps({"version": 3, "configurePresets": [base, preset]})
    )
    project.append('if(NOT DEFINED ENV{FROM_PRESET})\nmessage(FATAL_ERROR "use the preset")\nendif()')
    command = ["cmake", "-S", project.source, "--preset", "gpu", f"-DCMAKE_PROJECT_INCLUDE_BEFORE={MODULE}"]
    assert project.sandbox.run(*command).returncode
    assert project.report["fix"]["shell"].startswith("cmake --preset gpu ")
    project.sandbox.paste(project.report["fix"])
    project.sandbox.ok(*command)
    project.works()


def test_paths_with_spaces_and_commas(project, toolkit):
    odd = project.sandbox.home / "my cuda,13"
    shutil.copytree(toolkit / "lib64", odd, symlinks=True)
    project.replace("CUDA::cudart CUDA::cublas", f'"{odd}/libcudart.so" "{odd}/libcublas.so"')
    project.append("set_property(TARGET kernels PROPERTY SKIP_BUILD_RPATH ON)")
    project.folder = project.sandbox.home / "build é"
    assert str(odd) in project.stopped()
    project.works_after_the_fix()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_rehearsal_restores_the_folder(project, number):
    project.append("""
if(CMAKE_SHARED_LINKER_FLAGS)
  file(TOUCH ${CMAKE_SOURCE_DIR}/trying)
  execute_process(COMMAND sleep 60)
endif()
""")
    command = project.sandbox.command(*project.arguments())
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, start_new_session=True, stdout=subprocess.DEVNULL, preexec_fn=restore
    ) as cmake:
        while not (project.source / "trying").exists():
            assert cmake.poll() is None
            time.sleep(0.05)
        os.killpg(cmake.pid, number)
    deadline = time.monotonic() + 60
    while (project.folder / "CMakeFiles/CudaGuard").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert sorted(os.listdir(project.folder)) == ["CMakeFiles", "cmake_install.cmake"]
