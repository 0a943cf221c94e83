"""All that the window knows about one image."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from levar import Recipe, Scene
from levar.base.arrays import Array
from levar.photograph import is_photograph
from levar.recipe.settings import DETECTOR, OBJECTS, THRESHOLDS, settings_in
from levar.workflow.kept import Kept
from napari_levar.layers.canvas import Canvas, Display
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import ORIGIN, PAIR, ROLE, Source, full_data
from napari_levar.qt.activity import Activity
from napari_levar.session import fitting, running, settings, warm_up
from napari_levar.session.drawings import ROLES, Drawings
from napari_levar.session.files import ANSWERS
from napari_levar.session.questions.question import (
    LIKE,
    NORMAL,
    QUESTIONS,
    SINCE,
    UNUSUAL,
    asked_by,
)
from napari_levar.session.result import Result
from napari_levar.session.result_layers import ResultLayers
from napari_levar.session.review.keeping import Keeper
from napari_levar.session.run_layers import put_run_layers

# The kinds of image. Each has its own way of choosing bands.
CUBE = "cube"
PHOTOGRAPH = "photograph"
ONE_BAND = "one band"


@dataclass(frozen=True, eq=False)
class RunInputs:
    """What a run started from, to tell later whether any of it has changed."""

    settings: Recipe
    data: Array
    band_axis: int | None
    region_layers: tuple[Any, Any]
    region_edits: int
    question: str
    earlier: "ImageState | Path | None"


class ImageState(QObject):
    """One image: its scene, settings, drawings, result, layers and messages.

    It may have no `layer`. That is so for a score made elsewhere, for saved work whose image is
    not at hand, after the user has deleted the image, and for the session's blank state.

    Attributes
    ----------
    settings
        What the user has set for the next run. Change it with `change` or `use_recipe`.
    question, earlier
        What the next run looks for, and for "since" the earlier image. Change them with `look_for`.
    settings_problem
        Why a setting that the user is typing cannot be read, or "".
    activity
        Its run, and the last message about it.
    fit, fitting
        Its AR model, and the job that fits one.
    """

    changed = Signal()  # anything did
    settings_changed = Signal()  # what the next run starts from; not for a tuned threshold
    layers_added = Signal()  # by a run or a fit

    def __init__(self, viewer: Any, canvas: Canvas, layer: Layer | None = None) -> None:
        super().__init__()
        self._viewer = viewer
        self.source = None if layer is None else Source(layer)
        self.is_deleted = False
        self.settings = Recipe()
        self.question = UNUSUAL
        self.earlier: ImageState | Path | None = None
        self._references: dict[str, Any] = {}  # of the questions that were asked before
        self.settings_problem = ""
        self.has_own_settings = False
        self.run_inputs: RunInputs | None = None  # of the result
        self.activity = Activity()
        self.fit: fitting.Outcome | None = None
        self.fitting = Activity()
        self.overlays = Overlays(viewer, layer)
        self.display = None if self.source is None else Display(self.source, self.overlays)
        self.drawings = Drawings(viewer, self.grid, self.kept, self.activity)
        self.result = Result()
        self.keeper = Keeper(self.result)
        self.result_layers = ResultLayers(viewer, canvas, self.result)

        for part in (self.result, self.activity, self.fitting):
            part.changed.connect(self.changed)
        self.settings_changed.connect(self.changed)
        self.changed.connect(self._mark_outdated)
        self.drawings.changed.connect(self.settings_changed)
        self.drawings.truth_changed.connect(self._judge_again)
        self.result.tuned.connect(self._take_tuned)
        if layer is not None:
            self._shape = full_data(layer).shape
            layer.events.data.connect(self._data_changed)

    @property
    def layer(self) -> Any:
        """The image's layer, or None if it has none in the viewer."""
        return None if self.source is None or self.is_deleted else self.source.layer

    @cached_property
    def band_axis(self) -> int | None:
        """The axis of the layer that holds the bands. Change it with `set_band_axis`."""
        return None if self.source is None else self.source.guess_band_axis()

    @cached_property
    def kind(self) -> str:
        if self.layer is None:
            return CUBE  # whose choice of bands is the widest
        with suppress(ValueError, TypeError):  # Run will say what is wrong with the image
            if is_photograph(self.scene()):
                return PHOTOGRAPH
        return ONE_BAND if self.band_axis is None else CUBE

    @property
    def band_count(self) -> int | None:
        """None if there is no image, or if it cannot be read."""
        with suppress(ValueError, TypeError):
            return self.scene().band_count
        return None

    @property
    def busy(self) -> bool:
        return self.activity.busy or self.result.busy

    @property
    def region_is_newer(self) -> bool:
        """Whether the region was edited after the result was made."""
        inputs = self.run_inputs
        return inputs is not None and inputs.region_edits != self.drawings.region_edits

    @property
    def is_outdated(self) -> bool:
        """Whether the result is of other settings, pixels or regions than a run would use now."""
        inputs = self.run_inputs
        if inputs is None or self.layer is None:
            return False
        tuned = settings.values(self.result.recipe, settings.TUNED)
        return (
            self.region_is_newer
            or inputs.region_layers != self.drawings.region_layers
            or inputs.data is not full_data(self.layer)
            or inputs.band_axis != self.band_axis
            or (inputs.question, inputs.earlier) != (self.question, self.earlier)
            or settings.values(self.settings, settings.TUNED) != tuned
            or settings.scoring(self.settings) != settings.scoring(inputs.settings)
        )

    def require_source(self) -> Source:
        if self.source is None or self.is_deleted:
            raise ValueError("Open an image first, or choose one. Try File > Open Sample > LevAR.")
        return self.source

    def scene(self) -> Scene:
        return self.require_source().scene(self.band_axis)

    def grid(self) -> tuple[Layer, int | None]:
        """The layer on whose pixels the drawings lie, and its band axis."""
        if self.layer is None and self.result.score_layer is not None:
            return self.result.score_layer, None
        return self.require_source().layer, self.band_axis

    def kept(self) -> Kept | None:
        """Where the work on this image is saved. None if it has no file."""
        if self.layer is None or self.require_source().origin is None:
            return None
        scene = self.scene()
        if scene.path is None:
            return None
        return Kept.of(scene.path, scene.stacked + scene.shape, self.reading().get("variable"))

    def resume(self) -> None:
        """Take the settings of a kept review, so that Run brings all that work back."""
        scene = self.scene()
        if scene.path is None:
            return
        as_cube = (*scene.stacked, *scene.shape)
        as_stack = (*scene.stacked, scene.band_count, *scene.shape)
        for shape in (as_cube, as_stack):
            kept = Kept.of(scene.path, shape, self.reading().get("variable"))
            if kept.work.review and kept.recipe:
                self.use_recipe(kept.recipe)
                return

    def layers(self) -> list[Layer]:
        """The image, the truth that came with it, and its results, in the viewer's order."""
        own = {self.layer, *self.overlays.layers.values(), *self.result_layers.all()}
        return [layer for layer in self._viewer.layers if layer in own or self.came_with(layer)]

    def came_with(self, layer: Layer) -> bool:
        """Whether the layer is a truth or a region that was opened or made for this image."""
        pair = self.source and self.source.layer.metadata.get(PAIR)
        return bool(pair) and ROLE in layer.metadata and layer.metadata.get(PAIR) == pair

    def reading(self) -> dict[str, Any]:
        """The settings that follow from the layer, and from how its file was opened."""
        if self.layer is None:
            return {}
        layer = self.layer
        origin = self.require_source().origin
        ndim = full_data(layer).ndim
        reading: dict[str, Any] = {}
        if ndim > 2:
            file_says_so = origin is not None and origin.scene.stacked
            reading["stack"] = not file_says_so and (ndim > 3 or self.band_axis is None)
        if ORIGIN in layer.metadata:
            reading |= layer.metadata[ORIGIN].reading
        elif ndim > 3 or (ndim == 3 and layer.source.path and not layer.rgb):
            reading["channel_axis"] = self.band_axis
        return reading

    def recipe(self) -> Recipe:
        """The settings as a recipe for other files."""
        if self.settings_problem:
            raise ValueError(self.settings_problem)
        if self.question in (LIKE, NORMAL) and not self.settings.has_reference:
            raise ValueError(QUESTIONS[self.question].missing)
        recipe = settings.applicable(self.settings)
        if self.question == SINCE and recipe.detector != "spots":
            recipe = settings.without(recipe, (*settings_in(DETECTOR), "flatten", "robust_flatten"))
        return recipe.replace(**self.reading())

    def look_for(self, question: str, reference: Any = None) -> None:
        """Ask this question, of this reference or else of the one that it had last.

        That is a recipe's `like` or `normal`, or for "since" another image or a file.
        """
        self._references[self.question] = self.earlier or self.settings.like or self.settings.normal
        reference = self._references.get(question) if reference is None else reference
        changes = {name: reference if name == question else None for name in (LIKE, NORMAL)}
        if question != self.question:  # its score has another scale, and other objects
            changes |= {**settings.NO_THRESHOLD, "taught": None}
        recipe = self.settings.replace(**changes)
        self.question = question
        self.earlier = reference if question == SINCE else None
        self._set_settings(recipe)

    def earlier_image(self) -> Scene | Path | None:
        """What `levar.detect` gets as `since`."""
        if self.question != SINCE:
            return None
        if isinstance(self.earlier, Path):
            return self.earlier
        if self.earlier is None or self.earlier.layer is None:
            raise ValueError(QUESTIONS[SINCE].missing)
        return self.earlier.scene()

    def change(self, **changes: Any) -> None:
        """Change some settings. A threshold value holds only for the scale it was chosen on."""
        before = self.settings
        after = before.replace(**changes)
        if not changes.keys() & THRESHOLDS and not settings.same_scale(before, after):
            if isinstance(after.threshold, float):
                after = after.replace(threshold=None)
            if self.run_inputs and settings.same_scale(self.run_inputs.settings, after):
                after = after.replace(**settings.values(self.result.recipe, THRESHOLDS))
        self._set_settings(after)

    def use_recipe(self, recipe: Recipe) -> None:
        """Replace all settings. The result stays as it is until the next run."""
        layer = self.layer
        if recipe.stack and layer is not None and layer.ndim == 3 and not layer.rgb:
            self.set_band_axis(None)
        self.settings_problem = ""
        if recipe.has_reference or self.question != SINCE:
            self.question = asked_by(recipe) or UNUSUAL
            self.earlier = None
        self._set_settings(recipe)

    def set_band_axis(self, band_axis: int | None) -> None:
        kind = self.kind
        self.band_axis = band_axis
        del self.kind
        if self.kind != kind:
            self.settings = settings.without_bands(self.settings)
        self.settings_changed.emit()

    def run(self) -> None:
        """Score the image in a worker, and show the result. An error becomes the message."""
        self.activity.runner.cancel()
        with self.activity.reporting():
            scene = self.scene()
            self.drawings.restore()
            drawings = map(self.drawings.read, ROLES)
            recipe = self._recipe_to_run()
            job = partial(running.run, scene, recipe, self.earlier_image(), *drawings)
            doing = "Running. The first time, this takes longer" if warm_up.is_cold() else "Running"
            self.has_own_settings = True
            self.activity.start(doing, job, partial(self._show_run, self._inputs()))

    def show_saved(self, outcome: running.Outcome, name: str, recipe: Recipe | None = None) -> None:
        """Show work that was reopened, under this name if its image is not at hand.

        The settings become `recipe`, or else those of the work.
        """
        self.use_recipe(recipe or outcome.analysis.recipe)
        self._show(self._inputs(), outcome, name if self.layer is None else self.layer.name)

    def fit_model(self, request: fitting.Request) -> None:
        """Fit an AR model in a worker, and show its residuals."""
        self.fitting.start("Fitting", partial(fitting.run, request), self._show_fit)

    def forget(self, deleted: Layer) -> None:
        """Let go of a layer that has left the viewer."""
        self.overlays.forget(deleted)
        self.result_layers.forget(deleted)
        if deleted is self.layer:
            self.is_deleted = True
            self.fit = None
            for activity in (self.activity, self.fitting):
                activity.runner.cancel()
                activity.clear()
            self.settings_changed.emit()
        if deleted is self.result.source_layer:
            self.result.source_layer = None
        if deleted is self.result.score_layer:
            self.run_inputs = None
            self.result.drop_score()
            self.activity.clear()
        self.drawings.forget(deleted)

    def close(self) -> None:
        self.drawings.save()
        self.result_layers.release()
        if self.source is not None:
            self.source.layer.events.data.disconnect(self._data_changed)

    def _set_settings(self, recipe: Recipe) -> None:
        self.settings = recipe
        self.has_own_settings = True
        if self.activity.is_error:  # it was about the settings before
            self.activity.clear()
        self.settings_changed.emit()

    def _take_tuned(self, tuned: dict[str, Any]) -> None:
        """What is tuned on the result holds for the next run too."""
        before = self.settings
        made_with = self.run_inputs.settings if self.run_inputs else self.result.recipe
        if self.run_inputs and self.run_inputs.question != self.question:
            tuned = {name: value for name, value in tuned.items() if name not in THRESHOLDS}
        self.settings = settings.carried(tuned, made_with, before)
        if self.settings.pixel_size != before.pixel_size:
            self.settings_changed.emit()
        if "pixel_size" in tuned and tuned["pixel_size"] != self.result.recipe.pixel_size:
            self.run()

    def _inputs(self) -> RunInputs:
        data = None if self.layer is None else full_data(self.layer)
        region = (self.drawings.region_layers, self.drawings.region_edits)
        return RunInputs(self.settings, data, self.band_axis, *region, self.question, self.earlier)

    def _recipe_to_run(self) -> Recipe:
        recipe = self.recipe()
        if ORIGIN in self.layer.metadata:  # a loaded recipe's answers were about other files
            recipe = settings.without(recipe, ANSWERS)
            recipe = recipe.replace(**self.reading())
        if self.drawings.replaces_found_region:
            recipe = settings.without(recipe, ("region", "margin"))
        return recipe

    def _show_run(self, inputs: RunInputs, outcome: running.Outcome) -> None:
        if inputs.data is not full_data(self.layer):
            raise ValueError("The image changed during the run. Press Run again.")
        self.activity.say(outcome.message, is_error=bool(outcome.analysis.detection.mismatch))
        self._show(inputs, outcome, self.layer.name)

    def _show(self, inputs: RunInputs, outcome: running.Outcome, name: str) -> None:
        analysis = outcome.analysis
        tuned = settings.values(self.settings, settings_in(OBJECTS))  # perhaps during the run
        if settings.same_scale(self.settings, inputs.settings):
            analysis = analysis.replace(**tuned)
        score = put_run_layers(self.overlays, self.layer, inputs.band_axis, outcome, name)
        if (region := self.overlays.layers.get("region")) is not None:
            region.events.paint.connect(self._take_painted_region)
        self.run_inputs = inputs
        self.layers_added.emit()  # first: the mask and the ROC are hidden if the score is
        self.result.show(score, analysis)

    def _show_fit(self, outcome: fitting.Outcome) -> None:
        fitting.put_layers(self.overlays, self.layer, outcome)
        self.fit = outcome
        self.fitting.say(outcome.message)
        self.layers_added.emit()

    def _take_painted_region(self, event: Any) -> None:
        """The region that a run found becomes the user's own once they paint on it."""
        if event.source is self.overlays.layers.get("region"):
            self.overlays.forget(event.source)
            self.drawings.choose_painted(event.source)

    def _mark_outdated(self) -> None:
        self.result_layers.set_outdated(self.is_outdated)

    def _judge_again(self) -> None:
        if self.result.score_layer is not None:
            with self.activity.reporting():
                truth = self.drawings.read("truth")
                self.result.set_truth((lambda: None) if truth is None else truth.truth)

    def _data_changed(self) -> None:
        assert self.source is not None
        shape = full_data(self.source.layer).shape
        fits = shape == self._shape
        self._shape = shape
        self.set_band_axis(self.band_axis if fits else self.source.guess_band_axis())
