"""Writes report.schema.json from the report's own classes."""

import dataclasses
import json
import types
import typing
from collections.abc import Mapping
from pathlib import Path

from cudaguard_build.report import SCHEMA_VERSION, Report, ReportOutcome

PAGE = Path(__file__).with_name("report.schema.json")
# A report of the first release has none of these.
_ADDED_LATER = {"coverage", "predicts_failure", "packages", "files", "release"}
_ADDED_LATER |= {"append_env", "append_defines", "remove_defines", "unfixed", "tried", "engines"}
_ADDED_LATER |= {"image", "dockerfile", "system_libraries"}
_PLAIN = {str: "string", bool: "boolean", int: "integer", type(None): "null"}


def described(kind: typing.Any) -> dict[str, typing.Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        properties = {name: described(each) for name, each in hints.items() if not name.startswith("_")}
        required = [name for name in properties if name not in _ADDED_LATER]
        return {"type": "object", "required": required, "properties": properties}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": described(arguments[0])}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": described(arguments[1])}
    if origin is types.UnionType:
        if all(each in _PLAIN for each in arguments):
            return {"type": [_PLAIN[each] for each in arguments]}
        return {"anyOf": list(map(described, arguments))}
    return {"type": _PLAIN[kind]}


def page() -> str:
    report = described(Report)
    report["required"].insert(0, "schema_version")
    first = {"schema_version": {"const": SCHEMA_VERSION}, "outcome": described(ReportOutcome)}
    report["properties"] = {**first, **report["properties"]}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "cudaguard-build report"}
    return json.dumps({**head, **report}, indent=2) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
