"""Pure functions on recipes: which settings apply, and which carry over to another run or image."""

from collections.abc import Iterable
from typing import Any

from levar.recipe.settings import OBJECTS, SETTINGS, THRESHOLDS, Recipe, settings_in
from napari_levar.session.questions.question import asked_by

# What can be changed without a new run. The settings of a group carry over together.
TUNED_GROUPS = (THRESHOLDS, ("min_area", "max_area", "fill_holes"), ("pixel_size",))
TUNED = tuple(name for group in TUNED_GROUPS for name in group)
NO_THRESHOLD = dict.fromkeys(THRESHOLDS)
# What the user says about one image, and would be wrong for the next.
IMAGE_FACTS = ("wavelength_range", "pixel_size")


def values(recipe: Recipe, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(recipe, name) for name in names}


def without(recipe: Recipe, names: Iterable[str]) -> Recipe:
    """The recipe with these settings at their defaults."""
    return recipe.replace(**{name: SETTINGS[name].default for name in names})


def applicable(recipe: Recipe) -> Recipe:
    """The recipe without the settings that have no effect, such as those of another detector."""
    return without(
        recipe, [name for name in recipe.changes() if not SETTINGS[name].applies(recipe)]
    )


def scores_by_pixel_size(recipe: Recipe) -> bool:
    """Whether another pixel size needs a new run, since the detector takes its widths in mm."""
    return SETTINGS["widths"].applies(recipe)


def scoring(recipe: Recipe) -> Recipe:
    """The recipe with only the settings that shape the score."""
    unused = settings_in(OBJECTS) if scores_by_pixel_size(recipe) else TUNED
    return without(applicable(recipe), unused)


def same_objects(first: Recipe, second: Recipe) -> bool:
    """Whether both recipes make the same objects of one score."""
    return values(first, settings_in(OBJECTS)) == values(second, settings_in(OBJECTS))


def same_scale(first: Recipe, second: Recipe) -> bool:
    """Whether a threshold value means the same for the scores of both recipes."""
    if first.scaling == "unit":  # stretched from 0 to 1, so that any setting changes the scale
        return scoring(first) == scoring(second)
    scales = {(asked_by(each) or each.detector, each.scaling) for each in (first, second)}
    return len(scales) == 1


def carried(tuned: dict[str, Any], source: Recipe, target: Recipe) -> Recipe:
    """`target` with settings that were `tuned` on the score of `source`.

    A threshold value is left behind if the two scores have different scales.
    """
    if isinstance(tuned.get("threshold"), float) and not same_scale(source, target):
        tuned = {name: value for name, value in tuned.items() if name not in THRESHOLDS}
    return target.replace(**tuned)


def for_next_image(recipe: Recipe, loaded: Recipe) -> Recipe:
    """The settings that the next image starts with, after one that had `recipe`.

    What was tuned or said for that image stays behind. Those settings are taken from the
    preset or recipe file that was `loaded` last.
    """
    own = (*TUNED, *IMAGE_FACTS)
    return carried(values(loaded, own), loaded, without(recipe, own))


def without_bands(recipe: Recipe) -> Recipe:
    """The recipe for another kind of image, where the chosen bands would mean something else."""
    return without(recipe, ["bands"] if recipe.wavelengths_optional else ["bands", "wavelengths"])


def resumed(recipe: Recipe, earlier: Recipe) -> Recipe:
    """`recipe`, with the threshold, sizes and scale of an `earlier` sitting where it sets none."""
    for group in TUNED_GROUPS:
        if recipe == without(recipe, group):
            recipe = carried(values(earlier, group), earlier, recipe)
    return recipe
