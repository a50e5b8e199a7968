"""Asks a compiler which linker it runs, and with which arguments of its own."""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ...errors import CannotCheck, unsupported
from ...filesystem import LOCAL
from ...formats.elf import read as elf
from ...formats.elf.binary import Binary
from ...machine.compiler_arguments import expand_response_files
from ...machine.machine import Machine
from .ld_so_conf import configured_dirs
from .link_line import LinkLine, parse_link_line
from .linker import Flavour, Linker

_MARKER = "--cudaguard-marker"
_STEERS_THE_LINK = re.compile(
    r"-(fuse-ld=|-ld-path=|B|-sysroot|-?specs|-?target|-gcc-|-config|static|shared|fopenmp|pthread|m32$|m64$"
    r"|nostdlib|nodefaultlibs|stdlib=|-?rtlib|fsanitize=|(no-)?pie$|f(no-)?(rtlib-add|openmp-implicit)-rpath)"
)
_STEERS_WITH_NEXT_WORD = ("-B", "--sysroot", "-specs", "--specs", "-target", "--config")
_FOR_LINKER_WITH_NEXT_WORD = ("-L", "-l", "-z", "-u", "-T", "-e", "-rpath")
_IGNORED_WITH_NEXT_WORD = ("-o", "-x", "-include", "-isystem", "-Xclang", "-Xcompiler", "-mllvm", "--param")
_FLAVOURS: dict[Flavour, str] = {
    "mold": r"mold (\S+)",
    "lld": r"LLD (\S+)",
    "gold": r"GNU gold .*? ([\d.]+)\S*\)",
    "bfd": r"GNU ld .*?(\d+\.\d+)\S*$",
}
_TITLES = {"bfd": "GNU ld", "gold": "gold", "lld": "LLD", "mold": "mold"}


class LinkerQuery:
    """Queries compilers and their linkers, and caches the answers."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine.changed({"LC_ALL": "C"})
        self._ask_compiler = cache(self._dry_run)
        self._ask_linker = cache(self._identify)

    def link_command(
        self, compiler: Sequence[str], arguments: Sequence[str], directory: str
    ) -> tuple[Linker, LinkLine]:
        """Return the linker and its command line when `compiler` is run in `directory` with `arguments`."""
        steering, own = _split_arguments(expand_response_files(arguments, directory))
        steering += [f"-Wl,{word}" for word in own if word.startswith("--sysroot=")]
        linker, before, after = self._ask_compiler((*compiler, *steering))
        return linker, parse_link_line(before, expand_response_files(own, directory), after)

    def _dry_run(self, compiler: tuple[str, ...]) -> tuple[Linker, list[str], list[str]]:
        lines = self._machine.run([*compiler, "-###", f"-Wl,{_MARKER}"]).stderr.splitlines()
        commands = [line for line in lines if line.startswith(" ") and _MARKER in line]
        if not commands:
            reason = next((line for line in lines if "error" in line), "no link command")
            raise CannotCheck(f"{compiler[0]} -### reported: {reason.strip()}")
        program, *words = shlex.split(commands[-1])
        if os.path.basename(program) == "collect2":
            flavours = [word.partition("=")[2] for word in compiler if word.startswith("-fuse-ld=")]
            name = ".".join(["ld", *flavours[-1:]])
            program = self._machine.run([*compiler, f"-print-prog-name={name}"]).stdout.strip()
        line = parse_link_line(words)
        if any(re.search(r"ld-musl|-musl\w*/.*crt\w+\.o$", word) for word in words):
            raise unsupported("musl")
        start_file = next((item.name for item in line.inputs if item.name.endswith("/crti.o")), None)
        linker = self._ask_linker(program, line.emulation, line.sysroot, start_file)
        marker = words.index(_MARKER)
        return linker, words[:marker], words[marker + 1 :]

    def _identify(
        self, program: str, emulation: str | None, sysroot: str | None, start_file: str | None
    ) -> Linker:
        arch = {"elf_x86_64": "x86_64", "aarch64linux": "aarch64"}.get(emulation or "")
        if not arch:
            raise CannotCheck(f"only x86-64 and aarch64 are supported, not the link format {emulation}")
        path = self._machine.which(program)
        if not path:
            raise CannotCheck(f"the linker {program} is not installed")
        banner = self._machine.run([path, "--version"]).stdout.partition("\n")[0]
        for flavour, pattern in _FLAVOURS.items():
            if match := re.search(pattern, banner):
                linker = Linker(flavour, f"{_TITLES[flavour]} {match[1]}", arch)
                break
        else:
            raise CannotCheck(f"{path} is not GNU ld, gold, LLD or mold")
        if sysroot is None and linker.flavour == "bfd":
            sysroot = self._machine.run([path, "--print-sysroot"]).stdout.strip()
        sysroot = self._machine.fs.resolve(sysroot).rstrip("/") if sysroot else ""
        linker = replace(linker, sysroot=sysroot, wrapped=self._machine.fs.read_bytes(path, 2) == b"#!")
        if linker.flavour != "bfd":
            return linker
        command = [path, f"-m{emulation}"]
        script = self._machine.run([*command, "--verbose"]).stdout
        return replace(
            linker,
            directories=tuple(re.findall(r'SEARCH_DIR\("([^"]*)"\)', script)),
            configured=configured_dirs(self._machine, sysroot),
            native=arch == self._machine.arch,
            new_dtags=self._writes_runpath(command, start_file) if start_file else True,
        )

    def _writes_runpath(self, linker: list[str], start_file: str) -> bool:
        """Return whether ld writes RUNPATH by default. Distributions differ, and ld does not say."""
        with tempfile.TemporaryFile() as file:
            output = f"/proc/{os.getpid()}/fd/{file.fileno()}"
            self._machine.run([*linker, "-shared", "-rpath=/", start_file, "-o", output])
            result = elf.read_binary(LOCAL, output)
        return not (isinstance(result, Binary) and result.rpath and not result.runpath)


def _split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Split a compiler's arguments into those that change what it adds, and those that it passes on."""
    steering: list[str] = []
    passed_on: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("-Wl,"):
            passed_on += argument.split(",")[1:]
        elif argument == "-Xlinker":
            passed_on.append(next(remaining, ""))
        elif argument in _FOR_LINKER_WITH_NEXT_WORD:
            passed_on += [argument, next(remaining, "")]
        elif argument in _STEERS_WITH_NEXT_WORD:
            joined = "-B" if argument == "-B" else f"--{argument.lstrip('-')}="
            steering.append(joined + next(remaining, ""))
        elif argument in _IGNORED_WITH_NEXT_WORD:
            next(remaining, "")
        elif _STEERS_THE_LINK.match(argument):
            steering.append(argument)
        elif argument.startswith(("-L", "-l")) or not argument.startswith("-"):
            passed_on.append(argument)
    return steering, passed_on
