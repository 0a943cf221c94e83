"""What napari calls for a dropped file and for the samples."""

from collections.abc import Callable
from pathlib import Path

import napari
from qtpy.QtCore import QThread

import levar
from levar import AmbiguousFileError, Recipe, Scene
from levar.io.read.registry import format_of
from levar.workflow.detecting import with_references
from napari_levar.layers.display import LayerData, scene_layers
from napari_levar.session.files import File
from napari_levar.session.questions.question import LIKE, NORMAL, SINCE, STARTS_WITH, UNUSUAL
from napari_levar.session.session import Session


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    return read if all(format_of(one) for one in _paths(path)) else None


def read(path: str | list[str]) -> list[LayerData]:
    _watch_canvas()
    first, *more = _paths(path)  # napari gives several for "Open Files as Stack"
    return _ask_and_read(File(first, more=more))


def airfield() -> list[LayerData]:
    return _sample(levar.samples.airfield(), "airfield()")


def skin() -> list[LayerData]:
    return _sample(levar.samples.skin(bands=None), "skin(bands=None)")


def known_spectrum() -> list[LayerData]:
    recipe = with_references(Recipe(), like=levar.samples.spectra())
    return _sample(levar.samples.airfield(), "airfield()", LIKE, recipe)


def clean_scans() -> list[LayerData]:
    clean = [levar.samples.tray(seed, foreign=0) for seed in (1, 2, 3)]
    return _sample(levar.samples.tray(), "tray()", NORMAL, with_references(Recipe(), normal=clean))


def two_visits() -> list[LayerData]:
    before, after = levar.samples.visits()
    later = _sample(after, "visits()[1]", SINCE, levar.PRESETS["Skin"])
    return _sample(before, "visits()[0]") + later


def _sample(
    scene: Scene, call: str, question: str = UNUSUAL, recipe: Recipe | None = None
) -> list[LayerData]:
    """The layers of a scene from `levar.samples`, which may start with a question of its own."""
    _watch_canvas()
    layers = scene_layers(scene, code=f"levar.samples.{call}")
    layers[0][1]["metadata"][STARTS_WITH] = (question, recipe)
    return layers


def skin_cube() -> list[LayerData]:
    return _sample(levar.samples.skin(), "skin()")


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
