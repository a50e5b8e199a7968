"""The probe command and the Python API."""

import json
import os
import select
import shutil
import sys

import pytest
from support import parts
from support.machine import SystemBelow, machine_of
from support.sandbox import findings
from support.world import World, fake_driver, script

import cudaguard_build
from cudaguard_build.checks import CHECKS
from cudaguard_build.errors import CannotCheck
from cudaguard_build.machine.toolkits import ask_nvcc
from cudaguard_build.platforms.linux.known_good_gcc import is_known_to_compile

CALLS_CUDART = "int cudaRuntimeGetVersion(int*); int use() { int v; return cudaRuntimeGetVersion(&v); }"
MAIN = "int main() { return use(); }"


@pytest.mark.usefixtures("driver")
def test_a_bare_probe_fails_where_a_build_would(project, toolkit):
    sandbox = project.sandbox
    sandbox.put_first("PATH", script(sandbox.home / "bin/nvcc", f'exec {toolkit}/bin/nvcc "$@"').parent)
    sandbox.env["LDFLAGS"] = "-Wl,-O1"
    report = sandbox.probe()
    assert findings(report) == [("error", "library-unreachable", "link")]
    assert [(each["root"], each["version"], each["used"]) for each in report["toolkits"]] == [
        (str(toolkit), "13.0", True)
    ]
    project.configure(guard=False)
    assert project.really_fails()[0] == "link"
    shutil.rmtree(project.folder)
    sandbox.paste(report["fix"])
    assert sandbox.env["LDFLAGS"].startswith("-Wl,-O1 ") and findings(sandbox.probe()) == []
    project.configure(guard=False)
    project.works()


def test_flags_for_a_toolkit_that_the_fix_makes_name_its_lasting_folder(project):
    sandbox = project.sandbox
    sandbox.put_first("PATH", parts.wheels13() / "bin")
    fix = sandbox.probe()["fix"]
    assert f"-rpath,{sandbox.home}/data/cudaguard/cuda-13.0/" in fix["env"]["LDFLAGS"]
    sandbox.paste(fix)
    project.defines = {"CMAKE_CUDA_ARCHITECTURES": "86-real"}
    project.configure(guard=False)
    project.works()


@pytest.mark.usefixtures("driver")
def test_a_bare_probe_compiles_only_where_the_files_leave_doubt(sandbox, toolkit):
    if not is_known_to_compile(ask_nvcc(host := machine_of(sandbox.env, "/"), f"{toolkit}/bin/nvcc"), host):
        pytest.skip("this machine's glibc or gcc leaves doubt")
    copy = shutil.copytree(toolkit, sandbox.home / "copy", symlinks=True)
    sandbox.register(copy / "lib64")
    sandbox.env["CUDACXX"] = f"{copy}/bin/nvcc"
    (copy / "bin/ptxas").unlink()
    script(copy / "bin/ptxas", f'echo "$@" >>{sandbox.home}/calls; exec {toolkit}/bin/ptxas "$@"')

    def compiles(*arguments):
        (sandbox.home / "calls").write_text("")
        codes = [code for _, code, _ in findings(sandbox.probe(*arguments))]
        return "-arch" in (sandbox.home / "calls").read_text(), codes

    assert (compiles(), compiles("--confirm")) == ((False, []), (True, []))
    (copy / "include/crt/sm_80_rt.h").unlink()
    assert compiles()[1] == ["compile-failed"]
    (copy / "include/crt/sm_80_rt.h").symlink_to(toolkit / "include/crt/sm_80_rt.h")
    (copy / "nvvm").unlink()
    (copy / "nvvm").symlink_to(parts.site("nvvm-13.2", "nvidia-nvvm==13.2.*") / "nvidia/cu13/nvvm")
    assert compiles() == (True, ["parts-mismatch"])


@pytest.mark.parametrize(
    ("header", "text"),
    [("features.h", "#define __GLIBC_MINOR__ 41"), ("bits/mathcalls.h", "double rsqrt(double);")],
)
def test_a_newer_glibc_leaves_doubt(world, toolkit, header, text):
    headers = SystemBelow(world.root, ("/usr/include/features.h", "/usr/include/bits"))
    host = machine_of({"PATH": "/usr/bin"}, fs=headers)
    nvcc = ask_nvcc(host, f"{toolkit}/bin/nvcc")
    world.path("usr/include/features.h").write_text("#define __GLIBC_MINOR__ 36")
    if not is_known_to_compile(nvcc, host):
        pytest.skip("this machine's gcc leaves doubt")
    assert not is_known_to_compile(nvcc, host.changed({"CPATH": "/mine"}))
    world.path(f"usr/include/{header}").write_text(text)
    assert not is_known_to_compile(nvcc, host)


