"""Puts the predictions for each configuration together."""

import os
import re
from functools import cache
from typing import NamedTuple

from ....cmake_files.build_dir import BuildDir
from ....cmake_files.list_files import unreadable_commands
from ....cmake_files.module_dump import ModuleDump
from ....cmake_values import list_items
from ....inputs.code import Code
from ....inputs.model import Sources, Target
from ....local_files import list_dir
from ..nvcc_calls.call import NAMES_NVCC
from .commands import CommandPredictor
from .compiles import CompilePredictor
from .expressions import Context
from .graph import Graph, Unsure
from .links import LinkPredictor
from .outputs import predict_outputs


class Prediction(NamedTuple):
    orders: list[tuple[Target, ...]]  # the same targets, with each order of libraries that is to be tried
    sources: list[Sources]  # of every target, linked or not
    code: list[Code]
    library_names: set[str]  # the SONAMEs of the project's own libraries
    output_dirs: set[str]
    unread_compile: str | None  # why the build may have compiles other than these


def predict(directory: BuildDir, declared: ModuleDump) -> Prediction:
    """Predict every compile and link. Raises Unsure if the declarations do not determine one."""
    if declared.repeats_a_dir:
        raise Unsure("a source directory is added twice")
    facts = cache(directory.language_facts)
    if facts("CUDA").get("COMPILER_ID", "NVIDIA") != "NVIDIA":
        raise Unsure("nvcc is not the CUDA compiler")
    launchers = directory.value("CMAKE_CXX_COMPILER_LAUNCHER"), declared.compile_launcher
    if wrapper := NAMES_NVCC.search(" ".join([facts("CXX").get("COMPILER", ""), *launchers])):
        raise Unsure(f"C++ sources may be compiled through {wrapper[0]}")
    unread = next(unreadable_commands(directory, declared, compiles_cuda=bool(facts("CUDA"))), None)
    extensions = source_extensions(directory)
    forwards: dict[str, Target] = {}
    backwards: dict[str, Target] = {}
    prediction = Prediction([], [], [], set(), set(), unread)
    top, is_multi_config = declared.variables[directory.source], "Multi" in directory.generator
    chosen = top.get("CMAKE_CONFIGURATION_TYPES" if is_multi_config else "CMAKE_BUILD_TYPE", "")
    build_types = {row.get("CMAKE_BUILD_TYPE", "") for row in declared.variables.values()}
    if not is_multi_config and build_types != {chosen}:
        raise Unsure("a subdirectory sets a different build type")
    for configuration in list_items(chosen) or [""]:
        graph = Graph(declared, Context(configuration, lambda name: facts(name).get("COMPILER_ID", "")))
        compiles = CompilePredictor(graph, extensions)
        commands = CommandPredictor(directory, graph, compiles)
        compiled = [name for name, row in declared.targets.items() if row["TYPE"] != "INTERFACE_LIBRARY"]
        prediction.sources.extend(each for name in compiled for each in compiles.of(name).sources)
        prediction.code.extend(map(commands.code, compiled))
        outputs = predict_outputs(graph, is_multi_config)
        links = LinkPredictor(directory, graph, compiles, commands, outputs)
        for order, is_backwards in (forwards, False), (backwards, True):
            for target in links.targets(backwards=is_backwards):
                order.setdefault(target.path, target)
        for path, soname in outputs.values():
            prediction.output_dirs.add(os.path.dirname(path))
            # An empty PREFIX cannot be told from an absent one.
            prediction.library_names.update([soname, soname.removeprefix("lib")] if soname else ())
    prediction.orders.extend(dict.fromkeys([tuple(forwards.values()), tuple(backwards.values())]))
    return prediction


def source_extensions(directory: BuildDir) -> dict[str, str]:
    """Return the language for each extension that an enabled language compiles."""
    matches = (re.fullmatch(r"CMake(\w+)Compiler\.cmake", x) for x in list_dir(directory.compiler_files))
    return {
        extension: language
        for language in (match[1] for match in matches if match)
        for extension in list_items(directory.language_facts(language).get("SOURCE_FILE_EXTENSIONS", ""))
    }
