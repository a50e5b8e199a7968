"""diagnose, on logs from other machines."""

import codecs
import io
import re
import tracemalloc

import pytest

import cudaguard_build
from cudaguard_build.logs.clues import find_clues

WALL = """[ 98%] Linking CXX executable ../../bin/tool
/usr/bin/ld: warning: libcudart.so.12, needed by ../../bin/libk.so, not found (try using -rpath)
/usr/bin/ld: ../../bin/libk.so: undefined reference to `cudaFree@libcudart.so.12'
/usr/bin/ld: ../../bin/libk.so: undefined reference to `cublasCreate_v2@libcublas.so.12'
collect2: error: ld returned 1 exit status
"""
IMPORT = """Traceback (most recent call last):
  File "/gone/lib/python3.12/site-packages/torch/__init__.py", line 3, in <module>
ImportError: /gone/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12
"""


def explained(data):
    return cudaguard_build.diagnose(io.BytesIO(data if isinstance(data, bytes) else data.encode()), env={})


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("CUDA error: CUDA driver is a stub library", "driver-shadowed"),
        ("cudaGetDeviceCount returned 35", "driver-too-old"),
        (
            "RuntimeError: CUDA error: no kernel image is available for execution on the device",
            "arch-uncovered",
        ),
        ("CUDA error 222 at ggml-cuda.cu:10", "driver-ptx"),
        ("Unexpected error from cudaGetDeviceCount(). Error 803: system has", "driver-mismatch"),
        ("forward compatibility was attempted on non supported HW", "driver-mismatch"),
        ("warning: no usable GPU found, --gpu-layers option will be ignored", "cuda-absent"),
        ("AssertionError: Torch not compiled with CUDA enabled", "cuda-absent"),
        ("Outdated cuDNN installation found.", "library-too-old"),
        (
            "CuPy failed to load libnvrtc.so.12: OSError: libnvrtc.so.12: cannot open shared object file",
            "library-unreachable",
        ),
        ("#error -- unsupported GNU version! gcc versions later than 13 are not supported!", "host-compiler"),
        ("No CMAKE_CUDA_COMPILER could be found.", "nvcc-absent"),
        ("  No CUDA toolset found.", "toolkit-incomplete"),
        (r"Could not find module 'C:\env\llama_cpp\lib\llama.dll' (or one of its", "library-unreachable"),
        ("/x/cuda_utils.so: undefined symbol: cuModuleGetFunction", "triton-helper"),
        ("/x/attn.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs", "torch-mismatch"),
    ],
)
def test_a_log_from_another_machine(line, code):
    report = explained(line)
    (finding,) = report.findings
    labels = [each.label.strip() for each in finding.evidence]
    assert (finding.code, report.fix, report.checked) == (code, None, ())
    assert "untested fix" in labels and labels[-1] == "to confirm"


@pytest.mark.parametrize(
    "log",
    [
        "",
        "-- Found CUDAToolkit: 12.4\n/usr/bin/ld: a.o: undefined reference to `curl_easy_init'",
        "libssl.so.3: cannot open shared object file\ncurl: error 35: handshake\nmake: *** [cuda.o] Error 2",
    ],
)
def test_a_log_with_no_cuda_failure_gets_no_guess(log):
    report = explained(log)
    assert (report.failed, report.findings) == (False, ()) and "no CUDA failure" in report.statement


PASTED = {
    "joined": lambda log: " ".join(log.splitlines()),
    "cut": lambda log: log[12:-1].removesuffix("exit status"),
    "ray": lambda log: re.sub(r"(?m)^", "\x1b[36m(Worker pid=7)\x1b[0m ", log),
    "docker": lambda log: re.sub(r"(?m)^", "#12 41.07 ", log),
    "timestamps": lambda log: re.sub(r"(?m)^", "2026-01-02T03:04:05.6Z ", log),
    "colours": lambda log: re.sub(r"undefined|cuda\w+", "\x1b[01;31m\\g<0>\x1b[K\x1b[m", log),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "utf-16": lambda log: log.encode("utf-16"),
    "utf-16 bare": lambda log: log.encode("utf-16-be"),
    "bom": lambda log: codecs.BOM_UTF8 + log.encode(),
    "curly": lambda log: log.replace("`", "\u2018").replace("'", "\u2019"),
    "fenced": lambda log: f"It fails:\n```text\n{log}```\n",
    "underscores eaten": lambda log: log.replace("__", ""),
    "underscores escaped": lambda log: log.replace("_", "\\_"),
}


@pytest.mark.parametrize("log", [WALL, IMPORT], ids=["wall", "import"])
@pytest.mark.parametrize("way", PASTED)
def test_a_pasted_log_gives_the_clean_logs_result(log, way):
    assert explained(log).findings and explained(PASTED[way](log)) == explained(log)


