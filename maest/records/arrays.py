"""Reads a coverage matrix that numpy or scipy saved, a slice at a time and never as a pickle."""

from __future__ import annotations

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..core.errors import UsageError
from ..core.text import counted, printable
from .tables import too_large

MOST_TESTS = 1_000_000
MOST_ELEMENTS = 5_000_000
MOST_CELLS = 2_000_000_000
LARGEST_ARRAY = 4 << 30
LARGEST_LIST = 512 << 20
MOST_ARRAYS = 100
_SLICE = 1 << 20


class Matrix(NamedTuple):
    covered: NDArray[np.uint8]  # a row for each test, packed with the lowest bit first
    elements: int
    names: list[str] | None


class _Array(NamedTuple):
    """An array of which only the header has been read."""

    stream: IO[bytes]
    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def take(self, count: int) -> NDArray[Any]:
        return np.frombuffer(self.stream.read(count * self.dtype.itemsize), self.dtype, count)


def check_size(path: Path, tests: int, elements: int) -> None:
    sizes = tests, elements, tests * elements
    limits = {"test": MOST_TESTS, "element": MOST_ELEMENTS, "cell": MOST_CELLS}
    for size, (noun, limit) in zip(sizes, limits.items(), strict=True):
        if size > limit:
            raise too_large(path, counted(limit, noun))
    if min(tests, elements) < 1:
        raise UsageError(f"{path} has no {'elements' if tests else 'tests'}")


