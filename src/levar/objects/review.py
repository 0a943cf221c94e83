"""The user's decisions and painting, tied to pixels so that they outlive thresholds and runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array
from levar.base.limits import MAX_SIDE
from levar.base.points import as_points
from levar.objects.basins import basins
from levar.objects.runs import PLANE, ROW, Runs, locate, origin

ACCEPTED, REJECTED, PAINTED, ERASED = KINDS = "accepted", "rejected", "painted", "erased"
_LISTED: WeakKeyDictionary[Runs, list[list[int]]] = WeakKeyDictionary()
_BLOB_REACH = 30  # a missed target is outlined only if it ends within this many pixels


class Found(Protocol):
    """What a review reads of a `Segmentation`."""

    @property
    def score(self) -> Array: ...
    @property
    def threshold(self) -> float: ...
    @property
    def table(self) -> np.ndarray: ...
    @property
    def runs(self) -> Runs: ...
    @property
    def run_labels(self) -> np.ndarray: ...


class Mark(NamedTuple):
    """Pixels of one plane (its indices on the leading axes), and what was done to them.

    A rejection also keeps the threshold at which it was made, and the pixels that were painted,
    so that the object stays in the table and the decision can be undone. A decision that is no
    `example` teaches nothing.
    """

    kind: str
    plane: tuple[int, ...]
    runs: Runs
    threshold: float = 0.0
    drawn: Runs = Runs()
    example: bool = True


class Review:
    """What a person decided about the objects of one image. Pass it to `segment`.

    - An **accepted** object keeps the pixels that it had, whatever the threshold and the size
      limits. It may still grow.
    - A **rejected** object leaves the mask and the count, and stays in the table. It remains
      rejected as it grows or shrinks. If it merges with another object, only its own share of
      the merged one is rejected.
    - **Painting** wins over the threshold, the size limits, hole filling and every earlier
      decision. Only a pixel without a score cannot be flagged.

    Examples
    --------
    >>> import levar
    >>> score = [[9, 0, 0, 5]]
    >>> review = Review()
    >>> review.decide(levar.segment(score), 2, "accepted")
    >>> levar.segment(score, threshold=7, review=review).count
    2
    """

    def __init__(self) -> None:
        self._marks: tuple[Mark, ...] = ()
        self._overlay: tuple[Any, ...] | None = None  # what `apply` last worked out

    def decide(
        self, found: Found, label: ArrayLike, decision: str, *, example: bool = True
    ) -> None:
        """Mark one object of `found`, or many, "accepted" or "rejected", or undecided with "".

        Pass ``example=False`` for objects that nobody has looked at, so that they teach nothing.
        """
        if not hasattr(found, "run_labels"):
            kind = type(found).__name__
            raise TypeError(f"found must be from levar.segment, or analysis.found, not {kind}.")
        if decision not in (ACCEPTED, REJECTED, ""):
            raise ValueError(f"decision must be 'accepted', 'rejected' or '', not {decision!r}.")
        labels, count = np.ravel(label), len(found.table)
        if labels.size and labels.dtype.kind not in "iu":
            raise TypeError(f"label must be a whole number, or a list of them, not {label!r}.")
        if (wrong := labels[(labels < 1) | (labels > count)]).size:
            raise ValueError(f"There is no object {wrong[0]}; there are {count}, from 1.")
        chosen = found.runs[np.isin(found.run_labels, labels)]
        planes = locate(chosen.starts)[0]
        for number in np.unique(planes).tolist():
            self._put(found, Runs.union([chosen[planes == number]]), decision, example)

    def accept_at(self, found: Found, position: Sequence[float]) -> None:
        """Accept the object at (row, col), or in a stack at (plane, row, col).

        Where there is none, the missed target there becomes one: its hill in the score down to
        half its height, or the one pixel if there is no such hill.
        """
        *plane, row, column = as_points([position], found.score.shape, "The position")[0].tolist()
        number = int(np.ravel_multi_index(plane, found.score.shape[:-2])) if plane else 0
        pixel = Runs.of_positions(np.array([number * PLANE + row * ROW + column]))
        if len(labels := found.run_labels[found.runs.touches(pixel)]):
            return self.decide(found, labels, ACCEPTED)
        window = pixel.bounds(_BLOB_REACH, found.score.shape)
        values = window.of(found.score)
        if np.isnan(own := values[pixel.mask(window)][0]):
            raise ValueError(f"Row {row}, column {column} has no score, so it cannot be accepted.")
        ground = np.nanmedian(values)
        hill = Runs.of_mask(values > (own + ground) / 2, origin(window)).connected_to(pixel)
        near = hill.within(pixel.bounds(_BLOB_REACH - 1, found.score.shape))[0]
        stands_out = own - ground > 3 * np.nanmedian(abs(values - ground))
        if not stands_out or near.area < hill.area or hill.touches(found.runs).any():
            hill = pixel
        self._put(found, hill, ACCEPTED, True)
        self._marks = tuple(self._unerased(tuple(plane), hill.shifted(-number * PLANE)))

    def _put(self, found: Found, placed: Runs, decision: str, example: bool) -> None:
        """One decision on pixels of one plane."""
        number = int(locate(placed.starts[0])[0])
        plane = tuple(map(int, np.unravel_index(number, found.score.shape[:-2])))
        runs = placed.shifted(-number * PLANE)
        marks, drawn = [], Runs()
        for mark in self._marks:
            if mark.plane != plane or mark.kind == ERASED or not _overlap(mark.runs, runs):
                marks.append(mark)
            elif mark.kind == PAINTED:
                drawn |= mark.runs & runs
                marks.append(mark._replace(runs=mark.runs - runs))
            else:  # the new decision replaces this one, but for the pieces in other objects
                drawn |= mark.drawn & runs
                gone = (mark.runs.connected_to(runs) - found.runs.shifted(-number * PLANE)) | runs
                marks.append(mark._replace(runs=mark.runs - gone, drawn=mark.drawn - runs))
        if decision == REJECTED:
            marks.append(Mark(REJECTED, plane, runs, found.threshold, drawn, example))
        else:
            marks += [Mark(ACCEPTED, plane, runs, example=example)] if decision else []
            marks.append(Mark(PAINTED, plane, drawn))
        self._marks = tuple(mark for mark in marks if mark.runs)

    def _unerased(self, plane: tuple[int, ...], runs: Runs) -> list[Mark]:
        marks = (
            mark._replace(runs=mark.runs - runs) if mark[:2] == (ERASED, plane) else mark
            for mark in self._marks
        )
        return [mark for mark in marks if mark.runs]

    @property
    def marks(self) -> tuple[Mark, ...]:
        """All that it holds. It is the very same tuple until the review changes."""
        return self._marks

    @property
    def decisions(self) -> int:
        """How many objects were accepted or rejected, and patches painted or erased."""
        return sum(mark.runs.components()[1] for mark in self._marks)

    def examples(self, kind: str, most: int) -> list[Runs]:
        """The last `most` "accepted" or "rejected" objects that are to teach, oldest first."""
        objects: list[Runs] = []
        for mark in reversed(self._marks):
            if mark.kind == kind and mark.example and len(objects) < most:
                numbers, count = mark.runs.components()
                step = -(-count // (most - len(objects)))
                objects += [mark.runs[numbers == number] for number in range(0, count, step)]
        return objects[::-1]

    def paint(self, indices: Sequence[Any], flagged: bool) -> None:
        """Flag pixels, or erase them. `indices` has one array an axis, as from `np.nonzero`."""
        *leading, rows, columns = _as_indices(indices)
        positions = rows * ROW + columns
        planes = np.column_stack([np.zeros_like(rows), *leading])
        kind = PAINTED if flagged else ERASED
        for key in np.unique(planes, axis=0) if leading else planes[:1]:
            plane = tuple(key[1:].tolist())
            stroke = Runs.of_positions(positions[(planes == key).all(axis=1)])
            marks, same = [], [stroke]
            for mark in self._marks:
                if mark.plane != plane or mark.kind in (ACCEPTED, REJECTED):
                    marks.append(mark)
                elif mark.kind == kind:
                    same.append(mark.runs)
                else:
                    marks.append(mark._replace(runs=mark.runs - stroke))
            marks.append(Mark(kind, plane, Runs.union(same)))
            self._marks = tuple(mark for mark in marks if mark.runs)

    def apply(self, mask: np.ndarray, score: np.ndarray | None = None) -> None:
        """Lay the review over a thresholded `mask` (bool or integer), in place.

        This is the quick preview for a moving threshold. It clears the pixels that a rejected
        object had when it was rejected; `segment` also follows it as it grows. Given the
        `score`, it leaves pixels without one unflagged.
        """
        marks, shape = self._marks, mask.shape
        if self._overlay is None or self._overlay[0] is not marks or self._overlay[1] != shape:
            accepted, rejected, painted, erased = (self.pixels(kind, shape) for kind in KINDS)
            sets = (rejected | erased, (accepted | painted) - erased)
            self._overlay = (marks, shape, *(_flat_indices(runs, shape) for runs in sets))
        *_, off, on = self._overlay
        np.put(mask, off, 0)
        np.put(mask, on, 1 if score is None else ~np.isnan(score.flat[on]))

    def pixels(self, kind: str, shape: tuple[int, ...]) -> Runs:
        """All that is "accepted", "rejected", "painted" or "erased", in a score of `shape`."""
        chosen = [mark for mark in self._marks if mark.kind == kind]
        runs = Runs.union(mark.runs.shifted(_offset(mark, shape)) for mark in chosen)
        _, rows, ends = locate(runs.stops)
        if runs and (rows.max() >= shape[-2] or ends.max() > shape[-1]):
            raise ValueError(_ANOTHER_IMAGE.format(shape))
        return runs

    def rejections(self, shape: tuple[int, ...]) -> list[Mark]:
        """Each rejection, with its pixels placed in a score of `shape`."""
        self.pixels(REJECTED, shape)  # checks that they fit
        chosen = [(mark, _offset(mark, shape)) for mark in self._marks if mark.kind == REJECTED]
        return [
            mark._replace(runs=mark.runs.shifted(offset), drawn=mark.drawn.shifted(offset))
            for mark, offset in chosen
        ]

    def copy(self) -> "Review":
        """A review that later changes to this one do not reach."""
        other = Review()
        other._marks = self._marks
        return other

    def over(self, older: "Review") -> "Review":
        """This review, with what `older` says of the objects and pixels that it leaves open."""
        decided, touched = {}, {}
        for plane in {mark.plane for mark in older._marks}:
            own = [mark for mark in self._marks if mark.plane == plane]
            decided[plane] = Runs.union(m.runs for m in own if m.kind in (ACCEPTED, REJECTED))
            touched[plane] = Runs.union(m.runs for m in own)
        marks = []
        for mark in older._marks:
            is_decision = mark.kind in (ACCEPTED, REJECTED)
            gone = (
                mark.runs.connected_to(decided[mark.plane]) if is_decision else touched[mark.plane]
            )
            marks.append(mark._replace(runs=mark.runs - gone, drawn=mark.drawn - gone))
        both = Review()
        both._marks = (*(mark for mark in marks if mark.runs), *self._marks)
        return both

    def clear(self) -> None:
        """Forget every decision and all painting."""
        self._marks = ()

    def __bool__(self) -> bool:
        return bool(self._marks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Review) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        accepted, rejected = (
            sum(mark.runs.components()[1] for mark in self._marks if mark.kind == kind)
            for kind in (ACCEPTED, REJECTED)
        )
        edited = sum(mark.runs.area for mark in self._marks if mark.kind in (PAINTED, ERASED))
        return (
            f"<Review: {accepted:,} accepted, {rejected:,} rejected, "
            f"{edited:,} pixel(s) painted or erased>"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, not to be changed. Each run is [row, first column, length]."""
        entries = []
        for mark in self._marks:
            entry: dict[str, Any] = {
                "kind": mark.kind,
                "plane": list(mark.plane),
                "runs": _listed(mark.runs),
            }
            if mark.kind == REJECTED:
                entry |= {"threshold": mark.threshold, "drawn": _listed(mark.drawn)}
            entries.append(entry if mark.example else entry | {"example": False})
        return {"marks": entries}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Review":
        """The review that `to_dict` described."""
        review = cls()
        try:
            marks = [_as_mark(**entry) for entry in saved["marks"]]
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"This is not a saved review: {error}") from error
        review._marks = tuple(mark for mark in marks if mark.runs)
        return review


