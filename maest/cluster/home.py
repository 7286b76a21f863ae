"""The folder with a cluster's credentials, for Prosody and for `maest serve` alike.

| Path | Holds |
|---|---|
| `cluster.json` | The address and the authority, for further profiles |
| `server/` | The certificate and its key; in `accounts/`, each password's SHA-256 |
| `services/` | The profiles of docker-compose's services |
| `profiles/` | Those to hand out |

Only its owner can enter it. `server/` and `services/` are readable within, since they are mounted
in containers that run as another user.
"""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import tempfile
from pathlib import Path
from typing import Literal

from ..core.errors import UsageError
from ..ontology.model import Model
from ..store.database import STATE_FOLDER
from ..store.files import write_whole
from .addresses import COORDINATOR, FACILITATOR, RIGHTS
from .certificates import new_identity
from .profiles import Profile

DEFAULT_HOME = Path(STATE_FOLDER, "cluster")
XMPP_PORT = 5222
_SERVICE_HOST = "prosody"
_SERVICES = {
    FACILITATOR: FACILITATOR,
    COORDINATOR: COORDINATOR,
    "worker": "worker.compose",
    "web": "user.web",
}


def hashed(password: str) -> str:
    """Passwords are random and long, so they need no salt or stretching."""
    return hashlib.sha256(password.encode()).hexdigest()


def host_and_port(address: str, port: int) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))(?::(\d{1,5}))?", address, re.ASCII)
    if not match or int(match[3] or 0) > 65535:
        raise UsageError(f"{address!r} is not HOST or HOST:PORT")
    return match[1] or match[2], int(match[3] or port)


class Settings(Model):
    """Profiles have `host`; `maest serve` listens on `interface`."""

    version: Literal[1] = 1
    host: str
    port: int
    interface: str = "127.0.0.1"
    ca: str


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificate = folder / "server" / "certificate.pem"
        self.key = folder / "server" / "key.pem"
        self._accounts = folder / "server" / "accounts"
        self._settings = folder / "cluster.json"

    def exists(self) -> bool:
        return self._settings.exists()

    def create(self, host: str, port: int) -> None:
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.iterdir())):
            advice = "`maest cluster add` makes more profiles" if self.exists() else "name another"
            raise UsageError(f"{self.folder} exists, and is left as it is; {advice}")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        identity = new_identity()
        _write(self.folder / ".gitignore", "*\n")
        _write(self.certificate, identity.certificate)
        _write(self.key, identity.key)
        _write(
            self._settings, Settings(host=host, port=port, ca=identity.authority).model_dump_json()
        )

    def add_services(self) -> None:
        for service, account in _SERVICES.items():
            profile = self.open_account(account)
            inside = profile.model_copy(update={"host": _SERVICE_HOST, "port": XMPP_PORT})
            _write(self.folder / "services" / f"{service}.toml", inside.text())

    def settings(self) -> Settings:
        try:
            return Settings.model_validate_json(self._settings.read_bytes())
        except FileNotFoundError:
            raise UsageError(
                f"{self.folder} has no cluster; make one with `maest cluster init` or `maest serve`"
            ) from None
        except (OSError, ValueError):
            raise UsageError(f"cannot read {self._settings}") from None

    def change(self, **changes: object) -> None:
        write_whole(
            self._settings, self.settings().model_copy(update=changes).model_dump_json().encode()
        )

    def profile(self, account: str, password: str) -> Profile:
        place = self.settings().model_dump(include={"host", "port", "ca"})
        return Profile(account=account, password=password, **place)

    def open_account(self, account: str) -> Profile:
        profile = self.profile(account, secrets.token_urlsafe(24))
        _write(self._accounts / account, hashed(profile.password))
        return profile

    def add(self, role: str, name: str) -> Path:
        if role not in RIGHTS:
            raise UsageError(f"role is {role!r}, which is none of: {', '.join(RIGHTS)}")
        if not re.fullmatch(r"[a-z0-9_-]{1,40}", name):
            raise UsageError(f"name is {name!r}; use up to 40 of a-z, 0-9, - and _")
        account = f"{role}.{name}"
        path = self._profile_path(account)
        if account in self.accounts() or path.exists():
            raise UsageError(f"{account} exists; revoke it first, or choose another name")
        write_private(path, self.open_account(account).text())
        return path

    def revoke(self, account: str) -> None:
        self.settings()
        if account not in (known := self.accounts()):
            raise UsageError(f"there is no account {account}; there are: {', '.join(known)}")
        (self._accounts / account).unlink()
        self._profile_path(account).unlink(missing_ok=True)

    def _profile_path(self, account: str) -> Path:
        return self.folder / "profiles" / f"{account}.toml"

    def accounts(self) -> list[str]:
        return sorted(path.name for path in self._accounts.glob("[a-z]*"))

    def password_hash(self, account: str) -> str:
        """Empty if there is no such account."""
        try:
            return (self._accounts / account).read_text() if "/" not in account else ""
        except (OSError, ValueError):
            return ""


def _write(path: Path, text: str) -> None:
    for folder in (path.parent.parent, path.parent):
        if folder.name in ("server", "accounts", "services"):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
    path.write_text(text)
    path.chmod(0o644)


def write_private(path: Path, text: str) -> None:
    """Whole, since another process may be waiting for it."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)
