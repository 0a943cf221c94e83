"""The "Detect anomalies" dock."""

from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any

from magicgui.widgets import Container
from napari.layers import Layer

import levar
from levar.labelled.units import evenly_spaced
from levar.recipe.settings import Recipe
from napari_levar.docks import typed
from napari_levar.docks.detect.detect_layout import Buttons, arrange
from napari_levar.docks.detect.dropping import Dropping
from napari_levar.docks.detect.form import BY_NUMBER, Form, rescaled
from napari_levar.docks.detect.loader import READING, Loader
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.saver import RECIPES, Saver
from napari_levar.docks.tune.slider import ThresholdSlider
from napari_levar.layers import band_label
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import (
    ORIGIN,
    data_of,
    full_data,
    is_source,
    stated_wavelengths,
    unwrapped,
)
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import set_shown
from napari_levar.qt.window import after_docking
from napari_levar.session import carry, running
from napari_levar.session.result_layers import show_run
from napari_levar.session.tuning import Tuning
from napari_levar.session.warm_up import WarmUp, for_runs
from napari_levar.session.workspace import Workspace

CUSTOM = "Custom"  # the preset shown once a setting differs from all presets


class DetectWidget(Container):
    """Builds a recipe from its controls, and runs `levar.detect` on a layer with it."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = unwrapped(napari_viewer)
        self.activity = Activity(self.native)
        self.inputs, self.form = Inputs(self.viewer), Form()
        self.loader = Loader(self.viewer, self.activity, self.inputs, self._show_saved_work)
        self.saver = Saver(self.activity, self.recipe, self.tuning)
        self.slider = ThresholdSlider(self.native)
        self.buttons = Buttons(self, [*levar.PRESETS, CUSTOM])
        self.sections = arrange(self)
        # The tuned object settings that a preset or recipe overrules, until the next run.
        self._overruled: dict[str, Any] | None = None

        self.inputs.image_changed.connect(self._follow_image)
        self.inputs.image.native.activated.connect(self.activity.clear)
        self.inputs.truth_picked.connect(self._judge_by_new_truth)
        for control in self.form.controls():
            control.changed.connect(self._name_preset)
        self.form.band_mode.changed.connect(self._suggest_band)
        self.form.wavelength_range.changed.connect(self._label_bands)
        self.buttons.preset.changed.connect(self._apply_preset)
        self.activity.runner.busy_changed.connect(self._follow_activity)
        self.viewer.layers.events.removed.connect(self._layer_removed)
        self.viewer.layers.events.inserted.connect(self._layer_inserted)
        self._dropping = Dropping(self.native)
        self._dropping.dropped.connect(self._open_dropped)
        self.native_parent_changed.connect(self._docked_or_closed)
        self.form.show(Recipe())
        self._follow_image()
        self._warming_up = WarmUp(self.native, self.activity.runner)

    @property
    def busy(self) -> bool:
        return self.activity.runner.busy

    def tuning(self) -> Tuning | None:
        """The result that the slider acts on."""
        tuning = self.slider.tuning
        return tuning if tuning is not None and tuning.own is not None else None

    def recipe(self) -> Recipe:
        """The settings on the screen, with the threshold and the sizes as they were tuned."""
        recipe, tuning = self.form.recipe().replace(**self.inputs.settings()), self.tuning()
        if tuning is None or _object_settings(tuning.recipe) == self._overruled:
            return recipe
        return rescaled(tuning.recipe, recipe.replace(**_object_settings(tuning.recipe)))

    def set_recipe(self, recipe: Recipe) -> None:
        self.form.show(recipe)
        self.inputs.treat_as_stack(recipe.stack)
        tuning = self.tuning()
        self._overruled = tuning and _object_settings(tuning.recipe)
        self._name_preset()

    def ask_load_recipe(self) -> None:
        if path := dialogs.file_to_open(self.native, "Load a recipe", RECIPES):
            self.load_recipe(path)

    def load_recipe(self, path: str | PathLike[str]) -> None:
        with self.activity.reporting():
            self.set_recipe(Recipe.load(path))
            self.activity.status.say("Loaded the recipe. Press Run to apply it.")

    def run(self) -> None:
        inputs = self.inputs
        self.activity.runner.cancel()
        with self.activity.reporting():
            source, band_axis = inputs.chosen()
            truth, region, left_out = map(
                inputs.drawing, (inputs.truth, inputs.region, inputs.left_out)
            )
            # A loaded recipe's answers are about other files than this one.
            reading = dict.fromkeys(READING) if ORIGIN in source.metadata else {}
            recipe = self.form.recipe().replace(**reading | inputs.settings())
            work = partial(running.run, data_of(source, band_axis), recipe, truth, region, left_out)
            doing = "Running" if for_runs.done else "Running. The first time, this takes longer"
            show = partial(self._show, source, full_data(source), band_axis)
            self.activity.start(doing, work, show, on=source)

    def open_tuning_dock(self) -> None:
        dock, _ = self.viewer.window.add_plugin_dock_widget(
            "napari-levar", "Tune and review", tabify=True
        )
        dock.show()
        dock.raise_()

    def _show(
        self, source: Layer, data: Any, band_axis: int | None, outcome: running.Outcome
    ) -> None:
        if full_data(source) is not data:
            raise ValueError("The image changed during the run. Press Run again.")
        before, recipe = self.tuning(), outcome.detection.recipe
        overrule = before is not None and _object_settings(before.recipe) == self._overruled
        tuning = show_run(self.viewer, source, band_axis, outcome, source.name)
        if overrule and (outcome.curve is not None or not carry.needs_truth(recipe)):
            tuning.update(**_object_settings(recipe))
        self._overruled = None
        self._follow_image()
        self.activity.status.say(running.describe(outcome))

    def _show_saved_work(
        self, source: Layer | None, saved: Any, outcome: running.Outcome, name: str
    ) -> None:
        self.form.show(saved.recipe)
        self.inputs.treat_as_stack(saved.recipe.stack)
        band_axis = self.inputs.band_axis.value
        tuning = show_run(self.viewer, source, band_axis, outcome, source.name if source else name)
        tuning.set_review(saved.review or levar.Review())
        self._overruled = None
        self.slider.attach(tuning)
        self._name_preset()
        missing = " Its image is not at hand, so only the results are shown." * (source is None)
        self.activity.status.say(f"Reopened {name}.{missing}")

    def _follow_image(self) -> None:
        source = self.inputs.image.value
        self.inputs.show_what_applies()
        score = None if source is None else Overlays.of(source).layer(self.viewer, "score")
        self.slider.attach(None if score is None else Workspace.of(self.viewer).tuning_of(score))
        self._label_bands()

    def _follow_activity(self) -> None:
        self.buttons.enable(run=self.activity.may_be_replaced, files=not self.busy)

    def _cubes(self) -> list[tuple[Layer, int]]:
        """The chosen image and its bands-first view, each with its band axis."""
        source, band_axis = self.inputs.image.value, self.inputs.band_axis.value
        if source is None or band_axis is None or source.rgb:
            return []
        view = Overlays.of(source).layer(self.viewer, "view")
        return [(source, band_axis), *([] if view is None else [(view, view.ndim - 3)])]

    def _label_bands(self) -> None:
        cubes, box = self._cubes(), self.form.wavelength_range
        wavelengths = stated_wavelengths(self.inputs.image.value) if cubes else None
        unknown = bool(cubes) and wavelengths is None
        set_shown(box, unknown or bool(box.value))
        for layer, band_axis in cubes:
            with suppress(ValueError):  # half typed
                if unknown and (ends := typed.read_range(box.value)):
                    wavelengths = evenly_spaced(ends, full_data(layer).shape[band_axis])
            band_label.watch(self.viewer).tell(layer, band_axis, wavelengths)

    def _suggest_band(self, mode: str) -> None:
        for layer, band_axis in self._cubes():
            band = band_label.band_on_screen(self.viewer, layer, band_axis)
            if mode == BY_NUMBER and band is not None and not self.form.band_numbers.value:
                self.form.band_numbers.value = str(band)

    def _judge_by_new_truth(self) -> None:
        tuning = self.tuning()
        if tuning is not None and tuning.source_layer is self.inputs.image.value is not None:
            with self.activity.reporting():
                drawing = self.inputs.drawing(self.inputs.truth)
                tuning.set_truth((lambda: None) if drawing is None else drawing.truth)

    def _apply_preset(self, name: str) -> None:
        if name != CUSTOM:
            about_the_image = self.form.wavelength_range.value
            self.set_recipe(levar.PRESETS[name])
            self.form.wavelength_range.value = about_the_image

    def _name_preset(self) -> None:
        names = [CUSTOM]
        with suppress(ValueError):
            recipe = self.form.recipe().replace(wavelength_range=None)
            names = [name for name, preset in levar.PRESETS.items() if preset == recipe] or names
        if self.buttons.preset.value not in names:
            with self.buttons.preset.changed.blocked():
                self.buttons.preset.value = names[0]

    def _open_dropped(self, path: str) -> None:
        if self.busy:
            self.activity.status.complain("Drop the file again when this job is done.")
        else:
            (self.load_recipe if path.endswith(".toml") else self.loader.open)(path)

    def _layer_removed(self, event: Any) -> None:
        self.activity.stop_if_on(event.value)
        tuning = self.slider.tuning
        if tuning is not None and tuning.score_layer in (None, event.value):
            self.slider.attach(None)

    def _layer_inserted(self, event: Any) -> None:
        source = self.inputs.image.value
        if is_source(event.value):
            self.activity.clear()
        elif source is not None and event.value is Overlays.of(source).layer(self.viewer, "score"):
            self._follow_image()  # another dock may have made it

    def _docked_or_closed(self) -> None:
        self.activity.stop_if_closed()
        after_docking(self.native, self._dropping.watch_canvas)


def _object_settings(recipe: Recipe) -> dict[str, Any]:
    return {name: getattr(recipe, name) for name in carry.TUNED[0] + carry.TUNED[1]}
