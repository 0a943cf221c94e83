"""The spectrum of a pixel, or of an object beside that of its surroundings."""

import numpy as np

from levar.base.points import as_points
from levar.blocks.field import has_data
from levar.blocks.windows import Window
from levar.objects.segmentation import Segmentation
from levar.scene import Scene

_GAP, _REACH = 2, 7  # the pixels next to an object are mixed with it
_MOST_VALUES = 2**24  # read at once


def pixel_spectrum(
    scene: Scene, row: float, col: float, plane: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """`x` and the values of one pixel, as `object_spectrum` gives them. `plane` is for a stack."""
    top, left = as_points([(row, col)], scene.shape, "The pixel")[0].tolist()
    window = Window(plane, slice(top, top + 1), slice(left, left + 1))
    x, (values,) = _means(scene, window, [np.ones((1, 1), bool)])
    return x, values


def object_spectrum(
    scene: Scene, found: Segmentation, label: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean spectrum of one object, and of a ring of unflagged pixels around it.

    The ring lies 3 to 7 pixels from the object. Only that part of the scene is read.

    Returns
    -------
    x, inside, surroundings
        One entry a band. `x` is the wavelength in nm, or the band's index where that is not
        known. No-data is left out of the means, and a bad or empty band is NaN.
    """
    from scipy.ndimage import maximum_filter

    if tuple(found.score.shape[-2:]) != scene.shape:
        raise ValueError(
            f"The objects are from a score of shape {found.score.shape}, "
            f"but the scene has shape {scene.shape}."
        )
    runs = found.runs_of(label)
    window = runs.bounds(_REACH, scene.shape)
    inside = runs.mask(window)
    ring = maximum_filter(inside, 2 * _REACH + 1) & ~maximum_filter(inside, 2 * _GAP + 1)
    ring &= ~found.runs.mask(window) & ~np.isnan(window.of(found.score))
    x, means = _means(scene, window, [inside, ring])
    return x, means[0], means[1]


def _means(scene: Scene, window: Window, parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    if scene.stacked:
        scene = scene.plane(tuple(map(int, np.unravel_index(window.plane, scene.stacked))))
    x = np.arange(scene.band_count) if scene.wavelengths is None else scene.wavelengths
    means = np.full((len(parts), scene.band_count), np.nan)
    step = max(_MOST_VALUES // parts[0].size, 1)
    for first in range(0, len(x), step):
        values = _read(scene, slice(first, first + step), window)
        for mean, pixels in zip(means, parts, strict=True):
            mean[first : first + step] = np.ma.filled(values[:, pixels].mean(axis=1), np.nan)
    if scene.good_bands is not None:
        means[:, ~scene.good_bands] = np.nan
    return x, means


def _read(scene: Scene, bands: slice, window: Window) -> np.ma.MaskedArray:
    box = (window.rows, window.columns)
    stored = np.asanyarray(scene.data[box if len(scene.data.shape) == 2 else (bands, *box)])
    values: np.ma.MaskedArray = np.ma.array(stored, float, mask=~has_data(stored, scene.nodata))
    return values.reshape(-1, *window.shape)
