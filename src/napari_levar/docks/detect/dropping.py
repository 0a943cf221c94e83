"""Files that are dropped on the dock, or on the canvas beside it."""

from contextlib import suppress
from pathlib import Path

from qtpy import QT5
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QMainWindow, QWidget

import levar
from napari_levar.layers.scenes import TIFFS


class Dropping(QObject):
    """Takes any files dropped on `dock`, and a cube or a map dropped on the canvas beside it.

    napari's own reader would show such a TIFF from the side, or blank for its no-data value.
    """

    dropped = Signal(list)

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
        paths = [url.toLocalFile() for url in event.mimeData().urls()]
        dock = self.parent()
        if not paths or not all(paths):
            return False
        is_drop = event.type() == QEvent.Type.Drop
        if watched is not dock:
            # With a key held, the user asks napari for a choice of readers, or for a stack.
            keys = event.keyboardModifiers() if QT5 else event.modifiers()
            plain = is_drop and not keys and watched.window() is dock.window()
            if not (plain and len(paths) == 1 and _is_more_than_a_picture(Path(paths[0]))):
                return False
        event.acceptProposedAction()
        if is_drop:
            self.dropped.emit(paths)
        return True


def _is_more_than_a_picture(path: Path) -> bool:
    if path.suffix.lower() in TIFFS:
        with suppress(ValueError, OSError):
            scene = levar.read(path, lazy=True)
            return scene.nodata is not None or scene.band_count > 1
    return False
