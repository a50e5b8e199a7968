"""The packages that compile their kernels with nvcc on first use. They look for it as torch does."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace

from ..architectures import GpuArch
from ..dist_info import recorded_sizes
from ..inputs.torch_build import CppExtension
from ..machine.machine import Machine
from ..machine.nvcc_config import NvccConfig
from ..python_env.distributions import Package
from ..python_env.import_trace import parse
from .hook import ImportContext
from .interpreter import Interpreter, KernelBuild
from .outcome import Effect

_LOADERS = ("load", "load_inline", "_jit_compile")
_QUALIFIED_LOADERS = tuple(f"cpp_extension.{each}" for each in _LOADERS)
_MENTIONS_LOADER = re.compile(rb"cpp_extension")
_RUNS_NVCC = re.compile(rb"""[(\[]["']nvcc["']""")
_MAX_MODULES = 1500  # a larger package is a framework, in which compiling is an option


def compiles_kernels(context: ImportContext, package: str, build: KernelBuild) -> Interpreter:
    """Return the run in which a package compiles. Without a CUDA build of torch, it compiles nothing."""
    run = context.start.then(package, package)
    run.kernel_build = build if context.torch_cuda and context.machine.platform.models_builds else None
    return run


def general_rule(context: ImportContext, package: Package) -> Iterator[Interpreter]:
    """Yield the run of a package that ships CUDA sources, and gives them to torch's extension loader."""
    modules = (each for each in _modules(context, package) if "setup" not in os.path.basename(each))
    sources = filter(_MENTIONS_LOADER.search, map(context.machine.fs.read_bytes, modules))
    uses = {source: use for source in sources for use in _loader_uses(parse(source))}
    if uses:
        is_needed = any(uses.values())
        by_name = any(_RUNS_NVCC.search(each) and b"CUDA_HOME" not in each for each in uses)
        effect = Effect.NO_GPU if is_needed else Effect.PARTLY
        build = KernelBuild(effect, needs_nvcc_on_path=by_name, is_optional=not is_needed)
        yield compiles_kernels(context, package.name, build)


def _modules(context: ImportContext, package: Package) -> list[str]:
    """Return the paths of a package's modules, if it ships a CUDA source."""
    fs = context.machine.fs
    if package.is_editable:
        installs = [each for each in context.start.python.editables if each.package == package]
        inits = (x for each in installs for path in each.directories for x in fs.glob(path, "*/__init__.py"))
        tops = [*map(os.path.dirname, inits), *(x for each in installs for x in each.places.values())]
        files = [f"{parent}/{name}" for top in tops for parent, _, names in fs.walk(top) for name in names]
    else:
        record = fs.read_bytes(f"{package.info}/RECORD")
        files = (
            [f"{package.site}/{x}" for x in recorded_sizes(record, r"\.(?:py|cu)")]
            if b".cu," in record
            else []
        )
    modules = [each for each in files if each.endswith(".py")]
    return modules if len(modules) <= _MAX_MODULES and any(x.endswith(".cu") for x in files) else []


def _loader_uses(module: ast.Module) -> Iterator[bool]:
    """Yield, if a module calls torch's loader, whether importing the module may do so."""
    imports = (
        x for x in ast.walk(module) if isinstance(x, ast.ImportFrom) and "cpp_extension" in str(x.module)
    )
    names = {alias.asname or alias.name for each in imports for alias in each.names if alias.name in _LOADERS}

    def calls_loader(nodes: list[ast.stmt]) -> bool:
        callees = (ast.unparse(x.func) for node in nodes for x in ast.walk(node) if isinstance(x, ast.Call))
        return any(x in names or x.endswith(_QUALIFIED_LOADERS) for x in callees)

    if calls_loader(module.body):
        functions = [each for each in module.body if isinstance(each, ast.FunctionDef)]
        while callers := {x.name for x in functions if x.name not in names and calls_loader(x.body)}:
            names |= callers
        definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        is_main = re.compile(r"if __name__ ==").match
        yield calls_loader(
            [x for x in module.body if not isinstance(x, definitions) and not is_main(ast.unparse(x))]
        )


def nvcc_config(
    machine: Machine, rules: CppExtension, build: KernelBuild, gpus: tuple[int, ...]
) -> NvccConfig:
    """Return how a package will call nvcc. It compiles where it runs, so it needs no list of GPUs."""
    config = rules.config(machine, compiles=not build.is_optional, is_asked_for=build.uses_torch_loader)
    assert config.torch
    for_gpus = tuple((GpuArch(each), "the GPU") for each in gpus)
    if not build.uses_torch_loader:
        plain = replace(config.torch, refused=(), known=(), takes_any_major=not build.needs_torchs_major)
        return replace(config, flags=(), architectures=for_gpus, torch=plain)
    # Only a build through setuptools compares the host compiler with torch's table.
    loading = replace(config.torch, gcc_limits=(), takes_any_major=not build.needs_torchs_major)
    return replace(config, native=None, architectures=config.architectures or for_gpus, torch=loading)
