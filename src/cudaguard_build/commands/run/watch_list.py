"""Lists the compilers, programs, libraries and Python packages that a command may use, before it starts."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...formats.elf.read import MAGIC
from ...local_files import read_bytes, read_text
from ...machine.machine import Machine
from ...machine.toolkits import find_nvcc
from .install_command import PYTHON

_HOST_COMPILERS = ("gcc", "g++", "cc", "c++", "clang", "clang++")
_WORD = re.compile(r"[\w./+-]+")
# A word that a shell would run, as opposed to a file that `cp` or `strip` only reads.
_STARTED = re.compile(
    r"""(?m)(?:^|[;&|({]|\b(?:exec|time|env|nice|if|then|else|do|timeout \S+)\s|\s-c\s)"""
    r"""[\s!"']*(?:\w+=\S*\s+)*([\w./+-]+)"""
)
_PLAIN_COMMAND = re.compile(r"[\w \t./=,+:-]+?(?=[ \t]*(\d?>|[;&|)\n]|$))")
_CHANGES_THE_LOADER = re.compile(r"LD_(LIBRARY_PATH|PRELOAD)|\bmodule load\b|\b(conda|mamba|pixi|spack) ")
_LIBRARY = re.compile(r".*\.so[.\d]*")
_SYSTEM_DIRS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")
_SITES = ("lib/python3*/site-packages", "lib/python3*/dist-packages", "local/lib/python3*/dist-packages")
_MAX_SCRIPTS, _MAX_SCRIPT_BYTES, _MAX_WORDS = 8, 1 << 16, 300
_MAX_ENTRIES, _MAX_BINARIES = 2000, 300


class WatchList(NamedTuple):
    compilers: Sequence[str] = ()
    nvcc_call: tuple[str, ...] = ()  # the only one in its scripts, in case that is too short to be seen
    binaries: Sequence[str] = ()  # the programs that it names, and the libraries that are stored with them
    sites: Mapping[str, str] = {}  # the site-packages directories of each interpreter that it names
    scripts: Sequence[str] = ()  # its arguments, and the text of each script that it names


def watch_list(machine: Machine, command: Sequence[str]) -> WatchList:
    """Return what to watch. Nothing is run, and a file in the list counts only once it has been opened."""
    texts, files = [" ".join(command)], dict[str, None]()
    for text in texts:
        for word in list(dict.fromkeys([*command, *_WORD.findall(text)]))[:_MAX_WORDS]:
            path = machine.which(word) if PYTHON.fullmatch(word) or word == command[0] else None
            if (path := path or machine.absolute(word)) not in files and os.path.isfile(path):
                files[path] = None
                if len(texts) <= _MAX_SCRIPTS and _is_script(path):
                    texts.append(read_text(path, _MAX_SCRIPT_BYTES))
    compilers = [each.nvcc for each in find_nvcc(machine)] + [x for x in files if x.endswith("/nvcc")]
    compilers += filter(None, map(machine.which, _HOST_COMPILERS))
    nvcc = _only_nvcc_call(texts)
    if any(map(_CHANGES_THE_LOADER.search, texts)):  # so our variables say nothing about what can be loaded
        return WatchList(compilers, nvcc)
    started = [command[0], *(word for text in texts for word in _STARTED.findall(text) if "/" in word)]
    programs = [each for each in map(machine.which, dict.fromkeys(started)) if each and _is_own_program(each)]
    # dotnet and java load an application's libraries from the directory of the file that they are given.
    hosted = (each for each in files if each.endswith((".dll", ".jar")))
    homes = dict.fromkeys(os.path.dirname(os.path.realpath(each)) for each in (*programs, *hosted))
    libraries = itertools.chain(files, itertools.islice(_files_below(list(homes)), _MAX_ENTRIES))
    binaries = [*map(os.path.normpath, programs), *filter(_LIBRARY.fullmatch, libraries)]
    sites = dict(_sites(machine, command, list(files)))
    return WatchList(compilers, nvcc, binaries[:_MAX_BINARIES], sites, [*command, *texts])


def _only_nvcc_call(texts: Sequence[str]) -> tuple[str, ...]:
    """Return the words of a call of nvcc, if the texts have no other and spell it out."""
    starts = (each for text in texts for each in _STARTED.finditer(text))
    calls = [x.string[x.start(1) :] for x in starts if os.path.basename(x[1]) == "nvcc"]
    plain = _PLAIN_COMMAND.match(calls[0].replace("\\\n", " ")) if len(calls) == 1 else None
    return tuple(plain[0].split()) if plain else ()


def _sites(machine: Machine, command: Sequence[str], files: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the package directories of the environments that some files belong to, with the interpreter."""
    files += [machine.absolute(".venv/bin/python")] if os.path.basename(command[0]) == "uv" else []
    for path in reversed(files):
        is_sibling = path.endswith("/bin/activate") and machine.which(f"{os.path.dirname(path)}/python")
        if python := is_sibling or (PYTHON.fullmatch(path) and machine.which(path)):
            prefix = os.path.dirname(os.path.dirname(python))
            sites = [each for pattern in _SITES for each in machine.fs.glob(prefix, pattern)]
            if not os.path.exists(f"{prefix}/pyvenv.cfg"):
                sites += machine.fs.glob(f"{machine.env.get('HOME', '')}/.local", _SITES[0])
            yield from ((os.path.normpath(each), python) for each in sites)


def _is_script(path: str) -> bool:
    return path.endswith((".sh", ".py", "/activate")) or read_bytes(path, 2) == b"#!"


def _is_own_program(path: str) -> bool:
    """Return whether a file is an ELF program, other than a tool of the system or an interpreter."""
    is_tool = os.path.dirname(os.path.realpath(path)) in _SYSTEM_DIRS or PYTHON.fullmatch(path)
    return not is_tool and read_bytes(path, len(MAGIC)) == MAGIC


def _files_below(directories: list[str]) -> Iterator[str]:
    """Yield the entries below some directories, the nearest first."""
    for directory in directories:
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                        directories.append(entry.path)
                    yield entry.path
        except OSError:
            continue
