"""Each rule of the loader model, held against the real ld.so."""

import os
import shutil
import signal

import pytest
from support import parts
from support.machine import local_files, machine_of
from support.world import World

from cudaguard_build.machine.files import Disk, Files
from cudaguard_build.platforms.linux.glibc import read_glibc
from cudaguard_build.platforms.linux.loader import Loader, Process

RPATH, RUNPATH = "-Wl,--disable-new-dtags,-rpath,", "-Wl,--enable-new-dtags,-rpath,"
FAILS = None


def build(world, middle=(), program=()):
    """app -> libm1.so -> libx.so, of which a/ and b/ each hold a copy that returns its own number."""
    for number, folder in enumerate("ab", 1):
        world.library(f"{folder}/libx.so", f"int f() {{ return {number}; }}")
    world.library("m/libm1.so", "int f(); int g() { return f(); }", "b/libx.so", *middle)
    return link_program(world, *program)


def link_program(world, *flags):
    code = "int g(); int main() { return g(); }"
    return world.compile(
        "app", code, "m/libm1.so", "-Wl,--allow-shlib-undefined", *(flags or [RUNPATH + "@/m"])
    )


def predict(world, program, root="/", **env):
    host = machine_of(world.environment(env), str(world.root), root)
    files = Files(Disk(host))
    binary = files.open(str(program))
    return Process(Loader(host, files, read_glibc(host, binary.arch, binary.interpreter)), binary).started


def agree(world, program, expected, **env):
    """`expected` is the number of the copy that must run."""
    real, predicted = world.start(program, **env), predict(world, program, **env)
    assert (
        FAILS if "not found" in real.stderr or real.returncode not in (1, 2) else real.returncode
    ) == expected, real.stderr
    assert (not predicted.failed and not predicted.unbound) == (expected is not FAILS)
    if expected is not FAILS:
        assert os.path.samefile(
            predicted.search_for("libx.so").found.path, world.root / f"{' ab'[expected]}/libx.so"
        )
    return real, predicted


@pytest.mark.parametrize(
    ("middle", "program", "library_path", "expected"),
    [
        ([], [], "", FAILS),
        ([RUNPATH + "@/a"], [], "", 1),
        ([RUNPATH + "@/a"], [], "@/b", 2),
        ([RPATH + "@/a"], [], "@/b", 1),
        ([], [RUNPATH + "@/m:@/a"], "", FAILS),
        ([], [RPATH + "@/m:@/a"], "@/b", 1),
        ([RUNPATH + "/nowhere"], [RPATH + "@/m:@/a"], "", FAILS),
        ([RUNPATH + "@/b"], [RUNPATH + "@/m:@/a", "-Wl,--no-as-needed", "b/libx.so"], "", 1),
        ([RUNPATH + "$ORIGIN/../a"], [], "", 1),
        ([RUNPATH + "${ORIGIN}/../b"], [], "", 2),
        ([], [], "$ORIGIN/b", 2),
        ([], [], "/nowhere;@/b", 2),
        ([RUNPATH + "/nowhere;@/b"], [], "", FAILS),
        ([], [], "a", 1),
        ([RUNPATH + "@/b"], [], "app:@/a", 2),
        ([], [], "@/app:@/a", 1),
    ],
)
def test_search_order(world, middle, program, library_path, expected):
    agree(world, build(world, middle, program), expected, LD_LIBRARY_PATH=library_path)


def test_the_trace_gives_each_place_with_its_rule(world):
    _, predicted = agree(world, build(world, [RUNPATH + "@/a"]), 1, LD_LIBRARY_PATH="/one:/two")
    assert [(str(step.rule), step.path) for step in predicted.search_for("libx.so").steps] == [
        ("LD_LIBRARY_PATH", "/one/libx.so"),
        ("LD_LIBRARY_PATH", "/two/libx.so"),
        ("RUNPATH of libm1.so", f"{world.root}/a/libx.so"),
    ]


