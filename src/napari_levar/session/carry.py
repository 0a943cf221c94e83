"""Which of the user's object settings outlive a new run."""

from typing import Any

from levar import Detection, Recipe
from napari_levar.session.jobs import Scored

THRESHOLD_SETTINGS = ("threshold", "percentile", "false_alarm_rate")
AREA_SETTINGS = ("min_area", "max_area", "fill_holes")
NO_THRESHOLD = dict.fromkeys(THRESHOLD_SETTINGS)


def starting_point(tuned: Recipe, old: Scored | None, new: Scored) -> tuple[Recipe, str]:
    """The recipe for a new score, and why its threshold went back to the default, if it did."""
    recipe, was_reset = new.detection.recipe, False
    if old is not None:
        recipe, was_reset = carry_over(tuned, old.detection, new.detection)
    if needs_truth(recipe) and new.curve is None:
        return recipe.replace(**NO_THRESHOLD), "That threshold needs truth, so the default is used."
    return recipe, "The score has another scale, so the threshold is its default." * was_reset


def carry_over(tuned: Recipe, old: Detection, new: Detection) -> tuple[Recipe, bool]:
    """The recipe for the `new` run, and whether a threshold had to go back to the default.

    What the new run asks for anew, from a preset or a recipe file, wins. Otherwise the tuned
    settings stay, but for a threshold value on a score whose scale has changed.
    """
    recipe = new.recipe
    for names in (THRESHOLD_SETTINGS, AREA_SETTINGS):
        if _values(new.recipe, names) == _values(old.recipe, names):
            recipe = recipe.replace(**_values(tuned, names))
    is_old_value = isinstance(tuned.threshold, float | int) and recipe.threshold == tuned.threshold
    if is_old_value and _scale(old) != _scale(new):
        return recipe.replace(**NO_THRESHOLD), True
    return recipe, False


def detector_settings(recipe: Recipe) -> Recipe:
    """The recipe with only the settings that shape the score."""
    return recipe.replace(**_values(Recipe(), THRESHOLD_SETTINGS + AREA_SETTINGS))


def needs_truth(recipe: Recipe) -> bool:
    return recipe.threshold in ("f1", "youden") or recipe.false_alarm_rate is not None


def _values(recipe: Recipe, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(recipe, name) for name in names}


def _scale(detection: Detection) -> tuple[object, ...]:
    recipe = detection.recipe
    # A score stretched from 0 to 1 has a scale of its own, which its default threshold shows.
    stretch = detection.threshold if recipe.scaling == "unit" else None
    return recipe.detector, recipe.scaling, stretch
