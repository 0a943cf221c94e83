"""What was taught, as a recipe holds it."""

import reprlib
from collections.abc import Mapping
from math import inf
from typing import Any

from levar.recipe.learnt import Learnt, checked_layout, finite

MOST_EXAMPLES = 200  # of each decision

# The places in an example. Its contrast comes last, with one number for each band.
COUNT = 0  # how many decisions it stands for
HEIGHT = 1  # its peak over the default threshold
WIDTH = 2  # in pixels, at half its height
ELONGATION = 3  # its length over its width
DEPTH = 4  # its contrast over the brightness of its surroundings
ROUGHNESS = 5  # the deviation of its surroundings over their brightness
BRIGHTNESS = 6  # that of its surroundings over that of the image
CONTRAST = 7  # its mean less that of its surroundings
UNKNOWN = -1.0


class Lesson(Learnt):
    """Beside the entries of `checked_layout`:

    - `level` is the threshold at which it was taught, over the default one.
    - `accepted` and `rejected` list examples, each a row of numbers.
    """

    @property
    def decisions(self) -> list[int]:
        """How many objects were accepted, and how many rejected."""
        return [round(sum(row[COUNT] for row in self[k])) for k in ("accepted", "rejected")]

    def __str__(self) -> str:
        return "{:,} accepted and {:,} rejected example(s)".format(*self.decisions)


def as_lesson(value: Any, name: str = "taught") -> Lesson:
    """The check of the setting `taught`."""
    if isinstance(value, Lesson):
        return value
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be what levar.teach made, not {reprlib.repr(value)}.")
    try:
        return _lesson(**value)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not as levar.teach made it: {error}") from None


def from_format_2(stored: Any) -> Any:
    """A lesson of recipe format 2 in today's terms. What is damaged is left to `as_lesson`.

    An example had its count, height, width (0 if not known), the ratio of two chords, and its
    contrast. That ratio is no measure of today's, and the lesson's `reach` is not needed.
    """

    def example(row: Any) -> list[Any]:
        count, height, width, _, *contrast = row
        return [count, height, width or UNKNOWN, *[UNKNOWN] * (CONTRAST - ELONGATION), *contrast]

    try:
        examples = {name: [*map(example, stored[name])] for name in ("accepted", "rejected")}
    except (TypeError, ValueError, KeyError):
        return stored
    kept = {name: entry for name, entry in stored.items() if name != "reach"}
    return kept | examples | {"level": 1.0}


def _lesson(level: Any, accepted: Any, rejected: Any, **layout: Any) -> Lesson:
    layout = checked_layout(**layout)
    if not 0 < float(level) < inf:
        raise ValueError(f"level must be a positive number, not {level}.")
    length = CONTRAST + len(layout["bands"])
    return Lesson(
        layout,
        level=float(level),
        accepted=_examples(accepted, "accepted", length),
        rejected=_examples(rejected, "rejected", length),
    )


def _examples(listed: Any, name: str, length: int) -> tuple[tuple[float, ...], ...]:
    rows = tuple(map(finite, listed))
    if len(rows) > MOST_EXAMPLES or any(len(row) != length for row in rows):
        raise ValueError(f"{name} must list at most {MOST_EXAMPLES} rows of {length} numbers.")
    if not all(row[COUNT] >= 1 and row[HEIGHT] >= 0 for row in rows):
        raise ValueError(f"{name} has a number that is out of range.")
    return rows
