"""What `probe` cannot judge of files and packages is listed as skipped, and fails `--required`."""

import zipfile

import pytest
from support import parts
from support.sandbox import findings, skipped
from support.venv import CALLS_CUDART
from support.world import World, fake_driver

CUDART = "nvidia/cuda_runtime/lib/libcudart.so.12"


def is_not_checked(probe, *expected):
    report = probe()
    assert (report["outcome"], report["failed"], skipped(report)) == ("not checked", False, list(expected))
    assert not {stage for stage, _ in expected} & set(report["checked"])
    assert findings(probe("--required")) == [("error", "not-checked", expected[0][0])]


def test_a_copy_in_a_folder_that_nothing_loads(sandbox):
    world, cudart = World(sandbox.home), parts.cudart12(4) / "lib/libcudart.so.12"
    sandbox.register(cudart.parent)
    for folder in "used", "spare":
        world.library(f"dist/{folder}/libk.so", CALLS_CUDART + "int f() {}", cudart)
    paths = f"-Wl,-rpath,$ORIGIN/used,-rpath-link,{cudart.parent}"
    world.compile("dist/app", "int f(); int main() { f(); }", "dist/used/libk.so", paths)
    is_not_checked(lambda *more: sandbox.probe("dist", *more), ("load", f"{world.root}/dist/spare/libk.so"))


def test_a_healthy_torch_passes_required(venv):
    venv.add_torch()
    report = venv.probe("--required")
    assert (report["outcome"], report["checked"]) == ("passed", ["load"])
    assert any(row["names"] == ["torch"] and row["judged"] for row in report["coverage"])


def test_a_module_that_fails_on_demand_while_another_works(venv, toolkit):
    venv.add_torch()
    venv.extension("server._C", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    venv.extension("server.small", CALLS_CUDART, CUDART, "-Wl,-rpath,@/nvidia/cuda_runtime/lib")
    venv.write("server/__init__.py", "def start():\n    import server._C")
    venv.record("server", "1.0", "server")
    assert "libcudart.so.13" in venv.error_of("import server; server.start()")
    assert findings(venv.probe()) == [("warning", "library-unreachable", "load")]


@pytest.mark.parametrize("name", ["ctranslate2", "tensorflow", "vllm"])
def test_a_package_whose_way_to_cuda_is_not_found(venv, name):
    venv.record(name, "1.0")
    is_not_checked(venv.probe, ("load", name))
    assert not venv.probe("--required", "--runtime", "elsewhere")["failed"]
    assert not venv.probe("--expect-cuda")["failed"]


def test_a_failed_confirm_is_not_shown_as_passed(venv):
    venv.add_torch()
    with open(venv.site / "torch/__init__.py", "a") as code:
        code.write("raise RuntimeError('unforeseen')")
    done = venv.sandbox.cudaguard("probe", "--python", venv.python, "--confirm", "--format=github")
    assert done.returncode == 1 and "passed" not in done.stdout
    assert "::error title=cudaguard failed::" in done.stdout and "unforeseen" in done.stdout


def test_what_opens_cuda_by_name_is_listed(venv):
    opener = venv.extension("taichi._core", 'const char *name = "libcuda.so";')
    (venv.record("taichi", "1.0", "taichi") / "METADATA").write_text("Name: taichi\n\nIt runs on CUDA.")
    venv.record("numba-cuda", "1.0")
    venv.record("barracuda", "1.0")
    report = venv.probe("--expect-cuda")
    assert (skipped(report), report["failed"]) == ([("run", "numba-cuda"), ("run", "taichi")], False)
    assert ("run", str(opener)) in skipped(venv.sandbox.probe(opener))


def test_an_import_that_needs_the_absent_driver_is_not_passed_in_silence(venv):
    driver = fake_driver(venv.sandbox.home / "elsewhere") / "libcuda.so"
    venv.extension("needy", "int cuMemCreate(); void *wanted = cuMemCreate;", driver)
    for more in [], ["--confirm"]:
        said = venv.sandbox.cudaguard("probe", "--python", venv.python, *more).stdout
        assert "import needy will fail" in said and "no problems found" not in said


def test_a_probe_of_a_file_says_nothing_of_builds(sandbox, toolkit):
    sandbox.put_first("PATH", toolkit / "bin")
    assert "a typical CUDA program" in sandbox.cudaguard("probe").stdout
    assert sandbox.cudaguard("probe", "/bin/ls").stdout == "no problems found in /bin/ls (checked load)\n"


def test_a_wheel_for_another_system_is_not_passed(sandbox):
    with zipfile.ZipFile(wheel := sandbox.home / "k-1-cp311-cp311-win_amd64.whl", "w") as archive:
        archive.writestr("k/_native.pyd", "MZ")
        archive.writestr("k-1.dist-info/METADATA", "Name: k\n")
    report = sandbox.probe(wheel)
    assert (
        report["outcome"] == "not checked" and "it is built for Windows" in report["findings"][0]["message"]
    )
