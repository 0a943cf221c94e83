"""The layers that lie over a source. They are found again, whatever they are called."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from levar.base.arrays import Array
from napari_levar.layers.scenes import MOVES, ROLE, full_data, grid_axes, move_to, placement_on
from napari_levar.qt.window import add_unselected

# These cover the image, so they lie right above it, in this order, and under every other result.
GROUND = ("view", "colour", "earlier", "residuals", "sampled")

Placer = Callable[[Layer], dict[str, Any]]  # from the source to a layer's placement


class Overlays:
    """The layers over one image, by role. They follow the image when it moves.

    `source` is the image's layer, or None for saved work whose image is not at hand.
    """

    def __init__(self, viewer: Any, source: Layer | None) -> None:
        self._viewer = viewer
        self._source = source
        self.layers: dict[str, Any] = {}
        self._placers: dict[str, tuple[int, Placer]] = {}  # with the source's ndim that they suit
        if source is not None:
            for move in MOVES:
                getattr(source.events, move).connect(self._follow)

    def put(self, role: str, levels: list[Array], placer: Placer, **look: Any) -> Any:
        """Update that layer, or add it with this `look`. `levels` is one array, or a pyramid."""
        place = {}
        if self._source is not None:
            place = placer(self._source)
            self._placers[role] = (self._source.ndim, placer)
        multiscale = len(levels) > 1
        data = levels if multiscale else levels[0]
        rgb = role in ("colour", "earlier")
        layer = self.layers.get(role)
        ndim = levels[0].ndim - rgb
        if layer is not None and (layer.multiscale, layer.ndim) == (multiscale, ndim):
            layer.data = data
            move_to(layer, place)
            return layer
        self.remove(role)  # napari cannot change those two in place
        kind = Labels if role == "region" else partial(Image, rgb=rgb)
        layer = kind(data, multiscale=multiscale, metadata={ROLE: role}, **look, **place)
        self.layers[role] = layer
        if role in GROUND:
            below = [self._source, *map(self.layers.get, GROUND[: GROUND.index(role)])]
            highest = max(map(self._viewer.layers.index, filter(None, below)))
            add_unselected(self._viewer, layer, highest + 1)
        else:
            self._viewer.add_layer(layer)
        return layer

    def forget(self, layer: Layer) -> None:
        """Let go of a layer that was deleted, or that is now the user's. `put` makes another."""
        self.layers = {role: other for role, other in self.layers.items() if other is not layer}

    def remove(self, role: str) -> None:
        if (layer := self.layers.pop(role, None)) is not None:
            self._viewer.layers.remove(layer)

    def _follow(self, event: Any) -> None:
        for role, layer in self.layers.items():
            ndim, placer = self._placers[role]
            if event.source.ndim == ndim:
                move_to(layer, placer(event.source))


def needs_view(source: Layer, band_axis: int | None) -> bool:
    """napari lines layers up by their last axes, so a result fits only a cube with bands first."""
    return bool(band_axis) and not source.rgb


def beside(source: Layer, band_axis: int) -> dict[str, Any]:
    """Where the bands-first view goes: on the slider just before the source, not through it."""
    place = placement_on(source, [band_axis, *grid_axes(source, band_axis)])
    step = source.extent.step[0]
    start = source.extent.world[0, 0]
    place["scale"] = np.array(place["scale"])
    place["translate"] = np.array(place["translate"])
    place["scale"][0] = step
    place["translate"][0] = start - step * (full_data(source).shape[band_axis] + 1)
    place["units"] = (source.units[0], *place["units"][1:])
    place["rotate"][0] = np.eye(source.ndim)[0]
    place["affine"][0] = np.eye(source.ndim + 1)[0]
    return place
