"""The rooted file system and the overlay, held against what the kernel and the real edits do."""

import glob
import json
import os
import random
import shutil
import subprocess
import sys

import pytest
from support.machine import machine_of
from support.parts import CHECKOUT, call
from support.sandbox import need_namespace

from cudaguard_build.commands.probe_paths import probe_given
from cudaguard_build.edits import ChangePackage, CopyFiles, MakeLink, PrependPathEntry, SetAside
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.machine.files import Disk
from cudaguard_build.machine.rooted import RootedFileSystem
from cudaguard_build.machine.runner import NoRunner
from cudaguard_build.machine.tree import tree_on_disk
from cudaguard_build.settings import Settings

UNDER_CHROOT = """
import json, os, sys
def inode(path, follow):
    try:
        return os.stat(path, follow_symlinks=follow).st_ino
    except OSError as error:
        return -error.errno
paths = json.load(sys.stdin)
os.chroot(sys.argv[1]), os.chdir("/")
rows = [[inode(x, True), inode(x, False), inode(x, True) > 0 and os.path.realpath(x)] for x in paths]
print(json.dumps(rows))
"""


def test_a_root_resolves_paths_as_the_kernel_does_under_chroot(tmp_path):
    need_namespace("chroot")
    draw, root, names = (
        random.Random(0),
        tmp_path / "root",
        ["a", "b", "f", "l1", "l2", "l3", "..", "..", "."],
    )

    def path():
        return draw.choice(["", "/", "/"]) + "/".join(draw.choices(names, k=draw.randint(1, 3)))

    def inode(path, follow):
        found = fs.look_up(path, follow=follow)
        return -found.error or os.lstat(f"{root}{found.path}").st_ino

    for folder in (root / each for each in ("", "a", "b", "a/a", "a/b", "b/a")):
        folder.mkdir()
        (folder / "f").touch()
        for name in "l1", "l2", "l3":
            (folder / name).symlink_to(path())
    fs, paths = (
        RootedFileSystem(tree_on_disk(str(root))),
        [f"/{path()}{draw.choice(['', '', '/'])}" for _ in range(3000)],
    )
    real = json.loads(
        call("unshare", "-r", sys.executable, "-c", UNDER_CHROOT, root, input=json.dumps(paths))
    )
    assert [[inode(x, True), inode(x, False), fs.exists(x) and fs.resolve(x)] for x in paths] == real
    assert len({min(each[0], 0) for each in real}) == 4  # found, and each of ENOENT, ENOTDIR and ELOOP


def test_nothing_outside_a_root_is_seen(world):
    secret = world.path("outside/secret")
    secret.write_text("text")
    world.path("root/up").symlink_to("../outside")
    world.path("root/absolute").symlink_to(secret.parent)
    fs = RootedFileSystem(tree_on_disk(str(world.root / "root")))
    for directory in "/up", "/absolute", "/../outside":
        assert (fs.read_text(f"{directory}/secret"), fs.names(directory), fs.glob(directory, "*")) == (
            "",
            [],
            [],
        )
    assert list(fs.walk("/")) == [("/", [], ["absolute", "up"])]


def test_a_program_is_checked_under_a_root_and_nothing_is_run(world):
    cudart = world.library("root/opt/cuda/libcudart.so.13", "int cudaMalloc() { return 0; }")
    world.compile("root/app", "int cudaMalloc(); int main() { cudaMalloc(); }", cudart, "-Wl,-rpath,/cuda")
    for file in call("ldd", "/bin/true").split():
        if file.startswith("/"):
            shutil.copy(file, world.path(f"root{file}"))

    def errors():
        machine = machine_of(fs=RootedFileSystem(tree_on_disk(str(world.root / "root"))), runner=NoRunner())
        report = probe_given(machine, Settings(), ["/app"], None, None, False)
        return [each.code for each in report.findings if each.severity == "error"]

    assert errors() == ["library-unreachable"]
    world.path("root/cuda").symlink_to("/opt/cuda")
    assert errors() == []


@pytest.mark.parametrize("pattern", ["*", "*/*.so*", "a/../b/*", ".*", "[ab]/x.so", "none/*", "a/x.so"])
def test_glob_agrees_with_the_standard_library(world, pattern):
    for name in "a/x.so", "b/y.so.1", ".hidden/z.so":
        world.path(f"[top]/{name}").touch()
    top = f"{world.root}/[top]"
    assert LOCAL.glob(top, pattern) == sorted(glob.glob(f"{glob.escape(top)}/{pattern}"))


def test_an_overlay_shows_what_the_real_edits_do(world):
    top = world.root
    for name in "a/old", "a/kept", "b/old":
        world.path(name).write_text(name)
    (top / "alias").symlink_to("a")
    paths = [f"{top}/{x}" for x in ("a", "a/old", "alias/old", "a/kept", "new", "new/dir", "new/dir/link")]
    edits = [
        CopyFiles(f"{top}/alias", (f"{top}/b/old",)),
        SetAside(f"{top}/a/old"),
        SetAside(f"{top}/a/kept"),
        MakeLink(f"{top}/new/dir/link", f"{top}/b/old"),
    ]

    def seen(fs):
        questions = fs.is_file, fs.is_dir, fs.is_link, fs.read_text, fs.names, fs.resolve, fs.read_link
        return [[ask(path) for ask in questions] for path in paths]

    before, predicted = seen(LOCAL), seen(machine_of().after(edits).fs)
    assert seen(LOCAL) == before != predicted
    subprocess.run(
        f"rm a/*; cp b/old a; mkdir -p new/dir; ln -s {top}/b/old new/dir/link", shell=True, cwd=top
    )
    assert seen(LOCAL) == predicted


def test_a_machine_after_an_install_and_a_change_of_path(world):
    gone, new = world.library("old/libcublas.so.12"), f"{world.root}/new/libcublas.so.13"
    edits = [ChangePackage("old", None, (str(gone),)), ChangePackage("new", "13", (new,))]
    machine = machine_of({"LD_LIBRARY_PATH": "/mine"})
    after = machine.after([*edits, PrependPathEntry("LD_LIBRARY_PATH", "/first")])
    after = after.after([SetAside("/unrelated")])  # a second overlay must not hide the first
    disk = Disk(machine)
    assert disk.read(str(gone)) and not disk.read(new)
    assert disk.of(after).read(new).planned and not disk.of(after).read(str(gone))
    assert after.entries("LD_LIBRARY_PATH") == ["/first", "/mine"] and list(after.package_changes) == edits


def test_no_check_runs_a_tool():
    """ruff forbids their direct access to files and processes, but cannot see a method call."""
    checks = list(CHECKOUT.glob("src/cudaguard_build/checks/**/*.py"))
    assert checks and [path.name for path in checks if ".run(" in path.read_text()] == []
