"""Two builds of one package that install the same files."""

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART

HAS_CUDA = "import xgboost; assert xgboost.build_info()['USE_CUDA']"
OVERLAP = ("wheels-overlap", "load")


def test_xgboost_under_its_cpu_build_and_after_that_is_uninstalled(venv):
    venv.install_whole("xgboost==3.2.0")
    venv.install("xgboost-cpu==3.2.0")
    assert venv.error_of(HAS_CUDA) and findings(venv.probe()) == [("warning", *OVERLAP)]
    report = venv.probe("--expect-cuda")
    assert findings(report) == [("error", *OVERLAP)] and "xgboost-cpu" in report["findings"][0]["message"]
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of(HAS_CUDA), findings(venv.probe("--expect-cuda"))) == (None, [])
    venv.install("xgboost-cpu==3.2.0")
    parts.call(parts.UV, "pip", "uninstall", "--python", venv.python, "xgboost-cpu")
    report = venv.probe()
    assert venv.error_of(HAS_CUDA) and findings(report) == [("error", *OVERLAP)]
    venv.sandbox.paste(report["fix"])
    assert venv.error_of(HAS_CUDA) is None


def test_a_cpu_build_that_another_package_requires_stays_installed(venv):
    venv.install_whole("xgboost==3.2.0")
    venv.install("xgboost-cpu==3.2.0")
    venv.record("app", "1", requires=["xgboost_cpu>=3"])
    fix = venv.probe()["fix"]
    assert "uninstall" not in fix["shell"]
    venv.sandbox.paste(fix)
    report = venv.probe("--expect-cuda")
    assert (venv.error_of(HAS_CUDA), findings(report)) == (None, [])
    assert [row["name"] for row in report["packages"]] == ["xgboost"]


@pytest.mark.parametrize("names", [("viewer", "viewer-headless"), ("ops-cu12", "ops")])
def test_other_overlaps_are_not_a_lost_gpu(venv, names):
    """Neither is for CUDA, or both are."""
    venv.install("nvidia-cuda-runtime-cu12==12.4.127")
    cuda = [CALLS_CUDART, "nvidia/cuda_runtime/lib/libcudart.so.12", "-Wl,-rpath,@/nvidia/cuda_runtime/lib"]
    code, *flags = cuda if "ops" in names else [""]
    venv.write("pkg/__init__.py", "from . import _C")
    for size, name in zip((1, 99999), names, strict=True):
        venv.extension("pkg._C", f"{code} char data[{size}] = {{1}};", *flags)
        venv.record(name, "1", "pkg")
    assert (venv.error_of("import pkg"), findings(venv.probe())) == (None, [])


def test_a_library_that_was_deleted_to_save_space(venv):
    venv.write("pkg/__init__.py")
    unused = venv.world.library("pkg/libunused.so")
    venv.record("pkg-gpu", "1", "pkg")
    unused.unlink()
    assert (venv.error_of("import pkg"), findings(venv.probe())) == (None, [])
