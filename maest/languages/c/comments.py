"""The preconditions that a function's comments state."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from pathlib import Path

from ...core.kinds import Kind
from .program import Definition


def comments_on(found: Definition) -> str:
    """Those just above its definition, and above its declaration."""
    places = [
        (found.file, found.lines[0]),
        found.part.unit.place(found.part.declared[found.name].extent.start.offset),
    ]
    texts = []
    for file, line in dict.fromkeys(places):
        above = "\n".join(
            Path(file).read_text("latin-1").split("\n")[max(line - 40, 0) : line - 1]
        ).rstrip()
        if above.endswith("*/"):
            texts.append(above[max(above.rfind("/*"), 0) :])
        else:
            texts += reversed(
                list(itertools.takewhile(lambda t: t.lstrip()[:2] == "//", above.split("\n")[::-1]))
            )
    return re.sub(r"(?m)^\s*(//+|/\*+|\*(?!/))|\*/", " ", "\n".join(texts))


def as_documented(kind: Kind, notes: str) -> Kind:
    """Heeds such words as "n must be positive", "requires b != 0" and "0 <= shift < 32"."""
    name, low, high, avoids = re.escape(kind.name), kind.low, kind.high, False
    for sentence in re.split(
        r"[.;]\s|\n\s*\*?\s*[@\\]", re.sub(r"\b(MUST|Must)\b", "must", notes).replace("`", "")
    ):
        if not re.search(
            r"must|[Rr]equire|[Pp]re(cond|\b)|[Aa]ssum|[Ee]xpect|[Cc]aller|param|should", sentence
        ):
            continue
        said = "".join(re.findall(rf"\b{name}\b(.{{0,60}})", " ".join(sentence.split()))[:1])
        said = (
            re.split(r",| and [a-z_]+ (?:must|is|[<>!])", said)[0]
            if "must" in said.split(",")[0]
            else said
        )
        if re.search(r"non-?negative|not (be )?negative", said):
            low = max(low, 0)
        elif re.search(r"positive|greater than (0|zero)|not (be )?empty", said):
            low = max(low, 1)
        avoids |= bool(re.search(r"non-?zero|not (be )?(zero|0\b)|!= ?0", said))
        for first, last in re.findall(
            r"(?:between|from|range|in) \[?(-?\d+)(?: and | to |, ?|\.\.)(-?\d+)", said
        ):
            low, high = max(low, int(first)), min(high, int(last))
        words = {
            "at least": ">=",
            "at most": "<=",
            "less than": "<",
            "below": "<",
            "greater than": ">",
        }
        for sign, number in re.findall(
            rf"(?:^ ?|be |and )([<>]=?|{'|'.join(words)}) ?(-?\d+)", said
        ):
            sign = words.get(sign, sign)
            low = max(low, int(number) + (sign == ">")) if sign[0] == ">" else low
            high = min(high, int(number) - (sign == "<")) if sign[0] == "<" else high
        for number, sign in re.findall(rf"(-?\d+) ?(<=?) ?{name}\b", sentence):
            low = max(low, int(number) + (sign == "<"))
    return replace(kind, low=low, high=high, avoids_zero=avoids) if low <= high else kind
