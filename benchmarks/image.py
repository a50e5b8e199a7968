"""Measures `probe --image` on 10 GB: a Debian base, Python, torch with NVIDIA's wheels, and weights."""

import gzip
import json
import os
import random
import re
import struct
import subprocess
import sys
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from bench import call
from timing import Command, compare, cpu_seconds, usage_of

_IMAGE_BYTES = 10 * 10**9
_BLOCK = 16 << 20


def probe_image(cudaguard: Command, python: Path, scratch: Path, rounds: int) -> None:
    layout = scratch / "image"
    call(sys.executable, __file__, "write", layout, python)  # a child would inherit this one's peak memory
    layers = [each for each in layout.glob("blobs/*/*") if each.stat().st_size > 1 << 20]
    inflating = partial(cpu_seconds, [sys.executable, __file__, "inflate", *layers])
    probe = [*cudaguard, "probe", "--image", layout, "--target-driver", "595", "--target-arch", "H100"]
    compare("probe of a 10 GB image, against inflating it", inflating, partial(cpu_seconds, probe), rounds)
    print(f"  peak memory: {usage_of(probe).ru_maxrss / 1024:.0f} MB")


def inflate(paths: Iterable[str]) -> None:
    """The baseline: zlib alone, with no tar parsing and no output."""
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            inflater = zlib.decompressobj(wbits=31)
            while data := inflater.unused_data or file.read(128 << 10):
                if inflater.eof:
                    inflater = zlib.decompressobj(wbits=31)
                inflater.decompress(data)


def write_layout(layout: Path, python: Path) -> None:
    (blobs := layout / "blobs/sha256").mkdir(parents=True)
    partial_blob, layers, size = layout / "partial", [], 0

    def add(kind: str) -> dict[str, Any]:
        digest = call("sha256sum", partial_blob).split()[0]
        length = partial_blob.rename(blobs / digest).stat().st_size
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": f"sha256:{digest}",
            "size": length,
        }

    def add_json(kind: str, document: object) -> dict[str, Any]:
        partial_blob.write_text(json.dumps(document))
        return add(f"{kind}.v1+json")

    for paths in _base_system(python), _interpreter(python), _below(python.parents[1]):
        with gzip.open(partial_blob, "wb", 1) as file, tarfile.open(fileobj=file, mode="w") as archive:
            for path in paths:
                archive.add(path, recursive=False)
            size += file.tell()
        layers.append(add("layer.v1.tar+gzip"))
    with partial_blob.open("wb") as weights:
        _write_weights(weights, -((size - _IMAGE_BYTES) // _BLOCK))
    layers.append(add("layer.v1.tar+gzip"))
    start = {"Env": [f"PATH={python.parent}:/usr/bin"], "Cmd": ["python"]}
    config = add_json("config", {"os": "linux", "architecture": "amd64", "config": start})
    manifest = add_json("manifest", {"schemaVersion": 2, "config": config, "layers": layers})
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


def _base_system(python: Path) -> list[str]:
    """Return the files of Debian's required packages, and of the libraries that they and Python load."""
    rows = map(str.split, call("dpkg-query", "-Wf", "${binary:Package} ${Priority}\n").splitlines())
    packages = [row[0] for row in rows if row[1:] == ["required"]]
    listed = call("dpkg", "-L", *packages, "libc6", "libstdc++6", "libgcc-s1", "zlib1g").splitlines()
    programs = [x for x in [*listed, *_interpreter(python)] if os.path.isfile(x) and os.access(x, os.X_OK)]
    needed = re.findall(
        r"(/\S+) \(0x", subprocess.run(["ldd", *programs], capture_output=True).stdout.decode()
    )
    paths = {*filter(os.path.lexists, listed), *needed, *map(os.path.realpath, needed), "/lib64"}
    # The symlinks of a merged /usr come after the directories that they point to.
    return sorted(paths, key=lambda path: (not path.startswith("/usr"), path))


def _interpreter(python: Path) -> list[str]:
    stdlib = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"))
    files = [x for x in _below(stdlib) if not x.startswith((f"{stdlib}/test/", f"{stdlib}/site-packages/"))]
    return [*map(str, python.resolve().parent.glob("python*")), *files]


def _below(top: Path) -> Iterator[str]:
    return map(str, sorted(top.rglob("*")))


def _write_weights(file: IO[bytes], blocks: int) -> None:
    """Write a layer of normally distributed bfloat16 numbers. One gzip member is repeated, to save time."""
    draw = random.Random(0).gauss
    block = b"".join(struct.pack("<f", draw(0, 0.02))[2:] for _ in range(_BLOCK // 2))
    header = tarfile.TarInfo("models/model.safetensors")
    header.size = blocks * _BLOCK
    members = [gzip.compress(header.tobuf()), *[gzip.compress(block, 1)] * blocks, gzip.compress(bytes(1024))]
    file.writelines(members)


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write_layout(*map(Path, sys.argv[2:]))
    else:
        inflate(sys.argv[2:])
