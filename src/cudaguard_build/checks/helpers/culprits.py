"""Finds where the cause of a trial build's failure is set, and proposes edits that remove it."""

import os
import re
from collections.abc import Iterator

from ...cmake_files.origins import Line, Origins, as_a_word
from ...edits import DropPathEntry, Remedy, RemoveFlag, SetOption, SetVariable
from ...machine.compiler_arguments import named_include_directories
from ...machine.compiler_variables import NVCC_FLAG_VARIABLES
from ...machine.versions import dotted, headers_version
from ...report import Evidence
from ...simulate.result import Simulation
from ...simulate.trial_result import Culprit
from ...trial.arguments import pieces
from .evidence import listed

_NOT_FOR_NVCC = re.compile(r"CMAKE_(?!CUDA_)")
_STANDARD = re.compile(r"--?std[= ](?:c|gnu)\+\+(\d+)")


def trace(simulation: Simulation, culprit: Culprit, owner: str) -> tuple[list[Evidence], list[Remedy]]:
    """Return where a flag, launcher or variable of a target is set, and the remedies to try."""
    env, origins = simulation.machine.env, simulation.build.origins
    if culprit.kind == "variable":
        # The other entries of a search path may be needed.
        entries = simulation.machine.entries(culprit.name) if culprit.name.endswith("PATH") else []
        dropped: list[Remedy] = [(DropPathEntry(culprit.name, each),) for each in entries]
        return [Evidence("set in", "the environment")], dropped or [(SetVariable(culprit.name, None),)]
    # CMake reads CUDAFLAGS only until it has cached CMAKE_CUDA_FLAGS.
    is_cached = (
        "CMAKE_CUDA_FLAGS" in origins.directory.cache if origins else not simulation.input.is_whole_machine
    )
    read = () if culprit.of_a_link else (*NVCC_FLAG_VARIABLES, *([] if is_cached else ["CUDAFLAGS"]))
    places = [name for name in read if re.search(as_a_word(culprit.name), env.get(name, ""))]
    # Unset a variable only if the flag is its whole value, because a fix must not repeat the rest.
    remedies: list[Remedy] = [(SetVariable(x, None),) for x in places if env[x].strip() == culprit.name]
    if origins and not places:
        for place, remedy in _in_cmake(origins, culprit, owner):
            places += [place] if place else []
            remedies += [remedy] if remedy else []
    evidence = [Evidence("set in", listed(list(dict.fromkeys(places))))] if places else []
    if culprit.kind == "include option":
        evidence += _directory_evidence(simulation, culprit, is_traced=bool(places))
    return evidence, remedies


def _include_directory(simulation: Simulation, culprit: Culprit) -> str | None:
    """Return the first existing directory of an include option, resolved where its command runs."""
    failures = simulation.trial.compile_failures if simulation.trial else []
    cwd = next((x.command.directory for x in failures if x.culprit == culprit), simulation.machine.cwd)
    # The option's words were joined with spaces, and its path may contain spaces too.
    readings = (pieces(tuple(culprit.name.split(" ", splits))) for splits in (0, 1, -1))
    named = (path for words in readings for path, _ in named_include_directories(words, cwd))
    return next(filter(simulation.machine.fs.is_dir, named), None)


def _directory_evidence(simulation: Simulation, culprit: Culprit, *, is_traced: bool) -> Iterator[Evidence]:
    """Yield the variables that name an include directory, and which headers it contains."""
    directory, origins = _include_directory(simulation, culprit), simulation.build.origins
    if not directory:
        return
    if origins and not is_traced and (variables := origins.variables(directory)):
        yield Evidence("set in", listed([x for x in variables if "INCLUDE" in x.upper()] or variables))
    if version := headers_version(simulation.machine, directory):
        yield Evidence("cause", f"that directory contains the CUDA {dotted(version)} headers")
    elif any(simulation.machine.fs.exists(f"{directory}/{each}") for each in ("stdlib.h", "sys/cdefs.h")):
        yield Evidence("cause", "that directory contains C library headers, which hide the compiler's own")


def _in_cmake(origins: Origins, culprit: Culprit, owner: str) -> Iterator[tuple[str, Remedy]]:
    name = culprit.name
    if culprit.kind == "launcher":
        variables = [each for each in origins.variables(name) if each.endswith("_LAUNCHER")]
        if variables:
            yield listed(variables), tuple(SetOption(x, "") for x in variables)
        else:
            yield from _line_origins(origins.lines(r"RULE_LAUNCH_COMPILE|COMPILER_LAUNCHER"))
        return
    variables = [each for each in origins.variables(name) if "FLAGS" in each.upper()]
    variables = [each for each in variables if culprit.of_a_link or not _NOT_FOR_NVCC.match(each)]
    if variables:
        yield listed(variables), tuple(RemoveFlag(each, name) for each in variables)
    else:
        loose_pattern = f"{as_a_word(_bare(name))}|{_variable_option(name)}"
        yield from _line_origins(origins.lines(as_a_word(name)) or origins.lines(loose_pattern))
    if standard := _STANDARD.fullmatch(name):
        if origins.target_property(owner, "CUDA_STANDARD") == standard[1] and not variables:
            is_cached = origins.directory.value("CMAKE_CUDA_STANDARD") == standard[1]
            lines = origins.lines(rf"CUDA_STANDARD\s+\"?{standard[1]}")
            yield from _line_origins(lines) if lines or not is_cached else [("CMAKE_CUDA_STANDARD", ())]
        elif not variables:
            yield from _line_origins(origins.lines(rf"(CXX_STANDARD\s+\"?|(cxx|cuda)_std_){standard[1]}"))
        yield from (("", (SetOption("CMAKE_CUDA_STANDARD", x),)) for x in ("17", "20") if x != standard[1])


def _line_origins(lines: list[Line]) -> Iterator[tuple[str, Remedy]]:
    for place, options in lines:
        # Turning CUDA itself off is not a fix.
        usable = [each for each in options[:1] if not re.search(r"(CUDA|GPU|CUBLAS)$", each.upper())]
        yield place + "".join(f" (if {each})" for each in usable), tuple(SetOption(x, "OFF") for x in usable)


def _bare(flag: str) -> str:
    """Return a flag without the prefix that passes it to another tool, such as -Xcompiler."""
    return re.sub(r"^-(X\w+[= ]|Wl,)", "", flag)


def _variable_option(flag: str) -> str:
    """Return a pattern for an option whose value comes from a variable."""
    return rf"(?<![\w-]){re.escape(re.split('[= ]', _bare(flag))[0])}[= ]\"?\$"


def short(path: str, simulation: Simulation) -> str:
    """Return a source's path relative to the project, if it is inside the project."""
    top = simulation.build.source_dir
    return os.path.relpath(path, top) if top and path.startswith(f"{top}/") else path
