"""Whether a directory's build files are those of its last configure."""

import re

from ...cmake_files.build_dir import BuildDir
from ...local_files import modified, read_text
from ...machine.machine import Machine
from ...protocol import File
from .build_files import read_build_files
from .commands import BuildFiles


def current_build_files(directory: BuildDir) -> BuildFiles | None:
    """Return the build files, or None if there are none or a later configure failed to write new ones."""
    generated, report = generated_at(directory), directory.file(File.REPORT)
    last_report = read_text(report) if modified(report) >= generated else ""
    if not generated or re.search(r'(?m)^  "failed": true', last_report):
        return None
    files = read_build_files(directory)
    # A failed configure writes this file too.
    configured = modified(f"{directory.path}/CMakeFiles/cmake.check_cache")
    inputs = [f"{directory.path}/CMakeCache.txt", *files.inputs]
    return None if any(generated < modified(path) <= configured for path in inputs) else files


def edited_input(directory: BuildDir, files: BuildFiles) -> str | None:
    """Return a file of the project that has changed since the build files were written."""
    generated = generated_at(directory)
    # FindCUDA's lists of included headers are written by the build itself.
    edited = (path for path in files.inputs if modified(path) > generated and not path.endswith(".depend"))
    return next(edited, None)


def changed_compiler(machine: Machine, directory: BuildDir) -> str | None:
    """Return the variable of a compiler that the running configure was asked to change.

    CMake finishes such a configure with the old compiler, and then deletes its cache and starts again.
    """
    saved = read_text(f"{directory.path}/CMakeCache.txt")
    for language in "CUDA", "CXX", "C":
        name, in_use = f"CMAKE_{language}_COMPILER", directory.language_facts(language).get("COMPILER", "")
        wanted = directory.value(name).partition(";")[0]
        was_cached = re.search(rf"(?m)^{name}:\w+={re.escape(in_use)}$", saved)
        if in_use and wanted and was_cached and in_use not in (wanted, machine.which(wanted)):
            return name
    return None


def generated_at(directory: BuildDir) -> int:
    """Return when CMake last finished writing the build files, or 0."""
    if "Ninja" in directory.generator:
        return modified(f"{directory.path}/build.ninja")
    return modified(f"{directory.path}/Makefile") and modified(f"{directory.path}/CMakeFiles/Makefile.cmake")
