"""Finds the modules that a Python script imports itself."""

import ast
from collections.abc import Iterable, Iterator

from ...python_env.import_trace import parse

_EXITS = ("exit", "_exit", "quit", "abort")


def script_imports(scripts: Iterable[str], *, even_optional: bool) -> set[str]:
    """Return the top-level modules without which the scripts end in an error, or all that they import."""
    trees = (parse(each.encode(errors="replace")) for each in scripts if "import" in each)
    return {name.partition(".")[0] for tree in trees for name in _imports(tree, even_optional)}


def _imports(node: ast.AST, even_optional: bool) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module
    elif not isinstance(node, ast.expr) and (even_optional or not _has_a_fallback(node)):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, even_optional)


def _has_a_fallback(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return "suppress" in ast.unparse(node.items[0])
    return isinstance(node, ast.Try) and not all(_ends(each.body[-1]) for each in node.handlers)


def _ends(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name in _EXITS
    return isinstance(statement, ast.Raise)
