"""Says, from its type, its name and its use, what a valid argument is."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from ...core.kinds import Kind
from .comments import as_documented
from .kinds import (
    DIMENSION,
    FUNCTIONS,
    LENGTH,
    Unsupported,
    pointee,
    record_of,
    scalar,
    spelling,
    text_alias,
    value,
)
from .usage import Use

_EXTENT = re.compile(r"[wh]|\w*(width|height)", re.IGNORECASE)
_OUTPUT = re.compile(r"\w*(out|dst|dest|buf|result|target)\w*", re.IGNORECASE)
_PATH = re.compile(r"\w*(file_?name|file_?path)", re.IGNORECASE)
_MOST_IN_ROOM = 300


def kinds_of(
    declared: Sequence[Any], uses: Sequence[Use], made: Container[str], notes: str
) -> list[Kind]:
    """`made` are the structs that the program has functions to make; `notes` are its comments."""
    names = [d.spelling or f"argument{at}" for at, d in enumerate(declared)]
    kinds = [
        replace(_parameter(d.type, n, use, made), name=n)
        for d, n, use in zip(declared, names, uses, strict=True)
    ]
    _pair(kinds, uses)
    has_buffers = any(kind.form not in ("int", "float", "choice") for kind in kinds)
    is_roomy = any(kind.is_guessed for kind in kinds)
    for at, (kind, use) in enumerate(zip(kinds, uses, strict=True)):
        if kind.form == "int":
            is_size = (
                LENGTH.fullmatch(kind.name) or DIMENSION.fullmatch(kind.name) or "size" in use.facts
            )
            # Among numbers alone, `n` need not be a size.
            is_size = is_size and (has_buffers or "size" in use.facts or kind.name != "n")
            is_unchecked = "subscript" in use.facts and "compared" not in use.facts
            arrays = [
                n
                for n, own in enumerate(uses)
                if kind.name in own.indices and not kinds[n].is_guessed
            ]
            if is_unchecked and arrays and kinds[arrays[0]].form != "object":
                kind = replace(kind, form="index", of=arrays[0])
            elif is_size or is_roomy:
                # Negative sizes are for code that checks for them.
                kind = replace(
                    kind,
                    is_small=True,
                    low=kind.low if "compared" in use.facts and not is_roomy else 0,
                )
                kind = replace(kind, high=min(kind.high, _MOST_IN_ROOM)) if is_roomy else kind
            if _EXTENT.fullmatch(kind.name) and "compared" not in use.facts and kind.form == "int":
                kind = replace(kind, low=1)
            kinds[at] = as_documented(
                replace(kind, is_guessed=is_unchecked and kind.form == "int"), notes
            )
        elif kind.form == "length":
            kinds[at] = as_documented(kind, notes)
    return kinds


def _parameter(type_: Any, name: str, use: Use, made: Container[str]) -> Kind:
    real, inner, facts = type_.get_canonical(), pointee(type_), use.facts
    if found := scalar(type_):
        return found
    if "__va_list" in real.spelling:
        raise Unsupported("a va_list")
    target = (inner or type_).get_canonical()
    if target.kind.name in FUNCTIONS:
        return Kind("callback", target.spelling, item=scalar(target.get_result()), is_guessed=True)
    if not inner:
        if real.kind.name != "RECORD":
            raise Unsupported(f"a {type_.spelling}")
        return value(type_)
    usual = Kind(
        "array", spelling(type_), 8, is_nullable="nullable" in facts, is_owned="freed" in facts
    )
    usual = replace(usual, is_writable=not target.is_const_qualified())
    if record_of(type_) == "struct _IO_FILE":
        return replace(usual, form="file", is_nullable=False)
    if target.kind.name == "VOID" and "recast" in facts:
        raise Unsupported("a void * that stands for a struct")
    if text_alias(inner) in made:
        raise Unsupported(f"an array of {inner.spelling}")
    if record_of(type_) in made:
        is_array = "indexed" in facts and not text_alias(type_)
        return replace(
            usual,
            form="object",
            record=record_of(type_),
            item=value(inner) if is_array and target.get_size() > 0 else None,
        )
    if target.kind.name == "RECORD" and target.get_size() < 0:
        raise Unsupported(f"a {type_.spelling}, which none of the functions makes")
    item = (
        Kind("int", "unsigned char", 1, "B", 0, 255)
        if target.kind.name == "VOID"
        else value(inner, 1)
    )
    if item.size <= 0 and (target.kind.name != "VARIABLEARRAY" or not scalar(target.element_type)):
        raise Unsupported(f"a {type_.spelling}")
    if item.size <= 0:
        return replace(usual, item=scalar(target.element_type), is_guessed=True, is_flattened=True)
    usual = replace(usual, item=item)
    if real.kind.name == "CONSTANTARRAY" and not (item.is_char and "string" in facts):
        return replace(usual, count=real.element_count)
    is_string = bool(facts & {"string", "terminated"})
    if item.is_char and facts == {"compared"} and not use.passes:
        raise Unsupported("a pointer into some other buffer")
    if item.is_char and ("path" in facts or _PATH.fullmatch(name)):
        return replace(usual, form="path", is_nullable=False)
    if item.is_char and not (
        usual.is_writable
        and facts & {"written", "stored"}
        and (_OUTPUT.fullmatch(name) or not is_string)
    ):
        return replace(usual, form="text")
    is_single = (
        not facts & {"indexed", "stored" if item.form != "struct" else ""}
        and target.kind.name != "VOID"
    )
    return replace(usual, count=int(is_single), is_guessed=not is_single)


def _pair(kinds: list[Kind], uses: Sequence[Use]) -> None:
    """Gives each buffer the parameter that says how long it is."""
    buffers = [
        at
        for at, k in enumerate(kinds)
        if k.form in ("array", "text", "object") and k.item and k.count <= 1 and not k.is_flattened
    ]
    free = [at for at, k in enumerate(kinds) if k.form == "int" and k.size > 1]

    def evidence(buffer: int, length: int) -> float:
        kind, name, use = kinds[buffer], kinds[length].name, uses[length]
        is_bound = bool(use.bounds & uses[buffer].indices) or kind.name in use.measures
        is_named = bool(LENGTH.fullmatch(name))
        if not (is_bound or is_named) or (
            kind.count
            and not (
                is_named
                and length == buffer + 1
                and kind.item
                and kind.item.form == "struct"
                and "stored" in uses[buffer].facts
            )
        ):
            return 0
        if (
            "multiplied" in use.facts
            and not is_bound
            and (kind.item and kind.item.size == 1)
            and sum(bool(LENGTH.fullmatch(kinds[n].name)) for n in free) > len(buffers)
        ):
            return 0
        if (
            any(re.search(r"[*]|<<", index) for index in uses[buffer].indices)
            and not is_bound
            and any("multiplied" in uses[other].facts for other in free)
        ):
            return 0
        stem = re.sub(r"_?(len|length|size|sz|count|cap)$|^(n|num)_?", "", name.lower())
        has_stem = len(stem) > 1 and stem[:3] in kind.name.lower()
        is_string = kind.form == "text" and bool(uses[buffer].facts & {"string", "terminated"})
        score = (
            2 * is_bound
            + 3 * has_stem
            + 1.5 * (length == buffer + 1)
            + 0.6 * (length == buffer - 1)
        )
        is_output = (
            kind.is_writable and "written" in uses[buffer].facts and kind.item and kind.item.is_char
        )
        score += 0.55 * bool(is_output and len(buffers) > 1)
        # A string says itself where it ends, so a size beside it is likelier another buffer's.
        return max(
            score - 3 * (is_string and any(kinds[b].is_guessed for b in buffers) and not has_stem),
            0,
        ) or 0.5 * (len(buffers) == 1)

    scores = {(buffer, length): evidence(buffer, length) for buffer in buffers for length in free}
    measured: set[int] = set()
    for (buffer, length), score in sorted(scores.items(), key=lambda item: -item[1]):
        kind, first = kinds[buffer], kinds[length].of
        if not score or buffer in measured:
            continue
        if (
            first >= 0
            and not (uses[buffer].indices and uses[buffer].indices <= uses[first].indices)
            and kind.name not in uses[length].measures
        ):
            continue
        if first >= 0 and kind.form == "text" and uses[buffer].facts & {"string", "terminated"}:
            continue
        measured.add(buffer)
        is_text = "string" in uses[buffer].facts or "indexed" not in uses[buffer].facts
        form = "text" if kind.form == "text" and is_text else "array"
        kinds[buffer] = replace(kind, form=form, count=0, is_guessed=False, of=first)
        if first < 0:
            kinds[length] = replace(kinds[length], form="length", of=buffer, low=0)
    for at, kind in enumerate(kinds[1:], 1):
        start = kinds[at - 1]
        if (
            re.fullmatch(r"\w*(end|last|limit)", kind.name)
            and kind.c == start.c
            and at - 1 in buffers
            and at - 1 not in measured
        ):
            kinds[at - 1] = replace(
                start, form="array", count=0, is_guessed=False, is_nullable=False
            )
            kinds[at] = replace(kind, form="end", of=at - 1, is_guessed=False)
