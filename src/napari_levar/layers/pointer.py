"""A ring on the canvas around the object under review."""

from typing import Any

import numpy as np
from napari.layers import Points

from napari_levar.layers.geometry import pixel_side
from napari_levar.layers.scenes import ROLE
from napari_levar.qt.plots import THRESHOLD_COLOUR
from napari_levar.qt.window import add_unselected

NAME = "Object under review"


def point_at(viewer: Any, score_layer: Any, position: tuple[float, ...], area: int) -> None:
    """Ring an object. A rejected one has left the mask, so nothing else shows where it is."""
    if (ring := _ring(viewer)) is None:
        ring = Points(
            ndim=2,
            name=NAME,
            face_color="transparent",
            border_color=THRESHOLD_COLOUR,
            border_width=0.05,
            metadata={ROLE: "pointer"},
        )
        ring.units, ring.axis_labels = score_layer.units[-2:], score_layer.axis_labels[-2:]
        add_unselected(viewer, ring)
    side = pixel_side(score_layer)
    ring.scale = (side, side)
    ring.data = np.array([score_layer.data_to_world(position)[-2:]]) / side
    ring.size = 2 * np.sqrt(area) + 8
    ring.selected_data = set()
    ring.editable = False


def stop_pointing(viewer: Any) -> None:
    """Empty the ring's layer. Removing it here could upset a removal that is under way."""
    if (ring := _ring(viewer)) is not None and len(ring.data):
        ring.data = np.empty((0, 2))


def remove(viewer: Any) -> None:
    if (ring := _ring(viewer)) is not None:
        viewer.layers.remove(ring)


def _ring(viewer: Any) -> Points | None:
    return next((layer for layer in viewer.layers if layer.metadata.get(ROLE) == "pointer"), None)
