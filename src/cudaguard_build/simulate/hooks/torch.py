"""`import torch`, as the installed release's own __init__.py does it."""

import ast
import os
import re
from dataclasses import dataclass, replace
from functools import cached_property

from ...formats.elf.binary import Binary
from ...machine.machine import read_text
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
    directory: str

    @cached_property
    def _facts(self) -> dict[str, str]:
        return dict(
            re.findall(r"""^(\w+)[^=\n]*= *['"](.*)['"]""", read_text(f"{self.directory}/version.py"), re.M)
        )

    @property
    def version(self) -> str:
        return self._facts.get("__version__", "of unknown version")

    @property
    def cuda(self) -> str | None:
        return self._facts.get("cuda")

    @cached_property
    def _plan(self) -> _Plan | None:
        """What __init__.py preloads, and when; None where its code has an unknown shape."""
        try:
            code = ast.parse(
                "".join(_LOADING_CODE.findall(read_text(f"{self.directory}/__init__.py") + "\n."))
            )
        except (SyntaxError, ValueError):
            return None
        load = next((each for each in code.body if getattr(each, "name", "") == "_load_global_deps"), None)
        if not load or "CDLL" not in ast.unparse(load):
            return None
        text = ast.unparse(code)
        guarded = next(
            (n for n in ast.walk(load) if isinstance(n, ast.Try) and "CDLL" in ast.unparse(n)), None
        )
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
        modules = interpreter.files.matching(self.directory, "_C.*so")
        own = [path for path in modules if path.endswith(interpreter.python.suffix)]
        works = self._load_global_deps(interpreter) and interpreter.must_open(
            [*own, *modules, f"{self.directory}/_C.so"][0]
        )
        if not self._plan:
            doubt = "this version of torch loads its libraries in a way that cudaguard does not recognize"
            interpreter.outcomes = [replace(outcome, doubt=doubt) for outcome in interpreter.outcomes]
        return works

    def _load_global_deps(self, interpreter: Interpreter) -> bool:
        path, plan = f"{self.directory}/lib/libtorch_global_deps.so", self._plan
        if not os.path.exists(path):  # a distribution's build links these directly
            return True
        first = interpreter.open(path, share=True)
        if first.is_acceptable or not plan or not _names_one_of(first, plan.on_failure):
            interpreter.outcomes.append(first)
            if (
                plan
                and first.is_acceptable
                and any(plan.only_if_mapped in each for each in interpreter.process.paths())
            ):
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
        shared = (
            [f"nvidia/cu{self.cuda.partition('.')[0]}/lib"] if self.cuda and plan.searches_shared_dir else []
        )
        return interpreter.in_wheels([f"nvidia/{directory}/lib", *shared, f"{directory}/lib"], pattern)


def find_torch(python: Environment) -> Torch | None:
    version = python.locate("torch/version.py")
    return Torch(os.path.dirname(version)) if version else None


def torch_of(binary: Binary) -> Torch | None:
    """Return the torch that a planned binary is linked against."""
    core = binary.linked_against.get("libc10.so") or binary.linked_against.get("libtorch.so")
    directory = os.path.dirname(os.path.dirname(core.path)) if core else ""
    return Torch(directory) if directory and os.path.exists(f"{directory}/version.py") else None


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
