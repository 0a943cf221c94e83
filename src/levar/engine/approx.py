"""LEV-appr: each column is regressed on the earlier ones over a sample of the rows."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from levar.base.limits import MAX_PIXELS, as_integer, check_memory
from levar.base.progress import in_turn
from levar.blocks.chunks import in_memory
from levar.blocks.threads import run_all
from levar.blocks.tiles import Tile
from levar.engine.factor import Factor, whiten
from levar.engine.gram import Gram, listed_gram
from levar.engine.products import Weights
from levar.engine.rows import Design
from levar.engine.sampling import RunningLeverage

_TOLERANCE = 1e-7  # far below the error of sampling
_TASK_VALUES = 2**17  # of a sample, for one thread at a time


def sample_size_for(requested: int | None, count: int, width: int) -> int:
    """The rows to draw of `count`: as requested, or count / width, but at least 10 a column."""
    if requested is None:
        return min(max(count // width, 10 * width), count)
    return min(as_integer(requested, f"sample_size, for {width} coefficients,", width + 1), count)


def name_unused_sample(method: str, **sizes: float | None) -> None:
    """A warning, not an error, since one loop often tries every method with the same keywords."""
    if given := [name for name, value in sizes.items() if value is not None]:
        warnings.warn(
            f'method="{method}" draws no sample, so {" and ".join(given)} had no effect.',
            stacklevel=4,  # the caller of the public function, past its progress wrapper
        )


def sample_size_from(epsilon: float, delta: float, width: int) -> int:
    """The sample size of the error bound `epsilon`, which fails with probability `delta`."""
    if not (0 < epsilon < 1 and 0 < delta < 1):
        raise ValueError(f"epsilon and delta must lie between 0 and 1, not {epsilon} and {delta}.")
    size = width * (2 * math.log(width) - math.log(delta)) / epsilon / epsilon
    return math.ceil(min(size, MAX_PIXELS))


def check_fits(pixels: int, channels: int) -> None:
    """Sampling goes over the data once a column, so it holds them all in memory."""
    needed = pixels * (8 * channels + 16)
    check_memory(needed, 'LEV-appr (method="approx")', 'LEV-exact (method="exact")')


@dataclass(frozen=True, eq=False)
class Step:
    """One column's regression. `weights` is its row of the approximate `Factor.weights`."""

    column: int
    weights: np.ndarray
    positions: np.ndarray  # the rows that it was fitted on


class Sampler:
    """Algorithm 1 on a design that is held in memory as one patch.

    The regressions see only the sampled rows. The `exact` factor gives two things that would
    otherwise cost a pass each: a residual's sum of squares, and whether it is rounding noise.
    """

    def __init__(self, design: Design, exact: Factor, rng: np.random.Generator) -> None:
        self.exact = exact
        self.channel_of = design.channel_of
        self.shifts = exact.centre
        if design.centred:  # each column is then taken about a mean of its own
            self.channel_of = np.arange(design.width)
            self.shifts = np.linalg.solve(exact.weights[:, :-1], exact.weights[:, -1])
        loader = replace(design, scale=exact.scale).loader()
        tile = Tile.whole(in_memory(design.source).window(()))
        self.patch = loader(tile, exact.centre[:: len(design.offsets)].copy())
        self.running = RunningLeverage(self.patch, rng)
        # The running leverage marks the fitted rows from here on, so the flags can be freed.
        del self.patch.validity
        vars(self.patch.layout).pop("whole", None)

    def steps(self, size: int, *, reweighted: bool = False) -> Iterator[Step]:
        """Go through the independent columns; `running` is their leverage so far at each yield.

        Rows are drawn without replacement and not weighted, or, if `reweighted`, with
        replacement and weighted by 1 / sqrt(size * probability), as LSAR does.
        """
        from scipy.linalg import solve_triangular

        columns = np.flatnonzero(self.exact.kept)
        whitener = self.exact.whitener
        for done, column in enumerate(in_turn(columns, 0.8)):
            used = columns[: done + 1]
            positions = np.empty(0, np.int64)
            scales = None
            if done:
                positions = self.running.draw(size, replace=reweighted)
                scales = self.running.probability(positions) ** -0.5 if reweighted else None
                residual = self.regress(used, positions, scales).weights[-1]
            else:
                residual = np.array([1.0, self.shifts[column]])
            known = whitener[: done + 1, : done + 1]
            exactly = solve_triangular(
                known, residual[:-1], trans="T", lower=True, check_finite=False
            )
            weights = np.zeros(self.exact.weights.shape[1])
            weights[np.append(used, -1)] = residual / np.linalg.norm(exactly)
            yield Step(int(column), weights, positions)
            self.running.add_squares(weights)

    def regress(
        self, columns: np.ndarray, positions: np.ndarray, scales: np.ndarray | None = None
    ) -> Factor:
        """The factor of the given columns (in rising order) over the rows at `positions`."""
        values = self.patch.values
        flat = self.patch.layout.columns[columns]
        size = max(_TASK_VALUES // len(columns), 1024)
        tasks = [slice(first, first + size) for first in range(0, len(positions), size)]

        def gram(matrix: np.ndarray | None = None) -> np.ndarray:
            transform = None if matrix is None else Weights(matrix)

            def one(task: slice) -> np.ndarray:
                row_scales = None if scales is None else scales[task]
                return listed_gram(values, flat, positions[task], transform, row_scales)

            return np.sum(run_all(one, tasks), axis=0)

        plain = gram()
        sample = Gram(plain, self.shifts[columns], plain.diagonal())
        return whiten(sample, self.channel_of[columns], gram, _TOLERANCE)


def sampled_weights(
    design: Design, exact: Factor, sample_size: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Weights whose squared norm on a row is its approximate leverage."""
    size = sample_size_for(sample_size, exact.count, design.width)
    weights = np.zeros((exact.rank, design.width + 1))
    steps = Sampler(design, exact, rng).steps(size)
    for done in range(exact.rank):
        weights[done] = next(steps).weights
    return weights
