"""The result of a check, as plain data. docs/report.md describes its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

from .credentials import mask_credentials
from .own_command import own_command_text

Severity = Literal["error", "warning", "note"]
Stage = Literal["compile", "link", "load", "install", "run"]
Kind = Literal["build", "target", "file", "package", "environment", "driver", "gpu", "setting"]
ReportOutcome = Literal["passed", "failed", "not checked"]

SCHEMA_VERSION = 1
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
STAGES: tuple[Stage, ...] = ("compile", "link", "load", "install", "run")
PASTE = "to paste"  # the label of evidence that is a line for a shell
_PRIVATE = ("_command", "_shown", "_withheld")


class _Quoting:
    """Masks the credentials in the fields that may quote a log, a command or a tool."""

    _QUOTING: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name in self._QUOTING:
            if value := getattr(self, name):
                is_text = isinstance(value, str)
                masked = mask_credentials(value) if is_text else tuple(map(mask_credentials, value))
                object.__setattr__(self, name, masked)


@dataclass(frozen=True)
class Evidence(_Quoting):
    _QUOTING = ("text",)

    label: str
    text: str


@dataclass(frozen=True)
class Place:
    """One row of a search: the rule that led there, the directory or directories, and what is there."""

    rule: str
    where: str
    result: str
    folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding(_Quoting):
    """One cause, however many symbols, libraries and targets it breaks."""

    _QUOTING = ("message", "symptom", "alternatives")

    code: str
    severity: Severity
    stage: Stage
    message: str
    evidence: tuple[Evidence, ...] = ()
    searcher: str | None = None
    search: tuple[Place, ...] = ()
    symptom: str | None = None
    alternatives: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    predicts_failure: bool = False  # for a note: something will fail, though not what was asked about
    packages: tuple[str, ...] = ()  # the Python packages that it keeps from working


@dataclass(frozen=True)
class Fix:
    """One fix for all errors and warnings.

    `shell` applies it to the current state; the other fields are the same fix for an empty build directory.
    `env` and `defines` hold complete values. The JSON report leaves out those that would repeat the user's
    flags, and has `append_env`, `append_defines` and `remove_defines` in their place.
    """

    summary: str
    verified: tuple[Stage, ...]
    shell: str
    env: Mapping[str, str | None] = field(default_factory=dict)
    defines: Mapping[str, str | None] = field(default_factory=dict)
    commands: tuple[tuple[str, ...], ...] = ()
    append_env: Mapping[str, str] = field(default_factory=dict)
    append_defines: Mapping[str, str] = field(default_factory=dict)
    remove_defines: Mapping[str, str] = field(default_factory=dict)
    unfixed: tuple[str, ...] = ()  # the codes of the findings that remain, wholly or in part
    dockerfile: str | None = None  # for an image, in place of `shell`: the lines to add to its last stage
    _withheld: frozenset[str] = field(default=frozenset(), repr=False, compare=False)  # from the JSON report
    _shown: str = field(default="", repr=False, compare=False)  # `shell`, in the syntax of the user's shell

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """Return a copy of `base` with the fix's variables set or removed."""
        return {name: value for name, value in {**base, **self.env}.items() if value is not None}

    def cmake_arguments(self) -> list[str]:
        """Return the fix's defines as arguments to put last on a first `cmake` command."""
        return [f"-U{name}" if value is None else f"-D{name}={value}" for name, value in self.defines.items()]


@dataclass(frozen=True)
class Skipped(_Quoting):
    _QUOTING = ("reason",)

    code: str
    reason: str


@dataclass(frozen=True)
class CoverageRow(_Quoting):
    """Things of one kind that were checked for a stage, or skipped for one reason."""

    _QUOTING = ("reason",)

    stage: Stage
    kind: Kind
    names: tuple[str, ...]  # empty if the row covers the whole stage
    judged: bool
    reason: str | None
    essential: bool  # without it, the outcome is "not checked"


@dataclass(frozen=True)
class ToolkitRow:
    nvcc: str
    root: str
    version: str | None
    found_by: str
    used: bool


@dataclass(frozen=True)
class LibraryRow:
    """The copy of a library that the loader would pick; `path` is None where it finds none."""

    name: str
    path: str | None
    version: str | None
    found_by: str | None


