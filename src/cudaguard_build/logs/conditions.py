"""Tests what a cause needs against the facts of a log, and puts the facts into its sentences.

A condition is a list of terms that must all hold:

    cmake          the log shows this fact
    -windows       it does not show this fact
    cmake|ggml     either term holds
    cuda<11.6      nothing contradicts this comparison with a version or another fact; also >= and =
"""

import operator
import re

from ..machine.versions import numbers
from .signature import Facts

_FIELD = re.compile(r"\{(\w+)}")
_OPTIONAL = re.compile(r"\[\[(.*?)]]")
_COMPARISONS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq}


def holds(condition: str, facts: Facts) -> bool:
    return all(any(_term_holds(each, facts) for each in term.split("|")) for term in condition.split())


def _term_holds(term: str, facts: Facts) -> bool:
    if not (comparison := re.fullmatch(r"(\w+)(<|>=|=)([\w.]+)", term)):
        return (term.removeprefix("-") in facts) != term.startswith("-")
    name, relation, bound = comparison.groups()
    value, limit = (
        numbers(facts.get(name, "")),
        numbers(bound if bound[0].isdigit() else facts.get(bound, "")),
    )
    return not (value and limit) or _COMPARISONS[relation](value[: len(limit)], limit[: len(value)])


def filled(sentence: str, facts: Facts) -> str:
    """Return a sentence with its values, or "" if one is missing."""

    def is_whole(part: str) -> bool:
        return all(name in facts for name in _FIELD.findall(part))

    sentence = _OPTIONAL.sub(lambda match: match[1] if is_whole(match[1]) else "", sentence)
    return _FIELD.sub(lambda match: facts[match[1]], sentence) if is_whole(sentence) else ""
