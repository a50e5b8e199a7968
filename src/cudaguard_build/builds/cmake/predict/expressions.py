"""Evaluates the generator expressions that projects commonly put in their properties."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from .... import limits
from ....cmake_values import is_off, list_items
from ....native import SYSTEM_NAME

# Markers in a result, which no property can contain. Each is followed by the text that it applies to.
UNKNOWN = "\x01"  # a value that only CMake can work out
MAYBE = "\x02"  # an item that depends on such a value
OBJECTS = "\x03"  # the object files of a target

_TOKEN = re.compile(r"(\$<|[>:,])")
_CHARACTERS = {"COMMA": ",", "SEMICOLON": ";", "ANGLE-R": ">", "QUOTE": '"'}
_KEEPS_ITS_TEXT = ("1", "BUILD_INTERFACE", "BUILD_LOCAL_INTERFACE", "TARGET_NAME")
_DROPS_ITS_TEXT = ("0", "INSTALL_INTERFACE", "DEVICE_LINK")


class Context(NamedTuple):
    configuration: str
    compiler_id: Callable[[str], str]  # of a language
    compiles: str | None = None  # the language, when evaluating for a compile
    links: str | None = None  # the language, when evaluating for a link whose language is known


class _Call(NamedTuple):
    """`$<name:first,second>`. The name is empty for plain text, which is the only argument."""

    name: "list[_Call | str]"
    arguments: "list[list[_Call | str]]"


def evaluate(text: str, context: Context) -> list[str]:
    """Return the items of a list."""
    return list_items(_text(_parse(text), context) if "$<" in text else text)


@cache
def _parse(text: str) -> list[_Call | str]:
    top: list[_Call | str] = []
    open_calls: list[_Call] = []
    for token in filter(None, _TOKEN.split(text)):
        call = open_calls[-1] if open_calls else None
        parts = (call.arguments[-1] if call.arguments else call.name) if call else top
        if token == "$<" and len(open_calls) == limits.EXPRESSION_DEPTH:
            return [f"{UNKNOWN}over {limits.EXPRESSION_DEPTH} levels of nesting"]
        if token == "$<":
            open_calls.append(_Call([], []))
            parts.append(open_calls[-1])
        elif call and token == ">":
            open_calls.pop()
        elif call and token == ("," if call.arguments else ":"):
            call.arguments.append([])
        else:
            parts.append(token)
    return [UNKNOWN, text] if open_calls else top


def _text(parts: list[_Call | str], context: Context) -> str:
    return "".join(part if isinstance(part, str) else _call(part, context) for part in parts)


def _call(call: _Call, context: Context) -> str:
    name = _text(call.name, context)
    if name in _DROPS_ITS_TEXT or name == ("LINK_ONLY" if context.compiles else "COMPILE_ONLY"):
        return ""
    arguments = [_text(argument, context) for argument in call.arguments]
    text = ",".join(arguments)
    if name == "HOST_LINK":
        return ";".join(arguments)
    if name in _KEEPS_ITS_TEXT or name in ("LINK_ONLY", "COMPILE_ONLY"):
        return text
    if UNKNOWN in name:
        return ";".join(_maybe(text))
    if name == "IF" and len(arguments) == 3:
        condition, yes, no = arguments
        return {"1": yes, "0": no}.get(condition, ";".join([*_maybe(yes), *_maybe(no)]))
    if (name == "AND" and "0" in arguments) or (name == "OR" and "1" in arguments):
        return str(int(name == "OR"))
    value = None if UNKNOWN in text or MAYBE in text else _known(name, arguments, context)
    if value is None:
        return f"{UNKNOWN}{name}:{text.replace(';', ' ')}"
    return value if isinstance(value, str) else str(int(value))


def _maybe(text: str) -> Iterator[str]:
    return (MAYBE + item for item in list_items(text))


def _known(name: str, arguments: list[str], context: Context) -> str | bool | None:
    language = context.compiles if name.startswith("COMPILE_") else context.links
    match name, arguments:
        case _, [] if name in _CHARACTERS:
            return _CHARACTERS[name]
        case "AND" | "OR", _:
            return name == "AND"
        case "NOT", [value]:
            return value == "0"
        case "BOOL", [value]:
            return not is_off(value)
        case "STREQUAL", [first, second]:
            return first == second
        case "UPPER_CASE" | "LOWER_CASE", [value]:
            return value.upper() if name == "UPPER_CASE" else value.lower()
        case "CONFIG", _:
            is_named = context.configuration.upper() in map(str.upper, arguments)
            return is_named if arguments else context.configuration
        case "PLATFORM_ID", _:
            return SYSTEM_NAME in arguments if arguments else SYSTEM_NAME
        case "COMPILE_LANGUAGE" | "LINK_LANGUAGE", _ if language:
            return language in arguments if arguments else language
        case "COMPILE_LANG_AND_ID" | "LINK_LANG_AND_ID", [wanted, *compilers] if language:
            return wanted == language and context.compiler_id(language) in compilers
        case "C_COMPILER_ID" | "CXX_COMPILER_ID" | "CUDA_COMPILER_ID", _:
            compiler = context.compiler_id(name.partition("_")[0])
            return (compiler in arguments if arguments else compiler) if compiler else None
        case "TARGET_OBJECTS", [target]:
            return OBJECTS + target
    return None
