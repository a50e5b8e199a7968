"""The binaries that a build will write, each planned from its link line."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from .. import catalog
from ..formats.elf.binary import Binary
from ..inputs.model import CheckInput, Target
from ..machine.files import Disk, Files
from ..platforms.linux.link import Linked, link
from ..platforms.linux.link_inputs import InputFinder, Resolved
from ..platforms.linux.link_line import LinkLine
from ..platforms.linux.linker import Linker
from ..platforms.linux.linker_query import LinkerQuery


@dataclass(frozen=True)
class PlannedTarget:
    target: Target
    linker: Linker
    line: LinkLine
    linked: Linked
    below: frozenset[str]  # every library that its link line brings along, however deep
    has_cuda: bool
    doubt: str | None

    @property
    def binary(self) -> Binary:
        return self.linked.resolution.root

    def installed(self) -> Binary:
        if not (install := self.target.install):
            return self.binary
        path = os.path.join(install.directory, os.path.basename(self.binary.path))
        binary = replace(self.binary, path=path)
        if not install.old_rpath:
            return binary
        before, found, after = ":".join(self.line.rpath).rpartition(install.old_rpath)
        entries = f"{before}{install.new_rpath}{after}" if found else after
        search_path = ":".join(filter(None, entries.split(":"))) or None
        return replace(binary, rpath=search_path) if binary.rpath else replace(binary, runpath=search_path)


class Plan:
    """Simulates the link of each target, in order.

    With `uses_inherited`, code is assumed to call every library on its link line, not only its own.
    """

    def __init__(
        self, check_input: CheckInput, linker_query: LinkerQuery, disk: Disk, *, uses_inherited: bool
    ) -> None:
        self.files = Files(disk)
        self.targets: dict[str, PlannedTarget] = {}
        finder_for = cache(lambda ld, cwd: InputFinder(ld, replace(check_input.machine, cwd=cwd), self.files))
        for target in check_input.build.targets:
            shared = () if target.kind == "program" else ("-shared",)
            arguments = (*shared, *target.flags, *target.libraries)
            linker, line = linker_query.link_command(target.compiler, arguments, target.directory)
            output = Binary(
                target.path, linker.arch, soname=target.soname, target=target.name, alike=target.alike
            )
            output = replace(output, version_needs=dict(target.versions))
            uses = list if uses_inherited and target.calls is None else partial(self._own, target)
            linked = link(output, line, finder_for(linker, target.directory), uses)
            self.files.plan(linked.resolution.root)
            below = frozenset(found.name for found in linked.inputs) | self._brought_by(linked.inputs)
            has_cuda = (
                any(sources.language == "CUDA" for sources in target.sources)
                or any(map(catalog.is_cuda_library, below))
                or any(each.has_cuda for each in self._planned_among(linked.inputs))
            )
            doubt = check_input.doubt or _doubt(target, linker)
            self.targets[target.path] = PlannedTarget(target, linker, line, linked, below, has_cuda, doubt)

    def with_cuda(self) -> list[PlannedTarget]:
        return [planned for planned in self.targets.values() if planned.has_cuda]

    def _planned_among(self, inputs: list[Resolved]) -> Iterator[PlannedTarget]:
        return (self.targets[each.library.path] for each in inputs if each.library and each.library.planned)

    def _brought_by(self, inputs: list[Resolved]) -> frozenset[str]:
        needed = (each.library.needed for each in inputs if each.library)
        return frozenset().union(*needed, *(each.below for each in self._planned_among(inputs)))

    def _own(self, target: Target, inputs: list[Resolved]) -> list[Resolved]:
        """Return the inputs that a target's code calls: all but those that it only inherits."""
        if target.calls is not None:
            return [found for found in inputs if found.name in target.calls]
        names = {_plain(name) for name in target.names}
        inputs = [each for each in inputs if not each.item.is_spare or catalog.is_cuda_library(each.name)]
        brought = self._brought_by(inputs)
        return [
            found
            for found in inputs
            if found.item.implicit
            or found.name not in brought
            or catalog.stem(found.name).lower() in names
            or (found.library and (found.library.target or "").lower() in names)
        ]


@cache
def _plain(name: str) -> str:
    """Return `cudart` for CUDA::cudart, -lcudart and /path/libcudart.so."""
    name = catalog.stem(re.sub(r"^.*::|^-l:?", "", name))
    return name.lower() if name.endswith("_static") else catalog.library_of_component(name).stem.lower()


def _doubt(target: Target, linker: Linker) -> str | None:
    if linker.wrapped:
        return "the linker is a script, which may add its own search paths"
    return "it is not part of the default build" if target.optional else None
