"""A guarded folder equals one configured once without the guard, and a failing guard blocks nobody."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest
from support import parts
from support.project import MODULE, assert_same_folder, snapshot
from support.sandbox import findings
from support.world import script

# Each line comes out differently on a second configure, or is hard to pass on to one.
AWKWARD = r"""
set(odd "a;b ]] ]=] \"c\" \\ \${d}" CACHE STRING "")
file(WRITE ${CMAKE_BINARY_DIR}/made/header.h "${odd} ${CMAKE_BINARY_DIR} $ENV{LEAKED} ${late}")
file(APPEND ${CMAKE_BINARY_DIR}/appended.txt "once")
set(late "cached" CACHE STRING "")
set(ENV{LEAKED} yes)
install(TARGETS app)
"""


def with_fetch_content(project):
    """From an archive, and patched: a second patch would add a second line."""
    (project.sandbox.home / "dependency").mkdir()
    (project.sandbox.home / "dependency/CMakeLists.txt").write_text("add_library(dependency INTERFACE)\n")
    archive = shutil.make_archive(
        project.sandbox.home / "fetched", "tar", project.sandbox.home / "dependency"
    )
    patch = script(project.sandbox.home / "patch", "echo '# patched' >>CMakeLists.txt")
    project.append(f"""include(FetchContent)
FetchContent_Declare(dependency URL {archive} PATCH_COMMAND {patch})
FetchContent_MakeAvailable(dependency)""")
    return []


def with_a_preset(project):
    preset = {"name": "gpu", "cacheVariables": {"FROM_PRESET": "1"}, "environment": {"LEAKED": "preset"}}
    preset |= {"generator": project.generator, "binaryDir": str(project.folder)}
    (project.source / "CMakePresets.json").write_text(
        json.dumps({"version": 3, "configurePresets": [preset]})
    )
    project.append("target_compile_definitions(app PRIVATE P=${FROM_PRESET})")
    return ["--preset", "gpu"]


def with_a_toolchain_file(project):
    (project.source / "toolchain.cmake").write_text(
        'set(CMAKE_CXX_COMPILER g++)\nset(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-O1)\nset(X 1 CACHE STRING "")\n'
    )
    return ["-DCMAKE_TOOLCHAIN_FILE=toolchain.cmake"]


def with_a_guarded_subproject(project):
    (project.source / "sub").mkdir()
    (project.source / "sub/CMakeLists.txt").write_text(
        f"project(sub CXX)\nif(CMAKE_PROJECT_INCLUDE_BEFORE)\n  include({MODULE})\nendif()\n"
        "add_executable(second ../app.cpp)\ntarget_link_libraries(second engine)\n"
    )
    project.append("add_subdirectory(sub)")
    return []


@pytest.mark.parametrize(
    ("arrange", "generator", "cmake"),
    [
        (with_fetch_content, "Ninja", "4"),
        (with_fetch_content, "Unix Makefiles", "3.22"),
        (with_a_preset, "Ninja", "3.22"),
        (with_a_toolchain_file, "Unix Makefiles", "4"),
        (with_a_guarded_subproject, "Ninja Multi-Config", "4"),
    ],
)
def test_a_guarded_folder_equals_an_unguarded_one(healthy, arrange, generator, cmake):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    healthy.generator = generator
    healthy.append(AWKWARD)
    arguments = arrange(healthy)
    assert healthy.configure(*arguments, guard=False).returncode == 0
    plain = snapshot(healthy)
    shutil.rmtree(healthy.folder)
    done = healthy.configure(*arguments)
    assert done.stdout.count("CudaGuard: no problems found") == 1 and "link" in healthy.report["checked"]
    assert_same_folder(snapshot(healthy), plain)


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
def test_a_build_that_regenerates_is_judged_once_and_goes_on(healthy, generator):
    healthy.generator = generator
    assert healthy.configure().returncode == 0
    assert "CudaGuard" not in healthy.build().stdout
    healthy.append("target_compile_definitions(app PRIVATE CHANGED)")
    rebuilt = healthy.build()
    assert rebuilt.returncode == 0 and rebuilt.stdout.count("CudaGuard: no problems found") == 1
    assert "app.cpp.o" in rebuilt.stdout and "kernels.cu.o" not in rebuilt.stdout
    again = healthy.build().stdout
    assert "CudaGuard" not in again and "Building" not in again and "Linking" not in again
    healthy.works()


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


@pytest.mark.parametrize("in_source", [False, True])
def test_what_others_write_during_a_rehearsal_stays(project, in_source):
    project.folder = project.source if in_source else project.folder
    project.folder.mkdir(exist_ok=True)
    results, is_over, rows = project.folder / "results.csv", threading.Event(), []

    def append():
        with open(results, "a", buffering=1) as file:
            while not is_over.wait(0.005):
                rows.append(file.write("row\n"))

    writer = threading.Thread(target=append)
    writer.start()
    try:
        project.stopped()
    finally:
        is_over.set()
        writer.join()
    assert len(results.read_text().splitlines()) == len(rows)


def test_a_fault_is_reported_when_its_fix_takes_too_long_to_rehearse(project):
    project.append("if(CMAKE_SHARED_LINKER_FLAGS)\nexecute_process(COMMAND sleep 900)\nendif()")
    project.defines["CUDAGUARD_TIME_LIMIT"] = "12"
    assert "error[library-unreachable]" in project.stopped()
    assert "rpath" not in (project.folder / "CMakeCache.txt").read_text()
    project.works_after_the_fix()


def test_the_screens_findings_are_warnings_when_the_rehearsal_takes_too_long(project):
    project.append("if(SEEN)\nexecute_process(COMMAND sleep 900)\nendif()\nset(SEEN 1 CACHE INTERNAL '')")
    done = project.configure("-DCUDAGUARD_TIME_LIMIT=8")
    assert (
        done.returncode == 0
        and "warning[library-unreachable]" in done.stderr
        and "cudaguard timed out after 8 s" in done.stderr
    )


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
    assert sorted(os.listdir(project.folder)) == [".cmake", "CMakeFiles", "cmake_install.cmake"]


@pytest.mark.parametrize("hangs", ["the interpreter", "the rehearsal"])
def test_a_hang_gives_not_checked_and_the_build_goes_on(healthy, hangs):
    if hangs == "the interpreter":
        healthy.sandbox.env["CUDAGUARD_PYTHON"] = str(script(healthy.sandbox.home / "python", "sleep 900"))
    else:
        healthy.append("if(SEEN)\nexecute_process(COMMAND sleep 900)\nendif()\nset(SEEN 1 CACHE INTERNAL '')")
    done = healthy.configure("-DCUDAGUARD_TIME_LIMIT=2", "-DCUDAGUARD_REHEARSE=always")
    assert done.returncode == 0 and findings(healthy.report) == [("warning", "not-checked", "link")]
    assert (
        "did not finish in 4 s" if hangs == "the interpreter" else "cudaguard timed out after 2 s"
    ) in done.stderr
    healthy.works()


def test_a_time_limit_that_is_no_number_is_refused(healthy):
    done = healthy.configure("-DCUDAGUARD_TIME_LIMIT=soon")
    assert done.returncode and "invalid value 'soon'; expected seconds" in done.stderr
