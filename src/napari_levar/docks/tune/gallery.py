"""The objects as a grid of small pictures."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from qtpy.QtCore import QPoint, QRect, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QAbstractScrollArea

from levar import Scene, Segmentation
from levar.base.progress import in_turn
from levar.colour import Picture
from napari_levar.docks.tune.object_table import MARKS
from napari_levar.docks.tune.picking import Picking
from napari_levar.layers.markers import COLOURS
from napari_levar.layers.mask import outline
from napari_levar.qt.controls import tip
from napari_levar.qt.worker import Runner
from napari_levar.session.review.shortlist import Shortlist

PITCH, GAP = 70, 4  # about how far apart the chips are on the screen, and the space between
LEAST_PIXELS = 15  # of the image across a chip
CHIPS_KEPT = 2000
Plane = tuple[int, ...]


class Gallery(Picking, QAbstractScrollArea):
    """Only the chips in view are read, in a worker, so the number of objects does not matter."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(tip("Each object with its own contrast. Shift and Ctrl choose several."))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setMinimumHeight(PITCH + GAP)
        self.runner, self._pitch = Runner(self), PITCH
        self._chips: dict[tuple[Any, ...], QImage] = {}
        self._picture_of: Callable[[Plane], Picture] | None = None
        self.follow(Shortlist())

    def sizeHint(self) -> QSize:
        return QSize(PITCH, 2 * PITCH + GAP)

    def set_image(self, scene_of: Callable[[Plane], Scene] | None) -> None:
        """Take the chips from the scene that `scene_of(plane)` gives."""
        self.runner.cancel()
        self._chips.clear()
        self._picture_of = scene_of and lru_cache(8)(lambda plane: Picture.of(scene_of(plane)))
        self.viewport().update()

    def chip(self, record: int) -> QImage | None:
        return self._chips.get(self._key(record))

    def cell(self, row: int) -> QRect:
        line, place = divmod(row, self.across)
        top = (line - self.verticalScrollBar().value()) * self._pitch
        side = self._pitch - GAP
        return QRect(place * self._pitch + GAP // 2, top + GAP // 2, side, side)

    def row_at(self, point: QPoint) -> int | None:
        line, place = point.y() // self._pitch, point.x() // self._pitch
        row = (line + self.verticalScrollBar().value()) * self.across + place
        return row if place < self.across and 0 <= row < len(self.objects.order) else None

    def lines_shown(self) -> int:
        return max(self.viewport().height() // self._pitch, 1)

    def fill_in(self) -> None:
        width, bar = self.viewport().width(), self.verticalScrollBar()
        self.across = max(round(width / PITCH), 1)
        self._pitch = max(width // self.across, PITCH // 2)
        bar.setRange(0, max(-(-len(self.objects.order) // self.across) - self.lines_shown(), 0))
        bar.setPageStep(self.lines_shown())

    def resizeEvent(self, event: Any) -> None:
        self._arranged()

    def paintEvent(self, event: Any) -> None:
        objects, painter = self.objects, QPainter(self.viewport())
        first = self.verticalScrollBar().value() * self.across
        shown = objects.order[first : first + (self.lines_shown() + 1) * self.across].tolist()
        for row, record in enumerate(shown, first):
            cell, decision = self.cell(row), objects.decisions[record]
            painter.fillRect(cell, QColor("black"))
            if (chip := self.chip(record)) is not None:
                painter.setOpacity(0.35 if decision == "rejected" else 1)
                painter.drawImage(cell.center() - chip.rect().center(), chip)
                painter.setOpacity(1)
            text = f" {record + 1} {MARKS[decision]}"
            label = painter.boundingRect(cell, Qt.AlignmentFlag.AlignBottom, text)
            painter.fillRect(label, QColor(0, 0, 0, 150))
            painter.setPen(QColor(COLOURS[decision] if decision else "white"))
            painter.drawText(label, Qt.AlignmentFlag.AlignBottom, text)
            if objects.chosen[record] or decision == "accepted":
                colour = COLOURS["chosen" if objects.chosen[record] else decision]
                painter.setPen(QPen(QColor(colour), 3))
                painter.drawRect(cell)
        painter.end()
        self._read([record for record in shown if self.chip(record) is None])

    def _key(self, record: int) -> tuple[Any, ...]:
        """What stays the same from count to count, as long as the object does."""
        return *self.objects.centres([record])[0], self.objects.columns["area"][record], self._pitch

    def _read(self, records: list[int]) -> None:
        found = self.objects.found
        if records and found and self._picture_of is not None and not self.runner.busy:
            keys = [self._key(record) for record in records]
            job = partial(_chips, self._picture_of, found, records, self._pitch - GAP)
            self.runner.start(job, partial(self._keep, keys), self._give_up)

    def _keep(self, keys: list[tuple[Any, ...]], chips: list[np.ndarray]) -> None:
        for key, chip in zip(keys, chips, strict=True):
            height, width, _ = chip.shape
            form = QImage.Format.Format_RGB888
            self._chips[key] = QImage(chip.tobytes(), width, height, 3 * width, form).copy()
        for key in list(self._chips)[:-CHIPS_KEPT]:
            del self._chips[key]
        self.viewport().update()

    def _give_up(self, message: str) -> None:
        self._picture_of = None  # or every redraw would try again


def _chips(
    picture_of: Callable[[Plane], Picture], found: Segmentation, records: list[int], pixels: int
) -> list[np.ndarray]:
    """Each object amid its surroundings, enlarged to so many `pixels`, and outlined."""
    chips, shape = [], found.score.shape
    for record in in_turn(records):
        runs = found.runs_of(record + 1)
        box = runs.bounds(0, shape)
        side = max(LEAST_PIXELS, 3 * max(box.shape) // 2 + 6)
        rows, columns = _around(box.rows, side, shape[-2]), _around(box.columns, side, shape[-1])
        window, step = box._replace(rows=rows, columns=columns), math.ceil(side / (2 * pixels))
        picture = picture_of(tuple(map(int, np.unravel_index(box.plane, shape[:-2]))))
        colours = picture.chip(
            np.s_[rows.start : rows.stop : step, columns.start : columns.stop : step]
        )
        sizes = [max(pixels * size // max(window.shape), 1) for size in window.shape]
        down, across = (
            np.arange(n) * size // n for n, size in zip(sizes, window.shape, strict=True)
        )
        chip = colours[np.ix_(down // step, across // step)]
        edge = outline(runs.mask(window)[np.ix_(down, across)], tuple(slice(0, n) for n in sizes))
        chip[edge == 1] = QColor(COLOURS[""]).getRgb()[:3]
        chips.append(chip)
    return chips


def _around(span: slice, side: int, size: int) -> slice:
    start = min(max((span.start + span.stop - side) // 2, 0), max(size - side, 0))
    return slice(start, min(start + side, size))
