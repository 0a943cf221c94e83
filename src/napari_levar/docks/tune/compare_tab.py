"""The Compare tab: several runs' curves together."""

from typing import Any

import numpy as np

from levar import Analysis
from napari_levar.docks.follower import Follower
from napari_levar.qt.controls import Note, button, row, vertical
from napari_levar.qt.curve_plot import CurvePlots
from napari_levar.qt.plots import CURVE_COLOUR, KEPT_COLOURS
from napari_levar.qt.table_view import Column, Table
from napari_levar.session import readout
from napari_levar.session.session import KeptRun, Session
from napari_levar.session.settings import scoring


class CompareTab(Follower):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._curve: Any = None
        self.hint = Note(hint="What to do next.")
        self.keep = button(
            "Keep this run", "Keep this run's curves, to compare them with the next.", self._keep
        )
        self.remove = button("Remove", "Forget the kept run chosen in the list.", self._remove)
        self.table = Table("The kept runs and the present one, in the colours of their curves.")
        self.plots = CurvePlots(session.viewer)
        buttons = row(self.keep, self.remove)
        vertical(self, self.hint, buttons, self.table, self.plots, growing=self.plots, margin=4)
        self._redraw()
        self.refresh()

    def refresh(self) -> None:
        result = self.result
        if result.curve is not self._curve:
            self._redraw()
        self.plots.mark(self._curve, result.threshold)
        if self._curve is None:
            self.hint.say(readout.roc(result))
        elif self.session.current.is_outdated:
            self.hint.complain("These curves are of older settings. Press Run.")
        else:
            self.hint.say("Keep this run, change the settings, and run again.")

    def _present(self, colour: str) -> KeptRun | None:
        """The run on the screen, unless it has no curve or is kept already."""
        result = self.result
        if result.run is None or result.curve is None:
            return None
        if any(run.whole_curve() is result.curve for run in self.session.kept_runs):
            return None
        seconds = result.run.detection.seconds or np.nan
        return KeptRun.of(_title(result.run, result.name), result.curve, seconds, colour)

    def _redraw(self) -> None:
        self._curve = self.result.curve
        kept = self.session.kept_runs
        present = self._present(CURVE_COLOUR)
        runs = [*kept, present] if present else kept
        self.keep.enabled = present is not None
        self.remove.enabled = bool(kept)
        self.plots.draw([(run.curve, run.colour) for run in runs])
        self.table.fill(_columns(runs))

    def _keep(self) -> None:
        kept = self.session.kept_runs
        colour = min(KEPT_COLOURS, key=[run.colour for run in kept].count)
        if (run := self._present(colour)) is not None:
            kept.append(run)
            self._redraw()

    def _remove(self) -> None:
        at = len(self.session.kept_runs) - 1 if self.table.chosen is None else self.table.chosen
        del self.session.kept_runs[at : at + 1]  # the last row may be the present run
        self._redraw()


def _title(run: Analysis, name: str) -> str:
    if run.foreign:
        return name
    recipe = run.detection.recipe
    settings = scoring(recipe).changes()
    settings.pop("detector", None)
    changes = ", taught" * bool(settings.pop("taught", None))
    changes += "".join(f", {setting} {value}" for setting, value in settings.items())
    return f"{recipe.detector}{changes} on {name}"


def _columns(runs: list[KeptRun]) -> list[Column]:
    hint = "The detector, the settings that differ from the defaults, and the image."
    return [
        Column("AUC", [run.curve.auc for run in runs], "The area under the ROC curve.", "{:.4f}"),
        Column("AP", [run.curve.average_precision for run in runs], "Average precision.", "{:.3f}"),
        Column("Time", [run.seconds for run in runs], "How long the detector took.", "{:.2g} s"),
        Column("Run", [run.name for run in runs], hint, colours=[run.colour for run in runs]),
    ]
