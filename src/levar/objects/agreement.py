"""How well the objects found agree with the truth, by pixel and by object."""

import operator
from dataclasses import astuple, dataclass
from itertools import product
from math import hypot

import numpy as np

from levar.base.arrays import Array
from levar.base.points import checked_truth, is_points
from levar.evaluation.scores import as_truth
from levar.objects.runs import ROW, Runs, positions_of
from levar.objects.scanning import runs_above, valid_part
from levar.objects.segmentation import Segmentation

POINT_REACH = 3  # a click this many pixels from an object is still on it
_STEPS = sorted(product(range(-POINT_REACH, POINT_REACH + 1), repeat=2), key=np.linalg.norm)
# From a point's position to those within its reach, the nearest first.
NEAR_A_POINT = np.array([step for step in _STEPS if hypot(*step) <= POINT_REACH]) @ (ROW, 1)

_COLUMNS = (
    "true_objects",
    "matches",
    "false_objects",
    "object_precision",
    "object_recall",
    "object_f1",
    "pixel_precision",
    "pixel_recall",
    "unscored_objects",
    "left_out_objects",
)


@dataclass(frozen=True, repr=False)
class Agreement:
    """Counts, and the shares that follow from them. ``a + b`` pools two images.

    A share with nothing to count, such as the precision of no object, is NaN. So are the shares
    by pixel where the truth is points.

    Attributes
    ----------
    found_objects, true_objects, matches
        A match pairs one found object with one true object that it overlaps. So a target found
        in two pieces is one match, and so are two targets found as one.
    false_objects
        The found objects that overlap no truth.
    unscored_objects
        The true objects that have no score. They count as missed.
    left_out_objects
        The true objects outside the user's region. They do not count.
    flagged_pixels, true_pixels, matched_pixels
        The same by pixel.
    decided, taught
        Whether the user's decisions, or teaching, had a part in the objects.
    """

    found_objects: int = 0
    true_objects: int = 0
    matches: int = 0
    false_objects: int = 0
    unscored_objects: int = 0
    left_out_objects: int = 0
    flagged_pixels: int = 0
    true_pixels: int = 0
    matched_pixels: int = 0
    decided: bool = False
    taught: bool = False

    @property
    def object_precision(self) -> float:
        return _share(self.matches, self.found_objects)

    @property
    def object_recall(self) -> float:
        return _share(self.matches, self.true_objects)

    @property
    def object_f1(self) -> float:
        return _share(2 * self.matches, self.found_objects + self.true_objects)

    @property
    def pixel_precision(self) -> float:
        return _share(self.matched_pixels, self.flagged_pixels)

    @property
    def pixel_recall(self) -> float:
        return _share(self.matched_pixels, self.true_pixels)

    @property
    def caveats(self) -> list[str]:
        """Sentences on the truth that could not be found."""
        sentences = (
            (self.unscored_objects, "lie on pixels without a score, and count as missed"),
            (self.left_out_objects, "lie outside the region, and are left out"),
        )
        return [f"{count:,} true object(s) {fate}." for count, fate in sentences if count]

    def row(self) -> dict[str, float]:
        """The figures for a table."""
        return {"objects": self.found_objects, **{name: getattr(self, name) for name in _COLUMNS}}

    def __add__(self, other: "Agreement") -> "Agreement":
        *counts, decided, taught = map(operator.add, astuple(self), astuple(other))
        return Agreement(*counts, decided=bool(decided), taught=bool(taught))  # type: ignore[misc]

    def __repr__(self) -> str:
        extra = self.found_objects - self.matches - self.false_objects
        lines = [
            f"Found {self.matches:,} of {self.true_objects:,} true object(s), with "
            f"{self.false_objects:,} false" + f" and {extra:,} extra piece(s)" * bool(extra),
            f"By object: precision {percent(self.object_precision)}, "
            f"recall {percent(self.object_recall)}, F1 {percent(self.object_f1)}",
        ]
        if self.flagged_pixels or self.true_pixels:
            lines.append(
                f"By pixel: precision {percent(self.pixel_precision)}, "
                f"recall {percent(self.pixel_recall)}"
            )
        lines += self.caveats
        if helps := ["your decisions"] * self.decided + ["teaching"] * self.taught:
            lines.append(f"These figures include {' and '.join(helps)}")
        return "\n".join(lines)


def agreement(found: Segmentation, truth: Array, *, mask: Array | None = None) -> Agreement:
    """Precision and recall of `found`, the result of `segment`. Rejected objects do not count.

    Parameters
    ----------
    truth
        A map in which nonzero marks an anomaly; its objects are 8-connected. Or points, one
        (row, col) for each anomaly; a point overlaps what lies within 3 pixels of it.
    mask
        The region that was analysed; by default the `mask` that `detect` was given. Truth outside
        it is left out. Other truth without a score counts as missed.
    """
    if not isinstance(found, Segmentation):
        raise TypeError(f"found must be the result of levar.segment, not {type(found).__name__}.")
    score = found.score
    detection = found.detection
    if detection is not None:
        truth = detection.aligned(truth)
        mask = detection.given_region if mask is None else detection.aligned(mask)
    truth = checked_truth(truth, score.shape)
    kept = found.kept[found.run_rows]
    flagged = found.runs[kept]
    labels = found.run_labels[kept]

    if is_points(truth):
        places = np.unique(positions_of(truth, score.shape))
        marked = Runs(places, places + 1)
        numbers = np.arange(len(places))
        count = len(places)
    else:
        marked, _ = runs_above(as_truth(truth, score), 0)
        numbers, count = marked.components()
    true = Runs.union([marked])
    if mask is not None:
        true &= runs_above(as_truth(mask, score, "mask"), 0)[0]
    counted = np.unique(numbers[marked.touches(true)])
    scored = np.unique(numbers[marked.touches(valid_part(true, score))])

    inside = np.isin(numbers, counted)
    targets = marked[inside]
    numbers = numbers[inside]
    if is_points(truth):
        near = (targets.starts[:, None] + NEAR_A_POINT).ravel()
        targets = Runs(near, near + 1)
        numbers = np.repeat(numbers, len(NEAR_A_POINT))
    ours, theirs = targets.overlaps(flagged)
    matched = _matched(numbers[ours], labels[theirs])
    pixels = (0, 0, 0) if is_points(truth) else (flagged.area, true.area, (flagged & true).area)
    return Agreement(
        found.count,
        len(counted),
        len(matched),
        found.count - len(np.unique(labels[theirs])),
        len(np.setdiff1d(counted, np.union1d(scored, matched))),
        count - len(counted),
        *pixels,
        decided=found.reviewed,
        taught=detection is not None and detection.recipe.taught is not None,
    )


def percent(share: float) -> str:
    return "n/a" if np.isnan(share) else f"{share:.0%}"


def _matched(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The true objects in the largest one-to-one choice among these overlapping pairs."""
    if not len(true):
        return true
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_matrix((np.ones(len(true), bool), (true, found)))
    return np.flatnonzero(maximum_bipartite_matching(graph, "column") >= 0)


def _share(count: int, total: int) -> float:
    return count / total if total else np.nan
