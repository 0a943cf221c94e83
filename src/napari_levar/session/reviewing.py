"""The user's decisions and painting on one mask, with undo and redo."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from levar import Review, Segmentation
from napari_levar.layers.mask import MaskLayer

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


class Reviewing:
    """Keeps the review and the mask layer that it is painted on. Calls `on_change` at each step."""

    def __init__(self, viewer: Any, on_change: Callable[[], None]) -> None:
        self.mask = MaskLayer(viewer, self)
        self._on_change = on_change
        # By the score's shape, so that a run as a stack does not cost the review of the image.
        self._histories: defaultdict[tuple[int, ...], History] = defaultdict(History)
        self._shape: tuple[int, ...] = ()

    @property
    def review(self) -> Review:
        return self._history().review

    def set_shape(self, shape: tuple[int, ...]) -> None:
        self.keep_painting()
        self._shape = shape

    def take_over(self, other: "Reviewing") -> None:
        other.keep_painting()
        self._histories = other._histories

    def replace(self, review: Review) -> None:
        self._history().replace(review)
        self._on_change()

    def decide(self, found: Segmentation, label: int, decision: str) -> None:
        review = self.review.copy()
        review.decide(found, label, decision)
        self.replace(review)
        self.mask.draw_review(review)

    def painted(self) -> None:
        self.keep_painting()
        self._on_change()

    def undo(self) -> None:
        self._history().undo()
        self._on_change()

    def redo(self) -> None:
        self._history().redo()
        self._on_change()

    def keep_painting(self) -> bool:
        """Move what was painted from the mask layer to the review. Tell whether there was any."""
        if not (painting := self.mask.take_painting()):
            return False
        history = self._histories[self._shape]
        review = history.review.copy()
        for pixels, flagged in painting:
            review.paint(pixels, flagged)
        history.replace(review)
        return True

    def _history(self) -> History:
        self.keep_painting()
        return self._histories[self._shape]