@dataclass(frozen=True)
class PackageRow:
    """A Python package that uses CUDA. `reason` is the code of the finding, or why it was skipped."""

    name: str
    version: str | None
    cuda: str | None  # the release that it was built for, or only the major
    status: Literal["fine", "broken", "skipped"]
    reason: str | None


@dataclass(frozen=True)
class EngineRow:
    """Docker or Podman, with the options of its `run` command that are set up to give a container a GPU."""

    name: str
    status: Literal["set up", "not set up", "uncertain", "not checked"]
    options: tuple[str, ...]


@dataclass(frozen=True)
class SystemLibrary:
    """A library that is neither shipped nor CUDA's, with the newest symbol versions that are needed of it."""

    name: str
    versions: tuple[str, ...]


@dataclass(frozen=True)
class WheelRow:
    """The requirements of a wheel, a program, a library or a directory."""

    path: str
    cuda: int | None  # the major that it needs
    lowest_driver: str | None
    architectures: tuple[str, ...]  # that all of its device code has, as `sm_86` and `compute_86`
    partial_architectures: tuple[str, ...]  # that only some has
    release: str | None = None  # the CUDA release that built it, if its GPU code records that
    system_libraries: tuple[SystemLibrary, ...] = ()  # of files that will run elsewhere


@dataclass(frozen=True)
class GpuRow:
    architecture: int
    example: str
    needs_ptx: bool  # some of the code has to be compiled for it by the driver


@dataclass(frozen=True)
class ImageRow:
    """What an image needs of its host."""

    platform: str
    entry_point: str | None  # without its arguments
    cuda: int | None
    release: str | None
    lowest_driver: str | None  # that its code and its NVIDIA_REQUIRE_* variables accept with any GPU
    gpus: tuple[GpuRow, ...] | None  # on which all of its GPU code runs; None if it has none


@dataclass(frozen=True)
class Confirmation(_Quoting):
    """A real import or call of the driver, tried under `--confirm`.

    `works_after_fix` is None where the fix was not tried.
    """

    _QUOTING = ("output",)

    statement: str
    predicted_to_work: bool
    works: bool
    works_after_fix: bool | None
    held: bool
    output: str


@dataclass(frozen=True)
class Report(_Quoting):
    """The result of a check.

    `failed` is the verdict under the settings: it stops a configure and makes `probe` exit 1.
    """

    _QUOTING = ("subject", "statement")

    subject: str
    failed: bool = False
    checked: tuple[Stage, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    fix: Fix | None = None
    toolkits: tuple[ToolkitRow, ...] = ()
    libraries: tuple[LibraryRow, ...] = ()
    wheels: tuple[WheelRow, ...] = ()
    confirmations: tuple[Confirmation, ...] = ()
    repairs: tuple[str, ...] = ()
    statement: str | None = None  # in place of "no problems found"
    coverage: tuple[CoverageRow, ...] = ()
    packages: tuple[PackageRow, ...] = ()
    files: tuple[WheelRow, ...] = ()
    tried: tuple[Stage, ...] = ()  # those of `checked` that a real tool has confirmed
    engines: tuple[EngineRow, ...] = ()
    image: ImageRow | None = None
    _command: str | None = field(default_factory=own_command_text, repr=False, compare=False)

    @property
    def outcome(self) -> ReportOutcome:
        """The verdict that every format shows. Unlike `failed`, it is "failed" under the mode WARN too."""
        if self.failed or any(finding.severity == "error" for finding in self.findings):
            return "failed"
        has_gaps = any(row.essential and not row.judged for row in self.coverage)
        has_checked = self.checked or any(row.judged for row in self.coverage)
        return "passed" if has_checked and not has_gaps else "not checked"

    def to_dict(self) -> dict[str, Any]:
        """Return the data of the JSON report."""
        data = {"schema_version": SCHEMA_VERSION, "outcome": self.outcome, **_with_lists(asdict(self))}
        for name in self.fix._withheld if self.fix else ():
            data["fix"]["env"].pop(name, None)
            data["fix"]["defines"].pop(name, None)
        return data


def _with_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_lists(item) for key, item in value.items() if key not in _PRIVATE}
    return [_with_lists(item) for item in value] if isinstance(value, tuple) else value
