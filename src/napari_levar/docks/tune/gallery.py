"""The objects as a grid of small pictures. Each group starts a line, with its mean spectrum."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from qtpy.QtCore import QPoint, QPointF, QRect, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QAbstractScrollArea

from levar import Scene, Segmentation
from levar.base.progress import in_turn
from levar.colour import Picture
from levar.objects.chips import PicturesOf, chips
from levar.objects.kinds import colours
from levar.objects.spectra import mean_spectra
from napari_levar.docks.tune.object_table import MARKS
from napari_levar.docks.tune.picking import Picking
from napari_levar.layers.markers import COLOURS
from napari_levar.qt.controls import tip
from napari_levar.qt.plots import QUIET_COLOUR, THRESHOLD_COLOUR
from napari_levar.qt.worker import Runner
from napari_levar.session.review.shortlist import Shortlist

PITCH = 70  # about how far apart the chips are on the screen
GAP = 4
CHIPS_KEPT = 2000
REJECTED_OPACITY = 0.35
HEADING_COLOUR = "#20242b"

Align = Qt.AlignmentFlag
SceneOf = Callable[[int], Scene]
GetPicture = Callable[[], Picture]


class Gallery(Picking, QAbstractScrollArea):
    """Only the chips in view are read, in a worker, so the number of objects does not matter.

    Slots count the places of the grid. A slot holds a row of the list, a heading, or nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(
            tip(
                "Each object with its own contrast. Shift and Ctrl choose several. A group's "
                "heading shows its mean spectrum in orange, and a click on it chooses the group."
            )
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setMinimumHeight(PITCH + GAP)
        self.runner = Runner(self)
        self.across = 1
        self._dates = 1  # the pictures of one object, side by side
        self._pitch = PITCH
        self._slots = np.arange(0)  # of each row
        self._headings: dict[int, int] = {}  # the group in each slot that has one
        self._chips: dict[tuple[Any, ...], QImage] = {}
        self._spectra: dict[int, np.ndarray] = {}  # by group: its objects', and their surroundings'
        self._grouped_as: np.ndarray | None = None
        self._scene_of: SceneOf | None = None
        self._pictures_of: PicturesOf | None = None
        self.follow(Shortlist())

    def sizeHint(self) -> QSize:
        return self.minimumSize()  # or a short dock would scroll

    def set_image(self, scene_of: SceneOf | None, earlier: GetPicture | None = None) -> None:
        """Take the chips from the scene that `scene_of(plane)` gives, after `earlier()`'s."""
        self.runner.cancel()
        self._chips.clear()
        self._spectra.clear()
        self._scene_of = scene_of
        self._pictures_of = scene_of and lru_cache(8)(partial(_pictures, scene_of, earlier))
        self._dates = 1 if earlier is None else 2
        self._arranged()

    def chip(self, record: int) -> QImage | None:
        return self._chips.get(self._key(record))

    def cell(self, row: int) -> QRect:
        return self._rectangle(int(self._slots[row]))

    def heading(self, group: int) -> QRect:
        return self._rectangle(next(slot for slot, its in self._headings.items() if its == group))

    def row_at(self, point: QPoint) -> int | None:
        slot = self._slot_at(point)
        row = int(np.searchsorted(self._slots, slot))
        return row if row < len(self._slots) and self._slots[row] == slot else None

    def line_of(self, row: int) -> int:
        return int(self._slots[row]) // self.across

    def row_beyond(self, row: int, lines: int) -> int:
        return int(np.searchsorted(self._slots[:-1], self._slots[row] + lines * self.across))

    def lines_shown(self) -> int:
        return max(self.viewport().height() // self._pitch, 1)

    def fill_in(self) -> None:
        objects = self.objects
        width = self.viewport().width()
        self.across = max(round(width / (self._dates * PITCH)), 1)
        self._pitch = max(width // (self._dates * self.across), PITCH // 2)
        self._slots = np.arange(len(objects.order))
        self._headings = {}
        if objects.groups is not None:
            groups, sizes = np.unique(objects.groups, return_counts=True)
            taken = -(-(sizes + 1) // self.across) * self.across
            firsts = np.cumsum(taken) - taken
            self._headings = dict(zip(firsts.tolist(), groups.tolist(), strict=True))
            self._slots += np.repeat(firsts + 1 - (np.cumsum(sizes) - sizes), sizes)
            if not np.array_equal(objects.groups, self._grouped_as):  # type: ignore[arg-type]
                self.runner.cancel()
                self._spectra.clear()
            self._grouped_as = objects.groups
        lines = self._slots.max(initial=-1) // self.across + 1
        bar = self.verticalScrollBar()
        bar.setRange(0, max(int(lines) - self.lines_shown(), 0))
        bar.setPageStep(self.lines_shown())

    def resizeEvent(self, event: Any) -> None:
        self._arranged()

    def mousePressEvent(self, event: Any) -> None:
        if (group := self._headings.get(self._slot_at(event.pos()))) is None:
            super().mousePressEvent(event)
        else:
            self.setFocus()
            self.objects.go_to_group(group)

    def paintEvent(self, event: Any) -> None:
        first = self.verticalScrollBar().value() * self.across
        end = first + (self.lines_shown() + 1) * self.across
        rows = range(*np.searchsorted(self._slots, [first, end]))
        groups = [group for slot, group in self._headings.items() if first <= slot < end]
        painter = QPainter(self.viewport())
        kind_colours = colours(self.objects.kind_names)
        for row in rows:
            self._paint_object(painter, row, kind_colours)
        for group in groups:
            self._paint_heading(painter, group)
        painter.end()
        records = self.objects.order[rows].tolist()
        self._read(
            [record for record in records if self.chip(record) is None],
            [group for group in groups if group not in self._spectra],
        )

    def _paint_object(self, painter: QPainter, row: int, kind_colours: dict[str, str]) -> None:
        objects = self.objects
        record = objects.order[row]
        cell = self.cell(row)
        decision = objects.decisions[record]
        painter.fillRect(cell, QColor("black"))
        if (chip := self.chip(record)) is not None:
            painter.setOpacity(REJECTED_OPACITY if decision == "rejected" else 1)
            painter.drawImage(cell.topLeft(), chip)
            painter.setOpacity(1)
        number = f" {objects.labels(record)} {MARKS[decision]}"
        _write(painter, cell, Align.AlignBottom, number, COLOURS[decision] if decision else "white")
        if kind := objects.kinds[record]:
            _write(painter, cell, Align.AlignTop, f" {kind} ", kind_colours.get(kind, "white"))
        if objects.chosen[record] or decision == "accepted":
            painter.setPen(
                QPen(QColor(COLOURS["chosen" if objects.chosen[record] else decision]), 3)
            )
            painter.drawRect(cell)

    def _paint_heading(self, painter: QPainter, group: int) -> None:
        cell = self.heading(group)
        painter.fillRect(cell, QColor(HEADING_COLOUR))
        painter.setPen(QColor("white"))
        size = np.count_nonzero(self.objects.groups == group)
        painter.drawText(
            cell,
            Align.AlignTop | Align.AlignHCenter,
            f"{size:,} in all" if size < 1000 else f"{size:,}",
        )
        spectra = self._spectra.get(group, np.zeros((2, 0)))
        if np.isfinite(spectra).any():
            plot = cell.adjusted(GAP, painter.fontMetrics().height() + GAP, -GAP, -GAP)
            if spectra.shape[1] == 1:  # one band is drawn as a level
                spectra = spectra.repeat(2, axis=1)
            low = np.nanmin(spectra)
            shares = (spectra - low) / (np.nanmax(spectra) - low or 1)
            across = np.linspace(plot.left(), plot.right(), spectra.shape[1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for share, colour in zip(shares[::-1], (QUIET_COLOUR, THRESHOLD_COLOUR), strict=True):
                points = np.c_[across, plot.bottom() - share * plot.height()][np.isfinite(share)]
                painter.setPen(QPen(QColor(colour), 1.5))
                painter.drawPolyline(QPolygonF([QPointF(*point) for point in points.tolist()]))

    def _slot_at(self, point: QPoint) -> int:
        """-1 beside the grid."""
        place = point.x() // (self._dates * self._pitch)
        line = point.y() // self._pitch + self.verticalScrollBar().value()
        return line * self.across + place if 0 <= place < self.across else -1

    def _rectangle(self, slot: int) -> QRect:
        line, place = divmod(slot, self.across)
        top = (line - self.verticalScrollBar().value()) * self._pitch
        left = place * self._dates * self._pitch
        side = self._pitch - GAP
        return QRect(left + GAP // 2, top + GAP // 2, self._dates * side, side)

    def _key(self, record: int) -> tuple[Any, ...]:
        """What stays the same from count to count, as long as the object does."""
        return *self.objects.centres([record])[0], self.objects.columns["area"][record], self._pitch

    def _read(self, records: list[int], groups: list[int]) -> None:
        objects = self.objects
        found = objects.found
        if not found or self._scene_of is None or self._pictures_of is None or self.runner.busy:
            return
        if records:
            keys = [self._key(record) for record in records]
            labels = objects.labels(records).tolist()
            job = partial(chips, self._pictures_of, found, labels, self._pitch - GAP)
            self.runner.start(job, partial(self._keep_chips, keys), self._give_up)
        elif groups:
            members = {group: objects.labels(objects.groups == group) for group in groups}
            spectra = partial(_group_spectra, self._scene_of, found, members)
            self.runner.start(spectra, self._keep_spectra, self._give_up)

    def _keep_chips(self, keys: list[tuple[Any, ...]], made: list[np.ndarray]) -> None:
        for key, chip in zip(keys, made, strict=True):
            height, width, _ = chip.shape
            form = QImage.Format.Format_RGB888
            self._chips[key] = QImage(chip.tobytes(), width, height, 3 * width, form).copy()
        for key in list(self._chips)[:-CHIPS_KEPT]:
            del self._chips[key]
        self.viewport().update()

    def _keep_spectra(self, spectra: dict[int, np.ndarray]) -> None:
        self._spectra |= spectra
        self.viewport().update()

    def _give_up(self, message: str) -> None:
        self._pictures_of = None  # or every redraw would try again


def _pictures(scene_of: SceneOf, earlier: GetPicture | None, plane: int) -> list[Picture]:
    later = Picture.of(scene_of(plane))
    return [later] if earlier is None else [earlier(), later]


def _write(painter: QPainter, cell: QRect, edge: Any, text: str, colour: str) -> None:
    """One line of text on a dark strip, along an `edge` of the cell."""
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, cell.width())
    strip = painter.boundingRect(cell, edge, text)
    painter.fillRect(strip, QColor(0, 0, 0, 150))
    painter.setPen(QColor(colour))
    painter.drawText(strip, edge, text)


def _group_spectra(
    scene_of: SceneOf, found: Segmentation, members: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    scene = scene_of(0)  # a stack has no groups
    return {
        group: np.array(mean_spectra(scene, found, labels)[1:])
        for group, labels in in_turn(members.items())
    }
