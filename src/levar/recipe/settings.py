"""The settings of an analysis."""

import dataclasses
from dataclasses import dataclass
from os import PathLike
from typing import Any

from levar.recipe import stored
from levar.recipe.checks import checked, refuse_unknown

# At most one setting of each group is in force.
_ALTERNATIVES = (("threshold", "percentile", "false_alarm_rate"), ("bands", "wavelengths"))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of an analysis: the same in the widget, in Python and in the CLI.

    Values are checked, and stored as plain numbers and tuples, so equal settings compare equal.

    >>> Recipe(bands=range(3), percentile=99).replace(threshold=5) == Recipe(
    ...     bands=[0, 1, 2], threshold=5.0
    ... )
    True
    """

    # Reading: answers for files that are ambiguous or say too little.
    variable: str | None = None
    truth_variable: str | None = None
    channel_axis: int | None = None
    wavelength_range: tuple[float, float] | None = None  # first and last band, if the file has none

    # What is analysed.
    bands: tuple[int, ...] | None = None
    wavelengths: float | tuple[float, float] | None = None
    wavelengths_optional: bool = False  # use all bands where the wavelengths are unknown or absent
    stack: bool = False  # the bands are separate images, scored plane by plane
    region: str = "all"  # or "foreground"
    margin: int = 0
    flatten: float | None = None
    robust_flatten: bool = False  # with flatten: keep spots out of the background and the fit
    fill_guard: bool = True

    # The detector.
    detector: str = "ar"
    order: int | tuple[int, ...] = 1
    support: str | tuple[tuple[int, ...], ...] = "full"  # or "causal"
    method: str = "exact"  # or "approx"
    sample_size: int | None = None
    seed: int = 0
    hot_pixel_guard: bool = True
    components: int = 6  # var
    window: tuple[int, int] = (9, 31)  # local-rx: inner and outer side
    target_size: int | None = None  # spectral

    # The score map.
    denoise: str | None = None  # "gaussian", "median" or "nl-means"
    scaling: str = "mean"  # or "unit": 0 to 1

    # Objects. At most one of threshold, percentile and false_alarm_rate is set.
    threshold: float | str | None = None  # a value, "otsu", "f1" or "youden"
    percentile: float | None = None
    false_alarm_rate: float | None = None
    min_area: int = 1
    max_area: int | None = None
    fill_holes: bool = False

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, checked(field.name, value))
        for group in _ALTERNATIVES:
            given = [f"{name}={getattr(self, name)!r}" for name in group if self._has(name)]
            if len(given) > 1:
                raise ValueError(f"Give only one of {' and '.join(given)}.")
        if self.max_area is not None and self.max_area < self.min_area:
            raise ValueError(
                f"max_area must be at least min_area ({self.min_area}), not {self.max_area}."
            )

    def replace(self, /, **changes: Any) -> "Recipe":
        """A copy with the given settings changed.

        One way of thresholding, or of choosing bands, clears the others.
        """
        refuse_unknown(changes, vars(self))
        for group in _ALTERNATIVES:
            if any(changes.get(name) is not None for name in group):
                changes = {**dict.fromkeys(group), **changes}
        return dataclasses.replace(self, **changes)

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        defaults = vars(_DEFAULT)
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write every setting to a TOML file. FileExistsError unless `overwrite`."""
        stored.write(path, vars(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recipe":
        """Read a recipe file. An unknown key or a newer version is an error."""
        settings = stored.read(path)
        try:
            return cls().replace(**settings)
        except (TypeError, ValueError) as error:
            raise ValueError(f"In the recipe {path}: {error}") from None

    def _has(self, name: str) -> bool:
        return getattr(self, name) is not None


_DEFAULT = Recipe()


def as_recipe(recipe: Recipe | None) -> Recipe:
    """The `recipe` argument of a public function, where None stands for the defaults."""
    if not isinstance(recipe, Recipe | None):
        raise TypeError(f"recipe must be a levar.Recipe, not {recipe!r}. Try Recipe.load(path).")
    return recipe or _DEFAULT
