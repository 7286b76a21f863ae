"""The name by which a test would import an object."""

from __future__ import annotations

import sys
from typing import Any

from ...core.cases import is_name

_WORKER = "_maest."


def public_name(module: str, qualname: str) -> str:
    """Prefers the outermost package that re-exports the object."""
    top = qualname.partition(".")[0]
    found = vars(sys.modules[module]).get(top)
    parts = module.split(".")
    for length in range(1, len(parts)):
        package = ".".join(parts[:length])
        if (
            found is not None
            and getattr(sys.modules.get(package), "__dict__", {}).get(top) is found
        ):
            return f"{package}:{qualname}"
    return f"{module}:{qualname}"


def name_of(thing: Any) -> str | None:
    """None for a class or function that cannot be imported, such as a local one."""
    module, qualname = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(qualname, str):
        return None
    # The worker's own, such as the class of its standard output, are not there under pytest.
    if module.startswith(_WORKER) or not all(map(is_name, f"{module}.{qualname}".split("."))):
        return None
    # `_io.StringIO` is known as `io.StringIO`.
    for home in (module.lstrip("_"), module):
        found = sys.modules.get(home)
        for part in qualname.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if found is thing:
            return public_name(home, qualname)
    return None


def is_private(qualname: str) -> bool:
    return any(part.startswith("_") and not part.endswith("__") for part in qualname.split("."))
