"""Has the collector do what an execution agent is asked."""

from __future__ import annotations

import asyncio

from ...ontology.suite import (
    Attempts,
    Changes,
    CheckFacts,
    CloseLanes,
    Clues,
    Collect,
    EndRun,
    FindClues,
    LeaveOut,
    Publish,
    RunTests,
    Suite,
)
from ...sandbox.collector import Collector
from ...store.blobs import Blobs
from ...store.history import pack_facts, unpack_facts

SuiteWork = Collect | CheckFacts | FindClues | LeaveOut | RunTests | CloseLanes | Publish | EndRun


async def carry_out(
    work: SuiteWork, collector: Collector, agent: str, blobs: Blobs, cancelled: asyncio.Event
) -> Suite | Changes | Clues | Attempts:
    match work:
        case Collect():
            return Suite(**await collector.described())
        case EndRun():
            return Suite(**await collector.ask("finish"))
        case CheckFacts(facts=digest):
            return Changes(**await collector.ask("check", facts=unpack_facts(blobs.get(digest))))
        case FindClues(facts=facts):
            return Clues(**await collector.ask("find_clues", facts=facts))
        case LeaveOut(tests=tests):
            found = await collector.ask("choose", left_out=tests)
        case CloseLanes():
            found = await collector.ask("close")
        case Publish(attempts=attempts):
            found = await collector.ask("publish", results=attempts)
        case RunTests():
            halting = asyncio.ensure_future(_halt_when(cancelled, collector))
            batch = work.model_dump(exclude={"kind"}) | {"lane": work.lane or agent}
            try:
                found = await collector.ask("run", **batch)
            except asyncio.CancelledError:
                collector.tell("abandon", lane=batch["lane"])
                raise
            finally:
                halting.cancel()
    for table in found.keys() & {"facts", "shared"}:
        found[table] = blobs.put(pack_facts(found[table]))
    return Attempts(agent=agent, **found)


async def _halt_when(cancelled: asyncio.Event, collector: Collector) -> None:
    await cancelled.wait()
    await collector.ask("halt")
