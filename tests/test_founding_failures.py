"""The failures that the guard was made for: each is predicted, really happens, and is cured by the fix.

None lists a directory in ld.so.conf, so they also run where `unshare -rm` is refused.
"""

import sys
import sysconfig
from pathlib import Path

import pytest
from support import parts
from support.sandbox import findings

from cudaguard_build.simulate.hooks.triton import START


def test_a_healthy_toolkit_that_the_linker_cannot_see(project):
    project.stopped()
    assert findings(project.report) == [("error", "library-unreachable", "link")]
    fix = project.report["fix"]
    stage, log = project.really_fails()
    assert stage == "link" and "undefined reference to `cudaRuntimeGetVersion@libcudart.so.13'" in log
    project.sandbox.paste(fix)
    project.works()


def test_a_program_that_takes_the_runtime_of_another_major(project, toolkit):
    prefix = project.sandbox.home / "prefix"
    (prefix / "lib").mkdir(parents=True)
    for name in "libcudart.so", "libcudart.so.12":
        (prefix / "lib" / name).symlink_to(parts.cudart12(4) / "lib/libcudart.so.12")
    if parts.CMAKE == "3.22":  # it looks for cuBLAS only beside the libcudart that it found
        for path in toolkit.glob("lib64/libcublas*"):
            (prefix / "lib" / path.name).symlink_to(path)
    project.sandbox.put_first("PATH", project.defines.pop("CUDAToolkit_ROOT") / "bin")
    project.defines |= {"CMAKE_PREFIX_PATH": prefix, "CMAKE_BUILD_RPATH": toolkit / "lib64"}
    project.stopped()
    assert findings(project.report) == [("error", "mixed-majors", "run")]
    fix = project.report["fix"]
    assert project.really_fails()[0] == "run"
    project.sandbox.paste(fix)
    project.works()


def test_import_torch_under_an_older_nvjitlink(venv):
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    report = venv.probe()
    assert findings(report) == [("error", "library-shadowed", "load")]
    assert "undefined symbol: __nvJitLinkComplete_12_4" in venv.error_of("import torch")
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of("import torch"), findings(venv.probe())) == (None, [])


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="Triton 3.3.1 has no wheel for this Python")
@pytest.mark.skipif(
    not Path(sysconfig.get_paths()["include"], "Python.h").exists(),
    reason="Triton compiles against Python.h, which is not installed (python3-dev)",
)
def test_a_triton_helper_that_was_built_against_an_empty_libcuda(venv):
    driver = venv.add_triton("3.3.1")
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(driver)
    (driver / "libcuda.so").unlink()
    (driver / "libcuda.so").touch()
    assert findings(venv.probe()) == [("error", "triton-helper", "load")]
    assert "undefined symbol: cu" in venv.error_of(START)
    venv.sandbox.paste(venv.probe()["fix"])
    assert (venv.error_of(START), findings(venv.probe())) == (None, [])
