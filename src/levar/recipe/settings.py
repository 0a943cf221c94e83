"""The detectors and every setting of an analysis, each declared once.

The flags of the command, the plain controls of the dock, the recipe file and the manual's table
are all made from these declarations.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from levar.recipe import kinds, stored
from levar.recipe.kinds import Kind, between, ends, one_of, positive, whole
from levar.recipe.lesson import Lesson
from levar.recipe.library import Library
from levar.recipe.normal import Normal


@dataclass(frozen=True)
class Detector:
    """One that `streams` works block by block, on data of any size.

    One that takes the `band_mean` is given that one image, and not the bands.
    """

    name: str
    label: str
    summary: str
    streams: bool = True
    band_mean: bool = False

    @property
    def options(self) -> frozenset[str]:
        """Those of the settings that only some detectors use, which this one does."""
        return frozenset(name for name, each in SETTINGS.items() if self.name in each.used_by)


DETECTORS = {
    each.name: each
    for each in (
        Detector(
            "spectral",
            "Spectral leverage",
            "Finds small things that are unlike their surroundings, in cubes and pictures.",
        ),
        Detector(
            "ar",
            "AR leverage (the paper's)",
            "Finds spots that break the local texture of one band or the band average.",
            band_mean=True,
        ),
        Detector(
            "spots",
            "Spots",
            "Finds small round spots that are red, brown or bright, as on skin.",
            streams=False,
        ),
        Detector("var", "Vector AR", "Like AR leverage, on the main spectral components together."),
        Detector(
            "ar3d",
            "3D AR",
            "Scores every band of every pixel, to tell at which wavelength an object stands out.",
            streams=False,
        ),
        Detector("rx", "RX", "Finds spectra that are unlike those of the whole scene."),
        Detector(
            "local-rx",
            "Local RX",
            "Finds spectra that are unlike those in a ring around them.",
            streams=False,
        ),
        Detector(
            "lartvad",
            "LARTVAD",
            "Finds what a smooth mixture of the scene's typical spectra cannot explain. Slow.",
            streams=False,
        ),
    )
}
_LEVERAGE = ("spectral", "ar", "var", "ar3d")

# The groups of settings. READING applies to files alone, and OBJECTS leaves the score as it is.
READING = "Reading"
DATA = "Data"
DETECTOR = "Detector"
CLEANING = "Cleaning"
OBJECTS = "Objects"
REFERENCE = "Reference"
TEACHING = "Teaching"

# At most one setting of each is in force.
THRESHOLDS = ("threshold", "percentile", "false_alarm_rate")
_ALTERNATIVES = (THRESHOLDS, ("bands", "wavelengths"), ("like", "normal"))


@dataclass(frozen=True)
class Setting:
    """`label` names its control, and `unset` is what that shows for None.

    It applies only to the detectors that it is `used_by`, if any are named, and only where it has
    what it `needs` of the other settings. The dock keeps one that is `in_sight` out of its folds.
    """

    default: Any
    kind: Kind
    group: str
    label: str
    help: str
    used_by: Collection[str] = ()
    needs: Callable[["Recipe"], bool] = lambda recipe: True
    unset: str = "Automatic"
    in_sight: bool = False

    def suits(self, detector: str) -> bool:
        return not self.used_by or detector in self.used_by

    def applies(self, recipe: "Recipe") -> bool:
        if self.group == DETECTOR and recipe.has_reference:
            return False
        return self.suits(recipe.detector) and self.needs(recipe)

    def parse(self, text: str, where: str | None = None) -> Any:
        """The value of `text`, typed in the control or the flag `where`. "none" unsets it."""
        if text.strip().lower() == "none":
            return None
        try:
            return self.kind.parse(text)
        except ValueError:
            wanted = self.kind.wanted or f"a value like {self.kind.form}"
            raise ValueError(f"{where or self.label} takes {wanted}, not {text!r}.") from None

    def show(self, value: Any) -> str:
        return "" if value is None else self.kind.show(value)


def _setting(default: Any, *declared: Any, compare: bool = True, **more: Any) -> Any:
    setting = Setting(default, *declared, **more)
    return dataclasses.field(default=default, compare=compare, metadata={"setting": setting})


def _is_sampled(recipe: "Recipe") -> bool:
    return recipe.method == "approx"


def _is_cleaned(recipe: "Recipe") -> bool:
    # `spots` looks at each spot's own surroundings alone.
    return recipe.has_reference or recipe.detector != "spots"


def _may_flatten(recipe: "Recipe") -> bool:
    return _is_cleaned(recipe) and not recipe.has_reference  # which needs the spectra as they are


@dataclass(frozen=True, kw_only=True, repr=False)
class Recipe:
    """The settings of an analysis: the same in the widget, in Python and in the command.

    Values are checked, and stored as plain numbers and tuples, so equal settings compare equal.

    >>> Recipe(bands=range(3), percentile=99).replace(threshold=5)
    Recipe(bands=(0, 1, 2), threshold=5.0)
    """

    # fmt: off
    variable: str | None = _setting(
        None, kinds.NAME, READING, "Variable", "The image, in a file that holds several.")
    truth_variable: str | None = _setting(
        None, kinds.NAME, READING, "Truth variable",
        'The truth map, in a file that holds several; "" is no truth.')
    calibrate: bool = _setting(
        True, kinds.SWITCH, READING, "Use white and dark references",
        "Calibrate a lab scan with its white and dark references, where it has any.")
    white: str | None = _setting(
        None, kinds.PATH, READING, "White", "The white reference, if it is not beside the scan.")
    dark: str | None = _setting(
        None, kinds.PATH, READING, "Dark", "The dark reference, if it is not beside the scan.")
    band_files: bool = _setting(
        False, kinds.SWITCH, READING, "One file for each band",
        "A folder is one cube, with a file for each band.")

    channel_axis: int | None = _setting(
        None, kinds.AXIS, DATA, "Band axis", "The band axis (0, 1 or 2), where it is unclear.")
    wavelength_range: tuple[float, float] | None = _setting(
        None, ends("the wavelengths of the first and the last band, in nm", "400-700"), DATA,
        "Range (nm)", "The first and the last band in nm, for an image that does not say.")
    bands: tuple[int, ...] | None = _setting(
        None, kinds.BANDS, DATA, "Numbers",
        "The bands to use, counted from 0; a range includes both ends. By default all good ones.")
    wavelengths: float | tuple[Any, ...] | None = _setting(
        None, kinds.WAVELENGTHS, DATA, "Wavelength",
        "Instead: the band nearest to one wavelength in nm, or those in one or more ranges.")
    wavelengths_optional: bool = _setting(
        False, kinds.SWITCH, DATA, "All bands otherwise",
        "Use all bands where the wavelengths are unknown or not covered.")
    stack: bool = _setting(
        False, kinds.SWITCH, DATA, "Stack", "The bands are separate images, scored one by one.")
    pixel_size: float | None = _setting(
        None, positive("MM"), DATA, "Pixel size (mm)",
        "The width of a pixel in mm, for sizes in mm. By default what the file says.",
        unset="From the file")

    like: Library | None = _setting(  # noqa: RUF009
        None, kinds.LIBRARY, REFERENCE, "Spectra", "Look for these spectra, with no detector.")
    normal: Normal | None = _setting(  # noqa: RUF009
        None, kinds.NORMAL, REFERENCE, "Clean scans",
        "Instead: look for what clean scans lack. This is what was learnt from them.")

    detector: str = _setting(
        "spectral", one_of({name: each.label for name, each in DETECTORS.items()}), DETECTOR,
        "Detector", "How a pixel is judged to be unusual.", in_sight=True)
    order: int | tuple[int, ...] = _setting(
        1, kinds.ORDER, DETECTOR, "Order (p, q)",
        "How far a pixel's neighbours reach: one number, or row,col; for ar3d, band,row,col.",
        _LEVERAGE, in_sight=True)
    method: str = _setting(
        "exact", one_of({"exact": "LEV-exact", "approx": "LEV-appr (sampled)"}), DETECTOR,
        "Method", "LEV-exact uses every pixel. LEV-appr estimates it from random samples.",
        _LEVERAGE, in_sight=True)
    sample_size: int | None = _setting(
        None, whole(1, "PIXELS"), DETECTOR, "Sample size",
        "How many pixels LEV-appr draws at each step.", _LEVERAGE, _is_sampled, in_sight=True)
    seed: int = _setting(
        0, whole(), DETECTOR, "Seed", "The same seed draws the same samples.",
        _LEVERAGE, _is_sampled)
    support: str | tuple[tuple[int, ...], ...] = _setting(
        "full", kinds.SUPPORT, DETECTOR, "Neighbours",
        "Which neighbours describe a pixel: all around, those before it, or offsets: '0,-1;-1,0'.",
        _LEVERAGE)
    centre: bool = _setting(
        True, kinds.SWITCH, DETECTOR, "Subtract the mean",
        "Centre the image, so that dark and flat targets show. The paper does not.", ["ar"])
    hot_pixel_guard: bool = _setting(
        True, kinds.SWITCH, DETECTOR, "Guard against hot pixels",
        "Keep a few extreme pixels from hiding the rest. They are still scored.", _LEVERAGE)
    target_size: int | None = _setting(
        None, whole(1, "PIXELS"), DETECTOR, "Target size",
        "A hint: about how many pixels wide the targets are.", ["spectral"])
    components: int = _setting(
        6, whole(1), DETECTOR, "Components",
        "How many of the main spectral components are used.", ["var"], in_sight=True)
    window: tuple[int, int] = _setting(
        (9, 31), kinds.WINDOW, DETECTOR, "Windows",
        "The odd sides of two windows, both wider than a target. The ring between is background.",
        ["local-rx"], in_sight=True)
    look_for: str = _setting(
        "red and brown",
        one_of({kind: f"{kind.capitalize()} spots"
                for kind in ("red and brown", "red", "brown", "bright")}),
        DETECTOR, "Kind of spot", "The kind of spot to find.", ["spots"], in_sight=True)
    widths: tuple[float, float] | None = _setting(
        None, ends("the least and the greatest width", "1-6", rising=True), DETECTOR, "Widths",
        "The widths of the spots: in mm where the pixel size is known, or else in pixels.",
        ["spots"], in_sight=True)

    region: str = _setting(
        "all",
        one_of({"all": "Whole image", "skin": "Skin", "bright": "What is bright"}),
        CLEANING, "Look at", "The part of the image to find by itself and to score.")
    brightness: tuple[float, float] | None = _setting(
        None, ends("the least and the greatest brightness", "0.1-0.9", rising=True, zero=True),
        CLEANING, "Brightness", "Keep the pixels whose mean over the bands lies in this range.",
        needs=lambda recipe: recipe.region == "bright")
    margin: int = _setting(
        0, whole(0, "PIXELS"), CLEANING, "Margin",
        "Shrink the region by this many pixels, to keep its rim out.")
    fill_guard: bool = _setting(
        True, kinds.SWITCH, CLEANING, "Ignore constant fill",
        "Take undeclared fill, such as a constant frame, for missing data.", needs=_is_cleaned)
    repair: bool = _setting(
        True, kinds.SWITCH, CLEANING, "Mend sensor flaws",
        "Mend dead detector elements and stripes.", needs=_is_cleaned)
    flatten: float | None = _setting(
        None, positive("PIXELS"), CLEANING, "Flatten",
        "Subtract shading that is smoother than this many pixels, to reveal faint, soft spots.",
        needs=_may_flatten, unset="Off")
    robust_flatten: bool = _setting(
        False, kinds.SWITCH, CLEANING, "Keep spots out of the shading",
        "Flatten and fit without the spots, so that strong ones hide no weak ones.",
        needs=lambda recipe: recipe.flatten is not None)
    denoise: str | None = _setting(
        None, one_of({"gaussian": "Gaussian", "median": "Median", "nl-means": "Non-local means"}),
        CLEANING, "Denoise", "Smooth the score. This dims one-pixel targets.",
        needs=_is_cleaned, unset="Off")
    scaling: str = _setting(
        "mean", one_of({"mean": "The detector's", "unit": "From 0 to 1"}), CLEANING, "Score scale",
        "In the detector's own unit, a threshold means the same from image to image.")
    taught: Lesson | None = _setting(  # noqa: RUF009
        None, kinds.LESSON, TEACHING, "Taught", "The examples that rescore the image.")

    threshold: float | str | None = _setting(
        None, kinds.THRESHOLD, OBJECTS, "Threshold",
        "A score, or a rule: otsu, or with truth f1 or youden. By default the detector's.")
    percentile: float | None = _setting(
        None, between(0, 100, "99.5"), OBJECTS, "Percentile",
        "Instead: flag the scores above this percentile, from 0 to 100.")
    false_alarm_rate: float | None = _setting(
        None, between(0, 1, "0.001"), OBJECTS, "False alarm rate",
        "Instead, with truth: flag this share of the background, from 0 to 1.")
    min_area: int = _setting(
        1, whole(0, "PIXELS"), OBJECTS, "Smallest", "Drop objects of fewer pixels.")
    max_area: int | None = _setting(
        None, whole(1, "PIXELS"), OBJECTS, "Largest", "Drop objects of more pixels.",
        unset="No limit")
    fill_holes: bool = _setting(
        False, kinds.SWITCH, OBJECTS, "Fill holes", "Also flag what an object encloses.")
    chosen: dict[str, float] | None = _setting(  # noqa: RUF009
        None, kinds.CHOICE, OBJECTS, "Chosen",
        "How a study chose the threshold, for the report. It changes no result.", compare=False)
    # fmt: on

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            if (value := getattr(self, name)) is not setting.default:
                object.__setattr__(self, name, setting.kind.check(kinds.plain(value), name))
        for group in _ALTERNATIVES:
            given = {name: value for name in group if (value := getattr(self, name)) is not None}
            if len(given) > 1:
                raise ValueError(f"Give only one of {_listed(given, ' and ')}.")
        if self.chosen and self.chosen["threshold"] != self.threshold:
            object.__setattr__(self, "chosen", None)
        if self.max_area is not None and self.max_area < self.min_area:
            raise ValueError(
                f"max_area must be at least min_area ({self.min_area}), not {self.max_area}."
            )

    def __repr__(self) -> str:
        return f"Recipe({_listed(self.changes())})"

    def replace(self, /, **changes: Any) -> "Recipe":
        """A copy with the given settings changed.

        One way of thresholding, or of choosing bands, clears the others.
        """
        for name in changes.keys() - SETTINGS.keys():
            from difflib import get_close_matches

            close = get_close_matches(name.lower(), SETTINGS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(SETTINGS)}."
            raise ValueError(f"There is no setting {name!r}. {hint}")
        for group in _ALTERNATIVES:
            if any(changes.get(name) is not None for name in group):
                changes = {**dict.fromkeys(group), **changes}
        if any(changes.get(n, now) != now for n, now in vars(self).items() if n in _JUDGED_WITH):
            changes = {"chosen": None, **changes}
        return dataclasses.replace(self, **changes) if changes else self

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        return {name: now for name, now in vars(self).items() if now != SETTINGS[name].default}

    @property
    def needs_truth(self) -> bool:
        """Whether its threshold is chosen by a truth map."""
        return self.threshold in ("f1", "youden") or self.false_alarm_rate is not None

    @property
    def has_reference(self) -> bool:
        """Whether known spectra or clean scans take the place of its detector."""
        return self.like is not None or self.normal is not None

    def in_force(self, name: str) -> Any:
        """The value of a setting, or None where it does not apply."""
        return getattr(self, name) if SETTINGS[name].applies(self) else None

    def unused_note(self) -> tuple[str, ...]:
        """A sentence on the settings that were made but have no effect, if there are any."""
        made = self.changes()
        made.pop("seed", None)  # scripts seed every run, sampled or not
        unused = {name: value for name, value in made.items() if not SETTINGS[name].applies(self)}
        return (f"With these settings, {_listed(unused)} had no effect.",) if unused else ()

    def to_dict(self) -> dict[str, Any]:
        """Every setting and the format's version, in values that JSON can hold."""
        return {"version": stored.VERSION, **vars(self)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Recipe":
        """The recipe that `to_dict` gave, in this or an earlier release."""
        return cls().replace(**stored.migrated(settings))

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write every setting to a TOML file. FileExistsError unless `overwrite`."""
        stored.write(path, vars(self), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recipe":
        """Read a recipe file. An unknown key or a newer version is an error."""
        settings = stored.read(path)
        try:
            return cls.from_dict(settings)
        except (TypeError, ValueError) as error:
            raise ValueError(f"In the recipe {path}: {error}") from None


SETTINGS: dict[str, Setting] = {
    field.name: field.metadata["setting"] for field in dataclasses.fields(Recipe)
}
_DEFAULT = Recipe()


def settings_in(*groups: str) -> tuple[str, ...]:
    """The names of the settings of these groups."""
    return tuple(name for name, setting in SETTINGS.items() if setting.group in groups)


# Those that shape the score.
SCORING = settings_in(READING, DATA, REFERENCE, DETECTOR, CLEANING, TEACHING)

# What `chosen` says of a threshold holds only for the detector that it was chosen with.
_JUDGED_WITH = settings_in(DETECTOR, TEACHING)


def as_recipe(recipe: Recipe | None, /, **given: Any) -> Recipe:
    """The `recipe` argument of a public function, changed by the keywords or flags `given`.

    None stands for the defaults. A keyword that the detector cannot obey is refused.
    """
    if not isinstance(recipe, Recipe | None):
        raise TypeError(f"recipe must be a levar.Recipe, not {recipe!r}. Try Recipe.load(path).")
    recipe = (recipe or _DEFAULT).replace(**given)
    for name in given.keys() - {"seed"}:
        setting = SETTINGS[name]
        value = getattr(recipe, name)
        if value != setting.default and not setting.suits(recipe.detector):
            raise ValueError(
                f"{name}={value!r} does not apply to the detector {recipe.detector!r}, only to "
                f"{', '.join(setting.used_by)}. Leave it out, or choose another detector."
            )
    return recipe


def _listed(settings: Mapping[str, Any], between: str = ", ") -> str:
    shown = {k: f"<{v}>" if isinstance(v, dict) else repr(v) for k, v in settings.items()}
    return between.join(f"{name}={text}" for name, text in shown.items())
