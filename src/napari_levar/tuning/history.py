"""The user's decisions and painting, with undo and redo."""

from collections import deque

from levar import Review, Segmentation
from napari_levar.tuning.strokes import Pixels

STEPS_KEPT = 100


class History:
    """A review and its earlier states. A state is never changed, so a worker may read it."""

    def __init__(self) -> None:
        self.review = Review()
        self._past: deque[Review] = deque(maxlen=STEPS_KEPT)
        self._future: deque[Review] = deque()

    def decide(self, found: Segmentation, label: int, decision: str) -> None:
        review = self.review.copy()
        review.decide(found, label, decision)
        self.replace(review)

    def paint(self, painting: list[tuple[Pixels, bool]]) -> None:
        review = self.review.copy()
        for pixels, flagged in painting:
            review.paint(pixels, flagged)
        self.replace(review)

    def replace(self, review: Review) -> None:
        self._past.append(self.review)
        self._future.clear()
        self.review = review

    def undo(self) -> None:
        self._move(self._past, self._future)

    def redo(self) -> None:
        self._move(self._future, self._past)

    def _move(self, source: deque[Review], destination: deque[Review]) -> None:
        if source:
            destination.append(self.review)
            self.review = source.pop()
