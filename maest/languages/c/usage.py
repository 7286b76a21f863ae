"""What a function's body shows of its parameters, and of the function itself."""

from __future__ import annotations

import ast
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .syntax import COMPARISONS, Node

# With a program's own wrappers, which may reach the C library's only through a pointer.
_ALLOCATOR = re.compile(r"(\w*_)?(malloc|calloc|realloc|strn?dup)|aligned_alloc")
# What the C library does with each argument.
_LIBRARY = {
    r"(free|realloc)(_?[Ff]u?nc?)?|fclose": ["freed"],
    r"str(n?cpy|n?cat)|v?sn?printf|fgets": ["indexed written", *["indexed string"] * 20],
    r"f?printf": ["indexed string"] * 20,
    r"mem(cpy|move|set)|fread|qsort": ["indexed written", "indexed"],
    r"mem\w+|strn\w+|fwrite": ["indexed", "indexed"],
    r"str\w+|ato\w+|f?puts|sscanf": ["indexed string", "indexed string"],
    r"f?open": ["path"],
    r"[mc]alloc": ["size", "size"],
}
_SIZED_CALL = re.compile(r"mem\w+|strn\w+|v?snprintf|fgets")
# Facts that hold of an argument because they hold of the parameter that it is passed to.
_INHERITED = {"indexed", "written", "string", "terminated", "freed", "path", "size", "stored"}
_INHERITED |= {"subscript", "compared", "multiplied", "recast"}


@dataclass
class Use:
    """Of one parameter. `indices` are the texts that it is indexed by."""

    facts: set[str] = field(default_factory=set)
    indices: set[str] = field(default_factory=set)
    # The variables that it is an upper bound of, and the pointers that it is passed along with.
    bounds: set[str] = field(default_factory=set)
    measures: set[str] = field(default_factory=set)
    passes: set[tuple[str, int]] = field(default_factory=set)


class Usage:
    def __init__(self, function: Node) -> None:
        self.parameters = [child for child in function.children if child.kind == "PARM_DECL"]
        self.uses = [Use() for _ in self.parameters]
        self.body = function.children[-1]
        self.calls: dict[str, None] = {}
        self.globals: set[str] = set()
        self.numbers: dict[float, None] = {}
        self.texts: dict[str, None] = {}
        # The constants that it returns, the last one last; None for anything else.
        self.returns: list[int | None] = []
        self.decisions = 1
        self._named = {p.name: use for p, use in zip(self.parameters, self.uses, strict=True)}
        self._locals = set(self._named)
        for node in self.body.walk():
            self._note(node)

    def _note(self, node: Node) -> None:
        if node.kind == "VAR_DECL":
            self._locals.add(node.name)
        elif node.kind == "DECL_REF_EXPR":
            if use := self._named.get(node.name):
                self._note_use(node.outermost, use)
            elif node.name not in self._locals:
                self._note_name(node)
        elif node.kind.endswith("_LITERAL") and not any(
            a.is_assertion for a in _ancestors(node, 4)
        ):
            if isinstance(value := literal(node.text), str):
                self.texts[value] = None
            elif value is not None:
                self.numbers[
                    -value
                    if node.parent
                    and node.parent.kind == "UNARY_OPERATOR"
                    and node.parent.operator == "-"
                    else value
                ] = None
        elif node.kind == "RETURN_STMT" and node.children:
            value = literal(node.children[0].text.strip("() "))
            self.returns.append(value if isinstance(value, int) else None)
        self.decisions += node.kind == "CASE_STMT" or bool(node.condition)

    def _note_name(self, node: Node) -> None:
        named = node.cursor.referenced
        if named.kind.name == "FUNCTION_DECL":
            self.calls[node.name] = None
        elif named.kind.name == "ENUM_CONSTANT_DECL":
            self.numbers[named.enum_value] = None
        else:
            self.globals.add(node.name)

    def _note_use(self, node: Node, use: Use) -> None:
        if not (parent := node.parent):
            return
        facts, is_first = use.facts, parent.children[0] is node
        if re.match(r"(const )?(struct|union) ", node.cursor.type.get_canonical().spelling):
            facts.add("recast")
        operator = parent.operator if parent.kind.endswith("_OPERATOR") else ""
        other = parent.children[is_first].bare if len(parent.children) == 2 else None
        if parent.kind == "ARRAY_SUBSCRIPT_EXPR" and other:
            facts.add("indexed" if is_first else "subscript")
            if is_first:
                use.indices.add(other.text.strip("+- "))
                facts.update(["preceded"] * bool(re.fullmatch(r"- ?\d+", other.text)))
                _note_element(parent, use)
        elif parent.kind == "UNARY_OPERATOR" and operator == "*":
            _note_element(parent, use)
        elif operator in ("++", "--", "+", "-", "+=", "-="):
            facts.add("indexed")
            self._note_use(parent.outermost, use)
        elif operator in ("!", "&&", "||") or parent.condition is node:
            _note_null_check(parent, use)
        elif operator in COMPARISONS and other:
            facts.add("compared")
            if other.text.endswith(("0", "0)")):
                _note_null_check(parent, use)
            use.bounds.add(other.text)
        elif operator == "*":
            facts.add("multiplied")
        elif parent.kind == "VAR_DECL":
            self._alias(parent, use)
        elif operator == "=" and other and is_first:
            facts.update(["replaced"] * (other.kind == "CALL_EXPR"))
        elif operator == "=" and other:
            if other.kind == "DECL_REF_EXPR" and other.name in self._locals:
                self._alias(other, use)
            else:
                facts.add("stored")
        elif parent.kind == "CALL_EXPR" and not is_first:
            use.passes.add((parent.name, parent.children.index(node) - 1))
            if _SIZED_CALL.fullmatch(parent.name):
                is_output = "printf" in parent.name
                use.measures.update(
                    c.bare.text for c in parent.children[1 : 2 if is_output else None]
                )
        elif parent.kind == "MEMBER_REF_EXPR":
            _note_element(parent, use)
        elif parent.kind == "SWITCH_STMT":
            facts.add("compared")

    def _alias(self, variable: Node, use: Use) -> None:
        if "*" in variable.cursor.type.get_canonical().spelling:
            self._named.setdefault(variable.name, use)


