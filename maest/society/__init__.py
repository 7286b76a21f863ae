"""The only code that knows SPADE and XMPP."""

import importlib
import sys
import types
from typing import Any


def _import_spade() -> None:
    """SPADE imports pyjabber's server, and with it a database, in case it is asked to run one.

    That is half of SPADE's import time, so it gets stand-ins that import the real ones when called.
    """

    def stand_in(module: str, name: str) -> types.ModuleType:
        def make(*args: Any, **kwargs: Any) -> Any:
            return getattr(importlib.import_module(module), name)(*args, **kwargs)

        made = types.ModuleType(module)
        setattr(made, name, make)
        return made

    needed = {"pyjabber.server": "Server", "pyjabber.server_parameters": "Parameters"}
    absent = {m: stand_in(m, name) for m, name in needed.items() if m not in sys.modules}
    sys.modules.update(absent)
    try:
        importlib.import_module("spade")
    finally:
        for module in absent:
            del sys.modules[module]


_import_spade()
