"""Every operation that the imported program offers, and the unit behind each."""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import inspect
import re
import sys
import types
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.cases import Node, is_name
from ...core.text import printable
from .loading import resolve
from .naming import is_private, name_of, public_name
from .operations import REFLECTED, SPECIAL_METHODS, Operation, Parameter, Signature
from .proxies import annotated_in, is_lazy, member, raises_when_asked, without_lazy
from .shapes import ANY, CALLABLE, DICT, INT, STR, Shape
from .signatures import Signatures
from .units import Source, Unit

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
# Inherited methods of these are the way to fill an object; those of `object` or a framework's
# base class would only waste the search.
_CONTAINER_MODULES = {"builtins", "collections", "collections.abc", "_collections_abc"}
_CONTAINER_SPECIALS = {"__setitem__", "__getitem__", "__delitem__"}

# Other special names, such as `__html__`, are some library's protocol, and plain methods here.
_CALLED_BY_PYTHON = re.compile(
    r"__((post_|attrs_post_)?init|new|del|(get|set|del)attr(ibute)?|get|set|delete|set_name"
    r"|init_subclass|(instance|subclass)check|a(enter|exit|iter|next|wait)|getnewargs_ex)__"
)
_NO_CODE = (lambda: None).__code__
_METHOD_MAKERS = (functools.partialmethod, functools.singledispatchmethod)

# What can be done with a function or a context manager that a step returned.
INVOKE = Operation(
    "invoke",
    "",
    Signature(
        more=Parameter("args", guesses=[CALLABLE, INT, INT, STR, ANY]),
        more_named=Parameter("kwargs"),
    ),
    owner=object,
)
_WITH = [
    Operation(*SPECIAL_METHODS[name][:2], Signature(), owner=object)
    for name in ("__enter__", "__exit__")
]
_ASYNC_WITH = Operation(*SPECIAL_METHODS["__aenter__"][:2], Signature(), owner=object)


