"""`dataclass` for private classes, at a fifth of its cost at import, which every configure and probe pays.

A frozen dataclass compiles six methods for each class. This compiles __init__ alone and shares the others.
mypy sees the real `dataclass`, so it is mypy that keeps a frozen record unchanged.
"""

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any


def _shown(self: Any) -> str:
    values = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
    return f"{type(self).__name__}({', '.join(values)})"


def _record(*, frozen: bool = False, eq: bool = True) -> Callable[[Any], Any]:
    def decorate(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would work one out
        dataclasses.dataclass(cls, repr=False, eq=False)
        cls.__repr__ = _shown
        if eq:
            values = attrgetter("__class__", *(each.name for each in dataclasses.fields(cls)))
            cls.__eq__ = lambda self, other: type(other) is cls and values(self) == values(other)
            cls.__hash__ = (lambda self: hash(values(self))) if frozen else None
        return cls

    return decorate


if TYPE_CHECKING:
    from dataclasses import dataclass as record
else:
    record = _record

__all__ = ["record"]
