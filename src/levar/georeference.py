"""Where the pixels of a scene lie on a map."""

from dataclasses import dataclass, field
from typing import Any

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

    def pixel_areas(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray | None:
        """The area on the ground of the pixel at each place, in square metres.

        None if the map is tied to no ellipsoid. NaN where the place is unknown.
        """
        from pyproj import CRS, Transformer
        from pyproj.exceptions import ProjError

        try:
            system = CRS(4326 if self.transform is None else self.crs)
            if (geod := system.get_geod()) is None:
                return None
            degrees = CRS(proj="longlat", a=geod.a, b=geod.b)  # not WGS 84: it may be Mars
            to_degrees = Transformer.from_crs(system, degrees, always_xy=True)
        except ProjError:
            return None
        row, col = np.broadcast_arrays(np.asarray(rows, float), np.asarray(cols, float))
        centre = to_degrees.transform(*self.xy(row, col))

        def side(down: float, across: float) -> tuple[np.ndarray, np.ndarray]:
            """The azimuth in radians and the length of a pixel's side, through its centre."""
            start = to_degrees.transform(*self.xy(row - down, col - across))
            end = to_degrees.transform(*self.xy(row + down, col + across))
            azimuth, _, length = geod.inv(*centre, *end)
            return np.radians(azimuth), length + geod.inv(*centre, *start)[2]

        along_row, width = side(0, 0.5)
        along_column, height = side(0.5, 0)
        return width * height * np.abs(np.sin(along_row - along_column))

    def locate(self, x: ArrayLike, y: ArrayLike, crs: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of places, which is the inverse of `xy`.

        `crs` is that of `x` and `y`, if it is not the map's own. NaN where they have no place.
        """
        if crs is not None:
            from pyproj import Transformer

            x, y = Transformer.from_crs(crs, self.crs or 4326, always_xy=True).transform(x, y)
        places = np.array([x, y], float)
        places[~np.isfinite(places)] = np.nan
        if self.transform is None:
            return self._locate_in_swath(places)
        a, b, c, d, e, f = self.transform
        col, row = np.linalg.inv([[a, b], [d, e]]) @ (places - [[c], [f]])
        return row - 0.5, col - 0.5

    def _locate_in_swath(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the nearest pixel, one step of Newton's method."""
        from scipy.spatial import KDTree

        grid = np.stack([self.longitudes, self.latitudes], axis=-1)  # type: ignore[list-item]
        known = np.argwhere(np.isfinite(grid).all(axis=-1))
        _, nearest = KDTree(grid[tuple(known.T)]).query(np.nan_to_num(places.T))
        row, col = known[nearest].T
        centre = np.array(self.xy(row, col))
        down = self.xy(row + 1, col) - centre
        across = self.xy(row, col + 1) - centre
        steps = np.linalg.pinv(np.array([down, across]).T) @ (places - centre).T[..., None]
        return row + steps[:, 0, 0], col + steps[:, 1, 0]


def _between(degrees: ArrayLike | None, row: np.ndarray, col: np.ndarray) -> np.ndarray:
    """Bilinear, also past the edge and across the date line."""
    grid = np.asarray(degrees)
    sides = list(zip((row, col), grid.shape, strict=True))
    top, left = (np.clip(at, 0, max(side - 2, 0)).astype(int) for at, side in sides)
    nearest = grid[tuple(np.clip(np.rint(at), 0, side - 1).astype(int) for at, side in sides)]
    result = nearest.astype(float)
    row_weights = (top + 1 - row, row - top)
    col_weights = (left + 1 - col, col - left)
    for down, across in np.ndindex(2, 2):
        weight = row_weights[down] * col_weights[across]
        corner = grid[(top + down) % grid.shape[0], (left + across) % grid.shape[1]]
        result = result + weight * ((corner.astype(float) - nearest + 180) % 360 - 180)
    return np.where(np.isnan(result), nearest, result)
