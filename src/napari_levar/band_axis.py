"""A first guess at the band axis of an array that does not name it."""

import numpy as np

from levar.arrays import Array
from levar.io.axes import likely_axis

PROBE = 24  # the side of the block that is looked at
CLEARLY = 1.3


def band_axis_of_array(data: Array) -> int:
    """The first or the last of the three last axes."""
    shape = tuple(data.shape[-3:])
    axis = likely_axis(shape, [0, 1, 2], None)
    if axis is None and isinstance(data, np.ndarray) and data.dtype.kind in "iuf":
        axis = _by_texture(data[(0,) * (data.ndim - 3)])
    if axis is None:
        axis = 2 if shape[2] < shape[0] else 0
    return len(data.shape) - 3 + axis


def _by_texture(cube: np.ndarray) -> int | None:
    """Neighbouring bands share their texture, so a difference between them removes it."""
    if min(cube.shape) < 2:
        return None
    block = cube[
        tuple(slice(max(side - PROBE, 0) // 2, (side + PROBE) // 2) for side in cube.shape)
    ]
    with np.errstate(all="ignore"):
        across = np.diff(np.asarray(block, float), axis=1)
        first, last = (np.median(np.abs(np.diff(across, axis=axis))) for axis in (0, 2))
    return 0 if CLEARLY * first < last else 2 if CLEARLY * last < first else None
