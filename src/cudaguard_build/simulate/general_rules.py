"""The rules for a package's libraries when no hook says which of them are opened, and when."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from .. import catalog
from ..formats.cuda import is_torch_library
from ..formats.elf.binary import Binary
from ..python_env.import_trace import SEARCH_PATHS, ImportTrace, Step
from ..python_env.libraries import InstalledLibrary
from ..python_env.package_code import PackageCode
from .dll_directories import likely_dll_dirs
from .hook import ImportContext
from .hooks import hook_for
from .interpreter import Interpreter
from .outcome import Outcome
from .torch_extensions import against_torch

# Where a package may look for a library, below a directory that its code names.
_LIBRARY_DIRECTORIES = (".", "lib*", "bin", "lib/*", "bin/*", "*/lib", "*/lib64", "*/bin", "targets/*/lib")


class CudaLibrary(NamedTuple):
    """A library of a package that leads to CUDA or to torch."""

    file: InstalledLibrary
    binary: Binary
    needs_torch: bool
    size: int

    @property
    def is_module(self) -> bool:
        symbols, name = self.binary.symbols, self.file.module.rpartition(".")[2]
        is_one = self.file.relative.endswith(".pyd") or (symbols and symbols.defines(f"PyInit_{name}"))
        return bool(self.file.is_importable and is_one)

    @property
    def variant_of(self) -> str:
        """The key that it shares with its builds for other releases, as cu12/libk.so and cu13/libk.so do."""
        return re.sub(r"\d+", "", self.file.relative)


class RequiredLoad(NamedTuple):
    """The load of a library that the import of `package` always performs."""

    package: str
    step: Step
    earlier: Sequence[Step]


class GeneralRules:
    """Opens each library of a package, and weighs a failure by the evidence that the package needs it."""

    def __init__(
        self,
        context: ImportContext,
        by_name: Mapping[str, Sequence[InstalledLibrary]],
        cuda_users: Collection[str],
    ) -> None:
        self._context = context
        self._by_name = by_name  # all libraries of the environment
        self._cuda_users = cuda_users  # the packages with a library that leads to CUDA
        self._code = cache(partial(PackageCode, context.machine))
        self.lacking: dict[str, str] = {}  # by package, a missing library that is not CUDA's or torch's

    def simulate(self, libraries: Sequence[CudaLibrary], *, has_hook: bool) -> Iterator[Interpreter]:
        """Yield the runs that concern CUDA. With `has_hook`, the package's main libraries do load."""
        runs = {each: run for each in libraries if (run := self._open(each, has_hook))}
        working = [each for each, run in runs.items() if run.is_acceptable]
        served = {each.variant_of for each in working}
        failures = {
            each: run.outcomes[0]
            for each, run in runs.items()
            if not run.is_acceptable and each.variant_of not in served
        }
        ours = {each: failure for each, failure in failures.items() if _is_about_cuda(each, failure)}
        mismatched = sum(failure.is_for_another_torch for failure in ours.values())
        is_mostly_bound = has_hook or mismatched < sum(each.needs_torch for each in working)
        yield from (runs[each] for each in working)
        for each, failure in failures.items():
            if not has_hook and self._is_required(each, failure, bool(working), each in ours):
                yield runs[each]
            elif each in ours:
                weighed = _weigh(failure, is_mostly_bound, has_hook or _is_plugin(each, failure, working))
                yield replace(runs[each], outcomes=[weighed])
            elif others := [name for name in _missing(failure) if not _is_ours(name)]:
                self.lacking.setdefault(each.file.owner, others[0])

    def _is_required(
        self, library: CudaLibrary, failure: Outcome, another_works: bool, is_ours: bool
    ) -> bool:
        """Return whether a package is unusable without this library."""
        file = library.file
        if not failure.doubt and self._required_load(library):
            return True
        if not library.is_module:
            return False
        if "/" not in file.relative:
            return is_ours or not another_works
        usage = self._code(file.directory, file.top).usage(file.module)
        return usage.at_import or (usage.plainly and not another_works)

    def _code_of(self, file: InstalledLibrary) -> PackageCode:
        """Return the code that may open a library. For a vendored one, that is its whole distribution's."""
        package = self._context.packages.get(file.package or "")
        is_vendored = not file.relative.partition("/")[0].isidentifier() and "/" in file.relative
        tops = sorted(package.top_level) if package and is_vendored else [file.top]
        return self._code(file.directory, *tops)

    def _required_load(self, library: CudaLibrary) -> RequiredLoad | None:
        """Return the step at which the import of its package is certain to load a library."""
        file, fs = library.file, self._context.machine.fs
        parents = accumulate(file.relative.split("/")[:-1], "{}/{}".format)
        home = next((each for each in parents if fs.is_file(f"{file.directory}/{each}/__init__.py")), None)
        if not home:
            return None
        package = home.replace("/", ".")
        steps = self._import_steps(file.directory, package)
        for index, step in enumerate(steps):
            imports_it = library.is_module and step.module == file.module
            if step.is_certain and (imports_it or self._opens_only(step, file)):
                return RequiredLoad(package, step, steps[:index])
        return None

    def _import_steps(self, directory: str, package: str) -> Sequence[Step]:
        machine = self._context.machine.changed(dict.fromkeys(SEARCH_PATHS))
        # Tracing a large package takes seconds, so the trials of fixes share the result.
        key = ImportTrace, directory, package, frozenset(machine.env.items())
        if key not in machine.answers:
            machine.answers[key] = ImportTrace(machine, directory, package)
        trace: ImportTrace = machine.answers[key]
        return trace.steps

    def _opens_only(self, step: Step, file: InstalledLibrary) -> bool:
        """Return whether a call names this library and no other, and no variable overrides its choice."""
        names = {re.split(r"[/\\]", each)[-1] for each in step.strings}

        def is_named(library: InstalledLibrary) -> bool:
            base = library.file_name.partition(".")[0]
            return library.file_name in names or (base.startswith("lib") and base in names)

        if not is_named(file):
            return False
        variables = step.strings.intersection(self._context.machine.env) - SEARCH_PATHS
        return not variables and [each for each in self._context.libraries if is_named(each)] == [file]

    def _open(self, library: CudaLibrary, has_hook: bool) -> Interpreter | None:
        context, file = self._context, library.file
        has_torch = "torch" in context.packages or context.after_torch
        start = context.torch_for(file.package) if library.needs_torch and has_torch else context.start
        if not start:
            return None
        absent = None if library.is_module else self._absent_need(start, library.binary)
        if absent and (has_hook or not self._required_load(library)):
            self.lacking.setdefault(file.owner, absent)
            return None
        run = self._try(start, library, has_hook)
        torch = context.after_torch if not run.is_acceptable and start is context.start else None
        if torch and self._code_of(file).may_import("torch"):
            return self._try(torch, library, has_hook)
        return run

    def _absent_need(self, start: Interpreter, binary: Binary) -> str | None:
        """Return a needed library that is missing and is not CUDA's or torch's, such as FFmpeg's."""
        others = (name for name in binary.needed if name not in self._by_name and not _is_ours(name))
        return next((name for name in others if not start.process.find(name, binary).found), None)

    def _try(self, start: Interpreter, library: CudaLibrary, has_hook: bool) -> Interpreter:
        file = library.file
        if library.is_module and not has_hook:
            run = start.then(f"import {file.module}", file.owner)
        else:
            opening = f"import ctypes; ctypes.CDLL({file.path!r})"
            run = start.then(f"{file.owner}'s {file.file_name}", file.owner, opening)
        if run.dlls and (code := self._code(file.directory, file.top)).opens_libraries:
            for directory in likely_dll_dirs(self._context, file, code):
                run.dlls.add_dll_directory(directory)
            if not run.action.startswith("import "):
                run.statement = None  # on its own it would lack those directories
        outcome = run.open(file.path)
        required = None if outcome.is_acceptable or has_hook else self._required_load(library)
        if not outcome.is_acceptable:
            if required and self._import_earlier_modules(run, required):
                outcome = run.open(file.path)
            outcome = self._with_preloads(run, file, outcome, self._code_of(file), set())
            outcome = self._with_global_symbols(run, file, outcome)
            if outcome.is_acceptable and not run.action.startswith("import "):
                run.statement = None  # on its own it would fail
        if start is self._context.after_torch:
            outcome = against_torch(outcome, self._context.torch_cuda)
        if not outcome.is_acceptable and not outcome.is_for_another_torch:
            if self._may_be_rescued(library, outcome, required):
                doubt = f"{file.top or file.owner} loads libraries in a way that cudaguard does not recognize"
                outcome = replace(outcome, doubt=doubt)
            elif required and not library.is_module:
                run = run.then(f"import {required.package}", file.owner)
                outcome = replace(outcome, action=run.action)
        run.outcomes.append(outcome)
        return run

    def _import_earlier_modules(self, run: Interpreter, required: RequiredLoad) -> bool:
        """Open the extension modules that are imported first, whose libraries then stay loaded."""
        names = {step.module for step in required.earlier}
        modules = [each for each in self._context.libraries if each.is_importable and each.module in names]
        for each in modules:
            run.open(each.path)
        return bool(modules)

    def _may_be_rescued(self, library: CudaLibrary, failure: Outcome, required: RequiredLoad | None) -> bool:
        """Return whether code that is not simulated might load what a library lacks."""
        file, missing = library.file, _missing(failure)
        code = self._code_of(file)
        if not required:
            return any(map(catalog.is_cuda_library, missing)) and code.opens_libraries
        if not all(self._has_copy(name, code) for name in missing):
            return False
        # Loading more libraries does not add a symbol to one that is too old.
        if not missing and all(each.library for each in failure.resolution.unbound):
            return False
        if not missing and not _is_about_cuda(library, failure):
            return True  # any earlier import may have made those symbols global
        tops = {step.module.partition(".")[0] for step in required.earlier} - {file.top, "torch"}
        return required.step.follows_unknown_loads or self._may_load_cuda(tops)

    def _may_load_cuda(self, tops: set[str]) -> bool:
        """Return whether one of these top-level packages uses CUDA, itself or through its requirements."""
        packages = self._context.packages
        names = [name for name, package in packages.items() if not tops.isdisjoint(package.top_level)]
        for name in names:
            names += (packages[name].required_names & packages.keys()).difference(names)
        return any(
            name in self._cuda_users or hook_for(self._context.machine, name).simulate for name in names
        )

    def _has_copy(self, name: str, code: PackageCode) -> bool:
        """Return whether a library exists anywhere that a package's own search might look."""
        context = self._context
        alike = (x for x in context.libraries if x.file_name.startswith(name) or name.startswith(x.file_name))
        return (
            any(context.start.files.open(each.path) for each in alike)
            or any(toolkit.library(name) for toolkit in context.toolkits)
            or any(self._in_named_directories(glob.escape(name), code))
        )

    def _in_named_directories(self, pattern: str, code: PackageCode) -> Iterator[str]:
        for root in self._context.start.python.prefix, *code.named_directories(self._context.machine.env):
            for directory in _LIBRARY_DIRECTORIES:
                yield from self._context.machine.fs.glob(root, f"{directory}/{pattern}")

    def _with_global_symbols(self, run: Interpreter, file: InstalledLibrary, failure: Outcome) -> Outcome:
        """Open a library again, after those that it calls without linking them.

        That works where its package has opened them with RTLD_GLOBAL, as transformer-engine does with NVRTC.
        """
        code = self._code_of(file)
        symbols = (each.symbol or "" for each in failure.resolution.unbound if not each.library)
        stems = sorted({each.stem for each in map(catalog.library_of_symbol, symbols) if each})
        if not stems or not code.mentions("RTLD_GLOBAL"):
            return failure
        for stem in stems:
            if code.may_preload(stem) and (path := next(self._copies_of(run, stem, code), None)):
                run.open(path, share=True)
        return run.open(file.path)

    def _copies_of(self, run: Interpreter, stem: str, code: PackageCode) -> Iterator[str]:
        """Yield the paths of a CUDA library in any release: in wheels, for the loader, and elsewhere."""
        yield from (each.path for each in self._context.libraries if catalog.stem(each.file_name) == stem)
        for major in range(catalog.NEWEST_KNOWN_MAJOR, 10, -1):
            name = catalog.soname(stem, major) or f"lib{stem}.so"
            if found := run.process.find(name, run.process.started.root).found:
                yield found.path
        yield from self._in_named_directories(f"lib{stem}.so*", code)

    def _with_preloads(
        self,
        run: Interpreter,
        file: InstalledLibrary,
        failure: Outcome,
        code: PackageCode | None,
        tried: set[str],
    ) -> Outcome:
        """Open a library again, after each that it lacks and that its package may open first.

        If one of those fails in turn, return its failure. CUDA's libraries count only if `code` names
        them, imports their package, or is None: importing another framework for its library loads them too.
        """
        outcome = failure
        while missing := [name for name in _missing(outcome) if name not in tried]:
            if any(name not in self._by_name and not _is_ours(name) for name in missing):
                break  # nothing here would help
            nearest = [
                max(self._by_name[name], key=lambda each: len(os.path.commonpath([each.path, file.path])))
                for name in missing
                if name in self._by_name and not is_torch_library(name)
            ]
            if any(each.owner != file.owner and not catalog.is_cuda_library(each.path) for each in nearest):
                code = None
            supplied = [
                x
                for x in nearest
                if not (code and catalog.is_cuda_library(x.path))
                or code.may_preload(x.file_name)
                or (x.top != file.top and code.may_import(x.top))
            ]
            if not supplied:
                break
            for each in supplied:
                tried.add(each.file_name)
                preload = run.open(each.path, share=True)
                if not preload.is_acceptable:
                    preload = self._with_preloads(run, each, preload, code, tried)
                if not preload.is_acceptable:
                    return preload
            outcome = run.open(file.path, share=True)
        return outcome


