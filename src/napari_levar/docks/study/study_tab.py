"""The five steps of a study, and the bar that steps through its images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import Container, Label
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox, QWidget

from napari_levar.docks.study.scale import Scale
from napari_levar.docks.tune import rules
from napari_levar.qt.brief import Brief
from napari_levar.qt.controls import Choice, Note, button, row, set_shown, tighten, vertical
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.readout import plural
from napari_levar.session.session import Session
from napari_levar.session.study.study import Study

RULES = [("Best for counting", "objects"), *rules.TRUTH_RULES]
REGIONS = ("forehead", "left cheek", "right cheek", "nose", "chin")


class StudyTab(QWidget):
    """Shows the session's study.

    `bar` has Previous, Next and Finish. It belongs under the tabs, in sight during a review.
    """

    def __init__(self, session: Session, study: Study) -> None:
        super().__init__()
        self._session = session
        self.study = study
        self._listed: list[Any] = []  # what the table shows

        self.folder = button(
            "Open study…",
            "The folder of its images, or of its results. New and changed files are noticed.",
            study.ask_open,
        )
        self.sheet = button(
            "Your sheet",
            "Open the table of your own columns, such as each file's subject, visit and group. It "
            "is joined to the tables, and never changed.",
            partial(self._hand_over, study.sheet),
        )
        self.table = Table("The images of the study. Click one to open it.")
        self.scale = Scale(session, study)
        self.mark = button(
            "Mark",
            "Click on each true spot, with no detection in sight. Press this again when you are "
            "done. The marks also correct the count.",
            self._switch_marking,
        )
        self.mark.native.setCheckable(True)
        self.clean = button(
            "No spots",
            "This image has no true spot, so all that is found in it counts as false.",
            lambda: study.set_clean(self.clean.native.isChecked()),
        )
        self.clean.native.setCheckable(True)
        self.marked = Note()
        self.progress = Note()
        self.place = Note()
        self.verdict = Brief("How well the picked threshold does.", rows=2)
        hint = f"Best for counting finds the marked objects best. {rules.TRUTH_RULES_HELP}"
        self.rule = Choice(hint, choices=RULES)
        self.rate = rules.rate_box()
        self.pick = button(
            "Pick", "Set the one threshold that suits the images with marks or truth.", self._pick
        )
        self.run = button(
            "Run the study…",
            "Bring every image's result up to date. You are told first what will be run.",
            study.ask_run_folder,
        )
        self.region = Choice("Choose or type the name of a region to count apart.", choices=REGIONS)
        self.region.native.setEditable(True)
        self.region.native.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.region.native.lineEdit().setToolTip(self.region.tooltip)
        self.paint = button(
            "Paint",
            "Paint this region on the image. It is carried to the subject's other visits.",
            lambda: study.paint_region(self.region.native.currentText()),
        )
        self.counts = button(
            "Open counts",
            "A row for each subject, visit, region and kind. summary.csv lies beside it.",
            partial(self._hand_over, partial(self._table, "counts")),
        )
        self.report = button(
            "Open report",
            "The summary, the methods and every image, in your browser.",
            partial(self._hand_over, partial(self._table, "report")),
        )
        self.share = button(
            "Share…",
            "Write the tables and the report to a folder with no picture, path or position.",
            study.ask_share,
        )
        self.previous = button("Previous", "Open the image before.", partial(study.step, -1))
        self.next = button("Next", "Open the next image.", partial(study.step, 1))
        self.finish = button(
            "Finish",
            "This list is right: mark the image as reviewed, and open the next that is not.",
            study.finish,
        )
        self.reveal = button(
            "Show results",
            "They are hidden so that you can mark blind. Show them, to review the images.",
            study.show_results,
        )
        self.trial = Note(hint="A finished image changes only on purpose.")
        steps = row(self.previous, self.place, self.next, self.reveal, self.finish)
        self.bar = tighten(Container(widgets=[self.trial, steps], labels=False))
        self._arrange()
        self.rule.changed.connect(self.refresh)
        self.table.clicked.connect(self._open_chosen)
        study.changed.connect(self.refresh)
        self.refresh()

    def _arrange(self) -> None:
        vertical(
            self,
            row(self.folder, self.sheet, self.progress),
            self.table,
            _title("1. Set the scale"),
            self.scale,
            _title("2. Mark every true spot in a few images"),
            row(self.mark, self.clean, self.marked),
            _title("3. Pick the threshold"),
            row(self.rule, self.rate, self.pick),
            self.verdict,
            _title("4. Run the study, then correct each image"),
            self.run,
            row(Label(value="Count apart"), self.region, self.paint),
            _title("5. Take the tables"),
            row(self.counts, self.report, self.share),
            growing=self.table,
            margin=4,
        )

    def refresh(self) -> None:
        study = self.study
        stepper = study.stepper
        image = self._session.current
        run = image.result.run
        is_at_rest = study.is_idle and not stepper.is_writing
        self.folder.enabled = is_at_rest
        self.scale.enabled = study.is_idle and not study.hides_results
        self.pick.enabled = study.is_idle and not study.is_marking
        self.run.enabled = is_at_rest and not (image.result.is_foreign or study.is_marking)
        self.mark.enabled = self.sheet.enabled = study.is_idle and bool(stepper.rows)
        self.mark.native.setChecked(study.is_marking)
        self.paint.enabled = study.is_idle and bool(study.open_name) and not study.is_marking
        for control in (self.counts, self.report, self.share):
            control.enabled = is_at_rest and study.results is not None
        set_shown(self.rate, self.rule.value == "rate")
        self.scale.follow(image.settings.pixel_size or (run.detection.pixel_size if run else None))

        marked = study.marks.get(study.open_name)
        self.clean.enabled = study.is_idle and study.is_marking and not marked
        self.clean.native.setChecked(marked == 0)
        marks = study.marks.values()
        counted = f"{plural(sum(marks), 'mark')} in {plural(len(marks), 'image')}"
        self.marked.say(counted if marks else "")

        reviewed = sum(bool(each["reviewed"]) for each in stepper.rows)
        self.progress.say(
            f"{reviewed:,} of {len(stepper.rows):,} reviewed." if study.results else ""
        )
        picked = study.picked
        self.verdict.say(
            picked.verdict if picked else "", is_error=not (picked and picked.reliable)
        )
        self._show_place()
        self._list_images()

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # another tab is chosen
            self.study.stop_marking()

    def _show_place(self) -> None:
        study = self.study
        stepper = study.stepper
        index = stepper.index
        set_shown(self.bar, bool(stepper.rows))
        self.previous.enabled = study.is_idle and bool(index)
        self.next.enabled = study.is_idle and index != len(stepper.rows) - 1
        self.finish.enabled = study.is_idle and stepper.can_finish
        self.reveal.enabled = study.is_idle
        set_shown(self.reveal, study.hides_results)
        set_shown(self.finish, not study.hides_results)
        if index is not None:
            row = stepper.rows[index]
            reviewed = " (reviewed)" if row["reviewed"] else ""
            self.place.say(f" {index + 1} of {len(stepper.rows)}: {row['name']}{reviewed}")
            self.trial.say(
                f"The tables keep the {row['objects'] or 0:,} that you finished. To keep the list "
                "on the screen, press Finish."
            )
        set_shown(self.trial, stepper.is_trial)

    def _list_images(self) -> None:
        study = self.study
        stepper = study.stepper
        rows = stepper.rows

        def cells(key: str) -> list[Any]:
            return [each[key] for each in rows]

        listed = [("Image", cells("name"), "The name of the image.")]
        if any(cells("visit")):
            hint = "From the names of the file and its folders, or from your sheet."
            subjects = [each["subject"] or each["name"] for each in rows]
            visits = [f"{each['visit'] or '?'} {each['view'] or ''}" for each in rows]
            listed = [("Subject", subjects, hint), ("Visit", visits, hint)]
        marks = [study.marks.get(name) for name in cells("name")]
        listed.append(("Marks", marks, "The true spots that you marked."))
        if study.results and not study.hides_results:  # a count would guide the marks
            listed += [
                ("Count", cells("objects"), "The number of objects, with your corrections."),
                ("Auto", cells("automatic_objects"), "The number before your corrections."),
            ]
        if study.results and not study.is_marking:
            hint = "Whether you have finished it, or it needs a run."
            listed.append(("State", [*map(_state, rows)], hint))
        if listed != self._listed:
            self._listed = listed
            self.table.fill([_column(*each) for each in listed])
        if stepper.index not in (None, self.table.chosen) and not stepper.moving:
            self.table.choose(stepper.index)

    def _open_chosen(self) -> None:
        chosen = self.table.chosen
        if chosen is not None and chosen != self.study.stepper.index:
            self.study.stepper.go(chosen)

    def _switch_marking(self) -> None:
        if self.study.is_marking:
            self.study.stop_marking()
        else:
            self.study.start_marking()

    def _pick(self) -> None:
        if self.rule.value == "rate":
            self.study.pick_threshold(false_alarm_rate=self.rate.value / 100)
        else:
            self.study.pick_threshold(rule=self.rule.value)

    def _table(self, kind: str) -> Path:
        assert self.study.stepper.survey is not None
        return self.study.stepper.survey.study.table(kind)

    def _hand_over(self, file: Callable[[], Path]) -> None:
        with self.study.activity.reporting():
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(file())))


def _title(text: str) -> Note:
    title = Note(text)
    title.native.setStyleSheet("QLabel { font-weight: bold; margin-top: 4px }")
    return title


def _state(row: dict[str, Any]) -> str:
    if row["status"] != "done":
        return row["status"]
    return "reviewed" if row["reviewed"] else ""


def _column(title: str, cells: list[Any], hint: str) -> Column:
    if any(isinstance(cell, str) for cell in cells):
        return Column(title, np.array(cells, str), hint)
    return Column(title, np.array(cells, float), hint, "{:,.0f}")
