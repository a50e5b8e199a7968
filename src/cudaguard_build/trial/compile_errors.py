"""Decides whether a failed compile is due to the setup or to the project's own code, and finds the cause."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from .. import cuda_headers
from ..inputs.code import Compile
from ..inputs.includes import Includes
from ..inputs.model import places_files
from ..machine.tool_output import error_line
from ..simulate.result import Simulation
from ..simulate.trial_result import CompileFailure, Culprit, Inconclusive
from .arguments import Option, can_be_blamed, include_directories, pieces
from .compiler import Compiler, Source, options_of, runs_launcher
from .narrow import as_culprit, culprit_option, culprit_variable, first_failing, is_same_error
from .other_setups import with_working_setup

EMPTY = Source("empty.cu", "")
# Its declarations keep -Wmissing-declarations quiet.
KERNEL = """\
__global__ void {0}_kernel(int*);
__global__ void {0}_kernel(int* p) {{ *p = 1; }}
void {0}(int*);
void {0}(int* p) {{ {0}_kernel<<<1, 1>>>(p); }}
"""
_NOT_FOUND = re.compile(
    r"""error: (\S+): No such file|error: '(\S+)' file not found|cannot open source file "(\S+)\""""
)
_FORCES = re.compile(r"-(include|imacros|-pre-include)(=|$)")
_LOCATION = re.compile(r"(/[^:(]+)[:(]\d+")
# Without these a command fails in some other way, or is no longer the same kind of compile.
_ESSENTIAL = re.compile(
    r"-(x$|I|isystem|forward-unknown|ccbin|-compiler-bindir|-?allow-unsupported|-cuda-path)"
)


def misses_a_file(output: str) -> bool:
    return bool(_NOT_FOUND.search(error_line(output)))


def including(headers: Sequence[str], code: str = "") -> Source:
    return Source("trial.cu", "".join(f"#include <{each}>\n" for each in headers) + code)


