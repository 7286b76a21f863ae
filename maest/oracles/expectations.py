"""Says what each run should have given: by a docstring, an annotation, or for any valid input.

Where nothing says, the expectation is what the code did in every run.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.cases import COLLECTIONS, Steps, decode, decode_value, encode, ref, refs_in
from ..core.text import printable
from ..languages.python.examples import says_something
from ..languages.python.source import is_statement
from ..ontology.evidence import (
    Check,
    Claim,
    DocstringRun,
    ExampleResult,
    Observation,
    Oracle,
    Place,
    Replay,
    Script,
    TestCase,
)
from ..ontology.program import Survey
from ..ontology.tasks import Evidence, Expectations

_NAME_ERRORS = ("builtins:NameError", "builtins:UnboundLocalError")


def expectations(evidence: Evidence, survey: Survey) -> Expectations:
    runs: dict[tuple[str, str], list[DocstringRun]] = defaultdict(list)
    for run in evidence.docstrings:
        runs[run.module, run.qualname].append(run)
    claims = [claim for repeats in runs.values() for claim in _documented(repeats, survey)]
    for replay in evidence.suspects:
        claims += filter(
            None, [(_breached if replay.candidate.oracle else _universal)(replay, survey)]
        )
    tests = filter(None, (_recorded(replay) for replay in evidence.suite if replay.is_stable))
    return Expectations(claims=tuple(claims), tests=tuple(tests))


def _breached(replay: Replay, survey: Survey) -> Claim | None:
    """An experiment's finding counts only if every fresh process showed it."""
    breaches = [seen.breach for seen in replay.observations if seen.breach]
    if len(breaches) < len(replay.observations):
        return None
    breach, entry = breaches[0], replay.candidate.entry
    unit = survey.unit.get(breach.unit) or survey.unit[entry]
    place = breach.stack[0] if breach.stack else (survey.module[unit.module].file, unit.spans[0][0])
    # What is left after a long run, or at the edge of memory, need not be the same twice.
    is_loose = breach.oracle in ("reliability", "termination")
    return Claim.model_validate(
        {
            "oracle": breach.oracle,
            "entry": breach.entry if breach.entry in survey.unit else entry,
            "holder": breach.unit or _holder(place, entry, survey),
            "place": place,
            "expected": breach.expected,
            "observed": tuple(dict.fromkeys(other.actual for other in breaches))[
                : is_loose or None
            ],
            "case": breach.case,
            "finishes": breach.finishes,
            "breach": breach,
        }
    )


def _universal(replay: Replay, survey: Survey) -> Claim | None:
    """For any valid input, names are defined, annotations are kept and the interpreter lives."""
    seen, candidate = replay.observations[0], replay.candidate
    oracle: Oracle
    if seen.outcome == "crashed":
        oracle, expected = "no_crash", "a result or an exception"
    elif seen.exception in _NAME_ERRORS and not seen.deliberate:
        oracle, expected = "defined_names", "a result, or an exception raised on purpose"
    elif seen.promised:
        oracle, expected = "return_annotation", f"a value of type {seen.promised}"
    else:
        return None
    entry = survey.unit[candidate.entry]
    known = [place for place in seen.stack if survey.unit_at(*place)]
    place = (known or seen.stack or [(survey.module[entry.module].file, entry.spans[0][0])])[0]
    result = encode(ref(len(decode(candidate.case)) - 1))
    values = [c.expected for c in seen.checks if c.subject == result and c.relation == "equals"]
    return Claim(
        oracle=oracle,
        entry=entry.name,
        holder=_holder(place, entry.name, survey) if seen.stack else entry.name,
        place=place,
        expected=expected,
        observed=tuple(dict.fromkeys(map(_what_happened, replay.observations))),
        case=candidate.case,
        # Draining an iterator would hide that it is the wrong thing to return.
        finishes=(*seen.finishes[:-1], "")
        if seen.promised and seen.finishes[-1] != "await"
        else seen.finishes,
        seeded=seen.seeded,
        wrong_value=values[0] if values and seen.finishes[-1] in ("", "await") else "",
        wrong_type=seen.returned_type,
    )


def _what_happened(seen: Observation) -> str:
    if seen.outcome == "crashed":
        return f"a crash ({seen.detail})"
    return seen.returned or seen.detail


def _holder(place: Place, entry: str, survey: Survey) -> str:
    """Also names a function in a part of the entry's package that is not a target."""
    if unit := survey.unit_at(*place):
        return unit.name
    module = survey.module[survey.unit[entry].module]
    depth = module.name.count(".") + module.file.endswith("__init__.py")
    root, file = Path(module.file).parents[depth], Path(place[0])
    if not file.is_relative_to(root):
        return entry
    parts = [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]
    return ".".join([*parts, *_enclosing_names(file, place[1])])


