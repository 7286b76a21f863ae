"""What a suite from another machine, or pip, may touch on this one."""

from __future__ import annotations

import json
import os
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from . import PACKAGE
from .policy import around

_SYSTEM = "/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/etc", "/proc", "/sys"
_DEVICES = "null zero full random urandom tty ptmx pts shm"


class Launch(NamedTuple):
    """What goes before a command, and the environment to start it with."""

    prefix: Sequence[str]
    variables: Mapping[str, str]


class Jail(NamedTuple):
    """Nothing in the `private` places can be read, unless it is asked for by name."""

    private: Sequence[Path]
    enforced: bool

    def readable(self, more: Iterable[Path]) -> list[str]:
        secrets = [
            path for path in Path("/etc").iterdir() if not path.lstat().st_mode & stat.S_IROTH
        ]
        private = [*self.private, *secrets, Path("/etc/ssl/private"), Path("/etc/ssh")]
        places = [*map(Path, _SYSTEM), Path("/dev/urandom"), PACKAGE, *more]
        return [str(part) for place in places for part in around(place.resolve(), private)]

    def launch(
        self,
        variables: Mapping[str, str],
        readable: Iterable[Path],
        writable: Iterable[Path],
        network: bool = False,
        listable: Iterable[Path] = (),
    ) -> Launch:
        if not self.enforced:
            return Launch((), variables)
        rules = {
            "readable": self.readable(readable),
            "listable": list(map(str, listable)),
            "writable": [
                *map(os.path.realpath, writable),
                *(f"/dev/{d}" for d in _DEVICES.split()),
            ],
            "network": network,
            "variables": dict(variables),
        }
        prefix = sys.executable, "-I", "-S", str(PACKAGE / "worker" / "boot.py"), "jail"
        loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        return Launch(prefix, loader | {"MAEST_JAIL": json.dumps(rules)})
