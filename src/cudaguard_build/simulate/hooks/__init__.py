"""One module for each Python package that uses CUDA in a way of its own. Each defines HOOK."""

import importlib
import os
import re
from functools import cache

from ...host import list_folder
from ..hook import Hook


@cache
def all_hooks() -> tuple[Hook, ...]:
    names = (name for name in list_folder(os.path.dirname(__file__)) if re.fullmatch(r"[a-z]\w*\.py", name))
    return tuple(importlib.import_module(f"{__name__}.{name[:-3]}").HOOK for name in names)


def hook_for(package: str | None) -> Hook:
    """Return the hook of a distribution, or one that does nothing."""
    return next((hook for hook in all_hooks() if re.fullmatch(hook.names, package or "")), Hook(""))
