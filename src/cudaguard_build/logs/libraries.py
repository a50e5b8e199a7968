"""Reads the lines that name a library, a symbol or a file. Those names are the same in any language."""

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from .. import catalog
from .clue import Clue
from .patterns import Text

_LIBRARY = r"(lib[\w+-]{1,40}\.so(?:\.\d{1,4}){0,4})"
_SYMBOL = r"['\"]?([\w.]{1,600})(?:@@?([\w.+-]{1,60}))?"
_PATH = r"([^ :,'\"]{1,400})"
_AROUND_A_PATH = re.compile(r"[:'\"(\[=]")
_START_OF_PATH = re.compile(r"/(?<![^ '\"(\[=]/)")
_MAX_STARTS = 4
# How glibc's translations of "cannot open shared object file" begin.
_CANNOT_OPEN = (
    "ne peut ouvrir|kann die shared|no se puede abrir|невозможно открыть|共有オブジェクト|无法打开共享"
)
_TORCH_SYMBOL = re.compile(
    rf"_?{catalog.MANGLED_IN_TORCH}|(aoti_)?torch_[a-z]|TH[PC]|_ZN\d+pybind11.{{0,40}}at6Tensor"
)
_TORCH_CUDA_LIBRARY = re.compile(r"lib(c10_?cuda|torch_?cuda\w*)\.so")
_RAPIDS_LIBRARY = re.compile(r"lib(rmm|cudf|cuml|cugraph|raft|cuvs|kvikio|rapids_logger)\b")
_TRITON_HELPER = re.compile(r"cuda_?utils|triton_?launcher")
_JIT_RELEASE = re.compile(r"nvJitLink[A-Za-z]+_?(1\d)_?(\d{1,2})")
_ERROR_NUMBERS = r"(34|35|36|46|100|102|209|221|222|304|802|803|804|999)\b(?![.%]\d)"


class Paths:
    """Reads the paths in one log. Only the disk shows where a path with a space or a quote begins."""

    def __init__(self) -> None:
        self._exists = lru_cache(1024)(os.path.exists)  # a log repeats its lines

    def at_the_end(self, text: str) -> str:
        """Return the path at the end of `text`, or "" if the text ends in an ordinary word."""
        text = text.removesuffix("error: ").rstrip(": ")
        tail = _AROUND_A_PATH.split(text.rpartition(" ")[2][-400:])[-1]
        if not re.search(r"[/.]|^(lld|mold)$", tail):
            return ""
        starts = [] if self._exists(tail) else [each.start() for each in _START_OF_PATH.finditer(text)]
        return next(filter(self._exists, (text[each:] for each in starts[-_MAX_STARTS:])), tail)


Reader = Callable[[Text, re.Match[str], Paths], Iterator[Clue]]


def _owner(symbol: str) -> str:
    library = catalog.library_of_symbol(symbol)
    return f"lib{library.stem}.so" if library else ""


def _at_link(symbol: str, version: str, path: str) -> Iterator[Clue]:
    user = path if re.search(r"\.so[.\d]*$", path) else ""
    if "cudaRegisterLinkedBinary" in symbol:
        yield Clue("device-link")
    elif library := version if catalog.is_cuda_library(version) else _owner(symbol):
        is_driver = catalog.is_driver_library(library)
        is_unseen = user or re.search(r"\.so\.\d", library)
        yield Clue("driver-link" if is_driver else "link" if is_unseen else "unlinked", library, user, symbol)
    elif version.startswith("GLIBC") and catalog.is_cuda_library(user):
        yield Clue("sysroot", os.path.basename(user))


