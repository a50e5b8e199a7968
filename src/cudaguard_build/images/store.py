"""Keeps the contents that a check can need, in files whose names owe nothing to the image."""

import os
import re
import shutil
import tarfile
from typing import IO

from .. import limits
from ..errors import InputError
from ..formats.elf.read import MAGIC
from ..machine.tree import Node
from .refusals import TooLarge
from .streams import CHUNK

# Besides programs, libraries and scripts, the checks read Python code, package records and configuration.
_TEXT = re.compile(
    r"""(\.(py|pth|sh|bash|conf|cfg|toml|lock|egg-link)|/cpp_lib\.json|/intro-install_plan\.json
      |/(cuda_runtime_api|cublas_api|cuda_toolkit)\.h|/os-release|/activate|/\.(bashrc|(bash_)?profile)
      |\.(dist|egg)-info/[^/]+|/conda-meta/[^/]+\.json)$|^/etc/""",
    re.VERBOSE,
)
# These ELF files are never loaded by ld.so, and some packages have gigabytes of them.
_NOT_LOADABLE = (".o", ".ko", ".cubin", ".hsaco", ".co", ".debug")
_NEVER_READ = (*_NOT_LOADABLE, ".pyc", ".a", ".h", ".hpp")
_ROOM_TO_LEAVE = 256 << 20
_CHARACTERS_PER_ENTRY = 256  # which take about as much memory as an entry


def _is_text(path: str, start: bytes) -> bool:
    """The name alone is not enough, since PyTorch's checkpoints end in .pth too."""
    if start.startswith(b"#!") or path == "/etc/ld.so.cache":
        return True
    return b"\0" not in start and bool(_TEXT.search(path))


class Store:
    """Also counts what all the layers of one image take, against the limits."""

    def __init__(self, directory: str, texts: IO[bytes]) -> None:
        self._directory, self._texts = directory, texts
        self._entries = self._bytes = self._kept_bytes = 0

    def count(self, member: tarfile.TarInfo) -> None:
        """Count an entry before its contents are read, so that the refusal is quick."""
        self._entries += 1 + (len(member.name) + len(member.linkname)) // _CHARACTERS_PER_ENTRY
        self._bytes += member.size
        if self._entries > limits.IMAGE_ENTRIES:
            raise TooLarge(limits.IMAGE_ENTRIES, "entries")
        if self._bytes > limits.IMAGE_BYTES:
            raise TooLarge(limits.IMAGE_BYTES >> 30, "GiB")

    @staticmethod
    def may_keep(path: str) -> bool:
        return not path.endswith(_NEVER_READ) or bool(_TEXT.search(path))

    def keep(self, path: str, node: Node, contents: IO[bytes], holes: int) -> None:
        """Store a file's contents if a check can need them, and record in its node where they are."""
        start = contents.read(tarfile.BLOCKSIZE)
        if start.startswith(MAGIC):
            if holes > limits.IMAGE_TEXT_BYTES:
                raise TooLarge(limits.IMAGE_TEXT_BYTES, "bytes of holes in one sparse program or library")
            self._reserve(node.size)
            node.source = os.path.join(self._directory, str(self._entries))
            with open(node.source, "wb") as file:
                file.write(start)
                shutil.copyfileobj(contents, file, CHUNK)
        elif node.size <= limits.IMAGE_TEXT_BYTES and _is_text(path, start):
            self._reserve(node.size)
            node.source, node.offset = self._texts.name, self._texts.tell()
            self._texts.write(start + contents.read(node.size))

    def _reserve(self, size: int) -> None:
        before, self._kept_bytes = self._kept_bytes, self._kept_bytes + size
        if self._kept_bytes > limits.IMAGE_KEPT_BYTES:
            raise TooLarge(limits.IMAGE_KEPT_BYTES >> 30, "GiB of programs, libraries and scripts")
        is_due = before // CHUNK != self._kept_bytes // CHUNK
        if is_due and shutil.disk_usage(self._directory).free < size + _ROOM_TO_LEAVE:
            raise InputError(
                f"{os.path.dirname(self._directory)} has no room for the image's programs and libraries;"
                " free up disk space or set TMPDIR"
            )
