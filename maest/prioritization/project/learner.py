"""Learns from a project's latest runs, and measures its modules again, in a process of its own."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import threading
from pathlib import Path

from ...core.errors import UsageError
from ...store.database import database_path, transaction
from ...store.history import covered_files
from ..agents.cases import TestCaseAgents
from ..agents.kind import Kind
from ..agents.modules import ModuleAgents
from .memory import FIGURES, LEARNER, load, reading, store, store_weights, wake

_NICENESS = 19
# maest may be importable here only through the working folder, which the learner does not share.
_START = (
    "import sys; sys.path.append(sys.argv[1]);"
    f" from {__name__} import learn_in_background; learn_in_background(sys.argv[2])"
)


def start_learner(root: Path) -> None:
    """Nobody waits for it. If it is killed, the next one does its work."""
    home = Path(__file__).parents[__name__.count(".")]
    process = subprocess.Popen(
        [sys.executable, "-c", _START, home, root],
        cwd="/",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
    threading.Thread(target=process.wait, daemon=True).start()


def learn_in_background(folder: str) -> None:
    """Learners take turns. One that fails leaves its reason, for the next report to give."""
    root = Path(folder)
    fcntl.flock(os.open(database_path(root).parent, os.O_RDONLY), fcntl.LOCK_EX)
    try:
        learn(root)
    except Exception as error:
        reason = str(error) if isinstance(error, UsageError) else repr(error)
        if database_path(root).exists():
            with transaction(root) as database:
                store(database, LEARNER, {"failure": reason})


def learn(root: Path) -> None:
    from .figures import measure_project

    with reading(root) as database:
        if database is None:
            return
        kinds: list[Kind] = [wake(k, root, database) for k in (ModuleAgents, TestCaseAgents)]
        earlier, others = load(database, FIGURES), covered_files(database)
    learners = [agents for agents in kinds if agents.has_lessons]
    for agents in learners:
        agents.learn()
    figures = measure_project(root, earlier, others)
    # The user may have thrown the state away meanwhile.
    if database_path(root).exists():
        with transaction(root) as database:
            for agents in learners:
                store_weights(database, agents)
            store(database, FIGURES, figures)
            store(database, LEARNER, {})
