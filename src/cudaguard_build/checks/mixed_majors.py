"""Check that nvcc, the headers and the libraries share one CUDA major version."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from .. import catalog
from ..edits import DropPathEntry, PrependPathEntry, Remedy, UseCompiler, UseToolkit
from ..formats.elf.binary import Binary
from ..inputs.model import Sources
from ..machine.machine import Machine
from ..machine.toolkit import Toolkit
from ..machine.trace import Search
from ..machine.versions import Version, dotted, headers_version, numbers, toolkit_version_around
from ..report import Evidence, Finding
from ..simulate.hooks.torch import torch_of
from ..simulate.imports import Imports
from ..simulate.link_plan import PlannedTarget
from ..simulate.problem import Problem
from ..simulate.result import Simulation
from .helpers.evidence import blame_module, listed, with_link_target
from .helpers.package_fixes import leftover_wheels, own_package

CODE = "mixed-majors"
EXPLANATION = """\
nvcc, the CUDA headers and the CUDA libraries come from different CUDA major versions.

CMake finds the compiler and the libraries separately and does not compare them. The program often links and
starts, then misreads structures whose layout changed, such as `cudaDeviceProp`. Libraries are compared by
soname, because their own versions can differ from the toolkit's.

This is only a warning if a prebuilt library loads another major version into the process, which works unless
the two exchange objects.

To fix it, use the headers and libraries from the selected nvcc's toolkit.
"""
_INCLUDE_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
# Names that one release of the toolkit has and another lacks.
_TOOLKIT_HEADER = re.compile(r"cu(?!dnn|rl|rses)|nv|npp|sm_|thrust|texture_|surface_|generated_|__|CL$")
_DEFAULT_INCLUDES = ("/usr/local/include", "/usr/include")


@dataclass(frozen=True)
class _Part:
    label: str  # for display
    kind: Literal["nvcc", "headers", "torch", "cudart", "library"]
    path: str
    majors: frozenset[int]
    version: Version | None
    user: str = ""
    binding: bool = True  # False where the code may not use it at all

    @property
    def release(self) -> str:
        if self.version and self.version[0] in self.majors:
            return dotted(self.version) or ""
        return " or ".join(map(str, sorted(self.majors)))


def find(simulation: Simulation) -> Iterator[Problem]:
    reader = _PartReader(simulation)
    clashes = [(name, reader.of_target(each)) for name, each in simulation.planned.items() if each.has_cuda]
    clashes += [
        (binary.title, reader.needed_by(outcome.resolution.searches, binary))
        for outcome in simulation.outcomes
        for binary in outcome.resolution.binaries()
        if not simulation.target_of(outcome.resolution.root)
    ]
    clashes = [(name, parts) for name, parts in clashes if _clash(parts)]
    certain = [(name, parts) for name, parts in clashes if _clash([part for part in parts if part.binding])]
    optional = {name for name, each in simulation.planned.items() if each.target.optional}
    certain = [(name, parts) for name, parts in certain if name not in optional]
    if clashes:
        yield _problem(simulation, certain or clashes, is_error=bool(certain))
        return
    for outcome in simulation.outcomes:
        is_loaded = outcome.stage != "link" and not (outcome.optional or outcome.is_for_another_torch)
        binaries = outcome.resolution.binaries() if is_loaded else []
        parts = [part for each in binaries for part in reader.needed_by(outcome.resolution.searches, each)]
        if _clash(parts):
            name = outcome.package or outcome.resolution.root.title
            problem = _problem(simulation, [(name, parts)], is_error=False)
            if simulation.imports and outcome.package == "torch":
                problem = _with_leftovers(simulation.imports, problem, parts)
            yield problem
            return


def _with_leftovers(imports: Imports, problem: Problem, parts: Sequence[_Part]) -> Problem:
    """Add the cause and the fix to torch's problem if wheels left by an earlier torch are responsible."""
    major = numbers(imports.built_for("torch") or "0")[0]
    owners = (own_package(imports, part.path) for part in parts if part.path)
    older = [owner.name for owner in owners if owner and owner.name.endswith(f"-cu{major - 1}")]
    if not older:
        return problem
    names = listed(list(dict.fromkeys(older)))
    cause = Evidence("cause", f"torch loads the libraries of {names} before its own")
    found = replace(
        problem.finding,
        evidence=(*problem.finding.evidence, cause),
        alternatives=(f"move the packages that need CUDA {major - 1} to a separate environment",),
        packages=("torch",),
    )
    removal = tuple(imports.packages[name].removal() for name in leftover_wheels(imports, major - 1))
    return replace(problem, finding=found, remedies=(removal,) if removal else ())


def _clash(parts: Sequence[_Part]) -> tuple[_Part, _Part] | None:
    if any(max(part.majors) > catalog.NEWEST_KNOWN_MAJOR for part in parts):
        # This toolkit is newer than the table of SONAMEs.
        parts = [part for part in parts if part.kind != "library"]
    return next(((a, b) for a, b in itertools.combinations(parts, 2) if not a.majors & b.majors), None)