def test_an_empty_entry_is_the_working_folder(world):
    program = build(world)
    (world.root / "libx.so").symlink_to("a/libx.so")
    agree(world, program, 1, LD_LIBRARY_PATH="/nowhere:")


def test_a_preload_beats_rpath_and_a_missing_one_is_ignored(world):
    agree(world, build(world, [RPATH + "@/a"]), 2, LD_PRELOAD="/nowhere.so @/b/libx.so")


def test_origin_is_the_links_folder_for_a_library_and_the_files_for_a_program(world):
    build(world, [RUNPATH + "$ORIGIN/../a"])
    world.path("deep/m/libm1.so").symlink_to(world.root / "m/libm1.so")
    world.path("deep/a").symlink_to(world.root / "b")
    world.path("bin/app").symlink_to(link_program(world, RUNPATH + "$ORIGIN/deep/m"))
    agree(world, world.root / "bin/app", 2)


@pytest.mark.parametrize("subfolder", ["glibc-hwcaps/x86-64-v2", "$LIB", "$PLATFORM"])
def test_tokens_and_hwcaps(world, subfolder):
    program = build(world)
    tokens = read_glibc(machine_of({}, "/"), "x86_64").tokens
    world.path(f"b/{tokens.get(subfolder[1:], subfolder)}/libx.so").symlink_to(world.root / "a/libx.so")
    agree(world, program, 1, LD_LIBRARY_PATH=f"@/b/{subfolder}" if "$" in subfolder else "@/b")


def patched(offset, value):
    def damage(path, world):
        data = bytearray((world.root / "a/libx.so").read_bytes())
        data[offset] = value
        path.write_bytes(data)

    return damage


BAD_CANDIDATES = {
    "32-bit": (patched(4, 1), 2),
    "other machine": (patched(18, 183), 2),
    "dangling": (lambda path, _: path.symlink_to("gone"), 2),
    "empty": (lambda path, _: path.touch(), FAILS),
    "text": (lambda path, _: path.write_text("INPUT(libx.so.1)\n" * 80), FAILS),
    "folder": (lambda path, _: path.mkdir(), FAILS),
    "other system": (patched(7, 9), FAILS),
    "big-endian": (patched(5, 2), FAILS),
    "object": (lambda path, world: world.compile("bad/libx.so", "int f() { return 3; }", "-c"), FAILS),
    "program": (lambda path, world: shutil.copy(world.root / "app", path), FAILS),
    "cut": (lambda path, world: path.write_bytes((world.root / "a/libx.so").read_bytes()[:100]), FAILS),
}


@pytest.mark.parametrize("kind", BAD_CANDIDATES)
def test_a_bad_candidate_ahead_of_a_good_one(world, kind):
    program, (make, expected) = build(world), BAD_CANDIDATES[kind]
    make(world.path("bad/libx.so"), world)
    real, predicted = agree(world, program, expected, LD_LIBRARY_PATH="@/bad:@/b")
    assert expected or predicted.failed[0].obstacle.loader_says in real.stderr


def test_a_symlink_loop_abandons_its_list_only(world):
    program = build(world, [RUNPATH + "@/a"])
    world.path("bad/libx.so").symlink_to("libx.so")
    agree(world, program, 1, LD_LIBRARY_PATH="@/bad:@/b")


def test_a_symlink_loop_in_a_hwcaps_folder_abandons_nothing(world):
    program = build(world)
    world.path("a/glibc-hwcaps/x86-64-v2/libx.so").symlink_to("libx.so")
    agree(world, program, 1, LD_LIBRARY_PATH="@/a:@/b")


F, OTHER = "int f() { return 1; }", "int other() { return 1; }"
HIDDEN = OTHER + 'int old() { return 1; } __asm__(".symver old, f@%s");'


