"""docker-compose.yml: each service's own command, laid out as in its container, on its own network.

There is no Docker here. bubblewrap gives each service its files and an unprivileged user that can
make no namespace, and `ip netns` gives it a network.
"""

import contextlib
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from clusters import MAEST, REPOSITORY, Cluster, wait_until

COMPOSE = yaml.safe_load(
    re.sub(r"\$\{\w+:-(.*?)\}", r"\1", (REPOSITORY / "docker-compose.yml").read_text())
)
SERVICES = COMPOSE["services"]


def dockerfile(service):
    build = SERVICES[service]["build"]
    return REPOSITORY / build["context"] / build.get("dockerfile", "Dockerfile")


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_locked_down_checked_and_built_from_files_that_exist(name):
    service, steps = SERVICES[name], dockerfile(name).read_text()
    assert (service["cap_drop"], "test" in service["healthcheck"]) == (["ALL"], True)
    assert not {"privileged", "cap_add", "user", "environment"} & service.keys()
    assert re.findall(r"^USER (.*)", steps, re.MULTILINE)[-1] not in ("root", "0")
    if name == "web":
        assert service["ports"] == ["127.0.0.1:8080:8080"]
    else:
        assert any(volume.partition(":")[0] in COMPOSE["volumes"] for volume in service["volumes"])
        assert ("ports" in service) == (name == "prosody")
    for sources in re.findall(r"^COPY (.*) \S+$", steps, re.MULTILINE):
        assert all((REPOSITORY / service["build"]["context"] / s).exists() for s in sources.split())


class Network:
    def __init__(self):
        self._prefix, self._made = f"maest-{secrets.token_hex(3)}", []
        self._switch = self._namespace()
        self._ip("-n", self._switch, "link", "add", "bridge", "up", "type", "bridge")

    def _ip(self, *arguments):
        subprocess.run(["ip", *arguments], check=True)

    def _namespace(self):
        self._ip("netns", "add", name := f"{self._prefix}-{len(self._made)}")
        self._made.append(name)
        return name

    def host(self):
        """What goes before a command that is to run there. The nth has the address 10.77.0.n."""
        number, name = len(self._made), self._namespace()
        peer = "peer", "name", "eth0", "netns", name
        self._ip("-n", self._switch, "link", "add", f"port{number}", "type", "veth", *peer)
        self._ip("-n", self._switch, "link", "set", f"port{number}", "master", "bridge", "up")
        self._ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            self._ip("-n", name, "link", "set", link, "up")
        return ["ip", "netns", "exec", name]

    def close(self):
        for name in self._made:
            self._ip("netns", "delete", name)


def container(base, name, copy):
    """What goes before a command that is to run in a copy of the service."""
    service, hosts = SERVICES[name], base / "hosts"
    (resolver := base / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    hosts.write_text("127.0.0.1 localhost\n10.77.0.1 prosody\n")
    image = (
        "/usr /bin /sbin /lib /lib64 /sys /etc/alternatives /etc/passwd /etc/ssl /etc/ld.so.cache"
    )
    mounts = [
        ("--ro-bind-try", p, p) for p in (*image.split(), sys.prefix, sys.base_prefix, REPOSITORY)
    ]
    mounts += [("--ro-bind", hosts, "/etc/hosts"), ("--ro-bind", resolver, "/etc/resolv.conf")]
    if name == "prosody":
        mounts += [
            ("--ro-bind", f, f"/etc/maest/{f.name}") for f in dockerfile(name).parent.glob("*.lua")
        ]
    for secret in service.get("secrets", ()):
        mounts += [
            ("--ro-bind", base / COMPOSE["secrets"][secret]["file"], f"/run/secrets/{secret}")
        ]
    for volume in [*service.get("volumes", ()), f"tmp-{name}-{copy}:/tmp"]:
        source, place, *mode = volume.split(":")
        (base / source).mkdir(exist_ok=True)
        mounts.insert(0, ("--ro-bind" if mode else "--bind", base / source, place))
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "HOME": "/tmp"}
    return [
        *shlex.split(
            "bwrap --unshare-user --uid 10001 --gid 10001 --disable-userns --cap-drop ALL"
        ),
        *shlex.split(
            "--unshare-pid --die-with-parent --proc /proc --dev /dev --chdir / --clearenv"
        ),
        *(part for mount in mounts for part in mount),
        *(part for pair in variables.items() for part in ("--setenv", *pair)),
    ]


@pytest.mark.skipif(
    os.geteuid() or not all(map(shutil.which, ("ip", "bwrap"))), reason="needs root, ip and bwrap"
)
def test_the_services_come_up_healthy_and_work_for_a_laptop(prosody, project, tmp_path):
    with contextlib.closing(Network()) as network, Cluster(tmp_path / "host") as cluster:
        cluster.maest("cluster", "init", "--host", "10.77.0.1")
        checks = {}
        for copy, name in enumerate([*SERVICES, "execution"]):
            inside = [*network.host(), *container(cluster.base, name, copy)]
            command, (form, *check) = (
                SERVICES[name]["command"],
                SERVICES[name]["healthcheck"]["test"],
            )
            words = shlex.split(command) if isinstance(command, str) else command
            cluster.start(f"{name}{copy}", *inside, *words)
            checks[f"{name}{copy}"] = [*inside, *["sh", "-c"] * (form == "CMD-SHELL"), *check]
        for name, check in checks.items():
            cluster.await_joined(*[name] * (name != "prosody0"))
            wait_until(lambda: subprocess.run(check, capture_output=True).returncode == 0)  # noqa: B023

        profiles = cluster.home / "profiles"
        second_machine = (
            "agent",
            "worker",
            "--jobs",
            1,
            "--cluster",
            profiles / "worker.default.toml",
        )
        cluster.start("second", *network.host(), *MAEST, *second_machine)
        cluster.await_joined("second")

        project.write(
            "app.py", "def double(n: int) -> int:\n    return missing if n == 9 else 2 * n\n"
        )
        project.write(
            "test_app.py",
            """
            import socket, time, pytest

            @pytest.mark.parametrize("n", range(12))
            def test_the_cluster_is_out_of_reach(n):
                time.sleep(0.5)
                for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                    with pytest.raises(OSError, match="unreachable"), socket.socket(type=kind) as s:
                        s.connect(("10.77.0.1", 5222))
                with pytest.raises(OSError, match="unreachable"), socket.socket(type=kind) as s:
                    s.sendto(b"hello", ("10.77.0.1", 5222))
                with pytest.raises(OSError):
                    open("/run/secrets/worker")
            """,
        )
        laptop = {"command": [*network.host(), *MAEST]}
        remote = "--cluster", profiles / "user.default.toml"
        ran = project.run(*remote, **laptop)
        assert (ran.status, len(ran.outcomes)) == (0, 12), ran.out + ran.err
        assert len({test["agent"] for test in ran.report["tests"]}) == 3
        cluster.kill("second")
        tested = project.test("app.py", *remote, budget=3, **laptop)
        assert [fault["call"] for fault in tested.report["faults"]] == ["double(9)"], tested.err
