"""The program's mutants, as a search runs them."""

from __future__ import annotations

import bisect
import contextlib
import functools
import os
import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.goals import ON_IMPORT
from ...core.mutants import Mutant
from ..program.catalog import Catalog
from ..program.loading import resolve
from ..program.probes import Probes
from ..program.units import Unit
from ..running import Run
from .operators import mutants_of
from .swapping import Living, Swap, Swapper

if TYPE_CHECKING:
    from ..search.timer import Timer

_IMPORT_SECONDS = 1.0


@dataclass(eq=False)
class Variant:
    """A case runs it if it reaches one of the `goals`. One with no `unit` acts on import."""

    mutant: Mutant
    module: str
    unit: Unit | None
    goals: list[int]
    swapper: Swapper
    code: types.CodeType
    living: Living

    @property
    def id(self) -> str:
        return self.mutant.id

    @functools.cached_property
    def _swap(self) -> Swap | None:
        return self.swapper.swap(self.mutant, self.code, self.living) if self.unit else None

    @contextlib.contextmanager
    def active(self, run: Run, timer: Timer) -> Iterator[None]:
        if not self.unit:
            if "twin" not in vars(self):
                self.twin = {
                    k: v for k, v in vars(sys.modules[self.module]).items() if k[:2] == "__"
                }
                timer.timed(self._import_twin, _IMPORT_SECONDS)
            run.resolve = self._in_twin
        with self._swap.active() if self._swap else contextlib.nullcontext():
            yield

    def _import_twin(self) -> None:
        """Only the case's own names lead to it; other modules keep the original."""
        source = b"".join(self.mutant.patched(self.swapper.lines)).decode()
        exec(compile(source, self.code.co_filename, "exec", dont_inherit=True), self.twin)

    def _in_twin(self, name: str) -> Any:
        found = resolve(name)
        if getattr(found, "__module__", None) != self.module:
            return found
        first, *rest = found.__qualname__.split(".")
        with contextlib.suppress(KeyError, AttributeError):
            return functools.reduce(getattr, rest, self.twin[first])
        return found


class Variants:
    def __init__(self, catalog: Catalog, probes: Probes) -> None:
        self._catalog, self._probes, self._root = catalog, probes, os.getcwd()
        self._living = Living(catalog.by_file)
        self.of = functools.cache(self._of)

    def _of(self, module: str) -> list[Variant]:
        source, probes = self._catalog.sources[module], self._probes
        swapper = Swapper(source.text, source.tree)
        goals = {line: found for found, lines in probes.lines[module].blocks() for line in lines}
        starts, variants = sorted(goals), []
        with warnings.catch_warnings(), contextlib.suppress(RecursionError):
            for mutant in mutants_of(
                os.path.relpath(source.file, self._root), source.text, source.tree
            ):
                is_within = swapper.around(mutant) or swapper.with_default(mutant)
                unit = self._catalog.unit_at(source.file, mutant.span[0]) if is_within else None
                own = goals[starts[max(bisect.bisect(starts, mutant.span[0]) - 1, 0)]]
                if not unit:
                    users = (
                        self._catalog.unit_at(source.file, d.line) for d in swapper.users(mutant)
                    )
                    own = [goal for user in users if user for goal in user.goals[:1]]
                elif ON_IMPORT in own or not own:
                    own = unit.goals
                variants.append(
                    Variant(mutant, module, unit, own, swapper, probes.codes[module], self._living)
                )
        return variants
