"""Keeping a taught score up to date with a review, off the GUI thread."""

from functools import partial

import numpy as np
from levar.objects.teacher import RECENT, Teacher
from qtpy.QtCore import QObject, Signal

from levar import Analysis, Detection, Review, Segmentation
from levar.base.arrays import Array, is_dask
from levar.blocks.pyramid import pyramid
from napari_levar.qt.worker import Runner, pause

PAUSE_MS = 80  # before the map is made, so that the list is reordered and drawn first


class Teaching(QObject):
    """Has a worker of its own, so that no count waits for the taught map.

    `detection` and its `levels` are None while nothing is taught.
    """

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.on = True
        self.runner = Runner(self)
        self._pause = pause(self, self._teach)
        self.start(None, multiscale=False)

    @property
    def possible(self) -> bool:
        """A stack has no one scene, and a score from elsewhere is the user's own layer."""
        run = self._run
        usable = run is not None and not run.foreign and run.detection.score.ndim == 2
        return bool(usable and run and run.scene and not self.problem)

    @property
    def behind(self) -> bool:
        """Whether the map is still to follow the review."""
        return self._pause.isActive() or (self._review is not None and self.runner.busy)

    def start(self, run: Analysis | None, *, multiscale: bool) -> None:
        """Forget all that was learned, and serve this run."""
        self.runner.cancel()
        self._pause.stop()
        self._run = run
        self._multiscale = multiscale
        self.problem = ""
        self._teacher: Teacher | None = None
        self._review: Review | None = None
        self._examples: list[list[tuple[bytes, bytes]]] = []
        self.detection: Detection | None = None
        self.levels: list[Array] | None = None

    def get_ready(self) -> None:
        """Read the image, which is the slow part. That is done once, and only if it is needed."""
        run = self._run
        idle = self._teacher is None and not self.runner.busy
        if run and run.scene and self.on and self.possible and idle:
            self.runner.start(partial(Teacher, run.scene, run.detection), self._ready, self._fail)

    def learn(self, review: Review) -> None:
        """Follow this review. `changed` is emitted when the map has."""
        taught = [review.examples(kind, RECENT) for kind in ("accepted", "rejected")]
        examples = [
            [(one.starts.tobytes(), one.stops.tobytes()) for one in kind] for kind in taught
        ]
        examples = examples if self.on and self.possible and any(examples) else []
        if examples != self._examples:  # a sweep or a brush stroke changes none
            self._examples = examples
            self._review = review if examples else None
            if self._teacher is not None:
                self.runner.cancel()
                self._pause.start(PAUSE_MS if examples else 0)
            elif examples:
                self.get_ready()

    def peaks(self, found: Segmentation) -> np.ndarray | None:
        """What the objects' peaks will be, while the map is behind the review."""
        if self._teacher is None or self._review is None or not self.behind:
            return None
        if is_dask(found.score):  # that would read a disk, so the list waits for the map
            return None
        return self._teacher.peaks(found, self._review)

    def _ready(self, teacher: Teacher) -> None:
        self._teacher = teacher
        self._teach()

    def _teach(self) -> None:
        assert self._teacher is not None and self._run is not None
        if self._review is None:
            self._taught((None, None))
        else:
            job = partial(_map, self._teacher, self._review, self._run.detection, self._multiscale)
            self.runner.start(job, self._taught, self._fail)

    def _taught(self, result: tuple[Detection | None, list[Array] | None]) -> None:
        self.detection, self.levels = result
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.problem = f"Nothing is taught. {message}"
        self._taught((None, None))


def _map(
    teacher: Teacher, review: Review, own: Detection, multiscale: bool
) -> tuple[Detection | None, list[Array] | None]:
    taught = teacher.taught(review)
    if taught is own:
        return None, None
    return taught, pyramid(taught.score) if multiscale else [taught.score]
