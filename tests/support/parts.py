"""Real toolkits and tools from PyPI, fetched once and shared. Tests never change them."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path

import filelock
import pytest
import uv

CHECKOUT = Path(__file__).parents[2]
STORE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "cudaguard-tests"
UV = uv.find_uv_bin()
CUDAGUARD = (sys.executable, "-m", "cudaguard_build")
CMAKE = os.environ.get("TEST_CMAKE", "4")
TOOLKIT = "cuda-toolkit[nvcc,cudart,cublas,cccl,crt,nvvm,culibos]==13.0.2"
# All that the quick tests may fetch, as parts or into a virtual environment. It has to stay under 3 GB.
QUICK_PARTS = {
    "cuda-13.0",
    f"cmake-{CMAKE}",
    "ninja",
    "cudart-12.1.105",
    "cudart-12.4.127",
    "nvjitlink-12.1.105",
    "nvjitlink-12.4.127",
    "torch-2.5.1-macos",
    "triton-3.3.1-python{}.{}".format(*sys.version_info),
    "nvidia-cuda-runtime-cu12==12.4.127",
    "nvidia-nvjitlink-cu12==12.4.127",
}
in_quick_test = False  # conftest.py sets it for each test


def call(*argv, **options):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def check_budget(*names):
    if in_quick_test and (others := set(names) - QUICK_PARTS):
        pytest.fail(f"a quick test may fetch only parts.QUICK_PARTS, and not {others}")


def once(name, make):
    check_budget(name)
    STORE.mkdir(parents=True, exist_ok=True)
    folder, done = STORE / name, STORE / f"{name}.done"
    with filelock.FileLock(STORE / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


def site(name, *requirements):
    install = [UV, "pip", "install", "--python", sys.executable, "--target"]
    return once(name, lambda folder: call(*install, folder, *requirements))


def source_release(name, version):
    """Fetched directly, because `pip download` starts to build some of these."""

    def fetch(folder):
        index = f"https://pypi.org/simple/{name}/"
        with urllib.request.urlopen(index) as page:
            link, digest = re.search(
                rf'href="([^"]*-{version}\.tar\.gz)#sha256=(\w+)', page.read().decode()
            ).groups()
        with urllib.request.urlopen(urllib.parse.urljoin(index, link)) as download:
            data = download.read()
        assert hashlib.sha256(data).hexdigest() == digest
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            archive.extractall(folder, filter="data")

    return next(once(f"{name}-{version}", fetch).iterdir())


def cmake(version=CMAKE):
    return site(f"cmake-{version}", f"cmake=={version}.*") / "cmake/data/bin"


def ninja():
    return site("ninja", "ninja") / "bin"


def wheels13():
    return site("cuda-13.0", TOOLKIT) / "nvidia/cu13"


def math_headers():
    """The headers of cuSPARSE and cuSOLVER for CUDA 13.0, which torch's own include."""
    wheels = "nvidia-cusparse==12.6.3.3", "nvidia-cusolver==12.0.4.66"
    return site("math-13.0", "--no-deps", *wheels) / "nvidia/cu13/include"


def link_toolkit(folder):
    call(*CUDAGUARD, "link-toolkit", folder, "--nvcc", wheels13() / "bin/nvcc")
    return folder


def conda_toolkit():
    """CUDA 12.9 from conda-forge, without a host compiler."""
    need("micromamba")
    packages = "cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev libcublas-dev cuda-nvml-dev"
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", *packages.split(), "-p"]
    return once("conda-12.9", lambda folder: call(*create, folder))


def conda_gxx(major=12):
    """conda-forge's g++, which brings a sysroot."""
    need("micromamba")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", f"gxx_impl_linux-64={major}", "-p"]
    return once(f"conda-gxx-{major}", lambda folder: call(*create, folder)) / "bin/x86_64-conda-linux-gnu-g++"


def conda_python(version="3.10"):
    """By default the oldest supported Python. conda builds it for an old glibc, so `os` lacks functions."""
    need("micromamba")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", f"python={version}", "-p"]
    return once(f"conda-python-{version}", lambda folder: call(*create, folder)) / "bin/python"


def cudart12(minor):
    """The folder of the run-time wheel of CUDA 12.1 or 12.4, with lib and include."""
    version = {1: "12.1.105", 4: "12.4.127"}[minor]
    return site(f"cudart-{version}", f"nvidia-cuda-runtime-cu12=={version}") / "nvidia/cuda_runtime"


def nvjitlink12(minor):
    version = {1: "12.1.105", 4: "12.4.127"}[minor]
    return site(f"nvjitlink-{version}", f"nvidia-nvjitlink-cu12=={version}") / "nvidia/nvjitlink/lib"


def torch(version):
    """The folder of a real torch, without its dependencies."""
    return site(f"torch-{version}", "--no-deps", f"torch=={version}") / "torch"


def torch_init(version):
    """torch's __init__.py. That of 2.5.1 is the same in the wheel for macOS, which has 64 MB and not 906."""
    if version != "2.5.1":
        return torch(version) / "__init__.py"
    for_macos = "--python-platform", "aarch64-apple-darwin", "--python-version", "3.11"
    return site("torch-2.5.1-macos", *for_macos, "--no-deps", "torch==2.5.1") / "torch/__init__.py"


def old_cudnn():
    return site("cudnn-9.1", "--no-deps", "nvidia-cudnn-cu12==9.1.0.70") / "nvidia/cudnn/lib"


def real_driver(version="595.45.04"):
    """The folder of a libcuda that loads, and answers that there is no GPU. 575.57.08 runs no CUDA 13."""
    need("micromamba")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", "--no-deps", f"cuda-compat-impl={version}"]
    prefix = once(f"driver-{version}", lambda folder: call(*create, "-p", folder))
    return next(prefix.rglob("libcuda.so.1")).parent


def micromamba():
    """A folder with micromamba alone."""
    need("micromamba")

    def make(folder):
        folder.mkdir()
        (folder / "micromamba").symlink_to(shutil.which("micromamba"))

    return once("micromamba", make)


def managers():
    """A folder with uv, micromamba, Poetry and pixi."""
    need("micromamba")

    def make(folder):
        call("micromamba", "create", "-qy", "-c", "conda-forge", "-p", folder, "pixi")
        call(UV, "venv", "--python", sys.executable, folder / "poetry")
        call(UV, "pip", "install", "--python", folder / "poetry/bin/python", "poetry")
        (folder / "tools").mkdir()
        for tool in UV, shutil.which("micromamba"), folder / "bin/pixi", folder / "poetry/bin/poetry":
            (folder / "tools" / Path(tool).name).symlink_to(tool)

    return once("managers", make) / "tools"


def powershell():
    need("micromamba")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", "powershell", "-p"]
    return once("powershell", lambda folder: call(*create, folder)) / "bin/pwsh"


def cuobjdump():
    return site("cuobjdump", "nvidia-cuda-cuobjdump") / "nvidia/cu13/bin/cuobjdump"


def compiler_cache(name):
    """ccache or sccache."""
    need("micromamba")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", name, "-p"]
    return once(name, lambda folder: call(*create, folder)) / "bin" / name
