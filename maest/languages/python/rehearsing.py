"""Finds the tests that fail once they are written down and pytest runs them.

Replays imitate pytest, but its streams, its stack and its order of imports are its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...ontology.evidence import TestCase
from .export import stems, suite_file, tests_by_module
from .suite import named_tables, suite_text
from .workbench import Workbench

# Leaving a test out can change those after it.
_MOST_ROUNDS = 4
_PATIENCE_SECONDS, _SECONDS_A_TEST = 180, 5


async def failing_cases(bench: Workbench, tests: Sequence[TestCase]) -> tuple[str, ...]:
    survey, job = await bench.survey(), bench.job
    modules = {
        suite_file(stem, ".py"): module
        for module, stem in stems(survey.modules, Path(job.root)).items()
    }
    failing: set[str] = set()
    async with bench.bare_worker() as worker:
        for _ in range(_MOST_ROUNDS):
            left = tests_by_module([t for t in tests if t.candidate.case not in failing], survey)
            texts = {
                file: suite_text(module, own, survey, Path(worker.scratch), job.aids)
                for file, module in modules.items()
                if (own := left[module.name])
            }
            within = _PATIENCE_SECONDS + _SECONDS_A_TEST * len(tests)
            if not texts or not (failed := await worker.ask("rehearse", within, texts=texts)):
                break
            tables = {
                file: named_tables(left[modules[file].name], survey)
                for file in {file for file, _, _ in failed}
            }
            for file, name, row in failed:
                rows = tables[file][name].tests
                failing.update(t.candidate.case for t in (rows if row is None else [rows[row]]))
    return tuple(sorted(failing))
