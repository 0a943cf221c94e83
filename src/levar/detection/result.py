"""What `detect` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from levar.base.arrays import Array
from levar.detection.facts import Facts
from levar.detection.flaws.findings import Flaws
from levar.detection.questions.earlier import Earlier
from levar.georeference import Georeference
from levar.labelled.xarrays import Coordinates, aligned, as_xarray
from levar.recipe.settings import Recipe
from levar.scene import Scene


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
        Plain sentences on what was left out or mended, and on settings that had no effect.
    flaws
        The same as data: what was left out or mended. A stack has one for each plane.
    seconds
        How long the run took.
    voxel_score
        `ar3d` only: a score for each (band used, row, col).
    band_wavelengths
        The wavelength of each band used, in nm, where known.
    pixel_size
        The width of a pixel in mm, where known.
    target_size
        `spectral` only: the hint it was given, or else the typical width in pixels of what it
        found. None if it found nothing.
    facts
        Gives `segment` the columns that the detector adds to the table of objects.
    widths
        `spots` only: the narrowest and the widest spot that was sought, in pixels.
    quality
        `spots` on a colour photograph only: its faults, of "blurred", "compressed", "overexposed",
        "shiny" and "doubtful skin region". It is empty for a good photograph.
    given_region
        The `mask` that `detect` was given, if any.
    georeference, coordinates
        The scene's, for `to_xarray`.
    matches
        With `like`: each spectrum by name, on the bands used and in the scene's unit.
    since
        With `since`: the earlier scene and its alignment.
    untaught
        If the recipe has teaching: the detector's own result.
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
    target_size: int | None = field(default=None, kw_only=True)
    facts: Facts | None = field(default=None, kw_only=True)
    flaws: Flaws | tuple[Flaws | None, ...] | None = field(default=None, kw_only=True)
    widths: tuple[float, float] | None = field(default=None, kw_only=True)
    quality: tuple[str, ...] = field(default=(), kw_only=True)
    given_region: Array | None = field(default=None, kw_only=True)
    georeference: Georeference | None = field(default=None, kw_only=True)
    coordinates: Coordinates | None = field(default=None, kw_only=True)
    matches: Mapping[str, Array] | None = field(default=None, kw_only=True)
    since: Earlier | None = field(default=None, kw_only=True)
    untaught: "Detection | None" = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if math.isnan(self.default_threshold):
            object.__setattr__(self, "default_threshold", self.threshold)

    @property
    def earlier(self) -> Scene | None:
        """With `since`: the earlier image on this one's pixels, NaN where it shows nothing."""
        return self.since.aligned if self.since else None

    @property
    def mismatch(self) -> str:
        """With `since`: why the two images could not be compared, or else ""."""
        return self.since.mismatch if self.since else ""

    def match_of(self, kind: str) -> Array | None:
        """With `like`: the spectrum of this name, with one value for each of `bands`."""
        return None if self.matches is None else self.matches.get(kind)

    def aligned(self, flags: Array | None) -> Array:
        """A mask or a truth map that is a DataArray, laid out as the score is."""
        return aligned(flags, self.coordinates, self.georeference)

    def to_xarray(self) -> Any:
        """The score as an `xarray.DataArray`, with the coordinates and the CRS of its image."""
        score = as_xarray(self.score, self.georeference, self.coordinates)
        return score.assign_attrs(detector=self.recipe.detector, threshold=self.threshold)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.score.shape))
        asked = "since" if self.since else self.recipe.like or self.recipe.normal
        summary = f"{asked or self.recipe.detector} on {len(self.bands)} band(s) of {size} pixels"
        summary += f", threshold {self.threshold:.4g}"
        summary += f", target size {self.target_size}" if self.target_size else ""
        return "\n".join([f"<Detection: {summary}>", *self.notes])
