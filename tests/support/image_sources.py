"""The formats in which images are saved, written by hand, and the file trees that are read from them."""

import gzip
import importlib
import io
import json
import os
import stat
import subprocess
import sys
import tarfile

import pytest

from cudaguard_build.errors import InputError
from cudaguard_build.images.sources import open_image
from support.images import digest, docker_archive, tar_of
from support.parts import CHECKOUT, CUDAGUARD

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
DIRECTORY = {"type": tarfile.DIRTYPE, "mode": 0o755}
MEDIA = "application/vnd.oci.image"


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": str(target)}


def hard_link(target):
    return {"type": tarfile.LNKTYPE, "linkname": str(target)}


def gzipped(data):
    return gzip.compress(data, 1, mtime=0)


def zstd(data):
    return importlib.import_module(ZSTD).compress(data)


def as_json(document):
    return json.dumps(document).encode()


def members_of(archive):
    """Return the regular files of a tar archive by name."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isreg()}


def blob_name(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


class Layout:
    """An OCI layout. Each method that adds a blob returns its descriptor."""

    def __init__(self):
        self.files = {"oci-layout": as_json({"imageLayoutVersion": "1.0.0"})}

    def blob(self, data, kind):
        descriptor = {"mediaType": f"{MEDIA}.{kind}", "digest": digest(data), "size": len(data)}
        self.files[blob_name(descriptor)] = data
        return descriptor

    def image(self, layers, platform="linux/amd64", compress=gzipped, **config):
        system, processor, *_ = platform.split("/")
        stated = {"os": system, "architecture": processor}
        rootfs = {"type": "layers", "diff_ids": list(map(digest, layers))}
        kind = "layer.v1.tar" + {gzipped: "+gzip", zstd: "+zstd"}.get(compress, "")
        manifest = {
            "schemaVersion": 2,
            "config": self.blob(as_json({**stated, "config": config, "rootfs": rootfs}), "config.v1+json"),
            "layers": [self.blob(compress(each), kind) for each in layers],
        }
        return {**self.blob(as_json(manifest), "manifest.v1+json"), "platform": stated}

    def index(self, *descriptors):
        return self.blob(as_json({"schemaVersion": 2, "manifests": descriptors}), "index.v1+json")

    def listing(self, *descriptors):
        """Write index.json, and return the layout."""
        self.files["index.json"] = as_json({"schemaVersion": 2, "manifests": descriptors})
        return self

    def archive(self):
        return tar_of(sorted(self.files.items()))

    def write(self, directory):
        for name, data in self.files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(data)
        return directory


def named(descriptor, name, key="org.opencontainers.image.ref.name"):
    return {**descriptor, "annotations": {key: name}}


def layout_of(layers, **options):
    layout = Layout()
    return layout.listing(named(layout.image(layers, **options), "latest"))


def opened(source, platform=None):
    """Open a path, or bytes as if they came through a pipe."""
    return open_image(io.BytesIO(source) if isinstance(source, bytes) else str(source), platform)


def refusal(source, platform=None):
    with pytest.raises(InputError) as error, opened(source, platform):
        pass
    return str(error.value)


def nodes_of(fs):
    pending = [("", fs.root)]
    for path, node in pending:
        if node.is_dir:
            pending += ((f"{path}/{name}", child) for name, child in node.entries().items())
    return dict(pending[1:])


def contents_of(fs):
    """Return the contents of each regular file and the target of each symlink."""
    return {
        path: node.source if node.is_link else fs.read_bytes(path)
        for path, node in nodes_of(fs).items()
        if not node.is_dir
    }


def read(source, platform=None):
    with opened(source, platform) as image:
        return contents_of(image.fs)


def read_layers(*layers):
    """Return the contents of an image. Each layer is a list of members, as for `tar_of`."""
    return read(docker_archive(list(map(tar_of, layers))))


def tree_of(fs):
    """Describe a tree for comparison. The first path of a file stands for its inode."""
    tree, first = {}, {}
    for path, node in sorted(nodes_of(fs).items()):
        tree[path] = (stat.filemode(node.mode),)
        if not node.is_dir:
            data = node.source if node.is_link else fs.read_bytes(path) if node.source else None
            tree[path] += (node.size, data or None, first.setdefault(node, path))
    return tree


def tree_below(root, is_kept):
    """Describe a real directory as `tree_of` would, if the reader keeps the contents for which `is_kept`."""
    tree, first = {}, {}
    paths = (os.path.join(top, x) for top, directories, names in os.walk(root) for x in directories + names)
    for real in sorted(paths):
        path, status = real.removeprefix(str(root)), os.lstat(real)
        tree[path] = (stat.filemode(status.st_mode),)
        if not stat.S_ISDIR(status.st_mode):
            data = os.readlink(real) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                with open(real, "rb") as file:
                    data = contents if is_kept(contents := file.read()) else None
            tree[path] += (status.st_size, data or None, first.setdefault(status.st_ino, path))
    return tree


def is_program(contents):
    return contents.startswith((b"#!", b"\x7fELF"))


def command_env(**more):
    return {**os.environ, "PYTHONPATH": str(CHECKOUT / "src"), **{k: str(v) for k, v in more.items()}}


def probe(source, *options, env=None, **more):
    """Run `probe --image`. Bytes go through a real pipe."""
    is_piped = isinstance(source, bytes)
    command = [*CUDAGUARD, "probe", "--image", "-" if is_piped else str(source), *options]
    more |= {"input": source if is_piped else b"", "env": command_env(**env or {})}
    done = subprocess.run(command, capture_output=True, timeout=60, **more)
    done.stdout, done.stderr = os.fsdecode(done.stdout), os.fsdecode(done.stderr)
    return done


def refused(done):
    """Return the one line with which the command refused its input."""
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stdout + done.stderr
    return done.stderr
