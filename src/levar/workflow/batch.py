"""One recipe over many files."""

import errno
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path

from levar.base import atomic
from levar.base.errors import explain
from levar.base.progress import Cancelled, Progress, in_turn, reports_progress, stage
from levar.io.read.registry import scene_name
from levar.io.write.maps import suffixes
from levar.recipe.settings import Recipe, as_recipe
from levar.workflow.analysis import Analysis
from levar.workflow.exporting import map_endings, safe_name, write_result
from levar.workflow.inputs import Input, Paths, gather
from levar.workflow.kept import Kept, Work
from levar.workflow.record import RECORD, Record, fingerprint, result_name
from levar.workflow.summary import Row, Summary, is_summary, summary_row

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True, repr=False)
class BatchReport:
    """The summary's rows, and (path, message) for each failure.

    `skipped` lists the inputs that needed no work, and `ignored` (path, reason) for each entry of
    a folder that was no input.
    """

    rows: list[Row]
    failures: list[tuple[Path, str]]
    summary_path: Path
    skipped: list[Path]
    ignored: list[tuple[Path, str]] = field(default_factory=list)

    @property
    def report_path(self) -> Path:
        return Summary(self.summary_path).report

    def __repr__(self) -> str:
        done = [row for row in self.rows if row["status"] == "done"]
        text = f"{len(done):,} of {len(self.rows):,} done"
        text += f" ({len(self.skipped):,} skipped as finished earlier)" * bool(self.skipped)
        text += f", with {sum(row['objects'] for row in done):,} object(s)"
        if reviewed := [row["decisions"] for row in done if row["reviewed"]]:
            text += f"; {len(reviewed):,} reviewed, with {sum(reviewed):,} decision(s)"
        text += f"; {len(self.failures):,} failed" * bool(self.failures)
        return f"{text}. The summary is {self.summary_path}."


@reports_progress
def run_batch(
    paths: Paths,
    folder: str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    format: str = "geotiff",
    overview: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    kept: bool = False,
    lazy: bool | None = None,
    progress: Progress | None = None,
    on_file: Callable[[Row, Exception | None], object] | None = None,
) -> BatchReport:
    """Analyse and export each file, and each scene in each folder, then write a summary.

    A bad file is reported, and the batch goes on. Cancelling, Ctrl-C or a full disk stops it,
    and leaves the finished results whole. A result that is made again keeps its review, and the
    region and the marks that a person gave it.

    Parameters
    ----------
    truth, region
        A mask file for all inputs, or a folder of masks named like the inputs.
    format, overview
        As in `export`.
    overwrite
        Replace earlier results. Without this or `resume`, they are a FileExistsError at the start.
    resume
        Skip results that are whole, and were reviewed or made with the same recipe.
    kept
        Also use the decisions, marks and regions that the window has kept for these images.
    lazy
        True reads every scene as a Dask array, so that it runs on the active cluster.
    on_file
        Called after each input with its row, and with the error if it failed.
    """
    folder, recipe = Path(folder).expanduser(), as_recipe(recipe)
    suffixes(format)
    batch = _Batch(folder, recipe, format, overview, overwrite, resume, kept, lazy)
    inputs = gather(paths, recipe=recipe, truth=truth, region=region)
    ignored = [(p, why) for p, why in inputs.skipped.items() if not _is_ours(p, folder)]
    with atomic.locked(folder):
        atomic.recover(folder)
        named = list(zip(inputs, result_names(inputs, folder), strict=True))
        if not (overwrite or resume):
            batch.refuse_existing(named)
        rows = [summary_row(item.path, name, "not run") for item, name in named]
        summary = Summary.choose(folder, rows, overwrite=overwrite, resume=resume)
        listed = [{"file": str(path), "reason": reason} for path, reason in ignored]
        failures, skipped = [], []
        try:
            for index, (item, name) in enumerate(in_turn(named, 1)):
                failure = None
                try:
                    record, ran = batch.run(item, name)
                    row = summary_row(item.path, name, "done", **record.figures)
                    skipped += [] if ran else [item.path]
                except Exception as error:
                    if isinstance(error, Cancelled) or getattr(error, "errno", None) in _DISK_FULL:
                        raise
                    failure = error
                    row = summary_row(item.path, name, "failed", notes=explain(error))
                    failures.append((item.path, row["notes"]))
                rows[index] = row
                if on_file:
                    on_file(row, failure)
        except BaseException:
            if any(row["status"] == "done" for row in rows):
                with suppress(OSError):
                    summary.write([_as_it_stands(row, folder) for row in rows], listed)
            raise
        summary.update_others(rows)
        summary.write(rows, listed)
    return BatchReport(rows, failures, summary.path, skipped, ignored)


