"""The arithmetic on rows: gather them, sum their products, and apply weights to them.

Everywhere, `values[p + columns]` is the row at position p.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from levar.blocks.jit import inlined, kernel, summing_kernel
from levar.blocks.threads import run_all, scratch
from levar.engine.lanes import LANES, load, multiply_add, repeat, store

_PANEL_VALUES = 2**16
_PART = 1280  # rows that a thread multiplies at a time
_RUN = 512  # rows that are multiplied while they are in the cache,
_GROUP = 48  # and columns


def padded(count: int) -> int:
    """Room for `count` values in whole lanes.

    It is an odd number of cache lines, so that lines this far apart do not evict each other.
    """
    return -(-count // 16) * 16 + 8


class Weights:
    """Linear functions of a row, laid out for the kernels: four at a time.

    `matrix` is (functions, columns + 1); its last column is a constant term.
    """

    def __init__(self, matrix: np.ndarray, dtype: type = np.float64) -> None:
        self.count = len(matrix)
        self._spare = -len(matrix) % 4
        # Spare functions go first, where a triangular matrix has the fewest columns.
        columns = matrix.shape[1] - 1
        filled = np.zeros((self._spare + self.count, columns + 4), dtype)
        filled[self._spare :, :columns] = matrix[:, :-1]
        filled[self._spare :, -1] = matrix[:, -1]
        self._fours = filled.reshape(-1, 4, columns + 4).transpose(0, 2, 1).copy()
        # All four use the first `width` columns, and the later ones up to three more.
        used = filled[:, :columns] != 0
        ends = used.any(axis=1) * (columns - used[:, ::-1].argmax(axis=1))
        self._widths = (ends.reshape(-1, 4) - np.arange(4)).max(axis=1)
        firsts = np.where(used.any(axis=1), used.argmax(axis=1), columns).reshape(-1, 4).min(axis=1)
        self._firsts = np.minimum(firsts, self._widths)  # no earlier column is used by any of four

    def squared_norms(
        self,
        values: np.ndarray,
        columns: np.ndarray,
        lines: tuple[np.ndarray, np.ndarray, int],
        kinds: np.ndarray,
        wanted: int,
        out: np.ndarray,
    ) -> None:
        """The sum of squares of the functions, or NaN where a row's kind lacks the bits `wanted`.

        `lines` is (sources, targets, length): the rows from sources[k] go to out[targets[k]:].
        """
        _squared_norms(values, columns, self._fours, self._widths, *lines, kinds, wanted, out)

    def apply(
        self, values: np.ndarray, columns: np.ndarray, start: int, stop: int, stride: int
    ) -> np.ndarray:
        """Scratch memory whose [k, p] is function k of row p, in lines of `stride`."""
        planes = scratch("applied", 4 * len(self._fours) * stride).reshape(-1, stride)
        apply_fours(values, columns, start, stop, *self.in_fours, planes)
        return planes[self._spare :]

    @property
    def in_fours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `apply_fours`, whose output begins with spare lines, to make a multiple of four."""
        return self._fours, self._firsts, self._widths


