"""The real cmake.exe and nvcc.exe, beside a made-up Visual Studio. No cure is followed into MSVC."""

import pytest
from support.sandbox import findings
from support.windows import spell
from support.windows_cases import CMakeProject, add_integration, codes, nvidia_smi, visual_studio

pytestmark = pytest.mark.wine_only
CODE = """
project(p NONE)
message(STATUS "toolset ${CMAKE_VS_PLATFORM_TOOLSET_CUDA} of MSVC ${CMAKE_VS_PLATFORM_TOOLSET_VERSION}.")
enable_language(CUDA)
"""
FITTING, TOO_NEW = {"14.44.35207": "12.4"}, {"14.51.36231": "13.2"}


def for_visual_studio(user, studio):
    instance = f"-DCMAKE_GENERATOR_INSTANCE={spell(studio)},version=17.14.0.0".replace("\\", "/")
    return CMakeProject(user, CODE, "-GVisual Studio 17 2022", instance, "-DMINE=kept")


def test_no_cuda_toolset(user):
    root = add_integration(user.toolkit("13.0"))
    project = for_visual_studio(user, visual_studio(user, FITTING))
    assert "No CUDA" in project.configure(guarded=False).stderr
    done = project.configure("-Thost=x64")
    assert done.returncode and codes(done.stderr) == ["error[toolkit-incomplete]"]
    assert "fix (not tried here)" in done.stderr
    after = project.paste(done.stderr)
    assert "toolset 13.0 " in after and "No CUDA" not in after and not codes(after)
    assert project.cached("CMAKE_GENERATOR_TOOLSET") == f"host=x64,cuda={spell(root)}".replace("\\", "/")
    assert project.cached("MINE") == "kept"


def test_an_msvc_that_is_too_new(user):
    user.toolkit("13.0")
    project = for_visual_studio(user, visual_studio(user, TOO_NEW | FITTING, ["13.0"]))
    said = project.configure().stderr
    assert codes(said) == ["warning[host-compiler]", "error[host-compiler]"]  # the second once CMake gives up
    assert "supports MSVC 14.20 to 14.49" in said and "requires CUDA 13.2 or newer" in said
    after = project.paste(said)
    assert "of MSVC 14.44.35207." in after and not codes(after)


def test_a_toolset_of_another_release_than_the_nvcc_in_use(user):
    user.toolkit("12.9")
    user.path += [add_integration(user.toolkit("13.0")) / "bin", user.env["CUDA_PATH"] / "bin/x64"]
    project = for_visual_studio(user, visual_studio(user, FITTING, ["13.0", "13.2"]))
    assert ("note", "toolkits-disagree", "compile") in findings(user.probe(), "note")
    done = project.configure()
    assert "toolset 13.2 " in done.stdout and {
        "warning[toolkit-incomplete]",
        "warning[toolkits-disagree]",
    } < set(codes(done.stderr))
    assert "toolset 13.0 " in project.paste(done.stderr)


def test_no_cl_for_nvcc(user):
    nvcc = user.toolkit("13.0") / "bin/nvcc.exe"
    visual_studio(user, TOO_NEW | FITTING)
    project = CMakeProject(user, CODE, "-GNinja")
    compiles = nvcc, "-c", user.write("a.cu")
    assert "Cannot find compiler 'cl.exe'" in user.run(*compiles).stdout
    done = project.configure()
    assert done.returncode and codes(done.stderr) == ["error[host-compiler]"]
    prompt = project.fix(done.stderr).splitlines()[0]
    assert prompt.endswith("-vcvars_ver=14.44.35207")
    assert "Cannot find compiler" not in user.run(*compiles, after=prompt).stdout


def test_an_architecture_that_nvcc_has_dropped(user):
    nvcc = user.toolkit("13.0") / "bin/nvcc.exe"
    user.path.append(visual_studio(user, FITTING) / "VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64")
    nvidia_smi(user, "581.15", "8.6")
    project = CMakeProject(user, CODE, "-GNinja")
    assert "Unsupported gpu architecture" in user.run(nvcc, "-arch=sm_61", "-c", user.write("a.cu")).stdout
    done = project.configure("-DCMAKE_CUDA_ARCHITECTURES=61")
    assert done.returncode and codes(done.stderr) == ["error[arch-unsupported]"]
    assert not codes(project.paste(done.stderr)) and project.cached("CMAKE_CUDA_ARCHITECTURES") == "86"


def test_no_nvcc_on_path(user):
    user.toolkit("13.0")
    del user.env["CUDA_PATH"]
    user.path.append(visual_studio(user, FITTING) / "VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64")
    project = CMakeProject(user, CODE, "-GNinja")
    done = project.configure()
    assert done.returncode and codes(done.stderr) == ["error[nvcc-absent]"]
    assert not codes(project.paste(done.stderr)) and project.cached("CMAKE_CUDA_COMPILER").endswith(
        "nvcc.exe"
    )
