"""Values that the source mentions, which its conditions are likely to be about."""

from __future__ import annotations

import ast
import enum
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...core.cases import is_name

_ITEMS = 40
_LONGEST_TEXT = 200
# Words that a docstring sets off, such as `fast` or "utf-8", are usually values to pass.
_QUOTED = re.compile(r"""(?<![\w`'"])[`'"]+([^\s`'"]{1,20})[`'"]""")


@dataclass
class Constants:
    numbers: list[int | float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    code_points: list[int] = field(default_factory=list)

    @classmethod
    def merged(cls, pools: Iterable[Constants]) -> Constants:
        whole = cls()
        for pool in pools:
            for name, values in vars(pool).items():
                getattr(whole, name).extend(values)
        return cls(**{name: list(dict.fromkeys(values)) for name, values in vars(whole).items()})

    @classmethod
    def found_in(cls, trees: Iterable[ast.AST], names: dict[str, Any]) -> Constants:
        """`names` gives the values of the globals and class attributes that the code reads."""
        pool = cls()
        seen: set[str] = set()
        mentioned: set[str] = set()
        for tree in trees:
            skipped: set[ast.AST] = set()
            for node in ast.walk(tree):
                pool._note_roles(node, skipped)
                name = node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
                mentioned.add(name)
                if isinstance(node, ast.Constant) and node not in skipped:
                    pool._add(node.value)
                elif name in names and name not in seen and not name.endswith("__"):
                    seen.add(name)
                    pool._add(names[name])
                    pool._add_foreign(names[name], names)
                elif (
                    isinstance(node, ast.Attribute)
                    and isinstance(module := names.get(getattr(node.value, "id", "")), ModuleType)
                    and _is_akin(module.__name__, names)
                ):
                    pool._add(vars(module).get(name))
                    pool._add_foreign(vars(module).get(name), names)
        if "ord" in mentioned:
            pool.code_points = [n for n in pool.numbers if type(n) is int and 8 < n < 0x110000]
        return cls.merged([pool])

    @classmethod
    def of_functions(cls, functions: Iterable[Any]) -> Constants:
        """For those whose source is not at hand."""
        pool = cls()
        for function in functions:
            pool._add_code(function)
        return cls.merged([pool])

    def _add_code(self, function: Any) -> None:
        codes = list(filter(None, [getattr(function, "__code__", None)]))
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            for value in (*code.co_consts, *map(function.__globals__.get, code.co_names)):
                if value is not function.__doc__ and not (
                    type(value) is str and value.count(" ") > 2
                ):
                    self._add(value)

    def _add_foreign(self, function: Any, names: dict[str, Any]) -> None:
        """What a function of another module of the package mentions."""
        if (
            type(function) is FunctionType
            and function.__module__ != names.get("__name__")
            and _is_akin(function.__module__ or "", names)
        ):
            self._add_code(function)

    def _note_roles(self, node: ast.AST, skipped: set[ast.AST]) -> None:
        match node:
            case ast.Expr(ast.Constant(str(docstring)) as constant):
                skipped.add(constant)
                self.texts += _QUOTED.findall(docstring.partition(">>>")[0])
                self.prose.append(docstring[: 4 * _LONGEST_TEXT])
            case ast.Raise():
                skipped.update(ast.walk(node))
            case ast.Call(ast.Attribute(ast.Name("re")), [ast.Constant(str(pattern)), *_]):
                self.patterns.append(pattern)
            case (
                ast.Call(ast.Attribute(_, "get" | "pop" | "setdefault"), [ast.Constant(key), *_])
                | ast.Subscript(_, ast.Constant(key))
                | ast.Compare(ast.Constant(key), [ast.In() | ast.NotIn()])
            ) if isinstance(key, str) and is_name(key):
                self.keys.append(key)

    def _add(self, value: Any, depth: int = 0) -> None:
        cls = type(value)
        if (cls is int and value.bit_length() < 400) or (cls is float and math.isfinite(value)):
            self.numbers.append(value)
        elif cls in (str, bytes) and len(value) <= _LONGEST_TEXT:
            self.texts.append(value if cls is str else value.decode("latin-1"))
        elif cls is re.Pattern:
            pattern = (
                value.pattern if isinstance(value.pattern, str) else value.pattern.decode("latin-1")
            )
            self.patterns.append(("(?x)" if value.flags & re.VERBOSE else "") + pattern)
        elif depth < 3:
            for part in islice(_parts(value), _ITEMS):
                self._add(part, depth + 1)


def _is_akin(module: str, names: dict[str, Any]) -> bool:
    return module.partition(".")[0] == str(names.get("__name__")).partition(".")[0]


def _parts(value: Any) -> Iterable[Any]:
    if issubclass(type(value), enum.EnumMeta):
        return [part for m in value for part in (m.name, m.name.lower(), m.value)]
    if type(value) is dict:
        return [part for pair in islice(value.items(), _ITEMS) for part in pair]
    if type(value) in (set, frozenset):
        return sorted((item for item in value if type(item) in (str, int)), key=str)
    # A subclass may compute its items.
    base: Any = next((cls for cls in (list, tuple) if issubclass(type(value), cls)), None)
    return base.__iter__(value) if base else ()