def _ancestors(node: Node, most: int) -> list[Node]:
    return [node.parent, *_ancestors(node.parent, most - 1)] if node.parent and most else []


def _is_asserted(node: Node) -> bool:
    return any(a.is_assertion or a.kind == "CXX_UNARY_EXPR" for a in (node, *_ancestors(node, 8)))


def _note_null_check(test: Node, use: Use) -> None:
    """After `p = grown(p)`, a test of `p` is about that call and not about the argument."""
    use.facts.add("compared")
    if _is_asserted(test):
        use.facts.add("asserted")
    elif "replaced" not in use.facts:
        use.facts.add("nullable")


def _note_element(element: Node, use: Use) -> None:
    if parent := (outer := element.outermost).parent:
        operator = parent.operator if parent.kind.endswith("_OPERATOR") else ""
        is_stored = operator.endswith("=") and operator not in COMPARISONS
        if (is_stored or operator in ("++", "--")) and parent.children[0] is outer:
            use.facts.add("written")
        elif (
            operator in ("!", "&&", "||")
            or parent.condition is outer
            or (operator in ("==", "!=") and any(c.text in ("0", r"'\0'") for c in parent.children))
        ):
            use.facts.add("terminated")


def literal(text: str) -> Any:
    """A number, a character's code or a string's bytes as Latin-1; None for anything else."""
    with contextlib.suppress(SyntaxError, ValueError, TypeError):
        if text[-1:] in "'\"":
            value = ast.literal_eval(re.sub(r"\\(?![\\'\"0-7abfnrtvx])", "", text))
            return (
                ord(value) if text[-1] == "'" else value[:100].encode("latin-1").decode("latin-1")
            )
        if re.fullmatch(r"-?(0x[\da-f]+|\d+)[ul]*", text, re.IGNORECASE):
            digits = text.rstrip("uUlL")
            return int(digits, 8 if re.match(r"-?0\d", digits) else 0)
        return float(text.rstrip("fFlL")) if text[-1:].isdigit() or "." in text else None
    return None


def spread(usages: Mapping[str, Usage]) -> None:
    """Gives each parameter the facts of those that it is passed to."""
    callers: dict[tuple[str, int], list[tuple[str, int]]] = defaultdict(list)
    for name, usage in usages.items():
        for at, use in enumerate(usage.uses):
            for callee, place in use.passes:
                callers[callee, place].append((name, at))
                if callee not in usages:
                    known = next((f for n, f in _LIBRARY.items() if re.fullmatch(n, callee)), None)
                    use.facts.update(
                        ["stored"] if known is None else "".join(known[place : place + 1]).split()
                    )
    waiting = [(name, at) for name, usage in usages.items() for at in range(len(usage.uses))]
    for callee, place in waiting:
        for name, at in callers[callee, place]:
            if new := (usages[callee].uses[place].facts & _INHERITED) - usages[name].uses[at].facts:
                usages[name].uses[at].facts |= new
                waiting.append((name, at))


def allocates(names: Iterable[str]) -> bool:
    return any(map(_ALLOCATOR.fullmatch, names))


def reached(start: str, usages: Mapping[str, Usage]) -> set[str]:
    """The function, and all that it may call."""
    found, waiting = {start}, [start]
    while waiting:
        calls = usages[name].calls.keys() if (name := waiting.pop()) in usages else set[str]()
        waiting += (new := calls - found)
        found |= new
    return found
