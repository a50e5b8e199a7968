"""Refreshes torch_family/releases.json from the wheels on PyPI. Takes a few minutes, and needs the network.

After a new release of torch, add its indexes to INDEXES, run this, and run tests/python/torch_commands.py.
"""

import io
import json
import re
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from packaging import tags
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

Row = dict[str, Any]
OUTPUT = Path(__file__).parents[1] / "src/cudaguard_build/torch_family/releases.json"
OLDEST = {"torch": "1.13", "torchvision": "0.14", "torchaudio": "0.13", "xformers": "0.0.16"}
PLATFORMS = {"Linux x86_64": "manylinux.*_x86_64", "Linux aarch64": "manylinux.*_aarch64"}
PLATFORMS |= {"Windows x86_64": "win_amd64"}

# PyTorch's own indexes are input, for each series of torch: those for x86-64, and those for aarch64.
# Source: tools/scripts/generate_binary_build_matrix.py in pytorch/test-infra, at each release.
# For 2.15: pytorch/pytorch#190385. For 2.16, only the index that PyPI's wheel names as its origin.
# Their wheels are taken to exist for the same Python versions as PyPI's.
INDEXES = {
    "1.13": ("cu116 cu117", ""),
    "2.0": ("cu117 cu118", ""),
    **dict.fromkeys(["2.1", "2.2", "2.3"], ("cu118 cu121", "")),
    **dict.fromkeys(["2.4", "2.5"], ("cu118 cu121 cu124", "")),
    "2.6": ("cu118 cu124 cu126", ""),
    "2.7": ("cu118 cu126 cu128", "cu128"),
    "2.8": ("cu126 cu128 cu129", "cu129"),
    **dict.fromkeys(["2.9", "2.10", "2.11"], ("cu126 cu128 cu130", "cu126 cu128 cu130")),
    **dict.fromkeys(["2.12", "2.13", "2.14"], ("cu126 cu130 cu132", "cu126 cu130 cu132")),
    "2.15": ("cu130 cu132", "cu130 cu132"),
    "2.16": ("cu132", "cu132"),
}
# The machine code in those wheels, for x86-64 and aarch64, from the series of torch in which it changed.
# Source: RELEASE.md of pytorch/pytorch, and its #146265, #146378 and #158700 for 2.7 and 2.8.
# An index that is not listed is taken to have the code of the same release on PyPI.
GPUS = {
    "cu126": {"2.6": ("50 60 70 75 80 86 90", "80 90")},
    "cu128": {
        "2.7": ("75 80 86 90 100 120", "90 100 120"),
        "2.8": ("70 75 80 86 90 100 120", "80 90 100 120"),
        "2.11": ("75 80 86 90 100 120", "80 90 100 120"),
    },
    "cu129": {"2.8": ("70 75 80 86 90 100 120", "90 100 120")},
    "cu130": {"2.9": ("75 80 86 90 100 120", "80 90 100 110 120")},
    "cu132": {"2.12": ("75 80 86 90 100 120", "80 90 100 110 120")},
}
# torchaudio 2.11.0 declares no requirement, and uses torch's stable ABI (pytorch/test-infra#8052).
UNDECLARED = {("torchaudio", "2.11.0"): ">=2.11"}
# A release that pins no torch is on the indexes of the series that it was published with, where known.
PUBLISHED_WITH = {("torchaudio", "2.11.0"): "2.11", ("torchvision", "0.29.1"): "2.14"}


