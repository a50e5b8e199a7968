"""One module for each Python package that uses CUDA in a way of its own. Each defines HOOK."""

import importlib
import os
import re
from functools import cache

from ...coverage import Weight
from ...machine.machine import list_dir
from ...native import IS_WINDOWS
from ..hook import BlindSpot, Hook

_NOT_FOLLOWED = BlindSpot("run", "the way it loads CUDA is not checked on Windows", Weight.MINOR)


@cache
def all_hooks() -> tuple[Hook, ...]:
    files = (name for name in list_dir(os.path.dirname(__file__)) if re.fullmatch(r"[a-z]\w*\.py", name))
    return tuple(map(_on_windows if IS_WINDOWS else _on_linux, (name[:-3] for name in files)))


def _on_linux(name: str) -> Hook:
    hook: Hook = importlib.import_module(f"{__name__}.{name}").HOOK
    return hook


def _on_windows(name: str) -> Hook:
    """Return the hook of windows/hooks, or else one that leaves the package to the general rules."""
    if os.path.exists(f"{os.path.dirname(__file__)}/../windows/hooks/{name}.py"):
        hook: Hook = importlib.import_module(f"..windows.hooks.{name}", __name__).HOOK
        return hook
    hook = _on_linux(name)
    return hook._replace(simulate=None, modules=(), blind_spot=_NOT_FOLLOWED) if hook.simulate else hook


def hook_for(package: str | None) -> Hook:
    """Return the hook of a distribution, or one that does nothing."""
    return next((hook for hook in all_hooks() if re.fullmatch(hook.names, package or "")), Hook(""))
