"""Turns a reply of CMake's file API into targets."""

import glob
import json
import os
import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import Any

from ...edits import LinkKind
from ...errors import CannotCheck
from ...host import read_bytes
from ..scene import Install, Sources, Target
from .alike import fold_alike
from .declared import Declared
from .folder import BuildFolder
from .install_rules import read_install_rules

CLIENT = "client-cudaguard"
KINDS: dict[str, LinkKind] = {
    "EXECUTABLE": "program",
    "SHARED_LIBRARY": "shared",
    "MODULE_LIBRARY": "module",
}
_ONLY_FOR_NVCC = re.compile(r"--generate-code|-gencode|-arch[= ]|-Xcompiler|-Xlinker=")
_ADDED_BY_THE_CUDA_LINK_RULE = "HOST_IMPLICIT_LINK_DIRECTORIES"


class Codemodel:
    def __init__(self, folder: BuildFolder, declared: Declared) -> None:
        self._folder = folder
        self._declared = declared
        self._reply = f"{folder.path}/.cmake/api/v1/reply"
        indexes = glob.glob(glob.escape(self._reply) + "/index-*.json")
        if not indexes:
            raise CannotCheck("CMake gave no reply to the file-API query")
        index = self._json(max(indexes))
        version = index["cmake"]["version"]["string"]
        self.language = cache(lambda name: folder.language_facts(version, name))
        self._model = self._json(index["reply"][CLIENT]["codemodel-v2"]["jsonFile"])
        self.installs: dict[str, list[Install]] = {}
        self.sources: list[Sources] = []  # of every target, linked or not
        for directory in self._model["configurations"][0]["directories"]:
            script = f"{os.path.join(folder.path, directory['build'])}/cmake_install.cmake"
            for source, install in read_install_rules(script) if directory.get("hasInstallRule") else ():
                self.installs.setdefault(source, []).append(install)

    def targets(self) -> tuple[Target, ...]:
        """Those of every configuration, each after the ones that it links."""
        unique: dict[str, Target] = {}
        for configuration in self._model["configurations"]:
            by_id = {entry["id"]: self._json(entry["jsonFile"]) for entry in configuration["targets"]}
            for data in _dependencies_first(by_id):
                self.sources += _sources(data, {}, frozenset())
                if data["type"] in KINDS and "link" in data:
                    target = self._target(data, by_id)
                    unique.setdefault(target.path, target)
        return fold_alike(tuple(unique.values()))

    def _is_staged(self, install: Install) -> bool:
        return install.folder.startswith(self._folder.value("SKBUILD_PLATLIB_DIR"))

    def _json(self, name: str) -> Any:
        return json.loads(os.fsdecode(read_bytes(os.path.join(self._reply, name), 1 << 30)))

    def _target(self, data: Any, by_id: dict[str, Any]) -> Target:
        name, kind, language = data["name"], KINDS[data["type"]], data["link"]["language"]
        facts = self.language(language)
        top = self._folder.path
        own_folder = os.path.normpath(os.path.join(top, data["paths"]["build"]))
        artifact = os.path.normpath(os.path.join(top, data["artifacts"][0]["path"]))
        path, soname = self._file_and_soname(name, kind, artifact)
        fragments = data["link"].get("commandFragments", [])
        flags = [each["fragment"] for each in fragments if each["role"] == "flags"]
        libraries = self._words([each["fragment"] for each in fragments if each["role"] != "flags"])
        if language == "CUDA" and facts.get("HOST_LINK_LAUNCHER"):
            # The host compiler links. The reply lists nvcc's flags, which it does not get.
            if kind == "program" and flags and _ONLY_FOR_NVCC.search(flags[0]):
                del flags[0]
            libraries += [f"-L{each}" for each in _items(facts.get(_ADDED_BY_THE_CUDA_LINK_RULE))]
        folder = top if "Ninja" in self._folder.generator else own_folder
        libraries = [_from(folder, word) for word in libraries]
        names = self._declared.named_by(name)
        copies = self.installs.get(path, [])
        return Target(
            name=name,
            kind=kind,
            path=path,
            soname=soname,
            language=language,
            compiler=self._compiler(language, data["link"].get("sysroot", {}).get("path")),
            folder=folder,
            flags=tuple(self._words(flags)),
            libraries=tuple(libraries),
            names=names,
            sources=tuple(_sources(data, by_id, names)),
            implicit_folders=_items(facts.get("IMPLICIT_LINK_DIRECTORIES")),
            optional=self._declared.is_excluded_from_all(name),
            # Of several copies, the one deepest in a Python package is the one that gets loaded.
            install=max(
                copies, key=lambda copy: (self._is_staged(copy), copy.folder.count("/")), default=None
            ),
        )

    def _compiler(self, language: str, sysroot: str | None) -> tuple[str, ...]:
        facts = self.language(language)
        if not facts.get("COMPILER"):
            raise CannotCheck(f"CMake has recorded no {language} compiler")
        if launcher := facts.get("HOST_LINK_LAUNCHER"):
            return (launcher,)
        words = [facts["COMPILER"], *facts.get("COMPILER_ARG1", "").split()]
        triple = self._declared.get(f"/{self._folder.source}", f"CMAKE_{language}_COMPILER_TARGET")
        if triple and "Clang" in facts.get("COMPILER_ID", ""):
            words.append(f"--target={triple}")
        return (*words, f"--sysroot={sysroot}") if sysroot else tuple(words)

    def _file_and_soname(self, target: str, kind: LinkKind, artifact: str) -> tuple[str, str | None]:
        """The reply gives the unversioned name, which for a versioned target is only a symlink."""
        version, abi = (self._declared.get(target, key) for key in ("VERSION", "SOVERSION"))
        if kind != "shared":
            return f"{artifact}-{version}" if version and kind == "program" else artifact, None
        if not (version or abi):
            return artifact, os.path.basename(artifact)
        return f"{artifact}.{version or abi}", f"{os.path.basename(artifact)}.{abi or version}"

    def _words(self, fragments: list[str]) -> list[str]:
        """A fragment is written for a shell, and for Ninja or make before it."""
        words = []
        for fragment in fragments:
            if not re.search(r"""['"\\$]""", fragment):
                words += fragment.split()
                continue
            try:
                words += [word.replace("\\$", "$") for word in shlex.split(fragment.replace("$$", "$"))]
            except ValueError as error:
                raise CannotCheck(f"the link flags {fragment!r} cannot be read: {error}") from None
        return words


