"""The controls that say which model is fitted."""

from typing import Any

from levar.recipe.settings import SETTINGS
from levar.workflow.modelling import USUAL_MAX_ORDER
from napari_levar.qt.controls import (
    Choice,
    number_box,
    optional_box,
    order_boxes,
    set_shown,
    text_box,
)

GIVEN = "given"


class Form:
    def __init__(self) -> None:
        self.bands = text_box(
            "Bands",
            "all, or 10-20",
            "The bands whose average is modelled, counted from 0. Empty means all.",
        )
        self.criterion = Choice(
            "How the order is chosen. BIC finds a true order most reliably; AIC and the "
            "error on held-out pixels lean to higher ones.",
            choices=[
                ("Best by BIC", "bic"),
                ("Best by AIC", "aic"),
                ("Best by held-out error", "mse"),
                ("As given", GIVEN),
            ],
            label="Order",
        )
        self.highest = order_boxes("Up to", "The most {} of neighbours to try.", USUAL_MAX_ORDER)
        self.order = order_boxes("(p, q)", "How many {} of neighbours predict a pixel.")
        self.support = Choice(
            "Which neighbours predict a pixel. "
            "Significance can only be tested with those above and left (the causal support).",
            choices=[("Above and left", "causal"), ("All around", "full")],
            label="Neighbours",
        )
        self.method = Choice(
            "All pixels is the fastest and the most accurate. A sample is drawn by exact "
            "leverage, by approximate leverage, or with equal chances.",
            choices=[
                ("All pixels", "ols"),
                ("LEV-exact sample", "exact"),
                ("LEV-appr sample", "approx"),
                ("Uniform sample", "uniform"),
            ],
            label="Fit on",
        )
        self.sample_size = optional_box(
            "Sample size", "How many pixels are drawn.", "Automatic", 10**9
        )
        self.seed = number_box("Seed", "The same seed draws the same pixels again.", 0, 2**31 - 1)
        self.criterion.changed.connect(self.show_what_applies)
        self.method.changed.connect(self.show_what_applies)

    def chosen_bands(self) -> tuple[int, ...] | None:
        text = self.bands.value.strip()
        return None if text.lower() in ("", "all") else SETTINGS["bands"].parse(text, "Bands")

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
