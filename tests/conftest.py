import zlib

import hypothesis
import pytest
from support import parts
from support.project import Project
from support.sandbox import Sandbox
from support.venv import Venv
from support.world import World, fake_driver

# The same inputs on every run. `--hypothesis-profile=fuzz` draws many new ones, and fails on a slow one.
_UNCHECKED = {"database": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("fixed", derandomize=True, deadline=None, max_examples=150, **_UNCHECKED)
hypothesis.settings.register_profile(
    "fuzz", derandomize=False, deadline=5000, max_examples=2000, **_UNCHECKED
)
hypothesis.settings.load_profile("fixed")

# What a bare `tests/run` runs: the tests whose IDs start like this. They get the marker `quick`.
# They need only Python and g++, fetch only parts.QUICK_PARTS, and must take under five minutes on two cores.
QUICK = (
    "tests/test_founding_failures.py",
    "tests/unit/",
    "tests/models/test_elf.py",
    "tests/models/test_linker.py",
    "tests/models/test_loader.py",
    "tests/cli/test_broken_files.py",
    "tests/cli/test_confirm.py",
    "tests/cli/test_shipping.py",
    "tests/cli/test_untrusted.py",
    "tests/images/test_layers.py",
    "tests/images/test_runtime.py",
    "tests/images/test_sources.py",
    "tests/images/test_untrusted_images.py",
    "tests/images/test_what_is_checked.py",
    "tests/cmake/test_findings.py::test_a_healthy_build_gets_one_line[static]",
    "tests/cmake/test_findings.py::test_ldconfig_was_not_run",
    "tests/cmake/test_module.py::test_a_project_without_cuda_sees_no_change",
    "tests/cmake/test_module.py::test_its_own_failure_blocks_nobody_unless_required[crash]",
    "tests/cmake/test_run_cmake.py::test_cmake_by_its_path_and_the_pasted_fix",
    "tests/cli/test_diagnose.py::test_the_loaders_own_words",
    "tests/cli/test_probe.py::test_a_bare_probe_fails_where_a_build_would",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run the quick tests, unless others are named")
    parser.addoption("--half", type=int, help="run the tests whose ID has a hash of this number's parity")


def pytest_configure(config):
    option = config.option
    if option.quick and not (option.file_or_dir or option.keyword or option.markexpr):
        option.markexpr = "quick"


def pytest_itemcollected(item):
    if item.nodeid.startswith(QUICK):
        item.add_marker("quick")


def pytest_collection_modifyitems(config, items):
    if (half := config.option.half) is not None:
        left_out = [item for item in items if (zlib.crc32(item.nodeid.encode()) - half) % 2]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    parts.in_quick_test = bool(item.get_closest_marker("quick"))


@pytest.fixture(scope="session")
def toolkit(tmp_path_factory):
    """CUDA 13.0, linked from NVIDIA's wheels, and known to neither the linker nor the loader."""
    return parts.link_toolkit(tmp_path_factory.mktemp("cuda"))


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def project(sandbox, toolkit):
    return Project(sandbox, toolkit)


@pytest.fixture
def healthy(project, toolkit):
    project.sandbox.register(toolkit / "lib64")
    return project


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def venv(sandbox):
    sandbox.env["TRITON_CACHE_DIR"] = str(sandbox.home / "jit")
    return Venv(sandbox)


@pytest.fixture
def driver(sandbox):
    """Without one, a build of llama.cpp's shape does not link under a CMake before 3.29."""
    sandbox.register(fake_driver(sandbox.home / "driver"))
