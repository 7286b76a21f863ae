"""A synthetic project's history, and the agents' work from it to an order, with no pytest.

    large_suite.py TESTS MODULES store|order, in an empty folder

Each test runs 2 functions in each of 20 modules, most of them near its own. Then 20 functions and
one module's top level are edited, so that every test has to be ordered.
"""

import sys
from pathlib import Path
from random import Random

from maest.ontology.learning import PredictProneness
from maest.ontology.program import Job
from maest.ontology.suite import Clues, Suite
from maest.prioritization.agents.cases import Situation
from maest.prioritization.impact import Impacts
from maest.prioritization.order import Ordering, survey_run
from maest.prioritization.project.cases import ProjectTests
from maest.prioritization.project.modules import ProjectModules
from maest.prioritization.selection import Selection
from maest.store import history
from maest.store.database import transaction

TESTS, MODULES = map(int, sys.argv[1:3])
BATCH, FUNCTIONS, REACHED = 250, 6, 20
IDS = [f"tests/test_m{test * MODULES // TESTS}.py::test_{test}" for test in range(TESTS)]
rng = Random(0)


def fact(module, function):
    return f"code:app/p{module // 50}/m{module}.py:{function}\tdigest"


def store():
    tables = {"shared": history.pack_facts(fact(module, "") for module in range(MODULES))}
    passes = {}
    for start in range(0, TESTS, BATCH):
        places = {}
        for test in range(start, start + BATCH):
            near = (test * MODULES // TESTS + round(rng.gauss(0, 30)) for _ in range(10 * REACHED))
            modules = list(dict.fromkeys(module % MODULES for module in near))[:REACHED]
            facts = [fact(m, f"f{f}") for m in modules for f in rng.sample(range(FUNCTIONS), 2)]
            mask = sum(1 << places.setdefault(found, len(places)) for found in facts)
            passes[IDS[test]] = history.Pass(str(start), "shared", f"{mask:x}")
        tables[str(start)] = history.pack_facts(places)
    results = [history.Result(test, "passed", rng.lognormvariate(-5, 1), "", "") for test in IDS]
    with transaction(Path.cwd()) as database:
        history.add_results(database, results)
        history.add_passes(database, passes, tables, ())


def order():
    job = Job(id="0", root=".", python="", jobs=2)
    suite = Suite(tests=IDS, groups=range(TESTS))
    with transaction(Path.cwd(), writing=False) as database:
        known = history.read_history(database)
    stale = {fact(0, ""), *(fact(module, "f0") for module in rng.sample(range(MODULES), 20))}
    selection = Selection(suite, Impacts(known, stale, ()), changed=True)
    survey = survey_run(suite, selection, known, job, Clues())
    situation = Situation.unpacked(survey.situation.packed())
    edited = situation.is_edited.nonzero()[0].tolist()
    risks = ProjectModules(job).predict(PredictProneness(modules=situation.modules, edited=edited))
    priorities = ProjectTests(job).predict(situation, risks)
    found = Ordering(suite, selection, survey, risks, priorities).order(job)
    assert (len(found.planned()), len(risks.values)) == (TESTS, MODULES)


{"store": store, "order": order}[sys.argv[3]]()
