"""The questions that can be asked of an image, and what the window says of each."""

from typing import NamedTuple

from levar.recipe.settings import DETECTOR, SETTINGS, Recipe

# But for the first, each is the keyword of `levar.detect` that asks it.
UNUSUAL = "unusual"
LIKE = "like"
NORMAL = "normal"
SINCE = "since"

STARTS_WITH = "levar_question"  # in a sample layer's metadata: its question and its recipe


class Question(NamedTuple):
    """`missing` is what to say while it has nothing to compare with."""

    label: str
    summary: str
    missing: str = ""


QUESTIONS = {
    UNUSUAL: Question("Anything unusual", "Finds what is unlike the rest of the image."),
    LIKE: Question(
        "A known spectrum",
        "Finds a material from a spectral library, a text file or a pixel.",
        "Choose the spectrum to look for.",
    ),
    NORMAL: Question(
        "What clean scans lack",
        "Finds foreign things of any size, and passes or fails each scan.",
        "Choose the clean scans first.",
    ),
    SINCE: Question(
        "What is new",
        "Aligns an earlier image, and finds what it lacks. With the Skin preset, new spots.",
        "Choose the earlier image first.",
    ),
}


def asked_by(recipe: Recipe) -> str | None:
    """The question whose spectra or clean scans the recipe holds, if any."""
    return next((name for name in (LIKE, NORMAL) if getattr(recipe, name) is not None), None)


def needs(question: str, recipe: Recipe, name: str) -> bool:
    """Whether the setting of this name has a use for the question."""
    setting = SETTINGS[name]
    if question == UNUSUAL:
        return setting.applies(recipe)
    of_spots = question == SINCE and "spots" in setting.used_by
    is_idle = name == "flatten" or (setting.group == DETECTOR and not of_spots)
    return setting.applies(recipe) and not is_idle
