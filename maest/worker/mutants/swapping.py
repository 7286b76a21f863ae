"""Puts a mutant into functions that already exist, whatever has wrapped or stored them."""

from __future__ import annotations
import __future__

import ast
import contextlib
import gc
import re
import types
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from ...core.flow import Function
from ...core.mutants import Mutant, Span, encloses, lines_of
from ..tracing.outline import first_line, statements
from .blocks import Block, add_probes, innermost
from .operators import span_of

# The probe of a mutant's own block.
MUTATED = -1
_SUSPENDED = {
    types.GeneratorType: "gi_code",
    types.CoroutineType: "cr_code",
    types.AsyncGeneratorType: "ag_code",
}


class Definition(NamedTuple):
    """`classes` are those that its outermost function, in the lines `piece`, is defined in."""

    name: str
    line: int
    body: Span
    # Its literal defaults, each with its position or its keyword.
    defaults: dict[Span, int | str]
    classes: tuple[str, ...]
    piece: tuple[int, int]


class Swap(NamedTuple):
    """Each function's attribute, with its mutated value; and the module's code, to import."""

    changes: list[tuple[types.FunctionType, str, Any]]
    module: types.CodeType

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        before = [(function, name, getattr(function, name)) for function, name, _ in self.changes]
        for change in self.changes:
            setattr(*change)
        try:
            yield
        finally:
            for change in before:
                setattr(*change)


class Living:
    """The functions of these files that exist now, by their code."""

    def __init__(self, files: Collection[str]) -> None:
        self.functions: dict[int, list[types.FunctionType]] = defaultdict(list)
        self.suspended: set[int] = set()
        gc.unfreeze()
        for thing in gc.get_objects():
            if type(thing) is types.FunctionType and thing.__code__.co_filename in files:
                self.functions[id(thing.__code__)].append(thing)
            elif attribute := _SUSPENDED.get(type(thing)):
                self.suspended.add(id(getattr(thing, attribute)))

    def replace(self, old: types.CodeType, new: types.CodeType) -> list[types.FunctionType]:
        self.functions[id(new)] = functions = self.functions.pop(id(old), [])
        for function in functions:
            function.__code__ = new
        if id(old) in self.suspended:
            self.suspended.add(id(new))
        return functions


