"""Chooses builds of torch and its companions that exist, install together, and run on a machine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..architectures import GpuArch, misses_orin
from ..machine.versions import Version, numbers
from .releases import PYPI, Build, all_builds


@dataclass(frozen=True)
class Target:
    """What a build has to suit. An empty field is unknown, and rules nothing out."""

    platform: str
    python: str = ""  # as in Build.pythons
    supported_pythons: tuple[Version, ...] = ()  # each version that the installer resolves for
    glibc: Version = ()
    gpus: tuple[int, ...] = ()
    newest_major: int | None = None  # of CUDA, that the driver runs
    # The only index that a project takes a package from. None stands for one whose content is unknown.
    indexes: Mapping[str, str | None] = field(default_factory=dict)

    def can_install(self, build: Build) -> bool:
        pythons = ((*each, 0)[:3] for each in self.supported_pythons)
        return (
            build.platform == self.platform
            and (not self.python or self.python in build.pythons)
            and all(each >= build.oldest_python and each not in build.except_pythons for each in pythons)
            and (not self.glibc or self.glibc >= build.glibc)
            and self.indexes.get(build.name, build.index) == build.index
        )

    def can_run(self, torch: Build) -> bool:
        if not torch.cuda or torch.cuda[0] > (self.newest_major or torch.cuda[0]):
            return False
        code = list(map(GpuArch, torch.gpus))
        return all(
            any(each.runs_on(gpu) for each in code) and not misses_orin(code, gpu, torch.cuda)
            for gpu in self.gpus
        )


def cuda_torches(target: Target, near: str = "") -> list[Build]:
    """Return the CUDA builds of torch that suit a target, the best first.

    The release `near` comes first, then PyPI's builds, and then the others. Within each group, the order is
    by distance from that release, and the CUDA version that PyPI has for a release precedes the others.
    """
    torches = [each for each in all_builds() if each.name == "torch"]
    usual = {x.version: x.cuda for x in torches if (x.index, x.platform) == (PYPI, "Linux x86_64")}
    series = list(dict.fromkeys(numbers(each.version)[:2] for each in torches))
    now = numbers(near)[:3]
    here = sum(each < now[:2] for each in series) if now else len(series)

    def rank(build: Build) -> tuple[object, ...]:
        release = numbers(build.version)
        distance = abs(series.index(release[:2]) - here)
        newest_first = [-each for each in (*release, *(build.cuda or ()))]
        is_unusual = build.cuda != usual[build.version]
        return release != now, build.index != PYPI, distance, newest_first[:3], is_unusual, newest_first

    return sorted((x for x in torches if target.can_install(x) and target.can_run(x)), key=rank)


def companion(
    target: Target, name: str, torch: Build, accepts: Callable[[str], bool] = bool, installed: str = ""
) -> Build | None:
    """Return the build of a package such as torchvision for a torch, among the versions that it `accepts`.

    It prefers torch's own index, then the `installed` version, then a release that pins this torch.
    """
    fitting = [
        each
        for each in reversed(all_builds())
        if each.name == name
        and each.index in (torch.index, target.indexes.get(name, PYPI))
        and target.can_install(each)
        and _works_with(each, torch)
        and accepts(each.version)
    ]
    return min(
        fitting,
        key=lambda each: (each.index != torch.index, each.version != installed, each.torch[0] != "="),
        default=None,
    )


def _works_with(build: Build, torch: Build) -> bool:
    required, release = (*numbers(build.torch[2:]), 0)[:3], numbers(torch.version)
    if release < required or (release > required and build.torch.startswith("==")):
        return False
    parts = 2 if build.same_minor else 1
    return build.cuda is None or build.cuda[:parts] == (torch.cuda or ())[:parts]
