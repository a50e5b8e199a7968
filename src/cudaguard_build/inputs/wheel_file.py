"""Reads a wheel file. Its binaries are copied, under names of our own, into a temporary directory."""

import os
import re
import shutil
import zipfile
import zlib
from pathlib import PurePosixPath

from ..dist_info import declared_requirements
from ..errors import CannotCheck, InputError, obstacle
from ..filesystem import LOCAL
from ..machine.machine import Machine
from .wheel import SEARCHES_PATH, Wheel, may_preload

MAX_BYTES = 16 << 30  # torch's largest wheels unpack to under a third of this
MAX_MEMBERS = 200_000
_LARGEST_TEXT = 4 << 20


def read_wheel(machine: Machine, path: str, given: str, scratch: str, site: str) -> Wheel:
    """Read a wheel's metadata, and copy its binaries to names that start with `scratch`."""
    if machine.fs is not LOCAL:  # its copies would lie outside the machine
        raise CannotCheck(f"{given} can be checked only as a file of this computer")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{given} is not a regular file")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(machine, archive, given, scratch, site)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise InputError(f"{given} is not a valid wheel: {error}") from None
    except OSError as error:
        if obstacle(error):
            directory = os.path.dirname(scratch)
            raise InputError(f"{given} cannot be unpacked in {directory}: {error.strerror}") from None
        raise InputError(f"{given} cannot be read: {error.strerror or error}") from None


def _read(machine: Machine, archive: zipfile.ZipFile, given: str, scratch: str, site: str) -> Wheel:
    members = [member for member in archive.infolist() if not member.is_dir()]
    # zipfile never reads past a member's stated size, so this bounds what is written.
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"{given} unpacks to more than {MAX_BYTES >> 30} GiB or {MAX_MEMBERS} files")
    for member in members:
        name = PurePosixPath(member.filename)
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{given} contains a path outside its directory: {member.filename}")
    files, metadata, preloads, searches_path = [], None, False, False
    for number, member in enumerate(members):
        with archive.open(member) as content:
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename):
                metadata = content.read(_LARGEST_TEXT).decode(errors="replace")
            elif member.filename.endswith(".py"):
                code = content.read(_LARGEST_TEXT)
                preloads = preloads or may_preload(machine.platform, code)
                searches_path = searches_path or bool(SEARCHES_PATH.search(code))
            elif content.read(len(magic := machine.platform.magic)) == magic:
                with open(f"{scratch}-{number}", "wb") as copy:
                    copy.write(magic)
                    shutil.copyfileobj(content, copy)
                inside = re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member.filename)
                files.append((f"{site}/{inside}", copy.name))
    if metadata is None:
        raise InputError(f"{given} is not a valid wheel: it has no METADATA")
    declared = declared_requirements(metadata)
    return Wheel(site, tuple(declared), preloads, searches_path, tuple(files), name=given)
