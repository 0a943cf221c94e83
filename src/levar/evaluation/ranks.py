"""Exact statistics of score values in bounded memory: ranks, counts and neighbours."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from levar.base.arrays import Array
from levar.base.progress import in_turn
from levar.blocks.windows import over_blocks


class Survey(NamedTuple):
    """How many values there are, their finite range (NaN if none), and a sorted sample."""

    size: int
    low: float
    high: float
    sample: np.ndarray


class Values:
    """The values that are not NaN in one or more scores, less those where `without` is True.

    Each method reads the scores once or twice, and its answer does not depend on the chunks.
    """

    def __init__(self, scores: Sequence[Array], without: Sequence[Array] | None = None) -> None:
        groups = zip(scores, strict=True) if without is None else zip(scores, without, strict=True)
        self._groups = [[_as_image(array) for array in group] for group in groups]
        self._pixels = sum(score.size for score in scores)

    def each(self, func: Callable[[np.ndarray], Any]) -> Iterator[Any]:
        """Yield `func(values)` for each block, where `values` is flat and has no NaN."""
        for group in in_turn(self._groups, 0.4):
            yield from over_blocks(partial(_on_values, func), *group)

    @cached_property
    def survey(self) -> Survey:
        share = max(2**16, self._pixels ** (2 / 3)) / self._pixels
        sizes, lows, highs, samples = zip(*self.each(partial(_survey, share)), strict=True)
        low = float(np.fmin.reduce(lows))
        high = float(np.fmax.reduce(highs))
        return Survey(sum(sizes), low, high, np.sort(np.concatenate(samples)))

    def at_ranks(self, first: int, last: int) -> np.ndarray:
        """The sorted values from rank `first` to `last`, both included; 0 is the lowest."""
        size, _, _, sample = self.survey
        if len(sample) == size:
            return sample[first : last + 1]
        # The sample brackets the ranks, and one pass gathers the few values in the bracket.
        knots = np.concatenate([[-np.inf], sample, [np.inf]])
        ranks = np.arange(first, last + 1)
        share = first / size
        slack = 5 * np.sqrt(len(sample) * share * (1 - share)) + 8
        while True:
            ends = np.array([first, last]) / size * len(knots) + [-slack, slack]
            low, high = knots[ends.clip(0, len(knots) - 1).astype(int)]
            counts, gathered = zip(*self.each(partial(_bracket, low, high)), strict=True)
            under_low, up_to_low, up_to_high = np.sum(counts, axis=0)
            if under_low <= first and last < up_to_high:
                inside = np.concatenate([[low], np.sort(np.concatenate(gathered)), [high]])
                return inside[(ranks - up_to_low + 1).clip(0, len(inside) - 1)]
            slack *= 8

    def count_below(self, knots: np.ndarray) -> np.ndarray:
        """How many values are less than each of `knots`."""
        return sum(self.each(partial(_count_below, knots)), np.zeros(len(knots), np.int64))

    def next_below(self, value: float) -> float:
        """The highest value that is less than `value`, or -inf."""
        return max(self.each(partial(_next_below, np.float64(value))))


def _as_image(array: Array) -> Array:
    return array[None] if array.ndim == 1 else array


def _on_values(
    func: Callable[[np.ndarray], Any], block: np.ndarray, without: np.ndarray | None = None
) -> Any:
    dropped = np.isnan(block) if without is None else np.isnan(block) | without
    return func(block[~dropped] if dropped.any() else block.ravel())


def _survey(share: float, values: np.ndarray) -> tuple[int, float, float, np.ndarray]:
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    if not np.isfinite([low, high]).all():
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)
    size = len(values)
    if share < 1 and size:  # at random, since a stride could fall in step with a pattern
        values = values[np.random.default_rng(size).integers(size, size=round(share * size))]
    return size, low, high, values.astype(np.float64)


def _bracket(low: float, high: float, values: np.ndarray) -> tuple[list[int], np.ndarray]:
    near = values[(values >= low) & (values <= high)]
    under = int(np.count_nonzero(values < low))
    counts = [under, under + int(np.count_nonzero(near == low)), under + len(near)]
    return counts, near[(near > low) & (near < high)]  # ties are counted, not gathered


def _count_below(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), knots)


def _next_below(value: float, values: np.ndarray) -> float:
    return float(np.where(values < value, values, -np.inf).max(initial=-np.inf))
