"""Makes a drawn world out of real files. Objects are compiled once, so a world costs only its links."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from draw import HOMES, file_name

from cudaguard_build.platforms.linux.glibc import INTERPRETERS

_MAIN = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *info, size_t size, void *data) {
  return printf("loaded %s\n", info->dlpi_name) < 0;
}
int main(int argc, char **argv) {
  setbuf(stdout, 0);
  puts("started");
  for (int n = 1; n < argc; n++)
    puts(dlopen(argv[n] + 1, RTLD_NOW | (argv[n][0] == 'G' ? RTLD_GLOBAL : 0)) ? "opened" : "refused");
  return dl_iterate_phdr(show, 0);
}
"""
# X is a library's letter. Every copy of it has the anchor, and only the code to link calls that.
_KEPT = "static __attribute__((used))"
_CODE = {
    "main": _MAIN,
    "libc": f"int getpid(); {_KEPT} int use() {{ return getpid(); }}",
    "anchor": "int cudnnAnchorX() { return 0; }",
    "variable": "int cudnnDataX = 1;",
    "function": "int cudnnCallX() { return 0; }",
    "old and new": 'int v1() {} int v2() {} asm(".symver v1,cudnnCallX@V1; .symver v2,cudnnCallX@@V2");',
    "only old V1": 'int v1() {} asm(".symver v1,cudnnCallX@V1");',
    "only old V2": 'int v2() {} asm(".symver v2,cudnnCallX@V2");',
    "call": f"int cudnnCallX(); {_KEPT} int use() {{ return cudnnCallX(); }}",
    "data": f"extern int cudnnDataX; {_KEPT} int use() {{ return cudnnDataX; }}",
    "weak": f"int cudnnCallX() __attribute__((weak)); {_KEPT} int use() {{ return cudnnCallX(); }}",
    "call anchor": f"int cudnnAnchorX(); {_KEPT} int use() {{ return cudnnAnchorX(); }}",
    "nothing": "",
}
_TWO_NODES = "V1 { cudnnAnchor*; cudnnData*; }; V2 { } V1;"
_SCRIPTS = {
    "V1": "V1 { cudnn*; };",
    "V2": "V2 { cudnn*; };",
    "moved": "V1 { cudnnAnchor*; }; V2 { cudnnCall*; cudnnData*; } V1;",
    "partial": "V1 { cudnnAnchor*; };",
    **dict.fromkeys(["old and new", "only old V1", "only old V2"], _TWO_NODES),
}
_ENDS = {"empty": 0, "cut in the headers": 100, "cut in a segment": 900, "cut at the end": -100}
_PATCHES = {
    "big-endian": {5: b"\x02"},
    "other system": {7: b"\x09"},
    "no sections": {40: bytes(8), 60: bytes(4)},
}


def call(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv}\n{done.stderr}"
    return done.stdout.strip()


