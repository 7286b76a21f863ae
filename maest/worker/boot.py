"""Starts a worker: `python boot.py [MODE ...]`, in an interpreter that need not have maest.

The package is loaded under another name, so that the code under test may be maest itself.
"""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("maest needs Python 3.10 or newer, and this is " + sys.version.split()[0])
    package = types.ModuleType("_maest")
    package.__path__ = [os.path.dirname(here)]
    sys.modules["_maest"] = package
    entries = {"suite": "suite.collector", "jail": "confinement.jail", "addon": "addon"}
    entries |= {"mutants": "mutants.rig", "foreign": "foreign.session"}
    entry = entries[sys.argv[1]] if sys.argv[1:] else "server"
    importlib.import_module("_maest.worker." + entry).serve()
