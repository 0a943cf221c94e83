"""Numbers and lists of names, cut to what a person needs of them."""

from collections.abc import Collection
from itertools import islice


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def listed(names: Collection[str], most: int = 6) -> str:
    """The first few, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + more
