"""Reads a rules file. `rules.toml`, beside this one, is the default and describes the form."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import UsageError
from ...core.text import printable
from ...store.files import read_toml

DEFAULT_RULES = Path(__file__).with_name("rules.toml")
PROJECT_RULES = "maest-rules.toml"
MOST_RULES = 500
_OUTPUTS = {"module": "risk", "test": "chance"}
_CONDITION = r"(\w+) is (not )?(\w+)"
_RULE = re.compile(
    rf"if ({_CONDITION}(?: and {_CONDITION})*) then (?P<output>\w+) is (?P<term>\w+)"
)

# By name, the corners of each term's trapezoid.
Terms = dict[str, tuple[float, ...]]


class Condition(NamedTuple):
    input: str
    term: str
    is_negated: bool


class Rule(NamedTuple):
    text: str
    conditions: tuple[Condition, ...]
    outcome: str
    weight: float


class RuleBase(NamedTuple):
    inputs: dict[str, Terms]
    # The probability that each term of the output stands for.
    outcomes: dict[str, float]
    rules: tuple[Rule, ...]


def rules_file(root: Path) -> Path:
    return root / PROJECT_RULES if (root / PROJECT_RULES).exists() else DEFAULT_RULES


@functools.cache
def _default() -> dict[str, Any]:
    return read_toml(DEFAULT_RULES)


def read_rules(path: Path, model: str) -> RuleBase:
    """`model` is "module" or "test". What the file leaves out of the two is the default."""
    default = _default()[model]
    try:
        stated = {} if path == DEFAULT_RULES else _table(read_toml(path), "the file", _OUTPUTS)
        parts = _table(stated.get(model, {}), f"[{model}]", default)
        known = default["terms"]
        terms = known | _table(parts.get("terms", {}), f"[{model}.terms]", known)
        rules = _table(parts.get("rules", default["rules"]), f"[{model}.rules]")
        return _rule_base(terms, rules, _OUTPUTS[model])
    except ValueError as error:
        raise UsageError(printable(f"{path}: {error}", 1000)) from None


def _table(value: Any, name: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} should be a table, as `maest rules` shows")
    table = {" ".join(key.lower().split()): entry for key, entry in value.items()}
    if len(table) < len(value):
        raise ValueError(f"{name} has two entries that differ only in case or spacing")
    for key in table if keys else ():
        _check_known(key, keys or (), name)
    return table


def _check_known(name: str, known: Iterable[str], where: str) -> None:
    if name not in known:
        raise ValueError(f"{where} has {name!r}, which is none of: {', '.join(known)}")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e12


def _rule_base(terms: dict[str, Any], weights: Mapping[str, Any], output: str) -> RuleBase:
    outcomes = _table(terms.pop(output), output)
    values = list(outcomes.values())
    if not all(_is_number(v) and 0 < v < 1 for v in values) or len(set(values)) < len(values):
        raise ValueError(f"the terms of {output} should be different numbers between 0 and 1")
    inputs = {name: _terms(name, _table(shapes, name)) for name, shapes in terms.items()}
    if len(weights) > MOST_RULES:
        raise ValueError(f"there are more than {MOST_RULES} rules for {output}")
    rules = [_rule(text, weight, inputs, output, outcomes) for text, weight in weights.items()]
    if not any(rule.weight for rule in rules):
        raise ValueError(f"no rule for {output} has a weight above 0")
    return RuleBase(inputs, outcomes, tuple(rule for rule in rules if rule.weight))


def _terms(name: str, shapes: Mapping[str, Any]) -> Terms:
    peaks = sorted(shape for shape in shapes.values() if _is_number(shape))
    terms: Terms = {}
    for term, shape in shapes.items():
        if _is_number(shape) and peaks.count(shape) == 1:
            place = peaks.index(shape)
            shape = [peaks[max(place - 1, 0)], shape, peaks[min(place + 1, len(peaks) - 1)]]
        if not (
            isinstance(shape, list)
            and len(shape) in (3, 4)
            and all(map(_is_number, shape))
            and all(a <= b for a, b in itertools.pairwise(shape))
        ):
            raise ValueError(
                f"{name} is {term} at {shape!r}; give a number that no other term has,"
                " or three or four rising numbers"
            )
        terms[term] = (*shape[:2], *shape[-2:])
    return terms


def _rule(
    text: str, weight: Any, inputs: Mapping[str, Terms], output: str, outcomes: Iterable[str]
) -> Rule:
    where = f"the rule {text!r}"
    if not (match := _RULE.fullmatch(text)) or match["output"] != output:
        raise ValueError(
            f"{where} should read: if INPUT is [not] TERM [and ...] then {output} is TERM"
            + "; for `or`, write two rules" * (" or " in text)
        )
    if not (_is_number(weight) and 0 <= weight <= 1):
        raise ValueError(f"{where} has the weight {weight!r}; give a number from 0 to 1")
    conditions = []
    for name, negation, term in re.findall(_CONDITION, match[1]):
        _check_known(name, inputs, where)
        _check_known(term, inputs[name], where)
        conditions.append(Condition(name, term, bool(negation)))
    _check_known(match["term"], outcomes, where)
    return Rule(text, tuple(conditions), match["term"], weight)
