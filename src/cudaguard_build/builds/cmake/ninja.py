"""Reads the commands in the files that CMake writes for Ninja."""

import glob
import os
import re
from collections.abc import Iterator, Mapping

from ...local_files import modified, read_text
from ..ninja_syntax import WORD, expand
from .commands import SOURCE, BuildFiles, CustomCommand, TargetCommands, reachable

_STATEMENT = re.compile(
    r"^(?:(build|rule|include) (.*)\n((?: +\S.*\n)*)|# Object build statements for \w+ target (.*))",
    re.MULTILINE,
)
_BINDING = re.compile(r"^ +(\w+) = (.*)", re.MULTILINE)
_RULE = re.compile(r"(\w+?)_(COMPILER|(EXECUTABLE|(?:SHARED|MODULE|STATIC)_LIBRARY)_LINKER)__")
_DEVICE_LINK = re.compile(r"CUDA_\w+_DEVICE_LINKER__")
_COMPILE_VARIABLES = ("LAUNCHER", "DEFINES", "INCLUDES", "FLAGS", "CUDA_COMPILE_MODE")


def read_ninja(top: str) -> BuildFiles:
    """Return the commands of a directory; under Ninja Multi-Config, those of every configuration."""
    found = BuildFiles([], [], [])
    for path in sorted(glob.glob(f"{glob.escape(top)}/build-*.ninja")) or [f"{top}/build.ninja"]:
        _read_configuration(top, path, found)
    return found


def _read_configuration(top: str, path: str, found: BuildFiles) -> None:
    rules: dict[str, dict[str, str]] = {}
    needs: dict[str, list[str]] = {}
    targets: dict[str, TargetCommands] = {}
    owners: dict[str, TargetCommands] = {}  # of each output
    custom: dict[str, CustomCommand] = {}  # by the output that makes it run
    name, written = "", modified(path)
    for keyword, line, bindings, heading in _statements(top, path):
        name = heading or name
        if keyword == "rule":
            rules[line] = dict(_BINDING.findall(bindings))
        elif keyword == "build":
            outputs, rule, explicit, inputs = _edge(line)
            needs.update(dict.fromkeys(outputs, inputs))
            if rule == "RERUN_CMAKE":
                found.inputs.extend(os.path.join(top, each) for each in inputs)
            elif rule == "CUSTOM_COMMAND":
                command = dict(_BINDING.findall(bindings)).get("COMMAND", "")
                custom[outputs[0]] = CustomCommand(outputs, explicit, expand(command, {}))
            elif (match := _RULE.match(rule) or _DEVICE_LINK.match(rule)) and rule in rules:
                values = {key: expand(value, {}) for key, value in _BINDING.findall(bindings)}
                objects = os.path.normpath(os.path.join(top, values.get("OBJECT_DIR", "")))
                target = targets.setdefault(objects, TargetCommands(name, objects, top, written=written))
                owners[outputs[0]] = target
                if match.re is _DEVICE_LINK:
                    target.device_link = _link_command(rules[rule], values, [])
                    continue
                if not match[3]:
                    _add_compile(target, match[1], rules[rule], values, explicit[0])
                    continue
                target.language, target.type = match[1], match[3]
                target.output = os.path.normpath(os.path.join(top, outputs[0]))
                target.link = _link_command(rules[rule], values, explicit)
                around = [values[key] for key in ("PRE_LINK", "POST_BUILD") if values.get(key, ":") != ":"]
                if around:
                    custom[outputs[0]] = CustomCommand([name], [], " && ".join(around))
    default = reachable(needs, "all")
    for output in default & owners.keys():
        owners[output].is_default = True
    found.custom.extend(each._replace(is_default=output in default) for output, each in custom.items())
    found.targets.extend(targets.values())


def _add_compile(
    target: TargetCommands, language: str, rule: Mapping[str, str], values: Mapping[str, str], source: str
) -> None:
    known = {name: values.get(name, "") for name in _COMPILE_VARIABLES}
    command = expand(rule["command"], known | dict.fromkeys(("in", "out", "DEP_FILE"), SOURCE))
    target.sources.setdefault((language, command), []).append(source)
    target.compiles[language, f"{values.get('INCLUDES', '')} {values.get('FLAGS', '')}"] = None
    if language not in target.compilers:
        start = rule["command"].partition("$INCLUDES")[0]
        target.compilers[language] = expand(start, {**values, "CODE_CHECK": ""})


def _statements(top: str, path: str) -> Iterator[tuple[str, str, str, str]]:
    for statement in _STATEMENT.findall(read_text(path, 1 << 30)):
        if statement[0] == "include":
            yield from _statements(top, os.path.join(top, expand(statement[1], {})))
        else:
            yield statement


def _edge(line: str) -> tuple[list[str], str, list[str], list[str]]:
    """Return the outputs, the rule, the inputs that the command gets, and all inputs."""
    if "$" in line:
        raw = WORD.findall(line)
        colon, words = raw.index(":"), [expand(word, {}) for word in raw]
    else:
        words = line.replace(":", " :", 1).split()
        colon = words.index(":")
    rule, *inputs = words[colon + 1 :]
    end = next((index for index, word in enumerate(inputs) if word in ("|", "||")), len(inputs))
    outputs = [word for word in words[:colon] if word != "|"]
    return outputs, rule, inputs[:end], [word for word in inputs if word not in ("|", "||")]


def _link_command(rule: Mapping[str, str], values: Mapping[str, str], inputs: list[str]) -> str:
    # One object from each directory is enough to show whose code is linked.
    by_dir = {os.path.dirname(each): each.replace(" ", "\\ ") for each in inputs if "'" not in each}
    objects = " ".join(by_dir.values())
    values = {**values, "in": objects, "in_newline": objects, "PRE_LINK": ":", "POST_BUILD": ":"}
    return expand(rule["command"].replace("@$RSP_FILE", rule.get("rspfile_content", "")), values)
