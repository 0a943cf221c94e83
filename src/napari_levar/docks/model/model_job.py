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
from levar.recipe.settings import Recipe
from levar.scene import Scene
from levar.workflow.modelling import Modelled, model_scene
from napari_levar.docks.model.grids import SIGNED_COLOURS
from napari_levar.layers.canvas import Canvas
from napari_levar.layers.display import MULTISCALE_SIDE
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import placement
from napari_levar.session.running import region_mask
from napari_levar.session.spotlight import bring_forward

RESIDUAL_COLOURS = {"name": "blue to red", "colors": SIGNED_COLOURS}
SAMPLED_COLOURS = {"name": "sampled", "colors": ["#00b34100", "#00b341"]}


@dataclass(frozen=True, eq=False)
class Request:
    """What is fitted. `options` are those of `model_array`."""

    scene: Scene
    bands: tuple[int, ...] | None
    region: Drawing | None
    options: dict[str, Any]

    def at_order(self, order: tuple[int, ...]) -> "Request":
        return replace(self, options=self.options | {"order": order})


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model, with the levels of its two layers: one level, or a pyramid."""

    request: Request
    found: Modelled
    residuals: list[Array]
    limit: float  # of the residuals' display range
    sampled: list[Array] | None


def run(request: Request) -> Outcome:
    recipe, mask = Recipe(bands=request.bands), region_mask(request.region)
    found = model_scene(request.scene, recipe, mask=mask, **request.options)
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


def show_fit(viewer: Any, source: Layer, band_axis: int | None, fit: Outcome) -> None:
    overlays, on_image = Overlays.of(source), partial(placement, band_axis=band_axis)
    bring_forward(viewer, source)
    Canvas.of(viewer).show_by_band(source, band_axis)
    limits = (-fit.limit, fit.limit)
    look: dict[str, Any] = {"colormap": dict(RESIDUAL_COLOURS), "contrast_limits": limits}
    name = f"{source.name} residuals"
    layer = overlays.put(viewer, "residuals", fit.residuals, on_image, name=name, **look)
    layer.contrast_limits_range = (-4 * fit.limit, 4 * fit.limit)
    layer.contrast_limits, layer.visible = limits, True
    if fit.sampled is None:
        overlays.remove(viewer, "sampled")
    else:
        look = {"colormap": dict(SAMPLED_COLOURS), "contrast_limits": (0, 1)}
        overlays.put(
            viewer, "sampled", fit.sampled, on_image, name=f"{source.name} sampled", **look
        ).visible = True
