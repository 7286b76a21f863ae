"""Turns a broken contract into a breach, with what a test of it would assert."""

from __future__ import annotations

import contextlib
import inspect
import re
from typing import TYPE_CHECKING, Any

from ...core.breaches import Breach
from ...core.cases import Node, Steps, Value, call, encode, hoisted, ref
from ..program.literals import NotLiteral, literal
from ..program.shapes import Fit
from ..replay.checks import exception_name
from ..running import message_of
from .libraries import is_violation, violation
from .model import Broken

if TYPE_CHECKING:
    from ..judging.lab import Lab
    from ..search.trials import Trial


def against_specification(lab: Lab, steps: Steps) -> Breach | None:
    contracts = lab.knowledge.contracts
    limits = [contract.seconds for contract in contracts.by_unit.values()] if contracts else []
    with lab.trials.allowing(max([lab.trials.limit, *(1.2 * seconds for seconds in limits)])):
        trial = lab.trials.careful(steps)
    error, validity = lab.trials.error, trial.validity
    if not error or not validity:
        return None
    # A stated precondition, or a row of a table, is all the evidence that an input needs.
    is_stated = isinstance(error, Broken) and (
        lab.trials.is_within_domain
        or ", line " in error.details["cause"]
        or ", row " in error.details["cause"]
    )
    if validity.strict_fit is Fit.NO or (validity.likeness is Fit.NO and not is_stated):
        return None
    if isinstance(error, Broken):
        return _breach(lab, trial, error)
    if not is_violation(error) or not (found := violation(error, lab.trials.packages)):
        return None
    code = getattr(inspect.unwrap(found[1]), "__code__", found[1])
    if not (
        unit := lab.catalog.unit_at(
            getattr(code, "co_filename", ""), getattr(code, "co_firstlineno", 0)
        )
    ):
        return None
    stated = re.sub(r"File .*?, line \d+ in \S+?:\\n", "", message_of(error)).replace("\\n", " ")
    details: dict[str, Any] = {
        "headline": f"breaks {found[0]}",
        "expected": "that its contracts hold",
        "actual": stated,
    }
    return lab.breach(
        trial,
        "specification",
        cause=f"{unit.name} {found[0]}",
        unit=unit.name,
        avoids=exception_name(error),
        **details,
    )


def _breach(lab: Lab, trial: Trial, broken: Broken) -> Breach | None:
    operations = lab.catalog.entries.get(broken.unit, [])
    if (
        not broken.is_direct
        and operations
        and operations[0].owner is None
        and trial.operations[-1] is not operations[0]
    ):
        # The same call, made directly, is the smaller case.
        with contextlib.suppress(NotLiteral, KeyError):
            parameters = operations[0].signature.parameters
            args = [literal(broken.given[p.name]) for p in parameters]
            step = operations[0].step(None, args, [p.name for p in parameters if not p.by_position])
            return against_specification(lab, (step,))
    assert trial.validity
    grade = int(trial.validity.likeness is Fit.NO)
    breach = lab.breach(trial, unit=broken.unit.name, grade=grade, **broken.details)
    if not broken.is_direct:
        return breach._replace(value="", raises="", seconds=0.0)
    if breach.value:
        return breach._replace(subject=encode(ref(len(trial.steps) - 1)))
    with contextlib.suppress(NotLiteral):
        return _with_clause(breach, trial, broken) if broken.clause else breach
    return breach


def _with_clause(breach: Breach, trial: Trial, broken: Broken) -> Breach:
    operation = trial.operations[-1]
    assert broken.clause and operation
    names, step = broken.clause.names, trial.steps[-1]
    steps = hoisted(trial.steps, *range(len(step.args)))
    before, last = list(steps[:-1]), steps[-1]
    given: dict[str, Value] = {}
    for index, arg in enumerate(last.args):
        parameter = operation.parameter_at(last, index)
        given[parameter.name if parameter else "self"] = arg
    if "old" in names:
        copies = {
            n: call("copy:deepcopy", v) if isinstance(v, Node) else v for n, v in given.items()
        }
        old = Node("call", "types:SimpleNamespace", tuple(copies.values()), tuple(copies))
        # A case that is examined again has it already.
        before += [old] * (before[-1:] != [old])
        given["old"] = ref(len(before) - 1)
    given = {"self": ref(len(before))} | given | {"result": ref(len(before))}
    args = [given[name] if name in given else literal(broken.given[name]) for name in names]
    subject = Node("invoke", "", (None, *args), tuple(names))
    finishes = ("",) * len(before) + trial.finishes[-1:]
    return breach._replace(
        case=encode((*before, last)),
        finishes=finishes,
        subject=encode(subject),
        clause=broken.clause.address,
    )