def _undefined_reference(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    version = text.original(match, 2) or text.original(match, 3)
    return _at_link(text.original(match, 1), version, paths.at_the_end(text.before(match)))


def _in_another_language(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    """Yield the clue for a quoted CUDA symbol in a GNU ld message, in any language."""
    before = text.before(match)[-200:]
    if re.search(r"\bld ?[:\uff1a]|\(\.text", before) and "undefined" not in before[-40:].lower():
        users = re.findall(r"(\S{1,200}\.so[.\d]*) ?[:\uff1a]", before.rpartition("ld")[2])
        yield from _at_link(text.original(match, 1), text.original(match, 2), users[-1] if users else "")


def _undefined_symbol(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    symbol, path = text.original(match, 1), paths.at_the_end(text.before(match))
    version = text.original(match, 2) or text.original(match, 3)
    library = version if catalog.is_cuda_library(version) else _owner(symbol)
    if re.search(r"(lld|mold)$", path) or (library and match[2]):
        yield from _at_link(symbol, version, "")
    elif "cudaRegisterLinkedBinary" in symbol:
        yield Clue("device-link")
    elif _TORCH_SYMBOL.match(symbol):
        abi = "old C++" if "Ss" in symbol else "C++11" if "cxx11" in symbol else ""
        yield Clue("torch-abi", "", path, fields=(("abi", abi),))
    elif symbol == "iJIT_NotifyEvent":
        yield Clue("torch-mkl")
    elif library == "libcuda.so":
        is_helper = _TRITON_HELPER.search(path) if path else symbol == "cuModuleGetFunction"
        yield Clue("triton-helper" if is_helper else "driver-symbol", library, path, symbol)
    elif library or (library := next(iter(re.findall(r"libcudnn\w*\.so[.\d]*$", path)), "")):
        release = ".".join(next(iter(_JIT_RELEASE.findall(symbol)), ()))
        symbol = f"__{symbol.lstrip('_')}" if release else symbol  # Markdown eats the underscores
        yield Clue("symbol", library, path, symbol, (("release", release),))


def _not_loaded(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    name, before = text.original(match, 1), text.before(match)
    is_missing = not re.search("short|header", match[0])
    program = before.rpartition(": error while loading shared libraries: ")
    path = paths.at_the_end(program[0]) or program[0].rpartition(" ")[2] if " " not in program[2] else ""
    if _TORCH_CUDA_LIBRARY.fullmatch(name):
        yield Clue("torch-library", name)
    elif not is_missing and re.match("libnv(dla|media|rm|buf)", name):  # parts of a Jetson's driver
        yield Clue("bad-file", name, fields=(("jetson", "yes"),))
    elif _RAPIDS_LIBRARY.match(name):
        yield Clue("rapids-library", name)
    elif name in ("libc10.so", "libtorch.so", "libtorch_cpu.so", "libtorch_python.so"):
        yield Clue("torch-first", name)
    elif catalog.is_cuda_library(name):
        # TensorFlow also tries optional libraries, and reports them with the same message.
        is_a_try = "dlerror" in before[-60:] or "dynamic library" in before[-30:] + match[0]
        if not (is_a_try and name.startswith(("libnvinfer", "libcupti"))):
            kind = "driver-load" if catalog.is_driver_library(name) else "load"
            yield Clue(f"{kind}-tried" if is_a_try else kind if is_missing else "bad-file", name, path)


def _of_library(kind: str) -> Reader:
    def clues(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
        name = text.original(match, 1)
        name = name if name.startswith("lib") else f"lib{name}.so"
        user = text.original(match, 2) if len(match.groups()) > 1 else ""
        if catalog.is_cuda_library(name):
            is_driver = catalog.is_driver_library(name) and kind != "version"
            yield Clue("driver-link" if is_driver else kind, name, user)
        elif catalog.is_cuda_library(user):
            yield Clue("sysroot", os.path.basename(user))

    return clues


def _unresolved_by_msvc(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    name = text.original(match, 1)
    if "cudaRegisterLinkedBinary" in name:
        yield Clue("device-link")
    elif name.endswith(".lib") and catalog.is_cuda_library(name):
        yield Clue("msvc-link", name)
    elif library := catalog.library_of_symbol(name):
        yield Clue("msvc-link", f"{library.stem.replace('nvidia-ml', 'nvml')}.lib", detail=name)


def _numbered(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    """Yield a CUDA error number. Other tools have such numbers too, so a CUDA term must precede it."""
    words = re.split(r"\d|\] ", text.before(match)[-60:])[-1]
    is_exit_status = words.rstrip().endswith(("exit", "non-zero"))
    if re.search(r"\bCUDA\b|\bcuda\b|\bcu(da)?[A-Z]|Cuda|cudart", words) and not is_exit_status:
        yield Clue(f"error-{match[1]}")


def _site(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
    name = text.original(match).rpartition("-packages")[0] + "-packages"
    yield Clue("site", path=paths.at_the_end(text.before(match) + name))


def _named(kind: str) -> Reader:
    def clues(text: Text, match: re.Match[str], paths: Paths) -> Iterator[Clue]:
        yield Clue(kind, path=text.original(match, 1))

    return clues


READERS: list[tuple[str, Reader]] = [
    (
        rf"undefined reference(?: to|:| due to \S{{1,40}}:) {_SYMBOL}(?:', version '{_LIBRARY})?",
        _undefined_reference,
    ),
    (r"[«»'\"„「] ?(_{0,2}(?:cu|nv)\w{3,80})(?:@@?([\w.+-]{1,60}))? ?[«»'\"“」]", _in_another_language),
    (rf"undefined symbol:? (?:\S{{1,400}}\.o: )?{_SYMBOL}(?:, version {_LIBRARY})?", _undefined_symbol),
    (rf"{_LIBRARY}, needed by {_PATH}, not found", _of_library("link")),
    (r"cannot find -l(\w{1,40})", _of_library("no-flag")),
    (r"ld ?: (?:[^ :/]{1,20} ){0,4}-l(\w{1,40})(?: [^ :/-]{1,20}){0,4} ?:", _of_library("no-flag")),
    (rf"{_LIBRARY}: (?:{_CANNOT_OPEN})", _not_loaded),
    (r"unable to find library -l(\w{1,40})", _of_library("no-flag")),
    (r"library not found: (\w{1,40})", _of_library("no-flag")),
    (rf"version ['\"]?{_LIBRARY}['\"]? not found", _of_library("version")),
    (
        rf"{_LIBRARY}(?:: (?:cannot open shared obj|file too short|invalid elf header|no such file)"
        r"| => not found)",
        _not_loaded,
    ),
    (rf"library '?{_LIBRARY}'? is not found or cannot be loaded", _not_loaded),
    (rf"could not load (?:dynamic )?library '?{_LIBRARY}'?[;.] (?:dl)?error: (?!/)", _not_loaded),
    (r"lnk20(?:01|19).{0,60}? (?:__imp_)?(_{0,2}(?:cu|nv|nccl)\w{3,80})", _unresolved_by_msvc),
    (r"lnk1(?:181|104).{0,40}?['\"](\w{1,40}\.lib)", _unresolved_by_msvc),
    *(
        (rf"{word}\W{{0,4}}{_ERROR_NUMBERS}", _numbered)
        for word in ("error", "code", "status", "returned", "failure")
    ),
    (r"/(?:site|dist)-packages/", _site),
    (r"\b([a-z]:\\[^\"':<>|?*]{1,260}?\\site-packages)\\", _named("windows-site")),
    (rf"\bldd {_PATH}", _named("file")),
    (r"(?<![^ '\"])(/[^ '\"]{0,400}/nvcc)(?= -| \S+\.cu)", _named("nvcc")),
    (r"(?<![^ '\"])(nvcc)(?= -| \S+\.cu)", _named("nvcc-on-path")),
    (r" -i(/[^ '\"]{0,400})/include(?!\S)", _named("include-root")),
    (rf"backend from {_PATH}", _named("backend")),
]
