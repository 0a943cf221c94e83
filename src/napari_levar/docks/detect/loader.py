"""Bringing files into the viewer: images, truth, joined cubes and saved work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari.layers import Layer

import levar
from levar.io.read.choices import AmbiguousFileError
from levar.io.read.registry import SUFFIXES
from levar.labelled.units import evenly_spaced
from levar.scene import Scene
from levar.workflow.record import result_name
from napari_levar.docks import typed
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.opening import File, joined_layers
from napari_levar.layers.display import LayerData, outline_layer, scene_layers
from napari_levar.layers.scenes import ORIGIN, PAIR, full_data, grid_axes, placement_on
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.qt.window import fit_view
from napari_levar.qt.worker import Job
from napari_levar.session import running

IMAGES = f"Images and cubes ({' '.join(f'*{suffix}' for suffix in SUFFIXES)} zarr.json .zarray)"
RESULTS = "Saved work (*_score.tif *_score.hdr *_recipe.toml)"
READING = ("variable", "truth_variable", "channel_axis")
USUAL_RANGES = ("400-700", "700-1000")  # of a visible and a near-infrared file


class Loader:
    """Each `ask_...` method puts a file dialog before the method of the same name.

    `on_reopened(source, saved, outcome, name)` shows saved work once its layers are there.
    """

    def __init__(
        self, viewer: Any, activity: Activity, inputs: Inputs, on_reopened: Callable[..., None]
    ) -> None:
        self._viewer, self._activity, self._inputs = viewer, activity, inputs
        self._on_reopened = on_reopened

    def ask_open(self) -> None:
        if path := self._pick("Open an image or cube"):
            self.open(path)

    def open(self, path: str | PathLike[str]) -> None:
        file = File(Path(path))
        self._read(file, lambda: file.layers(), self._add_scene)

    def ask_open_truth(self) -> None:
        if path := self._pick("Open the map of the known anomalies"):
            self.open_truth(path)

    def open_truth(self, path: str | PathLike[str]) -> None:
        file, image = File(Path(path)), self._inputs.image.value
        if image is None:
            self._activity.status.complain("Open the image first, and then its truth.")
            return
        axes = grid_axes(image, self._inputs.band_axis.value)[-2:]
        shape, place = (
            tuple(full_data(image).shape[axis] for axis in axes),
            placement_on(image, axes),
        )

        pair = image.metadata.get(PAIR)

        def read() -> LayerData:
            truth = levar.read_truth(file.path, shape, variable=file.answers.get("truth_variable"))
            return outline_layer(truth, f"{file.path.stem} (truth)", "truth", pair)

        def add(truth: LayerData) -> None:
            layer = self._add(truth, **place)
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
                if ends := typed.read_range(text):
                    file.answers["wavelength_range"] = ends
                    scene = scene.replace(wavelengths=evenly_spaced(ends, scene.band_count))
            self._join(files, [*scenes, scene])

        self._read(file, lambda: file.read(), go_on)

    def ask_reopen(self) -> None:
        if path := self._pick("Reopen saved work: choose any of its files", RESULTS):
            self.reopen(path)

    def reopen(self, path: str | PathLike[str]) -> None:
        """Bring exported work back, with its image if that is still where it was."""
        self._activity.start("Reopening", partial(_saved_work, Path(path)), self._add_saved_work)

    def _add_saved_work(self, found: tuple[Any, running.Outcome, list[LayerData], str]) -> None:
        saved, outcome, image, name = found
        source = self._add(image[0]) if image else None
        pair = source and source.metadata[PAIR]
        for role, chooser in (("truth", self._inputs.truth), ("region", self._inputs.region)):
            if (mask := getattr(saved, role)) is not None:
                layer = self._add(outline_layer(mask, f"{name} {role}", role, pair))
                if source is not None:
                    chooser.value = layer
        self._on_reopened(source, saved, outcome, name)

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

    def _add_scene(self, layers: list[LayerData]) -> None:
        image, *_ = [self._add(layer) for layer in layers]
        fit_view(self._viewer)
        if image.ndim == 3:  # the slider may be past this cube's last band
            self._viewer.dims.set_point(self._viewer.dims.ndim - 3, len(full_data(image)) // 2)
        scene = image.metadata[ORIGIN].scene
        self._activity.status.say(" ".join([f"Opened {scene.name}.", *scene.notes]))

    def _add(self, layer: LayerData, **place: Any) -> Layer:
        data, options, kind = layer
        return getattr(self._viewer, f"add_{kind}")(data, **options, **place)


def _saved_work(path: Path) -> tuple[Any, running.Outcome, list[LayerData], str]:
    saved, name = levar.reopen(path), result_name(path) or path.stem
    answers = {key: getattr(saved.recipe, key) for key in READING}
    answers = {key: answer for key, answer in answers.items() if answer is not None}
    # Without its image, the score itself stands in, so that the place on the map is kept.
    plane = saved.score[(0,) * (saved.score.ndim - 2)]
    scene, image = Scene(plane, georeference=saved.georeference, name=name), []
    if saved.source is not None:
        with suppress(ValueError, OSError):
            source = levar.read(saved.source, **{**answers, "truth_variable": ""})
            if source.shape == scene.shape:
                scene, image = source, scene_layers(source, reading=answers)
    detection = levar.Detection(saved.score, saved.default_threshold, saved.recipe)
    return saved, running.prepare(detection, scene, saved.truth, saved.region), image, name
