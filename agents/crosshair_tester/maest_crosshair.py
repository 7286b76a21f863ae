"""CrossHair as a tester: its solver finds arguments for each path through a function."""

import inspect

import crosshair.core_and_libs  # noqa: F401  Registers its symbolic types.
from crosshair.fnutil import FunctionInfo
from crosshair.options import DEFAULT_OPTIONS
from crosshair.path_cover import CoverageType, path_cover

from maest import Capability, Case, Tester


class CrossHair(Tester):
    capability = Capability(
        activity="test_case_generation", method="path_coverage", language="python"
    )
    imports_code = True

    def generate(self, unit):
        function = unit.load()
        if not unit.parameters or not inspect.isfunction(function):
            return
        # Its answers come only at the end, so it has to stop before it is interrupted.
        options = DEFAULT_OPTIONS.overlay(
            per_condition_timeout=unit.seconds * 0.6,
            per_path_timeout=unit.seconds * 0.2,
            max_uninteresting_iterations=15,
        )
        for path in path_cover(FunctionInfo.from_fn(function), options, CoverageType.OPCODE):
            # A method's object is left to maest, which knows how to make one.
            has_object = len(path.args.arguments) > len(unit.parameters) and "." in unit.qualname
            yield Case(unit, *path.args.args[has_object:], **path.args.kwargs)
