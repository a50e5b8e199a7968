"""Each rule of the linker model, held against the real GNU ld, gold, LLD and mold."""

import pytest
from support import parts
from support.machine import local_files, machine_of
from support.world import World

from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.elf.binary import Binary
from cudaguard_build.formats.elf.read import read_binary
from cudaguard_build.platforms.linux.link import link
from cudaguard_build.platforms.linux.link_inputs import InputFinder
from cudaguard_build.platforms.linux.linker_query import LinkerQuery

ALL = {"bfd", "gold", "lld", "mold"}


def arrange(world, *middle_flags):
    """libm1.so needs f@V from libx.so.1. Only the copy in good/ has it."""
    world.library("good/libx.so.1", versions="V { f; };")
    world.library("old/libx.so.1", "int other() { return 0; }", versions="V { other; };")
    world.library("plain/libx.so.1")
    world.library("major/libx.so.2", versions="V2 { f; };")
    world.path("empty/libx.so.1").touch()
    world.path("devel/libx.so").symlink_to("../good/libx.so.1")
    world.path("script/libx.so").write_text(
        f"/* a script */ GROUP ( AS_NEEDED ( {world.root}/good/libx.so.1 ) )"
    )
    world.library("libm1.so", "int f(); int g() { return f(); }", "good/libx.so.1", *middle_flags)
    world.compile("main.o", "int g(); int main() { return g(); }", "-c")
    return world


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    return arrange(World(tmp_path_factory.mktemp("world")))


def both(world, arguments, **env):
    """The real link, and the model's."""
    arguments = ["main.o", "libm1.so", *arguments.replace("@", str(world.root)).split()]
    real = world.start(world.compiler, "-o", "app", *arguments, **env)
    host = machine_of(world.environment(env), str(world.root))
    linker, line = LinkerQuery(host).link_command([world.compiler], arguments, host.cwd)
    output = Binary(f"{world.root}/app", linker.arch, target="app")

    def main_calls(inputs):
        return [found for found in inputs if found.name in ("libm1.so", "libc.so.6")]

    predicted = link(output, line, InputFinder(linker, host, local_files()), main_calls).resolution
    assert predicted.works == (real.returncode == 0), real.stderr
    return predicted


@pytest.mark.parametrize("flavour", sorted(ALL))
@pytest.mark.parametrize(
    ("arguments", "env", "failing"),
    [
        ("", {}, {"bfd"}),
        ("-L@/good", {"LIBRARY_PATH": "@/good"}, {"bfd"}),
        ("-Wl,-rpath-link,@/good", {}, set()),
        ("-Xlinker -rpath -Xlinker @/good", {}, set()),
        ("-Wl,-rpath,$ORIGIN/good", {}, set()),
        ("-Wl,-rpath=@/devel", {}, {"bfd"}),
        ("-Wl,-rpath,@/old -Wl,-rpath-link,@/good", {}, set()),
        ("-Wl,-rpath,@/old", {"LD_LIBRARY_PATH": "@/good"}, {"bfd"}),
        ("", {"LD_LIBRARY_PATH": "@/empty:@/good"}, set()),
        ("", {"LD_LIBRARY_PATH": "/nowhere;@/good"}, {"bfd"}),
        ("", {"LD_RUN_PATH": "@/good"}, set()),
        ("-Wl,-rpath,/nowhere", {"LD_RUN_PATH": "@/good"}, {"bfd"}),
        ("-Wl,--as-needed -L@/devel -lx", {}, set()),
        ("-L @/script -l x", {}, set()),
        ("-L@/good -l:libx.so.1", {}, set()),
        ("-Wl,--no-as-needed old/libx.so.1", {}, {"bfd", "gold", "lld"}),
        ("-Wl,--no-as-needed plain/libx.so.1", {}, {"bfd", "gold", "lld"}),
        ("-Wl,--no-as-needed major/libx.so.2", {}, {"bfd"}),
        ("-Wl,--allow-shlib-undefined", {}, set()),
        ("-Wl,--unresolved-symbols=ignore-in-shared-libs", {}, set()),
        ("-shared -Wl,-z,defs", {}, set()),
        ("-shared -Wl,--no-allow-shlib-undefined", {}, {"bfd"}),
        ("-Wl,-rpath-link,@/good -lcublasmp", {}, ALL),
    ],
)
def test_verdicts(shared_world, flavour, arguments, env, failing):
    parts.need(f"ld.{flavour}")
    assert both(shared_world, f"-fuse-ld={flavour} {arguments}", **env).works == (flavour not in failing)


