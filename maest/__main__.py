import os
import sys

# `python -m` puts the project first on the path, where its modules would stand in for maest's
# libraries and run unconfined.
if sys.path[0] == os.getcwd():
    del sys.path[0]

from .cli.main import run

run()
