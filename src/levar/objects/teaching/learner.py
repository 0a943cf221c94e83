"""How far examples raise or sink other objects: a Gaussian process on their appearance.

It is the regression of Rasmussen and Williams, Gaussian Processes for Machine Learning (2006),
equation 2.25, on the logarithm of a factor for each object's score. The prior mean is 0, so an
object that is unlike every example keeps its own score.
"""

from typing import NamedTuple

import numpy as np

from levar.blocks.threads import one_blas_thread

_LIFT = 2.0  # what an accepted example asks for: enough for a faint hill that is only much like it
_SINK = 1.0  # a rejected one asks to end this far below the threshold
# Beside the broad kernel there is a narrow one. Examples that contradict each other even out in
# the first, and each still gets its way for its very like in the second.
_NARROW_SHARE = 0.15
_NARROWER = 5
_NOISE = 0.02  # the variance of one decision
_LEAST_GAIN = 0.3  # a smaller one comes of examples that are far off, and is dropped
_FEW = 4  # a hill with this many lookalikes below the threshold is lifted half as far
_EXCUSED = 0.5  # further ones for each lookalike that is listed, since a crowd has faint members
_MOST_COMPARED = 1000  # lookalikes are counted in an even sample of so many objects


class Examples(NamedTuple):
    """For each: its point, the logarithm of its peak over the threshold (at least 0), whether it
    was accepted, and the number of decisions that it stands for."""

    points: np.ndarray
    heights: np.ndarray
    accepted: np.ndarray
    counts: np.ndarray


class Learner:
    """Gives the gains of the objects at `points`. An example seen before costs little again."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._squares = np.einsum("ij,ij->i", points, points)
        self._likenesses: dict[bytes, np.ndarray] = {}

    def gains(self, examples: Examples) -> np.ndarray:
        """For each object, the logarithm of the factor on its score."""
        gains = np.zeros(len(self._points), np.float32)
        if not len(examples.points) or not len(gains):
            return gains
        points = np.array([self._completed(point) for point in examples.points])
        targets = np.where(examples.accepted, _LIFT, -_SINK - examples.heights)
        with one_blas_thread():
            among = Learner(points.astype(float))._kernel(points.astype(float))
            weights = np.linalg.solve(among + np.diag(_NOISE / examples.counts), targets)
            for weight, likeness in zip(weights.tolist(), self._remembered(points), strict=True):
                gains += weight * likeness
        gains = gains.clip(min(targets.min(), 0), max(targets.max(), 0))  # a fit may overshoot
        return np.where(abs(gains) < _LEAST_GAIN, 0, gains)

    def _completed(self, point: np.ndarray) -> np.ndarray:
        """What was not measured of an example is taken from the object most like it."""
        known = ~np.isnan(point)
        if known.all():
            return point
        nearest = ((self._points[:, known] - point[known]) ** 2).sum(axis=1).argmin()
        return np.where(known, point, self._points[nearest])

    def _remembered(self, points: np.ndarray) -> list[np.ndarray]:
        keys = [point.tobytes() for point in points]
        new = [number for number, key in enumerate(keys) if key not in self._likenesses]
        self._likenesses |= zip([keys[n] for n in new], self._kernel(points[new]), strict=True)
        self._likenesses = {key: self._likenesses[key] for key in keys}
        return [self._likenesses[key] for key in keys]

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        """(one of `points`, object)."""
        squares = np.einsum("ij,ij->i", points, points)
        exponents = points @ self._points.T - (squares[:, None] + self._squares) / 2
        exponents = np.minimum(exponents, 0)
        return np.exp(exponents) + _NARROW_SHARE * np.exp(_NARROWER**2 * exponents)


def rarities(points: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """From 0 to 1: the share of a lift that each object gets. Those that are `listed` get it all.

    Nobody has judged the faint hills, and most are the background's own texture. So one that has
    many faint lookalikes is taken for more of that, however much it is like an example.
    """
    from scipy.spatial.distance import cdist

    hills = np.flatnonzero(~listed)
    step = len(points) // _MOST_COMPARED + 1
    sample = np.arange(0, len(points), step)
    lookalikes = step * np.exp(-cdist(points[hills], points[sample], "sqeuclidean"))
    lookalikes[hills[:, None] == sample] = 0
    usual = _FEW + _EXCUSED * (lookalikes @ listed[sample])
    shares = np.ones(len(points))
    shares[hills] = 1 / (1 + (lookalikes @ ~listed[sample] / usual) ** 2)
    return shares