def last_recipe(folder: Path) -> Recipe | None:
    """That of the latest result in `folder`, as its batch was given it."""
    records = reversed(_by_date(folder))
    return next((each.read_batch_recipe() for _, each in records if each.batch_recipe), None)


def _by_date(folder: Path) -> list[tuple[str, Record]]:
    named = Record.all(folder).items()
    return sorted(named, key=lambda each: (folder / (each[0] + RECORD)).stat().st_mtime)


def _is_ours(path: Path, folder: Path) -> bool:
    return is_summary(path) or path.resolve() == folder.resolve()


def _as_it_stands(row: Row, folder: Path) -> Row:
    """A stopped batch still lists the corrected count of an image that it did not reach."""
    record = Record.find(folder, row["name"]) if row["status"] == "not run" else None
    return row | {"status": "done"} | record.figures if record and record.reviewed else row


@dataclass(frozen=True)
class _Plan:
    """How one input is to be run: with its own `recipe`, which may be the `common` one, tuned."""

    recipe: Recipe
    common: Recipe
    work: Work
    overwrite: bool
    reviewed: bool = False


@dataclass(frozen=True)
class _Batch:
    folder: Path
    recipe: Recipe
    format: str
    overview: bool
    overwrite: bool
    resume: bool
    kept: bool
    lazy: bool | None

    def run(self, item: Input, name: str) -> tuple[Record, bool]:
        """The input's record, and whether it had to be analysed."""
        origin, earlier = fingerprint(item.files()), Record.to_replace(self.folder, name)
        if earlier is None:
            plan = _Plan(self.recipe, self.recipe, Work(), self.overwrite)
        elif (renewal := self._renewal(item, name, earlier, origin)) is None:
            return earlier, False
        else:
            plan = renewal
        if not plan.overwrite:
            self.refuse_existing([(item, name)])
        with stage(0.8):
            analysis, work = self._analyse(item, plan)
        if fingerprint(item.files()) != origin:
            raise ValueError(f"{item.path.name} changed while it was analysed. Run it again.")
        write_result(
            analysis,
            self.folder,
            name,
            format=self.format,
            overview=self.overview,
            overwrite=plan.overwrite,
            reviewed=plan.reviewed,
            origin=origin,
            batch_recipe=plan.common.to_dict(),
            by_hand=work.region is not None or work.marks is not None,
        )
        return Record.load(self.folder / (name + RECORD)), True

    def refuse_existing(self, named: list[tuple[Input, str]]) -> None:
        try:
            for item, name in named:
                endings = [*self._endings(item), "_recipe.toml", RECORD]
                atomic.refuse_existing(self.folder / (name + ending) for ending in endings)
        except FileExistsError as error:
            records = filter(None, (Record.find(self.folder, name) for _, name in named))
            if not (decisions := sum(record.figures["decisions"] for record in records)):
                raise
            kept = f"The results hold {decisions:,} decision(s), which a new run keeps."
            raise FileExistsError(f"{error} {kept}") from None

    def _renewal(self, item: Input, name: str, earlier: Record, origin: str) -> _Plan | None:
        """How to make an earlier result again. None if it stands as it is."""
        prints = map(fingerprint, [item.own_files(), item.files()])
        variables = {earlier.recipe.get("variable"), self.recipe.variable} - {None}
        same_image = len(variables) < 2 and earlier.is_of(item.path, prints)
        if earlier.review and not same_image:
            raise ValueError(
                f"The result {name} has {earlier.figures['decisions']:,} decision(s), which "
                f"were made on another image than {item.path.name} is now. Move its files "
                f"out of {self.folder} to analyse the image afresh."
            )
        work = Work.in_result(self.folder, name, earlier) if same_image else Work()
        same_input = earlier.origin == origin or (same_image and earlier.origin is None)
        same_recipe = self.recipe in (earlier.read_batch_recipe(), earlier.read_recipe())
        # A reviewed result keeps what the person tuned, unless another recipe is to replace it.
        reviewed = same_image and earlier.reviewed and (same_recipe or not self.overwrite)
        resumed = self.resume and (reviewed or (same_input and same_recipe))
        stands = resumed and (same_input or not self.overwrite)
        if stands and self._is_finished(item, name, earlier, work):
            return None
        if self.resume and not self.overwrite:
            if not resumed:
                how = "with another recipe" if same_input else "from other input, or by hand"
                raise FileExistsError(f"The result {name} in {self.folder} was made {how}.")
            if edited := earlier.edited(self.folder, name):
                raise FileExistsError(f"{edited[0]} was changed after it was written.")
        recipe = earlier.read_recipe() if reviewed else self.recipe
        common = earlier.read_batch_recipe() if reviewed and not same_recipe else self.recipe
        return _Plan(recipe, common, work, self.overwrite or resumed, reviewed)

    def _analyse(self, item: Input, plan: _Plan) -> tuple[Analysis, Work]:
        """The analysis, and the person's work that went into it."""
        scene, work = plan.work.read(item, plan.recipe, kept=self.kept, lazy=self.lazy)
        recipe = work.fitted(plan.recipe)
        if plan.work.review and not plan.reviewed:
            scene.notes += ("Its decisions were made under other settings.",)
        analysis = Analysis.run(scene, recipe).replace(review=work.review)
        if recipe.taught != plan.common.taught:  # the review taught it
            unaided = recipe.replace(taught=plan.common.taught)
            analysis.unaided = Analysis.run(scene, unaided).detection
        return analysis.work_out("found", "curve"), work

    def _is_finished(self, item: Input, name: str, earlier: Record, work: Work) -> bool:
        shape = tuple(earlier.shape)
        if self.kept and work.lacks(Kept.of(item.path, shape, self.recipe.variable), shape):
            return False
        wanted = set() if earlier.origin is None and earlier.reviewed else set(self._endings(item))
        return wanted <= set(earlier.files) and earlier.is_whole(self.folder, name)

    def _endings(self, item: Input) -> list[str]:
        maps = map_endings(self.format, "score", "mask", *["region"] * bool(item.region))
        return [*maps, "_objects.csv", *["_overview.png"] * self.overview]


