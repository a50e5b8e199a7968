"""The real cmake.exe, with Ninja and gcc: a target that will not find its CUDA DLLs."""

import json

import pytest
from support import parts, windows_parts
from support.sandbox import findings, valid_report
from support.windows import clone, spell
from support.windows_cases import MAIN, MODULE, USES_CUDART, CMakeProject, codes, without_msvc

LIBRARY_AND_PROGRAM = """
project(p C)
find_package(CUDAToolkit REQUIRED)
add_library(engine SHARED engine.c)
target_link_libraries(engine PRIVATE $<$<PLATFORM_ID:Windows>:CUDA::cudart>)
add_executable(app app.c)
target_link_libraries(app engine)
"""
MODULE_IN_A_WHEEL = """
project(p C)
find_package(CUDAToolkit REQUIRED)
add_library(native MODULE engine.c)
set_target_properties(native PROPERTIES PREFIX "" SUFFIX .pyd)
target_link_libraries(native CUDA::cudart "%s")
install(TARGETS native DESTINATION .)
"""
BUILDS_A_WHEEL = """
import os, site, zipfile
site.addsitedir({!r}), site.addsitedir({!r}), os.chdir("source")
from scikit_build_core.build import build_wheel
zipfile.ZipFile("dist/" + build_wheel("dist")).extractall("../site-packages")
"""


def c_project(user, code):
    root = spell(user.toolkit("12.9")).replace("\\", "/")
    user.path.append(windows_parts.hosted_gcc())
    user.write("source/engine.c", USES_CUDART), user.write("source/app.c", f"int version(void); {MAIN}")
    return CMakeProject(
        user, code, "-GNinja", f"-DCUDAToolkit_ROOT={root}", f"-DCMAKE_LIBRARY_PATH={root}/lib/x64"
    )


def test_a_program_that_will_not_start_is_stopped_and_the_fix_lets_it_build(user):
    # That expression knows nothing of the DLLs behind FindCUDAToolkit's targets.
    project = c_project(
        user, LIBRARY_AND_PROGRAM + "install(FILES $<TARGET_RUNTIME_DLLS:app> DESTINATION bin)"
    )
    done = user.cudaguard("run", "--", "cmake", "-S", project.source, "-B", project.folder, *project.options)
    assert done.returncode and codes(done.stderr) == ["error[library-unreachable]"], done.stderr
    assert "app -> engine" in done.stderr
    assert findings(user.probe("--build-dir", project.folder)) == [("error", "library-unreachable", "load")]
    app = project.folder / "app.exe"
    assert user.run("cmake", project.folder).returncode == 0  # without `run`, the guard is not there
    assert user.run("cmake", "--build", project.folder).returncode == 0 and not user.works(app)
    assert user.works(app, after=project.fix(done.stderr))

    user.path.insert(0, user.toolkit("12.1") / "bin")
    assert codes(project.configure().stderr) == ["warning[older-minor]"] and "12010" in user.run(app).stdout
    del user.path[0]
    user.path.append(user.programs / "NVIDIA GPU Computing Toolkit/CUDA/v12.9/bin")
    done = project.configure()
    assert (done.returncode, done.stderr) == (0, "") and "CudaGuard: no problems found" in done.stdout
    assert "load" in valid_report((project.folder / "cudaguard-report.json").read_text())["checked"]


def test_a_project_that_copies_the_dlls_is_not_stopped(user):
    copies = 'file(COPY "${CUDAToolkit_ROOT}/bin/cudart64_12.dll" DESTINATION late)\n'
    copies += (
        "add_custom_command(TARGET app POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy late/cudart64_12.dll .)"
    )
    project = c_project(user, LIBRARY_AND_PROGRAM + copies)
    del user.env["PYTHONPATH"]  # so the guard is not installed, as with a bare checkout
    done = project.configure()
    assert done.returncode == 0 and codes(done.stderr) == ["warning[library-unreachable]"]
    assert r"python.exe C:\guard\cudaguard_build remember PATH" in done.stderr
    assert user.run("cmake", "--build", project.folder).returncode == 0 and user.works(
        project.folder / "app.exe"
    )


@pytest.mark.wine_only
def test_a_module_under_scikit_build_core(user):
    user.python = clone(user.python.parent, user.home / "python") / "python.exe"  # the fix copies into it
    python = spell(user.python.with_name("python311.dll")).replace("\\", "/")
    project = c_project(user, MODULE_IN_A_WHEEL % python)
    user.path.append(user.env["CUDA_PATH"] / "bin")
    user.write("source/engine.c", USES_CUDART + MODULE % ("native", "native"))
    settings = f'build-dir = "build"\ncmake.args = {json.dumps(project.options)}'
    user.write(
        "source/pyproject.toml", f'[project]\nname = "k"\nversion = "1"\n[tool.scikit-build]\n{settings}'
    )
    backend = parts.site("windows-skbuild", *windows_parts.FOR_WINDOWS, "scikit-build-core>=1")
    build = user.python, user.write("build.py", BUILDS_A_WHEEL.format(spell(user.guard), spell(backend)))
    done = user.run(*build)
    said = done.stdout + done.stderr
    assert done.returncode and codes(said) == ["error[library-unreachable]"] and "not on PATH" in said
    assert user.run(*build, after='set "CUDAGUARD_MODE=OFF"').returncode == 0
    use = user.python, user.write("use.py", "import native; print('works')")
    assert not user.works(*use) and user.works(*use, after=project.fix(said))


@pytest.mark.wine_only
def test_cuda_sources_with_an_architecture_and_libraries_that_do_not_fit(user):
    old, root = user.toolkit("12.9"), user.toolkit("13.0")
    user.path += [windows_parts.hosted_gcc(), old / "bin"]
    user.write("source/kernels.cu")
    code = (
        "project(p CXX CUDA)\nadd_library(kernels SHARED kernels.cu)\ntarget_link_libraries(kernels ${ALSO})"
    )
    project = CMakeProject(user, code, "-GNinja", without_msvc(user, root))
    done = project.configure("-DCMAKE_CUDA_ARCHITECTURES=61;86")
    assert done.returncode and codes(done.stderr) == ["error[arch-unsupported]"]
    assert "no problems found in this build (checked compile and load" in project.paste(done.stderr)
    assert "sm_86" in (rules := (project.folder / "build.ninja").read_text()) and "sm_61" not in rules
    done = project.configure(
        f"-DALSO={spell(old)}/lib/x64/cudart.lib".replace("\\", "/"), "-DCUDAGUARD_TARGET_DRIVER=560.94"
    )
    assert codes(done.stderr) == ["error[driver-too-old]", "warning[toolkits-disagree]"]
