"""The Review tab: going through the objects one by one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeyEvent, QKeySequence

from levar import Review
from napari_levar.docks.tune.follower import Follower
from napari_levar.docks.tune.object_table import ObjectTable
from napari_levar.docks.tune.spectrum import SpectrumPlot
from napari_levar.layers import geometry, pointer
from napari_levar.layers.scenes import is_source, scene_in_stack
from napari_levar.qt.controls import (
    LayerChooser,
    Note,
    button,
    column,
    row,
    set_quietly,
    tip,
    vertical,
)


class ReviewTab(Follower):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self._mask_layer: Any = None
        self.tally = Note(tooltip=tip("How far the review has come."))
        self.table = ObjectTable()
        self.accept = button(
            "Accept (A)", "Keep this object at any threshold, and go to the next.", self._accept
        )
        self.reject = button(
            "Reject (R)",
            "Take this object out of the mask and the count, and go to the next.",
            self._reject,
        )
        self.unmark = button("Unmark (U)", "Take back the decision on this object.", self._unmark)
        self.undo = button("Undo", "Undo the last decision or brush stroke.", self._undo)
        self.forget = button(
            "Clear all", "Forget every decision and all painting. Undo restores them.", self._forget
        )
        self.source = LayerChooser(
            viewer,
            is_source,
            first=[("None", None)],
            label="Spectra from",
            tooltip=tip("The image or cube that this score was made from."),
        )
        self.spectrum = SpectrumPlot(viewer)
        self._deciding = row(self.accept, self.reject, self.unmark)
        self._revising = row(self.undo, self.forget)
        self._source_row = column(self.source)
        layout = vertical(self, margin=4)
        layout.addWidget(self.tally.native)
        layout.addWidget(self.table, 3)
        for line in (self._deciding, self._revising, self._source_row):
            layout.addWidget(line.native)
        layout.addWidget(self.spectrum, 2)
        self.table.picked.connect(self._go_to_chosen)
        self.source.changed.connect(self._apply_source)

    def attach(self, tuning: Any) -> None:
        self.table.forget_choice()
        super().attach(tuning)

    def refresh(self) -> None:
        tuning = self.tuning
        scored, found = tuning and tuning.scored, tuning and tuning.found
        if found is None or found is not self.table.found:
            unit = geometry.area_unit(tuning.score_layer) if tuning and found else ""
            self.table.show_objects(found, unit)
            self.tally.say(self.table.tally())
            self._show_chosen()
        self._revising.enabled = bool(scored)
        self._source_row.visible = bool(tuning and scored and tuning.wants_source)
        set_quietly(self.source, tuning and tuning.source_layer)
        self._listen_to(tuning and tuning.mask_layer)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self._keys().get(QKeySequence(event.key()).toString())
        if action is None or event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier:
            super().keyPressEvent(event)
        else:
            action()

    def _keys(self) -> dict[str, Any]:
        return {"A": self._accept, "R": self._reject, "U": self._unmark}

    def _listen_to(self, mask_layer: Any) -> None:
        """Take the keys and clicks on the canvas too, while the mask is the selected layer."""
        if mask_layer is self._mask_layer:
            return
        if self._mask_layer is not None:
            self._mask_layer.mouse_drag_callbacks.remove(self._click)
            for key in self._keys():
                self._mask_layer.bind_key(key, None, overwrite=True)
        self._mask_layer = mask_layer
        if mask_layer is not None:
            mask_layer.mouse_drag_callbacks.append(self._click)
            for key, action in self._keys().items():
                mask_layer.bind_key(key, lambda layer, action=action: action(), overwrite=True)

    def _click(self, layer: Any, event: Any) -> Iterator[None]:
        pressed = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        found = self.table.found
        is_click = layer.mode == "pan_zoom" and np.abs(event.pos - pressed).max() < 3
        if is_click and found and self.isVisible():
            pixel = np.round(layer.world_to_data(event.position)).astype(int)
            inside = all((pixel >= 0) & (pixel < found.labels.shape))
            if inside and (label := int(found.labels[tuple(pixel)])):
                self.table.choose(label - 1)

    def _go_to_chosen(self) -> None:
        if self.tuning is not None and (place := self.table.place()) is not None:
            geometry.centre_view(self._viewer, self.tuning.score_layer, *place)
        self._show_chosen()

    def _show_chosen(self) -> None:
        tuning, found, place = self.tuning, self.table.found, self.table.place()
        self._deciding.enabled = place is not None
        if tuning is None or tuning.scored is None or found is None or place is None:
            pointer.stop_pointing(self._viewer)
            self.spectrum.clear("Click an object to see it and its spectrum.")
            return
        pointer.point_at(self._viewer, tuning.score_layer, *place)
        scene, source = tuning.scored.scene, tuning.source_layer
        if scene is None and source is None:
            self.spectrum.clear("For spectra, choose the image that was scored.")
            return
        plane, band_axis = tuple(int(index) for index in place[0][:-2]), tuning.band_axis
        self.spectrum.show_object(
            lambda: scene or scene_in_stack(source, band_axis, plane), found, self.table.label
        )

    def _decide(self, decision: str) -> None:
        if self.tuning is not None and self.table.chosen is not None:
            label = self.table.label
            self.table.mark(decision)
            self.tally.say(self.table.tally())
            self.tuning.decide(label, decision)
            if decision:
                self.table.choose_next()
            self.table.setFocus()

    def _accept(self) -> None:
        self._decide("accepted")

    def _reject(self) -> None:
        self._decide("rejected")

    def _unmark(self) -> None:
        self._decide("")

    def _undo(self) -> None:
        if self.tuning is not None:
            self.tuning.reviewing.undo()

    def _forget(self) -> None:
        if self.tuning is not None:
            self.tuning.reviewing.replace(Review())

    def _apply_source(self) -> None:
        if self.tuning is None or self.tuning.scored is None:
            return
        try:
            self.tuning.set_source(self.source.value)
        except (ValueError, TypeError) as error:
            set_quietly(self.source, self.tuning.source_layer)
            self.spectrum.clear(str(error))
        else:
            self._show_chosen()
