"""The files of an image archive or an OCI layout: its JSON documents and its layers."""

import hashlib
import json
import posixpath
import re
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from .. import limits
from ..machine.rooted import RootedFileSystem
from ..machine.tree import Node, directory, symlink, tree_on_disk
from .layers import Layer, read_layer
from .refusals import Damaged, NoManifest, TooLarge
from .store import Store
from .streams import SeekableStream, Stream, decompressed, members, reporting_damage

_FILE = 0o100644
# An OCI layout has blobs/sha256/DIGEST, and the older archives have DIGEST.json or DIGEST.tar.gz.
_NAMED_BY_DIGEST = re.compile(r"(?:blobs/sha256/|sha256:)?([0-9a-f]{64})(?:\.json|\.tar\.gz)?")
_OF_A_CONTAINER = ("/.dockerenv", "/bin", "/etc", "/usr")


class Blobs(ABC):
    """Symlinks among the files, as `docker save` writes for equal layers, are followed inside the source."""

    def __init__(self, fs: RootedFileSystem) -> None:
        self._fs = fs
        self._layers: dict[Node, Layer] = {}
        self._json_bytes = 0

    @abstractmethod
    def _text(self, node: Node) -> bytes: ...

    @abstractmethod
    def _layer(self, node: Node) -> Layer: ...

    def has(self, name: str) -> bool:
        return self._fs.is_file(f"/{name}")

    def _node(self, name: str) -> Node:
        if not (self.has(name) and (node := self._fs.look_up(f"/{name}").node)):
            raise Damaged(f"{name} is missing")
        return node

    def document(self, name: str) -> Any:
        node = self._node(name)
        self._json_bytes += node.size
        if self._json_bytes > limits.IMAGE_TEXT_BYTES:
            raise TooLarge(limits.IMAGE_TEXT_BYTES, "bytes of metadata")
        text = self._text(node)
        _verify(name, hashlib.sha256(text).hexdigest())
        try:
            with reporting_damage():
                return json.loads(text)
        except Damaged:
            raise Damaged(f"{name} is not valid JSON") from None

    def layers(self, names: list[str]) -> Iterator[Layer]:
        """Yield the layers, reading each once. A missing one is reported before any is read."""
        for name, node in [(each, self._node(each)) for each in names]:
            if node not in self._layers:
                with _naming(name):
                    self._layers[node] = self._layer(node)
            _verify(name, self._layers[node].digest)
            yield self._layers[node]


def _verify(name: str, digest: str) -> None:
    if (stated := _NAMED_BY_DIGEST.fullmatch(name)) and stated[1] != digest:
        raise Damaged(f"{name} does not match its digest")


@contextmanager
def _naming(layer: str) -> Iterator[None]:
    try:
        with reporting_damage():
            yield
    except Damaged as damage:
        raise Damaged(f"layer {layer}: {damage}") from None


class _OnDemand(Blobs):
    """Only what the chosen image needs is read."""

    def __init__(self, fs: RootedFileSystem, store: Store) -> None:
        super().__init__(fs)
        self._store = store

    @abstractmethod
    def _open(self, node: Node) -> IO[bytes]: ...

    def _text(self, node: Node) -> bytes:
        with self._open(node) as file:
            return file.read(limits.IMAGE_TEXT_BYTES)

    def _layer(self, node: Node) -> Layer:
        with self._open(node) as file:
            return read_layer(file, self._store)


class InDirectory(_OnDemand):
    def __init__(self, path: str, store: Store) -> None:
        super().__init__(RootedFileSystem(tree_on_disk(path)), store)

    def _open(self, node: Node) -> IO[bytes]:
        return open(node.source, "rb")


class InArchive(_OnDemand):
    """An uncompressed archive in a file."""

    def __init__(self, file: IO[bytes], store: Store) -> None:
        file.seek(0)
        listing = _Listing()
        found = members(SeekableStream(file), is_layer=False)
        self._openers = {listing.add(member): opener for member, opener in found}
        super().__init__(listing.fs, store)

    def _open(self, node: Node) -> IO[bytes]:
        return self._openers[node]()


class InStream(Blobs):
    """A pipe or a compressed archive. Its manifest may come last, so every layer in it is read."""

    def __init__(self, stream: Stream, store: Store) -> None:
        listing = _Listing()
        self._texts: dict[Node, bytes] = {}
        self._read: dict[Node, Layer | Damaged] = {}
        room = 4 * limits.IMAGE_TEXT_BYTES
        for member, open_contents in members(decompressed(stream), is_layer=False):
            node = listing.add(member)
            if not member.isreg():
                continue
            blob = Stream(open_contents())
            if not _is_json(blob.peek(tarfile.BLOCKSIZE)):
                self._read[node] = _layer_or_damage(cast(IO[bytes], blob), store)
            elif member.size <= min(room, limits.IMAGE_TEXT_BYTES):  # a larger one is an attestation
                self._texts[node] = blob.read(member.size)
                room -= member.size
        stream.finish()
        super().__init__(listing.fs)

    def _text(self, node: Node) -> bytes:
        return self._texts.get(node, b"")

    def _layer(self, node: Node) -> Layer:
        if isinstance(layer := self._read.get(node), Layer):
            return layer
        raise layer or Damaged("it is not a tar archive")


def _is_json(start: bytes) -> bool:
    return start.lstrip().startswith((b"{", b"[")) and b"\0" not in start


def _layer_or_damage(blob: IO[bytes], store: Store) -> Layer | Damaged:
    """Return the damage instead of raising it, since the file may not be a layer of the chosen image."""
    try:
        with reporting_damage():
            return read_layer(blob, store)
    except Damaged as damage:
        return damage.with_traceback(None)


class _Listing:
    """The members of an archive, as a tree."""

    def __init__(self) -> None:
        self.fs, self._count = RootedFileSystem(directory()), 0

    def add(self, member: tarfile.TarInfo) -> Node:
        self._count += 1
        if self._count > limits.IMAGE_BLOBS:
            raise TooLarge(limits.IMAGE_BLOBS, "files outside its layers")
        if member.sparse is not None:
            raise Damaged(f"{member.name} is a sparse file")
        path = posixpath.normpath("/" + member.name.lstrip("/"))
        if path in _OF_A_CONTAINER:
            raise NoManifest
        is_link = member.issym() or member.islnk()
        node = symlink("/" * member.islnk() + member.linkname) if is_link else Node(_FILE, member.size)
        if is_link or member.isreg():
            self.fs = self.fs.changed({path: node})
        return node
