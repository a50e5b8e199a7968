"""Packages that are built against torch: real ones under a real torch, and small ones for odd layouts."""

import json
import re

import pytest
from support import parts
from support.real_use import use_of
from support.sandbox import findings
from support.venv import CALLS_CUDART, SUFFIX

MISMATCH = [("error", "torch-mismatch", "load")]
C10 = "-Wl,--no-as-needed", "torch/lib/libc10.so", "nvidia/cuda_runtime/lib/libcudart.so.12"
CURRENT = "void _ZN3c107currentEv(); void *wanted = _ZN3c107currentEv;"
OLDER = "void _ZN3c105olderESs(); void *wanted = _ZN3c105olderESs;"


@pytest.fixture
def real(venv):
    venv.install_whole("torch==2.5.1", "numpy", "pillow")
    return venv


def statuses(report):
    return {row["name"]: row["status"] for row in report["packages"]}


def test_torchvision_for_another_torch_is_named_and_replaced(real):
    real.install("torchvision==0.21.0", "torchaudio==2.5.1")
    report, said = real.probe(), real.sandbox.cudaguard("probe", "--python", real.python).stdout
    assert findings(report) == MISMATCH  # torchaudio's plugins for FFmpeg do not load either
    assert "torchvision 0.21.0 was built for torch 2.6.0 with CUDA 12.4, but torch 2.5.1" in said
    assert (
        re.search(r"\npackage +version +CUDA +status\ntorch +2.5.1 +12.4 +fine\n", said) and "_ZN" not in said
    )
    assert statuses(report) == {
        "torch": "fine",
        "torchaudio": "fine",
        "torchvision": "broken",
        "triton": "fine",
    }
    assert report["findings"][0]["symptom"] in real.error_of(use_of("torchvision"))
    real.sandbox.paste(report["fix"])
    assert (findings(real.probe()), real.error_of(use_of("torchvision", "torchaudio"))) == ([], None)


def test_a_broken_pin_alone_is_a_warning(real):
    real.install("torchvision==0.20.0")
    report = real.probe()
    assert findings(report) == [("warning", "requirement-broken", "load")]
    assert (statuses(report)["torchvision"], report["fix"]["commands"][0][-1]) == (
        "fine",
        "torchvision==0.20.1",
    )


def test_torch_follows_vllm_and_the_others_follow_torch(real):
    real.install("vllm==0.10.2", "torchvision==0.20.1", "xformers==0.0.29.post3")
    report = real.probe()
    assert [
        (each["code"], each["packages"]) for each in report["findings"] if each["severity"] == "error"
    ] == [
        ("torch-mismatch", ["vllm"]),
        ("torch-mismatch", ["xformers"]),
    ]
    real.sandbox.register(parts.real_driver())
    assert "undefined symbol" in real.error_of(use_of("vllm's library"))
    assert report["fix"]["commands"][0][-3:] == [
        "torch==2.8.0",
        "torchvision==0.23.0",
        "xformers==0.0.32.post1",
    ]


def test_torchaudio_refuses_another_cuda_minor(real):
    real.install("torchaudio==2.5.1")
    version = real.site / "torch/version.py"
    code = version.read_text().replace("12.4", "12.1")
    version.unlink()  # it is a hard link into uv's cache
    version.write_text(code)
    (real.site / "torch-2.5.1.dist-info").rename(real.site / "torch-2.5.1+cu121.dist-info")
    report = real.probe()
    assert findings(report) == MISMATCH and report["findings"][0]["symptom"] in real.error_of(
        "import torchaudio"
    )
    assert report["fix"]["commands"][0][-2:] == [
        "https://download.pytorch.org/whl/cu121",
        "torchaudio==2.5.1",
    ]


