"""Objects as layers: rings that stay visible at any zoom, and copies for other plugins."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points
from napari.utils.colormaps import DirectLabelColormap
from napari.utils.colormaps.standardize_color import transform_color

from levar import Segmentation
from napari_levar.layers.scenes import ROLE, move_to, placement
from napari_levar.qt.plots import THRESHOLD_COLOUR
from napari_levar.qt.window import add_unselected, camera_of

COLOURS = {"": "#00e0ff", "accepted": "#3ddc5a", "rejected": "#9aa0a8", "chosen": THRESHOLD_COLOUR}
# In pixels of the screen.
LEAST_SIZE = 14  # of a ring
LINE = 1.5  # of a ring
PLAIN_SIZE = 140  # an object with a ring this large shows well without it
SPACING = 32  # of the objects within a square of this side, only the first has a ring


class Markers:
    """One Points layer over a score. It is made again if the user deletes it."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layer: Any = None
        self._states = np.zeros(0, str)
        self._sizes = np.zeros(0)
        self._ranks = np.arange(0)
        self._telling = np.zeros(0, bool)  # whether a ring says more than the outline does
        camera_of(viewer).events.zoom.connect(self._follow_zoom)

    def draw(
        self,
        score_layer: Any,
        name: str,
        centres: np.ndarray,
        areas: Any,
        states: np.ndarray,
        colours: np.ndarray,
    ) -> None:
        """Ring objects, each in its colour. Where they crowd, the first ones win."""
        layer = self.layer
        place = placement(score_layer, None)
        if layer is not None and layer.ndim != score_layer.ndim:
            self._viewer.layers.remove(layer)
        if self.layer is None:  # its owner has heard of the removal
            layer = self.layer = _rings(np.empty((0, score_layer.ndim)), name, place)
            layer.metadata[ROLE] = "markers"
            layer.visible = score_layer.visible
            add_unselected(self._viewer, layer)
        move_to(layer, place)
        self._ranks = np.lexsort(centres.T[::-1])  # so that a new order needs no new points
        centres, areas, self._states = (each[self._ranks] for each in (centres, areas, states))
        self._sizes = _sizes(areas)
        self._telling = colours[self._ranks] != COLOURS[""]
        if not np.array_equal(layer.data, centres):
            self._put(centres)
        if len(centres):
            layer.border_color = _rgba(colours[self._ranks])
        layer.editable = False
        self._follow_zoom()

    def clear(self) -> None:
        """Empty the layer. Removing it could upset a removal that is under way."""
        if self.layer is not None and len(self.layer.data):
            self._put(np.empty((0, self.layer.ndim)))

    def _put(self, centres: np.ndarray) -> None:
        self.layer.data = centres
        self.layer.selected_data = set()
        if not self.layer.visible:  # or napari goes on drawing points that are gone, and raises
            self.layer.set_view_slice()

    def _follow_zoom(self) -> None:
        layer = self.layer
        if layer is None or not len(layer.data) == len(self._states) > 0:
            return
        zoom = abs(layer.scale[-1]) * camera_of(self._viewer).zoom
        by_rank = self._ranks.argsort()
        squares = layer.data.copy()
        squares[:, -2:] //= SPACING / zoom
        first = by_rank[np.unique(squares[by_rank], axis=0, return_index=True)[1]]
        # napari's own least size would thicken the line until it hides the object.
        sizes = np.maximum(self._sizes * zoom, LEAST_SIZE)
        shown = self._states == "chosen"
        shown[first] |= (sizes[first] < PLAIN_SIZE) | self._telling[first]
        lines = LINE * (1 + (self._states == "chosen"))
        layer.size = sizes / zoom
        layer.border_width = shown * lines / sizes


def add_objects(
    viewer: Any,
    score_layer: Any,
    name: str,
    found: Segmentation,
    centres: np.ndarray,
    kind_colours: dict[str, str],
) -> list[Layer]:
    """Add the objects that count as numbered Labels and as Points, with the table as features.

    Where there are kinds, both have their colours.
    """
    table = found.table[found.kept]
    place = placement(score_layer, None)
    features = {column: table[column] for column in table.dtype.names or ()}
    labels = Labels(found.labels * found.mask, name=f"{name} labels", **place)
    # With "index", napari finds a label's row by its number.
    labels.features = {"index": table["label"], **features}
    points = _rings(centres[found.kept], f"{name} objects", place)
    points.features = features
    points.size = _sizes(table["area"])
    if found.kinds:
        colours = _rgba(np.array([kind_colours.get(kind, COLOURS[""]) for kind in table["kind"]]))
        by_label = dict(zip(table["label"].tolist(), colours, strict=True))
        labels.colormap = DirectLabelColormap(color_dict=by_label | {None: "transparent"})
        points.border_color = colours
    return [viewer.add_layer(layer) for layer in (labels, points)]


def _rgba(colours: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(colours, return_inverse=True)
    return transform_color(distinct.tolist())[which]


def _rings(centres: np.ndarray, name: str, place: dict[str, Any]) -> Points:
    return Points(
        centres,
        name=name,
        face_color="transparent",
        border_color=COLOURS[""],
        border_width=0.06,
        **place,
    )


def _sizes(areas: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(areas) + 8
