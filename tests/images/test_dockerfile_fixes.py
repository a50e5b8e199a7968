"""Each fix is added to a real Dockerfile, and the image that buildah builds from it is started."""

import pytest
from support.images import Buildah
from support.sandbox import findings
from support.small_image import CALLS_CUDA

from cudaguard_build import probe
from cudaguard_build.render import FORMATS

ODD = "/opt/a \"b\" 'c' \\ é#"


def stub(image, directory):
    return image.library(f"{directory}/libcuda.so", "int cuMemCreate() { return 34; }", soname="libcuda.so.1")


def off_the_path(image):
    return "ENV LD_LIBRARY_PATH=/kept"


def in_an_odd_directory(image):
    image.cudart.parent.rename(f"{image.root}{ODD}")


def with_a_stub_on_the_path(image):
    stub(image, "opt/nv/stubs").rename(image.path("opt/nv/stubs/libcuda.so.1"))
    return "ENV LD_LIBRARY_PATH=/opt/nv/stubs:/opt/nv"


def with_a_registered_stub(image):
    stub(image.register().register("/opt/a/stubs", "a"), "opt/a/stubs")
    return "USER app"


def without_permission(image):
    image.path("app/server").chmod(0o644)


@pytest.mark.parametrize(
    ("arrange", "lines"),
    [
        (off_the_path, 'ENV LD_LIBRARY_PATH="/opt/nv:${LD_LIBRARY_PATH}"'),
        (in_an_odd_directory, 'ENV LD_LIBRARY_PATH="/opt/a \\"b\\" \'c\' \\\\ é#"'),
        (with_a_stub_on_the_path, 'ENV LD_LIBRARY_PATH="/opt/nv"'),
        (with_a_registered_stub, "USER 0\nRUN rm -f /opt/a/stubs/libcuda.so\nUSER app"),
        (without_permission, 'ENV LD_LIBRARY_PATH="/opt/nv"\nRUN chmod a+rx /app/server'),
    ],
)
def test_the_lines_make_the_image_start(image, tmp_path, arrange, lines):
    dockerfile = f'FROM scratch\nCOPY root /\nENTRYPOINT ["/app/server"]\n{arrange(image) or ""}\n'
    (context := tmp_path / "context").mkdir()
    image.root.rename(context / "root")
    buildah = Buildah(tmp_path)
    buildah.build(context, dockerfile)
    report = probe(image=buildah.save(), env={})
    assert report.failed and buildah.start().returncode
    assert (report.fix.dockerfile, report.fix.verified, report.fix.shell) == (lines, ("load",), "")
    assert FORMATS["text"](report).endswith("\n  ".join(lines.splitlines()))
    buildah.build(context, f"{dockerfile}{lines}\n")
    assert not probe(image=buildah.save(), env={}).findings and buildah.start().returncode == 0


@pytest.mark.parametrize(
    ("before", "after"), [("", "/opt/nv"), ("ENV LD_LIBRARY_PATH=/kept", "/opt/nv:/kept")]
)
def test_a_fix_for_a_directory_keeps_the_unknown_search_path(image, tmp_path, before, after):
    lines, buildah = probe(image=image.root, env={}).fix.dockerfile, Buildah(tmp_path)
    (context := tmp_path / "context").mkdir()
    buildah.build(context, f"FROM scratch\n{before}\n{lines}\n")
    assert f'"LD_LIBRARY_PATH={after}"' in buildah("inspect", "--type", "image", "image")


def test_a_path_that_would_add_a_line_gets_no_fix(image):
    image.cudart.parent.rename(f"{image.root}/opt/x\rRUN evil")
    report = image.probe()
    assert report["failed"] and report["fix"] is None


@pytest.mark.parametrize(
    ("library", "tool", "repository", "package", "is_installed"),
    [
        ("libgomp.so.1", "apt-get", None, "libgomp1", True),
        ("libgomp.so.1", "dnf", "yum.repos.d/a.repo", "libgomp", True),
        ("libgomp.so.1", None, None, "libgomp1", False),
        ("libcublas.so.13", "apt-get", None, "libcublas-13-0", False),
        ("libcublas.so.13", "apt-get", "apt/sources.list.d/cuda.list", "libcublas-13-0", True),
    ],
)
def test_a_missing_library_is_named_with_its_package(image, library, tool, repository, package, is_installed):
    image.register().env["CUDA_VERSION"] = "13.0.2"
    image.program("app/server", "-Wl,--no-as-needed", image.library(f"../stage/{library}"), code=CALLS_CUDA)
    if tool:
        image.write(f"usr/bin/{tool}", "#!/bin/sh\n")
    if repository:
        image.write(f"etc/{repository}", "https://example.com/compute/cuda/repos/x\n")
    report = image.probe()
    assert findings(report) == [("error", "library-unreachable", "load")]
    assert report["findings"][0]["alternatives"][0].startswith(f"install {package}")
    assert bool(report["fix"]) == is_installed
    if is_installed:
        assert f" {package} && " in report["fix"]["dockerfile"] and report["fix"]["verified"] == []


def test_a_projects_own_library_is_sought_in_the_build_stage(image):
    engine = image.library("../stage/libengine.so")
    image.register().program("app/server", "-Wl,--no-as-needed,-rpath,/build/lib", engine)
    hint = "copy libengine.so from the build stage, probably from /build/lib"
    assert image.probe()["findings"][0]["alternatives"] == [hint]
