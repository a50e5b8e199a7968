"""A package that no hook knows, and that ships libraries which need CUDA."""

import shutil

import pytest
from support.sandbox import findings
from support.venv import CALLS_CUDART
from support.world import fake_driver

CUDART = "nvidia/cuda_runtime/lib/libcudart.so.12"
WARNING = [("warning", "library-unreachable", "load")]
ERROR = [("error", "library-unreachable", "load")]
OPENS_IT = "import ctypes; ctypes.CDLL(__path__[0] + '/libk.so.1')"


@pytest.fixture
def package(venv):
    venv.install("nvidia-cuda-runtime-cu12==12.4.127")
    return venv


def needing(package, library, missing, *flags):
    """Build a library that needs another, which is then deleted."""
    gone = package.world.library(f"gone/{missing}")
    package.world.library(library, "", "-Wl,--no-as-needed", gone, *flags)
    gone.unlink()


def row(report):
    (only,) = report["packages"]
    return only["name"], only["cuda"], only["status"]


@pytest.mark.parametrize("code", [OPENS_IT, "try:\n    from . import _native\nexcept ImportError:\n    pass"])
def test_a_missing_cuda_library_is_reported_and_fixed(package, code):
    if code == OPENS_IT:
        package.world.library("pkg/libk.so.1", CALLS_CUDART, CUDART)
    else:
        package.extension("pkg._native", CALLS_CUDART, CUDART)
    package.write("pkg/__init__.py", code)
    package.record("pkg", "1.0", "pkg")
    use = "import pkg" if code == OPENS_IT else "import pkg._native"
    report = package.probe()
    assert (findings(report), row(report)) == (
        ERROR if code == OPENS_IT else WARNING,
        ("pkg", "12", "broken"),
    )
    assert report["findings"][0]["symptom"] in package.error_of(use)
    package.sandbox.paste(report["fix"])
    assert (package.error_of(use), row(package.probe("--expect-cuda"))) == (None, ("pkg", "12", "fine"))


def test_a_package_that_preloads_gets_no_warning(package):
    package.world.library("pkg/libk.so.1", CALLS_CUDART, CUDART)
    package.write("pkg/__init__.py", f"import ctypes; ctypes.CDLL(__path__[0] + '/../{CUDART}')\n{OPENS_IT}")
    assert (findings(package.probe()), package.error_of("import pkg")) == ([], None)


@pytest.mark.parametrize(
    ("plugin", "missing", "notes"),
    [
        ("libk_nccl.so", "libnccl.so.2", 1),
        ("libk_ffmpeg.so", "libavutil.so.58", 0),
        ("libk.so.2", "libcudart.so.13", 0),
    ],
    ids=["of CUDA", "of something else", "for the other major"],
)
def test_a_healthy_packages_plugin_is_a_note_at_most(package, plugin, missing, notes):
    finds_cudart = CUDART, "-Wl,-rpath,$ORIGIN/../nvidia/cuda_runtime/lib"
    package.world.library("pkg/libk.so.1", CALLS_CUDART, *finds_cudart)
    needing(package, f"pkg/{plugin}", missing, *finds_cudart)
    package.write("pkg/__init__.py", OPENS_IT)
    report = package.probe()
    assert (findings(report), row(report)[2], report["outcome"]) == ([], "fine", "passed")
    assert findings(report, "note").count(("note", "library-unreachable", "load")) == notes


def test_a_package_of_which_nothing_could_be_judged_is_skipped(package):
    needing(package, "pkg/libk.so.1", "libavutil.so.58", CUDART)
    report = package.probe()
    assert (findings(report), row(report)[2], report["outcome"]) == ([], "skipped", "not checked")


def test_a_library_of_another_wheel_brings_its_own_cuda(package):
    """As cuDF's modules, whose libraries and their loading code lie in the wheel libcudf."""
    core = package.world.library("libframe/lib64/libframe.so", CALLS_CUDART, CUDART)
    package.extension("frame._lib", CALLS_CUDART, "-Wl,--no-as-needed", core, CUDART)
    package.write("frame/__init__.py", "import libframe; libframe.load_library()\nfrom . import _lib")
    package.write("libframe/__init__.py", "import ctypes; ctypes.CDLL('nvidia/' + name)")
    assert findings(package.probe()) == []


def test_no_wheel_is_installed_over_that_of_another_major(package):
    needing(package, "pkg/libk.so.1", "libcudart.so.11.0")
    report = package.probe()
    assert (findings(report), report["fix"]) == (WARNING, None)


