"""Versions of CUDA's parts, from the files around them. Strings inside a library mislead."""

import os
import re
from functools import lru_cache

from .. import catalog
from ..formats.elf.binary import Binary
from ..native import IS_WINDOWS
from .file_owners import owner_of
from .machine import read_text

Version = tuple[int, ...]
RUNTIME_HEADER = catalog.HEADERS["cudart"]


def dotted(version: Version | None) -> str | None:
    return ".".join(map(str, version)) if version else None


def headers_version(directory: str) -> Version | None:
    text = read_text(os.path.join(directory, RUNTIME_HEADER), 64 << 10)
    match = re.search(r"#define\s+CUDART_VERSION\s+(\d{4,5})\b", text)
    return (int(match[1]) // 1000, int(match[1]) % 1000 // 10) if match else None


def toolkit_version_around(library: str) -> Version | None:
    """Return the CUDA version of the headers that were installed with a library."""
    return headers_version(_include_dir(os.path.realpath(library)))


def library_version(path: str) -> Version | None:
    """Return the component's own version, which need not be that of its toolkit."""
    if IS_WINDOWS:
        from ..platforms.windows.versions import dll_version

        return dll_version(path)
    real = os.path.realpath(path)
    in_name = numbers(os.path.basename(real).partition(".so.")[2])
    if catalog.is_driver_library(real):
        return in_name if len(in_name) > 1 and in_name[0] > 1 else None  # libcuda.so.1.1 is no version
    if len(in_name) > 2:
        return in_name
    beside = _from_wheel(real) or _from_headers(real)
    return beside if beside and (not in_name or beside[0] == in_name[0]) else None


def version_text(path: str) -> str | None:
    """Return a library's version as NVIDIA writes it. A driver's keeps its zeros, as in 595.45.04."""
    version = library_version(path)
    if version and catalog.is_driver_library(path):
        return f"{version[0]}.{version[1]:02}" if IS_WINDOWS else os.path.realpath(path).rpartition(".so.")[2]
    return dotted(version)


@lru_cache(64)  # every load of a build asks about the same few
def is_stub(library: Binary) -> bool:
    """Return whether a library is a stub: right for linking, and useless when loaded."""
    if IS_WINDOWS or library.planned or not catalog.is_cuda_library(library.soname or library.path):
        return False
    in_stubs = os.path.basename(os.path.dirname(os.path.realpath(library.path))) == "stubs"
    is_hollow = not library.needed and not (library.symbols and library.symbols.references)
    return in_stubs or (is_hollow and catalog.is_driver_library(library.soname or library.path))


def numbers(text: str) -> Version:
    match = re.match(r"\d+(\.\d+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def _include_dir(library: str) -> str:
    return os.path.join(os.path.dirname(os.path.dirname(library)), "include")


def _from_wheel(library: str) -> Version | None:
    owner = owner_of(library) if "/nvidia/" in library else None
    return numbers(owner.version) if owner else None


def _from_headers(library: str) -> Version | None:
    directory = _include_dir(library)
    if catalog.stem(library) == "cudart":
        return headers_version(directory)
    if catalog.stem(library) in ("cublas", "cublasLt"):
        text = read_text(f"{directory}/cublas_api.h", 64 << 10)
        return tuple(map(int, re.findall(r"#define\s+CUBLAS_VER_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text)))
    return None
