"""`maest.order_by_coverage` and `maest.order_by_history`: orders for any language and runner."""

from __future__ import annotations

import math

from ..core.errors import UsageError
from ..ontology.rankings import BuildOrder, CoverageOrder, HistoryOrder
from ..project import StrPath, project_root
from ..settings import checked_seed, new_job_id


def order_by_coverage(
    file: StrPath, *, algorithm: str = "ag", seed: int | None = None, root: StrPath = "."
) -> CoverageOrder:
    """Orders the rows of a coverage matrix for the highest APSC."""
    from ..prioritization.coverage import ALGORITHMS, Problem, search, upper_bound
    from ..records.matrices import read_matrix

    if algorithm not in ALGORITHMS:
        raise UsageError(f"algorithm is {algorithm!r}, which is none of: {', '.join(ALGORITHMS)}")
    seed, matrix = checked_seed(seed), read_matrix(project_root(root) / file)
    if not matrix.covered.any():
        raise UsageError(f"no test in {file} covers anything, so no order is better than another")
    problem = Problem(matrix.covered, matrix.elements)
    found = search(problem, algorithm, seed)
    return CoverageOrder(
        job=new_job_id(),
        algorithm=algorithm,
        order=tuple(matrix.names[row] for row in found.order)
        if matrix.names
        else tuple(found.order),
        apsc=100 * found.score,
        start_apsc=100 * found.progress[0],
        upper_bound=100 * max(upper_bound(problem), found.score),
    )


def order_by_history(
    file: StrPath | None = None,
    *,
    replay: bool = False,
    seed: int | None = None,
    learn: bool = True,
    root: StrPath = ".",
) -> HistoryOrder:
    """Orders the next build after those in `file`, or else after the project's own runs.

    With `replay`, also each build of the file from the earlier ones. `learn=False` keeps the
    weights of the rules file.
    """
    from ..prioritization.agents import plausibility
    from ..prioritization.agents.cases import TestCaseAgents
    from ..prioritization.builds import Builds
    from ..prioritization.fuzzy.rules import rules_file
    from ..prioritization.project.memory import reading, wake
    from ..records.histories import read_history_file

    project, replayed = project_root(root), []
    builds = Builds(rules_file(project), checked_seed(seed), learn)
    if file is not None:
        history = read_history_file(project / file)
        for build in history:
            ranking = builds.take_in(build)
            if replay:
                order = tuple(build.spellings.get(test, test) for test in ranking.order)
                replayed.append(BuildOrder(build=build.id, order=order))
        # A last build with no results is the one that is asked about.
        ranking = ranking if all(map(math.isnan, history[-1].failed)) else builds.rank_all()
    elif replay or not learn:
        raise UsageError("--replay and --fixed-weights go with --history FILE")
    else:
        with reading(project) as database:
            builds.tests = wake(TestCaseAgents, project, database)
        if not builds.tests.roster.names:
            raise UsageError(
                "give --coverage FILE or --history FILE, or first `maest record` some results here"
            )
        ranking = builds.rank_all()
    return HistoryOrder(
        job=new_job_id(),
        order=tuple(ranking.order),
        priorities=tuple(ranking.priorities),
        builds=tuple(replayed),
        warnings=tuple(plausibility.outliers(builds.tests)),
    )
