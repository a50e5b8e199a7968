"""Plans installs of torch for the machine that a log describes. A plan is empty if no build fits."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..edits import ChangePackage
from ..machine.versions import Version, numbers
from ..torch_family.planner import Target, companion, cuda_torches
from ..torch_family.releases import Build
from .signature import Facts

_CURRENT_GPUS, _OLD_GPUS = (75, 86, 90, 120), (61, 70)
_WITH_TORCH = ("torchvision", "torchaudio")
Plan = list[ChangePackage]


def cuda_torch(facts: Facts) -> Plan:
    """Install a CUDA build for the log's GPU, or else for those in common use."""
    target = _target(facts)
    return _plan(facts, _for_any_gpu(target)) or _plan(facts, target)


def newer_torch(facts: Facts) -> Plan:
    return cuda_torch(facts) if "torch" in facts and "cupy" not in facts else []


def torch_for_old_gpu(facts: Facts) -> Plan:
    target = _target(facts)
    return _plan(facts, replace(target, gpus=target.gpus or _OLD_GPUS))


def torch_for_driver(facts: Facts) -> Plan:
    return cuda_torch(facts) if "torch" in facts and "driver_cuda" in facts else []


def torch_for_toolkit(facts: Facts) -> Plan:
    return _plan(facts, _target(facts), numbers(facts["cuda"])[:2]) if "cuda" in facts else []


def torch_with_companions(facts: Facts) -> Plan:
    """Keep torch's release and CUDA version where possible."""
    own = numbers(facts.get("torch_cuda", ""))
    return (_plan(facts, _target(facts), own) if own else []) or cuda_torch(facts)


def torch_with_xformers(facts: Facts) -> Plan:
    own, target = numbers(facts.get("torch_cuda", "")), _target(facts)
    return _plan(facts, target if own else _for_any_gpu(target), own, (*_WITH_TORCH, "xformers"))


def _plan(facts: Facts, target: Target, cuda: Version = (), names: Sequence[str] = _WITH_TORCH) -> Plan:
    if "jetson" in facts:  # it needs NVIDIA's own builds
        return []
    version = facts.get("torch_version", "").partition("+")[0]
    # The indexes have the same builds for Linux and Windows, and a log may not show which it is from.
    torches = [x for x in cuda_torches(target, version) if x.index]
    torches = [x for x in torches if not cuda or (x.cuda or ())[:1] == cuda[:1]]
    # CUDA 12 runs on more drivers than CUDA 13.
    is_risky = {x: not target.newest_major and (x.cuda or ())[:1] != (12,) for x in torches}
    torches.sort(key=lambda x: (x.version != version, x.cuda != cuda, is_risky[x]))
    return next(filter(None, (_changes(target, each, names) for each in torches)), [])


def _for_any_gpu(target: Target) -> Target:
    usual = tuple(each for each in _CURRENT_GPUS if each >= 90 or target.platform.endswith("x86_64"))
    return replace(target, gpus=target.gpus or usual)


def _target(facts: Facts) -> Target:
    linux = f"Linux {'aarch64' if 'arm' in facts else 'x86_64'}"
    return Target(
        "Windows x86_64" if "windows" in facts else linux,
        re.sub(r"^3\.?", "3.", facts.get("python_version", "")),
        gpus=numbers(facts.get("number", "")),
        newest_major=next(iter(numbers(facts.get("driver_cuda", ""))), None),
    )


def _changes(target: Target, torch: Build, names: Sequence[str]) -> Plan:
    """Return the install of a torch and its companions, or nothing if one of them has no build."""
    builds = [torch, *filter(None, (companion(target, name, torch) for name in names))]
    if len(builds) <= len(names):
        return []
    # Only the label makes an installer replace another build of the same release. ARM's companions have none.
    labelled = [torch] if target.platform.endswith("aarch64") else [each for each in builds if each.index]
    return [
        ChangePackage(each.name, each.exact_version, index=each.url)
        if each in labelled
        else ChangePackage(each.name, each.version, how="again", index=each.url)
        for each in builds
    ]
