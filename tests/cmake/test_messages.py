"""What surrounds a stop: how to continue, the mode WARN, annotations, and progress."""

import re

import pytest
from support import parts
from support.terminal import as_displayed, on_terminal
from support.world import script

CONTINUE = r"(?m)^ *to continue anyway, (.*)\n *fix \("


@pytest.fixture
def quick(project):
    project.sandbox.env["CUDAGUARD_TRIAL"] = "never"
    return project


def annotations(output):
    return re.findall(r"(?m)^ *::(\w+) title=cudaguard ([\w-]+)::(.*)$", output)


def test_a_stop_says_how_to_continue_and_that_works(quick):
    quick.sandbox.env["GITHUB_ACTIONS"] = "true"
    said = quick.stopped()
    assert re.search(CONTINUE, said)[1] == "set CUDAGUARD_MODE=WARN in the environment"
    [(level, code, text)] = annotations(said)
    assert (level, code) == ("error", "library-unreachable")
    assert text.replace("%0A", "\n").endswith(quick.report["fix"]["shell"])

    quick.sandbox.env["CUDAGUARD_MODE"] = "WARN"
    done = quick.configure()
    assert done.returncode == 0 and "warning[library-unreachable]" in done.stderr
    assert not re.search(r"\berror\b|anyway", done.stderr, re.IGNORECASE)

    said = quick.configure("-DCUDAGUARD_MODE=ERROR").stderr  # which overrides the environment
    assert re.search(CONTINUE, said)[1] == "set the CMake variable CUDAGUARD_MODE=WARN"


def test_a_stop_does_not_promise_to_get_past_an_error_of_cmakes_own(quick):
    quick.defines["CMAKE_CUDA_ARCHITECTURES"] = "61"
    said = quick.stopped()
    assert "CMake will then stop with its own error" in said and "anyway" not in said
    assert not annotations(said)
    assert quick.configure("-DCUDAGUARD_MODE=WARN").returncode


def test_a_host_compiler_from_the_flags_is_the_one_that_is_named(project):
    project.defines["CMAKE_CUDA_FLAGS"] = "-ccbin /no/such/g++"
    assert re.search(r"(?s)/no/such/g\+\+, is not installed.*set in +CMAKE_CUDA_FLAGS", project.stopped())


def test_a_stop_without_python(quick):
    quick.sandbox.env |= {"GITHUB_ACTIONS": "true", "CUDAGUARD_PYTHON": "/no/100%/python"}
    said = quick.configure("-DCUDAGUARD_REQUIRED=ON").stderr
    [(level, code, text)] = annotations(said)
    assert (level, code) == ("error", "not-checked") and "/no/100%25/python" in text
    assert "CUDAGUARD_MODE=WARN" in said
    done = quick.configure("-DCUDAGUARD_MODE=WARN")
    assert done.returncode == 0 and "warning[not-checked]" in done.stderr and "error" not in done.stderr


def test_a_stop_under_run(sandbox, toolkit):
    sandbox.put_first("PATH", toolkit / "bin")
    (sandbox.home / "k.cu").write_text("int main() {}\n")
    (sandbox.home / "Makefile").write_text("app: k.cu\n\tnvcc -arch=sm_61 k.cu -o app\n")
    done = sandbox.cudaguard("run", "--mode=ERROR", "--", "make", env={"GITHUB_ACTIONS": "true"})
    assert done.returncode == 1 and "drop --mode and set CUDAGUARD_MODE=WARN" in done.stderr
    assert [each[:2] for each in annotations(done.stderr)] == [("error", "arch-unsupported")]
    done = sandbox.cudaguard("run", "--", "make", env={"CUDAGUARD_MODE": "WARN"})
    assert "nvcc fatal" in done.stderr and "warning[arch-unsupported]" in done.stderr
    assert "error[" not in done.stderr


def test_progress_reaches_the_terminal_of_cmake(healthy):
    sandbox = healthy.sandbox
    script(sandbox.home / "bin/nvidia-smi", "sleep 3; exit 1")
    sandbox.put_first("PATH", sandbox.home / "bin")
    status, output = on_terminal(sandbox.command(*healthy.arguments("-DCUDAGUARD_TRIAL=never")))
    assert status == 0 and re.search(r"\rcudaguard: .*\.\.\. \d+ s", output), output
    assert "cudaguard: " not in as_displayed(output) and "-- CudaGuard: no " in as_displayed(output)


@pytest.mark.parametrize("cmake", ["3.22", "4"])
def test_a_changed_compiler_makes_cmake_drop_the_options(healthy, cmake, tmp_path):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    healthy.sandbox.after_each_run = lambda done: None
    healthy.defines |= {"CUDAGUARD_TRIAL": "never"}
    assert "; no NVIDIA driver was found here" in healthy.configure("-DMINE=ON").stdout
    other = parts.link_toolkit(tmp_path / "other")
    healthy.defines |= {"CMAKE_CUDA_COMPILER": other / "bin/nvcc", "CUDAToolkit_ROOT": other}
    said, cache = healthy.configure().stderr, healthy.folder / "CMakeCache.txt"
    assert "CMAKE_CUDA_COMPILER has changed, so CMake will now delete its cache" in said
    assert "MINE" not in cache.read_text()
    assert "not checked" not in healthy.configure("-DMINE=ON").stderr
    assert "MINE" in cache.read_text() and "link" in healthy.report["checked"]
