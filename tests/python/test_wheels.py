"""Builds through scikit-build-core, wheel files, and torch extensions."""

import json
import re
import shutil
import sys
import zipfile

import pytest
from support import parts
from support.machine import machine_of
from support.sandbox import findings
from support.venv import CALLS_CUDART

from cudaguard_build.inputs import wheel_file

LISTS = """
cmake_minimum_required(VERSION 3.22)
project(sample C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(native MODULE native.c WITH_SOABI)
target_link_libraries(native PRIVATE {library})
install(TARGETS native DESTINATION sample)
"""
NATIVE = f"""
#include <Python.h>
{CALLS_CUDART}
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "native"}};
PyObject *PyInit_native(void) {{ return PyModule_Create(&definition); }}
"""
TO_THE_WHEELS = "set_property(TARGET native PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib)"
IMPORT = "import sample.native"


@pytest.fixture(scope="session")
def guard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    parts.call(parts.UV, "build", "--python", sys.executable, "--wheel", "--out-dir", folder, parts.CHECKOUT)
    return f"cudaguard-build @ {next(folder.glob('*.whl')).as_uri()}"


class Package:
    def __init__(self, venv, guard, toolkit):
        self.venv, self.sandbox, self.guard = venv, venv.sandbox, guard
        self.source = venv.sandbox.home / "source"
        self.source.mkdir()
        self.lists = LISTS.format(library=toolkit / "lib64/libcudart.so")
        self.requires = ["scikit-build-core", guard]
        self.settings = ""
        del self.sandbox.env["CUDAGUARD_PYTHON"]

    def write(self):
        (self.source / "CMakeLists.txt").write_text(self.lists)
        (self.source / "native.c").write_text(NATIVE)
        (self.source / "pyproject.toml").write_text(
            f"[build-system]\nrequires = {json.dumps(self.requires)}\n"
            'build-backend = "scikit_build_core.build"\n'
            f'[project]\nname = "sample"\nversion = "1"\n{self.settings}\n'
        )

    def install(self, *options, installer="uv"):
        self.write()
        command = ["uv", "pip", "install", "--python", self.venv.python, "--reinstall-package", "sample"]
        if installer == "pip":
            self.venv.install("pip")
            command = [self.venv.python, "-m", "pip", "install"]
        shutil.rmtree(self.sandbox.home / "build", ignore_errors=True)
        return self.sandbox.run(*command, f"-Cbuild-dir={self.sandbox.home}/build", *options, self.source)

    @property
    def report(self):
        return json.loads((self.sandbox.home / "build/cudaguard-report.json").read_text())


@pytest.fixture
def package(venv, guard, toolkit):
    return Package(venv, guard, toolkit)


@pytest.mark.parametrize(("installer", "options"), [("pip", []), ("uv", []), ("uv", ["--editable"])])
def test_a_wheel_that_would_not_import_is_stopped(package, installer, options):
    package.sandbox.env["CMAKE_ARGS"] = "-DMINE='a b'"
    done = package.install(*options, installer=installer)
    assert done.returncode and findings(package.report) == [("error", "library-unreachable", "install")]
    fix = package.report["fix"]
    assert "MINE" not in json.dumps(fix)
    assert (
        fix["shell"].startswith('export CMAKE_ARGS="$CMAKE_ARGS -D')
        and fix["shell"] in done.stdout + done.stderr
    )
    assert "INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib" in done.stdout + done.stderr
    if installer == "uv":
        package.install("-Ccmake.define.CUDAGUARD_MODE=OFF", *options)
        assert "libcudart.so.13: cannot open" in package.venv.error_of(IMPORT)
    package.sandbox.paste(fix)
    assert package.install(*options, installer=installer).returncode == 0
    assert package.venv.error_of(IMPORT) is None
    assert "MINE:UNINITIALIZED=a b" in (package.sandbox.home / "build/CMakeCache.txt").read_text()


def test_someone_elses_project_needs_one_setting_and_keeps_its_own_injection(package):
    package.lists = package.lists.replace("3.22", "3.24")  # which brought the variable that it injects by
    package.requires = ["scikit-build-core"]
    (package.source / "own.cmake").write_text('file(TOUCH "${CMAKE_SOURCE_DIR}/ran")')
    package.settings = (
        f'[tool.scikit-build.cmake.define]\nCMAKE_PROJECT_TOP_LEVEL_INCLUDES = "{package.source}/own.cmake"'
    )
    assert package.install(f"-Cbuild.requires={package.guard}").returncode
    assert package.report["failed"] and (package.source / "ran").exists()


