"""Makes text that a regular expression is likely to match; lookarounds are not honoured."""

from __future__ import annotations

import functools
import importlib
import re
import sys
from random import Random
from typing import Any

_parser = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")

_PLAIN = "abcxyzABZ0129 _-.,"
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "LINEBREAK": r"\n"}
_LONGEST = 300


@functools.lru_cache(maxsize=512)
def _parsed(pattern: str) -> Any:
    try:
        return _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return []


def matching_text(pattern: str, rng: Random) -> str:
    return _sequence(_parsed(pattern), rng, {})


def _sequence(items: Any, rng: Random, groups: dict[int, str]) -> str:
    return "".join([_item(code.name, value, rng, groups) for code, value in items])[:_LONGEST]


def _item(kind: str, value: Any, rng: Random, groups: dict[int, str]) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "NOT_LITERAL":
            return rng.choice(_PLAIN.replace(chr(value), ""))
        case "ANY":
            return rng.choice(_PLAIN)
        case "IN":
            return _member(value, rng)
        case "BRANCH":
            return _sequence(rng.choice(value[1]), rng, groups)
        case "SUBPATTERN":
            groups[value[0]] = text = _sequence(value[3], rng, groups)
            return text
        case "ATOMIC_GROUP":
            return _sequence(value, rng, groups)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, items = value
            count = min(least + rng.choice((0, 0, 1, 1, 2, 3)), most, _LONGEST)
            return "".join([_sequence(items, rng, groups) for _ in range(count)])
        case "GROUPREF":
            return groups.get(value, "")
    return ""


def _member(items: list[tuple[Any, Any]], rng: Random) -> str:
    if items[0][0].name == "NEGATE":
        allowed = [c for c in _PLAIN + "\n!" if not any(_has(item, c) for item in items[1:])]
        return rng.choice(allowed or "\u00e9")
    code, value = item = rng.choice(items)
    if code.name == "RANGE":
        return chr(rng.randint(*value))
    if code.name == "LITERAL":
        return chr(value)
    return rng.choice([c for c in _PLAIN if _has(item, c)] or "\n")


def _has(item: tuple[Any, Any], character: str) -> bool:
    code, value = item
    if code.name == "CATEGORY":
        return _in_category(value.name, character)
    first, last = value if code.name == "RANGE" else (value, value)
    return bool(first <= ord(character) <= last)


@functools.cache
def _in_category(name: str, character: str) -> bool:
    return bool(re.match(_CATEGORIES[name.rpartition("_")[2]], character)) != ("_NOT_" in name)
