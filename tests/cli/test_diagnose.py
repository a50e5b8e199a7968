"""diagnose as a command, and on the logs of real failures here."""

import io
import json
import re
import shlex
import sys
from itertools import takewhile

import pytest
from support import parts
from support.sandbox import findings
from support.venv import CALLS_CUDART
from support.world import World, script

import cudaguard_build
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.explain import explain
from cudaguard_build.report import PASTE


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


def test_a_given_build_directory_is_checked_when_the_error_is_unknown(project):
    project.configure(guard=False)
    report = diagnose(project.sandbox, "ninja: build stopped: subcommand failed.", "--build-dir", "build")
    assert findings(report) == [("error", "library-unreachable", "link")]
    assert project.sandbox.cudaguard("diagnose", "-", "--build-dir", "build", input="done").returncode == 0


def test_kernels_without_pic_get_a_fix_although_cmake_is_not_run(healthy):
    healthy.replace("add_library(kernels", "add_library(kernels STATIC")
    with open(healthy.source / "kernels.cu", "a") as kernels:
        kernels.write('void say() { fputs("x", stderr); }\n')
    healthy.configure(guard=False)
    report = diagnose(healthy.sandbox, healthy.build().stdout, "--build-dir", "build")
    assert findings(report, "error") == [("error", "link-failed", "link")] and not report["fix"]["verified"]
    healthy.sandbox.paste(report["fix"])
    healthy.works()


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
    assert (
        done.stdout.startswith("### cudaguard: failed (1 error)\n\n```````text\n")
        and "~/lib````.so" in done.stdout
    )
    assert "ada" not in done.stdout and "grace" not in done.stdout


def test_a_log_that_cannot_be_read(world):
    done = world.start(sys.executable, "-m", "cudaguard_build", "diagnose", "gone.log")
    assert (done.returncode, done.stderr) == (
        2,
        "cudaguard: cannot read gone.log: No such file or directory\n",
    )


def test_a_configure_log_from_here_names_the_option_that_checks_it(healthy):
    healthy.defines["CMAKE_CUDA_ARCHITECTURES"] = "61"
    log = healthy.configure(guard=False).stderr
    report = diagnose(healthy.sandbox, log)
    assert "to confirm" not in json.dumps(report) and findings(report, "error")
    option = shlex.split(report["skipped"][0]["reason"].partition(", add ")[2])
    assert "the log shows" not in json.dumps(diagnose(healthy.sandbox, log, *option)["findings"])


def test_an_nvcc_that_a_log_names_runs_only_when_it_is_given(sandbox):
    nvcc = script(sandbox.home / "cuda/bin/nvcc", "touch ran")
    report = diagnose(sandbox, f"{nvcc} -c k.cu\nnvcc fatal   : Unsupported gpu architecture 'sm_61'")
    assert report["skipped"][0]["reason"].endswith(f"--nvcc {nvcc}") and not (sandbox.home / "ran").exists()


def test_a_plain_nvcc_is_checked_for_what_its_log_asked(sandbox, toolkit):
    sandbox.register(toolkit / "lib64")
    (sandbox.home / "k.cu").write_text("int main() {}")
    log = sandbox.run(toolkit / "bin/nvcc", "-arch=sm_61", "k.cu").stderr
    report = diagnose(sandbox, log, "--nvcc", toolkit / "bin/nvcc")
    assert ("error", "arch-unsupported", "compile") in findings(report)
    assert "the log shows" not in json.dumps(report)


def test_exit_status_1_comes_with_an_error_where_probe_only_warns(sandbox, toolkit):
    log = "CUDA error: no CUDA-capable device is detected"
    report = diagnose(sandbox, log, "--nvcc", toolkit / "bin/nvcc")
    assert report["findings"][0]["severity"] == "error" and "to confirm" not in json.dumps(report)


def test_an_unknown_error_of_a_real_nvcc_is_quoted(sandbox, toolkit):
    log = sandbox.run(toolkit / "bin/nvcc", "--bogus", "k.cu").stderr
    done = sandbox.cudaguard("diagnose", "-", input=log)
    assert done.returncode == 0 and "Unknown option '--bogus'" in done.stdout
    assert "cudaguard probe" in done.stdout


def test_only_a_log_needs_webencodings(world):
    parts.call(parts.UV, "venv", "--python", sys.executable, world.root / "bare")
    world.library("k.so", "")
    world.path("log").write_text("error")
    probed, diagnosed = (
        world.start("bare/bin/python", "-m", "cudaguard_build", *each, PYTHONPATH=f"{parts.CHECKOUT}/src")
        for each in (["probe", "k.so"], ["diagnose", "log"])
    )
    assert probed.returncode == 0, probed.stderr
    assert diagnosed.returncode == 2 and "required package webencodings" in diagnosed.stderr


def test_a_made_up_builds_other_fault_does_not_replace_the_logs(sandbox, toolkit):
    log = "h.c:1:10: fatal error: cuda_runtime.h: No such file or directory"
    report = diagnose(sandbox, log, "--nvcc", toolkit / "bin/nvcc")
    assert findings(report) == [("error", "toolkit-incomplete", "compile")]


@pytest.mark.parametrize(
    "build",
    [
        "gcc -fsyntax-only header.c",
        "g++ -std=c++17 -fsyntax-only -I$CUDA/include cccl.cpp",
        "gcc main.c -I$CUDA/include -lcudart",
        "gcc main.c -I$CUDA/include -L$CUDA/lib64 -lcudart -lcuda",
        "gcc main.c -I$CUDA/include -L$CUDA/lib64 -lcudart && ./a.out",
        "nvcc -c k.cu",
    ],
)
def test_the_first_commands_for_a_log_alone_cure_the_real_failure(sandbox, toolkit, build):
    (sandbox.home / "cuda-13.0").symlink_to(toolkit)
    sources = {
        "header.c": "#include <cuda_runtime.h>",
        "cccl.cpp": "#include <cuda/std/type_traits>",
        "k.cu": "",
    }
    for name, text in {
        **sources,
        "main.c": "int cudaFree(); int main(int n) { if (n > 9) cudaFree(); }",
    }.items():
        (sandbox.home / name).write_text(text + "\n")
    build = build.replace("$CUDA", f"{sandbox.home}/cuda-13.0")
    failed = sandbox.run("sh", "-c", build)
    log = f"$ ls {sandbox.home}/cuda-13.0/include\n{failed.stderr}"
    (finding,) = explain(find_clues(io.BytesIO(log.encode())))
    first = takewhile(lambda each: each.label != "cause 2", finding.evidence)
    assert failed.returncode
    sandbox.ok("sh", "-ec", "\n".join([*(each.text for each in first if each.label == PASTE), build]))
