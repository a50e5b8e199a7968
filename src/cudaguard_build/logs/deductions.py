"""Collects what a log states, and deduces what follows from that."""

import re
from collections.abc import Iterator, Sequence

from .. import catalog
from ..architectures import GpuArch
from ..gpu_names import gpu_named
from ..machine.versions import dotted, numbers
from .clue import Clue
from .facts import FACTS
from .signature import Facts

USUAL_TOOLKIT = "/usr/local/cuda"
# Modules that pip knows by another name.
_INSTALLED_AS = {
    "tinycudann-bindings": "tinycudann",
    "selective-scan": "mamba-ssm",
    "awq-ext": "autoawq-kernels",
    "exllamav2-ext": "exllamav2",
}
_ADDED_LONG_AGO = {60: "8.0", 61: "8.0", 62: "8.0", 70: "9.0", 72: "9.1", 75: "10.0"}
_ARCHIVE = re.compile(r"(_static|cudadevrt|culibos)\.so$")
_ENGINES = {
    "kubernetes": "request nvidia.com/gpu in the pod's limits, and set its runtimeClassName to nvidia",
    "apptainer": "start the container with --nv, on a host where ldconfig and PATH have the driver's files",
    "podman": "start the container with --device nvidia.com/gpu=all",
    "jetson": "start the container with --runtime nvidia (in Compose, runtime: nvidia)",
    "docker": "start the container with --gpus all, or reserve a GPU in its Compose file",
}
Deduced = Iterator[tuple[str, object]]


def library_names(clues: Sequence[Clue]) -> tuple[str, ...]:
    names = {clue.library for clue in clues if clue.library}
    return tuple(sorted(name for name in names if not any(other.startswith(f"{name}.") for other in names)))


def facts_of(clues: Sequence[Clue], own: Sequence[Clue] = ()) -> Facts:
    """Return the facts of a log, with those of one signature's `own` clues. No value is empty."""
    facts = _stated(clues)
    facts |= {"symbol": own[0].detail} if own and own[0].detail else {}
    facts |= {name: value for clue in own for name, value in clue.fields if value}
    facts |= {"library_names": " ".join(names)} if (names := library_names(own)) else {}
    tops = (re.search(r"-packages/([A-Za-z_]\w*)", clue.path) for clue in own)
    if top := next((each[1] for each in tops if each and each[1] != "nvidia"), ""):
        name = re.sub(r"(_\d)?_cuda$|_C$", "", top).replace("_", "-").strip("-")
        facts |= (
            {"package": _INSTALLED_AS.get(name, name)}
            if name not in ("", "torch")
            else {"torch_itself": "yes"}
        )
    for deduce in _platform, _toolchain, _libraries, _gpu, _driver:
        for name, value in deduce(facts):  # each sees the results of those before it
            if value:
                facts[name] = "yes" if value is True else str(value)
            else:
                facts.pop(name, None)
    return facts


def _stated(clues: Sequence[Clue]) -> dict[str, str]:
    """Return the facts that have one value. With several, the log proves none of them."""
    values: dict[str, set[str]] = {}
    for clue in (each for each in clues if each.kind in FACTS or each.kind == "site"):
        value = gpu_named(clue.detail) if clue.kind == "gpu-name" else clue.detail or clue.path or "yes"
        if value and str(value).isprintable() and (clue.kind != "site" or clue.path.startswith("/")):
            values.setdefault(clue.kind.replace("-", "_"), set()).add(str(value))
    for alike in values.values():  # 2.8.0+cu128 and /usr/local/cuda-12.4 say more than their beginnings
        alike -= {x for x in alike if any(other.startswith((f"{x}+", f"{x}-")) for other in alike)}
    facts = {name: next(iter(alike)) for name, alike in values.items() if len(alike) == 1}
    several = values.get("cuda", set()) | values.get("nvcc_version", set())
    return facts | ({"toolkits": " and ".join(sorted(several))} if len(several) > 1 else {})


def _platform(facts: Facts) -> Deduced:
    # A log from WSL or a container may show the prompt of Windows.
    yield "windows", "windows_tool" in facts or ("windows" in facts and "linux" not in facts)
    yield "mac", "mac" in facts and not {"windows", "linux"} & facts.keys()
    engines = [each for each in _ENGINES if each in facts and each != "jetson"]
    yield "container", bool(engines or {"container", "image_build"} & facts.keys())
    yield "give_gpu", _ENGINES[next((each for each in _ENGINES if each in facts), "docker")]
    yield "library_path", "PATH" if "windows" in facts else "LD_LIBRARY_PATH"