def test_an_extension_shares_torchs_libraries_and_must_match_it(venv):
    venv.add_torch()
    venv.extension("attention", CURRENT, *C10)
    assert (findings(venv.probe()), venv.error_of("import torch, attention")) == ([], None)
    venv.extension("attention", OLDER, *C10)
    info = venv.record("attention", "2.7.0", f"attention{SUFFIX}")
    report = venv.probe()
    assert (findings(report), report["fix"]) == (MISMATCH, None)
    assert report["findings"][0]["symptom"] in venv.error_of("import torch, attention")
    assert "c10::older" in json.dumps(report)
    (info / "uv_build.json").write_text("{}")
    command = venv.probe()["fix"]["commands"][0]
    assert {"--no-build-isolation", "--no-cache-dir", "attention==2.7.0"} <= set(command)
    origin = {
        "url": "https://example.org/a",
        "vcs_info": {"vcs": "git", "commit_id": "1"},
        "subdirectory": "hopper",
    }
    (info / "direct_url.json").write_text(json.dumps(origin))
    assert venv.probe()["fix"]["commands"][0][-1] == "git+https://example.org/a@1#subdirectory=hopper"


@pytest.mark.parametrize(
    ("libraries", "expected"),
    [
        ({"ops.so": OLDER}, MISMATCH),
        ({"ops.so": OLDER, "more.so": OLDER, "version.so": CURRENT}, MISMATCH),
        ({"ops.so": CURRENT, "more.so": CURRENT, "extra.so": OLDER}, [("warning", "torch-mismatch", "load")]),
        ({"v1/ops.so": OLDER, "v2/ops.so": CURRENT}, []),
        ({"ops_torch24.so": OLDER}, []),
        ({"ops_torch25.so": OLDER}, MISMATCH),
    ],
    ids=["one", "most", "few", "variant", "for another release", "for this release"],
)
def test_libraries_that_are_opened_by_path(venv, libraries, expected):
    venv.add_torch()
    for name, code in libraries.items():
        path = venv.world.library(f"kernels/{name}", code, *C10)
        assert bool(venv.error_of(f"import torch, ctypes; ctypes.CDLL('{path}')")) == (code == OLDER)
    venv.record("kernels", "1.0", "kernels")
    assert findings(venv.probe()) == expected


def test_a_package_for_the_other_major_is_not_given_the_other_cudart(venv):
    venv.add_torch()
    venv.world.library("kernels/ops.so", CALLS_CUDART, *C10[:2], parts.wheels13() / "lib/libcudart.so.13")
    venv.record("kernels", "1.0", "kernels", requires=["torch==2.14.1"])
    venv.record("nvidia-nccl-cu12", "2.21")
    venv.record("nvidia-nccl-cu13", "2.28")
    report = venv.probe()
    assert findings(report) == MISMATCH and "torch 2.14.1 with CUDA 13" in report["findings"][0]["message"]
    removal, install = report["fix"]["commands"]
    # The other NCCL has overwritten its files, and the new torch would prefer the old cuSPARSE.
    assert {"uninstall", "nvidia-nccl-cu13", "nvidia-cusparse-cu12"} <= set(removal)
    assert install[-1] == "torch==2.14.1"
    assert venv.probe("--target-driver", "575")["fix"] is None
    venv.record("application", "1.0", requires=["torch<2.6"])
    assert venv.probe()["fix"] is None


def test_a_torch_for_the_cpu_is_replaced_by_the_same_release(venv):
    venv.add_torch()
    venv.world.library("kernels/ops.so", "", *C10, venv.world.library("gone/libc10_cuda.so"))
    (venv.site / "gone/libc10_cuda.so").unlink()
    venv.record("kernels", "1.0", "kernels", requires=["torch==2.5.1"])
    venv.write("torch/version.py", "__version__ = '2.5.1+cpu'\ncuda = None\n")
    (venv.site / "torch-2.5.1.dist-info").rename(venv.site / "torch-2.5.1+cpu.dist-info")
    report = venv.probe()
    assert findings(report) == MISMATCH and "without CUDA" in report["findings"][0]["message"]
    assert report["fix"]["commands"][0][-1] == "torch===2.5.1"


def test_the_cause_is_that_of_the_library_which_a_package_loads_first(venv):
    venv.add_torch()
    venv.extension("text._text", "", "-Wl,--no-as-needed", venv.world.library("text/libtext.so", OLDER, *C10))
    venv.write("text/__init__.py", "from . import _text")
    assert findings(venv.probe()) == MISMATCH


def test_torchao_goes_on_without_its_kernels(venv):
    venv.add_torch()
    venv.world.library("torchao/_C.abi3.so", OLDER, *C10)
    venv.record("torchao", "0.16.0", "torchao")
    assert findings(venv.probe()) == [("warning", "torch-mismatch", "load")]
