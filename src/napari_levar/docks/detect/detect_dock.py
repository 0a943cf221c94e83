"""The "Detect anomalies" dock."""

from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any
from weakref import WeakKeyDictionary

from magicgui.widgets import Container
from napari.layers import Layer
from qtpy.QtWidgets import QSizePolicy, QWidget

import levar
from levar.colour import is_photograph
from levar.recipe.settings import DETECTOR, Recipe
from napari_levar.docks.detect import form as forms
from napari_levar.docks.detect.loader import Dropping, Loader
from napari_levar.docks.detect.view_choice import ViewChoice
from napari_levar.docks.drawn import Drawn
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.saver import RECIPES, Saver
from napari_levar.docks.tune.kept_work import KeptOffer
from napari_levar.docks.tune.slider import ThresholdSlider
from napari_levar.layers.canvas import Canvas
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import (
    FOUND,
    full_data,
    is_source,
    scene_of,
    stated_wavelengths,
    unwrapped,
)
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import (
    SPACING,
    Choice,
    Section,
    button,
    column,
    menu_button,
    row,
    tip,
    vertical,
)
from napari_levar.qt.window import after_docking, scrolled
from napari_levar.session import running
from napari_levar.session.result_layers import show_run
from napari_levar.session.tuning import Tuning
from napari_levar.session.warm_up import WarmUp, is_cold
from napari_levar.session.workspace import Workspace

CUSTOM = "Custom"  # the preset shown once a setting differs from all presets
PRESETS = {"Default": Recipe(), **levar.PRESETS}


