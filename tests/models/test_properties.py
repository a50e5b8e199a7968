"""Properties of the parsers, on drawn inputs. Only CannotCheck and InputError may leave them."""

import contextlib
import io
import json
import os
import shlex
import struct

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import parts
from support.machine import local_files, machine_of
from support.sandbox import valid_report
from support.world import World

import cudaguard_build
from cudaguard_build.checks import CHECKS
from cudaguard_build.errors import CannotCheck, InputError
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.device_code import units
from cudaguard_build.formats.elf.binary import Binary
from cudaguard_build.formats.elf.read import read_binary, read_note
from cudaguard_build.formats.elf.symbols import _gnu_hash
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.platforms.linux.ld_so_cache import parse_cache
from cudaguard_build.platforms.linux.ld_so_conf import configured_dirs
from cudaguard_build.platforms.linux.link import link
from cudaguard_build.platforms.linux.link_inputs import InputFinder
from cudaguard_build.platforms.linux.link_line import parse_link_line
from cudaguard_build.platforms.linux.linker_query import LinkerQuery
from cudaguard_build.render import FORMATS
from cudaguard_build.settings import Settings, load_settings

NO_TOOLS = {"PATH": "/nowhere"}
EXTREMES = [bytes(4), b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x01\0\0\0", b"\0\0\0\x80"]


def damaged(data, *spans):
    """Some bytes overwritten, within the spans where a parser looks, and perhaps the end cut off."""

    def apply(patches, end):
        result = bytearray(data)
        for offset, patch in patches:
            result[offset : offset + len(patch)] = patch
        return bytes(result[:end])

    offsets = st.one_of([st.integers(start, end - 1) for start, end in spans or [(0, len(data))]])
    patch = st.tuples(offsets, st.sampled_from(EXTREMES) | st.binary(min_size=1, max_size=4))
    ends = st.one_of(st.none(), st.none(), st.none(), st.integers(0, len(data)))
    return st.builds(apply, st.lists(patch, min_size=1, max_size=8), ends)


def jumble(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=4), max_size=25)


def rewrite(path, data):
    path.unlink(missing_ok=True)  # an earlier example may still have it mapped
    path.write_bytes(data)
    return str(path)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("samples"))
    world.library("libcudart.so.13", "int cudaFree() { return 0; }", versions="V1 { cudaFree; };")
    code = "int cudaFree(); int f() { return cudaFree(); }"
    for style in "gnu", "sysv":
        flags = f"-Wl,--hash-style={style},-rpath,$ORIGIN,-z,noseparate-code,-z,norelro,-s"
        world.library(f"{style}.so", code, "libcudart.so.13", flags, versions="V2 { f; };")
    world.path("kernel.cu").write_text("__global__ void kernel() {}")
    nvcc = [parts.wheels13() / "bin/nvcc", "-gencode=arch=compute_86,code=[sm_86,compute_86]"]
    parts.call(*nvcc, "-c", "kernel.cu", cwd=world.root)
    return world.root


def targets(path):
    return [{str(entry.arch) for entry in unit.entries} for unit in units(path)]


@given(name=st.binary(max_size=1500))
def test_the_hash_equals_the_one_of_the_specification(name):
    expected = 5381
    for byte in name:
        expected = (expected * 33 + byte) & 0xFFFFFFFF
    assert _gnu_hash(name + b"\0") == expected


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@given(data=st.data())
def test_a_damaged_library_gets_a_report_or_a_clear_refusal(samples, style, data):
    path = rewrite(samples / "damaged.so", data.draw(damaged((samples / f"{style}.so").read_bytes())))
    try:
        report = cudaguard_build.probe(path, env=NO_TOOLS)
    except InputError as error:
        assert str(error).startswith(f"{path} is ")
        return
    valid_report(FORMATS["json"](report))
    assert all(render(report) for render in FORMATS.values())
    with contextlib.suppress(CannotCheck):
        if isinstance(binary := read_binary(LOCAL, path), Binary) and binary.symbols:
            assert not binary.symbols.defines("a name that no patch spells")
            assert read_note(path, b"NVIDIA Corporation") == b""


