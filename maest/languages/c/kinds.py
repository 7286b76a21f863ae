"""The values of each C type. See `core/kinds.py`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from ...core.kinds import Kind

_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}
_SIGNED = {"CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "WCHAR"}
_UNSIGNED = {"CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "BOOL"}
_ARRAYS = ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")
FUNCTIONS = ("FUNCTIONPROTO", "FUNCTIONNOPROTO")
LENGTH = re.compile(
    r"n|n_?(bytes|items|elems?|memb)|(n|num)_\w+|num\w*|\w*(len|length|size|sz|count|cnt|cap|capacity)(_in_\w+)?|max(_\w+)?",
    re.IGNORECASE,
)
_CAPACITY = re.compile(r"\w*(cap|capacity|alloc\w*|max\w*)", re.IGNORECASE)
_POSITION = re.compile(r"\w*(pos|position|index|idx|offset|head|tail|cursor)", re.IGNORECASE)
_FILLED = re.compile(r"top|used|sp", re.IGNORECASE)
DIMENSION = re.compile(
    r"[whd]|\w*(width|height|depth|rows|cols|columns|stride\w*|channels|comp|octaves|quality|level)",
    re.IGNORECASE,
)
_DEEPEST, _MOST_MEMBERS_FOLLOWED = 4, 8


class Unsupported(Exception):
    """The message completes "it takes ..."."""


def spelling(type_: Any) -> str:
    """As a variable of it is declared, but never const."""
    text = re.sub(r"\b(const|volatile|restrict|__restrict)\b ?", "", type_.spelling).strip()
    if "(unnamed" in text or "(anonymous" in text:
        raise Unsupported("a type that has no name")
    return f"__typeof__({text})" if re.search(r"[(\[]", text) else text


def pointee(type_: Any) -> Any:
    """With the name that it was given, if it is a pointer or an array; else None."""
    while type_.kind.name in ("ELABORATED", "TYPEDEF"):
        is_named = type_.kind.name == "TYPEDEF"
        type_ = (
            type_.get_declaration().underlying_typedef_type if is_named else type_.get_named_type()
        )
    if type_.kind.name not in ("POINTER", *_ARRAYS):
        type_ = type_.get_canonical()
    if type_.kind.name in _ARRAYS:
        return type_.element_type
    return type_.get_pointee() if type_.kind.name == "POINTER" else None


def record_of(type_: Any) -> str:
    """The name of the struct that it points to, if it does; or else its `text_alias`."""
    target = (inner := pointee(type_)) and inner.get_canonical()
    is_record = target and target.kind.name == "RECORD"
    return re.sub(r"\b(const|volatile) ", "", target.spelling) if is_record else text_alias(type_)


def text_alias(type_: Any) -> str:
    """Its name, if it is a typedef of `char *`."""
    name = type_.spelling.removeprefix("const ")
    is_text = type_.get_canonical().spelling.removesuffix("const") == "char *"
    return name if is_text and name.isidentifier() else ""


def scalar(type_: Any) -> Kind | None:
    real, size = type_.get_canonical(), type_.get_size()
    name = real.kind.name
    if name in ("FLOAT", "DOUBLE", "LONGDOUBLE"):
        return Kind("float", spelling(type_), size, "f" if size == 4 else "d")
    if name == "ENUM":
        options = tuple(
            (c.spelling, c.enum_value)
            for c in real.get_declaration().get_children()
            if c.kind.name == "ENUM_CONSTANT_DECL"
        )
        # The last of a series is often only its count.
        is_count = len(options) > 2 and re.search(
            r"(^|_)(COUNT|MAX|LAST|NUM|END)(_|$)", options[-1][0].upper()
        )
        code = _CODES[size] if min(value for _, value in options) < 0 else _CODES[size].upper()
        return Kind(
            "choice",
            "int" if "(unnamed" in type_.spelling else spelling(type_),
            size,
            code,
            options=options[: -1 if is_count else None],
        )
    if name not in _SIGNED | _UNSIGNED:
        return None
    half = 1 << (8 * size - 1)
    low, high = (-half, half - 1) if name in _SIGNED else (0, 1 if name == "BOOL" else 2 * half - 1)
    code = _CODES[size] if name in _SIGNED else _CODES[size].upper()
    return Kind("int", spelling(type_), size, code, low, high, is_char=name.startswith("CHAR_"))


def value(type_: Any, depth: int = 0) -> Kind:
    """Of something in memory, of which only the type is known."""
    real, inner = type_.get_canonical(), pointee(type_)
    if found := scalar(type_):
        return found if found.size <= 8 else Kind("zero", found.c, found.size)
    if real.kind.name == "CONSTANTARRAY":
        item = value(inner, depth + 1)
        form = "text" if item.is_char else "array"
        return Kind(
            form,
            spelling(type_),
            real.get_size(),
            item=item,
            count=real.element_count,
            is_inline=True,
        )
    if real.kind.name == "RECORD" and real.get_size() >= 0:
        return _record(type_, depth)
    if (
        inner
        and real.kind.name == "POINTER"
        and depth < _DEEPEST
        and inner.get_size() > 0
        and inner.get_canonical().kind.name not in FUNCTIONS
    ):
        item = value(inner, depth + 1)
        if item.is_char:
            return Kind("text", spelling(type_), 8, item=item, is_owned=True)
        is_link = item.form == "struct"
        return Kind(
            "array",
            spelling(type_),
            8,
            item=item,
            count=int(is_link),
            is_nullable=is_link,
            is_guessed=not is_link,
            is_owned=True,
        )
    return Kind("zero", "void *", max(real.get_size(), 0), is_guessed=depth < _DEEPEST)


def _record(type_: Any, depth: int) -> Kind:
    real = type_.get_canonical()
    fields = list(real.get_fields())
    # What is not filled in stays zero, which may be a null pointer.
    hides = any("*" in member.type.get_canonical().spelling for member in fields[1:])
    hides &= (is_union := real.get_declaration().kind.name == "UNION_DECL")
    fields = fields[:1] if is_union else fields
    depth = depth if len(fields) <= _MOST_MEMBERS_FOLLOWED else max(depth, _DEEPEST - 1)
    members = []
    for member in fields:
        hides |= bool(member.spelling) and not member.spelling.isidentifier()
        if member.spelling.isidentifier() and not member.is_bitfield():
            try:
                kind = value(member.type, depth)
            except Unsupported:
                hides = True
                continue
            if kind.form == "int" and DIMENSION.fullmatch(member.spelling):
                kind = replace(kind, is_small=True, low=0)
            members.append(
                replace(kind, name=member.spelling, offset=member.get_field_offsetof() // 8)
            )
    return Kind(
        "struct", spelling(type_), real.get_size(), members=_tied(members), is_guessed=hides
    )


def _tied(members: list[Kind]) -> tuple[Kind, ...]:
    """A struct with one buffer most likely keeps that one's size, and places in it."""
    buffers = [m for m in members if m.form in ("array", "text") and (m.is_inline or not m.count)]
    lengths = [
        m
        for m in members
        if m.form == "int" and (LENGTH.fullmatch(m.name) or _FILLED.fullmatch(m.name))
    ]
    if len(buffers) > 1:
        buffers = [m for m in buffers if m.form == "array"]
    if len(buffers) != 1 or not lengths:
        return tuple(members)
    at, [buffer] = members.index(buffers[0]), buffers
    whole = next(
        (m for m in lengths if _CAPACITY.fullmatch(m.name)),
        None if buffer.is_inline else lengths[0],
    )
    tied = []
    for member in members:
        if member is buffer:
            member = replace(member, is_guessed=False)
        elif member is whole:
            member = replace(member, form="length", of=at)
        elif member in lengths:
            member = replace(member, form="within", of=at)
        elif member.form == "int" and _POSITION.fullmatch(member.name):
            member = replace(member, form="index", of=at)
        tied.append(member)
    return tuple(tied)