def from_pairs(
    path: Path, shape: tuple[int, int], tests: NDArray[Any], elements: NDArray[Any]
) -> NDArray[np.uint8]:
    check_size(path, *shape)
    covered = np.zeros((shape[0], (shape[1] + 7) // 8), np.uint8)
    np.bitwise_or.at(covered, (tests, elements >> 3), (1 << (elements & 7)).astype(np.uint8))
    return covered


def read_arrays(path: Path, file: io.BufferedReader) -> Matrix:
    try:
        if file.peek(6).startswith(npy.MAGIC_PREFIX):
            return _matrix(path, {"coverage": _open(file)})
        with zipfile.ZipFile(file) as archive, ExitStack() as stack:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            if not members:
                raise UsageError(f"{path} is a workbook or an archive; save the matrix as CSV")
            if len(members) > MOST_ARRAYS:
                raise too_large(path, counted(MOST_ARRAYS, "array"))
            # The other methods unpack without a bound on memory.
            if any(entry.compress_type > zipfile.ZIP_DEFLATED for entry in archive.infolist()):
                raise ValueError("compressed in a way that numpy does not use")
            streams = {
                name[:-4].lower(): stack.enter_context(archive.open(name)) for name in members
            }
            return _matrix(path, {name: _open(stream) for name, stream in streams.items()})
    except (
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        OverflowError,
        TypeError,
        RuntimeError,
        SyntaxError,
        TokenError,
    ) as error:
        problem = f"is damaged ({printable(str(error), 80)})"
        raise UsageError(f"{path} {problem}; save it again with numpy.savez_compressed") from None


def _open(stream: IO[bytes]) -> _Array:
    # Later versions of the format serve only records with very many or non-Latin field names.
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("not a plain array")
    array = _Array(stream, *npy.read_array_header_1_0(stream))
    if min(array.shape, default=0) < 0:
        raise ValueError("a negative size")
    return array


def _matrix(path: Path, arrays: dict[str, _Array]) -> Matrix:
    if "coverage" not in arrays and {"format", "shape", "data"} <= arrays.keys():
        covered, elements = _sparse(path, arrays)
    else:
        tables = [name for name, array in arrays.items() if len(array.shape) == 2]
        name = tables[0] if len(tables) == 1 and "coverage" not in arrays else "coverage"
        if name not in tables:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
            fix = "save a 2-D array of tests by elements under the name 'coverage'"
            raise UsageError(f"{path} holds {printable(shapes)}; {fix}")
        covered, elements = _dense(path, arrays[name]), arrays[name].shape[1]
    names = arrays.get("tests") or arrays.get("names")
    return Matrix(covered, elements, _names(path, names, len(covered)) if names else None)


def _dense(path: Path, array: _Array) -> NDArray[np.uint8]:
    tests, elements = array.shape
    check_size(path, tests, elements)
    if array.dtype.kind not in "biufc":
        raise UsageError(f"{path} holds {array.dtype.name} values; save them with .astype(bool)")
    if array.size > LARGEST_ARRAY:
        raise too_large(path, f"{LARGEST_ARRAY >> 30} GB an array")
    covered = np.empty((tests, (elements + 7) // 8), np.uint8)
    if array.is_by_column:
        for start, part in _slices(path, array, elements, tests):
            packed = np.packbits(part, axis=0, bitorder="little")
            covered[:, start // 8 : start // 8 + len(packed)] = packed.T
    else:
        for start, part in _slices(path, array, tests, elements):
            covered[start : start + len(part)] = np.packbits(part, axis=1, bitorder="little")
    return covered


def _slices(
    path: Path, array: _Array, count: int, length: int
) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    step = 8 * max(1, _SLICE // (8 * length * array.dtype.itemsize))
    for start in range(0, count, step):
        values = array.take(min(step, count - start) * length)
        yield start, _is_covered(path, values).reshape(-1, length)


def _is_covered(path: Path, values: NDArray[Any]) -> NDArray[np.bool_]:
    if values.dtype.kind in "fc" and np.isnan(values).any():
        raise UsageError(f"{path} holds NaN; write 0 where an element is not covered")
    return values.astype(bool, copy=False)


def _whole(path: Path, array: _Array) -> NDArray[Any]:
    if array.size > LARGEST_LIST:
        raise too_large(path, f"{LARGEST_LIST >> 20} MB a list of names or indices")
    return array.take(math.prod(array.shape))


def _sparse(path: Path, arrays: dict[str, _Array]) -> tuple[NDArray[np.uint8], int]:
    def whole(name: str) -> NDArray[Any]:
        return _whole(path, arrays[name])

    layout, (tests, elements) = whole("format").astype(str).item(), map(int, whole("shape"))
    check_size(path, tests, elements)
    is_covered = _is_covered(path, whole("data"))
    if layout == "coo":
        pairs = [whole("row"), whole("col")] if "row" in arrays else whole("coords").reshape(2, -1)
    elif layout in ("csr", "csc"):
        lengths = np.diff(whole("indptr"))
        if lengths.sum(dtype=float) != len(is_covered):
            raise ValueError("its indices do not match its values")
        pairs = [np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), whole("indices")]
    else:
        raise UsageError(f"{path} is a {printable(layout, 20)} matrix; save it with .tocsr()")
    rows, columns = (part[is_covered] for part in (pairs[::-1] if layout == "csc" else pairs))
    if len(rows) and (min(rows.min(), columns.min()) < 0 or columns.max() >= elements):
        raise ValueError("an index is outside its shape")
    return from_pairs(path, (tests, elements), rows, columns), elements


def _names(path: Path, array: _Array, tests: int) -> list[str]:
    if array.dtype.kind not in "USiu":
        problem = f"has names of type {array.dtype.name}, which is not read"
        raise UsageError(f"{path} {problem}; save them as numpy.array(names, dtype=str)")
    if array.shape != (tests,):
        problem = f"{counted(math.prod(array.shape), 'name')} for {counted(tests, 'row')}"
        raise UsageError(f"{path} has {problem}; give each test one row and one name")
    names = [n.decode() if isinstance(n, bytes) else str(n) for n in _whole(path, array).tolist()]
    rows: dict[str, int] = {}
    for row, name in enumerate(names, 1):
        if rows.setdefault(name, row) != row:
            problem = f"rows {rows[name]} and {row} are both named '{printable(name, 100)}'"
            raise UsageError(f"{path}: {problem}; give each test its own name")
    return names
