"""`levar gui`."""

import gc
from os import PathLike
from typing import Any

import napari
from qtpy.QtCore import QSize

ROOMY = (1366, 768)  # for the image, the ROC and the dock side by side


def open_window(path: str | PathLike[str] | None = None) -> tuple[Any, Any]:
    """A viewer and its Detect widget, which opens `path` or else the synthetic airfield."""
    viewer = napari.Viewer(title="napari with LevAR")
    _, widget = viewer.window.add_plugin_dock_widget("napari-levar", "Detect anomalies")
    window = widget.native.window()
    room = window.screen().availableSize() * 0.95
    window.resize(window.size().expandedTo(QSize(*ROOMY).boundedTo(room)))
    if path is None:
        viewer.open_sample("napari-levar", "airfield")
    else:
        widget.loader.open(path)
    return viewer, widget


def launch(path: str | PathLike[str] | None = None) -> None:
    """Open that window, and return when it is closed."""
    viewer, _ = open_window(path)  # noqa: RUF059 (the viewer must stay referenced)
    gc.freeze()  # or each full collection walks all of napari, and stalls the window
    napari.run()