@given(data=st.data())
def test_damaged_device_code_yields_only_architectures(samples, data):
    whole = (samples / "kernel.o").read_bytes()
    assert targets(str(samples / "kernel.o")) == [{"sm_86", "compute_86"}]
    start, (sections,) = whole.index(b"\x50\xed\x55\xba"), struct.unpack_from("<Q", whole, 40)
    spans = (0, 64), (start, start + 200), (sections, len(whole))
    found = targets(rewrite(samples / "damaged.o", data.draw(damaged(whole, *spans))))
    assert all(name.startswith(("sm_", "compute_")) for each in found for name in each)


NAME = st.text("abc.-+/\u00e9", min_size=1, max_size=12)


def cache_of(pairs):
    first, strings, entries = 48 + 24 * len(pairs), b"", b""
    for name, path in pairs:
        key, value = name.encode() + b"\0", path.encode() + b"\0"
        entries += struct.pack("<iII12x", 0x303, first + len(strings), first + len(strings) + len(key))
        strings += key + value
    return b"glibc-ld.so.cache1.1" + struct.pack("<I24x", len(pairs)) + entries + strings


@given(pairs=st.lists(st.tuples(NAME, NAME), max_size=8), old_head=st.booleans(), data=st.data())
def test_a_cache_reads_back_and_a_damaged_one_yields_no_more(pairs, old_head, data):
    whole = (b"ld.so-1.7.0".ljust(16, b"\0") if old_head else b"") + cache_of(pairs)
    parsed = parse_cache(whole, "x86_64")
    assert parsed == {name: [path for other, path in pairs if other == name] for name, _ in pairs}
    assert sum(map(len, parse_cache(data.draw(damaged(whole)), "x86_64").values())) <= len(whole) // 12


@given(words=jumble("include ", "hwcap", "\n", " ", "#", "=", "/", "*", "[", "/etc/ld.so.conf", "\0", "lib"))
def test_any_ld_so_conf_gives_folders(samples, words):
    (samples / "etc").mkdir(exist_ok=True)
    rewrite(samples / "etc/ld.so.conf", "".join(words).encode())
    assert not any(set(folder) & set("#=\0\n ") for folder in configured_dirs(machine_of(), str(samples)))


@given(folders=st.lists(st.text("ab/ ,'\"=\u00e9;", min_size=1, max_size=8), max_size=5), data=st.data())
def test_every_spelling_of_rpath_reads_alike(samples, toolchain, folders, data):
    arguments = []
    for folder in folders:
        spellings = [["-Xlinker", "-rpath", "-Xlinker", folder], ["-Xlinker", f"--rpath={folder}"]]
        spellings += [[f"-Wl,-rpath,{folder}"], ["-Wl,-R", f"-Wl,{folder}"]] if "," not in folder else []
        arguments += data.draw(st.sampled_from(spellings))
    rewrite(samples / "arguments", shlex.join(arguments).encode())
    for words in arguments, ["@arguments"]:
        assert toolchain.link_command(["gcc"], words, str(samples))[1].rpath == folders


@pytest.fixture(scope="module")
def toolchain():
    return LinkerQuery(machine_of(dict(os.environ), "/"))


LINK_WORDS = ("-L", "-l", "-l:", "-L=", "-rpath", "-rpath-link=", "-z", "-m", "-", "--", "=", ".", "$ORIGIN")
LINK_WORDS += ("--pop-state", "--push-state", "--as-needed", "-Bstatic", "-shared", "gnu.so", "script.so")
SCRIPT_WORDS = ("GROUP(", "INPUT (", "AS_NEEDED(", ")", " ", "/*", "*/", "script.so", "gnu.so", "-lc", "/")


