"""Recipes to start from.

"Paper, airborne" is the paper's detector: the mean of all good bands, order (1, 1), the full
support and exact leverage.

"Skin" finds faint, smooth spots of up to about 20 pixels across on shaded skin. It averages the
bands near 900 nm (all bands where there are none, or no wavelengths), keeps the foreground less a
margin, flattens around the spots, drops specks and fills holes. Its default threshold adapts to
each image, so for a study, fix one with `levar.study_threshold`.
"""

from levar.recipe.settings import Recipe

_PAPER = Recipe(detector="ar", centre=False, repair=False)

PRESETS: dict[str, Recipe] = {
    "Paper, airborne": _PAPER,
    "Skin": _PAPER.replace(
        wavelengths=(860, 940),
        wavelengths_optional=True,
        region="foreground",
        margin=3,
        flatten=6,
        robust_flatten=True,
        min_area=3,
        fill_holes=True,
    ),
}
