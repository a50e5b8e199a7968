"""What is read of a program's GPU code and its static cudart, against cuobjdump and nvcc."""

import collections

import pytest
from support import parts
from support.gpu_code import by_cuobjdump, program

from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.cuda_release import cuda_release, static_cudart
from cudaguard_build.formats.device_code import code_for, units, usual_architectures
from cudaguard_build.formats.elf.read import read_binary

WAYS = {
    "default": ([], "sm_75 compute_75"),
    "a": (["-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"], "sm_90a compute_90a"),
    "f": (["-gencode=arch=compute_100f,code=[sm_100f,compute_100f]"], "sm_100f compute_100f"),
    "PTX only": (["-gencode=arch=compute_80,code=compute_80"], "compute_80"),
    "compressed": (["-arch=sm_86", "-Xfatbin=-compress-all", "--compress-mode=size"], "sm_86 compute_86"),
    "not compressed": (["-arch=sm_120", "--no-compress"], "sm_120 compute_120"),
    "rdc": (
        ["-rdc=true", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_89,code=sm_89"],
        "sm_80 sm_89",
    ),
}


@pytest.mark.parametrize(("flags", "expected"), WAYS.values(), ids=WAYS)
def test_the_targets_equal_those_of_cuobjdump(world, toolkit, flags, expected):
    path = str(program(world, toolkit, *flags))
    read = collections.Counter(str(entry.arch) for unit in units(path) for entry in unit.entries)
    # cuobjdump names machine code for a family after its first member.
    assert {name.replace("sm_100f", "sm_100"): count for name, count in read.items()} == by_cuobjdump(path)
    assert " ".join(map(str, usual_architectures(path))) == expected
    assert cuda_release(read_binary(LOCAL, path))[0] == 13


def test_the_empty_code_of_the_link_step_does_not_count(world, toolkit):
    program(world, toolkit, "-c", "-gencode=arch=compute_86,code=sm_86", name="main.o")
    parts.call(toolkit / "bin/nvcc", "main.o", "-o", "app", cwd=world.root)
    path = str(world.root / "app")
    assert "sm_75" in by_cuobjdump(path)
    assert (code_for(path, 75), str(code_for(path, 89).arch)) == (None, "sm_86")


@pytest.mark.parametrize("release", [(12, 9), (13, 0)])
def test_the_release_of_a_stripped_program_with_a_static_cudart(world, toolkit, release):
    root = toolkit if release == (13, 0) else parts.conda_toolkit()
    with_kernel = program(world, root)
    code = "int cudaGetDeviceCount(int*); int main() { int n; return cudaGetDeviceCount(&n); }"
    archive = next(root.glob("lib*/libcudart_static.a"))
    without = world.compile("plain", code, archive, "-lstdc++")
    parts.call("strip", with_kernel, without)
    binaries = [read_binary(LOCAL, str(each)) for each in (with_kernel, without)]
    assert [(cuda_release(each), static_cudart(each)) for each in binaries] == [
        (release, release[0]),
        (release[:1], release[0]),
    ]
    assert static_cudart(read_binary(LOCAL, "/bin/ls")) is None
