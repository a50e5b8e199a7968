"""`cudaguard run` reaches the CMake runs below a command, and leaves their projects as they are."""

import json
import shlex
import shutil
import sys

import pytest
from support import parts
from support.sandbox import pasted_fix
from support.venv import Venv
from support.world import World, script

BOTH = pytest.mark.parametrize("cmake", ["3.22", "4"])
EACH_GENERATOR = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
STOP = "error[library-unreachable]"


def run(project, *command, options=()):
    done = project.sandbox.cudaguard("run", *options, "--", *command)
    return done.returncode, done.stdout + done.stderr


def defines(project):
    return [f"-D{name}={value}" for name, value in project.defines.items()]


@pytest.fixture
def build(project):
    """Doomed at its link. A configure outside `run` is not guarded, so there is none to audit."""
    project.sandbox.after_each_run = lambda done: None
    return project


@BOTH
@pytest.mark.parametrize(
    "line",
    [
        "cmake -S source -B build @",
        "cmake -Bbuild source @",
        "mkdir build && cd build && cmake @ ../source",
        "cd source && cmake --preset mine @",
        "cd source && cmake . @",
    ],
)
def test_each_way_to_name_the_folder(build, line, cmake):
    build.sandbox.put_first("PATH", parts.cmake(cmake))
    base = {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}-$env{KIND}"}
    presets = [base, {"name": "mine", "inherits": "base", "environment": {"KIND": "gpu"}}]
    (build.source / "CMakePresets.json").write_text(json.dumps({"version": 3, "configurePresets": presets}))
    status, said = run(build, "sh", "-c", line.replace("@", shlex.join(defines(build))))
    assert (status, said.count(STOP)) == (1, 1), said
    assert not list(build.sandbox.home.rglob("PreLoad.cmake"))
    assert "  cmake " in pasted_fix(said)["shell"] and "/CudaGuard/bin" not in said


def test_cmake_by_its_path_and_the_pasted_fix(build):
    status, said = run(build, parts.cmake() / "cmake", *build.arguments(guard=False)[1:])
    assert status == 1
    build.sandbox.paste(pasted_fix(said))
    build.works()


@EACH_GENERATOR
def test_a_repaired_folder_regenerates_and_builds_without_run(build, generator):
    build.generator = generator
    status, said = run(build, *build.arguments(guard=False), options=["--mode", "REPAIR"])
    assert status == 0 and "repaired:" in said
    assert "Configuring" not in build.build().stdout
    build.append("target_compile_definitions(kernels PRIVATE CHANGED)")
    built = build.build()
    assert "Configuring done" in built.stdout and "CudaGuard:" not in built.stdout + built.stderr
    build.works()


def test_a_project_without_cuda_hears_nothing(build):
    (build.source / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.22)\nproject(p NONE)")
    plain = build.sandbox.run("cmake", "-S", "source", "-B", "build")
    shutil.rmtree(build.folder)
    assert run(build, "cmake", "-S", "source", "-B", "build") == (0, plain.stdout + plain.stderr)


def test_a_cmake_that_refuses_its_arguments_leaves_no_folder(build):
    assert run(build, "cmake", "-S", "source", "-B", "deep/build", "--nonsense")[0] == 1
    assert not (build.sandbox.home / "deep").exists()


@pytest.mark.parametrize("variable", ["CMAKE_TOOLCHAIN_FILE", "CMAKE_PROJECT_INCLUDE_BEFORE"])
@pytest.mark.parametrize("by", ["the project", "the user", "the cache"])
def test_what_others_inject_stays(build, variable, by):
    own = build.source / "own.cmake"
    own.write_text("set(OWN_RAN ON)")
    build.append('if(NOT OWN_RAN)\nmessage(FATAL_ERROR "it is lost")\nendif()')
    if by == "the project":
        build.replace("project(", f'set({variable} {own} CACHE FILEPATH "")\nproject(')
    elif by == "the cache":
        assert build.configure(f"-D{variable}={own}", guard=False).returncode == 0
    given = [f"-D{variable}={own}"] if by == "the user" else []
    status, said = run(build, *build.arguments(*given, guard=False))
    assert status and STOP in said and "it is lost" not in said


def test_a_preload_file_of_the_users_stays(build):
    World(build.folder).path("PreLoad.cmake").write_text('message("mine")')
    assert run(build, *build.arguments(guard=False))[0] == 0
    assert (build.folder / "PreLoad.cmake").read_text() == 'message("mine")'


def test_a_message_that_the_command_hides_is_shown_once(build):
    status, said = run(build, "sh", "-c", f"{shlex.join(map(str, build.arguments(guard=False)))} >log 2>&1")
    assert (status, said.count(STOP)) == (1, 1) and "fix (checked" in said


