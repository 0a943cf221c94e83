"""What a person did to some pixels, and how that is stored."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from levar.base.limits import MAX_SIDE
from levar.objects.kinds import as_kind
from levar.objects.runs import PLANE, ROW, Runs, locate

ACCEPTED = "accepted"
REJECTED = "rejected"
PAINTED = "painted"
ERASED = "erased"
ADDED = "added"  # an object that was asked for, although it lies below the threshold
UNSIZED = "unsized"  # the same, but it could not be outlined
NAMED = "named"
ACTIONS = (ACCEPTED, REJECTED, PAINTED, ERASED, ADDED, UNSIZED, NAMED)
DECISIONS = (ACCEPTED, REJECTED)

ANOTHER_IMAGE = "The review marks pixels outside this score of shape {}; it is of another image."

# A review is saved after every key, and most of its runs are as they were.
_LISTED: WeakKeyDictionary[Runs, list[list[int]]] = WeakKeyDictionary()


class Mark(NamedTuple):
    """Pixels of one plane (its indices on the leading axes), and what was done to them.

    A decision keeps the `threshold` at which it was made. An acceptance that was stored without
    one follows the threshold, as it did when it was stored. A rejection keeps the pixels that were
    painted, so that it can be undone. A decision that is no `example` teaches nothing. `kind` is
    the name that was given.
    """

    action: str
    plane: tuple[int, ...]
    runs: Runs
    threshold: float | None = None
    drawn: Runs = Runs()
    example: bool = True
    kind: str = ""

    def offset(self, shape: tuple[int, ...]) -> int:
        """The position at which its plane starts, in a score of `shape`."""
        if len(self.plane) != len(shape) - 2 or any(map(np.greater_equal, self.plane, shape)):
            raise ValueError(ANOTHER_IMAGE.format(shape))
        return int(np.ravel_multi_index(self.plane, shape[:-2])) * PLANE if self.plane else 0

    def placed(self, shape: tuple[int, ...]) -> Runs:
        """Its pixels in a score of `shape`."""
        return self.runs.shifted(self.offset(shape))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Each run is [row, first column, length]."""
        entry: dict[str, Any] = {
            "kind": self.action,
            "plane": list(self.plane),
            "runs": _listed(self.runs),
        }
        if self.threshold is not None:
            entry["threshold"] = self.threshold
        if self.drawn:
            entry["drawn"] = _listed(self.drawn)
        if not self.example:
            entry["example"] = False
        if self.action == NAMED:
            entry["name"] = self.kind
        return entry

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "Mark":
        action = entry["kind"]
        plane = tuple(map(int, entry["plane"]))
        if action not in ACTIONS or any(index < 0 for index in plane):
            raise ValueError(f"it has a mark of kind {action!r} in plane {plane}.")
        runs = _unlisted(entry["runs"])
        threshold = entry.get("threshold")
        return cls(
            action,
            plane,
            runs,
            threshold=None if threshold is None else float(threshold),
            drawn=_unlisted(entry.get("drawn", ())) & runs,
            example=bool(entry.get("example", True)),
            kind=as_kind(entry.get("name", "")),
        )


def as_indices(indices: Sequence[Any]) -> list[np.ndarray]:
    """One checked array of whole numbers for each axis, from what `np.nonzero` gives."""
    axes = [np.ravel(axis) for axis in np.broadcast_arrays(*indices)]
    if len(axes) < 2 or any(axis.size and axis.dtype.kind not in "iu" for axis in axes):
        raise TypeError("Painting needs one array of whole numbers an axis, such as (rows, cols).")
    for axis in axes:
        if (wrong := axis[(axis < 0) | (axis >= MAX_SIDE)]).size:
            raise ValueError(f"A painted index must be from 0 to {MAX_SIDE - 1}, not {wrong[0]}.")
    return [axis.astype(np.int64) for axis in axes]


def _listed(runs: Runs) -> list[list[int]]:
    if runs not in _LISTED:
        _LISTED[runs] = np.column_stack([*locate(runs.starts)[1:], runs.lengths]).tolist()
    return _LISTED[runs]


def _unlisted(listed: Sequence[Sequence[int]]) -> Runs:
    rows, columns, lengths = np.array(listed, np.int64).reshape(len(listed), 3).T
    as_indices([rows, columns, lengths - 1, columns + lengths - 1])
    starts = rows * ROW + columns
    return Runs.union([Runs(starts, starts + lengths)])
