"""The trial on a Makefile's commands: it writes nothing, and stops nothing that really builds."""

import pytest
from support import parts
from support.sandbox import findings

MAIN = "int main() {}\n"
USES_NCCL = {"main.cu": f"#include <nccl.h>\n{MAIN}", "third/nccl.h": ""}
CALLS_THE_DRIVER = '#include <cuda.h>\nextern "C" int unused() { return cuInit(0); }\n'
GLOBAL = {"k.cu": 'int count; extern "C" int f() { return ++count; }\n', "map": "{ global: f; local: *; };"}
# The commands, their files, and what is allowed in place of a tried pass.
HEALTHY = {
    "a list of relative directories": ("nvcc -Inone,third -c main.cu", USES_NCCL, None),
    "a directory for the host compiler": ('nvcc -Xcompiler "-Wall -I third" -c main.cu', USES_NCCL, None),
    "a longer PATH": ('PATH="$PATH:." nvcc -c main.cu', {"main.cu": MAIN}, None),
    "a header from an unknown step": (
        "mkdir -p deps\ntar -C deps -xf headers.tar\nnvcc -Ideps -c main.cu",
        USES_NCCL,
        "warning",
    ),
    "a header that is written again": (
        "echo > config.h\nnvcc -c main.cu",
        {"main.cu": f'#include "config.h"\n{MAIN}', "config.h": "#include <nccl.h>\n"},
        "warning",
    ),
    "a forced header that is written again": (
        "echo '#define __reduce_add_sync(m, x) x' > config.h\nnvcc -arch=sm_75 -include config.h -c k.cu",
        {"k.cu": "__global__ void k(int* p) { *p = __reduce_add_sync(1, *p); }", "config.h": ""},
        "skipped",
    ),
    "a source that an earlier step moves into place": (
        "mv patched/* src\nnvcc -arch=sm_75 -c src/k.cu",
        {"src/k.cu": "__global__ void k(int* p) { *p = __reduce_add_sync(1, *p); }", "patched/k.cu": ""},
        "warning",
    ),
    "a version script in place of PIC": (
        "nvcc -c k.cu -o k.o\ng++ -shared k.o -Wl,--version-script=map -o libk.so",
        GLOBAL,
        None,
    ),
    "a version script that the build writes": (
        "cp map exports\nnvcc -c k.cu -o k.o\ng++ -shared k.o -Wl,--version-script=exports -o libk.so",
        GLOBAL,
        "warning",
    ),
    "a wrapped symbol": (
        "nvcc main.cu -Xlinker --wrap=cuInit -o app",
        {"main.cu": f'{CALLS_THE_DRIVER}extern "C" int __wrap_cuInit() {{ return 0; }}\n{MAIN}'},
        None,
    ),
}


@pytest.fixture
def box(sandbox, toolkit, driver):
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.register(toolkit / "lib64")
    return sandbox


def probe(box, commands, files):
    for name, text in {**files, "commands": f"{commands}\n"}.items():
        (box.home / name).parent.mkdir(exist_ok=True)
        (box.home / name).write_text(text)
    return box.probe("--commands", "commands")


@pytest.mark.parametrize("name", HEALTHY)
def test_no_stop_for_what_builds(box, name):
    commands, files, allowed = HEALTHY[name]
    report = probe(box, commands, files)
    assert {severity for severity, _, _ in findings(report)} <= {allowed}
    assert allowed == "warning" or not any(each["predicts_failure"] for each in report["findings"])
    assert allowed or "compile" in report["tried"]
    if "tar" in commands:
        box.ok("tar", "-C", "third", "-cf", "headers.tar", "nccl.h")
    box.ok("sh", "-e", "commands")


def test_no_option_writes_outside_the_trial(box):
    for name in "aux", "map", "deps":
        (box.home / f"{name}.txt").write_text("kept")
    flags = f'-Xcompiler "-aux-info {box.home}/aux.txt" -MD -MF deps.txt -Xlinker -Map={box.home}/map.txt'
    report = probe(box, f"nvcc {flags} --keep --keep-dir {box.home} main.cu -o app", {"main.cu": MAIN})
    assert report["tried"] == ["compile", "link"]
    files = {path.name: path.read_text() for path in box.home.iterdir() if path.is_file()}
    assert files.keys() == {"aux.txt", "map.txt", "deps.txt", "main.cu", "commands"}
    assert files["aux.txt"] == files["map.txt"] == files["deps.txt"] == "kept"


def test_an_error_in_the_projects_code_is_a_note_and_no_pass(box):
    report = probe(box, "nvcc -c main.cu", {"main.cu": "int rate(cudaDeviceProp p) { return p.clockRate; }"})
    assert (findings(report), report["tried"]) == ([], [])
    assert any(each["predicts_failure"] and "clockRate" in each["message"] for each in report["findings"])


def test_an_include_directory_that_stops_one_level_short(box):
    report = probe(box, "nvcc -Ithird -c main.cu", USES_NCCL)
    assert not findings(report)
    (box.home / "third/include").mkdir()
    (box.home / "third/nccl.h").rename(box.home / "third/include/nccl.h")
    assert "third/include" in str(box.probe("--commands", "commands")["findings"][0]["evidence"])


def test_run_shows_that_note_before_the_build(box):
    (box.home / "main.cu").write_text("int x = undeclared;")
    (box.home / "Makefile").write_text("main.o:\n\tnvcc -c main.cu\n")
    done = box.cudaguard("run", "--", "make")
    assert done.returncode == 2 and done.stderr.index("note[compile-failed]") < done.stderr.index("make: ***")


def test_headers_of_another_toolkit_that_only_a_kernel_launch_trips_over(box, toolkit):
    command = f"{parts.conda_toolkit()}/bin/nvcc -I {toolkit}/include -c main.cu"
    report = probe(box, command, {"main.cu": "__global__ void k() {}\n"})
    assert findings(report) == [("error", "compile-failed", "compile")]
    assert "the CUDA 13.0 headers" in str(report["findings"][0]["evidence"])
    assert box.run("sh", "-e", "commands").returncode


@pytest.mark.parametrize(
    ("commands", "name"),
    [
        ("nvcc -O2 /W4 -c main.cu", "/W4"),
        ("nvcc -isystem /usr/include -c main.cu", "-isystem /usr/include"),
        ("PATH=.:$PATH /no/cuda/bin/nvcc -c main.cu", "/no/cuda/bin/nvcc"),
        ("nvcc -c main.cu -o main.o\ng++ main.o -o app", "libcudart"),
    ],
)
def test_the_cause_is_named(box, commands, name):
    report = probe(box, commands, {"main.cu": f"__global__ void k() {{}}\n{MAIN}"})
    assert report["failed"] and name in report["findings"][0]["message"]
    assert box.run("sh", "-e", "commands").returncode