def test_the_settings_reach_cmake(build):
    configure = build.arguments(guard=False)
    assert run(build, *configure, options=["--ignore", "library-unreachable,older-minor"])[0] == 0
    (build.sandbox.home / "pyproject.toml").write_text('[tool.cudaguard]\nmode = "WARN"')
    status, said = run(build, *configure)
    assert (status, said.count(STOP)) == (0, 1)


@EACH_GENERATOR
def test_a_failed_build_of_an_unguarded_folder_is_explained(build, generator):
    build.generator = generator
    assert build.configure(guard=False).returncode == 0
    status, said = run(build, "ninja" if generator == "Ninja" else "make", "-C", "build")
    assert status and "undefined reference" in said and said.count(STOP) == 1
    build.sandbox.paste(pasted_fix(said))
    build.works()


def superbuild(build, arguments, lists=""):
    World(build.sandbox.home).path("super/CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(super NONE)
include(ExternalProject)
{lists}
ExternalProject_Add(inner SOURCE_DIR {build.source} BINARY_DIR {build.folder} INSTALL_COMMAND ""
  CMAKE_ARGS {" ".join(arguments)})
""")
    return f"cmake -G '{build.generator}' -S super -B outer"


@EACH_GENERATOR
@pytest.mark.parametrize("outer_is_guarded", [True, False])
def test_a_superbuild(build, generator, outer_is_guarded):
    build.generator = generator
    configure, make = superbuild(build, defines(build)), "ninja" if generator == "Ninja" else "make"
    if outer_is_guarded:
        status, said = run(build, "sh", "-c", f"{configure} && cd outer && {make}", options=["--required"])
    else:
        build.sandbox.ok("sh", "-c", configure)
        status, said = run(build, make, "-C", "outer")
    assert status and said.count(STOP) == 1 and not list(build.folder.glob("CMakeFiles/*.dir/*.o")), said
    build.sandbox.paste(pasted_fix(said))
    build.sandbox.ok("cmake", "--build", "outer")
    assert build.start().returncode == 0


def test_a_setting_of_the_superbuild_reaches_the_inner_build(build):
    configure = superbuild(build, defines(build))
    assert run(build, "sh", "-c", f"{configure} -DCUDAGUARD_MODE=REPAIR && cmake --build outer")[0] == 0
    assert build.start().returncode == 0


@pytest.mark.parametrize("is_passed_on", [True, False])
def test_a_variable_that_the_superbuild_sets_is_fixed_there(build, toolkit, is_passed_on):
    build.sandbox.register(toolkit / "lib64")
    build.defines["CMAKE_CUDA_ARCHITECTURES"] = "${CMAKE_CUDA_ARCHITECTURES}" if is_passed_on else "61"
    configure = superbuild(build, defines(build)) + " -DCMAKE_CUDA_ARCHITECTURES=61" * is_passed_on
    status, said = run(build, "sh", "-c", f"{configure} && cmake --build outer", options=["--target-arch=86"])
    assert status and "error[arch-unsupported]" in said and ("fix (" in said) == is_passed_on
    if is_passed_on:
        build.sandbox.paste(pasted_fix(said))
        build.sandbox.ok("cmake", "--build", "outer")


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_python_backend_with_a_cmake_of_its_own(build, installer):
    """The build environment's CMake comes ahead of ours on PATH."""
    venv = Venv(build.sandbox)
    requires = 'requires = ["scikit-build-core", "cmake"]\nbuild-backend = "scikit_build_core.build"'
    (build.source / "pyproject.toml").write_text(
        f'[build-system]\n{requires}\n[project]\nname="p"\nversion="1"'
    )
    build.sandbox.env["CMAKE_ARGS"] = shlex.join([*defines(build), "-DTOKEN=hunter2"])
    tool = [sys.executable, "-m", "pip", "--python", venv.python] if installer == "pip" else ["uv", "pip"]
    install = [*tool, "install", *(["--python", venv.python] if installer == "uv" else []), "./source"]
    status, said = run(build, *install)
    assert status and said.count(STOP) == 1, said
    fix = pasted_fix(said)
    assert "hunter2" not in fix["shell"] and "arm.cmake" not in fix["shell"]
    build.sandbox.paste(fix)
    build.sandbox.ok(*install)


def test_an_unset_cmake_args_stays_unset_for_make(build):
    (build.sandbox.home / "Makefile").write_text("CMAKE_ARGS ?= default\nall:\n\t@echo $(CMAKE_ARGS)")
    assert run(build, "make") == (0, "default\n")


def test_a_cmake_that_looks_for_the_next_one_on_path(build):
    """As pyenv's does. It must not come back to ours."""
    body = 'for each in $(which -a cmake); do [ "$each" = "$0" ] || exec "$each" "$@"; done'
    build.sandbox.put_first("PATH", script(build.sandbox.home / "shims/cmake", body).parent)
    assert "cmake version" in run(build, "sh", "-c", "timeout 20 cmake --version")[1]
