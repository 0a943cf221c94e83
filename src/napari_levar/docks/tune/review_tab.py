"""The Review tab: from the candidates to the true list."""

from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QAction, QSplitter

from levar import Review
from napari_levar.docks.follower import Follower
from napari_levar.docks.tune.canvas_mouse import CanvasMouse
from napari_levar.docks.tune.gallery import Gallery
from napari_levar.docks.tune.object_table import ObjectTable
from napari_levar.docks.tune.spectrum import SpectrumPlot
from napari_levar.layers import geometry, markers
from napari_levar.layers.scenes import is_source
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
from napari_levar.qt.window import camera_of
from napari_levar.session import readout, steps
from napari_levar.session.session import Session


class ReviewTab(Follower):
    """While it is in view, its keys and the clicks on the canvas work on any layer."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._viewer = viewer = session.viewer
        self.objects = self.result.shortlist
        self._in_view = False
        self._image: tuple[Any, ...] = ()
        self._spectrum_of: tuple[Any, ...] = ()
        self.tally = Note(tooltip=tip("How far the review has come."))
        self.tally.native.setWordWrap(False)  # a second line would move all that is under it
        self.note = Note()
        self.gallery = Gallery()
        self.table = ObjectTable(self._area_unit)
        self.spectrum = SpectrumPlot(viewer)
        self._make_controls()
        self._views = QSplitter(Qt.Orientation.Vertical)
        for view, share in ((self.gallery, 3), (self.table, 2), (self.spectrum, 2)):
            self._views.addWidget(view)
            self._views.setStretchFactor(self._views.count() - 1, share)
        layout = vertical(self, margin=4)
        for line in (self.tally, self._deciding, self._in_bulk, self._revising, self._source_row):
            layout.addWidget(line.native)
        layout.addWidget(self._views, 1)
        layout.addWidget(self.note.native)

        self.mouse = CanvasMouse(viewer, self)
        self.mouse.moved.connect(self._point_at)
        self.mouse.clicked.connect(self._click)
        self.mouse.boxed.connect(self._choose_within)
        self._keys = [
            self._key("A", self.accept.native.click),
            self._key("R", self.reject.native.click),
            self._key("U", self.unmark.native.click),
            self._key("M", self.missed.native.click),
            self._key("K", self.spectrum.pin),
            self._key("Ctrl+Z", self._undo),
            self._key("Ctrl+Shift+Z", self._redo),
        ]
        self.teach.changed.connect(self._switch_teaching)
        self.source.changed.connect(self._apply_source)
        session.switched.connect(self._switch_list)
        self._follow_list()
        self.refresh()

    def _make_controls(self) -> None:
        self.accept = button("Accept (A)", "Keep this object at any threshold.", self._accept)
        self.reject = button("Reject (R)", "Take it out of the mask and the count.", self._reject)
        self.unmark = button("Unmark (U)", "Take back the decision on it.", self._unmark)
        self.above = button(
            "Accept all above",
            "Accept the undecided objects from the top of the list down to this one.",
            self._accept_above,
        )
        self.rest = button("Reject the rest", "Reject all that is undecided.", self._reject_rest)
        self.missed = button(
            "Missed (M)",
            "While this is pressed, a click on the image accepts a target that was missed, and "
            "teaching then finds more like it.",
            self._free_the_mouse,
        )
        self.missed.native.setCheckable(True)
        self.teach = CheckBox(
            text="Teach",
            tooltip=tip(
                "After each decision, what resembles the accepted objects rises, and what "
                "resembles the rejected ones sinks."
            ),
        )
        self.undo = button("Undo", "Undo the last decision or brush stroke (Ctrl+Z).", self._undo)
        self.forget = button(
            "Clear", "Forget every decision and all painting. Undo restores them.", self._forget
        )
        self.as_layers = button(
            "As layers",
            "Add the objects as numbered Labels, and as Points with the table as their features, "
            "for other plugins.",
            self._add_layers,
        )
        self.source = LayerChooser(
            self._viewer,
            is_source,
            first=[("None", None)],
            label="Image",
            tooltip=tip("The image or cube that this score was made from."),
        )
        self._deciding = row(self.accept, self.reject, self.unmark)
        self._in_bulk = row(self.above, self.rest, self.missed)
        self._revising = row(self.teach, self.undo, self.forget, self.as_layers)
        self._source_row = column(self.source)

    def _switch_list(self) -> None:
        self.objects.changed.disconnect(self._show_choice)
        self.objects.picked.disconnect(self._go_to_current)
        self.missed.native.setChecked(False)  # or a click to choose would add to the next image
        self._follow_list()

    def _follow_list(self) -> None:
        self.objects = self.result.shortlist
        self.objects.changed.connect(self._show_choice)
        self.objects.picked.connect(self._go_to_current)
        for view in (self.gallery, self.table):
            view.follow(self.objects)

    def refresh(self) -> None:
        result = self.result
        own = result.run
        image = (own.scene, own.detection) if own else ()
        if list(map(id, image)) != list(map(id, self._image)):
            self._image, self._spectrum_of = image, ()
            self.gallery.set_image(partial(steps.image_behind, own) if own else None)
            self.spectrum.hide_pixel()
        if self.session.current.is_outdated:
            self.note.complain(result.error or readout.OUTDATED)
        else:
            self.note.say(result.error or result.note)
        self.note.native.setVisible(bool(self.note.value))
        self._in_bulk.enabled = self._revising.enabled = bool(own)
        self._source_row.visible = bool(own and own.foreign)
        self.teach.enabled = result.teaching.possible
        set_quietly(self.teach, result.teaching.possible and result.teaching.on)
        if self._in_view and not result.counting:
            result.teaching.get_ready()
            if self.objects.current is None:  # so that the first key has an object
                self.objects.choose(self.objects.undecided()[:1], walking=True)
        set_quietly(self.source, result.source_layer)
        self._show_choice()

    def showEvent(self, event: Any) -> None:
        self.set_in_view(True)

    def hideEvent(self, event: Any) -> None:
        self.set_in_view(False)

    def enterEvent(self, event: Any) -> None:
        self.spectrum.hide_pixel()

    def set_in_view(self, in_view: bool) -> None:
        """Take or leave the keys and the canvas. Qt does not hide a dock that is behind another."""
        self._in_view = in_view and self.isVisible()
        self.mouse.listen(self._in_view)
        window = self.window()
        for key in self._keys:
            key.setEnabled(self._in_view)
            (window.parentWidget() or window).addAction(key)  # a floating dock has a parent
        if self._in_view:
            self.gallery.setFocus()
            self.refresh()

    def _key(self, keys: str, action: Any) -> QAction:
        key = QAction(self)
        key.setShortcut(QKeySequence(keys))
        key.setEnabled(False)
        key.triggered.connect(lambda: action())
        return key

    def _area_unit(self) -> str:
        return geometry.area_unit(self.result.score_layer) if self.result.score_layer else ""

    def _show_choice(self) -> None:
        objects = self.objects
        self.tally.say(readout.progress(self.result))
        self._deciding.enabled = bool(objects.chosen.any())
        self.above.enabled = objects.current is not None
        shown = (objects.found, objects.current)
        if self._spectrum_of != shown:
            self._spectrum_of = shown
            own = self.result.run
            if own and own.scene and objects.found and objects.current is not None:
                plane = tuple(objects.centres([objects.current])[0, :-2].astype(int))
                get_scene = partial(steps.spectra_behind, own, plane)
                self.spectrum.show_object(get_scene, objects.found, objects.current + 1)
            else:
                self.spectrum.hide_object()

    def _go_to_current(self) -> None:
        if (record := self.objects.current) is not None:
            centre, area = self.objects.centres([record])[0], self.objects.columns["area"][record]
            geometry.centre_view(self._viewer, self.result.score_layer, centre, area)

    def _pixel_at(self, position: Any) -> tuple[int, ...] | None:
        if self.objects.found is None:
            return None
        return geometry.pixel_at(self.result.score_layer, position, self.result.shape)

    def _point_at(self, position: Any) -> None:
        own = self.result.run
        if own and own.scene and (pixel := self._pixel_at(position)):
            self.spectrum.show_pixel(partial(steps.spectra_behind, own, pixel[:-2]), pixel)
        else:
            self.spectrum.hide_pixel()

    def _click(self, position: Any, adding: bool) -> None:
        pixel, missed = self._pixel_at(position), self.missed.native.isChecked()
        if pixel is None:
            if missed:
                self.result.say("Nothing was added: that is outside the image.")
            return
        if missed:
            self.result.accept_pixel(pixel)
            return
        objects, record = self.objects, self.objects.record_at(pixel)
        if record is None:  # zoomed out, an object is smaller than the ring that is aimed at
            reach = markers.LEAST_SIZE / camera_of(self._viewer).zoom
            record = objects.nearest(pixel, reach / geometry.pixel_side(self.result.score_layer))
        if record is not None:
            others = np.flatnonzero(objects.chosen) if adding else np.arange(0)
            objects.choose(np.setxor1d(others, [record]))

    def _free_the_mouse(self) -> None:
        """With a brush or a marks layer in hand, the click would be theirs."""
        if self.missed.native.isChecked() and (layer := self.mouse.tool_in_use()) is not None:
            layer.mode = "pan_zoom"

    def _choose_within(self, first: Any, second: Any) -> None:
        if self.objects.found is not None:
            centres = self.objects.centres()
            self.objects.choose(geometry.within(self.result.score_layer, centres, first, second))

    def _decide(self, decision: str) -> None:
        self.result.decide(np.flatnonzero(self.objects.chosen) + 1, decision)
        if decision:
            self.objects.go_on()

    def _accept(self) -> None:
        self._decide("accepted")

    def _reject(self) -> None:
        self._decide("rejected")

    def _unmark(self) -> None:
        self._decide("")

    def _accept_above(self) -> None:
        self.result.accept_above()

    def _reject_rest(self) -> None:
        self.result.reject_rest()

    def _editor(self) -> Any:
        """Undo belongs to a truth or a region while the user draws in it."""
        layer = self.mouse.tool_in_use()
        return layer if hasattr(layer, "undo") else self.result

    def _undo(self) -> None:
        self._editor().undo()

    def _redo(self) -> None:
        self._editor().redo()

    def _forget(self) -> None:
        decisions = readout.plural(self.result.review.decisions, "decision")
        self.result.set_review(Review())
        self.result.say(f"Cleared {decisions}. Undo brings them back.")

    def _switch_teaching(self, on: bool) -> None:
        self.result.set_teaching(on)

    def _add_layers(self) -> None:
        self.session.current.result_layers.add_copies()

    def _apply_source(self) -> None:
        try:
            self.result.set_source(self.source.value)
        except (ValueError, TypeError) as error:
            set_quietly(self.source, self.result.source_layer)
            self.spectrum.caption.complain(str(error))
