"""Opens what `--image` names: an archive, a pipe, an OCI layout or a root directory."""

import json
import os
import re
import shlex
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

from .. import limits
from ..errors import InputError, obstacle
from ..local_files import temporary_dir
from ..machine.rooted import RootedFileSystem
from ..machine.tree import directory, tree_on_disk
from ..own_command import with_own_command
from .blobs import Blobs, InArchive, InDirectory, InStream
from .config import Config, bundle_config, directory_config, field_of
from .layers import apply_layers
from .manifests import PIPE, choose, has_manifest, layers_of
from .refusals import Damaged, NoManifest, TooLarge
from .store import Store
from .streams import Stream, compression_of, reporting_damage

_TRANSPORT = re.compile(r"^(docker-archive|oci-archive|oci):")  # as skopeo and buildah write them
_IMAGE_NAME = re.compile(
    r"(?:docker://|docker-daemon:)?([a-z0-9][\w./:@-]*)(?<!\.tar)(?<!\.gz)(?<!\.tgz)(?<!\.zst)(?<!\.sif)"
)
_SIGNS_OF_A_ROOT = ("/etc", "/usr", "/lib", "/lib64", "/bin")
_OF_THE_RUNTIME = ("/proc", "/sys", "/dev")  # it mounts its own over the image's


class StoredImage(NamedTuple):
    fs: RootedFileSystem
    config: Config
    other_platforms: tuple[str, ...] = ()


@contextmanager
def open_image(source: str | IO[bytes], platform: str | None = None) -> Iterator[StoredImage]:
    """Yield an image, whose files can be read until the block ends. Raises InputError."""
    subject = source if isinstance(source, str) else PIPE
    with temporary_dir() as scratch:
        try:
            with open(os.path.join(scratch, "texts"), "wb") as texts, reporting_damage():
                image = _read(source, subject, platform, Store(scratch, texts))
        except Damaged as damage:
            raise InputError(f"{subject} is not a valid image: {damage}") from None
        except NoManifest:
            raise InputError(
                f"{subject} has no manifest.json or index.json; use `docker save`, not `docker export`,"
                " or unpack it and pass the directory"
            ) from None
        except TooLarge as excess:
            raise InputError(f"{subject} {excess}") from None
        except OSError as error:
            raise InputError(obstacle(error) or f"cannot read {subject}: {error.strerror}") from None
        yield image._replace(fs=RootedFileSystem(image.fs.root, scratch))


def _read(source: str | IO[bytes], subject: str, platform: str | None, store: Store) -> StoredImage:
    path, tag = _split(source) if isinstance(source, str) else ("", "")
    with ExitStack() as stack:
        blobs: Blobs
        if os.path.isdir(path):
            blobs = InDirectory(path, store)
            if not (blobs.has("oci-layout") or (has_manifest(blobs) and not _is_a_root(path))):
                return _root_directory(path)
        else:
            file = stack.enter_context(open(path, "rb")) if isinstance(source, str) else source
            blobs = _archive(file, subject, store, is_seekable=os.path.isfile(path))
        if not has_manifest(blobs):
            raise NoManifest
        manifest, others = choose(blobs, subject, tag, platform)
        root = apply_layers(layers_of(blobs, manifest))
        return StoredImage(RootedFileSystem(root), manifest.config, tuple(others))


def _split(source: str) -> tuple[str, str]:
    """Return the path and the name in `PATH[:NAME]`. Raises InputError if there is no such path."""
    for text in source, _TRANSPORT.sub("", source):
        for end in len(text), *(each.start() for each in re.finditer(":", text)):
            path = text[:end]
            # A directory of source code often has the name of the image that is built from it.
            if os.path.exists(f"{path}/oci-layout" if end < len(text) and os.path.isdir(path) else path):
                return path, text[end + 1 :]
    raise InputError(f"{source} does not exist{_how_to_save(source)}")


def _how_to_save(source: str) -> str:
    if not (name := _IMAGE_NAME.fullmatch(source)) or _TRANSPORT.match(source):
        return ""
    command = with_own_command("cudaguard probe --image -")
    return f"; if it is the name of an image, run: docker save {shlex.quote(name[1])} | {command}"


def _archive(file: IO[bytes], subject: str, store: Store, *, is_seekable: bool) -> Blobs:
    stream = Stream(file)
    start = stream.peek(tarfile.BLOCKSIZE)
    if b"SIF_MAGIC" in start:
        raise InputError(
            f"{subject} is a SIF file; unpack it with `apptainer build --sandbox`, and pass the directory"
        )
    if not start:
        raise InputError(f"{subject} is empty")
    if compression_of(start):
        return InStream(stream, store)
    if b"ustar" not in start:
        raise Damaged("it is not a tar archive")
    if not is_seekable:
        return InStream(stream, store)
    return InArchive(file, store)


def _is_a_root(path: str) -> bool:
    return any(os.path.lexists(path + each) for each in _SIGNS_OF_A_ROOT)


def _root_directory(path: str) -> StoredImage:
    real = os.path.realpath(path)
    is_bundle = (
        not _is_a_root(real) and not os.path.islink(f"{real}/rootfs") and os.path.isdir(f"{real}/rootfs")
    )
    root = f"{real}/rootfs" if is_bundle else real
    if not _is_a_root(root):
        raise InputError(f"{path} is neither an OCI layout nor a root directory{_how_to_save(path)}")
    fs = RootedFileSystem(tree_on_disk(root))
    fs = fs.changed({each: directory() for each in _OF_THE_RUNTIME})
    return StoredImage(fs, _bundle_config(root) or directory_config(fs))


def _bundle_config(root: str) -> Config | None:
    """Return the configuration of the runtime bundle whose root directory this is, if it is one."""
    bundle, name = os.path.split(root)
    if name != "rootfs":
        return None
    with suppress(Damaged, ValueError, OSError, RecursionError):
        text = RootedFileSystem(tree_on_disk(bundle)).read_bytes("/config.json", limits.IMAGE_TEXT_BYTES)
        document = json.loads(text)
        if field_of(field_of(document, "root", dict), "path", str) in (name, root):
            return bundle_config(document)
    return None
