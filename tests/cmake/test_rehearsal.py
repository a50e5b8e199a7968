"""The hazards of configuring twice, and of pasting a fix into a folder that has a cache."""

import json
import subprocess

import pytest
from support.project import MODULE
from support.sandbox import findings


def test_a_project_that_changes_on_a_second_configure_is_never_stopped(project):
    project.replace('set(BUILD_SHARED_LIBS ON CACHE BOOL "")', "")
    project.append('option(BUILD_SHARED_LIBS "" ON)')
    done = project.configure("-DCUDAGUARD_REHEARSE=always")
    assert done.returncode == 0 and "changes on a second CMake configure" in done.stderr
    assert project.report["checked"] == []
    project.works()


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("file(LOCK ${CMAKE_BINARY_DIR}/held)", "holds a file lock"),
        ('if(SEEN)\nmessage(FATAL_ERROR "only once")\nendif()\nset(SEEN 1 CACHE INTERNAL "")', "only once"),
    ],
)
@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(
    ("setting", "judged"), [("auto", "only predicted"), ("always", "typical CUDA project")]
)
def test_without_a_rehearsal_a_fault_is_a_warning(project, obstacle, reason, setting, judged):
    project.append(obstacle)
    done = project.configure(f"-DCUDAGUARD_REHEARSE={setting}")
    assert done.returncode == 0 and reason in done.stderr and judged in done.stderr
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
    preset["environment"] = project.audit_env = {"FROM_PRESET": "1"}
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


def test_a_fix_under_a_preset_keeps_what_the_user_overrode_without_repeating_it(project):
    variables = {name: str(value) for name, value in project.defines.items()} | {"TOKEN": "none"}
    preset = {"name": "gpu", "generator": "Unix Makefiles", "binaryDir": str(project.folder)}
    preset |= {"cacheVariables": variables, "installDir": "/presets/own"}
    (project.source / "CMakePresets.json").write_text(
        json.dumps({"version": 3, "configurePresets": [preset]})
    )
    own = ["-GNinja", "-DTOKEN=made-up $ecret", "--install-prefix", "/my/own"]
    armed = f"-DCMAKE_PROJECT_INCLUDE_BEFORE={MODULE}"
    done = project.sandbox.run("cmake", "-S", project.source, "--preset", "gpu", *own, armed)
    assert done.returncode and "made-up" not in done.stderr + json.dumps(project.report)
    project.works_after_the_fix()
    cache = (project.folder / "CMakeCache.txt").read_text()
    assert "=made-up $ecret\n" in cache and "CMAKE_INSTALL_PREFIX:PATH=/my/own\n" in cache
