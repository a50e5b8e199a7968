"""Reads the commands in the files that CMake writes for make."""

import os
import re
from collections.abc import Iterator

from ...local_files import modified, read_text
from .commands import SOURCE, BuildFiles, CustomCommand, TargetCommands, reachable, split_command

_LINKING = re.compile(r'"Linking (\w+) (executable|shared library|shared module|static library) ')
_TYPES = {
    "executable": "EXECUTABLE",
    "shared library": "SHARED_LIBRARY",
    "shared module": "MODULE_LIBRARY",
    "static library": "STATIC_LIBRARY",
}
_FLAGS = re.compile(r"^(\w+)_INCLUDES = (.*)\n+\1_FLAGS = (.*)", re.MULTILINE)
_SOURCE_FLAGS = re.compile(r"(?m)^# Custom (flags|options|include directories): (.*?\.o)_[A-Z_]+ = (.*)")
_COMPILER = re.compile(r"^\t(?:cd .*? && )?(.*?) \$\((\w+)_DEFINES\)", re.MULTILINE)
_COMPILE = re.compile(r"(?m)^\t(?:cd .*? && )?(.*\$\((\w+)_DEFINES\).*) -(?:c|dc) (\".*?\"|\S+)(?: -o .*)?$")
_OBJECT = re.compile(r"""(?<= -MT | -MF )(".*?"|\S+)|(?<= -o )(".*?"|\S+)$""")
_VARIABLE = re.compile(r"^(\w+) = (.*)", re.MULTILINE)
_DEFINES = re.compile(r"^(\w+)_DEFINES = (.*)", re.MULTILINE)
_BUILTIN_STEP = re.compile(r"_DEFINES\)|cmake_(link_script|depends|clean|echo_color|symlink_|unimplemented_)")
_PREREQUISITE = re.compile(r"^([^#\s].*?): ?(.*)$", re.MULTILINE)
_RESPONSE_FILE = re.compile(r'(?:@|--options-file )"?(CMakeFiles/[^\s"]+\.rsp)"?')


def read_makefiles(top: str) -> BuildFiles:
    listing = read_text(f"{top}/CMakeFiles/Makefile.cmake")
    needs: dict[str, list[str]] = {}
    for goal, need in re.findall(
        r"(?m)^(.*all): (.*/all)$", read_text(f"{top}/CMakeFiles/Makefile2", 1 << 30)
    ):
        needs.setdefault(_unescaped(goal), []).append(_unescaped(need))
    default = reachable(needs, "all")
    targets = []
    custom: list[CustomCommand] = []
    for objects in map(os.path.dirname, _list(listing, "CMAKE_DEPEND_INFO_FILES")):
        rules = read_text(f"{top}/{objects}/build.make", 1 << 30)
        target = _target(os.path.join(top, objects), rules)
        target.is_default = f"{objects}/all" in default
        targets.append(target)
        custom += _custom_commands(rules, target)
    inputs = [os.path.join(top, each) for each in _list(listing, "CMAKE_MAKEFILE_DEPENDS")]
    return BuildFiles(targets, custom, inputs)


def _list(script: str, name: str) -> list[str]:
    items = script.partition(f"set({name}\n")[2].partition("\n  )")[0]
    return re.findall(r'^  "(.*)"$', items, re.MULTILINE)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text).replace("$$", "$").replace("$(EQUALS)", "=")


def _custom_commands(rules: str, target: TargetCommands) -> Iterator[CustomCommand]:
    """Yield the steps of a build.make that CMake has not written for its own compiles and links."""
    for block in rules.split("\n\n"):
        head, _, recipe = block.partition("\n\t")
        steps = [line for line in recipe.split("\n\t") if line and not _BUILTIN_STEP.search(line)]
        if steps and (pairs := _PREREQUISITE.findall(head)):
            outputs, inputs = (list(map(_unescaped, dict.fromkeys(x))) for x in zip(*pairs, strict=True))
            if "cmake_link_script" in recipe:  # what is left runs before or after the link
                outputs, inputs = [target.name], []
            command = " && ".join(step.partition("\n")[0] for step in steps)
            command = command.replace("$(CMAKE_COMMAND)", "cmake")
            yield CustomCommand(outputs, inputs, command, target.is_default)


