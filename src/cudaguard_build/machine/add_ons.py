"""Finds copies of libraries installed outside the toolkit, such as cuDNN, NCCL and the HPC SDK's cuBLAS."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import catalog
from ..formats.cuda import is_stub
from ..formats.cuda_release import add_on_major
from ..formats.elf.binary import Binary
from ..own_command import BUILD_ENVIRONMENT
from .env_modules import available_modules
from .machine import Machine

_ROOT_SUFFIXES = ("ROOT", "ROOT_DIR", "HOME", "DIR", "PATH")


class Copy(NamedTuple):
    include_directory: str
    library: str  # the shared library, under a versioned name where there is no other
    major: int | None  # the CUDA major that it was built for, if that can be read
    module: str = ""  # the environment module that provides it

    def fits(self, major: int | None) -> bool:
        """Return whether it suits a CUDA major. An unknown major suits any other."""
        return not (major and self.major) or major == self.major


def installed_copies(machine: Machine, stem: str, major: int | None, near: Iterable[str] = ()) -> list[Copy]:
    """Return the copies of a library such as `nccl` that have their header, those for `major` first.

    `near` are the directories to look in first, such as the root of the build's toolkit.
    """
    places = [(each, "") for each in (*near, *_usual_places(machine, stem))]
    modules = available_modules(machine, f"{stem}|nvhpc")
    places += [(path, each.name) for each in modules for path in each.directories]
    copies: dict[str, Copy] = {}
    for place, module in dict.fromkeys(places):
        for prefix in _prefixes(machine, place, stem):
            if copy := _copy_in(machine, prefix, stem, major):
                key = machine.fs.resolve(copy.library)
                first = copies.get(key, copy)
                copies[key] = first._replace(module=first.module or module)
    return sorted(copies.values(), key=lambda each: (not each.fits(major), not each.major))


def private_site(machine: Machine, wheel: str) -> str:
    """Return where to install a wheel so that it cannot overwrite the one for another CUDA major."""
    return f"{machine.data_dir()}/wheels/{wheel}"


def _usual_places(machine: Machine, stem: str) -> Iterator[str]:
    names = [*(f"{stem.upper()}_{each}" for each in _ROOT_SUFFIXES), "VIRTUAL_ENV", "CONDA_PREFIX"]
    yield from (machine.absolute(machine.env[name]) for name in names if machine.env.get(name))
    yield from _matches(machine, private_site(machine, ""), "*")
    pythons = (each for each in machine.program_dirs() if machine.fs.exists(f"{each}/python3"))
    prefixes = [*map(os.path.dirname, pythons), f"{machine.cwd}/.venv", sys.prefix]
    yield from (each for each in prefixes if not BUILD_ENVIRONMENT.search(each))
    if home := machine.env.get("HOME"):
        yield f"{home}/.local"
    yield from ("/usr/local", "/usr")
    yield from _matches(machine, "", "usr/local/cuda*")
    yield from _matches(machine, "", "opt/nvidia/hpc_sdk/*/[0-9]*")
    yield from filter(None, [machine.env.get("NVHPC_ROOT")])


def _prefixes(machine: Machine, place: str, stem: str) -> Iterator[str]:
    """Yield the directories at or around a place that may have a library in `lib` and its header."""
    place = os.path.normpath(place)
    if os.path.basename(place) in ("bin", "include", "lib", "lib64"):
        place = os.path.dirname(place)
    yield place
    yield from _matches(machine, place, "targets/*-linux")
    library = catalog.library_of(stem)
    for wheel in (library.wheel if library else "") or stem, "cu[0-9][0-9]":
        for site in "", "lib*/python3*/*-packages/":
            yield from _matches(machine, place, f"{site}nvidia/{wheel}")
    # A toolkit of wheels, linked or not, has the other wheels beside it.
    wheels, found, _ = machine.fs.resolve(f"{place}/bin/nvcc").rpartition("/nvidia/cu")
    if found and library:
        yield f"{wheels}/nvidia/{library.wheel}"
    # The HPC SDK has cuda/X.Y, math_libs/X.Y and comm_libs/X.Y/nccl.
    parent, release = os.path.split(machine.fs.resolve(place))
    in_sdk = os.path.basename(parent) == "cuda"
    sdk = os.path.dirname(parent) if in_sdk else place
    for each in (glob.escape(release), "[0-9]*") if in_sdk else ("[0-9]*",):
        yield from _matches(machine, sdk, f"math_libs/{each}")
        yield from _matches(machine, sdk, f"comm_libs/{each}/{stem}")


def _copy_in(machine: Machine, prefix: str, stem: str, major: int | None) -> Copy | None:
    header, multiarch = catalog.HEADERS.get(stem, f"{stem}.h"), f"{machine.arch}-linux-gnu"
    candidates = f"{prefix}/include", f"{prefix}/include/{multiarch}"
    includes = [each for each in candidates if _matches(machine, each, header)]
    for directory in ("lib", "lib64", f"lib/{multiarch}") if includes else ():
        for path in sorted(_matches(machine, f"{prefix}/{directory}", f"lib{stem}.so*"), key=len):
            binary = machine.platform.read_binary(machine.fs, path)
            if isinstance(binary, Binary) and binary.arch == machine.arch and not is_stub(binary):
                majors = catalog.majors(binary.soname or "")
                own = major if major in majors else max(majors, default=None)
                return Copy(includes[0], path, own or add_on_major(machine.fs, binary))
    return None


def _matches(machine: Machine, directory: str, pattern: str) -> list[str]:
    """Return the paths below a directory that match, the last name first, as that is usually the newest."""
    return machine.fs.glob(directory.rstrip("/"), pattern)[::-1]
