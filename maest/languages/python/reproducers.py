"""Writes each fault as a test that fails until the fault is mended."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ...core.cases import decode, decode_value, ref
from ...ontology.evidence import Claim, Script
from ...ontology.program import Module
from .examples import expression_of, literal_of
from .source import CaseSource, Imports, call_text
from .suite import TestFile, indented, name_for

_DOCSTRING = '''"""Faults that maest found through {module}. Each test fails until its fault is mended.

pytest does not collect this file by itself; name it on the command line.
"""'''
_PURPOSE = {
    "doctest": "matches_its_docstring",
    "return_annotation": "returns_what_it_is_annotated_to",
    "defined_names": "uses_only_defined_names",
    "no_crash": "does_not_crash_the_interpreter",
}


def claim_call(claim: Claim) -> str:
    if claim.script:
        return "".join([*claim.script.setup, claim.script.source]).strip()
    return call_text(claim.case, claim.finishes)


def reproducers_text(
    module: Module, claims: Sequence[Claim], folder: Path
) -> tuple[str, list[str]]:
    """The file, and the name of each claim's test."""
    file = TestFile(module, folder)
    names = []
    # A crash ends the whole pytest run, so those come last.
    for claim in sorted(claims, key=lambda claim: claim.oracle == "no_crash"):
        body = _example(claim.script, file.imports) if claim.script else _case(claim, file.imports)
        name = f"{name_for(claim.holder.removeprefix(module.name))}_{_PURPOSE[claim.oracle]}"
        where = f"See line {claim.place[1]} of the source."
        names.append((claim, file.add(name, where, body, uses="capsys" if claim.script else "")))
    return file.text(_DOCSTRING.format(module=module.name)), [
        dict(names)[claim] for claim in claims
    ]


def _case(claim: Claim, imports: Imports) -> list[str]:
    steps = decode(claim.case)
    source = CaseSource(steps, claim.finishes, imports)
    last = len(steps) - 1
    lines = [f"{imports.name('random:seed')}(0)"] if claim.seeded else []
    lines += [source.statement(index, is_used=False) for index in range(last)]
    # Rejecting the input with an exception is one way to mend any of these.
    lines += ["try:", indented(source.statement(last, is_used=claim.oracle == "return_annotation"))]
    if claim.oracle == "defined_names":
        lines += ["except NameError:", "    raise"]
    lines += ["except Exception:", "    return  # Refusing the input is a valid fix."]
    if claim.oracle == "return_annotation":
        result, why = source.expression(ref(last)), f"expected {claim.expected}"
        wrong = decode_value(claim.wrong_value) if claim.wrong_value else None
        if wrong is None and claim.wrong_value:
            lines.append(f"assert {result} is not None, {why!r}")
        elif claim.wrong_value:
            lines.append(f"assert repr({result}) != repr({source.expression(wrong)}), {why!r}")
        else:
            lines.append(f"assert type({result}).__name__ != {claim.wrong_type!r}, {why!r}")
    return lines


def _example(script: Script, imports: Imports) -> list[str]:
    """Runs the example as doctest does: as text, in a copy of its module's namespace."""
    imports.module("sys")
    top, last = script.module.partition(".")[0], script.module.rpartition(".")[2]
    lines = [
        f"module = {imports.name('importlib:import_module')}({script.module!r})",
        f"names = {{{last!r}: module}} | {{{top!r}: sys.modules[{top!r}]}} | vars(module)",
        *(f"exec({source.strip()!r}, names)" for source in script.setup),
    ]
    source = script.source.strip()
    is_literal, value = literal_of(script.want)
    if script.raises:
        name = re.split(r"[:\s]", script.raises)[0].rpartition(".")[2]
        return [
            *lines,
            "with pytest.raises(BaseException) as raised:",
            f"    exec({source!r}, names)",
            f"assert {name!r} in [cls.__name__ for cls in raised.type.__mro__]",
        ]
    if is_literal and expression_of(source) and not source.startswith(("print", "pprint")):
        return [*lines, f"assert eval({source!r}, names) == {value!r}"]
    checker = imports.name("doctest:OutputChecker")
    flags = f"{imports.name('doctest:ELLIPSIS')} | {imports.name('doctest:NORMALIZE_WHITESPACE')}"
    return [
        *lines,
        "capsys.readouterr()",
        f'exec(compile({script.source!r}, "<example>", "single"), names)',
        "shown = capsys.readouterr().out",
        f"assert {checker}().check_output({script.want!r}, shown, {flags}), shown",
    ]