def rejected_part(
    flagged: Runs, rejections: Sequence[Mark], accepted: Runs, score: Array, threshold: float
) -> Runs:
    """The flagged pixels that were rejected, and what each such object has grown by since."""
    if not rejections:
        return Runs()
    objects = Runs.union(mark.runs for mark in rejections)
    starts = np.concatenate([mark.runs.starts for mark in rejections])
    levels = np.repeat([m.threshold for m in rejections], [len(m.runs) for m in rejections])
    then = np.empty(len(objects))
    then[np.searchsorted(objects.stops, starts, "right")] = levels
    return basins(flagged, objects, then, accepted, score, threshold)


_ANOTHER_IMAGE = "The review marks pixels outside this score of shape {}; it is of another image."


def _overlap(first: Runs, second: Runs) -> bool:
    near = first.starts[0] < second.stops[-1] and second.starts[0] < first.stops[-1]
    return bool(near and first.touches(second).any())


def _offset(mark: Mark, shape: tuple[int, ...]) -> int:
    if len(mark.plane) != len(shape) - 2 or any(map(np.greater_equal, mark.plane, shape)):
        raise ValueError(_ANOTHER_IMAGE.format(shape))
    return int(np.ravel_multi_index(mark.plane, shape[:-2])) * PLANE if mark.plane else 0