class CompileErrors:
    def __init__(self, simulation: Simulation, compiler: Compiler, includes: Includes) -> None:
        self._simulation = simulation
        self._machine, self._build = simulation.machine, simulation.build
        self._compiler = compiler
        self._includes = includes

    def explain(self, command: Compile, source: Source, output: str) -> CompileFailure | None:
        """Return the failure, or None if it lies in the project's code or in a file yet to be generated."""
        failure = CompileFailure(command, source.path, output)
        missing = _NOT_FOUND.search(error_line(output))
        header = "".join(filter(None, missing.groups())) if missing else ""
        if cuda_headers.package_of(header):
            found = self._missing(replace(failure, missing_header=header))
        elif command.language != "CUDA":
            return None
        elif synthetic := self._synthetic_source_with(failure):
            found = self._narrowed(failure, synthetic)
        else:
            found = None if header else self._in_a_header(failure) or self._in_own_code(failure)
        if not found:
            return None
        if (found.header or found.missing_header) and (stale := self._rewritten_header(command, source.path)):
            return replace(found, doubt=f"the build may regenerate {stale} first")
        if not runs_launcher(command):
            return replace(found, doubt=f"the trial build ran without the launcher {command.launcher[0]}")
        return found

    def is_rewritten(self, command: Compile, source: str) -> bool:
        """Return whether a step of the build names a source or one of its headers, and so may write it."""
        return bool(self._rewritten_header(command, source)) or self._may_generate(os.path.basename(source))

    def _synthetic_source_with(self, failure: CompileFailure) -> Source | None:
        """Return a source that reproduces the error without any of the project's code."""
        for source in EMPTY, including((), KERNEL.format("cudaguard")):
            if is_same_error(self._compiler.compile(failure.command, source).error, failure.output):
                return source
        return None

    def _in_own_code(self, failure: CompileFailure) -> CompileFailure | None:
        """Return the failure if another setup fixes it, unless the build regenerates that code."""
        if self.is_rewritten(failure.command, failure.source):
            return None
        found = with_working_setup(self._simulation, self._compiler, failure)
        # CMake's steps, such as one that applies a patch, need not name what they write.
        steps = (each for each in self._build.other_commands if self._build.origins or places_files(each))
        if found and (self._build.may_get_files or any(steps)):
            return replace(found, doubt="an earlier build step may change that code")
        return found

    def _missing(self, failure: CompileFailure) -> CompileFailure | None:
        command, others = failure.command, self._build.other_commands
        if self._may_generate(os.path.basename(failure.missing_header)):
            return None
        build = f"{self._build.directory or command.directory}/"
        for directory in map(os.path.normpath, self._directories(command)):
            is_in_build_dir = f"{directory}/".startswith(build)
            # CMake's steps, such as those of an ExternalProject, need not name what they write.
            may_be_filled = not os.path.exists(directory) or (others and self._build.origins)
            is_installed_to = directory.endswith("/include") and self._may_generate(f"={directory[:-8]}")
            if (is_in_build_dir and may_be_filled) or is_installed_to:
                return replace(failure, doubt=f"the build may still create it in {directory}")
        if self._build.may_get_files:
            return replace(failure, doubt="an earlier build step may provide it")
        return failure

    def _may_generate(self, name: str) -> bool:
        return any(name in each for each in self._build.other_commands)

    def _rewritten_header(self, command: Compile, source: str) -> str | None:
        """Return a header of the project that the source includes, and that the build may regenerate."""
        reach = self._includes.of(source, self._directories(command), is_cuda=True)
        forced = (x[-1] for x in map(pieces, options_of(command, self._machine)) if x and _FORCES.match(x[0]))
        names = (os.path.basename(each.rpartition("=")[2]) for each in (*reach.files[1:], *forced))
        return next(filter(self._may_generate, names), None)

    def _directories(self, command: Compile) -> tuple[str, ...]:
        return include_directories(options_of(command, self._machine), command.directory)

    def _in_a_header(self, failure: CompileFailure) -> CompileFailure | None:
        """Return the failure if a toolkit or system header reproduces it without the project's code."""
        command = failure.command
        reach = self._includes.of(failure.source, self._directories(command), is_cuda=True)
        location = _LOCATION.match(error_line(failure.output))
        if not location or os.path.normpath(location[1]) in self._includes.sizes:
            return None
        available = "#if __has_include(<{0}>)\n#include <{0}>\n#endif\n"

        def fails(headers: Sequence[str]) -> bool:
            text = "".join(map(available.format, headers))
            error = self._compiler.compile(command, Source("trial.cu", text)).error
            return is_same_error(error, failure.output)

        # A header that the error names is the likeliest, and others may be for other platforms.
        named = [each for each in reach.outside if f"/{each}" in failure.output][:1]
        candidates = next((each for each in (named, reach.outside) if each and fails(each)), None)
        header = candidates and (candidates[0] if len(candidates) == 1 else first_failing(candidates, fails))
        if not header or not fails([header]):
            return None
        return self._narrowed(replace(failure, header=header), including([header]))

    def _narrowed(self, failure: CompileFailure, source: Source) -> CompileFailure | None:
        command, machine = failure.command, self._machine
        # Without the cause, a header such as Thrust's takes long to compile, and little to preprocess.
        listed = self._compiler.compile(command, source, preprocess=True).error if failure.header else None
        is_early = is_same_error(listed, failure.output)
        compile_ = partial(self._compiler.compile, command, source, preprocess=is_early)
        options = options_of(command, machine)

        def fails(changed: Sequence[Option]) -> bool:
            return is_same_error(compile_(options=changed, launcher=False).error, failure.output)

        directories = include_directories(options, command.directory)
        if any(each in failure.output and not os.path.exists(each) for each in directories):
            return None  # the build may still create it
        candidates = [each for each in options if not _ESSENTIAL.match(each[0])]
        with suppress(Inconclusive):  # the failure stands, without its cause
            if command.launcher and runs_launcher(command) and not fails(options):
                return replace(failure, culprit=Culprit("launcher", command.launcher[0]))
            if option := culprit_option(options, candidates, failure.output, fails):
                culprit = as_culprit(option, failure.output)
                return replace(failure, culprit=culprit) if can_be_blamed(option, command.directory) else None
            # Most sources fail in some other way without an include directory, so only a success counts.
            includes = [each for each in options if include_directories([each], command.directory)]
            option = culprit_option(options, includes, failure.output, fails)
            if option and not compile_(options=[x for x in options if x != option], launcher=False).error:
                return replace(failure, culprit=Culprit("include option", " ".join(option)))
            variable = culprit_variable(
                machine, lambda unset: is_same_error(compile_(variables=unset).error, failure.output)
            )
            return replace(failure, culprit=variable)
        return replace(failure, doubt="the trial build timed out before finding the cause")
