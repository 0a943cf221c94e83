"""Recipes to start from."""

from levar.recipe import Recipe

PRESETS: dict[str, Recipe] = {
    # The mean of all good bands, order (1, 1), the full support and exact leverage.
    "Paper, airborne": Recipe(),
    # Faint, smooth spots on a shaded face.
    "Skin": Recipe(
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
