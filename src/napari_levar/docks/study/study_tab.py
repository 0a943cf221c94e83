"""The five steps of a study, and the bar that steps through its images."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Points
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

import levar
from levar.base.points import is_points
from levar.workflow.summary import Row, Summary
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.docks.saver import Saver
from napari_levar.docks.study.contents import Contents, contents_of
from napari_levar.docks.study.scale import Scale
from napari_levar.docks.study.stepping import Stepper
from napari_levar.docks.tune import rules
from napari_levar.docks.tune.follower import Follower
from napari_levar.layers.scenes import grid_axes
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import Choice, Note, button, row, set_shown, tip, vertical
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.readout import plural
from napari_levar.session.workspace import Workspace

RULES = [("Best for counting", "objects"), *rules.TRUTH_RULES]
STEPS = (
    "1. Set the scale",
    "2. Mark every true spot in a few images",
    "3. Pick the threshold",
    "4. Run the folder, then correct each image",
    "5. Take the table",
)


class StudyTab(Follower):
    """It works through the Detect dock, whose settings are those of the study.

    `bar` has Previous and Next. It belongs under the tabs, to stay in sight during a review.
    """

    def __init__(self, viewer: Any, activity: Activity) -> None:
        super().__init__()
        self._viewer, self._activity = viewer, activity
        self._images: Path | list[Path] | None = None
        self._summary: Summary | None = None
        self._marks: dict[str, int] = {}  # by file; 0 for an image that has no spots
        self._hidden: WeakSet[Any] = WeakSet()  # layers, while spots are marked
        self._listed: list[Any] = []  # what the table shows
        self.stepper = Stepper(viewer, activity, self._detect)
        self.saver = Saver(activity, self._recipe, lambda: self.tuning, self._show_report)

        self.folder = button(
            "Choose a folder…",
            "The images of the study; or the results of an earlier one, to go on with it.",
            self._ask_folder,
        )
        self.table = Table("The images of the study. Click one to open it.")
        self.scale = Scale(activity, self._detect)
        self.mark = button(
            "Mark", "Click on each true spot. The marks are kept with the image.", self._mark
        )
        self.clean = button(
            "No spots",
            "This image has no true spot, so all that is found in it counts as false.",
            self._switch_clean,
        )
        self.clean.native.setCheckable(True)
        self.marked, self.verdict, self.progress, self.place = (Note() for _ in range(4))
        hint = f"Best for counting finds the marked objects best. {rules.TRUTH_RULES_HELP}"
        self.rule, self.rate = Choice(choices=RULES, tooltip=tip(hint)), rules.rate_box()
        self.pick = button(
            "Pick", "Set the one threshold that suits the images with marks or truth.", self._pick
        )
        self.run = button(
            "Run the folder…",
            "Apply the settings on the screen to every image, each with its own region and "
            "decisions. You are asked where the results go.",
            self._ask_run,
        )
        self.save = button(
            "Save recipe…", "Write all settings, with the threshold.", self.saver.ask_save_recipe
        )
        self.summary, self.report = (
            button(f"Open {name}", hint, partial(self._hand_over, part))
            for name, hint, part in (
                ("summary.csv", "One row per image, with its corrected count.", "path"),
                ("the report", "The summary and every image, in your browser.", "report"),
            )
        )
        self.previous = button("Previous", "Open the image before.", partial(self._step, -1))
        self.next = button(
            "Next", "Open the next image. This one then counts as reviewed.", partial(self._step, 1)
        )
        self.bar = row(self.previous, self.place, self.next, visible=False)
        self.bar.native.layout().setStretch(1, 1)
        self._arrange()
        self.rule.changed.connect(self.refresh)
        self.table.clicked.connect(self._open_chosen)
        self.stepper.changed.connect(self.refresh)
        activity.runner.busy_changed.connect(self.refresh)

    def _arrange(self) -> None:
        self._rows = [
            self.scale,
            row(self.mark, self.clean, self.marked),
            row(self.rule, self.rate, self.pick),
            row(self.run, self.save),
            row(self.summary, self.report),
        ]
        self._rows[1].native.layout().setStretch(2, 1)
        self._titles = [Note(text) for text in STEPS]
        layout = vertical(self, margin=4)
        layout.addWidget(self.folder.native)
        layout.addWidget(self.table, 1)
        notes = {2: [self.verdict], 3: [self.progress]}
        for step, (title, controls) in enumerate(zip(self._titles, self._rows, strict=True)):
            title.native.setStyleSheet("QLabel { font-weight: bold; margin-top: 4px }")
            for part in (title, controls, *notes.get(step, ())):
                layout.addWidget(part.native)

    def refresh(self) -> None:
        stepper, own = self.stepper, self.tuning and self.tuning.own
        rows, index = stepper.rows, stepper.index
        idle = not (self._activity.runner.busy or stepper.moving)
        for control in (self.folder, self.scale, self.mark, self.pick):
            control.enabled = idle
        self.run.enabled = self.save.enabled = idle and not (own and own.foreign)
        self.summary.enabled = self.report.enabled = self._summary is not None
        set_shown(self.rate, self.rule.value == "rate")
        if self.tuning is not None and own:
            self.scale.follow(self.tuning.recipe.pixel_size or own.detection.pixel_size)
        marks = self._count_marks(idle)
        reviewed = sum(bool(each["reviewed"]) for each in rows)
        self.progress.say(f"{reviewed:,} of {len(rows):,} reviewed." if self._summary else "")
        for note in (self.verdict, self.progress):
            set_shown(note, bool(note.value))

        set_shown(self.bar, bool(rows))
        is_last = index == len(rows) - 1
        self.previous.enabled = idle and bool(index)
        self.next.enabled = idle and not (is_last and self._summary is None)
        self.next.text = "Finish" if is_last and self._summary else "Next"
        self.place.say(
            "" if index is None else f" {index + 1} of {len(rows)}: {rows[index]['name']}"
        )
        self._list(marks)

    def _count_marks(self, idle: bool) -> list[int | None]:
        """Those of each image, brought up to date with the open one."""
        file, own = self._open_file(), self.tuning and self.tuning.own
        truth = own.truth if own else None
        if file and truth is not None and is_points(truth) and len(truth):
            self._marks[file] = len(truth)
        elif self._marks.get(file):  # they were taken back, which does not make it clean
            del self._marks[file]
        self.clean.enabled = bool(idle and file and (truth is None or not np.size(truth)))
        self.clean.native.setChecked(self._marks.get(file) == 0)
        made = self._marks.values()
        counted = f"{plural(sum(made), 'mark')} in {plural(len(made), 'image')}"
        self.marked.say(counted if made else "")
        return [self._marks.get(each["file"]) for each in self.stepper.rows]

    def _open_file(self) -> str:
        """The study's file whose result is on the screen, or ""."""
        index, own = self.stepper.index, self.tuning and self.tuning.own
        file = "" if index is None else self.stepper.rows[index]["file"]
        return file if own and own.scene and str(own.scene.path) == file else ""

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # another tab is chosen
            self._stop_marking()

    def open_folder(self, folder: str | PathLike[str]) -> None:
        """Start a study of the images in `folder`, or go on with the one whose results it has."""
        folder, recipe = Path(folder), self._detect().form.recipe()

        def start(found: Contents) -> None:
            summary, rows, self._marks, lagging = found
            files = [Path(each["file"]) for each in rows]
            self._images = folder if files[0].parent == folder.absolute() else files
            self.verdict.say("")
            self._activity.status.say(f"The study has {plural(len(rows), 'image')}.")
            if len(lagging) > 1:  # the first is put right as it opens
                self._activity.status.complain(
                    f"The table lacks your latest work on {len(lagging):,} images. Press Run the "
                    "folder, and then Resume."
                )
            self._take(summary, rows, *lagging[:1])

        self._activity.start("Looking for images", partial(contents_of, folder, recipe), start)

    def _take(self, summary: Summary | None, rows: list[Row], first: int | None = None) -> None:
        self._summary = summary
        if first is None:
            first = next((at for at, each in enumerate(rows) if not each["reviewed"]), 0)
        self.stepper.take(rows, summary.path.parent if summary else None, first)

    def _list(self, marks: list[int | None]) -> None:
        rows, index = self.stepper.rows, self.stepper.index
        names = ("name", "objects", "automatic_objects", "reviewed", "status")
        listed = [marks, *([each[name] for each in rows] for name in names)]
        if listed != self._listed:
            _, name, objects, automatic, reviewed, status = self._listed = listed
            states = zip(reviewed, status, strict=True)
            state = ["yes" if yes else "failed" * (how == "failed") for yes, how in states]
            counts = [
                ("Marks", marks, "The true spots that you marked."),
                ("Count", objects, "The number of objects, with your corrections."),
                ("Auto", automatic, "The number of objects before your corrections."),
            ]
            columns = [Column("Image", np.array(name, str), "The name of the image.")]
            columns += [Column(t, np.array(v, float), hint, "{:,.0f}") for t, v, hint in counts]
            columns += [Column("Reviewed", np.array(state, str), "Whether you have checked it.")]
            self.table.fill(columns if self._summary else columns[:2])
            self.table.resizeColumnToContents(0)
        if index is not None and self.table.chosen != index and not self.stepper.moving:
            self.table.choose(index)

    def _detect(self) -> DetectWidget:
        """The Detect dock, which is opened behind this one if it is closed."""
        window = self._viewer.window
        for widget in window.dock_widgets.values():
            if isinstance(widget, DetectWidget):
                return widget
        _, dock = window.add_plugin_dock_widget("napari-levar", "Detect anomalies", tabify=True)
        self._activity.parent.parent().raise_()
        return dock

    def _recipe(self) -> levar.Recipe:
        return self._detect().recipe()

    def _ask_folder(self) -> None:
        if folder := dialogs.folder(self, "Choose the folder of images"):
            with self._activity.reporting():
                self.open_folder(folder)

    def _step(self, by: int) -> None:
        index = self.stepper.index
        self._activity.clear()
        self.stepper.go(0 if index is None else index + by, checked=by > 0)

    def _open_chosen(self) -> None:
        if self.table.chosen not in (None, self.stepper.index):
            self.stepper.go(self.table.chosen)

    def _mark(self) -> None:
        with self._activity.reporting():
            dock = self._detect()
            layer = _marks_layer(dock)
            self._stop_marking()
            if (tuning := dock.tuning()) is not None:  # marks that it guided would flatter it
                results = (tuning.score_layer, *tuning.layers.values())
                self._hidden.update(each for each in results if each is not None and each.visible)
            for each in self._hidden:
                each.visible = False
            self._viewer.layers.selection.active, layer.visible, layer.mode = layer, True, "add"
            self._activity.status.say(
                "Click on each true spot. Delete takes the last mark back, and holding Space lets "
                "you move the image."
            )

    def _switch_clean(self) -> None:
        """It takes a button: an empty layer of marks may only mean that nobody has begun."""
        file, clean = self._open_file(), self.clean.native.isChecked()
        self._stop_marking()
        with self._activity.reporting():
            dock = self._detect()
            dock.inputs.image.value = self.stepper.image
            layer = _marks_layer(dock) if clean else None
            dock.drawn.settle()
            if (kept := dock.drawn.kept()) is not None:
                kept.keep(marks=layer and layer.data)
            self._marks.pop(file, None)
            self._marks.update({file: 0} if clean else {})
            dock.inputs.pick_truth(layer)
        self.refresh()

    def _stop_marking(self) -> None:
        for layer in self._hidden:
            layer.visible = True
        if self._hidden and isinstance(marks := self._viewer.layers.selection.active, Points):
            marks.mode = "pan_zoom"
        self._hidden.clear()

    def _pick(self) -> None:
        self._stop_marking()
        with self._activity.reporting():
            tunings, tuning = Workspace.of(self._viewer).tunings, self.tuning
            if tuning is not None and tuning.own is not None and tuning.own.foreign:
                members, recipe, dock = [tuning.own], tuning.recipe, None
            else:
                dock, members = self._detect(), [each.own for each in tunings if each.own]
                dock.drawn.settle()
                recipe, tuning = dock.recipe(), dock.tuning()
            if not (self._images or members):
                raise ValueError("Choose a folder first.")

            def apply(study: levar.Study) -> None:
                if dock is not None:  # for the images that follow
                    dock.set_recipe(dock.form.recipe().replace(threshold=study.threshold))
                if tuning is not None:
                    tuning.update(threshold=study.threshold)
                facts = [line for line in str(study).splitlines() if line != study.verdict]
                if self._summary is not None:
                    facts.append("To count every image with it, run the folder now, and Replace.")
                self._activity.status.say(" ".join(facts))
                (self.verdict.say if study.reliable else self.verdict.complain)(study.verdict)
                self.refresh()

            rule, rate = self.rule.value, self.rate.value / 100
            how: dict[str, Any] = {"false_alarm_rate": rate} if rule == "rate" else {"rule": rule}
            job = partial(
                levar.study,
                self._images if dock and self._images else members,
                recipe,
                kept=True,
                **how,
            )
            self._activity.start("Picking the threshold", job, apply)

    def _ask_run(self) -> None:
        with self._activity.reporting():
            self._detect().drawn.settle()
            self.saver.ask_run_folder(self._images, overview=False)

    def _show_report(self, report: levar.BatchReport, images: Any) -> None:
        self._images = images
        self._take(Summary(report.summary_path), report.rows)

    def _hand_over(self, part: str) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(getattr(self._summary, part))))


def _marks_layer(dock: DetectWidget) -> Points:
    """That of the chosen image, which is added if it has none."""
    if not isinstance(dock.inputs.truth.value, Points):
        none = np.empty((0, len(grid_axes(*dock.inputs.chosen()))), int)
        dock.inputs.truth.value = dock.drawn.add(none, "truth")
    return dock.inputs.truth.value
