"""Turns the commands in a directory's build files into targets."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from ...cmake_files.build_dir import BuildDir
from ...cmake_files.module_dump import ModuleDump
from ...errors import CannotCheck
from ...filesystem import LOCAL
from ...formats.elf.binary import Binary
from ...formats.elf.read import read_binary
from ...inputs.model import Install, Sources, Target
from ...local_files import modified
from ...machine.compiler_arguments import named_include_directories
from ...machine.machine import Machine
from ...machine.nvcc_config import Route
from .code import device_link_of, read_code
from .commands import KINDS, BuildFiles, TargetCommands, link_driver, split_command, steps_of
from .dedupe_targets import fold_alike
from .install_rules import InstallRules
from .makefiles import read_makefiles
from .ninja import read_ninja
from .nvcc_calls.call import NvccCall
from .nvcc_calls.gather import gather_calls
from .nvcc_calls.wrappers import may_be_a_wrapper, wrapped_link
from .skbuild_wheel import install_prefix

_NAMES_THE_OUTPUT = re.compile(r"-shared$|-Wl,(--dependency-file=|-soname,)")


def read_build_files(directory: BuildDir) -> BuildFiles:
    if "Ninja" in directory.generator:
        return read_ninja(directory.path)
    if directory.generator == "Unix Makefiles":
        return read_makefiles(directory.path)
    raise CannotCheck(f"only Ninja and Makefile generators are supported, not {directory.generator}")


class Generated:
    """The targets and sources in a directory's build files.

    With `reads_built`, the libraries that a target calls are read from its output, if that is up to date.
    """

    def __init__(
        self,
        machine: Machine,
        directory: BuildDir,
        files: BuildFiles,
        declared: ModuleDump,
        *,
        reads_built: bool = False,
    ) -> None:
        self._machine = machine
        self._directory = directory
        self._declared = declared
        self._reads_built = reads_built
        self._facts = cache(directory.language_facts)
        self._sources = {each.object_dir: tuple(self._sources_of(each)) for each in files.targets}
        self.calls, self.hidden = gather_calls(machine, directory, files)
        self._has_a_wrapper = any(call.route is Route.WRAPPER for call in self.calls)
        for call in self.calls:
            is_in_target = "/CMakeFiles/" in call.object_dir
            home = self._owner(f"{call.object_dir}/") if is_in_target else call.object_dir
            self._sources[home] = (*self._sources.get(home, ()), self._sources_of_call(call))
        self.code = tuple(read_code(directory, files, self.calls, self._owner))
        self._by_output = {each.output: each for each in files.targets if each.output}
        self._rules = InstallRules(directory.path, install_prefix(directory))
        self.custom = files.custom
        self.sources = [each for group in self._sources.values() for each in group]  # linked or not
        linked = (each for each in self._by_output.values() if each.type in KINDS)
        self.targets = fold_alike(tuple(_dependencies_first({x.output: self._target(x) for x in linked})))
        self.bundled = self._rules.bundled(word for target in self.targets for word in target.libraries)

    def _sources_of(self, commands: TargetCommands) -> Iterator[Sources]:
        for language, flags in commands.compiles:
            includes, system_includes = _include_dirs(split_command(flags), commands.directory)
            cuda = (self._source_dir(commands), commands.name, flags) if language == "CUDA" else ("", "", "")
            yield Sources(language, *cuda, includes, system_includes, optional=not commands.is_default)

    def _sources_of_call(self, call: NvccCall) -> Sources:
        includes, system_includes = _include_dirs(call.flags, self._directory.path)
        directory = self._declared.get(call.owner, "SOURCE_DIR") or self._directory.source
        flags = " ".join(call.flags)
        return Sources("CUDA", directory, call.owner, flags, includes, system_includes, not call.is_default)

    def _source_dir(self, commands: TargetCommands) -> str:
        """Return a target's source directory, as declared or else derived from its object directory."""
        below = commands.object_dir.removeprefix(self._directory.path).rpartition("/CMakeFiles/")[0]
        return self._declared.get(commands.name, "SOURCE_DIR") or self._directory.source + below

    def _target(self, commands: TargetCommands) -> Target:
        facts, kind = self._facts(commands.language), KINDS[commands.type]
        compiler = link_driver(commands.language, facts)
        start, words = _link_step(commands, compiler)
        is_asked = self._has_a_wrapper and may_be_a_wrapper(start)
        if wrapped := is_asked and wrapped_link(self._machine, start, words):
            compiler, words = (wrapped[0],), [*words, *wrapped[1]]
        soname = next((word.rpartition(",")[2] for word in words if word.startswith("-Wl,-soname,")), None)
        objects = [os.path.join(commands.directory, word) for word in words if word.endswith(".o")]
        words = [word for word in words if not word.endswith(".o") and not _NAMES_THE_OUTPUT.match(word)]
        split = words.index("-o")
        libraries = tuple(_absolute_library(commands.directory, word) for word in words[split + 2 :])
        names = self._names(commands.name, libraries)
        archives = (self._by_output[word] for word in libraries if word in self._by_output)
        code = tuple(dict.fromkeys([commands.object_dir, *map(self._owner, objects)]))
        static = (x.object_dir for x in archives if x.type == "STATIC_LIBRARY" and x.name in names)
        owners = dict.fromkeys([*code, *static])
        return Target(
            name=commands.name,
            kind=kind,
            path=commands.output,
            soname=soname if kind == "shared" else None,
            language=commands.language,
            compiler=compiler,
            directory=commands.directory,
            flags=tuple(words[:split]),
            libraries=libraries,
            names=names,
            sources=tuple(each for owner in owners for each in self._sources.get(owner, ())),
            implicit_dirs=tuple(filter(None, facts.get("IMPLICIT_LINK_DIRECTORIES", "").split(";"))),
            optional=not commands.is_default,
            # Of several copies, the one deepest in a Python package is the one that gets loaded.
            install=max(self._rules.of(commands.output), key=self._depth, default=None),
            calls=self._calls(commands),
            code=code,
            device_link=device_link_of(commands),
        )

    def _owner(self, object_file: str) -> str:
        directory = os.path.normpath(object_file)
        while directory not in self._sources and directory.strip("/"):
            directory = os.path.dirname(directory)
        return directory

    def _names(self, target: str, libraries: Sequence[str]) -> frozenset[str]:
        """Return what a target links directly: as declared, or else up to its first shared library."""
        if target in self._declared.targets:
            return self._declared.named_by(target)
        names = []
        for word in libraries:
            own = self._by_output.get(word)
            names.append(own.name if own else word)
            if own and own.type == "SHARED_LIBRARY":
                break
        return frozenset(names)

    def _depth(self, install: Install) -> tuple[bool, int]:
        is_in_package = install.directory.startswith(self._directory.value("SKBUILD_PLATLIB_DIR"))
        return is_in_package, install.directory.count("/")

    def _calls(self, commands: TargetCommands) -> frozenset[str] | None:
        is_current = self._reads_built and modified(commands.output) >= commands.written
        built = read_binary(LOCAL, commands.output) if is_current else None
        return frozenset(built.needed) if isinstance(built, Binary) else None