@pytest.mark.parametrize(
    ("linked_with", "code", "versions", "expected"),
    [
        ("V1 { f; };", F, "V1 { f; };", 1),
        ("V1 { f; };", F, "V2 { f; };", FAILS),
        ("V1 { f; };", OTHER, "V1 { other; };", FAILS),
        ("V1 { f; };", F + OTHER, "V1 { other; }; V2 { f; };", FAILS),
        ("V1 { f; };", F + OTHER, "V1 { other; };", 1),
        ("V1 { f; };", F, None, 1),
        ("V1 { f; };", HIDDEN % "V1", "V1 { other; };", 1),
        (None, F + OTHER, "V1 { other; }; V2 { f; };", 1),
        (None, HIDDEN % "V1", "V1 { other; };", 1),
        (None, HIDDEN % "V2", "V1 { other; }; V2 { };", FAILS),
        (None, OTHER, None, FAILS),
    ],
)
def test_symbol_versions(world, linked_with, code, versions, expected):
    world.library("b/libx.so", versions=linked_with)
    world.library("a/libx.so", code, versions=versions)
    world.library("m/libm1.so", "int f(); int g() { return f(); }", "b/libx.so")
    agree(world, link_program(world), expected, LD_LIBRARY_PATH="@/a")


def test_a_versioned_reference_to_a_file_with_no_version_table(world):
    world.library("b/libx.so", versions="V1 { f; };")
    world.compile("a/libx.so", F, "-shared", "-nostdlib")
    world.library("m/libm1.so", "int f(); int g() { return f(); }", "b/libx.so")
    if world.start(link_program(world), LD_LIBRARY_PATH="@/a").returncode == 1:
        pytest.skip("this glibc no longer asserts")
    agree(world, link_program(world), FAILS, LD_LIBRARY_PATH="@/a")


def test_even_a_weak_versioned_reference_to_a_file_with_no_version_table(world):
    world.library("b/libx.so", versions="V1 { f; };")
    world.compile("a/libx.so", F, "-shared", "-nostdlib")
    code = "int f() __attribute__((weak)); int g() { return f(); }"
    world.library("m/libm1.so", code, "-Wl,--no-as-needed", "b/libx.so")
    if world.start(link_program(world), LD_LIBRARY_PATH="@/a").returncode == 1:
        pytest.skip("this glibc no longer asserts")
    agree(world, link_program(world), FAILS, LD_LIBRARY_PATH="@/a")


@pytest.mark.parametrize(
    ("unused", "flags", "env", "starts"),
    [
        ("int h(); int never() { return h(); }", ["-Wl,-z,lazy"], {}, True),
        ("int h(); int never() { return h(); }", ["-Wl,-z,now"], {}, False),
        ("int h(); int never() { return h(); }", ["-Wl,-z,lazy"], {"LD_BIND_NOW": "1"}, False),
        ("extern int h; int never() { return h; }", ["-Wl,-z,lazy"], {}, False),
        ('__asm__(".globl no_relocation_names_this");', ["-Wl,-z,now"], {}, True),
        ("int h() __attribute__((weak)); int never() { return h(); }", ["-Wl,-z,now"], {}, True),
    ],
)
def test_a_symbol_that_is_never_used(world, unused, flags, env, starts):
    world.library("m/libm1.so", unused + "int g() { return 0; }", *flags)
    program = link_program(world)
    assert (world.start(program, **env).returncode == 0) == predict(world, program, **env).works == starts


@pytest.mark.parametrize(
    ("middle", "library_path", "expected"),
    [([], "", FAILS), ([RUNPATH + "$ORIGIN/../a"], "", 1), ([RUNPATH + "@/a"], "@/b", 2)],
)
def test_aarch64(tmp_path, middle, library_path, expected):
    parts.need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    world, root = World(tmp_path, "aarch64-linux-gnu-gcc"), "/usr/aarch64-linux-gnu"
    program = build(world, middle)
    variable = f"LD_LIBRARY_PATH={library_path.replace('@', str(tmp_path))}"
    real = world.start("qemu-aarch64", "-L", root, "-E", variable, program)
    predicted = predict(world, program, root, LD_LIBRARY_PATH=library_path)
    assert (real.returncode, predicted.works) == (expected or 127, bool(expected)), real.stderr
    assert not expected or f"/{' ab'[expected]}/" in predicted.search_for("libx.so").found.path


