"""Reads what a callable takes and promises to return."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import sys
import types
from typing import Any

from . import usage
from .documented import documented_shapes
from .operations import Parameter, Signature
from .proxies import held_by, is_lazy, without_lazy
from .shapes import ANY, CALLABLE, NONE, Shape, shape_of, union
from .units import Source, Unit

_Kind = inspect.Parameter
_USES_FILES = re.compile(
    r"open\(|\.read_(text|bytes|csv)\(|exists\(|is_?(file|dir)\(|(list|iter|scan)dir\(|glob\(|os\.walk"
)


class Signatures:
    def __init__(self, sources: list[Source], classes: list[tuple[type, set[str]]]) -> None:
        self._sources = {source.module: source for source in sources}
        self._guesser = usage.Guesser(classes)
        self._names: dict[str, dict[str, Any]] = {}
        self._module_uses: dict[str, usage.Uses] = {}
        self._unit_uses: dict[Unit, usage.Uses] = {}

    def names(self, module: str) -> dict[str, Any]:
        """A module's globals, and what it imports for type checkers only or inside functions."""
        if module not in self._names:
            names = dict(held_by(sys.modules.get(module)))
            source = self._sources.get(module)
            for statement in _deferred_imports(source.tree) if source else []:
                added: dict[str, Any] = {}
                with contextlib.suppress(Exception):
                    exec(compile(ast.Module([statement], []), "<imports>", "exec"), names, added)
                names = added | names
            self._names[module] = without_lazy(names)
        return self._names[module]

    def of(self, function: Any, unit: Unit | None, has_receiver: bool = False) -> Signature:
        try:
            declared = inspect.signature(function)
        except Exception:  # Many built-ins have none.
            return Signature(more=Parameter("args"), more_named=Parameter("kwargs"))
        names = self.names(unit.module if unit else getattr(function, "__module__", None) or "")
        signature = Signature()
        parameters = [
            p.replace(default=object()) if is_lazy(p.default) else p
            for p in declared.parameters.values()
        ]
        if has_receiver and parameters and parameters[0].kind is not _Kind.VAR_POSITIONAL:
            del parameters[0]
        positions_hold = True
        for parameter in parameters:
            if _is_implementation_detail(parameter):
                positions_hold = False
                continue
            made = self._parameter(parameter, names, unit)
            made.by_position &= positions_hold
            if parameter.kind is _Kind.VAR_POSITIONAL:
                signature.more = made if positions_hold else None
            elif parameter.kind is _Kind.VAR_KEYWORD:
                signature.more_named = made
                signature.parameters += (
                    self._named_in_body(made, unit, signature.parameters) if unit else []
                )
            elif made.by_position or made.by_name:
                signature.parameters.append(made)
        if not isinstance(function, type):
            signature.returns = shape_of(declared.return_annotation, names)
        return signature

    def _parameter(self, declared: _Kind, names: dict[str, Any], unit: Unit | None) -> Parameter:
        required = declared.default is _Kind.empty
        shape = shape_of(declared.annotation, names)
        if shape != ANY and declared.default is None:
            shape = union(shape, NONE)
        if unit and getattr(shape.cls, "__name__", "") in ("Namespace", "SimpleNamespace"):
            # Its attributes are whichever the code reads.
            shape = self._guesser.look_alike(declared.name, *self._uses(unit))._replace(
                cls=shape.cls
            )
        parameter = Parameter(
            declared.name,
            shape,
            required=required,
            by_position=declared.kind is not _Kind.KEYWORD_ONLY,
            by_name=declared.kind is not _Kind.POSITIONAL_ONLY,
            default=None if required else declared.default,
        )
        if shape == ANY and declared.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD):
            parameter.stated = [*usage.like(parameter.default), *self._documented(parameter, unit)]
            found = self._guesses(parameter, unit)
            # A test for None says nothing of what else it may be.
            found = (
                [s for s in found if s != NONE] + [NONE] * (NONE in found)
                if set(found) - {NONE}
                else [ANY, ANY, ANY, NONE] * bool(found)
            )
            # How many arguments a function is to take shows only where it is called.
            called = [shape for shape in found if shape.kind == "callable" and shape.values]
            parameter.guesses = [
                called[0] if called and s == CALLABLE else s for s in parameter.stated * 6 + found
            ]
        elif shape == ANY and unit and declared.kind is _Kind.VAR_POSITIONAL:
            lists = [s for s in self._guesses(parameter, unit) if s.kind == "list"]
            parameter.guesses = [s.parts[0] for s in lists if s.parts[0] is not ANY]
        if unit and (place := usage.place_by_name(declared.name)):
            parameter.place = place if _uses_files(self._sources[unit.module]) else None
        return parameter

    def _documented(self, parameter: Parameter, unit: Unit | None) -> list[Shape]:
        if unit is None:
            return []
        text = self._sources[unit.module].docs_of(unit)
        return documented_shapes(parameter.name, text, self.names(unit.module))

    def _guesses(self, parameter: Parameter, unit: Unit | None) -> list[Shape]:
        """Repeated in proportion to how strong the evidence is."""
        name = parameter.name.lstrip("_")
        shapes = usage.guesses_by_name(name) * 2
        if unit is None:
            return shapes
        here, around = self._uses(unit)
        parameter.is_evident = bool(here.get(name)) and any(
            u.shapes or u.attribute or u.key for u in here[name]
        )
        return (
            shapes
            + self._guesser.guesses(name, here, around) * 3
            + self._guesser.guesses(name, around, around)[:12]
        )

    def _uses(self, unit: Unit) -> tuple[usage.Uses, usage.Uses]:
        """In the unit, and in its whole module."""
        names = self.names(unit.module)
        if unit.module not in self._module_uses:
            self._module_uses[unit.module] = usage.uses_in(self._sources[unit.module].tree, names)
        if unit not in self._unit_uses:
            self._unit_uses[unit] = usage.uses_in(ast.Module([*unit.definitions], []), names)
        return self._unit_uses[unit], self._module_uses[unit.module]

    def _named_in_body(
        self, more: Parameter, unit: Unit, known: list[Parameter]
    ) -> list[Parameter]:
        """The keys that the unit looks up in its `**kwargs`."""
        keys = {use.key for use in self._uses(unit)[0].get(more.name.lstrip("_"), ()) if use.key}
        found = [
            Parameter(key, more.declared, required=False, by_position=False)
            for key in sorted(keys - {p.name for p in known})
        ]
        for parameter in found:
            parameter.guesses = self._guesses(parameter, unit)
        return found


@functools.cache
def _uses_files(source: Source) -> bool:
    return bool(_USES_FILES.search(source.text))


def _deferred_imports(tree: ast.Module) -> list[ast.stmt]:
    found: list[ast.stmt] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            found += [s for s in node.body if isinstance(s, ast.Import | ast.ImportFrom)]
        elif isinstance(node, ast.Import) and all(a.name in sys.modules for a in node.names):
            found.append(node)
    return found


def _is_implementation_detail(parameter: _Kind) -> bool:
    """Such as `_cache={}` or `setitem=Cache.__setitem__`: overriding one only makes false bugs."""
    default = parameter.default
    if default is _Kind.empty:
        return False
    is_unbound_method = isinstance(
        default, types.WrapperDescriptorType | types.MethodDescriptorType
    ) or (
        inspect.isfunction(default)
        and default.__code__.co_argcount > 0
        and default.__code__.co_varnames[0] == "self"
    )
    return parameter.name.startswith("_") or is_unbound_method