@pytest.mark.parametrize("rehearse", ["auto", "always"])
def test_a_relative_install_prefix_is_below_site_packages(package, rehearse):
    """As LightGBM has it."""
    package.venv.install("nvidia-cuda-runtime==13.0.96")
    package.lists = package.lists.replace("DESTINATION sample", "DESTINATION ${CMAKE_INSTALL_PREFIX}")
    package.lists = package.lists.replace("install(", "set(CMAKE_INSTALL_PREFIX sample)\ninstall(")
    package.lists += TO_THE_WHEELS
    done = package.install(f"-Ccmake.define.CUDAGUARD_REHEARSE={rehearse}", installer="pip")
    assert (done.returncode, findings(package.report)) == (0, []), done.stderr
    assert package.venv.error_of(IMPORT) is None


def test_sigterm_leaves_no_unpacked_wheel(world):
    world.path("k-1.dist-info/METADATA").write_text("Name: k\n")
    world.library("k.so")
    parts.call(sys.executable, "-m", "zipfile", "-c", "k.whl", "k.so", "k-1.dist-info", cwd=world.root)
    (scratch := world.root / "tmp").mkdir()
    # It is told to end at the moment when the wheel has been unpacked.
    code = """
import os, sys
from cudaguard_build import cli
from cudaguard_build.simulator import Simulator
def terminate(*_):
    print(len(os.listdir(os.environ["TMPDIR"])), flush=True)
    os.kill(os.getpid(), 15)
Simulator.run = terminate
cli.main(["probe", "k.whl"])
"""
    done = world.start(sys.executable, "-c", code, TMPDIR=str(scratch))
    assert (done.returncode, done.stdout, list(scratch.iterdir())) == (143, "1\n", [])


def test_a_project_that_overwrites_the_module_path(package):
    package.lists = package.lists.replace("project(", "set(CMAKE_MODULE_PATH cmake)\nproject(")
    assert "error[library-unreachable]" in package.install().stderr


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_an_isolated_build_from_an_environment_that_has_the_guard(package, is_asked_for):
    package.venv.install(package.guard)
    package.requires = package.requires[: 1 + is_asked_for]
    done = package.install(installer="pip")
    assert (bool(done.returncode), "error[library-unreachable]" in done.stderr) == (
        is_asked_for,
        is_asked_for,
    )


def test_the_hook_is_hidden_from_all_but_scikit_build_core(venv, guard):
    venv.install(guard, "packaging", "setuptools==69.5.1")
    assert (
        venv.error_of("import pkg_resources; list(pkg_resources.iter_entry_points('console_scripts'))")
        is None
    )
    names = "import importlib.metadata as m; print(*sorted(each.name for each in m.distributions()))"
    assert venv.sandbox.ok(venv.python, "-c", names).stdout == "cudaguard-build packaging setuptools\n"
    parts.call(parts.UV, "pip", "uninstall", "--python", venv.python, "cudaguard-build")
    assert venv.sandbox.ok(venv.python, "-c", "pass").stderr == "" and not list(venv.site.glob("*cudaguard*"))


@pytest.mark.parametrize("rehearse", ["auto", "always"])
def test_a_healthy_wheel_is_configured_once(package, toolkit, rehearse):
    package.sandbox.register(toolkit / "lib64")
    package.lists += 'file(APPEND ${CMAKE_SOURCE_DIR}/runs "x")\n'
    package.lists += "set_property(TARGET native PROPERTY INSTALL_RPATH $ORIGIN)"
    assert package.install(f"-Ccmake.define.CUDAGUARD_REHEARSE={rehearse}").returncode == 0
    assert (findings(package.report), "install" in package.report["checked"]) == ([], True)
    assert (package.source / "runs").read_text() == ("x" if rehearse == "auto" else "xx")


def test_scikit_build_core_below_1(package):
    package.requires[0] = "scikit-build-core<1"
    package.settings = '[tool.scikit-build]\ncmake.define.CMAKE_PROJECT_TOP_LEVEL_INCLUDES = "CudaGuard"'
    assert "error[library-unreachable]" in package.install().stderr


