"""Runs commands in a mount namespace where the test alone decides which CUDA can be seen.

Where the system refuses the namespace, commands run without one, as long as the test does not need it.
"""

import functools
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from support import parts

_KEPT = re.compile(r"HOME|TMPDIR|LANG|(PIP|UV|SSL|REQUESTS|CURL|XDG)_\w+|\w+_proxy", re.IGNORECASE)
_SYSTEM_LIBRARIES = [f"{top}/{platform.machine()}-linux-gnu" for top in ("/lib", "/usr/lib")]
_SYSTEM_LIBRARIES += ["/usr/lib64", "/usr/lib", "/usr/local/lib"]
# The header of a 32-bit library. Mounted over a file, it makes every linker and loader pass that file by.
_PASSED_BY = b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + b"\x03\0\x03\0\x01".ljust(112, b"\0")
# A report has to stay valid under the schema of each release.
_SCHEMAS = [
    jsonschema.Draft202012Validator(json.loads(path.read_text()))
    for path in (
        parts.CHECKOUT / "docs/report.schema.json",
        *Path(__file__).parent.glob("report.schema.*.json"),
    )
]


def _machines_own_cuda():
    folders = [*Path("/usr/local").glob("cuda*"), *Path("/opt").glob("cuda*"), *Path("/opt").glob("nvidia")]
    files = [
        *Path("/usr").glob("bin/nvcc"),
        *Path("/usr/local").glob("bin/nvcc"),
        *Path("/usr/bin").glob("nvidia-smi"),
    ]
    for folder in _SYSTEM_LIBRARIES:
        for pattern in "libcuda*.so*", "libcublas*.so*", "libnvJitLink.so*":
            files += Path(folder).glob(pattern)
    folders += Path("/proc/driver").glob("nvidia")
    return {path.resolve() for path in folders if path.is_dir()}, {path.resolve() for path in files}


@functools.cache
def has_namespace():
    """Ubuntu 24.04 refuses an ordinary user the namespace or its mounts, and Docker refuses any user."""
    trial = "unshare -rm mount --bind /etc /etc"
    return subprocess.run(trial, shell=True, capture_output=True).returncode == 0


def need_namespace(purpose):
    """Only a quick test is skipped, so that the whole suite cannot pass with most of it left out."""
    if not has_namespace():
        leave = pytest.skip if parts.in_quick_test else pytest.fail
        leave(f"`unshare -rm` is refused here, and the test needs it to {purpose}")


class Sandbox:
    def __init__(self, home):
        self.home = self.cwd = home
        self.listed = []  # in ld.so.conf
        self.cached = []  # in ld.so.cache
        self.after_each_run = lambda done: None
        self.env = {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
        self.env["PATH"] = f"{parts.cmake()}:{parts.ninja()}:/usr/bin:/bin"
        self.env["CUDAGUARD_PYTHON"] = sys.executable
        self.env["XDG_DATA_HOME"] = str(home / "data")
        if parts.in_quick_test:  # or a pasted fix could download anything
            self.env |= {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
        self._private = home / ".sandbox"
        (self._private / "void").mkdir(parents=True)
        (self._private / "passed-by").write_bytes(_PASSED_BY)

    def register(self, folder):
        self.listed.append(folder)
        self.cached.append(folder)

    def put_first(self, variable, folder):
        self.env[variable] = f"{folder}:{self.env[variable]}" if variable in self.env else str(folder)

    def command(self, *argv, env=None, mounts=()):
        variables = [
            f"{name}={value}" for name, value in {**self.env, **(env or {})}.items() if value is not None
        ]
        if any(_machines_own_cuda()):
            need_namespace("hide this machine's own CUDA")
        if self.listed or self.cached or mounts:
            need_namespace("have its own mounts or ld.so.conf")
        enter = self._entrance(mounts) if has_namespace() else []
        return [*enter, "env", "-i", *variables, *map(str, argv)]

    def _entrance(self, mounts):
        private = self._private
        for name, folders in ("ld.so.conf", self.listed), ("to-cache", self.cached):
            (private / name).write_text("\n".join(map(str, [*folders, *_SYSTEM_LIBRARIES])) + "\n")
        folders, files = _machines_own_cuda()
        steps = [("mount", "--bind", private / "passed-by", file) for file in files if file.is_file()]
        steps += [("mount", "--bind", private / "void", folder) for folder in folders]
        steps += [("mount", "--bind", private / "void", path) for path in Path("/var/cache").glob("ldconfig")]
        steps.append(("/sbin/ldconfig", "-iX", "-f", private / "to-cache", "-C", private / "ld.so.cache"))
        steps += [
            ("mount", "--bind", private / name, f"/etc/{name}") for name in ("ld.so.conf", "ld.so.cache")
        ]
        steps += [("mount", *each) for each in mounts]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["unshare", "-rm", "sh", "-c", f'{{ {script}; }} 2>/dev/null || exit 99; exec "$@"', "-"]

    def run(self, *argv, env=None, mounts=(), **options):
        options = {"cwd": self.cwd, "capture_output": True, "text": True, "timeout": 600, **options}
        done = subprocess.run(self.command(*argv, env=env, mounts=mounts), errors="replace", **options)
        assert done.returncode != 99, "a mount or ldconfig failed in the namespace"
        self.after_each_run(done)
        return done

    def ok(self, *argv, **options):
        done = self.run(*argv, **options)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done

    def cudaguard(self, *arguments, **options):
        return self.run(*parts.CUDAGUARD, *arguments, **options)

    def probe(self, *arguments):
        done = self.cudaguard("probe", *arguments, "--format", "json")
        assert done.returncode in (0, 1), done.stderr
        report = valid_report(done.stdout)
        assert report["failed"] == bool(done.returncode)
        return report

    def paste(self, fix, **options):
        """Run a fix's lines as a user would, and keep what they export."""
        saved = self._private / "exported"
        after_each_run, self.after_each_run = self.after_each_run, lambda done: None
        done = self.ok("bash", "-ec", f"{fix['shell']}\nenv -0 >{shlex.quote(str(saved))}", **options)
        self.env = dict(entry.split("=", 1) for entry in os.fsdecode(saved.read_bytes()).split("\0")[:-1])
        self.after_each_run = after_each_run
        after_each_run(done)  # only now does it see what was exported


def valid_report(text):
    report = json.loads(text)
    for schema in _SCHEMAS:
        schema.validate(report)
    return report


def pasted_fix(said):
    """The lines of the fix in a message, for `paste`. CMake indents a message."""
    match = re.search(r"^( *)fix \(.*\n((?:\1  \S.*\n)+)", said, re.MULTILINE)
    assert match, said[-3000:]
    return {"shell": match[2]}


def findings(report, *severities):
    """Errors and warnings, or the given severities, as (severity, code, stage)."""
    wanted = severities or ("error", "warning")
    return [
        (each["severity"], each["code"], each["stage"])
        for each in report["findings"]
        if each["severity"] in wanted
    ]


def skipped(report):
    """The stage and name of each thing that was not judged."""
    rows = (row for row in report["coverage"] if not row["judged"])
    return [(row["stage"], name) for row in rows for name in row["names"] or [""]]
