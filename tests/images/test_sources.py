"""Each way to pass an image gives the same files, and whatever is not an image gets advice."""

import bz2
import json
import lzma
import os
import subprocess
import sys
import threading

import pytest
from support.image_sources import (
    DIRECTORY,
    ZSTD,
    Layout,
    as_json,
    blob_name,
    command_env,
    gzipped,
    layout_of,
    members_of,
    named,
    opened,
    probe,
    read,
    refusal,
    refused,
    symlink,
    zstd,
)
from support.images import docker_archive, tar_of
from support.parts import CUDAGUARD

LOWER = tar_of([("etc/kept", b"lower"), ("etc/replaced", b"lower"), ("etc/removed", b"lower")])
UPPER = tar_of([("etc/replaced", b"upper"), ("etc/.wh.removed", b""), ("link", symlink("/etc/kept"))])
FILES = {"/etc/kept": b"lower", "/etc/replaced": b"upper", "/link": "/etc/kept"}


def saying(text):
    return [tar_of([("etc/which", text.encode())])]


def which(source, platform=None):
    return read(source, platform)["/etc/which"].decode()


def docker_24():
    """A layer that occurs twice is a symlink to its first occurrence, which may come later in the archive."""
    files = members_of(docker_archive([UPPER, LOWER, UPPER]))
    files["0/layer.tar"] = symlink("../2/layer.tar")
    return tar_of([("0", DIRECTORY), ("0/VERSION", b"1.0"), *files.items(), ("repositories", b"{}")])


def docker_25():
    """A pulled image keeps its index, in which other platforms are missing and attestations are present."""
    layout = Layout()
    image = layout.image([LOWER, UPPER])
    attestation = layout.image(
        [as_json({"_type": "https://in-toto.io/Statement/v0.1"})], "unknown/unknown", bytes
    )
    missing = Layout().image(saying("arm"), "linux/arm64")
    index = layout.index(attestation, missing, image)
    layout.listing(named(index, "docker.io/library/test:latest", "io.containerd.image.name"))
    manifest = json.loads(layout.files[blob_name(image)])
    entry = {"Config": blob_name(manifest["config"]), "Layers": list(map(blob_name, manifest["layers"]))}
    layout.files["manifest.json"] = as_json([{**entry, "RepoTags": ["test:latest"]}])
    return layout


ARCHIVES = {
    "docker 24": docker_24,
    "docker 25": lambda: docker_25().archive(),
    "docker 25 with an empty index": lambda: docker_25().listing().archive(),
    "gzip": lambda: gzipped(docker_24()),
    "zstd": lambda: zstd(docker_25().archive()),
    "xz": lambda: lzma.compress(docker_24()),
    "bzip2": lambda: bz2.compress(docker_24()),
    "oci": lambda: layout_of([LOWER, UPPER], compress=bytes).archive(),
    "oci with gzip": lambda: layout_of([LOWER, UPPER]).archive(),
    "oci with zstd": lambda: layout_of([LOWER, UPPER], compress=zstd).archive(),
    "names with ./": lambda: tar_of((f"./{x}", y) for x, y in docker_25().files.items()),
}


@pytest.mark.parametrize("form", ARCHIVES)
def test_an_archive_as_a_file_and_as_a_stream(tmp_path, form):
    (path := tmp_path / "image").write_bytes(archive := ARCHIVES[form]())
    assert read(path) == read(archive) == FILES


@pytest.mark.parametrize("compress", [bytes, gzipped, zstd])
def test_an_oci_layout(tmp_path, compress):
    assert read(layout_of([LOWER, UPPER], compress=compress).write(tmp_path)) == FILES


def test_an_unpacked_docker_archive(tmp_path):
    subprocess.run(["tar", "-xC", tmp_path], input=docker_24(), check=True)
    assert read(tmp_path) == FILES


def test_the_configuration():
    stated = {"Env": ["A=b=c"], "Entrypoint": ["/a"], "Cmd": ["b"], "WorkingDir": "w", "Volumes": {"/v": {}}}
    with opened(layout_of([LOWER], User="app", **stated).archive()) as image:
        config = image.config
    assert (config.env, config.command, config.working_dir) == ({"A": "b=c"}, ("/a", "b"), "/w")
    assert (config.platform, config.user, config.volumes) == ("linux/amd64", "app", ("/v",))


def test_null_stands_for_a_missing_value():
    with opened(docker_archive([LOWER], Env=None, Entrypoint=None, Cmd=None, Volumes=None)) as image:
        assert (image.config.env, image.config.command, image.config.volumes) == ({}, (), ())


def entry_point_of(done):
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["image"]["entry_point"]


