"""The spectrum of a pixel, or of objects beside that of their surroundings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array
from levar.base.points import as_points
from levar.base.progress import in_turn
from levar.blocks.field import Field, has_data
from levar.blocks.windows import Window
from levar.detection.facts import Columns
from levar.objects.outlines import Outlines
from levar.objects.runs import ROW, Runs, locate, origin
from levar.objects.segmentation import Segmentation
from levar.scene import Scene

_MIXED = 2  # the pixels this close to an object are mixed with it
_RING = 7  # its surroundings end this far from it
_MOST_VALUES = 2**24  # read at once
_MOST_AVERAGED = 200  # objects; more would hardly change their mean
MOST_EXPORTED = 10_000  # objects; a spreadsheet has 16,384 columns


class Spectra(NamedTuple):
    """(object, band): the mean of each object, and the mean and deviation of a ring around it."""

    inside: np.ndarray
    around: np.ndarray
    deviation: np.ndarray


def pixel_spectrum(scene: Scene, row: float, col: float) -> tuple[np.ndarray, np.ndarray]:
    """`x` and the values of one pixel, as `object_spectra` gives them."""
    top, left = as_points([(row, col)], scene.shape, "The pixel")[0].tolist()
    window = Window(0, slice(top, top + 1), slice(left, left + 1))
    values = _read(_all_bands(scene, 0), np.arange(scene.band_count), window, np.zeros(1, int))
    return _axis(scene), _without_bad_bands(values, scene)[0]


def object_spectra(
    scene: Scene, found: Segmentation, label: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean spectrum of each object, and of a ring of unflagged pixels around it.

    The ring lies 3 to 7 pixels from the object. Only those parts of the scene are read. `label`
    chooses some of the objects.

    Returns
    -------
    x
        The wavelength of each band in nm, or its index where that is not known.
    inside, surroundings
        (object, band), in the order of the table. No-data is left out of the means, and a bad or
        empty band is NaN.
    """
    if tuple(found.score.shape[-2:]) != scene.shape:
        raise ValueError(
            f"The objects are from a score of shape {found.score.shape}, "
            f"but the scene has shape {scene.shape}."
        )
    rows = np.arange(len(found.table)) if label is None else np.unique(found.rows_of(label))
    planes = found.table["plane"][rows] if found.score.ndim > 2 else np.zeros(len(rows), int)
    means = np.empty((2, len(rows), scene.band_count))
    for plane in in_turn(np.unique(planes).tolist()):
        outlines = found.outlines.only(rows[planes == plane])
        spectra = measure_spectra(_all_bands(scene, plane), outlines, found.score, found.runs)
        means[:, planes == plane] = spectra.inside, spectra.around
    inside, surroundings = _without_bad_bands(means, scene)
    return _axis(scene), inside, surroundings


def mean_spectra(
    scene: Scene, found: Segmentation, label: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `object_spectra`, but averaged over the objects, or over an even sample of many."""
    labels = np.ravel(label)
    x, *spectra = object_spectra(scene, found, labels[:: -(-len(labels) // _MOST_AVERAGED)])
    inside, surroundings = np.ma.masked_invalid(spectra).mean(axis=1).filled(np.nan)
    return x, inside, surroundings


def spectra_columns(scene: Scene, found: Segmentation) -> tuple[Columns, Columns]:
    """Two tables, of the objects that count and of their surroundings.

    Each has a row for each band, and a column such as "object 3" for each object. Of more than
    `MOST_EXPORTED` objects they have the accepted ones, and then the highest.
    """
    table = found.table[found.kept]
    first = np.lexsort((-table["peak"], table["decision"] == ""))[:MOST_EXPORTED]
    table = table[np.sort(first)]
    x, *spectra = object_spectra(scene, found, table["label"])
    axis = {"band" if scene.wavelengths is None else "wavelength_nm": x}
    names = [f"object {label} {kind}".strip() for label, kind in table[["label", "kind"]].tolist()]
    inside, surroundings = (axis | dict(zip(names, each, strict=True)) for each in spectra)
    return inside, surroundings


def measure_spectra(field: Field, outlines: Outlines, score: Array, flagged: Runs) -> Spectra:
    """The spectra of `outlines` in `field`. Rings leave out what is `flagged`, or has no score."""
    spectra = Spectra(*np.full((3, outlines.count, field.channels), np.nan))
    for objects, near in in_turn(outlines.in_batches(score)):
        window = Runs.union([near.runs]).bounds(_RING, score.shape)
        inside, owners = near.pixels()
        ring, ring_owners = near.rings(_MIXED, _RING, score.shape).pixels()
        _, rows, columns = locate(ring - origin(window))
        free = ~np.isnan(window.of(score)[rows, columns]) & (flagged.holding(ring) < 0)
        places = np.concatenate([inside, ring[free]]) - origin(window)
        groups = np.concatenate([owners, ring_owners[free] + near.count])
        means, deviations = _moments(field, window, places, groups, 2 * near.count)
        spectra.inside[objects] = means[: near.count]
        spectra.around[objects] = means[near.count :]
        spectra.deviation[objects] = deviations[near.count :]
    return spectra


def _moments(
    field: Field, window: Window, places: np.ndarray, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """(group, band): the mean and the deviation of the pixels at `places` within `window`."""
    from scipy.sparse import csr_array

    pixels, columns = np.unique(places, return_inverse=True)
    members = csr_array((np.ones(len(places)), (groups, columns)), (count, len(pixels)))
    means = np.empty((count, field.channels))
    squares = np.empty_like(means)
    step = max(_MOST_VALUES // (window.shape[0] * window.shape[1]), 1)
    for first in range(0, field.channels, step):
        some = np.arange(field.channels)[first : first + step]
        values = _read(field, some, window, pixels)
        known = ~np.isnan(values)
        values[~known] = 0
        counts = members @ known
        counts[counts == 0] = np.nan
        means[:, some] = members @ values / counts
        squares[:, some] = members @ values**2 / counts
    return means, np.sqrt(np.maximum(squares - means**2, 0))


def _read(field: Field, channels: np.ndarray, window: Window, places: np.ndarray) -> np.ndarray:
    """(pixel, channel): the values at `places` within `window`, with NaN for no-data."""
    bands = channels if field.bands is None else field.bands[channels]
    index = Field(field.data, bands=bands).band_index
    block = np.asanyarray(field.data[index, window.rows, window.columns])
    stored = block[:, places // ROW, places % ROW].T
    return np.where(has_data(stored, field.nodata), np.ma.getdata(stored).astype(float), np.nan)


def _all_bands(scene: Scene, plane: int) -> Field:
    return scene.plane_at(plane).field(np.arange(scene.band_count))


def _axis(scene: Scene) -> np.ndarray:
    return np.arange(scene.band_count) if scene.wavelengths is None else scene.wavelengths


def _without_bad_bands(spectra: np.ndarray, scene: Scene) -> np.ndarray:
    return spectra if scene.good_bands is None else np.where(scene.good_bands, spectra, np.nan)
