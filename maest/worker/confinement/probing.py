"""The standard library's questions about the machine, which it answers by starting a program."""

from __future__ import annotations

import os
import re
import sys
import traceback

# Each manages without the program, if starting it raises an OSError.
_PROBING = ("platform", "ctypes.util", "uuid")


def is_probing() -> bool:
    """Whether the program's latest call into the standard library was to one of these."""
    for frame, _ in traceback.walk_stack(sys._getframe(1)):
        name = frame.f_globals.get("__name__", "")
        if name in _PROBING:
            return True
        if name.partition(".")[0] not in sys.stdlib_module_names and not name.startswith(
            __package__
        ):
            break
    return False


def find_libraries_without_ldconfig() -> None:
    """Or `find_library` would find nothing here, and something in the written tests."""
    import ctypes.util

    if hasattr(ctypes.util, "_findSoname_ldconfig"):
        vars(ctypes.util)["_findSoname_ldconfig"] = _in_linker_cache


def _in_linker_cache(name: str) -> str | None:
    try:
        with open("/etc/ld.so.cache", "rb") as cache:
            pattern = rb"[\0/](lib%s\.so[\d.]*)(?=\0)" % re.escape(os.fsencode(name))
            found = re.findall(pattern, cache.read())
    except OSError:
        return None
    # As `ldconfig -p` lists them: the latest version first, and the bare name last.
    latest = max(found, key=lambda n: list(map(int, re.findall(rb"\d+", n))), default=None)
    return os.fsdecode(latest) if latest else None