@pytest.mark.parametrize("compress", [bytes, gzipped])
def test_a_pipe_is_read_to_its_end(compress):
    """Otherwise `docker save` gets SIGPIPE, which fails a step under `pipefail`."""
    archive = compress(docker_archive([tar_of([("big", os.urandom(1 << 20))])], Cmd=["/a"]) + bytes(1 << 20))
    script = 'set -o pipefail; cat | { "$@"; true; }'
    command = ["bash", "-c", script, "-", *CUDAGUARD, "probe", "--image", "-", "--format", "json"]
    done = subprocess.run(command, input=archive, capture_output=True, env=command_env())
    assert (done.returncode, entry_point_of(done)) == (0, "/a")


def test_process_substitution():
    command = ["bash", "-c", 'exec 3<&0; "$@" --image <(cat <&3)', "-", *CUDAGUARD, "probe", "--format=json"]
    archive = docker_archive([LOWER], Cmd=["/a"])
    assert (
        entry_point_of(subprocess.run(command, input=archive, capture_output=True, env=command_env())) == "/a"
    )


@pytest.mark.parametrize("name", ["", ":test:latest"])
def test_a_named_pipe(tmp_path, name):
    os.mkfifo(fifo := tmp_path / "fifo")
    threading.Thread(target=fifo.write_bytes, args=[docker_24()], daemon=True).start()
    assert read(f"{fifo}{name}") == FILES


def test_zstd_without_the_extra(tmp_path, monkeypatch):
    layout = layout_of([LOWER], compress=zstd)
    sources = layout.write(tmp_path), layout.archive(), zstd(docker_24())
    monkeypatch.setitem(sys.modules, ZSTD, None)
    assert [refusal(each).partition("; ")[2] for each in sources] == ["install cudaguard-build[zstd]"] * 3


def for_platforms(*platforms):
    layout = Layout()
    return layout.listing(layout.index(*(layout.image(saying(x), x) for x in platforms)))


@pytest.mark.parametrize(
    ("platforms", "asked", "chosen"),
    [
        (["linux/arm64/v8", "windows/amd64", "linux/amd64"], None, "linux/amd64"),
        (["linux/s390x", "linux/arm64/v8"], None, "linux/arm64/v8"),
        (["linux/s390x"], None, "linux/s390x"),
        (["linux/arm64/v8", "linux/amd64"], "x86_64", "linux/amd64"),
        *(
            (["linux/amd64", "linux/arm64/v8"], each, "linux/arm64/v8")
            for each in ("linux/arm64", "linux/arm64/v8", "arm64", "aarch64")
        ),
    ],
)
def test_the_choice_of_a_platform(tmp_path, platforms, asked, chosen):
    layout = for_platforms(*platforms)
    assert which(layout.write(tmp_path), asked) == which(layout.archive(), asked) == chosen


def test_the_platform_option(tmp_path):
    layout = for_platforms("linux/amd64", "linux/arm64").write(tmp_path)
    report = json.loads(probe(layout, "--platform", "aarch64", "--format", "json").stdout)
    assert report["image"]["platform"] == "linux/arm64" and "linux/amd64" in json.dumps(report["coverage"])
    said = refused(probe(layout, "--platform", "linux/riscv64"))
    assert "has no image for linux/riscv64; it has linux/amd64, linux/arm64" in said


def test_attestations_and_platforms_that_were_not_pulled_are_not_offered():
    assert refusal(docker_25().archive(), "arm64").endswith("no image for linux/arm64; it has linux/amd64")


def test_the_layers_of_another_platform_are_not_needed(tmp_path):
    layout = for_platforms("linux/amd64", "linux/arm64")
    (name,) = (x for x, data in layout.files.items() if data == gzipped(saying("linux/arm64")[0]))
    layout.files[name] = layout.files[name][:30]
    assert which(layout.write(tmp_path)) == which(layout.archive()) == "linux/amd64"


def test_several_images_in_a_layout(tmp_path):
    layout = Layout()
    layout.listing(*(named(layout.image(saying(x)), f"example.com/app:{x}") for x in "ab"))
    (archive := tmp_path / "with:colon.tar").write_bytes(layout.archive())
    names = "example.com/app:a, example.com/app:b"
    for path, transport in (layout.write(tmp_path / "layout"), "oci"), (archive, "oci-archive"):
        assert refusal(path).endswith(f"has several images; add a colon and one of these names: {names}")
        assert [which(f"{path}:example.com/app:a"), which(f"{transport}:{path}:app:b")] == ["a", "b"]
        assert refusal(f"{path}:c").endswith(f"has no image named c; it has {names}")
    assert refusal(layout.archive()) == f"the input has several images; save only one of them: {names}"


