"""Rewrites the options of a real command, so that it can run in another directory and write only there."""

import os
import re
from collections.abc import Iterator, Sequence

from ..errors import CannotCheck
from ..local_files import read_bytes
from ..machine.compiler_arguments import PASSES_NEXT_ON, expand_response_files, named_include_directories
from ..simulate.trial_result import Inconclusive

Option = tuple[str, ...]  # an option with its values, or an input file

# Options that name a file or directory to read, or text that only looks like a path. Any other may write.
_READS = re.compile(
    r"-+(I|L|B|isystem|iquote|idirafter|isysroot|sysroot|include|imacros|pre-include|include-pch|specs"
    r"|(system-)?include(-path)?|library-path|ccbin|compiler-bindir|rpath(-link)?|dynamic-linker|plugin"
    r"|gcc-toolchain|gcc-install-dir|cuda-path|ld-path|fuse-ld|resource-dir|config|fplugin|fprofile-use"
    r"|ldir|libdevice-directory|fsanitize-(ignore|black)list)"
)
_IS_TEXT = re.compile(r"-([DUl]|-?(define|undefine)-macro|f[a-z]+-prefix-map=|frandom-seed=)")
_JOINED = re.compile(r"-(isystem|iquote|idirafter|I|L|B|MF|MJ)(?=[^=])")
_PASSES_ON = re.compile(r"-(W[lap],|X\w+=|-[a-z]+-options=)")
_GOES_TO_A_SHELL = re.compile(r"-(X(compiler|ptxas|nvlink|cudafe|fatbin)|-[a-z]+-options)")  # nvcc's own
_SHELL_WORD = re.compile(r'(?:"[^"]*"|\\.|[^,\s"])+')
_INPUT_FILE = re.compile(r"\.(a|o|so(\.[\w.-]+)?)$")
# MSVC's usual options, which other compilers take for files.
_MSVC_OPTION = re.compile(
    r"/(W[0-4X]|Wall|w[de]\d+|EH\w+|M[DTP]d?|O[12dx]|Zi|FS|utf-8|bigobj|permissive-|\w+:\S+)"
)
_LARGEST_COPY = 1 << 20


def read_options(words: Sequence[str], origin: str) -> list[Option]:
    """Return the options of a command that runs in `origin`, with those in its response files."""
    try:
        return as_options(expand_response_files(words, origin))
    except CannotCheck as reason:
        raise Inconclusive(str(reason)) from None


def as_options(words: Sequence[str]) -> list[Option]:
    """Group each option with the words that are its values."""
    options: list[Option] = []
    for before, word in zip(("", *words), words, strict=False):
        is_file = _INPUT_FILE.search(word) and not before.endswith("soname")
        is_value = not (word.startswith("-") or is_file or _MSVC_OPTION.fullmatch(word))
        is_passed_on = PASSES_NEXT_ON.fullmatch(before)
        continues_a_list = re.match(r"-Wl,[^-]", word) and re.fullmatch(r"-Wl,-[^,=]+", before)
        if is_passed_on and not word.startswith("-") and options[-2:-1] and options[-2][0] == before:
            options[-2:] = [(*options[-2], before, word)]  # -Xlinker -rpath -Xlinker DIR
        elif is_passed_on or (is_value and before[:1] == "-") or (continues_a_list and not is_file):
            options[-1] += (word,)
        else:
            options.append((word,))
    return options


def pieces(option: Option) -> list[str]:
    """Return the arguments that an option stands for, without the words that only pass them on."""
    found: list[str] = []
    for before, word in zip(("", *option), option, strict=False):
        if _PASSES_ON.match(word) or PASSES_NEXT_ON.fullmatch(before):
            found += filter(None, re.split(r'[,\s"]+', _PASSES_ON.sub("", word, 1)))
        elif not PASSES_NEXT_ON.fullmatch(word):
            found.append(word)
    return found


