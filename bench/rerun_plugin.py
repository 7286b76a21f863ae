"""For quality.py: shuffles the tests, and moves the clock, by the number of the rerun."""

import os
import random
import time

import time_machine

RERUN = int(os.environ["RERUN"])
time_machine.travel(time.time() + RERUN * 97.3 * 86400).start()


def pytest_collection_modifyitems(items):
    random.Random(RERUN).shuffle(items)
