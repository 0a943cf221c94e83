"""The Detect dock's buttons, and where everything goes."""

from typing import TYPE_CHECKING

from magicgui.widgets import Container, PushButton
from qtpy.QtWidgets import QMenu, QSizePolicy

from napari_levar.qt.controls import SPACING, Choice, Section, button, column, row, tighten, tip
from napari_levar.qt.window import scrolled

if TYPE_CHECKING:
    from napari_levar.docks.detect.detect_dock import DetectWidget


class Buttons:
    def __init__(self, dock: "DetectWidget", presets: list[str]) -> None:
        loader, saver = dock.loader, dock.saver
        self.open = button(
            "Open…",
            "Open a MATLAB, ENVI, TIFF, HDF5, Zarr, NumPy or picture file, or drop one here.",
            loader.ask_open,
        )
        self.join = button(
            "Join…",
            "Open a visible (VIS) and a near-infrared (NIR) file as one cube.",
            loader.ask_join,
        )
        self.reopen = button(
            "Reopen…",
            "Go on with exported work: its score, settings and review.",
            loader.ask_reopen,
        )
        self.truth = button(
            "File…", "Open the map of the known anomalies from a file.", loader.ask_open_truth
        )
        self.preset = Choice(
            choices=presets, tooltip=tip("Ready-made settings for a kind of image.")
        )
        self.preset.native.setMinimumContentsLength(11)
        self.recipe = PushButton(
            text="Recipe", tooltip=tip("Save or load the settings, or copy them as a script.")
        )
        menu = QMenu(self.recipe.native)
        menu.setToolTipsVisible(True)
        for text, hint, slot in (
            ("Load…", "Take all settings from a recipe file.", dock.ask_load_recipe),
            ("Save…", "Write all settings, with the threshold, to a file.", saver.ask_save_recipe),
            ("Copy as Python", "Copy a script that makes this result.", saver.copy_as_python),
        ):
            action = menu.addAction(text)
            action.setToolTip(hint)
            action.triggered.connect(slot)
        self.recipe.native.setMenu(menu)
        self.recipe.native.setStyleSheet("QPushButton { padding: 3px 12px 3px 5px }")
        self.run = button("Run", "Score every pixel, and flag those above the threshold.", dock.run)
        self.run.native.setStyleSheet("QPushButton { font-weight: bold; padding: 5px 18px }")
        self.tune = button(
            "Tune…", "Tune the threshold and sizes, and review each object.", dock.open_tuning_dock
        )
        self.export = button(
            "Export…",
            "Write the score, the mask, the table of objects, the ROC, a picture and the recipe.",
            saver.ask_export,
        )
        self.folder = button(
            "Folder…",
            "Run these settings, with this threshold, on every image in a folder. "
            "A drawn region and a review belong to one image, and are not used.",
            saver.ask_run_folder,
        )

    def enable(self, *, run: bool, files: bool) -> None:
        self.run.enabled = run
        for control in (self.open, self.join, self.reopen, self.truth, self.recipe):
            control.enabled = files
        self.export.enabled = self.folder.enabled = files


def arrange(dock: "DetectWidget") -> list[Section]:
    """Fill the dock: settings that scroll if they must, above Run and what follows from it."""
    inputs, form, buttons, activity = dock.inputs, dock.form, dock.buttons, dock.activity
    main = [
        inputs.image,
        inputs.band_axis,
        row(inputs.truth, buttons.truth, label="Truth", tooltip=inputs.truth.tooltip),
        row(buttons.preset, buttons.recipe, label="Preset", tooltip=buttons.preset.tooltip),
        *(form.band_mode, form.band_numbers, form.wavelengths, form.wavelength_range),
        *(form.detector, form.order, form.method, form.sample_size, form.seed),
        *(form.components, form.window, form.target_size),
    ]
    sections = [
        Section(
            "Region and smoothing",
            [
                inputs.region,
                inputs.left_out,
                form.foreground,
                form.margin,
                form.flatten,
                form.robust_flatten,
                form.denoise,
            ],
            tooltip="Confine the search to a part of the image, and take out shading and noise.",
        ),
        Section(
            "More options",
            [form.support, form.scaling, form.hot_pixel_guard, form.fill_guard],
            tooltip="Settings that seldom need a change.",
        ),
    ]
    settings = tighten(Container(widgets=[column(*main), *sections], labels=False))
    settings.native.layout().addStretch()
    dock.extend(
        [
            row(buttons.open, buttons.join, buttons.reopen),
            settings,
            activity.status,  # above Run, which a longer message must not move
            row(buttons.run, activity.progress),
            row(buttons.tune, buttons.export, buttons.folder),
        ]
    )
    layout = dock.native.layout()
    layout.insertWidget(1, scrolled(settings.native), 1)
    layout.insertWidget(4, dock.slider)
    layout.setSpacing(2 * SPACING)
    dock.margins = (2 * SPACING,) * 4
    dock.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    return sections
