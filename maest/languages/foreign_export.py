"""Puts on disk the tests and reproducers of C code, or of commands."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..ontology.program import Job, Module
from ..ontology.tasks import Conclusion
from .c import testfile
from .python.export import Draft, Export, Exporter, stems

_PYTEST = '''"""Runs each command in the project's folder."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent / {root!r}


def run(words, stdin=""):
    done = subprocess.run(
        words, input=stdin.encode(), cwd=ROOT, capture_output=True, timeout=60, check=False
    )
    done.stdout = done.stdout.decode(errors="replace")  # Text mode would change line endings.
    return done
'''


def export(conclusion: Conclusion, job: Job, is_complete: bool) -> Export:
    survey, root, exporter = conclusion.survey, Path(job.root), Exporter(job, is_complete)
    faults = {
        claim: claim.breach.source
        for finding in conclusion.findings
        if (claim := finding.claim).is_fault and claim.breach and claim.breach.source
    }
    for module, stem in stems(survey.modules, root).items():
        suffix = ".c" if module.recipe else ".py"
        names = {unit.name: unit.qualname for unit in survey.units if unit.module == module.name}
        tests = [test for test in conclusion.tests if test.candidate.entry in names]
        cases = [(names[test.candidate.entry], test.observation.source) for test in tests]
        exporter.add_suite(stem, suffix, tests, partial(_draft, module, root, cases, False))
        claims = [claim for claim in faults if claim.entry in names]
        cases = [(names[claim.entry], faults[claim]) for claim in claims]
        exporter.add_reproducers(stem, suffix, claims, partial(_draft, module, root, cases, True))
    return exporter.write()


def _draft(
    module: Module,
    root: Path,
    cases: Sequence[tuple[str, Sequence[str]]],
    sanitized: bool,
    path: Path,
) -> Draft:
    names = testfile.names_for([function for function, _ in cases])
    tests = {name: lines for name, (_, lines) in zip(names, cases, strict=True)}
    if recipe := module.recipe:
        text = testfile.file_text(recipe, path, root, tests, sanitized)
        return Draft(text, names, testfile.command_for(recipe, path, root, sanitized))
    functions = (
        f"\n\ndef {name}():\n" + "".join(f"    {line}\n" for line in lines)
        for name, lines in tests.items()
    )
    return Draft(
        _PYTEST.format(root=os.path.relpath(root, path.parent)) + "".join(functions), names
    )
