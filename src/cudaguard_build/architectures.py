"""GPU architectures, as builds name them and as GPUs run them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class GpuArch(NamedTuple):
    """Machine code for one architecture, or with `is_ptx` code that the driver compiles."""

    number: int
    suffix: str = ""  # a: this GPU only; f: its family
    is_ptx: bool = False

    @property
    def name(self) -> str:
        return f"{self.number}{self.suffix}"

    def runs_on(self, gpu: int) -> bool:
        if self.suffix == "a":
            return gpu == self.number
        return gpu >= self.number and ((self.is_ptx and not self.suffix) or gpu // 10 == self.number // 10)


def from_cmake_list(text: str) -> Iterator[GpuArch]:
    for number, suffix, kind in re.findall(r"\b(\d{2,3})([af]?)(-real|-virtual)?\b", text):
        yield from [GpuArch(int(number), suffix)] if kind != "-virtual" else ()
        yield from [GpuArch(int(number), suffix, is_ptx=True)] if kind != "-real" else ()


def from_torch_list(text: str) -> Iterator[GpuArch]:
    for major, minor, suffix, ptx in re.findall(r"(\d+)\.(\d)([af]?)(\+PTX)?", text):
        yield GpuArch(int(major + minor), suffix)
        yield from [GpuArch(int(major + minor), suffix, is_ptx=True)] if ptx else ()


def from_nvcc_flags(text: str) -> Iterator[GpuArch]:
    for option, value in re.findall(r"((?<![\w-])-?code|-arch|-gpu-architecture|-gpu-code)[= ]+(\S+)", text):
        for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", value):
            yield GpuArch(int(number), suffix, kind == "compute")
            yield from [GpuArch(int(number), suffix, is_ptx=True)] if "arch" in option else ()


def as_cmake_list(architectures: Iterable[GpuArch]) -> str:
    kinds: dict[str, set[bool]] = {}
    for arch in architectures:
        kinds.setdefault(arch.name, set()).add(arch.is_ptx)
    return ";".join(
        name + ("" if len(ptx) > 1 else "-virtual" if True in ptx else "-real") for name, ptx in kinds.items()
    )


def as_torch_list(architectures: Iterable[GpuArch]) -> str:
    names = {
        arch.name: f"{arch.number / 10:.1f}{arch.suffix}{'+PTX' * arch.is_ptx}"
        for arch in sorted(architectures)
    }
    return ";".join(names.values())
