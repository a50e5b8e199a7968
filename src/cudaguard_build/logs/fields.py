"""The values that a signature's sentences can name: what the log states, and what follows from that."""

import re
from collections.abc import Iterator, Sequence

from .. import catalog
from ..machine.versions import numbers
from . import torch_installs
from .clue import Clue

# Modules that pip knows by another name.
_INSTALLED_AS = {
    "tinycudann-bindings": "tinycudann",
    "selective-scan": "mamba-ssm",
    "awq-ext": "autoawq-kernels",
    "exllamav2-ext": "exllamav2",
}
# Fields that cudaguard composes itself. Any other is text from the log, and is quoted in a command.
OWN_PHRASES = ("folders", "libraries", "major", "needs", "pip", "wheels", *torch_installs.FIELDS)
_ADDED_LONG_AGO = {60: "8.0", 61: "8.0", 62: "8.0", 70: "9.0", 72: "9.1"}
_ARCHIVE = re.compile(r"(_static|cudadevrt|culibos)\.so$")
_CUDNN_8_PARTS = re.compile(r"libcudnn.*\.so\.8")


def library_names(clues: Sequence[Clue]) -> tuple[str, ...]:
    names = {clue.library for clue in clues if clue.library}
    return tuple(sorted(name for name in names if not any(other.startswith(f"{name}.") for other in names)))


def fields_of(clues: Sequence[Clue], facts: Sequence[Clue]) -> dict[str, str]:
    """Return the fields for the clues of one signature. None of the values is empty."""
    fields = {clue.kind.replace("-", "_"): clue.detail for clue in reversed(facts)}
    fields["pip"] = "uv pip" if "uv" in fields else "pip"
    fields["site"] = next((clue.path for clue in facts if clue.kind == "site"), "site-packages")
    fields["symbol"] = clues[0].detail
    fields |= _library_fields(library_names(clues), fields.get("cuda", ""))
    fields |= _package_fields([clue.path for clue in clues if clue.path])
    fields |= {name: value for clue in clues for name, value in clue.fields if value}
    fields |= _derived(fields)
    fields |= torch_installs.install_fields(fields, (each.kind for each in facts))
    return {name: value for name, value in fields.items() if value}


def _library_fields(names: Sequence[str], toolkit: str) -> dict[str, str]:
    if not names:
        return {}
    known = [majors for name in names if (majors := catalog.majors(name))]
    shared = sorted(frozenset.intersection(*known)) if known else []
    # Before CUDA 11, every SONAME has the toolkit's release.
    old = _first_match(r"lib(?:cudart|cublas)\.so\.((?:8|9|10)\.\d)", names)
    major = shared[0] if shared else (numbers(toolkit) or (12,))[0]
    stem, number = catalog.stem(names[0]), "".join(re.findall(r"\.so\.(\d+)", names[0]))
    on_pypi = [name for name in names if not old and catalog.wheel_series(name, major)]
    wheels = [wheel for name in on_pypi if (wheel := catalog.wheel_of(name, major))]
    cudnn_major = 8 if any(map(_CUDNN_8_PARTS.match, names)) else 9
    pins = {name: f"'{name}=={cudnn_major}.*'" for name, _ in wheels if "cudnn" in name}
    library, is_archive = catalog.library_of(names[0]), _ARCHIVE.search(names[0])
    return {
        "libraries": ", ".join(_ARCHIVE.sub(r"\1.a", name) for name in names),
        "library": names[0],
        "stem": "" if is_archive else stem,
        "major": old or " or ".join(map(str, shared)),
        "wheels": " ".join(dict.fromkeys(pins.get(name, name) for name, _ in wheels)),
        "folders": ", ".join(dict.fromkeys(directory for _, directory in wheels)),
        "cudnn": _first_match(r"libcudnn\w*\.so\.(\d+)", names),
        "tensorrt": number if stem.startswith(("nvinfer", "nvonnx")) else "",
        "conda_package": library.packages.conda if library else "",
        "apt_package": library.packages.apt.partition("-{")[0] if library else "",
        "is_add_on": "yes" if library and library.comes_with == "add-on" else "",
    }


def _first_match(pattern: str, names: Sequence[str]) -> str:
    return next((match[1] for name in names if (match := re.search(pattern, name))), "")


def _package_fields(paths: Sequence[str]) -> dict[str, str]:
    tops = (re.search(r"-packages/([A-Za-z_]\w*)", path) for path in paths)
    top = next((each[1] for each in tops if each and each[1] != "nvidia"), "")
    name = re.sub(r"(_\d)?_cuda$|_C$", "", top).replace("_", "-")
    return {"package": _INSTALLED_AS.get(name, name)}


def _derived(fields: dict[str, str]) -> Iterator[tuple[str, str]]:
    if arch := re.match(r"(\d{2,3})([af]?)$", (fields.get("arch") or fields.get("gpu", "")).replace(".", "")):
        number = int(arch[1])
        yield "number", arch[1]
        yield "dotted", f"{number / 10:.1f}"
        yield "added", catalog.added_in(number, arch[2]) or ("10.0" if number == 75 else "")
        dropped_long_ago = "11.0" if number in (30, 32) else "9.0" if number < 30 else ""
        yield "dropped", catalog.dropped_in(number) or dropped_long_ago
        yield "long_since", "" if "cuda" in fields else _ADDED_LONG_AGO.get(number, "")
    if toolkit := numbers(fields.get("cuda", "")):
        yield "newest_gcc", fields.get("limit") or str(catalog.newest_gcc(toolkit) or "")
    elif "limit" in fields:
        yield "newest_gcc", fields["limit"]
    if re.match(r"(cub|thrust|nv|cuda)/", fields.get("header", "")) and (toolkit or (13,)) >= (13,):
        yield "in_cccl", "yes"
    if wanted := numbers(fields.get("wanted", "")):
        yield "lowest_driver", str(catalog.DRIVER_BRANCH.get(wanted[:2], ""))
    if (encoded := fields.get("encoded", "")).isdigit():  # 12040 is 12.4
        yield "driver_cuda", f"{int(encoded) // 1000}.{int(encoded) % 1000 // 10}"
