"""Where the pixels of a scene lie on a map."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Georeference:
    """Where the pixels lie on a map.

    `transform` is (a, b, c, d, e, f) in rasterio's order: x = a col + b row + c and
    y = d col + e row + f, at a pixel's upper left corner. `crs` is WKT.
    """

    transform: tuple[float, float, float, float, float, float]
    crs: str | None = None
