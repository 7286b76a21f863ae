"""Runs the steps of deploy/'s Dockerfiles in a clean Debian root, for a machine with no Docker.

It needs root and debootstrap. Debian's Python stands in for that of the `python` image.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
# Each file, its context, and a command that must then work as the image's user.
IMAGES = [
    (
        "deploy/prosody/Dockerfile",
        "deploy/prosody",
        "prosodyctl --config /etc/maest/prosody.cfg.lua about",
    ),
    (
        "deploy/Dockerfile",
        ".",
        "touch /state/probe && printf 'def f(n: int):\\n return n > 1' > a.py"
        " && maest test a.py --budget 1 && echo 'def test(): pass' > test_a.py && maest run",
    ),
]
# The root reaches packages as this machine does.
BORROWED = "etc/resolv.conf", "etc/hosts", "etc/pip.conf", "etc/ssl/certs/ca-certificates.crt"


def build(root, dockerfile, context, check):
    user, folder, exports = "root", "/", []

    def run(command):
        print(f"{user}$ {command}", flush=True)
        script = " && ".join([*exports, f"cd {folder}", command])
        mounts = f"mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev"
        inside = f"exec chroot --userspec={user} {root} sh -c {shlex.quote(script)}"
        variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": folder, "LANG": "C.UTF-8"}
        isolated = "unshare", "--mount", "--pid", "--fork", "sh", "-c", f"{mounts} && {inside}"
        subprocess.run(isolated, env=variables, check=True)

    for line in (TOP / dockerfile).read_text().splitlines():
        match line.split(maxsplit=1):
            case ["RUN", command]:
                run(command)
            case ["COPY", paths]:
                *sources, target = paths.split()
                os.makedirs(root / os.path.dirname(target).lstrip("/"), exist_ok=True)
                subprocess.run(
                    ["cp", "-r", *sources, f"{root}{target}"], cwd=TOP / context, check=True
                )
            case ["ENV", assignment]:
                exports.append(f"export {assignment}")
            case ["USER", name]:
                user = name
            case ["WORKDIR", name]:
                folder = name
    run(check)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mirror", default="http://deb.debian.org/debian")
    mirror = parser.parse_args().mirror
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "base")
        packages = "--variant=minbase", "--include=ca-certificates,python3,python3-venv"
        subprocess.run(
            ["debootstrap", *packages, "bookworm", base, mirror],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        for name in filter(lambda name: os.path.exists(f"/{name}"), BORROWED):
            shutil.copy(f"/{name}", base / name)
        for number, image in enumerate(IMAGES):
            subprocess.run(["cp", "-a", base, root := Path(scratch, str(number))], check=True)
            build(root, *image)


if __name__ == "__main__":
    main()
