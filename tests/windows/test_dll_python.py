"""Python environments and wheels. Each package's real loading code fails, and works after the pasted fix."""

import re
import shutil
import zipfile

import pytest
from support import parts, windows_parts
from support.sandbox import findings
from support.windows import clone, spell
from support.windows_cases import MODULE, USES_CUDART, cudart_lib, cured
from support.windows_parts import link, wheels

# With no GPU, a provider that has loaded fails at its first CUDA call.
OPENS_A_SESSION = """
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
try:
    onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"], enable_fallback=0)
except RuntimeError as error:
    print("works" * ("cudaSetDevice" in str(error)))
"""


def python_code(user, code):
    return user.python, user.write("use.py", f"{code}\nprint('works')\n")


def module(user, relative, source, *inputs):
    name = relative.rpartition("/")[2].partition(".")[0]
    library = next(user.python.parent.glob("python3?*.dll"))
    return link(user.site / relative, source + MODULE % (name, name), library, *inputs)


def with_numpy(user):
    clone(wheels("numpy", "numpy"), user.site)
    user.prefer_native("ucrtbase")  # Wine's lacks some of what numpy calls


@pytest.fixture
def llama(user):
    """The real loader of llama-cpp-python, around a small llama.dll."""
    release = parts.source_release("llama-cpp-python", "0.3.38")
    clone(wheels("typing", "typing_extensions"), user.site)
    user.write("site-packages/llama_cpp/llama_cpp.py")
    shutil.copy(release / "llama_cpp/_ctypes_extensions.py", user.site / "llama_cpp")
    code = "import pathlib\nfrom ._ctypes_extensions import load_shared_library\n"
    user.write(
        "site-packages/llama_cpp/__init__.py",
        code + "load_shared_library('llama', pathlib.Path(__path__[0], 'lib'))",
    )
    link(user.site / "llama_cpp/lib/llama.dll", USES_CUDART, cudart_lib())
    user.install("llama_cpp_python", "0.3.38")
    return python_code(user, "import llama_cpp")


def test_llama_cpp_python_ignores_the_folder_that_it_adds(user, llama):
    user.toolkit("12.9")
    report = user.probe("--python", user.python, "--confirm")
    assert [(x["works"], x["works_after_fix"], x["held"]) for x in report["confirmations"]] == [
        (False, True, True)
    ]
    assert [(x["name"], x["cuda"], x["status"]) for x in report["packages"]] == [
        ("llama-cpp-python", "12", "broken")
    ]
    log = user.write("failure.log", user.run(*llama).stderr)
    assert "checked for load" in user.cudaguard("diagnose", log, "--python", user.python).stdout
    cured(user, ["--python", user.python], "error[library-unreachable]", *llama)


def test_llama_cpp_python_and_a_cuda_path_that_is_gone(user, llama):
    user.path.append(user.toolkit("12.9") / "bin")
    assert user.works(*llama) and not findings(user.probe("--python", user.python))
    user.env["CUDA_PATH"] = user.programs / "NVIDIA GPU Computing Toolkit/CUDA/v11.8"
    cured(user, ["--python", user.python], "error[toolkit-stale]", *llama, lasts=False)


def test_a_module_does_not_search_path(user):
    user.path.append(user.toolkit("12.9") / "bin")
    user.write("site-packages/kernels/__init__.py", "from . import _native")
    module(user, "kernels/_native.pyd", USES_CUDART, cudart_lib())
    user.install("kernels", "1.0")
    done = user.cudaguard("run", "--", *python_code(user, "import kernels"))
    assert (
        done.returncode == 1
        and "failed because of a CUDA setup problem" in done.stderr
        and "cudart64_12" in done.stderr
    )
    said = cured(
        user, ["--python", user.python], "error[library-unreachable]", *python_code(user, "import kernels")
    )
    assert "directories, not on PATH" in said


def test_a_package_that_adds_the_folder_itself_is_healthy(user):
    user.toolkit("12.9")
    code = (
        "import os\nos.add_dll_directory(os.path.join(os.environ['CUDA_PATH'], 'bin'))\nfrom . import _native"
    )
    user.write("site-packages/kernels/__init__.py", code)
    module(user, "kernels/_native.pyd", USES_CUDART, cudart_lib())
    user.install("kernels", "1.0")
    report = user.probe("--python", user.python)
    assert user.works(*python_code(user, "import kernels")) and not findings(report)
    assert [each["status"] for each in report["packages"]] == ["fine"]
    assert "python3" not in str(user.probe(user.site / "kernels")["findings"])


