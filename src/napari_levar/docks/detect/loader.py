"""Bringing files into the viewer: images, truth, joined cubes and saved work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QMainWindow, QWidget

import levar
from levar import AmbiguousFileError
from levar.io.read.registry import SUFFIXES
from levar.recipe.settings import SETTINGS
from levar.scene import Scene
from levar.workflow.detecting import as_scene
from levar.workflow.record import result_name
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.opening import File, add_layers, answers_in, joined_layers
from napari_levar.layers.display import LayerData, outline_layer, scene_layers
from napari_levar.layers.scenes import (
    ORIGIN,
    PAIR,
    TIFFS,
    full_data,
    grid_axes,
    origin_of,
    placement_on,
)
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.qt.worker import Job
from napari_levar.session import running

IMAGES = f"Images and cubes ({' '.join(f'*{suffix}' for suffix in SUFFIXES)} zarr.json .zarray)"
RESULTS = "Saved work (*_score.tif *_score.hdr *_recipe.toml)"
USUAL_RANGES = ("400-700", "700-1000")  # of a visible and a near-infrared file


class Loader:
    """Each `ask_...` method puts a file dialog before the method of the same name.

    `on_reopened(source, outcome, name)` shows saved work once its layers are there.
    """

    def __init__(
        self, viewer: Any, activity: Activity, inputs: Inputs, on_reopened: Callable[..., None]
    ) -> None:
        self._viewer, self._activity, self._inputs = viewer, activity, inputs
        self._on_reopened = on_reopened

    def ask_open(self) -> None:
        if path := self._pick("Open an image or cube"):
            self.open(path)

    def open(
        self,
        path: str | PathLike[str],
        then: Callable[[Layer], object] | None = None,
        **answers: Any,
    ) -> None:
        """`answers` are settings for reading it. `then` is given its layer."""
        file = File(Path(path), answers)
        self._read(file, file.layers, partial(self._add_scene, then=then))

    def ask_open_bands(self) -> None:
        if paths := dialogs.files_to_open(self._activity.parent, "Choose the bands' files", IMAGES):
            self.open_bands(paths)

    def open_bands(self, paths: Sequence[str | PathLike[str]]) -> None:
        first, *more = map(Path, paths)
        file = File(first, more=more)
        self._read(file, file.layers, self._add_scene)

    def ask_open_with_references(self) -> None:
        if (scan := self._pick("Open the scan")) and (white := self._pick("Its white reference")):
            dark = self._pick("Its dark reference; Cancel if it has none")
            self.open(scan, white=str(white), dark=dark and str(dark))

    def ask_open_raw(self) -> None:
        if path := self._pick("Open a scan without its references"):
            self.open(path, calibrate=False)

    def ask_open_truth(self) -> None:
        if path := self._pick("Open the map of the known anomalies"):
            self.open_truth(path)

    def open_truth(self, path: str | PathLike[str]) -> None:
        file, image = File(Path(path)), self._inputs.image.value
        if image is None:
            self._activity.status.complain("Open the image first, and then its truth.")
            return
        axes = grid_axes(image, self._inputs.band_axis.value)[-2:]
        shape = tuple(full_data(image).shape[axis] for axis in axes)
        place, pair, origin = placement_on(image, axes), image.metadata.get(PAIR), origin_of(image)

        def read() -> LayerData:
            variable = file.answers.get("truth_variable")
            on_map = origin.scene.georeference if origin else None
            truth = levar.read_truth(file.path, shape, variable=variable, georeference=on_map)
            return outline_layer(truth, f"{file.path.stem} (truth)", "truth", pair)

        def add(truth: LayerData) -> None:
            layer = add_layers(self._viewer, [truth], **place)
            self._activity.status.say(f"Opened {file.path.name}.")
            if self._inputs.image.value is image:
                self._inputs.pick_truth(layer)

        self._read(file, read, add)

    def ask_join(self) -> None:
        if (first := self._pick("Open the visible (VIS) file")) and (
            second := self._pick("Open the near-infrared (NIR) file")
        ):
            self.join([first, second])

    def join(self, paths: Sequence[str | PathLike[str]]) -> None:
        """Open files of the same pixels as one cube."""
        self._join([File(Path(path)) for path in paths], [])

    def _join(self, files: list[File], scenes: list[Scene]) -> None:
        if len(scenes) == len(files):
            self._activity.start("Joining", lambda: joined_layers(files, scenes), self._add_scene)
            return
        file = files[len(scenes)]

        def go_on(scene: Scene) -> None:
            if scene.wavelengths is None:
                question = (
                    "This file does not state its wavelengths. Type those of its first and last "
                    "band in nm, or leave the box empty if you do not know them."
                )
                usual = USUAL_RANGES[min(len(scenes), 1)]
                text = dialogs.type_in(self._activity.parent, file.path.name, question, usual)
                if text is None:
                    self._activity.status.say("Cancelled.")
                    return
                if text.strip():
                    file.answers["wavelength_range"] = SETTINGS["wavelength_range"].parse(text)
                    scene = as_scene(scene, levar.Recipe(**file.answers))
            self._join(files, [*scenes, scene])

        self._read(file, file.read, go_on)

    def ask_reopen(self) -> None:
        if path := self._pick("Reopen saved work: choose any of its files", RESULTS):
            self.reopen(path)

    def reopen(self, path: str | PathLike[str]) -> None:
        """Bring exported work back, with its image if that is still where it was."""
        self._activity.start("Reopening", partial(_saved_work, Path(path)), self._add_saved_work)

    def _add_saved_work(self, found: tuple[running.Outcome, list[LayerData], str]) -> None:
        outcome, image, name = found
        source = add_layers(self._viewer, image[:1]) if image else None
        pair = source and source.metadata[PAIR]
        for role, chooser in (("truth", self._inputs.truth), ("region", self._inputs.region)):
            if (mask := getattr(outcome.analysis, role)) is not None:
                layer = add_layers(
                    self._viewer, [outline_layer(mask, f"{name} {role}", role, pair)]
                )
                if source is not None:
                    chooser.value = layer
        self._on_reopened(source, outcome, name)

    def _pick(self, title: str, kinds: str = IMAGES) -> Path | None:
        return dialogs.file_to_open(self._activity.parent, title, kinds)

    def _read(self, file: File, read: Job, on_done: Callable[[Any], None]) -> None:
        """Run `read`, again after each answer to what the file leaves open."""

        def finish(result: Any) -> None:
            if not isinstance(result, AmbiguousFileError):
                on_done(result)
            elif file.ask(self._activity.parent, result):
                self._read(file, read, on_done)
            else:
                self._activity.status.say("Cancelled.")

        self._activity.start(
            f"Reading {file.path.name}", catching(AmbiguousFileError, read), finish
        )

    def _add_scene(
        self, layers: list[LayerData], then: Callable[[Layer], object] | None = None
    ) -> None:
        image = add_layers(self._viewer, layers)
        scene = image.metadata[ORIGIN].scene
        self._activity.status.say(" ".join([f"Opened {scene.name}.", *scene.notes]))
        if then is not None:
            then(image)


def _saved_work(path: Path) -> tuple[running.Outcome, list[LayerData], str]:
    saved, name = levar.reopen(path), result_name(path) or path.stem
    answers = answers_in(saved.recipe)
    scene, image = None, []
    first, *more = saved.parts or [saved.source]
    if first is not None:
        with suppress(ValueError, OSError):
            file = File(first, {**answers, "truth_variable": ""}, saved.parts[1:])
            if (source := file.read()).shape == saved.score.shape[-2:]:
                code = file.code() if more else None
                scene, image = source, scene_layers(source, reading=answers, code=code)
    return running.prepare(saved.analysis(scene)), image, name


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
        paths, dock = [url.toLocalFile() for url in event.mimeData().urls()], self.parent()
        if not paths or not all(paths):
            return False
        is_drop = event.type() == QEvent.Type.Drop
        if watched is not dock:
            # With a key held, the user asks napari for a choice of readers, or for a stack.
            plain = is_drop and not event.modifiers() and watched.window() is dock.window()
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
