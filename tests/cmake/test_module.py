"""How the CMake module is armed and set, and how it fails."""

import os
import sys

import pytest
from support import parts
from support.project import MODULE
from support.sandbox import findings


@pytest.mark.parametrize("way", ["before project", "after project", "find_package", "twice, in a subfolder"])
def test_each_way_of_arming(project, way):
    project.defines |= {"CMAKE_MODULE_PATH": MODULE.parent, "CudaGuard_DIR": MODULE.parent}
    if way == "before project":
        project.replace("project(", "include(CudaGuard)\nproject(")
    elif way == "twice, in a subfolder":
        (project.source / "sub").mkdir()
        (project.source / "sub/CMakeLists.txt").write_text("include(CudaGuard)\ninclude(CudaGuard)\n")
        project.append("add_subdirectory(sub)")
    else:
        project.append("find_package(CudaGuard REQUIRED)" if way == "find_package" else "include(CudaGuard)")
    done = project.configure(guard=False)
    assert done.returncode and done.stderr.count("error[library-unreachable]") == 1


def test_a_project_without_cuda_sees_no_change(project):
    (project.source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(p CXX)\nadd_library(cuda engine.cpp)\n"
        "add_executable(app app.cpp)\ntarget_link_libraries(app cuda)\n"
        "file(APPEND ${CMAKE_SOURCE_DIR}/runs x)\n"
    )
    project.defines = {}
    project.sandbox.env["CUDAGUARD_PYTHON"] = "/nowhere"
    done = project.configure()
    assert (done.returncode, done.stderr) == (0, "") and "CudaGuard" not in done.stdout
    assert (project.source / "runs").read_text() == "x"
    assert not (project.folder / "cudaguard-report.json").exists()


def test_settings_and_their_ranking(project):
    def outcome(*arguments):
        done = project.reconfigure(*arguments)
        return bool(done.returncode), "[library-unreachable]" in done.stderr

    project.stopped()
    (project.source / "pyproject.toml").write_text('[tool.cudaguard]\nmode = "WARN"\n')
    assert outcome() == (False, True)
    project.sandbox.env["CUDAGUARD_MODE"] = "ERROR"
    assert outcome() == (True, True)
    assert outcome("-DCUDAGUARD_MODE=off") == (False, False)
    assert not (project.folder / "cudaguard-report.json").exists()
    assert outcome("-UCUDAGUARD_MODE", "-DCUDAGUARD_IGNORE=older-minor;library-unreachable") == (False, False)
    refused = project.reconfigure("-DCUDAGUARD_MODE=WRAN")
    assert refused.returncode and "did you mean 'WARN'?" in refused.stderr


def test_a_result_that_runs_elsewhere_is_stopped_only_for_its_link(project):
    project.sandbox.env["CIBUILDWHEEL"] = "1"
    project.stopped()
    assert project.reconfigure("-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined").returncode == 0
    assert ("note", "library-unreachable", "load") in findings(project.report, "note")
    assert project.build().returncode == 0
    assert project.reconfigure("-DCUDAGUARD_RUNTIME=here").returncode


@pytest.mark.parametrize("fault", ["no Python", "crash"])
def test_its_own_failure_blocks_nobody_unless_required(project, fault):
    python = project.sandbox.home / "python"
    if fault == "crash":
        python.write_text("#!/bin/sh\necho 'a \"bad\" \\ thing' >&2; kill -SEGV $$\n")
        python.chmod(0o755)
    project.sandbox.env["CUDAGUARD_PYTHON"] = str(python)
    done = project.configure()
    assert done.returncode == 0 and "warning[not-checked]" in done.stderr
    assert project.report.keys() == project.sandbox.probe().keys()
    assert (project.report["checked"], findings(project.report)) == ([], [("warning", "not-checked", "link")])
    assert project.reconfigure("-DCUDAGUARD_REQUIRED=ON").returncode
    assert findings(project.report) == [("error", "not-checked", "link")]


def test_in_a_checkout_it_takes_python_from_path(project):
    del project.sandbox.env["CUDAGUARD_PYTHON"]
    project.sandbox.put_first("PATH", os.path.dirname(sys.executable))
    project.stopped()


def test_it_runs_under_condas_python(project):
    project.sandbox.env["CUDAGUARD_PYTHON"] = str(parts.conda_python())
    assert "error[library-unreachable]" in project.stopped() and project.report["fix"]


def test_a_cuda_project_that_links_nothing_still_gets_a_report(project):
    (project.source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(p CUDA)\nadd_library(kernels STATIC kernels.cu)\n"
    )
    assert "CudaGuard: no problems found" in project.configure().stdout
    assert project.report["checked"] == ["compile"]
