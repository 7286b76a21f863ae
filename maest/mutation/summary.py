"""Puts a job's mutants and their fates in the form of its report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..core.mutants import Mutant, lines_of
from ..ontology.mutation import Fate, Mutants
from ..ontology.mutation_report import (
    Location,
    MutantResult,
    MutatedFile,
    MutationReport,
    NamedTest,
    Position,
    TestFile,
)
from ..ontology.program import Job
from .docket import Docket


def mutation_report(
    job: Job, made: Mutants, docket: Docket, resumed: int, undone: Sequence[str]
) -> MutationReport:
    assert job.mutation
    lines = {file: lines_of(source) for file, source in made.sources.items()}
    results: dict[str, list[MutantResult]] = defaultdict(list)
    for mutant in made.mutants:
        fate = docket.fates.get(mutant.id, Fate(mutant.id, "Pending"))
        results[mutant.file].append(_result(mutant, fate, lines[mutant.file]))
    tests: dict[str, list[NamedTest]] = defaultdict(list)
    for test in sorted({test for fate in docket.fates.values() for test in fate.killers}):
        file, _, name = test.partition("::")
        tests[file].append(NamedTest(id=test, name=name or file))
    unsettled = [fate for fate in docket.fates.values() if fate.status == "Pending"]
    return MutationReport(
        job=job.id,
        files={
            f: MutatedFile(source=made.sources[f], mutants=tuple(r)) for f, r in results.items()
        },
        testFiles={file: TestFile(tests=tuple(named)) for file, named in tests.items()},
        targets=job.targets,
        arguments=job.mutation.arguments,
        is_selective=job.mutation.lines is not None or job.mutation.only is not None,
        fail_under=job.mutation.fail_under,
        resumed=resumed,
        flaky=tuple(sorted(docket.flaky)),
        problems=made.problems,
        undone=(*undone, *(f"mutant {f.mutant} has no verdict: {f.reason}" for f in unsettled)),
    )


def _result(mutant: Mutant, fate: Fate, lines: list[bytes]) -> MutantResult:
    def position(line: int, offset: int) -> Position:
        return Position(line=line, column=len(lines[line - 1][:offset].decode()) + 1)

    return MutantResult(
        id=mutant.id,
        mutatorName=mutant.operator,
        replacement=mutant.replacement,
        location=Location(start=position(*mutant.span[:2]), end=position(*mutant.span[2:])),
        status=fate.status,
        statusReason=fate.reason,
        killedBy=fate.killers,
        testsCompleted=fate.tests,
        static=fate.is_static,
        description=mutant.change,
        function=mutant.scope,
    )
