"""Tells a report's format from its content, and reads it."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ..core.errors import UsageError
from ..ontology.report import FileCoverage, RanTest
from .coverage import read_cobertura, read_lcov
from .junit import read_junit

LARGEST_FILE = 256 << 20


class Record(NamedTuple):
    tests: list[RanTest]
    coverage: list[FileCoverage]


def load(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise UsageError(f"{path} is larger than {LARGEST_FILE >> 20} MB; record it in parts")
    return data


def read_record(data: bytes, name: str, root: Path) -> Record:
    content = data.removeprefix(codecs.BOM_UTF8).lstrip()
    try:
        if b"<" in content[:4]:
            return _read_xml(ElementTree.fromstring(content), root)
        if re.search(rb"(^|\r)\s*SF:", content, re.MULTILINE | re.IGNORECASE):
            return Record([], read_lcov(content.decode(), root))
        raise ValueError(
            "it is not JUnit XML, Cobertura or lcov in UTF-8" if content else "it is empty"
        )
    except DefusedXmlException:
        raise UsageError(f"cannot record {name}: XML entities are not allowed") from None
    except (ValueError, LookupError, ParseError) as error:
        raise UsageError(f"cannot record {name}: {error}") from None


def _read_xml(top: Element, root: Path) -> Record:
    for element in top.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if top.tag in ("testsuites", "testsuite"):
        return Record(read_junit(top, root), [])
    if top.tag == "coverage" and top.find("project") is None:
        return Record([], read_cobertura(top, root))
    raise ValueError(f"XML that opens with <{top.tag}> like this is neither JUnit nor Cobertura")
