"""What `detect` returns."""

from dataclasses import dataclass, field

from levar.base.arrays import Array
from levar.recipe.settings import Recipe


@dataclass(frozen=True, eq=False)
class Detection:
    """An anomaly score, and how it was made.

    Attributes
    ----------
    score
        float64 (row, col), or (plane, row, col) for a stack; NaN where a pixel is not valid.
        A lazy Dask array if the input was one, or if the score is too large to hold.
    threshold
        The default threshold that suits this detector and order.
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
    """

    score: Array = field(repr=False)
    threshold: float
    recipe: Recipe = field(default_factory=Recipe, repr=False)
    bands: tuple[int, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    voxel_score: Array | None = field(default=None, repr=False)
    band_wavelengths: tuple[float, ...] | None = field(default=None, repr=False)
