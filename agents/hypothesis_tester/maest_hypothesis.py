"""Hypothesis as a tester: it draws arguments from a function's annotations."""

import contextlib
import inspect
import time
import typing

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from maest import Capability, Case, Tester

EXAMPLES = 200
PLAIN = st.one_of(st.integers(), st.text(max_size=20), st.lists(st.integers(), max_size=5))


class Enough(BaseException):
    """Hypothesis would take any other exception for a failure, and try to reproduce it."""


class Hypothesis(Tester):
    capability = Capability(
        activity="test_case_generation", method="random_testing", language="python"
    )
    imports_code = True

    def generate(self, unit):
        if not unit.parameters or not callable(function := unit.load()):
            return
        cases, deadline = [], time.monotonic() + unit.seconds * 0.7
        try:
            hints = typing.get_type_hints(function)
            parameters = [inspect.signature(function).parameters[p.name] for p in unit.parameters]
        except (NameError, KeyError, TypeError):
            return
        strategies = [st.from_type(hints[p.name]) if p.name in hints else PLAIN for p in parameters]

        @seed(unit.seed)
        @settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.tuples(*strategies))
        def draw(values):
            pairs = list(zip(parameters, values, strict=True))
            named = {p.name: value for p, value in pairs if p.kind is p.KEYWORD_ONLY}
            cases.append(Case(unit, *values[: len(values) - len(named)], **named))
            if time.monotonic() > deadline:
                raise Enough

        # It gives up on a type that it cannot build.
        with contextlib.suppress(Enough, HypothesisException):
            draw()
        yield from cases
