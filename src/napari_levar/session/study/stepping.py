"""Going through the images of a study, and keeping its tables equal to the screen."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtCore import QObject, Signal

import levar
from levar import Recipe
from levar.workflow.detecting import earlier_for
from levar.workflow.record import Record
from levar.workflow.studies.folder import StudyFolder, copies_since, edited_copies
from levar.workflow.studies.opening import Survey
from levar.workflow.studies.tables import Tables, changing
from levar.workflow.summary import Row
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import Runner, pause
from napari_levar.session import running
from napari_levar.session.files import File, answers_in
from napari_levar.session.image import ImageState
from napari_levar.session.loading import Loader
from napari_levar.session.questions.question import SINCE
from napari_levar.session.session import Session
from napari_levar.session.study.regions import NamedRegions

PAUSE_MS = 800  # a correction is written once the user has rested this long


class _Shown(NamedTuple):
    """What tells a result from its correction."""

    on_purpose: tuple[Any, ...]  # decisions, marks, the region and the scale
    tried: tuple[Any, ...]  # what a threshold or another setting changes

    @classmethod
    def of(cls, image: ImageState) -> "_Shown | None":
        if (shown := image.result.counted) is None:
            return None
        true_objects = shown.agreement and shown.agreement.true_objects
        edits = image.drawings.region_edits
        on_purpose = (shown.review or None, true_objects, edits, shown.pixel_size)
        return cls(on_purpose, (shown.found.checksum, shown.recipe))


class Stepper(QObject):
    """Opens one image of a study at a time, and writes each correction into its results.

    An image is shown with its saved result, which is not made again. One that has none is shown
    bare, and so is every image while the stepper `is_blind`.

    Attributes
    ----------
    rows
        Those of the summary.
    opened_with
        The settings with which the open image came.
    seen
        The names of the images whose results have been shown.
    """

    changed = Signal()
    opened = Signal()

    def __init__(self, session: Session, activity: Activity, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._activity = activity
        self.survey: Survey | None = None
        self.rows: list[Row] = []
        self.index: int | None = None
        self.image: ImageState | None = None  # of that row
        self.regions: NamedRegions | None = None  # of that image
        self.opened_with = Recipe()
        self.is_opening = False
        self.is_blind = False
        self.seen: set[str] = set()
        self._previous: ImageState | None = None  # it stays until the next has been read
        self._record: Record | None = None  # of the result on the screen, as it was opened
        self._wanted: int | None = None
        self._finishing = False  # the open image, on leaving
        self._may_run_again = False  # on leaving, for a region that was edited since the run
        self._regions_changed = False
        self._saved: _Shown | None = None
        self._failed: _Shown | None = None  # not to be tried again unless the user asks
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

    @property
    def is_writing(self) -> bool:
        return self._writer.busy

    @property
    def row(self) -> Row | None:
        return None if self.index is None else self.rows[self.index]

    @property
    def can_finish(self) -> bool:
        return self._saved is not None and self.image is self._session.current

    @property
    def is_trial(self) -> bool:
        """Whether the screen shows a finished image under other settings. That is not saved."""
        shown = self.image and _Shown.of(self.image)
        if not (shown and self._saved and self.row and self.row["reviewed"]):
            return False
        return shown.on_purpose == self._saved.on_purpose and shown.tried != self._saved.tried

    def start(self, survey: Survey, name: str | None = None) -> None:
        """Start on the image of this name, or else on the first that is not reviewed."""
        self.survey = survey
        self.rows = survey.tables.summary
        self.index = self._saved = None
        self._regions_changed = False
        names = [row["name"] for row in self.rows]
        unreviewed = (at for at, row in enumerate(self.rows) if not row["reviewed"])
        self.go(names.index(name) if name in names else next(unreviewed, 0))

    def go(self, index: int, *, finish: bool = False) -> None:
        """Save the open image, as reviewed if it is to `finish`, and open the one at `index`."""
        self._wanted = index
        self._finishing = finish
        self._may_run_again = True
        if self.regions is not None:
            self.regions.save()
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
            elif self._regions_changed:
                self._write(self._write_tables)
            elif self._wanted is not None:
                self._leave_for(self._wanted)
        self.changed.emit()

    def _leave_for(self, index: int) -> None:
        self._wanted = None
        self._finishing = False
        if index < len(self.rows):
            self._open(index)
        elif left := sum(not row["reviewed"] for row in self.rows):
            self._activity.say(f"That was the last one. {left:,} before it still to review.")
        else:
            self._activity.say("All are reviewed.")

    def _open(self, index: int) -> None:
        assert self.survey is not None
        self.index = index  # first, so that a bad file can be passed
        self._previous = self.image or self._previous
        self.image = self.regions = self._saved = self._failed = self._record = None
        study = self.survey.study
        name = self.rows[index]["name"]
        task = next((task for task in self.survey.tasks if task.name == name), None)
        if task is None:
            raise ValueError(f"The image of {name} is missing. It was {self.rows[index]['file']}.")
        recipe = study.read_recipe() if study.recipe else self._session.current.recipe()
        has_result = self.survey.results and name not in study.problems
        if has_result and (record := Record.find(study.folder, name)):
            recipe = record.read_recipe()
            if record.work.get("alone"):  # its drawn region stands in for the study's
                common = record.read_batch_recipe()
                recipe = recipe.replace(region=common.region, margin=common.margin)
            if not self.is_blind:
                self._record = record
                self.seen.add(name)
        first, *more = task.item.bands or [task.item.path]
        self.is_opening = True
        file = File(first, answers_in(recipe), more)
        Loader(self._session).open_file(file, partial(self._show, name, recipe))

    def _show(self, name: str, recipe: Recipe, image: ImageState) -> None:
        if self._previous is not None:
            self._session.remove(self._previous)
        self._previous = None
        self.image = image
        opened_as = image.layer.name
        for layer in image.layers():
            layer.name = layer.name.replace(opened_as, name, 1)
        image.changed.connect(self._schedule)
        image.use_recipe(recipe)
        if self.survey and self.row and (since := self.survey.study.places.get("since")):
            image.look_for(SINCE, earlier_for(Path(self.row["file"]), since))
        image.drawings.restore()
        self.regions = NamedRegions(self._session.viewer, image, self._activity)
        self.regions.saved.connect(self._take_regions)
        if (record := self._record) is None:
            return
        if record.outdated or recipe.taught:  # a saved score lacks the one before the lesson
            image.run()
            return
        scene = image.scene()

        def reopen() -> running.Outcome:
            return running.prepare(levar.reopen(record.path).analysis(scene))

        image.activity.start("Reopening", reopen, partial(_show_saved, image, recipe))

    def _finish_opening(self) -> None:
        self.is_opening = False
        self._schedule()
        if self.image is None:
            raise ValueError(self._session.activity.message)
        self.opened_with = self.image.recipe()
        if self._record is not None:
            if self.image.result.run is None:
                raise ValueError(self.image.activity.message)
            self._saved = _Shown((), ()) if self._record.outdated else _Shown.of(self.image)
        self.opened.emit()

    def _take_regions(self) -> None:
        self._regions_changed = self.survey is not None and self.survey.results is not None
        self._schedule()

    def _needs_run(self, image: ImageState) -> bool:
        is_leaving = self._wanted is not None and self._saved is not None
        return is_leaving and self._may_run_again and image.region_is_newer

    def _is_unsaved(self, image: ImageState) -> bool:
        shown = _Shown.of(image)
        if self._saved is None or shown is None or self.row is None or image.region_is_newer:
            return False
        if self._finishing:
            return shown != self._saved or not self.row["reviewed"]
        return shown not in (self._saved, self._failed) and not self.is_trial

    def _save(self, image: ImageState) -> None:
        assert self.survey is not None and self.row is not None
        study = self.survey.study
        options = {"name": self.row["name"], "format": study.format, "overview": study.overview}
        options["reviewed"] = self._finishing
        on_screen = image.result.require_analysis()

        def export() -> None:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # see `_write`
                levar.export(on_screen, study.folder, overwrite=True, **options)

        self._write(export, _Shown.of(image))

    def _write_tables(self) -> None:
        assert self.survey is not None
        with changing(self.survey.study.folder):
            pass

    def _write(self, job: Callable[[], None], shown: _Shown | None = None) -> None:
        """Run a job that rewrites the tables, and take over their rows."""
        assert self.survey is not None
        survey = self.survey
        folder = survey.study.folder
        self._regions_changed = False

        def write() -> tuple[Tables, list[str]]:
            copies = edited_copies(folder)
            job()
            tables = Tables(StudyFolder.load(folder)).followed_up()
            return tables, copies_since(folder, copies)

        def written(outcome: tuple[Tables, list[str]]) -> None:
            tables, copies = outcome
            rows = {row["name"]: row for row in tables.summary}
            self.rows = [rows.get(row["name"], row) for row in self.rows]
            self.survey = replace(survey, study=tables.study, tables=tables)
            self._saved = shown or self._saved
            self._failed = None
            if copies:
                self._activity.say(" ".join(copies))
            self._schedule()
            self.changed.emit()

        def failed(message: str) -> None:
            self._wanted = None
            self._finishing = False
            self._failed = shown
            self._activity.complain(f"The tables lack this image's corrections. {message}")

        self._writer.start(write, written, failed)


def _show_saved(image: ImageState, recipe: Recipe, outcome: running.Outcome) -> None:
    """Show a saved result, with the truth and the region that a batch was given for it."""
    for role in ("truth", "region"):
        drawn = getattr(outcome.analysis, role)
        if drawn is not None and image.drawings.layers[role] is None:
            image.drawings.add(role, drawn)
    image.show_saved(outcome, image.layer.name, recipe)
