"""Leverage of rows that lack some entries: at the border, and beside no-data.

For the entries o that a row has, it is x_o' (G_oo)^-1 x_o. That equals the least leverage that
any filling of the missing entries could give, so it is what is left of the whitened row after
the missing columns' directions are projected out.
"""

import math

import numpy as np

from levar.base.progress import checkpoint
from levar.blocks.jit import inlined, summing_kernel
from levar.engine.rows import Patch

_WORK = 2**27  # multiplications between two chances to cancel


def score_partial(
    patch: Patch, positions: np.ndarray, directions: np.ndarray, out: np.ndarray
) -> None:
    """Set out[positions]. `directions` is the transpose of all of a factor's weights.

    Rows that come together and lack the same entries share their projection.
    """
    layout = patch.layout
    valid = patch.validity.valid
    while len(positions):
        done = _score(patch.values, valid, layout.columns, layout.steps, positions, directions, out)
        positions = positions[done:]
        checkpoint()


@inlined
def _project_out(rows: np.ndarray, count: int) -> float:
    """Make rows[count] orthogonal to the rows before it; returns its sum of squares."""
    width = rows.shape[1]
    squares = 0.0
    for m in range(count):
        share = 0.0
        for k in range(width):
            share += rows[m, k] * rows[count, k]
        for k in range(width):
            rows[count, k] -= share * rows[m, k]
    for k in range(width):
        squares += rows[count, k] ** 2
    return squares


@summing_kernel
def _score(
    values: np.ndarray,
    valid: np.ndarray,
    columns: np.ndarray,
    steps: np.ndarray,
    positions: np.ndarray,
    directions: np.ndarray,
    out: np.ndarray,
) -> int:
    """Returns how many of the positions it has done."""
    width = len(columns)
    rows = np.empty((width + 1, width))  # the missing directions, then the row in hand
    missing = work = 0
    for i in range(len(positions)):
        p = positions[i]
        same = i > 0
        for step in steps:
            same = same and valid[p + step] == valid[positions[i - 1] + step]
        if not same:
            if work > _WORK:
                return i
            missing = 0
            for j in range(width):
                if not valid[p + steps[j % len(steps)]]:
                    for k in range(width):
                        rows[missing, k] = directions[j, k]
                    norm = math.sqrt(_project_out(rows, missing))
                    for k in range(width):
                        rows[missing, k] /= norm
                    missing += norm > 0
            work += missing * missing * width
        for k in range(width):
            rows[missing, k] = directions[width, k]
        for j in range(width):
            value = values[p + columns[j]]
            if value != 0:
                for k in range(width):
                    rows[missing, k] += value * directions[j, k]
        out[p] = _project_out(rows, missing)
        work += width * width
    return len(positions)
