"""Does one piece of static testing, in a process of its own: JSON in, JSON out."""

import importlib
import json
import sys

sys.setrecursionlimit(5000)
request = json.load(sys.stdin)
analyst = importlib.import_module(".c_modules" if "model" in request else ".modules", __package__)
json.dump(analyst.analyse(**request), sys.stdout)
