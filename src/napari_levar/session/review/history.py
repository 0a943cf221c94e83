"""The states of a review, for undo and redo."""

from collections import deque

from levar import Review

STEPS_KEPT = 100


class History:
    """A review and its earlier states. A state is never changed, so a worker may read it."""

    def __init__(self) -> None:
        self.review = Review()
        self._past: deque[Review] = deque(maxlen=STEPS_KEPT)
        self._future: deque[Review] = deque()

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
