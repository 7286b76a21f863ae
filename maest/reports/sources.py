"""The files that a report has coverage of."""

from __future__ import annotations

import contextlib
import hashlib
from collections import defaultdict
from importlib.util import decode_source
from pathlib import Path

from ..ontology.mutation_report import AnyReport
from ..ontology.report import SourceCoverage


def coverage_of(report: AnyReport) -> list[SourceCoverage]:
    if report.kind != "run-report":
        return list(getattr(report, "sources", ()))
    covered: dict[str, set[int]] = defaultdict(set)
    known: dict[str, set[int]] = defaultdict(set)
    for part in report.coverage:
        covered[part.file].update(part.covered)
        known[part.file].update(part.missed)
    return [
        SourceCoverage(
            file=file, covered=tuple(sorted(lines)), missed=tuple(sorted(known[file] - lines))
        )
        for file, lines in sorted(covered.items())
    ]


def source_of(file: SourceCoverage, root: Path) -> str | None:
    """None unless it is known to be as it was when it was tested."""
    with contextlib.suppress(OSError):
        if file.digest and (path := root / file.file).is_file():
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == file.digest:
                return (
                    data.decode("utf-8-sig", "replace")
                    if path.suffix in (".c", ".h")
                    else decode_source(data)
                )
    return None