def test_several_images_from_docker_save(tmp_path):
    entries = [{"Config": "config", "RepoTags": [f"{x}:1", f"{x}:2"], "Layers": [x]} for x in "ab"]
    files = [("config", b"{}"), ("manifest.json", as_json(entries)), *((x, saying(x)[0]) for x in "ab")]
    (path := tmp_path / "image.tar").write_bytes(tar_of(files))
    assert refusal(path).endswith("names: a:1, b:1")
    assert [which(f"{path}:a:2"), which(f"docker-archive:{path}:b:1")] == ["a", "b"]


def test_one_image_with_two_names_needs_no_choice():
    layout = Layout()
    image = layout.image(saying("one"))
    assert which(layout.listing(named(image, "a"), named(image, "b")).archive()) == "one"


@pytest.mark.parametrize("prefix", ["", "docker://", "docker-daemon:"])
@pytest.mark.parametrize("name", ["server", "server:1.0", "example.com:5000/a/b@sha256:0123"])
def test_the_name_of_an_image_gives_the_command_that_saves_it(tmp_path, monkeypatch, prefix, name):
    monkeypatch.chdir(tmp_path)
    assert f"run: docker save {name} | " in refusal(prefix + name)
    (tmp_path / "server").mkdir()  # its source code
    assert f"run: docker save {name} | " in refusal(prefix + name)


def test_the_command_for_a_name_is_one_line(tmp_path):
    assert refused(probe("server:1.0", cwd=tmp_path)).endswith(" probe --image -\n")


@pytest.mark.parametrize("path", ["image.tar", "image.tar.gz", "./image", "oci:layout"])
def test_a_missing_file_is_not_taken_for_a_name(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    assert refusal(path) == f"{path} does not exist"


@pytest.mark.parametrize("compress", [bytes, gzipped])
def test_docker_export(tmp_path, compress):
    files = [(".dockerenv", b""), ("usr", DIRECTORY), *((f"usr/{n}", b"") for n in range(3000))]
    (path := tmp_path / "export").write_bytes(compress(tar_of(files)))
    for source in path, path.read_bytes(), compress(tar_of([("server", b"")])):
        assert "use `docker save`, not `docker export`" in refusal(source)


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        (b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0", "unpack it with `apptainer build --sandbox`"),
        (b"", "is empty"),
        (b"FROM scratch\n", "is not a valid image: it is not a tar archive"),
        (gzipped(b"FROM scratch\n" * 99), "is not a valid image"),
        (Layout().listing().archive(), "it contains no image"),
    ],
    ids=["SIF", "empty", "text", "gzipped text", "empty index"],
)
def test_a_file_that_is_not_an_image(tmp_path, contents, says):
    (path := tmp_path / "file").write_bytes(contents)
    assert says in refusal(path) and says in refusal(contents)


def root_directory(path):
    (path / "etc").mkdir(parents=True)
    (path / "etc/which").write_text("root")
    return path


def test_a_root_directory(tmp_path):
    (root_directory(tmp_path) / "manifest.json").write_text("[]")
    (tmp_path / "proc/1").mkdir(parents=True)
    with opened(tmp_path) as image:
        assert image.fs.read_text("/etc/which") == "root" and image.fs.names("/proc") == []
        assert not image.config.knows_env


def test_a_directory_that_is_not_a_root(tmp_path):
    assert refusal(tmp_path) == f"{tmp_path} is neither an OCI layout nor a root directory"


@pytest.mark.parametrize("below", ["", "rootfs"])
def test_a_runtime_bundle(tmp_path, below):
    root_directory(tmp_path / "rootfs")
    process = {"env": ["A=b"], "args": ["/a"], "cwd": "/w"}
    (tmp_path / "config.json").write_bytes(as_json({"root": {"path": "rootfs"}, "process": process}))
    with opened(tmp_path / below) as image:
        assert image.fs.read_text("/etc/which") == "root"
        assert (image.config.env, image.config.command, image.config.working_dir) == (
            {"A": "b"},
            ("/a",),
            "/w",
        )


@pytest.mark.parametrize("text", ["{", "[]", '{"root": {"path": "other"}}', "[" * 100_000], ids=range(4))
def test_an_unrelated_config_json_beside_a_root(tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    with opened(root_directory(tmp_path / "rootfs")) as image:
        assert not image.config.knows_env


def test_an_apptainer_sandbox(tmp_path):
    (scripts := root_directory(tmp_path) / ".singularity.d/env").mkdir(parents=True)
    (scripts / "10-docker2singularity.sh").write_text('export PATH="/a:/b"\nexport B="${B:-"c d"}"\n')
    with opened(tmp_path) as image:
        assert image.config.env == {"PATH": "/a:/b", "B": "c d"} and image.config.is_for_apptainer
