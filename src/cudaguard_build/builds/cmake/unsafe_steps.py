"""Finds a step in a project's own CMake files that would do harm if the configure ran twice."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...cmake_files.build_dir import BuildDir
from ...cmake_files.list_files import list_files
from ...cmake_files.module_dump import ModuleDump
from ...local_files import read_text

_BRACKETS = r"\[(?P<level>=*)\[.*?\](?P=level)\]"
_TOKEN = re.compile(rf'#?{_BRACKETS}|#[^\n]*|"(?:[^"\\]|\\.)*"|[()]|(?:[^\s()#"\\]|\\.)+', re.DOTALL)
_WORTH_PARSING = re.compile(
    r"(?i)file\s*\(|cmake_language|execute_process|exec_program|PATCH_COMMAND|PATCHES"
)
_EDITS = re.compile(
    r"(?i)(?<![a-z])patch|\bgit(_\w+)?\W.*\b(apply|am|cherry-pick|merge|stash)\b|>>|--in-place"
    r"|\b(sed|perl)(_\w+)?\W(.* )?-[a-z]*i|\b(mv|rename|tee|ed)\b"
)
# Commands that leave the same result however often they run.
_IDEMPOTENT = re.compile(
    r"(?i)-E (copy\w*|create_\w+link|echo\w*|make_directory|remove\w*|rm|sleep|tar|touch\w*|true)\b"
    r"|^(\S*/)?(chmod|cp|echo|ln|mkdir|rm|sleep|test|touch|true|which)\b"
    r"|^\S*(?<![a-z])(7z[ar]?|tar|unzip)(?![a-z])|cudaguard\S* (link|install)-toolkit\b"
    r"|^\S+ -c (import|from) (?!.*(open|write|shutil|subprocess|os\.))"
    r"|^\S*git\S* .*\b(describe|diff|fetch|log|ls-\w+|rev-\w+|status|submodule|update-index)\b|--version\b"
)
_VARIABLE = re.compile(r"\$\{(\w+)}")
_LONGEST_PATH = 4096
_RUN_A_PROCESS = ("execute_process", "exec_program")
_QUERY_OPTIONS = {"OUTPUT_VARIABLE", "ERROR_VARIABLE", "OUTPUT_FILE"}
_OPTION = re.compile(
    r"(COMMAND|ERROR|INPUT|OUTPUT|RESULTS?|ECHO)(_[A-Z_]+)?|WORKING_DIRECTORY|TIMEOUT|ENCODING"
)


def unsafe_step(directory: BuildDir, declared: ModuleDump) -> str | None:
    """Return a description of the first such step, or None if the project has none."""
    for path, is_in_project in list_files(directory, declared).items():
        is_own = is_in_project and not re.search(r"/CudaGuard[./]|/CMakeFiles/", path)
        code = read_text(path) if is_own else ""
        if _WORTH_PARSING.search(code) and (step := next(_unsafe_steps(code), None)):
            return f"{path} has {step}"
    return None


def _unsafe_steps(code: str) -> Iterator[str]:
    read, written = set[tuple[bool, str]](), set[tuple[bool, str]]()
    for name, words in _expanded_commands(code):
        mode = words[0] if words else ""
        if name == "file" and (mode in ("APPEND", "RENAME") or "$" in mode):
            yield f"file({mode})"
        elif name == "write_file" and "APPEND" in words:
            yield "write_file(APPEND)"
        elif name in _RUN_A_PROCESS and not _is_harmless(words):
            yield f"an {name}() call that may change files"
        elif name.startswith(("fetchcontent_", "cpm")) and {"PATCH_COMMAND", "PATCHES"} & set(words):
            yield "a patch step"
        inputs, outputs = _files_of(name, words)
        read.update(map(_file_key, inputs))
        written.update(map(_file_key, outputs))
    if read & written:
        yield "an in-place file edit"


def _files_of(name: str, words: list[str]) -> tuple[list[str], list[str]]:
    """Return the words of a command that may name its input files, and those that may name its outputs."""
    outputs = [word for option, word in pairwise(words) if option in ("OUTPUT", "OUTPUT_FILE")]
    if name in _RUN_A_PROCESS:
        return [each for each in words if "." in each and each not in outputs], outputs
    if name == "configure_file" and words[1:]:  # which puts a relative output in the build tree
        is_relative = not words[1].startswith(("/", "$"))
        return [], [f"${{CMAKE_CURRENT_BINARY_DIR}}/{words[1]}" if is_relative else words[1]]
    mode = words[0] if name == "file" and words else ""
    if mode in ("READ", "STRINGS", "COPY_FILE"):
        return words[1:2], words[2:3] if mode == "COPY_FILE" else []
    return [], words[1:2] if mode == "WRITE" else outputs if mode in ("CONFIGURE", "GENERATE") else []


def _file_key(path: str) -> tuple[bool, str]:
    """Return what two spellings of one path have in common: being in the build tree, and the file's name."""
    return "BINARY_DIR" in path, path.rpartition("/")[2]


def _expanded_commands(code: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the commands with the file's own simple variables filled in, and those of cmake_language()."""
    values: dict[str, str] = {}
    for name, raw in _commands(code):
        words = [_VARIABLE.sub(lambda match: values.get(match[1], match[0]), each) for each in raw]
        if name == "set" and len(words) == 2:
            values[words[0]] = words[1][:_LONGEST_PATH]
        elif name == "cmake_language" and "CALL" in words[:-1]:
            called, *arguments = words[words.index("CALL") + 1 :]
            yield called.lower(), arguments
        elif name == "cmake_language" and words[:2] == ["EVAL", "CODE"]:
            yield from _commands(re.sub(r'\\(?=")|^\[=*\[', "", " ".join(words[2:])))
        else:
            yield name, words


def _is_harmless(words: list[str]) -> bool:
    """Return whether a process is only a query, or is safe to run twice."""
    commands: list[list[str]] = [[]]
    is_command = True
    for word in words:
        if _OPTION.fullmatch(word):
            is_command = word == "COMMAND"
            commands.append([])
        elif is_command:
            commands[-1].append(word)
    lines = [" ".join(each) for each in commands if each]
    if any(map(_EDITS.search, lines)):
        return False
    return bool(_QUERY_OPTIONS.intersection(words)) or all(map(_IDEMPOTENT.search, lines))


def _commands(code: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each command's name in lower case, with its arguments without their quotes."""
    name, words, depth = "", list[str](), 0
    for token in (match[0] for match in _TOKEN.finditer(code) if not match[0].startswith("#")):
        if token in "()":
            depth = max(depth + (1 if token == "(" else -1), 0)
            if not depth:
                yield name, words
        elif depth:
            words.append(token.strip('"'))
        else:
            name, words = token.lower(), []
