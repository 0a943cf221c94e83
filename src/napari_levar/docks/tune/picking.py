"""The mouse and the arrow keys, as the gallery and the table both take them."""

from typing import Any

from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QCursor

from napari_levar.session.review.shortlist import Shortlist

Key = Qt.Key
Modifier = Qt.KeyboardModifier


class Picking:
    """Mixed into a scroll area that shows a shortlist.

    The choice lives in the shortlist. Qt's own selections take seconds at 100,000 rows.
    """

    objects: Shortlist
    _line: int | None = None  # that the current object was last seen in

    def row_at(self, point: QPoint) -> int | None:
        raise NotImplementedError

    def line_of(self, row: int) -> int:
        return row

    def row_beyond(self, row: int, lines: int) -> int:
        """The row that lies so many lines below `row`, or above it."""
        return row + lines

    def lines_shown(self) -> int:
        raise NotImplementedError

    def fill_in(self) -> None:
        """Take in other objects, or another order."""
        raise NotImplementedError

    def follow(self: Any, objects: Shortlist) -> None:
        if hasattr(self, "objects"):
            self.objects.arranged.disconnect(self._arranged)
            self.objects.changed.disconnect(self._changed)
        self.objects = objects
        self._line = None
        objects.arranged.connect(self._arranged)
        objects.changed.connect(self._changed)
        self.setMouseTracking(True)
        self._arranged()

    def mousePressEvent(self: Any, event: Any) -> None:
        self.setFocus()
        if (row := self.row_at(event.pos())) is not None:
            span = bool(event.modifiers() & Modifier.ShiftModifier)
            toggle = bool(event.modifiers() & Modifier.ControlModifier)
            self.objects.go_to(row, span=span, toggle=toggle)

    def mouseMoveEvent(self, event: Any) -> None:
        self.objects.pointed = self.row_at(event.pos())

    def leaveEvent(self, event: Any) -> None:
        self.objects.pointed = None

    def keyPressEvent(self, event: Any) -> None:
        row = self.objects.row
        everything = len(self.objects.order)
        lines = {
            Key.Key_Up: -1,
            Key.Key_Down: 1,
            Key.Key_PageUp: -self.lines_shown(),
            Key.Key_PageDown: self.lines_shown(),
        }
        rows = {
            Key.Key_Left: -1,
            Key.Key_Right: 1,
            Key.Key_Home: -everything,
            Key.Key_End: everything,
        }
        span = bool(event.modifiers() & Modifier.ShiftModifier)
        if event.key() not in lines | rows:
            event.ignore()
        elif row is None:
            self.objects.go_to(0)
        elif event.key() in lines:
            self.objects.go_to(self.row_beyond(row, lines[event.key()]), span=span)
        else:
            self.objects.go_to(row + rows[event.key()], span=span)

    def _current_line(self) -> int | None:
        return None if (row := self.objects.row) is None else self.line_of(row)

    def _arranged(self: Any) -> None:
        """The current object keeps its place on the screen."""
        bar = self.verticalScrollBar()
        scrolled = bar.value()
        self.fill_in()
        line = self._current_line()
        bar.setValue(scrolled + (0 if None in (line, self._line) else line - self._line))
        self._line = line
        self.viewport().update()

    def _changed(self: Any) -> None:
        bar = self.verticalScrollBar()
        line = self._current_line()
        if line is not None and line != self._line:
            bar.setValue(min(max(bar.value(), line + 1 - self.lines_shown()), line))
            if self.underMouse():
                self.objects.pointed = self.row_at(self.viewport().mapFromGlobal(QCursor.pos()))
        self._line = line
        self.viewport().update()
