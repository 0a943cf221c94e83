"""An object's spectrum beside that of its surroundings."""

import numpy as np

from levar.blocks.windows import Window
from levar.objects.segmentation import Segmentation
from levar.scene import Scene

_GAP, _REACH = 2, 7  # the pixels next to an object are mixed with it
_MOST_VALUES = 2**24  # read at once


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

    x = np.arange(scene.band_count) if scene.wavelengths is None else scene.wavelengths
    means = np.full((2, scene.band_count), np.nan)
    step = max(_MOST_VALUES // inside.size, 1)
    for first in range(0, len(x), step):
        values = _read(scene, slice(first, first + step), window)
        for mean, pixels in zip(means, (inside, ring), strict=True):
            mean[first : first + step] = np.ma.filled(values[:, pixels].mean(axis=1), np.nan)
    if scene.good_bands is not None:
        means[:, ~scene.good_bands] = np.nan
    return x, means[0], means[1]


def _read(scene: Scene, bands: slice, window: Window) -> np.ma.MaskedArray:
    box = (window.rows, window.columns)
    stored = np.asanyarray(scene.data[box if len(scene.data.shape) == 2 else (bands, *box)])
    values = np.ma.masked_invalid(stored.astype(float))
    if scene.nodata is not None:
        with np.errstate(over="ignore"):
            values[stored == float(scene.nodata)] = np.ma.masked
    return values.reshape(-1, *window.shape)
