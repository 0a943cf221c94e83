"""The residual and sampled-pixel layers of an image. A second fit updates the same ones."""

from functools import partial
from typing import Any

from napari.layers import Layer

from napari_levar.docks.model.grids import SIGNED_COLOURS
from napari_levar.docks.model.model_job import Outcome
from napari_levar.layers.overlays import Overlays, show_by_band
from napari_levar.layers.scenes import placement
from napari_levar.session.spotlight import bring_forward

RESIDUAL_COLOURS = {"name": "blue to red", "colors": SIGNED_COLOURS}
SAMPLED_COLOURS = {"name": "sampled", "colors": ["#00b34100", "#00b341"]}


def show_fit(viewer: Any, source: Layer, band_axis: int | None, fit: Outcome) -> None:
    overlays, on_image = Overlays.of(source), partial(placement, band_axis=band_axis)
    bring_forward(viewer, source)
    show_by_band(viewer, source, band_axis)
    limits = (-fit.limit, fit.limit)
    look: dict[str, Any] = {"colormap": dict(RESIDUAL_COLOURS), "contrast_limits": limits}
    name = f"{source.name} residuals"
    layer = overlays.put(viewer, "residuals", fit.residuals, on_image, name=name, **look)
    layer.contrast_limits_range = (-4 * fit.limit, 4 * fit.limit)
    layer.contrast_limits = limits
    if fit.sampled is None:
        overlays.remove(viewer, "sampled")
    else:
        look = {"colormap": dict(SAMPLED_COLOURS), "contrast_limits": (0, 1)}
        overlays.put(
            viewer, "sampled", fit.sampled, on_image, name=f"{source.name} sampled", **look
        )
