"""`import torch`, as the installed release's own __init__.py does it."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...formats.elf.binary import Binary
from ...machine.machine import Machine
from ...platforms.windows.loader import DllProcess, Flags
from ...platforms.windows.toolkits import program_files
from ...python_env.environment import Environment
from ..hook import Hook
from ..interpreter import Interpreter
from ..outcome import Outcome

Preload = tuple[str, str]  # a wheel's directory, and a pattern for the library
_LOADING_CODE = re.compile(
    r"^def (?:_preload_cuda|_load_global_deps|_get_cuda_dep)\w*\(.*?(?=^[^\s#)])", re.M | re.S
)
_PRELOAD = re.compile(r"'(\w+)'[:,] '(lib[\w-]+\.so[^']*)'")
_IN_MAPS = re.compile(r"'([^']+)' not in _maps")


@dataclass(frozen=True)
class _Plan:
    on_failure: tuple[Preload, ...]  # then the load is tried again
    on_success: tuple[Preload, ...]  # up to the first that fails
    only_if_mapped: str
    skips_missing: bool
    searches_shared_dir: bool


@dataclass(frozen=True)
class Torch:
    machine: Machine = field(compare=False, repr=False)
    directory: str

    @cached_property
    def _facts(self) -> dict[str, str]:
        code = self.machine.fs.read_text(f"{self.directory}/version.py")
        return dict(re.findall(r"""^(\w+)[^=\n]*= *['"](.*)['"]""", code, re.M))

    @property
    def version(self) -> str:
        return self._facts.get("__version__", "of unknown version")

    @property
    def cuda(self) -> str | None:
        return self._facts.get("cuda")

    @cached_property
    def _plan(self) -> _Plan | None:
        """What __init__.py preloads, and when; None where its code has an unknown shape."""
        source = self.machine.fs.read_text(f"{self.directory}/__init__.py")
        try:
            code = ast.parse("".join(_LOADING_CODE.findall(source + "\n.")))
        except (SyntaxError, ValueError):
            return None
        load = next((each for each in code.body if getattr(each, "name", "") == "_load_global_deps"), None)
        if not load or "CDLL" not in ast.unparse(load):
            return None
        text = ast.unparse(code)
        tries = (node for node in ast.walk(load) if isinstance(node, ast.Try))
        guarded = next((node for node in tries if "CDLL" in ast.unparse(node)), None)
        body, handlers = (
            "\n".join(map(ast.unparse, getattr(guarded, part, []))) for part in ("body", "handlers")
        )
        table = tuple(dict.fromkeys(_PRELOAD.findall(handlers) or _PRELOAD.findall(text)))
        if "_preload" in body + handlers and not table:
            return None
        marker = _IN_MAPS.search(body)
        return _Plan(
            on_failure=table if "_preload" in handlers else (),
            on_success=tuple(_PRELOAD.findall(body)) or (table if "_preload" in body else ()),
            only_if_mapped=marker[1] if marker else "",
            skips_missing="required=False" in body,
            searches_shared_dir="f'cu{" in text,
        )

    def simulate_import(self, interpreter: Interpreter) -> bool:
        """Load what `import torch` loads, and return whether that works."""
        if interpreter.dlls:
            return self._load_dlls(interpreter, interpreter.dlls)
        modules = interpreter.files.matching(self.directory, "_C.*so")
        own = [path for path in modules if path.endswith(interpreter.python.suffix)]
        module = [*own, *modules, f"{self.directory}/_C.so"][0]
        works = self._load_global_deps(interpreter) and interpreter.must_open(module)
        if not self._plan:
            doubt = "this version of torch loads its libraries in a way that cudaguard does not recognize"
            interpreter.outcomes = [replace(outcome, doubt=doubt) for outcome in interpreter.outcomes]
        return works

    def _load_dlls(self, run: Interpreter, dlls: DllProcess) -> bool:
        """Repeat _load_dll_libraries(), which adds some directories and loads each DLL of torch's `lib`."""
        directories = list(filter(self.machine.fs.is_dir, self._dll_dirs(run)))
        for directory in directories:
            dlls.add_dll_directory(directory)
        for path in run.files.matching(f"{self.directory}/lib", "*.dll"):
            outcome = run.open(path)
            if any(not search.obstacle for search in outcome.resolution.failed):  # error 126
                dlls.path = tuple(dict.fromkeys([*directories, *dlls.path]))
                outcome = run.open(path, flags=Flags.NONE)
            run.outcomes.append(outcome)
            if not outcome.is_acceptable:
                return False
        return all(map(run.must_open, run.files.matching(self.directory, "_C.*pyd")))

    def _dll_dirs(self, run: Interpreter) -> Iterator[str]:
        env, programs = run.machine.env, program_files(run.machine)
        prefix, base = run.python.prefix, os.path.dirname(run.python.program)
        user = env.get("PYTHONUSERBASE") or f"{env.get('APPDATA', '')}/Python"
        own = [f"{self.directory}/lib", *(f"{x}/Library/bin" for x in (prefix, base, user)), f"{prefix}/bin"]
        yield from own
        yield env.get("NVTOOLSEXT_PATH", f"{programs}/NVIDIA Corporation/NvToolsExt") + "/bin/x64"
        if self.cuda and not any(run.machine.fs.glob(each, "cudart64*") for each in own):
            usual = f"{programs}/NVIDIA GPU Computing Toolkit/CUDA/v{self.cuda}"
            yield env.get(f"CUDA_PATH_V{self.cuda.replace('.', '_')}", usual) + "/bin"

    def _load_global_deps(self, interpreter: Interpreter) -> bool:
        path, plan = f"{self.directory}/lib/libtorch_global_deps.so", self._plan
        if not interpreter.machine.fs.exists(path):  # a distribution's build links these directly
            return True
        first = interpreter.open(path, share=True)
        if first.is_acceptable or not plan or not _names_one_of(first, plan.on_failure):
            interpreter.outcomes.append(first)
            mapped = interpreter.process.paths() if first.is_acceptable else ()
            if plan and any(plan.only_if_mapped in path for path in mapped):
                self._preload_what_loads(interpreter, plan)
            return first.is_acceptable
        for preload in plan.on_failure:
            if found := self._find(interpreter, plan, preload):
                if not interpreter.must_open(found):
                    return False
            elif preload[0] != "nvtx":  # torch gives up, and the first failure is the one to fix
                interpreter.outcomes.append(first)
                return False
        return interpreter.must_open(path, share=True)

    def _preload_what_loads(self, interpreter: Interpreter, plan: _Plan) -> None:
        for preload in plan.on_success:
            found = self._find(interpreter, plan, preload)
            outcome = interpreter.open(found) if found else None
            if outcome and outcome.resolution.works:
                interpreter.outcomes.append(outcome)
            elif outcome or not plan.skips_missing:
                return

    def _find(self, interpreter: Interpreter, plan: _Plan, preload: Preload) -> str | None:
        directory, pattern = preload
        major = (self.cuda or "").partition(".")[0]
        shared = [f"nvidia/cu{major}/lib"] if self.cuda and plan.searches_shared_dir else []
        return interpreter.in_wheels([f"nvidia/{directory}/lib", *shared, f"{directory}/lib"], pattern)


