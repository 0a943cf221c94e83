"""The residual and sampled-pixel layers of an image. A second fit updates the same ones."""

import weakref
from typing import Any

from napari.layers import Layer

from napari_levar.detect.results import MOVES, Results
from napari_levar.model.grids import SIGNED_COLOURS
from napari_levar.model.job import Outcome

SAMPLED_COLOUR = "#00b341"


class ModelLayers(Results):
    @staticmethod
    def of(source: Layer) -> "ModelLayers":
        if source not in _LAYERS:
            _LAYERS[source] = ModelLayers()
            for move in MOVES:
                getattr(source.events, move).connect(_LAYERS[source]._follow)
        return _LAYERS[source]

    def show_model(self, viewer: Any, source: Layer, band_axis: int | None, fit: Outcome) -> None:
        self.band_axis, self._source_ndim = band_axis, source.ndim
        places = self._places(source)
        if "view" in places:  # one view of a cube with its bands last serves the detector too
            shared = Results.of(source)._layers
            self._layers.update({role: shared[role] for role in {"view"} & set(shared)})
            self._show_bands_first(viewer, source, places["view"])
            shared["view"] = self._layers["view"]
        limits = (-fit.limit, fit.limit)
        colours = {"name": "blue to red", "colors": SIGNED_COLOURS}
        look = {"name": f"{source.name} residuals", "colormap": colours, "contrast_limits": limits}
        layer = self._put(viewer, "residuals", fit.residuals, places["residuals"], look)
        layer.contrast_limits_range = (-4 * fit.limit, 4 * fit.limit)
        layer.contrast_limits = limits
        if fit.sampled is None:
            self._remove(viewer, "sampled")
            return
        colours = {"name": "sampled", "colors": [SAMPLED_COLOUR + "00", SAMPLED_COLOUR]}
        look = {"name": f"{source.name} sampled", "colormap": colours, "contrast_limits": (0, 1)}
        self._put(viewer, "sampled", fit.sampled, places["sampled"], look)

    def _places(self, source: Layer) -> dict[str, dict[str, Any]]:
        places = super()._places(source)
        return places | dict.fromkeys(("residuals", "sampled"), places["score"])


_LAYERS: weakref.WeakKeyDictionary[Layer, ModelLayers] = weakref.WeakKeyDictionary()
