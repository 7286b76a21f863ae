"""Puts on disk the tests and reproducers of C code, or of commands."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..ontology.program import Job, Module
from ..ontology.tasks import Conclusion
from ..store.files import free_path, is_ours, write_sealed
from .c import testfile
from .python.export import Export, stems, written
from .python.formatting import formatted

_PYTEST = '''"""Runs each command in the project's folder."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent / {root!r}


def run(words, stdin=""):
    return subprocess.run(
        words, input=stdin, cwd=ROOT, capture_output=True, encoding="utf-8", errors="replace",
        timeout=60, check=False
    )
'''


def export(conclusion: Conclusion, job: Job, is_complete: bool) -> Export:
    """Only a complete job replaces a larger suite, or removes the reproducers of mended faults."""
    survey, result, root, out = conclusion.survey, Export(), Path(job.root), Path(job.out)
    faults = [
        (c, c.breach)
        for f in conclusion.findings
        if (c := f.claim).is_fault and c.breach and c.breach.source
    ]
    texts: dict[Path, str] = {}
    for module, stem in stems(survey.modules, root).items():
        suffix = ".c" if module.recipe else ".py"
        tests = [
            t for t in conclusion.tests if survey.unit[t.candidate.entry].module == module.name
        ]
        path = free_path(wanted := out / f"test_{stem}_maest{suffix}")
        earlier = (
            len(re.findall(rb"\n(def|static void) test_", path.read_bytes()))
            if path.exists()
            else 0
        )
        if len(tests) > (0 if is_complete and not job.against else earlier):
            cases = [(survey.unit[t.candidate.entry].qualname, t.observation.source) for t in tests]
            texts[path], _, command = _file(module, path, root, cases, False)
            verified = sum(test.verified for test in tests)
            result.files.append(written(path, wanted, len(tests), verified, command=command))

        kind = "differences" if job.against else "reproduce"
        path = free_path(wanted := out / "faults" / f"{kind}_{stem}{suffix}")
        if own := [
            (c, breach) for c, breach in faults if survey.unit[c.entry].module == module.name
        ]:
            cases = [(survey.unit[claim.entry].qualname, breach.source) for claim, breach in own]
            texts[path], names, command = _file(module, path, root, cases, True)
            result.files.append(written(path, wanted, len(own), reproducers=True, command=command))
            for (claim, _), name in zip(own, names, strict=True):
                result.reproducers[claim] = f"{path}::{name}"
        elif is_complete and is_ours(path):
            path.unlink()
    for path, text in (texts if job.language == "c" else formatted(texts, root)).items():
        write_sealed(path, text)
    return result


def _file(
    module: Module,
    path: Path,
    root: Path,
    cases: Sequence[tuple[str, Sequence[str]]],
    sanitized: bool,
) -> tuple[str, list[str], str]:
    """Its text, its tests' names, and the command that runs it unless pytest does."""
    names = testfile.names_for([function for function, _ in cases])
    tests = {name: lines for name, (_, lines) in zip(names, cases, strict=True)}
    if recipe := module.recipe:
        text = testfile.file_text(recipe, path, root, tests, sanitized)
        return text, names, testfile.command_for(recipe, path, root, sanitized)
    functions = (
        f"\n\ndef {name}():\n" + "".join(f"    {line}\n" for line in lines)
        for name, lines in tests.items()
    )
    return _PYTEST.format(root=os.path.relpath(root, path.parent)) + "".join(functions), names, ""
