"""Real packages that open CUDA by name. tests/python/real_environments.py has many more, and pastes all."""

import json

import pytest
from support import parts
from support.real_use import use_of
from support.sandbox import findings

UNREACHABLE = ("warning", "library-unreachable", "load")
CUBLAS = "nvidia-cublas-cu12==12.4.5.8"


def first(report):
    return report["findings"][0]


def test_onnxruntime_falls_back_without_cuda_and_under_the_cpu_wheel(venv):
    venv.sandbox.register(parts.real_driver())
    venv.install_whole("onnxruntime-gpu==1.32.0")
    report = venv.probe()
    assert findings(report) == [UNREACHABLE] and "will fall back to the CPU" in first(report)["message"]
    assert findings(venv.probe("--expect-cuda")) == [("error", *UNREACHABLE[1:])]
    assert venv.error_of(use_of("onnxruntime"))
    venv.install("nvidia-cublas==13.1.0.3", "nvidia-cuda-runtime==13.0.96", "nvidia-curand==10.4.0.35")
    report = venv.probe("--expect-cuda")
    assert findings(report) == [UNREACHABLE] and "preload_dlls" in first(report)["alternatives"][0]
    assert f"{venv.python.parent}/activate" in report["fix"]["summary"]
    venv.sandbox.paste(report["fix"])
    assert (findings(venv.probe("--expect-cuda")), venv.error_of(use_of("onnxruntime"))) == ([], None)
    venv.install("onnxruntime==1.23.2")
    report = venv.probe()
    assert findings(report) == [("warning", "wheels-overlap", "load")] and venv.error_of(
        use_of("onnxruntime")
    )
    parts.call(parts.UV, "pip", "uninstall", "--python", venv.python, "onnxruntime")
    report = venv.probe()
    assert findings(report) == [("error", "wheels-overlap", "load")]
    venv.sandbox.paste(report["fix"])
    assert (findings(venv.probe()), venv.error_of(use_of("onnxruntime"))) == ([], None)


def test_ctranslate2_does_not_look_in_the_wheels_for_cublas_or_cudnns_parts(venv):
    venv.install_whole("ctranslate2==4.5.0", "setuptools<80", CUBLAS, "nvidia-cudnn-cu12==9.1.0.70")
    report = venv.probe("--confirm")
    assert findings(report) == [UNREACHABLE]
    assert {"libcublas.so.12", "libcudnn_ops.so.9"} <= set(first(report)["libraries"])
    assert sorted(
        (each["works"], each["works_after_fix"], each["held"]) for each in report["confirmations"]
    ) == [
        (False, True, True),
        (False, True, True),
        (True, None, True),
    ]
    venv.sandbox.paste(report["fix"])
    assert (findings(venv.probe("--expect-cuda")), venv.error_of(use_of("ctranslate2"))) == ([], None)


def test_what_only_loads_after_torch_is_a_note(venv):
    venv.install_whole("ctranslate2==4.9.4", "torch==2.5.1")
    report = venv.probe()
    assert findings(report) == [] and "import torch first" in json.dumps(report["findings"])
    assert venv.error_of(use_of("ctranslate2")) and not venv.error_of(use_of("torch", "ctranslate2"))


@pytest.mark.parametrize("version", ["14.3.0", "13.3.0"])
def test_cupy_needs_headers_beside_nvrtc(venv, version):
    venv.install_whole(f"cupy-cuda12x=={version}", "nvidia-cuda-nvrtc-cu12==12.4.127")
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(venv.site / "nvidia/cuda_nvrtc/lib")
    report = venv.probe()
    assert findings(report) == [UNREACHABLE, ("warning", "jit-toolkit", "load")]
    assert (
        "libcublas.so.12" in first(report)["libraries"] and "libnccl.so.2" not in first(report)["libraries"]
    )
    assert report["findings"][1]["symptom"] in venv.sandbox.run(venv.python, "-c", use_of("cupy")).stderr
    venv.sandbox.paste(venv.probe("--ignore", "library-unreachable")["fix"])
    assert (findings(venv.probe()), venv.error_of(use_of("cupy"))) == ([UNREACHABLE], None)


def test_a_log_of_cupys_missing_headers_leads_to_the_missing_toolkit(venv):
    venv.install_whole("cupy-cuda12x==14.3.0")
    (log := venv.sandbox.home / "failure.log").write_text("RuntimeError: Failed to find CUDA headers.")
    said = venv.sandbox.run(*parts.CUDAGUARD, "diagnose", log, "--python", venv.python).stdout
    assert "error[library-unreachable]" in said and "cupy-cuda12x[ctk]==14.3.0" in said


