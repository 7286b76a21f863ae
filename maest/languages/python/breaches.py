"""Writes what an oracle found as source: the call to show, and the body of a test."""

from __future__ import annotations

from pathlib import Path

from ...core.breaches import Breach
from ...core.cases import Node, Value, decode, decode_value, ref, refs_in
from ...core.laws import LAWS
from .source import CaseSource, Imports, literal
from .suite import indented, near_the_test


def is_testable(breach: Breach) -> bool:
    return any(
        [
            breach.law,
            breach.subject and (breach.value or breach.wrong or breach.clause),
            breach.value,
            breach.raises,
            breach.avoids,
            breach.seconds,
            breach.repeats,
        ]
    )


def _parts(breach: Breach, imports: Imports) -> tuple[CaseSource, list[str], Value]:
    steps = decode(breach.case)
    source = CaseSource(steps, breach.finishes, imports)
    subject = decode_value(breach.subject, len(steps)) if breach.subject else None
    used = {*breach.operands, *refs_in(subject)}
    return source, [source.statement(index, index in used) for index in range(len(steps))], subject


def _law(breach: Breach, source: CaseSource) -> str:
    return LAWS[breach.law].template.format(*(source.expression(ref(at)) for at in breach.operands))


def breach_call(breach: Breach) -> str:
    """The steps, then the expression that shows the breach, unless the last step does."""
    last = len(decode(breach.case)) - 1
    is_shown = (
        not breach.clause and breach.subject and decode_value(breach.subject, last + 1) != ref(last)
    )
    source, lines, subject = _parts(
        breach if is_shown else breach._replace(subject=""), Imports(bare=True)
    )
    if breach.clause and lines[1:] and source.steps[-2].name == "types:SimpleNamespace":
        # The condition's `old`, which is no part of the call.
        del lines[-2 : -1 - (last - 1 in refs_in(source.steps[-1]))]
    if breach.law:
        lines.append(_law(breach, source).removesuffix(" is not None"))
    return "\n".join([*lines, *[source.expression(subject)] * bool(is_shown)])


def breach_test(breach: Breach, imports: Imports, folder: Path) -> list[str]:
    source, lines, subject = _parts(breach, imports)
    *before, last = lines
    if breach.law:
        for module in ("copy", "pickle"):
            if f"{module}." in LAWS[breach.law].template:
                imports.module(module)
        return [*lines, f"assert {_law(breach, source)}"]
    if breach.oracle == "termination" and breach.repeats:
        islice, made = imports.name("itertools:islice"), source.expression(source.steps[-1])
        items = f"{islice}({made}, {breach.repeats})"
        return [*before, f"assert sum(1 for _ in {items}) < {breach.repeats}"]
    if breach.repeats:
        lines = [f"for _ in range({breach.repeats}):", indented("\n".join(lines))]
    if breach.seconds:
        return _in_time(lines, breach.seconds, imports)
    if breach.raises:
        return [*before, *_raising(last, breach)]
    if breach.avoids:
        return [*before, *_avoiding(last, breach, imports)]
    if breach.clause and isinstance(subject, Node):
        file, *keys = breach.clause
        path = near_the_test(str(file), folder, imports)
        found = f'{imports.module("runpy")}.run_path(str({path}))["SPEC"]'
        condition = found + "".join(f"[{literal(key)}]" for key in keys)
        given = (
            f"{name}={source.expression(arg)}"
            for name, arg in zip(subject.keywords, subject.args[1:], strict=True)
        )
        return [*lines, f"condition = {condition}", f"assert condition({', '.join(given)})"]
    if subject is None:
        printed = (
            [f"assert capsys.readouterr().out == {literal(decode_value(breach.value))}"]
            if breach.value
            else []
        )
        return [*before, "capsys.readouterr()", last, *printed] if printed else lines
    seen = source.operand(subject)
    if not breach.value:
        return [*lines, f"assert repr({seen}) != {literal(decode_value(breach.wrong))}"]
    expected = source.expression(value := decode_value(breach.value))
    lines.append(
        f"assert {seen} == {f'pytest.approx({expected})' if isinstance(value, float) else expected}"
    )
    is_plain = isinstance(value, int | float) and breach.oracle == "differential"
    return lines + [f"assert type({seen}) is {type(value).__name__}"] * is_plain


def _in_time(lines: list[str], seconds: float, imports: Imports) -> list[str]:
    signal = imports.module("signal")
    return [
        f'{signal}.signal({signal}.SIGALRM, lambda *_: pytest.fail("it took over {seconds:g} s"))',
        f"{signal}.setitimer({signal}.ITIMER_REAL, {seconds:g})",
        "try:",
        indented("\n".join(lines)),
        "except MemoryError:\n    raise",
        "except Exception:\n    pass  # Refusing the input is a valid fix.",
        f"finally:\n    {signal}.setitimer({signal}.ITIMER_REAL, 0)",
    ]


def _raising(last: str, breach: Breach) -> list[str]:
    """By name, as the class may be one that only the other version, or a table, has."""
    name = breach.raises.rpartition(":")[2].rpartition(".")[2]
    lines = ["with pytest.raises(BaseException) as raised:", indented(last)]
    lines.append(f"assert {literal(name)} in [cls.__name__ for cls in raised.type.__mro__]")
    return lines + [
        f"assert str(raised.value) == {literal(decode_value(breach.value or '0'))}"
    ] * bool(breach.value)


def _avoiding(last: str, breach: Breach, imports: Imports) -> list[str]:
    if breach.oracle == "differential" or breach.expected == "a result":
        return [last]
    refusal = "except Exception:\n    pass  # Refusing the input is a valid fix."
    return ["try:", indented(last), f"except {imports.name(breach.avoids)}:\n    raise", refusal]
