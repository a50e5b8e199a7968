"""Runs Windows programs as a user of cmd would: under Wine, or on Windows itself."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import parts, windows_parts
from support.sandbox import valid_report
from support.windows_parts import IS_NATIVE

WINE = Path("/usr/lib/wine/wine64")
_SILENT = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)


def spell(value):
    """Return a path as Windows has it. A prefix's drive_c is C:, and Wine shows the root as Z:."""
    if IS_NATIVE or not isinstance(value, Path):
        return str(value)
    before, drive, after = str(value).partition("/drive_c")
    return (f"C:{after or '/'}" if drive else f"Z:{before}").replace("/", "\\")


def clone(source, target):
    """Copy by hard links: replace a file in the clone, and never write into it."""
    return shutil.copytree(source, target, symlinks=True, copy_function=_link_or_copy, dirs_exist_ok=True)


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _wine_variables(prefix):
    disabled = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="  # the first would fetch Mono
    return {
        "HOME": str(prefix),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": disabled,
    }


@contextlib.contextmanager
def _booted(prefix):
    """Start Wine's services apart from any pipe, which they would hold open, and end them afterwards."""
    server, env = WINE.with_name("wineserver64"), _wine_variables(prefix)
    subprocess.run([server, "--persistent=3600"], env=env, check=True, **_SILENT)
    try:
        subprocess.run([WINE, "wineboot"], env=env, check=True, timeout=600, **_SILENT)
        yield
    finally:
        for option in "--kill", "--wait":
            subprocess.run([server, option], env=env, **_SILENT)


def _make_prefix(prefix):
    prefix.mkdir()
    with _booted(prefix):  # Wine 8 starts out as Windows 7
        subprocess.run([WINE, "winecfg", "-v", "win10"], env=_wine_variables(prefix), check=True, **_SILENT)


@contextlib.contextmanager
def system(folder):
    """Yield a folder on a Windows with the guard installed in its `guard`, and Wine's prefix or None."""
    with contextlib.ExitStack() as stack:
        if IS_NATIVE:
            import ctypes

            ctypes.windll.kernel32.SetErrorMode(0x8003)  # or a missing DLL would wait for a click
            drive, prefix = folder, None
        else:
            parts.need(str(WINE))
            fresh, prefix = parts.once("wine-prefix", _make_prefix), folder / "wine"
            clone(fresh, prefix)
            for hive in prefix.glob("*.reg"):  # Wine would write through the hard link
                hive.unlink()
                shutil.copy(fresh / hive.name, hive)
            stack.enter_context(_booted(prefix))
            drive = prefix / "drive_c"
        install = [parts.UV, "pip", "install", "--python", sys.executable, *windows_parts.FOR_WINDOWS]
        parts.call(
            *install, "--target", drive / "guard", "--reinstall-package", "cudaguard-build", parts.CHECKOUT
        )
        yield drive, prefix


class User:
    """Someone at a prompt in `home`, whose machine has no CUDA and no Visual Studio but what a test adds."""

    def __init__(self, drive, prefix, home):
        self.home, self.python, self._prefix = home, windows_parts.python(), prefix
        self.guard, self.site = drive / "guard", home / "site-packages"
        self.programs = home / "Program Files"
        self.path, self._overrides, self._has_remembered = [], "", False
        self.env = {"PYTHONPATH": f"{spell(self.guard)};{spell(self.site)}", "PYTHONUTF8": "1"}
        self.env |= dict.fromkeys(["ProgramW6432", "ProgramFiles(x86)", "ProgramData"], self.programs)
        self.site.mkdir(parents=True)

    def run(self, *argv, after="", timeout=300):
        """Run a command in a new shell, after pasting some lines there."""
        settings = [f'set "{name}={spell(value)}"' for name, value in self.env.items()]
        folders = "".join(f"{spell(each)};" for each in self.path)
        command = " ".join(f'"{spell(word)}"' for word in argv)
        self._has_remembered |= "remember" in after + command
        script = self.home / "typed.bat"
        lines = ["@echo off", "chcp 65001 >nul", *settings, f'set "PATH={folders}%PATH%"', after, command]
        script.write_text("\n".join([*lines, "exit %ERRORLEVEL%\n"]), encoding="utf-8", newline="\r\n")
        done = self._start("cmd", "/c", spell(script), timeout=timeout)
        # Under load, Wine now and then fails to create a process.
        if not after and f"Can't recognize '\"{spell(windows_parts.python())}" in done.stderr:
            done = self._start("cmd", "/c", spell(script), timeout=timeout)
        return done

    def _start(self, *argv, timeout):
        if IS_NATIVE:
            env = {name: value for name, value in os.environ.items() if "CUDA" not in name}
            env["PATH"] = os.path.expandvars(r"%SystemRoot%\System32")
        else:
            argv, env = (WINE, *argv), _wine_variables(self._prefix)
            env["WINEDLLOVERRIDES"] += self._overrides
        # All three are pipes, since under Wine CPython does not start on a file.
        options = {"input": "", "capture_output": True, "encoding": "utf-8", "errors": "replace"}
        return subprocess.run(argv, env=env, cwd=self.home, timeout=timeout, **options)

    def cudaguard(self, *arguments):
        return self.run(self.python, "-m", "cudaguard_build", *arguments)

    def probe(self, *arguments):
        done = self.cudaguard("probe", *arguments, "--shell", "cmd", "--format", "json")
        assert done.returncode in (0, 1), done.stderr
        return valid_report(done.stdout)

    def works(self, *command, after=""):
        """Whether a command prints `works`. Several tools exit with 0 under Wine, whatever has happened."""
        if IS_NATIVE:  # the account is somebody's
            after = "\n".join(line for line in after.splitlines() if " remember " not in line)
        return "works" in self.run(*command, after=after).stdout

    def prefer_native(self, dll):
        """Have Wine take Microsoft's file of that name, and not its own rewrite."""
        self._overrides += f";{dll}=n,b"

    def forget_variables(self):
        for name in ("Path", "CUDA_PATH") if self._has_remembered and not IS_NATIVE else ():
            self._start("reg", "delete", r"HKCU\Environment", "/v", name, "/f", timeout=60)

    def toolkit(self, release):
        """Install a toolkit where NVIDIA's installer would, and name it in CUDA_PATH. PATH lacks it."""
        root = self.programs / f"NVIDIA GPU Computing Toolkit/CUDA/v{release}"
        if release == "13.0":
            clone(windows_parts.cuda13(), root)
            (root / "bin/x86_64").rename(root / "bin/x64")
        else:
            clone(windows_parts.cudart12(int(release[3:])), root)
            (root / "version.json").write_text(json.dumps({"cuda": {"version": f"{release}.0"}}))
        self.env["CUDA_PATH"] = root
        return root

    def write(self, relative, text=""):
        path = self.home / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def install(self, name, version, *requires):
        """Give the files under `site-packages/name` the metadata of a distribution."""
        info = f"site-packages/{name}-{version}.dist-info"
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        self.write(f"{info}/METADATA", "\n".join(lines))
        top = self.site / name.removesuffix("_python")
        files = (each for each in top.rglob("*") if each.is_file())
        self.write(
            f"{info}/RECORD",
            "".join(f"{x.relative_to(self.site).as_posix()},,{x.stat().st_size}\n" for x in files),
        )
