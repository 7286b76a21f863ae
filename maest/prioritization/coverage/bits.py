"""Boolean matrices, packed along each row into 64-bit words, the lowest bit first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats

Bits = NDArray[np.uint8]

_CELLS_AT_ONCE = 1 << 21
# Three exchanges of bits transpose the 8 x 8 block that a word holds.
_EXCHANGES = (7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0x00000000F0F0F0F0)


def transposed(bits: Bits, columns: int) -> Bits:
    width = -(-columns // 8)
    result = np.zeros((width * 8, -(-len(bits) // 64) * 8), np.uint8)
    step = max(_CELLS_AT_ONCE // 8 // max(width, 1), 8) * 8
    for start in range(0, len(bits) if width else 0, step):
        part = bits[start : start + step, :width]
        part = np.pad(part, ((0, -len(part) % 8), (0, 0)))
        blocks = part.reshape(-1, 8, width).transpose(0, 2, 1).copy().view("<u8")
        for shift, mask in _EXCHANGES:
            differing = (blocks ^ blocks >> shift) & mask
            blocks ^= differing | differing << shift
        turned = blocks.view(np.uint8).reshape(len(blocks), -1).T
        result[:, start // 8 : start // 8 + len(blocks)] = turned
    return result[:columns]


def unpacked(bits: Bits, columns: int) -> NDArray[np.bool_]:
    return np.unpackbits(bits, axis=-1, count=columns, bitorder="little").view(bool)


def pieces(bits: Bits, columns: int) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    """Unpacked a few rows at a time, since the whole may not fit in memory."""
    step = _CELLS_AT_ONCE // max(columns, 1) + 1
    for start in range(0, len(bits), step):
        yield slice(start, start + step), unpacked(bits[start : start + step], columns)


def sum_of_rows(bits: Bits, columns: int, weights: Floats) -> Floats:
    total = np.zeros(columns)
    for part, flags in pieces(bits, columns):
        total += np.einsum("i,ij->j", weights[part], flags)
    return total


def counts(bits: Bits) -> NDArray[np.intp]:
    found: NDArray[np.intp] = np.bitwise_count(bits.view("<u8")).sum(axis=-1, dtype=np.intp)
    return found
