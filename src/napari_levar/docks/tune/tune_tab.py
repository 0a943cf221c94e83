"""The Tune tab: the threshold and the size rules."""

from magicgui.widgets import CheckBox, FloatSpinBox

from napari_levar.docks.follower import Follower
from napari_levar.docks.layer_choices import Inputs
from napari_levar.docks.tune import rules
from napari_levar.docks.tune.slider import Histogram, ThresholdSlider
from napari_levar.qt.controls import (
    Choice,
    Note,
    column,
    optional_box,
    row,
    set_quietly,
    tip,
    vertical,
)
from napari_levar.session import readout
from napari_levar.session.session import Session

LARGEST_AREA = 10**9


class TuneTab(Follower):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.histogram = Histogram(session)
        self.slider = ThresholdSlider(session)
        self.rule = Choice(
            "How the threshold is chosen. Default suits the detector. Percentile flags a set "
            "share of the pixels. Otsu's method splits the histogram in two. With a truth "
            f"layer there are three more. {rules.TRUTH_RULES_HELP}",
            choices=rules.PLAIN_RULES,
        )
        self.percentile = rules.percent_box(99.5, "The share of the pixels that is not flagged.")
        self.rate = rules.rate_box()
        self.min_area = _area_box("Smallest", 1, "Objects with fewer pixels are dropped as specks.")
        self.max_area = _area_box("Largest", 0, "Objects with more pixels are dropped.")
        self.fill_holes = CheckBox(
            text="Fill holes", tooltip=tip("Fill the inside of ring-shaped objects.")
        )
        self.truth = Inputs(session, self).truth
        self.agreement = Note(
            hint="Precision is the share of what is flagged that is right. Recall is the share of "
            "the truth that is found. Each true object matches one object that touches it."
        )
        chosen_by = row(self.rule, self.percentile, self.rate, label="Chosen by")
        self.form = column(chosen_by, self.min_area, self.max_area, self.fill_holes, self.truth)
        # The lines of the agreement take their room from the histogram.
        parts = (self.agreement, self.histogram, self.slider, self.form)
        vertical(self, *parts, growing=self.histogram, margin=4)
        for control in (self.rule, self.percentile, self.rate):
            control.changed.connect(self._apply_rule)
        self.min_area.changed.connect(self._apply_areas)
        self.max_area.changed.connect(self._apply_areas)
        self.fill_holes.changed.connect(self._apply_filling)
        self.refresh()

    def refresh(self) -> None:
        result = self.result
        recipe = result.recipe
        rule = rules.rule_of(recipe)
        self.form.enabled = result.run is not None
        figures = [readout.roc(result), readout.agreement(result)] if result.run else []
        self.agreement.say("\n".join(filter(None, figures)))
        self.agreement.enabled = not self.session.current.is_outdated
        self.percentile.visible = rule == "percentile"
        self.rate.visible = rule == "rate"
        self.truth.visible = result.is_foreign  # else it is chosen in Detect
        entries = rules.PLAIN_RULES + (rules.TRUTH_RULES if result.curve else [])
        if len(entries) != len(self.rule):
            self.rule.offer(entries)
        set_quietly(self.rule, rule)
        if recipe.percentile is not None:
            set_quietly(self.percentile, min(max(recipe.percentile, 0.001), 99.999))
        if recipe.false_alarm_rate is not None:
            set_quietly(self.rate, min(max(100 * recipe.false_alarm_rate, 0.001), 99.999))
        set_quietly(self.min_area, min(max(recipe.min_area, 1), LARGEST_AREA))
        set_quietly(self.max_area, min(recipe.max_area or 0, LARGEST_AREA))
        set_quietly(self.fill_holes, recipe.fill_holes)

    def _apply_rule(self) -> None:
        numbers = {"percentile": self.percentile.value, "rate": self.rate.value / 100}
        result = self.result
        result.update(**rules.settings_of(self.rule.value, value=result.threshold, **numbers))

    def _apply_areas(self) -> None:
        least = int(self.min_area.value)
        most = int(self.max_area.value)
        self.result.update(min_area=least, max_area=max(most, least) if most else None)

    def _apply_filling(self, filled: bool) -> None:
        self.result.update(fill_holes=filled)


def _area_box(label: str, least: int, tooltip: str) -> FloatSpinBox:
    box = optional_box(label, tooltip, "" if least else "no limit", LARGEST_AREA)
    box.min = least
    box.native.setSuffix(" px")
    box.native.setKeyboardTracking(False)
    return box
