"""Finds the call by which a blocked case left the program, for a fake to stand in for."""

from __future__ import annotations

import ast
import re

from ..judging.lab import Lab
from ..running import failed_nodes, own_traces


def outward_call(lab: Lab, error: BaseException) -> str:
    """As the module that makes the call names it; empty if it is not by a global name."""
    # The code may have answered the refusal with an error of its own.
    while not isinstance(error, PermissionError) and error.__context__:
        error = error.__context__
    for trace in own_traces(error, lab.trials.packages)[-1:]:
        frame = trace.tb_frame
        nearby = lab.nodes_at(frame.f_code.co_filename, trace.tb_lineno)
        for node in reversed(failed_nodes(nearby, frame.f_code, trace.tb_lasti)):
            text = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            found = frame.f_globals.get(text.partition(".")[0])
            home = getattr(found, "__module__", None) or getattr(found, "__name__", "")
            is_foreign = home.partition(".")[0] not in ("", *lab.trials.packages)
            if re.fullmatch(r"[\w.]+", text) and is_foreign:
                return f"{frame.f_globals['__name__']}.{text}"
    return ""
