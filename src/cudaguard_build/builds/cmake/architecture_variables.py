"""The cache entries through which a project's user chooses its GPU architectures."""

import re
from collections.abc import Collection

from ...architectures import GpuArch, from_nvcc_flags
from ...cmake_files.build_dir import BuildDir
from ...cmake_values import is_on

ARCHITECTURES = "CMAKE_CUDA_ARCHITECTURES"
# Such as CUDA_ARCH_LIST, COMPUTE_CAPABILITY, GPU_TARGETS, SMS and Kokkos_ARCH_AMPERE86.
NAMES_ARCHITECTURES = re.compile(r"(?i)(?<!SE)ARCH(?!IVE)|COMPUTE|CAPABILIT|GENCODE|GPU_|(^|_)(SMS?|CC)(_|$)")
# An item of such a list: the prefix, the major version, an optional dot, and the minor version.
ITEM = re.compile(r"(?<![\w.])(sm_?|compute_)?(\d{1,2})(\.?)(\d)(?![\d.])")
ONE_GPU = re.compile(r"(.*_ARCH_)(?!ARM|AMD|INTEL)[A-Z]+(\d{2,3})")  # one option per GPU, as in Kokkos


def variables_naming(directory: BuildDir, used: Collection[GpuArch], is_native: bool) -> tuple[str, ...]:
    """Return the entries whose value names some of the architectures that a build uses."""
    numbers = {arch.number for arch in used}

    def names_some(name: str, value: str) -> bool:
        if "FLAGS" in name.upper():
            return any(arch.number in numbers for arch in from_nvcc_flags(value.replace(";", " ")))
        if match := ONE_GPU.fullmatch(name):
            return is_on(value) and int(match[2]) in numbers
        named = {int(major + minor) for _, major, _, minor in ITEM.findall(value)}
        return bool(named & numbers) or (is_native and value == "native")

    return tuple(
        name
        for name, (kind, value) in directory.cache.items()
        if value
        and kind not in ("INTERNAL", "STATIC", "PATH", "FILEPATH")
        and not name.startswith("CUDAGUARD")
        if (NAMES_ARCHITECTURES.search(name) or "FLAGS" in name.upper()) and names_some(name, value)
    )
