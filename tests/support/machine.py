"""Machine values for the tests that call the product's layers directly."""

import os
from dataclasses import replace

from cudaguard_build.filesystem import LocalFileSystem
from cudaguard_build.machine.files import Disk, Files
from cudaguard_build.machine.runner import LocalRunner
from cudaguard_build.platforms.local import local_machine


class SystemBelow(LocalFileSystem):
    """Takes the system's own files and tools, such as those in /proc and /usr, from a directory."""

    def __init__(self, root, starts=("/etc", "/usr", "/lib", "/proc", "/dev", "/run", "/.")):
        self._root, self._starts = str(root).rstrip("/"), starts

    def locate(self, path, *, follow=True):
        is_of_system = path.startswith(self._starts) and not path.startswith(self._root)
        return self._root + path if is_of_system else path

    def resolve(self, path):
        return os.path.realpath(self.locate(path))

    def run(self, argv, *rest):
        return LocalRunner().run([self.locate(argv[0]), *argv[1:]], *rest)


def machine_of(env=(), cwd="/", system=None, **fields):
    machine = replace(local_machine(dict(env)), cwd=str(cwd), **fields)
    return replace(machine, fs=SystemBelow(system), runner=SystemBelow(system)) if system else machine


def local_files():
    return Files(Disk(machine_of()))
