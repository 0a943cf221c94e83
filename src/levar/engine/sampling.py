"""Drawing rows in proportion to a leverage that grows column by column."""

import numpy as np

from levar.blocks.jit import kernel, summing_kernel
from levar.blocks.threads import run_all, scratch
from levar.engine.lanes import LANES, load, load_widened, multiply_add, repeat, store
from levar.engine.products import Weights
from levar.engine.rows import Patch

_BLOCK = 4 * LANES  # rows that share one total, so that a draw can skip them together
_TASK_BLOCKS = 2**12


class RunningLeverage:
    """The leverage so far of each position in a patch; NaN for rows outside the fit."""

    def __init__(self, patch: Patch, rng: np.random.Generator) -> None:
        self.patch = patch
        self.rng = rng
        blocks = -(-(patch.layout.stop - patch.layout.start) // _BLOCK)
        self._totals = np.zeros(blocks)
        # Single precision is ample for a probability, and halves the memory.
        self._scores = np.full(blocks * _BLOCK, np.nan, np.float32)
        in_fit = patch.in_fit()[patch.layout.start : patch.layout.stop]
        np.copyto(self._scores[: len(in_fit)], 0, where=in_fit)

    def add_squares(self, weights: np.ndarray) -> None:
        """Add the square of one linear function (columns, then a constant) of every row."""
        used = np.flatnonzero(weights[:-1])
        columns = self.patch.layout.columns[used] + self.patch.layout.start
        factors = weights[used]

        def one(first: int) -> None:
            last = min(first + _TASK_BLOCKS, len(self._totals))
            values = self.patch.values
            scores = self._scores
            totals = self._totals
            _add_squares(values, columns, factors, weights[-1], first, last, scores, totals)

        run_all(one, range(0, len(self._totals), _TASK_BLOCKS))

    def add_norms(self, weights: Weights) -> None:
        """Add the squares of several functions in one pass."""

        def one(first: int) -> None:
            scores = self._scores[first * _BLOCK : (first + _TASK_BLOCKS) * _BLOCK]
            layout = self.patch.layout
            norms = scratch("scores", len(scores))
            line = (np.array([layout.start + first * _BLOCK]), np.zeros(1, int), len(scores))
            unasked = self.patch.values.view(np.uint8)  # no bits are wanted, so any bytes will do
            weights.squared_norms(self.patch.values, layout.columns, line, unasked, 0, norms)
            scores += norms
            totals = np.einsum("ij->i", np.fmax(scores, 0).reshape(-1, _BLOCK), dtype=float)
            self._totals[first : first + _TASK_BLOCKS] = totals

        run_all(one, range(0, len(self._totals), _TASK_BLOCKS))

    def picture(self) -> np.ndarray:
        """The scores in the shape of the data."""
        layout = self.patch.layout
        flat = np.full(layout.stride, np.nan)
        flat[layout.start : layout.stop] = self._scores[: layout.stop - layout.start]
        return layout.view(flat, layout.core)

    def probability(self, positions: np.ndarray) -> np.ndarray:
        return self._scores[positions - self.patch.layout.start] / self._totals.sum()

    def draw(self, size: int, *, replace: bool = False) -> np.ndarray:
        """The positions of `size` rows, or of all that can be drawn if they are fewer.

        Without replacement, each round draws the missing number from the rows that are left,
        and drops repeats: the same distribution as drawing one row at a time.
        """
        picks = np.empty(size, np.int64)
        count = 0
        totals = self._totals.copy()
        while count < size and (total := totals.sum()) > 0:
            # Summed exponential gaps are uniform draws, already in order.
            targets = self.rng.standard_exponential(size - count + 1)
            np.cumsum(targets, out=targets)
            targets *= total / targets[-1]
            targets[-1] = np.inf
            count += _locate(self._scores, totals, targets, replace, picks[count:])
        picks = picks[:count]
        if not replace:
            self._scores[picks] *= -1
        picks += self.patch.layout.start
        return picks


@summing_kernel
def _add_squares(
    values: np.ndarray,
    columns: np.ndarray,
    factors: np.ndarray,
    constant: float,
    first: int,
    last: int,
    scores: np.ndarray,
    totals: np.ndarray,
) -> None:
    for block in range(first, last):
        p = block * _BLOCK
        a = b = c = d = repeat(constant)
        for j in range(len(columns)):
            factor = repeat(factors[j])
            at = p + columns[j]
            a = multiply_add(factor, load(values, at), a)
            b = multiply_add(factor, load(values, at + LANES), b)
            c = multiply_add(factor, load(values, at + 2 * LANES), c)
            d = multiply_add(factor, load(values, at + 3 * LANES), d)
        store(scores, p, multiply_add(a, a, load_widened(scores, p)))
        store(scores, p + LANES, multiply_add(b, b, load_widened(scores, p + LANES)))
        store(scores, p + 2 * LANES, multiply_add(c, c, load_widened(scores, p + 2 * LANES)))
        store(scores, p + 3 * LANES, multiply_add(d, d, load_widened(scores, p + 3 * LANES)))
        total = 0.0  # in single precision, the processor's LANES would change a seed's draws
        for i in range(_BLOCK):
            score = scores[np.uintp(p + i)]
            total += np.float64(score) if score > 0 else 0.0
        totals[block] = total


@kernel
def _locate(
    scores: np.ndarray, totals: np.ndarray, targets: np.ndarray, replace: bool, picks: np.ndarray
) -> int:
    """Pick the rows in which the rising `targets` fall; returns how many.

    Without replacement, a picked row's score is negated, which takes it out of later rounds.
    """
    count = t = 0
    reached = 0.0
    for block in range(len(totals)):
        end = reached + totals[block]
        if targets[t] < end:
            left = 0.0
            for p in range(block * _BLOCK, (block + 1) * _BLOCK):
                score = scores[np.uintp(p)]
                if not score > 0:
                    continue
                reached += score
                if targets[t] >= reached:
                    left += score
                    continue
                while targets[t] < reached:
                    picks[count] = p
                    count += replace
                    t += 1
                if not replace:
                    scores[np.uintp(p)] = -score
                    count += 1
            if not replace:
                totals[block] = left
        reached = end
    return count
