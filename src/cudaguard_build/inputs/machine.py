"""The machine as a build that has not begun would find it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from ..edits import FLAG_VARIABLES
from ..errors import CannotCheck, InputError
from ..host import Host
from ..report import ToolkitRow
from ..system.known_good_gcc import is_known_to_compile
from ..system.toolkit import Toolkit, ask_nvcc, find_nvcc, toolkit_around, toolkit_at
from ..system.versions import dotted
from .model import Scene
from .nvcc_from_env import for_cmake
from .reference_build import cmake_version, default_compiler, typical_targets


class Machine:
    """Runs only the nvcc that a build would run; the others are described from their files."""

    def __init__(self, host: Host, nvcc: str | None = None) -> None:
        if nvcc and not host.which(nvcc):
            raise InputError(f"{nvcc} does not exist or cannot be run")
        self.host = host.changed({"CUDACXX": nvcc}) if nvcc else host
        self._is_named = bool(nvcc)
        self._sightings = find_nvcc(self.host)
        self._cmake = cache(partial(cmake_version, host))
        self._is_known_to_compile = cache(partial(is_known_to_compile, host=host))
        self.toolkits = tuple(toolkit_around(sighting.nvcc) for sighting in self._sightings)

    def compiler(self, host: Host | None = None) -> Toolkit | None:
        host = host or self.host
        used = next((sighting.nvcc for sighting in find_nvcc(host) if sighting.usable), None)
        return (
            ask_nvcc(host, used, host.env.get("CUDAHOSTCXX") or None)
            if used and "clang" not in used.rpartition("/")[2]
            else None
        )

    def insist_on_an_answer(self) -> None:
        """To a user who asks about the toolkit, an nvcc that hangs or prints nonsense is bad input."""
        try:
            self.compiler()
        except CannotCheck as reason:
            raise InputError(str(reason)) from None

    def typical_build(self, host: Host, *, trial: Literal["always", "in doubt", "never"]) -> Scene:
        """With no targets where the toolkit or the C++ compiler is missing: other checks tell of that."""
        compiler = self.compiler(host)
        setup = for_cmake(host, compiler.nvcc if compiler else None, compiles=trial != "never")
        if trial == "in doubt" and compiler and not (setup.flags or setup.host_compiler):
            setup = replace(setup, compiles=not self._is_known_to_compile(compiler))
        scene = Scene(
            host, compiler=compiler, toolkits=tuple(filter(None, [compiler, *self.toolkits])), setup=setup
        )
        if not compiler or setup.nvcc != compiler.nvcc:
            return scene
        libraries = toolkit_at(setup.root) if setup.root else compiler
        try:
            targets = typical_targets(
                host,
                nvcc=compiler,
                libraries=libraries if libraries.version else compiler,
                compiler=default_compiler(host),
                flags=dict.fromkeys(FLAG_VARIABLES, host.env.get("LDFLAGS", "")),
                cmake=self._cmake(),
            )
        except CannotCheck as reason:
            return replace(scene, unplanned=str(reason))
        return replace(scene, targets=targets)

    def toolkit_rows(self) -> Iterator[ToolkitRow]:
        compiler = self.compiler()
        for sighting, described in zip(self._sightings, self.toolkits, strict=True):
            toolkit = compiler if compiler and compiler.nvcc == sighting.nvcc else described
            found_by = "--nvcc" if self._is_named and sighting.found_by == "CUDACXX" else sighting.found_by
            yield ToolkitRow(
                sighting.nvcc, toolkit.root, dotted(toolkit.version), found_by, toolkit is compiler
            )
