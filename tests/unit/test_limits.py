"""Input that could hang a reader or fill its memory is read as far as a limit, and then refused."""

import os
import struct

import pytest
from elftools.elf.elffile import ELFFile
from support.machine import local_files, machine_of
from support.sandbox import findings
from support.world import script

import cudaguard_build
from cudaguard_build import limits
from cudaguard_build.errors import CannotCheck, InputError
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.elf.read import read_binary
from cudaguard_build.platforms.linux.ld_so_cache import parse_cache
from cudaguard_build.platforms.linux.ld_so_conf import configured_dirs
from cudaguard_build.platforms.linux.link_inputs import InputFinder
from cudaguard_build.platforms.linux.linker_query import LinkerQuery


def probe(*paths, **env):
    return cudaguard_build.probe(*paths, env={"PATH": "/nowhere", **env}).to_dict()


def refusal(report):
    assert (report["checked"], [code for _, code, _ in findings(report)]) == ([], ["not-checked"])
    return report["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([f"-soname={'x' * 5000}"], "over 4,096 bytes"),
        ([f"-rpath=/{'x' * (1 << 20)}"], "over 1,048,576 bytes"),
        ([f"-rpath={':'.join(f'/{n}' for n in range(10_001))}"], "over 10,000 entries"),
    ],
    ids=["name", "search path", "entries"],
)
def test_a_long_name_or_search_path(world, flags, says):
    world.path("arguments").write_text("\n".join(flags))
    world.path("a.c").write_text("int puts(); int f() { return puts(); }")
    assert world.start("gcc", "-w", "-shared", "-fPIC", "a.c", "-o", "a.so", "-Wl,@arguments").returncode == 0
    assert says in refusal(probe(world.root / "a.so"))


@pytest.mark.parametrize(
    ("limit", "says"), [("LIBRARIES", "libraries to find"), ("PLACES", "paths to search")]
)
def test_too_much_to_search(world, monkeypatch, limit, says):
    for n in range(4):
        below = ["-Wl,--no-as-needed,-rpath,@", f"lib{n - 1}.so"] if n else []
        top = world.library(f"lib{n}.so", "", *below)
    assert probe(top)["checked"] == ["load"]
    monkeypatch.setattr(limits, limit, 2)
    assert says in refusal(probe(top))


@pytest.mark.parametrize(
    ("limit", "says"),
    [("TABLE_ENTRIES", "dynamic entries"), ("SYMBOLS", "symbols"), ("SYMBOL_BYTES", "bytes of symbol names")],
)
def test_too_large_a_table(world, monkeypatch, limit, says):
    library = world.library("liba.so")
    monkeypatch.setattr(limits, limit, 2)
    assert f"over 2 {says}" in refusal(probe(library))


def test_a_hash_chain_that_never_ends(world):
    path = world.library("liba.so", "".join(f"int f{n};" for n in range(1100)))
    with open(path, "r+b") as file:
        section = ELFFile(file).get_section_by_name(".gnu.hash")
        buckets, first, bloom = struct.unpack_from("<III", section.data())
        file.seek(section["sh_offset"] + 16 + 8 * bloom)
        file.write(struct.pack("<I", first) * buckets + bytes(4 * 1100))
    with pytest.raises(CannotCheck, match=r"a hash chain of .* over 1,000 symbols"):
        read_binary(LOCAL, str(path)).symbols.defines("f1")


def test_a_cache_of_too_many_entries():
    count = limits.CACHE_ENTRIES + 1
    with pytest.raises(CannotCheck, match="over 50,000 entries"):
        parse_cache(b"glibc-ld.so.cache1.1" + struct.pack("<I24x", count) + bytes(24 * count), "x86_64")


def test_includes_that_go_too_deep(world):
    for n in range(40):
        world.path(f"etc/{n or 'ld.so'}.conf").write_text(f"include {n + 1}.conf")
    with pytest.raises(CannotCheck, match="over 32 levels"):
        configured_dirs(machine_of(), str(world.root))


def test_a_script_or_response_file_that_names_itself(world):
    world.path("libx.so").write_text(f"GROUP({'libx.so ' * 500})")
    world.path("arguments").write_text("@arguments @arguments")
    host = machine_of(world.environment({}), str(world.root))
    linker, line = LinkerQuery(host).link_command(["gcc"], ["libx.so"], host.cwd)
    with pytest.raises(CannotCheck, match="over 32 nested linker scripts"):
        list(InputFinder(linker, host, local_files()).resolve(line))
    with pytest.raises(CannotCheck, match="over 32 response files"):
        LinkerQuery(host).link_command(["gcc"], ["@arguments"], host.cwd)


def test_a_tool_that_never_stops_printing(world):
    with pytest.raises(InputError, match=r"the output of .*nvcc has over 67,108,864 bytes"):
        cudaguard_build.probe(nvcc=script(world.path("bin/nvcc"), "exec cat /dev/zero"))


def test_libraries_that_need_each_other(world):
    first = world.library("libnccl.so")
    world.library("libb.so", "", "-Wl,--no-as-needed,-rpath,@", first)
    world.library("libnccl.so", "", "-Wl,--no-as-needed,-rpath,@", "libb.so")
    report = probe(world.root)
    assert (report["checked"], findings(report)) == (["load"], [])


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to(path.name)], ids=["FIFO", "loop"])
def test_a_fifo_or_a_symlink_loop_in_the_place_of_any_file(world, monkeypatch, make):
    library = world.library("good/libcudnn_own.so")
    program = world.compile("app", "int f(); int main() { return f(); }", library)
    for name in "libcudnn_own.so", "a.whl", "CMakeCache.txt", "pyproject.toml", "bin/nvcc":
        make(world.path(name))
    monkeypatch.chdir(world.root)
    assert probe(world.root, LD_LIBRARY_PATH=f"{world.root}:good", CUDA_HOME=str(world.root))["failed"]
    assert not probe(program, LD_LIBRARY_PATH="good")["failed"]
    for options in {"build_dir": "."}, {"nvcc": "bin/nvcc"}:
        with pytest.raises(InputError):
            cudaguard_build.probe(**options)
    for name in "libcudnn_own.so", "a.whl":
        with pytest.raises(InputError, match=name):
            probe(name)
