"""CUDA toolkits: where they are, and what their nvcc says of them."""

import glob
import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..errors import CannotCheck
from ..native import IS_WINDOWS, native_arch
from .machine import Machine
from .versions import Version, headers_version

_ROOT_VARIABLES = ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX")
ROOT_VARIABLES_OF_MAKEFILES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
_USUAL_ROOTS = ("/usr/local/cuda*", "/opt/cuda*", "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*")


class NotNvcc(CannotCheck):
    """It ran, and is no nvcc: a wrapper script whose toolkit is gone, perhaps."""


@dataclass(frozen=True)
class Toolkit:
    root: str
    nvcc: str
    version: Version | None
    include_dirs: tuple[str, ...]
    library_dirs: tuple[str, ...]  # in the order in which CMake looks
    link_dirs: tuple[str, ...] = ()  # nvcc's own -L, known only where it was asked

    def library(self, name: str) -> str | None:
        stubs = [f"{directory}/stubs" for directory in self.library_dirs]
        paths = (os.path.join(directory, name) for directory in (*self.library_dirs, *stubs))
        return next(filter(os.path.exists, paths), None)

    def holds(self, path: str) -> bool:
        own = self.library(os.path.basename(path))
        return own is not None and os.path.realpath(own) == os.path.realpath(path)


@dataclass(frozen=True)
class NvccCandidate:
    nvcc: str
    found_by: str
    usable: bool  # CMake would take it as the compiler, unless it meets another first


def toolkit_at(root: str) -> Toolkit:
    """Describe a toolkit without running anything of it."""
    if IS_WINDOWS:
        from ..platforms.windows import toolkits

        return toolkits.toolkit_at(root)
    arch = native_arch()
    target = [f"{root}/targets/{name}-linux" for name in (arch, "sbsa")]
    includes = _directories([f"{directory}/include" for directory in (root, *target)])
    hpc_sdk = f"{os.path.dirname(os.path.dirname(root))}/math_libs/{os.path.basename(root)}/lib64"
    libraries = [f"{root}/lib64", f"{root}/lib/{arch}-linux-gnu", f"{root}/lib"]
    libraries += [*(f"{directory}/lib" for directory in target), hpc_sdk]
    version = next(filter(None, map(headers_version, includes)), None)
    return Toolkit(root, f"{root}/bin/nvcc", version, includes, _directories(libraries))


def toolkit_around(nvcc: str) -> Toolkit:
    return replace(toolkit_at(os.path.dirname(os.path.dirname(nvcc))), nvcc=nvcc)


def ask_nvcc(machine: Machine, nvcc: str, host_compiler: str | None = None) -> Toolkit:
    """Return nvcc's toolkit from a dry run, which names the real directories even behind a wrapper script."""
    if (nvcc, host_compiler) not in machine.answers:
        machine.answers[nvcc, host_compiler] = _ask(machine, nvcc, host_compiler)
    toolkit: Toolkit = machine.answers[nvcc, host_compiler]
    return toolkit


def _ask(machine: Machine, nvcc: str, host_compiler: str | None) -> Toolkit:
    chosen = ["-ccbin", host_compiler] if host_compiler else []
    # On Windows it would take seconds, as it sets up Visual Studio, and there are no wrappers to see through.
    said = (
        "" if IS_WINDOWS else machine.run([nvcc, *chosen, "--dryrun", "-E", "-x", "cu", "/dev/null"]).stderr
    )
    fields = dict(re.findall(r"^#\$ (\w+)=(.*)$", said, re.MULTILINE))
    release = re.search(r"__CUDACC_VER_MAJOR__=(\d+) -D__CUDACC_VER_MINOR__=(\d+)", said)
    # The dry run needs a host compiler; the version does not.
    release = release or re.search(r"release (\d+)\.(\d+)", machine.run([nvcc, "--version"]).stdout)
    if not release:
        raise NotNvcc(f"{nvcc} does not behave like nvcc: it does not report a CUDA version")
    here = machine.absolute(fields["_HERE_"]) if "_HERE_" in fields else os.path.dirname(nvcc)
    toolkit = toolkit_at(os.path.dirname(os.path.normpath(here)))
    link_dirs = _after("-L", fields.get("LIBRARIES", ""))
    real = [directory for directory in link_dirs if not directory.endswith("/stubs")]
    if toolkit.root.startswith("/usr/lib/"):  # Debian keeps nvcc apart and the libraries with all others
        real += toolkit_at("/usr").library_dirs
    return replace(
        toolkit,
        nvcc=nvcc,
        version=(int(release[1]), int(release[2])),
        include_dirs=_after("-I", fields.get("INCLUDES", "")) or toolkit.include_dirs,
        library_dirs=_directories([*toolkit.library_dirs, *real]),
        link_dirs=link_dirs,
    )


