"""The real Triton, whose helper is really compiled. Only the driver is faked."""

import json
import re

import pytest
from support import parts
from support.sandbox import findings
from support.world import World, fake_driver

from cudaguard_build.facts.python.triton import START

BROKEN = [("error", "triton-helper", "load")]


@pytest.fixture
def driver(venv):
    site = parts.site("triton-3.3.1-" + venv.site.parent.name, "triton==3.3.1", "setuptools")
    venv.write("triton.pth", str(site))
    source = (site / "triton/backends/nvidia/driver.c").read_text()
    names = {*re.findall(r"\b(cu[A-Z]\w+)\(", source), "cuCtxPushCurrent_v2"} - {
        "cuOccupancyMaxActiveClusters"
    }
    folder = fake_driver(
        venv.sandbox.home / "driver", code="".join(f"int {name}() {{ return 0; }}" for name in names)
    )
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
    assert [(each["works"], each["held"]) for each in report["confirmations"]] == [(False, True)]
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
    helper = World(venv.sandbox.home).library("triton/0/KEY/cuda_utils.so", "int cuInit(); void *p = cuInit;")
    assert venv.probe()["fix"]["commands"] == [["rm", "-rf", str(helper.parent)]]


def test_no_compiler(venv, driver):
    venv.sandbox.env["CC"] = "no-such-cc"
    report = venv.probe()
    assert findings(report) == BROKEN and "no C compiler" in json.dumps(report) and venv.error_of(START)
    venv.add_torch()
    assert findings(venv.probe()) == [("warning", "triton-helper", "load")]
