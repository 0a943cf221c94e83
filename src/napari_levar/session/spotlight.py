"""One opened image on the canvas at a time: they all start at the same corner."""

import weakref
from typing import Any

from napari.layers import Layer

from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import ORIGIN, PAIR, ROLE
from napari_levar.qt.window import fit_view
from napari_levar.session.workspace import Workspace

_HIDDEN: weakref.WeakSet[Layer] = weakref.WeakSet()  # by us, not by the user


def bring_forward(viewer: Any, chosen: Layer | None) -> None:
    """Show this image and its results, and hide the others that this plugin opened.

    Layers that the user added in another way are left alone.
    """
    if chosen is None:
        return
    others = [layer for layer in viewer.layers if ORIGIN in layer.metadata and layer is not chosen]
    own = _layers_of(viewer, chosen)
    hide = [layer for other in others for layer in _layers_of(viewer, other)]
    hide = [layer for layer in hide if layer.visible and layer not in own]
    show = [layer for layer in own if layer in _HIDDEN]
    for layer in hide + show:
        layer.visible = layer in show
    _HIDDEN.update(hide)
    _HIDDEN.difference_update(show)
    if hide or show:
        fit_view(viewer)
        _show_a_band(viewer, chosen)


def _show_a_band(viewer: Any, image: Layer) -> None:
    """Go to the middle band of an opened cube, if the slider is past its bands."""
    if ORIGIN in image.metadata and image.ndim == 3:
        first, last = image.extent.world[:, 0]
        if not first <= viewer.dims.point[-3] <= last:
            viewer.dims.set_point(viewer.dims.ndim - 3, (first + last) // 2)


def _layers_of(viewer: Any, image: Layer) -> list[Layer]:
    """The image, the truth that came with it, and its results."""
    layers = [image, *Overlays.of(image).layers()]
    for tuning in Workspace.of(viewer).tunings:
        if tuning.source_layer is image:
            layers += tuning.layers.values()
    pair = image.metadata.get(PAIR)
    return [
        layer
        for layer in viewer.layers
        if layer in layers or (pair and ROLE in layer.metadata and layer.metadata.get(PAIR) == pair)
    ]
