"""The "AR model" dock."""

from functools import partial
from typing import Any

from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from levar.workflow.exporting import safe_name
from levar.workflow.modelling import model_files, save_model
from napari_levar.docks.follower import Follower
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.model.model_form import Form
from napari_levar.docks.model.model_view import ModelView
from napari_levar.layers.scenes import full_data
from napari_levar.qt import dialogs
from napari_levar.qt.activity import StatusLine
from napari_levar.qt.controls import SPACING, button, column, row, set_shown, tip, vertical
from napari_levar.qt.window import after_docking, scrolled, share_place
from napari_levar.session import fitting
from napari_levar.session.image import ImageState
from napari_levar.session.session import Session


class ModelWidget(Follower):
    """Chooses an order for the current image, fits it, and shows the model and its residuals."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(Session.of(napari_viewer))
        self.inputs = Inputs(self.session, self)
        self.form = Form()
        self.view = ModelView(self.session.viewer)
        self.status = StatusLine(self)
        self._drawn: fitting.Outcome | None = None
        self.inputs.image.tooltip = tip("The image or cube to model.")
        self.inputs.band_axis.tooltip = tip("The axis that holds the bands. Check this guess.")
        self.fit_button = button("Fit", "Learn how a pixel follows from its neighbours.", self.run)
        self.fit_button.native.setStyleSheet("QPushButton { font-weight: bold }")
        self.save_button = button(
            "Save…", "Write the tables, a picture and the residuals to a folder.", self.ask_save
        )
        self._arrange()
        self.view.orders.picked.connect(self.fit_order)
        self.form.show_what_applies()
        self.refresh()

    @property
    def image(self) -> ImageState:
        return self.session.current

    @property
    def busy(self) -> bool:
        return self.image.fitting.busy

    def refresh(self) -> None:
        image = self.image
        self.status.follow(image.fitting)
        set_shown(self.form.bands, image.layer is not None and image.band_axis is not None)
        self.fit_button.enabled = not self.busy
        self.save_button.enabled = not self.busy and image.fit is not None
        self.view.setVisible(image.fit is not None)
        if image.fit is not None and image.fit is not self._drawn:
            self.view.draw(image.fit.found)
        self._drawn = image.fit

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ParentChange:
            after_docking(self, partial(share_place, self))
        super().changeEvent(event)

    def run(self) -> None:
        image = self.image
        with image.fitting.reporting():
            scene = image.scene()
            if full_data(image.layer).ndim > (2 if image.band_axis is None else 3):
                raise ValueError(
                    "A model is fitted to one image or cube, not to a stack. For one plane of a "
                    "stack, choose its axis as the band axis, and type its number under Bands."
                )
            bands = None if image.band_axis is None else self.form.chosen_bands()
            region = image.drawings.read("region")
            options = self.form.options()
            image.fit_model(fitting.Request(scene, image.band_axis, bands, region, options))

    def fit_order(self, p: int, q: int) -> None:
        """Fit another order of the heat map, with the settings that made it."""
        image = self.image
        if image.fit is None or self.busy:
            return
        if p or q:
            image.fit_model(image.fit.at_order((p, q)))
        else:
            image.fitting.say("Order (0, 0) has no neighbours, so there is nothing to fit.")

    def ask_save(self) -> None:
        fit = self.image.fit
        if fit is None or not (folder := dialogs.folder(self, "Save the model in")):
            return
        scene = fit.request.scene
        name = safe_name(scene.name)
        taken = any(path.exists() for path in model_files(folder, name))
        question = f"{folder} already holds a model of {name}."
        if taken and not dialogs.decide(self, question, ["Replace"]):
            return
        activity = self.image.fitting
        options: dict[str, Any] = {"georeference": scene.georeference, "overwrite": taken}
        activity.start(
            "Saving",
            partial(save_model, fit.found, folder, name, **options),
            lambda paths: activity.say(f"Wrote {len(paths)} files to {folder}."),
        )

    def _arrange(self) -> None:
        inputs = self.inputs
        form = self.form
        settings = column(
            *(inputs.image, inputs.band_axis, form.bands, inputs.region),
            *(form.criterion, form.highest, form.order, form.support),
            *(form.method, form.sample_size, form.seed),
        )
        buttons = row(self.fit_button, self.save_button)
        parts = (settings, buttons, self.status.progress, self.status.note, self.view)
        content = QWidget()
        vertical(content, *parts, growing=self.view, spacing=2 * SPACING).addStretch()
        vertical(self, scrolled(content), margin=2 * SPACING)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
