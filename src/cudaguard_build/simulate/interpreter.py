"""One run of the interpreter, on the loader model."""

from dataclasses import field, replace

from ..elf.binary import BadFile, Binary
from ..python_env.environment import Environment
from ..records import record
from ..resolve.files import Files
from ..resolve.loader import Process
from ..resolve.rules import Rule, RuleKind
from ..resolve.trace import Resolution, Search, Step
from .outcome import Outcome


@record()
class Interpreter:
    """Gathers the loads of one action, such as `import torch`."""

    python: Environment
    files: Files
    process: Process
    action: str = ""
    package: str | None = None
    outcomes: list[Outcome] = field(default_factory=list)

    def then(self, action: str, package: str | None) -> "Interpreter":
        """Start another action, in a copy of the process as it now stands."""
        return Interpreter(self.python, self.files, self.process.fork(), action, package)

    def open(self, path: str, *, share: bool = False) -> Outcome:
        """Open a path as ctypes.CDLL or an import does, without recording the outcome."""
        library = self.files.open(path)
        if isinstance(library, Binary):
            return self.outcome(self.process.dlopen(library, share=share))
        bad = library or BadFile(path, "missing", "fail")
        root = Binary(path, self.process.started.root.machine)
        failure = Search(root.title, (root,), (Step(Rule(RuleKind.FULL_PATH), path, bad),), obstacle=bad)
        return self.outcome(Resolution(root, [failure], [failure]))

    def must_open(self, path: str, *, share: bool = False) -> bool:
        self.outcomes.append(self.open(path, share=share))
        return self.outcomes[-1].is_acceptable

    def on_first_use(self, outcome: Outcome) -> None:
        doubt = "it is opened on first use, not by the import"
        self.outcomes.append(replace(outcome, doubt=doubt, first_use=True))

    def outcome(self, resolution: Resolution) -> Outcome:
        return Outcome("load", resolution, action=self.action, package=self.package)

    def in_wheels(self, folders: list[str], pattern: str) -> str | None:
        """Return the first match in one of `folders`, in the order of the import path."""
        places = (f"{entry}/{folder}" for entry in self.python.path for folder in folders)
        return next((path for place in places for path in self.files.matching(place, pattern)), None)
