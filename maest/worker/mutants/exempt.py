"""The parts of a module that no test is expected to hold to: types, prose, logging and such."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...core.flow import Function

_LOGGER = re.compile(r"(.*[._])?(log|logger|logging|getlogger|get_logger)", re.IGNORECASE)
_LEVELS = re.compile(r"debug|info|warn(ing)?|error|exception|critical|fatal|log|trace|success")
_TYPING = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypeAliasType", "getLogger"}
_GENERICS = re.compile(
    r"Literal|Annotated|Optional|Union|Callable|Generic|Protocol|list|dict|tuple|set|type"
)
_METADATA = re.compile(
    r"__(all|slots|doc|version|author|maintainer|license|copyright|description|url|email)\w*__"
)
_WORDING = ("warn", "deprecated", "add_note")
# Code that runs on import needs the whole suite for each survivor, and a table's rows are alike.
_LONGEST_TABLE = 10


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return _name(node.func)
    return getattr(node, "attr", "") or getattr(node, "id", "")


def _is_logging(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value) | ast.Await(value):
            return _is_logging(value)
        case ast.Call(ast.Attribute(owner, method)) if _LOGGER.fullmatch(_name(owner)):
            return bool(_LEVELS.fullmatch(method)) or _name(owner) == "logging"
    return False


def _is_type(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _is_type(left) or _is_type(right)
        case ast.Subscript(value):
            return bool(_GENERICS.fullmatch(_name(value)))
        case ast.Name("str" | "int" | "float" | "bytes") | ast.Constant(None):
            return True
    return False


def is_exempt(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.JoinedStr():
            return True
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if _METADATA.match(name):
            return True
        case ast.AnnAssign(_, annotation):
            return _name(annotation) == "TypeAlias"
        case ast.Compare(ast.Subscript(left) | left) if _name(left) == "version_info":
            return True
        case ast.Call():
            return _name(node) in _TYPING or _is_logging(node)
        case ast.If(_, body, []):
            return all(map(_is_logging, body))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return "overload" in map(_name, node.decorator_list)
    is_type = isinstance(node, ast.BinOp | ast.Subscript) and _is_type(node)
    return is_type or _is_logging(node) or type(node).__name__ in ("TypeAlias", "TemplateStr")


def _is_message(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(left, ast.Mod() | ast.Add()) | ast.Call(ast.Attribute(left, "format")):
            return _is_message(left)
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def exempt_within(node: ast.AST, is_in_function: bool) -> Iterator[ast.AST | None]:
    """Those that are so for the place that they have in this node."""
    yield from (getattr(node, field, None) for field in ("annotation", "returns", "msg"))
    yield from getattr(node, "type_params", ())
    match node:
        case ast.If(test) if _name(test) == "TYPE_CHECKING" or "'__main__'" in _text(test):
            yield from (test, *node.body)
        case ast.Call(_, [first, *_]) if _name(node) == "cast":
            yield first
        case ast.Call(_, args, keywords) if _name(node) in _WORDING:
            yield from (*args, *keywords)
        case ast.Call(_, _, keywords):
            yield from (k for k in keywords if k.arg in ("help", "doc", "description"))
        case ast.Raise(ast.Call(_, args)):
            yield from filter(_is_message, args)
        case ast.Dict(keys, values) if not is_in_function and len(keys) > _LONGEST_TABLE:
            yield from (*keys[1:-1], *values[1:-1])
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            yield from items[1:-1] if not is_in_function and len(items) > _LONGEST_TABLE else ()
    if isinstance(node, Function):
        yield from _messages_kept_for_raising(node)


def _text(test: ast.expr) -> str:
    return ast.unparse(test) if isinstance(test, ast.Compare) else ""


def _messages_kept_for_raising(function: Function) -> Iterator[ast.AST]:
    nodes = list(ast.walk(function))
    calls = [n.exc for n in nodes if isinstance(n, ast.Raise)]
    calls += [n for n in nodes if isinstance(n, ast.Call) and _name(n) in _WORDING]
    raised = {_name(arg) for call in calls if isinstance(call, ast.Call) for arg in call.args[:1]}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if name in raised and _is_message(value):
                yield node
