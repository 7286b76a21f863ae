"""The tests that `--fill` has found: which of them kill, and putting those on disk."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..languages.python.export import stems
from ..languages.python.formatting import formatted
from ..languages.python.suite import named_tables, suite_text
from ..ontology.evidence import TestCase
from ..ontology.mutation import DETECTED
from ..ontology.mutation_report import MutationReport
from ..ontology.program import Job, Module
from ..ontology.report import WrittenFile
from ..ontology.tasks import Conclusion, MutationResult
from ..store.database import STATE_FOLDER
from ..store.files import free_path, is_ours, write_sealed

DRAFTS = "maest-fill"
_MOST_PURPOSES = 3


def _by_file(found: Conclusion, root: Path) -> Iterator[tuple[str, Module, list[TestCase]]]:
    survey, tests = found.survey, defaultdict(list)
    for test in found.tests:
        tests[survey.unit[test.candidate.entry].module].append(test)
    for module, stem in stems(survey.modules, root).items():
        if tests[module.name]:
            yield f"test_{stem}_mutants.py", module, tests[module.name]


def drafts(found: Conclusion, job: Job, root: Path) -> dict[str, str]:
    """By path from the root."""
    return {
        f"{DRAFTS}/{name}": suite_text(module, tests, found.survey, root / DRAFTS, job.aids)
        for name, module, tests in _by_file(found, root)
    }


def proven(
    report: MutationReport, found: Conclusion, check: MutationReport, root: Path
) -> MutationResult:
    """Keeps the test functions that killed a survivor in the `check` of the drafts."""
    unsound = {test.partition("[")[0] for test in check.flaky}
    purposes: dict[str, list[str]] = defaultdict(list)
    filled = set()
    for _, mutant in check.mutants:
        function = "".join(mutant.killedBy).partition("[")[0]
        if mutant.status in DETECTED and function and function not in unsound:
            filled.add(mutant.id)
            where = mutant.function or "the module"
            purposes[function].append(f"Fails if, in {where}, {mutant.description}.")
    kept = [
        test.model_copy(update={"purposes": tuple(dict.fromkeys(own))[:_MOST_PURPOSES]})
        for name, _, tests in _by_file(found, root)
        for function, table in named_tables(tests, found.survey).items()
        if (own := purposes.get(f"{DRAFTS}/{name}::{function}"))
        for test in table.tests
    ]
    files = {
        name: file.model_copy(
            update={
                "mutants": tuple(
                    m.model_copy(update={"filled": m.id in filled}) for m in file.mutants
                )
            }
        )
        for name, file in report.files.items()
    }
    undone = (*report.undone, *found.tally.undone, *check.undone)
    return MutationResult(
        report=report.model_copy(update={"files": files, "is_filled": True, "undone": undone}),
        fill=Conclusion(survey=found.survey, tests=tuple(kept)),
    )


def mutation_report_of(
    job: Job,
    result: MutationResult,
    interrupted: bool,
    failures: Sequence[str],
    messages: Mapping[str, int],
) -> MutationReport:
    """Writes the tests too."""
    undone, written = [*result.report.undone, *failures], tuple[WrittenFile, ...]()
    try:
        written = tuple(_write(job, result.fill)) if result.fill else ()
    except OSError as error:
        undone.append(f"the tests could not be written: {error}")
    details = {"job": job.id, "interrupted": interrupted, "messages": dict(messages)}
    return result.report.model_copy(update=details | {"undone": tuple(undone), "written": written})


def _write(job: Job, found: Conclusion) -> Iterator[WrittenFile]:
    root, out = Path(job.root), Path(job.out)
    files = {out / name: (module, tests) for name, module, tests in _by_file(found, root)}
    texts = {path: suite_text(*files[path], found.survey, out, job.aids) for path in files}
    for wanted, text in formatted(texts, root).items():
        path = free_path(wanted) if STATE_FOLDER in out.parts else _beside(wanted, text)
        write_sealed(path, text)
        yield WrittenFile(path=str(path), tests=len(files[wanted][1]))


def _beside(wanted: Path, text: str) -> Path:
    """An earlier file may be part of the suite by now, and be why other mutants did not survive."""
    numbered = (wanted.with_stem(f"{wanted.stem}_{number}") for number in itertools.count(2))
    return next(
        path
        for path in itertools.chain([wanted], numbered)
        if not (path.exists() or path.is_symlink())
        or (is_ours(path) and path.read_text("utf-8").endswith(text))
    )
