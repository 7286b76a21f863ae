"""Whether a TypeError or an AttributeError is the code's own doing."""

from __future__ import annotations

import ast
import re
import types

from ...core.cases import places, refs_in
from . import inheritance, inputs
from .failures import Failure, Verdict

_HALF_MOMENTS = ("datetime:date", "datetime:time")
_SYSTEM = re.compile(r"(?<![a-z])(win(32|dll|dows|error)?|darwin|macos)(?![a-z])", re.IGNORECASE)
_WRONG_CALL = re.compile(r"\(\) (missing \d|takes (\d|no|from)|got (an unexpected|multiple))")


def on_type(failure: Failure) -> Verdict:
    passes_code = inputs.passes_code(failure.steps)
    owner, name = getattr(failure.error, "obj", None), getattr(failure.error, "name", None)
    if (
        passes_code
        or "'NotImplementedType' object" in failure.message  # It holds a place for a subclass.
        or re.search("format|%", failure.message)
        # No annotation can ask for one character.
        or re.search("(a |a unicode |1-)character", failure.message)
        # As with a tuple, it can be hashed only if what it holds can.
        or ("unhashable" in failure.message and failure.steps[-1].name == "builtins:hash")
        # The caller chose the function, or the module, by its name.
        or (failure.holder and failure.holder.qualname in failure.given)
        or (isinstance(owner, types.ModuleType) and owner.__name__ in failure.given)
        or any(getattr(getattr(n, "func", n), "attr", "") == "format" for n in failure.nodes())
        or (
            name
            and any(
                str(v).lower() in name.lower() for v in failure.given if isinstance(v, str) and v
            )
        )
    ):
        return None
    is_wrong_call = _WRONG_CALL.search(failure.message)
    if is_wrong_call and not _is_fixed_call(failure):
        return None
    if isinstance(owner, types.ModuleType) and _is_for_another_system(failure, name):
        return failure.doubt("it may be for another operating system")
    if is_wrong_call or isinstance(owner, types.ModuleType):
        return 0, "the line fails whatever the input"
    if name and _was_made_with(failure, type(owner)):
        return failure.doubt(f"an object made with a {type(owner).__name__} may not be for this")
    has_both = {"bytes", str} <= {getattr(value, "kind", type(value)) for value in failure.given}
    if has_both and "bytes" in failure.message and "str" in failure.message:
        return failure.doubt("it may take text or bytes, but not the two together")
    is_half = any(getattr(value, "name", "") in _HALF_MOMENTS for value in failure.given)
    if is_half and failure.steps[1:] and re.search(r"datetime\.|replace\(", failure.message):
        return failure.doubt("the object may be for both a date and a time")
    catalog = failure.lab.catalog
    is_own = type(owner) in catalog.classes
    if name and is_own and inheritance.has_framework_base(type(owner), catalog):
        return None
    if name and inheritance.is_left_to_others(owner, name, catalog):
        return (
            failure.doubt(f"{name} is for a subclass or a caller to set")
            if failure.is_typed
            else None
        )
    if name and is_own and _is_misspelt(failure, type(owner), name):
        return 0, f"nothing in the module ever sets {name}"
    if added := _number_added_to_text(failure):
        return 0, f"its default shows that {added} is a number"
    if not failure.is_typed:
        return None
    exact = inputs.with_floats(failure.steps, failure.validity.promoted)
    if exact is not failure.steps and failure.succeeds(exact):
        return failure.doubt("it needs an int where a float is annotated")
    if failure.culprits and None not in failure.steps[-1].args:
        return failure.on_oddity()
    if "NoneType" in failure.message and "none" not in failure.culprits:
        return (
            failure.doubt("the object may need setting up first")
            if failure.steps[1:]
            else failure.grounds(0.6)
        )
    if name and is_own and (failure.steps[1:] or not failure.given):
        return failure.doubt("the object may need setting up first")
    if not failure.given and _names_a_class_not_made(failure):
        return failure.doubt("the object may need setting up first")
    last, operation = failure.steps[-1], failure.trial.operations[-1]
    if operation and operation.signature.more and not last.args[last.kind == "method" :]:
        return failure.doubt("it may need at least one argument")
    if failure.steps[-1].kind == "operator" and not all(map(refs_in, failure.steps[-1].args)):
        return failure.doubt("it may be how the operator refuses such a value")
    return failure.grounds(0)


def _names_a_class_not_made(failure: Failure) -> bool:
    """Such as the program's own placeholder for a missing value."""
    others = failure.lab.catalog.classes.keys() - set(failure.trial.classes)
    return any(f"'{cls.__name__}'" in failure.message for cls in others)


def _is_for_another_system(failure: Failure, attribute: str | None) -> bool:
    return bool(_SYSTEM.search(f"{attribute} {failure.holder and failure.holder.name}"))


def _was_made_with(failure: Failure, cls: type) -> bool:
    """Whether an earlier call took one of a library's class; its methods may be for others."""
    reference = f"{cls.__module__}:{cls.__qualname__}"
    made = (getattr(value, "name", "") for _, value in places(failure.steps[:-1]))
    return cls not in failure.lab.catalog.classes and reference in made


def _number_added_to_text(failure: Failure) -> str:
    operations = failure.lab.catalog.entries.get(failure.holder) if failure.holder else None
    numbers = {
        p.name
        for operation in operations or ()
        for p in operation.signature.parameters
        if type(p.default) in (int, float)
    }
    for node in failure.nodes():
        match node:
            case ast.BinOp(
                ast.Constant(str()) | ast.BinOp(_, ast.Add(), ast.Constant(str())),
                ast.Add(),
                ast.Name(name),
            ) | ast.BinOp(ast.Name(name), ast.Add(), ast.Constant(str())):
                if name in numbers and re.search("[\"'](int|float)[\"']", failure.message):
                    return name
    return ""


def _is_fixed_call(failure: Failure) -> bool:
    """Whether the source alone says what is called, and with how many arguments."""
    for node in failure.nodes():
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("self"), name), args, keywords):
                is_spread = any(isinstance(a, ast.Starred) for a in args) or any(
                    not k.arg for k in keywords
                )
                if not is_spread and re.search(rf"\b{name}(\.__init__)?\(\)", failure.message):
                    return True
    return False


def _is_misspelt(failure: Failure, cls: type, name: str) -> bool:
    catalog = failure.lab.catalog
    if any(base in catalog.akin for base in cls.__mro__):
        return False  # Its source was not read.
    sources = {catalog.classes[base][0] for base in cls.__mro__ if base in catalog.classes}
    nodes = [node for source in sources for node in ast.walk(source.tree)]
    is_set = any(
        (getattr(n, "attr", getattr(n, "id", "")) == name and isinstance(n.ctx, ast.Store))  # type: ignore[attr-defined]
        or name in (getattr(n, "name", ""), getattr(n, "value", ""))
        or getattr(n, "id", "") == "setattr"
        for n in nodes
    )
    is_partial = inheritance.heirs_of(cls) or inheritance.is_named_as_a_base(cls)
    is_on_self = any(ast.unparse(n) == f"self.{name}" for n in failure.nodes())
    return (
        is_on_self and name[:2] != "__" and not (is_set or is_partial) and "__init__" in vars(cls)
    )
