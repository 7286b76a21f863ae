"""For each unit, a hash of its own source and of all else, but functions, that it may depend on."""

from __future__ import annotations

import hashlib
import sys

from .catalog import Catalog
from .proxies import held_by
from .units import Source, Unit


def _hashed(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:12]


def _lines(source: Source) -> dict[str, list[str]]:
    """By the unit, or the class, that they are in. Methods share their object's state."""
    owners = {
        line: unit.qualname.partition(".")[0]
        for unit in source.units.values()
        for first, last in unit.spans
        for line in range(first, last + 1)
    }
    found: dict[str, list[str]] = {"": []}
    for number, line in enumerate(source.text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            found.setdefault(owners.get(number, ""), []).append(line)
    return found


def digests(catalog: Catalog) -> dict[Unit, str]:
    tops = {name.partition(".")[0] for name in catalog.sources}
    others = []
    for name, module in sorted(sys.modules.items()):
        file = held_by(module).get("__file__") or ""
        is_own = name.partition(".")[0] in tops or not file.startswith(
            (sys.prefix, sys.base_prefix)
        )
        if is_own and file.endswith(".py") and name not in catalog.sources and "_maest" not in name:
            others.append(Source.text_of(file))
    shared, parts = _hashed(*others), {name: _lines(s) for name, s in catalog.sources.items()}
    outsides = {name: "".join(lines[""]) for name, lines in parts.items()}
    found: dict[Unit, str] = {}
    for name, source in catalog.sources.items():
        used = [
            text
            for other, text in outsides.items()
            if other == name or other.rpartition(".")[2] in outsides[name]
        ]
        around = _hashed(shared, *used)
        whole = {owner: _hashed(around, *lines) for owner, lines in parts[name].items()}
        found |= {u: whole.get(u.qualname.partition(".")[0], around) for u in source.units.values()}
    return found
