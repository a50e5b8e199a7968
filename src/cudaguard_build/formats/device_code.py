"""The GPU code in a file's .nv_fatbin section. The layout is undocumented; it holds for CUDA 11 to 13.

Only the headers are read, and not through a mapping: torch's section is some 800 MB.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..architectures import GpuArch
from ..native import read_at
from .elf.binary import Binary
from .elf.read import DAMAGE, MAGIC
from .sections import section

_CONTAINER = struct.Struct("<IHHQ")  # magic, version, header size, size of the entries
# kind, header size, payload size, minor and major version, SM number, flags, size before compression
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ8xQ")
_MAGIC = 0xBA55ED50
_PTX, _CUBIN = 1, 2
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_LARGEST_WITHOUT_KERNEL = 1800  # an empty cubin has up to 1,424 bytes, and one with an empty kernel 2,216
_MAX_ENTRIES, _LONGEST_GAP, _START_OF_CUBIN = 1000, 4096, 4096
_USUAL_SHARE = 0.1


class Entry(NamedTuple):
    arch: GpuArch
    version: tuple[int, int]  # for PTX, the ISA version
    payload: range
    size: int  # before compression


class Unit(NamedTuple):
    """The code of one compiled source, for each of its targets."""

    entries: tuple[Entry, ...]
    size: int

    @property
    def has_kernels(self) -> bool:
        """Whether it is not empty. nvcc adds an empty unit when it links, for the link step's target."""
        sizes = [each.size for each in self.entries if not each.arch.is_ptx]
        return bool(self.entries) and not (sizes and min(sizes) <= _LARGEST_WITHOUT_KERNEL)


def _section(path: str) -> range | None:
    return section(path, b".nv_fatbin")


def has_device_code(binary: Binary) -> bool:
    return not binary.planned and _section(binary.file) is not None


def units(path: str) -> Iterator[Unit]:
    span = _section(path) or range(0)
    with suppress(OSError, *DAMAGE), open(path, "rb", buffering=0) as file:
        descriptor, offset = file.fileno(), span.start
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)  # or the system would read ahead
        while offset + _CONTAINER.size <= span.stop:
            magic, _, header, size = _CONTAINER.unpack(read_at(descriptor, _CONTAINER.size, offset))
            if magic == _MAGIC and header >= _CONTAINER.size:
                entries = _entries(descriptor, offset + header, min(offset + header + size, span.stop))
                yield Unit(tuple(islice(entries, _MAX_ENTRIES)), size)
                offset += header + size
            else:  # padding
                gap = read_at(descriptor, _LONGEST_GAP, offset + 1)
                offset += 1 + gap.index(_MAGIC.to_bytes(4, "little"))


def _entries(descriptor: int, offset: int, end: int) -> Iterator[Entry]:
    while offset + _ENTRY.size <= end:
        data = read_at(descriptor, _ENTRY.size, offset)
        kind, header, size, minor, major, number, flags, whole = _ENTRY.unpack(data)
        start = offset + max(header, _ENTRY.size)
        if kind in (_PTX, _CUBIN):
            arch = GpuArch(number, "".join(x for bit, x in _SUFFIXES.items() if flags & bit), kind == _PTX)
            yield Entry(arch, (major, minor), range(start, start + size), whole or size)
        offset = start + size


def code_for(path: str, gpu: int) -> Entry | None:
    """Return the code in a file that a GPU would run: machine code if possible, and otherwise PTX.

    A library often builds a few sources for extra targets, so over a tenth of its code must suit the GPU.
    """
    length = len(_section(path) or ())
    shares, samples, total = {False: 0, True: 0}, dict[bool, Entry](), 0
    for unit in (each for each in units(path) if each.has_kernels):
        total += unit.size
        if fitting := [each for each in unit.entries if each.arch.runs_on(gpu)]:
            best = min(fitting, key=lambda each: each.arch.is_ptx)
            shares[best.arch.is_ptx] += unit.size
            samples.setdefault(best.arch.is_ptx, best)
        if shares[False] > _USUAL_SHARE * length:
            return samples[False]
    return next((samples[is_ptx] for is_ptx in (False, True) if shares[is_ptx] > _USUAL_SHARE * total), None)


def has_any_code_for(path: str, gpu: int) -> bool:
    """Return whether any kernel in a file runs on a GPU, however small a part of it that is."""
    return any(each.arch.runs_on(gpu) for unit in units(path) if unit.has_kernels for each in unit.entries)


def usual_architectures(path: str) -> list[GpuArch]:
    """Return the targets that a tenth or more of a file's code has."""
    shares: dict[GpuArch, int] = {}
    compiled = [each for each in units(path) if each.has_kernels]
    for unit in compiled:
        for arch in {each.arch for each in unit.entries}:
            shares[arch] = shares.get(arch, 0) + unit.size
    total = sum(each.size for each in compiled)
    return sorted(arch for arch, size in shares.items() if size > _USUAL_SHARE * total)


def compiler_release(path: str) -> tuple[int, ...]:
    """Return the CUDA release that compiled a file's first sources, or its major, or nothing."""
    entries = [entry for unit in islice(units(path), 8) for entry in unit.entries]
    with suppress(OSError), open(path, "rb") as file:
        for entry in (each for each in entries if not each.arch.is_ptx and each.size == len(each.payload)):
            cubin = read_at(file.fileno(), min(entry.size, _START_OF_CUBIN), entry.payload.start)
            if named := re.search(rb"release (\d+)\.(\d+)", cubin):
                return int(named[1]), int(named[2])
            # Up to CUDA 12, the ELF header's version is the release: 124 for 12.4.
            if cubin.startswith(MAGIC) and (number := int.from_bytes(cubin[20:24], "little")) >= 100:
                return divmod(number, 10)
    return max((release_of_ptx(each)[:1] for each in entries if each.arch.is_ptx), default=())


def release_of_ptx(entry: Entry) -> tuple[int, int]:
    """Return the first CUDA release with this version of PTX. 12.6 kept 12.5's, so 8.7 came with 12.8."""
    major, minor = entry.version
    return major + 4, minor + (major == 8 and minor > 5)
