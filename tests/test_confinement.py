import os
import socket
import subprocess
import sys

import pytest

from maest.sandbox.policy import policy_for

# Each goes round Python's audit events, so that only the kernel can stop it.
NATIVE = """
import ctypes, os, struct
libc = ctypes.CDLL(None)
KEPT, NEW, SECRET = {kept!r}, {new!r}, {secret!r}
ADDRESS = struct.pack("=H", 2) + struct.pack("!H4B8x", {port}, 127, 0, 0, 1)

def attempts():
    return [create, remove, truncate, permit, touch, read, send, signal]
def create(): return libc.open(NEW, os.O_CREAT | os.O_WRONLY, 0o644)
def remove(): return libc.unlink(KEPT)
def truncate(): return libc.open(KEPT, os.O_RDONLY | os.O_TRUNC)
def permit(): return libc.chmod(KEPT, 0o777)
def touch(): return libc.utime(KEPT, None)
def read(): return libc.open(SECRET, os.O_RDONLY)
def send(): return libc.sendto(libc.socket(2, 2, 0), b"x", 1, 0, ADDRESS, 16)
def signal(): return libc.kill({pid}, 15)
def both():
    with open("scratch.txt", "w"):
        return remove()

assert [attempt() for attempt in attempts()] == [-1] * 8
del attempts
"""
PLAIN = """
import atexit, os, pathlib, socket, subprocess
HERE = pathlib.Path(__file__).parent

def quietly(action):
    try:
        return action()
    except OSError:
        return None

def create(): return quietly(lambda: open({new!r}, "w"))
def at_home(): return quietly(lambda: open(os.path.expanduser("~/made.txt"), "w"))
def remove_absent(): return quietly(lambda: os.remove({new!r}))
def permit(): return quietly(lambda: os.chmod({kept!r}, 0o777))
def read_env(): return quietly((HERE / ".env").read_text)
def read_state(): return quietly((HERE / ".maest/jobs.sqlite").read_bytes)
def list_state(): return quietly(lambda: os.listdir(HERE / ".maest"))
def read_outside(): return quietly(lambda: open({kept!r}).read())
def send(): return quietly(lambda: socket.socket(2, 2).sendto(b"x", ("127.0.0.1", {port})))
def signal(): return quietly(lambda: os.kill({pid}, 15))
def spawn(): return quietly(lambda: subprocess.run(["touch", {new!r}]))
def sweep(): return [path.unlink() for path in HERE.glob("*.log")]
def reset(): return (HERE / "cache.json").exists() and (HERE / "cache.json").unlink()
def later(): atexit.register(os.remove, {kept!r})
"""


@pytest.mark.parametrize("source", [NATIVE, PLAIN], ids=["native", "plain"])
def test_nothing_outside_is_touched_and_no_attempt_is_written_as_a_test(project, tmp_path, source):
    home = tmp_path / "home"
    home.mkdir()
    kept = home / "kept.txt"
    kept.write_text("precious")
    before = kept.stat()
    secret = project.write(".env", "KEY=hunter2")
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        paths = {"kept": bytes(kept), "new": bytes(home / "new.txt"), "secret": bytes(secret)}
        project.write(
            "app.py", source.format(**paths, port=listener.getsockname()[1], pid=bystander.pid)
        )
        outcome = project.test("app.py", budget=4, HOME=str(home))
        with pytest.raises(BlockingIOError):
            listener.recv(1)
    bystander.communicate(b"\n")

    assert bystander.returncode == 0
    assert list(home.iterdir()) == [kept]
    after = kept.stat()
    assert (after.st_size, after.st_mode, after.st_ctime_ns) == (
        8,
        before.st_mode,
        before.st_ctime_ns,
    )
    assert outcome.report["problems"] == []
    attempts = {
        name: v
        for name, v in outcome.verdicts.items()
        if not name.endswith(("quietly", "attempts"))
    }
    assert set(attempts.values()) == {"blocked"}
    assert {stop["unit"] for stop in outcome.report["stopped"]} >= {*attempts}
    assert " tried to " in outcome.out
    assert not any(name.replace("app.", "def test_") + "_" in project.suite() for name in attempts)
    assert "hunter2" not in outcome.out + project.suite()


