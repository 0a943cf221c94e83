"""`ar`: the pooled leverage of one image, under a 2D autoregressive model.

The other AR detectors share its guard against hot pixels.
"""

import math
from dataclasses import replace

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.detection.background.strips import busy_share
from levar.detection.detectors import Scored
from levar.detection.preparation import Prepared
from levar.engine.gram import NothingToFitError
from levar.engine.rows import Design
from levar.engine.scoring import Fit, fit_design, pooled_map
from levar.engine.support import offsets_of
from levar.recipe.settings import Recipe

TOLERANCE = 1e-7  # a score needs fewer digits than `leverage` gives, which spares a second pass
_TAIL = 9.314161294266e-05  # the share of a chi-square of rank 8 that lies above 4 times its mean

HOT = 30.0  # times the mean leverage
_MOST_REFITS = 3


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    return pooled_leverage(prepared.field, recipe, centred=recipe.centre)


def chi_square_threshold(rank: int, tail: float = _TAIL) -> float:
    """What a Gaussian row's leverage, in units of the mean, exceeds with probability `tail`."""
    if (rank, tail) == (8, _TAIL) or rank == 0:
        return 4.0
    from scipy.special import chdtri

    return float(chdtri(rank, tail)) / rank


def fitted(design: Design, recipe: Recipe) -> Fit:
    return fit_design(design, recipe.method, recipe.sample_size, recipe.seed, TOLERANCE)


def pooled_leverage(
    field: Field,
    recipe: Recipe,
    left_out: np.ndarray | None = None,
    *,
    centred: bool = False,
    pattern_only: bool = False,
) -> Scored:
    """`left_out` and `centred` are as in `Design`. `pattern_only` ignores how bright a row is."""
    offsets = offsets_of(recipe.support, recipe.order, len(field.shape))
    # Calm water lowers the mean leverage, and must not make the land look hot.
    busy = busy_share(field) if recipe.hot_pixel_guard and recipe.centre else 1.0
    design = Design(field, offsets, centred, left_out)
    fit, score = _guarded(design, recipe, HOT / busy, pattern_only)
    count = 0 if fit.design.left_out is None else len(fit.design.left_out)
    note = (
        f"Hot pixels or strong targets would have hidden the rest, so {count:,} pixel(s) were "
        "scored but not fitted."
    )
    return Scored(score, chi_square_threshold(fit.factor.rank) / busy, (note,) if count else ())


def hot_rows(image: Field) -> np.ndarray | None:
    """The coordinates of the pixels that an order 1 model of `image` leaves out as hot, if any."""
    design = Design(image, offsets_of("full", 1, 2), centred=True)
    return _guarded(design, Recipe(), HOT / busy_share(image), False)[0].design.left_out


def _guarded(design: Design, recipe: Recipe, hot: float, pattern_only: bool) -> tuple[Fit, Array]:
    """The fit and its pooled leverage, refitted while the rows above `hot` hold most of it."""
    fit = fitted(design, recipe)
    if fit.factor.count <= design.width:
        raise NothingToFitError(
            f"Only {fit.factor.count} pixel(s) can be fitted, too few for a model of "
            f"{design.width} coefficients. Use a larger image or region, or a lower order."
        )
    for refits in range(_MOST_REFITS + 1):
        limit = hot if recipe.hot_pixel_guard and refits < _MOST_REFITS else math.inf
        score, high = pooled_map(_at_any_level(fit) if pattern_only else fit, limit=limit)
        if high.total <= fit.factor.count / 2:  # in these units, all leverage sums to the count
            break
        left_out = high.coordinates
        if fit.design.left_out is not None:
            left_out = np.concatenate([fit.design.left_out, left_out])
        left_out = left_out[np.argsort(left_out[:, 0], kind="stable")]
        refit = fitted(replace(design, left_out=left_out), recipe)
        if refit.factor.rank < fit.factor.rank:  # spots on a constant ground: they are the image
            break
        fit = refit
    return fit, score


def _at_any_level(fit: Fit) -> Fit:
    """A fit that gives each row the least leverage that adding a constant to it could."""

    def flat_removed(weights: np.ndarray) -> np.ndarray:
        flat = weights[:, :-1].sum(axis=1, keepdims=True)
        return weights - flat @ (np.linalg.pinv(flat) @ weights)

    factor = replace(fit.factor, weights=flat_removed(fit.factor.weights))
    return Fit(fit.design, factor, flat_removed(fit.weights))