def test_a_lasting_build_folder_outlives_the_build_environment(package):
    package.settings = '[tool.cudaguard]\nmode = "WARN"'
    assert package.install().returncode == 0 and findings(package.report)
    package.sandbox.ok("cmake", "build", f"-DPython_EXECUTABLE={package.venv.python}")


def test_without_isolation_only_cuda_projects_are_touched(package):
    parts.call(parts.UV, "pip", "install", "--python", package.venv.python, *package.requires)
    package.requires = ["scikit-build-core"]
    assert "error[library-unreachable]" in package.install("--no-build-isolation").stderr
    package.lists = "cmake_minimum_required(VERSION 3.22)\nproject(sample NONE)"
    assert package.install("--no-build-isolation").returncode == 0
    assert "CudaGuard" not in (package.sandbox.home / "build/CMakeCache.txt").read_text()


def test_python_m_build_and_a_wheel_for_other_machines(package):
    package.write()
    command = sys.executable, "-m", "build", "--wheel", "--installer=uv", package.source
    assert "error[library-unreachable]" in "".join(map(str, vars(package.sandbox.run(*command)).values()))
    package.sandbox.ok(*command, env={"CIBUILDWHEEL": "1"})
    wheel = next(package.source.glob("dist/*.whl"))
    assert findings(package.sandbox.probe(wheel)) == [("error", "library-unreachable", "install")]
    assert not package.sandbox.probe(wheel, "--runtime=elsewhere")["failed"]


def test_an_origin_path_into_an_unknown_environment_is_skipped(package):
    package.lists += TO_THE_WHEELS
    assert package.install().returncode == 0 and findings(package.report) == []
    assert "in an unknown Python environment" in json.dumps(package.report["skipped"])
    assert package.install(installer="pip").returncode


def test_a_declared_dependency_needs_a_way_to_it(package):
    package.settings = 'dependencies = ["cuda-toolkit[cudart]==13.0.2"]'
    assert package.install().returncode == 0
    assert findings(package.report) == [("warning", "library-unreachable", "install")]
    assert package.venv.error_of(IMPORT)
    package.lists += TO_THE_WHEELS
    assert package.install().returncode == 0
    assert (findings(package.report), package.report["skipped"], package.venv.error_of(IMPORT)) == (
        [],
        [],
        None,
    )


def test_a_bundled_library_counts(package):
    package.lists += f"install(FILES {parts.wheels13()}/lib/libcudart.so.13 DESTINATION sample)\n"
    package.lists += "set_property(TARGET native PROPERTY INSTALL_RPATH $ORIGIN)"
    assert package.install().returncode == 0
    assert (findings(package.report), package.venv.error_of(IMPORT)) == ([], None)


def test_a_runpath_into_the_build_environment(package, toolkit):
    package.requires.append("nvidia-cuda-runtime==13.0.96")
    package.lists = LISTS.format(library="${Python_SITELIB}/nvidia/cu13/lib/libcudart.so.13")
    package.lists += "set_property(TARGET native PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)"
    assert "deleted after the build" in package.install().stderr and package.report["failed"]
    package.install("-Ccmake.define.CUDAGUARD_MODE=OFF")
    assert "libcudart.so.13: cannot open" in package.venv.error_of(IMPORT)
    package.sandbox.register(toolkit / "lib64")
    assert package.install().returncode == 0
    assert findings(package.report) == [("warning", "runpath-temporary", "install")]


def test_a_torch_extension_shares_torchs_libraries_and_its_major(package, toolkit):
    venv = package.venv
    venv.add_torch()
    core = f"-Wl,--no-as-needed {venv.site}/torch/lib/libc10.so"
    package.lists = LISTS.format(library=f"{core} {parts.cudart12(4)}/lib/libcudart.so.12")
    assert package.install().returncode == 0
    assert (findings(package.report), venv.error_of(f"import torch; {IMPORT}")) == ([], None)
    package.lists = LISTS.format(library=f"{core} {toolkit}/lib64/libcudart.so")
    package.sandbox.register(toolkit / "lib64")
    assert "torch from CUDA 12.4 with libcudart.so.13" in package.install().stderr


