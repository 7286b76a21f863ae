"""Tries the laws on the objects that a case makes."""

from __future__ import annotations

import copy
import functools
import itertools
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Steps, encode, places, related_steps
from ...core.laws import COPYING, LAWS
from ..program.naming import is_private
from ..program.proxies import member
from ..program.shapes import Fit
from ..running import Run, is_deliberate, message_of, own_frames
from . import inputs
from .comparing import shown, state_of
from .inheritance import heirs_of, is_left_to_others, is_named_as_a_base

if TYPE_CHECKING:
    from ..search.trials import Trial
    from .lab import Lab

# How many objects each law is tried on, by the number of its operands.
_MOST_OBJECTS = {1: 12, 2: 24, 3: 9}
_SECONDS, _SECONDS_FOR_ONE = 0.25, 0.03
_TOTAL_ONLY = ("mirror", "weak_mirror", "weak_order")
_HOOKS = ("copy", "deepcopy", "reduce", "reduce_ex", "getstate", "setstate", "getnewargs")
_REFUSAL = re.compile(
    r"(cannot|can't|unable to) (be )?(pickle|get local|serializ|create)|__slots__", re.IGNORECASE
)


@functools.cache
def _test(law: str) -> Callable[..., Any]:
    source = LAWS[law].template.format(*"abc")
    return eval(f"lambda a, b=0, c=0: {source}", {"copy": copy, "pickle": pickle})  # type: ignore[no-any-return]


def broken_laws(lab: Lab, steps: Steps) -> Iterator[Breach]:
    with lab.trials.allowing(_SECONDS):
        trial = lab.trials.careful(steps)
    validity, results = trial.validity, lab.trials.results
    if (
        trial.raised
        or trial.stopped
        or not validity
        or not validity.is_finite
        or validity.likeness is Fit.NO
    ):
        return
    # A function that was made up may not be one that the object can work with.
    if inputs.passes_code(steps):
        return
    by_class: dict[type, dict[int, Any]] = defaultdict(dict)
    for index, result in enumerate(results):
        if type(result) in lab.catalog.classes and not is_private(type(result).__qualname__):
            by_class[type(result)][index] = result
    for cls, objects in by_class.items():
        subject = _Subject(lab, trial, cls, objects)
        yield from filter(None, map(subject.breach_of, LAWS))


