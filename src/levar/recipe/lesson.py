"""What was taught, as a recipe holds it."""

import reprlib
from collections.abc import Mapping
from math import isfinite
from typing import Any

from levar.base.limits import as_integer

MOST_EXAMPLES = 24  # of each decision
MOST_REACH = 120
COUNT, HEIGHT, WIDTH, ELONGATION, FACTS = range(5)  # the places in an example, up to its contrast


class Lesson(dict[str, Any]):
    """Plain numbers and tuples, which TOML and JSON can hold. It is never changed.

    - `band_count` is that of the scenes it suits, and `bands` are those that it looks at.
    - `wavelengths` has one entry for each of `bands`, in nm, or none if they are not known.
    - `reach` is how far a pixel's surroundings go, in pixels.
    - `accepted` and `rejected` list examples. Each is the number of decisions that it stands for,
      its peak over the default threshold, its width in pixels (0 if not known), its elongation,
      and its contrast in each band.
    """

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

    def __str__(self) -> str:
        accepted, rejected = (sum(row[COUNT] for row in self[k]) for k in ("accepted", "rejected"))
        return f"{accepted:,.0f} accepted and {rejected:,.0f} rejected example(s)"


def as_lesson(value: Any, name: str = "taught") -> Lesson:
    """The check of the setting `taught`."""
    if isinstance(value, Lesson):
        return value
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be what levar.teach made, not {reprlib.repr(value)}.")
    try:
        return _lesson(**value)
    except (TypeError, ValueError, OverflowError) as error:
        problem = str(error).removeprefix("_lesson() ").replace("positional argument", "entry")
        raise ValueError(f"{name} is not as levar.teach made it: {problem}") from None


def _lesson(
    band_count: Any, bands: Any, wavelengths: Any, reach: Any, accepted: Any, rejected: Any
) -> Lesson:
    band_count, reach = as_integer(band_count, "band_count", 1), as_integer(reach, "reach", 1)
    bands = tuple(as_integer(band, "A band") for band in bands)
    if not bands or bands != tuple(sorted(set(bands))) or bands[-1] >= band_count:
        raise ValueError(f"bands must rise, and stay below band_count ({band_count}).")
    wavelengths = tuple(map(float, wavelengths))
    if len(wavelengths) not in (0, len(bands)) or not all(map(isfinite, wavelengths)):
        raise ValueError(f"wavelengths must be empty, or {len(bands)} numbers.")
    if reach > MOST_REACH:
        raise ValueError(f"reach must be at most {MOST_REACH}, not {reach}.")
    return Lesson(
        band_count=band_count,
        bands=bands,
        wavelengths=wavelengths,
        reach=reach,
        accepted=_examples(accepted, "accepted", FACTS + len(bands)),
        rejected=_examples(rejected, "rejected", FACTS + len(bands)),
    )


def _examples(listed: Any, name: str, length: int) -> tuple[tuple[float, ...], ...]:
    rows = tuple(tuple(map(float, row)) for row in listed)
    if len(rows) > MOST_EXAMPLES or any(len(row) != length for row in rows):
        raise ValueError(f"{name} must list at most {MOST_EXAMPLES} rows of {length} numbers.")
    if not all(
        all(map(isfinite, row)) and row[COUNT] >= 1 and min(row[:FACTS]) >= 0 for row in rows
    ):
        raise ValueError(f"{name} has a number that is out of range.")
    return rows
