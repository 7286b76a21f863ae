"""Says, from its type, its name and its use, what a valid argument is. See `core/kinds.py`."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from ...core.kinds import Kind
from .usage import Use

_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}
_SIGNED = {"CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "WCHAR"}
_UNSIGNED = {"CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "BOOL"}
_ARRAYS = ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")
_FUNCTIONS = ("FUNCTIONPROTO", "FUNCTIONNOPROTO")
_LENGTH = re.compile(
    r"n|n_?(bytes|items|elems?|memb)|(n|num)_\w+|num\w*|\w*(len|length|size|sz|count|cnt|cap|capacity)(_in_\w+)?|max(_\w+)?",
    re.IGNORECASE,
)
_CAPACITY = re.compile(r"\w*(cap|capacity|alloc\w*|max\w*)", re.IGNORECASE)
_POSITION = re.compile(r"\w*(pos|position|index|idx|offset|head|tail|cursor)", re.IGNORECASE)
_FILLED = re.compile(r"top|used|sp", re.IGNORECASE)
_DIMENSION = re.compile(
    r"[whd]|\w*(width|height|depth|rows|cols|columns|stride\w*|channels|comp|octaves|quality|level)",
    re.IGNORECASE,
)
_EXTENT = re.compile(r"[wh]|\w*(width|height)", re.IGNORECASE)
_OUTPUT = re.compile(r"\w*(out|dst|dest|buf|result|target)\w*", re.IGNORECASE)
_PATH = re.compile(r"\w*(file_?name|file_?path)", re.IGNORECASE)
_DEEPEST, _MOST_MEMBERS_FOLLOWED, _MOST_IN_ROOM = 4, 8, 300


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
    """The name of the struct that it points to, if it does."""
    target = (inner := pointee(type_)) and inner.get_canonical()
    is_record = target and target.kind.name == "RECORD"
    return re.sub(r"\b(const|volatile) ", "", target.spelling) if is_record else ""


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
        and inner.get_canonical().kind.name not in _FUNCTIONS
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
            if kind.form == "int" and _DIMENSION.fullmatch(member.spelling):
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
        if m.form == "int" and (_LENGTH.fullmatch(m.name) or _FILLED.fullmatch(m.name))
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


def parameters(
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
                _LENGTH.fullmatch(kind.name)
                or _DIMENSION.fullmatch(kind.name)
                or "size" in use.facts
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
            kinds[at] = _as_documented(
                replace(kind, is_guessed=is_unchecked and kind.form == "int"), notes
            )
        elif kind.form == "length":
            kinds[at] = _as_documented(kind, notes)
    return kinds


def _parameter(type_: Any, name: str, use: Use, made: Container[str]) -> Kind:
    real, inner, facts = type_.get_canonical(), pointee(type_), use.facts
    if found := scalar(type_):
        return found
    if "__va_list" in real.spelling:
        raise Unsupported("a va_list")
    target = (inner or type_).get_canonical()
    if target.kind.name in _FUNCTIONS:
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
    if record_of(type_) in made:
        return replace(
            usual,
            form="object",
            record=record_of(type_),
            item=value(inner) if "indexed" in facts and target.get_size() > 0 else None,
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
    # One that is only compared with others points into something else.
    if item.is_char and facts == {"compared"} and not use.passes:
        return replace(usual, form="text", is_guessed=True)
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
        is_named = bool(_LENGTH.fullmatch(name))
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
            and sum(bool(_LENGTH.fullmatch(kinds[n].name)) for n in free) > len(buffers)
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


def _as_documented(kind: Kind, notes: str) -> Kind:
    """Heeds such words as "n must be positive", "requires b != 0" and "0 <= shift < 32"."""
    name, low, high, avoids = re.escape(kind.name), kind.low, kind.high, False
    for sentence in re.split(
        r"[.;]\s|\n\s*\*?\s*[@\\]", re.sub(r"\b(MUST|Must)\b", "must", notes).replace("`", "")
    ):
        if not re.search(
            r"must|[Rr]equire|[Pp]re(cond|\b)|[Aa]ssum|[Ee]xpect|[Cc]aller|param|should", sentence
        ):
            continue
        said = "".join(re.findall(rf"\b{name}\b(.{{0,60}})", " ".join(sentence.split()))[:1])
        said = (
            re.split(r",| and [a-z_]+ (?:must|is|[<>!])", said)[0]
            if "must" in said.split(",")[0]
            else said
        )
        if re.search(r"non-?negative|not (be )?negative", said):
            low = max(low, 0)
        elif re.search(r"positive|greater than (0|zero)|not (be )?empty", said):
            low = max(low, 1)
        avoids |= bool(re.search(r"non-?zero|not (be )?(zero|0\b)|!= ?0", said))
        for first, last in re.findall(
            r"(?:between|from|range|in) \[?(-?\d+)(?: and | to |, ?|\.\.)(-?\d+)", said
        ):
            low, high = max(low, int(first)), min(high, int(last))
        words = {
            "at least": ">=",
            "at most": "<=",
            "less than": "<",
            "below": "<",
            "greater than": ">",
        }
        for sign, number in re.findall(
            rf"(?:^ ?|be |and )([<>]=?|{'|'.join(words)}) ?(-?\d+)", said
        ):
            sign = words.get(sign, sign)
            low = max(low, int(number) + (sign == ">")) if sign[0] == ">" else low
            high = min(high, int(number) - (sign == "<")) if sign[0] == "<" else high
        for number, sign in re.findall(rf"(-?\d+) ?(<=?) ?{name}\b", sentence):
            low = max(low, int(number) + (sign == "<"))
    return replace(kind, low=low, high=high, avoids_zero=avoids) if low <= high else kind
