"""Versions of CUDA components, from the files around them. The strings inside a library are unreliable."""

import os
import re

from .. import catalog
from .file_owners import owner_of
from .machine import Machine

Version = tuple[int, ...]
RUNTIME_HEADER = catalog.HEADERS["cudart"]


def dotted(version: Version | None) -> str | None:
    return ".".join(map(str, version)) if version else None


def headers_version(machine: Machine, directory: str) -> Version | None:
    text = machine.fs.read_text(os.path.join(directory, RUNTIME_HEADER), 64 << 10)
    match = re.search(r"#define\s+CUDART_VERSION\s+(\d{4,5})\b", text)
    return (int(match[1]) // 1000, int(match[1]) % 1000 // 10) if match else None


def toolkit_version_around(machine: Machine, library: str) -> Version | None:
    """Return the CUDA version of the headers that were installed with a library."""
    return headers_version(machine, _include_dir(machine.fs.resolve(library)))


def library_version(machine: Machine, path: str) -> Version | None:
    return machine.platform.library_version(machine, path)


def version_from_files(machine: Machine, path: str) -> Version | None:
    """Return a library's version from its file name, its wheel or its headers."""
    real = machine.fs.resolve(path)
    in_name = numbers(os.path.basename(real).partition(".so.")[2])
    if catalog.is_driver_library(real):
        return in_name if len(in_name) > 1 and in_name[0] > 1 else None  # libcuda.so.1.1 is not a version
    if len(in_name) > 2:
        return in_name
    beside = _from_wheel(machine, real) or _from_headers(machine, real)
    return beside if beside and (not in_name or beside[0] == in_name[0]) else None


def version_text(machine: Machine, path: str) -> str | None:
    """Return a library's version as NVIDIA writes it. A driver's keeps its zeros, as in 595.45.04."""
    version = library_version(machine, path)
    if version and catalog.is_driver_library(path):
        _, has_suffix, suffix = machine.fs.resolve(path).rpartition(".so.")
        return suffix if has_suffix else f"{version[0]}.{version[1]:02}"
    return dotted(version)


def numbers(text: str) -> Version:
    match = re.match(r"\d+(\.\d+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def _include_dir(library: str) -> str:
    return os.path.join(os.path.dirname(os.path.dirname(library)), "include")


def _from_wheel(machine: Machine, library: str) -> Version | None:
    owner = owner_of(machine, library) if "/nvidia/" in library.replace(os.sep, "/") else None
    return numbers(owner.version) if owner else None


def _from_headers(machine: Machine, library: str) -> Version | None:
    directory = _include_dir(library)
    if catalog.stem(library) == "cudart":
        return headers_version(machine, directory)
    if catalog.stem(library) in ("cublas", "cublasLt"):
        text = machine.fs.read_text(f"{directory}/cublas_api.h", 64 << 10)
        return tuple(map(int, re.findall(r"#define\s+CUBLAS_VER_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text)))
    return None
