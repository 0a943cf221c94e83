"""What is on the screen, as a Python script."""

from pathlib import Path

import numpy as np

from napari_levar.layers.scenes import is_as_opened, origin_of
from napari_levar.qt.worker import Job
from napari_levar.session.tuning import Tuning

# For an image that exists only in the viewer.
CONSOLE_HEADER = """\
# The image is a layer, so run this in napari's console.
import napari
from napari_levar.layers.scenes import data_of
"""


def script_job(tuning: Tuning) -> Job:
    """A job that writes the script. Packing the region and the truth into it can take a while."""
    assert tuning.own is not None
    layer, scored, recipe, review = (
        tuning.source_layer,
        tuning.own,
        tuning.recipe,
        tuning.review.copy(),
    )
    header, own_truth = "", None
    source: Path | str | None = None
    if layer is not None:
        origin, band_axis = origin_of(layer), tuning.band_axis
        if origin is not None and is_as_opened(layer, band_axis):
            source, own_truth = origin.code or origin.scene.path, origin.scene.truth
        else:
            header = CONSOLE_HEADER
            source = f"data_of(napari.current_viewer().layers[{layer.name!r}], {band_axis})"

    def write() -> str:
        from levar.workflow.script import as_python

        truth = scored.truth
        if own_truth is not None and truth is not None and np.array_equal(own_truth, truth):
            truth = None  # the script finds it again
        return header + as_python(
            recipe, source=source, region=scored.region, review=review, truth=truth
        )

    return write
