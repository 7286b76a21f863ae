"""Splits a module into its function bodies and the rest, and puts a probe in each body.

A body matters to the tests that ran it. The rest (constants, signatures, decorators, docstrings,
class attributes) takes effect on import, and can be read without running anything.
"""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.flow import Function

SEEN = "__maest_seen__"
# These compile a function from its bytecode, and would refuse a probe.
COMPILERS = re.compile(rb"\b(numba|torch\.(jit|compile)|triton|taichi)\b")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
WORD = re.compile(rb"[\w\x80-\xff]+")


class Outline(NamedTuple):
    # By qualified name; "" is everything outside the bodies.
    digests: dict[str, str]
    # The words of each body, which tell what shared state it may read.
    words: dict[str, bytes]
    imports: list[str]
    # Whether importing it does more than define names.
    has_effects: bool


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def statements(node: ast.AST) -> Iterator[ast.AST]:
    for block in _BLOCKS:
        yield from getattr(node, block, ())


def _functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Outer ones first. Nested functions are their own, as they often outlive the call."""
    for child in statements(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        is_scope = isinstance(child, Function | ast.ClassDef)
        yield from _functions(
            child, f"{prefix}{getattr(child, 'name', '')}." if is_scope else prefix
        )


def first_line(node: Any) -> int:
    return min(int(part.lineno) for part in [node, *getattr(node, "decorator_list", ())])


def _after_docstring(node: Function) -> int:
    return int(ast.get_docstring(node, clean=False) is not None)


def outline_of(tree: ast.Module, source: bytes) -> Outline:
    lines = source.splitlines()
    owners = [""] * len(lines)
    parts: dict[str, list[bytes]] = {"": []}
    for name, node in [] if COMPILERS.search(source) else _functions(tree):
        parts.setdefault(name, [])
        body = node.body[_after_docstring(node) :]
        # A body that starts on the line of its `def` stays with it.
        if body and not lines[body[0].lineno - 1][: body[0].col_offset].strip():
            start, end = first_line(body[0]) - 1, node.end_lineno or 0
            # Whether it is a generator shows without running it.
            kind = b"generator" if b"yield" in b"".join(lines[start:end]) else b"function"
            parts[owners[start]].append(kind)
            owners[start:end] = [name] * (end - start)
    within = _lines_within_statements(tree)
    for number, (line, owner) in enumerate(zip(lines, owners, strict=True), 1):
        if number in within or line.lstrip()[:1] not in (b"", b"#") or number <= 2:
            parts[owner].append(line)

    texts = {name: b"\n".join(part) for name, part in parts.items()}
    words = {name: b" ".join(set(WORD.findall(text))) for name, text in texts.items() if name}
    imports = re.findall(rb"^\s*(?:from|import) (?:[^\n(]*\([^)]*|.*)", source, re.MULTILINE)
    return Outline(
        {name: digest(text) for name, text in texts.items()},
        words,
        sorted({word.decode(errors="replace") for word in WORD.findall(b" ".join(imports))}),
        any(map(_has_effect, tree.body)),
    )


def _lines_within_statements(node: ast.AST) -> set[int]:
    """There, a blank line or one that starts with `#` may be part of a string."""
    lines: set[int] = set()
    for child in statements(node):
        if not (body := getattr(child, "body", None)):
            lines.update(range(first_line(child), getattr(child, "end_lineno", 0) + 1))
        else:
            header = child.pattern if isinstance(child, ast.match_case) else child
            lines.update(range(first_line(header), first_line(body[0])))
            lines |= _lines_within_statements(child)
    return lines


def _has_effect(node: ast.AST) -> bool:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"))) | ast.Expr(ast.Constant()):
            return False
        case ast.If() | ast.Try() | ast.ExceptHandler():
            return any(map(_has_effect, statements(node)))
        case ast.Assign(targets):
            return not all(isinstance(target, ast.Name) for target in targets)
        case ast.AnnAssign(target):
            return not isinstance(target, ast.Name)
    return not isinstance(node, Function | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Pass)


def add_probes(tree: ast.Module, source: bytes, prefix: str) -> None:
    """Each probe shares a line with the body's first statement, so coverage sees no difference."""
    for name, node in [] if COMPILERS.search(source) else list(_functions(tree)):
        position = _after_docstring(node)
        line = first_line(node.body[min(position, len(node.body) - 1)])
        key = ast.Subscript(ast.Name(SEEN, ast.Load()), ast.Constant(prefix + name), ast.Store())
        # The name is missing where a function is sent by value to another process.
        excuse = ast.ExceptHandler(ast.Name("NameError", ast.Load()), None, [ast.Pass()])
        probe = ast.Try([ast.Assign([key], ast.Constant(None))], [excuse], [], [])
        for part in ast.walk(probe):
            vars(part).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        node.body.insert(position, probe)