def relocate(options: Sequence[Option], origin: str, directory: str) -> list[str]:
    """Return the words of options that were meant for `origin`, rewritten to run in `directory`."""
    return [word for n, each in enumerate(options) for word in _moved(each, origin, f"{directory}/{n}-")]


def _moved(option: Option, origin: str, prefix: str) -> Iterator[str]:
    name = ""  # of the option that the next value belongs to

    def moved(piece: str) -> str:
        nonlocal name
        if _IS_TEXT.match(piece) or _IS_TEXT.fullmatch(name):
            name = piece
            return piece
        name, _, value = _split_option(piece) if piece.startswith("-") else (name, "", piece)
        return piece.removesuffix(value) + _place(name, value, origin, prefix) if value else piece

    def through_a_shell(word: str) -> str:
        piece = re.sub(r'\\(.)|"', r"\1", word)
        new = moved(piece)
        return word if new == piece else f'"{new}"' if " " in new else new

    for before, word in zip(("", *option), option, strict=False):
        passing = _PASSES_ON.match(word)
        start = passing.end() if passing else 0
        if _GOES_TO_A_SHELL.match(word if passing else before):
            yield word[:start] + _SHELL_WORD.sub(lambda x: through_a_shell(x[0]), word[start:])
        elif passing or PASSES_NEXT_ON.fullmatch(before):
            yield word[:start] + ",".join(map(moved, word[start:].split(",")))
        else:
            yield word if PASSES_NEXT_ON.fullmatch(word) else moved(word)


def _place(option: str, value: str, origin: str, prefix: str) -> str:
    """Return the path of an input, or a place in the trial for whatever may be written."""
    path = os.path.join(origin, value)
    if not option or _READS.fullmatch(option) or _is_a_library(option, path):
        if "," in value and not os.path.exists(path):  # nvcc takes a list
            return ",".join(_place(option, each, origin, prefix) for each in value.split(","))
        is_a_name = option.endswith(("ccbin", "bindir", "fuse-ld")) and "/" not in value
        return path if os.path.exists(path) and not is_a_name else value
    is_a_name = "/" not in value and value != ".."  # which already resolves inside the trial
    place = f"{os.path.dirname(prefix)}/{value}" if is_a_name else prefix + re.sub(r"\W", "_", value[-100:])
    if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COPY:
        with open(place, "wb") as copy:
            copy.write(read_bytes(path))
    elif option.endswith("dir") or (not is_a_name and (os.path.isdir(path) or value.endswith("/"))):
        os.makedirs(place, exist_ok=True)
    return value if is_a_name else place


def _is_a_library(option: str, path: str) -> bool:
    """Return whether a value is an input that merely follows an option, as in -Wl,--as-needed,libx.so."""
    return bool(_INPUT_FILE.search(path)) and os.path.isfile(path) and not re.search(r"^-o$|out|obj", option)


def include_directories(options: Sequence[Option], origin: str) -> tuple[str, ...]:
    """Return the directories that a compile searches for headers, in about that order."""
    words = [piece for option in options for piece in pieces(option)]
    return tuple(dict.fromkeys(path for path, _ in named_include_directories(words, origin)))


def can_be_blamed(option: Option, origin: str) -> bool:
    """Return whether an option has the same effect in the trial as in the real build.

    That is uncertain if it names a file, which may be generated later, relocated, or part of the project.
    """
    name = ""
    for piece in (x for x in pieces(option) if not (_IS_TEXT.match(x) or _MSVC_OPTION.fullmatch(x))):
        name, _, value = _split_option(piece) if piece.startswith("-") else (name, "", piece)
        path = os.path.join(origin, value)
        is_read = (_READS.fullmatch(name) and os.path.isdir(path)) or _is_a_library(name, path)
        if re.fullmatch(r".*/.*|.*\.[A-Za-z]\w*", value) and not is_read:
            return False
    return True


def _split_option(piece: str) -> tuple[str, str, str]:
    """Return an option's name, its separator and its value."""
    joined = _JOINED.match(piece)
    return (joined[0], "", piece[joined.end() :]) if joined else piece.partition("=")
