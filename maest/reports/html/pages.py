"""Fills in the templates. Jinja escapes every value, and a page may run no script but its own."""

from __future__ import annotations

import base64
import functools
import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ...core.text import counted
from ...ontology.mutation_report import AnyReport
from ...ontology.rankings import CoverageOrder, HistoryOrder, RiskReport
from ...ontology.report import RunReport
from .. import mutation
from ..notes import invocation, notes_of, outcome, relative, troubles
from ..rankings import order_summary
from ..seals import BLANK
from ..sources import coverage_of
from . import charts, diagrams
from .listings import Listing

_TEMPLATES = Path(__file__).with_name("templates")


class Pages:
    def __init__(self, *more: Path) -> None:
        """`more` are folders of further templates, styles and scripts."""
        folders = [_TEMPLATES, *more]
        style, script = (
            "".join(file.read_text("utf-8") for folder in folders for file in folder.glob(pattern))
            for pattern in ("*.css", "*.js")
        )
        self.policy = (
            f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}';"
            " img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
        )
        self._jinja = jinja2.Environment(
            loader=jinja2.FileSystemLoader(folders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.globals.update(
            style=Markup(style),
            script=Markup(script),
            policy=self.policy,
            seal=BLANK,
            counted=counted,
            charts=charts,
            mutation=mutation,
            diagrams=diagrams,
        )
        self._jinja.filters["number"] = "{:,}".format

    def render(self, template: str, **values: Any) -> str:
        return self._jinja.get_template(template).render(values)


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def text(report: AnyReport | RiskReport | CoverageOrder | HistoryOrder, root: Path) -> str:
    if isinstance(report, RiskReport):
        return Pages().render("risk.html", report=report)
    if isinstance(report, CoverageOrder | HistoryOrder):
        *_, (summary, _) = order_summary(report)
        rows = [[str(test)] for test in report.order]
        return Pages().render("order.html", report=report, summary=summary, rows=rows)
    return Pages().render("report.html", **view_of(report, root))


def view_of(report: AnyReport, root: Path) -> dict[str, Any]:
    """What `report.html` needs."""
    view = {
        "report": report,
        "invocation": invocation(report),
        "outcome": outcome(report),
        "troubles": troubles(report),
        "near": functools.partial(relative, root=root),
        "listings": {f.file: Listing(f, at, root) for at, f in enumerate(coverage_of(report))},
    }
    if report.kind == "run-report":
        return view | {"counts": Counter(t.outcome for t in report.tests), "rows": _rows(report)}
    if report.kind == "mutation-report":
        rows = [
            (
                f"{file}:{m.location.start.line}",
                mutation.standing(report, m),
                m.description,
                "".join(m.killedBy),
            )
            for file, m in report.mutants
        ]
        return view | {"rows": rows}
    counts = Counter(unit.verdict for unit in getattr(report, "units", ()))
    return view | {"counts": counts, "notes": notes_of(report, root)}


def _rows(report: RunReport) -> list[tuple[str, str, str, str]]:
    return [
        *((t.id, t.outcome, f"{t.seconds:.3f}", t.reason) for t in report.tests),
        *((test.id, "not run", "", test.reason) for test in report.not_run),
    ]