def _missing(failure: Outcome) -> list[str]:
    return [each.name for each in failure.resolution.failed if not catalog.is_driver_library(each.name)]


def _is_ours(name: str) -> bool:
    """Return whether a library is CUDA's, torch's or the compiler's, which small images often lack."""
    is_the_compilers = name.startswith(("libgomp.so.", "libstdc++.so.", "libgcc_s.so."))
    return catalog.is_cuda_library(name) or is_torch_library(name) or is_the_compilers


def _is_about_cuda(library: CudaLibrary, failure: Outcome) -> bool:
    """Return whether a failure concerns CUDA or torch, unlike that of a plugin for a missing FFmpeg."""
    missing = _missing(failure)
    if not all(map(_is_ours, missing)):
        return False
    # The program that opens a plain library may define the symbols that it lacks.
    unbound = failure.resolution.unbound
    lacks_cuda = any(catalog.is_cuda_symbol(each.symbol or "") or each.library for each in unbound)
    return bool(missing) or lacks_cuda or library.is_module or failure.is_for_another_torch


def _is_plugin(library: CudaLibrary, failure: Outcome, working: Sequence[CudaLibrary]) -> bool:
    """Return whether a library that fails looks like an optional part, beside those that work."""
    missing = _missing(failure)
    if not all(map(catalog.comes_with_toolkit, missing)):
        return bool(working)
    return "cudart" not in map(catalog.stem, missing) and any(each.size >= library.size for each in working)


def _weigh(failure: Outcome, is_mostly_bound: bool, is_plugin: bool) -> Outcome:
    if failure.is_for_another_torch:
        doubt = "the package can work without this library"
        return replace(failure, doubt=doubt) if is_mostly_bound else failure
    doubt = failure.doubt or "the package may load it only on demand, or continue without it"
    return replace(failure, doubt=doubt, optional=is_plugin)
