"""The machine as a build that has not begun would find it."""

from collections.abc import Iterator
from functools import cache

from .. import catalog
from ..errors import CannotCheck, InputError
from ..host import Host
from ..report import LibraryRow, ToolkitRow
from .cmake.project import FLAG_VARIABLES
from .scene import Scene
from .survey import Surveyor
from .toolkit import Sighting, Toolkit, ask_nvcc, find_nvcc, toolkit_around, toolkit_at
from .typical import cmake_version, default_compiler, typical_targets
from .versions import dotted, is_stub, version_text


class Machine:
    """Runs only the nvcc that a build would run; the others are described from their files."""

    def __init__(self, host: Host, nvcc: str | None = None) -> None:
        self._host = host
        self._sightings = find_nvcc(host.changed({"CUDACXX": nvcc}) if nvcc else host)
        if nvcc and not host.which(nvcc):
            raise InputError(f"{nvcc} does not exist or cannot be run")
        if nvcc:
            self._sightings[0] = Sighting(self._sightings[0].nvcc, "--nvcc", usable=True)
        self._used = next((sighting for sighting in self._sightings if sighting.usable), None)
        self._cmake = cache(lambda: cmake_version(host))
        self._answer: Toolkit | None = None

    def compiler(self) -> Toolkit | None:
        if self._used and not self._answer:
            try:
                self._answer = ask_nvcc(self._host, self._used.nvcc, self._host.env.get("CUDAHOSTCXX"))
            except CannotCheck as error:
                raise InputError(str(error)) from None
        return self._answer

    def toolkits(self, *, may_run: bool = True) -> tuple[Toolkit, ...]:
        compiler = self.compiler() if may_run else self._answer
        return tuple(
            compiler if compiler and sighting is self._used else toolkit_around(sighting.nvcc)
            for sighting in self._sightings
        )

    def typical_build(self, host: Host) -> Scene:
        compiler, toolkits = self.compiler(), self.toolkits()
        if not compiler:
            return Scene(host, toolkits=toolkits)
        root = host.env.get("CUDAToolkit_ROOT")
        libraries = toolkit_at(host.absolute(root)) if root else compiler
        targets = typical_targets(
            host,
            nvcc=compiler,
            libraries=libraries if libraries.version else compiler,
            compiler=default_compiler(host),
            flags=dict.fromkeys(FLAG_VARIABLES, host.env.get("LDFLAGS", "")),
            cmake=self._cmake(),
        )
        return Scene(host, targets, compiler=compiler, toolkits=toolkits)

    def toolkit_rows(self) -> Iterator[ToolkitRow]:
        for sighting, toolkit in zip(self._sightings, self.toolkits(), strict=True):
            version = dotted(toolkit.version)
            yield ToolkitRow(sighting.nvcc, toolkit.root, version, sighting.found_by, sighting is self._used)

    def library_rows(self, surveyor: Surveyor) -> Iterator[LibraryRow]:
        """For the major of the toolkit in use, or with no toolkit for each major that the loader finds."""
        compiler = self.compiler()
        majors = compiler.version[:1] if compiler and compiler.version else (13, 12, 11)
        for stem in "cudart", "cublas", "cuda":
            sonames = [catalog.soname(stem, major) or f"lib{stem}.so.{major}" for major in majors]
            names = ["libcuda.so.1"] if stem == "cuda" else sonames
            searches = [surveyor.find(self._host, name) for name in names]
            for search in searches:
                if found := search.found:
                    version = "stub" if is_stub(found) else version_text(found.path)
                    yield LibraryRow(search.name, found.path, version, search.rule)
            if not any(search.found for search in searches):
                yield LibraryRow(names[0] if len(names) == 1 else f"lib{stem}", None, None, None)
