"""What napari calls for a dropped file and for the samples."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QThread

import levar
from levar import AmbiguousFileError
from levar.io.read.registry import format_of
from napari_levar.layers.display import LayerData, scene_layers
from napari_levar.session.files import File
from napari_levar.session.session import Session


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    return read if all(format_of(one) for one in _paths(path)) else None


def read(path: str | list[str]) -> list[LayerData]:
    _watch_canvas()
    first, *more = _paths(path)  # napari gives several for "Open Files as Stack"
    return _ask_and_read(File(first, more=more))


def airfield() -> list[LayerData]:
    _watch_canvas()
    return scene_layers(levar.samples.airfield(), code="levar.samples.airfield()")


def skin() -> list[LayerData]:
    _watch_canvas()
    return scene_layers(levar.samples.skin(bands=None), code="levar.samples.skin(bands=None)")


def skin_cube() -> list[LayerData]:
    _watch_canvas()
    return scene_layers(levar.samples.skin(), code="levar.samples.skin()")


def _paths(path: str | list[str]) -> list[Path]:
    return [Path(one) for one in (path if isinstance(path, list) else [path])]


def _ask_and_read(file: File) -> list[LayerData]:
    while True:
        try:
            return file.layers()
        except AmbiguousFileError as error:
            # A script has no event loop running, and gets the error instead of a dialog.
            if not (QThread.currentThread().loopLevel() and file.ask(None, error)):
                raise


def _watch_canvas() -> None:
    if (viewer := napari.current_viewer()) is not None:
        Session.watching(viewer)
