"""Messages as KQML text.

    (request :sender "planning" :receiver "facilitator" :content (search :need (CAPABILITY ...)))

A content is `(kind :field value ...)`, with `(list ...)`, `(map key value ...)`, JSON strings and
numbers, `true`, `false` and `nil`. A capability is written as in the MAEST paper, and the paper's
own layout of a message, which opens with a force and has no parentheses, is read too.
"""

from __future__ import annotations

import json
import re
from typing import Any, get_args

from pydantic import BaseModel

from .capabilities import Capability
from .messages import Force, Message

MOST_NESTING = 50

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[()]|[^\s()="]+|"')
# What typesetting did to the paper's example.
_TYPOGRAPHY = re.compile(r"“([^”\"]*)”|(\"(?:[^\"\\]|\\.)*\")|[|•]|(?<=CAPABILITY) (?=_DATA)")
_CONSTANTS = {"true": True, "false": False, "nil": None}
_PERFORMATIVE_OF_FORCE = {"directive": "request", "commissive": "agree", "prohibitive": "refuse"}


class _Symbol(str):
    """A bare word, unlike a quoted string."""


def dumps(message: Message, most_items: int | None = None) -> str:
    """With `most_items`, long lists and texts are cut short, for reading only."""
    fields = {name: value for name, value in message if name != "performative" and value != ""}
    return _form(message.performative, fields, most_items)


def _form(head: str, fields: dict[str, Any], most: int | None) -> str:
    parts = (f":{name.replace('_', '-')} {_text(value, most)}" for name, value in fields.items())
    return f"({' '.join([head, *parts])})"


def _text(value: Any, most: int | None) -> str:
    if isinstance(value, Capability):
        return _capability_text(value)
    if isinstance(value, BaseModel):
        fields = {
            name: getattr(value, name)
            for name, field in type(value).model_fields.items()
            if getattr(value, name) != field.default
        }
        return _form(getattr(value, "kind", "") if _is_tagged(value) else "record", fields, most)
    if isinstance(value, dict):
        pairs = [f"{_text(key, most)} {_text(item, most)}" for key, item in value.items()]
        return _sequence("map", pairs[:most], len(value))
    if isinstance(value, tuple):
        return _sequence("list", [_text(item, most) for item in value[:most]], len(value))
    if isinstance(value, str) and most and len(value) > 30 * most:
        value = value[: 30 * most] + "..."
    return "nil" if value is None else json.dumps(value)


def _sequence(head: str, shown: list[str], length: int) -> str:
    rest = [f"...{length - len(shown)}-more"] if length > len(shown) else []
    return f"({' '.join([head, *shown, *rest])})"


def _is_tagged(model: BaseModel) -> bool:
    field = type(model).model_fields.get("kind")
    return field is not None and not field.is_required()


def _capability_text(capability: Capability) -> str:
    def element(tag: str, fields: dict[str, Any], inner: str = "") -> str:
        stated = (f"{name}={json.dumps(v)}" for name, v in fields.items() if v is not None)
        return f"({' '.join([tag, *stated, *filter(None, [inner])])})"

    parts = [
        element(name.upper(), {"type": getattr(capability, name)})
        for name in ("context", "activity", "method")
    ]
    environment = capability.environment
    parts += [element("HARDWARE", part.model_dump()) for part in environment.hardware]
    parts += [element("SOFTWARE", part.model_dump()) for part in environment.software]
    parts += [
        element("CAPABILITY_DATA", {"type": direction}, element("ARTEFACT", artefact.model_dump()))
        for direction, artefacts in (("input", capability.inputs), ("output", capability.outputs))
        for artefact in artefacts
    ]
    return element("CAPABILITY", {}, " ".join(parts))


def loads(text: str) -> Message:
    """Raises ValueError, saying what is wrong."""
    text = _TYPOGRAPHY.sub(lambda m: m[2] or ("" if m[1] is None else json.dumps(m[1])), text)
    match _tree(text):
        case [[_Symbol() as head, *items]]:
            fields = _fields(items)
        case [_Symbol() as head, *items]:
            fields = _fields_of_paper(items)
        case _:
            raise ValueError("a KQML message is (performative :field value ...)")
    opening = head.lower()
    if opening in get_args(Force):
        fields["force"] = opening
        opening = _PERFORMATIVE_OF_FORCE.get(opening, "inform")
    return Message.model_validate({**fields, "performative": opening})


def _tree(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            if len(stack) > MOST_NESTING:
                raise ValueError(f"nested more than {MOST_NESTING} deep")
            stack[-1].append([])
            stack.append(stack[-1][-1])
        elif token == ")":
            # The paper's example closes one more than it opens.
            del stack[max(len(stack) - 1, 1) :]
        else:
            stack[-1].append(json.loads(token) if token[0] == '"' else _Symbol(token))
    if len(stack) > 1:
        raise ValueError("a parenthesis is not closed")
    return stack[0]


def _pairs(items: list[Any]) -> list[tuple[str, Any]]:
    if len(items) % 2 or not all(isinstance(name, str) for name in items[::2]):
        raise ValueError("names and values must alternate")
    return list(zip(items[::2], items[1::2], strict=True))


def _fields(items: list[Any]) -> dict[str, Any]:
    return {name.lstrip(":").lower().replace("-", "_"): _value(v) for name, v in _pairs(items)}


def _fields_of_paper(items: list[Any]) -> dict[str, Any]:
    """`Receiver Facilitator Ontology testing ontology Content (...)`."""
    words: dict[str, list[Any]] = {}
    for item in items:
        name = item.lower() if isinstance(item, _Symbol) else ""
        if name in Message.model_fields and name not in words:
            words[name] = []
        elif words:
            words[next(reversed(words))].append(item)
        else:
            raise ValueError(f"{item!r} is not a field of a message")
    return {
        name: _value(value[0]) if name == "content" and value else " ".join(map(str, value)).lower()
        for name, value in words.items()
    }


def _value(item: Any) -> Any:
    match item:
        case _Symbol() if item in _CONSTANTS:
            return _CONSTANTS[item]
        case _Symbol():
            return json.loads(item) if re.match(r"-?\d", item) else str(item)
        case str():
            return item
        case ["list", *items]:
            return list(map(_value, items))
        case ["map", *items]:
            return {key: _value(value) for key, value in _pairs(items)}
        case ["record", *items]:
            return _fields(items)
        case [str(head), *items] if head.upper() == "CAPABILITY":
            return _capability(items)
        case [str(head), *items]:
            return {"kind": head.lower(), **_fields(items)}
    raise ValueError("a list must open with a word")


def _capability(elements: list[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": "capability", "environment": {}}
    for element in elements:
        if not isinstance(element, list) or not element:
            raise ValueError('a capability holds elements such as (METHOD type="path_coverage")')
        tag, items = str(element[0]).lower(), element[1:]
        attributes = _fields([item for item in items if not isinstance(item, list)])
        if tag in ("hardware", "software"):
            fields["environment"].setdefault(tag, []).append(attributes)
        elif tag == "capability_data":
            artefacts = [_fields(item[1:]) for item in items if isinstance(item, list)]
            direction = str(attributes.get("type")).strip().lower()
            fields.setdefault(f"{direction}s", []).extend(artefacts)
        else:
            fields[tag] = attributes.get("type")
    return fields
