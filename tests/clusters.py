"""Real clusters on loopback, of separate processes: by `maest serve`, or on Debian's Prosody."""

import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.parse
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
MAEST = sys.executable, "-m", "maest"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Cluster:
    """`processes` are by a name of the test's choosing."""

    def __init__(self, base):
        self.base = base
        self.home = base / ".maest" / "cluster"
        self.processes, self._commands = {}, {}
        base.mkdir(exist_ok=True)
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("VIRTUAL_ENV", "PYTEST"))
        }
        self.variables = inherited | {"XDG_CACHE_HOME": str(base / "cache"), "TMPDIR": str(base)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def maest(self, *arguments):
        command = [*MAEST, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.base, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, name, *command, cwd=None, **variables):
        """With no command, starts it again as it was."""
        if command:
            self._commands[name] = list(map(str, command)), cwd or self.base, variables
        command, cwd, variables = self._commands[name]
        with (self.base / f"{name}.log").open("w") as log:
            self.processes[name] = psutil.Popen(
                command, cwd=cwd, env=self.variables | variables, stdout=log, stderr=log
            )

    def log(self, name):
        return (self.base / f"{name}.log").read_text()

    def await_joined(self, *names):
        def has_joined(name):
            assert self.processes[name].poll() is None, self.log(name)
            return re.search(
                "^(maest: )?(joined|serving|the page is at http://localhost:8080)",
                self.log(name),
                re.MULTILINE,
            )

        wait_until(lambda: all(map(has_joined, names)))

    def agent(self, name, role, *options, profile=None, wait=True, **details):
        self.start(
            name, *MAEST, "agent", role, "--cluster", profile or self.worker, *options, **details
        )
        self.await_joined(*[name] * wait)

    def workers(self, *names, role="execution"):
        for name in names:
            self.agent(name, role, "--jobs", 1, wait=False)
        self.await_joined(*names)

    def kill(self, name):
        process = self.processes.pop(name)
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()

    def owner_of(self, pid):
        """The name of the process from which this one descends."""
        ancestors = {parent.pid for parent in psutil.Process(pid).parents()}
        return next(name for name, process in self.processes.items() if process.pid in ancestors)

    def account(self, role, name):
        return self.base / self.maest("cluster", "add", role, name).strip()

    def serve(self, *options):
        self.start("serve", *MAEST, "serve", *options)
        self.await_joined("serve")
        self.user = self.worker = self.base / ".maest" / "cluster.toml"
        return self

    def on_prosody(self, modules=()):
        """With the deployment's own configuration; `modules` are files to load too."""
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.maest("cluster", "init", "--host", f"127.0.0.1:{self.port}")
        self.user, self.worker = (
            self.home / f"profiles/{r}.default.toml" for r in ("user", "worker")
        )
        settings = Path(shutil.copytree(REPOSITORY / "deploy/prosody", self.base / "prosody"))
        for module in modules:
            shutil.copy(module, settings)
        names = ", ".join(repr(module.stem.removeprefix("mod_")) for module in modules)
        text = (settings / "prosody.cfg.lua").read_text()
        (settings / "prosody.cfg.lua").write_text(
            f"run_as_root = true\n{text}\nmodules_enabled = {{{names}}}"
        )
        self.start(
            *("prosody", "prosody", "-F", "--config", settings / "prosody.cfg.lua"),
            MAEST_SERVER=str(self.home / "server"),
            MAEST_DATA=str(settings),
            MAEST_INTERFACE="127.0.0.1",
            MAEST_PORT=str(self.port),
        )
        wait_until(lambda: is_listening(self.port))
        for role in ("facilitator", "coordinator"):
            profile = self.moved(self.home / f"services/{role}.toml", self.port)
            self.agent(role, role, profile=profile, wait=False)
        self.await_joined("facilitator", "coordinator")
        return self

    def moved(self, profile, port):
        """A copy of the profile that leads to this port."""
        text = re.sub(
            r"host = .*\nport = \d+", f'host = "127.0.0.1"\nport = {port}', profile.read_text()
        )
        (copy := self.base / f"{port}-{profile.name}").write_text(text)
        return copy


class Site:
    """The page of a cluster that `maest serve` keeps, through its API."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.link = re.search(r"the page is at (\S+)", cluster.log("serve"))[1]
        self.address, self.token = urllib.parse.urlparse(self.link).netloc, self.link.split("=")[1]

    def ask(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=90)
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection.request(method, path, body, {n: v for n, v in headers.items() if v})
        answer = connection.getresponse()
        data = answer.read()
        connection.close()
        is_json = answer.headers.get_content_type() == "application/json"
        return answer.status, json.loads(data) if is_json else data

    def submit(self, **fields):
        body = b""
        for name, value in fields.items():
            file, data = value if isinstance(value, tuple) else ("", str(value).encode())
            heading = f'Content-Disposition: form-data; name="{name}"'
            heading += f'; filename="{file}"' * bool(file)
            body += f"--cut\r\n{heading}\r\n\r\n".encode() + data + b"\r\n"
        kind = {"Content-Type": "multipart/form-data; boundary=cut"}
        return self.ask("/api/jobs", "POST", body + b"--cut--\r\n", **kind)

    def ended(self, **fields):
        status, answer = self.submit(**fields)
        assert status == 201, answer
        wait_until(lambda: self.ask(f"/api/jobs/{answer['job']}")[1]["ended"], 120)
        return answer["job"]


class Cable:
    """Passes a port's traffic on, except while it is cut. Nothing is closed, as in a partition."""

    def __init__(self, port):
        self.is_whole = threading.Event()
        self.is_whole.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._connect, args=[near, port], daemon=True).start()

    def _connect(self, near, port):
        self.is_whole.wait()
        with (
            near,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            back = threading.Thread(target=self._pass, args=[far, near], daemon=True)
            back.start()
            self._pass(near, far)
            back.join()

    def _pass(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.is_whole.wait():
                sink.sendall(data)
        self.is_whole.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Bell:
    """A test on a cluster can reach only loopback, so that is how it says that it has started."""

    CODE = """
import os, socket

def ring():
    with socket.create_connection(("127.0.0.1", int(os.environ["BELL"]))) as bell:
        bell.sendall(b"%10d" % os.getpid())
        bell.recv(1)
"""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(120)
        self.port = str(self._listener.getsockname()[1])

    def close(self):
        self._listener.close()

    def heard(self):
        """The process that rang, and what to close to let it go on."""
        caller = self._listener.accept()[0]
        return int(caller.recv(10)), caller
