"""Asks nvcc which GPU code its flags make it build."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ..architectures import GpuArch, from_nvcc_flags, only_architectures
from ..errors import CannotCheck
from .compiler_variables import NVCC_FLAG_VARIABLES
from .machine import Machine

# What a dry run hands to fatbinary. Older releases name a profile.
_IMAGE = re.compile(r"--image3=kind=(elf|ptx|nvvm),sm=(\d+)([af]?)|--image=profile=(sm|compute)_(\d+)([af]?)")


def built_architectures(
    machine: Machine, nvcc: str, host_compiler: str | None, flags: Sequence[str]
) -> list[GpuArch]:
    """Return the code that nvcc would build. If it rejects the flags, return what they ask for."""
    chosen = only_architectures(flags)
    key = nvcc, "architectures", *chosen, *map(machine.env.get, NVCC_FLAG_VARIABLES)
    # `native` is whatever GPU is here. On Windows a dry run takes seconds.
    if key not in machine.answers and machine.platform.models_builds and "native" not in " ".join(chosen):
        compiler = ["-ccbin", host_compiler] if host_compiler else []
        with suppress(CannotCheck):
            stderr = machine.run([nvcc, *compiler, *chosen, "--dryrun", "-c", "-x", "cu", "/dev/null"]).stderr
            images = ([each for each in image if each] for image in _IMAGE.findall(stderr))
            machine.answers[key] = [
                GpuArch(int(number), "".join(suffix), kind in ("ptx", "compute"))
                for kind, number, *suffix in images
            ]
    return machine.answers.get(key) or list(from_nvcc_flags(" ".join(chosen)))
