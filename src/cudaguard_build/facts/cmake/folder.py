"""A CMake build folder and its cache."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ...errors import InputError
from ...host import Host, read_text
from ...records import record

_ENTRY = re.compile(r'^(?:"([^"]*)"|([^#/\n:=][^\n:=]*)):([A-Z]+)=(.*?)[ \t\r]*$', re.MULTILINE)


class Entry(NamedTuple):
    type: str
    value: str


@record(frozen=True)
class BuildFolder:
    path: str
    cache: Mapping[str, Entry]

    def value(self, name: str) -> str:
        value = self.cache[name].value if name in self.cache else ""
        return "" if value.endswith("NOTFOUND") else value

    @property
    def source(self) -> str:
        return self.value("CMAKE_HOME_DIRECTORY")

    @property
    def cmake(self) -> str:
        return self.value("CMAKE_COMMAND")

    @property
    def generator(self) -> str:
        return self.value("CMAKE_GENERATOR")

    @property
    def scratch(self) -> str:
        """Where the module and the rehearsal exchange files. CudaGuard.cmake knows this name too."""
        return f"{self.path}/CMakeFiles/CudaGuard"

    def language_facts(self, version: str, language: str) -> dict[str, str]:
        """What CMake found out about one compiler, without the prefix CMAKE_<language>_."""
        text = read_text(f"{self.path}/CMakeFiles/{version}/CMake{language}Compiler.cmake")
        return dict(re.findall(rf'^\s*set\(CMAKE_{re.escape(language)}_(\w+) "(.*)"\)$', text, re.MULTILINE))


def read_build_folder(host: Host, given: str) -> BuildFolder:
    path = os.path.normpath(host.absolute(given))
    if not os.path.exists(path):
        raise InputError(f"{given} does not exist")
    cache = {
        quoted or plain: Entry(kind, value[1:-1] if re.fullmatch("'.*'", value) else value)
        for quoted, plain, kind, value in _ENTRY.findall(read_text(f"{path}/CMakeCache.txt"))
    }
    folder = BuildFolder(path, cache)
    if not (folder.source and folder.generator and folder.cmake):
        raise InputError(f"{given} is not a CMake build folder: it has no usable CMakeCache.txt")
    configured_at = folder.value("CMAKE_CACHEFILE_DIR") or path
    if os.path.realpath(configured_at) != os.path.realpath(path):
        raise InputError(f"{given} was configured as {configured_at}, and CMake cannot use it elsewhere")
    return BuildFolder(configured_at, cache)