def test_a_part_of_the_driver_that_is_missing(package):
    package.sandbox.register(fake_driver(package.sandbox.home / "driver"))
    needing(package, "pkg/libk.so.1", "libnvidia-ml.so.1")
    assert "the driver lacks libnvidia-ml.so.1" in str(package.probe()["findings"])
    assert row(package.probe("--require-driver"))[2] == "broken"


LOADER = """import ctypes, os, sys
def find(name="libk"):
    return os.environ.get("PKG_LIBRARY") or os.path.join(os.path.dirname(__file__), name + ".so.1")
def load():
    if sys.platform.startswith("win"):
        return ctypes.CDLL("cudart64_12.dll")
    return ctypes.CDLL(find())
"""
OPEN = "ctypes.CDLL(os.path.dirname(__file__) + '/libk.so.1')"
# The code of a module that the package imports, and whether that is certain to load its library.
LOADING_CODE = {
    "through functions": (f"{LOADER}LIB = load()", True),
    "through a helper": (
        "def load(name): return ctypes.CDLL(f'{os.path.dirname(__file__)}/{name}')\nload('libk.so.1')",
        True,
    ),
    "with a better message": (f"try: {OPEN}\nexcept OSError as error: raise ImportError(error)", True),
    "unless a variable is set": (f"if not os.getenv('PKG_NO_GPU'): {OPEN}", True),
    "as a module": ("from . import _native", True),
    "as SWIG does": ("if __package__ or '.' in __name__: from . import _native", True),
    "on first use": (LOADER, False),
    "with a fallback": (f"{LOADER}try: load()\nexcept OSError: pass", False),
    "under suppress": (f"import contextlib\nwith contextlib.suppress(OSError): {OPEN}", False),
    "under a condition": (f"if os.path.exists('/nowhere'): {OPEN}", False),
    "in a conditional expression": (f"LIB = {OPEN} if os.path.exists('/nowhere') else None", False),
    "after an early return": (f"def load():\n if os.sep: return\n {OPEN}\nload()", False),
    "under a decorator": (f"@(lambda function: int)\ndef load(): {OPEN}\nload()", False),
    "or another library": ("ctypes.CDLL(os.path.dirname(__file__) + ('/libcpu.so', '/libk.so.1')[0])", False),
    "on another platform": ("if os.name == 'nt': from . import _native", False),
}


@pytest.mark.parametrize(("code", "is_certain"), LOADING_CODE.values(), ids=LOADING_CODE)
def test_a_library_that_the_import_must_load_is_an_error(package, code, is_certain):
    if "_native" in code:
        package.extension("pkg._native", CALLS_CUDART, CUDART)
    else:
        package.world.library("pkg/libk.so.1", CALLS_CUDART, CUDART)
    package.world.library("pkg/libcpu.so")
    package.write("pkg/__init__.py", "from .base import *")
    package.write("pkg/base.py", f"import ctypes, os\n{code}")
    (package.site / CUDART).unlink()
    assert findings(package.probe()) == (ERROR if is_certain else WARNING)
    assert bool(package.error_of("import pkg")) == is_certain


def test_a_variable_that_names_another_library_avoids_the_error(package):
    package.world.library("pkg/libk.so.1", CALLS_CUDART, CUDART)
    package.write("pkg/__init__.py", f"{LOADER}load()")
    assert findings(package.probe()) == ERROR
    package.sandbox.env["PKG_LIBRARY"] = str(package.world.library("elsewhere/libcpu.so"))
    assert (findings(package.probe()), package.error_of("import pkg")) == (WARNING, None)


def test_a_required_library_that_lacks_only_the_driver_is_healthy(package):
    needing(package, "pkg/libk.so.1", "libcuda.so.1")
    package.write("pkg/__init__.py", OPENS_IT)
    assert findings(package.probe()) == []


def test_bindings_need_the_wheel_that_loads_their_libraries(package):
    """As TensorRT's bindings, which import tensorrt_libs if it is installed."""
    library = package.world.library("engine_libs/libnvinfer.so.10")
    package.write("engine_libs/__init__.py", "import ctypes; ctypes.CDLL(__path__[0] + '/libnvinfer.so.10')")
    package.extension("engine._native", "", "-Wl,--no-as-needed", library)
    code = "import ctypes\ntry:\n import engine_libs\nexcept ImportError: pass\nfrom ._native import *\n"
    package.write("engine/__init__.py", f"{code}def add_plugin(path): ctypes.CDLL(path)")
    assert (findings(package.probe()), package.error_of("import engine")) == ([], None)
    shutil.rmtree(library.parent)
    assert findings(package.probe()) == ERROR
    assert "libnvinfer.so.10" in package.error_of("import engine")


