"""The directory of an installed toolkit, and its record of what it holds."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ...errors import InputError
from ...local_files import read_text
from ...machine.toolkit import HOST_DIRECTORY, INSTALL_RECORD
from ...termination import unwind_on_termination

PACKAGES = "packages"
_FORMAT = 1
_OWN_ENTRIES = (
    PACKAGES,
    HOST_DIRECTORY,
    "bin",
    "include",
    "lib",
    "lib64",
    "nvvm",
    "targets",
    "cudaguard-toolkit.json",
)


@dataclass
class Record:
    """What a directory holds. It has no `release` until a toolkit there has passed its trial build."""

    release: str = ""
    components: tuple[str, ...] = ()
    nvcc: str = ""  # the file that bin/nvcc links to

    def write(self, root: Path) -> None:
        (root / INSTALL_RECORD).write_text(json.dumps({"format": _FORMAT, **asdict(self)}, indent=2) + "\n")


def installed_release(root: Path) -> str | None:
    """Return the release that a directory holds. Raises InputError if it has other content."""
    return _read_record(root).release or None if root.is_dir() else None


@contextmanager
def claimed(root: Path) -> Iterator[Record]:
    """Lock a directory that is new, empty or ours, and yield its record. Undo a failed first install."""
    if os.path.lexists(root) and not root.is_dir():
        raise InputError(f"{root} exists and is not a directory")
    created = [each for each in (root, *root.parents) if not os.path.lexists(each)]
    root.mkdir(parents=True, exist_ok=True)
    with unwind_on_termination(), _locked(root):
        record = _read_record(root)
        try:
            if not record.release:
                _clear(root)  # what an installer that was killed has left
                record.write(root)
            yield record
        except BaseException:
            if not record.release:
                _clear(root)
                with suppress(OSError):
                    (root / INSTALL_RECORD).unlink(missing_ok=True)
                    for each in created:
                        each.rmdir()
            raise


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    import fcntl  # Windows has none

    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another install-toolkit is writing to {root}") from None
        except OSError:
            pass  # some network file systems cannot lock a directory
        yield
    finally:
        os.close(descriptor)


def _read_record(root: Path) -> Record:
    if not any(root.iterdir()):
        return Record()
    try:
        data = json.loads(read_text(str(root / INSTALL_RECORD)))
        return Record(str(data["release"]), tuple(data["components"]), str(data["nvcc"]))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{root} is not empty and was not created by install-toolkit") from None


def _clear(root: Path) -> None:
    for path in (root / name for name in _OWN_ENTRIES):
        if path.is_symlink() or path.is_file():
            path.unlink()
        else:
            shutil.rmtree(path, ignore_errors=True)
