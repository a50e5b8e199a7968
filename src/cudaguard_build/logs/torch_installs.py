"""The commands that install torch on the machine that a log describes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .. import catalog
from ..machine.versions import Version, numbers
from ..torch_family.planner import Target, companion, cuda_torches
from ..torch_family.releases import Build

FIELDS = (
    "install_torch",
    "install_for_old_gpu",
    "install_for_driver",
    "install_for_toolkit",
    "reinstall_torch",
    "install_xformers",
)
_CURRENT_GPUS, _OLD_GPUS = (75, 86, 90, 120), (61, 70)
_WITH_TORCH = ("torchvision", "torchaudio")


def install_fields(fields: Mapping[str, str], facts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each of FIELDS with its command, which is empty if no published build suits the log's machine."""
    known = set(facts)
    target, (version, _, label) = _target(fields, known), fields.get("torch_version", "").partition("+")

    def command(suits: Target, cuda: Version = (), names: Sequence[str] = _WITH_TORCH) -> str:
        # The indexes have the same builds for Linux and Windows, and a log may not show which it is from.
        torches = [x for x in cuda_torches(suits, version) if x.index]
        torches = [x for x in torches if not cuda or (x.cuda or ())[:1] == cuda[:1]]
        # CUDA 12 runs on more drivers than CUDA 13.
        is_risky = {x: not suits.newest_major and (x.cuda or ())[:1] != (12,) for x in torches}
        torches.sort(key=lambda x: (x.version != version, x.cuda != cuda, is_risky[x]))
        return next(filter(None, (_command(fields["pip"], suits, x, names) for x in torches)), "")

    own = numbers(fields.get("wanted", "")) or numbers(re.sub(r"^cu(\d\d)", r"\1.", label))
    for_any_gpu = target if target.gpus else replace(target, gpus=_usual_gpus(target))
    best = command(for_any_gpu) or command(target)
    yield "install_torch", best
    yield "install_for_old_gpu", "" if target.gpus else command(replace(target, gpus=_OLD_GPUS))
    yield "install_for_driver", best if target.newest_major and "torch" in known else ""
    toolkit = numbers(fields.get("cuda", ""))[:2]
    yield "install_for_toolkit", command(target, toolkit) if toolkit else ""
    yield "reinstall_torch", (command(target, own) if own else "") or best
    yield "install_xformers", command(target if own else for_any_gpu, own, (*_WITH_TORCH, "xformers"))


def _usual_gpus(target: Target) -> tuple[int, ...]:
    return tuple(each for each in _CURRENT_GPUS if each >= 90 or target.platform.endswith("x86_64"))


def _target(fields: Mapping[str, str], facts: set[str]) -> Target:
    platform = (
        "Windows x86_64" if "windows" in facts else f"Linux {'aarch64' if 'arm' in facts else 'x86_64'}"
    )
    python = re.sub(r"^3\.?", "3.", fields.get("python_version", ""))
    branch, majors = numbers(fields.get("driver", ""))[:1], catalog.LOWEST_DRIVER.items()
    by_driver = max((major for major, lowest in majors if numbers(lowest)[:1] <= branch), default=None)
    newest_major = next(iter(numbers(fields.get("driver_cuda", ""))), by_driver)
    return Target(platform, python, gpus=numbers(fields.get("number", "")), newest_major=newest_major)


def _command(pip: str, target: Target, torch: Build, names: Sequence[str]) -> str:
    """Return the command for a torch and its companions, or an empty string if one of them has no build."""
    builds = [torch, *filter(None, (companion(target, name, torch) for name in names))]
    if len(builds) <= len(names):
        return ""
    own, others = (
        [f"{x.name}=={x.version}" for x in builds if bool(x.index) is side] for side in (True, False)
    )
    start = f"{pip} install --force-reinstall"
    then = f", then {start} --no-deps {' '.join(others)}" if others else ""
    return f"{start} {' '.join(own)} --index-url {torch.url}{then}"
