import os
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile
from support import parts
from support.machine import machine_of
from support.sandbox import need_namespace

from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.elf.binary import BadFile
from cudaguard_build.formats.elf.read import read_binary
from cudaguard_build.platforms.linux.ld_so_cache import parse_cache
from cudaguard_build.platforms.linux.ld_so_conf import configured_dirs


def system_library(name):
    return parts.call("g++", f"-print-file-name={name}").strip()


def symbols_by_pyelftools(path):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        names = {}
        if definitions := elf.get_section_by_name(".gnu.version_d"):
            names |= {entry["vd_ndx"]: next(aux).name for entry, aux in definitions.iter_versions()}
        if needs := elf.get_section_by_name(".gnu.version_r"):
            names |= {aux["vna_other"]: aux.name for _, each in needs.iter_versions() for aux in each}
        versions = elf.get_section_by_name(".gnu.version")
        for index, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols()):
            node = versions.get_symbol(index)["ndx"] if versions else None
            version = names.get(node & 0x7FFF) if isinstance(node, int) else None
            if symbol.name:
                yield symbol.name, version, symbol["st_shndx"] != "SHN_UNDEF"


@pytest.mark.parametrize("name", ["cudart", "libstdc++", "libc", "sysv hash", "no exports"])
def test_symbols_equal_those_of_pyelftools(name, world):
    path = {
        "cudart": lambda: parts.wheels13() / "lib/libcudart.so.13",
        "libstdc++": lambda: system_library("libstdc++.so.6"),
        "libc": lambda: system_library("libc.so.6"),
        "sysv hash": lambda: world.library(
            "a.so", "int g(); int f() { return g(); }", "-Wl,--hash-style=sysv"
        ),
        "no exports": lambda: world.library("a.so", "", versions="{ local: *; };"),
    }[name]()
    expected = list(symbols_by_pyelftools(path))
    table = read_binary(LOCAL, str(path)).symbols
    assert {(each.name, each.version) for each in table.references} == {
        (n, v) for n, v, d in expected if not d
    }
    for symbol, version, defined in expected:
        assert table.defines(symbol, version) == defined, symbol
    assert not table.defines("no_such_symbol" * 500)


def test_a_file_without_section_headers_is_read(world):
    path = world.library("liba.so", "int f() { return 1; }", "-Wl,-rpath,/x")
    data = bytearray(path.read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    path.write_bytes(data)
    binary = read_binary(LOCAL, str(path))
    assert (binary.soname, binary.runpath or binary.rpath) == ("liba.so", "/x")
    assert binary.symbols.defines("f")


def test_no_cut_or_flipped_byte_raises(world):
    data = world.library("liba.so", versions="V1 { f; };").read_bytes()
    path, refused = world.path("damaged.so"), 0
    flipped = [data[:at] + b"\xff" + data[at + 1 :] for at in range(0, 1400, 3)]
    for variant in [*(data[:size] for size in range(0, len(data), 97)), *flipped]:
        path.unlink(missing_ok=True)
        path.write_bytes(variant)
        result = read_binary(LOCAL, str(path))
        refused += isinstance(result, BadFile)
        if not isinstance(result, BadFile) and result.symbols:
            assert isinstance(result.symbols.references, tuple)
            assert isinstance(result.symbols.defines("f"), bool)
    assert refused > 100


def test_a_fifo_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "liba.so")
    assert read_binary(LOCAL, str(tmp_path / "liba.so")).what == "not a regular file"


def test_reading_does_not_run_the_library(world):
    trap = f'__attribute__((constructor)) void run() {{ creat("{world.root}/ran", 0600); }}'
    library = world.library("liba.so", "int creat(const char*, int);" + trap)
    parts.call(sys.executable, "-m", "cudaguard_build", "probe", library)
    assert not (world.root / "ran").exists()


@pytest.mark.parametrize("layout", ["new", "compat", "old"])
def test_the_cache_reads_as_ldconfig_prints_it(layout, sandbox):
    cache = sandbox.home / "cache"
    sandbox.ok("/sbin/ldconfig", "-iX", "-c", layout, "-C", cache)
    printed = subprocess.check_output(["/sbin/ldconfig", "-p", "-C", cache], text=True)
    expected = [(line.split()[0], line.split()[-1]) for line in printed.splitlines() if "x86-64" in line]
    parsed = parse_cache(cache.read_bytes(), "x86_64")
    assert expected and [(name, path) for name, paths in parsed.items() for path in paths] == expected
    assert parse_cache(cache.read_bytes()[:200], "x86_64") == {}


def test_ld_so_conf_follows_includes_once(world):
    world.path("etc/ld.so.conf").write_text("/first/ # why\ninclude conf.d/*.conf\n/last\n")
    world.path("etc/conf.d/a.conf").write_text("/a\ninclude /etc/ld.so.conf\n")
    world.path("etc/conf.d/b.conf").write_text("/b=libc6\n")
    assert configured_dirs(machine_of(), str(world.root)) == ("/first", "/a", "/b", "/last")


@pytest.mark.parametrize(("layout", "honoured"), [("new", True), ("old", True), ("compat", False)])
def test_a_hwcaps_copy_in_the_cache_is_passed_over_in_the_compat_format(layout, honoured, sandbox, world):
    need_namespace("mount its own ld.so.cache")
    world.library("lib/libx.so", "int f() { return 1; }")
    world.library("lib/glibc-hwcaps/x86-64-v2/libx.so", "int f() { return 2; }")
    program = world.compile("app", "int f(); int main() { return f(); }", "lib/libx.so")
    cache = world.root / "cache"
    if sandbox.run("/sbin/ldconfig", "-iX", "-c", layout, "-C", cache, world.root / "lib").returncode:
        pytest.skip("ldconfig crashes on this set of libraries")
    real = sandbox.run("sh", "-c", f"mount --bind {cache} /etc/ld.so.cache && {program}").returncode
    paths = parse_cache(cache.read_bytes(), "x86_64")["libx.so"]
    assert (real == 2) == ("glibc-hwcaps" in paths[0]) == honoured


@pytest.mark.parametrize("name", ["libstdc++.so.6", "libc.so.6", "cc1plus"])
def test_the_dynamic_section_equals_that_of_pyelftools(name):
    path = parts.call("g++", f"-print-{'file' if '.' in name else 'prog'}-name={name}").strip()
    binary = read_binary(LOCAL, path)
    with open(path, "rb") as file:
        elf = ELFFile(file)
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        needs = elf.get_section_by_name(".gnu.version_r").iter_versions()
        assert binary.version_needs == {need.name: tuple(x.name for x in each) for need, each in needs}
        assert binary.interpreter == next((x.get_interp_name() for x in elf.iter_segments("PT_INTERP")), None)
    assert binary.needed == tuple(tag.needed for tag in tags if hasattr(tag, "needed"))
    assert binary.soname == next((tag.soname for tag in tags if hasattr(tag, "soname")), None)
