"""Line coverage, from lcov tracefiles (see geninfo(1)) and Cobertura XML."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from ..core.text import printable
from ..ontology.report import FileCoverage

# By test and file, whether each line was hit.
_Lines = dict[tuple[str, str], dict[int, bool]]


def read_lcov(text: str, root: Path) -> list[FileCoverage]:
    lines: _Lines = defaultdict(dict)
    test, file = "", None
    for number, line in enumerate(text.splitlines(), 1):
        tag, _, value = (part.strip() for part in line.partition(":"))
        match tag.upper():
            case "TN":
                test = value
            case "SF":
                file = _relative(value, [], root)
            case "END_OF_RECORD":
                file = None
            case "DA" if file is None:
                raise ValueError(f"line {number} has no SF line before it")
            case "DA" if file:
                place, _, rest = value.partition(",")
                _add(lines[test, file], place, rest.partition(",")[0], f"line {number}")
    if file is not None:
        raise ValueError("it is cut short: the last file has no end_of_record")
    return _coverage(lines)


def read_cobertura(top: Element, root: Path) -> list[FileCoverage]:
    sources = [source.text.strip() for source in top.iter("source") if source.text]
    lines: _Lines = defaultdict(dict)
    for cls in top.iter("class"):
        if not (name := cls.get("filename")):
            raise ValueError(f"the <class> {cls.get('name', '')} has no filename")
        found = lines["", _relative(name, sources, root)]
        for line in cls.iterfind("lines/line"):
            _add(found, line.get("number", ""), line.get("hits", ""), f"a <line> of {name}")
    return _coverage(lines)


def _add(lines: dict[int, bool], number: str, hits: str, where: str) -> None:
    try:
        lines[int(number)] = lines.get(int(number), False) or float(hits) > 0
    except ValueError:
        raise ValueError(
            f"{where} should give a line and its hits, not {number!r} and {hits!r}"
        ) from None


def _relative(name: str, sources: list[str], root: Path) -> str:
    """As the project knows the file, if it is the project's."""
    name = name.replace("\\", "/")
    places = [os.path.normpath(root / source / name) for source in [*sources, ""]]
    inside = [Path(place) for place in places if Path(place).is_relative_to(root)]
    best = next((place for place in inside if os.path.exists(place)), inside[0] if inside else None)
    return printable(best.relative_to(root).as_posix() if best else name, 4096)


def _coverage(lines: _Lines) -> list[FileCoverage]:
    return [
        FileCoverage(
            test=printable(test, 4096),
            file=file,
            covered=tuple(sorted(number for number, hit in found.items() if hit)),
            missed=tuple(sorted(number for number, hit in found.items() if not hit)),
        )
        for (test, file), found in lines.items()
    ]
