"""Reads releases.json, which scripts/write_torch_releases.py generates."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache

from ..local_files import read_text
from ..machine.versions import Version, dotted, numbers

COMPANIONS = ("torchvision", "torchaudio", "xformers")
INDEX_ROOT = "https://download.pytorch.org/whl/"
PYPI = ""


@dataclass(frozen=True)
class Build:
    """The wheels of one release, on one index, for one platform."""

    name: str
    version: str
    platform: str  # such as `Linux x86_64`
    index: str  # PYPI, or the last part of the URL of one of PyTorch's, such as cu128
    cuda: Version | None  # empty for a CPU-only build, and None for one without compiled code
    glibc: Version = ()
    gpus: tuple[int, ...] = ()  # the architectures of torch's machine code
    pythons: tuple[str, ...] = ()  # such as 3.13, and 3.13t for the free-threaded build
    oldest_python: Version = ()
    except_pythons: tuple[Version, ...] = ()
    torch: str = ""  # what a companion requires: ==X or >=X
    same_minor: bool = False  # its import also refuses a torch for another minor version of CUDA

    @property
    def url(self) -> str:
        return self.index and INDEX_ROOT + self.index

    @property
    def exact_version(self) -> str:
        """The version of a torch with the label that tells it from the release's other builds."""
        return f"{self.version}+{self.index}" if self.index else self.version


@cache
def all_builds() -> tuple[Build, ...]:
    """Return every build, with the older releases of each package first."""
    rows = json.loads(read_text(os.path.join(os.path.dirname(__file__), "releases.json")))
    return tuple(
        Build(
            row["name"],
            row["version"],
            row["platform"],
            index,
            None if cuda == "any" else numbers(cuda),
            numbers(glibc),
            tuple(map(int, gpus.split())),
            tuple(row.get("pythons", "").split()),
            numbers(row.get("oldest_python", "")),
            tuple(map(numbers, row.get("except_pythons", "").split())),
            row.get("torch", ""),
            row.get("same_minor", False),
        )
        for row in rows
        for index, (cuda, glibc, gpus) in row["builds"].items()
    )


def index_in(url: str) -> str | None:
    """Return cu128 for the URL of PyTorch's index of that name or of a mirror, and None for any other."""
    match = re.search(r"(?<!nightly)(?<!test)/(cu\d{3}|cpu)/?$", url)
    return match[1] if match else None


def newer_than_the_data(name: str, version: str) -> str:
    """Return a sentence if a release came out after the data was generated, or else an empty string."""
    newest = max((numbers(each.version) for each in all_builds() if each.name == name), default=())
    if not newest or numbers(version)[:3] <= newest:
        return ""
    return (
        f"{name} {version} is newer than cudaguard's list of releases, which ends at {dotted(newest)}; "
        "upgrade cudaguard-build for a fix that considers it"
    )
