"""The controls that say which model is fitted."""

from typing import Any

from magicgui.widgets import FloatSpinBox, LineEdit, SpinBox

from levar.workflow.modelling import USUAL_MAX_ORDER
from napari_levar.controls import Choice, row, tip
from napari_levar.detect import typed
from napari_levar.detect.form import set_shown

GIVEN = "given"


class Form:
    def __init__(self) -> None:
        self.bands = LineEdit(
            label="Bands",
            tooltip=tip("The bands whose average is modelled, counted from 0. Empty means all."),
        )
        self.bands.native.setPlaceholderText("all, or 10-20")
        self.criterion = Choice(
            choices=[
                ("Best by BIC", "bic"),
                ("Best by AIC", "aic"),
                ("Best by held-out error", "mse"),
                ("As given", GIVEN),
            ],
            label="Order",
            tooltip=tip(
                "How the order is chosen. BIC finds a true order most reliably; AIC and the "
                "error on held-out pixels lean to higher ones."
            ),
        )
        self.highest = _orders("Up to", "The most {} of neighbours to try.", USUAL_MAX_ORDER)
        self.order = _orders("(p, q)", "How many {} of neighbours predict a pixel.", 1)
        self.support = Choice(
            choices=[("Above and left", "causal"), ("All around", "full")],
            label="Support",
            tooltip=tip(
                "Which neighbours predict a pixel: the causal support, or the full one. "
                "Significance can only be tested with those above and left."
            ),
        )
        self.method = Choice(
            choices=[
                ("All pixels (OLS)", "ols"),
                ("LEV-exact sample", "exact"),
                ("LEV-appr sample", "approx"),
                ("Uniform sample", "uniform"),
            ],
            label="Fit on",
            tooltip=tip(
                "All pixels is the fastest and the most accurate. A sample is drawn by exact "
                "leverage, by approximate leverage, or with equal chances."
            ),
        )
        self.sample_size = FloatSpinBox(
            max=10**9, step=100, label="Sample", tooltip=tip("How many pixels are drawn.")
        )
        self.sample_size.native.setDecimals(0)
        self.sample_size.native.setSpecialValueText("Automatic")
        self.seed = SpinBox(
            max=2**31 - 1, label="Seed", tooltip=tip("The same seed draws the same sample again.")
        )
        self.criterion.changed.connect(self.show_what_applies)
        self.method.changed.connect(self.show_what_applies)

    def chosen_bands(self) -> tuple[int, ...] | None:
        text = self.bands.value.strip()
        return None if text.lower() in ("", "all") else typed.read_bands(text)

    def options(self) -> dict[str, Any]:
        """The keywords of `model_array`."""
        options = {"support": self.support.value, "method": self.method.value}
        if self.method.value != "ols":
            options |= {"sample_size": int(self.sample_size.value) or None, "rng": self.seed.value}
        if self.criterion.value == GIVEN:
            return options | {"order": tuple(box.value for box in self.order)}
        highest = tuple(box.value for box in self.highest)
        return options | {"criterion": self.criterion.value, "max_order": highest}

    def show_what_applies(self) -> None:
        set_shown(self.order, self.criterion.value == GIVEN)
        set_shown(self.highest, self.criterion.value != GIVEN)
        for control in (self.sample_size, self.seed):
            set_shown(control, self.method.value != "ols")


def _orders(label: str, hint: str, value: int) -> Any:
    boxes = [
        SpinBox(value=value, min=0, max=99, tooltip=tip(hint.format(axis)))
        for axis in ("rows (p)", "columns (q)")
    ]
    return row(*boxes, label=label, tooltip=tip(hint.format("rows and columns")))
