"""Parses and formats lists of GPU architectures, and determines which GPUs can run them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

ORIN = 87
_OPTION = re.compile(r"-(gencode|arch|code|-generate-code|-gpu-architecture|-gpu-code)(=|$)")


class GpuArch(NamedTuple):
    """Machine code for one architecture, or with `is_ptx` code that the driver compiles."""

    number: int
    suffix: str = ""  # a: this GPU only; f: its family
    is_ptx: bool = False

    @property
    def name(self) -> str:
        return f"{self.number}{self.suffix}"

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.name}"

    def runs_on(self, gpu: int) -> bool:
        if self.suffix == "a":
            return gpu == self.number
        return gpu >= self.number and ((self.is_ptx and not self.suffix) or gpu // 10 == self.number // 10)


def misses_orin(code: Iterable[GpuArch], gpu: int, cuda: tuple[int, ...]) -> bool:
    """Return whether a GPU is Jetson Orin, and only machine code for desktop GPUs would run on it.

    Orin runs that code from CUDA 13.2 on, according to DEVICE_REQUIREMENT in torch/cuda/__init__.py.
    """
    fitting = [each for each in code if each.runs_on(gpu)] if gpu == ORIN else []
    is_borrowed = bool(fitting) and not any(each.is_ptx or each.number == gpu for each in fitting)
    return is_borrowed and (0,) < cuda < (13, 2) and cuda != (13,)


def from_cmake_list(text: str) -> Iterator[GpuArch]:
    for number, suffix, kind in re.findall(r"\b(\d{2,3})([af]?)(-real|-virtual)?\b", text):
        yield from [GpuArch(int(number), suffix)] if kind != "-virtual" else ()
        yield from [GpuArch(int(number), suffix, is_ptx=True)] if kind != "-real" else ()


def from_torch_list(text: str) -> Iterator[GpuArch]:
    for major, minor, suffix, ptx in re.findall(r"(\d+)\.(\d)([af]?)(\+PTX)?", text):
        yield GpuArch(int(major + minor), suffix)
        yield from [GpuArch(int(major + minor), suffix, is_ptx=True)] if ptx else ()


def from_nvcc_flags(text: str) -> Iterator[GpuArch]:
    """Yield the code that nvcc builds. With -code, -arch only selects the source's features."""
    names_code = re.search(r"(?<![\w-])(-code|--gpu-code)[= ]", text)
    for option, value in re.findall(r"((?<![\w-])-?code|-arch|-gpu-architecture|-gpu-code)[= ]+(\S+)", text):
        for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", value):
            built = [GpuArch(int(number), suffix, kind == "compute")]
            if "arch" in option:  # it also embeds PTX, both with the suffix and without
                built += (GpuArch(int(number), each, is_ptx=True) for each in (suffix, ""))
            yield from () if "arch" in option and names_code else dict.fromkeys(built)


def from_clang_flags(text: str) -> Iterator[GpuArch]:
    """Yield machine code and PTX for each architecture, although some releases of clang omit the PTX."""
    for value in re.findall(r"--(?:cuda-gpu|offload)-arch=(\S+)", text):
        for number, suffix in re.findall(r"sm_(\d+)([af]?)", value):
            yield from (GpuArch(int(number), suffix, is_ptx) for is_ptx in (False, True))


def without_architectures(flags: Sequence[str]) -> list[str]:
    """Return nvcc's flags without those that name an architecture."""
    pairs = zip(("", *flags), flags, strict=False)
    return [flag for before, flag in pairs if not _OPTION.match(flag) and not _OPTION.fullmatch(before)]


def only_architectures(flags: Sequence[str]) -> list[str]:
    """Return only the nvcc flags that name an architecture."""
    pairs = zip(("", *flags), flags, strict=False)
    return [flag for before, flag in pairs if _OPTION.match(flag) or _OPTION.fullmatch(before)]


def one_of_each_generation(numbers: Sequence[int]) -> list[int]:
    """Return the lowest architecture of each generation. Its machine code runs on the whole generation."""
    return sorted({number // 10: number for number in sorted(numbers, reverse=True)}.values())


def covering(numbers: Iterable[int]) -> tuple[GpuArch, ...]:
    """Return machine code for each of these GPUs, and PTX for any newer one."""
    ordered = sorted(numbers)
    return *map(GpuArch, ordered), *(GpuArch(number, is_ptx=True) for number in ordered[-1:])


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