def _link_step(commands: TargetCommands, compiler: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return the command that writes the output, split into the launcher and compiler, and the arguments."""
    for step in steps_of(commands.link):
        if "-o" in step:
            # A launcher may be given the compiler twice, as Kokkos's is.
            places = [index for index, word in enumerate(step) if word == compiler[0]]
            end = places[-1] + len(compiler) if places else 1
            return step[:end], step[end:]
    raise CannotCheck(f"the link command for {commands.name} has no output file")


def _absolute_library(directory: str, word: str) -> str:
    """Return a word of a link line, with a library's relative path made absolute."""
    is_relative_library = not word.startswith(("-", "/", "@")) and re.search(r"\.(a|so[\d.]*)$", word)
    return os.path.normpath(os.path.join(directory, word)) if is_relative_library else word


def _include_dirs(words: tuple[str, ...], directory: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the directories of -I, and those of -isystem."""
    found = list(named_include_directories(words, directory))
    ordinary = tuple(path for path, is_system in found if not is_system)
    return ordinary, tuple(path for path, is_system in found if is_system)


def _dependencies_first(by_path: Mapping[str, Target]) -> Iterator[Target]:
    seen: set[str] = set()
    stack = [(target, False) for target in reversed(list(by_path.values()))]
    while stack:
        target, expanded = stack.pop()
        if expanded:
            yield target
        elif target.path not in seen:
            seen.add(target.path)
            stack += [(target, True), *((by_path[x], False) for x in target.libraries if x in by_path)]
