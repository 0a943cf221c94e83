"""Settings and sizes past the stated limits, refused before the image is read."""

import math

from levar.base.limits import (
    MAX_COLUMNS,
    MAX_FLATTEN,
    MAX_MARGIN,
    MAX_TARGET_SIZE,
    MAX_WINDOW,
    check_memory,
    check_result,
)
from levar.engine.approx import check_fits
from levar.engine.support import offsets_of
from levar.recipe.settings import DETECTORS, Recipe
from levar.scene import Scene


def refuse_oversized(scene: Scene, bands: int, planes: int, recipe: Recipe) -> None:
    """Refuse to score `planes` scenes like this one, on so many `bands`, if that is too much."""
    detector = DETECTORS[recipe.detector]
    pixels = math.prod(scene.shape)
    _refuse_settings(recipe, detector.options, bands)
    channels = 1 if detector.band_mean else bands
    if recipe.method == "approx" and "method" in detector.options:
        check_fits(pixels, 1)
    if recipe.region == "bright":
        check_memory(24 * pixels, "The automatic region", "a mask")
    if recipe.flatten is not None and recipe.robust_flatten:
        check_memory((16 * channels + 32) * pixels, "Robust flattening", "robust_flatten=False")
    if not detector.streams:
        check_memory((8 * bands + 24) * pixels, recipe.detector, "ar, spectral, var or rx")
    if not scene.field([0]).lazy:
        planes += 0 if recipe.flatten is None else 2 * channels
        planes += min(recipe.components, bands) if "components" in detector.options else 0
        planes += 3 + min(bands, 12) // 2 if recipe.detector == "spectral" else 0
        check_result(8 * pixels * planes)


def _refuse_settings(recipe: Recipe, options: frozenset[str], bands: int) -> None:
    for name, value, limit in (
        ("flatten", recipe.flatten, MAX_FLATTEN),
        ("margin", recipe.margin, MAX_MARGIN),
        ("target_size", "target_size" in options and recipe.target_size, MAX_TARGET_SIZE),
        ("window", "window" in options and recipe.window[1], MAX_WINDOW),
    ):
        if value and value > limit:
            raise ValueError(
                f"{name}={getattr(recipe, name)} is too large: the limit is {limit} pixels. "
                "For anything wider, downsample the image."
            )
    if bands > MAX_COLUMNS and recipe.detector in ("spectral", "var", "rx"):
        raise ValueError(
            f"{bands:,} bands are too many columns for {recipe.detector}; the limit is "
            f"{MAX_COLUMNS:,}. Choose fewer bands, or the detector ar."
        )
    if "order" in options and isinstance(recipe.support, str):
        axes = len(recipe.order) if isinstance(recipe.order, tuple) else 2
        neighbours = len(offsets_of(recipe.support, recipe.order, axes))
        if "components" in options and neighbours * min(recipe.components, bands) > MAX_COLUMNS:
            raise ValueError(
                f"components={recipe.components} times {neighbours:,} neighbours is too many "
                f"columns; the limit is {MAX_COLUMNS:,}. Choose fewer, or a lower order."
            )
