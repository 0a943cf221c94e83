"""The layers that a run makes."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from levar import Analysis
from napari_levar.layers.overlays import Overlays, beside, is_seen_from_the_side, show_by_band
from napari_levar.layers.scenes import placement
from napari_levar.session.running import Outcome
from napari_levar.session.spotlight import bring_forward
from napari_levar.session.tuning import Tuning
from napari_levar.session.workspace import Workspace

# Low scores are clear, so that the image shows through.
SCORE_COLOURS = Colormap(
    ["#5a18a000", "#a52c8090", "#f1602bd0", "#fcb519ff", "#fcffa4ff"], name="score"
)


def show_run(
    viewer: Any, source: Layer | None, band_axis: int | None, outcome: Outcome, name: str
) -> Tuning:
    """Update the layers, adding those that are missing. Saved work may lack its `source`."""
    detection, summary, limits = outcome.detection, outcome.summary, outcome.limits
    overlays = Overlays() if source is None else Overlays.of(source)
    if source is not None:
        bring_forward(viewer, source)
        show_by_band(viewer, source, band_axis)
    put = partial(overlays.put, viewer, colormap=SCORE_COLOURS, contrast_limits=limits)
    scores = []
    if outcome.voxels is None:
        overlays.remove(viewer, "voxels")
    else:
        on_bands = partial(_on_bands, band_axis=band_axis, first=min(detection.bands))
        title = f"{name} voxel score"
        scores.append(put("voxels", [outcome.voxels], on_bands, name=title, visible=False))
    on_image = partial(placement, band_axis=band_axis)
    scores.append(put("score", outcome.levels, on_image, name=f"{name} score"))
    for layer in scores:
        layer.contrast_limits_range = min(summary.low, limits[0]), max(summary.high, limits[1])
        layer.contrast_limits = limits
    tuning = Workspace.of(viewer).tuning_of(scores[-1])
    scene = outcome.scene and outcome.scene.replace(name=name)
    analysis = Analysis(
        scene, detection.recipe, detection, truth=outcome.truth, region=outcome.region
    )
    analysis.summary = summary
    tuning.show(analysis, source=source, band_axis=band_axis)
    return tuning


def _on_bands(source: Layer, band_axis: int | None, first: int) -> dict[str, Any]:
    """The placement of a cube that starts at the source's band `first`."""
    if source.rgb:  # its colours are on no slider, so the cube gets one of its own
        place = _with_band_axis(placement(source, band_axis))
    elif band_axis is not None and is_seen_from_the_side(source, band_axis):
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
