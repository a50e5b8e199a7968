"""Builds and files that work, and that are easy to take for broken."""

import os
import shutil
import sys

import pytest
from support import parts
from support.project import MODULE
from support.sandbox import findings, valid_report
from support.world import World

CALLS_CUDART = "int cudaRuntimeGetVersion(int*); int use() { int v; return cudaRuntimeGetVersion(&v); }"
BUNDLING = {
    "dependencies": """install(TARGETS kernels RUNTIME_DEPENDENCIES DIRECTORIES @
      PRE_INCLUDE_REGEXES cudart cublas PRE_EXCLUDE_REGEXES ".*" LIBRARY DESTINATION lib)""",
    "files": """install(TARGETS kernels DESTINATION lib)
      file(GLOB all @/*.so.13)
      install(FILES ${all} DESTINATION lib)""",
    "folder": """install(TARGETS kernels DESTINATION lib)
      install(DIRECTORY @/ DESTINATION lib FILES_MATCHING PATTERN "*.13")""",
}


def bundle(project, way):
    project.append("set_property(TARGET kernels PROPERTY INSTALL_RPATH $ORIGIN)")
    project.append(BUNDLING[way].replace("@", str(parts.wheels13() / "lib")))


def loads_its_own_copies(project):
    assert project.build().returncode == 0
    project.sandbox.ok("cmake", "--install", project.folder, "--prefix", "prefix")
    listed = project.sandbox.ok("ldd", "prefix/lib/libkernels.so").stdout
    shutil.rmtree(project.sandbox.home / "prefix")
    return all(f"/prefix/lib/{name}.so.13 " in listed for name in ("libcudart", "libcublas"))


@pytest.mark.parametrize("way", BUNDLING)
def test_a_backend_that_is_installed_beside_its_cuda_libraries(project, way):
    project.replace("add_library(kernels", "add_library(kernels MODULE")
    project.replace("engine.cpp", "opener.cpp")
    project.replace("PRIVATE kernels)", "PRIVATE dl)")
    bundle(project, way)
    assert project.configure().returncode == 0
    assert findings(project.report) == [("warning", "library-unreachable", "load")]
    project.sandbox.paste(project.report["fix"])
    assert findings(project.report) == [] and loads_its_own_copies(project)


@pytest.mark.parametrize("mode", ["ERROR", "REPAIR"])
def test_a_fix_of_the_link_leaves_the_bundled_copies_first(project, mode):
    bundle(project, "files")
    assert bool(project.configure(f"-DCUDAGUARD_MODE={mode}").returncode) == (mode == "ERROR")
    if mode == "ERROR":
        project.sandbox.paste(project.report["fix"])
    project.works()
    assert loads_its_own_copies(project)


@pytest.mark.parametrize("generator", ["Ninja"])
def test_an_architecture_on_a_target_outside_the_default_build(healthy, generator):
    healthy.generator = generator
    healthy.append("add_library(old STATIC EXCLUDE_FROM_ALL kernels.cu)")
    healthy.append("set_property(TARGET old PROPERTY CUDA_ARCHITECTURES 61)")
    assert healthy.configure().returncode == 0
    assert findings(healthy.report) == [("warning", "arch-unsupported", "compile")]
    healthy.works()
    healthy.append("add_dependencies(app old)")
    healthy.stopped()
    assert "Unsupported gpu architecture" in healthy.really_fails()[1]


@pytest.mark.parametrize(("value", "is_cross"), [("yes", True), ("OFF", False)])
def test_cross_compiling_however_it_is_spelled(project, value, is_cross):
    project.append(f"set(CMAKE_CROSSCOMPILING {value})\ntarget_link_options(app PRIVATE -fuse-ld=gold)")
    project.defines |= {"CUDAGUARD_REQUIRED": "2", "CUDAGUARD_EXPECT_CUDA": "X-NOTFOUND", "SKBUILD": "OFF"}
    assert bool(project.configure().returncode) != is_cross
    assert ("note" if is_cross else "error", "library-unreachable", "load") in findings(
        project.report, "note", "error"
    )


@pytest.mark.parametrize(
    ("locale", "charset", "name_is_in"),
    [("zh_CN", "GBK", "the locale's encoding"), ("de_DE", "ISO-8859-1", "UTF-8")],
)
def test_a_folder_with_a_name_that_is_not_ascii(healthy, locale, charset, name_is_in):
    sandbox = healthy.sandbox
    parts.call(
        "localedef", "-i", locale, "-f", charset, World(sandbox.home).path(f"locales/{locale}.{charset}")
    )
    sandbox.env |= {"LOCPATH": str(sandbox.home / "locales"), "LC_ALL": f"{locale}.{charset}"}
    assert sandbox.ok("locale", "charmap").stdout.strip() == charset
    name = "\u4e00\u6784\u5efa" if charset == "GBK" else "B\u00fcro \u00c4"
    home = sandbox.home / os.fsdecode(name.encode("utf-8" if name_is_in == "UTF-8" else charset))
    home.mkdir()
    healthy.source, healthy.folder = healthy.source.rename(home / "source"), home / "build"
    for setting in "auto", "always":
        assert "no problems found" in healthy.configure(f"-DCUDAGUARD_REHEARSE={setting}").stdout
    healthy.works()
    for arguments in ["--build-dir", "build"], ["build"]:
        # Without -I, Python itself cannot start in one of these folders.
        command = [sys.executable, "-I", "-m", "cudaguard_build", "probe", *arguments, "--format=json"]
        report = valid_report(sandbox.run(*command, cwd=home).stdout)
        assert findings(report) == [] and "load" in report["checked"]


def test_libraries_in_a_folder_that_have_nothing_to_do_with_cuda(sandbox, toolkit):
    """A JDK's libraries need libjvm.so, which its launcher opens by hand."""
    world = World(sandbox.home)
    jvm = world.library("jdk/server/libjvm.so")
    world.library("jdk/libawt.so", "int f(); int g() { return f(); }", jvm)
    report = sandbox.probe("jdk")
    assert findings(report) == [] and "do not use CUDA" in report["skipped"][0]["reason"]
    assert sandbox.probe("jdk/libawt.so")["failed"]

    found = f"-Wl,-rpath,{toolkit}/lib64"
    world.library(
        "jdk/libjni.so", CALLS_CUDART + "int f(); void *p = f;", toolkit / "lib64/libcudart.so", jvm, found
    )
    assert findings(sandbox.probe("jdk")) == [("warning", "library-unreachable", "load")]

    engine = world.library("jdk/deep/libengine.so", CALLS_CUDART, toolkit / "lib64/libcudart.so", found)
    world.compile("jdk/app", "int use(); int main() { return use(); }", engine)
    assert "libengine.so" in sandbox.cudaguard("probe", "jdk").stdout and sandbox.probe("jdk")["failed"]


def test_a_library_that_only_warns_does_not_stop_the_project_that_adds_it(project):
    project.replace("find_package", f"include({MODULE})\nfind_package")
    (project.source / "pyproject.toml").write_text('[tool.cudaguard]\nmode = "WARN"\n')
    consumer = World(project.sandbox.home / "consumer")
    lists = f"cmake_minimum_required(VERSION 3.22)\nproject(c NONE)\nadd_subdirectory({project.source} lib)\n"
    consumer.path("CMakeLists.txt").write_text(lists)
    project.source = consumer.root
    done = project.configure(guard=False)
    assert done.returncode == 0 and "library-unreachable" in done.stderr
    consumer.path("pyproject.toml").write_text('[tool.cudaguard]\nmode = "ERROR"\n')
    assert project.configure(guard=False).returncode
