"""Resolves each install that the planner can choose with the real uv. Run by name, as it takes minutes.

PyTorch's own indexes are asked only with TORCH_INDEXES=1. Without that, the same versions are resolved on
PyPI. That checks the pins and the Python versions, but not that the index has the wheels.
"""

import os
import subprocess
import sys

import pytest
from support import parts

from cudaguard_build.machine.versions import dotted
from cudaguard_build.torch_family.planner import Target, companion, cuda_torches
from cudaguard_build.torch_family.releases import COMPANIONS, all_builds

TORCHES = [each for each in all_builds() if each.name == "torch"]
# uv cannot resolve for a free-threaded Python that is not installed.
TARGETS = sorted({(x.platform, python) for x in TORCHES for python in x.pythons if not python.endswith("t")})


def choices(target, torch):
    """Yield the planner's first choice for each companion together, and then each other choice alone."""
    first = [each for name in COMPANIONS if (each := companion(target, name, torch))]
    yield [torch, *first]
    for name, version in dict.fromkeys((x.name, x.version) for x in all_builds() if x.name in COMPANIONS):
        if (other := companion(target, name, torch, version.__eq__)) and other not in first:
            yield [torch, other]


def error_of(target, glibc, pins, *options):
    system, arch = target.platform.split()
    platform = "windows" if system == "Windows" else f"{arch}-manylinux_{dotted(glibc).replace('.', '_')}"
    command = [parts.UV, "pip", "compile", "-", "--quiet", "--python", sys.executable, *options]
    command += ["--python-version", f"{target.python}.9", "--python-platform", platform]
    command += [f"--only-binary={name}" for name in ("torch", *COMPANIONS)]
    done = subprocess.run(command, input="\n".join(pins), capture_output=True, text=True)
    return done.returncode and f"{platform} {' '.join((*pins, *options))}: {done.stderr}"


@pytest.mark.parametrize(("platform", "python"), TARGETS)
def test_each_choice_resolves(platform, python):
    target, commands = Target(platform, python), {}
    # A CPU-only torch is never installed, but its companions are.
    kept = [each for each in TORCHES if target.can_install(each) and not each.cuda]
    for builds in (each for torch in (*cuda_torches(target), *kept) for each in choices(target, torch)):
        torch, glibc = builds[0], max((2, 17), *(each.glibc for each in builds))
        pins = {each: f"{each.name}=={each.version}" for each in builds}
        if torch.index and os.environ.get("TORCH_INDEXES"):
            own = [f"torch=={torch.exact_version}" if torch.cuda else pins[torch]]
            own += [pins[each] for each in builds[1:] if each.index]
            commands[glibc, tuple(own), "--index-url", torch.url] = None
        else:
            commands[glibc, tuple(pins.values())] = None
    print(f"{platform} {python}: {len(commands)} resolutions")
    errors = [error for each in commands if (error := error_of(target, *each))]
    assert commands and not errors, "\n".join(errors)
