"""Reads a directory's install scripts: where each file goes, and what becomes of its RUNPATH."""

import os
import re
from collections.abc import Iterable, Iterator

from ... import catalog
from ...inputs.model import Install
from ...local_files import list_dir, read_text

_TEXT = r'("(?:[^"\\]|\\.)*"|\[=*\[.*?\]=*\])'  # newer releases put a value with a $ in brackets
_PREFIX = re.compile(rf"set\(CMAKE_INSTALL_PREFIX {_TEXT}\)")
_INCLUDE = re.compile(r'^\s*include\("(.*/cmake_install\.cmake)"\)', re.MULTILINE)
_INSTALL = re.compile(rf" DESTINATION {_TEXT} TYPE (\w+)[^\"]*FILES((?:\s+{_TEXT})*)(.*)")
_CHANGE = re.compile(rf"OLD_RPATH {_TEXT}\s+NEW_RPATH {_TEXT}")
_OPTION = re.compile(rf"([A-Z_]+)((?:\s+{_TEXT})+)")
_FILTER = re.compile(rf"REGEX {_TEXT}( EXCLUDE)?")


class InstallRules:
    """`prefix` is what the installer will pass with --prefix, in place of the scripts' own."""

    def __init__(self, build_dir: str, prefix: str = "") -> None:
        self._build_dir, self._prefix = build_dir, prefix
        self._copies: dict[str, list[Install]] = {}
        self._dependency_sets: list[tuple[str, dict[str, list[str]]]] = []  # each with its destination
        scripts = [f"{build_dir}/cmake_install.cmake"]
        for script in scripts:
            text = read_text(script)
            scripts += [path for path in _INCLUDE.findall(text) if path not in scripts]
            self._read(text)

    def of(self, file: str) -> list[Install]:
        return self._copies.get(file, [])

    def bundled(self, link_words: Iterable[str]) -> tuple[tuple[str, str], ...]:
        """Return the CUDA libraries that are installed with the project: each destination with its source."""
        copies = [(each.directory, file) for file, installs in self._copies.items() for each in installs]
        linked = [os.path.dirname(word) for word in link_words if self._dependency_sets and word[:1] == "/"]
        for destination, options in self._dependency_sets:
            directories = dict.fromkeys([*linked, *options.get("DIRECTORIES", ())])
            files = (file for directory in directories for file in _cuda_libraries(directory))
            copies += [(destination, file) for file in files if _passes_filters(file, options)]
        libraries = ((directory, file) for directory, file in reversed(copies) if _is_cuda_library(file))
        places = {f"{directory}/{os.path.basename(file)}": file for directory, file in libraries}
        return tuple(places.items())

    def _read(self, script: str) -> None:
        before, *sections = script.split("file(INSTALL")
        prefix = _PREFIX.search(before)
        for section in sections:
            if prefix and (install := _INSTALL.match(section)):
                destination, kind, files, _, rest = install.groups()
                root = self._prefix or _value(prefix[1])
                path = _value(destination).replace("${CMAKE_INSTALL_PREFIX}", root)
                directory = os.path.normpath(os.path.join(self._build_dir, path))
                if "_CMAKE_TMP_dep" in rest:
                    call = before.rpartition("file(GET_RUNTIME_DEPENDENCIES")[2].partition("\n    )")[0]
                    options = {name: _values(texts) for name, texts, _ in _OPTION.findall(call)}
                    self._dependency_sets.append((directory, options))
                elif kind == "DIRECTORY":
                    for source in _values(files):
                        self._add_dir(source, directory, rest)
                else:
                    change = _CHANGE.search(section)
                    old, new = map(_value, change.groups()) if change else ("", "")
                    for source in _values(files):
                        self._copies.setdefault(source, []).append(Install(directory, old, new))
            before = section

    def _add_dir(self, source: str, destination: str, options: str) -> None:
        """Record the CUDA libraries in a directory that is installed."""
        filters = [(_value(pattern), bool(excludes)) for pattern, excludes in _FILTER.findall(options)]
        install = Install(os.path.normpath(f"{destination}/{os.path.basename(source)}"))
        for file in _cuda_libraries(source):
            matches = [excludes for pattern, excludes in filters if _matches([pattern], file)]
            if not any(matches) and (matches or "FILES_MATCHING" not in options):
                self._copies.setdefault(file, []).append(install)


def _is_cuda_library(file: str) -> bool:
    return ".so" in os.path.basename(file) and catalog.is_cuda_library(file)


def _cuda_libraries(directory: str) -> Iterator[str]:
    files = (os.path.join(directory, name) for name in list_dir(directory))
    return (file for file in files if _is_cuda_library(file) and not catalog.is_driver_library(file))


def _passes_filters(file: str, options: dict[str, list[str]]) -> bool:
    """Return whether a library passes the filters of file(GET_RUNTIME_DEPENDENCIES)."""
    return all(
        _matches(options.get(f"{when}_INCLUDE_REGEXES", []), text)
        or not _matches(options.get(f"{when}_EXCLUDE_REGEXES", []), text)
        for when, text in (("PRE", os.path.basename(file)), ("POST", file))
    )


def _matches(patterns: list[str], text: str) -> bool:
    try:
        return any(re.search(pattern, text) for pattern in patterns)
    except re.error:  # CMake's dialect is a little more lenient
        return False


def _values(texts: str) -> list[str]:
    return [_value(text) for text in re.findall(_TEXT, texts)]


def _value(text: str) -> str:
    if text.startswith("["):
        return re.sub(r"^\[=*\[|\]=*\]$", "", text)
    return re.sub(r"\\(.)", r"\1", text[1:-1])