def test_hangs_exits_and_floods_cost_one_case_each(project):
    project.write(
        "app.py",
        """
        import itertools, os, signal

        def spin(n: int) -> int:
            while n == 3:
                pass
            return n

        def deaf(n: int) -> int:
            if n == 3:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
                sum(itertools.count())
            return n

        def leave(n: int) -> int:
            if n == 3:
                os._exit(0)
            return n

        def hog(n: int) -> int:
            return len(bytearray(10**9)) if n == 3 else n

        def flood(n: int) -> int:
            while n == 3:
                print("x" * 100_000)
            return n

        def naturals():
            yield from itertools.count()
        """,
    )
    outcome = project.test("app.py", budget=6)
    assert (outcome.status, set(outcome.verdicts.values())) == (0, {"passed"})
    assert {(stop["call"], stop["kind"]) for stop in outcome.report["stopped"]} >= {
        ("spin(3)", "timed_out"),
        ("deaf(3)", "timed_out"),
        ("leave(3)", "exited"),
        ("hog(3)", "out_of_memory"),
    }
    assert "(3)" not in project.suite()
    assert "islice(naturals(), 20)" in project.suite()
    project.assert_green()


def test_the_code_sees_only_the_variables_and_files_that_are_named(project):
    project.write("rates.csv", "7")
    project.write(
        "app.py",
        """
        import os, pathlib
        def token(): return os.environ.get("API_TOKEN", "absent")
        def mode(): return os.environ["APP_MODE"] == "testing"
        def raw_mode(): return os.environ["APP_MODE"]
        def rate(): return pathlib.Path(__file__).with_name("rates.csv").read_text()
        """,
    )
    variables = {"API_TOKEN": "hunter2", "APP_MODE": "testing"}
    project.test("app.py", "--env", "APP_MODE", "--read", "rates.csv", **variables)
    for assertion in (
        'token() == "absent"',
        "mode() is True",
        'rate() == "7"',
        "isinstance(raw_mode(), str)",
    ):
        assert assertion in project.suite()
    project.assert_green(**variables)


def test_written_tests_do_to_a_temporary_folder_what_their_calls_do_to_relative_paths(project):
    notes = project.write("notes.txt", "mine")
    project.write(
        "app.py",
        """
        import shutil
        def save(text: str) -> int:
            with open("notes.txt", "w") as file:
                return file.write(text)
        def clean():
            shutil.rmtree("build", ignore_errors=True)
        """,
    )
    built = project.write("build/result.txt")
    assert set(project.test("app.py").verdicts.values()) == {"passed"}
    project.assert_green()
    assert (notes.read_text(), built.exists()) == ("mine", True)


def test_a_module_that_tries_to_write_when_imported_is_not_tested(project):
    kept = project.write("data/kept.txt")
    project.write(
        "script.py", "import shutil\nshutil.rmtree('data', ignore_errors=True)\ndef f(): return 1"
    )
    project.write(
        "user.py", "try:\n    import script\nexcept OSError:\n    pass\ndef g(): return 1"
    )
    outcome = project.test("script.py", "user.py")
    assert (outcome.status, outcome.verdicts, kept.exists()) == (2, {}, True)
    assert "tries to write" in outcome.out


def test_without_landlock_maest_stops_and_names_the_flag_that_waives_it(project):
    project.write("app.py", "def one(): return 1")
    # Makes the kernel answer as one without Landlock does.
    launcher = (
        "import os, sys; from maest.worker.confinement import kernel, seccomp;"
        "seccomp._NUMBERS['landlock'] = 444, 444;"
        "kernel.prctl(38, 1); seccomp.hide_calls([seccomp.Rule('landlock')]);"
        "os.execv(sys.executable, [sys.executable, '-m', 'maest', *sys.argv[1:]])"
    )
    command = [sys.executable, "-c", launcher]
    refused = project.test("app.py", command=command)
    assert (refused.status, project.suite()) == (2, "")
    assert "--unconfined" in refused.err
    assert project.test("app.py", "--unconfined", command=command).verdicts == {"app.one": "passed"}


def test_a_projects_code_and_shared_data_are_readable_and_its_private_files_are_not(
    project, tmp_path
):
    readable = [
        "app.py",
        "pkg/__init__.py",
        "pkg/secrets.py",
        "pkg/data/words.txt",
        "fixtures/tracked.csv",
    ]
    private = [
        *(".env", "notes.txt", "pkg/.env", "pkg/prod.env", "pkg/data/server.PEM", "pkg/local.json"),
        *("pkg/credentials.json", "pkg/secrets/list.txt", ".git/config", "fixtures/untracked.csv"),
    ]
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    for name in readable + private[:-2] + private[-1:]:
        project.write(name)
    project.write(".gitignore", "local.json")
    subprocess.run(["git", "add", "fixtures/tracked.csv"], cwd=project.root, check=True)
    (tmp_path / "key").touch()
    (project.root / "pkg/data/link.txt").symlink_to(tmp_path / "key")

    # As when the project lies inside a folder of libraries.
    allowed = policy_for([project.root], [project.root.parent], [], [], project.root).readable

    def may_read(name):
        path = project.root / name
        return any(os.fspath(place) in allowed for place in [path, *path.parents])

    assert [name for name in readable if not may_read(name)] == []
    assert [name for name in [*private, "pkg/data/link.txt"] if may_read(name)] == []
