"""What each of a target's link items puts on its link line."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache

from ....cmake_values import list_items
from ..commands import split_command
from .graph import Graph, Unsure
from .outputs import Output

_ACTS_ON_WHAT_FOLLOWS = re.compile(r"-.*(as-needed|B(static|dynamic)|-d[ny]\b|-state|(?<![\w-])-?static$)")
_SHARED_LIBRARY = re.compile(r"/.*\.so(\.\d+)*")


class Items:
    def __init__(self, graph: Graph, outputs: Mapping[str, Output]) -> None:
        self._graph = graph
        self._outputs = outputs
        self._real_path = cache(os.path.realpath)
        self.words = cache(self._words)

    def is_own_library(self, item: str) -> bool:
        return item in self._outputs and self._graph.type(item) == "SHARED_LIBRARY"

    def is_shared(self, item: str) -> bool:
        return self._graph.type(item) == "SHARED_LIBRARY" or bool(_SHARED_LIBRARY.fullmatch(item))

    def is_stub(self, item: str) -> bool:
        """Return whether an item is a stub, which CMake 3.29 and later import with no file to run."""
        is_imported = bool(self._graph.row(item)) and not self._graph.is_built(item)
        return is_imported and not self._graph.imported(item, "LOCATION")

    def private_libraries(self, item: str) -> list[str]:
        """Return the shared libraries that a shared library needs, as far as CMake knows of them."""
        graph = self._graph
        if not graph.is_built(item):
            return list(filter(self.is_shared, list_items(graph.imported(item, "LINK_DEPENDENT_LIBRARIES"))))
        targets = [each for each in graph.direct(item) if graph.type(each) == "SHARED_LIBRARY"]
        return targets + [x for target in targets for x in graph.interface(target) if self.is_shared(x)]

    def runtime_dirs(self, items: Sequence[str]) -> list[str]:
        """Return the directories of those items that are shared libraries with a full path."""
        return [
            os.path.dirname(word)
            for item in items
            for word in self.words(item)
            if self.is_own_library(item) or (_SHARED_LIBRARY.fullmatch(word) and not self.is_stub(item))
        ]

    def explicit(self, directories: Sequence[str], implicit: Sequence[str]) -> list[str]:
        """Return the directories that CMake will name on a link line, which excludes the implicit ones."""
        left_out = set(map(self._real_path, implicit))
        return [each for each in dict.fromkeys(directories) if self._real_path(each) not in left_out]

    def _words(self, item: str) -> tuple[str, ...]:
        """Return an item's words on a link line; none for the project's own static code."""
        graph = self._graph
        if not graph.row(item):
            return plain_words(item)
        if graph.is_built(item) or graph.type(item) == "EXECUTABLE":
            return (self._outputs[item].path,) if self.is_own_library(item) else ()
        if graph.type(item) == "INTERFACE_LIBRARY":
            name = graph.imported(item, "LIBNAME")
            return plain_words(name) if name else ()
        file = graph.imported(item, "LOCATION") or graph.imported(item, "IMPLIB")
        if not file.startswith("/") or graph.type(item) == "OBJECT_LIBRARY":
            raise Unsure(f"the imported target {item} has no library file")
        return (file,)


def plain_words(item: str) -> tuple[str, ...]:
    """Return the words for an item that is not a target."""
    if item.startswith("/"):
        return (item,)
    if _ACTS_ON_WHAT_FOLLOWS.match(item):
        raise Unsure(f"{item} is listed among libraries that CMake may reorder")
    if item.startswith("-"):
        return split_command(item)
    if not re.fullmatch(r"[\w+.:-]+", item) or re.search(r"\.(a|so[\d.]*)$", item):
        raise Unsure(f"CMake will rewrite the link item {item}")
    return (f"-l{item}",)
