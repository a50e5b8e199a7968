"""Follows the import of a package through its source, to find the libraries that it must load.

The code is parsed, never run. A step is certain only if no unknown condition, loop or exception handler
can get around it.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..machine.machine import Machine

# Fixes change these variables, so a trace must not depend on them.
SEARCH_PATHS = frozenset(["PATH", "LD_LIBRARY_PATH"])
# These raise an exception if their argument does not load.
_OPENS_ITS_ARGUMENT = re.compile(r"(.*\.)?(CDLL|PyDLL|WinDLL|LoadLibrary|(ops|ctypeslib)\.load_library)\(")
_KNOWN_VALUES: dict[str, object] = {
    "__package__": True,  # SWIG's wrappers test it
    "TYPE_CHECKING": False,
    "typing.TYPE_CHECKING": False,
}
_READS_VARIABLE = ("os.getenv", "os.environ.get")
_UNKNOWN = object()
_CONDITIONAL = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Step(NamedTuple):
    """The import of a module that has no source in the package, or a call that opens a library."""

    module: str  # empty for a call
    strings: frozenset[str]  # from which the argument of the call may be built
    is_certain: bool
    follows_unknown_loads: bool  # the code that has run so far may have opened other libraries


@dataclass(eq=False)
class _Module:
    name: str
    package: str
    tree: ast.Module
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    imported: dict[str, str] = field(default_factory=dict)  # the full name for each local one


class _Frame(NamedTuple):
    module: _Module
    function: ast.FunctionDef | None = None
    call: "tuple[ast.Call, _Frame] | None" = None  # of the function, and where that was made


class ImportTrace:
    """Collects the `steps` of importing `package` from `directory`, in order."""

    def __init__(self, machine: Machine, directory: str, package: str) -> None:
        self._machine, self._env = machine, machine.env
        self._directory, self._top = directory, package.partition(".")[0]
        self._values = {**_KNOWN_VALUES, **machine.platform.python_values}
        self._may_load = re.compile(
            machine.platform.opens_a_library.decode() + r"|dlopen|import_module|__import__|\bexec"
        )
        self._modules: dict[str, _Module] = {}
        self._visited: set[object] = set()
        self._loading_calls: set[ast.Call] = set()  # in the modules so far, whether they are reached or not
        self.steps: list[Step] = []
        try:
            self._import(package, True)
        except RecursionError:
            self.steps.clear()

    def _import(self, name: str, is_certain: bool) -> None:
        # Only the first import runs a module, so an earlier attempt that may have failed does not count.
        if (name, is_certain) in self._visited or (name, True) in self._visited:
            return
        parent = name.rpartition(".")[0]
        if parent:
            self._import(parent, is_certain)
            if (name, is_certain) in self._visited:
                return
        self._visited.add((name, is_certain))
        if module := self._modules.get(name) or self._read(name):
            self._run(module.tree.body, _Frame(module), is_certain)
        else:
            self.steps.append(Step(name, frozenset(), is_certain, bool(self._loading_calls)))

    def _read(self, name: str) -> _Module | None:
        base = f"{self._directory}/{name.replace('.', '/')}"
        path = next(filter(self._machine.fs.is_file, (f"{base}/__init__.py", f"{base}.py")), None)
        if name.partition(".")[0] != self._top or not path:
            return None
        source = self._machine.fs.read_bytes(path)
        package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
        self._modules[name] = module = _Module(name, package, parse(source))
        if self._may_load.search(source.decode("latin-1")):
            calls = (each for each in self._live_nodes(module.tree) if isinstance(each, ast.Call))
            self._loading_calls.update(each for each in calls if self._may_load.search(_callee(each)))
        return module

    def _run(self, body: list[ast.stmt], frame: _Frame, is_certain: bool) -> None:
        module = frame.module
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._run_import(node, module, is_certain)
            elif isinstance(node, ast.FunctionDef):
                # A function that is defined conditionally may be another one by the time it is called.
                module.functions.pop(node.name, None)
                module.functions.update({node.name: node} if node in module.tree.body else {})
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                for call in _unconditional_calls(node):
                    self._call(call, frame, is_certain)
            else:
                for block, is_unavoidable in self._blocks(node):
                    self._run(block, frame, is_certain and is_unavoidable)
            if frame.function and any(isinstance(each, ast.Return) for each in self._live_nodes(node)):
                is_certain = False

    def _blocks(self, node: ast.stmt) -> Iterator[tuple[list[ast.stmt], bool]]:
        """Yield the blocks of a statement that may run, and whether an error in each would be raised."""
        if isinstance(node, ast.If) and (value := self._evaluate(node.test)) is not _UNKNOWN:
            yield node.body if value else node.orelse, True
        elif isinstance(node, ast.Try):
            yield node.body, all(map(_reraises, node.handlers))
            yield from ((handler.body, False) for handler in node.handlers)
            yield node.orelse + node.finalbody, False
        elif isinstance(node, ast.If | ast.For | ast.While):
            yield node.body + node.orelse, False
        elif isinstance(node, ast.With):
            yield node.body, False

    def _run_import(self, node: ast.Import | ast.ImportFrom, module: _Module, is_certain: bool) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                module.imported[alias.asname or top] = alias.name if alias.asname else top
                self._import(alias.name, is_certain)
            return
        anchor = [module.package.rsplit(".", node.level - 1)[0]] if node.level else []
        source = ".".join(filter(None, [*anchor, node.module]))
        self._import(source, is_certain)
        for alias in node.names:
            module.imported[alias.asname or alias.name] = name = f"{source}.{alias.name}"
            # An attribute of the package takes precedence over a submodule of the same name.
            owner = self._modules.get(source)
            if owner and owner.package == source and not any(_assignments(owner.tree, alias.name)):
                self._import(name, is_certain and owner.imported.get(alias.name, name) == name)

    def _call(self, call: ast.Call, frame: _Frame, is_certain: bool) -> None:
        if callee := self._callee_frame(call, frame):
            assert callee.function
            is_certain = is_certain and _runs_when_called(callee.function)
            if (call, is_certain) not in self._visited:
                self._visited.add((call, is_certain))
                self._run(callee.function.body, callee, is_certain)
        elif call.args and _OPENS_ITS_ARGUMENT.fullmatch(_callee(call)):
            strings = frozenset(self._strings(call.args[0], frame, set()))
            # A helper that takes arguments may have been called for other libraries too.
            is_helper = frame.function and _parameters(frame.function)
            self.steps.append(Step("", strings, is_certain, bool(is_helper or self._loading_calls - {call})))

    def _callee_frame(self, call: ast.Call, frame: _Frame) -> _Frame | None:
        """Return the frame for a call of one of the package's own functions."""
        first, dot, rest = _dotted(call.func).partition(".")
        name = frame.module.imported.get(first, f"{frame.module.name}.{first}") + dot + rest
        owner, _, attribute = name.rpartition(".")
        home = self._modules.get(owner)
        function = home.functions.get(attribute) if home else None
        return _Frame(home, function, (call, frame)) if home and function else None

    def _strings(self, root: ast.AST, frame: _Frame, seen: set[ast.AST]) -> Iterator[str]:
        """Yield the string literals that may flow into a value, through variables and functions."""
        if root in seen:
            return
        seen.add(root)
        for node in self._live_nodes(root):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.Call) and (callee := self._callee_frame(node, frame)):
                assert callee.function
                yield from self._strings(callee.function, callee, seen)
            elif isinstance(node, ast.Name):
                for scope in filter(None, (frame.function, frame.module.tree)):
                    for value in _assignments(scope, node.id):
                        yield from self._strings(value, frame, seen)
                if frame.function and frame.call and node.id in _parameters(frame.function):
                    call, caller = frame.call
                    for argument in *call.args, *call.keywords, frame.function.args:
                        yield from self._strings(argument, caller, seen)

    def _live_nodes(self, root: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes of a tree, without the branches that are never taken on this machine."""
        pending = [root]
        while pending:
            yield (node := pending.pop())
            if isinstance(node, ast.If) and (value := self._evaluate(node.test)) is not _UNKNOWN:
                pending += node.body if value else node.orelse
            else:
                pending += ast.iter_child_nodes(node)

    def _evaluate(self, node: ast.expr) -> object:
        """Return the value of a test of the platform or the environment, or _UNKNOWN."""
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.Not(), operand):
                return _UNKNOWN if (inner := self._evaluate(operand)) is _UNKNOWN else not inner
            case ast.BoolOp(operator, operands):
                values, decisive = list(map(self._evaluate, operands)), isinstance(operator, ast.Or)
                if any(each is not _UNKNOWN and bool(each) == decisive for each in values):
                    return decisive
                return _UNKNOWN if _UNKNOWN in values else not decisive
            case ast.Compare(ast.Constant(str(name)), [ast.In() | ast.NotIn() as test], [right]):
                if _dotted(right) == "os.environ" and name not in SEARCH_PATHS:
                    return (name in self._env) == isinstance(test, ast.In)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(text))]):
                if isinstance(known := self._evaluate(left), str):
                    return (known == text) == isinstance(test, ast.Eq)
            case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(text))]):
                if isinstance(known := self._evaluate(subject), str):
                    return known.startswith(text)
            case ast.Call(callee, [ast.Constant(str(name)), *default]) if _dotted(callee) in _READS_VARIABLE:
                if name not in SEARCH_PATHS:
                    return self._env.get(name, self._evaluate(default[0]) if default else None)
            case ast.Call(callee, []):
                return self._values.get(f"{_dotted(callee)}()", _UNKNOWN)
        return self._values.get(_dotted(node), _UNKNOWN)


def parse(source: bytes) -> ast.Module:
    """Return the syntax tree of a module, which is empty if this Python cannot parse it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _callee(call: ast.Call) -> str:
    return f"{_dotted(call.func)}("


def _unconditional_calls(node: ast.AST) -> Iterator[ast.Call]:
    if not isinstance(node, _CONDITIONAL):
        for child in ast.iter_child_nodes(node):
            yield from _unconditional_calls(child)
        if isinstance(node, ast.Call):
            yield node


def _assignments(scope: ast.AST, name: str) -> Iterator[ast.expr]:
    """Yield the values that a module or a function assigns to a variable."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if node.value and name in map(_dotted, targets):
                yield node.value
        elif not isinstance(node, ast.expr | ast.FunctionDef | ast.ClassDef):
            yield from _assignments(node, name)


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)]


def _reraises(handler: ast.ExceptHandler) -> bool:
    escapes = any(isinstance(each, ast.Return) for each in ast.walk(handler))
    return isinstance(handler.body[-1], ast.Raise) and not escapes


def _runs_when_called(function: ast.FunctionDef) -> bool:
    """Return whether a call runs the body and passes its errors on. A decorator might catch them."""
    decorators = (each.func if isinstance(each, ast.Call) else each for each in function.decorator_list)
    is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(function))
    return not is_generator and all(_dotted(each).endswith("cache") for each in decorators)
