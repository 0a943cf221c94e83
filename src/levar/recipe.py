"""The settings of an analysis."""

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of an analysis: the same in the widget, in Python and in the CLI."""

    # Reading: answers for files that are ambiguous or say too little.
    variable: str | None = None
    truth_variable: str | None = None
    channel_axis: int | None = None
    wavelength_range: tuple[float, float] | None = None  # first and last band, if the file has none

    # What is analysed.
    bands: tuple[int, ...] | None = None
    wavelengths: float | tuple[float, float] | None = None
    wavelengths_optional: bool = False  # use all bands where the wavelengths are unknown or absent
    stack: bool = False  # the bands are separate images, scored plane by plane
    region: str = "all"  # or "foreground"
    margin: int = 0
    flatten: float | None = None
    fill_guard: bool = True

    # The detector.
    detector: str = "ar"
    order: int | tuple[int, ...] = 1
    support: str | tuple[tuple[int, ...], ...] = "full"  # or "causal"
    method: str = "exact"  # or "approx"
    sample_size: int | None = None
    seed: int = 0
    hot_pixel_guard: bool = True
    components: int = 6  # var
    window: tuple[int, int] = (9, 21)  # local-rx: inner and outer side
    target_size: int | None = None  # spectral

    # The score map.
    denoise: str | None = None  # "gaussian", "median" or "nl-means"
    scaling: str = "mean"  # or "unit": 0 to 1

    # Objects. At most one of threshold, percentile and false_alarm_rate is set.
    threshold: float | str | None = None  # a value, "otsu", "f1" or "youden"
    percentile: float | None = None
    false_alarm_rate: float | None = None
    min_area: int = 1
    max_area: int | None = None
    fill_holes: bool = False

    def replace(self, **changes: Any) -> "Recipe":
        """A copy with the given settings changed."""
        return dataclasses.replace(self, **changes)
