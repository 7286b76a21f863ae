"""A project's way to another machine: packed, sent in pieces, and laid out again."""

import asyncio
import os
import sys
import tempfile
import venv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maest import MaestError, UsageError
from maest.cluster.copies import synchronise
from maest.cluster.environments import Environments, Interpreter
from maest.cluster.home import Home
from maest.cluster.packing import pack
from maest.cluster.profiles import read_profile
from maest.ontology.bundles import ENVIRONMENT, Bundle, File, Packages
from maest.ontology.transfer import Fetch, Pieces, Sizes
from maest.sandbox.jail import Jail
from maest.society.transfer import Assembly, download, pieces_of, upload
from maest.society.wire import LARGEST_BODY
from maest.store.blobs import Blobs

paths = st.lists(st.sampled_from(["a", "b", "a", "b", "..", ".", ""]), min_size=1, max_size=3).map(
    "/".join
)
layouts = st.tuples(
    st.dictionaries(paths, st.binary(max_size=2), max_size=3),
    st.dictionaries(paths, paths, max_size=2),
)


@settings(max_examples=300)
@given(st.lists(layouts, min_size=1, max_size=3))
def test_a_copy_is_exactly_its_last_bundle_and_nothing_leads_out_of_it(layouts):
    with tempfile.TemporaryDirectory() as name:
        blobs, copy = Blobs(Path(name, "contents")), Path(name, "deep/down/copy").resolve()
        for contents, links in layouts:
            files = {path: File(blobs.put(data)) for path, data in contents.items()}
            try:
                Bundle(files=files, links=links, packages=Packages(python="cpython-3.11"))
            except ValueError:
                continue
            synchronise(copy, files, links, blobs)
            found = {str(p.relative_to(copy)): p for p in copy.rglob("*")}
            assert {
                n: p.read_bytes() for n, p in found.items() if not p.is_symlink() and p.is_file()
            } == contents
            assert all(Path(os.path.realpath(p)).is_relative_to(copy) for p in found.values())
            assert os.listdir(copy.parent) == ["copy"]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([0, 1, 500, 29_999, 30_000, 30_001, 100_000]), max_size=6),
    st.randoms(),
)
def test_contents_arrive_whole_though_pieces_repeat_and_the_store_restarts(sizes, random):
    with tempfile.TemporaryDirectory() as name:
        here, store, there = (Blobs(Path(name, part)) for part in "abc")
        contents = {here.put(data := os.urandom(size)): data for size in sizes}
        assemblies, restarts = [Assembly(store)], [random.randrange(1, 8)]

        async def ask(request):
            assert len(request.model_dump_json()) < LARGEST_BODY
            if isinstance(request, Fetch):
                return pieces_of(request.spans, store)
            if not isinstance(request, Pieces):
                return Sizes(sizes=list(map(store.size, request.digests)))
            restarts[0] -= 1
            assemblies.extend([Assembly(store)] * (restarts[0] == 0))
            for _ in range(random.randint(1, 2)):
                assemblies[-1].take(request)
            return Sizes(sizes=[store.size(span.digest) for span in request.spans])

        asyncio.run(upload(ask, here, contents))
        asyncio.run(download(ask, there, contents))
        assert {digest: there.get(digest) for digest in contents} == contents


def test_a_content_that_does_not_have_its_hash_is_not_kept(tmp_path):
    store, digest = Blobs(tmp_path), "0" * 64
    with pytest.raises(ValueError, match="does not have the hash"):
        Assembly(store).take(Pieces(spans=[(digest, 3, 0, 3)], data="YWJj"))
    assert store.size(digest) == -1


def test_without_a_repository_gitignore_still_counts_and_links_stay_inside(project):
    for name in [
        "app/secrets.py",
        "out/made.txt",
        "env/pyvenv.cfg",
        "env/lib/x.py",
        "secrets/a.txt",
    ]:
        project.write(name)
    project.write(".gitignore", "out/\n")
    (project.root / "near").symlink_to(project.root / "app")
    (project.root / "far").symlink_to(project.temporary)
    packed = pack(project.root, Interpreter.of(sys.executable), [], [])
    assert (list(packed.bundle.files), packed.bundle.links) == (["app/secrets.py"], {"near": "app"})
    assert sorted(packed.held_back) == ["far", "secrets/a.txt"]


def test_templates_c_and_what_a_build_left_in_a_package_travel(project):
    going = ["__init__.py", "_fast.abi3.so", "_version.py", "templates/password.txt", "token.h"]
    staying = ["local_settings.py", "password.txt", "secrets.h", "templates/server.pem"]
    for name in [*going, *staying, "__pycache__/a.pyc", *(f"templates/local_{n}" for n in "abcd")]:
        project.write(f"app/{name}")
    project.write(".gitignore", "*.so\n_version.py\nlocal_*\n")
    packed = pack(project.root, Interpreter.of(sys.executable), [], [])
    assert sorted(packed.bundle.files) == [f"app/{name}" for name in going]
    assert sorted(packed.held_back) == ["4 in app/templates", *(f"app/{name}" for name in staying)]


def test_an_agents_own_environment_is_not_used_once_its_packages_differ(tmp_path):
    venv.create(tmp_path / "own", symlinks=True)
    own = Interpreter.of(str(tmp_path / "own/bin/python"))
    environments = Environments(tmp_path / "built", [own.executable], False, Jail([], False))
    before = own.packages()[0]
    Path(own.folders[ENVIRONMENT], "six-1.0.dist-info").mkdir()
    assert asyncio.run(environments.matching(own.packages()[0], print)) == own
    with pytest.raises(MaestError, match="neither has"):
        asyncio.run(environments.matching(before, print))


def test_credentials_are_private_different_each_time_and_never_replaced(tmp_path):
    homes = [Home(tmp_path / name) for name in "ab"]
    for home in homes:
        home.create("build1", 5222)
    first, second = (home.add("user", "ci") for home in homes)
    assert [path.stat().st_mode & 0o777 for path in (homes[0].folder, first)] == [0o700, 0o600]
    assert read_profile(first).password != read_profile(second).password
    for again in (lambda: homes[0].create("build1", 5222), lambda: homes[0].add("user", "ci")):
        with pytest.raises(UsageError, match="exists"):
            again()