@pytest.mark.parametrize("offset", [-1100, -1024, -70, -48, -20, 0])
def test_a_clue_across_two_chunks(offset):
    line = WALL.splitlines()[2].replace("undefined", "\x1b[31mundefined")
    assert explained(" " * ((1 << 20) + offset) + line + " " * 5000) == explained(line)


def test_memory_does_not_grow_with_the_log():
    class Endless(io.RawIOBase):
        chunks = 64

        def read(self, size):
            self.chunks -= 1
            return b"x" * size if self.chunks > 0 else WALL.encode() if self.chunks == 0 else b""

    tracemalloc.start()
    clues = find_clues(Endless())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clues and peak < 16 << 20


def advice(log):
    return " ".join(each.text for finding in explained(log).findings for each in finding.evidence)


def test_torchs_false_warning_about_gb10_is_not_a_failure():
    warning = "Found GPU0 X which is of cuda capability {}.\n Minimum and Maximum cuda capability supported"
    warning += " by this version of PyTorch is\n (8.0) - ({})"
    assert not explained(warning.format("12.1", "12.0")).findings
    assert (
        explained(warning.format("12.1", "9.0")).findings
        and explained(warning.format("6.1", "12.0")).findings
    )


@pytest.mark.parametrize(
    ("log", "present", "absent"),
    [
        ("unsupported Microsoft Visual Studio version!", "2026 needs CUDA 13.2", "12.4 or later"),
        ("/cuda-13.0/x.h: fatal error: thrust/sort.h: No such file or directory", "include/cccl", "CUB_HOME"),
        ("/cuda-12.4/x.h: fatal error: thrust/sort.h: No such file or directory", "CPATH", "include/cccl"),
        ("/usr/bin/ld: cannot find -lnccl", "with conda: nccl", "libnccl-dev"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_107'", "CUDA 13.4 or later", "does not support"),
        ("The detected CUDA version (13.1) mismatches the version", "whl/cu13", "cu131"),
        (
            "torch 2.14.1+cpu: Torch not compiled with CUDA enabled",
            "torch==2.14.1+cu13",
            "cu128",
        ),
        ("/lib/python3.9/x.py: Torch not compiled with CUDA enabled", "torchaudio==2.8.0", "torch==2.11"),
        ("torch 2.99.0+cpu: Torch not compiled with CUDA enabled", "newer than cudaguard's", "torch==2.99"),
        (
            "torch 2.6.0+cu124 operator torchvision::nms does not exist",
            "torchaudio==2.6.0+cu124",
            "cu126",
        ),
        (
            "torch 2.8.0+cu128 xFormers can't load C++/CUDA extensions.",
            "--no-deps xformers==0.0.32.post2",
            "cu126",
        ),
        ("CUDA capability sm_61 is not compatible with the current PyTorch", "whl/cu126", "cu128"),
    ],
)
def test_advice_agrees_with_the_vendors(log, present, absent):
    assert present in advice(log) and absent not in advice(log)


PTXAS = "ptxas fatal : Value 'sm_121a' is not defined for option 'gpu-name'"
SMI = "| NVIDIA-SMI 580.65 Driver Version: 580.65.06 CUDA Version: 13.0 |\n"
TEXTURE = "(96): error: texture is not a template"
NO_DEVICE_CODE = "CUDA kernel mul_mat has no device code compatible with CUDA arch 860, was compiled for: "


@pytest.mark.parametrize(
    ("cause", "log", "contradicting"),
    [
        (
            "compiler's path",
            "error: cublas_v2.h: No such file",
            "g++ -I/opt/cuda/include error: cublas_v2.h: No such file",
        ),
        ("the nvcc that ran", PTXAS, f"triton.runtime.errors.PTXASError: {PTXAS}"),
        ("the nvcc that ran", PTXAS, f"ptxas exited with non-zero error code 65280, output: {PTXAS}"),
        ("written for an older CUDA", f"k.cu{TEXTURE}", f"/x/include/cub/a.cuh{TEXTURE}"),
        ("compiled for other architectures", f"{NO_DEVICE_CODE}520,610", f"{NO_DEVICE_CODE}610,800"),
        ("CPU-only", "Torch is not able to use GPU", "torch 2.8.0+cu128 Torch is not able to use GPU"),
        ("too old for the", "cudaErrorInsufficientDriver", f"{SMI}cudaErrorInsufficientDriver"),
        ("driver is missing, not", "cudaErrorNoDevice", f"{SMI}cudaErrorNoDevice"),
        ("dropped", "Unsupported gpu architecture 'sm_70'", "/cuda-8.0 Unsupported gpu architecture 'sm_70'"),
        (
            "too old for the feature",
            "FlashAttention only supports Ampere",
            "NVIDIA GeForce RTX 5090: FlashAttention only supports Ampere",
        ),
        (
            "does not search",
            "libcudart.so.12: no such file",
            "/opt/cuda-11.8/lib64 libcudart.so.12: no such file",
        ),
        ("driver is missing, not", "Found no NVIDIA driver", "/opt/homebrew/x.py Found no NVIDIA driver"),
        ("export", "CUDA_HOME is not set", "C:\\Python\\x.py CUDA_HOME is not set"),
        ("--gpus", "docker run x nvidia-smi: not found", "podman run x nvidia-smi: not found"),
        ("--runtime=docker", "unknown runtime specified nvidia", "kubelet: unknown runtime specified nvidia"),
    ],
)
def test_a_fact_rules_a_cause_out(cause, log, contradicting):
    assert cause in advice(log) and advice(contradicting) and cause not in advice(contradicting)


def test_a_report_has_at_most_three_causes():
    report = explained(f"{WALL}\ncudaErrorNoDevice\nunsupported GNU version\nnvcc: not found")
    labels = [each.label for finding in report.findings for each in finding.evidence]
    assert len(report.findings) == 3 and sum(each.startswith("cause") for each in labels) == 3


@pytest.mark.parametrize(
    ("log", "library"),
    [
        ("error LNK2019: unresolved external symbol __imp_cublasSgemm_v2 referenced in", "cublas.lib"),
        ("error LNK2001: unresolved external symbol cublasLtCreate", "cublasLt.lib"),
        ("error LNK2001: unresolved external symbol cuMemCreate", "cuda.lib"),
    ],
)
def test_msvcs_symbols_get_their_library(log, library):
    assert explained(log).findings[0].libraries == (library,) and f"add {library}" in advice(log)


ERROR = "libcudart.so.12: cannot open shared object file"


@pytest.mark.parametrize(
    "log",
    [
        f"HEAD is now at 3f2a1bc Fix '{ERROR}'\nbuilding\n",
        f"[main 3f2a1bc] Fix '{ERROR}'\n 1 file changed\n",
        f"$ git log --oneline\n3f2a1bc Fix {ERROR}\n77c01de Fix 'no usable GPU found'\n",
        f"commit 3f2a1bc\nAuthor: A <a@b.example>\nDate:   Fri\n\n    Fix\n\n    It said {ERROR}\nok\n",
        f"2026-01-02T03:04:05.6Z HEAD is now at 3f2a1bc Fix {ERROR}\n",
        f"Title: fix {ERROR}\n[9/9] Linking CXX executable app\n",
        f"test_hint[{ERROR}] PASSED\n==== 12 passed in 3.1s ====\n",
        f"PR: {ERROR}\n100% tests passed, 0 tests failed out of 4\n\nTotal Test time (real) = 1 sec\n",
    ],
)
def test_a_passing_log_that_quotes_an_error_is_no_failure(log):
    assert not explained(log).failed and explained(f"{log}./app: error: {ERROR}\n").failed


@pytest.mark.parametrize(
    "log",
    [
        f"Traceback (most recent call last):\nImportError: {ERROR}\nSuccessfully installed x-1\n",
        "-- Disabling CUDA support for dlib.\n[100%] Built target dlib\n",
        f"{ERROR}\n=== 1 failed, 12 passed ===\n",
    ],
)
def test_a_later_success_does_not_hide_a_failure(log):
    assert explained(log).failed


@pytest.mark.parametrize("log", ["", "Segmentation fault", "CUDA frobnicator error"])
def test_a_log_that_is_not_understood_gets_a_next_step(log):
    assert re.search(r"cudaguard\S* run --.*cudaguard\S* probe", explained(log).statement)


def test_an_optional_cuda_check_is_not_blamed_for_another_cmake_error():
    log = "-- Looking for a CUDA compiler - NOTFOUND\nCMake Error at x.cmake:9 (message):\n  {} is required\n"
    assert not explained(log.format("OpenSSL")).failed and explained(log.format("CUDA")).failed


def test_no_toolkit_is_offered_for_an_architecture_that_none_of_them_has():
    assert "install-toolkit" in advice("Unsupported gpu architecture 'compute_61'")
    assert "install-toolkit" not in advice("Unsupported gpu architecture 'compute_30'")


def test_a_jetson_is_offered_no_toolkit_download():
    log = "./a: error while loading shared libraries: libcudart.so.12: cannot open shared object file\n"
    assert "install-toolkit" in str(explained(log).to_dict())
    assert "install-toolkit" not in str(explained(f"jetson orin\n{log}").to_dict())
