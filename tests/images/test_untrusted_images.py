"""An image can neither reach this computer's files nor use up its resources, and damage gets no verdict."""

import copy
import json
import os
import resource
import signal
import subprocess
import tarfile
import tempfile
import time

import pytest
from support.image_sources import (
    DIRECTORY,
    Layout,
    as_json,
    blob_name,
    command_env,
    contents_of,
    gzipped,
    hard_link,
    layout_of,
    members_of,
    named,
    nodes_of,
    opened,
    probe,
    read,
    read_layers,
    refusal,
    refused,
    symlink,
    zstd,
)
from support.images import docker_archive, tar_of
from support.parts import CUDAGUARD

import cudaguard_build
from cudaguard_build import limits
from cudaguard_build.errors import InputError

SECRET, SCRIPT, PROGRAM = b"#!secret", b"#!script", b"\x7fELF".ljust(2000, b"x")
LAYERS = [
    tar_of([("etc/a", b"a" * 600), ("bin/program", PROGRAM), ("long" * 30, SCRIPT)]),
    tar_of([("etc/.wh.a", b""), ("etc/b", b"b")]),
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The directory for temporary files, which every test has to leave empty."""
    (path := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(path))
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    yield path
    assert list(path.iterdir()) == []


@pytest.fixture
def outside(tmp_path):
    """A file that stands for those of this computer. It must stay as it is, and alone in its directory."""
    (path := tmp_path / "outside/secret").parent.mkdir()
    path.write_bytes(SECRET)
    yield path
    assert (list(path.parent.iterdir()), path.read_bytes(), path.stat().st_nlink) == ([path], SECRET, 1)


def as_file(directory, data):
    (path := directory / "image").write_bytes(data)
    return path


def header(name="f", form=tarfile.GNU_FORMAT, **fields):
    """Return a header without the contents that it announces."""
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(form)


def extension(data, kind=tarfile.XHDTYPE):
    return header(type=kind, size=len(data)) + data + bytes(-len(data) % 512)


# Paths and links


@pytest.mark.parametrize("prefix", ["", "/", "../" * 30, "a/" + "../" * 30])
def test_a_name_cannot_leave_the_root(outside, prefix):
    names = [f"{prefix}{outside}", f"{prefix}{outside.parent}/new"]
    files = read_layers([(each, PROGRAM) for each in names], [(f"{prefix}{outside.parent}/.wh.secret", b"")])
    assert files == {f"{outside.parent}/new": PROGRAM}


@pytest.mark.parametrize("prefix", ["", "../" * 30])
def test_a_symlink_leads_into_the_image(outside, prefix):
    target = f"{prefix}{outside.parent}"
    layer = tar_of([("l", symlink(target)), ("l/new", PROGRAM), ("l/.wh..wh..opq", b"")])
    with opened(docker_archive([layer])) as image:
        assert contents_of(image.fs) == {"/l": target, f"{outside.parent}/new": PROGRAM}
        assert (image.fs.exists("/l/secret"), image.fs.read_bytes("/l/secret")) == (False, b"")


def test_a_hard_link_cannot_reach_outside(outside):
    for target in outside, f"{'../' * 30}{outside}", "l/secret":
        layer = tar_of([("l", symlink(outside.parent)), ("h", hard_link(target))])
        assert refusal(docker_archive([layer])).endswith("which is not a file in the image")


def test_the_symlinks_of_a_root_directory_stay_inside(tmp_path, outside):
    (etc := tmp_path / "root/etc").mkdir(parents=True)
    for name, target in ("absolute", outside), ("relative", "../../outside/secret"), ("loop", "loop"):
        (etc / name).symlink_to(target)
    with opened(etc.parent) as image:
        for path in "/etc/absolute", "/etc/relative", "/etc/loop", "/../outside/secret":
            assert (image.fs.exists(path), image.fs.read_bytes(path)) == (False, b"")
            with pytest.raises(OSError):
                image.fs.locate(path)


def test_the_root_of_a_bundle_cannot_be_a_symlink(tmp_path):
    (tmp_path / "other/etc").mkdir(parents=True)
    (tmp_path / "rootfs").symlink_to("other")
    assert "neither an OCI layout nor a root directory" in refusal(tmp_path)


@pytest.mark.parametrize("link", [symlink, hard_link, None])
def test_a_manifest_cannot_name_a_layer_outside(tmp_path, link):
    (layer := tmp_path / "layer.tar").write_bytes(LAYERS[0])
    for target in str(layer), "../layer.tar", f"{'../' * 30}{layer}":
        manifest = as_json([{"Config": "config", "Layers": ["link" if link else target]}])
        files = {"manifest.json": manifest, "config": b"{}"}
        archive = tar_of([*files.items(), *([("link", link(target))] if link else [])])
        (unpacked := tmp_path / "unpacked").mkdir(exist_ok=True)
        for name, data in files.items():
            (unpacked / name).write_bytes(data)
        for source in archive, as_file(tmp_path, archive), unpacked:
            assert refusal(source).endswith(" is missing")


@pytest.mark.parametrize("kind", ["absolute", "relative", "loop", "fifo"])
def test_a_blob_of_a_layout_must_be_a_file_inside_it(tmp_path, kind):
    layout = layout_of(LAYERS)
    (name,) = (x for x, data in layout.files.items() if data == gzipped(LAYERS[0]))
    (blob := layout.write(tmp_path / "layout") / name).rename(moved := tmp_path / "moved")
    if kind == "fifo":
        os.mkfifo(blob)
    else:
        blob.symlink_to({"absolute": moved, "relative": "../../../moved", "loop": blob.name}[kind])
    assert refusal(tmp_path / "layout").endswith(f"{name} is missing")


def test_a_digest_cannot_be_a_path():
    assert "invalid digest" in refusal(Layout().listing({"digest": "sha256:../../index.json"}).archive())


@pytest.mark.parametrize("kind", [tarfile.CHRTYPE, tarfile.BLKTYPE, tarfile.FIFOTYPE])
def test_a_device_is_never_created(scratch, kind):
    paths = "bin/start", "etc/ld.so.conf", "etc/passwd", "lib/libcudart.so.13"
    archive = docker_archive([tar_of((x, {"type": kind, "mode": 0o755}) for x in paths)], Cmd=["/bin/start"])
    with opened(archive) as image:
        assert image.fs.exists("/bin/start") and image.fs.read_bytes("/bin/start") == b""
        assert all(each.is_dir() or each.is_file() for each in scratch.rglob("*"))
    assert probe(archive).returncode == 1


def test_a_fifo_in_a_root_directory_is_never_opened(tmp_path):
    (etc := tmp_path / "root/etc").mkdir(parents=True)
    for name in "ld.so.conf", "ld.so.preload", "passwd", "libcudart.so.13":
        os.mkfifo(etc / name, 0o755)
    with opened(etc.parent) as image, pytest.raises(OSError, match="No such device"):
        image.fs.locate("/etc/passwd")
    assert probe(etc.parent).returncode in (0, 1)


# Damage

ARCHIVES = {
    "docker": lambda: docker_archive(LAYERS, Cmd=["/bin/program"]),
    "docker in gzip": lambda: gzipped(ARCHIVES["docker"]()),
    "docker in zstd": lambda: zstd(ARCHIVES["docker"]()),
    "oci": lambda: layout_of(LAYERS, compress=bytes, Cmd=["/bin/program"]).archive(),
    "oci with gzip": lambda: layout_of(LAYERS, Cmd=["/bin/program"]).archive(),
    "oci with zstd": lambda: layout_of(LAYERS, compress=zstd, Cmd=["/bin/program"]).archive(),
}


def outcome(source):
    """Return the files of an image, or None if it is refused."""
    try:
        return read(source)
    except InputError:
        return None


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1 << offset % 8]) + data[offset + 1 :]


@pytest.mark.parametrize("form", ARCHIVES)
def test_a_truncated_archive_is_refused(tmp_path, form):
    archive = ARCHIVES[form]()
    end = len(archive) if " in " in form else len(archive.rstrip(b"\0")) + 512
    lengths = sorted({*range(0, end, 512), *range(0, end, end // 150), end - 1})
    assert [n for n in lengths if outcome(archive[:n]) or outcome(as_file(tmp_path, archive[:n]))] == []


@pytest.mark.parametrize("form", ARCHIVES)
def test_a_flipped_bit_is_refused_or_changes_no_file(tmp_path, form):
    expected = read(archive := ARCHIVES[form]())
    offsets = [n for n, byte in enumerate(archive) if byte or n % 50 == 0]
    for offset in offsets[:: 1 + len(offsets) // 300]:
        damaged = flipped(archive, offset)
        for source in damaged, as_file(tmp_path, damaged):
            assert outcome(source) in (None, expected), offset


@pytest.mark.parametrize("compress", [bytes, gzipped, zstd])
def test_every_blob_is_verified(tmp_path, compress):
    layout = layout_of(LAYERS, compress=compress)
    directory = layout.write(tmp_path / "layout")
    for name, data in layout.files.items():
        for offset in range(0, len(data), len(data) // 20) if name.startswith("blobs") else ():
            for damaged in data[:offset], flipped(data, offset):
                (directory / name).write_bytes(damaged)
                assert "is not a valid image" in refusal(directory), (name, offset)
        (directory / name).write_bytes(data)


def test_a_layer_that_lacks_its_last_gzip_member():
    """Such as eStargz, where each file has its own member, whose checksum says nothing about the others."""
    layout = layout_of([LAYERS[1]], compress=lambda data: gzipped(data[:512]) + gzipped(data[512:]))
    (name,) = (x for x, data in layout.files.items() if data.startswith(b"\x1f\x8b"))
    layout.files[name] = gzipped(LAYERS[1][:512])
    assert refusal(layout.archive()).endswith("does not match its digest")


def test_a_layer_that_was_cut_short_before_the_archive_was_compressed():
    files = {**members_of(docker_archive(LAYERS)), "1/layer.tar": LAYERS[1][:512]}
    assert refusal(gzipped(tar_of(files.items()))).endswith("1/layer.tar does not match its digest")


@pytest.mark.parametrize("form", ARCHIVES)
def test_the_command_refuses_damage_in_one_line(form):
    archive = ARCHIVES[form]()
    assert "the input is not a valid image: " in refused(probe(archive[: len(archive) // 3]))


def test_a_refusal_prints_no_control_codes():
    said = refused(probe(docker_archive([tar_of([("a\n::error::\x1b[2J\udce9", hard_link("b"))])])))
    assert "\x1b" not in said and "is a hard link" in said


def variations(document):
    """Yield the document with each of its values in turn replaced by something else."""
    yield from (None, 1, True, "x", "\0", "\ud800", [], [1], [[]], {}, {"\ud800": 1})
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            for value in variations(document[key]):
                (changed := copy.copy(document))[key] = value
                yield changed


def with_other_shapes():
    stated = {
        "Env": ["A=b"],
        "Entrypoint": ["a"],
        "Cmd": ["b"],
        "WorkingDir": "/",
        "User": "a",
        "Volumes": {},
    }
    files = members_of(docker_archive(LAYERS, **stated))
    for name in "manifest.json", "config.json":
        for each in variations(json.loads(files[name])):
            yield tar_of({**files, name: as_json(each)}.items())
    layout = Layout()
    image = named(layout.image(LAYERS[:1]), "a")
    for each in variations({"manifests": [image]}):
        yield tar_of({**layout.files, "index.json": as_json(each)}.items())
    for each in variations(json.loads(layout.files[blob_name(image)])):
        (other := copy.deepcopy(layout)).listing(other.blob(as_json(each), "manifest.v1+json"))
        yield other.archive()


def test_json_of_another_shape_is_checked_or_refused(tmp_path):
    refusals = 0
    for archive in with_other_shapes():
        try:
            text = json.dumps(cudaguard_build.probe(image=as_file(tmp_path, archive)).to_dict())
        except InputError as error:
            text, refusals = json.dumps(str(error)), refusals + 1
        assert "\\ud800" not in text and "internal error" not in text
    assert refusals > 300


@pytest.mark.parametrize("text", [b"{", b"[" * 100_000, b"[" + b"1" * 100_000 + b",", b"[\xff"], ids=range(4))
def test_invalid_json(text):
    assert refusal(tar_of([("manifest.json", text)])).endswith("manifest.json is not valid JSON")


def test_an_index_that_contains_itself():
    layout, itself = Layout(), {"digest": f"sha512:{'0' * 128}"}
    layout.files[blob_name(itself)] = as_json({"manifests": [itself]})
    assert "has over 200 manifests" in refusal(layout.listing(itself).archive())


# Limits


def old_sparse_header():
    """Return a header that says that more of its map follows."""
    block = bytearray(header(type=tarfile.GNUTYPE_SPARSE))
    block[482], block[148:156] = 1, b" " * 8
    block[148:155] = b"%06o\0" % sum(block)
    return bytes(block)


def sparse(size, data):
    fields = {"GNU.sparse.map": f"0,{len(data)}", "GNU.sparse.realsize": str(size)}
    return header("f", tarfile.PAX_FORMAT, size=len(data), pax_headers=fields) + data.ljust(4096, b"\0")


SPARSE_1_0 = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
INVALID, LARGE_HEADER, TOO_DEEP = (
    "invalid header",
    "1,048,576 bytes in one header",
    "128 directories in one path",
)
BOMBS = {
    "a file of a terabyte": (lambda: header(size=1 << 40), "over 512 GiB"),
    "a program of 100 GiB": (lambda: header(size=100 << 30) + PROGRAM * 99, "over 64 GiB of programs"),
    "a negative size": (lambda: header() + header(size=-512), INVALID),
    "a long name": (lambda: header("x" * 5000), "4,096 characters in one path"),
    "a long link": (lambda: header(**symlink("x" * 5000)), "4,096 characters in one path"),
    "an empty link": (lambda: header(**symlink("")), INVALID),
    "a null character": (lambda: extension(b"12 path=a\0b\n") + header(), INVALID),
    "a deep path": (lambda: header("d/" * 200 + "f"), TOO_DEEP),
    "a deep link": (lambda: header(**symlink("../" * 200)), TOO_DEEP),
    "depth through a link": (
        lambda: header("l", **symlink("d/" * 100)) + header("l/" + "d/" * 100),
        TOO_DEEP,
    ),
    "a huge PAX header": (lambda: header(type=tarfile.XHDTYPE, size=1 << 40) + bytes(2 << 20), LARGE_HEADER),
    "a huge GNU name": (lambda: extension(b"x" * (2 << 20), tarfile.GNUTYPE_LONGNAME), LARGE_HEADER),
    "a chain of large headers": (lambda: extension(bytes(1 << 19)) * 9, LARGE_HEADER),
    "a chain of empty headers": (lambda: extension(b"") * 1500, "too many extended headers"),
    "many global headers": (
        lambda: extension(b"".join(b"8 k%02d=v\n" % n for n in range(99)), b"g") + header(),
        INVALID,
    ),
    "digits in a PAX header": (
        lambda: header("f", tarfile.PAX_FORMAT, pax_headers={"a": "1" * 900_000}),
        INVALID,
    ),
    "overlapping PAX records": (lambda: extension(b"2 " * 400_000 + b"=\n") + header(), INVALID),
    "PAX records without ends": (lambda: extension(b"15 hdrcharset=x" * 60_000) + header(), INVALID),
    "an endless sparse map": (lambda: old_sparse_header() + (bytes(504) + b"\1" * 8) * 3000, LARGE_HEADER),
    "a truncated sparse map": (old_sparse_header, INVALID),
    "an endless PAX sparse map": (
        lambda: header("f", tarfile.PAX_FORMAT, pax_headers=SPARSE_1_0) + b"999999999\n" + b"1\n" * 600_000,
        LARGE_HEADER,
    ),
    "a sparse program": (lambda: sparse(50 << 30, PROGRAM), "bytes of holes"),
    "a sparse terabyte": (lambda: sparse(1 << 40, b"x"), "over 512 GiB"),
    "endless padding": (lambda: bytes(20 << 20), "bytes after the end of an archive"),
}


def with_few_resources():
    """A refusal that is not quick, or that needs much memory or disk, ends the process."""
    for kind, limit in (
        (resource.RLIMIT_CPU, 10),
        (resource.RLIMIT_AS, 400 << 20),
        (resource.RLIMIT_FSIZE, 1 << 24),
    ):
        resource.setrlimit(kind, (limit, limit))


@pytest.mark.parametrize("name", BOMBS)
def test_a_layer_that_would_use_up_time_memory_or_disk(name):
    make, says = BOMBS[name]
    assert says in refused(probe(layout_of([make()]).archive(), preexec_fn=with_few_resources))


def listing(*entries, **files):
    return tar_of({"manifest.json": as_json(entries), "config": b"{}", **files}.items())


def widening_index():
    layout = Layout()
    index = layout.index()
    for _ in range(20):
        index = layout.index(*[index] * 100)
    return layout.listing(index).archive()


ONE = {"Config": "config", "Layers": []}
ARCHIVE_BOMBS = {
    "files": (lambda: tar_of((str(n), b"") for n in range(2001)), "2,000 files outside its layers"),
    "layers": (lambda: listing({**ONE, "Layers": ["l"] * 2001}, l=b""), "over 2,000 layers"),
    "images": (lambda: listing(*[ONE] * 201), "over 200 manifests"),
    "a long index": (lambda: Layout().listing(*[{}] * 100_000).archive(), "over 200 manifests"),
    "a widening index": (widening_index, "over 200 manifests"),
    "a large document": (lambda: listing(ONE, config=b"{}".ljust(17 << 20)), "bytes of metadata"),
    "many documents": (lambda: listing(*[ONE] * 200, config=b"{}".ljust(1 << 20)), "bytes of metadata"),
    "a sparse blob": (lambda: sparse(400 << 30, b"x"), "is a sparse file"),
    "a repeated layer": (
        lambda: listing({**ONE, "Layers": ["l"] * 2000}, l=header("f") * 1000),
        "over 1,000,000 entries",
    ),
}


@pytest.mark.parametrize("name", ARCHIVE_BOMBS)
def test_an_archive_past_a_limit(tmp_path, name):
    make, says = ARCHIVE_BOMBS[name]
    for source in (archive := make()), as_file(tmp_path, archive):
        assert says in refused(probe(source, preexec_fn=with_few_resources))


@pytest.mark.parametrize(
    ("limit", "value", "layer", "says"),
    [
        ("IMAGE_ENTRIES", 100, [(str(n), b"") for n in range(51)], "over 100 entries"),
        ("IMAGE_ENTRIES", 100, [("x" * 4000, b"")] * 4, "over 100 entries"),
        ("IMAGE_ENTRIES", 100, [("d/" * 110 + "f", b"")], "over 100 entries"),
        ("IMAGE_BYTES", 1 << 20, [("f", bytes(600_000))], "GiB, which exceeds"),
        ("IMAGE_KEPT_BYTES", 3000, [("f", PROGRAM)], "GiB of programs"),
    ],
    ids=["entries", "long names", "implicit directories", "bytes", "kept bytes"],
)
def test_a_limit_counts_all_layers_together(monkeypatch, limit, value, layer, says):
    archive = layout_of([tar_of(layer), tar_of([*layer, ("other", b"")])]).archive()
    monkeypatch.setattr(limits, limit, value)
    assert says in refusal(archive)


def test_the_deepest_tree_is_checked():
    path = "/d" * (limits.IMAGE_DEPTH - 1)
    layer = tar_of([(path, DIRECTORY), (f"{path}/start", SCRIPT), ("loop", symlink("loop")), ("loop/f", b"")])
    done = probe(docker_archive([layer], Cmd=[f"{path}/start"]), preexec_fn=with_few_resources)
    assert done.returncode == 1 and f"{path}/start" in done.stdout


def test_repeated_opaque_whiteouts_take_linear_time():
    layer = b"".join(header(f"d/{n}") for n in range(15_000)) + header("d/.wh..wh..opq") * 15_000
    assert probe(layout_of([layer]).archive(), preexec_fn=with_few_resources).returncode in (0, 1)


# Temporary files


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("model.safetensors", b"\x80\0\0\0\0\0\0\0{"),
        ("model.gguf", b"GGUF\3\0\0\0"),
        ("blobs/sha256-0123", b"GGUF\3\0\0\0"),
        ("model.pth", b"PK\3\4\0\0"),
        ("site-packages/lpips/weights.pth", b"\x80\x02\x8a\x0a}q\0"),
        ("etc/model.onnx", b"\x08\x07\x12\0"),
    ],
)
def test_weights_are_never_stored(scratch, name, start):
    layer = tar_of([(name, start.ljust(1 << 20, b"w")), ("site-packages/a.pth", b"/src\n"), ("p", PROGRAM)])
    with opened(docker_archive([layer])) as image:
        assert sum(x.stat().st_size for x in scratch.rglob("*") if x.is_file()) == len(PROGRAM + b"/src\n")
        assert nodes_of(image.fs)[f"/{name}"].size == 1 << 20


def test_the_command_writes_only_temporary_files(tmp_path):
    (home := tmp_path / "home").mkdir()
    done = probe(ARCHIVES["oci"](), cwd=home, env={"HOME": home, "XDG_CACHE_HOME": home})
    assert done.returncode == 1 and list(home.iterdir()) == []


def test_a_program_that_cannot_be_stored():
    archive = layout_of([tar_of([("program", PROGRAM.ljust(20 << 20))])]).archive()
    assert "cannot be written" in refused(probe(archive, preexec_fn=with_few_resources))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda x: x.name)
def test_a_signal_removes_the_temporary_files(scratch, number):
    archive = docker_archive([tar_of([("program", PROGRAM.ljust(8 << 20))])])
    with subprocess.Popen(
        [*CUDAGUARD, "probe", "--image", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=command_env(),
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # the tests may run under nohup
    ) as process:
        process.stdin.write(archive[: 6 << 20])
        process.stdin.flush()
        while not any(each.stat().st_size for each in scratch.glob("*/*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert (process.wait(30), process.stderr.read(), list(scratch.iterdir())) == (128 + number, b"", [])
