"""The user's decisions and painting, tied to pixels so that they outlive thresholds and runs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array
from levar.base.points import as_points
from levar.detection.result import Detection
from levar.objects.kinds import as_kind
from levar.objects.marks import (
    ACCEPTED,
    ADDED,
    ANOTHER_IMAGE,
    DECISIONS,
    ERASED,
    NAMED,
    PAINTED,
    REJECTED,
    UNSIZED,
    Mark,
    as_indices,
)
from levar.objects.missed import outline_missed
from levar.objects.numbering import Numbering
from levar.objects.runs import PLANE, ROW, Runs, locate, positions_of
from levar.objects.table import peak_places
from levar.scene import Scene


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
    @property
    def detection(self) -> Detection | None: ...
    def runs_of(self, label: ArrayLike) -> Runs: ...


class Review:
    """What a person decided about the objects of one image. Pass it to `segment`.

    - From the first decision on, every object keeps its **label**, at any threshold.
    - A decided object keeps its **outline**, whatever the threshold and the size limits.
    - A **rejected** object leaves the mask and the count, and stays in the table.
    - **Painting** wins over the threshold, the size limits, hole filling and every earlier
      decision. Only a pixel without a score cannot be flagged.

    Examples
    --------
    >>> import levar
    >>> score = [[9, 0, 0, 5]]
    >>> review = Review()
    >>> review.decide(levar.segment(score), 2, "accepted", kind="mole")
    >>> levar.segment(score, threshold=10, review=review).table[["label", "kind"]].tolist()
    [(2, 'mole')]
    """

    def __init__(self) -> None:
        self._marks: tuple[Mark, ...] = ()
        self._numbering = Numbering()
        self._overlay: tuple[Any, ...] | None = None  # what `apply` last worked out

    @property
    def marks(self) -> tuple[Mark, ...]:
        """All that it holds. It is the very same tuple until the review changes."""
        return self._marks

    @property
    def numbering(self) -> Numbering:
        """The labels that the objects keep."""
        return self._numbering

    def decide(
        self,
        found: Found,
        label: ArrayLike,
        decision: str,
        *,
        kind: str | None = None,
        example: bool = True,
    ) -> None:
        """Mark one object of `found`, or many, "accepted" or "rejected", or undecided with "".

        `kind` also names them. Pass ``example=False`` for objects that nobody has looked at, so
        that they teach nothing.
        """
        if decision not in (*DECISIONS, ""):
            raise ValueError(f"decision must be 'accepted', 'rejected' or '', not {decision!r}.")
        if kind is not None:
            self.name(found, label, kind)
        for plane, runs in _by_plane(_checked(found).runs_of(label), found):
            self._decide(found, plane, runs, decision, example)

    def name(self, found: Found, label: ArrayLike, kind: str) -> None:
        """Give one object of `found`, or many, this kind. "" gives them none."""
        kind = as_kind(kind)
        for plane, runs in _by_plane(_checked(found).runs_of(label), found):
            self._name(found, plane, runs, kind)

    def add(self, found: Found, objects: Runs) -> None:
        """List these pixels too, as undecided objects that come after those of `found`."""
        added = [Mark(ADDED, plane, runs) for plane, runs in _by_plane(objects, found)]
        self._keep([*self._marks, *added], found)

    def accept_at(
        self, found: Found, position: Sequence[float], scene: Scene | None = None
    ) -> None:
        """Accept the object at (row, col), or in a stack at (plane, row, col).

        Where there is none, the missed target there becomes one: its hill in the score down to
        half its height, or for `spots` the spot that the `scene` shows. What cannot be outlined
        is one pixel, which is counted but has no size.
        """
        point = as_points([position], found.score.shape, "The position")
        pixel = Runs.of_positions(positions_of(point, found.score.shape))
        for near in (pixel, pixel.grown()):
            if len(labels := found.run_labels[found.runs.touches(near)]):
                return self.decide(found, labels[0], ACCEPTED)
        if np.isnan(pixel.bounds(0, found.score.shape).of(found.score)).any():
            row, column = point[0, -2:]
            raise ValueError(f"Row {row}, column {column} has no score, so it cannot be accepted.")

        pixels, kind = outline_missed(pixel, found.score, found.detection, scene)
        pixels = (pixels - found.runs.grown()).largest()  # it must not join its neighbours
        ((plane, runs),) = _by_plane(pixels or pixel, found)
        added = Mark(ADDED if pixels else UNSIZED, plane, runs)
        self._keep([*self._without(runs, plane, ERASED), added], found)
        self._decide(found, plane, runs, ACCEPTED, example=True)
        if kind is not None:
            self._name(found, plane, runs, kind)

    def paint(self, indices: Sequence[Any], flagged: bool, found: Found | None = None) -> None:
        """Flag pixels, or erase them. `indices` has one array an axis, as from `np.nonzero`.

        Given the objects that are painted on, they keep their labels.
        """
        *leading, rows, columns = as_indices(indices)
        positions = rows * ROW + columns
        planes = np.column_stack([np.zeros_like(rows), *leading])
        action, opposite = (PAINTED, ERASED) if flagged else (ERASED, PAINTED)
        for key in np.unique(planes, axis=0) if leading else planes[:1]:
            plane = tuple(key[1:].tolist())
            stroke = Runs.of_positions(positions[(planes == key).all(axis=1)])
            marks = self._without(stroke, plane, opposite)
            earlier = [mark.runs for mark in marks if mark[:2] == (action, plane)]
            marks = [mark for mark in marks if mark[:2] != (action, plane)]
            self._keep([*marks, Mark(action, plane, Runs.union([stroke, *earlier]))], found)
        if found is not None and not flagged:
            erased = self.pixels(found.score.shape, ERASED)
            self._numbering = self._numbering.moved_off(erased, found.runs, found.run_labels)

    def _decide(
        self, found: Found, plane: tuple[int, ...], runs: Runs, decision: str, example: bool
    ) -> None:
        """One decision on pixels of one plane. It takes the place of earlier ones."""
        marks = []
        drawn = Runs()
        for mark in self._marks:
            if mark.plane == plane and _overlap(mark.runs, runs):
                if mark.action == PAINTED:
                    drawn |= mark.runs & runs
                    mark = mark._replace(runs=mark.runs - runs)
                elif mark.action in DECISIONS:
                    drawn |= mark.drawn & runs
                    # What was erased of the object goes too, but not its pieces in other objects.
                    listed = found.runs.shifted(-mark.offset(found.score.shape))
                    gone = (mark.runs.connected_to(runs) - listed) | runs
                    mark = mark._replace(runs=mark.runs - gone, drawn=mark.drawn - runs)
            marks.append(mark)
        if decision == REJECTED:
            marks.append(Mark(REJECTED, plane, runs, found.threshold, drawn, example))
        else:
            if decision == ACCEPTED:
                marks.append(Mark(ACCEPTED, plane, runs, found.threshold, example=example))
            marks.append(Mark(PAINTED, plane, drawn))
        self._keep(marks, found)

    def _name(self, found: Found, plane: tuple[int, ...], runs: Runs, kind: str) -> None:
        self._keep([*self._without(runs, plane, NAMED), Mark(NAMED, plane, runs, kind=kind)], found)

    def _without(self, runs: Runs, plane: tuple[int, ...], action: str) -> list[Mark]:
        """The marks, with these pixels taken from those of one action."""
        return [
            mark._replace(runs=mark.runs - runs)
            if mark[:2] == (action, plane) and _overlap(mark.runs, runs)
            else mark
            for mark in self._marks
        ]

    def _keep(self, marks: Iterable[Mark], found: Found | None) -> None:
        """Hold these marks, and the labels of the list on which they were made."""
        self._marks = tuple(mark for mark in marks if mark.runs)
        if not self._marks:
            self._numbering = Numbering()
        elif found is not None:
            places = peak_places(found.table)
            self._numbering = self._numbering.including(places, found.table["label"])

    @property
    def decisions(self) -> int:
        """How many objects were accepted, rejected or named, and patches painted or erased."""
        count = 0
        for mark in self._marks:
            runs = mark.runs
            if mark.action == NAMED:  # an object that is decided and named counts once
                runs -= runs.connected_to(self._in_plane(mark.plane, *DECISIONS))
            if mark.action not in (ADDED, UNSIZED):
                count += len(runs.firsts)
        return count

    def examples(self, decision: str) -> np.ndarray:
        """A pixel of each "accepted" or "rejected" object that is to teach, oldest first."""
        marks = [mark for mark in self._marks if mark.action == decision and mark.example]
        return np.concatenate([np.zeros(0, np.int64), *(mark.runs.firsts for mark in marks)])

    def apply(self, mask: np.ndarray, score: np.ndarray | None = None) -> None:
        """Lay the review over a thresholded `mask` (bool or integer), in place.

        This is the quick preview for a moving threshold. Unlike `segment`, it leaves what a lower
        threshold adds around a decided object. Given the `score`, it leaves pixels without one
        unflagged.
        """
        shape = mask.shape
        if not self._overlay or self._overlay[0] is not self._marks or self._overlay[1] != shape:
            erased = self.pixels(shape, ERASED)
            rejected = self.pixels(shape, REJECTED)
            added = self.pixels(shape, ADDED, UNSIZED) - rejected
            flagged = (self.pixels(shape, ACCEPTED, PAINTED) | added) - erased
            off = _flat_indices(rejected | erased, shape)
            self._overlay = (self._marks, shape, off, _flat_indices(flagged, shape))
        *_, off, on = self._overlay
        np.put(mask, off, 0)
        np.put(mask, on, 1 if score is None else ~np.isnan(score.flat[on]))

    def pixels(self, shape: tuple[int, ...], *actions: str) -> Runs:
        """All pixels to which one of `actions` was done, in a score of `shape`."""
        runs = Runs.union(mark.placed(shape) for mark in self._marks if mark.action in actions)
        _, rows, ends = locate(runs.stops)
        if runs and (rows.max() >= shape[-2] or ends.max() > shape[-1]):
            raise ValueError(ANOTHER_IMAGE.format(shape))
        return runs

    def _in_plane(self, plane: tuple[int, ...], *actions: str) -> Runs:
        marks = (mark for mark in self._marks if mark.plane == plane and mark.action in actions)
        return Runs.union(mark.runs for mark in marks)

    def copy(self) -> "Review":
        """A review that later changes to this one do not reach."""
        other = Review()
        other._marks = self._marks
        other._numbering = self._numbering
        return other

    def over(self, older: "Review") -> "Review":
        """This review, with what `older` says of the objects and pixels that it leaves open."""
        marks = []
        for mark in older._marks:
            if mark.action in (PAINTED, ERASED):
                gone = self._in_plane(mark.plane, PAINTED, ERASED, *DECISIONS)
            else:
                rivals = DECISIONS if mark.action in DECISIONS else (mark.action,)
                gone = mark.runs.connected_to(self._in_plane(mark.plane, *rivals))
            marks.append(mark._replace(runs=mark.runs - gone, drawn=mark.drawn - gone))
        both = (self or older).copy()
        both._keep([*marks, *self._marks], None)
        return both

    def clear(self) -> None:
        """Forget every decision and all painting."""
        self._keep((), None)

    def __bool__(self) -> bool:
        return bool(self._marks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Review) and self.to_dict()["marks"] == other.to_dict()["marks"]

    def __repr__(self) -> str:
        accepted, rejected = (
            sum(len(mark.runs.firsts) for mark in self._marks if mark.action == decision)
            for decision in DECISIONS
        )
        edited = sum(mark.runs.area for mark in self._marks if mark.action in (PAINTED, ERASED))
        return (
            f"<Review: {accepted:,} accepted, {rejected:,} rejected, "
            f"{edited:,} pixel(s) painted or erased>"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, not to be changed."""
        return {"marks": [mark.to_dict() for mark in self._marks], "labels": self._numbering.text}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Review":
        """The review that `to_dict` described."""
        review = cls()
        try:
            marks = [Mark.from_dict(entry) for entry in saved["marks"]]
            review._numbering = Numbering.from_text(saved.get("labels", ""))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"This is not a saved review: {error}") from error
        review._keep(marks, None)
        return review


def _checked(found: Found) -> Found:
    if not hasattr(found, "run_labels"):
        given = type(found).__name__
        raise TypeError(f"found must be from levar.segment, or analysis.found, not {given}.")
    return found


def _by_plane(runs: Runs, found: Found) -> Iterator[tuple[tuple[int, ...], Runs]]:
    """Each plane of the score that `runs` lie in, and its pixels as a `Mark` holds them."""
    numbers = locate(runs.starts)[0]
    for number in np.unique(numbers).tolist():
        plane = tuple(map(int, np.unravel_index(number, found.score.shape[:-2])))
        yield plane, Runs.union([runs[numbers == number]]).shifted(-number * PLANE)


def _overlap(first: Runs, second: Runs) -> bool:
    near = first.starts[0] < second.stops[-1] and second.starts[0] < first.stops[-1]
    return bool(near and first.touches(second).any())


def _flat_indices(runs: Runs, shape: tuple[int, ...]) -> np.ndarray:
    planes, rows, columns = locate(runs.starts)
    starts = (planes * shape[-2] + rows) * shape[-1] + columns
    return Runs(starts, starts + runs.lengths).positions()