class RemoteFile(io.RawIOBase):
    """A file that is read with range requests, because a wheel of torch has up to 900 MB."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        buffer[:count] = download(self._url, Range=f"bytes={self._position}-{self._position + count - 1}")
        self._position += count
        return count


def download(url: str, **headers: str) -> bytes:
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=120) as response:
        return bytes(response.read())


def wheels_of(name: str) -> Iterator[tuple[str, Version, str, list[Row]]]:
    """Yield each final release of a project with each platform and its wheels for that."""
    page, by_version = f"https://pypi.org/simple/{name}/", dict[Version, list[Row]]()
    for file in json.loads(download(page, Accept="application/vnd.pypi.simple.v1+json"))["files"]:
        if file["filename"].endswith(".whl") and not file.get("yanked"):
            _, version, _, file["tags"] = parse_wheel_filename(file["filename"])
            file["url"] = urllib.parse.urljoin(page, file["url"])
            if version >= Version(OLDEST[name]) and not version.is_prerelease:
                by_version.setdefault(version, []).append(file)
    for version, files in sorted(by_version.items()):
        for platform, pattern in PLATFORMS.items():
            if own := [x for x in files if re.search(rf"-({pattern}|any)\.whl", x["filename"])]:
                yield name, version, platform, own


def pythons(files: list[Row], allowed: SpecifierSet) -> Iterator[str]:
    """Yield each Python version that can install one of the wheels. A `t` marks a free-threaded build."""
    offered = {(tag.interpreter, tag.abi) for file in files for tag in file["tags"]}
    for minor in (each for each in range(8, 20) if f"3.{each}.99" in allowed):
        for build in ("", "t") if minor >= 13 else ("",):
            native = tags.cpython_tags((3, minor), [f"cp3{minor}{build}"], ["any"])
            pure = tags.compatible_tags((3, minor), platforms=["any"])
            if any((tag.interpreter, tag.abi) in offered for tag in (*native, *pure)):
                yield f"3.{minor}{build}"


def describe(name: str, version: Version, platform: str, files: list[Row]) -> Row:
    """Return the row for a release's wheels on PyPI."""
    wheel = zipfile.ZipFile(io.BufferedReader(RemoteFile(files[-1]["url"], files[-1]["size"]), 1 << 16))

    def text(ending: str) -> str:
        return next((wheel.read(x).decode() for x in wheel.namelist() if x.endswith(ending)), "")

    metadata = parse_email(text(".dist-info/METADATA"))[0]
    allowed = SpecifierSet(metadata.get("requires_python", ""))
    row: Row = {"name": name, "version": str(version), "platform": platform}
    row["pythons"] = " ".join(pythons(files, allowed))
    row["oldest_python"] = next((x.version for x in allowed if x.operator == ">="), "")
    row["except_pythons"] = " ".join(sorted(x.version for x in allowed if x.operator == "!="))
    row["glibc"] = "".join(re.findall(r"manylinux_(2_\d+)", files[-1]["filename"])[:1]).replace("_", ".")
    built = re.search(r"\+cu(\d\d)(\d)", text(f"{name}/version.py"))
    built = built or re.search(r'"cuda": (\d\d)0?(\d\d?)', text(f"{name}/cpp_lib.json"))
    row["cuda"] = "any" if files[-1]["filename"].endswith("-any.whl") else built and ".".join(built.groups())
    if name == "torch":
        code = re.findall(r"code=sm_(\d+)\b", text("ATen/cuda/CUDAConfig.h"))
        return row | {"gpus": " ".join(sorted(set(code), key=int))}
    stated = (x.specifier for x in map(Requirement, metadata.get("requires_dist", ())) if x.name == "torch")
    row["torch"] = str(next(stated, UNDECLARED.get((name, str(version)), "")))
    checks = text("torchvision/extension.py") + text("torchaudio/_extension/utils.py")
    checks += text("torchaudio/_extension.py")
    return row | {"same_minor": bool(re.search("t_minor != tv_minor|ta_version != t_version", checks))}


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def index_rows(row: Row, on_pypi: Row) -> Iterator[Row]:
    """Yield a release's rows for PyTorch's indexes. `on_pypi` is its row for Linux on x86-64."""
    name, column = row["name"], int(row["platform"].endswith("aarch64"))
    if name == "xformers":  # it has its own build matrix
        return
    if name == "torch" or row["torch"].startswith("=="):
        own = series(row["version"] if name == "torch" else row["torch"][2:])
    else:
        own = PUBLISHED_WITH.get((name, row["version"]), "")
    indexes = INDEXES[own][column] if own else f"cu{on_pypi['cuda'].replace('.', '')}"
    yield row | {"index": "cpu", "cuda": "", "gpus": ""}
    for index in indexes.split():
        built = row | {"index": index, "cuda": f"{index[2:4]}.{index[4:]}"}
        if name == "torch":
            known = [x[column] for since, x in GPUS.get(index, {}).items() if Version(since) <= Version(own)]
            built["gpus"] = known[-1] if known else on_pypi["gpus"]
        if Version(built["cuda"]) >= Version("12.6") and row["platform"].startswith("Linux"):
            built["glibc"] = row["glibc"] or "2.28"
        yield built


def main() -> None:
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda each: describe(*each), (x for name in OLDEST for x in wheels_of(name))))
    usable = [x for x in rows if x["name"] == "torch" or re.fullmatch(r"[=>]=[\d.]+", x["torch"])]
    on_pypi = {(x["name"], x["version"]): x for x in rows if x["platform"] == "Linux x86_64"}
    lines = []
    for row in usable:
        shared = {key: value for key, value in row.items() if value and key not in ("cuda", "gpus", "glibc")}
        builds = {
            each.get("index", ""): [each.get(key) or "" for key in ("cuda", "glibc", "gpus")]
            for each in (row, *index_rows(row, on_pypi[row["name"], row["version"]]))
        }
        lines.append(json.dumps(shared | {"builds": builds}, separators=(",", ":")))
    OUTPUT.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
