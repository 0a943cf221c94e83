"""The images of one viewer, and which of them the user is working on."""

import weakref
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from levar import Curve, Recipe
from levar.recipe.lesson import Lesson
from napari_levar.layers.canvas import BARE_KEY, Canvas
from napari_levar.layers.scenes import (
    ORIGIN,
    ROLE,
    full_data,
    grid_shape,
    is_source,
    unwrapped,
)
from napari_levar.qt.activity import Activity
from napari_levar.qt.window import fit_view, guard_gl_context, main_window
from napari_levar.qt.worker import Runner, pause
from napari_levar.session import settings
from napari_levar.session.files import File, add_layers
from napari_levar.session.image import ImageState
from napari_levar.session.questions.question import LIKE, NORMAL, SINCE, STARTS_WITH, UNUSUAL

LARGEST_TRUTH_PIXELS = 2**24  # a larger image is not searched for having only two values


@dataclass(frozen=True, eq=False)
class KeptRun:
    """A run put aside for comparison. Its curve is thinned: a whole one can take gigabytes."""

    name: str
    curve: Curve
    seconds: float
    colour: str
    whole_curve: "weakref.ref[Curve]"

    @classmethod
    def of(cls, name: str, curve: Curve, seconds: float, colour: str) -> "KeptRun":
        return cls(name, curve.thinned(), seconds, colour, weakref.ref(curve))


@dataclass(frozen=True, eq=False)
class Dropped:
    """Decisions whose last layer was deleted, and that are nowhere else."""

    layer: Layer
    is_score: bool  # that came without an image
    decisions: int
    histories: Any  # as in `Result`


