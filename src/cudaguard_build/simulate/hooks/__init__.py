"""One module for each Python package that loads CUDA in its own way. Each defines HOOK."""

import importlib
import pkgutil
import re
from functools import cache

from ...coverage import Weight
from ...machine.machine import Machine, Platform
from ..hook import BlindSpot, Hook

_NOT_FOLLOWED = BlindSpot("run", "the way it loads CUDA is not checked on Windows", Weight.MINOR)


@cache
def all_hooks(platform: Platform) -> tuple[Hook, ...]:
    names = (each.name for each in pkgutil.iter_modules(__path__))
    hooks = (importlib.import_module(f"{__name__}.{name}").HOOK for name in names)
    return tuple(map(_on_windows, hooks) if platform.name == "Windows" else hooks)


def _on_windows(hook: Hook) -> Hook:
    if there := hook.on_windows:
        return hook._replace(modules=hook.modules + there.modules, blind_spot=there.blind_spot)
    return hook._replace(simulate=None, modules=(), blind_spot=_NOT_FOLLOWED) if hook.simulate else hook


def hook_for(machine: Machine, package: str | None) -> Hook:
    """Return the hook of a distribution, or one that does nothing."""
    hooks = all_hooks(machine.platform)
    return next((hook for hook in hooks if re.fullmatch(hook.names, package or "")), Hook(""))
