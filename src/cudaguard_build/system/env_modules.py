"""Which loaded environment module (Lmod, Environment Modules) brought a folder into a path variable."""

import os
import re

from ..host import Host, read_text


def module_that_added(host: Host, folder: str) -> str | None:
    """Name the module that put a folder on a path, with "probably" where only its name points to it."""
    loaded = [name for name in host.entries("LOADEDMODULES") if name]
    folder = folder.rstrip("/")
    prefix = re.sub(r"(/targets/[^/]+)?/(lib(64)?|include)(/stubs)?$", "", folder) or folder
    mention = re.compile(re.escape(prefix) + r"(?![\w.-])")
    for name, file in zip(loaded, host.entries("_LMFILES_"), strict=False):
        if mention.search(read_text(file, 1 << 20)):
            return f"module {name}"
    for name in loaded:
        package, version = os.path.split(name.lower())
        if package and os.path.basename(package) in folder.lower() and version in folder.lower():
            return f"module {name}"
    of_cuda = [name for name in loaded if re.search("cuda|nvhpc", name, re.IGNORECASE)]
    return f"probably module {' or '.join(of_cuda)}" if of_cuda else None
