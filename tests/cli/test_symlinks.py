"""When a symlink leads to a bad file, the report names both, as `link -> target`."""

import shutil

import pytest
from support.machine import machine_of
from support.world import fake_driver, script

from cudaguard_build.checks.helpers.evidence import with_link_target

CUDART = "libcudart.so.13"
DEFINES_MALLOC = "int cudaMalloc() { return 0; }"


@pytest.fixture
def cudart(world):
    """A working runtime, and a program `app` that needs it and has no RUNPATH."""
    library = world.library(f"good/{CUDART}.0.96", DEFINES_MALLOC, soname=CUDART)
    world.compile("app", "int cudaMalloc(); int main() { return cudaMalloc(); }", library, "-Wl,-z,now")
    symlink(world.path(f"good/{CUDART}"), library.name)
    return library


def symlink(link, target):
    link.symlink_to(target)
    return link


def truncated_copy(source, path):
    path.write_bytes(source.read_bytes()[:6000])
    return path


def finding(sandbox, code, library_path, path="app"):
    """Return the finding with this code, as text."""
    sandbox.env["LD_LIBRARY_PATH"] = ":".join(map(str, library_path))
    (found,) = (each for each in sandbox.probe(path)["findings"] if each["code"] == code)
    return str(found)


@pytest.mark.parametrize("code", ["driver-shadowed", "driver-absent"])
def test_libcuda_links_to_the_stub(sandbox, world, cudart, code):
    stub = world.library("cuda/lib64/stubs/libcuda.so", soname="libcuda.so.1")
    link = symlink(world.path("front/libcuda.so.1"), "../cuda/lib64/stubs/libcuda.so")
    drivers = [fake_driver(world.root / "driver")] if code == "driver-shadowed" else []
    assert f"{link} -> {stub}" in finding(sandbox, code, [link.parent, cudart.parent, *drivers])


@pytest.mark.parametrize("directory", ["store", "front"])
def test_library_links_to_a_truncated_file(sandbox, world, cudart, directory):
    target = truncated_copy(cudart, world.path(f"{directory}/{cudart.name}"))
    link = symlink(world.path(f"front/{CUDART}"), target)
    assert f"{link} -> {target}" in finding(sandbox, "library-shadowed", [link.parent, cudart.parent])
    assert sandbox.run("./app").returncode


def test_soname_link_to_a_truncated_file_in_a_probed_directory(sandbox, world, cudart):
    target = truncated_copy(cudart, world.path(f"dist/{cudart.name}"))
    link = symlink(world.path(f"dist/{CUDART}"), target.name)
    shutil.copy(world.root / "app", link.parent)
    assert f"{link} -> {target}" in finding(sandbox, "file-damaged", [link.parent], "dist")


@pytest.mark.parametrize("name", ["front/libcudart.so.12.8.90", f"other/{CUDART}.0.48"])
def test_library_links_to_another_release(sandbox, world, cudart, name):
    target = world.library(name, soname=CUDART)
    link = symlink(world.path(f"front/{CUDART}"), target)
    assert f"{link} -> {target}" in finding(sandbox, "library-shadowed", [link.parent, cudart.parent])
    assert sandbox.run("./app").returncode == 127


def test_ordinary_soname_link_is_not_shown(sandbox, world, cudart):
    target = world.library(f"front/{CUDART}.0.48", soname=CUDART)
    link = symlink(world.path(f"front/{CUDART}"), target.name)
    found = finding(sandbox, "library-shadowed", [link.parent, cudart.parent])
    assert f"{link} (13.0.48)" in found
    assert str(target) not in found


def test_dangling_library_link(sandbox, world, cudart):
    link = symlink(world.path(f"front/{CUDART}"), cudart.name)
    assert f"{link} -> {link.parent / cudart.name}" in finding(sandbox, "library-unreachable", [link.parent])
    assert sandbox.run("./app").returncode == 127


def test_dangling_link_next_to_the_driver(sandbox, world, cudart):
    driver = fake_driver(world.root / "driver")
    (driver / "libcuda.so").unlink()
    link = symlink(driver / "libcuda.so", "libcuda.so.550.54.14")
    found = finding(sandbox, "driver-link-broken", [cudart.parent, driver])
    assert f"{link} -> {link}.550.54.14" in found


def test_program_reached_through_a_symlink(world):
    nvcc = script(world.path("cuda-13.0/bin/nvcc"), "")
    symlink(world.path("cuda"), "cuda-13.0")
    for path in world.root / "cuda/bin/nvcc", symlink(world.path("bin/nvcc"), "../cuda/bin/nvcc"):
        assert with_link_target(machine_of(), str(path)) == f"{path} -> {nvcc}"
    assert with_link_target(machine_of(), str(nvcc)) == str(nvcc)


def test_paths_without_a_target_are_unchanged(world):
    symlink(world.path("alias"), world.root)
    for path in symlink(world.path("loop.so"), "loop.so"), world.root / "alias/missing.so":
        assert with_link_target(machine_of(), str(path), is_bad=True) == str(path)