def find_nvcc(machine: Machine) -> list[NvccCandidate]:
    """Return every nvcc in sight, first the one that CMake would take."""
    unique: dict[str, NvccCandidate] = {}
    for candidate in _candidates(machine):
        if os.path.isfile(candidate.nvcc) and os.access(candidate.nvcc, os.X_OK):
            # By directory, because what a link to nvcc can do depends on where it lies.
            unique.setdefault(os.path.realpath(os.path.dirname(candidate.nvcc)), candidate)
    return list(unique.values())


def _candidates(machine: Machine) -> Iterator[NvccCandidate]:
    if IS_WINDOWS:
        from ..platforms.windows import toolkits

        yield from toolkits.candidates(machine)
        return
    named = machine.env.get("CUDACXX", "").strip()
    if found := named and (machine.which(named) or machine.which(named.split()[0])):
        yield NvccCandidate(found, "CUDACXX", usable=True)
    for directory in machine.program_dirs():
        yield NvccCandidate(os.path.join(directory, "nvcc"), "PATH", usable=True)
    for variable in "CUDA_PATH", *_ROOT_VARIABLES:
        if root := machine.env.get(variable):
            yield NvccCandidate(
                machine.absolute(os.path.join(root, "bin/nvcc")), variable, variable == "CUDA_PATH"
            )
    for pattern in _USUAL_ROOTS:
        for root in sorted(glob.glob(glob.escape(machine.system("")) + pattern)):
            yield NvccCandidate(f"{root}/bin/nvcc", "default location", usable=False)
    for nvcc in sorted(glob.glob(glob.escape(machine.data_dir()) + "/cuda-*/bin/nvcc")):
        yield NvccCandidate(nvcc, "link-toolkit", usable=False)
    for prefix in filter(None, (machine.env.get("VIRTUAL_ENV"), machine.env.get("CONDA_PREFIX"), sys.prefix)):
        for nvcc in sorted(glob.glob(glob.escape(prefix) + "/lib/python*/site-packages/nvidia/cu*/bin/nvcc")):
            yield NvccCandidate(nvcc, "pip wheels", usable=False)


def _directories(paths: list[str]) -> tuple[str, ...]:
    unique: dict[str, str] = {}
    for path in filter(os.path.isdir, paths):
        unique.setdefault(os.path.realpath(path), path)
    return tuple(unique.values())


def _after(option: str, text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError:
        return ()
    # Textually, as CMake does with these.
    return tuple(os.path.normpath(word[2:]) for word in words if word.startswith(option))


def is_wheels(toolkit: Toolkit) -> bool:
    """Return whether a toolkit is NVIDIA's pip wheels as shipped, which CMake cannot use without links."""
    is_in_site = os.path.basename(os.path.dirname(toolkit.root)) == "nvidia"
    return is_in_site and not IS_WINDOWS and not toolkit.library("libcudart.so")


def variables_to_call(machine: Machine, nvcc: str, root: str) -> dict[str, str]:
    """Return the environment variables that lead scripts and Makefiles to another nvcc."""
    roots = {name: root for name in ROOT_VARIABLES_OF_MAKEFILES if machine.env.get(name)}
    return {**roots, "PATH": os.pathsep.join([os.path.dirname(nvcc), *machine.entries("PATH")])}
