"""One recipe over many files."""

import errno
import operator
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from levar.base import atomic
from levar.base.errors import explain
from levar.base.progress import Cancelled, Progress, in_turn, reports_progress, stage
from levar.blocks.processes import Processes
from levar.blocks.threads import run_all
from levar.io.write.maps import suffixes
from levar.recipe.settings import Recipe, as_recipe
from levar.workflow.detecting import Image, with_references
from levar.workflow.inputs import Paths, as_paths
from levar.workflow.kept import Work
from levar.workflow.record import RECORD, Record
from levar.workflow.studies.analyser import Analyser
from levar.workflow.studies.folder import (
    StudyFolder,
    copies_since,
    edited_copies,
    spare_name,
    without_folders,
)
from levar.workflow.studies.migration import opened
from levar.workflow.studies.plan import Task, Why, gather_images, plan
from levar.workflow.studies.tables import Tables, empty_row, row_of
from levar.workflow.summary import Row

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

# An image this small is mostly steps that use one core, so several are run side by side. The
# limits keep that under about 300 MB a core.
_SMALL_PIXELS = 4_000_000
_SMALL_BYTES = 32 * 2**20


@dataclass(frozen=True, repr=False)
class BatchReport:
    """The summary's rows for these inputs, and (path, message) for each failure.

    `skipped` lists the inputs that needed no work, and `ignored` (path, reason) for each entry of
    a folder that was no input. `notes` are sentences on the visits, the user's sheet, and the
    copies that were kept of edited tables.
    """

    rows: list[Row]
    failures: list[tuple[Path, str]]
    summary_path: Path
    report_path: Path
    skipped: list[Path]
    ignored: list[tuple[Path, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        done = [row for row in self.rows if row["status"] == "done"]
        text = f"{len(done):,} of {len(self.rows):,} done"
        if self.skipped:
            text += f" ({len(self.skipped):,} skipped as finished earlier)"
        text += f", with {sum(row['objects'] for row in done):,} object(s)"
        if reviewed := [row["decisions"] for row in done if row["reviewed"]]:
            text += f"; {len(reviewed):,} reviewed, with {sum(reviewed):,} decision(s)"
        if verdicts := [row["verdict"] for row in done if row["verdict"]]:
            text += f"; {verdicts.count('pass'):,} pass and {verdicts.count('fail'):,} fail"
        if self.failures:
            text += f"; {len(self.failures):,} failed"
        return " ".join([f"{text}.", *self.notes, f"The summary is {self.summary_path}."])


@reports_progress
def run_batch(
    paths: Paths,
    folder: str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    like: Any = None,
    normal: Any = None,
    since: Image | None = None,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    sheet: str | PathLike[str] | None = None,
    format: str = "geotiff",
    overview: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    afresh: bool = False,
    kept: bool = False,
    lazy: bool | None = None,
    progress: Progress | None = None,
    on_file: Callable[[Row, Exception | None], object] | None = None,
) -> BatchReport:
    """Analyse and export each file, and each scene in each folder, then write the study's tables.

    A bad file is reported, and the batch goes on. Cancelling, Ctrl-C or a full disk stops it,
    and leaves the finished results whole. A result that is made again keeps its decisions, marks,
    regions and its own scale.

    Parameters
    ----------
    like, normal
        As in `detect`. With clean scans, each input's `verdict` is "pass" or "fail".
    since
        An earlier image for all inputs, or a folder of earlier images named like the inputs.
    truth, region
        A mask file for all inputs, or a folder of masks named like the inputs.
    sheet
        A CSV file of the user's own columns, by file or by subject. By default, the sheet.csv
        beside the results or the images.
    format, overview
        As in `export`.
    overwrite
        Replace earlier results. Without this or `resume`, they are a FileExistsError at the start.
    resume
        Skip results that are whole, and were reviewed or made with the same recipe.
    afresh
        Where an image has changed since a person worked on it, or its record is damaged, put that
        record aside and start again. Otherwise that input fails.
    kept
        Also take over the decisions, marks and regions that the window has kept for these images.
    lazy
        True reads every scene as a Dask array, so that it runs on the active cluster.
    on_file
        Called for each input in turn with its row, and with the error if it failed.
    """
    folder = Path(folder).expanduser()
    recipe = as_recipe(recipe)
    suffixes(format)
    given = as_paths(paths)
    if sheet is not None:
        Path(sheet).expanduser().stat()
    inputs = gather_images(given, recipe, folder, truth=truth, region=region)
    recipe = with_references(recipe, like=like, normal=normal)
    with atomic.locked(folder):
        copies = edited_copies(folder)
        study = opened(folder) or StudyFolder.new(folder)
        study.take(given, inputs, truth=truth, region=region, since=since, sheet=sheet)
        study.format = format
        study.overview = overview
        tasks = plan(study, inputs, recipe, since, kept=kept)
        if not (overwrite or resume):
            _refuse_existing(folder, tasks)
        Tables(study)  # a sheet that cannot be read is refused before the work, not after it
        if overwrite or study.recipe is None:
            study.recipe = recipe.to_dict()
        study.save()
        batch = Batch(study, recipe, tasks, overwrite, resume, afresh, kept, lazy, on_file)
        try:
            with stage(0.8):
                batch.run()
            tables = Tables(study).followed_up()
        except BaseException:
            with suppress(OSError, ValueError):
                Tables(study).write()
            raise
        tables.write()
    outcomes = [(task.item.path, batch.outcomes[task.name]) for task in tasks]
    return BatchReport(
        rows=[each.row | tables.visit_cells(each.row["name"]) for _, each in outcomes],
        failures=[(path, each.row["notes"]) for path, each in outcomes if each.error],
        summary_path=study.table("summary"),
        report_path=study.table("report"),
        skipped=[path for path, each in outcomes if each.skipped],
        ignored=list(inputs.skipped.items()),
        notes=[*tables.notes, *copies_since(folder, copies)],
    )


def _refuse_existing(folder: Path, tasks: list[Task]) -> None:
    if taken := [task for task in tasks if task.why is not Why.NEW]:
        message = f"A result named {taken[0].name} already exists in {folder}."
        if decisions := sum(task.earlier.figures["decisions"] for task in taken if task.earlier):
            message += f" The results hold {decisions:,} decision(s), which a new run keeps."
        raise FileExistsError(message)


@dataclass(frozen=True)
class _Outcome:
    row: Row
    error: Exception | None = None
    skipped: bool = False


@dataclass
class Batch:
    """Runs tasks in a study's folder, which the caller has locked. See `run_batch`."""

    study: StudyFolder
    recipe: Recipe
    untold: list[Task]  # those that `on_file` has yet to hear of
    overwrite: bool = False
    resume: bool = False
    afresh: bool = False
    kept: bool = False
    lazy: bool | None = None
    on_file: Callable[[Row, Exception | None], object] | None = None
    outcomes: dict[str, _Outcome] = field(default_factory=dict)
    caller: int = field(default_factory=threading.get_ident)

    def run(self) -> None:
        """The first image tells whether files of about its size are small enough to run at once."""
        first, *others = self.untold
        with stage(1 / len(self.untold)):
            self._attempt(first)
        pixels = self.outcomes[first.name].row["valid_pixels"]
        unscored = self.outcomes[first.name].row["unscored_share"] or 0
        most_bytes = 0.0
        if pixels and not self.lazy:
            most_bytes = min(first.size * _SMALL_PIXELS * (1 - unscored) / pixels, _SMALL_BYTES)
        small = [task for task in others if task.size <= most_bytes]
        with (
            stage(len(small) / max(len(others), 1)),
            warnings.catch_warnings(),  # readers set filters, which threads would leave behind
            Processes(len(small)) as processes,
        ):
            # The lock that keeps the window's own saving apart holds only within one process.
            run = operator.call if self.kept else processes.run
            run_all(partial(self._attempt, run=run), small)
        self._tell()
        for task in in_turn([task for task in others if task.name not in self.outcomes], 1):
            self._attempt(task)

    def _attempt(self, task: Task, run: Callable[..., Record] = operator.call) -> None:
        self.study.problems.pop(task.name, None)
        try:
            record = self._standing(task)
            row = row_of(record or run(self._analyser, task), task.item.path)
            self.outcomes[task.name] = _Outcome(row, skipped=record is not None)
        except Exception as error:
            if isinstance(error, Cancelled) or getattr(error, "errno", None) in _DISK_FULL:
                raise
            row = empty_row(task.name, task.item.path, explain(error))
            self.outcomes[task.name] = _Outcome(row, error)
            if task.why is not Why.SETTINGS or self.overwrite:  # or else its result still holds
                folders = task.item.path.parent, self.study.folder
                self.study.problems[task.name] = without_folders(row["notes"], *folders)
        if threading.get_ident() == self.caller:
            self._tell()

    def _tell(self) -> None:
        while self.untold and (outcome := self.outcomes.get(self.untold[0].name)):
            self.untold = self.untold[1:]
            if self.on_file:
                self.on_file(outcome.row, outcome.error)

    def _standing(self, task: Task) -> Record | None:
        """The earlier result, if that stays as it is. An error if it may not be replaced."""
        earlier = task.earlier
        path = self.study.folder / (task.name + RECORD)
        if task.starts_afresh and self.afresh:
            path.rename(spare_name(path, "earlier"))
            return None
        if task.starts_afresh:
            Record.find(path.parent, task.name)  # raises what is wrong with a damaged one
            raise ValueError(
                f"The result {task.name} holds {Work.of(earlier).describe() or 'a review'}, made "
                f"on another image than {task.item.path.name} is now. Run it afresh to put that "
                "aside."
            )
        if earlier is None or not self.resume:
            return None
        if task.why in (Why.IMAGE, Why.MASKS, Why.SETTINGS) and not self.overwrite:
            if earlier.has_work and not earlier.outdated and earlier.is_whole():
                return earlier
            raise FileExistsError(f"The result {task.name} is kept, but {task.why.value}.")
        stands = task.why is None or (task.why is Why.VERSION and not self.overwrite)
        return earlier if stands else None

    @property
    def _analyser(self) -> Analyser:
        study = self.study
        output = study.folder, study.format, study.overview, self.overwrite
        return Analyser(self.recipe, *output, kept=self.kept, lazy=self.lazy)
