"""diagnose, on logs of real failures here and on logs from elsewhere."""

import codecs
import io
import json
import re
import sys
import tracemalloc

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART
from support.world import World, script

import cudaguard_build
from cudaguard_build.logs.clues import find_clues

WALL = """[ 98%] Linking CXX executable ../../bin/tool
/usr/bin/ld: warning: libcudart.so.12, needed by ../../bin/libk.so, not found (try using -rpath)
/usr/bin/ld: ../../bin/libk.so: undefined reference to `cudaFree@libcudart.so.12'
/usr/bin/ld: ../../bin/libk.so: undefined reference to `cublasCreate_v2@libcublas.so.12'
collect2: error: ld returned 1 exit status
"""
IMPORT = """Traceback (most recent call last):
  File "/gone/lib/python3.12/site-packages/torch/__init__.py", line 3, in <module>
ImportError: /gone/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12
"""


def explained(data):
    return cudaguard_build.diagnose(io.BytesIO(data if isinstance(data, bytes) else data.encode()), env={})


def diagnose(sandbox, log, *options):
    done = sandbox.cudaguard("diagnose", "-", *options, "--format=json", input=log)
    assert done.returncode == 1, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_real_wall_gets_the_report_of_probe_and_its_fix(project):
    project.configure(guard=False)
    report = diagnose(project.sandbox, project.build().stdout, "--build-dir", "build")
    assert findings(report) == [("error", "library-unreachable", "link")] and report["fix"]["verified"]
    project.sandbox.paste(report["fix"])
    project.works()


def test_the_files_that_a_log_names_are_checked_without_running_cmake(project, toolkit):
    project.configure(guard=False)
    log = project.build().stdout
    project.sandbox.env["CUDA_HOME"] = str(toolkit)
    project.append("file(TOUCH ${CMAKE_SOURCE_DIR}/ran)")
    report = diagnose(project.sandbox, log)
    assert str(toolkit) in json.dumps(report["findings"]) and not (project.source / "ran").exists()


def test_a_failed_configure(healthy):
    healthy.defines["CMAKE_CUDA_ARCHITECTURES"] = "61;86"
    report = diagnose(healthy.sandbox, healthy.configure(guard=False).stderr, "--build-dir", "build")
    assert findings(report, "error") == [("error", "arch-unsupported", "compile")]
    healthy.sandbox.paste(report["fix"])
    healthy.works()


def test_a_real_import_error_is_checked_without_running_its_interpreter(venv):
    venv.add_torch()
    venv.sandbox.env["LD_LIBRARY_PATH"] = str(parts.nvjitlink12(1))
    log = venv.sandbox.run(venv.python, "-c", "import torch").stderr
    venv.write("trap.pth", f"import os; open('{venv.sandbox.home}/ran', 'w')")
    for options in [], ["--python", venv.python]:
        assert diagnose(venv.sandbox, log, *options)["fix"]["env"] == {"LD_LIBRARY_PATH": None}
    assert not (venv.sandbox.home / "ran").exists()
    del venv.sandbox.env["LD_LIBRARY_PATH"]
    report = diagnose(venv.sandbox, log)
    assert report["fix"] is None and report["findings"][0]["message"].startswith("the log shows")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("flags", [[], ["-lcublasLt"]])
def test_each_linkers_own_words(world, linker, flags):
    parts.need(f"ld.{linker}")
    world.path("a.c").write_text("int cudaFree(); int main() { return cudaFree(); }")
    log = world.start("gcc", "-nostdlib", "-Wl,-nostdlib", f"-fuse-ld={linker}", "a.c", *flags).stderr
    if flags and "cublasLt" not in log:
        pytest.skip("this machine has cuBLAS where the compiler looks")
    expected = "libcublasLt.so" if flags else "libcudart.so"
    assert any(expected in finding.libraries for finding in explained(log).findings), log


def test_the_loaders_own_words(sandbox, toolkit):
    program = World(sandbox.home).compile(
        "app", CALLS_CUDART + "int main() {}", toolkit / "lib64/libcudart.so"
    )
    log = sandbox.run(program).stderr
    sandbox.env["CUDA_HOME"] = str(toolkit)
    sandbox.paste(diagnose(sandbox, log)["fix"])
    sandbox.ok(program)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("CUDA error: CUDA driver is a stub library", "driver-shadowed"),
        ("cudaGetDeviceCount returned 35", "driver-too-old"),
        (
            "RuntimeError: CUDA error: no kernel image is available for execution on the device",
            "arch-uncovered",
        ),
        ("CUDA error 222 at ggml-cuda.cu:10", "driver-ptx"),
        ("Unexpected error from cudaGetDeviceCount(). Error 803: system has", "driver-mismatch"),
        ("forward compatibility was attempted on non supported HW", "driver-mismatch"),
        ("warning: no usable GPU found, --gpu-layers option will be ignored", "cuda-absent"),
        ("AssertionError: Torch not compiled with CUDA enabled", "cuda-absent"),
        ("Outdated cuDNN installation found.", "library-too-old"),
        (
            "CuPy failed to load libnvrtc.so.12: OSError: libnvrtc.so.12: cannot open shared object file",
            "library-unreachable",
        ),
        ("#error -- unsupported GNU version! gcc versions later than 13 are not supported!", "host-compiler"),
        ("No CMAKE_CUDA_COMPILER could be found.", "nvcc-absent"),
        ("  No CUDA toolset found.", "toolkit-incomplete"),
        (r"Could not find module 'C:\env\llama_cpp\lib\llama.dll' (or one of its", "library-unreachable"),
        ("/x/cuda_utils.so: undefined symbol: cuModuleGetFunction", "triton-helper"),
        ("/x/attn.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs", "torch-mismatch"),
    ],
)
def test_a_log_from_another_machine(line, code):
    report = explained(line)
    (finding,) = report.findings
    labels = [each.label.strip() for each in finding.evidence]
    assert (finding.code, report.fix, report.checked) == (code, None, ())
    assert "not tried" in labels and labels[-1] == "to be sure"


