"""Reading DLLs and their names. These run on Linux too, with no Wine."""

import pefile
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import windows_parts
from support.machine import machine_of

from cudaguard_build import catalog
from cudaguard_build.filesystem import LOCAL
from cudaguard_build.formats.elf.binary import BadFile
from cudaguard_build.formats.pe import read
from cudaguard_build.formats.pe.file import PeFile
from cudaguard_build.formats.pe.import_library import dll_behind
from cudaguard_build.platforms.windows.versions import dll_version


@pytest.mark.parametrize(
    ("name", "stem", "majors"),
    [
        ("cudart64_110.dll", "cudart", {11}),
        ("CUDART64_12.DLL", "cudart", {12}),
        ("cudart64_92.dll", "cudart", {9}),
        ("cublasLt64_13.dll", "cublasLt", {13}),
        ("cufft64_11.dll", "cufft", {12}),
        ("nvrtc64_112_0.dll", "nvrtc", {11}),
        ("nvJitLink_130_0.dll", "nvJitLink", {13}),
        ("cudnn_ops64_9.dll", "cudnn_ops", set()),
        ("cuTENSOR.dll", "cutensor", set()),
        ("cudart_static.lib", "cudart", set()),
        ("nvcuda.dll", "cuda", set()),
    ],
)
def test_the_name_of_a_dll(name, stem, majors):
    assert (catalog.stem(name), catalog.majors(name)) == (stem, majors) and catalog.is_cuda_library(name)


@pytest.mark.parametrize("name", ["curl.dll", "ggml-cuda.dll", "torch_cuda.dll", "nvapi64.dll"])
def test_a_name_that_only_looks_like_cudas(name):
    assert not catalog.is_cuda_library(name)


def test_the_catalog_against_nvidias_files():
    files = [
        windows_parts.cuda13() / "bin/x86_64/cudart64_13.dll",
        *windows_parts.cublas13().glob("cublas64*"),
    ]
    for file in files:
        assert catalog.dll_name(catalog.stem(file.name), 13) == file.name
        assert file.parent.as_posix().endswith(catalog.dll_dir_of_wheel(file.name, 13))
        assert [each.encode() in file.read_bytes() for each in catalog.opened_by_dll(file.name)] == [True]
    assert [dll_version(machine_of(), str(each)) for each in files] == [(13, 0), (13, 1, 0)]


def test_cudart_lib_is_an_import_library_only_before_cuda_13():
    old, new = (each / "lib/x64" for each in (windows_parts.cudart12(9), windows_parts.cuda13()))
    libraries = (
        old / "cudart.lib",
        old / "cuda.lib",
        old / "cudart_static.lib",
        new / "cudart.lib",
        new / "cuda.lib",
    )
    assert [dll_behind(str(each)) for each in libraries] == [
        "cudart64_12.dll",
        "nvcuda.dll",
        None,
        None,
        None,
    ]


def test_the_exports_are_those_of_pefiles_own_list():
    path = str(windows_parts.cudart12(9) / "bin/cudart64_12.dll")
    symbols = pefile.PE(path).DIRECTORY_ENTRY_EXPORT.symbols
    assert read.exported_symbols(path) == {each for x in symbols for each in (x.name.decode(), x.ordinal)}


@given(
    st.lists(
        st.tuples(st.integers(0, 1023) | st.integers(0, 13000), st.binary(min_size=1, max_size=4)), max_size=6
    )
)
def test_a_damaged_dll_is_read_or_refused(tmp_path_factory, changes):
    data = bytearray(windows_parts.dll_for("aarch64").read_bytes())
    for place, other in changes:
        data[place : place + len(other)] = other
    (path := tmp_path_factory.getbasetemp() / "damaged.dll").write_bytes(data)
    result = read.read_binary(LOCAL, str(path))
    assert isinstance(result, PeFile | BadFile) and (changes or result.arch == "aarch64")
    for reader in read.imported_symbols, read.exported_symbols, read.file_version:
        reader(str(path))
