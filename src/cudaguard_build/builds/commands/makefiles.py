"""Reads from a makefile what its dry run does not show: what it executes, and which commands may fail."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...local_files import read_text
from .shell import TOOL_VARIABLE

DEFAULT_NAMES = ("GNUmakefile", "makefile", "Makefile")
_INCLUDE = re.compile(r"^\s*[-s]?include\s+(.*)", re.MULTILINE)
_INCLUDE_DIRECTORIES = ("/usr/gnu/include", "/usr/local/include", "/usr/include")
_REFERENCE = r"\$(?:\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}|[^({])"
_ASSIGNMENT = re.compile(
    r"(?<![\w.-])([\w.-]+)[ \t]*[:+?]*=[ \t]*(.*)|^define[ \t]+([\w.-]+).*\n\s*(.*)", re.MULTILINE
)
_EXECUTES = re.compile(
    r"\$[({](?:call\s+)?(?:shell|file|eval|guile)[\s,]|\$[({]call\s+[^,)}]*(?:\$|\bcall\b)|\$[({]MAKE[)}]"
    r"|^[^\t\n][^=\n]*!=|^\t[ \t]*(?:\w+ +)*[\w.-]+[ \t]*!=|^\s*-?load\s|(?:^|[=,;)}]|\$\w)[ \t@-]*\+(?!=)",
    re.MULTILINE,
)
# With these, the printed commands are not all that decides how a recipe runs.
_CHANGES_RECIPES = re.compile(
    rf"^(?!\t)(?:[^=\n]*[\s:])?(?:{TOOL_VARIABLE.pattern}|\.RECIPEPREFIX|\.SHELLFLAGS|MAKEFILES)\s*[:+?]*="
    rf"|^\t\s*(?:(?:export|override)\s+(?:{TOOL_VARIABLE.pattern})\b|(?:{TOOL_VARIABLE.pattern})[ :+?]+=)"
    r"|^\s*export\b[^=\n]*(?:\$|\b(?:INCLUDES|LIBRARIES)\b)|^\s*export\s*$|^\s*unexport\b"
    r"|\.ONESHELL|\.EXPORT_ALL_VARIABLES"
    r"|\bSHELL\s*[:+?]*=(?![ \t]*(?:/usr/bin/env )?[\w/]*\b(?:ba|da)?sh\s*$)"
    r"|MAKEFLAGS\s*[:+?]*=(?!(?:[ \t]*(?:-[rRs]+|-j ?\d*|--(?:no-|warn-|silent|jobs)[\w=-]*))*[ \t]*$)",
    re.MULTILINE,
)


class Makefiles(NamedTuple):
    names: tuple[str, ...]  # as make knows them, with the included ones that do not exist
    text: str  # of them all, without comments and with continued lines joined
    is_complete: bool  # otherwise only make can tell what else they include


def read_makefiles(directory: str, names: Sequence[str] = ()) -> Makefiles:
    """Return the named makefiles or else the default one, with all that any branch of them includes."""
    defaults = [each for each in DEFAULT_NAMES if os.path.exists(f"{directory}/{each}")]
    pending, texts, is_complete = list(names or defaults[:1]), {}, True
    while pending:
        if (name := pending.pop(0)) in texts:
            continue
        path = os.path.join(directory, name)
        if not os.path.isfile(path):
            elsewhere = (os.path.join(each, name) for each in _INCLUDE_DIRECTORIES)
            is_complete &= not any(map(os.path.exists, [path, *elsewhere]))
        text = read_text(path) if os.path.isfile(path) else ""
        text = re.sub(r"[ \t]*\\\n\s*", " ", text.replace("\r\n", "\n").removeprefix("\ufeff"))
        # Make expands comments in recipes and definitions, and a `#` inside a function is not a comment.
        texts[name] = text = text if "define" in text else re.sub(r"(?m)^ *#.*", "", text)
        for listed in _INCLUDE.findall(text):
            listed = re.sub(r"\$\(wildcard ([^$()]*)\)", r"\1", listed.partition("#")[0])
            is_complete &= not re.search(r"[$~=\\]|(?<!\S)-", listed)
            for word in listed.split():
                pending += glob.glob(word, root_dir=directory) or [word]
    return Makefiles(tuple(texts), "\n".join(texts.values()), is_complete)


def executes_code(text: str) -> bool:
    """Return whether make may run or write something for this text, even in a dry run."""
    return bool(_EXECUTES.search(text))


def changes_recipes(text: str) -> bool:
    """Return whether this text may give recipes an environment or shell other than make's own."""
    return bool(_CHANGES_RECIPES.search(text))


def lines_that_may_fail(text: str) -> list[list[str]]:
    """Return the literal parts of each recipe line with the prefix `-`, which a dry run does not print."""
    if ".IGNORE" in text:
        return [[]]
    prefixes = r"(?:[@+\s]|" + _REFERENCE + ")*?"
    values = [(each[1] or each[3], each[2] or each[4] or "") for each in _ASSIGNMENT.finditer(text)]
    starts, known = r"-|\$[({](?:if|or|and) [^)}]*,[@ ]*-", -1
    dashed: set[str] = set()
    while len(dashed) > known:
        known = len(dashed)
        names = "|".join(map(re.escape, dashed)) or "(?!)"
        start = re.compile(rf"[@+\s]*(?:\$[({{]?\w+[)}}]?@*)?(?:{starts}|\$[({{]?(?:call )?(?:{names})\b)")
        dashed |= {name for name, value in values if re.match(rf"[@+\s]*(?:-|\$[({{]?(?:{names})\b)", value)}
    lines = (line for line in _recipe_lines(text) if start.match(line) and "$(RM)" not in line)
    bare = (re.sub(rf"^{prefixes}-", "", line, count=1) if "-" in line.split()[0] else line for line in lines)
    return [re.sub(_REFERENCE, " ", line).lstrip("@+- \t").split() for line in bare]


def matches(parts: Sequence[str], command: str) -> bool:
    """Return whether a command has the literal parts of a recipe line, in their order."""
    position = 0
    return all((position := command.find(part, position)) >= 0 for part in parts)


def _recipe_lines(text: str) -> Iterator[str]:
    """Yield the lines of recipes and of definitions, except those of cleanup rules."""
    is_cleaning = is_defining = False
    for line in text.splitlines():
        if line.startswith(("define", "endef")):
            is_cleaning, is_defining = False, line.startswith("define")
        elif line.startswith("\t") or is_defining:
            yield from [line] if line.strip() and not is_cleaning else []
        elif rule := re.match(r"([^:=#]+):(?!=)[^;]*(?:;(.*))?", line):
            is_cleaning = bool(re.fullmatch(r"\w*(clean|clobber)\s*", rule[1]))
            yield from [rule[2]] if (rule[2] or "").strip() and not is_cleaning else []
