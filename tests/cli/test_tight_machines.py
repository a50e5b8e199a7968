"""Little memory, no room on the disk, and nobody to read the output."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import parts
from support.sandbox import findings, valid_report
from support.world import World

from cudaguard_build.formats.elf import contents

LIMITED = ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "-"]
COMMAND = [sys.executable, "-m", "cudaguard_build"]


def test_a_configure_under_a_limit_on_address_space(project, toolkit):
    copy = World(project.sandbox.home).path("old/libcublasLt.so.13")
    shutil.copy(toolkit / "lib64/libcublasLt.so.13", copy)  # with the toolkit's own, over the limit
    project.sandbox.env["LD_LIBRARY_PATH"] = str(copy.parent)
    assert project.sandbox.run(*LIMITED, *project.arguments()).returncode
    assert findings(project.report) == [("error", "library-unreachable", "link")]
    project.sandbox.ok(*LIMITED, "sh", "-c", project.report["fix"]["shell"])
    assert findings(project.report) == []
    copy.unlink()


def test_a_library_that_is_larger_than_the_address_space(sandbox, toolkit):
    world = World(sandbox.home)
    library = world.library("libcudnn.so.9", "int cudnnCreate() { return 0; }")
    program = world.compile(
        "app", "int cudnnCreate(); int main() { return cudnnCreate(); }", library, "-Wl,-rpath,@"
    )
    os.truncate(library, 3 << 30)
    report = valid_report(sandbox.ok(*LIMITED, *COMMAND, "probe", program, "--format=json").stdout)
    assert findings(report) == [] and "load" in report["checked"]


def test_an_unmapped_file_reads_as_a_mapped_one():
    path = parts.nvjitlink12(4) / "libnvJitLink.so.12"
    mapped = contents.open_contents(str(path))
    with open(path, "rb") as file:
        unmapped = contents._Unmapped(file.fileno())
    size = len(mapped)
    for start, end in (0, 64), (size - 5, size + 5), (size + 1, size + 9), (9, 3), (1 << 70, 1 << 71):
        assert unmapped[start:end] == mapped[start:end]
    for wanted in b"\0", b"nvJitLinkCreate", b".shstrtab", b"not in there":
        for start, end in (0, size), (255, 900), (size - 3, size + 3):
            assert unmapped.find(wanted, start, end) == mapped.find(wanted, start, end)


@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [(">/dev/full", 2, "No space left on device"), (">&-", 2, "standard output is closed")],
)
def test_output_that_cannot_be_written(world, redirection, status, said):
    done = world.start("sh", "-c", f'"$@" {redirection}', "-", *COMMAND, "explain")
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1) and said in done.stderr
    assert "bug" not in done.stderr


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "explain"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (
        141,
        "cudaguard: the output is incomplete because the pipe was closed\n",
    )


def test_no_room_to_unpack_a_wheel(sandbox):
    with zipfile.ZipFile(sandbox.home / "big-1-py3-none-any.whl", "w") as wheel:
        wheel.write(parts.cudart12(4) / "lib/libcudart.so.12", "big/libcudart.so.12")
    small = sandbox.home / "small"
    small.mkdir()
    mounts = [("-t", "tmpfs", "-o", "size=64k", "none", small)]
    done = sandbox.cudaguard("probe", wheel.filename, env={"TMPDIR": small}, mounts=mounts)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "cannot be unpacked" in done.stderr and "No space left" in done.stderr


def test_a_verdict_stands_where_its_report_cannot_be_written(project):
    project.append("file(CREATE_LINK /dev/full ${CMAKE_BINARY_DIR}/cudaguard-report.json SYMBOLIC)")
    done = project.configure()
    assert done.returncode and "error[library-unreachable]" in done.stderr
    assert "cudaguard-report.json cannot be written: No space left on device" in done.stderr


def test_an_interpreter_for_the_module_that_is_no_python(healthy):
    healthy.sandbox.env["CUDAGUARD_PYTHON"] = "/bin/true"
    done = healthy.configure()
    assert done.returncode == 0 and "/bin/true does not behave like a Python" in done.stderr