def test_the_table_shows_what_the_loader_would_pick(sandbox, toolkit):
    sandbox.register(toolkit / "lib64")
    sandbox.env |= {"LD_LIBRARY_PATH": str(fake_driver(sandbox.home / "driver")), "CUDA_HOME": str(toolkit)}
    rows = [line.split() for line in sandbox.cudaguard("probe").stdout.splitlines()]
    assert ["nvcc", "13.0", f"{toolkit}/bin/nvcc", "CUDA_HOME"] in rows
    assert ["libcudart.so.13", "13.0.96", f"{toolkit}/lib64/libcudart.so.13", "ld.so.cache"] in rows
    assert ["libcuda.so.1", "595.45.04", f"{sandbox.home}/driver/libcuda.so.1", "LD_LIBRARY_PATH"] in rows
    assert sandbox.probe("--nvcc", toolkit / "bin/nvcc")["checked"][:3] == ["compile", "link", "load"]


@pytest.mark.parametrize(("cmake", "fails"), [("3.22", True), ("4", False)])
def test_a_bare_probe_with_no_driver(sandbox, toolkit, cmake, fails):
    sandbox.register(toolkit / "lib64")
    sandbox.put_first("PATH", f"{toolkit}/bin:{parts.cmake(cmake)}")
    assert sandbox.probe()["failed"] == fails


def test_a_build_folder_is_judged_and_left_as_it_was(project):
    project.configure(guard=False)
    project.reconfigure()  # only a first configure lists the files that detect compilers
    before = {name: (project.folder / name).read_text() for name in ("CMakeCache.txt", "build.ninja")}
    listing = sorted(os.listdir(project.folder))
    report = project.sandbox.probe("--build-dir", "build")
    assert findings(report) == [("error", "library-unreachable", "link")]
    assert {name: (project.folder / name).read_text() for name in before} == before
    assert [name for name in sorted(os.listdir(project.folder)) if name != ".ninja_log"] == listing
    project.sandbox.paste(report["fix"])
    project.works()


def test_a_program_is_checked_with_the_ggml_backends_beside_it(sandbox, toolkit):
    world = World(sandbox.home)
    world.library("bin/libggml-cuda.so", CALLS_CUDART, toolkit / "lib64/libcudart.so")
    opener = 'void *dlopen(const char*, int); int main() { return !dlopen("bin/libggml-cuda.so", 2); }'
    server = world.compile("bin/llama-server", opener)
    sandbox.env["CUDA_HOME"] = str(toolkit)
    for path in server, "bin":
        report = sandbox.probe(path)
        assert findings(report) == [("error", "library-unreachable", "load")]
        assert "silently runs on the CPU" in json.dumps(report)
    assert sandbox.run(server).returncode == 1
    sandbox.paste(report["fix"])
    sandbox.ok(server)


def test_a_fix_takes_out_only_the_guilty_entry(sandbox):
    new, old = parts.nvjitlink12(4), parts.nvjitlink12(1)
    code = "int __nvJitLinkComplete_12_4(); int main() { __nvJitLinkComplete_12_4(0); }"
    runpath = f"-Wl,--enable-new-dtags,-rpath,{new}"
    program = World(sandbox.home).compile("app", code, new / "libnvJitLink.so.12", runpath)
    sandbox.env |= {"LD_LIBRARY_PATH": f"/one:{old}:/two", "LOADEDMODULES": "gcc/12:cuda/12.1"}
    report = sandbox.probe(program)
    assert findings(report) == [("error", "library-shadowed", "load")]
    assert all(word in json.dumps(report) for word in ("12.1.105", "12.4.127", "module cuda/12.1"))
    assert report["findings"][0]["symptom"] in sandbox.run(program).stderr
    sandbox.paste(report["fix"])
    assert sandbox.env["LD_LIBRARY_PATH"] == "/one:/two"
    sandbox.ok(program)


def test_a_stub_that_hides_the_driver(sandbox, toolkit):
    driver = fake_driver(sandbox.home / "driver")
    program = World(sandbox.home).compile(
        "app", "int cuMemCreate(); int main() { return cuMemCreate(); }", driver / "libcuda.so"
    )
    (sandbox.home / "compat").mkdir()
    shutil.copy(toolkit / "lib64/stubs/libcuda.so", sandbox.home / "compat/libcuda.so.1")
    sandbox.env["LD_LIBRARY_PATH"] = str(sandbox.home / "compat")
    assert findings(sandbox.probe(program)) == []
    sandbox.register(driver)
    report = sandbox.probe(program)
    assert (findings(report), sandbox.run(program).returncode) == (
        [("error", "driver-shadowed", "run")],
        34,
    )
    sandbox.paste(report["fix"])
    sandbox.ok(program)


def test_a_script_can_apply_the_fix_through_the_api(world):
    world.library("lib/libcudnn.so.99")
    program = world.compile("app", "int f(); int main() { return f() - 1; }", "lib/libcudnn.so.99")
    env = world.environment({"LIBRARY_PATH": "@/lib"})
    report = cudaguard_build.probe(program, env=env)
    assert report.failed and world.start(program).returncode
    assert world.start(program, **report.fix.environment(env)).returncode == 0
    command = [sys.executable, "-m", "cudaguard_build", "probe", program, "--format=json"]
    assert json.loads(world.start(*command, **env).stdout)["findings"] == report.to_dict()["findings"]
    assert not cudaguard_build.probe(program, env=env, ignore=["library-unreachable"]).failed
    assert not cudaguard_build.probe(program, env=env, runtime="elsewhere").failed


