"""The steps of a study: its scale, its marks, its threshold and its run over the folder."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer, Points
from qtpy.QtCore import QObject, Signal

import levar
from levar.base.points import is_points
from levar.workflow.summary import Row, Summary
from napari_levar.layers.scenes import grid_axes
from napari_levar.qt.activity import Activity
from napari_levar.session.readout import plural
from napari_levar.session.saving import Saver
from napari_levar.session.session import Session
from napari_levar.session.study.contents import Contents, contents_of
from napari_levar.session.study.stepping import Stepper


class Study(QObject):
    """The study of one session. It needs no dock, and uses the current image's settings.

    Attributes
    ----------
    marks
        How many true spots are marked, by file. 0 stands for an image that has none.
    summary
        The table of results, once the folder has been run.
    picked
        How well the threshold that was last picked finds the marks.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._files: Path | list[Path] | None = None
        self._hidden: list[Layer] = []  # while spots are marked
        self.marks: dict[str, int] = {}
        self.summary: Summary | None = None
        self.picked: levar.Study | None = None
        self.activity = Activity(self)
        self.stepper = Stepper(session, self.activity, self)
        self.saver = Saver(session, self.activity, self._take_report)
        self.activity.changed.connect(self.changed)
        self.stepper.changed.connect(self._count_marks)
        session.changed.connect(self._count_marks)
        session.switched.connect(self._image_switched)

    @staticmethod
    def of(session: Session) -> "Study":
        return session.findChild(Study) or Study(session)

    @property
    def is_idle(self) -> bool:
        return not (self.activity.busy or self.stepper.moving)

    @property
    def open_file(self) -> str:
        """The study's file whose result is on the screen, or ""."""
        stepper = self.stepper
        image = self._session.current
        if stepper.index is None or image is not stepper.image or image.result.run is None:
            return ""
        return stepper.rows[stepper.index]["file"] if not stepper.is_opening else ""

    def open_folder(self, folder: str | PathLike[str]) -> None:
        """Start a study of the images in `folder`, or go on with the one whose results it has."""
        folder = Path(folder)
        job = partial(contents_of, folder, self._session.current.settings)
        self.activity.start("Looking for images", job, partial(self._take_contents, folder))

    def step(self, by: int) -> None:
        """Go to another image. Going forward marks the open one as reviewed."""
        index = self.stepper.index
        self.activity.clear()
        self.stepper.go(0 if index is None else index + by, reviewed=by > 0)

    def set_scale(self, pixel_size: float | None) -> None:
        """Set the width of a pixel of the current image, in mm."""
        image = self._session.current
        image.change(pixel_size=pixel_size)
        self.activity.say(f"A pixel is {pixel_size:.4g} mm wide." if pixel_size else "")
        if image.result.run is not None:
            image.result.update(pixel_size=pixel_size)

    def start_marking(self) -> None:
        """Hide the results, since marks that they guided would flatter them."""
        with self.activity.reporting():
            marks = self._marks_layer()
            self.stop_marking()
            self._hidden = [one for one in self._session.current.result_layers.all() if one.visible]
            for layer in self._hidden:
                layer.visible = False
            self._session.viewer.layers.selection.active = marks
            marks.visible = True
            marks.mode = "add"
            self.activity.say(
                "Click on each true spot. Delete takes the last mark back, and holding Space lets "
                "you move the image."
            )

    def stop_marking(self) -> None:
        if not self._hidden:
            return
        for layer in self._hidden:
            layer.visible = True
        self._hidden = []
        if isinstance(marks := self._session.viewer.layers.selection.active, Points):
            marks.mode = "pan_zoom"

    def set_clean(self, is_clean: bool) -> None:
        """Say that the open image has no spots. No marks may only mean that nobody has begun."""
        file = self.open_file
        image = self._session.current
        self.stop_marking()
        with self.activity.reporting():
            marks = self._marks_layer() if is_clean else None
            image.drawings.choose("truth", marks)
            image.drawings.save()
            self.marks.pop(file, None)
            if marks is not None:
                self.marks[file] = 0
                if (kept := image.kept()) is not None:
                    kept.keep(marks=marks.data)
        self.changed.emit()

    def pick_threshold(self, **rule: Any) -> None:
        """Set the threshold that suits all images with truth. `rule` is as in `levar.study`."""
        self.stop_marking()
        with self.activity.reporting():
            image = self._session.current
            image.drawings.save()
            members: Any
            if image.result.is_foreign:
                members = list(filter(None, [image.result.run]))
                recipe = image.result.recipe
            else:
                runs = [other.result.run for other in self._session.images]
                members = self._files or list(filter(None, runs))
                recipe = image.recipe()
            if not members:
                raise ValueError("Choose a folder first.")
            job = partial(levar.study, members, recipe, kept=True, **rule)
            self.activity.start("Picking the threshold", job, self._take_threshold)

    def ask_run_folder(self) -> None:
        self._session.current.drawings.save()
        self.saver.ask_run_folder(self._files, overview=False)

    def _marks_layer(self) -> Points:
        """The current image's marks. An empty layer is added if it has none."""
        image = self._session.current
        truth = image.drawings.layers["truth"]
        if isinstance(truth, Points):
            return truth
        return image.drawings.add("truth", np.empty((0, len(grid_axes(*image.grid()))), int))

    def _count_marks(self) -> None:
        """Bring `marks` up to date with the open image."""
        run = self._session.current.result.run
        if (file := self.open_file) and run is not None:
            if run.truth is not None and is_points(run.truth) and len(run.truth):
                self.marks[file] = len(run.truth)
            elif self.marks.get(file):  # they were taken back, which does not make it clean
                del self.marks[file]
        self.changed.emit()

    def _image_switched(self) -> None:
        if not self.stepper.moving:  # the user has turned to another image
            self.activity.clear()

    def _take_contents(self, folder: Path, contents: Contents) -> None:
        files = [Path(row["file"]) for row in contents.rows]
        self._files = folder if files[0].parent == folder.absolute() else files
        self.marks = contents.marks
        self.picked = None
        self.activity.say(f"The study has {plural(len(files), 'image')}.")
        if len(contents.lagging) > 1:  # the first is put right as it opens
            self.activity.complain(
                f"The table lacks your latest work on {len(contents.lagging):,} images. Press Run "
                "the folder, and then Resume."
            )
        self._start(contents.summary, contents.rows, *contents.lagging[:1])

    def _take_threshold(self, picked: levar.Study) -> None:
        self.picked = picked
        image = self._session.current
        if image.result.run is not None:
            image.result.update(threshold=picked.threshold)
        image.change(threshold=picked.threshold)
        facts = list(picked.facts)
        if self.summary is not None:
            facts.append("To count every image with it, run the folder now, and Replace.")
        self.activity.say(" ".join(facts))

    def _take_report(self, report: levar.BatchReport, files: Any) -> None:
        self._files = files
        self._start(Summary(report.summary_path), report.rows)

    def _start(self, summary: Summary | None, rows: list[Row], first: int | None = None) -> None:
        """Go through these images, by default from the first that is not reviewed."""
        self.summary = summary
        if first is None:
            first = next((index for index, row in enumerate(rows) if not row["reviewed"]), 0)
        self.stepper.start(rows, summary.path.parent if summary else None, first)
