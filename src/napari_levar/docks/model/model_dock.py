"""The "AR model" dock."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import Container
from napari.layers import Layer
from qtpy.QtWidgets import QSizePolicy, QWidget

from levar.models.selection import Selection
from levar.workflow.exporting import safe_name
from levar.workflow.modelling import model_files, save_model
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.model import model_job
from napari_levar.docks.model.model_form import Form
from napari_levar.docks.model.model_view import ModelView
from napari_levar.layers.scenes import full_data, scene_of, unwrapped
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import SPACING, button, column, row, set_shown, tip, vertical
from napari_levar.qt.window import after_docking, scrolled, share_place


class ModelWidget(Container):
    """Chooses an order for a layer, fits it, and shows the model and its residuals."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = unwrapped(napari_viewer)
        self.activity = Activity(self.native)
        self.inputs, self.form, self.view = Inputs(self.viewer), Form(), ModelView(self.viewer)
        self.inputs.image.tooltip = tip("The image or cube to model.")
        self.inputs.band_axis.tooltip = tip("The axis that holds the bands. Check this guess.")
        self.fit_button = button("Fit", "Learn how a pixel follows from its neighbours.", self.run)
        self.fit_button.native.setStyleSheet("QPushButton { font-weight: bold }")
        self.save_button = button(
            "Save…", "Write the tables, a picture and the residuals to a folder.", self.ask_save
        )
        self._arrange()
        self.outcome: model_job.Outcome | None = None
        self._source: tuple[Layer, int | None] | None = None  # of the outcome, with its band axis

        self.view.orders.picked.connect(self.fit_order)
        self.inputs.image_changed.connect(self._follow_image)
        self.activity.runner.busy_changed.connect(self._follow_activity)
        self.viewer.layers.events.removed.connect(self._layer_removed)
        self.native_parent_changed.connect(self._docked_or_closed)
        self.native.destroyed.connect(self._forget)
        self.form.show_what_applies()
        self._follow_image()
        self._follow_activity()

    @property
    def busy(self) -> bool:
        return self.activity.runner.busy

    def run(self) -> None:
        self.activity.runner.cancel()
        with self.activity.reporting():
            source, band_axis = self.inputs.chosen()
            if full_data(source).ndim > (2 if band_axis is None else 3):
                raise ValueError(
                    "A model is fitted to one image or cube, not to a stack. For one plane of a "
                    "stack, choose its axis as the band axis, and type its number under Bands."
                )
            bands = None if band_axis is None else self.form.chosen_bands()
            region = self.inputs.drawing(self.inputs.region)
            request = model_job.Request(
                scene_of(source, band_axis), bands, region, self.form.options()
            )
            self._start(source, band_axis, request, None)

    def fit_order(self, p: int, q: int) -> None:
        """Fit another order of the heat map, with the settings that made it."""
        if self.outcome is None or self._source is None or not self.fit_button.enabled:
            return
        if not (p or q):
            self.activity.status.say("Order (0, 0) has no neighbours, so there is nothing to fit.")
            return
        request = self.outcome.request.at_order((p, q))
        self._start(*self._source, request, self.outcome.found.selection)

    def ask_save(self) -> None:
        if self.outcome is None or not (folder := dialogs.folder(self.native, "Save the model in")):
            return
        name = safe_name(self.outcome.request.scene.name)
        taken = any(path.exists() for path in model_files(folder, name))
        question = f"{folder} already holds a model of {name}."
        if not taken or dialogs.decide(self.native, question, ["Replace"]):
            self.save(folder, overwrite=taken)

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        if self.outcome is None:
            return
        scene, found = self.outcome.request.scene, self.outcome.found
        options: dict[str, Any] = {"georeference": scene.georeference, "overwrite": overwrite}
        self.activity.start(
            "Saving",
            lambda: save_model(found, folder, safe_name(scene.name), **options),
            lambda paths: self.activity.status.say(f"Wrote {len(paths)} files to {folder}."),
        )

    def _start(
        self,
        source: Layer,
        band_axis: int | None,
        request: model_job.Request,
        kept: Selection | None,
    ) -> None:
        done = partial(self._show, source, band_axis, kept)
        self.activity.start("Fitting", partial(model_job.run, request), done, on=source)

    def _show(
        self,
        source: Layer,
        band_axis: int | None,
        kept: Selection | None,
        outcome: model_job.Outcome,
    ) -> None:
        if kept is not None:
            outcome = replace(outcome, found=replace(outcome.found, selection=kept))
        model_job.show_fit(self.viewer, source, band_axis, outcome)
        self.outcome, self._source = outcome, (source, band_axis)
        self.view.draw(outcome.found)
        self._follow_activity()
        model = outcome.found.model
        sample = "" if model.sampled is None else f"{model.sample_size:,} of "
        self.activity.status.say(f"Fitted on {sample}{model.count:,} pixels of {source.name}.")

    def _arrange(self) -> None:
        inputs, form = self.inputs, self.form
        settings = column(
            *(inputs.image, inputs.band_axis, form.bands, inputs.region),
            *(form.criterion, form.highest, form.order, form.support),
            *(form.method, form.sample_size, form.seed),
        )
        self._parts = [settings, row(self.fit_button, self.save_button)]
        self._parts += [self.activity.progress, self.activity.status]
        content = QWidget()
        layout = vertical(content, spacing=2 * SPACING)
        for part in self._parts:
            layout.addWidget(part.native)
        layout.addWidget(self.view, 1)
        layout.addStretch()
        self.native.layout().addWidget(scrolled(content))
        self.margins = (2 * SPACING,) * 4
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def _follow_image(self) -> None:
        self.inputs.show_what_applies()
        set_shown(self.form.bands, self.inputs.band_axis.value is not None)

    def _follow_activity(self, *_: object) -> None:
        self.fit_button.enabled = self.activity.may_be_replaced
        self.save_button.enabled = not self.busy and self.outcome is not None
        self.view.setVisible(self.outcome is not None)

    def _layer_removed(self, event: Any) -> None:
        self.activity.stop_if_on(event.value)
        if self._source is not None and event.value is self._source[0]:
            self.outcome = self._source = None
            self._follow_activity()

    def _docked_or_closed(self) -> None:
        self.activity.stop_if_closed()
        after_docking(self.native, partial(share_place, self.native))

    def _forget(self, *_: object) -> None:
        self.viewer.layers.events.disconnect(self)
