"""A build folder still regenerates and builds once the guard is gone."""

import shutil

import pytest
from support import parts
from support.sandbox import findings


@pytest.fixture
def guard(sandbox):
    """A checkout of its own, to delete. Returns the folder of the module."""
    for name in "cmake", "src":
        shutil.copytree(parts.CHECKOUT / name, sandbox.home / "guard" / name)
    return sandbox.home / "guard/cmake"


def arm(project, guard, way):
    if way == "include":
        project.replace("project(", "include(CudaGuard)\nproject(")
        project.defines["CMAKE_MODULE_PATH"] = guard
    elif "find_package" in way:
        project.append("find_package(CudaGuard REQUIRED)")
        project.defines["CudaGuard_DIR"] = guard
    if way.startswith("CMAKE_"):
        project.defines[way.split()[0]] = guard / "CudaGuard.cmake"


@pytest.mark.parametrize(
    ("way", "generator"),
    [
        ("CMAKE_PROJECT_INCLUDE_BEFORE", "Ninja"),
        ("CMAKE_PROJECT_sample_INCLUDE", "Unix Makefiles"),
        ("include", "Unix Makefiles"),
        ("find_package", "Ninja"),
        ("CMAKE_PROJECT_INCLUDE and find_package", "Ninja"),
    ],
)
def test_it_builds_and_keeps_its_repairs(project, guard, way, generator):
    project.generator = generator
    arm(project, guard, way)
    assert "repaired" in project.configure("-DCUDAGUARD_MODE=REPAIR", guard=False).stdout
    shutil.rmtree(guard.parent)
    project.append("target_compile_definitions(app PRIVATE CHANGED)")
    built = project.build()
    assert (
        built.returncode == 0
        and (built.stdout + built.stderr).count("not checked: cudaguard is no longer installed") == 1
    )
    assert findings(project.report) == [("warning", "not-checked", "link")]
    project.works()
    assert project.reconfigure("-DCUDAGUARD_MODE=OFF").stderr == ""
    project.works()


def test_only_required_stops_it_and_a_new_guard_takes_over(healthy, guard):
    arm(healthy, guard, "CMAKE_PROJECT_INCLUDE_BEFORE")
    assert healthy.configure(guard=False).returncode == 0
    moved = guard.parent.rename(healthy.sandbox.home / "moved")
    assert healthy.reconfigure().returncode == 0
    assert healthy.reconfigure("-DCUDAGUARD_REQUIRED=ON").returncode
    assert healthy.reconfigure("-UCUDAGUARD_REQUIRED").returncode == 0
    pyproject = healthy.source / "pyproject.toml"
    pyproject.write_text('[tool.cudaguard]\nignore = ["older-minor"]\n\n[tool.other]\nrequired = true\n')
    assert healthy.reconfigure().returncode == 0
    pyproject.write_text('[tool.cudaguard]\r\nignore = [\r\n  "older-minor",\r\n]\r\nrequired = true\r\n')
    assert healthy.reconfigure().returncode
    assert (
        "no problems found"
        in healthy.reconfigure(f"-DCMAKE_PROJECT_INCLUDE={moved}/cmake/CudaGuard.cmake").stdout
    )


def test_a_project_without_cuda_hears_nothing_of_it(project, guard):
    (project.source / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\n")
    project.defines = {"CMAKE_PROJECT_INCLUDE_BEFORE": guard / "CudaGuard.cmake"}
    assert project.configure(guard=False).returncode == 0
    shutil.rmtree(guard.parent)
    shutil.rmtree(project.folder / "CMakeFiles")
    done = project.reconfigure()
    assert (done.returncode, done.stderr) == (0, "")


def test_the_users_own_includes_stay(healthy, guard):
    healthy.sandbox.put_first("PATH", parts.cmake("4"))
    own = healthy.sandbox.home / "own.cmake"
    own.write_text("message(STATUS own-file)")
    healthy.defines["CMAKE_PROJECT_TOP_LEVEL_INCLUDES"] = f"{own};{guard}/CudaGuard.cmake"
    assert healthy.configure(guard=False).returncode == 0
    shutil.rmtree(guard.parent)
    done = healthy.reconfigure()
    assert (
        done.returncode == 0
        and "own-file" in done.stdout
        and "cudaguard is no longer installed" in done.stderr
    )


def test_the_stand_in_that_the_first_release_left_is_replaced(healthy, guard):
    assert healthy.configure(guard=False).returncode == 0
    old = healthy.folder / "CMakeFiles/CudaGuardIfPresent.cmake"
    old.write_text(f"include([==[{guard}/CudaGuard.cmake]==] OPTIONAL)\n")
    assert "no problems found" in healthy.reconfigure(f"-DCMAKE_PROJECT_INCLUDE_BEFORE={old}").stdout
    shutil.rmtree(guard.parent)
    assert "cudaguard is no longer installed" in healthy.reconfigure().stderr
