"""What was learnt from clean scans, as a recipe holds it."""

import reprlib
from collections.abc import Mapping
from typing import Any

from levar.base.limits import as_integer
from levar.recipe.learnt import Learnt, checked_layout, finite


class Normal(Learnt):
    """Beside the entries of `checked_layout`:

    - `sides` are those of the squares of pixels whose mean spectra are judged. For each there is
      a mean in `centres`, with one number for each group of adjacent bands, and in `whiteners` a
      lower triangular matrix, row by row. It gives the least usual clean square a length of 1.
    - `peaks` has the highest score of each clean scan, when it was left out.
    """

    def __str__(self) -> str:
        count = len(self["peaks"])
        return f"{count:,} clean scans" if count > 1 else "1 clean scan"


def as_normal(value: Any, name: str = "normal") -> Normal:
    """The check of the setting `normal`."""
    if isinstance(value, Normal):
        return value
    if not isinstance(value, Mapping):
        raise TypeError(
            f"A recipe's {name} is what levar.detect learnt from clean scans, not "
            f"{reprlib.repr(value)}. Give the scans to levar.detect, and take its result's recipe."
        )
    try:
        return _normal(**value)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not as levar.detect made it: {error}") from None


def _normal(sides: Any, centres: Any, whiteners: Any, peaks: Any, **layout: Any) -> Normal:
    normal = Normal(
        checked_layout(**layout),
        sides=tuple(as_integer(side, "A side", 1) for side in sides),
        centres=tuple(map(finite, centres)),
        whiteners=tuple(map(finite, whiteners)),
        peaks=finite(peaks),
    )
    if not sides or not peaks or any(side not in range(1, 100, 2) for side in sides):
        raise ValueError("it needs peaks, and sides that are odd numbers under 100.")
    groups = len(centres[0]) if centres else 0
    sizes = [*map(len, centres), *map(len, whiteners)]
    wanted = [groups] * len(sides) + [groups * (groups + 1) // 2] * len(sides)
    if sizes != wanted or not 0 < groups <= len(normal["bands"]):
        raise ValueError("its centres and whiteners do not go together.")
    return normal
