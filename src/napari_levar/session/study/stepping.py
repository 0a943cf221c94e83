"""Going through the images of a study, and keeping its table equal to the screen."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, Signal

from levar import Analysis, Recipe
from levar import __version__ as VERSION
from levar.workflow.exporting import update_result
from levar.workflow.kept import Work
from levar.workflow.record import Record
from levar.workflow.summary import Row
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import Runner, pause
from napari_levar.session import settings
from napari_levar.session.files import answers_in
from napari_levar.session.image import ImageState
from napari_levar.session.loading import Loader
from napari_levar.session.session import Session

PAUSE_MS = 800  # a correction is written once the user has rested this long

Figures = tuple[Any, ...]  # what tells a saved result from its correction


class Stepper(QObject):
    """Opens and runs one image of `rows` at a time, and reports to `activity`.

    Where the image has a result in the folder `results`, each correction is written there.
    """

    changed = Signal()

    def __init__(self, session: Session, activity: Activity, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._activity = activity
        self.rows: list[Row] = []
        self.results: Path | None = None
        self.index: int | None = None
        self.image: ImageState | None = None  # of that row
        self.is_opening = False
        self._previous: ImageState | None = None  # it stays until the next has been read
        self._wanted: int | None = None
        self._mark_reviewed = False  # on leaving
        self._may_run_again = False  # on leaving, for a region that was edited since the run
        self._is_of_another_version = False
        self._saved: Figures | None = None
        self._refused: Figures | None = None  # not to be written unless the user asks
        self._writer = Runner(self)
        self._pause = pause(self, self._proceed)
        activity.changed.connect(self._schedule)
        session.activity.changed.connect(self._schedule)

    @property
    def busy(self) -> bool:
        return self.moving or self._writer.busy or self._pause.isActive()

    @property
    def moving(self) -> bool:
        return self.is_opening or self._wanted is not None

    def start(self, rows: list[Row], results: Path | None, index: int) -> None:
        """Start on these images, with the one at `index`."""
        self.rows = rows
        self.results = results
        self.index = self._saved = None
        self.go(index)

    def go(self, index: int, *, reviewed: bool = False) -> None:
        """Save the open image, perhaps as `reviewed`, and then open the one at `index`."""
        self._wanted = index
        self._mark_reviewed = reviewed
        self._may_run_again = True
        self._schedule()
        self.changed.emit()

    def _schedule(self) -> None:
        if self.rows:
            self._pause.start(0 if self.moving else PAUSE_MS)

    def _is_waiting(self) -> bool:
        """Whether a job is under way. Its end schedules the next step."""
        if self._activity.busy or self._writer.busy:
            return True
        if self.moving and self._session.activity.busy:
            return True
        image = self.image
        return image is not None and (image.activity.busy or image.result.counting)

    def _proceed(self) -> None:
        """Do the next thing that is due."""
        if self._is_waiting():
            return
        image = self.image
        with self._activity.reporting():
            if self.is_opening:
                self._finish_opening()
            elif image is not None and self._needs_run(image):
                self._may_run_again = False
                image.run()
            elif image is not None and self._is_unsaved(image):
                self._save(image)
            elif self._wanted is not None:
                self._leave_for(self._wanted)
        self.changed.emit()

    def _leave_for(self, index: int) -> None:
        self._wanted = None
        self._mark_reviewed = False
        if index < len(self.rows):
            self._open(index)
        elif left := sum(not row["reviewed"] for row in self.rows):
            self._activity.say(f"That was the last image. {left:,} still to review.")
        else:
            self._activity.say("That was the last image. All are reviewed.")

    def _record(self) -> Record | None:
        """That of the open image's result."""
        if self.results is None or self.index is None or self.rows[self.index]["status"] != "done":
            return None
        return Record.find(self.results, self.rows[self.index]["name"])

    def _open(self, index: int) -> None:
        self.index = index  # first, so that a bad file can be passed
        self._previous = self.image or self._previous
        self.image = self._saved = self._refused = None
        path = self.rows[index]["file"]
        record = self._record()
        if record is None or self.results is None:
            recipe = self._session.current.recipe()  # the threshold carries over
            work = Work()
        elif record.is_of(Path(path), [record.origin or ""]):
            tuned = settings.values(record.read_recipe(), settings.TUNED)
            recipe = record.read_batch_recipe().replace(**tuned)
            work = Work.in_result(self.results, self.rows[index]["name"], record)
        else:
            raise ValueError(f"{path} has changed since its result was made. Run the folder again.")
        self.is_opening = True
        Loader(self._session).open(path, partial(self._run, recipe, work), **answers_in(recipe))

    def _run(self, recipe: Recipe, work: Work, image: ImageState) -> None:
        if self._previous is not None:
            self._session.remove(self._previous)
        self._previous = None
        self.image = image
        image.changed.connect(self._schedule)
        image.use_recipe(recipe)
        image.drawings.restore(work)
        image.run()

    def _finish_opening(self) -> None:
        """Bring the screen to where the image's saved result is."""
        self.is_opening = False
        self._schedule()
        if self.image is None:
            raise ValueError(self._session.activity.message)
        result = self.image.result
        if result.run is None:
            raise ValueError(self.image.activity.message)
        if (record := self._record()) is None:
            return
        review = record.read_review()
        recipe = record.read_recipe()
        self._saved = _saved_figures(record.figures, review)
        self._is_of_another_version = record.made_by != VERSION
        if (merged := result.review.over(review)) != result.review:
            result.set_review(merged)
        result.update(**settings.values(recipe, settings.TUNED))

    def _needs_run(self, image: ImageState) -> bool:
        is_leaving = self._wanted is not None and self._saved is not None
        return is_leaving and self._may_run_again and image.region_is_newer

    def _is_unsaved(self, image: ImageState) -> bool:
        if self._saved is None or self.index is None or image.result.counted is None:
            return False
        figures = _figures(image.result.counted)
        if self._is_of_another_version and figures != self._saved:
            self._activity.complain(
                f"Another version of levar counted {self._saved[0]:,} here. Next, or a correction, "
                "puts the count on the screen in its place."
            )
            self._refused = figures  # only looking must not change a count
        self._is_of_another_version = False
        if self._mark_reviewed:
            return figures != self._saved or not self.rows[self.index]["reviewed"]
        return figures not in (self._saved, self._refused)

    def _save(self, image: ImageState) -> None:
        assert self.index is not None and image.result.counted is not None
        assert self.results is not None
        row = self.rows[self.index]
        figures = _figures(image.result.counted)
        on_screen = image.result.analysis_job()
        results = self.results
        reviewed = self._mark_reviewed

        def write() -> Record:
            return update_result(on_screen(), results, row["name"], reviewed=reviewed)

        def saved(record: Record) -> None:
            row.update(record.figures)
            self._saved = figures
            self._refused = None
            self._schedule()
            self.changed.emit()

        def failed(message: str) -> None:
            self._wanted = None
            self._mark_reviewed = False
            self._refused = figures
            self._activity.complain(f"The table lacks this image's corrections. {message}")

        self._writer.start(write, saved, failed)


def _saved_figures(row: Row, review: Any) -> Figures:
    names = ("objects", "flagged_pixels", "valid_pixels", "threshold", "pixel_size_mm")
    return (*map(row.get, (*names, "true_objects")), review or None)


def _figures(shown: Analysis) -> Figures:
    found = shown.found
    true_objects = shown.agreement and shown.agreement.true_objects
    counts = (found.count, found.flagged_pixels, found.valid_pixels)
    return (*counts, found.threshold, shown.pixel_size, true_objects, shown.review or None)
