"""The band and its wavelength, written in the corner of the canvas while the user scrolls."""

import weakref
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from napari_levar.layers.scenes import ROLE, full_data, stated_wavelengths, unwrapped


class BandLabel:
    """Writes in the viewer's text overlay, unless someone else has put a text there."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = weakref.ref(viewer)
        self._told: weakref.WeakKeyDictionary[Layer, tuple[int | None, np.ndarray | None]]
        self._told = weakref.WeakKeyDictionary()
        self._text = ""
        layers = viewer.layers.events
        for event in (viewer.dims.events.point, layers.inserted, layers.removed, layers.reordered):
            event.connect(self._write)

    def tell(self, layer: Layer, band_axis: int | None, wavelengths: np.ndarray | None) -> None:
        """Use the band axis and wavelengths that the user gave, without changing the layer."""
        self._told[layer] = band_axis, wavelengths
        self._write()

    def _write(self) -> None:
        viewer = self._viewer()
        if viewer is None or viewer.canvas.overlays.text.text not in ("", self._text):
            return
        cubes = (layer for layer in reversed(viewer.layers) if _is_cube(layer))
        text = next(filter(None, (self._describe(viewer, layer) for layer in cubes)), "")
        if text != self._text:
            self._text = viewer.canvas.overlays.text.text = text
            viewer.canvas.overlays.text.visible = bool(text)

    def _describe(self, viewer: Any, layer: Layer) -> str:
        axis, wavelengths = self._told.get(layer, (layer.ndim - 3, stated_wavelengths(layer)))
        band = band_on_screen(viewer, layer, axis)
        if band is None or wavelengths is None or len(wavelengths) != full_data(layer).shape[axis]:
            return ""
        return f"Band {band}: {wavelengths[band]:.0f} nm"


def watch(viewer: Any) -> BandLabel:
    """The viewer's label, made on first use."""
    viewer = unwrapped(viewer)
    if viewer not in _LABELS:
        _LABELS[viewer] = BandLabel(viewer)
    return _LABELS[viewer]


def band_on_screen(viewer: Any, layer: Layer, band_axis: int | None) -> int | None:
    """The band that a slider has picked, if one has."""
    dims = viewer.dims
    if band_axis is None or band_axis + dims.ndim - layer.ndim not in dims.not_displayed:
        return None
    band = round(float(layer.world_to_data(dims.point)[band_axis]))
    return band if 0 <= band < full_data(layer).shape[band_axis] else None


def _is_cube(layer: Layer) -> bool:
    shows_bands = isinstance(layer, Image) and layer.metadata.get(ROLE, "view") == "view"
    return shows_bands and layer.visible and layer.ndim > 2


_LABELS: weakref.WeakKeyDictionary[Any, BandLabel] = weakref.WeakKeyDictionary()