class Catalog:
    def __init__(self, sources: list[Source], named: list[str], factories: dict[Any, str]) -> None:
        """Private units are reached through their callers, unless they are among `named`."""
        self.sources = {source.module: source for source in sources}
        self.by_file = {source.file: source for source in sources}
        self.units = {unit.name: unit for source in sources for unit in source.units.values()}
        self.classes: dict[type, tuple[Source, str]] = {}
        self.entries: dict[Unit, list[Operation]] = defaultdict(list)
        self.producers: dict[type, list[Operation]] = defaultdict(list)
        # Private functions that promise a type, by their code.
        self.helpers: dict[types.CodeType, Operation] = {}
        self.set_later = {name for source in sources for name in _set_later(source.tree)}
        self.named = named
        self._is_all_private = all(is_private(unit.qualname) for unit in self.units.values())
        self._unit_by_id: dict[int, Unit] = {}
        self._calls: dict[str, Operation] = {}
        self._members: dict[type, dict[tuple[str, str, bool], Operation]] = {}
        self._constructors: dict[type, Operation | None] = {}
        self._methods: dict[tuple[int, str], Signature] = {}

        # By module, what went wrong when a part of it was looked at.
        self.unread: dict[str, str] = {}
        attributes = []
        for source in sources:
            with self.reading(source.module):
                self._index(source)
        for cls, (source, _) in self.classes.items():
            with self.reading(source.module):
                attributes.append((cls, self._attributes(cls)))
        self._tops = {name.partition(".")[0] for name in self.sources}
        imported = (
            v
            for name in self.sources
            for v in without_lazy(vars(sys.modules[name])).values()
            if isinstance(v, type)
        )
        # Classes from the package's other modules.
        self.akin = [
            c
            for c in dict.fromkeys(imported)
            if self._is_akin(c) and not issubclass(c, BaseException)
        ]
        attributes += [
            (
                cls,
                set(dir(cls))
                | set(getattr(member(cls, "__init__"), "__code__", _NO_CODE).co_names),
            )
            for cls in self.akin
        ]
        self.signatures = Signatures(sources, attributes)
        self.factories = {
            cls: self._add_call(name, resolve(name), None) for cls, name in factories.items()
        }
        self._constructions: dict[type, Operation] = {}
        for source in sources:
            with self.reading(source.module):
                self._add_functions(source)
        for cls, (source, _) in self.classes.items():
            with self.reading(source.module):
                self._add_class(cls)

    @contextlib.contextmanager
    def reading(self, module: str) -> Iterator[None]:
        """An object may raise at the merest look, which must not cost the other modules."""
        try:
            yield
        except Exception as error:
            self.unread.setdefault(module, printable(f"{type(error).__name__}: {error}"))

    def _is_akin(self, cls: type) -> bool:
        return cls not in self.classes and str(cls.__module__).partition(".")[0] in self._tops

    def _index(self, source: Source) -> None:
        for qualname in source.classes:
            # A proxy class may answer for its own module with a property.
            if isinstance(cls := _defined(source, qualname), type) and type(cls.__module__) is str:
                self.classes[cls] = source, qualname
        for unit in source.units.values():
            if (found := _defined(source, unit.qualname)) is not None:
                self._unit_by_id.setdefault(id(found), unit)

    def _attributes(self, cls: type) -> set[str]:
        source, qualname = self.classes[cls]
        assigned = {
            node.attr
            for node in ast.walk(source.classes[qualname])
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        return assigned | set(dir(cls)) | set(annotated_in(cls))

    def unit_of(self, thing: Any) -> Unit | None:
        if isinstance(thing, type):
            found = (self.unit_of(member(thing, name)) for name in _CONSTRUCTORS)
            return next(filter(None, found), None)
        return self._unit_by_id.get(id(thing))

    def _unit_behind(self, descriptor: Any) -> Unit | None:
        """For an attribute such as `size = property(_get_size)`."""
        if inspect.isroutine(descriptor) and callable(descriptor):
            return None
        if not hasattr(type(descriptor), "__get__"):
            return None
        parts = [getattr(descriptor, "fget", None), *getattr(descriptor, "__dict__", {}).values()]
        parts.append(member(type(descriptor), "__get__"))
        return next(filter(None, map(self.unit_of, filter(inspect.isfunction, parts))), None)

    def unit_at(self, file: str, line: int) -> Unit | None:
        units = self.by_file[file].units.values() if file in self.by_file else []
        return next((u for u in units for first, last in u.spans if first <= line <= last), None)

    def _is_offered(self, source: Source, qualname: str) -> bool:
        name = f"{source.module}.{qualname}."
        return (
            not is_private(qualname)
            or any(f"{wanted}.".startswith(name) for wanted in self.named)
            or self._is_all_private
        )

    def _add_call(self, name: str, function: Any, unit: Unit | None) -> Operation:
        operation = self._calls[name] = Operation(
            "call", name, self.signatures.of(function, unit), unit
        )
        if unit:
            self.entries[unit].append(operation)
        for shape in _alternatives(operation.signature.returns):
            if shape.kind == "class":
                self.producers[shape.cls].append(operation)
        return operation

    def _add_functions(self, source: Source) -> None:
        for qualname, unit in source.units.items():
            function = _defined(source, qualname)
            is_special = qualname.startswith("__") and qualname.endswith("__")
            if "." in qualname or is_special or not callable(function):
                continue
            if self._is_offered(source, qualname):
                self._add_call(public_name(source.module, qualname), function, unit)
            elif inspect.isfunction(function) and "return" in function.__annotations__:
                name = f"{source.module}:{qualname}"
                operation = Operation("call", name, self.signatures.of(function, unit), unit)
                if not hasattr(function, "__wrapped__"):
                    self._calls[name] = self.helpers[function.__code__] = operation

    def _add_class(self, cls: type) -> None:
        source, qualname = self.classes[cls]
        members = self.members(cls)
        if not self._is_offered(source, qualname):
            self._add_returned(cls, source, qualname)
            return
        for name, found, _ in _inherited(cls):
            unit = self.unit_of(found)
            is_called_on_class = isinstance(found, staticmethod | classmethod) and name[-2:] != "__"
            if unit and is_called_on_class and self._is_offered(source, f"{qualname}.{name}"):
                reference = public_name(source.module, f"{qualname}.{name}")
                operation = self._add_call(reference, getattr(cls, name), unit)
                if isinstance(found, classmethod) and operation not in self.producers[cls]:
                    self.producers[cls].append(operation)
        can_be_made = self.constructor(cls) or self.producers[cls] or cls in self.factories
        if can_be_made or issubclass(cls, enum.Enum) or self.needs_completing(cls):
            for operation in members.values():
                if operation.unit:
                    self.entries[operation.unit].append(operation)

    def _add_returned(self, cls: type, source: Source, qualname: str) -> None:
        """A private class is public enough if a public function returns its objects."""
        returns = re.compile(rf"\breturn {re.escape(qualname)}\(")
        for unit in source.units.values():
            if "." not in unit.qualname and returns.search(source.code_of(unit)):
                self.producers[cls] += [
                    op for op in self.entries.get(unit, ()) if op not in self.producers[cls]
                ]
        for operation in self.members(cls).values() if self.producers[cls] else ():
            if operation.unit:
                self.entries[operation.unit].append(operation)

    def needs_completing(self, cls: type) -> bool:
        """Whether it is an abstract class of the program's that has no concrete one below it."""
        below = (other for other in self.classes if cls in other.__mro__)
        return cls in self.classes and all(map(inspect.isabstract, below))

    def construction(self, cls: type) -> Operation:
        """Also for a class that cannot be called."""
        if cls not in self._constructions:
            self._constructions[cls] = Operation(
                "call", "", self.signatures.of(cls, self.unit_of(cls))
            )
        return self._constructions[cls]

    def constructor(self, cls: type) -> Operation | None:
        if cls not in self._constructors:
            self._constructors[cls] = None
            if cls in self.classes:
                source, qualname = self.classes[cls]
                offered = self._is_offered(source, qualname)
                name = public_name(source.module, qualname) if offered else None
            else:
                name = name_of(cls)
            is_concrete = not inspect.isabstract(cls) and not getattr(cls, "_is_protocol", False)
            if name and is_concrete and not issubclass(cls, enum.Enum):
                self._constructors[cls] = self._add_call(name, cls, self.unit_of(cls))
        return self._constructors[cls]

    def members(self, cls: type) -> dict[tuple[str, str, bool], Operation]:
        if cls not in self._members:
            self._members[cls] = {}
            if any(base in self.classes or self._is_akin(base) for base in cls.__mro__):
                for name, found, base in _inherited(cls):
                    for operation in self._member_operations(cls, name, found, base):
                        key = operation.kind, operation.name, operation.reflected
                        self._members[cls].setdefault(key, operation)
        return self._members[cls]

    def _member_operations(self, cls: type, name: str, found: Any, base: type) -> list[Operation]:
        unit = self.unit_of(found) or self._unit_behind(found)
        if unit is None:
            fills = not name.startswith("_") or name in _CONTAINER_SPECIALS
            is_known = base.__module__ in _CONTAINER_MODULES or self._is_akin(base)
            if not (
                (fills or (name == "__call__" and self._is_akin(base)))
                and is_known
                and callable(found)
            ):
                return []
        elif not self._is_offered(self.sources[unit.module], name) and unit.name not in self.named:
            return []

        def signature(function: Any) -> Signature:
            # Shared by subclasses, so that what is learned of a parameter holds for them all.
            if (key := (id(function), name)) not in self._methods:
                self._methods[key] = self.signatures.of(function, unit, has_receiver=True)
            return self._methods[key]

        if isinstance(found, staticmethod | classmethod):
            return []
        if name in SPECIAL_METHODS:
            kind, step_name, count = SPECIAL_METHODS[name]
            taken = _operands(signature(found), count, cls, name)
            ways = [(kind, step_name), *[SPECIAL_METHODS["__enter__"][:2]] * (name == "__exit__")]
            return [Operation(*way, taken, unit, cls, name in REFLECTED) for way in ways]
        if _CALLED_BY_PYTHON.fullmatch(name):
            return []
        if isinstance(found, property):
            operations = [Operation("get", name, _getter(signature(found.fget)), unit, cls)]
            if found.fset:
                setter = _operands(signature(found.fset), 1, cls, name)
                operations.append(Operation("assign", name, setter, unit, cls))
            return operations
        if not callable(found) and not isinstance(found, _METHOD_MAKERS):
            return [
                Operation("get", name, _getter(signature(getattr(found, "func", None))), unit, cls)
            ]
        function = found.func if isinstance(found, functools.singledispatchmethod) else found
        return [Operation("method", name, signature(function), unit, cls)]

    def operations_on(self, cls: type) -> list[Operation]:
        if members := self.members(cls):
            return list(members.values())
        if cls in (types.FunctionType, types.MethodType, functools.partial):
            return [INVOKE]
        if cls.__module__ == "contextlib":
            return [_ASYNC_WITH] if hasattr(cls, "__aenter__") else _WITH
        return [INVOKE] if cls.__name__ == "_lru_cache_wrapper" else []

    def operation(self, step: Node, classes: Sequence[type]) -> Operation | None:
        """What a step does, given the classes of its first arguments."""
        if step.kind == "call" and step.name in self._calls:
            return self._calls[step.name]
        for position, cls in enumerate(classes[:2]):
            if found := self.members(cls).get((step.kind, step.name, position == 1)):
                return found
        return INVOKE if step.kind == "invoke" else None

    def adopt(self, name: str) -> None:
        """Learns the signature behind a call that another process made up."""
        is_standard = re.split("[.:]", name)[0] in sys.stdlib_module_names
        if name not in self._calls and not is_standard and isinstance(cls := resolve(name), type):
            self.constructor(cls)


def _set_later(tree: ast.Module) -> Iterator[str]:
    """Globals that a function sets, or that come with a library which need not be installed."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Try) and node.handlers:
            imports = (s for s in node.body if isinstance(s, ast.Import | ast.ImportFrom))
            yield from ((a.asname or a.name).partition(".")[0] for s in imports for a in s.names)


def _inherited(cls: type) -> Iterator[tuple[str, Any, type]]:
    seen: set[str] = set()
    for base in cls.__mro__[:-1]:
        for name, found in list(vars(base).items()):
            if name not in seen and is_name(name):
                seen.add(name)
                if not is_lazy(found):
                    yield name, found, base


def _defined(source: Source, qualname: str) -> Any:
    """The object as its module or class holds it, before any descriptor runs."""
    found: Any = sys.modules[source.module]
    for part in qualname.split("."):
        if isinstance(found, type) and part.startswith("__") and not part.endswith("__"):
            part = f"_{found.__name__.lstrip('_')}{part}"
        found = getattr(found, "__dict__", {}).get(part)
        if raises_when_asked(found):
            return None
    return found


def _alternatives(shape: Shape) -> tuple[Shape, ...]:
    return shape.parts if shape.kind == "union" else (shape,)


def _getter(signature: Signature) -> Signature:
    return Signature(returns=signature.returns)


def _operands(signature: Signature, count: int | None, cls: type, name: str) -> Signature:
    """An operator passes exactly `count` arguments, whatever else its method would take."""
    if count is None:
        return signature
    declared = signature.parameters + [Parameter("operand") for _ in range(count)]
    if name.endswith(("item__", "contains__", "missing__")):
        usual = [STR, INT]
    elif name.endswith("__"):
        usual = [Shape("class", cls=cls)] * 3 + [INT, DICT if hasattr(cls, "keys") else STR]
    else:
        usual = []
    operands = [
        Parameter(
            p.name, p.declared, p.guesses + usual * (1 + len(p.guesses) // 4), stated=p.stated
        )
        for p in declared[:count]
    ]
    return Signature(operands, returns=signature.returns)
