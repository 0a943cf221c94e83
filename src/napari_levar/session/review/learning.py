"""Learning from a review, off the GUI thread. It never changes the score."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from levar import Analysis, Review, Segmentation
from levar.objects.teaching.teacher import Measured, Teacher
from napari_levar.qt.worker import Runner
from napari_levar.session import steps

Question = Callable[[Teacher], Any]


class Learning(QObject):
    """Measures the listed objects once they are asked about, and answers questions on them.

    It has workers of its own, so that no count waits for it.
    """

    ready = Signal()  # `ranks` and `groups` are now those of the listed objects
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._measuring = Runner(self)
        self._answering = Runner(self)
        self.is_grouping = False
        self.start(None)

    @property
    def possible(self) -> bool:
        """A stack has no one image to learn from."""
        return self._run is not None and self._run.detection.score.ndim == 2

    def start(self, run: Analysis | None) -> None:
        """Forget all that was measured, and serve this run."""
        self._measuring.cancel()
        self._answering.cancel()
        self._run = run
        self._teacher: Teacher | None = None
        self._found: Segmentation | None = None
        self._measured: tuple[Segmentation, Measured] | None = None
        self._question: tuple[Question, Callable[[Any], object]] | None = None
        self._is_wanted = False
        self._has_failed = False
        self.groups: np.ndarray | None = None  # of the measured objects, if `is_grouping`

    def follow(self, found: Segmentation) -> None:
        """These are now the listed objects."""
        self._found = found
        self._measure()

    def get_ready(self) -> None:
        """Read the image, which is the slow part. That is done only once it is needed."""
        self._is_wanted = True
        self._measure()

    def knows(self, found: Segmentation | None) -> bool:
        return self._measured is not None and self._measured[0] is found

    def ranks(self, review: Review) -> np.ndarray | None:
        """For each listed object, how likely the review makes it. None until they are measured."""
        if self._teacher is None or self._measured is None or not self.knows(self._found):
            return None
        found, measured = self._measured
        return self._teacher.ranks(measured, found, review)

    def ask(self, question: Question, on_answer: Callable[[Any], object]) -> None:
        """Put a slow question to the teacher, in a worker. It takes the place of an earlier one."""
        self._question = (question, on_answer)
        self._has_failed = False
        self.get_ready()
        self._answer()

    def _measure(self) -> None:
        found = self._found
        if self._run is None or found is None or self._measuring.busy or self._has_failed:
            return
        is_behind = not self.knows(found) or (self.is_grouping and self.groups is None)
        if self._is_wanted and self.possible and is_behind:
            job = partial(_measured, self._teacher, self._run, found, self.is_grouping)
            self._measuring.start(job, partial(self._take, found), self._fail)

    def _take(self, found: Segmentation, result: tuple[Teacher, Measured, Any]) -> None:
        self._teacher, measured, self.groups = result
        self._measured = (found, measured)
        self._measure()  # the list may have changed meanwhile
        self._answer()
        if self.knows(self._found):
            self.ready.emit()

    def _answer(self) -> None:
        if self._question is not None and self._teacher is not None:
            question, on_answer = self._question
            self._question = None
            self._answering.start(partial(question, self._teacher), on_answer, self.failed.emit)

    def _fail(self, message: str) -> None:
        self._has_failed = True
        self._question = None
        self.failed.emit(f"The objects cannot be compared. {message}")


def _measured(
    teacher: Teacher | None, run: Analysis, found: Segmentation, grouping: bool
) -> tuple[Teacher, Measured, np.ndarray | None]:
    teacher = teacher or Teacher(steps.image_behind(run), run.detection)
    measured = teacher.measured(found)
    return teacher, measured, measured.groups if grouping else None