class Builder:
    """Needs a mount namespace of its own: it puts its own ld.so.conf and ld.so.cache in place."""

    def __init__(self, scratch, machine):
        self.is_native = machine == os.uname().machine
        self.prefix = "" if self.is_native else f"{machine}-linux-gnu-"
        self.machine = machine
        self.top, self._parts, self._jail = (Path(scratch, name) for name in ("world", "parts", "jail"))
        self.object, self._stub = cache(self._compile), cache(self._link_stub)
        self._libc = call(f"{self.prefix}gcc", "-print-file-name=libc.so.6")
        # ldconfig works in a jail that holds only the world, which spares it the system's libraries.
        inside = self._jail / self.top.relative_to("/")
        for folder in self.top, self._parts, inside:
            folder.mkdir(parents=True)
        call("mount", "--bind", self.top, inside)
        for name in "ld.so.conf", "ld.so.cache":
            (self._parts / name).touch()
            call("mount", "--bind", self._parts / name, f"/etc/{name}")
        for linker in filter(None, map(shutil.which, ["ld.lld", "ld.mold"])):
            (self._parts / os.path.basename(linker)).symlink_to(linker)
        self.options = [] if self.is_native else [f"-B{self._parts}"]  # a cross gcc does not look on PATH
        for style, script in _SCRIPTS.items():
            (self._parts / f"{style}.map").write_text(script)

    def real(self, text):
        return text.replace("@", str(self.top))

    def build(self, world):
        """Returns the program."""
        for entry in self.top.iterdir():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        placed = self._place(world.copies, self.top)
        if world.in_sysroot:
            self._sysroot(world)
        self._register(world)
        for copy, path in placed:
            if copy.deleted_after_ldconfig:
                path.unlink()
            elif copy.damage:
                self._damage(path, copy.damage)
        program = self.top / ("deep/store" if world.program_is_link else "bin") / "app"
        flags = [f"-Wl,{self.real(flag)}" for flag in ("--no-as-needed", *world.program_flags)]
        inputs = [self.object("main"), self._libc, *self._inputs(world.program_needs)]
        call(f"{self.prefix}gcc", "-o", program, *flags, *inputs)
        if world.program_is_link:
            (self.top / "bin/app").symlink_to(program)
        return str(self.top / "bin/app")

    def move_under_root(self):
        """Moves the world into a small system of its own, and returns that system's root directory.

        The way to the world and to libc leads through absolute symlinks and a `..` above the root, and
        nothing is left at the same paths outside.
        """
        root = self.top.with_name("root")
        if not root.exists():
            for folder in "etc", "proc", "usr/lib", "lib64", self.top.parent.relative_to("/"):
                (root / folder).mkdir(parents=True)
            call("mount", "--rbind", "/proc", root / "proc")  # for $ORIGIN
            (root / "lib").symlink_to("/usr/lib")
            (root / "system").mkdir()
            (root / f"usr/lib/{self.machine}-linux-gnu").symlink_to("/system")
            for file in self._libc, INTERPRETERS[self.machine]:
                shutil.copy(file, root / "system")
            interpreter = Path(INTERPRETERS[self.machine])
            (root / interpreter.parent.name / interpreter.name).symlink_to(f"/system/{interpreter.name}")
            (root / self.top.relative_to("/")).symlink_to("../" * 20 + "store")
        shutil.rmtree(root / "store", ignore_errors=True)
        (root / "store").mkdir()
        for entry in self.top.iterdir():
            entry.rename(root / "store" / entry.name)
        shutil.copy(self._parts / "ld.so.cache", root / "etc")
        (self._parts / "ld.so.cache").write_bytes(b"")
        return str(root)

    def _place(self, copies, top):
        for folder in *HOMES, "bin", "cwd", "deep/store":
            (top / folder).mkdir(parents=True)
        (top / "alias").symlink_to("deep/d3")
        (top / "file").touch()
        placed = []
        for number, copy in enumerate(copies):
            path = top / copy.home / copy.name
            path.parent.mkdir(parents=True, exist_ok=True)
            file = top / f"deep/store/{copy.name}.{number}" if copy.is_link else path
            inputs = [*self._inputs(copy.needs), *([self.object("call", copy.stray)] if copy.stray else [])]
            inputs += [self.object("libc"), self._libc] if copy.uses_libc else []
            flags = list(map(self.real, copy.flags))
            self._library(file, copy.letter, copy.soname, copy.style, copy.complete, *flags, *inputs)
            if copy.is_link:
                path.symlink_to(os.path.relpath(file, path.parent))
            short = path.with_name(copy.name.rpartition(".")[0])
            if copy.has_short_name and not short.is_symlink():
                short.symlink_to(copy.name)
            placed.append((copy, path))
        return placed

    def _sysroot(self, world):
        sysroot = self.top / "sysroot"
        self._place(world.in_sysroot, sysroot / self.top.relative_to("/"))
        for name in "usr", "lib", "lib64":
            (sysroot / name).symlink_to(f"/{name}")
        (sysroot / "etc").mkdir()
        (sysroot / "etc/ld.so.conf").write_text(self._listing(world.cached))

    def _listing(self, folders):
        return "".join(self.real(folder) + "\n" for folder in folders)

    def _register(self, world):
        system = [f"{top}/{self.machine}-linux-gnu" for top in ("/lib", "/usr/lib")]
        (self._parts / "ld.so.conf").write_text(self._listing([*world.configured, *system]))
        (self._jail / "conf").write_text(self._listing(world.cached))
        command = ["/sbin/ldconfig", "-r", self._jail, "-iX", "-f", "/conf", "-C", "/cache"]
        # ldconfig 2.36 crashes on some sets of libraries when it writes the older formats.
        if subprocess.run([*command, "-c", world.cache_format], capture_output=True).returncode:
            call(*command)
        (self._parts / "ld.so.cache").write_bytes((self._jail / "cache").read_bytes())

    def _damage(self, path, damage):
        data = bytearray(path.read_bytes())
        path.unlink()
        for offset, patch in _PATCHES.get(damage, {}).items():
            data[offset : offset + len(patch)] = patch
        match damage:
            case "folder":
                path.mkdir()
            case "dangling" | "loop":
                path.symlink_to("nothing" if damage == "dangling" else path.name)
            case "32-bit":
                call("as", "--32", "-o", self._parts / "32.o", input="")
                call("ld", "-melf_i386", "-shared", "-o", path, self._parts / "32.o")
            case "other processor":
                path.write_bytes(data[:18] + bytes([{62: 183, 183: 62}[data[18]]]) + data[19:])
            case "object":
                shutil.copy(self.object("nothing"), path)
            case "program":
                call(f"{self.prefix}gcc", "-pie", "-o", path, self.object("main"))
            case "text":
                path.write_text("This stands where a library should be. " * 4)
            case _:
                path.write_bytes(data[: _ENDS.get(damage)])

    def _inputs(self, needs):
        objects = [self.object(need.use, need.letter) for need in needs]
        return [*objects, *(self._stub(need.letter, need.major, need.version) for need in needs)]

    def _library(self, path, letter, soname, style, complete, *arguments):
        pieces = ["anchor", *(["variable", style if style in _CODE else "function"] if complete else [])]
        options = [f"-soname={soname}"] if soname else []
        options += [f"--version-script={self._parts}/{style}.map"] if style in _SCRIPTS else []
        objects = [self.object(piece, letter) for piece in pieces]
        call(f"{self.prefix}ld", "-shared", "--hash-style=gnu", "-o", path, *options, *objects, *arguments)

    def _link_stub(self, letter, major, style):
        path = self._parts / f"{letter}-{major}-{style}.so"
        self._library(path, letter, file_name(letter, major), style, True)
        return path

    def _compile(self, piece, letter=""):
        path = self._parts / f"{piece}-{letter}.o".replace(" ", "-")
        code = _CODE[piece].replace("X", letter.upper()) if letter else _CODE[piece]
        call(f"{self.prefix}gcc", "-w", "-fPIC", "-c", "-xc", "-", "-o", path, input=code)
        return str(path)
