"""What this interpreter is and where it finds modules, learned without importing any."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import sysconfig
from importlib.machinery import PathFinder
from typing import Any


def describe() -> dict[str, Any]:
    return {
        "version": sys.version.split()[0],
        "executable": sys.executable,
        "path": [os.path.realpath(entry) for entry in sys.path if os.path.exists(entry)],
        "prefixes": sorted({os.path.realpath(p) for p in (sys.prefix, sys.base_prefix)}),
        "stdlib": os.path.realpath(sysconfig.get_path("stdlib")),
        "stdlib_names": sorted(sys.stdlib_module_names),
        "editable": _editable_project_urls(),
    }


def _editable_project_urls() -> list[str]:
    """Projects installed with `pip install -e`, which need not be on sys.path (PEP 610)."""
    urls = []
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            record = os.path.join(folder, name, "direct_url.json")
            if name.endswith(".dist-info") and os.path.isfile(record):
                with open(record, encoding="utf-8") as file:
                    origin = json.load(file)
                if origin.get("dir_info", {}).get("editable"):
                    urls.append(origin["url"])
    return urls


def find_module(name: str, roots: list[str]) -> list[str]:
    """The file or the folders of a dotted name; `roots` come before installed packages."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, roots)
    # A plain folder only counts as a namespace package when nothing else has the name.
    if spec is None or spec.origin is None:
        spec = PathFinder.find_spec(top) or _from_other_finders(top) or spec
    for part in rest:
        folders = list(spec.submodule_search_locations or []) if spec else []
        spec = PathFinder.find_spec(part, folders) if folders else None
    if spec is None:
        return []
    return list(spec.submodule_search_locations or [spec.origin or "built-in"])


def _from_other_finders(top: str) -> Any:
    try:
        return importlib.util.find_spec(top)
    except ValueError:  # `__main__` has no spec.
        return None
