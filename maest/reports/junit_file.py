"""A run as JUnit XML, where no one pytest saw all of it."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from ..core.text import printable
from ..ontology.report import RunReport

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}


def write(report: RunReport, path: Path) -> None:
    tags = Counter(_TAGS.get(test.outcome) for test in report.tests)
    counts = {"failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    figures = counts | {"tests": len(report.tests), "time": report.seconds}
    top = ElementTree.Element("testsuites", name="pytest tests")
    suite = ElementTree.SubElement(
        top, "testsuite", {k: str(v) for k, v in figures.items()}, name="pytest"
    )
    for test in report.tests:
        address, bracket, parameters = printable(test.id, 1 << 20).partition("[")
        file, *classes, name = address.split("::") if "::" in address else ("", address)
        owner = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
        attributes = {
            "classname": owner,
            "name": name + bracket + parameters,
            "time": str(test.seconds),
        }
        case = ElementTree.SubElement(suite, "testcase", attributes)
        if tag := _TAGS.get(test.outcome):
            ElementTree.SubElement(case, tag, message=printable(test.message, 2000))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b'<?xml version="1.0" encoding="utf-8"?>' + ElementTree.tostring(top))
