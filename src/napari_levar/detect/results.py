"""The layers that a run makes. Those of an image are found again, whatever they are called."""

import weakref
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from napari.utils.colormaps import Colormap

from levar.arrays import Array
from levar.scene import bands_first
from napari_levar.detect.job import Outcome
from napari_levar.layers import ROLE, full_data, move_to, placement, placement_on
from napari_levar.tuning.state import Tuning

# Low scores are clear, so that the image shows through.
SCORE_COLOURS = Colormap(
    ["#5a18a000", "#a52c8090", "#f1602bd0", "#fcb519ff", "#fcffa4ff"], name="score"
)
MOVES = ("scale", "translate", "rotate", "shear", "affine", "units")


class Results:
    """The "score", "voxels" and "view" layers of one image. They belong to no dock."""

    def __init__(self) -> None:
        self._layers: weakref.WeakValueDictionary[str, Image] = weakref.WeakValueDictionary()
        # Of the last run.
        self.band_axis: int | None = None
        self._first_band = self._source_ndim = 0

    @staticmethod
    def of(source: Layer) -> "Results":
        if source not in _RESULTS:
            _RESULTS[source] = Results()
            for move in MOVES:
                getattr(source.events, move).connect(_RESULTS[source]._follow)
        return _RESULTS[source]

    def layer(self, viewer: Any, role: str) -> Image | None:
        """That layer, unless the user has deleted it."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in viewer.layers else None

    def show(
        self, viewer: Any, source: Layer | None, band_axis: int | None, outcome: Outcome, name: str
    ) -> Tuning:
        """Update the layers, adding those that are missing. Saved work may lack its `source`."""
        detection, summary = outcome.detection, outcome.summary
        self.band_axis, self._first_band = band_axis, min(detection.bands, default=0)
        self._source_ndim = 0 if source is None else source.ndim
        places = {"score": {}} if source is None else self._places(source)
        if "view" in places:
            self._show_bands_first(viewer, source, places["view"])
        else:
            self._remove(viewer, "view")
        limits = outcome.limits
        look = {"colormap": SCORE_COLOURS, "contrast_limits": limits}
        scores = []
        if outcome.voxels is None:
            self._remove(viewer, "voxels")
        else:
            hidden = {"name": f"{name} voxel score", "visible": False, **look}
            scores.append(self._put(viewer, "voxels", [outcome.voxels], places["voxels"], hidden))
        named = {"name": f"{name} score", **look}
        scores.append(self._put(viewer, "score", outcome.levels, places["score"], named))
        for layer in scores:
            layer.contrast_limits_range = min(summary.low, limits[0]), max(summary.high, limits[1])
            layer.contrast_limits = limits
        tuning = Tuning.of(viewer, scores[-1])
        tuning.source_layer = source
        tuning.show(
            detection,
            scene=outcome.scene and outcome.scene.replace(name=name),
            truth=outcome.truth,
            region=outcome.region,
            summary=summary,
            curve=outcome.curve,
        )
        return tuning

    def _places(self, source: Layer) -> dict[str, dict[str, Any]]:
        """Where each layer lies."""
        axis = self.band_axis
        places = {"score": placement(source, axis)}
        if axis is None:
            return places
        if source.rgb:  # its colours are on no slider, so the voxels get one of their own
            cube = _with_band_axis(places["score"]) if source.ndim == 2 else None
        elif axis >= source.ndim - 2:
            cube = places["view"] = _beside(source, axis)
        else:
            cube = placement(source, None)
        if cube is not None:
            translate = np.array(cube["translate"], float)
            translate[0] += self._first_band * cube["rotate"][0, 0] * cube["scale"][0]
            places["voxels"] = {**cube, "translate": translate}
        return places

    def _follow(self, event: Any) -> None:
        """Keep the results on an image that is moved or scaled after the run."""
        if event.source.ndim == self._source_ndim:
            for role, place in self._places(event.source).items():
                if (layer := self._layers.get(role)) is not None:
                    move_to(layer, place)

    def _put(
        self, viewer: Any, role: str, levels: list[Array], place: dict, look: dict[str, Any]
    ) -> Image:
        layer, multiscale, ndim = self.layer(viewer, role), len(levels) > 1, levels[0].ndim
        data = levels if multiscale else levels[0]
        if layer is not None and (layer.multiscale, layer.ndim) == (multiscale, ndim):
            layer.data = data
            move_to(layer, place)
            return layer
        self._remove(viewer, role)  # napari cannot change those two in place
        options = {"rgb": False, "multiscale": multiscale, "metadata": {ROLE: role}}
        layer = self._layers[role] = Image(data, **options, **look, **place)
        viewer.add_layer(layer)
        return layer

    def _remove(self, viewer: Any, role: str) -> None:
        if (layer := self.layer(viewer, role)) is not None:
            viewer.layers.remove(layer)

    def _show_bands_first(self, viewer: Any, source: Layer, place: dict[str, Any]) -> None:
        """Put the bands on a slider, and the image under its results.

        napari shows a layer's last two axes, so a cube with its bands last is seen from the side.
        Such a cube gets a second layer on the same memory, and the user's own stays as it is.
        """
        levels = list(source.data) if source.multiscale else [source.data]
        levels = [bands_first(level, self.band_axis or 0, -3) for level in levels]
        look = {
            "name": f"{source.name} by band",
            "contrast_limits": source.contrast_limits,
            "colormap": source.colormap,
        }
        before = self.layer(viewer, "view")
        view = self._put(viewer, "view", levels, place, look)
        if view is not before:
            viewer.layers.move(viewer.layers.index(view), viewer.layers.index(source) + 1)
            viewer.dims.order = tuple(range(viewer.dims.ndim))
            middle = view.data_to_world(np.array(full_data(view).shape) // 2)
            viewer.dims.set_point(viewer.dims.ndim - 3, middle[-3])
            viewer.fit_to_view()


def _with_band_axis(place: dict[str, Any]) -> dict[str, Any]:
    """A (row, col) placement with a plain axis in front."""
    wider = {name: np.eye(len(place[name]) + 1) for name in ("rotate", "affine")}
    for name, matrix in wider.items():
        matrix[1:, 1:] = place[name]
    return {
        **wider,
        "scale": np.array([1, *place["scale"]]),
        "shear": np.array([0, 0, *place["shear"]]),
        "translate": np.array([0, *place["translate"]]),
        "units": ("pixel", *place["units"]),
    }


def _beside(source: Layer, band_axis: int) -> dict[str, Any]:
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


_RESULTS: weakref.WeakKeyDictionary[Layer, Results] = weakref.WeakKeyDictionary()
