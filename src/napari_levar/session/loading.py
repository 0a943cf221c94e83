"""Bringing files into the viewer: images, truth, joined cubes and saved work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import levar
from levar import AmbiguousFileError
from levar.io.read.registry import OUTLINE_SUFFIXES, SUFFIXES
from levar.recipe.settings import SETTINGS
from levar.scene import Scene
from levar.workflow.detecting import as_scene
from levar.workflow.record import result_name
from napari_levar.layers.display import LayerData, outline_layer, scene_layers
from napari_levar.layers.scenes import (
    ORIGIN,
    PAIR,
    grid_shape,
    placement,
)
from napari_levar.qt import dialogs
from napari_levar.qt.activity import catching
from napari_levar.qt.wording import with_control_names
from napari_levar.qt.worker import Job
from napari_levar.session import running
from napari_levar.session.files import File, add_layers, answers_in, joined_layers
from napari_levar.session.image import ImageState
from napari_levar.session.readout import counted_notes
from napari_levar.session.session import Session

_METADATA = "zarr.json .zarray MTD_MSIL*.xml *_MTL.txt"  # each stands for its folder
_READABLE = " ".join(f"*{suffix}" for suffix in SUFFIXES)
IMAGES = f"Images and cubes ({_READABLE} {_METADATA})"
TRUTHS = f"Maps, outlines and points ({_READABLE} *{' *'.join(OUTLINE_SUFFIXES)} *.csv)"
RESULTS = "Saved work (*_score.tif *_score.hdr *_recipe.toml)"
USUAL_RANGES = ("400-700", "700-1000")  # of a visible and a near-infrared file


class Loader:
    """Reads files in the session's worker. Each `ask_...` method first asks for the files."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._activity = session.activity

    def ask_open(self) -> None:
        if path := self._pick("Open an image or cube"):
            self.open(path)

    def open(
        self,
        path: str | PathLike[str],
        then: Callable[[ImageState], object] | None = None,
        **answers: Any,
    ) -> None:
        """`answers` are settings for reading it. `then` is given the new image."""
        self.open_file(File(Path(path), answers), then)

    def open_file(self, file: File, then: Callable[[ImageState], object] | None = None) -> None:
        self.read(file, file.layers, partial(self._add_scene, then=then))

    def ask_open_bands(self) -> None:
        if paths := dialogs.files_to_open(self._session.window, "Choose the bands' files", IMAGES):
            self.open_bands(paths)

    def open_bands(self, paths: Sequence[str | PathLike[str]]) -> None:
        first, *more = map(Path, paths)
        self.open_file(File(first, more=more))

    def ask_open_with_references(self) -> None:
        if (scan := self._pick("Open the scan")) and (white := self._pick("Its white reference")):
            dark = self._pick("Its dark reference; Cancel if it has none")
            self.open(scan, white=str(white), dark=dark and str(dark))

    def ask_open_raw(self) -> None:
        if path := self._pick("Open a scan without its references"):
            self.open(path, calibrate=False)

    def ask_open_truth(self) -> None:
        if path := self._pick("Open the known anomalies", TRUTHS):
            self.open_truth(path)

    def open_truth(self, path: str | PathLike[str]) -> None:
        image = self._session.current
        if image.layer is None:
            self._activity.complain("Open the image first, and then its truth.")
            return
        file = File(Path(path))
        grid = image.grid()
        shape = grid_shape(*grid)
        pair = image.layer.metadata.get(PAIR)
        origin = image.require_source().origin
        on_map = origin.scene.georeference if origin else None
        scale = image.settings.pixel_size or (origin.scene.pixel_size if origin else None)

        def read() -> LayerData:
            answer = file.answers.get("truth_variable")
            truth = levar.read_truth(
                file.path, shape, variable=answer, georeference=on_map, pixel_size=scale
            )
            return outline_layer(truth, f"{file.path.stem} (truth)", "truth", pair)

        def add(truth: LayerData) -> None:
            marks = truth[0]  # those of one plane stand for every plane of a stack
            place = placement(*grid, marks.shape[1] if truth[2] == "points" else marks.ndim)
            image.drawings.choose("truth", add_layers(self._session.viewer, [truth], **place))
            image.activity.say(f"Opened {file.path.name}.")

        self.read(file, read, add)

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
                text = dialogs.type_in(self._session.window, file.path.name, question, usual)
                if text is None:
                    self._activity.say("Cancelled.")
                    return
                if text.strip():
                    file.answers["wavelength_range"] = SETTINGS["wavelength_range"].parse(text)
                    scene = as_scene(scene, levar.Recipe(**file.answers))
            self._join(files, [*scenes, scene])

        self.read(file, file.read, go_on)

    def ask_reopen(self) -> None:
        if path := self._pick("Reopen saved work: choose any of its files", RESULTS):
            self.reopen(path)

    def reopen(self, path: str | PathLike[str]) -> None:
        """Bring exported work back, with its image if that is still where it was."""
        self._activity.start("Reopening", partial(_saved_work, Path(path)), self._add_saved_work)

    def _add_saved_work(self, found: tuple[running.Outcome, list[LayerData], str]) -> None:
        outcome, image_layers, name = found
        image = self._add(image_layers[:1]) if image_layers else self._session.add_image(None)
        self._session.choose(image)
        pair = image.layer and image.layer.metadata[PAIR]
        for role in ("truth", "region"):
            if (mask := getattr(outcome.analysis, role)) is not None:
                described = outline_layer(mask, f"{name} {role}", role, pair)
                image.drawings.attach(role, add_layers(self._session.viewer, [described]))
        image.show_saved(outcome, name)
        message = f"Reopened {name}."
        if image.layer is None:
            message += " Its image is not at hand, so only the results are shown."
        image.activity.say(message)

    def _pick(self, title: str, kinds: str = IMAGES) -> Path | None:
        return dialogs.file_to_open(self._session.window, title, kinds)

    def read(self, file: File, read: Job, on_done: Callable[[Any], None]) -> None:
        """Run `read`, again after each answer to what the file leaves open."""

        def finish(result: Any) -> None:
            if not isinstance(result, AmbiguousFileError):
                on_done(result)
            elif file.ask(self._session.window, result):
                self.read(file, read, on_done)
            else:
                self._activity.say("Cancelled.")

        self._activity.start(
            f"Reading {file.path.name}", catching(AmbiguousFileError, read), finish
        )

    def _add_scene(
        self, layers: list[LayerData], then: Callable[[ImageState], object] | None = None
    ) -> None:
        image = self._add(layers)
        scene = image.layer.metadata[ORIGIN].scene
        opened = f"Opened {scene.name}.{counted_notes(scene.notes)}"
        image.activity.say("\n".join([opened, *map(with_control_names, scene.notes)]))
        if then is not None:
            then(image)

    def _add(self, layers: list[LayerData]) -> ImageState:
        """Add an image's layers, and turn to it."""
        image = self._session.image_of(add_layers(self._session.viewer, layers))
        assert image is not None
        self._session.choose(image)
        return image


def _saved_work(path: Path) -> tuple[running.Outcome, list[LayerData], str]:
    """The saved result, the layers of its image if that can still be read, and its name."""
    saved = levar.reopen(path)
    answers = answers_in(saved.recipe)
    scene = None
    layers = []
    first, *more = saved.parts or [saved.source]
    if first is not None:
        with suppress(ValueError, OSError):
            file = File(first, {**answers, "truth_variable": ""}, saved.parts[1:])
            if (read := file.read()).shape == saved.score.shape[-2:]:
                layers = scene_layers(read, reading=answers, code=file.code() if more else None)
                scene = read
    return running.prepare(saved.analysis(scene)), layers, result_name(path) or path.stem
