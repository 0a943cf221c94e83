"""`since=` on the ground: the leverage of what neither date predicts of the other.

Each date is regressed on the other, which takes away season, light and exposure: the chronochrome
(Schaum and Stocker, 1998), both ways. The fit is reweighted until changes have no say in it, as in
Nielsen's IR-MAD (IEEE Trans. Image Processing 16, 2007). The unit is an unchanged pixel's residual.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from levar.alignment.warping import Alignment
from levar.base.arrays import is_dask
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.background.strips import strips_of
from levar.detection.detectors import Scored
from levar.detection.questions import common
from levar.detection.questions.common import moments, whitener_of
from levar.engine.gram import NothingToFitError

THRESHOLD = 3.0

_MOST_GROUPS = 24  # of bands
_LEAST_A_GROUP = 10  # pixels
_ROUNDS = 4
_UNCHANGED = 1.0  # times the median leverage: up to half of a scene may have changed
# Two images never agree exactly. These shares of a variance are allowed on top of the residuals':
_OF_SCENE = 0.01
_OF_CONTRAST = 0.1  # of a pixel's own contrast with the scene, since sensors are not linear
_OF_SLOPE = 0.1  # of the step to its neighbours, since an alignment is a part of a pixel off
_SMOOTHING = 1.0  # pixels
_HALO = 5  # the reach of that smoothing, and of the slopes


@dataclass(frozen=True, eq=False)
class _Date:
    """Three linear functions of both dates' bands about their centre, for one of the dates.

    They give its `residual` in its own deviations, its `contrast` in those same units, and its
    bands `whitened` over the scene.
    """

    residual: np.ndarray
    contrast: np.ndarray
    whitened: np.ndarray


def score_change(later: Field, earlier: Field, alignment: Alignment) -> Scored:
    """How much each pixel of `later` has changed. It is NaN unless both dates show it."""
    own, other = (
        common.binned(each, common.binning(each.channels, _MOST_GROUPS))
        for each in (later, earlier)
    )
    both = np.concatenate([own, alignment.warp(Field(other))])
    field = Field(keep(both) if is_dask(both) else both)
    sample = strips_of(field.within(later.mask)).thinned().floats().reshape(len(both), -1)
    sample = sample[:, ~np.isnan(sample[0])]
    if sample.shape[1] < _LEAST_A_GROUP * len(both):
        raise NothingToFitError("The two images share too few valid pixels. Check the region.")
    with one_blas_thread():
        centre, dates = _fit(sample, len(own))
    return Scored(map_tiles(partial(_score_tile, centre, dates), field, _HALO), THRESHOLD)


def _fit(sample: np.ndarray, later_bands: int) -> tuple[np.ndarray, list[_Date]]:
    """The centre of the unchanged pixels, and the later and the earlier date."""
    later, earlier = np.split(np.eye(len(sample)), [later_bands])
    weights = np.ones(sample.shape[1])
    overall = moments(sample, weights)[1]
    for _ in range(_ROUNDS + 1):
        centre, covariance = moments(sample, weights)
        dates = [_date(*pair, covariance, overall) for pair in ((later, earlier), (earlier, later))]
        centred = sample - centre[:, None]
        leverage = sum(_mean_square(date.residual @ centred) for date in dates)
        weights = common.weights_for(np.asarray(leverage), _UNCHANGED)
    return centre, dates


def _date(own: np.ndarray, other: np.ndarray, unchanged: np.ndarray, overall: np.ndarray) -> _Date:
    """`own` and `other` pick the bands of the two dates. The other two are covariances."""
    predictors = whitener_of(other @ unchanged @ other.T) @ other
    residual = own - own @ unchanged @ predictors.T @ predictors
    scene = own @ overall @ own.T
    whitener = whitener_of(
        residual @ unchanged @ residual.T + _OF_SCENE * np.diag(scene.diagonal())
    )
    return _Date(whitener @ residual, whitener @ own, whitener_of(scene) @ own)


def _mean_square(vectors: np.ndarray) -> np.ndarray:
    return common.squared_lengths(vectors) / max(len(vectors), 1)


def _score_tile(centre: np.ndarray, dates: list[_Date], tile: Tile, out: np.ndarray) -> None:
    values = tile.field.floats() - centre[:, None, None]
    valid = ~np.isnan(values[0])
    residuals = []
    allowed = []
    unusual = []
    with one_blas_thread():
        for date in dates:
            residuals.append(_mean_square(np.tensordot(date.residual, values, 1)))
            unusual.append(1 + _mean_square(np.tensordot(date.whitened, values, 1)))
            contrast = np.tensordot(date.contrast, values, 1)
            allowed.append(_OF_CONTRAST * _mean_square(contrast) + _OF_SLOPE * _slopes(contrast))
    # Only what stands out on both dates is an excuse: a new thing does so on one.
    change = np.mean(residuals, axis=0) / (1 + np.minimum(*allowed))
    # What stood out before, and no longer does, has gone and is not new.
    change *= np.minimum(2 * unusual[0] / sum(unusual), 1) ** 2
    smooth = partial(ndimage.gaussian_filter, sigma=_SMOOTHING, mode="constant", radius=_HALO - 2)
    total = smooth(np.where(valid, change, 0))
    out[...] = np.sqrt(total / np.where(valid, smooth(valid.astype(float)), np.nan))[tile.core]


def _slopes(planes: np.ndarray) -> np.ndarray:
    """The mean square of the step from pixel to pixel, around each pixel."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="edge")
    down = _mean_square(padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1])
    across = _mean_square(padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2])
    return ndimage.uniform_filter((np.nan_to_num(down) + np.nan_to_num(across)) / 4, 3)