class _PartReader:
    def __init__(self, simulation: Simulation) -> None:
        self._input, self._machine = simulation.input, simulation.machine
        self._real_path = simulation.disk.real_path
        self._headers_version = cache(partial(headers_version, self._machine))
        self._version_around = cache(partial(toolkit_version_around, self._machine))

    def of_target(self, planned: PlannedTarget) -> list[_Part]:
        libraries = []
        for found in planned.linked.inputs:
            if found.library and found.name in planned.binary.needed:
                libraries += self._library(found.name, found.library.path)
        if not any(part.kind == "cudart" for part in libraries):
            archives = [each.archive for each in planned.linked.inputs if each.archive]
            static = next((path for path in archives if catalog.stem(path) == "cudart"), None)
            if static and (version := self._version_around(static)):
                name = os.path.basename(static)
                libraries.append(_Part(name, "cudart", static, frozenset(version[:1]), version))
        parts = []
        nvcc, torch = self._input.build.compiler, torch_of(self._machine, planned.binary)
        if torch and (cuda := numbers(torch.cuda or "")):
            parts.append(_Part("torch", "torch", torch.directory, frozenset(cuda[:1]), cuda))
        for sources in planned.target.sources:
            if sources.language == "CUDA" and nvcc and nvcc.version:
                parts.append(_Part("nvcc", "nvcc", nvcc.nvcc, frozenset(nvcc.version[:1]), nvcc.version))
            if sources.language == "CUDA" or libraries:
                parts += self._headers(sources)
        return list(dict.fromkeys([*parts, *libraries]))

    def needed_by(self, searches: Sequence[Search], binary: Binary) -> list[_Part]:
        names = [name for name in binary.needed if catalog.majors(name)]
        paths = {each.name: each.found.path for each in searches if each.found} if names else {}
        return [part for name in names for part in self._library(name, paths.get(name, ""), binary.title)]

    def _library(self, name: str, path: str, user: str = "") -> list[_Part]:
        if not (majors := catalog.majors(name)):
            return []
        version = self._version_around(path) if path else None
        is_cudart = catalog.stem(name) == "cudart"
        return [_Part(name, "cudart" if is_cudart else "library", path, majors, version, user)]

    def _headers(self, sources: Sources) -> list[_Part]:
        """Return the runtime headers that the compiler finds first."""
        machine, nvcc, is_cuda = self._machine, self._input.build.compiler, sources.language == "CUDA"
        implicit = nvcc.include_dirs if nvcc and is_cuda else ()
        plain = [*sources.includes, *implicit, *machine.entries("CPATH")]
        system = [*sources.system_includes, *machine.entries("CPLUS_INCLUDE_PATH"), *_DEFAULT_INCLUDES]
        # A directory that is given with both -I and -isystem is searched as a system directory.
        demoted = {self._real_path(machine.absolute(directory)) for directory in system}
        for directory in [x for x in plain if self._real_path(machine.absolute(x)) not in demoted] + system:
            if version := self._headers_version(machine.absolute(directory)):
                majors = frozenset(version[:1])
                return [_Part("headers", "headers", directory, majors, version, binding=is_cuda)]
        return []


def _problem(simulation: Simulation, clashes: Sequence[tuple[str, list[_Part]]], is_error: bool) -> Problem:
    name, parts = clashes[0]
    pair = _clash(parts)
    assert pair
    machine, nvcc = simulation.machine, simulation.build.compiler
    distinct: dict[tuple[str, str], _Part] = {}
    for part in parts:
        distinct.setdefault((part.label, part.path), part)
    evidence = [
        Evidence(
            part.label,
            f"CUDA {part.release}  {part.path and with_link_target(machine, part.path)}".strip()
            + (part.user and f", needed by {part.user}"),
        )
        for part in distinct.values()
    ]
    remedies: list[Remedy] = []
    for variable, part in itertools.product(_INCLUDE_VARIABLES, parts):
        if part.kind == "headers" and part.path in machine.entries(variable):
            evidence.append(Evidence("cause", f"{variable} adds those headers to the include path"))
            evidence += blame_module(simulation, variable, part.path)
            remedies.append((DropPathEntry(variable, part.path, _other_headers(machine, part.path, nvcc)),))
            remedies += [(PrependPathEntry(variable, x),) for x in nvcc.include_dirs[:1]] if nvcc else []
    if nvcc and any(part.kind == "nvcc" for part in parts):
        remedies += [(UseToolkit(nvcc.root),), (UseToolkit(nvcc.root, pin=True),)]
    for torch in (part for part in parts if part.kind == "torch"):
        suited = (x for x in simulation.input.toolkits if x.version and x.version[0] in torch.majors)
        remedies += [(UseCompiler(each.nvcc, each.root),) for each in suited]
    if simulation.input.doubt:
        evidence.append(Evidence("but", simulation.input.doubt))
    first, second = (f"{part.label} from CUDA {part.release}" for part in pair)
    found = Finding(
        code=CODE,
        severity="error" if is_error else "warning",
        stage="run",
        message=f"{name} will mix CUDA major versions: {first} with {second}",
        evidence=tuple(evidence),
        alternatives=("build everything with nvcc, headers and libraries from one CUDA major version",),
        libraries=tuple(dict.fromkeys(part.label for part in parts if part.kind in ("cudart", "library"))),
        targets=tuple(dict.fromkeys(name for name, _ in clashes)),
    )
    return Problem(found, tuple(remedies), len(parts))


def _other_headers(machine: Machine, directory: str, toolkit: Toolkit | None) -> tuple[str, ...]:
    """Return the entries of an include directory that are not toolkit headers."""
    own = {name for each in (toolkit.include_dirs if toolkit else ()) for name in machine.fs.names(each)}
    return tuple(x for x in machine.fs.names(directory) if x not in own and not _TOOLKIT_HEADER.match(x))
