"""The Review tab: from the candidates to the true list."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QAction, QSplitter

from levar import Review
from levar.objects.kinds import as_kind
from napari_levar.docks.follower import Follower
from napari_levar.docks.lesson_box import LessonBox
from napari_levar.docks.tune.canvas_mouse import CanvasMouse
from napari_levar.docks.tune.gallery import Gallery
from napari_levar.docks.tune.kind_buttons import KindButtons
from napari_levar.docks.tune.object_table import ObjectTable
from napari_levar.docks.tune.spectrum import SpectrumPlot
from napari_levar.layers import geometry, markers
from napari_levar.layers.scenes import is_source
from napari_levar.qt import dialogs
from napari_levar.qt.controls import (
    LayerChooser,
    Note,
    button,
    column,
    row,
    set_quietly,
    vertical,
)
from napari_levar.qt.window import camera_of
from napari_levar.session import readout, steps
from napari_levar.session.image import PHOTOGRAPH
from napari_levar.session.review import dates
from napari_levar.session.review.shortlist import KIND_KEYS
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
        self.tally = Note(hint="How far the review has come.")
        self.tally.native.setWordWrap(False)  # a second line would move all that is under it
        self.gallery = Gallery()
        self.table = ObjectTable(self._area_unit)
        self.spectrum = SpectrumPlot(session)
        self.kinds = KindButtons()
        self.lesson = LessonBox(session, self)
        self._make_controls()
        self._views = QSplitter(Qt.Orientation.Vertical)
        for view in (self.gallery, self.table, self.spectrum):
            self._views.addWidget(view)
        self._views.setSizes([400, 200, 400])  # taken as shares of the room
        buttons = (self._deciding, self._in_bulk, self._learning, self._revising, self.kinds)
        parts = (self.tally, *buttons, self.lesson, self._source_row, self._views)
        vertical(self, *parts, growing=self._views, margin=2)

        self.mouse = CanvasMouse(viewer, self)
        self.mouse.moved.connect(self._point_at)
        self.mouse.clicked.connect(self._click)
        self.mouse.boxed.connect(self._choose_within)
        self._keys = [
            self._key("A", self.accept.native.click),
            self._key("R", self.reject.native.click),
            self._key("U", self.unmark.native.click),
            self._key("M", self.missed.native.click),
            self._key("G", self.group.native.click),
            self._key("F", self.flip.native.click),
            self._key("0", partial(self._decide, None, kind="")),
            *(self._key(str(n + 1), partial(self._accept_as, n)) for n in range(KIND_KEYS)),
            self._key("K", self.spectrum.pin),
            self._key("Ctrl+Z", lambda: self._editor().undo()),
            self._key("Ctrl+Shift+Z", lambda: self._editor().redo()),
        ]
        self.kinds.pressed.connect(self._accept_as)
        self.kinds.renaming.connect(self._rename_kind)
        self.source.changed.connect(self._apply_source)
        session.switched.connect(self._switch_list)
        self._follow_list()
        self.refresh()

    def _make_controls(self) -> None:
        accept = partial(self._decide, "accepted")
        reject = partial(self._decide, "rejected")
        unmark = partial(self._decide, "")
        self.accept = button("Accept (A)", "Keep this object at any threshold.", accept)
        self.reject = button("Reject (R)", "Take it out of the mask and the count.", reject)
        self.unmark = button("Unmark (U)", "Take back the decision on it.", unmark)
        self.above = button(
            "Accept all above",
            "Accept the undecided objects from the top of the list down to this one.",
            lambda: self.result.accept_above(),
        )
        self.rest = button(
            "Reject the rest", "Reject all that is undecided.", lambda: self.result.reject_rest()
        )
        self.missed = button(
            "Missed (M)",
            "While this is pressed, a click on the image accepts a target that was missed.",
            self._free_the_mouse,
        )
        self.missed.native.setCheckable(True)
        self.group = button(
            "Group (G)",
            "List the objects in groups of lookalikes. A click on a group's heading chooses it, to "
            "be accepted, rejected or named at once.",
            lambda: self.result.set_grouped(not self.result.learning.is_grouping),
        )
        self.group.native.setCheckable(True)
        self.more = button(
            "Find more like these",
            "Add the objects below the threshold that are like those you accepted, and unlike "
            "those you rejected. Undo takes them away again.",
            lambda: self.result.find_more(),
        )
        self.flip = button(
            "Flip (F)",
            "Show the other of the two dates on the canvas, aligned.",
            lambda: dates.flip(self.session.current),
        )
        self.teach = button(
            "Teach",
            "Make a lesson of your decisions, for the runs and the images that follow. This list "
            "stays as it is.",
            lambda: self.result.make_lesson(),
        )
        self.undo = button(
            "Undo",
            "Undo the last decision or brush stroke (Ctrl+Z).",
            lambda: self._editor().undo(),
        )
        self.forget = button(
            "Clear", "Forget every decision and all painting. Undo restores them.", self._forget
        )
        self.as_layers = button(
            "As layers",
            "Add the objects as numbered Labels, and as Points with the table as their features, "
            "for other plugins.",
            lambda: self.session.current.result_layers.add_copies(),
        )
        self.source = LayerChooser(
            self._viewer,
            is_source,
            "The image or cube that this score was made from.",
            label="Image",
        )
        self.source.none = "Choose the image behind the score"
        self.source.refresh()
        self._deciding = row(self.accept, self.reject, self.unmark)
        self._in_bulk = row(self.above, self.rest, self.missed)
        self._learning = row(self.group, self.more, self.flip)
        self._revising = row(self.undo, self.forget, self.teach, self.as_layers)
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
            self._image = image
            self._spectrum_of = ()
            earlier = (
                partial(dates.earlier_picture, own) if own and dates.has_earlier(own) else None
            )
            self.gallery.set_image(partial(steps.image_behind, own) if own else None, earlier)
            self.spectrum.hide_pixel()
            self.spectrum.setHidden(self.session.current.kind == PHOTOGRAPH)
        self._in_bulk.enabled = self._revising.enabled = bool(own)
        self._source_row.visible = bool(own and own.foreign)
        self.flip.visible = dates.has_earlier(own)
        self._learning.enabled = result.learning.possible
        self.teach.enabled = result.learning.possible and not result.is_foreign
        self.group.native.setChecked(result.learning.is_grouping)
        if self._in_view and not result.counting:
            result.learning.get_ready()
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
        self.kinds.show_kinds(objects)
        self.kinds.setEnabled(objects.found is not None)
        shown = (objects.found, objects.current, objects.chosen.tobytes())
        if self._spectrum_of != shown:
            self._spectrum_of = shown
            own = None if self.spectrum.isHidden() else self.result.run
            if own and own.scene and objects.found and objects.current is not None:
                plane = tuple(objects.centres([objects.current])[0, :-2].astype(int))
                get_scene = partial(steps.spectra_behind, own.scene, plane)
                several = not plane and objects.chosen.any()
                labels = objects.labels(objects.chosen if several else [objects.current])
                self.spectrum.show_objects(get_scene, objects.found, labels)
            else:
                self.spectrum.hide_object()

    def _go_to_current(self) -> None:
        if (record := self.objects.current) is not None:
            centre = self.objects.centres([record])[0]
            area = self.objects.columns["area"][record]
            geometry.centre_view(self._viewer, self.result.score_layer, centre, area)

    def _pixel_at(self, position: Any) -> tuple[int, ...] | None:
        if self.objects.found is None:
            return None
        return geometry.pixel_at(self.result.score_layer, position, self.result.shape)

    def _point_at(self, position: Any) -> None:
        own = None if self.spectrum.isHidden() else self.result.run
        if own and own.scene and (pixel := self._pixel_at(position)):
            self.spectrum.show_pixel(partial(steps.spectra_behind, own.scene, pixel[:-2]), pixel)
        else:
            self.spectrum.hide_pixel()

    def _click(self, position: Any, adding: bool) -> None:
        pixel = self._pixel_at(position)
        missed = self.missed.native.isChecked()
        if pixel is None:
            if missed:
                self.result.say("Nothing was added: that is outside the image.")
            return
        if missed:
            self.result.accept_pixel(pixel)
            return
        objects = self.objects
        record = self.objects.record_at(pixel)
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

    def _decide(self, decision: str | None, *, kind: str | None = None) -> None:
        self.result.decide(self.objects.labels(self.objects.chosen), decision, kind=kind)
        if decision:
            self.objects.go_on()

    def _accept_as(self, place: int) -> None:
        """Accept the chosen objects as the kind at this place of the keys, or as a new one."""
        names = self.objects.kind_names[:KIND_KEYS]
        if not self.objects.chosen.any():
            self.result.say("Choose an object first.")
        elif place < len(names):
            self._decide("accepted", kind=names[place])
        elif kind := self._ask_kind("What are the chosen objects?", ""):
            self._decide("accepted", kind=kind)

    def _rename_kind(self, place: int) -> None:
        objects = self.objects
        old = objects.kind_names[place]
        if new := self._ask_kind(f"The new name of {old}:", old):
            renamed = (new if name == old else name for name in objects.kind_names)
            objects.kind_names = list(dict.fromkeys(renamed))
            self.result.decide(objects.labels(objects.kinds == old), None, kind=new)
            self._show_choice()

    def _ask_kind(self, question: str, text: str) -> str:
        """The name that the user types, or "" if there is none."""
        try:
            return as_kind(dialogs.type_in(self, "Kind", question, text) or "")
        except ValueError as error:
            self.result.say(str(error))
            return ""

    def _editor(self) -> Any:
        """Undo belongs to a truth or a region while the user draws in it."""
        layer = self.mouse.tool_in_use()
        return layer if hasattr(layer, "undo") else self.result

    def _forget(self) -> None:
        decisions = readout.plural(self.result.review.decisions, "decision")
        self.result.set_review(Review())
        self.result.say(f"Cleared {decisions}. Undo brings them back.")

    def _apply_source(self) -> None:
        try:
            self.result.set_source(self.source.value)
        except (ValueError, TypeError) as error:
            set_quietly(self.source, self.result.source_layer)
            self.result.say(str(error))
