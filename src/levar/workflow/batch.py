"""One recipe over many files."""

import errno
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from levar.base import atomic
from levar.base.errors import explain
from levar.base.progress import Cancelled, Progress, in_turn, reports_progress
from levar.io.write.maps import suffixes
from levar.recipe.settings import Recipe, as_recipe
from levar.workflow.analysis import analyse
from levar.workflow.exporting import export, figures, planned_endings
from levar.workflow.inputs import Input, gather
from levar.workflow.naming import result_names
from levar.workflow.record import Record, fingerprint
from levar.workflow.summary import Row, summary_row, write_summary

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class BatchReport:
    """The summary's rows, (path, message) for each failure, and the inputs that needed no work."""

    rows: list[Row]
    failures: list[tuple[Path, str]]
    summary_path: Path
    skipped: list[Path]


@reports_progress
def run_batch(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    folder: str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    format: str = "geotiff",
    overview: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    lazy: bool | None = None,
    progress: Progress | None = None,
    on_file: Callable[[Row, Exception | None], object] | None = None,
) -> BatchReport:
    """Analyse and export each file, and each scene in each folder, then write a summary.

    A bad file is reported, and the batch goes on. Cancelling, Ctrl-C or a full disk stops it,
    and leaves the finished results whole.

    Parameters
    ----------
    truth, region
        A mask file for all inputs, or a folder of masks named like the inputs.
    format, overview
        As in `export`.
    overwrite
        Replace earlier results. Without this or `resume`, they are a FileExistsError at the start.
    resume
        Skip results that are whole, and were made from the same input with the same recipe.
    lazy
        True reads every scene as a Dask array, so that it runs on the active cluster.
    on_file
        Called after each input with its row, and with the error if it failed.
    """
    folder = Path(folder).expanduser()
    batch = _Batch(folder, as_recipe(recipe), format, overview, overwrite, resume, lazy)
    inputs = gather(paths, truth=truth, region=region)
    names = result_names(inputs, folder)
    batch.prepare(inputs, names)
    rows = [summary_row(item.path, n, "not run") for item, n in zip(inputs, names, strict=True)]
    failures, skipped = [], []
    try:
        for index, (item, name) in enumerate(in_turn(list(zip(inputs, names, strict=True)), 1)):
            failure = None
            try:
                row, ran = batch.run(item, name)
                if not ran:
                    skipped.append(item.path)
            except Exception as error:
                if isinstance(error, Cancelled) or getattr(error, "errno", None) in _DISK_FULL:
                    raise
                failure, row = error, summary_row(item.path, name, "failed", notes=explain(error))
                failures.append((item.path, row["notes"]))
            rows[index] = row
            if on_file:
                on_file(row, failure)
    except BaseException:
        if any(row["status"] == "done" for row in rows):
            with suppress(OSError):
                write_summary(folder, rows, overwrite=overwrite, resume=resume)
        raise
    summary_path = write_summary(folder, rows, overwrite=overwrite, resume=resume)
    return BatchReport(rows, failures, summary_path, skipped)


@dataclass(frozen=True)
class _Batch:
    folder: Path
    recipe: Recipe
    format: str
    overview: bool
    overwrite: bool
    resume: bool
    lazy: bool | None

    def prepare(self, inputs: list[Input], names: list[str]) -> None:
        """Refuse, before any work, what would fail for every file or cost a result."""
        suffixes(self.format)
        if not (self.overwrite or self.resume):
            for item, name in zip(inputs, names, strict=True):
                self._refuse_existing(item, name)
        with atomic.together(self.folder):  # can the folder be written in?
            pass
        if self.resume:
            atomic.recover(self.folder)

    def run(self, item: Input, name: str) -> tuple[Row, bool]:
        """The input's row, and whether it had to be analysed."""
        origin = fingerprint(item.files())
        overwrite = self.overwrite
        if self.resume and (earlier := Record.find(self.folder, name)):
            same_input = earlier.origin == origin
            if same_input and Recipe().replace(**earlier.recipe) == self.recipe:
                wanted = set(self._endings(item)[:-1])  # the record does not list itself
                if wanted <= set(earlier.files) and earlier.is_whole(self.folder, name):
                    return summary_row(item.path, name, "done", **earlier.figures), False
                if not overwrite and (edited := earlier.edited(self.folder, name)):
                    raise FileExistsError(f"{edited[0]} was changed after it was written.")
                overwrite = True
            elif not overwrite:
                how = "with another recipe" if same_input else "from other input, or by hand"
                raise FileExistsError(f"The result {name} in {self.folder} was made {how}.")
        if not overwrite:
            self._refuse_existing(item, name)
        scene, region = item.read(self.recipe, lazy=self.lazy)
        analysis = analyse(scene, self.recipe, mask=region)
        export(
            analysis,
            self.folder,
            name=name,
            format=self.format,
            overview=self.overview,
            overwrite=overwrite,
            origin=origin,
        )
        return summary_row(item.path, name, "done", **figures(analysis)), True

    def _refuse_existing(self, item: Input, name: str) -> None:
        atomic.refuse_existing(self.folder / (name + ending) for ending in self._endings(item))

    def _endings(self, item: Input) -> list[str]:
        return planned_endings(self.format, region=bool(item.region), roc=False, png=self.overview)
