"""Writes each fault as a test that fails until the fault is mended."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from ...core.cases import decode, decode_value, ref
from ...ontology.evidence import Claim, Script
from ...ontology.program import Aids, Module
from .breaches import breach_call, breach_test, is_testable
from .examples import expression_of, literal_of
from .naming import name_for
from .source import CaseSource, Imports, call_text
from .suite import TestFile, indented

_DOCSTRING = '''"""Faults that maest found through {module}.

Each test fails until its fault is mended.
pytest does not collect this file by itself; name it on the command line.
"""'''
_PURPOSE = {
    "doctest": "matches_its_docstring",
    "return_annotation": "returns_what_it_is_annotated_to",
    "defined_names": "uses_only_defined_names",
    "no_crash": "does_not_crash_the_interpreter",
    "unintended_exception": "raises_only_on_purpose",
    "robustness": "refuses_malformed_input",
    "termination": "finishes",
    "performance": "finishes_in_time",
    "reliability": "can_be_repeated",
    "law": "keeps_the_law",
    "specification": "meets_its_specification",
    "differential": "behaves_as_the_other_version",
}


def can_reproduce(claim: Claim) -> bool:
    return claim.is_fault and (claim.breach is None or is_testable(claim.breach))


def claim_call(claim: Claim) -> str:
    if claim.breach and claim.breach.call:
        return "\n".join(claim.breach.call)
    if claim.script:
        return "".join([*claim.script.setup, claim.script.source]).strip()
    return breach_call(claim.breach) if claim.breach else call_text(claim.case, claim.finishes)


def reproducers_text(
    module: Module, claims: Sequence[Claim], folder: Path, aids: Aids
) -> tuple[str, list[str]]:
    """The file, and the name of each claim's test."""
    file = TestFile(module, folder, aids)
    names = []
    # A crash ends the whole pytest run, so those come last.
    for claim in sorted(claims, key=lambda claim: claim.oracle == "no_crash"):
        if claim.breach:
            body = breach_test(claim.breach, file.imports, folder)
        else:
            body = (
                _example(claim.script, file.imports) if claim.script else _case(claim, file.imports)
            )
        name = f"{name_for(claim.holder.removeprefix(module.name))}_{_PURPOSE[claim.oracle]}"
        where = f"See line {claim.place[1]} of the source."
        names.append((claim, file.add(name, where, body)))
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
    *setup, last = trees = [ast.parse(source) for source in (*script.setup, script.source)]
    used = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    top, short = script.module.partition(".")[0], script.module.rpartition(".")[2]
    lines = [f"import {top}"] if top in used - set(script.globals) else []
    if short != top and short in used - set(script.globals):
        lines.append(f"import {script.module} as {short}")
    if names := sorted(used.intersection(script.globals)):
        lines.append(f"from {script.module} import {', '.join(names)}")
    lines += map(_statements, setup)

    is_literal, value = literal_of(script.want)
    expression = expression_of(script.source)
    if script.raises:
        name = re.split(r"[:\s]", script.raises)[0].rpartition(".")[2]
        lines += ["with pytest.raises(BaseException) as raised:", indented(_statements(last))]
        return [*lines, f"assert {name!r} in [cls.__name__ for cls in raised.type.__mro__]"]
    if expression and not _prints(script):
        if (
            is_literal
            and isinstance(value, float)
            and (digits := len(f"{value}".partition(".")[2])) > 1
        ):
            near = f"pytest.approx({value!r}, abs=1e-{min(digits, 12)})"
            return [*lines, f"assert ({ast.unparse(expression)}) == {near}"]
        if is_literal:
            comparison = ast.Compare(
                expression, [ast.Eq()], [ast.parse(repr(value), mode="eval").body]
            )
            return [*lines, f"assert {ast.unparse(comparison)}"]
        lines.append(f"shown = repr(({ast.unparse(expression)})) + '\\n'")
    else:
        lines += ["capsys.readouterr()", _statements(last), "shown = capsys.readouterr().out"]
    doctest = imports.module("doctest")
    flags = f"{doctest}.ELLIPSIS | {doctest}.NORMALIZE_WHITESPACE"
    return [
        *lines,
        f"assert {doctest}.OutputChecker().check_output({script.want!r}, shown, {flags})",
    ]


def _prints(script: Script) -> bool:
    return script.prints or expression_of(script.source) is None


def _statements(tree: ast.Module) -> str:
    """A function cannot hold `import *`; its names come in with the module's own."""
    return "\n".join(
        ast.unparse(node)
        for node in tree.body
        if not (isinstance(node, ast.ImportFrom) and node.names[0].name == "*")
    )
