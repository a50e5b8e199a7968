"""Patterns for the text of `stream`: lower case, single spaces, ' for ` and curly quotes."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from .stream import REACH, Window

_TOKEN = re.compile(
    r"(?P<word>[a-z0-9]{2,}(?![?*{]))"
    r"|(?P<opens>\((?:\?(?::|P<\w+>|<?[=!]))?)"
    r"|(?:\\.|\[(?:\\.|[^]])*]|.)(?P<repeat>[?*]|\{[\d,]+})?"
)


class Text:
    """A window in lower case, with its distinct words. Those rule out most patterns quickly."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.lower = window.text.lower()
        words = " ".join(set(self.lower.split(" ")))
        self.has = cache(lambda word: word in words)

    def original(self, match: re.Match[str], group: int | str = 0) -> str:
        return self.window.text[match.start(group) : match.end(group)]

    def before(self, match: re.Match[str]) -> str:
        return self.window.text[max(match.start() - REACH // 2, 0) : match.start()]


class _Words:
    """The words without which one branch of a pattern cannot match. Looking for them is far quicker."""

    def __init__(self) -> None:
        self.own: list[str] = []
        self.groups: list[list[_Words]] = []

    def are_in(self, text: Text) -> bool:
        return all(map(text.has, self.own)) and all(
            any(branch.are_in(text) for branch in group) for group in self.groups
        )


def _branches(tokens: Iterator[re.Match[str]]) -> list[_Words]:
    """Read a pattern to the end of the open group. An optional group requires no words."""
    branches = [_Words()]
    for token in tokens:
        if token["word"]:
            branches[-1].own.append(token["word"])
        elif token["opens"]:
            group = _branches(tokens)
            branches[-1].groups += [] if token["opens"].endswith("!") else [group]
        elif token[0] == "|":
            branches.append(_Words())
        elif token[0].startswith(")"):
            return [_Words()] if token["repeat"] else branches
    return branches


class Pattern:
    """A regular expression in which underscores are optional, since Markdown may have removed them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._branches = _branches(_TOKEN.finditer(source))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"(?<!\[)_(?![?*+{\]])", "_?", self._source))

    def matches(self, text: Text) -> Iterator[re.Match[str]]:
        if any(each.are_in(text) for each in self._branches):
            found = self._compiled.finditer(text.lower, text.window.start)
            yield from (match for match in found if match.start() < text.window.end)
