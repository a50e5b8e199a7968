"""Container images: archives written by hand, real builds with buildah, and a start with the real loader."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from support.parts import call, need
from support.sandbox import need_namespace
from support.world import fake_driver

LIBRARY_DIR = f"usr/lib/{platform.machine()}-linux-gnu"
PROCESSOR = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
HOST_DRIVER = "595.45.04"


def copy_in(root, *programs):
    """Copy programs of this machine, with the libraries that they load, to the same paths below `root`."""
    for program in programs:
        for file in program, *re.findall(r"(/\S+) \(0x", call("ldd", program)):
            (place := Path(f"{root}{file}")).parent.mkdir(parents=True, exist_ok=True)
            if not place.exists():
                shutil.copy(file, place)


def base_system(root):
    """Make a minimal Debian-like root directory: glibc, a shell, env, rm and chmod."""
    for name in "bin", "lib":
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(f"usr/{name}")
    (root / "etc/ld.so.conf.d").mkdir(parents=True)
    (root / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n")
    copy_in(root, "/bin/sh", "/usr/bin/env", "/bin/rm", "/bin/chmod")
    for name in "libdl.so.2", "libpthread.so.0", "librt.so.1", "libm.so.6":
        shutil.copy(f"/{LIBRARY_DIR}/{name}", root / LIBRARY_DIR)
    return root


def tar_of(members):
    """Return a tar archive of (name, contents) pairs. A dict in place of bytes sets the header's fields."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, contents in members:
            header = tarfile.TarInfo(name)
            is_file = isinstance(contents, bytes)
            for field, value in ({"size": len(contents)} if is_file else contents).items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(contents) if is_file else None)
    return buffer.getvalue()


def layer_of(root):
    """Return a layer with the files below a directory, all owned by root."""

    def as_root(header):
        header.uid = header.gid = 0
        return header

    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.add(root, ".", filter=as_root)
    return buffer.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def docker_archive(layers, processor=PROCESSOR, **config):
    """Return what `docker save` wrote before version 25. `config` has keys such as Env and Entrypoint."""
    rootfs = {"type": "layers", "diff_ids": list(map(digest, layers))}
    document = json.dumps({"os": "linux", "architecture": processor, "config": config, "rootfs": rootfs})
    names = [f"{number}/layer.tar" for number in range(len(layers))]
    manifest = json.dumps([{"Config": "config.json", "RepoTags": ["test:latest"], "Layers": names}])
    last = [("config.json", document.encode()), ("manifest.json", manifest.encode())]
    return tar_of([*zip(names, layers, strict=True), *last])


def start(root, command, env=(), cwd="/"):
    """Run a command in a root directory as NVIDIA's runtime would: add a driver and run ldconfig first."""
    need_namespace("chroot")
    if not (root / LIBRARY_DIR / f"libcuda.so.{HOST_DRIVER}").exists():
        fake_driver(root / LIBRARY_DIR, HOST_DRIVER)
    (root / "proc").mkdir(exist_ok=True)
    call("unshare", "-r", "/sbin/ldconfig", "-r", root)
    enter = ["unshare", "-rm", "sh", "-c", 'mount --rbind /proc "$0/proc" && exec "$@"', root]
    inside = ["env", "-i", *env, shutil.which("unshare"), "--root", root, "--wd", cwd, *command]
    return subprocess.run(list(map(str, [*enter, *inside])), capture_output=True, text=True, timeout=60)


class Buildah:
    """Builds real Dockerfiles with no daemon, in a store of its own below `directory`."""

    def __init__(self, directory):
        need("buildah", "umoci")
        self.directory = directory

    def __call__(self, *arguments):
        store = self.directory / "store"
        return call(
            "buildah", "--root", store, "--runroot", store / "run", "--storage-driver", "vfs", *arguments
        )

    def build(self, context, dockerfile, name="image", *options):
        (context / "Dockerfile").write_text(dockerfile)
        return self("bud", "--pull-never", "--isolation", "chroot", "-t", name, *options, context)

    def save(self, form="docker-archive", name="image", *options):
        """Write an image as `docker-archive`, `oci-archive` or `oci`, and return the path."""
        path = self.directory / f"{name}.{form}"
        call("rm", "-rf", path)
        self("push", "-q", *options, name, f"{form}:{path}:latest")
        return path

    def start(self, name="image"):
        bundle = self.directory / f"{name}.bundle"
        call("rm", "-rf", bundle)
        call("umoci", "unpack", "--rootless", "--image", f"{self.save('oci', name)}:latest", bundle)
        process = json.loads((bundle / "config.json").read_text())["process"]
        return start(bundle / "rootfs", process["args"], process["env"], process["cwd"])
