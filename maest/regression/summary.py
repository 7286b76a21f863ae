"""Turns what a conductor found into the report of a run."""

from __future__ import annotations

from ..ontology.report import NotRun, RanTest, RunReport
from ..ontology.suite import Suite
from .conductor import Conductor

_MOST_DETAILED = 200
_STOPS = {
    "budget": "did not fit the budget",
    "interrupted": "the run was interrupted",
    "exit": "the suite asked pytest to stop",
    "lost": "maest failed",
    "": "the run stopped at a failure",
}


def collection_errors(suite: Suite) -> list[RanTest]:
    return [
        RanTest(id=node, outcome="error", agent="execution", message=text)
        for node, text in suite.errors
    ]


def status_of(conductor: Conductor) -> int:
    """What pytest's would be, had one pytest seen it all."""
    has_failed = any(result.attempt.is_failure for result in conductor.results.values())
    return 2 if conductor.stop == "exit" else int(has_failed or bool(conductor.suite.errors))


def failure_output(conductor: Conductor) -> str:
    failures = [r for _, r in sorted(conductor.results.items()) if r.attempt.is_failure]
    parts = [f"{f' {r.id} ':_^80}\n{r.attempt.detail}\n" for r in failures[:_MOST_DETAILED]]
    parts += [f"ERROR {node} - {text}" for node, text in conductor.suite.errors]
    parts += [f"{r.attempt.outcome.upper()} {r.id} - {r.attempt.message}" for r in failures]
    return "\n".join(parts)


def summarise_run(job: str, conductor: Conductor) -> RunReport:
    suite, order, results = conductor.suite, conductor.order, conductor.results
    ran = sorted(results, key=conductor.started.__getitem__)
    tests = collection_errors(suite)
    positions = {index: position for position, index in enumerate(ran, len(tests))}
    for index in ran:
        result, attempt = results[index], results[index].attempt
        tests.append(
            RanTest(
                id=result.id,
                outcome=attempt.outcome,
                agent=result.agent,
                attempt=result.number,
                seconds=round(attempt.seconds, 5),
                message=attempt.message,
                instability=result.instability,
                reason=order.reasons[index],
                priority=order.priorities[index] if order.priorities else 0.0,
                position=index,
            )
        )
    planned = order.planned()
    fatal = {
        index: f"its agent was lost in all {conductor.losses[index]} attempts (last: {cause})"
        for index, cause in conductor.fatal.items()
        if index not in results
    }
    return RunReport(
        job=job,
        tests=tuple(tests),
        not_run=tuple(
            NotRun(
                id=test,
                reason=fatal.get(index)
                or (_STOPS[conductor.stop] if index in planned else order.reasons[index]),
            )
            for index, test in enumerate(suite.tests)
            if index not in results
        ),
        lanes=tuple(
            tuple(positions[i] for i in lane if i in positions) for lane in conductor.sequences
        ),
        undone=tuple(f"{suite.tests[index]} has no result: {why}" for index, why in fatal.items()),
        serial_because=suite.serial_because,
        interrupted=conductor.stop == "interrupted",
    )
