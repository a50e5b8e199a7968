"""`probe --build-dir` only reads a folder that can be built, and rehearses one that was stopped."""

import shutil
import subprocess
import sys

import pytest
from support import parts
from support.sandbox import findings, valid_report
from support.world import World, script

UNREACHABLE = [("error", "library-unreachable", "link")]
GENERATORS = ["Ninja", "Unix Makefiles"]


def everything_in(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def probe_untouched(project, *arguments):
    before = everything_in(project.source, project.folder)
    report = project.sandbox.probe("--build-dir", project.folder, *arguments)
    assert everything_in(project.source, project.folder) == before
    return report


@pytest.mark.parametrize(("cmake", "generator"), [("4", "Ninja Multi-Config"), ("3.22", "Unix Makefiles")])
def test_a_doomed_folder_is_read_and_the_project_cannot_overwrite_the_fix(project, cmake, generator):
    project.sandbox.put_first("PATH", parts.cmake(cmake))
    project.generator = generator
    project.replace("find_package", "set(CMAKE_SHARED_LINKER_FLAGS -Wl,-O1)\nfind_package")
    assert project.configure(guard=False).returncode == 0
    log = project.build()
    report = probe_untouched(project)
    assert findings(report) == UNREACHABLE and report["fix"]["verified"] == ["link", "load", "install"]
    before = everything_in(project.folder)
    told = project.sandbox.cudaguard(
        "diagnose", "-", "--build-dir", project.folder, input=log.stdout + log.stderr
    )
    assert report["fix"]["shell"] in told.stdout and everything_in(project.folder) == before
    project.sandbox.paste(report["fix"])
    assert findings(probe_untouched(project)) == []
    project.works()


@pytest.mark.parametrize("generator", GENERATORS)
def test_launchers_response_files_and_quiet_rules_hide_nothing(project, generator):
    project.generator = generator
    launcher = script(project.sandbox.home / "launcher", 'exec "$@"')
    project.defines |= {"CMAKE_NINJA_FORCE_RESPONSE_FILE": "ON", "CMAKE_RULE_MESSAGES": "OFF"}
    project.defines |= {"CMAKE_CXX_LINKER_LAUNCHER": launcher}
    project.append("add_custom_command(TARGET app PRE_LINK COMMAND true -o nothing)")
    assert project.configure(guard=False).returncode == 0
    assert findings(probe_untouched(project)) == UNREACHABLE


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
def test_what_is_built_tells_which_libraries_are_called(project, generator):
    project.generator = generator
    (project.source / "kernels.cu").write_text('extern "C" int kernels() { return 0; }')
    project.defines |= {"CMAKE_CUDA_RUNTIME_LIBRARY": "None", "CMAKE_SHARED_LINKER_FLAGS": "-Wl,--as-needed"}
    project.replace("CUDA::cudart CUDA::cublas", "CUDA::cudart_static CUDA::cublas")
    assert project.configure(guard=False).returncode == 0
    project.sandbox.env["CUDAGUARD_TRIAL"] = "never"  # which would tell it too
    assert findings(probe_untouched(project)) == UNREACHABLE
    project.works()
    assert findings(probe_untouched(project)) == []


def test_another_toolkits_libraries_get_a_fix_from_the_models(healthy):
    healthy.defines["CUDA_cudart_LIBRARY"] = parts.cudart12(4) / "lib/libcudart.so.12"
    assert healthy.configure(guard=False).returncode == 0
    report = probe_untouched(healthy)
    assert findings(report) == [("error", "mixed-majors", "run")]
    healthy.sandbox.paste(report["fix"])
    healthy.works()


def test_an_architecture_gets_a_fix_from_the_models(healthy):
    assert healthy.configure(guard=False).returncode == 0
    assert healthy.reconfigure("-DCMAKE_CUDA_ARCHITECTURES=61;86").returncode == 0
    report = probe_untouched(healthy)
    assert findings(report) == [("error", "arch-unsupported", "compile")]
    healthy.sandbox.paste(report["fix"])
    healthy.works()


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
def test_it_agrees_with_the_guard_on_a_repaired_folder(project, generator):
    project.generator = generator
    assert project.configure("-DCUDAGUARD_MODE=REPAIR").returncode == 0
    report = probe_untouched(project)
    assert (report["findings"], report["checked"]) == (project.report["findings"], project.report["checked"])


def test_a_project_that_was_edited_since_is_not_called_checked(healthy):
    assert healthy.configure().returncode == 0
    healthy.append("add_library(more engine.cpp)")
    report = probe_untouched(healthy)
    assert findings(report) == [("warning", "not-checked", "link")]
    assert "CMakeLists.txt has changed since" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("stopped_by", "generator"), [("the guard", "Ninja"), ("the project", "Unix Makefiles")]
)
def test_build_files_from_before_a_stop_are_not_trusted(project, generator, stopped_by):
    project.generator = generator
    project.append("if(DEFINED ENV{REFUSE})\nmessage(FATAL_ERROR refused)\nendif()")
    assert project.configure("-DBUILD_SHARED_LIBS=OFF", guard=stopped_by == "the guard").returncode == 0
    shared = ["cmake", project.folder, "-DBUILD_SHARED_LIBS=ON"]
    assert project.sandbox.run(
        *shared, env={"REFUSE": "1" if stopped_by == "the project" else None}
    ).returncode
    for _ in range(2):
        assert findings(project.sandbox.probe("--build-dir", project.folder)) == UNREACHABLE
    assert ("warning", "not-checked", "link") in findings(probe_untouched(project, "--rehearse", "never"))


def test_several_may_run_at_once_in_a_stopped_folder(project):
    project.stopped()
    cache = (project.folder / "CMakeCache.txt").read_bytes()
    arguments = ["-m", "cudaguard_build", "probe", "--build-dir", project.folder, "--format", "json"]
    probes = []
    for number in range(3):
        sandbox = type(project.sandbox)(World(project.sandbox.home).path(f"shell{number}"))
        probes.append(subprocess.Popen(sandbox.command(sys.executable, *arguments), stdout=subprocess.PIPE))
    reports = [valid_report(each.communicate()[0]) for each in probes]
    assert [findings(each) for each in reports] == [UNREACHABLE] * 3 and all(each["fix"] for each in reports)
    assert (project.folder / "CMakeCache.txt").read_bytes() == cache and project.build().returncode


def test_a_folder_that_cannot_be_written_is_judged(project):
    assert project.configure(guard=False).returncode == 0
    mounts = [("--bind", project.folder, project.folder), ("-o", "remount,bind,ro", project.folder)]
    shutil.rmtree(project.sandbox.home / "data", ignore_errors=True)
    done = project.sandbox.cudaguard("probe", "--build-dir", project.folder, mounts=mounts)
    assert done.returncode == 1 and "fix (checked for link" in done.stdout
