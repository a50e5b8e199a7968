"""Runs one of a build's compile commands on any source."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..architectures import from_nvcc_flags, without_architectures
from ..inputs.code import Compile
from ..inputs.nvcc_from_env import with_nvcc_variables
from ..local_files import read_bytes, read_text
from ..machine.compiler_arguments import COMPILER_CACHES
from ..machine.compiler_variables import NVCC_FLAG_VARIABLES, steering_variables
from ..machine.machine import Machine
from ..simulate.trial_result import Inconclusive
from .arguments import Option, as_options, read_options, relocate
from .workspace import Workspace

_DEPENDENCY_OPTION = re.compile(r"-M(M?D|P|[TQF].*)$|--(generate-(nonsystem-)?dependenc|dependency-)")
_OTHER_PHASE = re.compile(r"--?(ptx|cubin|fatbin|optix-ir|ltoir|cuda|dc|device-c|dw|device-w|S|E)$")
_LARGEST_OBJECT = 64 << 20


class Source(NamedTuple):
    path: str
    text: str | None = None  # the content of a synthetic source


class Compiled(NamedTuple):
    error: str | None
    content: bytes = b""  # of the object file
    headers: tuple[str, ...] = ()


Known = dict[object, Compiled | Inconclusive]  # the results of earlier compiles


def options_of(command: Compile, machine: Machine) -> list[Option]:
    """Return a command's options, with those that nvcc takes from the environment."""
    flags = with_nvcc_variables(machine, command.flags) if is_nvcc(command) else command.flags
    options = read_options(flags, command.directory)
    return [each for each in options if not _DEPENDENCY_OPTION.match(each[0])]


def is_nvcc(command: Compile) -> bool:
    return command.language == "CUDA" and "clang" not in os.path.basename(command.compiler)


def _for_one_architecture(options: Sequence[Option]) -> list[Option]:
    flags = [word for option in options for word in option]
    newest = max(from_nvcc_flags(" ".join(flags)), default=None)
    others = as_options(without_architectures(flags))
    return [*others, (f"-arch=compute_{newest.name}",)] if newest else others


def runs_launcher(command: Compile) -> bool:
    """Return whether the trial runs a command with its launcher, if it has one."""
    # Any other launcher is the user's own code, or works over the network.
    return all(os.path.basename(each) in COMPILER_CACHES for each in command.launcher)


class Compiler:
    """Compiles in a workspace. `known` keeps the results for the trials of a fix."""

    def __init__(self, space: Workspace, known: Known) -> None:
        self.space = space
        self.headers: set[str] = set()  # that any compile has read
        self._known = known
        self._environment = tuple(steering_variables(space.machine))

    def compile(
        self,
        command: Compile,
        source: Source,
        *,
        preprocess: bool = False,
        options: Sequence[Option] | None = None,
        launcher: bool = True,
        variables: Mapping[str, None] = {},
    ) -> Compiled:
        """Compile or preprocess a source. The last three arguments vary the command."""
        options = options_of(command, self.space.machine) if options is None else options
        start = (*(command.launcher if launcher and runs_launcher(command) else ()), command.compiler)
        start = start[-1:] if preprocess else start
        key = start, tuple(options), command.directory, source, preprocess, self._environment, *variables
        if key not in self._known:
            try:
                self._known[key] = self._run(start, options, command, source, preprocess, variables)
            except Inconclusive as reason:  # cached too, since a retry would take just as long
                self._known[key] = reason
        if isinstance(result := self._known[key], Inconclusive):
            raise result
        self.headers.update(result.headers)
        return result

    def _run(
        self,
        start: Sequence[str],
        options: Sequence[Option],
        command: Compile,
        source: Source,
        preprocess: bool,
        variables: Mapping[str, None],
    ) -> Compiled:
        machine, directory = self.space.machine, self.space.new_directory()
        programs = [machine.which(os.path.join(command.directory, x) if "/" in x else x) for x in start]
        if not programs[-1]:
            raise Inconclusive(f"{command.compiler} is not installed")
        if None in programs:
            return Compiled(f"{start[programs.index(None)]}: command not found")
        path, output, listing = source.path, f"{directory}/trial.o", f"{directory}/trial.d"
        if source.text is not None:
            path = f"{directory}/{source.path}"
            with open(path, "wb") as file:
                file.write(os.fsencode(source.text))
        others = [each for each in options if not _OTHER_PHASE.match(each[0])]
        if preprocess:
            options, phase = others, ["-M", path, "-o", listing]
            if is_nvcc(command):  # whose own -M makes a pass for the host and for each architecture
                options, phase = _for_one_architecture(others), ["-E", "-Xcompiler=-M", path, "-o", listing]
        else:
            default_phase = ["-c"] if len(others) == len(options) else []
            phase = ["-MD", "-MF", listing, *default_phase, path, "-o", output]
        argv = [*filter(None, programs), *relocate(options, command.directory, directory), *phase]
        folded = dict.fromkeys(NVCC_FLAG_VARIABLES) if command.language == "CUDA" else {}
        if error := self.space.run(argv, directory, command.directory, {**folded, **variables}):
            return Compiled(error)
        named = (each.replace("\\ ", " ") for each in re.findall(r"(?:\\ |[^\s\\])+", read_text(listing)))
        headers = tuple(each for each in named if each[0] == "/" and not each.startswith(directory))
        return Compiled(None, read_bytes(output, _LARGEST_OBJECT), headers)
