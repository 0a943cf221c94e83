"""The layers that lie over a source. They are found again, whatever they are called."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from levar.base.arrays import Array
from napari_levar.layers.scenes import MOVES, ROLE, full_data, grid_axes, move_to, placement_on
from napari_levar.qt.window import add_unselected

# These cover the image, so they lie right above it, in this order, and under every other result.
GROUND = ("view", "colour", "residuals", "sampled")

Placer = Callable[[Layer], dict[str, Any]]  # from the source to a layer's placement


class Overlays:
    """One image's result layers, by role. They belong to no dock, and follow it when it moves."""

    def __init__(self, source: Layer | None = None) -> None:
        self._source = source and weakref.ref(source)  # saved work may lack its image
        self._layers: weakref.WeakValueDictionary[str, Layer] = weakref.WeakValueDictionary()
        self._placers: dict[str, tuple[int, Placer]] = {}  # with the source's ndim that they suit
        if source is not None:
            for move in MOVES:
                getattr(source.events, move).connect(self._follow)

    @staticmethod
    def of(source: Layer) -> "Overlays":
        if source not in _OVERLAYS:
            _OVERLAYS[source] = Overlays(source)
        return _OVERLAYS[source]

    def layer(self, viewer: Any, role: str) -> Any:
        """That layer, unless the user has deleted it."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in viewer.layers else None

    def layers(self) -> list[Layer]:
        return list(self._layers.values())

    def put(self, viewer: Any, role: str, levels: list[Array], placer: Placer, **look: Any) -> Any:
        """Update that layer, or add it with this `look`. `levels` is one array, or a pyramid."""
        place = {}
        if source := self._source and self._source():
            place, self._placers[role] = placer(source), (source.ndim, placer)
        layer, multiscale, ndim = self.layer(viewer, role), len(levels) > 1, levels[0].ndim
        ndim -= (rgb := role == "colour")
        data = levels if multiscale else levels[0]
        if layer is not None and (layer.multiscale, layer.ndim) == (multiscale, ndim):
            layer.data = data
            move_to(layer, place)
            return layer
        self.remove(viewer, role)  # napari cannot change those two in place
        options = {"multiscale": multiscale, "metadata": {ROLE: role}}
        kind = Labels if role == "region" else partial(Image, rgb=rgb)
        layer = self._layers[role] = kind(data, **options, **look, **place)
        if role in GROUND:
            below = [source, *(self.layer(viewer, one) for one in GROUND[: GROUND.index(role)])]
            add_unselected(viewer, layer, max(map(viewer.layers.index, filter(None, below))) + 1)
        else:
            viewer.add_layer(layer)
        return layer

    def release(self, role: str) -> None:
        """Leave that layer to the user: the next `put` makes another."""
        self._layers.pop(role, None)

    def remove(self, viewer: Any, role: str) -> None:
        if (layer := self.layer(viewer, role)) is not None:
            viewer.layers.remove(layer)

    def _follow(self, event: Any) -> None:
        for role, layer in list(self._layers.items()):
            ndim, placer = self._placers[role]
            if event.source.ndim == ndim:
                move_to(layer, placer(event.source))


def needs_view(source: Layer, band_axis: int | None) -> bool:
    """napari lines layers up by their last axes, so a result fits only a cube with bands first."""
    return bool(band_axis) and not source.rgb


def beside(source: Layer, band_axis: int) -> dict[str, Any]:
    """Where the bands-first view goes: on the slider just before the source, not through it."""
    place = placement_on(source, [band_axis, *grid_axes(source, band_axis)])
    step, start = source.extent.step[0], source.extent.world[0, 0]
    place["scale"], place["translate"] = np.array(place["scale"]), np.array(place["translate"])
    place["scale"][0] = step
    place["translate"][0] = start - step * (full_data(source).shape[band_axis] + 1)
    place["units"] = (source.units[0], *place["units"][1:])
    place["rotate"][0] = np.eye(source.ndim)[0]
    place["affine"][0] = np.eye(source.ndim + 1)[0]
    return place


_OVERLAYS: weakref.WeakKeyDictionary[Layer, Overlays] = weakref.WeakKeyDictionary()
