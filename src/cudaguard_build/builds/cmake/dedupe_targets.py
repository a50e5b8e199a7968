"""Merges programs that share a link line. llama.cpp has a hundred programs but only a dozen lines."""

import os
from dataclasses import replace

from ...inputs.model import Target, headline_order


def fold_alike(targets: tuple[Target, ...]) -> tuple[Target, ...]:
    groups: dict[object, list[Target]] = {}
    for target in targets:
        groups.setdefault(_link_of(target) if target.kind == "program" else target.path, []).append(target)
    return tuple(map(_fold, groups.values()))


def _link_of(program: Target) -> Target:
    is_relative = any(word.startswith(("@", ".", "-L.")) for word in (*program.flags, *program.libraries))
    directory = program.directory if is_relative else ""
    return replace(
        program, name="", path=os.path.dirname(program.path), directory=directory, sources=(), code=()
    )


def _fold(group: list[Target]) -> Target:
    first, *others = sorted(group, key=lambda target: headline_order(target.name))
    sources = tuple(dict.fromkeys(each for target in (first, *others) for each in target.sources))
    return replace(first, sources=sources, alike=tuple(target.name for target in others))
