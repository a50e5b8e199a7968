"""Finds CUDA toolkits, and asks nvcc for their layout and version."""

import os
import re
import shlex
from dataclasses import replace

from ..errors import CannotCheck
from .machine import Machine
from .toolkit import NvccCandidate, Toolkit, existing_dirs

ROOT_VARIABLES_OF_MAKEFILES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")


class NotNvcc(CannotCheck):
    """The program ran but is not nvcc. It may be a wrapper script whose toolkit is gone."""


def toolkit_at(machine: Machine, root: str) -> Toolkit:
    """Describe a toolkit without running any of its tools."""
    return machine.platform.toolkit_at(machine, root)


def toolkit_around(machine: Machine, nvcc: str) -> Toolkit:
    return replace(toolkit_at(machine, os.path.dirname(os.path.dirname(nvcc))), nvcc=nvcc)


def ask_nvcc(machine: Machine, nvcc: str, host_compiler: str | None = None) -> Toolkit:
    """Return nvcc's toolkit from a dry run, which names the real directories even behind a wrapper script."""
    if machine.fs.is_pending(nvcc):
        return toolkit_around(machine, nvcc)
    if (nvcc, host_compiler) not in machine.answers:
        machine.answers[nvcc, host_compiler] = _ask(machine, nvcc, host_compiler)
    toolkit: Toolkit = machine.answers[nvcc, host_compiler]
    return replace(toolkit, fs=machine.fs)


def _ask(machine: Machine, nvcc: str, host_compiler: str | None) -> Toolkit:
    chosen = ["-ccbin", host_compiler] if host_compiler else []
    # On Windows it would take seconds, as it sets up Visual Studio, and there are no wrappers to see through.
    dry_run = [nvcc, *chosen, "--dryrun", "-E", "-x", "cu", "/dev/null"]
    stderr = machine.run(dry_run).stderr if machine.platform.models_builds else ""
    fields = dict(re.findall(r"^#\$ (\w+)=(.*)$", stderr, re.MULTILINE))
    release = re.search(r"__CUDACC_VER_MAJOR__=(\d+) -D__CUDACC_VER_MINOR__=(\d+)", stderr)
    # The dry run needs a host compiler; the version does not.
    release = release or re.search(r"release (\d+)\.(\d+)", machine.run([nvcc, "--version"]).stdout)
    if not release:
        raise NotNvcc(f"{nvcc} does not behave like nvcc: it does not report a CUDA version")
    here = machine.absolute(fields["_HERE_"]) if "_HERE_" in fields else os.path.dirname(nvcc)
    toolkit = toolkit_at(machine, os.path.dirname(os.path.normpath(here)))
    link_dirs = _after("-L", fields.get("LIBRARIES", ""))
    real = [directory for directory in link_dirs if not directory.endswith("/stubs")]
    if toolkit.root.startswith("/usr/lib/"):  # Debian puts nvcc there, and the libraries in /usr
        real += toolkit_at(machine, "/usr").library_dirs
    return replace(
        toolkit,
        nvcc=nvcc,
        version=(int(release[1]), int(release[2])),
        include_dirs=_after("-I", fields.get("INCLUDES", "")) or toolkit.include_dirs,
        library_dirs=existing_dirs(machine.fs, [*toolkit.library_dirs, *real]),
        link_dirs=link_dirs,
    )


def find_nvcc(machine: Machine) -> list[NvccCandidate]:
    """Return every nvcc that can be found, first the one that CMake would take."""
    unique: dict[str, NvccCandidate] = {}
    for candidate in machine.platform.nvcc_candidates(machine):
        if machine.fs.is_executable(candidate.nvcc):
            # By directory, because what a link to nvcc can do depends on where the link is.
            unique.setdefault(machine.fs.resolve(os.path.dirname(candidate.nvcc)), candidate)
    return list(unique.values())


def _after(option: str, text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError:
        return ()
    # Normalized without resolving symlinks, as CMake does.
    return tuple(os.path.normpath(word[2:]) for word in words if word.startswith(option))


def is_wheels(toolkit: Toolkit) -> bool:
    """Return whether a toolkit is NVIDIA's pip wheels as shipped, which CMake cannot use without links."""
    is_in_site = os.path.basename(os.path.dirname(toolkit.root)) == "nvidia"
    return is_in_site and not toolkit.nvcc.endswith(".exe") and not toolkit.library("libcudart.so")


def variables_to_call(machine: Machine, nvcc: str, root: str) -> dict[str, str]:
    """Return the environment variables that point scripts and Makefiles to another nvcc."""
    roots = {name: root for name in ROOT_VARIABLES_OF_MAKEFILES if machine.env.get(name)}
    return {
        **roots,
        "PATH": machine.platform.path_separator.join([os.path.dirname(nvcc), *machine.entries("PATH")]),
    }
