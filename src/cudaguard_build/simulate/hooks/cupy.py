"""CuPy, which compiles each kernel with NVRTC and CUDA's headers, and opens the maths libraries on demand.

Since release 14, cuda-pathfinder finds all of these. Earlier releases leave the libraries to the loader.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ... import catalog
from ...coverage import Weight
from ...edits import ChangePackage, Remedy, SetVariable
from ...formats.elf.binary import Binary
from ...machine.versions import RUNTIME_HEADER, Version, dotted, library_version, numbers
from ...platforms.windows.loader import Flags
from ...platforms.windows.toolkits import dll_dirs
from ...python_env.distributions import Package
from ...python_env.requirements import requirements_for
from ...report import Evidence
from .. import pathfinder
from ..dll_directories import add_from_cuda_path
from ..hook import BlindSpot, Hook, ImportContext, OnWindows
from ..interpreter import JIT_TOOLKIT, Interpreter
from ..outcome import Effect

_BINDINGS = "cuda-bindings"
_LIBS = "cupy_backends/cuda/libs"
_MODULES = {name: f"{_LIBS}/{name}." for name in ("cublas", "curand", "cusolver", "cusparse")}
_MODULES["cufft"] = "cupy/cuda/cufft."
_IMPORTS_MATHS = (
    "from cupy.cuda import cufft; from cupy_backends.cuda.libs import cublas, curand, cusolver, cusparse"
)
_OPENS_NVRTC = "import cupy; from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()"
_COMPILES = (
    "from cupy._core import core; from cupy.cuda import compiler; "
    "flags = core.assemble_cupy_compiler_options(()); "
    "flags = getattr(core, 'add_runtime_include_dirs', tuple)(flags); "
    "flags = getattr(core, 'add_cupy_include_dirs', tuple)(flags); "
    "flags += getattr(compiler, '_get_extra_include_dir_opts', tuple)(); "
    "compiler._NVRTCProgram('#include <cupy/carray.cuh>', 'k.cu').compile((*flags, '-default-device'))"
)


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    core = context.own("cupy/_core/core.")
    jitify = context.binary("cupy/cuda/jitify.")  # the one module that links NVRTC
    nvrtc = next((name for name in jitify.needed if catalog.stem(name) == "nvrtc"), None) if jitify else None
    if not (core and nvrtc and (majors := catalog.majors(nvrtc))):
        return
    builds = {int(x): each for each in context.packages.values() if (x := built_for(each))}
    if any(map(context.is_replaced, [core[0].package, *(each.name for each in builds.values())])):
        return
    if len(builds) > 1:
        yield _overlapping(context, builds, min(majors))
        return
    imported = context.start.then("import cupy", core[0].owner)
    cupy = _CuPy(context, core[0].owner, nvrtc, min(majors))
    cupy.before_import(imported)
    runtime = context.own("cupy_backends/cuda/api/runtime.")
    works = all(imported.must_open(each.path) for each in (*runtime, *core))
    _compare_bindings(context, imported, core[0].owner, min(majors))
    yield imported
    if works and imported.is_acceptable:
        yield from context.with_or_without_torch(cupy.first_kernel)
        yield from context.with_or_without_torch(cupy.maths)
        if not imported.dlls:  # there is no NCCL for Windows
            yield cupy.nccl(imported)


def _overlapping(context: ImportContext, builds: dict[int, Package], on_disk: int) -> Interpreter:
    """Report CuPy wheels for two CUDA majors. The fix keeps the one whose NVRTC is installed."""
    platform = context.machine.platform
    with_nvrtc = [x for x in builds if context.start.in_any_wheel(platform.library_name("nvrtc", x))]
    candidates = with_nvrtc or list(builds)
    kept = builds[on_disk if on_disk in candidates else max(candidates)]
    removals = (each.removal() for each in builds.values() if each is not kept)
    run = context.start.then("CuPy", kept.name)
    names = " and ".join(each.name for each in builds.values())
    run.report(
        "wheels-overlap",
        Effect.PARTLY,
        f"{names} install the same files, and the CUDA {on_disk} files have overwritten the others",
        symptom="CuPy may not function correctly because multiple CuPy packages are installed",
        remedies=((*removals, ChangePackage(kept.name, kept.version, how="again")),),
    )
    return run


def _compare_bindings(context: ImportContext, run: Interpreter, name: str, major: int) -> None:
    """Report if CuPy depends on a cuda-bindings for another CUDA major, as after an upgrade of torch."""
    python, cupy, bindings = context.start.python, context.packages.get(name), context.packages.get(_BINDINGS)
    if not (cupy and bindings and requirements_for(python, cupy, _BINDINGS)):
        return
    if (other := numbers(bindings.version)[0]) == major:
        return

    def all_accept(wanted: str, version: str) -> bool:
        users = (each for each in context.packages.values() if not context.is_replaced(each.name))
        return all(x.allows(version) for user in users for x in requirements_for(python, user, wanted))

    remedies: list[Remedy] = []
    if all_accept(_BINDINGS, f"{major}.999"):
        remedies.append((ChangePackage(_BINDINGS, f"{major}.*"),))
    elif (torch := python.packages.get("torch")) and all_accept("torch", torch.version):  # so torch stays
        remedies.append((cupy.removal(), ChangePackage(f"cupy-cuda{other}x", "*")))
    run.report(
        "package-mismatch",
        Effect.FAILS,
        f"import cupy will fail: {name} is built for CUDA {major}, but {_BINDINGS} is {bindings.version}",
        symptom="has wrong signature",
        remedies=tuple(remedies),
        alternatives=(f"install {_BINDINGS} {major}, or replace {name} with cupy-cuda{other}x",),
    )


class _CuPy:
    """The steps by which an installed CuPy loads CUDA's libraries."""

    def __init__(self, context: ImportContext, package: str, nvrtc: str, major: int) -> None:
        self._context, self._package, self._nvrtc, self._major = context, package, nvrtc, major
        self._code = context.source("cupy/_environment.py")
        self._has_pathfinder = "load_nvidia_dynamic_lib" in self._code

    def before_import(self, run: Interpreter) -> None:
        """Repeat _setup_win32_dll_directory(). It takes NVRTC's toolkit, or else CUDA_PATH's or nvcc's."""
        machine, dlls = run.machine, run.dlls
        if not dlls:
            return
        if self._has_pathfinder:
            found = pathfinder.load(run, "nvrtc", self._major).resolution.binaries()
            directories = [os.path.dirname(x.path) for x in found if catalog.stem(x.path) == "nvrtc"]
        elif machine.fs.exists(root := machine.env.get("CUDA_PATH", "")):
            below = ["bin"] if self._package.startswith("cupy-cuda") else []
            add_from_cuda_path(self._context, run, dlls, below)
            directories = [x for x in dll_dirs(machine, root) if x.endswith("bin") or "x64" in self._code]
        else:
            directories = list(dll_dirs(machine, f"{nvcc}/../..")) if (nvcc := machine.which("nvcc")) else []
        for directory in directories:
            dlls.add_dll_directory(directory)

    def first_kernel(self, start: Interpreter) -> Interpreter:
        run = start.then("CuPy", self._package, _OPENS_NVRTC if start.dlls else _COMPILES)
        self.before_import(run)
        if self._has_pathfinder:
            outcome = pathfinder.load(run, "nvrtc", self._major)
        elif dlls := run.dlls:
            outcome = run.outcome(dlls.dlopen_name(self._nvrtc, dlls.started.root, flags=Flags.DEFAULT_DIRS))
        else:
            outcome = run.open_by_name(self._nvrtc, run.process.started.root)
        if not run.on_first_use(outcome, Effect.NO_GPU) or run.dlls:
            return run
        nvrtc = next(each for each in outcome.resolution.binaries() if catalog.stem(each.path) == "nvrtc")
        self._find_headers(run, nvrtc)
        if other := catalog.majors(nvrtc.soname or "") - {self._major}:
            message = (
                f"{self._package} will compile its kernels with NVRTC from CUDA {min(other)}, "
                f"so they need a driver and a GPU that CUDA {min(other)} supports"
            )
            way = f"replace {self._package} with cupy-cuda{min(other)}x, which matches {nvrtc.path}"
            run.report(JIT_TOOLKIT, None, message, alternatives=[way])
        return run

    def maths(self, start: Interpreter) -> Interpreter:
        statement = f"import cupy; {_IMPORTS_MATHS}" if start.dlls else _IMPORTS_MATHS
        run = start.then("CuPy's math routines", self._package, statement)
        self.before_import(run)
        for stem, file in _MODULES.items():
            module = self._context.binary(file)
            uses_pathfinder = self._has_pathfinder and (module or not run.dlls)
            found = pathfinder.load(run, stem, self._major) if uses_pathfinder else None
            if run.dlls:
                is_linked = module and (not found or found.is_acceptable)
            else:  # a module that is linked against one major gains nothing from the other's library
                is_linked = module and any(catalog.stem(name) == stem for name in module.needed)
            if outcome := run.open(module.path) if module and is_linked else found:
                run.on_first_use(outcome, Effect.PARTLY)
        return run

    def nccl(self, start: Interpreter) -> Interpreter:
        run = start.then("CuPy's optional NCCL module", self._package)
        if self._has_pathfinder or "_get_nccl_from_wheel" in self._code:
            for path in run.in_any_wheel("libnccl.so.2"):
                run.open(path)
        for module in self._context.own(f"{_LIBS}/nccl."):
            run.outcomes.append(replace(run.open(module.path), optional=True, effect=Effect.PARTLY))
        return run

    def _find_headers(self, run: Interpreter, nvrtc: Binary) -> None:
        context, machine = self._context, self._context.machine
        release = (() if nvrtc.planned else library_version(machine, nvrtc.path) or ())[:2]
        needs_headers = (release or (self._major, 2)) >= (12, 2)
        if self._has_pathfinder:
            directories = [*pathfinder.header_dirs(run), "/usr/local/cuda/include"]
            directories.append(os.path.normpath(f"{machine.fs.resolve(nvrtc.path)}/../../include"))
            release = ()
        elif "_get_include_dir_from_conda_or_wheel" in self._code and needs_headers:
            directories = list(self._own_header_dirs(run, release))
        else:
            return  # the headers that it bundles are enough
        extras = context.changes[self._package].extras if self._package in context.changes else ()
        if not extras and not any(run.files.open(f"{each}/{RUNTIME_HEADER}") for each in directories):
            searched = ", ".join(dict.fromkeys(directories))
            run.report(
                JIT_TOOLKIT,
                Effect.NO_GPU,
                f"{self._package} {Effect.NO_GPU.value}: it cannot find the CUDA headers for its kernels",
                (Evidence("NVRTC", nvrtc.path), Evidence("not found in", searched)),
                symptom="Failed to find CUDA headers"
                if self._has_pathfinder
                else 'cannot open source file "vector_types.h"',
                remedies=self._header_remedies(release),
                alternatives=("set CUDA_PATH to the directory of a CUDA toolkit",),
            )

    def _own_header_dirs(self, run: Interpreter, release: Version) -> Iterator[str]:
        """Yield where CuPy 13 looks. It uses the wheel's headers only if they match NVRTC's release."""
        machine, wheel = run.machine, self._context.packages.get(f"nvidia-cuda-runtime-cu{self._major}")
        if wheel and f"{wheel.version}.".startswith(f"{dotted(release) or self._major}."):
            yield f"{wheel.site}/nvidia/cuda_runtime/include"
        if self._package in ("cupy", "cupy-core"):  # conda's
            yield f"{run.python.prefix}/targets/{machine.arch}-linux/include"
        nvcc = machine.which("nvcc")
        root = machine.env.get("CUDA_PATH") or (nvcc and os.path.dirname(os.path.dirname(nvcc)))
        yield f"{root or '/usr/local/cuda'}/include"

    def _header_remedies(self, release: Version) -> Iterator[Remedy]:
        name, directory = catalog.wheel_of("libcudart.so", self._major) or ("", "")
        header = f"{self._context.start.python.site}/{os.path.dirname(directory)}/include/{RUNTIME_HEADER}"
        yield (ChangePackage(name, f"{dotted(release) or self._major}.*", (header,)),)
        for toolkit in self._context.toolkits:
            if toolkit.version and toolkit.version[0] == self._major:
                yield (SetVariable("CUDA_PATH", toolkit.root),)


def built_for(package: Package) -> str | None:
    return next(iter(re.findall(r"^cupy-cuda(\d\d)", package.name)), None)


HOOK = Hook(
    r"cupy(-cuda\w+)?",
    simulate,
    ("cupy", "cupy_backends", "cupyx"),
    built_for,
    on_windows=OnWindows(
        blind_spot=BlindSpot("run", "the headers for its kernels were not checked", Weight.MINOR)
    ),
)
