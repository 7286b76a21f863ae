"""Columns of figures, one entry an agent. NaN stands for what is not known."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Columns = dict[str, Floats]

_PLAIN = "json"


def ranks(values: Floats) -> Floats:
    """The share of the known values that are lower, counting half of the equal ones."""
    known = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), np.nan, places / max(2 * len(known), 1))


def mean_of_known(columns: list[Floats], rows: int) -> Floats:
    stacked = np.reshape(columns, (len(columns), rows))
    counts = (~np.isnan(stacked)).sum(axis=0)
    means: Floats = np.nansum(stacked, axis=0) / np.where(counts, counts, np.nan)
    return means


def pack(fields: Mapping[str, Any]) -> bytes:
    """An npz file. Values are arrays, dicts of such values, or whatever JSON holds."""
    arrays: dict[str, Any] = {}

    def set_aside(array: NDArray[Any]) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"": name}

    plain = json.dumps(fields, default=set_aside).encode()
    arrays[_PLAIN] = np.frombuffer(plain, np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def unpack(data: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(data)) as arrays:

        def restore(found: dict[str, Any]) -> Any:
            return arrays[found[""]] if isinstance(found.get(""), str) else found

        fields: dict[str, Any] = json.loads(arrays[_PLAIN].tobytes(), object_hook=restore)
    return fields
