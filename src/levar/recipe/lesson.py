"""What was taught, as a recipe holds it."""

import reprlib
from collections.abc import Mapping
from math import inf, isfinite
from typing import Any

from levar.base.limits import as_integer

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

_ENTRIES = {"band_count", "bands", "wavelengths", "level", "accepted", "rejected"}


class Lesson(dict[str, Any]):
    """Plain numbers and tuples, which TOML and JSON can hold. It is never changed.

    - `band_count` is that of the scenes it suits, and `bands` are those that it looks at.
    - `wavelengths` has one entry for each of `bands`, in nm, or none if they are not known.
    - `level` is the threshold at which it was taught, over the default one.
    - `accepted` and `rejected` list examples, each a row of numbers.
    """

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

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
        return _lesson(value)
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


def _lesson(given: Mapping[str, Any]) -> Lesson:
    if given.keys() != _ENTRIES:
        raise ValueError(f"its entries must be {', '.join(sorted(_ENTRIES))}.")
    band_count = as_integer(given["band_count"], "band_count", 1)
    bands = tuple(as_integer(band, "A band") for band in given["bands"])
    if not bands or bands != tuple(sorted(set(bands))) or bands[-1] >= band_count:
        raise ValueError(f"bands must rise, and stay below band_count ({band_count}).")
    wavelengths = tuple(map(float, given["wavelengths"]))
    if len(wavelengths) not in (0, len(bands)) or not all(map(isfinite, wavelengths)):
        raise ValueError(f"wavelengths must be empty, or {len(bands)} numbers.")
    if not 0 < (level := float(given["level"])) < inf:
        raise ValueError(f"level must be a positive number, not {level}.")
    return Lesson(
        band_count=band_count,
        bands=bands,
        wavelengths=wavelengths,
        level=level,
        accepted=_examples(given["accepted"], "accepted", CONTRAST + len(bands)),
        rejected=_examples(given["rejected"], "rejected", CONTRAST + len(bands)),
    )


def _examples(listed: Any, name: str, length: int) -> tuple[tuple[float, ...], ...]:
    rows = tuple(tuple(map(float, row)) for row in listed)
    if len(rows) > MOST_EXAMPLES or any(len(row) != length for row in rows):
        raise ValueError(f"{name} must list at most {MOST_EXAMPLES} rows of {length} numbers.")
    if not all(all(map(isfinite, row)) and row[COUNT] >= 1 and row[HEIGHT] >= 0 for row in rows):
        raise ValueError(f"{name} has a number that is out of range.")
    return rows