@pytest.mark.parametrize(
    "log",
    [
        "",
        "-- Found CUDAToolkit: 12.4\n/usr/bin/ld: a.o: undefined reference to `curl_easy_init'",
        "libssl.so.3: cannot open shared object file\ncurl: error 35: handshake\nmake: *** [cuda.o] Error 2",
    ],
)
def test_a_log_with_no_cuda_failure_gets_no_guess(log):
    report = explained(log)
    assert (report.failed, report.findings) == (False, ()) and "no CUDA failure" in report.statement


PASTED = {
    "joined": lambda log: " ".join(log.splitlines()),
    "cut": lambda log: log[12:-1].removesuffix("exit status"),
    "ray": lambda log: re.sub(r"(?m)^", "\x1b[36m(Worker pid=7)\x1b[0m ", log),
    "docker": lambda log: re.sub(r"(?m)^", "#12 41.07 ", log),
    "timestamps": lambda log: re.sub(r"(?m)^", "2026-01-02T03:04:05.6Z ", log),
    "colours": lambda log: re.sub(r"undefined|cuda\w+", "\x1b[01;31m\\g<0>\x1b[K\x1b[m", log),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "utf-16": lambda log: log.encode("utf-16"),
    "utf-16 bare": lambda log: log.encode("utf-16-be"),
    "bom": lambda log: codecs.BOM_UTF8 + log.encode(),
    "curly": lambda log: log.replace("`", "\u2018").replace("'", "\u2019"),
    "fenced": lambda log: f"It fails:\n```text\n{log}```\n",
    "underscores eaten": lambda log: log.replace("__", ""),
    "underscores escaped": lambda log: log.replace("_", "\\_"),
}


@pytest.mark.parametrize("log", [WALL, IMPORT], ids=["wall", "import"])
@pytest.mark.parametrize("way", PASTED)
def test_a_pasted_log_gives_the_clean_logs_result(log, way):
    assert explained(log).findings and explained(PASTED[way](log)) == explained(log)


@pytest.mark.parametrize("offset", [-1100, -1024, -70, -48, -20, 0])
def test_a_clue_across_two_chunks(offset):
    line = WALL.splitlines()[2].replace("undefined", "\x1b[31mundefined")
    assert explained(" " * ((1 << 20) + offset) + line + " " * 5000) == explained(line)


def test_memory_does_not_grow_with_the_log():
    class Endless(io.RawIOBase):
        chunks = 64

        def read(self, size):
            self.chunks -= 1
            return b"x" * size if self.chunks > 0 else WALL.encode() if self.chunks == 0 else b""

    tracemalloc.start()
    clues = find_clues(Endless())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clues and peak < 16 << 20


def test_text_stays_data(sandbox):
    trap = script(sandbox.home / "bin/tool", "touch ran")
    log = f"{trap}: error while loading shared libraries: libcudart.so.12: cannot open shared object file\n"
    log += "ldd /a/$(touch${IFS}ran);\x1b]0;x\x07\n"
    log += "/home/ada/```/x$(id).so: undefined reference to `cudaFree@libcudart.so.12'"
    for name in "text", "markdown", "github":
        done = sandbox.cudaguard("diagnose", "-", "--format", name, input=log)
        assert done.returncode == 1 and not re.search(r"[\x00-\x09\x0b-\x1f]", done.stdout)
    assert not (sandbox.home / "ran").exists()
    (finding,) = explained("ldd /a/$(id);b\n libcudart.so.12 => not found").findings
    assert finding.evidence[-1].text.endswith("-- '/a/$(id);b'")


def test_markdown_masks_homes_and_cannot_be_broken_out_of(sandbox):
    world = World(sandbox.home / "grace")
    world.library("x.so", soname="/home/ada/lib````.so")
    program = world.compile("scratch-grace/app", "int f(); int main() { return f(); }", "x.so")
    env = {"HOME": world.root, "USER": "grace", "LD_LIBRARY_PATH": "/data/grace/lib"}
    done = sandbox.cudaguard("probe", program, "--format", "markdown", env=env)
    assert done.stdout.startswith("### cudaguard: 1 error\n\n```````text\n") and "~/lib````.so" in done.stdout
    assert "ada" not in done.stdout and "grace" not in done.stdout


def test_a_log_that_cannot_be_read(world):
    done = world.start(sys.executable, "-m", "cudaguard_build", "diagnose", "gone.log")
    assert (done.returncode, done.stderr) == (
        2,
        "cudaguard: gone.log cannot be read: No such file or directory\n",
    )
