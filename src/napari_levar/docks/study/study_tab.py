"""The five steps of a study, and the bar that steps through its images."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QWidget

from napari_levar.docks.study.scale import Scale
from napari_levar.docks.tune import rules
from napari_levar.qt import dialogs
from napari_levar.qt.controls import Choice, Note, button, row, set_shown, tip, vertical
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.readout import plural
from napari_levar.session.session import Session
from napari_levar.session.study.study import Study

RULES = [("Best for counting", "objects"), *rules.TRUTH_RULES]
STEPS = (
    "1. Set the scale",
    "2. Mark every true spot in a few images",
    "3. Pick the threshold",
    "4. Run the folder, then correct each image",
    "5. Take the table",
)


class StudyTab(QWidget):
    """Shows the session's study.

    `bar` has Previous and Next. It belongs under the tabs, to stay in sight during a review.
    """

    def __init__(self, session: Session, study: Study) -> None:
        super().__init__()
        self._session = session
        self.study = study
        self._listed: list[Any] = []  # what the table shows

        self.folder = button(
            "Choose a folder…",
            "The images of the study; or the results of an earlier one, to go on with it.",
            self._ask_folder,
        )
        self.table = Table("The images of the study. Click one to open it.")
        self.scale = Scale(session, study)
        self.mark = button(
            "Mark",
            "Click on each true spot. The marks are kept with the image.",
            study.start_marking,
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
            study.ask_run_folder,
        )
        self.save = button(
            "Save recipe…", "Write all settings, with the threshold.", study.saver.ask_save_recipe
        )
        self.summary, self.report = (
            button(f"Open {name}", hint, partial(self._hand_over, part))
            for name, hint, part in (
                ("summary.csv", "One row per image, with its corrected count.", "path"),
                ("the report", "The summary and every image, in your browser.", "report"),
            )
        )
        self.previous = button("Previous", "Open the image before.", partial(study.step, -1))
        self.next = button(
            "Next", "Open the next image. This one then counts as reviewed.", partial(study.step, 1)
        )
        self.bar = row(self.previous, self.place, self.next, visible=False)
        self.bar.native.layout().setStretch(1, 1)
        self._arrange()
        self.rule.changed.connect(self.refresh)
        self.table.clicked.connect(self._open_chosen)
        study.changed.connect(self.refresh)
        self.refresh()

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
        study = self.study
        image = self._session.current
        run = image.result.run
        for control in (self.folder, self.scale, self.mark, self.pick):
            control.enabled = study.is_idle
        self.run.enabled = self.save.enabled = study.is_idle and not image.result.is_foreign
        self.summary.enabled = self.report.enabled = study.summary is not None
        set_shown(self.rate, self.rule.value == "rate")
        self.scale.follow(image.settings.pixel_size or (run.detection.pixel_size if run else None))

        has_truth = run is not None and run.truth is not None and np.size(run.truth) > 0
        self.clean.enabled = study.is_idle and bool(study.open_file) and not has_truth
        self.clean.native.setChecked(study.marks.get(study.open_file) == 0)
        marks = study.marks.values()
        counted = f"{plural(sum(marks), 'mark')} in {plural(len(marks), 'image')}"
        self.marked.say(counted if marks else "")

        rows = study.stepper.rows
        reviewed = sum(bool(each["reviewed"]) for each in rows)
        self.progress.say(f"{reviewed:,} of {len(rows):,} reviewed." if study.summary else "")
        picked = study.picked
        self.verdict.say(
            picked.verdict if picked else "", is_error=not (picked and picked.reliable)
        )
        for note in (self.verdict, self.progress):
            set_shown(note, bool(note.value))
        self._show_place()
        self._list_images()

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # another tab is chosen
            self.study.stop_marking()

    def _show_place(self) -> None:
        study = self.study
        rows = study.stepper.rows
        index = study.stepper.index
        is_last = index == len(rows) - 1
        set_shown(self.bar, bool(rows))
        self.previous.enabled = study.is_idle and bool(index)
        self.next.enabled = study.is_idle and not (is_last and study.summary is None)
        self.next.text = "Finish" if is_last and study.summary else "Next"
        self.place.say(
            "" if index is None else f" {index + 1} of {len(rows)}: {rows[index]['name']}"
        )

    def _list_images(self) -> None:
        stepper = self.study.stepper
        rows = stepper.rows
        index = stepper.index
        marks = [self.study.marks.get(each["file"]) for each in rows]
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
            self.table.fill(columns if self.study.summary else columns[:2])
            self.table.resizeColumnToContents(0)
        if index is not None and self.table.chosen != index and not stepper.moving:
            self.table.choose(index)

    def _ask_folder(self) -> None:
        if folder := dialogs.folder(self, "Choose the folder of images"):
            self.study.open_folder(folder)

    def _open_chosen(self) -> None:
        chosen = self.table.chosen
        if chosen is not None and chosen != self.study.stepper.index:
            self.study.stepper.go(chosen)

    def _switch_clean(self) -> None:
        self.study.set_clean(self.clean.native.isChecked())

    def _pick(self) -> None:
        if self.rule.value == "rate":
            self.study.pick_threshold(false_alarm_rate=self.rate.value / 100)
        else:
            self.study.pick_threshold(rule=self.rule.value)

    def _hand_over(self, part: str) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(getattr(self.study.summary, part))))