OPENER = """#include <dlfcn.h>
int main(int count, char **words) {
  int opened = 0;
  for (int n = 1; n < count; n++)
    opened = 2 * opened + !!dlopen(words[n] + 1, RTLD_NOW | (words[n][0] == '+' ? RTLD_GLOBAL : 0));
  return opened;
}"""


def opens(world, *words, **env):
    """Whether each dlopen works. A name starts with + for RTLD_GLOBAL, and else with -."""
    words = [word.replace("@", str(world.root)) for word in words]
    path = world.compile("opener", OPENER)
    host, files = machine_of(world.environment(env), str(world.root)), local_files()
    program = files.open(str(path))
    process = Process(Loader(host, files, read_glibc(host, program.arch)), program)
    predicted = [process.dlopen_name(word[1:], program, share=word[0] == "+").works for word in words]
    real = world.start(path, *words, **env).returncode
    assert predicted == [digit == "1" for digit in f"{real:0{len(words)}b}"]
    return predicted


def test_nodlopen_refuses_a_need_too_but_not_what_is_loaded(world):
    world.library("libx.so", F, "-Wl,-z,nodlopen")
    world.library("libm1.so", "int f(); int g() { return f(); }", "libx.so", RUNPATH + "@")
    assert opens(world, "-@/libx.so", "-@/libm1.so") == [False, False]
    assert opens(world, "-@/libx.so", "-@/libm1.so", LD_PRELOAD="@/libx.so") == [True, True]


def test_a_library_without_a_soname_answers_to_the_name_that_is_being_opened(world):
    world.library("a/liba.so", soname=False)
    world.library("b/liba.so", "int h(); void *p = h;", soname=False)
    world.library("m/libm1.so", "", "-Wl,--no-as-needed", "-La", "-la", RPATH + "@/b")
    world.library("a/liba.so", F, "-Wl,--no-as-needed", "m/libm1.so", RUNPATH + "@/m", soname=False)
    assert opens(world, "-liba.so", LD_LIBRARY_PATH="@/a") == [True]


def test_a_second_dlopen_can_make_a_library_global(world):
    world.library("libx.so")
    world.library("libm1.so", "int f(); int g() { return f(); }")
    assert opens(world, "-@/libx.so", "-@/libm1.so", "+@/libx.so", "-@/libm1.so") == [True, False, True, True]


def test_a_preload_whose_name_is_loaded_already_is_not_searched_for(world):
    program = build(world)
    world.library("b/libx.so", "int h(); int f() { return h(); }", "-Wl,-z,now")
    agree(world, program, 1, LD_PRELOAD="@/a/libx.so libx.so", LD_LIBRARY_PATH="@/b")


def test_a_preload_answers_to_the_name_that_found_it(world):
    world.library("liby.so", soname="libother.so")
    host, files = (
        machine_of(world.environment({"LD_PRELOAD": "liby.so", "LD_LIBRARY_PATH": "@"}), "/"),
        local_files(),
    )
    program = files.open(str(world.compile("opener", OPENER)))
    process = Process(Loader(host, files, read_glibc(host, program.arch)), program)
    said = world.start(program.path, "-liby.so", **host.env, LD_DEBUG="libs").stderr
    assert said.count("find library=liby.so") == 1
    assert process.dlopen_name("liby.so", program).searches[0].earlier


@pytest.mark.parametrize("way", ["LD_PRELOAD", "LD_LIBRARY_PATH"])
def test_a_file_that_is_cut_in_a_segment_crashes_even_as_a_preload(world, way):
    program = build(world, [RUNPATH + "@/a"])
    world.path("bad/libx.so").write_bytes((world.root / "a/libx.so").read_bytes()[:900])
    real, predicted = agree(world, program, FAILS, **{way: "@/bad" + "/libx.so" * (way == "LD_PRELOAD")})
    assert (real.returncode, predicted.failed[0].obstacle.loader_says) == (-signal.SIGBUS, "Bus error")
