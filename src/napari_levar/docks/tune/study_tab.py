"""The Study tab: one threshold from labelled images, applied to a folder."""

from functools import partial
from typing import Any

import numpy as np

from levar.workflow.inputs import Input, gather
from napari_levar.docks.saver import Saver
from napari_levar.docks.tune import rules
from napari_levar.docks.tune.follower import Follower
from napari_levar.docks.tune.study_job import Member, Picked, pick_threshold
from napari_levar.qt import dialogs
from napari_levar.qt.activity import Activity
from napari_levar.qt.controls import Choice, Note, button, row, tip, vertical
from napari_levar.qt.table_view import Column, Table
from napari_levar.session.readout import plural

NAMES_SHOWN = 3


class StudyTab(Follower):
    def __init__(self, activity: Activity, saver: Saver) -> None:
        super().__init__()
        self._activity = activity
        self._members: dict[object, Member] = {}  # by tuning or by path, so none counts twice
        self.members = Table("The labelled images that the threshold is picked on.")
        self.add_image = button(
            "Add this image", "Add the present score. It needs a truth layer.", self._add_present
        )
        self.add_folder = button(
            "Add folder…",
            "Add every image in a folder. The truth of face.mat is in that file, or beside it as "
            "face_gt.png. Images without one are left out.",
            self._ask_folder,
        )
        self.remove = button("Remove", "Take the chosen image out of the list.", self._remove)
        self.rule = Choice(choices=rules.TRUTH_RULES, tooltip=tip(rules.TRUTH_RULES_HELP))
        self.rate = rules.rate_box()
        self.pick = button(
            "Pick",
            "Score the listed images with the present settings, and set the one threshold that "
            "serves them best.",
            self._pick,
        )
        self.save = button(
            "Save recipe…", "Write all settings, with the threshold.", saver.ask_save_recipe
        )
        self.run = button(
            "Run on folder…",
            "Apply these settings and this threshold to every image in a folder, and write each "
            "result and a summary. A drawn region and a review belong to one image, and are not "
            "used.",
            saver.ask_run_folder,
        )
        self.results = Table("The count and the flagged share of each image in the folder.")
        self._steps = [Note() for _ in range(3)]
        self._steps[0].say("1. List some labelled images.")
        self._steps[1].say("2. Pick one threshold for them all.")
        self._rows = [
            row(self.add_image, self.add_folder, self.remove),
            row(self.rule, self.rate, self.pick),
            row(self.save, self.run),
        ]
        layout = vertical(self, margin=4)
        for step, line in zip(self._steps, self._rows, strict=True):
            layout.addWidget(step.native)
            layout.addWidget(line.native)
        layout.insertWidget(1, self.members, 1)
        layout.addWidget(self.results, 2)
        self.rule.changed.connect(self.refresh)
        activity.runner.busy_changed.connect(self.refresh)

    def refresh(self) -> None:
        tuning, idle = self.tuning, not self._activity.runner.busy
        scored = tuning and tuning.own
        repeatable = bool(scored and not scored.foreign)
        self.add_image.enabled = bool(idle and scored and scored.truth is not None)
        self.remove.enabled = idle and bool(self._members)
        self.pick.enabled = bool(idle and scored and self._members)
        self.add_folder.enabled = self.save.enabled = self.run.enabled = idle and repeatable
        self.rate.visible = self.rule.value == "rate"
        self._steps[2].say(
            "3. Apply it to a folder."
            if repeatable
            else "3. To apply it to a folder, first press Run in Detect anomalies."
        )

    def add_files(self, paths: Any) -> None:
        """List files, or the images in a folder."""

        def add(inputs: list[Input]) -> None:
            self._list({item.path: Member(item.path.name, item) for item in inputs})
            self._activity.status.say(f"Listed {plural(len(inputs), 'image')}.")

        self._activity.start("Looking for images", lambda: gather(paths), add)

    def show_report(self, report: Any) -> None:
        """Show the rows of a `BatchReport`."""

        def numbers(name: str) -> np.ndarray:
            return np.array([row[name] for row in report.rows], float)

        def texts(name: str) -> np.ndarray:
            return np.array([row[name] or "" for row in report.rows], str)

        self.results.fill(
            [
                Column("Image", texts("name"), "The name of the image's result files."),
                Column("Objects", numbers("objects"), "How many objects it has.", "{:,.0f}"),
                Column(
                    "Area",
                    100 * numbers("area_share"),
                    "The share of its analysed pixels that is flagged.",
                    "{:.3g}%",
                ),
                Column("Notes", texts("notes"), "Remarks, or why the image failed."),
            ]
        )

    def _list(self, added: dict[object, Member]) -> None:
        self._members |= added
        names = np.array([member.name for member in self._members.values()], str)
        self.members.fill([Column("Image", names, "The file or the layer.")])
        self.refresh()

    def _add_present(self) -> None:
        if self.tuning is not None and self.tuning.own is not None:
            self._list({self.tuning: Member(self.tuning.name, self.tuning.own)})

    def _ask_folder(self) -> None:
        if folder := dialogs.folder(self, "Choose the labelled images"):
            self.add_files(folder)

    def _remove(self) -> None:
        chosen = -1 if self.members.chosen is None else self.members.chosen
        del self._members[list(self._members)[chosen]]
        self._list({})

    def _pick(self) -> None:
        tuning = self.tuning
        if tuning is None or (model := tuning.own) is None:
            return

        def apply(picked: Picked) -> None:
            if tuning.own is None or tuning.own.detection is not model.detection:
                raise ValueError("The score has changed meanwhile. Press Pick again.")
            tuning.update(threshold=picked.threshold)
            self._activity.status.say(_describe(picked))

        members, rule, rate = list(self._members.values()), self.rule.value, self.rate.value / 100
        job = partial(pick_threshold, members, model, rule, rate)
        self._activity.start("Picking a threshold", job, apply)


def _describe(picked: Picked) -> str:
    text = f"The threshold is now {picked.threshold:.6g}, from {plural(picked.used, 'image')}."
    if names := picked.unlabelled:
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        text += f" Left out, without truth: {', '.join(names[:NAMES_SHOWN])}{more}."
    return text
