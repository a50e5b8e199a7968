"""Chooses what to compile for each distinct CUDA command, and looks for the CUDA headers of all sources."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from .. import cuda_headers
from ..credentials import quotation
from ..inputs.code import Compile
from ..inputs.includes import Includes, Reach, always_includes
from ..machine.tool_output import error_line
from ..simulate.result import Simulation
from ..simulate.trial_result import OUT_OF_TIME, CompileFailure, Inconclusive
from .arguments import include_directories
from .compile_errors import EMPTY, KERNEL, CompileErrors, including, misses_a_file
from .compiler import Compiler, Source, options_of, runs_launcher
from .narrow import is_same_error

_SMALL_TARGET = 4  # CUDA sources
_CHEAP_BYTES = 20_000  # of a source with the project's headers
_SLOW_HEADER = re.compile(r"cub/|thrust/|cuda/|cutlass/|cute/|torch/|ATen/|cooperative_groups")
_MAX_CONFIRMED = 3  # targets, for one missing header
_MAX_COMPARED = 300  # sources of one command


class _Step(NamedTuple):
    command: Compile
    source: str  # empty where the build has yet to generate all of them
    is_sample: bool  # it is only preprocessed, and a small kernel is compiled in its place


class _Error(NamedTuple):
    command: Compile
    source: Source
    output: str


class CompileTrial:
    """After `run`, it has the object files for the trial link."""

    def __init__(self, simulation: Simulation, compiler: Compiler) -> None:
        build = simulation.build
        toolkit = build.compiler.include_dirs if build.compiler else ()
        self.includes = Includes(simulation.machine, [*toolkit, *(f"{each}/cccl" for each in toolkit)])
        self.objects: dict[tuple[Compile, str], bytes] = {}  # of real sources
        self.failures: list[CompileFailure] = []
        self.gaps: list[str] = []
        self.own_errors: dict[str, str] = {}
        self._kernels: dict[object, list[bytes]] = {}  # by distinct command
        self._machine = simulation.machine
        self._compiler = compiler
        self._directories = cache(self._read_directories)
        self._errors = CompileErrors(simulation, compiler, self.includes)
        self._commands = [each for code in build.code if not code.optional for each in code.compiles]
        self.has_cuda = any(each.language == "CUDA" for each in self._commands)

    def run(self) -> None:
        space = self._compiler.space
        space.allow(1 / 2)
        steps = list(self._steps())
        results = space.in_parallel(self._try, steps)
        space.allow(1 if any(isinstance(each, _Error) for each in results) else 1 / 2)
        for step, result in zip(steps, results, strict=True):
            if isinstance(result, Inconclusive):
                self.gaps.append(str(result))
            elif result and not self.failures:  # one cause is enough, and each takes several retries
                self._explain(result)
            if not runs_launcher(step.command):
                self.gaps.append(f"the launcher {step.command.launcher[0]} was not run")
        if not self.failures:
            self._confirm_missing_headers({each.source for each in steps})

    def kernels(self, command: Compile) -> list[bytes]:
        """Return the synthetic objects that stand in for a command's sources."""
        return self._kernels.get(_distinct(command), [])

    def files_of(self, command: Compile, source: str) -> list[str]:
        """Return a source, and the project's headers that it may include."""
        return self.includes.of(source, self._directories(command), is_cuda=command.language == "CUDA").files

    def compile_also(self, pairs: Sequence[tuple[Compile, str]]) -> None:
        """Compile further sources. Those that fail are left without an object."""
        pending = [each for each in pairs if each not in self.objects and runs_launcher(each[0])]
        self._compiler.space.in_parallel(lambda pair: self._compile(*pair), pending)

    def _steps(self) -> Iterator[_Step]:
        groups: dict[object, list[Compile]] = {}
        for command in (each for each in self._commands if each.language == "CUDA"):
            groups.setdefault(_distinct(command), []).append(command)
        # Those that differ in more than defines and include paths go first, in case time runs out.
        firsts = {_distinct(each[0], r"-[DI]|/"): each[0] for each in reversed(groups.values())}
        for commands in sorted(groups.values(), key=lambda each: each[0] not in firsts.values()):
            pairs = [(each, x) for each in commands for x in each.sources if os.path.isfile(x)]
            if not pairs:
                yield _Step(commands[0], "", is_sample=True)
            elif len(pairs) <= _SMALL_TARGET:
                yield from (_Step(command, source, is_sample=False) for command, source in pairs)
            else:
                yield self._sample(pairs)

    def _sample(self, pairs: list[tuple[Compile, str]]) -> _Step:
        """Return the step for a command with many sources."""
        try:
            reaches = {pair: self._reach(*pair) for pair in pairs[:_MAX_COMPARED]}
        except Inconclusive:  # which the step will report
            return _Step(*pairs[0], is_sample=True)
        (command, source), reach = max(reaches.items(), key=lambda item: _sample_rank(item[1]))
        is_cheap = reach.size <= _CHEAP_BYTES and not any(map(_SLOW_HEADER.match, reach.outside))
        return _Step(command, source, is_sample=_has_lto(command) or not is_cheap)

    def _read_directories(self, command: Compile) -> tuple[str, ...]:
        return include_directories(options_of(command, self._machine), command.directory)

    def _reach(self, command: Compile, source: str) -> Reach:
        self._compiler.space.check_time()
        return self.includes.of(source, self._directories(command), is_cuda=command.language == "CUDA")

    def _compile(self, command: Compile, source: str) -> _Error | None:
        compiled = self._compiler.compile(command, Source(source))
        if compiled.error:
            return _Error(command, Source(source), compiled.error)
        self.objects[command, source] = compiled.content
        return None

    def _try(self, step: _Step) -> _Error | None:
        command, source, is_sample = step
        if not is_sample:
            return self._compile(command, source)
        headers: list[str] = []
        if source:
            listed = self._compiler.compile(command, Source(source), preprocess=True)
            if listed.error:
                return self._compile(command, source)
            outside = self._reach(command, source).outside
            read = "\n".join([*listed.headers, ""])
            headers = [x for x in outside if f"/{x}\n" in read and not cuda_headers.package_of(x)]
        if not (kernel_error := self._compile_kernels(command, headers)):
            return None
        # Only an empty source, or the real one, shows that the synthetic kernel is not the cause.
        error = self._compiler.compile(command, EMPTY).error
        if error and (not source or is_same_error(error, kernel_error)):  # the real one may take too long
            return _Error(command, EMPTY, error)
        return self._compile(command, source) if source else None

    def _compile_kernels(self, command: Compile, headers: Sequence[str]) -> str | None:
        """Compile a small kernel, and return its error. With LTO, compile two to expose their clash."""
        name = f"cudaguard_{crc32(repr(_distinct(command)).encode(errors='replace')):x}"
        sources = [including(headers, KERNEL.format(name))]
        if _has_lto(command) and len(command.sources) > 1:
            sources.append(including((), KERNEL.format(f"{name}_second")))
        compiled = [self._compiler.compile(command, each) for each in sources]
        self._kernels[_distinct(command)] = [each.content for each in compiled if not each.error]
        return compiled[0].error

    def _explain(self, error: _Error) -> None:
        try:
            failure = self._errors.explain(*error)
            # The error of an ungenerated file may hide one of the command itself.
            if not failure and error.source != EMPTY and self._compile_kernels(error.command, ()):
                output = self._compiler.compile(error.command, EMPTY).error
                failure = self._errors.explain(error.command, EMPTY, output) if output else None
        except Inconclusive as reason:
            self.gaps.append(str(reason))
            return
        if failure:
            self.failures.append(failure)
        elif misses_a_file(error.output) or error.source == EMPTY:
            self.gaps.append(f"{error.command.owner} needs a file that does not exist yet")
        elif self._errors.is_rewritten(error.command, error.source.path):
            self.gaps.append(f"{error.command.owner} needs a file that the build may regenerate")
        else:
            self.gaps.append(f"{os.path.basename(error.source.path)} has an error in its own code")
            self.own_errors.setdefault(error.source.path, quotation(error_line(error.output), 300))

    def _confirm_missing_headers(self, tried: set[str]) -> None:
        """Preprocess sources that seem to include a CUDA header which cannot be found."""
        users: dict[str, list[tuple[Compile, str]]] = {}
        for command in self._commands:
            try:
                for source in command.sources:
                    for header in filter(cuda_headers.package_of, self._reach(command, source).unfound):
                        users.setdefault(header, []).append((command, source))
            except Inconclusive as reason:
                self.gaps += [str(reason)] if str(reason) == OUT_OF_TIME else []
        chosen: list[tuple[Compile, str]] = []
        for header, found in users.items():
            # Sources that include it under an #if or indirectly probably behave alike within a target.
            direct = (pair for pair in found if header in self.includes.names(pair[1]))
            sure = (pair for pair in direct if always_includes(pair[1], header))
            by_target = {pair[0].owner: pair for pair in sorted(found, key=lambda pair: pair[1] in tried)}
            chosen += list(islice(sure, 1)) or list(by_target.values())[:_MAX_CONFIRMED]
        pairs = [pair for pair in dict.fromkeys(chosen) if pair[1] not in tried]

        def confirm(pair: tuple[Compile, str]) -> CompileFailure | None:
            output = self._compiler.compile(pair[0], Source(pair[1]), preprocess=True).error
            return self._errors.explain(pair[0], Source(pair[1]), output) if output else None

        for result in self._compiler.space.in_parallel(confirm, pairs):
            if isinstance(result, Inconclusive):
                self.gaps.append(str(result))
            elif result and result.missing_header:
                self.failures.append(result)


def _distinct(command: Compile, ignored: str = r"-D\w+_EXPORTS$") -> object:
    """Return a key that distinguishes one compile command from another."""
    return command.launcher, command.compiler, *(x for x in command.flags if not re.match(ignored, x))


def _sample_rank(reach: Reach) -> tuple[int, int, int]:
    """Return a key that is highest for the smallest source with the most headers from outside.

    CUB and Thrust have their own requirements, and nvcc often cannot parse a newer compiler's intrinsics.
    """
    packages = [cuda_headers.package_of(each) for each in reach.outside]
    demanding = ("cccl" in packages) + any(each.endswith("intrin.h") for each in reach.outside)
    return demanding, sum(3 if each else 1 for each in packages), -reach.size


def _has_lto(command: Compile) -> bool:
    return any("-flto" in each for each in command.flags)
