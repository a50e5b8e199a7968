"""Simulates every way in which the packages of an environment load CUDA."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from .. import catalog
from ..coverage import Item
from ..formats.cuda import involves_cuda, needs_torch
from ..formats.elf.binary import Binary
from ..inputs.model import CheckInput
from ..machine.files import Files
from ..machine.machine import Machine
from ..machine.rules import Rule, RuleKind
from ..machine.trace import AnyProcess
from ..python_env.distributions import Package
from ..python_env.environment import Environment
from ..python_env.libraries import InstalledLibrary, find_libraries
from ..python_env.overwritten import Overwritten, find_deleted, find_overwritten, is_gpu_build
from ..python_env.requirements import Requirement, active_requirements
from .first_use import first_use
from .general_rules import CudaLibrary, GeneralRules
from .hook import ImportContext
from .hooks import all_hooks, hook_for
from .hooks.torch import Torch, find_torch
from .interpreter import Interpreter
from .nvcc_on_first_use import general_rule
from .outcome import Outcome
from .torch_extensions import against_torch

_DEEPEST_VENDORED = 50
_REBUILT = "this editable install runs its build on import, which may replace the library"
# Some packages ship a build for each release of torch, such as libaddon_torch27.so.
_FOR_ONE_TORCH = re.compile(r"torch_?(\d)[._]?(\d\d?)(?!\d)")
_CUDA_MAJOR_IN_NAME = re.compile(r"(?:(?<=-cu)|(?<=-cuda))\d\d(?=x?$)")


@dataclass
class Imports:
    machine: Machine
    python: Environment
    packages: Mapping[str, Package]  # as a fix on trial would leave them
    torch: Torch | None
    runs: list[Interpreter] = field(default_factory=list)
    skipped: list[Item] = field(default_factory=list)
    imports_torch: bool = False
    lacking: Mapping[str, str] = field(default_factory=dict)  # by package, a library that is not CUDA's
    # By package; filled only when the whole environment is checked.
    cuda_libraries: dict[str, list[CudaLibrary]] = field(default_factory=dict)
    libraries: Sequence[InstalledLibrary] = ()
    overwritten: Sequence[Overwritten] = ()
    displaced: Sequence[Overwritten] = ()  # GPU builds that a CPU build has overwritten, or taken with it

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for run in self.runs for outcome in run.outcomes]

    @cached_property
    def requirements(self) -> list[Requirement]:
        return active_requirements(self.python, self.packages)

    @property
    def built_against_torch(self) -> list[Package]:
        names = (name for name, own in self.cuda_libraries.items() if any(x.needs_torch for x in own))
        return [self.packages[name] for name in names if name in self.packages]

    def used_instead_of(self, name: str) -> str | None:
        """Return a package's build for torch's CUDA major, if that is installed beside it.

        nixl, for one, installs both nixl-cu12 and nixl-cu13, and chooses between them at import.
        """
        major = (self.built_for("torch") or "").partition(".")[0]
        own, other = self.packages.get(name), self.packages.get(_CUDA_MAJOR_IN_NAME.sub(major, name))
        # Builds that share their files overwrite each other, and are not alternatives.
        is_beside = (
            major and own and other and own != other and own.libraries.keys().isdisjoint(other.libraries)
        )
        return other.name if other and is_beside and other.name in self.cuda_libraries else None

    def built_for(self, name: str | None) -> str | None:
        """Return the CUDA release that a package was built for, or its major, where that is known."""
        if name == "torch":
            return self.torch.cuda if self.torch else None
        package, hook = self.packages.get(name or ""), hook_for(self.machine, name)
        if release := package and hook.built_for and hook.built_for(package):
            return release
        users = [each.binary for each in self.cuda_libraries.get(name or "", ())]
        if hook.simulate:  # its other libraries may be plugins for any major
            users = [each.resolution.root for each in self.outcomes if each.package == name][:1]
        told = {min(x) for user in users for need in user.needed if len(x := catalog.majors(need)) == 1}
        return str(told.pop()) if len(told) == 1 else None


class Importer:
    """Simulates imports in `process`, the started interpreter."""

    def __init__(
        self, check_input: CheckInput, python: Environment, files: Files, process: AnyProcess
    ) -> None:
        self._input = check_input
        self._machine, self._python = check_input.machine, python
        self._files = files
        self._start = Interpreter(self._machine, python, files, process)
        self._changes = {edit.name: edit for edit in self._machine.package_changes}
        self.result = Imports(
            self._machine, python, self._packages(), find_torch(python), skipped=list(python.problems)
        )

    def _packages(self) -> dict[str, Package]:
        packages = dict(self._python.packages)
        for name, change in self._changes.items():
            old = packages.pop(name, Package(self._machine, name, "", self._python.site, ""))
            if change.version:
                packages[name] = replace(old, version=change.version.removesuffix(".*"))
        return packages

    @cached_property
    def _after_torch(self) -> Interpreter | None:
        if not self.result.torch:
            return None
        interpreter = self._start.then("import torch", "torch")
        self.result.imports_torch = self.result.torch.simulate_import(interpreter)
        if "torch" not in self._changes:  # replacing torch removes its problems too
            self._record(interpreter)
        return interpreter if self.result.imports_torch else None

    def _record(self, run: Interpreter) -> None:
        self.result.runs += [run, *first_use(run)]

    def simulate_all(self) -> None:
        """Run torch's import, each hook, and the general rules for every other library that leads to CUDA."""
        result, torch = self.result, self.result.torch
        libraries = [*find_libraries(self._python, result.skipped), *self._libraries_to_come()]
        context = ImportContext(
            self._machine,
            libraries,
            self._start,
            self._after_torch,
            torch.cuda if torch else None,
            self._input.toolkits,
            result.packages,
            self._changes,
        )
        for hook in all_hooks(self._machine.platform):
            for run in hook.simulate(context) if hook.simulate else ():
                self._record(run)
        self._find_cuda_libraries(libraries)
        self._apply_general_rules(context)
        # A package with compiled CUDA code keeps its sources only as a fallback.
        for name, package in result.packages.items() if context.torch_cuda else ():
            if name not in result.cuda_libraries and not hook_for(self._machine, name).names:
                result.runs += general_rule(context, package)
        result.libraries = libraries
        self._find_overwritten()

    def _find_overwritten(self) -> None:
        result, installed = self.result, self._python.packages.values()
        result.overwritten = find_overwritten(installed)
        result.displaced = [*filter(self._is_by_cpu_twin, result.overwritten), *find_deleted(installed)]
        for run in result.runs:
            if any(run.package == each.loser.name for each in result.displaced):
                run.statement = None  # it would not run this package's code

    def _is_by_cpu_twin(self, overwritten: Overwritten) -> bool:
        loser, winner, paths = overwritten
        if not winner or winner.name.startswith("nvidia-") or is_gpu_build(winner):
            return False
        is_for_gpu = is_gpu_build(loser) or winner.name == f"{loser.name}-cpu"
        files = (each for each in map(self._files.open, paths) if isinstance(each, Binary))
        return (is_for_gpu or loser.name in self.result.cuda_libraries) and not any(map(involves_cuda, files))

    def _libraries_to_come(self) -> Iterator[InstalledLibrary]:
        site = self._python.site
        for change in (each for each in self._changes.values() if each.version):
            paths = (path for path in change.libraries if path.startswith(f"{site}/nvidia/"))
            yield from (InstalledLibrary(site, path[len(site) + 1 :], change.name, False) for path in paths)

    def _find_cuda_libraries(self, libraries: Sequence[InstalledLibrary]) -> None:
        claimed = {module for hook in all_hooks(self._machine.platform) for module in hook.modules}
        # NVIDIA's library wheels are checked through their users. One with modules, like DALI, is a user.
        with_modules = {each.package for each in libraries if self._python.suffix in each.relative}
        torch = self.result.torch
        release = tuple(torch.version.split(".")[:2]) if torch else ()
        for file in libraries:
            is_for = _FOR_ONE_TORCH.search(file.relative)
            is_nvidias = file.top == "nvidia" and file.package not in with_modules
            if file.top in claimed or is_nvidias or (is_for and is_for.groups() != release):
                continue
            binary = self._files.open(file.path)
            if not isinstance(binary, Binary) or binary.is_program or catalog.is_cuda_library(file.path):
                continue
            closure = self._own_closure(binary)
            is_torchs = any(map(needs_torch, closure))
            if is_torchs or any(map(involves_cuda, closure)):
                found = CudaLibrary(file, binary, is_torchs, self._machine.fs.size(file.path) or 0)
                self.result.cuda_libraries.setdefault(file.owner, []).append(found)

    def _apply_general_rules(self, context: ImportContext) -> None:
        by_name: dict[str, list[InstalledLibrary]] = {}
        for file in context.libraries:
            by_name.setdefault(file.file_name, []).append(file)
        suppliers = {file.owner for file in context.libraries if catalog.is_cuda_library(file.path)}
        rules = GeneralRules(context, by_name, suppliers | self.result.cuda_libraries.keys())
        hooked = list(self.result.runs)
        rebuilt = {each.package.name for each in self._python.editables if each.rebuilds}
        for package, libraries in self.result.cuda_libraries.items():
            own = [run for run in hooked if run.package == package]
            outcomes = [each for run in own for each in run.outcomes]
            # A package whose main libraries fail already has a finding.
            is_broken = any(not each.is_acceptable and not each.optional for each in outcomes)
            if is_broken or any(run.problems for run in own if outcomes) or context.is_replaced(package):
                continue
            if self.result.used_instead_of(package):
                continue
            opened = {binary.identity for each in outcomes for binary in each.resolution.binaries()}
            needed = {name for each in libraries for name in each.binary.needed}
            roots = [
                each
                for each in libraries
                if each.binary.identity not in opened
                and (each.file.file_name not in needed or each.is_module)
            ]
            for run in rules.simulate(roots, has_hook=bool(own)):
                if package in rebuilt:
                    run.outcomes = [replace(each, doubt=_REBUILT) for each in run.outcomes]
                self._record(run)
        self.result.lacking = rules.lacking

    def simulate_file(self, library: Binary) -> None:
        """Open a library that the user names, as this interpreter would."""
        torch = self.result.torch if any(map(needs_torch, self._own_closure(library))) else None
        if start := self._after_torch if torch else self._start:
            run = start.then("", None)
            outcome = replace(run.open(library.path), action=None)
            run.outcomes.append(against_torch(outcome, torch.cuda) if torch else outcome)
            self.result.runs.append(run)

    def _own_closure(self, library: Binary) -> list[Binary]:
        """Return a library, and those that it brings through its own search path."""
        closure, seen = [library], set[str]()
        for each in closure:
            for name in each.needed if each.rpath or each.runpath or self._start.dlls else ():
                if name in seen or self._start.process.has_loaded(name):
                    continue
                seen.add(name)
                search = self._start.process.find_need(name, (library, each))
                if search.found and _is_own_path(search.rule) and len(closure) < _DEEPEST_VENDORED:
                    closure.append(search.found)
        return closure


def _is_own_path(rule: Rule) -> bool:
    """Return whether a rule is a binary's own search path, or LD_LIBRARY_PATH, which outranks that."""
    return rule.is_recorded or rule.kind in (RuleKind.DLL_DIR, RuleKind.LD_LIBRARY_PATH)
