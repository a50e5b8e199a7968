"""Simulates every import of an environment that leads to CUDA."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property

from .. import catalog
from ..coverage import Item
from ..edits import ChangePackage
from ..elf.binary import Binary
from ..elf.cuda import involves_cuda, needs_torch
from ..errors import CannotCheck
from ..inputs.model import CheckInput
from ..python_env.distributions import Package
from ..python_env.environment import Environment
from ..python_env.extensions import Extension, find_extensions
from ..python_env.requirements import Requirement, active_requirements
from ..records import record
from ..resolve.files import Files
from ..resolve.loader import Loader, Process
from ..resolve.rules import Rule, RuleKind
from .hook import Hook, ImportContext
from .hooks import all_hooks, hook_for
from .hooks.torch import Torch, find_torch
from .interpreter import Interpreter
from .outcome import Outcome

_DEEPEST_VENDORED = 50


@record()
class Imports:
    python: Environment
    packages: Mapping[str, Package]  # as a fix on trial would leave them
    torch: Torch | None
    outcomes: list[Outcome] = field(default_factory=list)
    skipped: list[Item] = field(default_factory=list)
    # These two are filled where the whole environment is judged.
    simulated: set[Hook] = field(default_factory=set)  # the hooks that found their package
    cuda_files: list[tuple[str, Binary]] = field(default_factory=list)  # of other packages, with their names

    @cached_property
    def requirements(self) -> list[Requirement]:
        return active_requirements(self.python, self.packages)


class Importer:
    def __init__(self, check_input: CheckInput, files: Files, loader_for: Callable[[Binary], Loader]) -> None:
        assert check_input.python
        self._input = check_input
        self._python = python = check_input.python
        self._files = files
        program = files.open(python.program)
        if not isinstance(program, Binary) or not program.interpreter:
            raise CannotCheck(f"{python.program} is not a dynamically linked ELF program")
        self._loader = loader_for(program)
        self._start = Interpreter(python, files, Process(self._loader, program))
        self._changes = {edit.name: edit for edit in check_input.changes if isinstance(edit, ChangePackage)}
        self.result = Imports(python, self._packages(), find_torch(python), skipped=list(python.problems))

    def _packages(self) -> dict[str, Package]:
        packages = dict(self._python.packages)
        for name, change in self._changes.items():
            old = packages.pop(name, Package(name, "", self._python.site, ""))
            if change.version:
                packages[name] = replace(old, version=change.version.removesuffix(".*"))
        return packages

    @cached_property
    def _after_torch(self) -> Interpreter | None:
        interpreter = self._start.then("import torch", "torch")
        works = self.result.torch and self.result.torch.simulate_import(interpreter)
        self.result.outcomes += interpreter.outcomes
        return interpreter if works else None

    def simulate_all(self) -> None:
        """Run torch's import, each hook, and the import of every other extension module that needs CUDA."""
        result, torch = self.result, self.result.torch
        extensions = find_extensions(self._python, result.skipped)
        after_torch, cuda = (self._after_torch, torch.cuda) if torch else (None, None)
        context = ImportContext(self._input.host, extensions, self._start, after_torch, cuda)
        for hook in all_hooks():
            for interpreter in hook.simulate(context) if hook.simulate else ():
                result.outcomes += interpreter.outcomes
                result.simulated.add(hook)
        by_package: dict[str, list[Extension]] = {}
        for extension, library in self._other_libraries(extensions):
            is_module = bool(library.symbols and library.symbols.defines(f"PyInit_{extension.name}"))
            if not is_module and hook_for(extension.package) in result.simulated:
                continue  # the hook knows which of its package's libraries get opened
            if self._reaches(library, lambda each: involves_cuda(each) or needs_torch(each)):
                if is_module:
                    by_package.setdefault(extension.top, []).append(extension)
                if cuda or self._reaches(library, _needs_cuda_or_cuda_torch):
                    result.cuda_files.append((extension.package or extension.top, library))
        for siblings in by_package.values():
            result.outcomes += self._simulate_package(siblings)

    def _other_libraries(self, extensions: Sequence[Extension]) -> Iterator[tuple[Extension, Binary]]:
        """Yield those that no hook has claimed, and that the fix on trial does not build again."""
        claimed = {module for hook in all_hooks() for module in hook.modules}
        rebuilt = {name for name, change in self._changes.items() if change.rebuilds}
        for extension in extensions:
            is_other = extension.top not in claimed and extension.package not in rebuilt
            if is_other and isinstance(library := self._files.open(extension.path), Binary):
                yield extension, library

    def simulate_file(self, library: Binary) -> None:
        """Open a library that the user names, as this interpreter would."""
        if start := self._start_for(library):
            self.result.outcomes.append(replace(start.then("", None).open(library.path), action=None))

    def _start_for(self, library: Binary) -> Interpreter | None:
        """Return the interpreter that opens a library, or None if it needs a torch that does not import."""
        return self._after_torch if self.result.torch and self._reaches(library, needs_torch) else self._start

    def _reaches(self, library: Binary, wanted: Callable[[Binary], bool]) -> bool:
        """Return whether a library, or one that it brings through its own search path, is `wanted`."""
        pending, seen = [library], set(library.needed)
        for each in pending:
            if wanted(each):
                return True
            for name in each.needed if each.rpath or each.runpath else ():
                search = self._loader.search(name, (library, each), self._start.process.started.root)
                if search.found and _is_own_path(search.rule) and len(pending) < _DEEPEST_VENDORED:
                    pending += [search.found] if each is library or name not in seen else []
                seen.add(name)
        return False

    def _simulate_package(self, siblings: Sequence[Extension]) -> Iterator[Outcome]:
        outcomes = {
            extension: outcome for extension in siblings if (outcome := self._simulate_import(extension))
        }
        another_works = any(outcome.is_acceptable for outcome in outcomes.values())
        for extension, outcome in outcomes.items():
            yield outcome if outcome.is_acceptable else _weigh(outcome, extension, another_works)

    def _simulate_import(self, extension: Extension) -> Outcome | None:
        library = self._files.open(extension.path)
        assert isinstance(library, Binary)
        action = f"import {extension.module}"
        if not (start := self._start_for(library)):
            return None
        outcome = start.then(action, extension.package).open(extension.path)
        if (
            not outcome.is_acceptable
            and self.result.torch
            and extension.may_import_torch
            and self._after_torch
        ):
            start = self._after_torch
            outcome = start.then(action, extension.package).open(extension.path)
        # A library of another framework is loaded by importing that framework.
        of_others = any(not catalog.is_cuda_library(search.name) for search in outcome.resolution.failed)
        if not outcome.is_acceptable and (extension.may_preload or of_others):
            outcome = self._with_preloads(start.then(action, extension.package), extension, outcome)
        return replace(outcome, after_torch=start is not self._start)

    def _with_preloads(self, interpreter: Interpreter, extension: Extension, outcome: Outcome) -> Outcome:
        """Import again, as if the package first opened each missing library that is installed."""
        patterns = (
            f"{glob.escape(entry)}/*/{below}"
            for entry in self._python.path
            for below in ("", "lib*", "*/lib*")
        )
        folders = [folder for pattern in patterns for folder in glob.glob(pattern.rstrip("/") + "/")]
        folders.append(os.path.dirname(extension.path) + "/")
        tried: set[str] = set()

        def supply(failure: Outcome) -> bool:
            names = [search.name for search in failure.resolution.failed if search.name not in tried]
            tried.update(names)
            paths = [next(filter(os.path.exists, (each + name for each in folders)), None) for name in names]
            for path in filter(None, paths):
                while not (preload := interpreter.open(path, share=True)).is_acceptable and supply(preload):
                    pass
            return any(paths)

        while not outcome.is_acceptable and supply(outcome):
            outcome = interpreter.open(extension.path)
        doubt = f"{extension.top} opens libraries by itself, in a way that the guard does not know"
        return (
            replace(outcome, doubt=doubt) if extension.may_preload and not outcome.is_acceptable else outcome
        )


def _needs_cuda_or_cuda_torch(library: Binary) -> bool:
    return involves_cuda(library) or not {"libtorch_cuda.so", "libc10_cuda.so"}.isdisjoint(library.needed)


def _is_own_path(rule: Rule) -> bool:
    """Return whether a rule is a binary's own search path, or LD_LIBRARY_PATH, which outranks that."""
    return rule.is_recorded or rule.kind is RuleKind.LD_LIBRARY_PATH


def _weigh(failure: Outcome, extension: Extension, another_works: bool) -> Outcome:
    """Return a failed import, with a doubt if the module may be an optional plugin or a variant."""
    usage = extension.usage
    if usage.at_import or ((usage.plainly or not (usage.lazily or usage.guarded)) and not another_works):
        return failure
    is_optional = another_works or (usage.guarded and not usage.lazily and bool(failure.resolution.failed))
    doubt = f"{extension.top} imports it only on demand, or carries on without it"
    return replace(failure, doubt=doubt, optional=is_optional)
