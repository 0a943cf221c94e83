"""The mouse and the arrow keys, as the gallery and the table both take them."""

from typing import Any

from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QCursor

from napari_levar.session.review.shortlist import Shortlist

Key, Modifier = Qt.Key, Qt.KeyboardModifier


class Picking:
    """Mixed into a scroll area that shows a shortlist, `across` objects to a line.

    The choice lives in the shortlist. Qt's own selections take seconds at 100,000 rows.
    """

    objects: Shortlist
    across = 1
    _line: int | None = None  # that the current object was last seen in

    def row_at(self, point: QPoint) -> int | None:
        raise NotImplementedError

    def lines_shown(self) -> int:
        raise NotImplementedError

    def fill_in(self) -> None:
        """Take in other objects, or another order."""
        raise NotImplementedError

    def follow(self: Any, objects: Shortlist) -> None:
        if hasattr(self, "objects"):
            self.objects.arranged.disconnect(self._arranged)
            self.objects.changed.disconnect(self._changed)
        self.objects, self._line = objects, None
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
        page, everything = self.across * self.lines_shown(), len(self.objects.order)
        step = {
            Key.Key_Left: -1,
            Key.Key_Right: 1,
            Key.Key_Up: -self.across,
            Key.Key_Down: self.across,
            Key.Key_PageUp: -page,
            Key.Key_PageDown: page,
            Key.Key_Home: -everything,
            Key.Key_End: everything,
        }.get(event.key())
        if step is None:
            event.ignore()
        else:
            row, span = self.objects.row, bool(event.modifiers() & Modifier.ShiftModifier)
            self.objects.go_to(0 if row is None else row + step, span=span)

    def _current_line(self) -> int | None:
        return None if (row := self.objects.row) is None else row // self.across

    def _arranged(self: Any) -> None:
        """The current object keeps its place on the screen."""
        bar, line = self.verticalScrollBar(), self._current_line()
        scrolled = bar.value() + (0 if None in (line, self._line) else line - self._line)
        self.fill_in()
        bar.setValue(scrolled)
        self._line = line
        self.viewport().update()

    def _changed(self: Any) -> None:
        bar, line = self.verticalScrollBar(), self._current_line()
        if line is not None and line != self._line:
            bar.setValue(min(max(bar.value(), line + 1 - self.lines_shown()), line))
            if self.underMouse():
                self.objects.pointed = self.row_at(self.viewport().mapFromGlobal(QCursor.pos()))
        self._line = line
        self.viewport().update()
