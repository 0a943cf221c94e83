"""Small steps on arrays that may or may not be lazy."""

from typing import Any

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.progress import checkpoint
from levar.blocks.chunks import compute
from levar.blocks.field import Field


def computed(things: list[Array]) -> list[Array]:
    """The same things in memory. Those that are lazy are computed together."""
    checkpoint()
    return compute(things) if any(map(is_dask, things)) else things


def loaded(array: Array) -> np.ndarray:
    return np.ascontiguousarray(computed([array])[0])


def count_in(field: Field) -> int:
    """How many pixels its mask holds."""
    return field.pixels if field.mask is None else int(*computed([np.count_nonzero(field.mask)]))


def extremes_of(values: Array) -> list[Array]:
    """The least and the greatest value, passing over NaN, with no warning if all are NaN."""
    if not is_dask(values):
        return [_least(values), _greatest(values)]
    import dask.array as da

    return [da.reduction(values, end, end, dtype=float) for end in (_least, _greatest)]


# Dask reads the signature of a reduction, and before NumPy 2.4 a ufunc's methods have none.
def _least(values: np.ndarray, axis: Any = None, keepdims: Any = False) -> np.ndarray:
    return np.fmin.reduce(values, axis=axis, keepdims=keepdims)


def _greatest(values: np.ndarray, axis: Any = None, keepdims: Any = False) -> np.ndarray:
    return np.fmax.reduce(values, axis=axis, keepdims=keepdims)
