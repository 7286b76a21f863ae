"""Replays a case that seems to break a return annotation."""

from __future__ import annotations

import sys
from typing import Any

from ...core.cases import decode
from ..confinement.guard import Guard
from ..program.catalog import Catalog
from ..program.returns import Returns
from ..program.validity import Validity
from ..running import Run


def broken_promise(case: str, catalog: Catalog, guard: Guard) -> dict[str, Any]:
    validity, returns = Validity(catalog), Returns(catalog)
    run = Run(validity.check)
    guard.watching = True
    sys.setprofile(returns.note)
    try:
        run.steps(decode(case))
    except BaseException:
        return {}
    finally:
        sys.setprofile(None)
    return returns.breach(run.returned, validity.strict_fit)
