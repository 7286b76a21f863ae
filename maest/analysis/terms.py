"""Python expressions as z3 terms. What z3 has no theory for becomes an unknown of its own."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import z3

from ..core.flow import COMPARISONS

_LINEAR: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_MAKERS = {"int": z3.Int, "float": z3.Real, "bool": z3.Bool, "str": z3.String}
_NEVER_NONE = ast.BinOp, ast.UnaryOp, ast.JoinedStr, ast.List, ast.Tuple, ast.Dict, ast.Set
_HIGHEST_POWER, _WIDEST_SHIFT = 4, 64


class _Unknown(Exception):
    pass


def meaning_of(node: ast.expr) -> ast.expr:
    """A call or a constant's name reads as written, and is solved as what it stands for."""
    return getattr(node, "meaning", node)


class Terms:
    """`types` are those of the annotated parameters.

    For a proof, any other number may be a real one, and arithmetic on those is not trusted.
    """

    def __init__(self, types: Mapping[str, str], for_proof: bool) -> None:
        self._types = types
        self._for_proof = for_proof
        # By source text.
        self.unknowns: dict[str, dict[str, Any]] = {}
        self.facts: list[Any] = []

    def _unknown(self, node: ast.expr, kind: str) -> Any:
        text = ast.unparse(node)
        # The same text means another value after something may have changed it.
        moments = "".join(f"@{n.moment}" for n in ast.walk(node) if hasattr(n, "moment"))
        known, key = self.unknowns.setdefault(text, {}), kind + moments
        if key not in known:
            known[key] = _MAKERS[kind](f"{text}{moments}:{kind}")
            subject = text.removesuffix(" is None")
            both = [self.unknowns.get(t, {}).get(key) for t in (subject, f"{subject} is None")]
            if kind == "bool" and not self._for_proof and all(term is not None for term in both):
                self.facts.append(z3.Not(z3.And(*both)))
        return known[key]

    def truth(self, node: ast.expr) -> Any:
        node = meaning_of(node)
        match node:
            case ast.Constant(value):
                return z3.BoolVal(bool(value))
            case ast.BoolOp(joiner, values):
                return (z3.And if isinstance(joiner, ast.And) else z3.Or)(*map(self.truth, values))
            case ast.UnaryOp(ast.Not(), operand):
                return z3.Not(self.truth(operand))
            case ast.IfExp(test, body, otherwise):
                return z3.If(self.truth(test), self.truth(body), self.truth(otherwise))
            case ast.Compare(left, kinds, rights):
                pairs = zip([left, *rights], kinds, rights, strict=False)
                return z3.And(*(self._compared(*pair) for pair in pairs))
            case ast.Name(name) if self._types.get(name) == "list":
                return self.value(ast.Call(ast.Name("len"), [node], []), "int") > 0
        kind = self._kind(node)
        if kind in ("int", "float", "str"):
            return self.value(node, kind) != ("" if kind == "str" else 0)
        match node:
            case ast.Call(ast.Attribute(text, "startswith" | "endswith" as end), [part]) if (
                self._kind(part) == "str"
            ):
                test = z3.PrefixOf if end == "startswith" else z3.SuffixOf
                return test(self.value(part, "str"), self.value(text, "str"))
        return self._unknown(node, "bool")

    def _compared(self, left: ast.expr, kind: ast.cmpop, right: ast.expr) -> Any:
        if isinstance(kind, ast.NotIn | ast.IsNot):
            positive = ast.In() if isinstance(kind, ast.NotIn) else ast.Is()
            return z3.Not(self._compared(left, positive, right))
        one, other = meaning_of(left), meaning_of(right)
        kinds = {self._kind(one), self._kind(other)} - {""}
        if isinstance(kind, ast.Is):
            if isinstance(one, ast.Constant) and isinstance(other, ast.Constant):
                return z3.BoolVal(one.value is other.value)
            is_none = isinstance(other, ast.Constant) and other.value is None
            if is_none and isinstance(one, _NEVER_NONE) and not self._for_proof:
                return z3.BoolVal(False)
        elif isinstance(kind, ast.In):
            if isinstance(other, ast.Tuple | ast.List | ast.Set) and not hasattr(other, "moment"):
                return z3.Or(*(self._compared(one, ast.Eq(), item) for item in other.elts))
            if self._kind(other) == "str":
                return z3.Contains(self.value(other, "str"), self.value(one, "str"))
        elif kinds == {"str"}:
            return COMPARISONS[type(kind)](self.value(one, "str"), self.value(other, "str"))
        # `x != x` is how NaN is found.
        elif kinds <= {"int", "float", "bool"} and (
            kinds == {"int"} or ast.dump(one) != ast.dump(other)
        ):
            number = "float" if self._for_proof or "float" in kinds else "int"
            return COMPARISONS[type(kind)](self.value(one, number), self.value(other, number))
        return self._unknown(ast.Compare(left, [kind], [right]), "bool")

    def _kind(self, node: ast.expr) -> str:
        """Empty where the type is not evident."""
        match meaning_of(node):
            case ast.Constant(value):
                return type(value).__name__
            case ast.Name(name):
                return self._types.get(name, "")
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return "bool"
            case ast.Call(ast.Name("len" | "ord" | "int")):
                return "int"
            case ast.UnaryOp(_, operand) | ast.Call(ast.Name("abs"), [operand]):
                return self._kind(operand)
            case ast.Subscript(text) if self._kind(text) == "str":
                return "str"
            case ast.BinOp(_, ast.Div()):
                return "float"
            case (
                ast.BinOp(one, _, other)
                | ast.IfExp(_, one, other)
                | ast.Call(ast.Name("min" | "max"), [one, other])
            ):
                kinds = {self._kind(one), self._kind(other)}
                kinds -= set() if self._for_proof else {""}
                return kinds.pop() if len(kinds) == 1 else "float" * (kinds == {"int", "float"})
        return ""

    def value(self, node: ast.expr, wanted: str) -> Any:
        node = meaning_of(node)
        kind = self._kind(node)
        if kind == "bool" and wanted != "str":
            return z3.If(self.truth(node), 1, 0)
        kind = kind if kind in ("int", "float") and wanted != "str" else wanted
        try:
            return self._value(node, kind)
        except (_Unknown, z3.Z3Exception):
            return self._unknown(node, kind)

    def _value(self, node: ast.expr, kind: str) -> Any:
        match node:
            case ast.Constant(str(text)) if kind == "str":
                return z3.StringVal(text)
            case ast.Constant(int(number)) if kind != "str":
                return z3.IntVal(number)
            case ast.Constant(float(number)) if kind != "str" and math.isfinite(number):
                return z3.RealVal(number)
            case ast.IfExp(test, body, otherwise):
                return z3.If(self.truth(test), self.value(body, kind), self.value(otherwise, kind))
            case ast.BinOp(left, ast.Add(), right) if kind == "str":
                return z3.Concat(self.value(left, kind), self.value(right, kind))
            case ast.Subscript(text, ast.Constant(int(index))) if (
                self._kind(text) == "str" and index >= 0
            ):
                return z3.SubString(self.value(text, "str"), index, 1)
            case _ if kind == "str":
                raise _Unknown
            case ast.UnaryOp(ast.USub(), operand):
                return -self.value(operand, kind)
            case ast.BinOp() if kind == "int" or not self._for_proof:
                return self._arithmetic(node, kind)
            case ast.Call(ast.Name(name), args, []):
                return self._builtin(node, name, args, kind)
        raise _Unknown

    def _arithmetic(self, node: ast.BinOp, kind: str) -> Any:
        left, right = self.value(node.left, kind), self.value(node.right, kind)
        written = getattr(meaning_of(node.right), "value", None)
        constant = written if type(written) is int else -1
        small = constant if 0 <= constant <= _WIDEST_SHIFT else None
        if type(node.op) in _LINEAR:
            return _LINEAR[type(node.op)](left, right)
        if isinstance(node.op, ast.Div):
            return left * z3.RealVal(1) / right
        if isinstance(node.op, ast.Pow) and small and small <= _HIGHEST_POWER:
            return z3.Product(*[left] * small)
        if not (z3.is_int(left) and z3.is_int(right)):
            raise _Unknown
        # z3's division rounds down only for a positive divisor.
        quotient = z3.If(right > 0, left / right, -left / -right)
        match node.op:
            case ast.FloorDiv():
                return quotient
            case ast.Mod():
                return left % right if constant > 0 else left - right * quotient
            case ast.LShift() if small is not None:
                return left * 2**small
            case ast.RShift() if small is not None:
                return left / 2**small
            case ast.BitAnd() if 0 < constant < 2**_WIDEST_SHIFT:
                bits = (2**bit for bit in range(constant.bit_length()) if constant >> bit & 1)
                return z3.Sum([left / bit % 2 * bit for bit in bits])
        raise _Unknown

    def _builtin(self, node: ast.Call, name: str, args: list[ast.expr], kind: str) -> Any:
        match name, args:
            case "len", [text] if self._kind(text) == "str":
                return z3.Length(self.value(text, "str"))
            case "len", [items]:
                self.facts.append((length := self._unknown(node, "int")) >= 0)
                if not self._for_proof:
                    self.facts.append((length > 0) == self._unknown(items, "bool"))
                return length
            case "ord", [text]:
                return z3.StrToCode(self.value(text, "str"))
            case "abs", [number]:
                return z3.Abs(self.value(number, kind))
            case (("min" | "max"), [first, second]):
                one, other = self.value(first, kind), self.value(second, kind)
                return z3.If(one <= other if name == "min" else one >= other, one, other)
        raise _Unknown
