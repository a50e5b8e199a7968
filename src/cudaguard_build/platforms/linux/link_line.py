"""The linker's own arguments, reduced to what decides which files it takes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_TAKES_A_VALUE = frozenset(
    re.split(
        r"\s+",
        """L library-path l library rpath R rpath-link sysroot dynamic-linker I m z unresolved-symbols
        o output soname h plugin plugin-opt T script e entry u undefined y Map version-script
        dynamic-list exclude-libs defsym wrap hash-style f auxiliary F filter init fini mllvm""",
    )
)
_STATIC = {"Bstatic": True, "static": True, "dn": True, "Bdynamic": False, "dy": False, "call_shared": False}


@dataclass(frozen=True)
class Input:
    name: str  # a path, or what follows -l
    searched: bool
    as_needed: bool
    static: bool
    implicit: bool  # added by the compiler, not by the project
    is_spare: bool = False  # a linker script offers it in AS_NEEDED(), as libm.so does libmvec


@dataclass
class LinkLine:
    inputs: list[Input] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    rpath_link: list[str] = field(default_factory=list)
    keywords: set[str] = field(default_factory=set)  # of -z
    shared: bool = False
    new_dtags: bool | None = None
    allow_shlib_undefined: bool | None = None
    sysroot: str | None = None
    interpreter: str | None = None
    emulation: str | None = None


def parse_link_line(before: Iterable[str], own: Iterable[str] = (), after: Iterable[str] = ()) -> LinkLine:
    """Parse a linker's arguments: `own` are the project's, and the others the compiler's."""
    parser = _Parser()
    parser.read(before, implicit=True)
    compilers_dirs = parser.line.directories
    parser.line.directories = []  # the compiler moves the project's -L ahead of its own
    parser.read(own, implicit=False)
    parser.line.directories += compilers_dirs
    parser.read(after, implicit=True)
    return parser.line


class _Parser:
    def __init__(self) -> None:
        self.line = LinkLine()
        self._as_needed = self._static = self._implicit = False
        self._pushed: list[tuple[bool, bool]] = []

    def read(self, arguments: Iterable[str], implicit: bool) -> None:
        self._implicit = implicit
        remaining = iter(arguments)
        for argument in remaining:
            option, equals, value = argument.lstrip("-").partition("=")
            if not argument.startswith("-"):
                self._add(argument, searched=False)
            elif option in _TAKES_A_VALUE and (len(option) > 1 or not equals):
                self._option(option, value if equals else next(remaining, ""))
            elif argument[1:2] in ("L", "l", "R", "z", "m"):
                self._option(argument[1], argument[2:])
            else:
                self._switch(option)

    def _add(self, name: str, searched: bool) -> None:
        self.line.inputs.append(Input(name, searched, self._as_needed, self._static, self._implicit))

    def _option(self, option: str, value: str) -> None:
        line = self.line
        match option:
            case "L" | "library-path":
                line.directories.append(value)
            case "l" | "library":
                self._add(value, searched=True)
            case "rpath" | "R":
                line.rpath += value.split(":")
            case "rpath-link":
                line.rpath_link += value.split(":")
            case "sysroot":
                line.sysroot = value
            case "dynamic-linker" | "I":
                line.interpreter = value
            case "m" if value.startswith(("elf", "aarch64")):
                line.emulation = value
            case "z":
                line.keywords.add(value)
            case "unresolved-symbols":
                line.allow_shlib_undefined = value in ("ignore-all", "ignore-in-shared-libs")

    def _switch(self, option: str) -> None:
        line = self.line
        match option:
            case "shared" | "Bshareable":
                line.shared = True
            case "as-needed" | "no-as-needed":
                self._as_needed = option == "as-needed"
            case "push-state":
                self._pushed.append((self._as_needed, self._static))
            case "pop-state" if self._pushed:
                self._as_needed, self._static = self._pushed.pop()
            case "enable-new-dtags" | "disable-new-dtags":
                line.new_dtags = option == "enable-new-dtags"
            case "allow-shlib-undefined" | "warn-unresolved-symbols" | "noinhibit-exec":
                line.allow_shlib_undefined = True
            case "no-allow-shlib-undefined":
                line.allow_shlib_undefined = False
            case _ if option in _STATIC:
                self._static = _STATIC[option]
