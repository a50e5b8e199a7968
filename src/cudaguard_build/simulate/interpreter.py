"""One run of the interpreter, on the loader model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..edits import Remedy
from ..formats.elf.binary import BadFile, Binary
from ..machine.files import Files
from ..machine.machine import Machine
from ..machine.rules import Rule, RuleKind
from ..machine.trace import AnyProcess, Resolution, Search, Step
from ..platforms.windows.loader import DllProcess, Flags
from ..python_env.environment import Environment
from ..report import Evidence, Finding, Severity
from .outcome import Effect, Outcome
from .problem import Problem

JIT_TOOLKIT = "jit-toolkit"


class KernelBuild(NamedTuple):
    """How a package compiles kernels with nvcc when it is first used."""

    effect: Effect  # of a failure
    uses_torch_loader: bool = True  # and so torch's flags and headers, and Ninja
    needs_torchs_major: bool = False  # it refuses an nvcc from another CUDA major
    needs_nvcc_on_path: bool = False  # it runs nvcc by name, whatever CUDA_HOME says
    is_optional: bool = False  # the package may never be asked to


@dataclass
class Interpreter:
    """Collects the loads of one action, such as `import torch`. `statement` is code that performs it."""

    machine: Machine
    python: Environment
    files: Files
    process: AnyProcess
    action: str = ""
    package: str | None = None
    statement: str | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    kernel_build: KernelBuild | None = None

    def then(self, action: str, package: str | None, statement: str | None = None) -> "Interpreter":
        """Start another action, in a copy of the process as it now stands. An import is its own statement."""
        statement = statement or (action if action.startswith("import ") else None)
        if statement and self.statement == "import torch":
            statement = f"import torch; {statement}"
        run = Interpreter(
            self.machine, self.python, self.files, self.process.fork(), action, package, statement
        )
        if run.dlls and (own := self.python.packages.get(package or "")):
            # delvewheel bundles DLLs in NAME.libs, and patches the package's import to add that directory.
            for directory in sorted(each for each in own.top_level if each.endswith(".libs")):
                run.dlls.add_dll_directory(f"{own.site}/{directory}")
        return run

    @property
    def dlls(self) -> DllProcess | None:
        """The process if it is a Windows one, and otherwise None."""
        return self.process if isinstance(self.process, DllProcess) else None

    def report(
        self,
        code: str,
        effect: Effect | None,
        message: str,
        evidence: Iterable[Evidence] = (),
        *,
        symptom: str | None = None,
        remedies: Iterable[Remedy] = (),
        alternatives: Iterable[str] = (),
    ) -> None:
        """Record a finding other than a library that does not load. Without an effect, it is a note."""
        packages = (self.package,) if effect and self.package else ()
        severity: Severity = "error" if effect else "note"
        finding = Finding(
            code,
            severity,
            "load",
            message,
            tuple(evidence),
            symptom=symptom,
            alternatives=tuple(alternatives),
            packages=packages,
        )
        self.problems.append(Problem(finding, tuple(remedies), effect=effect or Effect.FAILS))

    @property
    def is_acceptable(self) -> bool:
        """Whether all of it works, apart from a missing driver."""
        refused = any(each.finding.severity != "note" for each in self.problems)
        return not refused and all(each.is_acceptable for each in self.outcomes)

    def open(self, path: str, *, share: bool = False, flags: Flags = Flags.DLL_LOAD_DIR) -> Outcome:
        """Open a path as ctypes.CDLL or an import does, without recording the outcome."""
        library = self.files.open(path)
        if isinstance(library, Binary):
            if self.dlls:
                return self.outcome(self.dlls.dlopen(library, flags=flags))
            return self.outcome(self.process.dlopen(library, share=share))
        bad = library or BadFile(path, "missing", "fail")
        root = Binary(path, self.process.started.root.arch)
        failure = Search(root.title, (root,), (Step(Rule(RuleKind.FULL_PATH), path, bad),), obstacle=bad)
        return self.outcome(Resolution(root, [failure], [failure]))

    def open_by_name(self, name: str, caller: Binary) -> Outcome:
        """Open a name as a dlopen in `caller` does, without recording the outcome."""
        return self.outcome(self.process.dlopen_name(name, caller))

    def must_open(self, path: str, *, share: bool = False) -> bool:
        self.outcomes.append(self.open(path, share=share))
        return self.outcomes[-1].is_acceptable

    def on_first_use(self, outcome: Outcome, effect: Effect) -> bool:
        """Record a load that the import leaves for later, and return whether it works."""
        self.outcomes.append(replace(outcome, effect=effect))
        return outcome.is_acceptable

    def outcome(self, resolution: Resolution) -> Outcome:
        return Outcome("load", resolution, action=self.action, package=self.package)

    def in_wheels(self, directories: list[str], pattern: str) -> str | None:
        """Return the first match in one of `directories`, in the order of the import path."""
        places = (f"{entry}/{directory}" for entry in self.python.path for directory in directories)
        return next((path for place in places for path in self.files.matching(place, pattern)), None)

    def in_any_wheel(self, name: str) -> list[str]:
        """Return the copies of a library in NVIDIA's wheels, for CUDA 13 and 12."""
        directories = (self.machine.platform.wheel_dir(name, major) for major in (13, 12))
        return [path for each in directories if each and (path := self.in_wheels([each], name))]
