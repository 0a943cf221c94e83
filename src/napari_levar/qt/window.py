"""Making room in napari's window: for a dock at its side, and for layers on its canvas."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QOpenGLWidget, QScrollArea, QWidget

from napari_levar.qt.controls import SPACING

FILLED = 0.98  # of the canvas, by what the view is fitted to


def scrolled(content: QWidget) -> QScrollArea:
    """`content` in an area that scrolls up and down when the dock is short, but never sideways."""
    area = _WideEnough()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


def after_docking(widget: QWidget, action: Callable[[], None]) -> None:
    """Act once napari has put the widget's dock in the window, unless it is destroyed first."""
    timer = QTimer(widget)
    timer.timeout.connect(action)
    timer.timeout.connect(timer.deleteLater)
    timer.setSingleShot(True)
    timer.start(0)


def share_place(widget: QWidget) -> None:
    """Become a tab of a dock on the same side: one above the other, neither fits a laptop."""
    dock = widget.parent()
    window = dock.parent() if isinstance(dock, QDockWidget) else None
    if window is None:
        return
    for other in window.findChildren(QDockWidget):
        beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
        if other is not dock and beside and not other.isHidden() and not other.isFloating():
            for tab in (other, dock):  # napari's long titles do not fit on tabs
                tab.setWindowTitle(tab.windowTitle().removesuffix(" (napari-levar)"))
            if not window.tabifiedDockWidgets(dock):
                window.tabifyDockWidget(other, dock)
                dock.show()
                dock.raise_()


class _WideEnough(QScrollArea):
    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and self.widget() is not None:
            bar = self.verticalScrollBar().sizeHint().width()
            self.setMinimumWidth(self.widget().minimumSizeHint().width() + bar + 2 * SPACING)
        return super().event(event)


# napari 0.9 moved these three.
def camera_of(viewer: Any) -> Any:
    return getattr(viewer, "scene", viewer).camera


def canvas_size(viewer: Any) -> np.ndarray:
    """Its height and width."""
    return np.array(viewer.canvas.size if hasattr(viewer, "canvas") else viewer._canvas_size)


def corner_text(viewer: Any) -> Any:
    return viewer.canvas.overlays.text if hasattr(viewer, "canvas") else viewer.text_overlay


def add_unselected(viewer: Any, layer: Layer, index: int | None = None) -> None:
    """Add a layer, and leave the selection as it is: the mask keeps its brush and its keys."""
    selected = list(viewer.layers.selection)
    viewer.layers.insert(len(viewer.layers) if index is None else index, layer)
    viewer.layers.selection = selected


def fit_view(viewer: Any, layers: Sequence[Layer]) -> None:
    """Fill the canvas with these layers. napari's own fails if they lack one of its axes."""
    dims = viewer.dims
    if not layers or tuple(dims.displayed) != (dims.ndim - 2, dims.ndim - 1):
        viewer.fit_to_view()
        return
    extent = viewer.layers.get_extent(layers)
    camera = camera_of(viewer)
    size = (np.ptp(extent.world, axis=0) + extent.step)[-2:]
    camera.center = tuple(extent.world.mean(axis=0)[-2:])
    camera.zoom = FILLED * min(canvas_size(viewer) / size)


def fit_sliders(viewer: Any, layers: Sequence[Layer]) -> None:
    """Let the sliders reach only these layers. napari hides one that has a single step."""
    dims = viewer.dims
    layers = [layer for layer in layers if np.isfinite(layer.extent.world).all()]  # not empty
    if not layers:
        return
    extent = viewer.layers.get_extent(layers)
    unused = [(at, at, 1) for at in dims.point[: -len(extent.step)]]
    ranges = [*unused, *zip(*extent.world, extent.step, strict=True)]
    dims.range = (*ranges[-dims.ndim : -2], *dims.range[-2:])


def main_window(viewer: Any) -> QWidget | None:
    """The viewer's window, or None for a viewer that has none."""
    return viewer.window.main_menu.window() if hasattr(viewer, "window") else None


def guard_gl_context(viewer: Any) -> None:
    """Make the canvas's OpenGL context the current one around the removal of layers.

    napari then runs its queued drawing commands in whichever context is current. After a dock was
    repainted that is the window's, and the next drawing crashes. It runs them before any plugin
    hears of a single removal, and after the last of a batch. Call this after connecting the
    listeners that may repaint a dock.
    """
    if (window := main_window(viewer)) is not None:
        canvas = window.centralWidget().findChild(QOpenGLWidget)
        events = viewer.layers.events
        for name in {"begin_batch", "removing", "removed"} & events.emitters.keys():
            events[name].connect(lambda _: canvas.makeCurrent(), position="last")
