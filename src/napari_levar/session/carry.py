"""Which of the user's object settings outlive a new run."""

from typing import Any

from levar.recipe.settings import OBJECTS, THRESHOLDS, Recipe, settings_in

# What can be tuned without a new run. The settings of a group stay or go together.
TUNED = (THRESHOLDS, ("min_area", "max_area", "fill_holes"), ("pixel_size",))
NO_THRESHOLD = dict.fromkeys(THRESHOLDS)
_OBJECTS = settings_in(OBJECTS)


def carry_over(tuned: Recipe, before: Recipe, asked: Recipe) -> Recipe:
    """`asked`, with what the user has `tuned` since the run that asked for `before`.

    What is asked anew wins. Otherwise the tuned settings stay, but for a threshold value that was
    chosen for a score of another scale.
    """
    recipe = asked
    for names in TUNED:
        if _values(asked, names) == _values(before, names):
            recipe = recipe.replace(**_values(tuned, names))
    is_old_value = isinstance(tuned.threshold, float | int) and recipe.threshold == tuned.threshold
    if is_old_value and _scale(before) != _scale(asked):
        return recipe.replace(**NO_THRESHOLD)
    return recipe


def tuned_settings(earlier: Recipe, asked: Recipe) -> dict[str, Any]:
    """What a run that `asked` for no threshold or sizes takes up from an earlier sitting."""
    untuned = earlier.replace(**_values(Recipe(), sum(TUNED, ())))
    return _values(carry_over(earlier, untuned, asked), sum(TUNED, ()))


def detector_settings(recipe: Recipe) -> Recipe:
    """The recipe with only the settings that shape the score."""
    return recipe.replace(**_values(Recipe(), _OBJECTS))


def same_objects(first: Recipe, second: Recipe) -> bool:
    return _values(first, _OBJECTS) == _values(second, _OBJECTS)


def _values(recipe: Recipe, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(recipe, name) for name in names}


def _scale(recipe: Recipe) -> object:
    if recipe.scaling == "unit":  # stretched from 0 to 1, so that any setting changes the scale
        return detector_settings(recipe)
    return recipe.detector, recipe.scaling
