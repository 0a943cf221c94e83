"""The "Detect anomalies" dock."""

from contextlib import suppress
from os import PathLike
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QSizePolicy, QWidget

import levar
from levar.recipe.settings import DETECTOR, SETTINGS, Recipe, Setting
from napari_levar.docks.detect.dropping import Dropping
from napari_levar.docks.detect.form import Form
from napari_levar.docks.detect.look_for import LookFor
from napari_levar.docks.detect.view_choice import ViewChoice
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.lesson_box import LessonBox
from napari_levar.docks.tune.kept_work import DeletedOffer
from napari_levar.docks.tune.slider import ThresholdSlider
from napari_levar.layers.scenes import unwrapped
from napari_levar.qt import dialogs
from napari_levar.qt.activity import StatusLine
from napari_levar.qt.controls import (
    SPACING,
    Choice,
    Section,
    button,
    column,
    menu_button,
    row,
    set_quietly,
    vertical,
)
from napari_levar.qt.window import after_docking, scrolled
from napari_levar.session import settings
from napari_levar.session.image import ImageState
from napari_levar.session.loading import Loader
from napari_levar.session.questions.question import LIKE, NORMAL, needs
from napari_levar.session.saving import RECIPES, Saver
from napari_levar.session.session import Session
from napari_levar.session.warm_up import WarmUp

CUSTOM = "Custom"  # the preset shown once a setting differs from all presets
PRESETS = {"Default": Recipe(), **levar.PRESETS}


