"""The kinds of array that the core accepts, and the checks that they share."""

import reprlib
import sys
from typing import Any

import numpy as np

from levar.base.limits import check_result

# A NumPy or Dask array, or anything else with shape, dtype and slicing (Zarr, HDF5, a lazy file).
Array = Any


def is_dask(array: object) -> bool:
    """Tell a Dask array without paying for the import of Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(array, getattr(module, "Array", ()))


def sliceable(array: Array) -> Array:
    """An array whose axes can be moved or added without reading it: NumPy's, or else Dask's."""
    if isinstance(array, np.ndarray) or is_dask(array):
        return array
    import dask.array as da

    return da.from_array(array, name=False, meta=np.empty((0,) * len(array.shape), array.dtype))


def as_array(data: object, name: str = "The image", wanted: str = "an array of numbers") -> Array:
    """`data` as an array of real numbers. What is on disk stays there."""
    stored = all(hasattr(data, attribute) for attribute in ("shape", "dtype", "chunks"))
    array: Array = data if stored and not hasattr(data, "dims") else np.asanyarray(data)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if array is not data and array.dtype.kind in "OSU":
        raise TypeError(f"{name} must be {wanted}, not {reprlib.repr(data)}.")
    if np.dtype(array.dtype).kind not in "biuf":
        hint = " Take the magnitude first." if np.dtype(array.dtype).kind == "c" else ""
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.{hint}")
    if 0 in array.shape or not array.shape:
        raise ValueError(f"{name} has shape {array.shape}; it needs at least one pixel.")
    return array


def as_mask(mask: object, shape: tuple[int, ...], name: str = "mask") -> Array:
    """`mask` as booleans of the given shape: True where it is neither zero nor NaN."""
    array = as_array(mask, name)
    if tuple(array.shape) != tuple(shape):
        raise ValueError(f"{name} has shape {array.shape}, but the image has shape {shape}.")
    if not is_dask(array):
        check_result(0 if array.dtype == bool else 10 * array.size)  # and a score of that size
        array = np.ma.filled(array[...], 0)
    return array if array.dtype == bool else (array != 0) & (array == array)


def both(first: Array | None, second: Array | None) -> Array | None:
    """The pixels in both masks, where None means every pixel."""
    if first is None or second is None:
        return second if first is None else first
    return first & second
