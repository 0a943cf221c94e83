"""The layers that a run makes."""

import weakref
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from levar import Analysis
from napari_levar.layers.canvas import Canvas
from napari_levar.layers.display import REGION_COLOUR, one_colour
from napari_levar.layers.overlays import Overlays, beside, needs_view
from napari_levar.layers.scenes import FOUND, PAIR, placement
from napari_levar.session.running import Outcome
from napari_levar.session.spotlight import bring_forward
from napari_levar.session.tuning import Tuning
from napari_levar.session.workspace import Workspace

# It starts at the threshold, and is clear there, so that ordinary pixels keep their colours.
SCORE_COLOURS = Colormap(["#a52c8000", "#f1602bff", "#fcb519ff", "#fcffa4ff"], name="score")
SCORE_OPACITY = 0.3
_LIMITS = "levar_limits"  # in a score layer's metadata: the contrast that was last set for it


def show_run(
    viewer: Any, source: Layer | None, band_axis: int | None, outcome: Outcome, name: str
) -> Tuning:
    """Update the layers, adding those that are missing. Saved work may lack its `source`."""
    overlays = Overlays() if source is None else Overlays.of(source)
    on_image = partial(placement, band_axis=band_axis)
    if source is not None:
        bring_forward(viewer, source)
        Canvas.of(viewer).show_by_band(source, band_axis)
        _show_region(viewer, source, band_axis, outcome)
    for role in ("residuals", "sampled"):  # of the AR model dock: they cover the image
        if (layer := overlays.layer(viewer, role)) is not None:
            layer.visible = False
    analysis = outcome.analysis
    limits = analysis.summary.contrast_limits
    put = partial(overlays.put, viewer, colormap=SCORE_COLOURS, contrast_limits=limits)
    if outcome.voxels is None:
        overlays.remove(viewer, "voxels")
    else:
        on_bands = partial(_on_bands, band_axis=band_axis, first=min(analysis.detection.bands))
        voxels = put(
            "voxels", [outcome.voxels], on_bands, name=f"{name} voxel score", visible=False
        )
        voxels.contrast_limits = _limits(analysis, analysis.detection.default_threshold)
    score = put("score", outcome.levels, on_image, name=f"{name} score", opacity=SCORE_OPACITY)
    tuning = Workspace.of(viewer).tuning_of(score)
    if _LIMITS not in score.metadata:
        tuning.changed.connect(partial(_follow_threshold, weakref.ref(tuning)))
    score.metadata[_LIMITS] = score.contrast_limits
    tuning.show(analysis, source=source, band_axis=band_axis)
    return tuning


def _show_region(viewer: Any, source: Layer, band_axis: int | None, outcome: Outcome) -> None:
    overlays, region = Overlays.of(source), outcome.region
    if region is None:
        overlays.remove(viewer, "region")
        return
    look = {"name": f"{source.name} region", "colormap": one_colour(REGION_COLOUR), "opacity": 0.8}
    placer = partial(_coarser, band_axis=band_axis, step=outcome.region_step)
    layer = overlays.put(viewer, "region", [region], placer, **look)
    layer.metadata.update({FOUND: True, PAIR: source.metadata.get(PAIR)})
    side = max(region.shape[-2:])
    layer.contour, layer.brush_size = 1 + side // 700, max(layer.brush_size, side // 30)


def _coarser(source: Layer, band_axis: int | None, step: int) -> dict[str, Any]:
    place = placement(source, band_axis)
    return place | {"scale": np.array([*place["scale"][:-2], *step * place["scale"][-2:]])}


def _follow_threshold(reference: "weakref.ref[Tuning]") -> None:
    """Start the score's colours at the threshold, unless the user has set its contrast."""
    tuning = reference()
    if tuning is None or tuning.own is None or not np.isfinite(tuning.threshold):
        return
    layer, limits = tuning.score_layer, _limits(tuning.own, tuning.threshold)
    if layer.metadata[_LIMITS] == layer.contrast_limits != limits:
        layer.contrast_limits_range = (
            min(tuning.own.summary.low, limits[0]),
            2 * limits[1] - limits[0],
        )
        layer.contrast_limits = limits
        layer.metadata[_LIMITS] = layer.contrast_limits


def _limits(analysis: Analysis, threshold: float) -> list[float]:
    """A strong target scores a million, so the colours end long before the highest score."""
    reach = abs(threshold) or 1
    high = min(analysis.summary.high, threshold + 3 * reach)
    return [float(threshold), float(max(high, threshold + reach / 10))]


def _on_bands(source: Layer, band_axis: int | None, first: int) -> dict[str, Any]:
    """The placement of a cube that starts at the source's band `first`."""
    if source.rgb:  # its colours are on no slider, so the cube gets one of its own
        place = _with_band_axis(placement(source, band_axis))
    elif band_axis is not None and needs_view(source, band_axis):
        place = beside(source, band_axis)
    else:
        place = placement(source, None)
    translate = np.array(place["translate"], float)
    translate[0] += first * place["rotate"][0, 0] * place["scale"][0]
    return {**place, "translate": translate}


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
