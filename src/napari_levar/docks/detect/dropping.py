"""Files that are dropped on the dock, or on the canvas."""

from contextlib import suppress
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QMainWindow, QWidget

import levar
from napari_levar.layers.scenes import TIFF_SUFFIXES


class Dropping(QObject):
    """Takes any file dropped on `dock`, and a TIFF with no-data dropped on the canvas beside it.

    napari's own reader would take the no-data value into the contrast, and show a blank image.
    """

    dropped = Signal(str)

    def __init__(self, dock: QWidget) -> None:
        super().__init__(dock)
        dock.setAcceptDrops(True)
        dock.installEventFilter(self)

    def watch_canvas(self) -> None:
        window = self.parent().window()
        if isinstance(window, QMainWindow) and window.centralWidget() is not None:
            for widget in window.centralWidget().findChildren(QWidget):
                if widget.acceptDrops():
                    widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.DragEnter, QEvent.Type.Drop):
            return False
        urls, dock = event.mimeData().urls(), self.parent()
        if len(urls) != 1 or not urls[0].isLocalFile():
            return False
        path, is_drop = urls[0].toLocalFile(), event.type() == QEvent.Type.Drop
        if watched is not dock:
            # With a key held, the user asks napari for a choice of readers, or for a stack.
            plain = is_drop and not event.modifiers() and watched.window() is dock.window()
            if not (plain and _is_tiff_with_no_data(Path(path))):
                return False
        event.acceptProposedAction()
        if is_drop:
            self.dropped.emit(path)
        return True


def _is_tiff_with_no_data(path: Path) -> bool:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(ValueError, OSError):
            return levar.read(path, lazy=True).nodata is not None
    return False
