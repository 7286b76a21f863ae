"""The cases that a specification's tables call for."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

from ...core.cases import Node, Steps, ref
from ..program.literals import NotLiteral, literal
from ..running import Run
from ..specification.model import Contract
from ..specification.rows import inputs_for
from .partitions import representatives
from .values import Values

_MOST_PAIRS = 20_000


def table_cases(contract: Contract, values: Values) -> Iterator[tuple[Steps, str]]:
    """Each row at its boundaries, the first with the row's place; then where two rows meet."""
    if not contract.rows:
        return
    operation = values.catalog.entries[contract.unit][0]
    parameters = operation.signature.parameters
    usual = {
        p.name: [v for v in representatives(p, values) if not isinstance(v, Node)][:4]
        or _built(representatives(p, values)[0])
        for p in parameters
    }
    rules = [row for row in contract.rows if not row.is_example]
    pairs = itertools.islice(itertools.combinations(rules, 2), _MOST_PAIRS)
    for rows in itertools.chain(((row,) for row in contract.rows), pairs):
        for count, given in enumerate(inputs_for(rows, usual)):
            kept = [
                p
                for p in parameters
                if p.required or not p.by_name or given[p.name] is not p.default
            ]
            with contextlib.suppress(NotLiteral):
                names = [p.name for p in kept if p.by_name and not (p.required and p.by_position)]
                step = operation.step(ref(0), [literal(given[p.name]) for p in kept], names)
                receiver = _receiver(operation.owner, values)
                yield (*receiver, step), rows[0].where * (count == 0 and not rows[1:])


def _built(value: object) -> list[object]:
    with contextlib.suppress(Exception):
        return [Run().evaluate(value)]  # type: ignore[arg-type]
    return []


def _receiver(owner: type | None, values: Values) -> Steps:
    if owner is None:
        return ()
    constructor = values.catalog.constructor(owner)
    if constructor and not any(p.required for p in constructor.signature.parameters):
        return (constructor.step(None, [], []),)
    if not (made := values.receiver(owner)):
        raise NotLiteral
    return (made,)
