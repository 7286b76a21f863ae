"""What a cluster keeps: it opens after an upgrade, says when it is damaged, and stays bounded."""

import contextlib
import os
import sqlite3
import time
import zlib

import pytest
from clusters import Cluster, wait_until

from maest import MaestError, UsageError
from maest.cluster import locks
from maest.cluster.copies import synchronise
from maest.cluster.journal import Journal
from maest.ontology.bundles import File
from maest.ontology.jobs import Ending
from maest.ontology.program import Job
from maest.store.blobs import Blobs

JOB = Job(id="0000000a", root="", python="", user="owner.serve", project="shop")
FIRST_SCHEMA = """
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, user TEXT NOT NULL, project TEXT NOT NULL, command TEXT NOT NULL,
    submitted REAL NOT NULL, state TEXT NOT NULL, job TEXT NOT NULL,
    starts INTEGER NOT NULL DEFAULT 0, is_cancelled INTEGER NOT NULL DEFAULT 0, ending BLOB
);
CREATE TABLE steps (job TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX steps_by_job ON steps (job);
PRAGMA user_version = 1;
"""


def write_first_journal(path, ending):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(FIRST_SCHEMA)
        insert = "INSERT INTO jobs VALUES (?, 'owner.serve', 'shop', 'test', 1, ?, ?, 1, 0, ?)"
        database.execute(insert, (JOB.id, "finished", JOB.model_dump_json(), ending))
        database.execute(insert, ("0000000b", "running", JOB.model_dump_json(), None))
        database.execute("INSERT INTO steps VALUES ('0000000b', 'half way')")


def used(folder, days_ago):
    folder.mkdir(parents=True)
    with locks.try_lock(folder) as lock:
        os.utime(lock.fileno(), (time.time() - days_ago * 86400,) * 2)


def test_a_journal_of_the_first_schema_opens_whole(tmp_path):
    ending = Ending(job=JOB, seconds=3)
    write_first_journal(path := tmp_path / "j", zlib.compress(ending.model_dump_json().encode()))
    with contextlib.closing(Journal(path)) as journal:
        assert (journal.ending(JOB.id), journal.start("0000000b")) == (ending, (JOB, 2))
        assert list(journal.notes("0000000b")) == ["half way"]
        journal.end("0000000b", "finished", ending, "3 passed")
        assert [line.outcome for line in journal.lines(9)] == ["3 passed", ""]


@pytest.mark.parametrize("place", [0, 4096])
def test_a_damaged_journal_is_named_at_the_start_and_left_as_it_is(tmp_path, place):
    write_first_journal(path := tmp_path / "journal.sqlite", b"")
    (data := bytearray(path.read_bytes()))[place : place + 100] = b"x" * 100
    path.write_bytes(data)
    with pytest.raises(UsageError, match=r"journal\.sqlite is damaged; move it away"):
        Journal(path)
    assert path.read_bytes() == data


def test_a_server_outlives_a_damaged_record_and_leaves_nothing_for_long(project, tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.maest("cluster", "init")
        old = [cluster.home / "state/projects/old", cluster.base / "cache/maest/copies/old-0"]
        for folder in old:
            used(folder, days_ago=200)
        write_first_journal(cluster.home / "state/journal.sqlite", b"nonsense")
        cluster.serve("--jobs", 1, "--listen", "127.0.0.1:0")
        wait_until(lambda: not any(list(folder.parent.glob("old*")) for folder in old))
        outcome = project.maest("report", JOB.id, "--cluster", cluster.user)
        assert (outcome.status, f"job {JOB.id} is damaged" in outcome.err) == (2, True)
        assert cluster.processes["serve"].poll() is None

        cluster.kill("serve")
        assert list(cluster.base.glob("maest-*"))
        cluster.maest("web", "--token")
        assert not list(cluster.base.glob("maest-*"))


def test_folders_go_when_long_unused_or_too_many_but_not_while_in_use(tmp_path):
    for name, days_ago in {"a": 0.1, "b": 2, "c": 3, "d": 30, "held": 30}.items():
        used(tmp_path / name, days_ago)
    with locks.try_lock(tmp_path / "held") as lock:
        os.utime(lock.fileno(), (0, 0))
        for most, left in [(9, "a b c held"), (2, "a b held"), (0, "a held")]:
            locks.prune(tmp_path, days=14, most=most)
            assert {path.stem for path in tmp_path.iterdir()} == set(left.split())


def test_a_damaged_content_never_becomes_part_of_a_copy(tmp_path):
    digest = (blobs := Blobs(tmp_path)).put(b"def test_it(): assert 0")
    (tmp_path / digest).write_bytes(b"")
    with pytest.raises(MaestError, match=r"copy of test_it\.py is damaged"):
        synchronise(tmp_path / "copy", {"test_it.py": File(digest)}, {}, blobs)
