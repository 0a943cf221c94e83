"""`levar.fit`."""

import math

import numpy as np

from levar.bands import choose_bands
from levar.base.arrays import Array, as_array
from levar.base.limits import LAZY_BYTES
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import as_dask, keep
from levar.blocks.field import Field
from levar.engine.approx import name_unused_sample
from levar.engine.channels import channel_mean
from levar.engine.factor import Factor
from levar.engine.leverage import field_of
from levar.engine.support import Order, Support, offsets_of
from levar.models.draws import Estimator, factor_of_sample
from levar.models.model import Model
from levar.models.regression import (
    check_enough,
    coefficients_of,
    criteria,
    factored,
    residual_norm,
    root_of,
    with_response,
)
from levar.recipe.settings import Recipe, as_recipe
from levar.scene import Scene


@reports_progress
def fit(
    array: Array | Scene,
    order: Order = 1,
    *,
    support: Support = "causal",
    method: str = "ols",
    mask: Array | None = None,
    sample_size: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rng: np.random.Generator | int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit ``y[p] = sum(phi[k] * y[p + offsets[k]]) + noise`` by least squares.

    There is no intercept and no centring. The fitted pixels are those that have a `leverage`.

    Parameters
    ----------
    array
        A series, an image or a volume: NumPy (masked or memory-mapped too), Dask or Zarr.
        Of a `Scene`, the mean of its good bands is fitted.
    order
        How far the support reaches: one number, or one for each axis.
    support
        "causal", "full", or a list of offsets. Only a causal support gives consistent estimates
        and valid p-values.
    method
        "ols" uses every pixel, block by block. The others hold the array in memory and use a
        sample: "uniform", or by "exact" or "approx" (LEV-appr) leverage.
    mask
        True where a pixel may be used.
    sample_size, epsilon, delta
        The pixels in a sample: N / d by default, or ``d ln(d^2 / delta) / epsilon^2`` for a
        relative error `epsilon` that is exceeded with probability `delta` (0.1 by default).
    rng
        A seed or generator for the sample.
    progress
        Called with the share done; raise `levar.Cancelled` from it to stop.

    Examples
    --------
    >>> import levar
    >>> series = levar.simulate(100_000, coefficients=[0.5, -0.3], rng=0).data
    >>> fit(series, 2).coefficients.round(1)
    array([ 0.5, -0.3])
    """
    estimator = Estimator(method, sample_size, epsilon, delta, rng)
    array = modelled_array(array, estimator)
    offsets = offsets_of(support, order, len(array.shape))
    design = with_response(field_of(array, mask), offsets)
    if method == "ols":
        name_unused_sample(method, sample_size=sample_size, epsilon=epsilon)
        exact = factor = factored(design)
        check_enough(exact.count, len(offsets))
        sampled = None
    else:
        sampler, positions = estimator.sample(design, [len(offsets)])
        exact = sampler.exact
        factor = factor_of_sample(sampler, positions)
        sampled = sampler.patch.coordinates(positions)
    coefficients = coefficients_of(factor)
    rank = int(factor.kept[:-1].sum())
    spread = residual_norm(factor) / math.sqrt(max(factor.count - rank, 1))
    overall = _residual_spread(exact, None if sampled is None else coefficients)
    noise = overall if sampled is None else spread / factor.scale
    aic, bic = criteria(2 * math.log(overall) if overall else -math.inf, rank, exact.count)
    errors = np.linalg.norm(spread * factor.weights[:-1, :-2][factor.kept[:-1]], axis=0)
    errors[~factor.kept[:-1]] = np.nan
    return Model(
        offsets, coefficients, errors, noise * noise, aic, bic, method, exact.count, rank, sampled,
        _factor=factor, _array=array, _mask=mask,
    )  # fmt: skip


def modelled_array(
    data: Array | Scene, estimator: Estimator, recipe: Recipe | None = None
) -> Array:
    """An array as it is; of a scene, the mean of the recipe's bands, with NaN for no-data."""
    if not isinstance(data, Scene):
        return as_array(data, "The data", "an array, or a levar.Scene as from levar.read(path)")
    if data.stacked:
        raise ValueError(f"{data.name} is a stack. Fit one plane of it, such as scene.plane((0,)).")
    field = data.field(choose_bands(data, as_recipe(recipe)))
    estimator.check_fits(field)
    if 8 * field.pixels > LAZY_BYTES:  # the scene may fit in memory, but its float64 planes not
        field = Field(as_dask(field), field.mask, field.nodata)
    image = channel_mean(field)
    return keep(image) if field.channels > 1 else image  # so that a large cube is read only once


def _residual_spread(exact: Factor, coefficients: np.ndarray | None) -> float:
    """The root mean square residual over all fitted pixels; None stands for the best fit."""
    norm = residual_norm(exact) / exact.scale
    if coefficients is not None:
        excess = root_of(exact)[:, :-1] @ (coefficients - coefficients_of(exact))
        perfect = not norm and np.allclose(coefficients, coefficients_of(exact))
        norm = 0.0 if perfect else math.hypot(norm, *excess)
    return norm / math.sqrt(exact.count)
