"""Whether a doctest example was met, read as its author meant it.

Most projects never run their examples, so differences of layout, quoting, order in a set or
digits shown must not count.
"""

from __future__ import annotations

import ast
import decimal
import re
import warnings
from typing import Any

from ...ontology.evidence import ExampleResult

_DISCLAIMER = re.compile(r"#.*\b(var(y|ies)|random|approx\w*|e\.g|for example)\b", re.IGNORECASE)
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{4,}")
_NUMBER = re.compile(r"(-?\d+\.\d*(?:e[-+]?\d+)?|-?\d+)")
_OLD_PREFIX = re.compile(r"\bu(?=['\"])|(?<=\d)L\b|(?<=timedelta\()days=")
_QUALIFIER = re.compile(r"\b(?:[A-Za-z_]\w*\.)+(?=[A-Za-z_]\w*\()")


def says_something(result: ExampleResult) -> bool:
    """Whether the example states a result, and ran far enough for it to be judged."""
    want = result.want.strip()
    if not want or want.startswith("#") or _DISCLAIMER.search(result.source + want):
        return False
    if result.raised:
        is_circumstance = {"OSError", "ImportError", "MemoryError"} & set(result.exception_classes)
        return is_met(result) or (bool(result.stack) and not is_circumstance)
    # Text straight after an assignment or an import is prose.
    return bool(result.got or result.raises) or expression_of(result.source) is not None


def example_failed(result: ExampleResult) -> bool:
    return says_something(result) and not is_met(result)


def is_met(result: ExampleResult) -> bool:
    if result.raised:
        words = set(re.findall(r"\w+", result.raises.partition(":")[0] or result.want))
        return bool(words & set(result.exception_classes)) or result.raises == "..."
    # Authors often put quotes around what is printed.
    is_quoted = result.printed and literal_of(result.want) == (True, result.got.strip())
    is_same = result.equal or is_quoted or _same(result.want, result.got or "None")
    return is_same and not result.raises


def expression_of(source: str) -> ast.expr | None:
    try:
        body = _parsed(source, "exec").body
    except (SyntaxError, ValueError):
        return None
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def literal_of(text: str) -> tuple[bool, Any]:
    try:
        return True, ast.literal_eval(_parsed(text.strip(), "eval"))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return False, None


def _parsed(source: str, mode: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, mode=mode)


def _same(want: str, got: str) -> bool:
    want = want.replace("<BLANKLINE>", "")
    (is_wanted, wanted), (is_given, given) = literal_of(want), literal_of(got)
    if is_wanted and is_given and wanted == given:
        return True
    if type(wanted) is type(given) is dict and wanted.keys() == given.keys():
        return all(_same(repr(wanted[key]), repr(given[key])) for key in wanted)
    # Prose, or the fence of a code block, may follow the output with no blank line between.
    lines = want.splitlines()
    wants = [want, "\n".join(lines[: len(got.splitlines())]), re.sub(r"\s+#.*", "", want)]
    if is_wanted:
        wants.append(repr(wanted))
    gots = [got, given] if isinstance(given, str) and not is_wanted else [got]
    if isinstance(given, bytes) and not isinstance(wanted, bytes):
        # Shown as text, as in Python 2 or through a `print` that decodes.
        gots += [text := given.decode("latin-1"), repr(text)]
    if isinstance(wanted, str) and not is_given:
        wants.append(wanted)
    is_text = isinstance(wanted, str) and isinstance(given, str) and "\n" not in want.strip()
    return any(_alike(_plain(w, is_text), _plain(g, is_text)) for w in wants for g in gots)


def _plain(text: str, is_text: bool) -> str:
    text = _ADDRESS.sub("0x", text).replace('"', "'")
    if is_text:
        return text.strip()
    return "".join(_QUALIFIER.sub("", _OLD_PREFIX.sub("", text)).split())


def _alike(want: str, got: str) -> bool:
    if "..." in want:
        return _has_in_order(want.split("..."), got)
    wanted, given = _NUMBER.split(want), _NUMBER.split(got)
    if wanted[::2] != given[::2]:
        return False
    is_text = want.startswith("'")
    pairs = zip(wanted[1::2], given[1::2], strict=True)
    return all(shown == real or (not is_text and _rounds_to(real, shown)) for shown, real in pairs)


def _has_in_order(pieces: list[str], text: str) -> bool:
    first, *middle, last = pieces
    position = len(first) if text.startswith(first) else -1
    for piece in middle:
        if position < 0 or (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return position >= 0 and text[position:].endswith(last)


def _rounds_to(real: str, shown: str) -> bool:
    """`3.14` stands for 3.14159, but `3` and `3.0` do not."""
    exact, rounded = decimal.Decimal(real), decimal.Decimal(shown)
    tolerance = abs(rounded) * decimal.Decimal("1e-12")
    if "." not in real:
        return exact == rounded
    if rounded != rounded.to_integral_value() and len(shown.partition(".")[2]) > 1:
        tolerance += decimal.Decimal(1).scaleb(int(rounded.as_tuple().exponent))
    return abs(exact - rounded) < tolerance or exact == rounded
