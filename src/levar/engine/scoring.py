"""The scoring pass: leverage tile by tile, as it is or pooled."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.base.arrays import Array
from levar.blocks.jit import kernel
from levar.blocks.threads import scratch
from levar.blocks.tiles import Tile, map_tiles
from levar.engine.approx import check_fits, sampled_weights
from levar.engine.factor import Factor, factor_of
from levar.engine.lanes import LANES, load, repeat, smaller, store
from levar.engine.layout import FITTED, VALID
from levar.engine.partial import score_partial
from levar.engine.products import Weights
from levar.engine.rows import Design, Loader, Patch

METHODS = ("exact", "approx")


@dataclass(frozen=True, eq=False)
class Fit:
    """A design, its exact factor, and the weights that score it: exact, or from samples."""

    design: Design
    factor: Factor
    weights: np.ndarray

    @property
    def unit(self) -> float:
        """The mean leverage."""
        return max(self.factor.rank, 1) / self.factor.count

    @property
    def centre(self) -> np.ndarray:
        """One value a channel."""
        return self.factor.centre[:: len(self.design.offsets)].copy()


@dataclass(frozen=True, eq=False)
class HighRows:
    """Fitted rows above a limit: their (n, ndim) coordinates, and their summed score."""

    coordinates: np.ndarray
    total: float


def fit_design(
    design: Design,
    method: str = "exact",
    sample_size: int | None = None,
    rng: np.random.Generator | int | None = None,
    tolerance: float = 1e-9,
) -> Fit:
    if method not in METHODS:
        raise ValueError(f'method must be "exact" or "approx", not {method!r}.')
    if method == "exact":
        factor = factor_of(design, tolerance)
        weights = factor.weights[factor.kept]
    else:
        check_fits(design.source.pixels, design.source.channels)
        generator = np.random.default_rng(rng)
        factor = factor_of(design, tolerance)
        weights = sampled_weights(design, factor, sample_size, generator)
    return Fit(
        design if factor.scale == 1 else replace(design, scale=factor.scale), factor, weights
    )


def leverage_map(fit: Fit, *, unit: float = 1.0) -> Array:
    """The leverage of each fitted pixel in the given unit, and NaN elsewhere."""
    design = fit.design
    loader = fit.design.loader()
    one = partial(_leverage_tile, loader, fit.centre, Weights(fit.weights / math.sqrt(unit)))
    return map_tiles(one, design.source, loader.halo, pixels=design.tile_pixels)


def pooled_map(fit: Fit, *, limit: float = math.inf) -> tuple[Array, HighRows]:
    """For each valid pixel, the least leverage among the valid pixels that have it in their row.

    The unit is the mean leverage. Also returns the fitted rows above `limit`, if that is finite.
    """
    design = fit.design
    loader = fit.design.loader(rings=1)
    gain = fit.unit**-0.5
    directions = np.ascontiguousarray(gain * fit.factor.weights.T)
    one = partial(_pooled_tile, loader, fit.centre, Weights(gain * fit.weights), directions, limit)
    found: list[HighRows | None] = [HighRows(np.empty((0, len(design.reach)), np.int64), 0.0)]
    score = map_tiles(
        one,
        design.source,
        loader.halo,
        pixels=design.tile_pixels,
        summaries=found if math.isfinite(limit) else None,
    )
    coordinates = np.concatenate([rows.coordinates for rows in found if rows])
    return score, HighRows(coordinates, sum(rows.total for rows in found if rows))


def _leverage_tile(
    loader: Loader, centre: np.ndarray, weights: Weights, tile: Tile, out: np.ndarray
) -> None:
    patch = loader(tile, centre)
    lines, flat = patch.lines_to(out)
    weights.squared_norms(*patch.run[:2], lines, patch.validity.kinds, FITTED, flat)


def _pooled_tile(
    loader: Loader,
    centre: np.ndarray,
    weights: Weights,
    directions: np.ndarray,
    limit: float,
    tile: Tile,
    out: np.ndarray,
) -> HighRows | None:
    patch = loader(tile, centre)
    layout = patch.layout
    kinds = patch.validity.kinds
    scores = scratch("scores", layout.stride)
    start = np.array([layout.start])
    everything = (start, start, layout.stop - layout.start)
    weights.squared_norms(*patch.run[:2], everything, kinds, VALID, scores)
    high = _high_rows(patch, scores, limit)
    score_partial(patch, patch.validity.incomplete, directions, scores)

    pooled = scratch("pooled", layout.stride)
    first = 2 * layout.start
    last = 2 * layout.stop - layout.size
    _pool(scores, layout.steps, first, last, pooled)
    if _any_unset(pooled, kinds, first, last):
        # A pixel that is in no valid pixel's row is judged in the rows of the missing ones.
        unset = np.isinf(pooled[first:last]) & (kinds[first:last] & VALID > 0)
        alone = first + np.flatnonzero(unset)
        holders = alone[:, None] - layout.steps
        score_partial(patch, np.unique(holders), directions, scores)
        pooled[alone] = scores[holders].min(axis=1)
    patch.write(pooled[None], VALID, out[None])
    return high


def _high_rows(patch: Patch, scores: np.ndarray, limit: float) -> HighRows | None:
    positions = np.flatnonzero(scores[patch.layout.start : patch.layout.stop] > limit)
    if not len(positions):
        return None
    positions += patch.layout.start
    positions = positions[patch.in_fit()[positions]]
    coordinates = patch.coordinates(positions)
    within = coordinates - patch.tile.origin
    own = ((within >= 0) & (within < patch.tile.shape)).all(axis=1)
    return HighRows(coordinates[own], float(scores[positions[own]].sum()))


@kernel
def _pool(scores: np.ndarray, steps: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    for p in range(start, stop, LANES):
        least = repeat(np.inf)
        for k in range(len(steps)):
            least = smaller(load(scores, p - steps[k]), least)
        store(out, p, least)


@kernel
def _any_unset(pooled: np.ndarray, kinds: np.ndarray, start: int, stop: int) -> int:
    unset = 0
    for p in range(np.uintp(start), np.uintp(stop)):
        unset += (pooled[p] == np.inf) & (kinds[p] & VALID > 0)
    return unset
