"""Puts probes into a function's text. Its branches are those that gcov counts."""

from __future__ import annotations

from dataclasses import dataclass, field

from .syntax import Node, Unit

DECLARATIONS = """
typedef union { long long i; double d; void *p; } __maest_slot;
int __maest_hit(unsigned), __maest_branch(unsigned, int);
int __maest_ask(__maest_slot *, unsigned, __maest_slot *);
void __maest_switch(unsigned, long long, const long long *, unsigned);
void __maest_keep(void *, unsigned long);
extern unsigned char __maest_stubbed[];
"""
_LABELS = ("CASE_STMT", "DEFAULT_STMT", "LABEL_STMT")
_CONTROL = ("IF_STMT", "WHILE_STMT", "FOR_STMT", "DO_STMT", "SWITCH_STMT", "COMPOUND_STMT")
_JUMPS = ("RETURN_STMT", "BREAK_STMT", "CONTINUE_STMT", "GOTO_STMT")


@dataclass
class Goals:
    """Of one function. `blocks` and `forks` are as a `Module` has them."""

    all: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    blocks: dict[int, list[int]] = field(default_factory=dict)
    forks: dict[int, list[list[int]]] = field(default_factory=dict)


class Probes:
    """Goals are numbered through a whole program; text is inserted into one unit at a time."""

    def __init__(self) -> None:
        self.count = 0
        self._insertions: list[tuple[int, int, str]] = []

    def insert(self, offset: int, text: str, closes: bool = False) -> None:
        """Of those at one place, the ones that close come first, innermost first."""
        order = len(self._insertions) + 1
        self._insertions.append((offset, -order if closes else order, text))

    def probed(self, unit: Unit) -> bytes:
        parts, done = [DECLARATIONS.encode()], 0
        for offset, _, text in sorted(self._insertions):
            parts += [unit.text[done:offset], text.encode("latin-1")]
            done = offset
        self._insertions = []
        return b"".join([*parts, unit.text[done:]])

    def add(self, body: Node, unit: Unit) -> Goals:
        self._unit, self._goals = unit, Goals()
        self.insert(body.span[0] + 1, f"__maest_hit({(first := self._new(1)[0])});")
        self._sequence(body.children, first)
        return self._goals

    def _new(self, count: int, fork: Node | None = None) -> list[int]:
        goals = list(range(self.count, self.count + count))
        self.count += count
        self._goals.all += goals
        if fork:
            self._goals.branches += goals
            line = self._unit.place(fork.span[0])[1]
            self._goals.forks.setdefault(line, []).extend([goal] for goal in goals)
        return goals

    def _sequence(self, statements: list[Node], block: int | None) -> None:
        for statement in statements:
            if block is None and statement.kind not in (*_LABELS, "DECL_STMT"):
                self.insert(statement.span[0], f"__maest_hit({(block := self._new(1)[0])});")
            block = self._statement(statement, block)

    def _arm(self, node: Node) -> int | None:
        if node.kind == "COMPOUND_STMT":
            self._sequence(node.children, None)
            return None
        if node.kind in (*_LABELS, "DECL_STMT"):
            return self._statement(node, None)
        self.insert(node.span[0], f"if (__maest_hit({(block := self._new(1)[0])})) {{}} else ")
        return self._statement(node, block)

    def _statement(self, node: Node, block: int | None) -> int | None:
        """Gives the block that the next statement is in, if that is the same."""
        if node.kind in _LABELS:
            return self._arm(node.children[-1]) if node.children else None
        if block is not None and node.kind not in ("COMPOUND_STMT", "NULL_STMT"):
            self._goals.blocks.setdefault(block, []).append(self._unit.place(node.span[0])[1])
        if node.kind == "COMPOUND_STMT":
            self._sequence(node.children, block)
        elif node.kind in _CONTROL and not node.is_assertion:
            is_if, condition = node.kind == "IF_STMT", node.condition
            arms = (
                node.children[1:] if is_if else [node.children[0 if node.kind == "DO_STMT" else -1]]
            )
            if node.kind == "SWITCH_STMT":
                self._switch(node)
            for child in node.children:
                if child in arms:
                    self._arm(child)
                elif child is condition:
                    self._condition(child)
                else:
                    self._expression(child)
        else:
            self._expression(node)
        return None if node.kind in (*_CONTROL, *_JUMPS) else block

    def _expression(self, node: Node) -> None:
        is_constant = node.kind in (
            "CXX_UNARY_EXPR",
            "ENUM_DECL",
            "STRUCT_DECL",
            "STATIC_ASSERT",
            "ASM_STMT",
        )
        if is_constant or node.is_assertion:
            return None
        if node.kind == "VAR_DECL" and node.cursor.storage_class.name == "STATIC":
            return None
        if node.kind == "BINARY_OPERATOR" and node.operator in ("&&", "||"):
            return self._condition(node)
        for child in node.children:
            if node.kind == "CONDITIONAL_OPERATOR" and child is node.children[0]:
                self._condition(child)
            else:
                self._expression(child)
        return None

    def _condition(self, node: Node) -> None:
        inner = node.bare
        operator = inner.operator if inner.kind in ("BINARY_OPERATOR", "UNARY_OPERATOR") else ""
        if operator in ("&&", "||", "!"):
            for child in inner.children:
                self._condition(child)
        elif _varies(inner):
            self.insert(node.span[0], f"__maest_branch({self._new(2, node)[0]},!!(")
            self.insert(node.span[1], "))", closes=True)
            self._expression(inner)

    def _switch(self, node: Node) -> None:
        """A switch of its own, since one case may fall through to the next."""
        value, labels = node.children[0], list(_cases(node.children[-1]))
        first, *_, other = self._new(len(labels) + 1, node) * 2
        cases = (
            "case " + " ... ".join(part.text for part in label.children[:-1]) for label in labels
        )
        hits = "".join(
            f"{case}: __maest_hit({first + at}); break; " for at, case in enumerate(cases)
        )
        values = "".join(f"{label.children[0].text}, " for label in labels)
        self.insert(value.span[0], "__extension__({ __auto_type __maest_value = +(")
        self.insert(
            value.span[1],
            f"); switch (__maest_value) {{ {hits}default: __maest_hit({other}); }}"
            f" static const long long __maest_cases[] = {{ {values}0 }};"
            f" __maest_switch({first}, __maest_value, __maest_cases, {len(labels)});"
            " __maest_value; })",
            closes=True,
        )


def _cases(node: Node) -> list[Node]:
    inner = () if node.kind == "SWITCH_STMT" or not node.kind.endswith("_STMT") else node.children
    return [node] * (node.kind == "CASE_STMT") + [case for child in inner for case in _cases(child)]


def _varies(node: Node) -> bool:
    if node.kind == "DECL_REF_EXPR":
        return bool(node.cursor.referenced.kind.name != "ENUM_CONSTANT_DECL")
    is_fixed = node.kind == "CXX_UNARY_EXPR" or (
        node.kind == "CALL_EXPR" and node.name == "__builtin_constant_p"
    )
    return not is_fixed and any(map(_varies, node.children))
