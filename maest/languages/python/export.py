"""Puts a job's tests and reproducers on disk."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ...ontology.evidence import Claim, TestCase
from ...ontology.program import Job, Module
from ...ontology.report import WrittenFile
from ...ontology.tasks import Conclusion
from ...store.files import free_path, is_ours, write_sealed
from .formatting import formatted
from .reproducers import can_reproduce, reproducers_text
from .suite import suite_text


@dataclass
class Export:
    files: list[WrittenFile] = field(default_factory=list)
    # The pytest node id of each fault's test.
    reproducers: dict[Claim, str] = field(default_factory=dict)


def export(conclusion: Conclusion, job: Job, is_complete: bool) -> Export:
    """Only a complete job replaces a larger suite, or removes the reproducers of mended faults."""
    survey, result = conclusion.survey, Export()
    root, out = Path(job.root), Path(job.out)
    tests: dict[str, list[TestCase]] = defaultdict(list)
    for test in conclusion.tests:
        tests[survey.unit[test.candidate.entry].module].append(test)
    claims: dict[str, list[Claim]] = defaultdict(list)
    for claim in filter(can_reproduce, (finding.claim for finding in conclusion.findings)):
        claims[claim.script.module if claim.script else survey.unit[claim.entry].module].append(
            claim
        )

    texts: dict[Path, str] = {}
    for module, stem in stems(survey.modules, root).items():
        # The suffix keeps pytest from confusing it with the project's own test_<module>.py.
        wanted = out / f"test_{stem}_maest.py"
        path, own = free_path(wanted), tests[module.name]
        earlier = path.read_bytes().count(b"\ndef test_") if path.exists() else 0
        text = suite_text(module, own, survey, out, job.aids) if own else ""
        if text.count("\ndef test_") > (0 if is_complete and not job.against else earlier):
            texts[path] = text
            verified = sum(test.verified for test in own)
            result.files.append(written(path, wanted, len(own), verified=verified))

        wanted = out / "faults" / f"{'differences' if job.against else 'reproduce'}_{stem}.py"
        path = free_path(wanted)
        if faults := claims[module.name]:
            texts[path], names = reproducers_text(module, faults, path.parent, job.aids)
            result.files.append(written(path, wanted, len(faults), reproducers=True))
            result.reproducers.update(
                {c: f"{path}::{n}" for c, n in zip(faults, names, strict=True)}
            )
        elif is_complete and is_ours(path):
            path.unlink()
    for path, text in formatted(texts, root).items():
        write_sealed(path, text)
    return result


def written(
    path: Path,
    wanted: Path,
    tests: int,
    verified: int = 0,
    reproducers: bool = False,
    command: str = "",
) -> WrittenFile:
    instead_of = str(wanted) if path != wanted else ""
    return WrittenFile(
        path=str(path),
        tests=tests,
        verified=verified,
        reproducers=reproducers,
        instead_of=instead_of,
        command=command,
    )


def _folders(module: Module, root: Path) -> tuple[str, ...]:
    """Scripts in different folders may have one name."""
    base = Path(module.roots[0]) if module.roots else root
    folders = base.relative_to(root).parts if base.is_relative_to(root) else ()
    return () if folders == ("src",) else folders


def stems(modules: tuple[Module, ...], root: Path) -> dict[Module, str]:
    """`a.b` and `a_b` would otherwise share a file."""
    found = {
        m: re.sub(r"\W", "_", "_".join([*_folders(m, root), m.name, *m.only[:3]])) for m in modules
    }
    uses = Counter(found.values())
    return {
        module: stem
        if uses[stem] == 1
        else f"{stem}_{hashlib.sha256(module.name.encode()).hexdigest()[:4]}"
        for module, stem in found.items()
    }
