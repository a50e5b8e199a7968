"""Layers are applied as the OCI specification says. test_real_formats.py compares random ones with umoci."""

import stat
import tarfile

import pytest
from support.image_sources import DIRECTORY, hard_link, opened, read, read_layers, refusal, symlink
from support.images import docker_archive, tar_of

A, B, C = b"#!a", b"#!b", b"#!c"
OPAQUE = ".wh..wh..opq"


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("upper", "expected"),
    [
        ([("d/.wh.f", b"")], {"/d/e/f": A}),
        ([(".wh.d", b"")], {}),
        ([("d/.wh.f", b""), ("d/f", B)], {"/d/e/f": A, "/d/f": B}),
        ([(".wh.d", b""), ("d/e/g", B)], {"/d/e/g": B}),
        ([(f"d/{OPAQUE}", b""), ("d/e", DIRECTORY), ("d/e/g", B)], {"/d/e/g": B}),
        ([(f"d/{OPAQUE}", b""), (f"d/e/{OPAQUE}", b""), ("d/e/g", B), (OPAQUE, b"")], {"/d/e/g": B}),
        ([(OPAQUE, b""), ("g", B)], {"/g": B}),
        (
            [("x/.wh.f", b""), (f"d/f/{OPAQUE}", b""), ("d/.wh.", b""), ("d/.wh...", b"")],
            {"/d/f": A, "/d/e/f": A},
        ),
    ],
)
def test_a_whiteout_hides_only_lower_layers_wherever_it_stands(upper, expected, order):
    assert read_layers([("d/f", A), ("d/e/f", A)], order(upper)) == expected


def test_a_whiteout_of_a_symlink_leaves_its_target():
    assert read_layers([("d/f", A), ("l", symlink("d"))], [(".wh.l", b"")]) == {"/d/f": A}


def test_an_opaque_directory_that_replaces_a_symlink_leaves_its_target():
    assert read_layers([("d/f", A), ("l", symlink("d"))], [("l", DIRECTORY), (f"l/{OPAQUE}", b"")]) == {
        "/d/f": A
    }


def test_symlinked_parents_are_followed():
    lower = [("usr/lib/old", A), ("lib", symlink("/usr/lib")), ("new", symlink("usr/new"))]
    files = read_layers(lower, [("lib/f", B), ("lib/.wh.old", b""), ("new/f", C)])
    assert files == {"/lib": "/usr/lib", "/new": "usr/new", "/usr/lib/f": B, "/usr/new/f": C}


def test_an_entry_replaces_one_of_another_type():
    lower = [("d/f", A), ("f", A), ("l", symlink("d"))]
    assert read_layers(lower, [("l", B), ("d", symlink("f")), ("f", DIRECTORY)]) == {"/l": B, "/d": "f"}


def test_a_directory_keeps_its_entries_and_takes_the_last_stated_mode():
    layers = [("d/f", A)], [("d", {**DIRECTORY, "mode": 0o700, "uid": 5})], [("d/g", A)]
    with opened(docker_archive(list(map(tar_of, layers)))) as image:
        node = image.fs.look_up("/d").node
    assert (node.mode, node.owner, list(node.entries())) == (stat.S_IFDIR | 0o700, (5, 0), ["f", "g"])


def test_a_hard_link_outlives_its_target():
    layers = [("a", A), ("b", B), ("to-a", hard_link("./a"))], [("to-b", hard_link("/b"))]
    assert read_layers(*layers, [("a", C), (".wh.b", b"")]) == {"/a": C, "/to-a": A, "/to-b": B}


@pytest.mark.parametrize("target", ["missing", "d"])
def test_a_hard_link_needs_a_file(target):
    archive = docker_archive([tar_of([("d", DIRECTORY), ("l", hard_link(target))])])
    assert refusal(archive).endswith(f"/l is a hard link to /{target}, which is not a file in the image")


def test_a_layer_that_is_applied_twice():
    first = [("d", DIRECTORY), ("d/f", A)]
    assert read_layers(first, [("d/g", B)], [(".wh.d", b"")], first) == {"/d/f": A}


@pytest.mark.parametrize("length", [512 + len(A), 1024, 1536])
def test_a_layer_needs_no_padding_or_end_marker(length):
    assert read(docker_archive([tar_of([("f", A)])[:length], b"", bytes(1024)])) == {"/f": A}


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_and_names_that_are_not_utf_8(monkeypatch, form):
    monkeypatch.setattr(tarfile.TarFile, "format", form)
    name = f"/{'1' * 255}/caf\udce9/é =\n"
    assert read_layers([(name, A), ("h", hard_link(name)), ("s", symlink(name))]) == {
        name: A,
        "/h": A,
        "/s": name,
    }