def test_github_annotations_and_control_codes(sandbox):
    world = World(sandbox.home)
    world.library("x.so", soname="lib100%\n::error::\x1b[31m.so")
    program = world.compile("app", "int f(); int main() { return f(); }", "x.so")
    done = sandbox.cudaguard("probe", program, "--format", "github")
    assert done.returncode == 1 and done.stdout.startswith(
        "::error title=cudaguard library-unreachable::app will"
    )
    assert (
        "100%25" in done.stdout and len([line for line in done.stdout.splitlines() if "::error" in line]) == 1
    )
    assert "\x1b" not in done.stdout + sandbox.cudaguard("probe", program).stdout


def test_fail_on_warning(sandbox):
    new, old = (parts.cudart12(minor) / "lib" for minor in (4, 1))
    runpath = f"-Wl,--enable-new-dtags,-rpath,{new}"
    program = World(sandbox.home).compile("app", CALLS_CUDART + MAIN, new / "libcudart.so.12", runpath)
    sandbox.env["LD_LIBRARY_PATH"] = str(old)
    assert not sandbox.probe(program)["failed"]
    (sandbox.home / "pyproject.toml").write_text('[tool.cudaguard]\nfail-on = "warning"\n')
    assert sandbox.probe(program)["failed"]
    sandbox.env["CUDAGUARD_FAIL_ON"] = "error"
    assert not sandbox.probe(program)["failed"]
    assert sandbox.probe(program, "--fail-on", "warning")["failed"]


@pytest.mark.parametrize(
    ("arguments", "files", "said"),
    [
        (["probe", "gone"], {}, "gone does not exist"),
        (["probe", "notes"], {"notes": "text" * 40}, "notes is not an ELF file"),
        (["probe", "."], {}, "has no ELF"),
        (["probe", "--build-dir", "."], {}, "not a CMake build directory"),
        (["probe", "--build-dir", "gone"], {}, "gone does not exist"),
        (["probe", "--nvcc", "gone"], {}, "gone does not exist"),
        (["probe", "--nvcc", "/bin/echo"], {}, "does not behave like nvcc"),
        (["probe", "--python", "/bin/true"], {}, "/bin/true is not a Python 3 interpreter"),
        (["probe", "--python", "/bin/sh"], {}, "/bin/sh is not a Python 3 interpreter"),
        (["probe", "--rehearse", "newer"], {}, "'never'"),
        (["probe", "--format", "jsno"], {}, "'json'"),
        (["probe", "--ignore", "older-miner"], {}, "'older-minor'"),
        (["probe", "--what"], {}, "unrecognized arguments"),
        (["probe"], {"pyproject.toml": "[tool.cudaguard]\nfail_on = 'error'"}, "'fail-on'"),
        (["probe"], {"pyproject.toml": "[tool.cudaguard]\nrequired = 'maybe'"}, "unknown value 'maybe'"),
        (["probe"], {"pyproject.toml": "[tool.cudaguard"}, "not valid TOML"),
        (["explain", "mixed"], {}, "'mixed-majors'"),
        ([], {}, "COMMAND"),
    ],
)
def test_bad_input_gets_one_line(world, arguments, files, said):
    for name, text in files.items():
        world.path(name).write_text(text)
    done = world.start(sys.executable, "-m", "cudaguard_build", *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert said in done.stderr


def test_a_misspelt_variable_is_refused():
    with pytest.raises(cudaguard_build.InputError, match="CUDAGUARD_FAIL_ON"):
        cudaguard_build.probe(env={"CUDAGUARD_FAILON": "warning"})


def test_an_nvcc_that_hangs_is_killed_with_its_children(tmp_path):
    """The child holds a FIFO open, whose reader sees the end only once the child is dead."""
    os.mkfifo(fifo := tmp_path / "fifo")
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    nvcc = script(tmp_path / "nvcc", f"(echo alive; exec sleep 600) >{fifo} & sleep 600")
    with pytest.raises(CannotCheck, match="did not answer"):
        ask_nvcc(machine_of(os.environ, "/", time_limit=2), str(nvcc))
    assert os.read(reader, 100) == b"alive\n"
    assert select.select([reader], [], [], 30)[0] and os.read(reader, 100) == b""


def test_explain_lists_and_explains_every_code(world):
    listing = world.start(sys.executable, "-m", "cudaguard_build", "explain").stdout
    assert [line.split()[0] for line in listing.splitlines()] == list(CHECKS)
    assert (
        "RUNPATH"
        in world.start(sys.executable, "-m", "cudaguard_build", "explain", "library-unreachable").stdout
    )


@pytest.mark.usefixtures("driver")
def test_a_toolkit_without_cublas_is_a_warning(sandbox, toolkit):
    copy = shutil.copytree(toolkit, sandbox.home / "copy", symlinks=True)
    for file in [*copy.glob("lib64/libcublas*"), *copy.glob("include/cublas*")]:
        file.unlink()
    sandbox.register(copy / "lib64")
    sandbox.put_first("PATH", copy / "bin")
    assert findings(sandbox.probe()) == [("warning", "toolkit-incomplete", "compile")]