def test_one_call_guards_a_setup_py(venv, guard, toolkit):
    def outcome():
        done = venv.sandbox.run(venv.python, "-c", "import cudaguard_build as g; g.guard_torch_extension()")
        return done.returncode, re.findall(r"^\w+\[([\w-]+)\]", done.stderr, re.MULTILINE), done.stderr

    venv.add_torch()
    parts.call(parts.UV, "pip", "install", "--python", venv.python, guard)
    assert outcome()[:2] == (1, ["nvcc-absent"])
    venv.sandbox.env |= {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": "8.6"}
    assert outcome()[:2] == (1, ["parts-mismatch"])
    assert ("note", "parts-mismatch", "compile") in findings(venv.probe(), "note")
    venv.write("torch/version.py", "__version__ = '2.14.1'\ncuda = '13.0'\n")
    venv.write("torch/include/c10/cuda/CUDAStream.h", "#include <cuda_runtime_api.h>\n")
    venv.sandbox.env["TORCH_CUDA_ARCH_LIST"] = "6.1;8.6+PTX"
    status, codes, message = outcome()
    assert (status, codes) == (1, ["arch-unsupported"]), message
    venv.sandbox.paste({"shell": message.splitlines()[-1]})
    assert (venv.sandbox.env["TORCH_CUDA_ARCH_LIST"], outcome()) == ("8.6+PTX", (0, [], ""))
    venv.sandbox.env["CC"] = "no-such-gcc"
    assert outcome()[:2] == (1, ["host-compiler"])


def test_the_example_runs_by_its_readme_and_its_wheel_is_described(sandbox):
    del sandbox.env["CUDAGUARD_PYTHON"]
    readme = (parts.CHECKOUT / "examples/extension/README.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", readme, re.DOTALL)[1].replace(
        "/tmp/saxpy", f"{sandbox.home}/venv"
    )
    env = {"CMAKE_ARGS": "-DCMAKE_CUDA_ARCHITECTURES=86;90-real", "SKBUILD_BUILD_DIR": sandbox.home / "build"}
    done = sandbox.ok("sh", "-ec", commands.replace("python3", sys.executable), cwd=parts.CHECKOUT, env=env)
    assert done.stdout.endswith("13000\n")
    report = json.loads((sandbox.home / "build/cudaguard-report.json").read_text())
    assert "install" in report["checked"] and findings(report) == []

    site = next(sandbox.home.glob("venv/lib/*/site-packages"))
    with zipfile.ZipFile(sandbox.home / "saxpy.whl", "w") as wheel:
        for path in site.glob("saxpy*/*"):
            wheel.write(path, path.relative_to(site))
    report = sandbox.probe("saxpy.whl")
    (row,), (library,) = report["wheels"], report["libraries"]
    assert (row["cuda"], row["lowest_driver"], row["architectures"]) == (
        13,
        "580.65.06",
        ["sm_86", "sm_90", "compute_86"],
    )
    assert findings(report) == [] and library["found_by"].startswith(
        "cuda-toolkit[cudart]==13.0.2, through R"
    )


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"../evil.so": b"\x7fELF"}, "outside its directory"),
        ({"@/evil.so": b"\x7fELF"}, "outside its directory"),
        ({"a.py": b""}, "no METADATA"),
        (None, "is not a valid wheel: File is not a zip file"),
    ],
)
def test_a_bad_wheel_is_refused(sandbox, members, said):
    with zipfile.ZipFile(sandbox.home / "bad.whl", "w") as wheel:
        for name, content in (members or {}).items():
            wheel.writestr(zipfile.ZipInfo(name.replace("@", str(sandbox.home))), content)
    if members is None:
        (sandbox.home / "bad.whl").write_bytes(b"PK\x03\x04 cut")
    # From a temporary folder in here, each of those paths would lead to a place below the home.
    (scratch := sandbox.home / "deep/scratch").mkdir(parents=True)
    done = sandbox.cudaguard("probe", "bad.whl", env={"TMPDIR": scratch})
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1) and said in done.stderr
    assert not list(sandbox.home.rglob("evil.so")) and not list(scratch.iterdir())


def test_an_oversized_wheel_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(wheel_file, "MAX_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a.so", b"\x7fELF" + bytes(2000))
    with pytest.raises(wheel_file.InputError, match="unpacks to more than"):
        wheel_file.read_wheel(machine_of(), str(tmp_path / "big.whl"), "big.whl", str(tmp_path), "/site")
    assert [path.name for path in tmp_path.iterdir()] == ["big.whl"]
