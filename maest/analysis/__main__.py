"""Does one piece of static testing, in a process of its own: JSON in, JSON out."""

import json
import sys

from .modules import analyse

sys.setrecursionlimit(5000)
json.dump(analyse(**json.load(sys.stdin)), sys.stdout)