@pytest.mark.parametrize("flavour", sorted(ALL))
@pytest.mark.parametrize("flags", ["", "-Wl,--disable-new-dtags", "-Wl,--no-as-needed good/libx.so.1"])
def test_the_planned_binary_matches_the_real_one(shared_world, flavour, flags):
    parts.need(f"ld.{flavour}")
    planned = both(shared_world, f"-fuse-ld={flavour} -Wl,-rpath,@/good,-rpath,/b {flags}").root
    real = read_binary(LOCAL, planned.path)
    assert (planned.rpath, planned.runpath, planned.interpreter) == (
        real.rpath,
        real.runpath,
        real.interpreter,
    )
    assert {name for name in planned.needed if "libx" in name} == {
        name for name in real.needed if "libx" in name
    }


def test_a_librarys_own_path_comes_after_ld_library_path(world):
    arrange(world, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/good")
    assert str(both(world, "").search_for("libx.so.1").rule) == "RPATH of libm1.so"
    assert not both(world, "", LD_LIBRARY_PATH="@/old").works


def test_a_missing_library_that_nothing_calls_does_not_fail_the_link(world):
    arrange(world)
    world.library("libm1.so", "int g() { return 0; }", "-Wl,--no-as-needed", "good/libx.so.1")
    assert both(world, "").works


def test_a_sysroot_prefixes_rpath_and_not_rpath_link(world):
    arrange(world, "-Wl,-rpath,@/good")
    for name in "usr", "lib", "lib64":
        world.path(f"sysroot/{name}").symlink_to(f"/{name}")
    assert not both(world, "--sysroot=@/sysroot -Wl,-rpath,@/good").works
    assert both(world, "--sysroot=@/sysroot -Wl,-rpath-link,@/good").works
    world.path("sysroot/etc/ld.so.conf").write_text("/inside\n")
    world.path("sysroot/inside").symlink_to(world.root / "good")
    assert str(both(world, "--sysroot=@/sysroot").search_for("libx.so.1").rule) == "ld.so.conf"


@pytest.mark.parametrize("compiler", ["clang", "aarch64-linux-gnu-gcc"])
def test_other_compilers(tmp_path, compiler):
    parts.need(compiler)
    world = arrange(World(tmp_path, compiler))
    assert not both(world, "").works
    assert both(world, "-Wl,-rpath,@/good").works
    assert both(world, "", LD_LIBRARY_PATH="@/good").works == (compiler == "clang")


def links(world, arguments, **env):
    """The linkers under which the link works."""
    parts.need(*(f"ld.{flavour}" for flavour in ALL))
    return {flavour for flavour in ALL if both(world, f"-fuse-ld={flavour} {arguments}", **env).works}


def cuda_world(world, *flags, code="int cudnnF(); int g() { return cudnnF(); }"):
    """Of symbols that are not CUDA's, the model supposes that the new code defines them."""
    world.library("good/libcudnn.so", "int cudnnF() { return 0; }")
    world.library("libm1.so", code, *flags)
    world.compile("main.o", "int g(); int main() { return g(); }", "-c")
    return world.root / "good/libcudnn.so"


def test_only_gnu_ld_records_ld_run_path(shared_world):
    for flavour in ALL:
        parts.need(f"ld.{flavour}")
        planned = both(shared_world, f"-fuse-ld={flavour}", LD_RUN_PATH="@/good").root
        assert planned.runpath == read_binary(LOCAL, planned.path).runpath
        assert bool(planned.runpath) == (flavour == "bfd")


def test_gold_and_mold_take_an_equals_sign_without_a_sysroot_literally(world):
    cuda_world(world, "good/libcudnn.so")
    assert links(world, "-L=@/good -lcudnn") == {"bfd", "lld"}
    assert links(world, "--sysroot=/ -L=@/good -lcudnn") == {"bfd", "lld", "mold"}


@pytest.mark.parametrize(
    ("make", "passing"),
    [
        (lambda path, good: path.mkdir(), {"bfd"}),
        (lambda path, good: path.symlink_to("gone"), {"bfd", "lld", "mold"}),
        (lambda path, good: path.write_bytes(good[:18] + b"\xb7" + good[19:]), {"bfd", "mold"}),
        (lambda path, good: path.write_bytes(good[:7] + b"\x09" + good[8:]), ALL),
        (lambda path, good: path.write_bytes(good[:-100]), set()),
    ],
    ids=["folder", "dangling", "other processor", "other system", "cut in the section headers"],
)
def test_each_linker_has_its_own_way_with_a_bad_candidate(world, make, passing):
    make(world.path("bad/libcudnn.so"), cuda_world(world, "good/libcudnn.so").read_bytes())
    assert links(world, "-L@/bad -L@/good -lcudnn") == passing


@pytest.mark.parametrize("is_called", [True, False])
def test_gnu_ld_stops_at_a_cut_need_even_if_nothing_calls_it(world, is_called):
    code = {} if is_called else {"code": "int g() { return 0; }"}
    good = cuda_world(world, "-Wl,--no-as-needed", "good/libcudnn.so", **code)
    world.path("bad/libcudnn.so").write_bytes(good.read_bytes()[:-100])
    assert not both(world, "-Wl,-rpath,@/bad:@/good").works


def test_gnu_ld_stops_at_a_need_without_section_headers(world):
    good = cuda_world(world, "good/libcudnn.so").read_bytes()
    world.path("bad/libcudnn.so").write_bytes(good[:40] + bytes(8) + good[48:60] + bytes(4) + good[64:])
    assert not both(world, "-Wl,-rpath,@/bad:@/good").works


def test_gnu_ld_looks_for_each_name_once(world):
    cuda_world(world)
    world.library(
        "libn.so", "int cudnnF(); int h() { return cudnnF(); }", "good/libcudnn.so", "-Wl,-rpath,@/good"
    )
    code = "int h(); int g() { return h(); }"
    world.library("libm1.so", code, "-Wl,--no-as-needed", "good/libcudnn.so", "libn.so")
    assert not both(world, "-Wl,-rpath,@").works
    world.library("libm1.so", code, "libn.so")
    assert both(world, "-Wl,-rpath,@").works


def test_a_linker_does_not_bind_a_plain_reference_to_a_hidden_version(world):
    cuda_world(world, "good/libcudnn.so")
    hidden = 'int old() { return 0; } __asm__(".symver old, cudnnF@V1");'
    world.library("old/libcudnn.so", hidden, versions="V1 { };")
    assert links(world, "-Wl,--no-as-needed old/libcudnn.so") == {"mold"}


def test_gnu_ld_keeps_a_library_that_an_earlier_one_calls_without_needing_it(world):
    cuda_world(world)
    planned = both(world, "-Wl,--as-needed good/libcudnn.so").root
    assert "libcudnn.so" in planned.needed and planned.needed == read_binary(LOCAL, planned.path).needed


def test_gold_and_lld_check_a_library_that_as_needed_drops(world):
    cuda_world(world, code="int g() { return 0; }")
    world.library("libn.so", "int cudnnF(); int h() { return cudnnF(); }", "good/libcudnn.so")
    world.library("old/libcudnn.so", "")
    assert links(world, "-Wl,--as-needed libn.so old/libcudnn.so") == {"bfd", "mold"}


def test_gold_and_lld_go_by_the_first_reference(world):
    cuda_world(world, code="int cudnnF() __attribute__((weak)); int g() { return cudnnF(); }")
    world.library("libn.so", "int cudnnF(); int h() { return cudnnF(); }", "good/libcudnn.so")
    world.library("old/libcudnn.so", "")
    assert links(world, "-Wl,--no-as-needed libn.so old/libcudnn.so") == {"gold", "lld", "mold"}


def test_gnu_ld_does_not_read_a_need_with_the_soname_of_an_input(world):
    cuda_world(world, "good/libcudnn.so")
    world.library("twin/libcudnn.so", "int cudnnF() { return 0; }", soname="libm1.so")
    assert not both(world, "-Wl,-rpath,@/twin").works


def test_gnu_ld_forgets_a_library_that_as_needed_drops(world):
    cuda_world(world, "good/libcudnn.so")
    world.library("old/libcudnn.so", "")
    assert "bfd" in links(world, "-Wl,--as-needed old/libcudnn.so -Wl,--no-as-needed good/libcudnn.so")


def test_mold_ignores_a_second_file_with_the_same_soname(world):
    parts.need("ld.mold")
    cuda_world(world, code="int g() { return 0; }")
    world.library("old/libcudnn.so", "")
    planned = both(
        world, "-fuse-ld=mold -Wl,--as-needed old/libcudnn.so -Wl,--no-as-needed good/libcudnn.so"
    ).root
    assert "libcudnn.so" not in planned.needed + read_binary(LOCAL, planned.path).needed
