"""What NVIDIA's runtime adds to an image and demands of the host. The rules come from its source code."""

import pytest
from support.images import LIBRARY_DIR
from support.sandbox import findings, skipped
from support.world import fake_driver

from cudaguard_build.gpu_names import parse_gpus

REFUSED = [("error", "image-refused", "run")]
MAY_BE_REFUSED = [("warning", "image-refused", "run")]
MISMATCH = [("error", "driver-mismatch", "run")]
MAY_MISMATCH = [("warning", "driver-mismatch", "run")]
AS_NVIDIAS = "cuda>=13.2 brand=tesla,driver>=580,driver<581 brand=nvidia,driver>=580,driver<581"


@pytest.fixture
def healthy(image):
    return image.register()


@pytest.mark.parametrize(
    ("condition", "driver", "gpu", "expected"),
    [
        ("cuda>=13.2", "595.45.04", None, []),
        ("cuda>=13.2", "590", None, REFUSED),
        ("cuda>=13.2,driver<595", "595", None, REFUSED),
        ("cuda>=13.9", "900", None, MAY_BE_REFUSED),
        ("CUDA=13  driver!=580", "580.65.06", None, []),
        ("driver>=580.100", "580", None, MAY_BE_REFUSED),
        ("driver>=580.100", "580.65.06", None, REFUSED),
        ("arch>=9.0", "580", "H100", []),
        ("arch>=9.0", "580", "H100,A100", REFUSED),
        (AS_NVIDIAS, "580", None, MAY_BE_REFUSED),
        (AS_NVIDIAS, "580", "89", MAY_BE_REFUSED),
        (AS_NVIDIAS, "580", "L40S", []),
        (AS_NVIDIAS, "580", "RTX 4090", REFUSED),
        (AS_NVIDIAS, "590", "H100", REFUSED),
        ("cuda>=13.0 nonsense", "580", None, []),
        ("cuda==13.0", "580", None, REFUSED),
    ],
)
def test_requirements(healthy, condition, driver, gpu, expected):
    healthy.env["NVIDIA_REQUIRE_CUDA"] = condition
    assert findings(healthy.probe(target_driver=driver, target_arch=gpu)) == expected


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"CUDA_VERSION": "13.2.1"}, REFUSED),
        ({"CUDA_VERSION": "13.2.1", "NVIDIA_REQUIRE_CUDA": "cuda>=13.0"}, []),
        ({"NVIDIA_REQUIRE_MINE": "driver>=590"}, REFUSED),
        ({"NVIDIA_REQUIRE_JETPACK": "csv-mounts=all"}, []),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.2", "NVIDIA_DISABLE_REQUIRE": "true"}, []),
        ({"NVIDIA_REQUIRE_CUDA": "cuda>=13.2", "NVIDIA_DISABLE_REQUIRE": "yes"}, REFUSED),
        ({"NVIDIA_DRIVER_CAPABILITIES": "compute,utilities"}, REFUSED),
    ],
)
def test_which_variables_count(healthy, env, expected):
    healthy.env |= env
    assert findings(healthy.probe(target_driver="580")) == expected


def test_without_a_target_the_requirement_is_stated_and_listed_as_skipped(healthy):
    healthy.env["NVIDIA_REQUIRE_CUDA"] = AS_NVIDIAS
    report = healthy.probe()
    assert report["image"]["lowest_driver"] == "595" and ("run", "NVIDIA_REQUIRE_CUDA") in skipped(report)


@pytest.mark.parametrize(
    ("asked", "library", "value"),
    [
        ("utility", None, "utility,compute"),
        ("", "libnvcuvid.so.1", "compute,utility,video"),
        ("compute", "libnvidia-ml.so.1", "compute,utility"),
        ("", "libnvidia-ml.so.1", None),
        ("all", "libnvcuvid.so.1", None),
    ],
)
def test_capabilities(healthy, asked, library, value):
    healthy.env["NVIDIA_DRIVER_CAPABILITIES"] = asked
    if library:
        healthy.program("app/server", "-Wl,--no-as-needed", healthy.library(f"../host/{library}"))
    report = healthy.probe()
    assert findings(report) == [("error", "driver-absent", "run")] * bool(value)
    assert (report["fix"] or {}).get("dockerfile") == (value and f'ENV NVIDIA_DRIVER_CAPABILITIES="{value}"')


