"""The layers that a run makes. Those of an image are found again, whatever they are called."""

import weakref
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from levar.arrays import Array
from levar.scene import bands_first
from napari_levar.detect.job import Outcome
from napari_levar.layers import ROLE, full_data, placement, placement_on
from napari_levar.tuning.state import Tuning

# Added to the image below, so that a low score leaves the image as it is.
SCORE_LOOK = {"colormap": "inferno", "blending": "additive"}


class Results:
    """The result layers of one image. They belong to no dock."""

    def __init__(self) -> None:
        self._layers: weakref.WeakValueDictionary[str, Image] = weakref.WeakValueDictionary()
        self.band_axis: int | None = None  # of the last run

    @staticmethod
    def of(source: Layer) -> "Results":
        return _RESULTS.setdefault(source, Results())

    def layer(self, viewer: Any, role: str) -> Image | None:
        """The "score", "voxels" or "view" layer, unless the user has deleted it."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in viewer.layers else None

    def show(
        self, viewer: Any, source: Layer | None, band_axis: int | None, outcome: Outcome, name: str
    ) -> Tuning:
        """Update the layers, adding those that are missing. Saved work may lack its `source`."""
        self.band_axis = band_axis
        place = {} if source is None else placement(source, band_axis)
        cube = None if source is None else self._show_bands_first(viewer, source, band_axis)
        limits = outcome.summary.contrast_limits
        limits = limits[0], max(limits[1], outcome.detection.threshold)  # noise stays dark
        look = {**SCORE_LOOK, "contrast_limits": limits}
        if outcome.voxels is None or cube is None:
            self._remove(viewer, "voxels")
        else:
            where = _over_bands(cube, outcome.detection.bands[0])
            hidden = {"name": f"{name} voxel score", "visible": False, **look}
            self._put(viewer, "voxels", [outcome.voxels], where, hidden).contrast_limits = limits
        score = self._put(viewer, "score", outcome.levels, place, {"name": f"{name} score", **look})
        ends = min(outcome.summary.low, limits[0]), max(outcome.summary.high, limits[1])
        score.contrast_limits_range, score.contrast_limits = ends, limits
        tuning = Tuning.of(viewer, score)
        tuning.source_layer = source
        tuning.show(
            outcome.detection,
            scene=outcome.scene and outcome.scene.replace(name=name),
            truth=outcome.truth,
            region=outcome.region,
            summary=outcome.summary,
            curve=outcome.curve,
        )
        return tuning

    def _put(
        self, viewer: Any, role: str, levels: list[Array], place: dict, look: dict[str, Any]
    ) -> Image:
        layer, multiscale = self.layer(viewer, role), len(levels) > 1
        data = levels if multiscale else levels[0]
        if layer is not None and (layer.multiscale, layer.ndim) == (multiscale, levels[0].ndim):
            layer.data = data
            for attribute, value in place.items():
                now = (
                    layer.affine.affine_matrix
                    if attribute == "affine"
                    else getattr(layer, attribute)
                )
                if not np.array_equal(now, value):
                    setattr(layer, attribute, value)
            return layer
        self._remove(viewer, role)  # napari cannot change these two in place
        layer = Image(
            data, rgb=False, multiscale=multiscale, metadata={ROLE: role}, **look, **place
        )
        self._layers[role] = layer
        viewer.add_layer(layer)
        return layer

    def _remove(self, viewer: Any, role: str) -> None:
        if (layer := self.layer(viewer, role)) is not None:
            viewer.layers.remove(layer)

    def _show_bands_first(self, viewer: Any, source: Layer, band_axis: int | None) -> Layer | None:
        """The layer on whose slider the bands are, under the results.

        napari shows a layer's last two axes, so a cube with its bands last is seen from the side.
        Such a cube gets a second layer on the same memory, and the user's own stays as it is.
        """
        if band_axis is None or source.rgb or band_axis < source.ndim - 2:
            self._remove(viewer, "view")
            return None if band_axis is None or source.rgb else source
        levels = list(source.data) if source.multiscale else [source.data]
        look = {
            "name": f"{source.name} by band",
            "contrast_limits": source.contrast_limits,
            "colormap": source.colormap,
        }
        before = self.layer(viewer, "view")
        levels = [bands_first(level, band_axis, -3) for level in levels]
        view = self._put(viewer, "view", levels, _beside(source, band_axis), look)
        if view is not before:
            viewer.layers.move(viewer.layers.index(view), viewer.layers.index(source) + 1)
            viewer.dims.order = tuple(range(viewer.dims.ndim))
            middle = view.data_to_world(np.array(full_data(view).shape) // 2)
            viewer.dims.set_point(viewer.dims.ndim - 3, middle[-3])
        return view


def _beside(source: Layer, band_axis: int) -> dict[str, Any]:
    """Where the bands-first view goes: on the slider just before the source, not through it."""
    axes = [axis for axis in range(source.ndim) if axis != band_axis]
    axes.insert(-2, band_axis)
    place = placement_on(source, axes)
    step, start = source.extent.step[-3], source.extent.world[0, -3]
    place["scale"], place["translate"] = np.array(place["scale"]), np.array(place["translate"])
    place["scale"][-3] = step
    place["translate"][-3] = start - step * (full_data(source).shape[band_axis] + 1)
    place["rotate"][-3] = np.eye(source.ndim)[-3]
    place["affine"][-4] = np.eye(source.ndim + 1)[-4]
    return place


def _over_bands(cube: Layer, first_band: int) -> dict[str, Any]:
    where = placement_on(cube, [0, 1, 2])
    along = where["rotate"][0, 0] * where["scale"][0]
    where["translate"] = where["translate"] + (first_band * along, 0, 0)
    return where


_RESULTS: weakref.WeakKeyDictionary[Layer, Results] = weakref.WeakKeyDictionary()
