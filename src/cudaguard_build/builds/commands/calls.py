"""Parses one call of a compiler or of `ar` into what it reads and writes."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...machine.compiler_arguments import COMPILER_CACHES, expand_response_files

OBJECTS = "cudaguard-objects.o"  # stands for a call's sources and object files
_LAUNCHERS = (*COMPILER_CACHES, "distcc", "icecc")
_HOST_COMPILER = re.compile(r"([\w.]+-)*(gcc|g\+\+|cc|c\+\+|clang(\+\+)?|mpi(cc|CC|cxx|c\+\+))(-[\d.]+)?")
_ARCHIVER = re.compile(r"([\w.]+-)*ar(-[\d.]+)?")
_LANGUAGES = {".cu": "CUDA", ".c": "C", **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "CXX")}
_NAMED_LANGUAGES = {"cu": "CUDA", "cuda": "CUDA", "c": "C", "c++": "CXX"}
_OTHER_CODE = (".o", ".obj", ".lo", ".s", ".S", ".f", ".f90", ".F90", ".ptx", ".cubin")
_WITH_A_VALUE = re.compile(
    r"-([DILUlBTuzex]|X\w+|include|imacros|isystem|iquote|idirafter|ccbin|rpath|soname)"
    r"|--(pre-include|compiler-bindir|\w+-options|library|library-path|include-path|system-include|x)"
)
# These only write side files, or run the result. Without them, the calls for different sources are alike.
_DROPPED = re.compile(
    r"-(MM?D|MP|M[FTQ].+|-?run|-?keep|-?save-temps|-generate-(nonsystem-)?dependencies-with-compile)"
)
_DROPPED_WITH_A_VALUE = re.compile(r"-(M[FTQ]|-?keep-dir|-?time|-?run-args|-dependency-(output|target-name))")
_BUILDS_NOTHING = re.compile(
    r"-(E|S|MM?|V|h|###|fsyntax-only|-?(dryrun|version|help|preprocess|cuda|list-gpu-\w+|clean\S*)|print-.*"
    r"|-generate-(nonsystem-)?dependencies)"
)
Action = Literal["compile", "device code", "archive", "device link", "link"]
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("c", "compile", "dc", "device-c", "dw", "device-w"), "compile"),
    **dict.fromkeys(("ptx", "cubin", "fatbin", "optix-ir", "ltoir"), "device code"),
    **dict.fromkeys(("dlink", "device-link"), "device link"),
    "lib": "archive",
}
_DEFAULT_OUTPUTS = {"link": "a.out", "archive": "a.a", "device link": "a_dlink.o"}


class Call(NamedTuple):
    action: Action
    launcher: tuple[str, ...]
    program: str
    arguments: tuple[str, ...]  # without the action and the output, and with OBJECTS for the inputs
    directory: str
    sources: tuple[tuple[str, str], ...]  # each absolute path, with its language
    objects: tuple[str, ...]
    output: str  # empty where each source's object file is named after it
    is_optional: bool = False

    @property
    def is_nvcc(self) -> bool:
        return os.path.basename(self.program) == "nvcc"

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(word for word in self.arguments if word != OBJECTS)

    def object_of(self, source: str) -> str:
        """Return the file that a compile writes for one of its sources."""
        return self.output or f"{self.directory}/{os.path.splitext(os.path.basename(source))[0]}.o"


def parse_call(words: Sequence[str], directory: str, earlier: str = "") -> Call | None:
    """Parse a command. Return None if it does not appear to compile, archive or link anything.

    `earlier` is the text of the steps before it, which may write its response files.
    """
    start = 1 if os.path.basename(words[0]) in _LAUNCHERS and words[1:] else 0
    launcher, (program, *arguments) = tuple(words[:start]), words[start:]
    name = os.path.basename(program)
    if not (name == "nvcc" or _HOST_COMPILER.fullmatch(name) or _ARCHIVER.fullmatch(name)):
        return None
    arguments = expand_response_files(arguments, directory, earlier)
    call = Call("link", launcher, program, (), directory, (), (), "")
    return _archive(call, arguments) if _ARCHIVER.fullmatch(name) else _compiler_call(call, arguments)


def _archive(call: Call, arguments: Sequence[str]) -> Call | None:
    paths = [_absolute(call, each) for each in arguments[1:] if not each.startswith("-")]
    if not paths or not re.fullmatch(r"-?[a-zA-Z]*[rq][a-zA-Z]*", arguments[0]):
        return None
    return call._replace(action="archive", output=paths[0], objects=tuple(paths[1:]))


def _compiler_call(call: Call, arguments: Sequence[str]) -> Call | None:
    kept: list[str] = []
    inputs: list[str] = []
    output = output_directory = language = ""
    remaining = iter(arguments)
    for word in remaining:
        option, equals, value = word.partition("=")
        if _BUILDS_NOTHING.fullmatch(word):
            return None
        if option in ("-o", "--output-file"):
            output = value if equals else next(remaining, "")
        elif option in ("-odir", "--output-directory"):
            output_directory = value if equals else next(remaining, "")
        elif word.startswith("-o") and not call.is_nvcc:
            output = word[2:]
        elif word == "-c" or (call.is_nvcc and word[:1] == "-" and word.lstrip("-") in _ACTIONS):
            action = _ACTIONS[word.lstrip("-")]
            call = call if action == "compile" and call.action != "link" else call._replace(action=action)
            kept += ["-rdc=true"] if word.lstrip("-") in ("dc", "device-c") else []
        elif _DROPPED_WITH_A_VALUE.fullmatch(option):
            _ = equals or next(remaining, "")
        elif _WITH_A_VALUE.fullmatch(option):
            kept += [word] if equals else [word, next(remaining, "")]
            language = (value or kept[-1]) if option in ("-x", "--x") else language
        elif not word.startswith("-") and word.endswith((*_LANGUAGES, *_OTHER_CODE)):
            kept += [] if inputs else [OBJECTS]
            inputs.append(_absolute(call, word))
        elif not _DROPPED.fullmatch(word):
            kept.append(word)
    languages = {each: _LANGUAGES.get(os.path.splitext(each)[1]) for each in inputs}
    sources = tuple((path, _NAMED_LANGUAGES.get(language, own)) for path, own in languages.items() if own)
    is_compile = call.action in ("compile", "device code")
    if not (sources if is_compile else inputs or (output and any(each.endswith(".a") for each in kept))):
        return None
    if not output and (output_directory or not is_compile):
        stem = os.path.splitext(os.path.basename(inputs[0]))[0]
        output = os.path.join(output_directory, _DEFAULT_OUTPUTS.get(call.action, f"{stem}.o"))
    return call._replace(
        arguments=tuple(kept),
        sources=sources,
        objects=tuple(path for path, own in languages.items() if not own),
        output=output and _absolute(call, output),
    )


def _absolute(call: Call, path: str) -> str:
    return os.path.normpath(os.path.join(call.directory, path))
