"""What `detect` returns."""

import math
from dataclasses import dataclass, field

from levar.base.arrays import Array
from levar.recipe.settings import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """An anomaly score, and how it was made.

    Attributes
    ----------
    score
        float64 (row, col), or (plane, row, col) for a stack; NaN where a pixel is not valid.
        A lazy Dask array if the input was one, or if the score is too large to hold.
    threshold
        What `segment` compares the score with: the recipe's threshold, or else the default.
    default_threshold
        The one that suits this detector and order.
    recipe
        The settings that reproduce the score.
    bands
        The indices of the bands used.
    notes
        Plain sentences on what the guards did.
    seconds
        How long the run took.
    voxel_score
        `ar3d` only: a score for each (band used, row, col).
    band_wavelengths
        The wavelength of each band used, in nm, where known.
    pixel_size
        The width of a pixel in mm, where known.
    """

    score: Array
    threshold: float
    recipe: Recipe = field(default_factory=Recipe)
    bands: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    voxel_score: Array | None = None
    band_wavelengths: tuple[float, ...] | None = None
    pixel_size: float | None = None
    default_threshold: float = field(default=math.nan, kw_only=True)

    def __post_init__(self) -> None:
        if math.isnan(self.default_threshold):
            object.__setattr__(self, "default_threshold", self.threshold)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.score.shape))
        summary = f"{self.recipe.detector} on {len(self.bands)} band(s) of {size} pixels"
        return "\n".join([f"<Detection: {summary}, threshold {self.threshold:.4g}>", *self.notes])
