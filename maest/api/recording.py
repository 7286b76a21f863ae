"""`maest.record`: another runner's reports, into the same history. It needs no agents."""

from __future__ import annotations

import hashlib
import os

from ..core.errors import UsageError
from ..ontology.report import FileCoverage, RanTest, RunReport
from ..prioritization.project.cases import observe_record
from ..prioritization.project.learner import start_learner
from ..project import StrPath, project_root
from ..records.reading import load, read_record
from ..settings import new_job_id
from ..store.database import transaction
from ..store.history import (
    Result,
    add_coverage,
    add_results,
    forget_replaced,
    is_new_report,
    read_standings,
)
from ..store.jobs import insert_job


def record(*files: StrPath, root: StrPath = ".") -> RunReport:
    """Takes in JUnit XML, lcov and Cobertura files: all of them or, on a `UsageError`, none."""
    project, job = project_root(root), new_job_id()
    if not files:
        raise UsageError("name at least one file to record")
    names = [os.fspath(file) for file in files]
    records = []
    for name in names:
        data = load(project / name)
        records.append((name, hashlib.sha256(data).hexdigest(), read_record(data, name, project)))

    tests: list[RanTest] = []
    coverage: list[FileCoverage] = []
    repeated = []
    with transaction(project) as database:
        for name, digest, found in records:
            # The same results twice would count as two runs.
            if found.tests and not is_new_report(database, digest, job):
                repeated.append(name)
            else:
                tests += found.tests
                coverage += found.coverage
        if tests:
            observe_record(project, database, tests)
        standings = read_standings(database)
        forget_replaced(database, standings, {test.id for test in tests})
        known = {test: standing.instability for test, standing in standings.items()}
        add_results(
            database,
            (
                Result(t.id, t.outcome, t.seconds, "", t.instability or known.get(t.id, ""))
                for t in tests
            ),
        )
        add_coverage(database, coverage)
        report = RunReport(
            job=job,
            arguments=tuple(names),
            tests=tuple(tests),
            coverage=tuple(coverage),
            already_recorded=tuple(repeated),
        )
        insert_job(database, job, "record", names, report)
    start_learner(project)
    return report
