"""What is built into one ld.so, read from its bytes: running it would be running unknown code."""

import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...errors import CannotCheck, unsupported
from ...machine.machine import Machine
from .ld_so_cache import parse_cache

INTERPRETERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}
_LEGACY_SUBDIRS_UNTIL = (2, 36)
_X86_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3",
    "x86-64-v3": "avx avx2 bmi1 bmi2 f16c fma abm movbe",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}


@dataclass(frozen=True, eq=False)
class Glibc:
    interpreter: str
    arch: str
    directories: tuple[str, ...]
    subdirs: tuple[str, ...]  # tried in each directory before the directory itself, best first
    tokens: Mapping[str, str]  # $LIB and $PLATFORM
    cache: Mapping[str, list[str]]
    cache_file: str

    def on(self, machine: Machine) -> "Glibc":
        """Return it with the cache that ldconfig will have written on a machine, if it reads that one."""
        is_stale = machine.is_image and self.cache_file == "/etc/ld.so.cache"
        return replace(self, cache=machine.library_cache or {}) if is_stale else self

    def cached(self, name: str) -> str | None:
        """Return the one entry of ld.so.cache that ld.so tries for a name."""
        paths = self.cache.get(name, [])
        for subdir in self.subdirs:
            for path in paths:
                if "glibc-hwcaps" in subdir and os.path.dirname(path).endswith(subdir):
                    return path
        return next((path for path in paths if "/glibc-hwcaps/" not in path), None)


def read_glibc(machine: Machine, arch: str, interpreter: str | None = None) -> Glibc:
    if arch not in INTERPRETERS:
        raise CannotCheck(f"only x86-64 and aarch64 are supported, not {arch}")
    path = interpreter or INTERPRETERS[arch]
    if "ld-musl" in path:
        raise unsupported("musl")
    data = machine.fs.read_bytes(path)
    release = re.search(rb"release version (\d+)\.(\d+)", data)
    lists = [found for found in re.findall(rb"/[\w./+-]+/\0(?:/[\w./+-]+/\0)*", data) if b"/lib" in found]
    cache = re.search(rb"(/[\w./+-]*/ld\.so\.cache)\0", data)
    if not lists or not cache:
        raise CannotCheck(f"{path} is {'not the glibc loader' if data else 'not on this machine'}")
    directories = [os.fsdecode(each).rstrip("/") for each in max(lists, key=len).split(b"\0") if each]
    # Releases before 2.33 do not state their version, and know only the legacy subdirectories.
    version = (int(release[1]), int(release[2])) if release else (2, 0)
    platform, levels, capabilities = _processor(machine, arch)
    subdirs = [f"glibc-hwcaps/{level}" for level in levels if version >= (2, 33)]
    if version <= _LEGACY_SUBDIRS_UNTIL:
        choices = itertools.product(*([part, ""] for part in ["tls", platform, *capabilities]))
        subdirs += ["/".join(filter(None, parts)) for parts in choices if any(parts)]
    return Glibc(
        interpreter=path,
        arch=arch,
        directories=tuple(directories),
        subdirs=tuple(dict.fromkeys(subdirs)),
        tokens={"LIB": directories[0].removeprefix("/usr").lstrip("/"), "PLATFORM": platform},
        cache=parse_cache(machine.fs.read_bytes(os.fsdecode(cache[1])), arch),
        cache_file=os.fsdecode(cache[1]),
    )


def _processor(machine: Machine, arch: str) -> tuple[str, list[str], list[str]]:
    """Return the platform name, the supported x86-64 levels (best first) and the legacy capability names."""
    words = set(machine.fs.read_text("/proc/cpuinfo", 8192).split())
    if arch != "x86_64":
        return arch, [], ["atomics"] if "atomics" in words else []
    levels = list(itertools.takewhile(lambda level: words >= set(_X86_LEVELS[level].split()), _X86_LEVELS))
    intel = "GenuineIntel" in words
    platform = "haswell" if intel and "x86-64-v3" in levels else arch
    return platform, levels[::-1], ["avx512_1", arch] if intel and "x86-64-v4" in levels else [arch]
