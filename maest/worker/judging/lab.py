"""Where a suspect case is examined: during the search, and again in a fresh process."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...core.breaches import Breach
from ...core.cases import Steps, decode, encode
from ..confinement.cell import Cell
from ..forks import Channel, Forks
from ..program.units import Unit
from ..replay.surroundings import Surroundings
from ..search.knowledge import Knowledge
from ..search.trials import Trial, Trials
from ..specification.reporting import against_specification
from .differences import difference
from .exceptions import unintended
from .growth import explosion
from .hangs import termination
from .inverses import round_trip
from .laws import broken_laws
from .robustness import fragility
from .soaking import soak

# How long a case may compute before it counts as stuck.
_SEARCHING_SECONDS, _CONFIRMING_SECONDS = 0.03, 1.0


class Lab:
    def __init__(self, knowledge: Knowledge, trials: Trials, is_confirming: bool = False) -> None:
        self.knowledge = knowledge
        self.catalog = knowledge.catalog
        self.trials = trials
        self.is_confirming = is_confirming
        # Each class, with a law that there was no time to try on it.
        self.too_slow: set[tuple[type, str]] = set()
        self.patience = _CONFIRMING_SECONDS if is_confirming else _SEARCHING_SECONDS

    def examine(self, oracle: str, steps: Steps) -> Iterator[Breach]:
        return filter(None, _EXAMINERS[oracle](self, steps))

    def breach(self, trial: Trial, oracle: str, **details: Any) -> Breach:
        return Breach(
            oracle,
            entry=trial.entry,
            case=encode(trial.steps),
            finishes=trial.finishes,
            stubs=trial.stubs,
            **details,
        )

    def docs(self, unit: Unit) -> str:
        return self.catalog.sources[unit.module].docs_of(unit)

    def nodes_at(self, file: str, line: int) -> list[ast.AST]:
        """Those that span the line, outermost first."""
        unit = self.catalog.unit_at(file, line)
        nodes = (node for d in (unit.definitions if unit else ()) for node in ast.walk(d))
        return [
            n
            for n in nodes
            if isinstance(n, ast.stmt | ast.expr) and n.lineno <= line <= (n.end_lineno or 0)
        ]


def examined(
    knowledge: Knowledge,
    cell: Cell,
    forks: Forks,
    suspect: dict[str, Any],
    surroundings: Surroundings | None = None,
) -> Any:
    """The suspect's breach, if it shows in a fresh process. A later job knows only its oracle."""
    is_confirming = surroundings is not None
    oracle, _, cause = suspect["suspicion"].rpartition(" #")[0].partition(" ")

    def work(channel: Channel) -> None:
        cell.tighten()
        lab = Lab(knowledge, Trials(knowledge, cell.guard, channel), is_confirming)
        lab.trials.limit = lab.patience if is_confirming else lab.trials.limit
        if knowledge.contracts:
            knowledge.contracts.faulty = set(suspect["stubs"])
        found = list(lab.examine(oracle, decode(suspect["case"])))
        # Code that goes through all the objects of the process sees maest's too.
        if surroundings and surroundings.looked_around:
            return
        # An earlier job's cause may be on another line by now.
        found.sort(key=lambda breach: breach.cause != cause)
        channel.send(next((b for b in found if b.cause == cause or is_confirming), None))

    return next(iter(forks.run(work).messages), None)


def _one(
    examiner: Callable[[Lab, Steps], Breach | None],
) -> Callable[[Lab, Steps], Iterable[Breach | None]]:
    return lambda lab, steps: [examiner(lab, steps)]


_EXAMINERS: dict[str, Callable[[Lab, Steps], Iterable[Breach | None]]] = {
    "unintended_exception": _one(unintended),
    "termination": _one(termination),
    "performance": _one(explosion),
    "reliability": _one(soak),
    "robustness": _one(fragility),
    "differential": _one(difference),
    "specification": _one(against_specification),
    "contradiction": _one(against_specification),
    "law": lambda lab, steps: itertools.chain(broken_laws(lab, steps), [round_trip(lab, steps)]),
}
