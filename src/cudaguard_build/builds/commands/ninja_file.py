"""Reads the commands in any Ninja file. Ninja itself is not run, since even its dry run writes files."""

import os
import re
import shlex
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ... import limits
from ...errors import CannotCheck
from ...local_files import modified, read_text
from ..ninja_syntax import REFERENCE, WORD, expand
from .shell import Step

_STATEMENT = re.compile(r"^([^\s#].*)\n((?: +\S.*\n|#.*\n)*)", re.MULTILINE)
_BINDING = re.compile(r"^ *([\w.-]+) *= *(.*)", re.MULTILINE)


class _Edge(NamedTuple):
    rule: Mapping[str, str]
    variables: Mapping[str, str]
    outputs: Mapping[str, list[str]]  # both by the separator that they follow
    inputs: Mapping[str, list[str]]

    @property
    def output(self) -> str:
        return self.outputs[""][0]

    def value(self, name: str, *, quoted: bool = True, depth: int = 0) -> str:
        if name in ("in", "in_newline", "out"):
            paths = (self.outputs if name == "out" else self.inputs)[""]
            return shlex.join(paths) if quoted else " ".join(paths)
        own = self.variables.maps[0] if isinstance(self.variables, ChainMap) else {}
        if name in own or name not in self.rule or depth > limits.NESTING:
            return self.variables.get(name, "")
        return REFERENCE.sub(
            lambda match: match[1] or self.value(match[2] or match[3], quoted=quoted, depth=depth + 1),
            self.rule[name],
        )


class NinjaFile:
    """The build statements of a Ninja file, and of those that it includes."""

    def __init__(self, directory: str, name: str = "build.ninja") -> None:
        self._directory, self._name = directory, os.path.normpath(name)
        self._edges: dict[str, _Edge] = {}  # by each of their outputs
        self._defaults: list[str] = []
        self._read(name, ChainMap(), {"phony": {}}, 0)

    def has(self, target: str) -> bool:
        return os.path.normpath(target) in self._edges

    @property
    def is_stale(self) -> bool:
        """Whether Ninja will first write the file again."""
        return self.has(self._name) and self._edges[self._name].output in self._due([self._name])

    def all_steps(self) -> list[Step]:
        """Return every step, each after those that it needs."""
        default = {edge.output for edge in self._in_order(self._defaults or self._edges)}
        return [
            self._step(edge)._replace(is_optional=edge.output not in default)
            for edge in self._in_order([*self._defaults, *self._edges])
            if edge.rule
        ]

    def steps_for(self, targets: Sequence[str], only_due: bool) -> list[Step]:
        """Return the steps of some targets, or of the default ones. `only_due` keeps those sure to run."""
        goals = [os.path.normpath(each) for each in targets] or self._defaults or list(self._edges)
        due = self._due(goals) if only_due else self._edges
        return [self._step(edge) for edge in self._in_order(goals) if edge.rule and edge.output in due]

    def _step(self, edge: _Edge) -> Step:
        command = edge.value("command")
        if edge.value("rspfile"):
            names = "|".join(re.escape(edge.value("rspfile", quoted=each)) for each in (True, False))
            content = edge.value("rspfile_content")
            command = re.sub(rf"(@|(--options-file|-optf)[ =])({names})(?!\S)", lambda _: content, command)
        outputs = tuple(path for group in edge.outputs.values() for path in group)
        return Step(command, self._directory, outputs=outputs)

    def _in_order(self, goals: Iterable[str]) -> Iterator[_Edge]:
        seen, stack = set(), [(each, False) for each in reversed(list(goals))]
        while stack:
            path, is_expanded = stack.pop()
            if (edge := self._edges.get(path)) and is_expanded:
                yield edge
            elif edge and id(edge) not in seen:
                seen.add(id(edge))
                inputs = [x for each in edge.inputs.values() for x in each]
                stack += [(path, True), *((each, False) for each in reversed(inputs))]

    def _due(self, goals: Sequence[str]) -> set[str]:
        """Return the outputs that are missing or older than an input. Ninja's own log may add to them."""
        due: set[str] = set()
        changing: set[str] = set()
        for edge in self._in_order(goals):
            outputs, inputs = edge.outputs[""], [*edge.inputs[""], *edge.inputs.get("|", ())]
            written = min(modified(os.path.join(self._directory, each)) for each in outputs)
            is_outdated = any(
                each in changing or (edge.rule and modified(os.path.join(self._directory, each)) > written)
                for each in inputs
            )
            if is_outdated or (not written and (edge.rule or not inputs)):
                due.update(outputs)
                changing.update(() if edge.value("restat") else outputs)
        return due

    def _read(
        self, name: str, scope: ChainMap[str, str], rules: dict[str, Mapping[str, str]], depth: int
    ) -> None:
        path = os.path.join(self._directory, name)
        if not os.path.isfile(path) or depth > limits.NESTING:
            raise CannotCheck(f"{path} cannot be read")
        text = read_text(path, 1 << 30).replace("\r\n", "\n")
        text = re.sub(r"^ *#.*|\$\$|(\$\n *)", lambda x: "" if x[1] else x[0], text, flags=re.MULTILINE)
        for line, block in _STATEMENT.findall(text + "\n"):
            keyword, _, rest = line.partition(" ")
            if keyword == "rule":
                rules[rest.strip()] = dict(_BINDING.findall(block))
            elif keyword == "build":
                own = {key: expand(value, scope) for key, value in _BINDING.findall(block)}
                self._add_edge(path, rest, scope.new_child(own), rules)
            elif keyword == "default":
                self._defaults += (os.path.normpath(expand(each, scope)) for each in WORD.findall(rest))
            elif keyword == "include":
                self._read(expand(rest.strip(), scope), scope, rules, depth + 1)
            elif keyword == "subninja":
                self._read(expand(rest.strip(), scope), scope.new_child(), dict(rules), depth + 1)
            elif binding := _BINDING.match(line):
                scope[binding[1]] = expand(binding[2], scope)
            elif keyword != "pool":
                raise CannotCheck(f"{path} is not a valid Ninja file")

    def _add_edge(
        self, path: str, line: str, variables: Mapping[str, str], rules: Mapping[str, Mapping[str, str]]
    ) -> None:
        words = WORD.findall(line)
        colon = words.index(":") if ":" in words[:-1] else 0
        if not colon or words[colon + 1] not in rules:
            raise CannotCheck(f"{path} is not a valid Ninja file")
        outputs, inputs = _paths(words[:colon], variables), _paths(words[colon + 2 :], variables)
        outputs[""] = outputs[""] or outputs.get("|", [""])
        edge = _Edge(rules[words[colon + 1]], variables, outputs, inputs)
        self._edges.update((each, edge) for group in outputs.values() for each in group)


def _paths(words: Sequence[str], variables: Mapping[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {"": []}
    current = groups[""]
    for word in words:
        if word.startswith("|"):
            current = groups.setdefault(word, [])
        else:
            current.append(os.path.normpath(expand(word, variables)))
    return groups