def result_names(inputs: list[Input], folder: Path) -> list[str]:
    """The file's stem; where two share it, or another input's result has it, a longer name.

    An input keeps the name that it got in an earlier batch. No name leads to a file that is read.
    """
    # Of two results of one input, the reviewed one counts, and then the later one.
    records = sorted(_by_date(folder), key=lambda named: named[1].reviewed)
    place = folder.resolve()
    read = {
        (result_name(file) or "").casefold()
        for item in inputs
        for file in map(Path.resolve, item.files())
        if file.parent == place
    }
    # The result of an input that has since moved leaves its name open, to be resumed or replaced.
    owners = {
        name: Path(record.source).resolve()
        for name, record in records
        if record.source and Path(record.source).exists()
    }
    earlier = {source: name for name, source in owners.items() if name.casefold() not in read}
    taken = read | {name.casefold() for name in owners}
    stems = Counter(scene_name(item.path).casefold() for item in inputs)
    neighbours = Counter((item.path.parent, scene_name(item.path).casefold()) for item in inputs)

    def choose(item: Input) -> str:
        for file in map(Path.resolve, item.own_files()):
            if file in earlier:
                return earlier[file]
        path = item.path
        stem = scene_name(path).casefold()
        options = _candidates(path, stems[stem] == 1, neighbours[path.parent, stem] == 1)
        name = next(name for name in options if name.casefold() not in taken)
        taken.add(name.casefold())
        return name

    return [choose(item) for item in inputs]


def _candidates(path: Path, alone_in_batch: bool, alone_in_folder: bool) -> Iterator[str]:
    if alone_in_batch:
        yield safe_name(scene_name(path))
    longer = path.name.replace(".", "_")
    if alone_in_folder:
        longer = f"{path.resolve().parent.name}_{scene_name(path)}"
    yield safe_name(longer)
    yield from (f"{safe_name(longer)}-{number}" for number in count(2))
