"""The packages that compile their kernels with nvcc on first use. They look for it as torch does."""

import ast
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
_MAX_MODULES = 1500  # a larger package is a framework, in which compiling is an option


def compiles_kernels(context: ImportContext, package: str, build: KernelBuild) -> Interpreter:
    """Return the run in which a package compiles. Without a CUDA build of torch, it compiles nothing."""
    run = context.start.then(package, package)
    run.kernel_build = build if context.torch_cuda and context.machine.platform.models_builds else None
    return run


def general_rule(context: ImportContext, package: Package) -> Iterator[Interpreter]:
    """Yield the run of a package that ships CUDA sources, and gives them to torch's extension loader."""
    record = context.machine.fs.read_bytes(f"{package.info}/RECORD")
    if b".cu," not in record or len(modules := recorded_sizes(record, r"\.py")) > _MAX_MODULES:
        return
    sources = (
        context.machine.fs.read_bytes(f"{package.site}/{each}") for each in modules if "setup" not in each
    )
    uses = [use for source in filter(_MENTIONS_LOADER.search, sources) for use in _loader_uses(parse(source))]
    if uses:
        build = KernelBuild(Effect.NO_GPU if any(uses) else Effect.PARTLY, is_optional=not any(uses))
        yield compiles_kernels(context, package.name, build)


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