def _from(folder: str, word: str) -> str:
    """CMake names the project's own libraries by relative paths."""
    is_relative_library = not word.startswith(("-", "/", "@")) and re.search(r"\.(a|so[\d.]*)$", word)
    return os.path.normpath(os.path.join(folder, word)) if is_relative_library else word


def _items(cmake_list: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (cmake_list or "").split(";")))


def _needs(data: Any, by_id: dict[str, Any]) -> list[Any]:
    return [by_id[each["id"]] for each in data.get("dependencies", []) if each["id"] in by_id]


def _dependencies_first(by_id: dict[str, Any]) -> Iterator[Any]:
    """Static libraries may form cycles, so this is no topological sort in the strict sense."""
    seen: set[str] = set()
    stack = [(data, False) for data in reversed(by_id.values())]
    while stack:
        data, expanded = stack.pop()
        if expanded:
            yield data
        elif data["id"] not in seen:
            seen.add(data["id"])
            stack += [(data, True), *((need, False) for need in _needs(data, by_id))]


def _sources(data: Any, by_id: dict[str, Any], names: frozenset[str]) -> Iterator[Sources]:
    """The target's own, and those of the static and object libraries that it takes in."""
    taken_in = [
        need
        for need in _needs(data, by_id)
        if need["type"] == "OBJECT_LIBRARY" or (need["type"] == "STATIC_LIBRARY" and need["name"] in names)
    ]
    for owner in data, *taken_in:
        for group in owner.get("compileGroups", []):
            includes, is_cuda = group.get("includes", []), group["language"] == "CUDA"
            yield Sources(
                language=group["language"],
                folder=owner["paths"]["source"],
                owner=owner["name"] if is_cuda else "",
                flags=" ".join(
                    each["fragment"] for each in group.get("compileCommandFragments", []) if is_cuda
                ),
                includes=tuple(each["path"] for each in includes if not each.get("isSystem")),
                system_includes=tuple(each["path"] for each in includes if each.get("isSystem")),
            )