@pytest.fixture
def torch(user):
    """Small DLLs, loaded by the real torch's code."""
    real = (wheels("torch", "torch==2.9.1") / "torch/__init__.py").read_text(encoding="utf-8")
    code = re.search(
        r'^if sys.platform == "win32":.*?del _load_dll_libraries\n', real, re.DOTALL | re.MULTILINE
    )[0]
    user.write(
        "site-packages/torch/__init__.py",
        f"import builtins, ctypes, glob, os, platform, sys, textwrap\n{code}",
    )
    user.write("site-packages/torch/version.py", "__version__ = '2.9.1+cu128'\ncuda = '12.8'\n")
    link(user.site / "torch/lib/torch_cuda.dll", USES_CUDART, cudart_lib())
    return user.site / "torch/lib"


def test_torch_falls_back_on_path(user, torch):
    user.toolkit("12.9")
    user.install("torch", "2.9.1+cu128")
    cured(user, ["--python", user.python], "error[library-unreachable]", *python_code(user, "import torch"))


def test_an_extension_for_another_torch(user, torch):
    shutil.copy(windows_parts.cudart12(9) / "bin/cudart64_12.dll", torch)
    other = link(user.home / "other/torch_cuda.dll", "int newer(void) { return 1; }")
    user.write("site-packages/ops/__init__.py", "import torch\nfrom . import _C")
    module(user, "ops/_C.pyd", "int newer(void); int version(void) { return newer(); }", other)
    user.install("torch", "2.9.1+cu128"), user.install("ops", "1.0", "torch==2.10.0")
    report = user.probe("--python", user.python)
    assert user.works(*python_code(user, "import torch")) and not user.works(*python_code(user, "import ops"))
    assert findings(report) == [("error", "torch-mismatch", "load")]
    assert report["fix"] is None  # no installer replaces what is on PYTHONPATH
    user.env["PYTHONPATH"] = user.guard
    user.run(user.python, "-m", "venv", "--without-pip", "--system-site-packages", "env")
    shutil.copytree(user.site, user.home / "env/Lib/site-packages", dirs_exist_ok=True)
    report = user.probe("--python", user.home / "env/Scripts/python.exe")
    assert report["fix"]["commands"][0][-2:] == [
        "https://download.pytorch.org/whl/cu128",
        "torch==2.10.0+cu128",
    ]
    assert "ops 1.0 was built for torch 2.10.0" in report["findings"][0]["message"]


def test_bitsandbytes_opens_only_the_library_for_torchs_cuda(user, torch):
    shutil.copy(windows_parts.cudart12(9) / "bin/cudart64_12.dll", torch)
    user.write("site-packages/bitsandbytes/cextension.py")
    for release, library in (
        ("128", cudart_lib()),
        ("130", windows_parts.cuda13() / "bin/x86_64/cudart64_13.dll"),
    ):
        link(user.site / f"bitsandbytes/libbitsandbytes_cuda{release}.dll", USES_CUDART, library)
    user.install("torch", "2.9.1+cu128"), user.install("bitsandbytes", "0.48.0")
    assert not findings(user.probe("--python", user.python))
    user.env["BNB_CUDA_VERSION"] = "130"
    report = user.probe("--python", user.python)
    assert findings(report) == [("warning", "package-mismatch", "load")]
    assert report["fix"]["env"] == {"BNB_CUDA_VERSION": None}


def test_onnxruntime(user):
    clone(wheels("onnxruntime", "onnxruntime-gpu==1.32.0"), user.site)
    clone(windows_parts.cublas13(), user.toolkit("13.0") / "bin/x64")
    with_numpy(user)
    use = user.python, user.write("use.py", OPENS_A_SESSION)
    said = cured(user, ["--python", user.python, "--expect-cuda"], "error[library-unreachable]", *use)
    assert "onnxruntime-gpu will fall back to the CPU" in said
    report = user.probe("--python", user.python, "--target-arch", "52")
    assert findings(report) == [("warning", "arch-uncovered", "run")]


