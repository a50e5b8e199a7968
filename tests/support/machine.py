"""Machine values for the tests that call the product's layers directly."""

import os
from dataclasses import replace

from cudaguard_build.filesystem import LocalFileSystem
from cudaguard_build.machine.files import Disk, Files
from cudaguard_build.platforms.local import local_machine


class SystemBelow(LocalFileSystem):
    """Takes the system's own files, such as /proc and /usr, from a directory, as `qemu -L` does."""

    def __init__(self, root):
        self._root = str(root).rstrip("/")

    def locate(self, path, *, follow=True):
        top = path.split("/")[1] if path.startswith("/") else ""
        is_of_system = top in ("etc", "usr", "lib", "lib64", "proc", "dev", "run") or top.startswith(".")
        return self._root + path if is_of_system and not path.startswith(self._root) else path

    def resolve(self, path):
        return os.path.realpath(self.locate(path))


def machine_of(env=(), cwd="/", system=None, **fields):
    machine = replace(local_machine(dict(env)), cwd=str(cwd), **fields)
    return replace(machine, fs=SystemBelow(system)) if system else machine


def local_files():
    return Files(Disk(machine_of()))
