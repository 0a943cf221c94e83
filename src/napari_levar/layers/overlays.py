"""The Image layers that lie over a source. They are found again, whatever they are called."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from levar.base.arrays import Array
from levar.scene import bands_first
from napari_levar.layers.display import contrast_limits
from napari_levar.layers.scenes import MOVES, ROLE, full_data, move_to, origin_of, placement_on
from napari_levar.qt.window import fit_view

Placer = Callable[[Layer], dict[str, Any]]  # from the source to a layer's placement


class Overlays:
    """One image's result layers, by role. They belong to no dock, and follow it when it moves."""

    def __init__(self, source: Layer | None = None) -> None:
        self._source = source and weakref.ref(source)  # saved work may lack its image
        self._layers: weakref.WeakValueDictionary[str, Image] = weakref.WeakValueDictionary()
        self._placers: dict[str, tuple[int, Placer]] = {}  # with the source's ndim that they suit
        if source is not None:
            for move in MOVES:
                getattr(source.events, move).connect(self._follow)

    @staticmethod
    def of(source: Layer) -> "Overlays":
        if source not in _OVERLAYS:
            _OVERLAYS[source] = Overlays(source)
        return _OVERLAYS[source]

    def layer(self, viewer: Any, role: str) -> Image | None:
        """That layer, unless the user has deleted it."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in viewer.layers else None

    def layers(self) -> list[Image]:
        return list(self._layers.values())

    def put(
        self, viewer: Any, role: str, levels: list[Array], placer: Placer, **look: Any
    ) -> Image:
        """Update that layer, or add it with this `look`. `levels` is one array, or a pyramid."""
        place = {}
        if source := self._source and self._source():
            place, self._placers[role] = placer(source), (source.ndim, placer)
        layer, multiscale, ndim = self.layer(viewer, role), len(levels) > 1, levels[0].ndim
        data = levels if multiscale else levels[0]
        if layer is not None and (layer.multiscale, layer.ndim) == (multiscale, ndim):
            layer.data = data
            move_to(layer, place)
            return layer
        self.remove(viewer, role)  # napari cannot change those two in place
        options = {"rgb": False, "multiscale": multiscale, "metadata": {ROLE: role}}
        layer = self._layers[role] = Image(data, **options, **look, **place)
        viewer.add_layer(layer)
        return layer

    def remove(self, viewer: Any, role: str) -> None:
        if (layer := self.layer(viewer, role)) is not None:
            viewer.layers.remove(layer)

    def _follow(self, event: Any) -> None:
        for role, layer in list(self._layers.items()):
            ndim, placer = self._placers[role]
            if event.source.ndim == ndim:
                move_to(layer, placer(event.source))


def is_seen_from_the_side(source: Layer, band_axis: int | None) -> bool:
    """napari shows a layer's last two axes, even if one of them holds the bands."""
    return band_axis is not None and not source.rgb and band_axis >= source.ndim - 2


def show_by_band(viewer: Any, source: Layer, band_axis: int | None) -> None:
    """Put the image under its results, if it is a cube that napari shows from the side.

    Such a cube gets a second layer on the same memory, and the user's own stays as it is.
    """
    overlays = Overlays.of(source)
    if band_axis is None or not is_seen_from_the_side(source, band_axis):
        overlays.remove(viewer, "view")
        return
    levels = list(source.data) if source.multiscale else [source.data]
    origin, before = origin_of(source), overlays.layer(viewer, "view")
    limits = source.contrast_limits
    if before is None and origin is not None and origin.scene.nodata is not None:
        limits = contrast_limits(origin.scene)  # napari's take in the no-data value
    view = overlays.put(
        viewer,
        "view",
        [bands_first(level, band_axis, -3) for level in levels],
        partial(beside, band_axis=band_axis),
        name=f"{source.name} by band",
        contrast_limits=limits,
        colormap=source.colormap,
    )
    if view is not before:
        viewer.layers.move(viewer.layers.index(view), viewer.layers.index(source) + 1)
        viewer.dims.order = tuple(range(viewer.dims.ndim))
        middle = view.data_to_world(np.array(full_data(view).shape) // 2)
        viewer.dims.set_point(viewer.dims.ndim - 3, middle[-3])
        fit_view(viewer)


def beside(source: Layer, band_axis: int) -> dict[str, Any]:
    """Where the bands-first view goes: on the slider just before the source, not through it."""
    axes = [axis for axis in range(source.ndim) if axis != band_axis]
    axes.insert(-2, band_axis)
    place = placement_on(source, axes)
    step, start = source.extent.step[-3], source.extent.world[0, -3]
    place["scale"], place["translate"] = np.array(place["scale"]), np.array(place["translate"])
    place["scale"][-3] = step
    place["translate"][-3] = start - step * (full_data(source).shape[band_axis] + 1)
    place["units"] = (*place["units"][:-3], source.units[-3], *place["units"][-2:])
    place["rotate"][-3] = np.eye(source.ndim)[-3]
    place["affine"][-4] = np.eye(source.ndim + 1)[-4]
    return place


_OVERLAYS: weakref.WeakKeyDictionary[Layer, Overlays] = weakref.WeakKeyDictionary()