def test_ctranslate2_gets_cublas_from_a_wheel(user):
    clone(wheels("ctranslate2", "ctranslate2==4.9.5"), user.site)
    report = user.probe("--python", user.python)
    assert findings(report) == [("warning", "library-unreachable", "load")]
    assert report["fix"]["commands"][0][-1] == "nvidia-cublas-cu12==12.*"
    clone(wheels("cublas-12", "nvidia-cublas-cu12==12.1.3.1"), user.site)
    use = python_code(user, "import ctranslate2, ctypes; ctypes.CDLL('cublas64_12.dll', winmode=0)")
    assert not user.works(*use)
    # The wheel was put in this test's own folder, and not where the fix would install it.
    copies = "\n".join(line for line in report["fix"]["shell"].splitlines() if line.startswith("copy "))
    copies = re.sub(
        r'(?m)^copy "?.*?site-packages(\S*?)"? ', lambda x: f'copy "{spell(user.site)}{x[1]}" ', copies
    )
    assert user.works(*use, after=copies), copies


def test_cupy_finds_nvrtc_in_a_wheel(user):
    clone(wheels("cupy", "cupy-cuda13x==14.2.0", "cuda-pathfinder==1.10.2"), user.site)
    with_numpy(user)
    report = user.probe("--python", user.python)
    use = python_code(user, "import cupy; from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()")
    assert not user.works(*use) and findings(report) == [("warning", "library-unreachable", "load")]
    assert "nvidia-cuda-nvrtc==13.*" in report["fix"]["commands"][0]
    root = user.toolkit("13.0")
    clone(wheels("nvrtc", "nvidia-cuda-nvrtc==13.0.88") / "nvidia/cu13/bin/x86_64", root / "bin/x64")
    lacking = user.probe("--python", user.python)["findings"][0]["libraries"]
    assert user.works(*use) and "nvrtc64_130_0.dll" not in lacking and "cublas64_13.dll" in lacking


def test_cupy_13_takes_its_dlls_from_cuda_path(user):
    clone(wheels("cupy-13", "cupy-cuda13x==13.6.0", "fastrlock"), user.site)
    with_numpy(user)
    nvrtc = wheels("nvrtc", "nvidia-cuda-nvrtc==13.0.88") / "nvidia/cu13/bin/x86_64"
    clone(nvrtc, user.toolkit("13.0") / "bin/x64")
    user.toolkit("12.9")
    use = python_code(user, "import cupy; from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()")
    fix = user.probe("--python", user.python)["fix"]
    assert not user.works(*use) and user.works(*use, after=fix["shell"]), fix


def test_a_wheel(user):
    user.path.append(user.toolkit("12.9") / "bin")
    native, wheel = (
        module(user, "kernels/_native.pyd", USES_CUDART, cudart_lib()),
        user.home / "k-1-py3-none-win_amd64.whl",
    )
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(native, "kernels/_native.pyd")
        archive.writestr("k-1.dist-info/METADATA", "Name: k\n")
    report = user.probe(wheel)
    assert not user.works(*python_code(user, "import kernels._native"))
    assert (
        findings(report) == [("error", "library-unreachable", "install")]
        and report["wheels"][0]["cuda"] == 12
    )
    cudart = shutil.copy(windows_parts.cudart12(9) / "bin/cudart64_12.dll", native.parent)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.write(cudart, "kernels/cudart64_12.dll")
    assert (
        user.works(*python_code(user, "import kernels._native")) and user.probe(wheel)["outcome"] == "passed"
    )


def test_cupy_with_dlls_that_delvewheel_has_bundled(user):
    clone(
        wheels("cupy-14.3", "cupy-cuda12x==14.3.0", "cuda-bindings==12.*", "cuda-pathfinder==1.10.2"),
        user.site,
    )
    with_numpy(user)
    done = user.run(*python_code(user, "import cupy"))
    assert done.returncode == 0, done.stderr
    assert (user.site / "cupy_cuda12x.libs").is_dir()
    assert {each[0] for each in findings(user.probe("--python", user.python))} == {"warning"}
