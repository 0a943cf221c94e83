"""The image on which points and outlines from another program are to be placed."""

from dataclasses import dataclass

import numpy as np

from levar.georeference import Georeference

LONGITUDE_LATITUDE = "OGC:CRS84"


@dataclass(frozen=True)
class Canvas:
    """`shape` is (..., rows, columns), with a stack's planes in front. `pixel_size` is in mm.

    Places go in as (n, 2) of x and y, and come out as (n, 2) of row and column.
    """

    shape: tuple[int, ...]
    georeference: Georeference | None = None
    pixel_size: float | None = None

    @property
    def stacked(self) -> tuple[int, ...]:
        return self.shape[:-2]

    def from_map(self, places: np.ndarray, crs: str | None = None) -> np.ndarray | None:
        """The pixels of places in `crs`, or in the map's own; None if the image cannot tell."""
        if self.georeference is None:
            return None
        from pyproj.exceptions import ProjError

        if crs and self.georeference.transform and not self.georeference.crs:
            return None
        try:
            return np.column_stack(self.georeference.locate(places[:, 0], places[:, 1], crs))
        except ProjError:  # a local map, which is not tied to the Earth
            return None

    def holds(self, pixels: np.ndarray) -> bool:
        return bool(((pixels >= -0.5) & (pixels < np.subtract(self.shape[-2:], 0.5))).all())


def look_like_degrees(places: np.ndarray) -> bool:
    """Whether they differ, but would all lie within a pixel of each other if they were pixels."""
    in_range = len(places) > 1 and (np.abs(places) <= (180, 90)).all()
    return bool(in_range and 0 < np.ptp(places, axis=0).max() < 1)
