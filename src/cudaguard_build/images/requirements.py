"""The conditions that an image's NVIDIA_REQUIRE_* variables put on the host.

The rules are those of NVIDIA's container toolkit (cuda_image.go) and libnvidia-container (dsl.c).
"""

import itertools
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from .. import catalog
from ..gpu_names import Gpu
from ..machine.versions import Version, numbers

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_OPERATORS: dict[str, Callable[[Version, Version], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_VERSION_TERM = re.compile(
    r"(cuda|driver|arch)(=|!=|<=?|>=?)([0-9]{1,19}(?:\.[0-9]{1,19})*)\.?", re.IGNORECASE
)
_BRAND_TERM = re.compile(r"brand(=|!=)(.+)", re.IGNORECASE)
# The brands that the driver may report for each kind of GPU.
_BRANDS = {
    "GeForce": ("geforce",),
    "data center": ("tesla", "nvidia"),
    None: ("geforce", "tesla", "nvidia", "quadro", "nvidiartx"),
}
_ANY_ARCHITECTURE = (50, 75, 80, 90, 120)
_ANY_RELEASE = 1 << 20  # of a driver branch or a CUDA version, later than all that exist


class Requirement(NamedTuple):
    variable: str
    expression: str


class _Host(NamedTuple):
    cuda: Version
    driver: Version
    arch: Version
    brand: str


class InvalidTerm(Exception):
    """The runtime rejects this term of a requirement."""


def requirements(env: Mapping[str, str]) -> Iterator[Requirement]:
    if env.get("NVIDIA_DISABLE_REQUIRE") in _TRUE:
        return
    for name, value in env.items():
        if (
            name.startswith("NVIDIA_REQUIRE_")
            and not name.startswith("NVIDIA_REQUIRE_JETPACK")
            and value.strip()
        ):
            yield Requirement(name, value)
    if not env.get("NVIDIA_REQUIRE_CUDA") and (release := cuda_version(env)):
        yield Requirement("CUDA_VERSION", "cuda>={}.{}".format(*release))


def cuda_version(env: Mapping[str, str]) -> Version:
    """Return the major and minor release that CUDA_VERSION states, or nothing."""
    stated = numbers(env.get("CUDA_VERSION", "")[:20])
    return (*stated, 0)[:2] if stated else ()


def verdicts(requirement: Requirement, driver: str, gpu: Gpu | None) -> set[bool]:
    """Return whether a requirement holds, for each host that fits the description. Raises InvalidTerm."""
    version = numbers(driver)
    architectures = (divmod(each, 10) for each in ([gpu.architecture] if gpu else _ANY_ARCHITECTURE))
    drivers = [version] if len(version) == 3 else [version, (*version, _ANY_RELEASE)]
    hosts = itertools.product(
        _cuda_of(version[0]), drivers, architectures, _BRANDS[gpu.kind if gpu else None]
    )
    choices = [
        [term for term in each.split(",") if term] for each in requirement.expression.split(" ") if each
    ]
    return {any(all(_holds(x, _Host(*host)) for x in terms) for terms in choices) for host in hosts}


def lowest_branch(requirement: Requirement) -> int | None:
    """Return the first known driver branch from which a requirement holds for every GPU."""
    branches = sorted({*catalog.DRIVER_BRANCH.values()}, reverse=True)
    try:
        holding = itertools.takewhile(lambda x: verdicts(requirement, str(x), None) == {True}, branches)
        return min(holding, default=None)
    except InvalidTerm:
        return None


def _cuda_of(branch: int) -> list[Version]:
    """Return the CUDA versions that a driver of this branch may report."""
    known = max((x for x, first in catalog.DRIVER_BRANCH.items() if first <= branch), default=(0, 0))
    if catalog.DRIVER_BRANCH.get(known) == branch:
        return [known]
    if known == (0, 0):
        return [known, (10, 2)]
    return [known, (_ANY_RELEASE,) if known == max(catalog.DRIVER_BRANCH) else (known[0], known[1] + 1)]


def _holds(term: str, host: _Host) -> bool:
    if match := _BRAND_TERM.fullmatch(term):
        return (match[2].lower() == host.brand) == (match[1] == "=")
    if not (match := _VERSION_TERM.fullmatch(term)):
        raise InvalidTerm(term)
    pairs = itertools.zip_longest(getattr(host, match[1].lower()), numbers(match[3]), fillvalue=0)
    actual, wanted = zip(*pairs, strict=True)
    return _OPERATORS[match[2]](actual, wanted)
