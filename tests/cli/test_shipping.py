"""A folder that is to run elsewhere. Each verdict is held against the folder, really moved."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support.sandbox import findings
from support.venv import CALLS_CUDART

NOT_RELOCATABLE = [("error", "not-relocatable", "run")]
MAY_BE_SUPPLIED = [("warning", "not-relocatable", "run")]
ELSEWHERE = "--runtime", "elsewhere"


@pytest.fixture
def build(sandbox, world, toolkit):
    """Makes build/bin/app, which needs build/lib/libengine.so and a cudart that the system has."""
    sandbox.register(toolkit / "lib64")
    sandbox.put_first("PATH", Path(sys.executable).parent)  # for patchelf
    world.library(
        "build/lib/libengine.so", CALLS_CUDART + "int f() { return 0; }", toolkit / "lib64/libcudart.so"
    )

    def link(*flags):
        code, link_path = "int f(); int main() { return f(); }", f"-Wl,-rpath-link,{toolkit}/lib64"
        world.compile("build/bin/app", code, "build/lib/libengine.so", link_path, *flags)
        shutil.copytree(world.root / "build", world.root / "dist")

    return link


def starts_when_moved(sandbox):
    """Return whether dist/bin/app starts in another place, with the build folder gone."""
    moves = [(sandbox.home / name, sandbox.home / f"{name} moved") for name in ("build", "dist")]
    for old, new in moves:
        old.rename(new)
    status = sandbox.run("dist moved/bin/app", env={"LD_LIBRARY_PATH": None}).returncode
    for old, new in moves:
        new.rename(old)
    return status == 0


@pytest.mark.parametrize("finds_it", ["build", "dist", "LD_LIBRARY_PATH", None])
def test_a_path_that_does_not_come_along(sandbox, build, finds_it):
    build(*([f"-Wl,-rpath,@/{finds_it}/lib"] if finds_it in ("build", "dist") else []))
    if finds_it == "LD_LIBRARY_PATH":
        sandbox.env[finds_it] = str(sandbox.home / "dist/lib")
    assert sandbox.probe("dist")["failed"] == (finds_it is None)
    report = sandbox.probe("dist", *ELSEWHERE)
    assert findings(report) == NOT_RELOCATABLE and not starts_when_moved(sandbox)
    sandbox.paste({"shell": report["findings"][0]["alternatives"][0]})
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == [] and starts_when_moved(sandbox)


def test_a_program_that_starts_in_the_working_directory(sandbox, build):
    build("-Wl,-rpath,@/build/lib:")
    shutil.rmtree(sandbox.home / "build")
    image = sandbox.home / "dist/bin"
    shutil.move(sandbox.home / "dist/lib/libengine.so", image)
    assert sandbox.run(image / "app").returncode != 0
    assert findings(sandbox.probe(image, *ELSEWHERE)) == NOT_RELOCATABLE
    sandbox.cwd = image
    sandbox.ok(image / "app")
    assert findings(sandbox.probe(image, *ELSEWHERE)) == MAY_BE_SUPPLIED


def test_what_must_be_copied_is_listed_and_the_driver_is_not(sandbox, build):
    build("-Wl,-rpath,$ORIGIN/../lib")
    report = sandbox.probe("dist", *ELSEWHERE)
    assert findings(report) == []
    assert [(x["name"], x["found_by"]) for x in report["libraries"]] == [
        ("libcudart.so.13", "must be bundled or installed in the image")
    ]
    report = sandbox.probe("dist/bin", *ELSEWHERE)
    assert findings(report) == NOT_RELOCATABLE and "dist/lib, outside the directory" in str(
        report["findings"]
    )


def test_a_bundled_cudart_that_no_runpath_leads_to(sandbox, build, toolkit):
    build("-Wl,-rpath,$ORIGIN/../lib")
    shutil.copy(toolkit / "lib64/libcudart.so.13", sandbox.home / "dist/lib")
    report = sandbox.probe("dist", *ELSEWHERE)
    assert findings(report) == MAY_BE_SUPPLIED and report["findings"][0]["libraries"] == ["libcudart.so.13"]
    sandbox.paste({"shell": report["findings"][0]["alternatives"][0]})
    sandbox.cached.clear()
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == [] and starts_when_moved(sandbox)


def test_the_projects_own_library_in_lib_is_named(sandbox, build):
    build()
    said = sandbox.cudaguard("probe", "dist/bin/app").stdout
    assert (
        f"located in {sandbox.home}/dist/lib" in [" ".join(line.split()) for line in said.splitlines()]
        and "'$ORIGIN/../lib'" in said
        and "install" not in said
    )


def mended(sandbox):
    """Paste each cure until none is left, and return whether the moved folder then starts."""
    for _ in range(3):
        for finding in sandbox.probe("dist", *ELSEWHERE)["findings"]:
            if finding["code"] == "not-relocatable":
                sandbox.paste({"shell": finding["alternatives"][0]})
    return findings(sandbox.probe("dist", *ELSEWHERE)) == [] and starts_when_moved(sandbox)


def test_an_rpath_that_a_library_inherits_stays_one(sandbox, world, build, toolkit):
    world.library("build/lib/libutil.so", "int u() { return 0; }")
    code = CALLS_CUDART + "int u(); int f() { return u(); }"
    world.library("build/lib/libengine.so", code, toolkit / "lib64/libcudart.so", "build/lib/libutil.so")
    world.library("build/x/libx.so", "int x;")
    rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib:@/build/x,-rpath-link,@/build/lib"
    build("-Wl,--no-as-needed", "build/x/libx.so", rpath)
    assert not starts_when_moved(sandbox) and mended(sandbox)


@pytest.mark.parametrize("link_to", ["build/lib/libengine.so", "dist/lib/libengine.so.1.2", None])
def test_a_symlink_that_does_not_come_along(sandbox, build, link_to):
    build("-Wl,-rpath,$ORIGIN/../lib")
    engine = sandbox.home / "dist/lib/libengine.so"
    engine.rename(f"{engine}.1.2")
    if link_to:
        engine.symlink_to(sandbox.home / link_to)
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == NOT_RELOCATABLE and not starts_when_moved(sandbox)
    assert mended(sandbox)


def test_a_library_that_is_nowhere(sandbox, world, build):
    world.library("gone/libx.so", "int x;")
    build("-Wl,--no-as-needed", "gone/libx.so", "-Wl,-rpath,$ORIGIN/../lib")
    shutil.rmtree(sandbox.home / "gone")
    report = sandbox.probe("dist", *ELSEWHERE)
    assert findings(report) == NOT_RELOCATABLE and report["findings"][0]["libraries"] == ["libx.so"]


def test_a_driver_in_the_folder(sandbox, build, toolkit):
    build("-Wl,-rpath,$ORIGIN/../lib")
    shutil.copy(toolkit / "lib64/stubs/libcuda.so", sandbox.home / "dist/lib/libcuda.so.1")
    report = sandbox.probe("dist", *ELSEWHERE, "--target-driver", "580")
    assert findings(report) == MAY_BE_SUPPLIED and report["findings"][0]["libraries"] == ["libcuda.so.1"]


@pytest.mark.parametrize(
    ("name", "expected"), [("libnuma9.so.1", MAY_BE_SUPPLIED), ("libengine-base.so.0", NOT_RELOCATABLE)]
)
def test_a_versioned_library_may_be_the_systems(sandbox, world, build, name, expected):
    world.library(f"other/{name}", "int x;")
    build("-Wl,--no-as-needed", f"other/{name}", "-Wl,-rpath,$ORIGIN/../lib:@/other")
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == expected
    shutil.rmtree(sandbox.home / "other")
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == expected


@pytest.mark.parametrize("prefix", ["/opt/product", "/srv/dist"])
def test_a_tree_that_is_staged_for_the_prefix_in_its_runpath(sandbox, world, build, prefix):
    build(f"-Wl,-rpath,{prefix}/lib")
    (sandbox.home / "dist").rename(world.path(f"stage{prefix}"))
    assert findings(sandbox.probe("stage", *ELSEWHERE)) == MAY_BE_SUPPLIED


def test_a_plugin_whose_host_may_have_loaded_what_it_needs(sandbox, world, build):
    build("-Wl,-rpath,$ORIGIN/../lib")
    world.library("dist/plugins/libp.so", "int f(); int p() { return f(); }", "dist/lib/libengine.so")
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == MAY_BE_SUPPLIED and starts_when_moved(sandbox)


def test_a_program_without_cuda_beside_those_with_it(sandbox, world, build):
    build("-Wl,-rpath,$ORIGIN/../lib")
    world.library("build/lib/libutil.so", "int u() { return 0; }")
    code = "int u(); int main() { return u(); }"
    world.compile("dist/bin/tool", code, "build/lib/libutil.so", "-Wl,-rpath,@/build/lib")
    assert findings(sandbox.probe("dist")) == []
    assert findings(sandbox.probe("dist", *ELSEWHERE)) == NOT_RELOCATABLE


def test_the_system_libraries_that_the_other_machine_needs_are_listed(sandbox, build):
    build("-Wl,-rpath,$ORIGIN/../lib,--no-as-needed", "-lgomp")
    needs = {
        x["name"]: x["versions"] for x in sandbox.probe("dist", *ELSEWHERE)["files"][0]["system_libraries"]
    }
    by_objdump = re.findall(r"GLIBC_2\.(\d+)", sandbox.ok("objdump", "-p", "dist/bin/app").stdout)
    assert needs == {"libc.so.6": [f"GLIBC_2.{max(map(int, by_objdump))}"], "libgomp.so.1": []}
    assert "must also have libc.so.6 (GLIBC_2." in sandbox.cudaguard("probe", "dist", *ELSEWHERE).stdout
