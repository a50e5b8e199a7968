"""The real Triton, whose helper is really compiled. Only the driver is faked."""

import json

import pytest
from support.sandbox import findings
from support.world import World

from cudaguard_build.simulate.hooks.triton import START

BROKEN = [("error", "triton-helper", "load")]


KEY = "QLAEYT" * 8 + "2345"
CALLS_THE_DRIVER = "int cuInit(); void *p = cuInit;"


@pytest.fixture
def release():
    return "3.3.1"


@pytest.fixture
def driver(venv, release):
    folder = venv.add_triton(release)
    venv.sandbox.register(folder)
    return folder


def test_a_sound_machine_and_a_sound_cache(venv, driver):
    assert findings(venv.probe()) == []
    assert venv.error_of(START) is None
    assert findings(venv.probe()) == []


@pytest.mark.parametrize("flaw", ["empty", "foreign", "dangling"])
def test_a_broken_libcuda_so_is_predicted(venv, driver, flaw):
    link = driver / "libcuda.so"
    link.unlink()
    if flaw == "foreign":
        World(driver).library("libcuda.so", soname="libother.so.1")
    elif flaw == "empty":
        link.touch()
    else:
        link.symlink_to("gone")
    report = venv.probe("--confirm")
    assert findings(report) == BROKEN and str(link) in json.dumps(report)
    assert [(each["works"], each["held"]) for each in report["confirmations"][:1]] == [(False, True)]
    assert not (venv.sandbox.home / "jit").exists()
    venv.sandbox.paste(report["fix"])
    assert (venv.error_of(START), findings(venv.probe())) == (None, [])


def test_a_poisoned_cache_needs_both_halves_and_only_bad_entries_go(venv, driver):
    (driver / "libcuda.so").unlink()
    (driver / "libcuda.so").touch()
    assert "undefined symbol: cu" in venv.error_of(START)
    kernel = World(venv.sandbox.home).path("jit/OTHER/kernel.cubin")
    kernel.touch()
    fix = venv.probe()["fix"]
    assert list(fix["env"]) == ["TRITON_LIBCUDA_PATH"] and fix["commands"][-1][0] == "rm"
    venv.sandbox.paste({"shell": fix["shell"].rpartition("\n")[0]})
    assert venv.error_of(START) and findings(venv.probe()) == BROKEN
    venv.sandbox.paste(venv.probe()["fix"])
    assert venv.error_of(START) is None and kernel.exists()


def test_inductors_cache_is_searched(venv, driver):
    del venv.sandbox.env["TRITON_CACHE_DIR"]
    venv.sandbox.env |= dict.fromkeys(["TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR"], str(venv.sandbox.home))
    code = CALLS_THE_DRIVER + "void PyInit_cuda_utils() {}"
    helper = World(venv.sandbox.home).library(f"triton/0/{KEY}/cuda_utils.so", code)
    helper.with_name("notes.txt").touch()
    assert venv.probe()["fix"]["commands"] == [["rm", "-f", str(helper)]]


@pytest.mark.parametrize("path", ["thesis/cuda_utils.so", f"{KEY}/cuda_utils_ext.so", f"{KEY}/cuda_utils.so"])
def test_the_users_own_work_in_the_cache_folder_is_left_alone(venv, driver, path):
    entry = "void PyInit_cuda_utils() {}" if "thesis" in path else ""
    World(venv.sandbox.home).library(f"jit/{path}", CALLS_THE_DRIVER + entry)
    assert venv.error_of(START) is None and findings(venv.probe()) == []


@pytest.mark.parametrize("release", ["3.4.0"])
def test_a_release_that_rebuilds_a_bad_helper_is_not_stopped(venv, driver):
    link = driver / "libcuda.so"
    link.unlink()
    link.touch()
    assert "undefined symbol: cu" in venv.error_of(START)
    assert findings(report := venv.probe()) == BROKEN and "rm " not in report["fix"]["shell"]
    link.unlink()
    link.symlink_to("libcuda.so.1")
    assert (findings(venv.probe()), venv.error_of(START)) == ([], None)


def test_no_compiler(venv, driver):
    venv.sandbox.env["CC"] = "no-such-cc"
    report = venv.probe()
    assert findings(report) == BROKEN and "no C compiler" in json.dumps(report) and venv.error_of(START)
    venv.add_torch()
    assert findings(venv.probe()) == [("warning", "triton-helper", "load")]
