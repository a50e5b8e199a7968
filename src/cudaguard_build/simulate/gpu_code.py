"""The built files and packages that have GPU code, and which of that code a GPU would run."""

from collections.abc import Iterator
from typing import NamedTuple

from .. import catalog
from ..architectures import GpuArch
from ..formats.device_code import Entry, code_for, has_any_code_for, units, usual_architectures
from ..formats.elf.binary import Binary
from .result import Simulation


class GpuCode(NamedTuple):
    """A file, wheel or package. It runs on a GPU if any of its files does: the rest may be for others."""

    name: str
    paths: tuple[str, ...]
    major: int | None
    is_package: bool = False
    file: Binary | None = None  # where it is a single file

    def entry_for(self, gpu: int) -> Entry | None:
        """Return the machine code that fits a GPU, or else the PTX."""
        ptx = None
        for entry in filter(None, (code_for(path, gpu) for path in self.paths)):
            if not entry.arch.is_ptx:
                return entry
            ptx = ptx or entry
        return ptx

    def runs_on(self, gpu: int) -> bool:
        """Return whether it runs on a GPU. Without code of its own, that depends on its CUDA major."""
        return bool(self.entry_for(gpu)) if self.paths else catalog.supports(self.major or 0, gpu)

    def has_any_code_for(self, gpu: int) -> bool:
        return any(has_any_code_for(path, gpu) for path in self.paths)

    @property
    def architectures(self) -> list[GpuArch]:
        return sorted({arch for path in self.paths for arch in usual_architectures(path)})


def gpu_code(simulation: Simulation) -> Iterator[GpuCode]:
    """Yield each package and wheel, and each other file that is loaded, except CUDA's own libraries."""
    majors, imports = dict(simulation.majors()), simulation.imports
    by_package: dict[str, list[Binary]] = {}
    files: dict[object, Binary] = {}
    for outcome in simulation.outcomes:
        if outcome.stage == "load" and not (outcome.optional or outcome.is_for_another_torch):
            resolution = outcome.resolution
            own = [resolution.root, *(x.found for x in resolution.searches if x.found and not x.earlier)]
            if outcome.package:
                by_package.setdefault(outcome.package, []).extend(own)
            else:
                files.update((each.identity, each) for each in own if not each.planned)
    for name, binaries in by_package.items():
        # The few kernels of torch's small libraries support more GPUs than torch as a whole.
        main = [each for each in binaries if each.title in ("libtorch_cuda.so", "torch_cuda.dll")]
        if (paths := _with_kernels(main or binaries)) or (imports and name in majors):
            yield GpuCode(name, paths, majors.get(name), is_package=True)
    for wheel in simulation.named.wheels:
        members = [x for _, source in wheel.files if isinstance(x := simulation.disk.read(source), Binary)]
        if paths := _with_kernels(members):
            yield GpuCode(wheel.name, paths, majors.get(wheel.name))
    for binary in files.values():
        if paths := _with_kernels([binary]):
            yield GpuCode(binary.title, paths, next(iter(simulation.release_of(binary)), None), file=binary)


def _with_kernels(binaries: list[Binary]) -> tuple[str, ...]:
    own = (x for x in binaries if not x.planned and not catalog.is_cuda_library(x.soname or x.title))
    paths = {each.identity: each.file for each in own}.values()
    return tuple(path for path in paths if any(unit.has_kernels for unit in units(path)))
