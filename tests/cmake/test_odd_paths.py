"""Folders whose names a shell, CMake or the loader could misread. Each printed fix is pasted."""

import shutil

import pytest
from support import parts
from support.sandbox import findings, valid_report
from support.venv import Venv
from support.world import World

NAMES = ["two words", "it's", 'say "x"', "a;b", "d\u00e9j\u00e0", "$HOME"]
MAIN = "int cudaRuntimeGetVersion(int*); int main() { int v; return cudaRuntimeGetVersion(&v); }"


def test_paths_with_spaces_and_commas(project, toolkit):
    odd = project.sandbox.home / "my cuda,13"
    shutil.copytree(toolkit / "lib64", odd, symlinks=True)
    project.replace("CUDA::cudart CUDA::cublas", f'"{odd}/libcudart.so" "{odd}/libcublas.so"')
    project.append("set_property(TARGET kernels PROPERTY SKIP_BUILD_RPATH ON)")
    project.folder = project.sandbox.home / "build é"
    assert str(odd) in project.stopped()
    project.works_after_the_fix()


def test_a_source_a_build_and_a_toolkit_with_quotes_and_accents(project, toolkit):
    root = shutil.copytree(toolkit, project.sandbox.home / "l'\u00e9t\u00e9", symlinks=True)
    project.defines["CUDAToolkit_ROOT"] = root
    project.append("set_property(TARGET kernels PROPERTY SKIP_BUILD_RPATH ON)")
    project.source = project.source.rename(project.sandbox.home / "l'\u00e9t\u00e9 (source)")
    project.folder = project.sandbox.home / "it's built"
    project.stopped()
    project.works_after_the_fix()


def test_a_build_that_needs_a_library_in_a_folder_with_a_semicolon(healthy):
    """CMake cannot name such a folder, so it is a prebuilt library that has the need."""
    world = World(healthy.sandbox.home)
    world.library("a;b/lib/libcudnn.so.9", "int cudnnCreate() { return 0; }")
    code = "int cudnnCreate(); int f() { return cudnnCreate(); }"
    prebuilt = world.library("prebuilt/libprebuilt.so", code, "a;b/lib/libcudnn.so.9")
    shutil.copy("/bin/false", world.path("a;b/bin/nvcc"))
    healthy.sandbox.env["CUDA_HOME"] = str(world.root / "a;b")
    healthy.append(f"target_link_libraries(app PRIVATE -Wl,--no-as-needed {prebuilt})")
    healthy.stopped()
    assert healthy.really_fails()[0] == "link"
    healthy.works_after_the_fix()


@pytest.mark.parametrize("name", NAMES)
def test_a_program_and_its_library_in_an_odd_folder(sandbox, world, name):
    toolkit = shutil.copytree(parts.cudart12(4), world.path(f"{name}/cuda"))
    program = world.compile(f"{name}/app", MAIN, toolkit / "lib/libcudart.so.12")
    shutil.copy("/bin/false", world.path(f"{name}/cuda/bin/nvcc"))
    sandbox.env["CUDA_HOME"] = str(toolkit)
    failure = sandbox.run("sh", "-c", '"$0" 2>log', program)
    assert failure.returncode == 127
    report = sandbox.probe(program)
    assert findings(report) == [("error", "library-unreachable", "load")]
    diagnosed = valid_report(sandbox.cudaguard("diagnose", "log", "--format=json").stdout)
    assert diagnosed["fix"] == report["fix"]
    sandbox.paste(report["fix"])
    sandbox.ok(program)


def test_an_entry_after_a_semicolon_can_be_taken_out(sandbox, world):
    folder = parts.cudart12(4) / "lib"
    program = world.compile(
        "app", MAIN, folder / "libcudart.so.12", f"-Wl,--enable-new-dtags,-rpath,{folder}"
    )
    world.path("bad/libcudart.so.12").touch()
    sandbox.env["LD_LIBRARY_PATH"] = f"/mine;{world.root}/bad:/too"
    assert sandbox.run(program).returncode == 127
    fix = sandbox.probe(program)["fix"]
    assert fix["env"] == {"LD_LIBRARY_PATH": "/mine:/too"}
    sandbox.paste(fix)
    sandbox.ok(program)


@pytest.mark.parametrize("name", NAMES[:5])
def test_a_python_environment_in_an_odd_folder(sandbox, name):
    sandbox.home = sandbox.home / name
    venv = Venv(sandbox)
    venv.add_torch()
    sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    assert "undefined symbol" in venv.error_of("import torch")
    sandbox.paste(venv.probe()["fix"])
    assert venv.error_of("import torch") is None
