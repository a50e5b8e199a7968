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


def pytest_addoption(parser):
    parser.addoption(
        "--every-case", action="store_true", help="run all cases of the tests that configure CMake"
    )


def pytest_collection_modifyitems(config, items):
    """Keep one case of each test that configures the sample project, since each takes some ten seconds.

    The test's name picks the case, so that the generators and CMake releases all get their turns.
    """
    if config.getoption("--every-case"):
        return
    cases = {}
    for item in items:
        if "project" in item.fixturenames and item.path.name.startswith("test_"):
            cases.setdefault((item.path, item.originalname), []).append(item)
    left_out = set()
    for (_, name), alike in cases.items():
        left_out |= set(alike) - {alike[zlib.crc32(name.encode()) % len(alike)]}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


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