def find_torch(python: Environment) -> Torch | None:
    version = python.locate("torch/version.py")
    return Torch(python.machine, os.path.dirname(version)) if version else None


def torch_of(machine: Machine, binary: Binary) -> Torch | None:
    """Return the torch that a planned binary is linked against."""
    core = binary.linked_against.get("libc10.so") or binary.linked_against.get("libtorch.so")
    directory = os.path.dirname(os.path.dirname(core.path)) if core else ""
    return Torch(machine, directory) if directory and machine.fs.exists(f"{directory}/version.py") else None


def _names_one_of(failure: Outcome, preloads: tuple[Preload, ...]) -> bool:
    """Return whether the loader's message names a library of `preloads`. Only then does torch retry."""
    resolution = failure.resolution
    messages = [search.name for search in resolution.failed]
    messages += [f"{symbol.requester.path} {symbol.version}" for symbol in resolution.unbound]
    return any(pattern.partition(".")[0] in messages[0] for _, pattern in preloads)


def intact_libraries(python: Environment) -> dict[str, object]:
    """Return the identities of torch's own libraries by name, or none if one of them was changed."""
    package = python.packages.get("torch")
    return package.intact_files("torch/lib/") if package else {}


# Other packages build on its import, so the Importer runs that itself, before all hooks.
HOOK = Hook("torch", modules=("torch", "functorch"))