def _target(objects: str, rules: str) -> TargetCommands:
    directory = os.path.dirname(os.path.dirname(objects))
    target = TargetCommands(os.path.basename(objects).removesuffix(".dir"), objects, directory)

    def with_files(command: str) -> str:
        return _RESPONSE_FILE.sub(lambda match: read_text(f"{directory}/{match[1]}").strip(), command)

    flags_file = read_text(f"{objects}/flags.make").replace("$$", "$")
    compiles, defines = _compiles(flags_file), dict(_DEFINES.findall(flags_file))
    for start, language in _COMPILER.findall(rules):
        target.compilers.setdefault(language, f"{start} {defines.get(language, '')}")
    target.compiles.update(((language, with_files(flags)), None) for language, flags in compiles)
    variables = dict(_VARIABLE.findall(flags_file))
    for line in _COMPILE.finditer(rules):
        command = _OBJECT.sub(SOURCE, line[1].replace("$$", "$")) + " -rdc=true" * (" -dc " in line[0])
        command = re.sub(r"\$\((\w+)\)", lambda name: variables.get(name[1], name[0]), command)
        target.sources.setdefault((line[2], command), []).append(split_command(line[3])[0])
    target.sources = {
        (language, with_files(x).replace("\\#", "#")): each for (language, x), each in target.sources.items()
    }
    target.device_link = with_files(read_text(f"{objects}/dlink.txt").strip())
    if script := read_text(f"{objects}/link.txt", 1 << 30):
        files = [f"{objects}/link.txt", *(f"{directory}/{each}" for each in _RESPONSE_FILE.findall(script))]
        target.written = max(map(modified, files))
        target.link = " && ".join(map(with_files, script.splitlines()))
        words = split_command(target.link)
        archives = (word for word in words if word.endswith(".a"))
        output = words[words.index("-o") + 1] if "-o" in words else next(archives, "")
        target.output = os.path.normpath(os.path.join(directory, output))
        if match := _LINKING.search(rules):
            target.language, target.type = match[1], _TYPES[match[2]]
        else:  # CMAKE_RULE_MESSAGES is off
            target.language, target.type = _guess_language(target, words), _guess_type(words)
    return target


def _compiles(flags_file: str) -> Iterator[tuple[str, str]]:
    shared = {language: f"{includes} {flags}" for language, includes, flags in _FLAGS.findall(flags_file)}
    yield from shared.items()
    own: dict[str, str] = {}
    for what, source, value in _SOURCE_FLAGS.findall(flags_file):
        words = (f'"-I{each}"' if what == "include directories" else each for each in value.split(";"))
        own[source] = f"{own.get(source, '')} {' '.join(words)}"
    for source, flags in own.items():
        # The file does not say which language a source has.
        is_cuda = "CUDA" in shared and (source.endswith(".cu.o") or len(shared) == 1 or "-I" not in flags)
        for language in ["CUDA"] if is_cuda else shared.keys() - {"CUDA"}:
            yield language, f"{flags} {shared[language]}"


def _guess_language(target: TargetCommands, words: tuple[str, ...]) -> str:
    languages = {language for language, _ in target.compiles}
    return next((each for each in ("CXX", "CUDA") if each in languages), "CXX" if "++" in words[0] else "C")


def _guess_type(words: tuple[str, ...]) -> str:
    if "-shared" in words:
        return "SHARED_LIBRARY" if any("-soname" in word for word in words) else "MODULE_LIBRARY"
    return "EXECUTABLE" if "-o" in words else "STATIC_LIBRARY"
