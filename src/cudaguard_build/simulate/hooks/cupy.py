"""CuPy, which compiles each kernel with NVRTC and CUDA's headers, and opens the maths libraries on demand.

From release 14 on it has cuda-pathfinder find all of these. Before, it left the libraries to the loader.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ... import catalog
from ...edits import ChangePackage, Remedy, SetVariable
from ...formats.elf.binary import Binary
from ...machine.machine import read_text
from ...machine.versions import RUNTIME_HEADER, Version, dotted, library_version, numbers
from ...python_env.distributions import Package
from ...python_env.requirements import requirements_for
from ...report import Evidence
from .. import pathfinder
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter, Objection
from ..nvcc_on_first_use import JIT_TOOLKIT
from ..outcome import Effect

_BINDINGS = "cuda-bindings"
_LIBS = "cupy_backends/cuda/libs"
MODULES = {name: f"{_LIBS}/{name}." for name in ("cublas", "curand", "cusolver", "cusparse")}
MODULES["cufft"] = "cupy/cuda/cufft."
IMPORTS_MATHS = (
    "from cupy.cuda import cufft; from cupy_backends.cuda.libs import cublas, curand, cusolver, cusparse"
)
_COMPILES = (
    "from cupy._core import core; from cupy.cuda import compiler; "
    "flags = core.assemble_cupy_compiler_options(()); "
    "flags = getattr(core, 'add_runtime_include_dirs', tuple)(flags); "
    "flags = getattr(core, 'add_cupy_include_dirs', tuple)(flags); "
    "flags += getattr(compiler, '_get_extra_include_dir_opts', tuple)(); "
    "compiler._NVRTCProgram('#include <cupy/carray.cuh>', 'k.cu').compile((*flags, '-default-device'))"
)


def simulate(context: ImportContext, platforms_own: "type[CuPy] | None" = None) -> Iterator[Interpreter]:
    core = context.own("cupy/_core/core.")
    jitify = context.binary("cupy/cuda/jitify.")  # the one module that names NVRTC among its needs
    nvrtc = next((name for name in jitify.needed if catalog.stem(name) == "nvrtc"), None) if jitify else None
    if not (core and nvrtc and (majors := catalog.majors(nvrtc))):
        return
    builds = {int(x): each for each in context.packages.values() if (x := built_for(each))}
    if any(context.is_replaced(each.name) for each in builds.values()) or context.is_replaced(
        core[0].package
    ):
        return
    if len(builds) > 1:
        yield _overlapping(context, builds, min(majors))
        return
    imported = context.start.then("import cupy", core[0].owner)
    cupy = (platforms_own or CuPy)(context, core[0].owner, nvrtc, min(majors))
    cupy.before_import(imported)
    runtime = context.own("cupy_backends/cuda/api/runtime.")
    works = all(imported.must_open(each.path) for each in (*runtime, *core))
    imported.objections += _bindings_of_another_major(context, core[0].owner, min(majors))
    yield imported
    if works and imported.is_acceptable:
        yield from context.with_or_without_torch(cupy.first_kernel)
        yield from context.with_or_without_torch(cupy.maths)
        yield from cupy.optional_parts(imported)


def _overlapping(context: ImportContext, builds: dict[int, Package], on_disk: int) -> Interpreter:
    """Return the run of CuPy's wheels for two majors. The one to keep is that whose NVRTC is installed."""
    with_nvrtc = [x for x in builds if context.start.in_any_wheel(catalog.file_name("nvrtc", x) or "")]
    kept = builds[
        on_disk
        if on_disk in with_nvrtc
        else max(with_nvrtc, default=on_disk if on_disk in builds else max(builds))
    ]
    removals = (ChangePackage(each.name, None) for each in builds.values() if each is not kept)
    run = context.start.then("CuPy", kept.name)
    names = " and ".join(each.name for each in builds.values())
    run.objections.append(
        Objection(
            "wheels-overlap",
            kept.name,
            Effect.PARTLY,
            f"{names} install the same files, and the CUDA {on_disk} files have overwritten the others",
            symptom="CuPy may not function correctly because multiple CuPy packages are installed",
            remedies=((*removals, ChangePackage(kept.name, kept.version, how="again")),),
        )
    )
    return run


def _bindings_of_another_major(context: ImportContext, name: str, major: int) -> Iterator[Objection]:
    """Yield what a CuPy says that calls CUDA through cuda-bindings. An upgrade of torch replaces those."""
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
        remedies.append((ChangePackage(name, None), ChangePackage(f"cupy-cuda{other}x", "*")))
    yield Objection(
        "package-mismatch",
        name,
        Effect.FAILS,
        f"import cupy will fail: {name} is built for CUDA {major}, but {_BINDINGS} is {bindings.version}",
        symptom="has wrong signature",
        remedies=tuple(remedies),
        alternatives=(f"install {_BINDINGS} {major}, or replace {name} with cupy-cuda{other}x",),
    )


