"""The only code that knows SPADE and XMPP."""

import functools
import importlib
import sys
import types
from collections.abc import Callable
from typing import Any


class _Later:
    """Stands for an object, which is made when it is first used."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._made = functools.cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._made(), name)


def _import_spade() -> None:
    """SPADE imports an XMPP server, a database and a web server, in case it is asked to run them.

    That is most of its import time, so it gets stand-ins that import the real ones when used.
    """

    def stand_in(module: str, name: str) -> types.ModuleType:
        def real(attribute: str) -> Any:
            if attribute.startswith("__"):
                raise AttributeError(attribute)
            return getattr(importlib.import_module(module), attribute)

        def make(*args: Any, **kwargs: Any) -> Any:
            def now() -> Any:
                return real(name)(*args, **kwargs)

            # Every agent makes itself a web interface.
            return _Later(now) if module == "spade.web" else now()

        made = types.ModuleType(module)
        vars(made).update({name: make, "__getattr__": real})
        return made

    needed = {
        "pyjabber.server": "Server",
        "pyjabber.server_parameters": "Parameters",
        "spade.web": "WebApp",
        "aiohttp": "ClientSession",
    }
    absent = {m: stand_in(m, name) for m, name in needed.items() if m not in sys.modules}
    sys.modules.update(absent)
    try:
        importlib.import_module("spade")
    finally:
        for module in absent:
            del sys.modules[module]


_import_spade()
