"""What a detector knows about its objects, as further columns of their table.

A detector's `facts` is a function. It gets the objects' columns (`peak_row`, `peak_col`, `row`,
`col`, `area`, `peak`), and gives one entry for each object: text, with "" for unknown, or floats,
with NaN. It is called at every threshold. A column `kind` is the kind that an object starts with.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from levar.base.arrays import Array, is_dask

Columns = dict[str, np.ndarray]
Facts = Callable[[Mapping[str, np.ndarray]], Columns]


@dataclass(frozen=True, eq=False)
class AtPeaks:
    """The values of (row, col) `maps` at each object's peak. They may be lazy.

    A map that has `words` holds indices into them.
    """

    maps: Mapping[str, Array]
    words: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __call__(self, table: Mapping[str, np.ndarray]) -> Columns:
        columns = {}
        for name, values in self.maps.items():
            picked = at_pixels(values, table["peak_row"], table["peak_col"])
            if name in self.words:
                columns[name] = np.array(self.words[name])[picked.astype(int)]
            else:
                columns[name] = picked.astype(float)
        return columns


@dataclass(frozen=True, eq=False)
class AtPoints:
    """Facts about points: `columns` has their `row` and `col`, and whatever else is known.

    An object takes the point that is nearest to its peak, if that is within the object's radius.
    An object with no score, such as a painted one, takes none.
    """

    columns: Mapping[str, Any]

    def __call__(self, table: Mapping[str, np.ndarray]) -> Columns:
        from scipy.spatial import KDTree

        points = KDTree(np.column_stack([self.columns["row"], self.columns["col"]]))
        distance, nearest = points.query(np.column_stack([table["peak_row"], table["peak_col"]]))
        radius = np.sqrt(table["area"] / np.pi)
        own = (distance <= radius + 1) & (table["peak"] > 0)
        columns = {}
        for name, listed in self.columns.items():
            if name not in ("row", "col"):
                values = np.asarray(listed)
                if values.dtype.kind == "U":
                    columns[name] = np.full(len(own), "", values.dtype)
                else:
                    columns[name] = np.full(len(own), np.nan)
                columns[name][own] = values[nearest[own]]
        return columns


def joined(*facts: Facts | None) -> Facts:
    """The columns of them all. Of two with one name, the later counts."""
    return partial(_all_columns, [each for each in facts if each is not None])


def at_pixels(array: Array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values of a (row, col) or (band, row, col) array at these pixels, the pixels first."""
    if not len(rows):
        return np.zeros((0, *array.shape[:-2]), array.dtype)
    if is_dask(array):
        return array.vindex[(slice(None),) * (array.ndim - 2) + (rows, columns)].compute()
    return np.asarray(array[..., rows, columns]).T


def _all_columns(facts: list[Facts], table: Mapping[str, np.ndarray]) -> Columns:
    return {name: column for each in facts for name, column in each(table).items()}
