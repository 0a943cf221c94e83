"""The work of one fit, from the layer's arrays to the residual and sampled-pixel layers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.pyramid import pyramid, thinned
from levar.colour import contrast, sample
from levar.detection.drawing import Drawing
from levar.models.selection import Selection
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.modelling import Modelled, model_scene
from napari_levar.layers.display import MULTISCALE_SIDE
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import placement
from napari_levar.qt.plots import SIGNED_COLOURS
from napari_levar.session.running import region_mask

RESIDUAL_COLOURS = {"name": "blue to red", "colors": SIGNED_COLOURS}
SAMPLED_COLOURS = {"name": "sampled", "colors": ["#00b34100", "#00b341"]}


@dataclass(frozen=True, eq=False)
class Request:
    """What is fitted. `options` are those of `model_array`.

    `selection` is the comparison of orders from an earlier fit, which stays in sight.
    """

    scene: Scene
    band_axis: int | None
    bands: tuple[int, ...] | None
    region: Drawing | None
    options: dict[str, Any]
    selection: Selection | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model, with the levels of its two layers: one level, or a pyramid."""

    request: Request
    found: Modelled
    residuals: list[Array]
    limit: float  # of the residuals' display range
    sampled: list[Array] | None

    @property
    def message(self) -> str:
        model = self.found.model
        sample = "" if model.sampled is None else f"{model.sample_size:,} of "
        return f"Fitted on {sample}{model.count:,} pixels of {self.request.scene.name}."

    def at_order(self, order: tuple[int, ...]) -> Request:
        """The request for the same fit at another order."""
        options = self.request.options | {"order": order}
        return replace(self.request, options=options, selection=self.found.selection)


def run(request: Request) -> Outcome:
    recipe = Recipe(bands=request.bands)
    found = model_scene(request.scene, recipe, mask=region_mask(request.region), **request.options)
    if request.selection is not None:
        found = replace(found, selection=request.selection)
    model = found.model
    residuals = keep(model.residuals.astype(np.float32))
    large = max(residuals.shape) > MULTISCALE_SIDE
    levels = thinned(residuals) if large else [np.asarray(residuals)]
    sampled = None
    if model.sampled is not None:
        flags = model.sampled_mask().view(np.uint8)
        sampled = pyramid(flags) if large else [flags]
    limit = max(map(abs, contrast(sample(Scene(levels[0]), [0]), clipped=0.001)))
    return Outcome(request, found, levels, limit, sampled)


def put_layers(overlays: Overlays, source: Layer, fit: Outcome) -> None:
    """Show the residuals over the image, and the sampled pixels if the fit drew any."""
    on_image = partial(placement, band_axis=fit.request.band_axis)
    limits = (-fit.limit, fit.limit)
    look: dict[str, Any] = {"colormap": dict(RESIDUAL_COLOURS), "contrast_limits": limits}
    name = f"{source.name} residuals"
    layer = overlays.put("residuals", fit.residuals, on_image, name=name, **look)
    layer.contrast_limits_range = (-4 * fit.limit, 4 * fit.limit)
    layer.contrast_limits = limits
    layer.visible = True
    if fit.sampled is None:
        overlays.remove("sampled")
    else:
        look = {"colormap": dict(SAMPLED_COLOURS), "contrast_limits": (0, 1)}
        name = f"{source.name} sampled"
        overlays.put("sampled", fit.sampled, on_image, name=name, **look).visible = True