def test_the_hosts_driver_defines_its_symbols_and_no_others(healthy):
    driver = fake_driver(healthy.root.parent / "host") / "libcuda.so"
    code = "int cuMemCreate(), cudaMalloc(); int main() { return cuMemCreate() + cudaMalloc(); }"
    healthy.program("app/server", driver, "-Wl,-z,now", code=code)
    assert findings(healthy.probe()) == []
    flags = "-Wl,-z,now,--unresolved-symbols=ignore-all,--export-dynamic"
    engine = healthy.library("opt/nv/libengine.so", "int absent(); int f() { return absent(); }", flags)
    healthy.program("app/server", driver, engine, flags, code=code + "int f(); int g() { f(); }")
    assert findings(healthy.probe()) == [("error", "symbol-missing", "load")] and not healthy.starts()


@pytest.mark.parametrize(
    ("driver", "gpu", "expected"),
    [
        ("570", "H100", []),
        ("570", "RTX 4090", MISMATCH),
        ("570", None, MAY_MISMATCH),
        ("580", "RTX 4090", []),
        ("595", "RTX 4090", []),
    ],
)
def test_a_newer_compat_library_takes_over(healthy, driver, gpu, expected):
    assert healthy.probe(target_driver=driver)["failed"] == (driver == "570")
    fake_driver(healthy.root / "usr/local/cuda-13.0/compat", "580.95.05")
    healthy.path("usr/local/cuda").symlink_to("/usr/local/cuda-13.0")
    assert findings(healthy.probe(target_driver=driver, target_arch=gpu)) == expected


@pytest.mark.parametrize(
    ("driver", "expected"), [("595", MISMATCH), ("580", MAY_MISMATCH), (None, MAY_MISMATCH)]
)
def test_a_compat_library_on_the_search_path_hides_the_hosts(healthy, driver, expected):
    fake_driver(healthy.root / "usr/local/cuda/compat", "580.95.05")
    healthy.env["LD_LIBRARY_PATH"] = "/usr/local/cuda/compat:/other"
    report = healthy.probe(target_driver=driver)
    assert findings(report) == expected and report["fix"]["dockerfile"] == 'ENV LD_LIBRARY_PATH="/other"'


def test_the_mount_replaces_an_empty_placeholder(healthy):
    for name in "libcuda.so.1", "libcuda.so.535.54.03":
        healthy.write(f"{LIBRARY_DIR}/{name}", "")
    assert findings(healthy.probe(target_driver="580"), "error", "warning", "note") == []


def test_the_runtime_reads_drop_ins_without_a_main_file(healthy):
    healthy.path("etc/ld.so.conf").unlink()
    assert findings(healthy.probe()) == []


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        ("H100, 90, A100-SXM4-80GB, L4, L40S, T4, A10G, Tesla V100, B200", "data center"),
        ("RTX 4090, 3060 Ti, GeForce GTX 1080, rtx5090, 1660", "GeForce"),
        ("86, sm_120, 7.5, RTX A6000, A4000, RTX 6000 Ada, RTX PRO 6000, T400, Orin, GB10, ada", None),
    ],
)
def test_what_a_gpus_name_tells(names, kind):
    assert {each.kind for each in parse_gpus(names)} == {kind}


@pytest.mark.parametrize(
    ("line", "place", "starts"),
    [
        ("/opt/my lib", "opt/my lib", True),
        ("/opt/lib /opt/b", "opt/lib", False),
        ("/opt/lib/ # x", "opt/lib", True),
    ],
)
def test_ldconfig_takes_a_whole_line_for_a_directory(image, line, place, starts):
    image.register(line).cudart.parent.rename(image.root / place)
    image.write("usr/etc/ld.so.conf", "/read/only/by/ld\n")
    assert (not image.probe()["failed"], image.starts()) == (starts, starts)


def test_ldconfig_removes_a_symlink_that_would_end_the_search(image):
    image.register("/a").path("a/libcudart.so.13").symlink_to("libcudart.so.13")
    image.env["LD_LIBRARY_PATH"] = "/a:/opt/nv"
    assert findings(image.probe()) == [] and image.starts()


def test_a_copy_for_some_processors_is_in_doubt(healthy):
    healthy.cudart.rename(healthy.path("opt/nv/glibc-hwcaps/x86-64-v2/libcudart.so.13"))
    assert findings(healthy.probe()) == [("warning", "library-unreachable", "load")]


def test_a_program_that_never_searches_the_drivers_directory(healthy):
    code = 'void *dlopen(); int cudaMalloc() { return !dlopen("libcuda.so.1", 2); }'
    healthy.library("opt/nv/libcudart.so.13", code, "-Wl,-z,nodefaultlib")
    assert findings(healthy.probe()) == [("warning", "driver-absent", "run")] and not healthy.starts()
