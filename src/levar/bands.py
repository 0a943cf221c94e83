"""Which bands of a scene are used."""

from typing import Any

import numpy as np

from levar.recipe.settings import Recipe
from levar.scene import Scene

_LONE_BAND_WIDTH = 10  # nm, taken where there is no second band to tell the spacing


def wavelengths_of(scene: Scene, recipe: Recipe) -> np.ndarray | None:
    """The scene's wavelengths, or else the recipe's range spread evenly over its bands."""
    if scene.wavelengths is None and recipe.wavelength_range is not None:
        return np.linspace(*recipe.wavelength_range, scene.band_count)
    return scene.wavelengths


def choose_bands(scene: Scene, recipe: Recipe) -> np.ndarray:
    """The indices of the bands that `recipe` asks for, in rising order, less those without data."""
    asked = asked_bands(scene, recipe)
    if not isinstance(recipe.wavelengths, float):
        return scene.with_data(asked)
    usable = scene.with_data(scene.unflagged_bands)  # the nearest band may be empty
    return asked_bands(scene.replace(good_bands=np.isin(range(scene.band_count), usable)), recipe)


def asked_bands(scene: Scene, recipe: Recipe) -> np.ndarray:
    """Bad bands are skipped, unless they are all that was asked for by index. Nothing is read."""
    good = scene.unflagged_bands
    if recipe.bands is not None:
        if max(recipe.bands) >= scene.band_count:
            raise ValueError(
                f"There is no band {max(recipe.bands)}: the bands are 0 to {scene.band_count - 1}."
            )
        usable = np.intersect1d(recipe.bands, good)
        return usable if len(usable) else np.unique(recipe.bands)
    if not len(good):
        raise ValueError("The file marks every band as bad. Choose bands by their index.")
    if recipe.wavelengths is not None:
        try:
            return _by_wavelength(good, wavelengths_of(scene, recipe), recipe.wavelengths)
        except LookupError as error:
            if not recipe.wavelengths_optional:
                raise ValueError(*error.args) from None
    return good


def layout_of(scene: Scene, bands: np.ndarray) -> dict[str, Any]:
    """By which a lesson, or a model of clean scans, knows its sensor. See `checked_layout`."""
    known = scene.wavelengths
    wavelengths = () if known is None or np.isnan(known).any() else known[bands].tolist()
    return {"band_count": scene.band_count, "bands": bands.tolist(), "wavelengths": wavelengths}


def other_sensor(scene: Scene, layout: dict[str, Any]) -> str:
    """A clause on how the scene's bands differ from those of a `layout`, or "" if they do not."""
    if scene.band_count != layout["band_count"]:
        return f"it has {scene.band_count:,} band(s) in place of {layout['band_count']:,}"
    theirs = np.array(layout["wavelengths"])
    if scene.wavelengths is None or not len(theirs):
        return ""
    own = scene.wavelengths[list(layout["bands"])]
    spacing = np.median(abs(np.diff(theirs))) if len(theirs) > 1 else _LONE_BAND_WIDTH
    if len(moved := np.flatnonzero(abs(own - theirs) > spacing / 2)):
        return f"it has a band at {own[moved[0]]:g} nm in place of {theirs[moved[0]]:g} nm"
    return ""


def _by_wavelength(
    good: np.ndarray, known: np.ndarray | None, wanted: float | tuple[Any, ...]
) -> np.ndarray:
    if known is None:
        raise LookupError(
            "The wavelengths of this image are not known. Give those of its first and last band "
            "(wavelength_range), or choose bands by their index."
        )
    span = f"the bands cover {np.nanmin(known):g} to {np.nanmax(known):g} nm"
    if isinstance(wanted, tuple):
        chosen = np.zeros(len(good), bool)
        for low, high in np.reshape(wanted, (-1, 2)):
            slack = 1e-6 * high  # micrometres in single precision
            inside = (known[good] >= low - slack) & (known[good] <= high + slack)
            if not inside.any():
                raise LookupError(f"No good band lies in {low:g} to {high:g} nm; {span}.")
            chosen |= inside
        return good[chosen]
    spacing = np.nanmedian(np.diff(np.sort(known))) if len(known) > 1 else 0
    if not np.nanmin(known) - max(spacing, 5) <= wanted <= np.nanmax(known) + max(spacing, 5):
        raise LookupError(f"No band lies near {wanted:g} nm; {span}.")
    return good[np.argsort(np.abs(known[good] - wanted), kind="stable")[:1]]
