import pytest
from support import parts
from support.world import World


def link(sandbox, folder, nvcc=None):
    return sandbox.cudaguard("link-toolkit", folder, "--nvcc", nvcc or parts.wheels13() / "bin/nvcc")


def test_the_wheels_fail_in_cmake_until_they_are_linked(healthy):
    linked = dict(healthy.defines)
    healthy.defines |= {
        "CMAKE_CUDA_COMPILER": parts.wheels13() / "bin/nvcc",
        "CUDAToolkit_ROOT": parts.wheels13(),
    }
    healthy.sandbox.put_first("PATH", parts.cmake("3.22"))
    assert healthy.configure(guard=False).returncode
    healthy.defines, healthy.folder = linked, healthy.sandbox.home / "second"
    assert healthy.configure(guard=False).returncode == 0
    healthy.works()


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]])
def test_the_stub_has_the_renamed_driver_functions(sandbox, toolkit, flags):
    code = "#include <cuda.h>\nint main() { cuStreamSynchronize(0); return cuMemAlloc(0, 0); }"
    program = World(sandbox.home).compile(
        "app", code, *flags, f"-I{toolkit}/include", toolkit / "lib64/stubs/libcuda.so"
    )
    assert sandbox.run(program, env={"LD_PRELOAD": toolkit / "lib64/stubs/libcuda.so"}).returncode == 34


def test_it_finds_the_wheels_of_its_own_environment(sandbox):
    assert "pip install 'cuda-toolkit[nvcc," in sandbox.cudaguard("link-toolkit", "cuda").stderr
    assert (
        sandbox.cudaguard("link-toolkit", "cuda", env={"PYTHONPATH": parts.wheels13().parents[1]}).returncode
        == 0
    )
    assert "release 13.0" in sandbox.ok("cuda/bin/nvcc", "--version").stdout


def test_renewing_keeps_what_the_user_added(sandbox):
    link(sandbox, "cuda")
    (sandbox.home / "cuda/include/mine.h").write_text("mine")
    (sandbox.home / "cuda/lib64/libgone.so").symlink_to("/removed/wheel")
    (sandbox.home / "cuda/lib64/libcudart.so").unlink()
    assert link(sandbox, "cuda").returncode == 0
    assert (sandbox.home / "cuda/include/mine.h").read_text() == "mine"
    assert (sandbox.home / "cuda/lib64/libcudart.so").exists()
    assert not (sandbox.home / "cuda/lib64/libgone.so").is_symlink()


def test_it_refuses_a_foreign_folder_and_what_is_no_nvcc(sandbox):
    (sandbox.home / "thesis").mkdir()
    (sandbox.home / "thesis/draft").touch()
    done = link(sandbox, "thesis")
    assert done.returncode == 2 and "not empty" in done.stderr
    assert [path.name for path in (sandbox.home / "thesis").iterdir()] == ["draft"]
    done = link(sandbox, "cuda", "/bin/true")
    assert (
        done.returncode == 2
        and "does not behave like nvcc" in done.stderr
        and not (sandbox.home / "cuda").exists()
    )
