"""Puts a job's tests and reproducers on disk."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...ontology.evidence import Claim, TestCase
from ...ontology.program import Job, Module, Survey
from ...ontology.report import WrittenFile
from ...ontology.tasks import Conclusion
from ...store.files import free_path, is_ours, write_sealed
from .formatting import formatted
from .reproducers import can_reproduce, reproducers_text
from .suite import suite_text

_TEST = re.compile(r"\n(?:def|static void) test_")


@dataclass
class Export:
    files: list[WrittenFile] = field(default_factory=list)
    # The pytest node id of each fault's test.
    reproducers: dict[Claim, str] = field(default_factory=dict)


class Draft(NamedTuple):
    """A file's text, its tests' names, and the command that runs it unless pytest does."""

    text: str
    names: Sequence[str] = ()
    command: str = ""


class Exporter:
    """Decides which files a job writes, in any language, and writes them.

    Only a complete job replaces a larger suite, or removes the reproducers of mended faults.
    """

    def __init__(self, job: Job, is_complete: bool) -> None:
        self._job, self._is_complete = job, is_complete
        self._texts: dict[Path, str] = {}
        self._result = Export()

    def add_suite(
        self, name: str, suffix: str, tests: Sequence[TestCase], draft: Callable[[Path], Draft]
    ) -> None:
        if not tests:
            return
        path = free_path(wanted := Path(self._job.out, suite_file(name, suffix)))
        made, is_whole = draft(path), self._is_complete and not self._job.against
        earlier = "" if is_whole or not path.exists() else path.read_text("utf-8")
        if len(_TEST.findall(made.text)) > len(_TEST.findall(earlier)):
            verified = sum(test.verified for test in tests)
            self._add(path, wanted, made, tests=len(tests), verified=verified)

    def add_reproducers(
        self, name: str, suffix: str, claims: Sequence[Claim], draft: Callable[[Path], Draft]
    ) -> None:
        kind = "differences" if self._job.against else "reproduce"
        path = free_path(wanted := Path(self._job.out, "faults", f"{kind}_{name}{suffix}"))
        if claims:
            self._add(path, wanted, made := draft(path), tests=len(claims), reproducers=True)
            for claim, test in zip(claims, made.names, strict=True):
                self._result.reproducers[claim] = f"{path}::{test}"
        elif self._is_complete and is_ours(path):
            path.unlink()

    def _add(self, path: Path, wanted: Path, made: Draft, **figures: Any) -> None:
        self._texts[path] = made.text
        instead_of = str(wanted) if path != wanted else ""
        self._result.files.append(
            WrittenFile(path=str(path), instead_of=instead_of, command=made.command, **figures)
        )

    def write(self) -> Export:
        python = {path: text for path, text in self._texts.items() if path.suffix == ".py"}
        for path, text in (self._texts | formatted(python, Path(self._job.root))).items():
            write_sealed(path, text)
        return self._result


def export(conclusion: Conclusion, job: Job, is_complete: bool) -> Export:
    survey, exporter = conclusion.survey, Exporter(job, is_complete)
    tests = tests_by_module(conclusion.tests, survey)
    claims: dict[str, list[Claim]] = defaultdict(list)
    for claim in filter(can_reproduce, (finding.claim for finding in conclusion.findings)):
        owner = claim.script or survey.unit[claim.entry]
        claims[owner.module].append(claim)

    def suite(module: Module, path: Path) -> Draft:
        return Draft(suite_text(module, tests[module.name], survey, path.parent, job.aids))

    def reproducers(module: Module, path: Path) -> Draft:
        return Draft(*reproducers_text(module, claims[module.name], path.parent, job.aids))

    for module, stem in stems(survey.modules, Path(job.root)).items():
        exporter.add_suite(stem, ".py", tests[module.name], partial(suite, module))
        exporter.add_reproducers(stem, ".py", claims[module.name], partial(reproducers, module))
    return exporter.write()


def suite_file(name: str, suffix: str) -> str:
    """The ending keeps pytest from confusing it with the project's own test_<module>.py."""
    return f"test_{name}_maest{suffix}"


def tests_by_module(tests: Sequence[TestCase], survey: Survey) -> dict[str, list[TestCase]]:
    found: dict[str, list[TestCase]] = defaultdict(list)
    for test in tests:
        found[survey.unit[test.candidate.entry].module].append(test)
    return found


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
