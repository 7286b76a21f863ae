"""The types that a docstring gives its parameters, in the Sphinx, Google and NumPy styles."""

from __future__ import annotations

import datetime
import re
import typing
from typing import Any

from .shapes import ANY, BOOL, BYTES, CALLABLE, DICT, FLOAT, INT, LIST, NONE, STR, Shape, shape_of

_STYLES = (
    r":type {name}:(.*)",
    r":param ([^:\n]+) {name}:",
    r"^\s*\*?{name}\*? \((.*?)\):",
    r"^\s*{name} : (.*)",
)
_WORDS = {
    word: shape
    for words, shape in [
        ("int integer", INT),
        ("float number numeric real", FLOAT),
        ("str string text unicode", STR),
        ("bool boolean", BOOL),
        ("bytes", BYTES),
        ("list sequence iterable", LIST),
        ("dict dictionary mapping", DICT),
        ("callable function func", CALLABLE),
        ("none", NONE),
    ]
    for word in words.split()
}
_NAMES = vars(typing) | vars(datetime)
# Only what reads as a type is evaluated.
_TYPE = re.compile(r"[\w.\[\], |]+")
_ITEMS = re.compile(r"(\w+) of (\w+?)s?\b")


def documented_shapes(name: str, docstring: str, names: dict[str, Any]) -> list[Shape]:
    if name not in docstring:
        return []
    found = (re.search(style.format(name=name), docstring, re.MULTILINE) for style in _STYLES)
    text = next((match[1] for match in found if match), "")
    text = re.sub(r":\w+:|[`~*]|, (optional|default).*", "", text).strip()
    if _TYPE.fullmatch(text) and (shape := shape_of(text, _NAMES | names)) != ANY:
        return list(shape.parts) if shape.kind == "union" else [shape]
    lists = [
        Shape("list", (_WORDS.get(item.lower(), ANY),), list)
        for kind, item in _ITEMS.findall(text)
        if _WORDS.get(kind.lower()) is LIST
    ]
    words = re.findall(r"\w+", _ITEMS.sub("", text))
    classes = [shape_of(names[word], {}) for word in words if isinstance(names.get(word), type)]
    return lists + classes + [_WORDS[word.lower()] for word in words if word.lower() in _WORDS]