@pytest.mark.parametrize("way", ["its own search", "another package", "an earlier module"])
def test_an_import_that_gets_its_library_in_another_way_is_not_stopped(package, way):
    package.extension("pkg._native", CALLS_CUDART, CUDART)
    finds_cudart = CALLS_CUDART, CUDART, "-Wl,-rpath,$ORIGIN/../nvidia/cuda_runtime/lib"
    if way == "its own search":
        package.sandbox.env["SDK"] = str(
            shutil.move((package.site / CUDART).parents[1], package.sandbox.home)
        )
        first = "import ctypes, glob, os; ctypes.CDLL(*glob.glob(os.environ['SDK'] + '/lib/*.so.12'))"
    elif way == "another package":
        package.extension("framework._core", *finds_cudart)
        package.write("framework/__init__.py", "from . import _core")
        package.record("framework", "1.0", "framework")
        first = "import framework"
    else:
        package.extension("pkg._core", *finds_cudart)
        first = "from . import _core"
    package.write("pkg/__init__.py", f"{first}\nfrom . import _native")
    assert findings(package.probe()) == ([] if way == "an earlier module" else WARNING)
    assert package.error_of("import pkg") is None


@pytest.mark.parametrize("is_preloaded", [True, False])
def test_a_library_that_calls_cuda_without_linking_it(package, is_preloaded):
    """As the core of transformer-engine, which calls NVRTC."""
    cublas = package.world.library("pkg/libcublas.so.12")
    package.world.library("pkg/libk.so.1", CALLS_CUDART, "-Wl,--no-as-needed,-rpath,$ORIGIN", cublas)
    preload = f"import ctypes; ctypes.CDLL(__path__[0] + '/../{CUDART}', ctypes.RTLD_GLOBAL)\n"
    package.write("pkg/__init__.py", preload * is_preloaded + OPENS_IT)
    assert findings(package.probe()) == ([] if is_preloaded else [("error", "symbol-missing", "load")])
    assert (package.error_of("import pkg") is None) == is_preloaded


def test_builds_for_two_majors_with_vendored_plugins(venv):
    """As nixl, which installs both, and whose plugins rely on the cudart that torch has loaded."""
    venv.add_torch()
    for major in 12, 13:
        needing(venv, f".pkg_cu{major}.libs/libplugin.so", f"libcudart.so.{major}")
        venv.write(f"pkg_cu{major}/__init__.py", "import torch")
        venv.record(f"pkg-cu{major}", "1.0", f"pkg_cu{major}", f".pkg_cu{major}.libs")
    report = venv.probe()
    statuses = {each["name"]: each["status"] for each in report["packages"]}
    assert (findings(report), report["outcome"]) == ([], "passed")
    assert "load" in report["checked"]
    assert (statuses["pkg-cu12"], statuses["pkg-cu13"]) == ("fine", "skipped")
    assert (
        venv.error_of(f"import pkg_cu12, ctypes; ctypes.CDLL('{venv.site}/.pkg_cu12.libs/libplugin.so')")
        is None
    )


def test_a_package_that_opens_cuda_by_name_is_never_fine(venv):
    venv.install("nvidia-cuda-runtime-cu12==12.4.127")
    cudart = "nvidia/cuda_runtime/lib/libcudart.so.12", "-Wl,-rpath,@/nvidia/cuda_runtime/lib"
    venv.extension("pkg._C", CALLS_CUDART, *cudart)
    opens = 'void *dlopen(const char *, int); int start() { return !dlopen("libcudnn.so.8", 2); }'
    loader = venv.world.library("pkg/libloader.so", opens)
    venv.write("pkg/__init__.py", "from . import _C")
    venv.record("pkg", "1", "pkg")
    use = f"import ctypes, pkg; assert not ctypes.CDLL('{loader}').start()"
    report = venv.probe()
    assert venv.error_of(use) and report["outcome"] == "not checked"
    assert [row["status"] for row in report["packages"]] == ["skipped"] and "libcudnn.so.8" in str(report)
    venv.sandbox.register(venv.world.library("../elsewhere/libcudnn.so.8").parent)
    report = venv.probe()
    assert venv.error_of(use) is None and report["outcome"] == "passed"
    assert [row["status"] for row in report["packages"]] == ["skipped"]