class CuPy:
    """The steps by which one installed CuPy gets to CUDA's libraries."""

    def __init__(self, context: ImportContext, package: str, nvrtc: str, major: int) -> None:
        self._context, self._package, self._nvrtc, self._major = context, package, nvrtc, major
        self._code = read_text(context.start.python.locate("cupy/_environment.py") or "")
        self._has_pathfinder = "load_nvidia_dynamic_lib" in self._code

    def before_import(self, run: Interpreter) -> None:
        """Repeat what it does to the loader's search, which on Linux is nothing."""

    def first_kernel(self, start: Interpreter) -> Interpreter:
        run = start.then("CuPy", self._package, _COMPILES)
        if self._has_pathfinder:
            outcome = pathfinder.load(run, self._context.machine, "nvrtc", self._major)
        else:
            outcome = run.open_by_name(self._nvrtc, run.process.started.root)
        if not run.on_first_use(outcome, Effect.NO_GPU):
            return run
        nvrtc = next(each for each in outcome.resolution.binaries() if catalog.stem(each.path) == "nvrtc")
        run.objections += self._without_headers(run, nvrtc)
        if other := catalog.majors(nvrtc.soname or "") - {self._major}:
            message = (
                f"{self._package} will compile its kernels with NVRTC from CUDA {min(other)}, "
                f"so they need a driver and a GPU that CUDA {min(other)} supports"
            )
            way = f"replace {self._package} with cupy-cuda{min(other)}x, which matches {nvrtc.path}"
            run.objections.append(Objection(JIT_TOOLKIT, self._package, None, message, alternatives=(way,)))
        return run

    def maths(self, start: Interpreter) -> Interpreter:
        run = start.then("CuPy's math routines", self._package, IMPORTS_MATHS)
        for stem, file in MODULES.items():
            module = self._context.binary(file)
            is_linked = module and any(catalog.stem(name) == stem for name in module.needed)
            if self._has_pathfinder:
                found = pathfinder.load(run, self._context.machine, stem, self._major)
                # A module that is linked against one major gains nothing from the other's library.
                if not is_linked:
                    run.on_first_use(found, Effect.PARTLY)
            if module and is_linked:
                run.on_first_use(run.open(module.path), Effect.PARTLY)
        return run

    def optional_parts(self, start: Interpreter) -> Iterator[Interpreter]:
        run = start.then("CuPy's optional NCCL module", self._package)
        if self._has_pathfinder or "_get_nccl_from_wheel" in self._code:
            for path in run.in_any_wheel("libnccl.so.2"):
                run.open(path)
        for module in self._context.own(f"{_LIBS}/nccl."):
            run.outcomes.append(replace(run.open(module.path), optional=True, effect=Effect.PARTLY))
        yield run

    def _without_headers(self, run: Interpreter, nvrtc: Binary) -> Iterator[Objection]:
        context, machine = self._context, self._context.machine
        release = (() if nvrtc.planned else library_version(nvrtc.path) or ())[:2]
        if self._has_pathfinder:
            directories = [*pathfinder.header_dirs(run, machine), machine.system("/usr/local/cuda/include")]
            directories.append(os.path.normpath(f"{os.path.realpath(nvrtc.path)}/../../include"))
            release = ()
        elif "_get_include_dir_from_conda_or_wheel" in self._code and (release or (self._major, 2)) >= (
            12,
            2,
        ):
            directories = list(self._own_header_dirs(run, release))
        else:
            return  # the headers that it bundles are enough
        extras = context.changes[self._package].extras if self._package in context.changes else ()
        if not extras and not any(run.files.open(f"{each}/{RUNTIME_HEADER}") for each in directories):
            yield Objection(
                JIT_TOOLKIT,
                self._package,
                Effect.NO_GPU,
                f"{self._package} {Effect.NO_GPU.value}: it cannot find the CUDA headers for its kernels",
                (
                    Evidence("NVRTC", nvrtc.path),
                    Evidence("not found in", ", ".join(dict.fromkeys(directories))),
                ),
                "Failed to find CUDA headers"
                if self._has_pathfinder
                else 'cannot open source file "vector_types.h"',
                tuple(self._ways_to_headers(release)),
                ("set CUDA_PATH to the directory of a CUDA toolkit",),
            )

    def _own_header_dirs(self, run: Interpreter, release: Version) -> Iterator[str]:
        """Yield where CuPy 13 looks. It takes the wheel's headers only if they are of NVRTC's release."""
        machine, wheel = (
            self._context.machine,
            self._context.packages.get(f"nvidia-cuda-runtime-cu{self._major}"),
        )
        if wheel and f"{wheel.version}.".startswith(f"{dotted(release) or self._major}."):
            yield f"{wheel.site}/nvidia/cuda_runtime/include"
        if self._package in ("cupy", "cupy-core"):  # conda's
            yield f"{run.python.prefix}/targets/{os.uname().machine}-linux/include"
        nvcc = machine.which("nvcc")
        root = machine.env.get("CUDA_PATH") or (nvcc and os.path.dirname(os.path.dirname(nvcc)))
        yield f"{root or machine.system('/usr/local/cuda')}/include"

    def _ways_to_headers(self, release: Version) -> Iterator[Remedy]:
        name, directory = catalog.wheel_of("libcudart.so", self._major) or ("", "")
        header = f"{self._context.start.python.site}/{os.path.dirname(directory)}/include/{RUNTIME_HEADER}"
        yield (ChangePackage(name, f"{dotted(release) or self._major}.*", (header,)),)
        for toolkit in self._context.toolkits:
            if toolkit.version and toolkit.version[0] == self._major:
                yield (SetVariable("CUDA_PATH", toolkit.root),)


def built_for(package: Package) -> str | None:
    return next(iter(re.findall(r"^cupy-cuda(\d\d)", package.name)), None)


HOOK = Hook(r"cupy(-cuda\w+)?", simulate, ("cupy", "cupy_backends", "cupyx"), built_for, extra="ctk")
