"""The checks on a Machine whose platform is Windows. The DLLs are real, and no Wine is needed."""

import os
import shutil
from dataclasses import replace

import pytest
from support import parts
from support.machine import machine_of
from support.windows_parts import GCC, link

from cudaguard_build.checks import CHECKS
from cudaguard_build.commands.probe_machine import probe_machine
from cudaguard_build.commands.probe_paths import probe_given
from cudaguard_build.machine.runner import Output
from cudaguard_build.platforms.windows.platform import WINDOWS
from cudaguard_build.python_env.environment import environment_around
from cudaguard_build.render import FORMATS
from cudaguard_build.settings import Settings

CUDART = "int cudaMalloc() { return 0; }"
CALLS_CUDART = "int cudaMalloc(); int main() { return cudaMalloc(); }"


class Nvcc:
    """Stands for nvcc.exe, which states its release and compiles anything."""

    def run(self, argv, env, cwd, time_limit):
        release = os.path.basename(os.path.dirname(os.path.dirname(argv[0])))[1:]
        return Output(0, f"Cuda compilation tools, release {release}", "")


@pytest.fixture
def windows(tmp_path):
    def make(*path, **env):
        homes = {name: str(tmp_path / name) for name in ("SystemRoot", "ProgramFiles", "ProgramData")}
        env = {**homes, "PATH": ";".join(map(str, path)), **env}
        return replace(machine_of(cwd=tmp_path), platform=WINDOWS, runner=Nvcc(), env=env)

    return make


def probe(machine, *paths, python=None):
    return probe_given(machine, Settings(shell="cmd"), list(map(str, paths)), python, None, False)


def serious(report):
    return [(each.code, each.severity) for each in report.findings if each.severity != "note"]


def versioned(path, version):
    """Return an object file with the version resource that NVIDIA's cudnn64_9.dll has."""
    parts.need(GCC)
    script = f"1 VERSIONINFO FILEVERSION {version.replace('.', ',')} BEGIN END"
    parts.call(GCC.partition("gcc")[0] + "windres", "-o", path, input=script)
    return path


def test_a_missing_dll_and_the_fix_tried_on_an_overlay(tmp_path, windows):
    cudart = link(tmp_path / "cuda/bin/cudart64_12.dll", CUDART)
    program = link(tmp_path / "app/app.exe", CALLS_CUDART, cudart)
    shutil.copy(cudart, link(tmp_path / "app/lib/other.dll", "").parent)
    report = probe(windows(), program)
    assert serious(report) == [("library-unreachable", "error")]
    assert "load" in report.fix.verified and str(tmp_path / "app/lib") in report.fix.shell
    assert serious(probe(windows(cudart.parent), program)) == []


def test_a_dll_that_lacks_an_export(tmp_path, windows):
    good = link(tmp_path / "new/cudart64_12.dll", CUDART)
    program = link(tmp_path / "app/app.exe", CALLS_CUDART, good)
    old = link(tmp_path / "app/cudart64_12.dll", "int cudaFree() { return 0; }")
    assert serious(probe(windows(), program)) == [("symbol-missing", "error")]
    report = probe(windows(good.parent), program)
    assert serious(report) == [("library-shadowed", "error")]
    assert f"{old.name}.old" in report.fix.shell and old.exists()


def test_each_check_that_does_not_run_is_listed_as_skipped(tmp_path, windows):
    cudart = link(tmp_path / "cudart64_12.dll", CUDART)
    report = probe(windows(), link(tmp_path / "app.exe", CALLS_CUDART, cudart))
    assert {*WINDOWS.skipped_checks, *WINDOWS.partial_checks} <= {each.code for each in report.skipped}
    assert {*WINDOWS.skipped_checks, *WINDOWS.partial_checks} < CHECKS.keys() and report.outcome == "passed"
    assert FORMATS["text"](report).count("not applicable on Windows") == 1


def test_cuda_path_is_compared_with_path(tmp_path, windows):
    for release, number in ("12.4", 12040), ("12.9", 12090):
        link(tmp_path / f"v{release}/bin/nvcc.exe", "int main() {}")
        (tmp_path / f"v{release}/include").mkdir()
        (tmp_path / f"v{release}/include/cuda_runtime_api.h").write_text(f"#define CUDART_VERSION {number}")

    environment(tmp_path)
    (tmp_path / "pyproject.toml").touch()

    def notes(named):
        machine = windows(tmp_path / "v12.9/bin", CUDA_PATH=str(tmp_path / named))
        report = probe_machine(machine, Settings(trial="never"), None, False)
        return [each.message for each in report.findings if each.code == "toolkits-disagree"]

    assert notes("v12.9") == []
    (message,) = notes("v12.4")
    assert message.endswith(f"(CUDA 12.9), not {tmp_path}/v12.4 (CUDA 12.4)")


def environment(tmp_path):
    """Return the site-packages of a Python of which only the files matter."""
    link(tmp_path / ".venv/python.exe", "int main() {}")
    link(tmp_path / ".venv/python311.dll", "")
    (site := tmp_path / ".venv/Lib/site-packages").mkdir(parents=True, exist_ok=True)
    return site


@pytest.mark.parametrize(("on_path", "expected"), [("9.1.0.70", ["library-too-old"]), ("9.8.0.87", [])])
def test_a_part_of_an_older_cudnn_on_path(tmp_path, windows, on_path, expected):
    """As in NVIDIA's wheels, only the front DLL states a version."""
    site, code = environment(tmp_path), "int cudnnCreate() { return 0; }"
    front = link(site / "net/cudnn64_9.dll", code, versioned(tmp_path / "own.o", "9.8.0.87"))
    link(site / "net/_net.pyd", "int cudnnCreate(); int PyInit__net() { return cudnnCreate(); }", front)
    link(tmp_path / "cudnn/cudnn64_9.dll", code, versioned(tmp_path / "other.o", on_path))
    for part in "graph", "ops", "cnn":
        link(tmp_path / f"cudnn/cudnn_{part}64_9.dll", "")
    machine = windows(tmp_path / "cudnn")
    report = probe(machine, python=environment_around(machine, str(site)))
    assert [code for code, _ in serious(report)] == expected
