"""A scene as napari layers. Safe to call in a worker: it only describes them."""

import uuid
from typing import Any

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap

from levar.base.arrays import Array
from levar.scene import Scene
from napari_levar.layers.scenes import ORIGIN, PAIR, ROLE, Origin

LayerData = tuple[Array, dict[str, Any], str]

MULTISCALE_SIDE = 8192  # larger images are shown as a pyramid
COARSEST_SIDE = 1024
SAMPLED_BANDS, SAMPLED_SIDE = 5, 256  # what the display contrast is taken from
TRUTH_COLOUR, REGION_COLOUR = "#3ddc5a", "#ffd43b"


def scene_layers(
    scene: Scene, *, reading: dict[str, Any] | None = None, code: str | None = None
) -> list[LayerData]:
    """The image, and its truth if it has any. See `Origin` for the options."""
    data, pair = scene.data, uuid.uuid4().hex
    rgb = scene.band_count == 3 and data.dtype == np.uint8 and isinstance(data, np.ndarray)
    shown = np.moveaxis(data, 0, -1) if rgb else data
    multiscale = not rgb and max(scene.shape) > MULTISCALE_SIDE
    origin = Origin(scene, shown, 2 if rgb else 0, reading or {}, code)
    options = {
        "name": scene.name,
        "rgb": rgb,
        "multiscale": multiscale,
        "contrast_limits": (0, 255) if rgb else contrast_limits(scene),
        "metadata": {ORIGIN: origin, PAIR: pair, "wavelengths": scene.wavelengths},
    }
    if shown.ndim == 3 and not rgb:
        options["axis_labels"] = ("band", "-2", "-1")  # names the slider
    layers = [(_levels(shown) if multiscale else shown, options, "image")]
    if scene.truth is not None:
        layers.append(outline_layer(scene.truth, f"{scene.name} truth", "truth", pair))
    return layers


def outline_layer(mask: Array, name: str, role: str, pair: str | None = None) -> LayerData:
    """A "truth" or "region" mask as a Labels layer that leaves what it marks in view."""
    colour = TRUTH_COLOUR if role == "truth" else REGION_COLOUR
    options = {
        "name": name,
        "colormap": one_colour(colour),
        "opacity": 0.45 if role == "truth" else 0.2,
        "metadata": {ROLE: role, PAIR: pair},
    }
    return mask.astype(np.uint8), options, "labels"


def one_colour(colour: str) -> CyclicLabelColormap:
    """Every label in this colour. For a `DirectLabelColormap`, napari would compile a kernel."""
    return CyclicLabelColormap(["transparent", colour])


def contrast_limits(scene: Scene) -> tuple[float, float]:
    """A display range from a sample of the good bands, without no-data or a few hot pixels."""
    grid = tuple(slice(None, None, max(side // SAMPLED_SIDE, 1)) for side in scene.shape)
    if len(scene.data.shape) == 2:
        sample = scene.data[grid]
    else:
        good = scene.good_bands
        bands = np.flatnonzero(good) if good is not None and good.any() else range(scene.band_count)
        places = np.linspace(0, len(bands) - 1, SAMPLED_BANDS + 2)[1:-1].round().astype(int)
        sample = scene.data[(sorted({int(bands[at]) for at in places}), *grid)]
    sample = np.asanyarray(sample)
    usable = np.ma.filled(np.isfinite(sample), False)
    if scene.nodata is not None:
        with np.errstate(over="ignore"):
            usable &= np.asarray(sample) != scene.nodata
    if scene.declared_valid is not None:
        usable &= np.asarray(scene.declared_valid[grid])
    values = np.asarray(sample)[usable].astype(float)
    for ends in ((0.002, 0.998), (0, 1)):
        low, high = np.quantile(values, ends) if len(values) else (0.0, 0.0)
        if low < high:
            return float(low), float(high)
    return float(low), float(low + max(abs(low), 1))


class Thinned:
    """Every `step`-th row and column of an array, which is read only when it is indexed."""

    def __init__(self, data: Array, step: int) -> None:
        self._data, self._step = data, step
        self.shape = (*data.shape[:-2], *(-(-side // step) for side in data.shape[-2:]))
        self.dtype, self.ndim, self.size = data.dtype, len(self.shape), int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> np.ndarray:
        parts = list(key) if isinstance(key, tuple) else [key]
        parts += [slice(None)] * (self.ndim - len(parts))
        for axis in (-2, -1):
            at = range(0, self._data.shape[axis], self._step)[parts[axis]]
            parts[axis] = slice(at.start, at.stop, at.step) if isinstance(at, range) else at
        return np.asarray(self._data[tuple(parts)])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def _levels(data: Array) -> list[Array]:
    levels = [data]
    while max(levels[-1].shape[-2:]) > COARSEST_SIDE:
        levels.append(Thinned(data, 2 ** len(levels)))
    return levels
