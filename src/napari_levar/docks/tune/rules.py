"""The ways to choose a threshold."""

from typing import Any

from magicgui.widgets import FloatSpinBox

from levar import Recipe
from napari_levar.qt.controls import tip
from napari_levar.session.settings import NO_THRESHOLD

PLAIN_RULES = [
    ("Default", "default"),
    ("Value", "value"),
    ("Percentile", "percentile"),
    ("Otsu's method", "otsu"),
]
TRUTH_RULES = [("Best F1", "f1"), ("Youden's J", "youden"), ("False-alarm rate", "rate")]
TRUTH_RULES_HELP = (
    "Best F1 balances missed and false pixels. Youden's J favours finding everything. "
    "False-alarm rate flags a set share of the background."
)


def rule_of(recipe: Recipe) -> str:
    if recipe.percentile is not None:
        return "percentile"
    if recipe.false_alarm_rate is not None:
        return "rate"
    if isinstance(recipe.threshold, str):
        return recipe.threshold
    return "default" if recipe.threshold is None else "value"


def settings_of(rule: str, *, value: float, percentile: float, rate: float) -> dict[str, Any]:
    """The recipe settings that put a rule in force."""
    by_rule: dict[str, dict[str, Any]] = {
        "default": NO_THRESHOLD,
        "value": {"threshold": value},
        "percentile": {"percentile": percentile},
        "rate": {"false_alarm_rate": rate},
    }
    return by_rule.get(rule, {"threshold": rule})


def percent_box(value: float, tooltip: str) -> FloatSpinBox:
    box = FloatSpinBox(min=0.001, max=99.999, step=0.001, tooltip=tip(tooltip))
    box.native.setDecimals(3)
    box.native.setSingleStep(0.1)
    box.native.setSuffix("%")
    box.native.setKeyboardTracking(False)
    box.value = value
    return box


def rate_box() -> FloatSpinBox:
    return percent_box(1, "The share of the background pixels that may be flagged.")
