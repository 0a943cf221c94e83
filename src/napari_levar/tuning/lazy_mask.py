"""A mask too large to hold: thresholded only where napari looks at it."""

from typing import Any

import dask.array as da
import numpy as np

from levar.arrays import Array
from levar.objects.thresholds import flag

WINDOWS_KEPT = 4


class Flagged:
    """`values > threshold`, as an array that napari can slice.

    The windows last read are kept, so that a new threshold reads nothing.
    """

    dtype = np.dtype(np.uint8)

    def __init__(
        self, values: Array, threshold: float, windows: dict[str, np.ndarray] | None = None
    ) -> None:
        self.values, self.threshold = as_dask(values), threshold
        self.shape, self.ndim, self.size = self.values.shape, self.values.ndim, self.values.size
        self._windows = {} if windows is None else windows

    def __getitem__(self, key: Any) -> "Flagged":
        return Flagged(self.values[key], self.threshold, self._windows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        window = self._windows.pop(self.values.name, None)
        if window is None:
            window = np.asarray(self.values)
        if window.ndim == 0:  # the pixel under the cursor
            return np.asarray(window > self.threshold, dtype or self.dtype)
        self._windows[self.values.name] = window
        for name in list(self._windows)[:-WINDOWS_KEPT]:
            del self._windows[name]
        flagged = np.empty(window.shape, bool)
        flag(window, self.threshold, flagged)
        return flagged.view(self.dtype).astype(dtype or self.dtype, copy=False)


def as_dask(values: Array) -> da.Array:
    return values if isinstance(values, da.Array) else da.from_array(values, name=False)