class Session(QObject):
    """The state of each image in a viewer. It needs no dock, and outlives them all.

    Docks show `current`, and follow the signals, which speak of that image alone.

    Attributes
    ----------
    current
        The image that the user is working on. Without one, a blank state that holds the settings.
    lesson
        The one that was made or switched off last, so that it can be switched on.
    activity
        The job that reads or writes files, and its message.
    """

    switched = Signal()  # another image is current; the next two follow
    settings_changed = Signal()
    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = weakref.proxy(viewer)  # or the viewer could never be freed
        self.canvas = Canvas(self.viewer)
        self.activity = Activity(self)
        self.images: list[ImageState] = []
        self.dropped: list[Dropped] = []
        self.kept_runs: list[KeptRun] = []
        self.lesson: Lesson | None = None
        self._blank = ImageState(self.viewer, self.canvas)
        self.current = self._blank
        self._loaded = Recipe()  # the last preset or recipe file
        self._is_started = False
        self._after_choice = pause(self, self._complete_choice)
        self._relay(self.current, on=True)
        self.activity.changed.connect(self.changed)

        viewer.bind_key(BARE_KEY, _toggle_bare, overwrite=True)
        viewer.layers.events.inserted.connect(self._layer_inserted, position="last")
        viewer.layers.events.removed.connect(self._layer_removed)
        guard_gl_context(viewer)
        if (window := main_window(viewer)) is not None:
            window.destroyed.connect(self._stop_jobs)
        for layer in list(viewer.layers):
            self._take_in(layer)

    @staticmethod
    def watching(viewer: Any) -> "Session":
        """The viewer's session. Until `of` is called, it only gives opened cubes their colours."""
        viewer = unwrapped(viewer)
        if viewer not in _SESSIONS:
            _SESSIONS[viewer] = Session(viewer)
        return _SESSIONS[viewer]

    @staticmethod
    def of(viewer: Any) -> "Session":
        """The viewer's session, which from now on turns to each image that is added."""
        session = Session.watching(viewer)
        if not session._is_started:
            session._is_started = True
            image = session.image_of(session.viewer.layers.selection.active)
            session._choose_new(image or session._newest())
        return session

    @property
    def window(self) -> Any:
        """The parent for dialogs, or None."""
        return main_window(self.viewer)

    @property
    def shown_activity(self) -> Activity:
        """Whose message and progress to show: the job on files, or the current image's run."""
        own = self.current.activity
        if self.activity.busy or (self.activity.message and not own.busy):
            return self.activity
        return own

    @property
    def unsaved_decisions(self) -> int:
        """How many decisions would be lost with the window."""
        return sum(image.keeper.unsaved_decisions for image in self.images)

    def image_of(self, layer: Layer | None) -> ImageState | None:
        """The state of an image layer."""
        layer = unwrapped(layer)
        return next((one for one in self.images if one.source and one.source.layer is layer), None)

    def image_of_score(self, layer: Layer) -> ImageState:
        """The state whose score this layer is. A score from elsewhere gets one of its own."""
        layer = unwrapped(layer)
        for image in self.images:
            if image.result.score_layer is layer:
                return image
        image = self.add_image(None)
        image.result.show_foreign(layer)
        return image

    def add_image(self, layer: Layer | None) -> ImageState:
        """A new state, for an image layer or for a result that has no image."""
        image = ImageState(self.viewer, self.canvas, layer)
        image.layers_added.connect(self._layers_added)
        image.result.taught.connect(self.use_lesson)
        self.images.append(image)
        return image

    def choose(self, image: ImageState | None) -> None:
        """Turn every dock, and the canvas, to this image."""
        before = self.current
        image = image or self._blank
        if image is not before:
            if not image.has_own_settings or image is self._blank:
                self._hand_settings_on(before, image)
            before.result.shortlist.choose([])
            self._relay(before, on=False)
            self._relay(image, on=True)
            self.current = image
            self.switched.emit()
            self.settings_changed.emit()
            self.activity.clear()
            self.changed.emit()
            self._after_choice.start(0)
        self.bring_forward(fit=True)

    def remove(self, image: ImageState) -> None:
        """Delete the image, and all that came with it or was made from it.

        Layers that the user drew for it are only hidden.
        """
        image.drawings.save()
        for layer in filter(None, image.drawings.layers.values()):
            layer.visible = False
        if not (layers := image.layers()):
            return  # napari would still run its drawing commands: see `guard_gl_context`
        # Or napari collects all garbage, and lays out every layer, after each. An older one must.
        with getattr(self.viewer.layers, "batched_update", nullcontext)():
            for layer in reversed(layers):
                self.viewer.layers.remove(layer)

    def use_recipe(self, recipe: Recipe) -> None:
        """Give the current image these settings. The images that follow start with them too."""
        self._loaded = recipe
        self.lesson = self.current.settings.taught or self.lesson
        self.current.use_recipe(recipe)

    def use_preset(self, preset: Recipe) -> None:
        """As `use_recipe`, but what was said of the image stays, and what it is compared with."""
        facts = settings.values(self.current.settings, (*settings.IMAGE_FACTS, LIKE, NORMAL))
        self.use_recipe(preset.replace(**facts))
        self._loaded = preset

    def look_for(self, question: str) -> None:
        """Ask the current image this. For "since", the image opened before it is proposed."""
        image = self.current
        image.look_for(question)
        if question == SINCE and image.earlier is None and self.others():
            image.look_for(question, self.others()[-1])

    def others(self) -> list[ImageState]:
        """The open images but the current one, the oldest first."""
        return [one for one in self.images if one.layer is not None and one is not self.current]

    def use_lesson(self, lesson: Lesson | None) -> None:
        """Put a lesson in the current image's settings, or with None take it out.

        Like any setting, it goes on to the images that follow, to a folder and to a study.
        """
        self.lesson = lesson or self.current.settings.taught or self.lesson
        self.current.change(taught=lesson)

    def bring_forward(self, *, fit: bool = False) -> None:
        """Show the current image and its results, and fit the view if that changes anything."""
        image = self.current
        own = image.layers()
        if not own:
            return
        self.canvas.show_bare(False)
        has_changed = self.canvas.swap(hide=self._in_the_way(), show=own)
        if image.layer is not None and image.display is not None and (has_changed or fit):
            self.canvas.go_to_a_band(image.display)
            seen = image.overlays.layers.get("view", image.layer)
            fit_view(self.viewer, list(filter(None, [seen, image.result_layers.roc])))

    def settle_dropped(self, *, bring_back: bool) -> None:
        """Forget the work that was dropped last, or put its layer back with its review."""
        dropped = self.dropped.pop()
        if bring_back:
            if dropped.layer not in self.viewer.layers:
                self.viewer.add_layer(dropped.layer)
            image = None if dropped.is_score else self.image_of(dropped.layer)
            image = image or self.image_of_score(dropped.layer)
            image.result.histories = dropped.histories
            self.choose(image)
        self.changed.emit()

    def _relay(self, image: ImageState, *, on: bool) -> None:
        """Pass the image's signals on to the docks, or stop that."""
        for signal, listener in (
            (image.activity.changed, self.activity.clear),  # the newer message wins
            (image.settings_changed, self.settings_changed),
            (image.changed, self.changed),
        ):
            if on:
                signal.connect(listener)
            else:
                signal.disconnect(listener)

    def _hand_settings_on(self, before: ImageState, image: ImageState) -> None:
        recipe = before.settings
        if before is not self._blank:  # what was typed with no image open is meant for this one
            recipe = settings.for_next_image(recipe, self._loaded)
        if recipe.taught and image.band_count not in (None, recipe.taught["band_count"]):
            self.lesson = recipe.taught  # it stays in sight, switched off
            recipe = recipe.replace(taught=None)
        image.settings = recipe if image.kind == before.kind else settings.without_bands(recipe)
        image.question = before.question
        if image.kind == before.kind:  # the number keys keep their meaning
            image.result.shortlist.kind_names = before.result.shortlist.kind_names

    def _complete_choice(self) -> None:
        """Add the layers that a chosen image lacks, and take out those that the others can spare.

        That must wait until napari's event is over.
        """
        image = self.current
        for one in self.images:
            one.result_layers.show_markers(one is image)
            if one.display is not None:
                self.canvas.shelve_colours(one.display)
        if image.layer is not None:
            with image.activity.reporting():
                image.drawings.restore()
                if image.run_inputs is not None and "view" not in image.overlays.layers:
                    self._show_by_band(image)

    def _show_by_band(self, image: ImageState) -> None:
        if image.layer is not None and image.display is not None:
            self.canvas.show_by_band(image.display, image.band_axis)

    def _layers_added(self) -> None:
        """A job has ended. If the user has turned to another image, that one stays in view."""
        image: Any = self.sender()
        if image is self.current:
            self.bring_forward()
            self._show_by_band(image)
        else:
            self.canvas.swap(hide=self._in_the_way())
            shown = self.current.result_layers.mask or self.current.layer
            self.viewer.layers.selection.active = shown

    def _in_the_way(self) -> list[Layer]:
        """What this plugin added for the images that overlap the current one.

        Most images start at the same corner. Layers that the user added otherwise are left alone.
        """
        own = self.current.layers()
        place = self.current.layer or self.current.result.score_layer
        if place is None or self.current.result.is_foreign:  # that is meant to lie on an image
            return []
        layers = []
        for other in self.images:
            its_place = other.layer or other.result.score_layer
            if other is not self.current and its_place is not None and _overlap(its_place, place):
                layers += other.layers()
        ours = [one for one in layers if ORIGIN in one.metadata or not is_source(one)]
        return [layer for layer in ours if layer not in own]

    def _newest(self) -> ImageState | None:
        return next((image for image in reversed(self.images) if image.layer is not None), None)

    def _take_in(self, layer: Layer) -> ImageState | None:
        """Give an image layer its state, or a truth layer to the image that it came with."""
        if is_source(layer):
            image = self.image_of(layer) or self.add_image(layer)
            image.is_deleted = False
            assert image.display is not None
            self.canvas.add(image.display)
            return image
        if layer.metadata.get(ROLE) == "truth":
            for image in self.images:
                if image.came_with(layer):
                    image.drawings.attach("truth", layer)
        return None

    def _layer_inserted(self, event: Any) -> None:
        image = self._take_in(event.value)
        if image is None or not self._is_started:
            return
        is_aid = _looks_like_truth(image.layer) or _is_picture_of(image.layer, self.current)
        if self.current.layer is None or not is_aid:
            self._choose_new(image)

    def _choose_new(self, image: ImageState | None) -> None:
        """Choose it. If napari has misread its file, open that in our own way instead."""
        self.choose(image)
        if image is None or image.source is None or not image.layer.visible:
            return
        if (start := image.layer.metadata.pop(STARTS_WITH, None)) is not None:
            question, recipe = start
            if recipe is not None:
                image.use_recipe(recipe)
            if question != image.question:
                self.look_for(question)
        with suppress(ValueError, TypeError, OSError):  # this runs inside the user's own `open`
            if image.settings == Recipe() and image.question == UNUSUAL:  # the user has set nothing
                image.resume()
        with suppress(ValueError, TypeError, OSError):
            if image.source.is_misread():
                add_layers(self.viewer, File(Path(image.layer.source.path)).layers())
                self.canvas.swap(hide=[image.layer])

    def _layer_removed(self, event: Any) -> None:
        layer = event.value
        was_current = layer is self.current.layer
        for image in list(self.images):
            image.forget(layer)
            if image.layer is None and image.result.score_layer is None:
                self._close(image, layer)
        is_closed = self.current not in (*self.images, self._blank)
        if is_closed or (was_current and self._newest() is not None):
            self.choose(self._newest())
        elif is_source(layer):
            self.activity.clear()
            self.settings_changed.emit()  # it may have been the earlier image

    def _close(self, image: ImageState, last_layer: Layer) -> None:
        self.images.remove(image)
        if decisions := image.keeper.unsaved_decisions:
            layer = image.source.layer if image.source else last_layer
            self.dropped.append(Dropped(layer, not image.source, decisions, image.result.histories))
            self.changed.emit()
        image.close()

    def _stop_jobs(self) -> None:
        for runner in self.findChildren(Runner):
            runner.cancel()