def _toolchain(facts: Facts) -> Deduced:
    yield "cuda", facts.get("nvcc_version") or facts.get("cuda")
    yield "root", "-packages" not in facts.get("root", "") and "windows" not in facts and facts.get("root")
    yield "toolkit", "windows" not in facts and facts.get("root", USUAL_TOOLKIT)
    label = facts.get("torch_version", "").partition("+")[2]
    yield "torch_cpu", label == "cpu"
    yield "torch_cuda", facts.get("torch_cuda") or (label[:2] == "cu" and f"{label[2:-1]}.{label[-1]}")
    yield "newest_gcc", facts.get("limit") or catalog.newest_gcc(numbers(facts.get("cuda", "")))
    gcc, newest = (numbers(facts.get(each, ""))[:1] for each in ("gcc", "newest_gcc"))
    yield "gcc_refused", bool(newest and gcc > newest)
    yield "companion", facts.get("package") in ("torchvision", "torchaudio")
    yield "removed", bool(re.search("(?i)nvtoolsext|cublas_device|nppicom|_nppi_", facts.get("part", "")))
    yield "bundled", bool({"by_nvrtc", "by_llvm", "ptxas_of_xla"} & facts.keys())
    yield "in_cccl", bool(re.match(r"(cub|thrust|nv|cuda)/", facts.get("header", "")))


def _libraries(facts: Facts) -> Deduced:
    if not (names := facts.get("library_names", facts.get("dll", "")).split()):
        return
    known = [majors for name in names if (majors := catalog.majors(name))]
    shared = sorted(frozenset.intersection(*known)) if known else []
    # Before CUDA 11, every SONAME has the toolkit's release.
    old = _first_match(r"lib(?:cu(?!dnn)|nvrtc)\w+\.so\.((?:[789]|10)\.\d)$", names)
    yield "major", old or " or ".join(map(str, shared))
    yield "libraries", ", ".join(_ARCHIVE.sub(r"\1.a", name) for name in names)
    yield "library", names[0]
    library = catalog.library_of(names[0])
    yield "stem", library and not _ARCHIVE.search(names[0]) and catalog.stem(names[0])
    yield "cudnn", _first_match(r"cudnn\w*?(?:\.so\.|64_)(\d+)", names)
    yield "tensorrt", _first_match(r"lib(?:nvinfer|nvonnx)\w*\.so\.(\d+)", names)
    yield "video", any(re.match("libnv(cuvid|idia-encode)", each) for each in names)
    yield "add_on", library and library.comes_with == "add-on"
    yield "conda_package", library and library.packages.conda
    yield "apt_package", library and library.packages.apt.partition("-{")[0]
    possible = list(numbers(old)[:1]) or shared
    for name, fact in ("cuda", "other_toolkit"), ("torch_cuda", "other_torch"):
        yield fact, bool(possible) and name in facts and numbers(facts[name])[0] not in possible


def _first_match(pattern: str, names: Sequence[str]) -> str:
    return next((match[1] for name in names if (match := re.search(pattern, name))), "")


def _gpu(facts: Facts) -> Deduced:
    yield "gpu", facts.get("capability", "").replace(".", "") or facts.get("gpu_name")
    if arch := re.fullmatch(r"(\d{2,3})([af]?)", facts.get("arch", facts.get("gpu", "")).replace(".", "")):
        number = int(arch[1])
        yield "number", number
        yield "added", catalog.added_in(number, arch[2]) or _ADDED_LONG_AGO.get(number)
        yield "dropped", catalog.dropped_in(number) or (number < 35 and ("9.0" if number < 30 else "11.0"))
    listed = facts.get("compiled", "")
    # ggml writes 860 for 8.6.
    code = re.findall(r"(\d{2,3})0\b", listed) if re.fullmatch(r"[\d,]+", listed) else []
    code = code or re.findall(r"\d{2,3}", listed.replace(".", ""))
    if code and "gpu" in facts:
        gpu = int(facts["gpu"])
        yield "covered", any(GpuArch(int(each)).runs_on(gpu) for each in code)
        yield "compiled_for", ", ".join(dict.fromkeys(code))


def _driver(facts: Facts) -> Deduced:
    if (encoded := facts.get("encoded", "")).isdigit():  # 12040 is 12.4
        yield "driver_cuda", f"{int(encoded) // 1000}.{int(encoded) % 1000 // 10}"
    if (branch := numbers(facts.get("driver", ""))) and "driver_cuda" not in facts:
        released = (release for release, first in catalog.DRIVER_BRANCH.items() if first <= branch[0])
        yield "driver_cuda", dotted(max(released, default=(10, 2)))
    yield "lowest_driver", catalog.DRIVER_BRANCH.get(numbers(facts.get("wanted", ""))[:2])
    needed = numbers(facts.get("torch_cuda") or facts.get("cuda", ""))[:1] or (catalog.NEWEST_KNOWN_MAJOR,)
    yield "driver_fits", "encoded" not in facts and numbers(facts.get("driver_cuda", "")) >= needed
    # A driver that works on the host says nothing about what a container was given.
    yield "has_gpu", bool({"driver_works", "gpu_ran", "capability", "encoded"} & facts.keys())
