"""`levar.leverage`."""

import numpy as np

from levar.base.arrays import Array, as_array, as_mask, is_dask
from levar.base.limits import check_result, check_size
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import loaded_if_small, settled
from levar.blocks.field import Field
from levar.engine.approx import name_unused_sample
from levar.engine.rows import Design
from levar.engine.scoring import fit_design, leverage_map
from levar.engine.support import Order, Support, offsets_of


@reports_progress
def leverage(
    array: Array,
    order: Order = 1,
    *,
    method: str = "exact",
    support: Support = "full",
    mask: Array | None = None,
    sample_size: int | None = None,
    rng: np.random.Generator | int | None = None,
    progress: Progress | None = None,
) -> Array:
    """The leverage of each element of an array under an autoregressive model.

    An element's row x holds the values at its offsets, and its leverage is ``x' (X'X)^-1 x``.
    There is no intercept and no centring. Leverage sums to the rank of X.

    Parameters
    ----------
    array
        Real numbers, in any number of dimensions: NumPy (masked or memory-mapped too), Dask or
        Zarr. NaN and infinite values are not valid.
    order
        How far the support reaches: one number, or one for each axis.
    method
        "exact" (LEV-exact), or "approx" (LEV-appr), which holds the array in memory.
    support
        "full", "causal", or a list of offsets.
    mask
        True where an element may be used.
    sample_size, rng
        For "approx": the rows drawn for each column (N / d by default), and a seed or generator.
    progress
        Called with the share done; raise `levar.Cancelled` from it to stop.

    Returns
    -------
    array
        float64, of the same shape; NaN where an element, or one in its support, is outside the
        array or not valid. It is a lazy Dask array if `array` is one, or is too large to hold.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(50, 50))
    >>> round(float(np.nansum(leverage(image))), 6)
    8.0
    """
    array = as_array(array, "The array")
    offsets = offsets_of(support, order, len(array.shape))
    design = Design(field_of(array, mask), offsets)
    if not design.source.lazy:
        check_result(8 * design.source.pixels)
    if method == "exact":
        name_unused_sample(method, sample_size=sample_size)
    fit = fit_design(design, method, sample_size, rng)
    return settled(leverage_map(fit), array)


def field_of(array: Array, mask: Array | None) -> Field:
    """A user's array and mask as a field of one channel."""
    check_size(1, array.shape, "The array")
    field = Field.of(array, None if mask is None else as_mask(mask, array.shape))
    return field if is_dask(array) else loaded_if_small(field)
