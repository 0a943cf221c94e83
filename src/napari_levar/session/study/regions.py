"""The named regions of one image, such as the forehead and the cheeks, as a layer to paint on."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from levar.io.packing import unpack_mask
from napari_levar.layers.display import show_as_region
from napari_levar.layers.scenes import PAIR, ROLE, placement
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import pause
from napari_levar.session.image import ImageState

PAUSE_MS = 500  # they are saved once the user has rested this long


class NamedRegions(QObject):
    """Shows the image's own regions, or those carried from another visit. Painting saves them.

    The label of a region is its place in `names`, from 1.
    """

    saved = Signal()

    def __init__(self, viewer: Any, image: ImageState, activity: Activity) -> None:
        super().__init__()
        self._viewer = viewer
        self._image = image
        self._activity = activity
        self._kept = image.kept()
        self._as_saved: np.ndarray = np.zeros(0, np.uint8)
        self._pause = pause(self, self.save)
        self.layer: Any = None
        record = self._kept.record if self._kept is not None else None
        self.names = list(record.regions) if record else []
        if record and self.names:
            self._add_layer([unpack_mask(packed) for packed in record.regions.values()])

    def paint(self, name: str) -> None:
        """Hand the user the brush for the region of this name."""
        if not (name := " ".join(name.split())):
            raise ValueError("Type the region's name first.")
        if self._kept is None:
            raise ValueError("Regions can be painted only on an image that is one file.")
        if self.layer is None or self.layer not in self._viewer.layers:
            self._add_layer(self._masks().values())
        if name not in self.names:
            self.names.append(name)
        self._viewer.layers.selection.active = self.layer
        self.layer.visible = True
        self.layer.contour = 0
        self.layer.selected_label = self.names.index(name) + 1
        self.layer.mode = "paint"

    def save(self) -> None:
        self._pause.stop()
        if self.layer is None or self._kept is None:
            return
        if not np.array_equal(self.layer.data, self._as_saved):  # an undo shows only as a redraw
            with self._activity.reporting():
                self._kept.keep(
                    regions={n: mask for n, mask in self._masks().items() if mask.any()}
                )
                self._as_saved = self.layer.data.copy()
                self.saved.emit()

    def _masks(self) -> dict[str, np.ndarray]:
        """A label that the user chose in napari's own controls is named by its number."""
        if self.layer is None:
            return {}
        labels = self.layer.data
        self.names += [f"region {k}" for k in range(len(self.names) + 1, int(labels.max()) + 1)]
        return {name: labels == label for label, name in enumerate(self.names, 1)}

    def _add_layer(self, masks: Any) -> None:
        image, band_axis = self._image.grid()
        labels = np.zeros(self._image.scene().shape, np.uint8)
        for label, mask in enumerate(masks, 1):
            labels[mask] = label
        self._as_saved = labels.copy()
        self.layer = self._viewer.add_labels(
            labels,
            name=f"{image.name} named regions",
            metadata={ROLE: "regions", PAIR: image.metadata.get(PAIR)},
            **placement(image, band_axis, 2),
        )
        show_as_region(self.layer)
        for event in (self.layer.events.paint, self.layer.events.set_data):
            event.connect(self._edited)

    def _edited(self) -> None:
        self._pause.start(PAUSE_MS)