@given(words=jumble(*LINK_WORDS), script=jumble(*SCRIPT_WORDS), response=jumble("'", '"', "\\", " @response"))
def test_any_link_line_gives_a_verdict(samples, toolchain, words, script, response):
    rewrite(samples / "script.so", "".join(script).encode())
    rewrite(samples / "response", "".join(response).encode())
    host, folder = machine_of({}, str(samples)), str(samples)
    linker, _ = toolchain.link_command(["gcc"], [], folder)
    with contextlib.suppress(CannotCheck):
        assert toolchain.link_command(["gcc"], ["@response"], folder)[0] == linker
    with contextlib.suppress(CannotCheck):
        line = parse_link_line(word.replace("\0", "") for word in words)  # no argument holds a NUL
        linked = link(Binary("/out", "x86_64", target="out"), line, InputFinder(linker, host, local_files()))
        assert set(linked.resolution.root.needed) <= {found.name for found in linked.inputs}


STATEMENTS = (
    "/usr/bin/ld: ../bin/libggml-cuda.so.0: undefined reference to `cudaFree@libcudart.so.13'",
    "app: error while loading shared libraries: libcublas.so.12: cannot open shared object file",
    "ImportError: /x/lib/python3.11/site-packages/a.so: undefined symbol: __nvJitLinkComplete_12_4",
    "nvcc fatal   : Unsupported gpu architecture 'compute_61'",
    "CUDA error 803",
    "load_backend: loaded CPU backend from /x/libggml-cpu.so",
)


@given(words=jumble(*STATEMENTS, *" ".join(STATEMENTS).split(), " ", "\n", "\x1b[31m", "\0"), data=st.data())
def test_any_log_gets_a_report(words, data):
    text = ("".join(words) + "\n").encode(data.draw(st.sampled_from(["utf-8", "utf-16"])))
    report = cudaguard_build.diagnose(io.BytesIO(data.draw(st.just(text) | damaged(text))), env=NO_TOOLS)
    assert valid_report(FORMATS["json"](report))["failed"] == bool(report.findings)
    assert all(render(report) for render in FORMATS.values())


@given(statement=st.sampled_from(STATEMENTS), before_the_seam=st.integers(0, 2200))
def test_a_clue_is_the_same_wherever_a_chunk_ends(statement, before_the_seam):
    alone = find_clues(io.BytesIO(statement.encode()))
    padding = b"\n" * ((1 << 20) - before_the_seam)
    assert alone and find_clues(io.BytesIO(padding + statement.encode() + b"\n" * 3000)) == alone


KEYS = ("mode", "ignore", "fail-on", "required", "runtime", "target-driver", "target-arch", "expect-cuda")
VALUES = ("ON", "warn", "86", "8.6", "580.65", "older-minor", ";", "\u0663\u0663", "9" * 5000)


@given(key=st.sampled_from(KEYS), words=jumble(*VALUES))
def test_a_setting_means_the_same_from_every_source(samples, key, words):
    def outcome(**sources):
        try:
            return load_settings(
                machine_of(sources.pop("env", {}), "/"), CHECKS, **{"project": "/nowhere", **sources}
            )
        except InputError as error:
            assert "\n" not in str(error)
            return None

    value = "".join(words[:3]).replace("\x7f", "") or "ON"
    rewrite(
        samples / "pyproject.toml",
        f"[tool.cudaguard]\n{key} = {json.dumps(value, ensure_ascii=False)}".encode(),
    )
    variable = {"CUDAGUARD_" + key.upper().replace("-", "_"): value}
    expected = outcome(flags={key: value})
    assert outcome(env=variable) == outcome(cmake_variables=variable) == expected
    assert outcome(project=str(samples)) == expected


@given(
    words=jumble("[tool.cudaguard]\n", "[[tool]]\n", *KEYS, " = ", "[", "]", "{", "}", '"', "\n", "1", "1.5")
)
@example(words=["cudaguard = ", "[" * 5000])
@example(words=["cudaguard = ", "9" * 5000])
def test_any_pyproject_gives_settings_or_a_clear_refusal(samples, words):
    rewrite(samples / "pyproject.toml", "".join(words).encode())
    try:
        assert isinstance(load_settings(machine_of({}, "/"), CHECKS, project=str(samples)), Settings)
    except InputError as error:
        assert "pyproject.toml" in str(error)
