"""The layers that mark an image's truth and region. They are saved as they are drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, Signal

from levar.base.arrays import both
from levar.io.marks.regions import regions_in
from levar.workflow.kept import Kept, Work
from napari_levar.layers.display import outline_layer, show_as_region
from napari_levar.layers.scenes import (
    FOUND,
    PAIR,
    ROLE,
    drawing_of,
    placement,
)
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import pause
from napari_levar.session.files import add_layers

ROLES = ("truth", "region", "left_out")
PAUSE_MS = 150  # a drawing is saved once the user has rested this long


class Drawings(QObject):
    """One image's layers by role: its "truth", its "region", and what is "left_out" of that.

    `grid()` gives the image's layer and band axis. `kept()` gives the place where its work is
    saved, or None if it has no file. Errors are reported to `activity`.
    """

    changed = Signal()
    truth_changed = Signal()

    def __init__(
        self,
        viewer: Any,
        grid: Callable[[], tuple[Layer, int | None]],
        kept: Callable[[], Kept | None],
        activity: Activity,
    ) -> None:
        super().__init__()
        self._viewer = viewer
        self._grid = grid
        self._kept = kept
        self._activity = activity
        self.layers: dict[str, Any] = dict.fromkeys(ROLES)
        self.region_edits = 0
        self._painted_pixels: dict[str, Any] = {}  # in each layer that the user has painted
        self._unsaved: dict[str, Callable[[], None]] = {}
        self._is_restored = False
        self._pause = pause(self, self.save)

    @property
    def replaces_found_region(self) -> bool:
        """Whether the region is the one that a run found, as the user has corrected it."""
        region = self.layers["region"]
        return region is not None and FOUND in region.metadata

    @property
    def region_layers(self) -> tuple[Any, Any]:
        return self.layers["region"], self.layers["left_out"]

    def read(self, role: str) -> Any:
        """What that layer marks on the image, as a `Drawing` or `Marks` for a worker, or None."""
        layer = self.layers[role]
        return None if layer is None else drawing_of(layer, *self._grid())

    def choose(self, role: str, layer: Layer | None) -> None:
        """Take the user's choice, and save it. Choosing none clears what was saved."""
        self.attach(role, layer)
        is_in_a_file = layer is not None and (ROLE in layer.metadata or layer.source.path)
        if role == "truth" and is_in_a_file:
            self.truth_changed.emit()
        else:
            self._edited(role)

    def choose_painted(self, layer: Layer) -> None:
        """Choose as the region a Labels layer on which the user has just painted."""
        self.choose("region", layer)
        self._painted_pixels["region"] = None

    def attach(self, role: str, layer: Layer | None) -> None:
        """Use a layer that came with the image, or with its saved work."""
        self.layers[role] = layer
        self._painted_pixels.pop(role, None)
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._layer_edited)
            layer.events.set_data.connect(self._layer_redrawn)
        elif layer is not None:
            layer.events.data.connect(self._layer_edited)
        self.changed.emit()

    def forget(self, deleted: Layer) -> None:
        """Deleting a layer clears nothing that was saved, since it cannot be undone."""
        for role in self._roles_of(deleted):
            self.attach(role, None)

    def add(self, role: str, drawn: np.ndarray) -> Layer:
        """Add a mask or points as a new layer, and use it as the "truth" or the "region"."""
        image, band_axis = self._grid()
        ndim = drawn.ndim if drawn.dtype == bool else drawn.shape[1]
        name = f"{image.name} {'marks' if role == 'truth' else role}"
        described = outline_layer(drawn, name, role, image.metadata.get(PAIR))
        layer = add_layers(self._viewer, [described], **placement(image, band_axis, ndim))
        self.attach(role, layer)
        return layer

    def restore(self) -> None:
        """Bring back the marks and the region that are kept. It acts once."""
        self.save()
        if self._is_restored:
            return
        self._is_restored = True
        kept = self._kept()
        work = Work() if kept is None else kept.work
        if work.marks is not None:
            self.add("truth", work.marks)
        if work.region is not None and self.layers["region"] is None:
            layer = self.add("region", np.asarray(work.region))
            show_as_region(layer)
            if work.alone:
                layer.metadata[FOUND] = True
        if work.marks is not None or work.region is not None:
            self._activity.say(f"Kept for this image: {work.describe()}.")

    def save(self) -> None:
        """Save now what is waiting to be saved."""
        self._pause.stop()
        for role in self._painted_pixels:
            self._painted_pixels[role] = np.count_nonzero(self.layers[role].data)
        with self._activity.reporting():
            while self._unsaved:
                _, write = self._unsaved.popitem()
                write()

    def _roles_of(self, layer: Layer) -> list[str]:
        return [role for role in ROLES if self.layers[role] is layer]

    def _layer_edited(self, event: Any) -> None:
        if getattr(event, "action", "") in ("adding", "removing", "changing"):
            return  # another event follows when that is done
        for role in self._roles_of(event.source):
            if isinstance(event.source, Labels):
                self._painted_pixels[role] = None  # napari may not have written the stroke yet
            self._edited(role)

    def _layer_redrawn(self, event: Any) -> None:
        """An undo in a Labels layer shows only as a redraw, but most redraws change nothing."""
        for role in self._painted_pixels.keys() & self._roles_of(event.source):
            if self._painted_pixels[role] != np.count_nonzero(event.source.data):
                self._layer_edited(event)

    def _edited(self, role: str) -> None:
        with self._activity.reporting():
            kept = self._kept()
            if kept is not None and role == "truth":
                self._unsaved["marks"] = partial(_keep_marks, kept, self.read("truth"))
            elif kept is not None:
                parts = (self.read("region"), self.read("left_out"), self.replaces_found_region)
                self._unsaved["region"] = partial(_keep_region, kept, self.layers["region"], *parts)
            self._pause.start(PAUSE_MS)
        if role == "truth":
            self.truth_changed.emit()
        else:
            self.region_edits += 1
            self.changed.emit()


def _keep_marks(kept: Kept, truth: Any) -> None:
    marks = [] if truth is None else truth.truth()
    kept.keep(marks=marks if np.size(marks) else None)


def _keep_region(
    kept: Kept, layer: Any, region: Any, left_out: Any, replaces_found_region: bool
) -> None:
    inside = None if region is None else region.mask()
    mask = both(inside, None if left_out is None else ~left_out.mask())
    kept.keep(region=mask if np.any(mask) else None, alone=replaces_found_region)
    if (
        isinstance(layer, Labels)
        and inside is not None
        and (regions := regions_in(layer.data, inside.shape))
    ):
        kept.keep(regions=regions)