class DetectWidget(Container):
    """Shows the session's current image: its settings, Run, and its threshold."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = unwrapped(napari_viewer)
        self.session = session = Session.of(self.viewer)
        self.loader = Loader(session)
        self.saver = Saver(session, session.activity)
        self.inputs = Inputs(session, self.native)
        self.look_for = LookFor(session, self.native)
        self.form = Form(session, self.native)
        self.view = ViewChoice(session, self.native)
        self.slider = ThresholdSlider(session, self.native)
        self.offer = DeletedOffer(session)
        self.lesson = LessonBox(session, self.native)
        self.buttons = Buttons(self)
        self._arrange()
        self._dropping = Dropping(self.native)
        self._dropping.dropped.connect(self._open_dropped)
        self.native_parent_changed.connect(self._docked)
        for part in (self.look_for, self.form, self.view, self.buttons):
            part.refresh()

    @property
    def image(self) -> ImageState:
        return self.session.current

    @property
    def busy(self) -> bool:
        """Whether a file is being read or written, or the image is being scored or counted."""
        return self.session.activity.busy or self.image.busy or self.view.runner.busy

    def ask_load_recipe(self) -> None:
        if path := dialogs.file_to_open(self.native, "Load a recipe", RECIPES):
            self.load_recipe(path)

    def load_recipe(self, path: str | PathLike[str]) -> None:
        with self.session.activity.reporting():
            self.session.use_recipe(Recipe.load(path))
            self.session.activity.say("Loaded the recipe. Press Run to apply it.")

    def run(self) -> None:
        self.image.run()

    def open_tuning_dock(self) -> None:
        dock, _ = self.viewer.window.add_plugin_dock_widget(
            "napari-levar", "Tune and review", tabify=True
        )
        dock.show()
        dock.raise_()

    def _arrange(self) -> None:
        """Settings that scroll if they must, above Run and what follows from it."""
        inputs = self.inputs
        form = self.form
        buttons = self.buttons
        main = column(
            *(inputs.image, self.view.choice, inputs.band_axis),
            row(inputs.truth, buttons.truth, label="Truth", tooltip=inputs.truth.tooltip),
            *self.look_for.widgets,
            row(buttons.preset, buttons.recipe, label="Preset", tooltip=buttons.preset.tooltip),
            *(form.band_mode, form.bands, form.wavelengths, form.wavelength_range),
            *form.widgets(lambda one: one.in_sight),
        )
        cleaning = form.widgets(lambda one: not one.in_sight and one.group != DETECTOR)
        region = Section(
            "Region, scale and cleaning",
            [inputs.region, inputs.left_out, *cleaning],
            tooltip="Confine the search to a part of the image, and take out flaws and noise.",
        )
        self.sections = [region, buttons.options]
        scrolling = QWidget()
        vertical(scrolling, main, *self.sections).addStretch()
        opening = row(buttons.open, buttons.other_ways, buttons.reopen)
        running = row(buttons.run, buttons.status.progress)
        self.extend([opening, running, row(buttons.tune, buttons.export, buttons.folder)])
        layout = self.native.layout()
        layout.insertWidget(2, self.slider)
        layout.insertWidget(1, scrolled(scrolling), 1)
        # What comes, goes or grows takes its room from the settings, and moves no button.
        layout.insertWidget(2, self.offer)
        layout.insertWidget(3, buttons.status.note)
        layout.insertWidget(4, self.lesson)
        layout.setSpacing(2 * SPACING)
        self.margins = (2 * SPACING,) * 4
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _open_dropped(self, paths: list[str]) -> None:
        if self.session.activity.busy:
            self.session.activity.complain("Drop the file again when this job is done.")
        elif len(paths) > 1:
            self.loader.open_bands(paths)
        elif paths[0].endswith(".toml"):
            self.load_recipe(paths[0])
        else:
            self.loader.open(paths[0])

    def _docked(self) -> None:
        after_docking(self.native, self._dropping.watch_canvas)


class Buttons(QObject):
    """The dock's buttons, its preset and its status line, which follow the session."""

    def __init__(self, dock: DetectWidget) -> None:
        super().__init__(dock.native)
        self._session = dock.session
        loader = dock.loader
        saver = dock.saver
        self.options = Section(
            "More options",
            dock.form.widgets(_is_option),
            tooltip="Settings of the detector that seldom need a change.",
        )
        self.status = StatusLine(self)
        self.warm_up = WarmUp(self)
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
        self.preset = Choice("Ready-made settings for a kind of image.", choices=[*PRESETS, CUSTOM])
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
        self.status.progress.native.setMaximumHeight(self.run.native.sizeHint().height())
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
        self.preset.changed.connect(self._use_preset)
        self._session.settings_changed.connect(self.refresh)
        self._session.changed.connect(self._follow_jobs)

    def refresh(self) -> None:
        self._follow_jobs()
        image = self._session.current
        options = (name for name, setting in SETTINGS.items() if _is_option(setting))
        has_options = any(needs(image.question, image.settings, name) for name in options)
        self.options.setHidden(not has_options)
        names = [name for name, preset in PRESETS.items() if _is_preset(image.settings, preset)]
        set_quietly(self.preset, names[0] if names else CUSTOM)
        with suppress(ValueError, TypeError):  # Run will say what is wrong with the image
            self.warm_up.expect(image.scene(), image.settings)

    def _follow_jobs(self) -> None:
        session = self._session
        self.status.follow(session.shown_activity)
        self.warm_up.hold(any(image.activity.busy for image in session.images))
        controls = (self.open, self.other_ways, self.reopen, self.truth, self.recipe)
        for control in (*controls, self.run, self.export, self.folder):
            control.enabled = not session.activity.busy  # nothing may cut its files short

    def _use_preset(self, name: str) -> None:
        if name != CUSTOM:
            self._session.use_preset(PRESETS[name])


def _is_option(setting: Setting) -> bool:
    return setting.group == DETECTOR and not setting.in_sight


def _is_preset(recipe: Recipe, preset: Recipe) -> bool:
    """Whether the recipe scores as the preset does, whatever the user says of this image."""
    recipe = settings.without(recipe, (*settings.IMAGE_FACTS, LIKE, NORMAL))
    return settings.scoring(recipe) == settings.scoring(preset)