def _enclosing_names(file: Path, line: int) -> list[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError):
        return []
    return [
        node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and node.lineno <= line <= (node.end_lineno or 0)
    ]


def _documented(repeats: Sequence[DocstringRun], survey: Survey) -> Iterator[Claim]:
    first = repeats[0]
    owner = f"{first.module}.{first.qualname}"
    latest: list[str] = []
    for index, result in enumerate(first.results):
        units = (survey.unit_at(*place) for place in result.entered)
        latest = list(dict.fromkeys(unit.name for unit in units if unit)) or latest
        if says_something(result) and latest:
            results = [run.results[index] for run in repeats if index < len(run.results)]
            holder = owner if owner in survey.unit else latest[0]
            script = Script(
                module=first.module,
                globals=tuple(sorted({n for r in first.results[: index + 1] for n in r.globals})),
                setup=_setup(first.results[:index], result),
                source=result.source,
                want=result.want,
                raises=result.raises,
                prints=result.printed,
            )
            if len(results) == len(repeats):
                yield Claim(
                    oracle="doctest",
                    entry=holder,
                    holder=holder,
                    place=(survey.module[first.module].file, result.line),
                    expected=result.raises or printable(result.want.strip()),
                    observed=tuple(dict.fromkeys(map(_shown, results))),
                    script=script,
                    results=tuple(dict.fromkeys(results)),
                    through=tuple(name for name in latest if name != holder),
                )
        # After an error that the author did not show, names may be missing or stale.
        if result.raised and not result.want:
            return


def _shown(result: ExampleResult) -> str:
    return printable(result.raised or result.got.strip() or "None")


def _setup(earlier: Sequence[ExampleResult], example: ExampleResult) -> tuple[str, ...]:
    """The earlier examples that made or touched the variables which this one uses."""
    names = [_names(result.source) for result in earlier]
    assigned = {name for _, stored in names for name in stored}
    wanted = _names(example.source)[0] & assigned
    needed = []
    for result, (mentioned, stored) in zip(reversed(earlier), reversed(names), strict=True):
        is_bare_call = not stored and not result.want and not mentioned & assigned
        if not result.raised and (mentioned & wanted or is_bare_call or "*" in stored):
            wanted |= mentioned & assigned
            needed.append(result.source)
    return tuple(reversed(needed))


def _names(source: str) -> tuple[set[str], set[str]]:
    """Those that the source mentions, and those that it binds."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return set(), set()
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    stored |= {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    stored |= {(n.asname or n.name).partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
    return stored | {n.id for n in nodes if isinstance(n, ast.Name)}, stored


def _recorded(replay: Replay) -> TestCase | None:
    observations, steps = replay.observations, decode(replay.candidate.case)
    first, last = observations[0], len(steps) - 1
    if first.source:
        return TestCase(candidate=replay.candidate, observation=first)
    shared = [c for c in first.checks if all(c in other.checks for other in observations[1:])]
    checks = [check for check in shared if _is_worth_asserting(check, shared, steps)]
    is_unfit = first.exception in _NAME_ERRORS and not first.deliberate
    if is_unfit or not (first.exception or any(check.after == last for check in checks)):
        return None
    merged = {
        "checks": tuple(checks),
        "asides": tuple(
            aside
            for aside in first.asides
            if aside[0] in replay.candidate.asserts and all(aside in s.asides for s in observations)
        ),
        "warned": any(seen.warned for seen in observations),
        "specified": all(seen.specified for seen in observations),
        "seeded": any(seen.seeded for seen in observations),
        "unset": tuple(sorted({name for seen in observations for name in seen.unset})),
    }
    return TestCase(candidate=replay.candidate, observation=first.model_copy(update=merged))


def _is_worth_asserting(check: Check, others: list[Check], steps: Steps) -> bool:
    def about(one: Check) -> int:
        return min(refs_in(decode_value(one.subject, len(steps))))

    step = about(check)
    if is_statement(steps[step]) or (steps[step].kind in COLLECTIONS and check.after == step):
        return False
    if check.after < len(steps) - 1:
        return check.relation == "equals" and check.expected != "null"
    if check.relation in ("instance", "callable"):
        # Of the step's own result, and only for want of anything sharper.
        is_whole = check.subject == encode(ref(len(steps) - 1))
        sharper = any(
            o.relation in ("equals", "nan") and about(o) == step
            for o in others
            if o.after == check.after
        )
        return is_whole and not sharper
    return True