def _flat_indices(runs: Runs, shape: tuple[int, ...]) -> np.ndarray:
    planes, rows, columns = locate(runs.starts)
    starts = (planes * shape[-2] + rows) * shape[-1] + columns
    return Runs(starts, starts + runs.lengths).positions()


def _as_indices(indices: Sequence[Any]) -> list[np.ndarray]:
    axes = [np.ravel(axis) for axis in np.broadcast_arrays(*indices)]
    if len(axes) < 2 or any(axis.size and axis.dtype.kind not in "iu" for axis in axes):
        raise TypeError("Painting needs one array of whole numbers an axis, such as (rows, cols).")
    for axis in axes:
        if (wrong := axis[(axis < 0) | (axis >= MAX_SIDE)]).size:
            raise ValueError(f"A painted index must be from 0 to {MAX_SIDE - 1}, not {wrong[0]}.")
    return [axis.astype(np.int64) for axis in axes]


def _listed(runs: Runs) -> list[list[int]]:
    """A review is saved after every key, and most of its runs are as they were."""
    if runs not in _LISTED:
        _LISTED[runs] = np.column_stack([*locate(runs.starts)[1:], runs.lengths]).tolist()
    return _LISTED[runs]


def _unlisted(listed: Sequence[Sequence[int]]) -> Runs:
    rows, columns, lengths = np.array(listed, np.int64).reshape(len(listed), 3).T
    _as_indices([rows, columns, lengths - 1, columns + lengths - 1])
    return Runs.union([Runs(rows * ROW + columns, rows * ROW + columns + lengths)])


def _as_mark(
    kind: str, plane: Any, runs: Any, threshold: float = 0.0, drawn: Any = (), example: bool = True
) -> Mark:
    if kind not in KINDS or any(index < 0 for index in plane):
        raise ValueError(f"it has a mark of kind {kind!r} in plane {plane}.")
    pixels = _unlisted(runs)
    drawn = _unlisted(drawn) & pixels
    return Mark(kind, tuple(map(int, plane)), pixels, float(threshold), drawn, bool(example))
