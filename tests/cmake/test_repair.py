"""CUDAGUARD_MODE=REPAIR."""

import shutil

import pytest
from support import parts
from support.sandbox import findings
from support.world import fake_driver


@pytest.fixture
def repairing(project):
    project.defines["CUDAGUARD_MODE"] = "REPAIR"
    return project


@pytest.mark.parametrize("toolkit_is", ["unseen", "pip wheels"])
def test_it_builds_installs_and_starts(repairing, toolkit_is):
    project = repairing
    project.replace("find_package", "set(CMAKE_SHARED_LINKER_FLAGS -Wl,-O1)\nfind_package")
    project.append("install(TARGETS app engine kernels)")
    project.defines |= {"CMAKE_INSTALL_RPATH": "$ORIGIN/../lib", "CMAKE_INSTALL_LIBDIR": "lib"}
    if toolkit_is == "pip wheels":
        project.defines |= {
            "CMAKE_CUDA_COMPILER": parts.wheels13() / "bin/nvcc",
            "CUDAToolkit_ROOT": parts.wheels13(),
        }
    sources = sorted(project.source.rglob("*"))
    done = project.configure()
    assert (done.returncode, done.stderr, findings(project.report)) == (0, "", [])
    assert done.stdout.count("-- CudaGuard: repaired: ") == (1 if toolkit_is == "unseen" else 2)
    assert project.report["repairs"] and "rpath," not in (project.folder / "CMakeCache.txt").read_text()
    assert project.configure().returncode == 0
    project.works()
    assert "no work to do" in project.build().stdout
    project.sandbox.ok("cmake", "--install", project.folder, "--prefix", "prefix")
    shutil.rmtree(project.folder)
    project.sandbox.ok("prefix/bin/app")
    assert sorted(project.source.rglob("*")) == sources and not (project.sandbox.home / "data").exists()


def test_it_never_swaps_the_toolkit(repairing, toolkit):
    repairing.sandbox.register(toolkit / "lib64")
    repairing.defines["CUDA_cudart_LIBRARY"] = parts.cudart12(4) / "lib/libcudart.so.12"
    assert "error[mixed-majors]" in repairing.stopped()
    assert repairing.report["repairs"] == [] and repairing.report["fix"]


def test_a_path_that_make_would_run_is_not_repaired_and_its_fix_names_a_link(project, toolkit):
    odd = shutil.copytree(toolkit / "lib64", project.sandbox.home / "$(shell touch ran)", symlinks=True)
    project.replace("CUDA::cudart CUDA::cublas", f"[[{odd}/libcudart.so]] [[{odd}/libcublas.so]]")
    project.append("set_property(TARGET kernels PROPERTY SKIP_BUILD_RPATH ON)")
    project.defines["CUDAGUARD_MODE"] = "REPAIR"
    project.stopped()
    assert "$" not in str(project.report["fix"]["defines"])
    project.works_after_the_fix()
    assert not list(project.sandbox.home.rglob("ran"))


@pytest.mark.parametrize(("generator", "toolkit_is"), [("Ninja", "pip wheels"), ("Unix Makefiles", "unseen")])
def test_a_reconfigure_builds_nothing_again(repairing, generator, toolkit_is):
    project = repairing
    project.generator = generator
    project.append("target_link_libraries(kernels PRIVATE CUDA::cuda_driver)")
    project.sandbox.register(fake_driver(project.sandbox.home / "driver"))
    if toolkit_is == "pip wheels":
        project.defines |= {
            "CMAKE_CUDA_COMPILER": parts.wheels13() / "bin/nvcc",
            "CUDAToolkit_ROOT": parts.wheels13(),
        }
    assert project.configure().returncode == 0
    project.works()
    for again in project.reconfigure, project.configure:
        assert "repaired: embed" in again().stdout
        said = project.build().stdout
        assert "Linking" not in said and "Building" not in said


def test_a_repair_goes_when_it_is_no_longer_needed(repairing, toolkit):
    assert "repaired" in repairing.configure().stdout
    repairing.sandbox.register(toolkit / "lib64")
    assert "repaired" not in repairing.reconfigure().stdout
    assert f"rpath,{toolkit}" not in (repairing.folder / "build.ninja").read_text()
