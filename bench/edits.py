"""Seeded small edits to a project: in a function, outside any, in a test, or in a data file."""

import ast
import contextlib
import os
import time
from typing import NamedTuple

KINDS = {"function": 60, "top level": 22, "test": 12, "data": 6}
_OPPOSITE = {
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
}


class Edit(NamedTuple):
    kind: str
    file: object
    line: int
    start: int
    end: int
    text: bytes

    def result(self):
        lines = self.file.read_bytes().splitlines(keepends=True)
        line = lines[self.line - 1]
        lines[self.line - 1] = line[: self.start] + self.text + line[self.end :]
        return b"".join(lines)

    @contextlib.contextmanager
    def applied(self):
        before = self.file.read_bytes()
        _save(self.file, self.result())
        try:
            yield
        finally:
            _save(self.file, before)


def _save(file, data):
    """Python takes a file of the same size and second for unchanged, and uses its old bytecode."""
    stamp = max(time.time(), file.stat().st_mtime + 1)
    file.write_bytes(data)
    os.utime(file, (stamp, stamp))


def _replacement(node):
    match node:
        case ast.Constant(bool(value)):
            return repr(not value)
        case ast.Constant(int(value)):
            return repr(value + 1)
        case ast.Constant(str(value)):
            return repr(value + "x")
        case ast.Compare(left, [op], [right]) if type(op) in _OPPOSITE:
            return f"({ast.unparse(ast.Compare(left, [_OPPOSITE[type(op)]()], [right]))})"
        case ast.BinOp(left, op, right) if type(op) in _OPPOSITE:
            return f"({ast.unparse(ast.BinOp(left, _OPPOSITE[type(op)](), right))})"
        case ast.Return(ast.Call() | ast.Name()):
            return "return None"
    return None


def _sites(node, in_function=False):
    for field, value in ast.iter_fields(node):
        inside = in_function or (field == "body" and isinstance(node, ast.FunctionDef))
        for child in value if isinstance(value, list) else [value]:
            is_prose = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
            if isinstance(child, ast.AST) and not is_prose and not isinstance(child, ast.JoinedStr):
                if (text := _replacement(child)) and child.lineno == child.end_lineno:
                    yield inside, child, text
                yield from _sites(child, inside)


def edits_in(file):
    for inside, node, text in _sites(ast.parse(file.read_bytes())):
        place = node.lineno, node.col_offset, node.end_col_offset
        yield Edit("function" if inside else "top level", file, *place, text.encode())


def possible_edits(package, tests):
    found = {kind: [] for kind in KINDS}
    for file in sorted([*package.rglob("*.py"), *tests.rglob("*.py")]):
        for edit in edits_in(file):
            kind = "test" if file.is_relative_to(tests) else edit.kind
            found[kind].append(edit._replace(kind=kind))
    for file in sorted(tests.rglob("*")):
        if file.is_file() and file.suffix not in (".py", ".pyc") and file.stat().st_size:
            found["data"].append(Edit("data", file, 1, 0, 0, b"x "))
    return found


def seeded_edits(package, tests, rng, kinds=KINDS):
    """Endless."""
    found = {
        kind: edits
        for kind, edits in possible_edits(package, tests).items()
        if edits and kind in kinds
    }
    while True:
        [kind] = rng.choices(list(found), [KINDS[kind] for kind in found])
        yield rng.choice(found[kind])
