"""Copies of the product with one rule of a model broken, which the comparison has to catch."""

import os
import shutil
import sys
from pathlib import Path

from predict import Model

import cudaguard_build

_LOADER, _LINKER, _LINK = (f"platforms/linux/{name}.py" for name in ("loader", "linker", "link"))
# The file, the true text, and the false one.
RULES = {
    "RUNPATH does not cancel inherited RPATH": (_LOADER, "if requester.runpath is None:", "if True:"),
    "RPATH is not inherited": (_LOADER, "[*reversed(chain), program]", "[requester]"),
    "the program's RUNPATH serves all": (_LOADER, 'requester.runpath or ""', 'program.runpath or ""'),
    "a semicolon does not separate": (_LOADER, '.replace(";", ":")', ""),
    "$ORIGIN follows a library's symlink": (_LOADER, "if owner.is_program else", "if True else"),
    "$ORIGIN ignores a program's symlink": (_LOADER, "if owner.is_program else", "if False else"),
    "loading is depth first": (_LOADER, "queue.popleft()", "queue.pop()"),
    "LD_PRELOAD is ignored": (_LOADER, '"LD_PRELOAD", "")', '"NONE", "")'),
    "ld.so ignores the cache": (_LOADER, "self.glibc.cached(name)", "None"),
    "ld.so passes over a damaged file": (_LOADER, 'result.loader == "fail"', "False"),
    "ld.so ignores glibc-hwcaps": (_LOADER, "in self.glibc.subdirs", "in ()"),
    "ld.so does not check version nodes": (_LOADER, "list(missing_versions(binary, self._chosen))", "[]"),
    "weak references must bind": ("platforms/linux/binding.py", "if not each.weak]", "]"),
    "nothing binds lazily": ("platforms/linux/binding.py", "can_wait and", "False and"),
    "any version of a symbol will do": (
        "formats/elf/symbols.py",
        "version == reference.version or",
        "True or",
    ),
    "ld ignores -rpath-link": (_LINKER, "LINK_OPTION), line.rpath_link", "LINK_OPTION), []"),
    "ld looks in -L for a library's needs": (
        _LINKER,
        "prefixed(line.rpath)",
        "[*line.rpath, *line.directories]",
    ),
    "ld ignores LD_LIBRARY_PATH": (_LINKER, 'machine.entries("LD_LIBRARY_PATH")', "[]"),
    "ld ignores ld.so.conf": (_LINKER, "prefixed(linker.configured)", "[]"),
    "a sysroot prefixes nothing": (_LINKER, "[linker.sysroot + directory if", "[directory if"),
    "gold and LLD search as ld does": (_LINK, 'if self._finder.linker.flavour == "bfd":', "if True:"),
    "mold checks its libraries": (_LINK, ' and finder.linker.flavour != "mold"', ""),
    "a shared library is checked like a program": (_LINK, "lenient = line.shared if", "lenient = False if"),
    "--as-needed drops nothing": (_LINK, "if not found.item.as_needed or", "if True or"),
}


def broken_models(scratch):
    sys.path.append(scratch)
    original = Path(cudaguard_build.__file__).parent
    for number, (file, true, false) in enumerate(RULES.values()):
        copy = shutil.copytree(original, Path(scratch, f"broken{number}"), copy_function=os.symlink) / file
        text = copy.read_text()
        assert text.count(true) == 1, f"{file} no longer holds `{true}` once"
        copy.unlink()
        copy.write_text(text.replace(true, false))
    return {rule: Model(f"broken{number}") for number, rule in enumerate(RULES)}
