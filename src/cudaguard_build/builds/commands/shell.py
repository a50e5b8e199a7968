"""Splits a line of shell code into the programs that it runs, where that needs no shell."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...errors import CannotCheck

# The environment variables that change what a compiler, a linker or the loader does.
TOOL_VARIABLE = re.compile(
    r"PATH|LD_(?:LIBRARY_PATH|RUN_PATH|PRELOAD)|LIBRARY_PATH|CPATH|C(?:PLUS)?_INCLUDE_PATH|COMPILER_PATH"
    r"|GCC_EXEC_PREFIX|NVCC_(?:(?:PRE|AP)PEND_FLAGS|CCBIN)|TMPDIR|S?CCACHE_\w+|OMPI_\w+|MPICH_\w+"
)
_PART = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;|&()<>]"""
_TOKEN = re.compile(
    rf"[^\S\n]+|#[^\n]*|(?P<redirect>\d*>>?&?|&>>?)|(?P<operator>&&|\|\||[;\n])|(?P<word>(?:{_PART})+)|(?P<other>.)",
    re.DOTALL,
)
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_READS_VARIABLES = re.compile(r"[^`(]*\$[^`(]*")
_CHANGES_WHAT_FOLLOWS = re.compile(
    r"if|for|while|until|case|[{!.]|source|eval|export|unset|exit|return|trap|alias|pushd|module|conda|ulimit"
)
_RUNS_ITS_ARGUMENTS = ("env", "time", "exec", "command", "nice")
_NEEDS_A_SHELL = "its command cannot be analyzed without running a shell"


class Step(NamedTuple):
    """One line of shell code that a build runs."""

    text: str
    directory: str
    may_fail: bool = False  # the build goes on if it does
    is_optional: bool = False  # not part of the default build
    outputs: tuple[str, ...] = ()  # where the build system states them


class Command(NamedTuple):
    words: tuple[str, ...]
    directory: str
    variables: Mapping[str, str]  # that are set for it alone
    may_fail: bool


def simple_commands(step: Step) -> Iterator[Command]:
    """Yield the commands of a step. Raises CannotCheck for expansions, loops, pipes and the like."""
    lists, directory, exits_on_error = _and_or_lists(step.text), step.directory, False
    for chain in lists:
        has_fallback = any(operator == "||" for operator, _ in chain)
        for index, (_, words) in enumerate(chain):
            variables: dict[str, str] = {}
            while words and (_ASSIGNMENT.match(words[0]) or words[0] in _RUNS_ITS_ARGUMENTS):
                name, equals, value = words.pop(0).partition("=")
                variables |= {name: value} if equals else {}
            if not words or _CHANGES_WHAT_FOLLOWS.fullmatch(words[0]):
                raise CannotCheck(_NEEDS_A_SHELL)
            if words[0] == "cd":
                directory = os.path.normpath(os.path.join(directory, words[-1]))
            elif words[0] == "set":
                exits_on_error = bool(re.match(r"-\w*e", "".join(words[1:2])))
            else:
                decides = chain is lists[-1] or (exits_on_error and index == len(chain) - 1)
                may_fail = step.may_fail or has_fallback or not decides
                yield Command(tuple(words), directory, variables, may_fail)


def _and_or_lists(text: str) -> list[list[tuple[str, list[str]]]]:
    """Return the parts that `;` separates. Each is a list of commands, with the operator before each."""
    text = text.replace("\\\n", "").strip()
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    # A failure still ends such a line.
    text = re.sub(r"\|\|\s*(exit [1-9]\d*|false)\s*$", "", text)
    lists: list[list[tuple[str, list[str]]]] = [[("", [])]]
    is_redirected = False
    for token in _TOKEN.finditer(text):
        if token["other"]:
            raise CannotCheck(_NEEDS_A_SHELL)
        if token["operator"] in ("&&", "||"):
            lists[-1].append((token[0], []))
        elif token["operator"]:
            lists.append([("", [])])
        elif token["word"] and not is_redirected:
            words = lists[-1][-1][1]
            # A variable's value may stay unknown, but the command's own words may not.
            is_a_variable = all(map(_ASSIGNMENT.match, [*words, token[0]]))
            stays_unknown = is_a_variable and _READS_VARIABLES.fullmatch(token[0])
            words.append(token[0] if stays_unknown else _unquoted(token[0]))
        if token.lastgroup:
            is_redirected = bool(token["redirect"])
    return [chain for chain in lists if chain[0][1]]


def _unquoted(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    if word.startswith("~"):
        raise CannotCheck(_NEEDS_A_SHELL)
    return "".join(map(_unquoted_part, re.findall(_PART, word, re.DOTALL)))


def _unquoted_part(part: str) -> str:
    if part[0] == "'":
        return part[1:-1]
    if part[0] == "\\":
        return part[1]
    if part in "$`*?{" or re.search("[$`]", re.sub(r"\\.", "", part)):
        raise CannotCheck(_NEEDS_A_SHELL)
    return re.sub(r'\\([$`"\\])', r"\1", part[1:-1]) if part[0] == '"' else part