_SESSIONS: weakref.WeakKeyDictionary[Any, Session] = weakref.WeakKeyDictionary()


def _toggle_bare(viewer: Any) -> None:
    """Show the bare image, or its results again."""
    Session.watching(viewer).canvas.toggle_bare()


def _overlap(first: Layer, second: Layer) -> bool:
    first_low, first_high = first.extent.world[:, -2:]
    second_low, second_high = second.extent.world[:, -2:]
    return bool((first_low <= second_high).all() and (second_low <= first_high).all())


def _is_picture_of(layer: Layer, image: ImageState) -> bool:
    """A colour picture that is added to a cube is for looking at, unless it is another file's."""
    cube = image.layer
    if cube is None or cube.rgb or image.band_axis is None:
        return False
    if not layer.rgb or ORIGIN in layer.metadata:
        return False
    return not layer.source.path or full_data(layer).shape[:-1] == grid_shape(cube, image.band_axis)


def _looks_like_truth(layer: Layer) -> bool:
    """A picture of two values is more likely the truth than the next image to search."""
    data = full_data(layer)
    if not isinstance(data, np.ndarray) or layer.ndim != 2 or data.size >= LARGEST_TRUTH_PIXELS:
        return False
    return bool(((data == data.min()) | (data == data.max())).all())
