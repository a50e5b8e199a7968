"""Describes a change to a flags variable without its other flags, which may hold a secret."""

import re
from collections.abc import Mapping

from ..cmake_files.build_dir import BuildDir
from ..cmake_files.origins import as_a_word
from .plan import FlagChange

_HOLDS_FLAGS = re.compile(r"FLAGS|_STANDARD_LIBRARIES$", re.IGNORECASE)
_WORD = re.compile(r"[^\s;]+[\s;]*")
# The environment variables from which CMake fills these in a new build directory.
_INITIALIZED_FROM = {
    "CMAKE_CUDA_FLAGS": "CUDAFLAGS",
    **{f"CMAKE_{kind}_LINKER_FLAGS": "LDFLAGS" for kind in ("EXE", "MODULE", "SHARED")},
}


def value_in_effect(directory: BuildDir, env: Mapping[str, str], name: str) -> str:
    """Return the value that a cache entry has, or that the next configure will give it."""
    return directory.value(name) if name in directory.cache else env.get(_INITIALIZED_FROM.get(name, ""), "")


def without_flag(flags: str, flag: str) -> str:
    """Return a variable's value without a flag, and without an option that only passes it on."""
    passes_on = r"(?:-X\w+[= ]|-Wl,)?"
    return re.sub(rf"(?<![^\s;]){passes_on}{as_a_word(flag)}(?:[\s;]+|$)", "", flags).strip()


def flag_changes(
    directory: BuildDir, env: Mapping[str, str], defines: Mapping[str, str]
) -> dict[str, FlagChange]:
    """Return a change for each of the defines that keeps some of the flags that its variable has now."""
    changes = {}
    for name in filter(_HOLDS_FLAGS.search, defines):
        old, new = value_in_effect(directory, env, name), defines[name]
        removed, end = _compare(old, new)
        if end:
            variable = _INITIALIZED_FROM.get(name, "")
            is_from_variable = not removed and env.get(variable, "").strip() == old.strip()
            separator = ";" if ";" in new[end - 1 : end] or (";" in new and " " not in new) else " "
            source = variable if is_from_variable else None
            changes[name] = FlagChange(new[end:].strip(), removed, separator, source)
    return changes


def _compare(old: str, new: str) -> tuple[tuple[str, ...], int]:
    """Return the runs of words that `new` drops from `old`, and where the words that it keeps end in it."""
    runs, kept, end = [""], _WORD.finditer(new), 0
    following = next(kept, None)
    for word in _WORD.findall(old):
        if following and _bare(following[0]) == _bare(word):
            end, following = following.end(), next(kept, None)
            runs.append("")
        else:
            runs[-1] += word
    return tuple(filter(None, runs)), end


def _bare(word: str) -> str:
    return word.rstrip(" \t\n;")
