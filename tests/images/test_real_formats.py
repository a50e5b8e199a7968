"""Images that real tools write are read as `umoci unpack` unpacks them.

TEST_LAYER_STACKS=1000 compares that many random stacks of layers.
"""

import os
import random
import subprocess

import pytest
from support.image_sources import is_program, layout_of, opened, read, tree_below, tree_of
from support.images import Buildah, copy_in, docker_archive
from support.layer_stacks import layer_stack
from support.parts import call, need

DOCKERFILE = """
FROM scratch
COPY base /
RUN rm -r /app/old /app/removed /app/first && chmod 700 /app/data
COPY new /app/old/
ENV A=b
WORKDIR /app
CMD ["./start"]
"""


def unpacked(layout, bundle):
    call(
        "umoci", "unpack", "--rootless", "--image", f"{layout}:latest", bundle, umask=0o022, errors="replace"
    )
    return tree_below(bundle / "rootfs", is_program)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_LAYER_STACKS", "40"))))
def test_a_random_stack_of_layers(tmp_path, seed):
    need("umoci")
    layout = layout_of(layer_stack(seed)).write(tmp_path / "layout")
    with opened(layout) as image:
        assert tree_of(image.fs) == unpacked(layout, tmp_path / "bundle")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Return the builder, and the tree that umoci unpacks."""
    buildah = Buildah(top := tmp_path_factory.mktemp("buildah"))
    (app := top / "context/base/app").mkdir(parents=True)
    copy_in(app.parent, "/bin/sh", "/bin/rm", "/bin/chmod")
    (app / "old").mkdir()
    for path in app / "old/script", app / "removed", app / "first", top / "context/new":
        path.write_text(f"#!{path.name}")
    (app / "data").write_bytes(random.Random(0).randbytes(3 << 20))
    (app / "start").hardlink_to(app / "first")
    (app / "link").symlink_to("/app/start")
    buildah.build(top / "context", DOCKERFILE, "image", "--layers")
    tree = unpacked(buildah.save("oci"), top / "bundle")
    assert "/app/old/new" in tree and "/app/old/script" not in tree
    return buildah, tree


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("docker-archive", []),
        ("oci", ["--disable-compression"]),
        *(
            (x, ["--compression-format", y])
            for x in ("oci", "oci-archive")
            for y in ("gzip", "zstd", "zstd:chunked")
        ),
    ],
    ids=str,
)
def test_what_buildah_writes(built, form, options):
    buildah, tree = built
    path = buildah.save(form, "image", *options)
    if "zstd" in "".join(options) and path.is_dir():
        assert any(each.read_bytes().startswith(b"\x28\xb5\x2f\xfd") for each in path.glob("blobs/*/*"))
    for source in [path] if path.is_dir() else [path, path.read_bytes()]:
        with opened(source) as image:
            assert tree_of(image.fs) == tree
            assert (image.config.env["A"], image.config.command) == ("b", ("./start",))


def test_the_bundle_that_umoci_writes(built):
    with opened(built[0].directory / "bundle") as image:
        assert (image.config.env["A"], image.config.working_dir) == ("b", "/app")
        assert image.fs.read_text("/app/link") == "#!first"


def test_the_index_that_buildah_writes(tmp_path):
    buildah = Buildah(tmp_path)
    (context := tmp_path / "context").mkdir()
    for processor in "arm64", "amd64":
        (context / "which").write_text(f"#!{processor}")
        options = "--platform", f"linux/{processor}", "--manifest", "both"
        buildah.build(context, "FROM scratch\nCOPY which /\n", processor, *options)
    buildah("manifest", "push", "-q", "--all", "both", f"oci-archive:{tmp_path}/both.tar")
    assert [read(tmp_path / "both.tar", x)["/which"] for x in (None, "arm64")] == [b"#!amd64", b"#!arm64"]


def test_the_layer_that_umoci_inserts(tmp_path):
    """It ends right after the last byte of its last file."""
    need("umoci")
    (script := tmp_path / "script").write_text("#!script")
    layout = layout_of([]).write(tmp_path / "layout")
    call("umoci", "insert", "--rootless", "--image", f"{layout}:latest", script, "/script")
    assert read(layout) == {"/script": b"#!script"}


@pytest.mark.parametrize(
    "options", ["--format=gnu", *(f"--format=pax --sparse-version={x}" for x in ("0.0", "0.1", "1.0"))]
)
def test_the_sparse_files_of_gnu_tar(tmp_path, options):
    with (tmp_path / "program").open("wb") as program, (tmp_path / "lastlog").open("wb") as log:
        for number in range(40):
            program.seek(number << 16)
            program.write(b"\x7fELF")
        log.truncate(1 << 30)
    layer = subprocess.check_output(["tar", "-cS", *options.split(), "program", "lastlog"], cwd=tmp_path)
    with opened(docker_archive([layer])) as image:
        assert image.fs.read_bytes("/program") == (tmp_path / "program").read_bytes()
        assert image.fs.size("/lastlog") == 1 << 30
