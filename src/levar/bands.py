"""Which bands of a scene are used."""

from dataclasses import replace

import numpy as np

from levar.arrays import Array, is_dask
from levar.engine.channels import channel_mean
from levar.engine.field import Field
from levar.engine.lazy import settled
from levar.engine.tiles import Tile, reduce_tiles
from levar.recipe import Recipe
from levar.scene import Scene

_PROBE = 8  # the side of the patch that is looked at first, to see that a band has data


def wavelengths_of(scene: Scene, recipe: Recipe) -> np.ndarray | None:
    """The scene's wavelengths, or else the recipe's range spread evenly over its bands."""
    if scene.wavelengths is None and recipe.wavelength_range is not None:
        return np.linspace(*recipe.wavelength_range, scene.band_count)
    return scene.wavelengths


def choose_bands(scene: Scene, recipe: Recipe) -> np.ndarray:
    """The indices of the bands that `recipe` asks for, in rising order.

    Bad and wholly empty bands are skipped, unless they are all that was asked for by index.
    """
    everything = np.arange(scene.band_count)
    good = everything if scene.good_bands is None else everything[scene.good_bands]
    if recipe.bands is not None:
        if max(recipe.bands) >= scene.band_count:
            raise ValueError(
                f"There is no band {max(recipe.bands)}: the bands are 0 to {scene.band_count - 1}."
            )
        asked = np.unique(recipe.bands)
        usable = np.intersect1d(asked, good)
        return _with_data(scene, usable if len(usable) else asked)
    if not len(good):
        raise ValueError("The file marks every band as bad. Choose bands by their index.")
    if recipe.wavelengths is not None:
        try:
            return _by_wavelength(scene, good, wavelengths_of(scene, recipe), recipe.wavelengths)
        except LookupError as error:
            if not recipe.wavelengths_optional:
                raise ValueError(*error.args) from None
    return _with_data(scene, good)


def field_of_bands(scene: Scene, bands: np.ndarray) -> Field:
    if len(scene.data.shape) == 2:
        return Field.of(scene.data, scene.declared_valid, scene.nodata)
    return Field(scene.data, scene.declared_valid, scene.nodata, bands)


def band_image(scene: Scene, recipe: Recipe) -> Array:
    """The mean of the chosen bands, with NaN for no-data. Lazy for a scene too large to hold."""
    return settled(channel_mean(field_of_bands(scene, choose_bands(scene, recipe))), scene.data)


def valid_pixels(scene: Scene) -> Array | None:
    """What `Scene.valid` holds."""
    complete = np.dtype(scene.data.dtype).kind != "f" and not np.ma.isMaskedArray(scene.data)
    if complete and scene.nodata is None:
        return scene.declared_valid
    valid = np.isfinite(band_image(scene, Recipe()))
    return None if isinstance(valid, np.ndarray) and valid.all() else valid


def _by_wavelength(
    scene: Scene, good: np.ndarray, known: np.ndarray | None, wanted: float | tuple[float, float]
) -> np.ndarray:
    if known is None:
        raise LookupError(
            "The wavelengths of this image are not known. Give those of its first and last band "
            "(wavelength_range), or choose bands by their index."
        )
    span = f"the bands cover {np.nanmin(known):g} to {np.nanmax(known):g} nm"
    if isinstance(wanted, tuple):
        slack = 1e-6 * wanted[1]  # micrometres in single precision
        inside = good[(known[good] >= wanted[0] - slack) & (known[good] <= wanted[1] + slack)]
        if not len(inside):
            raise LookupError(f"No good band lies in {wanted[0]:g} to {wanted[1]:g} nm; {span}.")
        return _with_data(scene, inside)
    spacing = np.nanmedian(np.diff(np.sort(known))) if len(known) > 1 else 0
    if not np.nanmin(known) - max(spacing, 5) <= wanted <= np.nanmax(known) + max(spacing, 5):
        raise LookupError(f"No band lies near {wanted:g} nm; {span}.")
    nearest_first = good[np.argsort(np.abs(known[good] - wanted), kind="stable")]
    with_data = (band for band in nearest_first if not _empty(scene, np.array([band]))[0])
    return np.array([next(with_data, nearest_first[0])])


def _with_data(scene: Scene, bands: np.ndarray) -> np.ndarray:
    """`bands` less the empty ones, if any others remain."""
    if len(bands) == 1:
        return bands
    empty = _empty(scene, bands)
    return bands if empty.all() else bands[~empty]


def _empty(scene: Scene, bands: np.ndarray) -> np.ndarray:
    """Which bands hold nothing but no-data. Only those that look so at the centre are read."""
    field = replace(field_of_bands(scene, bands), mask=None)
    centre = [slice(side // 2, side // 2 + _PROBE) for side in field.shape]
    probe = field.data[(field.band_index, *centre)]
    probe = probe.compute() if is_dask(probe) else np.asanyarray(probe)
    empty = ~_has_data(Field(probe, nodata=field.nodata))
    if empty.any():
        suspects = replace(field, bands=bands[empty])
        empty[empty] = ~np.any(reduce_tiles(_tile_has_data, suspects), axis=0)
    return empty


def _tile_has_data(tile: Tile) -> np.ndarray:
    return _has_data(tile.field)


def _has_data(field: Field) -> np.ndarray:
    values = field.data[field.band_index]
    present = np.isfinite(values) & (values != np.float64(field.marker))
    return np.ma.filled(present, False).any(axis=(1, 2))
