"""Adds a run's results to the history."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Sequence

from ..core.outcomes import has_failed
from ..ontology.learning import ObserveTests
from ..ontology.suite import Learn
from ..store.history import (
    PASSES_KEPT,
    Pass,
    Result,
    add_passes,
    add_results,
    pack_facts,
    unpack_facts,
)
from .impact import Impacts


def observation(work: Learn, chosen: Sequence[int]) -> ObserveTests:
    """How the chosen tests did."""
    by_test = {result.attempt.test: result for result in work.results}
    results = list(map(by_test.get, chosen))
    return ObserveTests(
        failed=tuple(has_failed(r.attempt.outcome) if r else None for r in results),
        seconds=tuple(r.attempt.seconds if r else None for r in results),
        unstable=tuple(i for i, r in enumerate(results) if r and r.instability),
    )


def learn(
    database: sqlite3.Connection,
    work: Learn,
    impacts: Impacts,
    read: Callable[[str], bytes],
) -> None:
    """`read` gives the facts that have a content hash."""
    passes: dict[str, Pass] = {}
    superseded: list[int] = []
    standings = []
    for result in work.results:
        attempt, impact = result.attempt, impacts.of(result.id)
        # A test whose own file has been edited gets a fresh start.
        is_mended = (
            result.number == 1
            and impact
            and any(f"code:{result.id.partition('::')[0]}:" in f for f in impact.own)
        )
        instability = "" if is_mended else result.instability
        # The same message next time would spare the failure its recheck.
        message = attempt.message if result.is_settled else ""
        standings.append(Result(result.id, attempt.outcome, attempt.seconds, message, instability))
        # A pass that held is replaced by this one, or has just been proved wrong.
        holding = impact.holding if impact else []
        earlier = impacts.history.passes.get(result.id, ())
        holding = holding + [p.row for p in earlier if p.is_provisional and not attempt.is_failure]
        others = [p.row for p in earlier if p.row not in holding]
        superseded += holding + others[PASSES_KEPT - 1 :]
        if result.facts and not attempt.is_failure:
            passes[result.id] = Pass(
                result.facts, f"{result.shared} {work.closing}".strip(), attempt.depends
            )
    add_results(database, standings)
    digests = {
        digest for recorded in passes.values() for digest in (recorded.facts, recorded.shared)
    }
    tables = {
        name: pack_facts(f for part in name.split() for f in unpack_facts(read(part)))
        for name in digests
    }
    add_passes(database, passes, tables, superseded)
