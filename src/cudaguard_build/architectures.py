"""GPU architectures, as builds name them and as GPUs run them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Code(NamedTuple):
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


def from_cmake_list(text: str) -> Iterator[Code]:
    for number, suffix, kind in re.findall(r"\b(\d{2,3})([af]?)(-real|-virtual)?\b", text):
        yield from [Code(int(number), suffix)] if kind != "-virtual" else ()
        yield from [Code(int(number), suffix, is_ptx=True)] if kind != "-real" else ()


def from_torch_list(text: str) -> Iterator[Code]:
    for major, minor, suffix, ptx in re.findall(r"(\d+)\.(\d)([af]?)(\+PTX)?", text):
        yield Code(int(major + minor), suffix)
        yield from [Code(int(major + minor), suffix, is_ptx=True)] if ptx else ()


def from_nvcc_flags(text: str) -> Iterator[Code]:
    for option, value in re.findall(r"((?<![\w-])-?code|-arch|-gpu-architecture|-gpu-code)[= ]+(\S+)", text):
        for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", value):
            yield Code(int(number), suffix, kind == "compute")
            yield from [Code(int(number), suffix, is_ptx=True)] if "arch" in option else ()


def as_cmake_list(codes: Iterable[Code]) -> str:
    kinds: dict[str, set[bool]] = {}
    for code in codes:
        kinds.setdefault(code.name, set()).add(code.is_ptx)
    return ";".join(
        name + ("" if len(ptx) > 1 else "-virtual" if True in ptx else "-real") for name, ptx in kinds.items()
    )


def as_torch_list(codes: Iterable[Code]) -> str:
    names = {
        code.name: f"{code.number / 10:.1f}{code.suffix}{'+PTX' * code.is_ptx}" for code in sorted(codes)
    }
    return ";".join(names.values())
