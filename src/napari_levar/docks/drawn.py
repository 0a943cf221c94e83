"""Marks and drawn regions: saved as they are made, and brought back with their image."""

from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject

from levar.base.arrays import both
from levar.workflow.kept import Kept, Work
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.opening import add_layers
from napari_levar.layers.display import outline_layer
from napari_levar.layers.scenes import (
    FOUND,
    PAIR,
    ROLE,
    grid_axes,
    origin_of,
    placement_on,
    scene_of,
)
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import pause

PAUSE_MS = 150


class Drawn(QObject):
    """Follows the layers that `inputs` has as truth and region, if its image has a file.

    Deleting such a layer clears nothing, as that cannot be undone. Choosing none does.
    """

    def __init__(self, viewer: Any, inputs: Inputs, activity: Activity) -> None:
        super().__init__(activity.parent)
        self._viewer, self._inputs, self._activity = viewer, inputs, activity
        self._met: WeakSet[Layer] = WeakSet()  # images, and the layers that are watched
        self._painted: WeakSet[Layer] = WeakSet()
        self._unsaved: dict[tuple[str, Kept], tuple[Kept, list[Any], bool]] = {}
        self.region_edits = 0
        self._pause = pause(self, self.settle)
        for chooser in (inputs.truth, inputs.region, inputs.left_out):
            chooser.changed.connect(self._watch)
            chooser.native.activated.connect(self._picked)
        inputs.image_changed.connect(self._watch)
        self._watch()

    def kept(self) -> Kept | None:
        """That of the chosen image."""
        image, band_axis = self._inputs.image.value, self._inputs.band_axis.value
        if image is None or origin_of(image) is None:
            return None
        scene, variable = scene_of(image, band_axis), self._inputs.settings().get("variable")
        return Kept.of(scene.path, scene.stacked + scene.shape, variable) if scene.path else None

    def bring_back(self, work: Work) -> None:
        """Give the chosen image these marks and this region, with what is kept laid over them."""
        inputs, image = self._inputs, self._inputs.image.value
        self._met.add(image)
        if (kept := self.kept()) is not None:
            work = work.under(kept)
        if work.marks is not None:
            inputs.truth.value = self.add(work.marks, "truth")
        if work.region is not None and inputs.region.value is None:
            inputs.region.value = layer = self.add(np.asarray(work.region), "region")
            layer.metadata.update({FOUND: True} if work.alone else {})
            layer.contour, layer.opacity = max(max(work.region.shape) // 400, 1), 0.8

    def add(self, drawn: np.ndarray, role: str) -> Layer:
        """A layer on the chosen image, for its "truth" or its "region"."""
        image, band_axis = self._inputs.chosen()
        axes = grid_axes(image, band_axis)
        ndim = drawn.ndim if drawn.dtype == bool else drawn.shape[1]
        name = f"{image.name} {'marks' if role == 'truth' else role}"
        layer = outline_layer(drawn, name, role, image.metadata.get(PAIR))
        return add_layers(self._viewer, [layer], **placement_on(image, axes[-ndim:]))

    def settle(self) -> None:
        """Save what is waiting, and bring back the work on an image that is new here."""
        self._pause.stop()
        with self._activity.reporting():
            while self._unsaved:
                (part, _), (kept, drawings, alone) = self._unsaved.popitem()
                if part == "marks":
                    marks = drawings[0] and drawings[0].truth()
                    kept.keep(marks=marks if np.size(marks) else None)
                else:
                    region, left_out = (each and each.mask() for each in drawings)
                    region = both(region, None if left_out is None else ~left_out)
                    kept.keep(region=region if np.any(region) else None, alone=alone)
            image = self._inputs.image.value
            if image is not None and image not in self._met:
                self._met.add(image)
                if (own := self.kept()) and (own.marks is not None or own.region is not None):
                    self.bring_back(Work())
                    self._activity.status.say(f"Kept for this image: {own.describe()}.")

    def _watch(self) -> None:
        inputs = self._inputs
        for chooser in (inputs.truth, inputs.region, inputs.left_out):
            if (layer := chooser.value) is not None and layer not in self._met:
                self._met.add(layer)
                edits = ("paint", "set_data") if isinstance(layer, Labels) else ("data",)
                for name in edits:
                    getattr(layer.events, name).connect(self._edited)
                if FOUND in layer.metadata:  # it is chosen by being painted on
                    self._painted.add(layer)
                if FOUND in layer.metadata or _is_the_users(layer):
                    self._changed(layer)
        self._pause.start(0)

    def _picked(self, index: int) -> None:
        """The user has chosen another layer, or none."""
        inputs = self._inputs
        if self.sender() is not inputs.truth.native:
            self._note("region", inputs.region, inputs.left_out)
        elif inputs.truth.value is None or _is_the_users(inputs.truth.value):
            self._note("marks", inputs.truth)

    def _edited(self, event: Any) -> None:
        layer = event.source
        if event.type == "set_data":  # an undo in a Labels layer shows only as a redraw
            if layer in self._painted:
                self._changed(layer)
        elif getattr(event, "action", "") not in ("adding", "removing", "changing"):
            self._painted.add(layer)
            self._changed(layer)
            if layer is self._inputs.truth.value:
                self._inputs.truth_picked.emit()

    def _changed(self, layer: Layer) -> None:
        inputs = self._inputs
        if layer is inputs.truth.value:
            self._note("marks", inputs.truth)
        elif layer in (inputs.region.value, inputs.left_out.value):
            self._note("region", inputs.region, inputs.left_out)

    def _note(self, part: str, *choosers: Any) -> None:
        self.region_edits += part == "region"
        with self._activity.reporting():
            if (kept := self.kept()) is not None:
                region = self._inputs.region.value
                alone = region is not None and FOUND in region.metadata
                drawings = [*map(self._inputs.drawing, choosers)]
                self._unsaved[part, kept] = kept, drawings, alone
                self._pause.start(PAUSE_MS)


def _is_the_users(layer: Layer) -> bool:
    """Whether it was drawn here, and so is in no file."""
    return ROLE not in layer.metadata and not layer.source.path
