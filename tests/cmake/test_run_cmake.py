"""`cudaguard run` reaches the CMake runs below a command, and leaves their projects as they are."""

import json
import re
import shlex
import shutil
import sys

import pytest
from support import parts
from support.sandbox import pasted_fix
from support.venv import Venv
from support.world import World, script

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


@pytest.mark.parametrize(
    ("line", "cmake"),
    [
        ("cmake -S source -B build @", "3.22"),
        ("cmake -Bbuild source @", "4"),
        ("mkdir build && cd build && cmake @ ../source", "4"),
        ("cd source && cmake --preset mine @", "4"),
        ("cd source && cmake . @", "3.22"),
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
    assert " run -- cmake " in pasted_fix(said)["shell"] and "/CudaGuard/bin" not in said


def test_cmake_by_its_path_and_the_pasted_fix(build):
    status, said = run(build, parts.cmake() / "cmake", *build.arguments(guard=False)[1:])
    assert status == 1
    build.sandbox.paste(pasted_fix(said))
    build.works()


@pytest.mark.parametrize("generator", ["Ninja"])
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
    status, said = run(build, "cmake", "-S", "source", "-B", "build")
    seconds = re.compile(r"\([\d.]+s\)")
    assert (status, seconds.sub("", said)) == (0, seconds.sub("", plain.stdout + plain.stderr))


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


def test_a_project_that_takes_every_hook_in_an_included_file_is_still_guarded(build):
    names = ["CMAKE_PROJECT_INCLUDE_BEFORE", "CMAKE_PROJECT_INCLUDE"]
    world = World(build.sandbox.home / "outside")
    for name in names:
        world.path(f"{name}.cmake").write_text(f'message(STATUS "ran {name}")')
    setup = world.path("setup.cmake")
    setup.write_text("".join(f'set({x} {world.root}/{x}.cmake CACHE FILEPATH "")\n' for x in names))
    build.replace("project(", f"include({setup})\nproject(")
    status, said = run(build, *build.arguments(guard=False))
    assert status and STOP in said and all(f"ran {name}\n" in said for name in names)


def test_a_preload_file_of_the_users_stays_and_the_build_is_checked_afterwards(build):
    World(build.folder).path("PreLoad.cmake").write_text('message("mine")')
    status, said = run(build, *build.arguments(guard=False))
    assert (status, said.count(STOP)) == (1, 1) and "Build files have been written" in said
    assert (build.folder / "PreLoad.cmake").read_text() == 'message("mine")'


def test_a_cmake_that_a_script_calls_by_its_path_gets_a_warning_afterwards(build):
    """The script may have given it an environment in which the build works."""
    configure = shlex.join(map(str, [parts.cmake() / "cmake", *build.arguments(guard=False)[1:]]))
    status, said = run(build, "sh", "-c", configure)
    assert status == 0 and "warning[library-unreachable]" in said
    (build.sandbox.home / "log").write_text(said.partition("cudaguard:")[0])
    assert "library-unreachable" not in run(build, "cat", "log")[1]


def test_a_project_that_turns_the_guard_off_is_not_checked_afterwards(build):
    build.append("set(CUDAGUARD_MODE OFF)")
    status, said = run(build, *build.arguments(guard=False))
    assert status == 0 and "library-unreachable" not in said


def test_a_pasted_fix_keeps_the_guard_and_its_options(build, toolkit):
    """The first fix names the compiler, and only then do the links show."""
    build.defines = {"CMAKE_CUDA_ARCHITECTURES": "86-real"}
    build.sandbox.env["CUDA_HOME"] = str(toolkit)
    _, said = run(build, *build.arguments(guard=False), options=["--target-arch", "86", "--no-required"])
    assert "error[nvcc-absent]" in said and " run --target-arch=86 --no-required -- cmake " in said
    second = build.sandbox.run("bash", "-c", pasted_fix(said)["shell"])
    assert second.returncode and STOP in second.stderr
    build.sandbox.paste(pasted_fix(second.stderr))
    build.works()


def test_a_directory_that_the_first_release_armed_keeps_its_repairs(build):
    """That release cached its stand-in in an injection variable."""
    assert run(build, *build.arguments(guard=False), options=["--mode", "REPAIR"])[0] == 0
    by_run = build.folder / ".cmake/CudaGuard/ByRun.cmake"
    by_run.write_text((parts.CHECKOUT / "tests/support/ByRun.6ec29db.txt").read_text())
    [system] = build.folder.glob("CMakeFiles/*/CMakeSystem.cmake")
    system.write_text("".join(x for x in system.read_text().splitlines(True) if "ByRun" not in x))
    build.reconfigure("-UCMAKE_SYSTEM_CUSTOM_CODE", f"-DCMAKE_PROJECT_INCLUDE_BEFORE:STRING={by_run}")
    build.works()
    status, said = run(build, "cmake", build.folder)
    assert (status, said.count(STOP)) == (1, 1)


HELPER = (
    'include(ExternalProject)\nExternalProject_Add(dep SOURCE_DIR ${CMAKE_SOURCE_DIR}/dep INSTALL_COMMAND "")'
)


def test_expect_cuda_is_about_the_whole_command(build, toolkit):
    build.sandbox.register(toolkit / "lib64")
    build.append(HELPER)
    World(build.source).path("dep/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(d NONE)"
    )
    expecting = {"options": ["--expect-cuda"]}
    assert run(build, *build.arguments(guard=False), **expecting)[0] == 0
    status, said = run(build, "cmake", "--build", "build", **expecting)
    assert status == 0 and "cuda-absent" not in said, said
    status, said = run(build, "cmake", "-S", "source/dep", "-B", "alone", **expecting)
    assert (status, said.count("error[cuda-absent]")) == (1, 1)


def test_a_message_that_the_command_hides_is_shown_once(build):
    status, said = run(build, "sh", "-c", f"{shlex.join(map(str, build.arguments(guard=False)))} >log 2>&1")
    assert (status, said.count(STOP)) == (1, 1) and "fix (checked" in said


def test_the_settings_reach_cmake(build):
    configure = build.arguments(guard=False)
    assert run(build, *configure, options=["--ignore", "library-unreachable,older-minor"])[0] == 0
    (build.sandbox.home / "pyproject.toml").write_text('[tool.cudaguard]\nmode = "WARN"')
    status, said = run(build, *configure)
    assert (status, said.count(STOP), said.count("warning[library-unreachable]")) == (0, 0, 1)


@pytest.mark.parametrize("generator", ["Unix Makefiles"])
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


@pytest.mark.parametrize(("generator", "outer_is_guarded"), [("Unix Makefiles", True), ("Ninja", False)])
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
    assert "hunter2" not in fix["shell"] and "ByRun" not in fix["shell"]
    build.sandbox.paste(fix)
    build.sandbox.ok(*install)


def test_scikit_build_core_keeps_the_defines_of_the_project_and_the_user(build):
    venv = Venv(build.sandbox)
    (build.source / "hook.cmake").write_text("set(HOOK ran)")
    build.append('message(STATUS "seen: ${HOOK} ${OWN} ${USERS}")')
    (build.source / "pyproject.toml").write_text(f"""
        [build-system]
        requires = ["scikit-build-core", "cmake"]
        build-backend = "scikit_build_core.build"
        [project]
        name = "p"
        version = "1"
        [tool.scikit-build.cmake.define]
        OWN = "own"
        CMAKE_PROJECT_INCLUDE_BEFORE = "{build.source}/hook.cmake"
    """)
    build.sandbox.env["SKBUILD_CMAKE_DEFINE"] = ";".join(x[2:] for x in [*defines(build), "-DUSERS=user"])
    status, said = run(build, "uv", "pip", "install", "--python", venv.python, "./source")
    assert status and said.count(STOP) == 1 and "seen: ran own user" in said, said


def test_a_fix_for_a_backend_that_splits_its_arguments_at_spaces(build):
    venv = Venv(build.sandbox)
    build.append("install(TARGETS kernels DESTINATION p)")
    requires = 'requires = ["scikit-build-core==0.8.2"]\nbuild-backend = "scikit_build_core.build"'
    settings = '[tool.scikit-build.cmake.define]\nCMAKE_SHARED_LINKER_FLAGS = "-Wl,-O1"'
    (build.source / "pyproject.toml").write_text(
        f'[build-system]\n{requires}\n[project]\nname="p"\nversion="1"\n{settings}'
    )
    build.sandbox.env["CMAKE_ARGS"] = " ".join(defines(build))
    install = ["uv", "pip", "install", "--python", venv.python, "./source"]
    status, said = run(build, *install)
    assert status and STOP in said, said
    build.sandbox.paste({"shell": re.search("export CMAKE_ARGS.*", said)[0]})
    assert run(build, *install)[0] == 0


def test_a_fix_does_not_name_the_cmake_of_a_deleted_build_environment(build):
    venv = Venv(build.sandbox)
    (build.source / "pyproject.toml").write_text('[build-system]\nrequires = ["setuptools", "cmake"]')
    (build.source / "setup.py").write_text("""
import os, subprocess, setuptools
subprocess.check_call(["cmake", "-B", "b", *os.environ["CMAKE_ARGS"].split()])
subprocess.check_call(["cmake", "--build", "b"])
setuptools.setup(name="p", py_modules=[])
""")
    build.sandbox.env["CMAKE_ARGS"] = " ".join(defines(build))
    install = ["uv", "pip", "install", "--python", venv.python, "./source"]
    status, said = run(build, *install)
    assert status and STOP in said and "builds-v" not in pasted_fix(said)["shell"], said
    build.sandbox.paste(pasted_fix(said))
    build.sandbox.ok(*install)


def test_an_unset_cmake_args_stays_unset_for_make(build):
    (build.sandbox.home / "Makefile").write_text("CMAKE_ARGS ?= default\nall:\n\t@echo $(CMAKE_ARGS)")
    assert run(build, "make") == (0, "default\n")


def test_a_cmake_that_looks_for_the_next_one_on_path(build):
    """As pyenv's does. It must not come back to ours."""
    body = 'for each in $(which -a cmake); do [ "$each" = "$0" ] || exec "$each" "$@"; done'
    build.sandbox.put_first("PATH", script(build.sandbox.home / "shims/cmake", body).parent)
    assert "cmake version" in run(build, "sh", "-c", "timeout 20 cmake --version")[1]


def test_the_fix_works_in_a_directory_whose_first_configure_found_no_nvcc(sandbox, toolkit):
    sandbox.put_first("PATH", parts.cmake("3.25"))
    sandbox.env["CUDAToolkit_ROOT"] = str(toolkit)
    (sandbox.home / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.22)\nproject(a CUDA)")
    assert sandbox.run("cmake", "-B", "out").returncode
    assert "CMAKE_CUDA_ARCHITECTURES:STRING=\n" in (sandbox.home / "out/CMakeCache.txt").read_text()
    sandbox.paste(pasted_fix(sandbox.cudaguard("run", "--", "cmake", "-B", "out").stderr))
    sandbox.ok("cmake", "-B", "out")
