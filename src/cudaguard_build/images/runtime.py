"""An image as a Machine, after NVIDIA's runtime has mounted the host's driver and run ldconfig."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ..errors import CannotCheck
from ..formats.elf.binary import Binary
from ..machine.driver import LIBCUDA, branches_in, compatibility_note
from ..machine.machine import Machine
from ..machine.rooted import RootedFileSystem
from ..machine.runner import NoRunner
from ..machine.tree import Node, pending_file, symlink
from ..machine.versions import numbers
from ..platforms.linux.glibc import INTERPRETERS, read_glibc
from ..platforms.linux.ld_so_conf import ldconfig_dirs
from ..platforms.linux.ldconfig import run_ldconfig
from ..platforms.linux.platform import LINUX
from . import capabilities
from .config import Config
from .environment import steering_variables, user_of
from .sources import StoredImage

PLATFORMS = {"linux/amd64": "x86_64", "linux/arm64": "aarch64"}
_COMPAT_DIR = "/usr/local/cuda/compat"


def machine_at_rest(image: StoredImage, *, verbose: bool) -> Machine:
    """Return an image as it is stored, seen by root. Raises CannotCheck for an unsupported platform."""
    fs, config = image.fs, image.config
    if config.platform and config.platform not in PLATFORMS:
        raise CannotCheck(f"only {' and '.join(PLATFORMS)} images are supported, not {config.platform}")
    arch, env = PLATFORMS.get(config.platform) or _arch_of_files(fs), steering_variables(fs, config)
    if config.is_for_apptainer:  # its --nv ignores these
        env |= {"NVIDIA_DISABLE_REQUIRE": "1", capabilities.VARIABLE: "all"}
    return Machine(fs, NoRunner(), LINUX, arch, env, config.working_dir, verbose=verbose)


def _arch_of_files(fs: RootedFileSystem) -> str:
    programs = (LINUX.read_binary(fs, path) for path in ("/bin/sh", *INTERPRETERS.values()))
    return next((each.arch for each in programs if isinstance(each, Binary)), "x86_64")


def library_dir(machine: Machine) -> str:
    """Return the directory for the libraries that the runtime mounts, and that system packages install."""
    multiarch = f"/usr/lib/{machine.arch}-linux-gnu"
    is_debian = machine.fs.exists("/etc/debian_version") or machine.fs.is_dir(multiarch)
    return multiarch if is_debian else "/usr/lib64"


def started(machine: Machine, config: Config, host_driver: str | None) -> Machine:
    """Return the container in which the entry point runs, seen by the image's user."""
    fs = machine.fs
    assert isinstance(fs, RootedFileSystem)
    with machine.timed("modelling the container's start"):
        mounts = _mounts(machine)
        fs = fs.changed(mounts)
        machine = replace(machine, fs=fs)
        compat = [] if config.is_for_apptainer else _compat_dirs(machine, host_driver)
        scan = run_ldconfig(machine, [*compat, *_scanned_dirs(machine)])
        # A copy of the driver that was built into that directory does not take the host's names back.
        mounted = {fs.look_up(each, follow=False).path for each in mounts}
        new = {
            x: symlink(y) for x, y in scan.links.items() if fs.look_up(x, follow=False).path not in mounted
        }
        fs = replace(fs.changed(dict.fromkeys(scan.removed) | new), user=user_of(fs, config))
    return replace(machine, fs=fs, library_cache=scan.cache)


def _mounts(machine: Machine) -> Mapping[str, Node]:
    directory, asked = library_dir(machine), capabilities.requested(machine.env)
    files = [f"{directory}/{name}" for each in asked for name in capabilities.LIBRARIES.get(each, ())]
    files += (f"/usr/bin/{name}" for each in asked for name in capabilities.PROGRAMS.get(each, ()))
    links = {f"{directory}/libcuda.so": symlink(LIBCUDA)} if "compute" in asked else {}
    return {path: pending_file() for path in ("/.dockerenv", *files)} | links


def _scanned_dirs(machine: Machine) -> Iterator[str]:
    # Where the main file is missing, the runtime writes one that includes the others.
    files = machine.fs.glob("/etc", "ld.so.conf") or machine.fs.glob("/etc/ld.so.conf.d", "*.conf")
    yield from ldconfig_dirs(machine, files)
    yield library_dir(machine)
    with suppress(CannotCheck):
        yield from read_glibc(machine, machine.arch).directories
    yield from ("/lib", "/usr/lib")


def _compat_dirs(machine: Machine, host_driver: str | None) -> list[str]:
    """Return the directory of the image's forward-compatibility driver, if that replaces the host's."""
    files = [x for x in machine.fs.glob(_COMPAT_DIR, "libcuda.so.*.*") if not machine.fs.is_link(x)]
    if not host_driver or len(files) != 1 or "compute" not in capabilities.requested(machine.env):
        return []
    library = machine.platform.read_binary(machine.fs, files[0])
    own, host = numbers(os.path.basename(files[0]).removeprefix("libcuda.so.")), numbers(host_driver)
    if branches := branches_in(compatibility_note(library)) if isinstance(library, Binary) else []:
        return [_COMPAT_DIR] if host[0] in branches and own[: len(host)] > host else []
    return [_COMPAT_DIR] if own[:1] > host[:1] else []
