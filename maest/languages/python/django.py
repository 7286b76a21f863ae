"""Finds the settings module of a Django project where Django and pytest-django would."""

from __future__ import annotations

import os
import re
from pathlib import Path

_VARIABLE = "DJANGO_SETTINGS_MODULE"
_FOR_PYTEST = re.compile(rf"(?:^\s*{_VARIABLE}\s*=|--ds[= ])\s*[\"']?([\w.]+)", re.MULTILINE)
_IN_A_SCRIPT = re.compile(rf"""{_VARIABLE}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""")


def settings_module(root: Path) -> str:
    """In pytest-django's order, so that the written tests run under the same one."""
    places = [
        *(
            (root / n, _FOR_PYTEST)
            for n in ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
        ),
        *(
            (f, _IN_A_SCRIPT)
            for f in (
                root / "manage.py",
                *sorted(root.glob("[!.]*/manage.py")),
                root / "runtests.py",
            )
        ),
    ]
    found = (
        match[1]
        for file, pattern in places
        if os.path.isfile(file) and os.access(file, os.R_OK)
        if (match := pattern.search(file.read_text("utf-8", "replace")))
    )
    return os.environ.get(_VARIABLE) or next(found, "")
