"""Recipes to start from.

"Paper, airborne" is the paper's detector: the mean of all good bands, order (1, 1), the full
support and exact leverage.

"Skin" finds the skin in a photograph or a cube, and the red and brown spots on it.

"Paper, skin" is the paper's detector on the bands near 900 nm (or on all, where there are none). It
keeps the skin less a margin, flattens around the spots, drops specks and fills holes.
"""

from levar.recipe.settings import Recipe

_PAPER = Recipe(detector="ar", centre=False, repair=False)

PRESETS: dict[str, Recipe] = {
    "Paper, airborne": _PAPER,
    "Skin": Recipe(detector="spots", region="skin"),
    "Paper, skin": _PAPER.replace(
        wavelengths=(860, 940),
        wavelengths_optional=True,
        region="skin",
        margin=3,
        flatten=6,
        robust_flatten=True,
        min_area=3,
        fill_holes=True,
    ),
}


def preset_called(wanted: str) -> Recipe | None:
    """By its name in any case, or as typed in a command: paper, skin or paper-skin."""
    for name, recipe in PRESETS.items():
        words = name.lower().split(", ")  # "paper" is the first that starts so
        if wanted.lower() in (name.lower(), words[0], "-".join(words)):
            return recipe
    return None