class _Subject:
    def __init__(self, lab: Lab, trial: Trial, cls: type, objects: dict[int, Any]) -> None:
        self._lab, self._trial, self._cls, self._objects = lab, trial, cls, objects

    def _defines(self, name: str) -> bool:
        owner = next((base for base in self._cls.__mro__ if f"__{name}__" in vars(base)), None)
        return owner in self._lab.catalog.classes and member(self._cls, f"__{name}__") is not None

    def _binds(self, law: str) -> bool:
        needs, cls = LAWS[law].needs.split(), self._cls
        if law == "len":
            # A class that overrides only one of the two means them to differ.
            return not hasattr(cls, "__next__") and all(map(self._defines, needs))
        if law == "hash":
            return self._defines("eq") and cls.__hash__ is not None
        return all(map(self._defines, needs)) and (
            not law.endswith("_equal") or member(cls, "__eq__") is not object.__eq__
        )

    def _choices(self, law: str) -> Iterator[tuple[int, ...]]:
        count, objects = LAWS[law].operands, self._objects
        if law == "hash":
            return itertools.combinations(objects, 2)
        spread = list(objects)[:: -(-len(objects) // _MOST_OBJECTS[count])]
        return itertools.product(spread, repeat=count)

    def breach_of(self, law: str) -> Breach | None:
        family = self._cls, law.removesuffix("_equal")
        if not self._binds(law) or family in self._lab.too_slow:
            return None
        test, objects, packages = _test(law), self._objects, self._lab.trials.packages
        found: list[Breach] = []

        def work() -> None:
            for choice in self._choices(law):
                operands = [objects[index] for index in choice]
                try:
                    if test(*operands) is False and self._is_meaningful(law, choice):
                        return found.append(
                            self._breach(law, choice, self._account(law, operands), None)
                        )
                except Exception as error:
                    if self._is_failure(law, error, operands[0]) and not is_deliberate(
                        error, packages
                    ):
                        frames = own_frames(error, packages)
                        place = frames and (frames[-1][0].f_code.co_filename, frames[-1][1])
                        return found.append(
                            self._breach(law, choice, message_of(error), place or None)
                        )
            return None

        self._lab.trials.timed(work, _SECONDS if LAWS[law].operands > 1 else _SECONDS_FOR_ONE)
        if self._lab.trials.stop:
            self._lab.too_slow.add(family)
        return found[0] if found and not self._lab.trials.stop else None

    def _is_meaningful(self, law: str, choice: tuple[int, ...]) -> bool:
        """A class may build expressions from its operators, or be equal to itself alone."""
        first, last = self._objects[choice[0]], self._objects[choice[-1]]
        if law.endswith("_equal"):
            steps, operands = self._reduced(choice)
            (run := Run()).steps(steps)
            return (run.results[operands[0]] == first) is True
        # An object that holds nothing stands for an extreme, such as the least of all values.
        if len(choice) > 1 and type(first).__base__ is object and not state_of(first):
            return False
        if law in _TOTAL_ONLY and not self._is_total():
            return False
        return len(choice) == 1 or type(first == last) is bool

    def _is_total(self) -> bool:
        """In a partial order, such as that of intervals, each operator may have its own meaning."""
        sample = list(self._objects.values())[: _MOST_OBJECTS[2]]
        is_given = bool(list(inputs.leaves(self._trial.steps)))
        return is_given and all(
            a < b or b < a or a == b for a, b in itertools.combinations(sample, 2)
        )

    def _is_failure(self, law: str, error: Exception, subject: Any) -> bool:
        if isinstance(error, RecursionError) and inputs.passes_objects(self._trial.steps):
            return False  # It may have been made to hold itself.
        if law in COPYING:
            try:
                repr(subject)
            except Exception:
                return False  # It was made wrongly.
            return not isinstance(
                error, pickle.PickleError | NotImplementedError
            ) and not _REFUSAL.search(str(error))
        name = getattr(error, "name", None) if isinstance(error, AttributeError) else None
        if name and is_left_to_others(subject, name, self._lab.catalog):
            return False
        return law == "repr" and "closed file" not in str(error)

    def _account(self, law: str, operands: list[Any]) -> str:
        if law == "len":
            return f"len is {len(operands[0])}, and iteration gives {sum(1 for _ in operands[0])}"
        texts = " and ".join(map(shown, operands))
        return "it does not hold" + f" for {texts}" * ("0x..." not in texts)

    def _reduced(self, choice: tuple[int, ...]) -> tuple[Steps, tuple[int, ...]]:
        steps, positions = related_steps(self._trial.steps, choice)
        return steps, tuple(positions)

    def _holds_with_floats(self, law: str, steps: Steps, operands: tuple[int, ...]) -> bool:
        """An int may stand for a float in a call, but an object that keeps it may be unsound."""
        assert self._trial.validity
        exact = inputs.with_floats(steps, self._trial.validity.promoted)
        if exact is steps:
            return False
        try:
            (run := Run()).steps(exact)
            return _test(law)(*(run.results[index] for index in operands)) is not False
        except Exception:
            return False

    def _breach(
        self, law: str, choice: tuple[int, ...], actual: str, place: tuple[str, int] | None
    ) -> Breach:
        cls, catalog = self._cls, self._lab.catalog
        steps, operands = self._reduced(choice)
        source, qualname = catalog.classes[cls]
        needs = LAWS[law].needs.split()[::-1]
        units = [catalog.unit_of(member(cls, f"__{name}__")) for name in needs]
        holder = next(filter(None, units), None)
        is_value = member(cls, "__eq__") is not object.__eq__ or any(map(self._defines, _HOOKS))
        is_odd = any(inputs.oddity(value) == "none" for _, value in inputs.leaves(steps))
        is_typed = self._trial.validity and self._trial.validity.likeness is Fit.YES
        is_nested = any(
            len(path) > 1 and getattr(v, "kind", "") == "call" for path, v in places(steps)
        )
        is_declared = self._trial.validity and self._trial.validity.fit is Fit.YES
        # Other calls show what type an argument has, but not what it may hold.
        is_unchecked = not is_typed or (not is_declared and actual.startswith("TypeError"))
        is_wrong_type = (not is_typed and is_nested) or (
            law in ("repr", "len") and is_unchecked and bool(list(inputs.leaves(steps)))
        )
        is_base = heirs_of(cls) and is_named_as_a_base(cls)
        is_doubtful = (
            is_wrong_type
            or (not needs and (not is_value or is_odd or is_base))
            # The file may not be of the format that the object reads.
            or (place and inputs.file_contents(steps))
            or self._holds_with_floats(law, steps, operands)
        )
        family = law.removesuffix("_equal").replace("deepcopy", "copy")
        family = family.replace("strictness", "asymmetry")
        return self._lab.breach(
            self._trial,
            "law",
            cause=f"{family} {holder.name if holder else f'{source.module}.{qualname}'}",
            headline=f"breaks the law that {LAWS[law].statement}",
            expected=LAWS[law].statement,
            actual=actual,
            grade=DOUBTFUL + 1 if is_doubtful else 0,
            evidence=""
            if needs
            else "the class has value equality, or provides for copies"
            if is_value
            else "the class may not be meant for copying",
            unit=holder.name if holder else f"{source.module}.{qualname}",
            stack=(place,)
            if place and holder
            else (
                (source.file, holder.spans[0][0] if holder else source.classes[qualname].lineno),
            ),
            law=law,
            operands=operands,
        )._replace(case=encode(steps), finishes=())
