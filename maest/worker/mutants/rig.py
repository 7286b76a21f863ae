"""A rig is the project's pytest, in a copy of the project, running tests on one mutant at a time.

Started as `boot.py mutants DESCRIPTOR`, and spoken to as the suite's collector is. Just before any
mutated module is imported, it forks. The parent stays there, and gives *cold* children, which
import a patched file. The child imports and collects with probes, takes the requests, and gives
*warm* children, in which a mutant is swapped into the functions that exist.
"""

from __future__ import annotations

import gc
import os
import sys
import traceback

from ..confinement.kernel import die_with_parent
from ..suite.collector import Control, pytest_problem


def serve() -> None:
    die_with_parent()
    gc.disable()
    control = Control(int(sys.argv[2]))
    sys.path.insert(0, os.getcwd())
    if problem := pytest_problem():
        return control.send(0, {"problem": problem})
    import pytest

    from .plugin import Plugin

    request = control.next()["with"]
    plugin = Plugin(control, request["files"])
    arguments = request["arguments"]
    sys.argv[:] = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *arguments]
    try:
        plugin.end(int(pytest.main(arguments, plugins=[plugin])))
    except BaseException as error:
        plugin.errors.append(("", repr(error)))
        traceback.print_exc()
        plugin.end(3)
