"""Says which fake or factory would let the most branches be reached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..ontology.report import Hint, UnitResult
from ..ontology.tasks import Conclusion

_MOST_HINTS = 5


def hints_for(conclusion: Conclusion, units: Sequence[UnitResult]) -> tuple[Hint, ...]:
    survey, results = conclusion.survey, {unit.name: unit for unit in units}
    held: dict[tuple[str, str], set[str]] = defaultdict(set)
    for incident in conclusion.tally.incidents:
        if incident.through:
            held["fakes", incident.through].add(incident.unit)
    made = {
        cls
        for test in conclusion.tests
        if not test.observation.exception
        for cls in survey.unit[test.candidate.entry].needs
    }
    for unit in units:
        for cls in set(survey.unit[unit.name].needs) - made if unit.verdict == "not_run" else ():
            held["factories", cls].add(unit.name)
    hints = []
    for (setting, subject), names in held.items():
        own = [results[name] for name in sorted(names) if name in results]
        lacking = [unit for unit in own if unit.covered < unit.branches or not unit.tests]
        if lacking:
            branches = sum(unit.branches - unit.covered for unit in lacking)
            hints.append(
                Hint(
                    setting=setting,
                    subject=subject,
                    branches=branches,
                    units=tuple(u.name for u in lacking),
                )
            )
    return tuple(sorted(hints, key=lambda h: (-h.branches - len(h.units), h.subject))[:_MOST_HINTS])