class DetectWidget(Container):
    """Builds a recipe from its controls, and runs `levar.detect` on a layer with it."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = unwrapped(napari_viewer)
        self._canvas, self._workspace = Canvas.of(self.viewer), Workspace.of(self.viewer)
        self.activity = Activity(self.native)
        self.inputs, self.form = Inputs(self.viewer), forms.Form()
        self.view = ViewChoice(self.viewer, self.inputs, self.activity)
        self.loader = Loader(self.viewer, self.activity, self.inputs, self._show_saved_work)
        self.drawn = Drawn(self.viewer, self.inputs, self.activity)
        self.saver = Saver(self.activity, self.recipe, self.tuning)
        self.slider = ThresholdSlider(self.native)
        self.offer = KeptOffer(self.viewer, self._run_with)
        self.buttons = Buttons(self)
        self._arrange()
        self._of_images: WeakKeyDictionary[Layer, forms.OfTheImage] = WeakKeyDictionary()
        self._of_new_images = forms.OfTheImage()  # unless a recipe was loaded
        self._warming_up = WarmUp(self.native, self.activity)

        self.inputs.image_changed.connect(self._follow_image)
        self.inputs.image.native.activated.connect(self.activity.clear)
        self.inputs.truth_picked.connect(self._judge_by_new_truth)
        self.form.changed.connect(self._name_preset)
        self.form.changed.connect(self._expect_a_run)
        self.form.band_mode.changed.connect(self._suggest_band)
        self.form.wavelength_range.changed.connect(self._label_bands)
        self.form.changed.connect(self._remember)
        self.buttons.preset.changed.connect(self._apply_preset)
        self.activity.runner.busy_changed.connect(self._follow_activity)
        self.viewer.layers.events.removed.connect(self._layer_removed)
        self.viewer.layers.events.inserted.connect(self._layer_inserted)
        self._dropping = Dropping(self.native)
        self._dropping.dropped.connect(self._open_dropped)
        self.native_parent_changed.connect(self._docked_or_closed)
        self._follow_image()

    @property
    def busy(self) -> bool:
        return self.activity.runner.busy or self.view.runner.busy

    def tuning(self) -> Tuning | None:
        """The result that the slider acts on."""
        tuning = self.slider.tuning
        return tuning if tuning is not None and tuning.analysis is not None else None

    def recipe(self) -> Recipe:
        """The settings on the screen, with the threshold and the sizes as they were tuned."""
        recipe, tuning = self.form.recipe().replace(**self.inputs.settings()), self.tuning()
        return recipe if tuning is None else tuning.recipe_for(recipe)

    def set_recipe(self, recipe: Recipe) -> None:
        self.inputs.treat_as_stack(recipe.stack)
        self.form.show(recipe)
        if (tuning := self.tuning()) is not None:
            tuning.forget_tuning()

    def ask_load_recipe(self) -> None:
        if path := dialogs.file_to_open(self.native, "Load a recipe", RECIPES):
            self.load_recipe(path)

    def load_recipe(self, path: str | PathLike[str]) -> None:
        with self.activity.reporting():
            self.set_recipe(Recipe.load(path))
            self._of_new_images = self.form.of_the_image
            self.activity.status.say("Loaded the recipe. Press Run to apply it.")

    def run(self) -> None:
        inputs = self.inputs
        self.activity.runner.cancel()
        with self.activity.reporting():
            source, band_axis = inputs.chosen()
            drawings = map(inputs.drawing, (inputs.truth, inputs.region, inputs.left_out))
            recipe = self.form.recipe().replace(**inputs.settings(alone=True))
            if inputs.region.value is not None and FOUND in inputs.region.value.metadata:
                recipe = recipe.replace(region="all", margin=0)  # it is that region, corrected
            work = partial(running.run, scene_of(source, band_axis), recipe, *drawings)
            doing = "Running. The first time, this takes longer" if is_cold() else "Running"
            show = partial(self._show, source, full_data(source), band_axis)
            self.activity.start(doing, work, show, on=source)

    def open_tuning_dock(self) -> None:
        dock, _ = self.viewer.window.add_plugin_dock_widget(
            "napari-levar", "Tune and review", tabify=True
        )
        dock.show()
        dock.raise_()

    def _run_with(self, recipe: Recipe) -> None:
        self.set_recipe(recipe)
        self.run()

    def _arrange(self) -> None:
        """Settings that scroll if they must, above Run and what follows from it."""
        inputs, form, buttons, activity = self.inputs, self.form, self.buttons, self.activity
        self._main = column(
            *(inputs.image, self.view, inputs.band_axis),
            row(inputs.truth, buttons.truth, label="Truth", tooltip=inputs.truth.tooltip),
            row(buttons.preset, buttons.recipe, label="Preset", tooltip=buttons.preset.tooltip),
            *(form.band_mode, form.bands, form.wavelengths, form.wavelength_range),
            *form.widgets(lambda one: one.in_sight),
        )
        cleaning = form.widgets(lambda one: not one.in_sight and one.group != DETECTOR)
        self.sections = [
            Section(
                "Region, scale and cleaning",
                [inputs.region, inputs.left_out, *cleaning],
                tooltip="Confine the search to a part of the image, and take out flaws and noise.",
            ),
            Section(
                "More options",
                form.widgets(lambda one: not one.in_sight and one.group == DETECTOR),
                tooltip="Settings of the detector that seldom need a change.",
            ),
        ]
        layout = vertical(settings := QWidget())
        for part in (self._main.native, *self.sections):
            layout.addWidget(part)
        layout.addStretch()
        self.extend(
            [
                row(buttons.open, buttons.other_ways, buttons.reopen),
                activity.status,  # above Run, which a longer message must not move
                row(buttons.run, activity.progress),
                row(buttons.tune, buttons.export, buttons.folder),
            ]
        )
        layout = self.native.layout()
        layout.insertWidget(1, scrolled(settings), 1)
        layout.insertWidget(2, self.offer)
        layout.insertWidget(5, self.slider)
        layout.setSpacing(2 * SPACING)
        self.margins = (2 * SPACING,) * 4
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _show(
        self, source: Layer, data: Any, band_axis: int | None, outcome: running.Outcome
    ) -> None:
        if full_data(source) is not data:
            raise ValueError("The image changed during the run. Press Run again.")
        show_run(self.viewer, source, band_axis, outcome, source.name)
        self._follow_image()
        self.activity.status.say(outcome.text)

    def _show_saved_work(self, source: Layer | None, outcome: running.Outcome, name: str) -> None:
        self.set_recipe(outcome.analysis.recipe)
        band_axis = self.inputs.band_axis.value
        tuning = show_run(self.viewer, source, band_axis, outcome, source.name if source else name)
        self.slider.attach(tuning)
        missing = " Its image is not at hand, so only the results are shown." * (source is None)
        self.activity.status.say(f"Reopened {name}.{missing}")

    def _follow_image(self) -> None:
        source, band_axis = self.inputs.image.value, self.inputs.band_axis.value
        self.inputs.show_what_applies()
        kind, scene, score, own = forms.CUBE, None, None, self._of_new_images
        if source is not None:
            own = self._of_images.get(source, own)
            score = Overlays.of(source).layer(self.viewer, "score")
            kind = forms.ONE_BAND if band_axis is None else kind
            with suppress(ValueError, TypeError):  # Run will say what is wrong with the image
                scene = scene_of(source, band_axis)
                kind = forms.PHOTOGRAPH if is_photograph(scene) else kind
        self.offer.offer(scene if score is None else None, self.inputs.settings().get("variable"))
        self.slider.attach(None if score is None else self._workspace.tuning_of(score))
        self.form.of_the_image = own
        states = source is None or stated_wavelengths(source) is not None
        self.form.suit(
            kind, states_wavelengths=states, states_scale=bool(scene and scene.pixel_size)
        )
        self._label_bands()

    def _follow_activity(self) -> None:
        self.buttons.enable(run=self.activity.may_be_replaced, files=not self.activity.runner.busy)

    def _expect_a_run(self) -> None:
        with suppress(ValueError, TypeError):
            self._warming_up.expect(scene_of(*self.inputs.chosen()), self.form.recipe())

    def _label_bands(self) -> None:
        ends = None
        with suppress(ValueError):  # half typed
            ends = self.form.controls["wavelength_range"].read()
        self.view.follow_image(ends)

    def _remember(self) -> None:
        if (source := self.inputs.image.value) is None:
            self._of_new_images = self.form.of_the_image
        else:
            self._of_images[source] = self.form.of_the_image

    def _suggest_band(self, mode: str) -> None:
        if mode == forms.BY_NUMBER and not self.form.bands.value:
            source = self.inputs.image.value
            if source is not None and (band := self._canvas.band_on_screen(source)) is not None:
                self.form.bands.value = str(band)

    def _judge_by_new_truth(self) -> None:
        tuning = self.tuning()
        if tuning is not None and tuning.source_layer is self.inputs.image.value is not None:
            with self.activity.reporting():
                drawing = self.inputs.drawing(self.inputs.truth)
                tuning.set_truth((lambda: None) if drawing is None else drawing.truth)

    def _apply_preset(self, name: str) -> None:
        if name != CUSTOM:
            typed, self._of_new_images = self.form.of_the_image, forms.OfTheImage()
            self.set_recipe(PRESETS[name])
            self.form.of_the_image = typed._replace(taught=None)

    def _name_preset(self) -> None:
        names = [CUSTOM]
        with suppress(ValueError):
            recipe = self.form.recipe().replace(wavelength_range=None, pixel_size=None)
            names = [name for name, preset in PRESETS.items() if preset == recipe] or names
        if self.buttons.preset.value not in names:
            with self.buttons.preset.changed.blocked():
                self.buttons.preset.value = names[0]

    def _open_dropped(self, paths: list[str]) -> None:
        if self.activity.runner.busy:
            self.activity.status.complain("Drop the file again when this job is done.")
        elif len(paths) > 1:
            self.loader.open_bands(paths)
        else:
            (self.load_recipe if paths[0].endswith(".toml") else self.loader.open)(paths[0])

    def _layer_removed(self, event: Any) -> None:
        if is_source(event.value):
            self.activity.clear()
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


class Buttons:
    def __init__(self, dock: DetectWidget) -> None:
        loader, saver = dock.loader, dock.saver
        self.open = button(
            "Open…", "Open a cube, an image or a photograph, or drop one here.", loader.ask_open
        )
        self.other_ways = menu_button(
            "Combine",
            "Open several files as one cube, or a lab scan with its references.",
            ("VIS and NIR files…", "Join a visible and a near-infrared file.", loader.ask_join),
            ("One file for each band…", "Choose all the files of one cube.", loader.ask_open_bands),
            (
                "Scan with white and dark references…",
                "Calibrate a scan with references that are not named like it.",
                loader.ask_open_with_references,
            ),
            (
                "Scan without its references…",
                "Open the raw counts, although references lie beside the scan.",
                loader.ask_open_raw,
            ),
        )
        self.reopen = button(
            "Reopen…",
            "Go on with exported work: its score, settings and review.",
            loader.ask_reopen,
        )
        self.truth = button(
            "File…", "Open a map or a table of the known anomalies.", loader.ask_open_truth
        )
        self.preset = Choice(
            choices=[*PRESETS, CUSTOM], tooltip=tip("Ready-made settings for a kind of image.")
        )
        self.preset.native.setMinimumContentsLength(11)
        self.recipe = menu_button(
            "Recipe",
            "Save or load the settings, or copy them as a script.",
            ("Load…", "Take all settings from a recipe file.", dock.ask_load_recipe),
            ("Save…", "Write all settings, with the threshold, to a file.", saver.ask_save_recipe),
            ("Copy as Python", "Copy a script that makes this result.", saver.copy_as_python),
        )
        self.run = button("Run", "Score every pixel, and flag those above the threshold.", dock.run)
        self.run.native.setStyleSheet("QPushButton { font-weight: bold; padding: 5px 18px }")
        self.tune = button(
            "Review…", "Check each object, tune the sizes, or start a study.", dock.open_tuning_dock
        )
        self.export = button(
            "Export…",
            "Write the score, the mask, the table of objects, the ROC, a picture and the recipe.",
            saver.ask_export,
        )
        self.folder = button(
            "Folder…",
            "Run these settings, with this threshold, on every image in a folder.",
            saver.ask_run_folder,
        )

    def enable(self, *, run: bool, files: bool) -> None:
        self.run.enabled = run
        for control in (self.open, self.other_ways, self.reopen, self.truth, self.recipe):
            control.enabled = files
        self.export.enabled = self.folder.enabled = files
