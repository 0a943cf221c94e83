"""Making room in napari's window: for a dock at its side, and for layers on its canvas."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QScrollArea, QWidget

from napari_levar.qt.controls import SPACING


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
    if window is None or window.tabifiedDockWidgets(dock):
        return
    for other in window.findChildren(QDockWidget):
        beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
        if other is not dock and beside and not other.isHidden() and not other.isFloating():
            window.tabifyDockWidget(other, dock)
            for tab in (other, dock):  # napari's long titles do not fit on tabs
                tab.setWindowTitle(tab.windowTitle().removesuffix(" (napari-levar)"))
            dock.show()
            dock.raise_()
            return


class _WideEnough(QScrollArea):
    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and self.widget() is not None:
            bar = self.verticalScrollBar().sizeHint().width()
            self.setMinimumWidth(self.widget().minimumSizeHint().width() + bar + 2 * SPACING)
        return super().event(event)


def add_unselected(viewer: Any, layer: Layer) -> None:
    """Add a layer, and leave the selection as it is: the mask keeps its brush and its keys."""
    selected = list(viewer.layers.selection)
    viewer.add_layer(layer)
    viewer.layers.selection = selected


def fit_view(viewer: Any) -> None:
    """Fill the canvas with the visible layers. napari counts the hidden ones too."""
    shown, dims = [layer for layer in viewer.layers if layer.visible], viewer.dims
    if not shown or any(layer.ndim == dims.ndim for layer in shown):
        viewer.fit_to_view(layers=shown or None)
    elif tuple(dims.displayed) == (dims.ndim - 2, dims.ndim - 1):
        # napari fails on layers that all lack one of the viewer's axes.
        extent, camera = viewer.layers.get_extent(shown), viewer.scene.camera
        size = (np.ptp(extent.world, axis=0) + extent.step)[-2:]
        camera.center = tuple(extent.world.mean(axis=0)[-2:])
        camera.zoom = 0.95 * min(viewer.canvas.size / size)
