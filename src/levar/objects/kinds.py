"""The kinds into which objects are sorted: their names and their colours."""

from collections.abc import Iterable
from typing import Any

LONGEST_NAME = 80  # every row of the table has room for the longest name

# They stand apart from each other, and from the cyan, green and orange of an object without a kind.
_PALETTE = (
    "#448aff",
    "#e040fb",
    "#ffe600",
    "#00e5c3",
    "#b39dff",
    "#a1887f",
    "#ff80ab",
    "#c5e1a5",
    "#d7ccc8",
)
# The kinds that spots on skin start with look as they are called.
_OWN_COLOURS = {"red": "#ff5c7a", "brown": "#c98a3d", "dark": "#7986cb", "bright": "#ffffff"}


def as_kind(name: Any) -> str:
    """A kind's name on one line, without spaces around it. "" is no kind."""
    if not isinstance(name, str):
        raise TypeError(f"A kind is a name such as 'mole', not {name!r}.")
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        raise ValueError(f"A kind's name has at most {LONGEST_NAME} letters, not {len(name):,}.")
    return name


def colours(names: Iterable[str]) -> dict[str, str]:
    """A colour such as "#448aff" for each kind. Names that are added at the end change no other."""
    kinds = [name for name in dict.fromkeys(names) if name]
    others = [name for name in kinds if name not in _OWN_COLOURS]
    given = {name: _PALETTE[place % len(_PALETTE)] for place, name in enumerate(others)}
    return {name: (given | _OWN_COLOURS)[name] for name in kinds}
