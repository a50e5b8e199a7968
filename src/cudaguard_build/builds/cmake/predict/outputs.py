"""Predicts the file that each linked target writes."""

import os
from typing import NamedTuple

from ..commands import KINDS
from .graph import Graph, Unsure


class Output(NamedTuple):
    path: str
    soname: str | None = None


def predict_outputs(graph: Graph, is_multi_config: bool) -> dict[str, Output]:
    """Return the output of each linked target, by target name."""
    linked = (name for name, row in graph.declared.targets.items() if row["TYPE"] in KINDS)
    outputs = {name: _output(graph, name, output_dir(graph, name, is_multi_config)) for name in linked}
    if len(set(outputs.values())) < len(outputs):
        raise Unsure("two targets appear to write the same file")
    return outputs


def output_dir(graph: Graph, target: str, is_multi_config: bool, *, with_programs: bool = False) -> str:
    """Return where a target is written. On Windows a shared library goes `with_programs`."""
    row, variables, configuration = graph.row(target), graph.variables(target), graph.context.configuration
    is_program = row["TYPE"] == "EXECUTABLE"
    name = "RUNTIME_OUTPUT_DIRECTORY" if is_program or with_programs else "LIBRARY_OUTPUT_DIRECTORY"
    legacy_path = variables.get("EXECUTABLE_OUTPUT_PATH" if is_program else "LIBRARY_OUTPUT_PATH", "")
    is_final = not is_multi_config or f"{name}_{configuration.upper()}" in row or "$<" in row.get(name, "")
    chosen = os.path.join(variables["CMAKE_CURRENT_BINARY_DIR"], graph.value(target, name) or legacy_path)
    return os.path.normpath(chosen if is_final else f"{chosen}/{configuration}")


def _output(graph: Graph, target: str, directory: str) -> Output:
    row = graph.row(target)
    if row["TYPE"] == "EXECUTABLE":  # nothing looks for a program by its name
        return Output(f"{directory}/{target}")
    base = graph.value(target, "LIBRARY_OUTPUT_NAME") or graph.value(target, "OUTPUT_NAME") or target
    postfix = row.get(f"{graph.context.configuration.upper()}_POSTFIX", "")
    file = f"{row.get('PREFIX', 'lib')}{base}{postfix}{row.get('SUFFIX', '.so')}"
    version, abi = row.get("VERSION"), row.get("SOVERSION")
    if row["TYPE"] == "MODULE_LIBRARY":
        return Output(f"{directory}/{file}")
    if not (version or abi):
        return Output(f"{directory}/{file}", file)
    return Output(f"{directory}/{file}.{version or abi}", f"{file}.{abi or version}")
