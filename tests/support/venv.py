"""A real virtual environment with small packages that load NVIDIA's real libraries."""

import ast
import functools
import re
import sys
import sysconfig
from pathlib import Path

from support import parts
from support.world import World, fake_driver

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
# A PyModuleDef of the stable ABI, spelled out because a machine may lack Python.h.
_MODULE = """
{code}
static struct {{ long references, head[4]; const char *name; long rest[7]; }} module = {{1, {{0}}, "{name}"}};
void *PyModule_Create2(void *, int);
void *PyInit_{name}(void) {{ return PyModule_Create2(&module, 3); }}
"""
_AROUND_TORCHS_CODE = """from __future__ import annotations
import ctypes, glob, os, platform, sys
_running_with_deploy = bool

{}

_load_global_deps()
from torch._C import *
"""
CALLS_CUDART = "int cudaRuntimeGetVersion(int*); void *wanted = cudaRuntimeGetVersion;"
CALLS_NEW_NVJITLINK = "int __nvJitLinkComplete_12_4(); void *wanted = __nvJitLinkComplete_12_4;"


@functools.cache
def torchs_loading_code(version):
    """The functions with which a real release loads CUDA, as the __init__.py of a small torch."""
    source = parts.torch_init(version).read_text()
    wanted = ("_preload_cuda", "_load_global_deps", "_get_cuda_dep")
    functions = (each for each in ast.parse(source).body if getattr(each, "name", "").startswith(wanted))
    return _AROUND_TORCHS_CODE.format("\n\n".join(ast.get_source_segment(source, x) for x in functions))


class Venv:
    def __init__(self, sandbox, prefix="venv"):
        self.sandbox = sandbox
        self.python = sandbox.home / prefix / "bin/python"
        parts.call(parts.UV, "venv", "--python", sys.executable, self.python.parents[1])
        self.site = next(self.python.parents[1].glob("lib/*/site-packages"))
        self.world = World(self.site)
        sandbox.put_first("PATH", Path(parts.UV).parent)

    def install(self, *requirements):
        parts.check_budget(*requirements)
        parts.call(parts.UV, "pip", "install", "--python", self.python, "--no-deps", *requirements)

    def install_whole(self, *requirements):
        parts.check_budget(*requirements)
        parts.call(parts.UV, "pip", "install", "--python", self.python, *requirements)

    def write(self, relative, text=""):
        self.world.path(relative).write_text(text)

    def extension(self, module, code, *flags):
        source = _MODULE.format(code=code, name=module.rpartition(".")[2])
        return self.world.compile(module.replace(".", "/") + SUFFIX, source, "-shared", *flags)

    def record(self, name, version, *tops, requires=()):
        """Register the files below `tops` as an installed distribution."""
        files = [file for top in tops for path in self.site.glob(top) for file in (path, *path.rglob("*"))]
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        self.write(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *headers]) + "\n")
        rows = [f"{each.relative_to(self.site)},,{each.stat().st_size}" for each in files if each.is_file()]
        self.write(f"{info}/RECORD", "\n".join([*rows, f"{info}/METADATA,,", f"{info}/RECORD,,"]) + "\n")
        return self.site / info

    def add_torch(self, loading_code="2.5.1", *, finds_cudart=True):
        """_C -> libtorch_cuda -> libcusparse, whose RUNPATH cancels the RPATH above it -> nvJitLink 12.4."""
        self.install("nvidia-nvjitlink-cu12==12.4.127", "nvidia-cuda-runtime-cu12==12.4.127")
        library = self.world.library
        runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../../nvjitlink/lib"
        sparse = "nvidia/cusparse/lib/libcusparse.so.12"
        library(sparse, CALLS_NEW_NVJITLINK, "nvidia/nvjitlink/lib/libnvJitLink.so.12", runpath)
        direct = ["-Wl,-rpath,@/nvidia/cuda_runtime/lib"] if finds_cudart else []
        library(
            "torch/lib/libtorch_global_deps.so",
            CALLS_CUDART,
            "nvidia/cuda_runtime/lib/libcudart.so.12",
            *direct,
        )
        library("torch/lib/libc10.so", "void _ZN3c107currentEv() {}")
        rpath = "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN/lib:$ORIGIN/../nvidia/cusparse/lib"
        library("torch/lib/libtorch_cuda.so", "", "-Wl,--no-as-needed", sparse)
        self.extension("torch._C", "", rpath, "torch/lib/libtorch_cuda.so", "torch/lib/libc10.so")
        self.write("torch/__init__.py", torchs_loading_code(loading_code))
        self.write("torch/version.py", "__version__ = '2.5.1+cu124'\ncuda = '12.4'\n")
        self.record("nvidia-cusparse-cu12", "12.3.1", "nvidia/cusparse", requires=["nvidia-nvjitlink-cu12"])
        pins = [
            "nvidia-nvjitlink-cu12==12.4.127",
            "nvidia-cuda-runtime-cu12==12.4.127; sys_platform == 'linux'",
        ]
        self.record("torch", "2.5.1", "torch", requires=pins)

    def add_triton(self, release):
        """Add the real Triton. Returns the directory of a driver that has what its helper calls."""
        site = parts.site(f"triton-{release}-{self.site.parent.name}", f"triton=={release}", "setuptools")
        self.write("triton.pth", str(site))
        names = set(re.findall(r"\b(cu[A-Z]\w+)\(", (site / "triton/backends/nvidia/driver.c").read_text()))
        names |= {"cuCtxPushCurrent_v2", "cuInit", "cuDeviceGetCount"}
        names -= {"cuOccupancyMaxActiveClusters"}
        code = "".join(f"int {name}() {{ return 0; }}" for name in names)
        return fake_driver(self.sandbox.home / "driver", code=code)

    def probe(self, *arguments):
        return self.sandbox.probe("--python", self.python, *arguments)

    def error_of(self, code):
        """The last line of a failure, or None where the code works."""
        done = self.sandbox.run(self.python, "-c", code)
        return done.stderr.strip().splitlines()[-1] if done.returncode else None
