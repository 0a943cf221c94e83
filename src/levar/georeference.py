"""Where the pixels of a scene lie on a map."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

Transform = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Georeference:
    """Where the pixels lie on a map.

    `transform` is (a, b, c, d, e, f) in rasterio's order: x = a col + b row + c and
    y = d col + e row + f, at a pixel's upper left corner. `crs` is WKT.
    A swath has no transform, but the `longitudes` and `latitudes` of its pixels' centres.
    """

    transform: Transform | None
    crs: str | None = None
    longitudes: np.ndarray | None = field(default=None, compare=False, repr=False)
    latitudes: np.ndarray | None = field(default=None, compare=False, repr=False)

    def xy(self, rows: ArrayLike, cols: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Map coordinates, where (0, 0) is the centre of the first pixel. NaN where unknown."""
        row, col = np.broadcast_arrays(np.asarray(rows, float), np.asarray(cols, float))
        if self.transform is None:
            return _between(self.longitudes, row, col), _between(self.latitudes, row, col)
        a, b, c, d, e, f = self.transform
        return a * (col + 0.5) + b * (row + 0.5) + c, d * (col + 0.5) + e * (row + 0.5) + f

    def lonlat(self, rows: ArrayLike, cols: ArrayLike) -> tuple[np.ndarray, np.ndarray] | None:
        """As `xy`, in WGS 84 degrees; None if the map is not tied to the Earth."""
        x, y = self.xy(rows, cols)
        if self.transform is not None:
            from pyproj import Transformer
            from pyproj.exceptions import ProjError

            try:
                x, y = Transformer.from_crs(self.crs or "", 4326, always_xy=True).transform(x, y)
            except ProjError:
                return None
        x, y = (np.where(np.isfinite(each), each, np.nan) for each in (x, y))
        return np.where(abs(x) > 180, (x + 180) % 360 - 180, x), y


def _between(degrees: ArrayLike | None, row: np.ndarray, col: np.ndarray) -> np.ndarray:
    """Bilinear, also past the edge and across the date line."""
    grid = np.asarray(degrees)
    sides = list(zip((row, col), grid.shape, strict=True))
    top, left = (np.clip(at, 0, max(side - 2, 0)).astype(int) for at, side in sides)
    nearest = grid[tuple(np.clip(np.rint(at), 0, side - 1).astype(int) for at, side in sides)]
    result = nearest.astype(float)
    row_weights, col_weights = (top + 1 - row, row - top), (left + 1 - col, col - left)
    for down, across in np.ndindex(2, 2):
        weight = row_weights[down] * col_weights[across]
        corner = grid[(top + down) % grid.shape[0], (left + across) % grid.shape[1]]
        result = result + weight * ((corner.astype(float) - nearest + 180) % 360 - 180)
    return np.where(np.isnan(result), nearest, result)