def batches(count: int, width: int) -> Iterator[slice]:
    """Cut `count` rows into batches that fit in the cache."""
    size = max(_PANEL_VALUES // (width + 1), 256)
    return (slice(first, first + size) for first in range(0, count, size))


def gathered(values: np.ndarray, columns: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Scratch memory whose [j, i] is column j at `positions[i]`; the last row is ones."""
    stride = padded(len(positions))
    panel = scratch("panel", (len(columns) + 1) * stride).reshape(-1, stride)
    _gather(values, columns, positions, panel)
    return panel


def rows_of(panel: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` lines of a 2-D array, as (values, columns)."""
    return panel.ravel(), np.arange(count) * panel.shape[1]


def cross_products(values: np.ndarray, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
    """X'X over the rows `start` to `stop`."""
    count = len(columns)
    spare = np.concatenate([columns, columns[:1].repeat(3)])  # to fill the last blocks
    lower = np.zeros((count + 3, count + 3))
    _cross_products(values, spare, start, stop, lower)
    return lower[:count, :count].copy()


def line_products(panel: np.ndarray) -> np.ndarray:
    """`panel @ panel.T` of a contiguous float64 array, shared between the threads."""
    rows = rows_of(panel, len(panel))
    cuts = [*range(0, panel.shape[1], _PART), panel.shape[1]]
    parts = run_all(lambda part: cross_products(*rows, *part), pairwise(cuts))
    return reduce(np.add, parts)


@kernel
def _gather(
    values: np.ndarray, columns: np.ndarray, positions: np.ndarray, panel: np.ndarray
) -> None:
    for j in range(len(columns)):
        line, column = panel[j], columns[j]
        for i in range(len(positions)):
            line[i] = values[np.uintp(positions[i] + column)]  # unsigned: no test for wrap-around
    ones = panel[len(columns)]
    for i in range(len(positions)):
        ones[i] = 1.0


@summing_kernel
def _cross_products(
    values: np.ndarray, columns: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    # Twelve sums at a time fill the vector registers: seven loads feed twelve multiplications.
    count = len(columns) - 3
    for first in range(start, stop, _RUN):
        length = min(_RUN, stop - first)
        for group in range(0, count, _GROUP):
            end = min(group + _GROUP, count)
            for j in range(0, end, 4):
                for i in range(max(group, j - j % 3), end, 3):
                    i0, i1 = np.uintp(first + columns[i]), np.uintp(first + columns[i + 1])
                    i2 = np.uintp(first + columns[i + 2])
                    j0, j1 = np.uintp(first + columns[j]), np.uintp(first + columns[j + 1])
                    j2, j3 = np.uintp(first + columns[j + 2]), np.uintp(first + columns[j + 3])
                    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = 0.0
                    for p in range(np.uintp(length)):
                        a, b, c = values[i0 + p], values[i1 + p], values[i2 + p]
                        x = values[j0 + p]
                        a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
                        x = values[j1 + p]
                        a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
                        x = values[j2 + p]
                        a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
                        x = values[j3 + p]
                        a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
                    sums = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3)
                    for k in range(12):
                        out[i + k // 4, j + k % 4] += sums[k]
    for i in range(count):
        for j in range(i):
            out[j, i] = out[i, j]


@inlined
def _four_functions(
    values: np.ndarray,
    columns: np.ndarray,
    p: int,
    fours: np.ndarray,
    t: int,
    first: int,
    width: int,
) -> Any:
    constant, last = np.uintp(fours.shape[1] - 1), len(columns) - 1
    a, b = repeat(fours[t, constant, 0]), repeat(fours[t, constant, 1])
    c, d = repeat(fours[t, constant, 2]), repeat(fours[t, constant, 3])
    for j in range(np.uintp(first), np.uintp(width)):
        x = load(values, p + columns[j])
        a = multiply_add(repeat(fours[t, j, 0]), x, a)
        b = multiply_add(repeat(fours[t, j, 1]), x, b)
        c = multiply_add(repeat(fours[t, j, 2]), x, c)
        d = multiply_add(repeat(fours[t, j, 3]), x, d)
    j0, j1, j2 = np.uintp(width), np.uintp(width + 1), np.uintp(width + 2)
    x = load(values, p + columns[np.uintp(min(width, last))])  # past the end, the weights are zero
    y = load(values, p + columns[np.uintp(min(width + 1, last))])
    z = load(values, p + columns[np.uintp(min(width + 2, last))])
    b = multiply_add(repeat(fours[t, j0, 1]), x, b)
    c = multiply_add(repeat(fours[t, j1, 2]), y, multiply_add(repeat(fours[t, j0, 2]), x, c))
    d = multiply_add(repeat(fours[t, j1, 3]), y, multiply_add(repeat(fours[t, j0, 3]), x, d))
    d = multiply_add(repeat(fours[t, j2, 3]), z, d)
    return a, b, c, d


@kernel
def _squared_norms(
    values: np.ndarray,
    columns: np.ndarray,
    fours: np.ndarray,
    widths: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    length: int,
    kinds: np.ndarray,
    wanted: int,
    out: np.ndarray,
) -> None:
    # Written out a few at a time, so that memory is busy while the next are worked out.
    ready, bits = np.empty(128), np.uint8(wanted)
    for line in range(len(sources)):
        for left in range(0, length, 128):
            source, count = sources[line] + left, min(128, length - left)
            for i in range(0, count, LANES):
                total = repeat(0.0)
                for t in range(len(widths)):
                    p = source + i
                    a, b, c, d = _four_functions(values, columns, p, fours, t, 0, widths[t])
                    total = multiply_add(b, b, multiply_add(a, a, total))
                    total = multiply_add(d, d, multiply_add(c, c, total))
                store(ready, i, total)
            at, target = np.uintp(source), np.uintp(targets[line] + left)
            for k in range(np.uintp(count)):
                value = ready[k]
                out[target + k] = value if np.uint8(kinds[at + k] & bits) == bits else np.nan


@kernel
def apply_fours(
    values: np.ndarray,
    columns: np.ndarray,
    start: int,
    stop: int,
    fours: np.ndarray,
    firsts: np.ndarray,
    widths: np.ndarray,
    out: np.ndarray,
) -> None:
    stride = out.shape[1]
    for p in range(start, stop, 8 * LANES // values.itemsize):
        for t in range(len(widths)):
            a, b, c, d = _four_functions(values, columns, p, fours, t, firsts[t], widths[t])
            store(out, 4 * t * stride + p, a)
            store(out, (4 * t + 1) * stride + p, b)
            store(out, (4 * t + 2) * stride + p, c)
            store(out, (4 * t + 3) * stride + p, d)
