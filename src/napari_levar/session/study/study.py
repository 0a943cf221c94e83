"""The steps of a study: its scale, marks, threshold and regions, its run, and its tables."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Points
from qtpy.QtCore import QObject, Signal

import levar
from levar import Recipe
from levar.workflow.studies.opening import ImagesNotFoundError, Survey, open_study
from levar.workflow.studies.tables import start_sheet
from napari_levar.layers.scenes import grid_axes
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity, catching
from napari_levar.session.questions.question import SINCE
from napari_levar.session.readout import plural
from napari_levar.session.saving import Saver
from napari_levar.session.session import Session
from napari_levar.session.study.stepping import Stepper

SHARED_FOLDER = "study for sharing"
MARKING = (
    "Click on every true spot, and go on with Next. Delete takes the last mark back, and holding "
    "Space lets you move the image."
)


class Study(QObject):
    """The study of one session. It needs no dock, and uses the current image's settings.

    Attributes
    ----------
    marks
        How many true spots are marked, by the image's name. 0 stands for one that has none.
    picked
        How well the threshold that was last picked finds the marks.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._proposed: Recipe | None = None  # by Pick, until the study is run with it
        self.marks: dict[str, int] = {}
        self.picked: levar.Study | None = None
        self.is_marking = False
        self.activity = Activity(self)
        self.stepper = Stepper(session, self.activity, self)
        self.saver = Saver(session, self.activity, self._take_report)
        for signal in (self.activity.changed, self.stepper.changed, session.changed):
            signal.connect(self.changed)
        self.stepper.opened.connect(self._image_opened)
        session.switched.connect(self._image_switched)

    @staticmethod
    def of(session: Session) -> "Study":
        return session.findChild(Study) or Study(session)

    @property
    def is_idle(self) -> bool:
        return not (self.activity.busy or self.stepper.moving)

    @property
    def results(self) -> Path | None:
        """Their folder, once the study has been run."""
        return self.stepper.survey.results if self.stepper.survey else None

    @property
    def hides_results(self) -> bool:
        """They would guide the marks, so they show only on request, or after a run."""
        return self.results is not None and self.stepper.is_blind

    @property
    def open_name(self) -> str:
        """That of the study's image which is on the screen, or ""."""
        stepper = self.stepper
        is_shown = self._session.current is stepper.image and not stepper.is_opening
        return stepper.row["name"] if stepper.row and is_shown else ""

    def ask_open(self) -> None:
        if folder := dialogs.folder(self._session.window, "The folder of images, or of results"):
            self.open_folder(folder)

    def open_folder(self, folder: str | PathLike[str], images: Path | None = None) -> None:
        """Start a study of the images in `folder`, or go on with the one that it belongs to."""

        def finish(found: Survey | ImagesNotFoundError) -> None:
            if isinstance(found, Survey):
                self.picked = self._proposed = None
                self.is_marking = False
                self.stepper.is_blind = True
                self._take(found, None, f"The study has {plural(len(found.tasks), 'image')}.")
            elif moved := dialogs.folder(self._session.window, "Where are the study's images now?"):
                self.open_folder(folder, moved)
            else:
                self.activity.complain(str(found))

        job = partial(open_study, Path(folder), self._session.current.settings, images)
        self.activity.start("Opening the study", catching(ImagesNotFoundError, job), finish)

    def finish(self) -> None:
        """Mark the open image's list as reviewed, and go to the next image that is not."""
        rows = self.stepper.rows
        later = range((self.stepper.index or 0) + 1, len(rows))
        self.activity.clear()
        self.stepper.go(
            next((at for at in later if not rows[at]["reviewed"]), len(rows)), finish=True
        )

    def step(self, by: int) -> None:
        """Go to another image, and leave the open one as it is."""
        index = self.stepper.index
        self.activity.clear()
        self.stepper.go(0 if index is None else index + by)

    def set_scale(self, pixel_size: float | None) -> None:
        """Set the width of a pixel of the current image, in mm."""
        image = self._session.current
        image.change(pixel_size=pixel_size)
        where = " in this image" if self.results else ""
        self.activity.say(f"A pixel is {pixel_size:.4g} mm wide{where}." if pixel_size else "")
        if image.result.run is not None:
            image.result.update(pixel_size=pixel_size)

    def start_marking(self) -> None:
        """Show each image with no detection, and begin on one whose result has not been seen."""
        stepper = self.stepper
        self.is_marking = stepper.is_blind = True
        names = [row["name"] for row in stepper.rows]
        start = stepper.index or 0
        in_turn = [*range(start, len(names)), *range(start)]
        self.activity.clear()
        stepper.go(next((at for at in in_turn if names[at] not in stepper.seen), start))

    def stop_marking(self) -> None:
        """Where the study has results, the marks now correct them."""
        if not self.is_marking:
            return
        self.is_marking = False
        if isinstance(marks := self._session.viewer.layers.selection.active, Points):
            marks.mode = "pan_zoom"
        self.activity.say("")
        self._catch_up("Your marks are counted.")

    def show_results(self) -> None:
        """End the blindness, and the marking with it."""
        self.is_marking = self.stepper.is_blind = False
        self._catch_up("")

    def set_clean(self, is_clean: bool) -> None:
        """Say that the open image has no spots. No marks may only mean that nobody has begun."""
        image = self._session.current
        with self.activity.reporting():
            image.drawings.save()
            if (kept := image.kept()) is not None:
                kept.keep(marks=self._marks_layer().data if is_clean else None, blind=True)
                self.marks.pop(self.open_name, None)
                self.marks |= {self.open_name: 0} if is_clean else {}
        self.changed.emit()

    def pick_threshold(self, **rule: Any) -> None:
        """Set the threshold that suits all images with truth. `rule` is as in `levar.study`."""
        with self.activity.reporting():
            image = self._session.current
            image.drawings.save()
            if image.question == SINCE:
                raise ValueError("A threshold cannot be picked for what is new. Set it by hand.")
            members: list[Any]
            if image.result.is_foreign:
                members = [image.result.run]
                recipe = image.result.recipe
            elif (survey := self.stepper.survey) is not None:
                members = [task.item for task in survey.tasks]
                recipe = self._recipe()
            else:
                members = [other.result.run for other in self._session.images]
                recipe = image.recipe()
            if not (members := list(filter(None, members))):
                raise ValueError("Open a study first.")
            job = partial(levar.study, members, recipe, kept=True, **rule)
            self.activity.start("Picking the threshold", job, self._take_threshold)

    def paint_region(self, name: str) -> None:
        with self.activity.reporting():
            assert self.stepper.regions is not None
            self.stepper.regions.paint(name)
            self.activity.say(f"Paint the {name}. It is carried to this subject's other visits.")

    def ask_run_folder(self) -> None:
        self._session.current.drawings.save()
        if self.stepper.regions is not None:
            self.stepper.regions.save()
        with self.activity.reporting():
            images = self.stepper.survey.study.inputs if self.stepper.survey else None
            self.saver.ask_run_folder(images, self.results, self._recipe(), overview=False)

    def sheet(self) -> Path:
        """The user's sheet, which is started if they have none."""
        assert self.stepper.survey is not None
        return start_sheet(self.stepper.survey.study)

    def ask_share(self) -> None:
        def finish(files: list[Path]) -> None:
            self.activity.say(
                f"Wrote {files[0].parent}, with no picture, path or position. It has the names of "
                "the images, and the columns of your sheet."
            )

        title = "Where to put the folder for sharing"
        if self.results and (folder := dialogs.folder(self._session.window, title)):
            job = partial(levar.share, self.results, folder / SHARED_FOLDER)
            self.activity.start("Writing the folder for sharing", job, finish)

    def _catch_up(self, message: str) -> None:
        """Count the work that the results lack, and open the same image again."""
        if self.results is not None:
            self._session.current.drawings.save()
            job = partial(open_study, self.results, Recipe())
            done = partial(self._take, name=self.open_name, message=message)
            self.activity.start("Bringing the counts up to date", job, done)

    def _recipe(self) -> Recipe:
        """The study's, with what the user has changed on the screen since the image was opened.

        So what was set for that image alone, such as its scale, does not spread to the others.
        """
        recipe = self._session.current.recipe()
        survey = self.stepper.survey
        if survey is None or not survey.results or not self.open_name:
            return recipe
        before = vars(self.stepper.opened_with)
        changes = {name: value for name, value in vars(recipe).items() if value != before[name]}
        return (self._proposed or survey.study.read_recipe()).replace(**changes)

    def _marks_layer(self) -> Points:
        """The current image's marks. An empty layer is added if it has none."""
        image = self._session.current
        truth = image.drawings.layers["truth"]
        if isinstance(truth, Points):
            return truth
        return image.drawings.add("truth", np.empty((0, len(grid_axes(*image.grid()))), int))

    def _image_opened(self) -> None:
        image = self._session.current
        image.drawings.truth_changed.connect(self._marked)
        if self.stepper.is_blind:
            image.layers_added.connect(self._image_run)
        if self.is_marking:
            marks = self._marks_layer()
            self._session.viewer.layers.selection.active = marks
            marks.mode = "add"
            self.activity.say(MARKING)

    def _image_run(self) -> None:
        """A run in the Detect dock asks for the study's result, unless it tries other settings."""
        self.stepper.seen.add(self.open_name)
        if self.is_marking or self._session.current.recipe() == self.stepper.opened_with:
            self.show_results()

    def _marked(self) -> None:
        image = self._session.current
        if not self.open_name or not isinstance(marks := image.drawings.layers["truth"], Points):
            return
        self.marks.pop(self.open_name, None)
        self.marks |= {self.open_name: len(marks.data)} if len(marks.data) else {}
        with self.activity.reporting():
            image.drawings.save()
            if (kept := image.kept()) is not None:
                kept.keep(blind=self.is_marking)
        self.changed.emit()

    def _image_switched(self) -> None:
        if not self.stepper.moving:  # the user has turned to another image
            self.activity.clear()

    def _take(self, survey: Survey, name: str | None, message: str) -> None:
        self.marks = survey.marks()
        said = [message, *survey.tables.notes, *survey.notes]
        said += [survey.forecast()] if survey.results and survey.to_run else []
        self.activity.say(" ".join(said).strip())
        self.stepper.start(survey, name)

    def _take_threshold(self, picked: levar.Study) -> None:
        self.picked = picked
        image = self._session.current
        facts = list(picked.facts)
        if self.results:
            self._proposed = picked.recipe
            facts.append("To count every image with it, press Run the study.")
        else:
            if image.result.run is not None:
                image.result.update(threshold=picked.threshold)
            image.change(threshold=picked.threshold, chosen=picked.recipe.chosen)
        self.activity.say(" ".join(facts))

    def _take_report(self, report: levar.BatchReport) -> None:
        def finish(survey: Survey) -> None:
            self.marks = survey.marks()
            self.activity.say(message, is_error=bool(report.failures))
            self.stepper.is_blind = False
            self.stepper.start(survey)

        message = self.activity.message
        self._proposed = None
        job = partial(open_study, report.summary_path.parent, Recipe())
        self.activity.start("Opening the study", job, finish)