class Swapper:
    def __init__(self, source: str, tree: ast.Module) -> None:
        self.lines = lines_of(source)
        self.definitions = list(_definitions(tree, (), None))

    def around(self, mutant: Mutant) -> Definition | None:
        """The innermost function whose body has it."""
        return next((d for d in self.definitions[::-1] if encloses(d.body, mutant.span)), None)

    def with_default(self, mutant: Mutant) -> Definition | None:
        return next((d for d in self.definitions if mutant.span in d.defaults), None)

    def users(self, mutant: Mutant) -> list[Definition]:
        """Of one outside any function: those of its class, and those that use its name."""
        above = (
            re.match(rb"\s*(\w+)(?::| =)", line) for line in self.lines[mutant.span[0] - 1 :: -1]
        )
        name, owner = next(filter(None, above), None), mutant.scope.rpartition(".")[2]
        words = [name[1]] if name else []
        mention = re.compile(rb"\b(%s)\b" % b"|".join([*words, owner.encode() or b"\0"]))
        return [
            found
            for found in self.definitions
            if owner in (found.name, *found.classes)
            or mention.search(b"".join(self.lines[found.line - 1 : found.body[2]]))
        ]

    def swap(
        self, mutant: Mutant, module: types.CodeType, living: Living, is_probed: bool = False
    ) -> Swap | None:
        """None if only a new import would do."""
        inner = self.around(mutant)
        definition = inner or self.with_default(mutant)
        if not definition or not (chain := _chain(module, definition)):
            return None
        if not inner:
            place, value = definition.defaults[mutant.span], ast.literal_eval(mutant.replacement)
            found = [_with_default(f, place, value) for f in living.functions[id(chain[-1])]]
            return Swap(found, module) if found else None
        new = self._compiled(mutant, definition, chain[-1], is_probed)
        if not new or not living.suspended.isdisjoint(map(id, chain)):
            return None
        changes: list[tuple[types.FunctionType, str, Any]] = []
        for outer, old in zip(chain[-2::-1], chain[::-1], strict=False):
            changes += [(function, "__code__", new) for function in living.functions[id(old)]]
            new = outer.replace(co_consts=tuple(new if c is old else c for c in outer.co_consts))
        return Swap(changes, new)

    def _compiled(
        self, mutant: Mutant, definition: Definition, old: types.CodeType, is_probed: bool
    ) -> types.CodeType | None:
        """Only its outermost function is compiled, on the lines where it stands."""
        lines, (first, last) = mutant.patched(self.lines), definition.piece
        piece = b"".join(lines[first - 1 : last + len(lines) - len(self.lines)])
        head = b"\n" * (first - 2) + b"if 1:\n" if piece[:1].isspace() else b"\n" * (first - 1)
        try:
            body: list[ast.stmt] = [_first(ast.parse(head + piece), lambda _: True)]
            function = _first(body[0], lambda found: first_line(found) == definition.line)
            if is_probed:
                _probe_mutant(function, mutant)
            # A closure has its cells already, whether or not the mutant still uses them.
            function.body += ast.parse(f"if 0: [{', '.join(old.co_freevars)}]").body
            for name in reversed(definition.classes):
                owner: Any = ast.parse(f"class {name}: pass").body[0]
                owner.body, body = body, [owner]
            flags = old.co_flags & __future__.annotations.compiler_flag
            code = compile(ast.Module(body, []), old.co_filename, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            return None
        chain = _chain(code, definition)
        return chain[-1] if chain and chain[-1].co_freevars == old.co_freevars else None


def _first(tree: ast.AST, fits: Callable[[Function], bool]) -> Function:
    return next(node for node in ast.walk(tree) if isinstance(node, Function) and fits(node))


def _probe_mutant(function: Function, mutant: Mutant) -> None:
    blocks: list[Block] = []
    add_probes(function.body, blocks.append, function=function.name)
    line, start = mutant.span[:2]
    *before, last = mutant.replacement.encode().split(b"\n")
    span = line, start, line + len(before), len(last) + (0 if before else start)
    # A statement that has lost its first word begins after the mutant.
    whole = function.lineno, 0, 1 << 30, 0
    spans = {at: block.span for at, block in enumerate(blocks)} | {0: whole}
    numbers = iter([MUTATED if at == innermost(spans, span) else None for at in spans])
    add_probes(function.body, lambda _: next(numbers), function=function.name)


def _with_default(
    function: types.FunctionType, place: int | str, value: Any
) -> tuple[types.FunctionType, str, Any]:
    if isinstance(place, str):
        named = {n: value if n == place else v for n, v in (function.__kwdefaults__ or {}).items()}
        return function, "__kwdefaults__", named
    listed = enumerate(function.__defaults__ or ())
    return function, "__defaults__", tuple(value if at == place else v for at, v in listed)


def _chain(code: types.CodeType, definition: Definition) -> list[types.CodeType]:
    """From this code down to the function's own."""
    if (code.co_name, code.co_firstlineno) == (definition.name, definition.line):
        return [code]
    for inner in code.co_consts:
        is_before = isinstance(inner, types.CodeType) and inner.co_firstlineno <= definition.line
        if is_before and (rest := _chain(inner, definition)):
            return [code, *rest]
    return []


def _definitions(
    node: ast.AST, classes: tuple[str, ...], piece: tuple[int, int] | None
) -> Iterator[Definition]:
    for child in statements(node):
        if isinstance(child, Function):
            stated, own = child.args, piece or (first_line(child), span_of(child)[2])
            keywords = zip((a.arg for a in stated.kwonlyargs), stated.kw_defaults, strict=True)
            given: list[tuple[int | str, Any]] = [*enumerate(stated.defaults), *keywords]
            defaults = {span_of(v): place for place, v in given if isinstance(v, ast.Constant)}
            body = first_line(child.body[0]), child.body[0].col_offset, *span_of(child)[2:]
            yield Definition(child.name, first_line(child), body, defaults, classes, own)
            yield from _definitions(child, classes, own)
        elif isinstance(child, ast.ClassDef) and not piece:
            yield from _definitions(child, (*classes, child.name), None)
        else:
            yield from _definitions(child, classes, piece)
