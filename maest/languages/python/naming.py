"""Names a test for the behaviour that it holds the code to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...core.cases import COLLECTIONS, Node, Value, decode_value, ref, refs_in
from ...ontology.program import Survey
from .source import snake_case
from .tables import Table

_LONGEST = 76
_KINDS = {str: "text", int: "number", float: "number", bool: "true_or_false"}


def name_for(qualname: str) -> str:
    return "test_" + "_".join(filter(None, map(snake_case, qualname.split("."))))


def names_of(tables: Sequence[Table], survey: Survey) -> list[str]:
    """Each gets the first of its possible names that is free."""
    shared = [
        set.intersection(*(set(test.candidate.goals) for test in table.tests)) for table in tables
    ]
    reached = Counter(
        g for table in tables for g in {g for t in table.tests for g in t.candidate.goals}
    )
    taken: dict[str, None] = {}
    for table, goals in zip(tables, shared, strict=True):
        unit = survey.unit[table.tests[0].candidate.entry]
        goals = {
            goal
            for goal in goals
            if survey.labels.get(goal, "").partition("_is_")[0] in _subjects(table)
        }
        labelled = sorted(
            goals & survey.labels.keys(), key=lambda g: (reached[g], g not in unit.labels, -g)
        )
        labels = [survey.labels[goal] for goal in labelled[:4]]
        is_telling = bool(labelled) and reached[labelled[0]] == 1
        step, qualname = table.steps[-1], unit.qualname
        if step.kind in ("get", "method") and qualname.startswith("_"):
            # What a descriptor or a private base class does goes by the name that is used.
            qualname = f"{table.tests[0].observation.types[0]}.{step.name}"
        options = [
            n for n in _options(name_for(qualname), table, labels, is_telling) if len(n) <= _LONGEST
        ]
        options = options or [name_for(qualname)]
        numbered = (f"{options[0]}_{number}" for number in range(2, len(tables) + 2))
        taken[next(n for names in (options, numbered) for n in names if n not in taken)] = None
    return list(taken)


def _subjects(table: Table) -> set[str]:
    """A condition on a local variable would mean nothing to the reader of a test."""
    names = {name.strip("_").lower() for name in table.tests[0].candidate.names.values()}
    return {"it", *names, *(f"length_of_{name}" for name in names)}


def _options(start: str, table: Table, labels: list[str], is_telling: bool) -> Iterator[str]:
    outcome, is_vague = _outcome(table)
    keywords = [snake_case(name) for name in table.steps[-1].keywords]
    earlier = [
        snake_case(s.name) for s in table.steps[:-1] if s.kind in ("method", "assign", "operator")
    ]
    given = f"_with_{'_and_'.join(keywords[:2])}" * bool(keywords)
    conditions = [f"{start}{f'_{outcome}' * (not is_vague)}_when_{label}" for label in labels]
    yield from conditions[: int(is_telling and (is_vague or outcome.startswith("raises")))]
    yield f"{start}{given}_{outcome}"
    yield from (f"{start}_after_{name}_{outcome}" for name in reversed(earlier))
    yield from (
        f"{start}_with_{name}_{outcome}" for name in (*keywords[::-1], *table.steps[0].keywords)
    )
    yield from conditions
    for arg in table.steps[-1].args[::-1]:
        if not refs_in(arg) and getattr(arg, "kind", "") != "hole":
            yield f"{start}_for_{_description(arg)}_{outcome}"
    yield f"{start}_{outcome}"


def _outcome(table: Table) -> tuple[str, bool]:
    """And whether that says little."""
    seen, last = table.tests[0].observation, len(table.steps) - 1
    if seen.exception:
        return f"raises_{snake_case(re.split('[:.]', seen.exception)[-1])}", False
    subjects = [decode_value(check.subject, last + 1) for check in seen.checks]
    own = [at for at, subject in enumerate(subjects) if refs_in(subject) == {last}]
    changed = [
        s
        for s, c in zip(subjects, seen.checks, strict=True)
        if c.after == last and refs_in(s) != {last}
    ]
    if not own or (changed and seen.checks[own[0]].expected == "null"):
        first = changed[0] if changed else None
        return f"sets_{snake_case(first.name)}" if isinstance(
            first, Node
        ) and first.kind == "get" else "updates_state", True
    if subjects[own[0]] != ref(last):
        return f"gives_{snake_case(seen.types[last]) if seen.types else 'object'}", True
    if seen.checks[own[0]].relation in ("nan", "callable"):
        return f"returns_{seen.checks[own[0]].relation}", False
    values = [decode_value(test.observation.checks[own[0]].expected) for test in table.tests]
    words = {_description(value) for value in values}
    if len(words) > 1:
        words = {
            value.kind * (value.kind in COLLECTIONS)
            if isinstance(value, Node)
            else _KINDS.get(type(value), "")
            for value in values
        }
    word = words.pop() if len(words) == 1 and "" not in words else "expected_value"
    return f"returns_{word}", word in (*_KINDS.values(), "list", "dict", "tuple", "expected_value")


def _description(value: Value) -> str:
    if isinstance(value, Node):
        if value.kind in ("name", "call"):
            return snake_case(re.split("[:.]", value.name)[-1]) or "value"
        return value.kind if value.args or value.name else f"empty_{value.kind}"
    if isinstance(value, float) or (type(value) is int and not 0 <= value < 10_000):
        return "negative_number" if value < 0 else "number"
    if value == "":
        return "empty_text"
    is_wordy = re.fullmatch(r"[A-Za-z][a-z ]{3,20}|\d{1,4}", str(value))
    return str(value).lower().strip().replace(" ", "_") if is_wordy else "text"
