"""What an oracle holds against a case."""

from __future__ import annotations

from typing import NamedTuple

# Lower grades are faults: 0 on a well-formed input, 1 on a less usual one. From here on, a
# finding is only worth a look, and the less so the higher its grade.
DOUBTFUL = 2


class Breach(NamedTuple):
    """`cause` is the same for every case that shows it, and `unit` holds it if `stack` is empty.

    The fields after `case` say what a test of it would assert.
    """

    oracle: str
    cause: str
    headline: str
    expected: str
    actual: str
    grade: int = 0
    evidence: str = ""
    entry: str = ""
    unit: str = ""
    stack: tuple[tuple[str, int], ...] = ()
    stubs: tuple[str, ...] = ()
    case: str = ""
    finishes: tuple[str, ...] = ()
    # A name in `LAWS`, and the steps that it is about.
    law: str = ""
    operands: tuple[int, ...] = ()
    # Encoded values: `subject` is to equal `value`, or else to differ from `wrong`.
    subject: str = ""
    value: str = ""
    wrong: str = ""
    # The last step is to raise this exception; or anything but this one.
    raises: str = ""
    avoids: str = ""
    seconds: float = 0.0
    repeats: int = 0
    # A specification's file, then the keys that lead to a condition. `subject` calls that.
    clause: tuple[str | int, ...] = ()
    # Of a program that is not Python: the lines of the call, and of its test.
    call: tuple[str, ...] = ()
    source: tuple[str, ...] = ()

    @property
    def suspicion(self) -> str:
        return f"{self.oracle} {self.cause} #{self.grade}"

    def is_news(self, suspicions: set[str]) -> bool:
        return all(
            self._replace(grade=g).suspicion not in suspicions for g in range(self.grade + 1)
        )
