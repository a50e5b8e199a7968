"""Downloads the packages of a CUDA release."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ... import catalog
from ...checks.helpers.install_command import STANDARD_FILES, package_for
from ...errors import InputError
from ...machine.machine import Machine
from ...machine.versions import Version, dotted
from .installers import install_from_conda_forge, install_wheels, pip_of, say

_FIRST_WITH_AN_NVCC_WHEEL = (13, 0)
_COMPILER_WHEELS = ("nvcc", "crt", "nvvm", "culibos", "nvml")
_COMPILER_PACKAGES = ("cuda-nvcc-impl", "cuda-driver-dev", "cuda-nvml-dev")
_DISPENSABLE = "cuda-nvtx-dev"


def download(machine: Machine, directory: Path, release: Version, components: Sequence[str]) -> Path:
    """Install a release into a new directory, with more `components` than usual, and return its nvcc."""
    files = [*STANDARD_FILES, *map(catalog.file_of_component, components)]
    # A release that is newer than the catalog is assumed to keep the names.
    as_known = min(release, (catalog.NEWEST_KNOWN_MAJOR, 99))
    extras = [package_for(file, "pip", as_known) for file in files]
    if release >= _FIRST_WITH_AN_NVCC_WHEEL and all(extras) and pip_of(machine):
        say("downloading NVIDIA's wheels")
        wanted = ",".join(dict.fromkeys([*_COMPILER_WHEELS, *extras]))
        install_wheels(machine, directory, [f"cuda-toolkit[{wanted}]=={dotted(release)}.*"])
        return directory / f"nvidia/cu{release[0]}/bin/nvcc"
    names = {file: package_for(file, "conda", as_known) for file in files}
    if unknown := [file for file, name in names.items() if not name]:
        raise InputError(f"no known package of CUDA {dotted(release)} has {', '.join(unknown)}")
    say("downloading the packages from conda-forge")
    specifications = [f"cuda-version={dotted(release)}", *_COMPILER_PACKAGES, *dict.fromkeys(names.values())]
    try:
        return install_from_conda_forge(machine, directory, specifications) / "bin/nvcc"
    except InputError:
        say(f"trying again without {_DISPENSABLE}, which a channel or its mirror may lack for this release")
        shutil.rmtree(directory, ignore_errors=True)
        specifications.remove(_DISPENSABLE)
        return install_from_conda_forge(machine, directory, specifications) / "bin/nvcc"