def test_cupy_compiles_with_the_nvrtc_of_the_other_major(venv):
    venv.install_whole("cupy-cuda12x==14.3.0", "nvidia-cuda-nvrtc==13.0.88", "nvidia-cuda-runtime==13.0.96")
    report = venv.probe()
    assert ("note", "jit-toolkit", "load") in findings(report, "note") and not venv.error_of(use_of("cupy"))
    assert "libnvrtc.so.12" not in first(report)["libraries"]
    assert ("error", "driver-too-old", "run") in findings(venv.probe("--target-driver", "575"))


def stand_ins(venv, *names):
    """Put empty libraries where NVIDIA's wheels have theirs, which are gigabytes."""
    for folder, name in (each.split("/") for each in names):
        venv.world.library(f"nvidia/{folder}/lib/lib{name}")


MATHS = "cublas/cublas.so.12", "cusparse/cusparse.so.12", "cufft/cufft.so.11", "cusolver/cusolver.so.11"


def test_jax_needs_cupti_a_new_cudnn_and_a_plugin_of_its_release(venv):
    venv.install("jax-cuda12-plugin==0.10.2", "jax-cuda12-pjrt==0.10.2", "nvidia-cudnn-cu12==9.1.0.70")
    stand_ins(venv, "cuda_runtime/cudart.so.12", *MATHS)
    venv.record("jaxlib", "0.10.1")
    report = venv.probe()
    assert [each[1] for each in findings(report)] == [
        "library-unreachable",
        "library-too-old",
        "package-mismatch",
    ]
    assert first(report)["libraries"] == ["libcupti.so.12"]
    words = [word for command in report["fix"]["commands"] for word in command]
    assert {"nvidia-cudnn-cu12<10.0,>=9.8", "jax-cuda12-plugin[with-cuda]==0.10.1"} <= set(words), words


def test_tensorflow_falls_back_without_any_one_library(venv):
    venv.install("tensorflow==2.22.1")
    stand_ins(venv, "cuda_runtime/cudart.so.12", "cublas/cublasLt.so.12", *MATHS)
    report = venv.probe()
    assert (findings(report), first(report)["libraries"]) == ([UNREACHABLE], ["libcudnn.so.9"])
    assert report["fix"]["commands"][0][-1] == "tensorflow[and-cuda]==2.22.1"
    assert report["packages"] == [
        {
            "name": "tensorflow",
            "version": "2.22.1",
            "cuda": "12.5",
            "status": "broken",
            "reason": UNREACHABLE[1],
        }
    ]


@pytest.mark.parametrize("value", ["130", "122", ""])
def test_bitsandbytes_under_a_leftover_variable(venv, value):
    venv.install_whole("torch==2.5.1")
    venv.install("bitsandbytes==0.51.0")
    assert findings(venv.probe()) == []
    venv.sandbox.env["BNB_CUDA_VERSION"] = value
    report = venv.probe()
    assert findings(report) == [("warning", "package-mismatch", "load")]
    assert f"BNB_CUDA_VERSION={value} " in first(report)["message"]
    assert report["fix"]["shell"] == "unset BNB_CUDA_VERSION"


@pytest.mark.parametrize("name", ["deepspeed", "flashinfer-python"])
def test_what_compiles_on_first_use_needs_nvcc(venv, toolkit, name):
    venv.add_torch()
    venv.write("torch/include/c10/cuda/CUDAStream.h", "#include <cuda_runtime_api.h>\n")
    venv.record(name, "1.0")
    warning = [("warning", "jit-toolkit", "load")]
    assert findings(venv.probe()) == warning and "--cuda 12.4" in venv.probe()["fix"]["shell"]
    venv.sandbox.env["CUDA_HOME"] = str(toolkit)
    assert findings(venv.probe()) == (warning if name == "deepspeed" else [])  # it is of CUDA 13
    venv.write("torch/version.py", "__version__ = '2.5.1'\ncuda = '13.0'\n")
    assert findings(venv.probe()) == []
    venv.sandbox.env |= {"CUDA_HOME": "/nowhere", "CUDAToolkit_ROOT": str(toolkit)}
    assert venv.probe()["fix"]["env"] == {"CUDA_HOME": str(toolkit)}
