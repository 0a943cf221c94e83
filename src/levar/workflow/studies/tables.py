"""A study's tables. They are made from the records and the user's sheet, and never read back."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path

from levar.base import atomic
from levar.base.progress import in_turn
from levar.io.write.tables import write_rows
from levar.recipe.settings import Recipe
from levar.workflow.record import Record, fingerprint, relative, repathed
from levar.workflow.studies.counts import UNSORTED, Objects, count_rows
from levar.workflow.studies.folder import StudyFolder, keep_if_edited
from levar.workflow.studies.follow_up import follow_up
from levar.workflow.studies.migration import is_study, opened
from levar.workflow.studies.report import Page, write_report
from levar.workflow.studies.user_sheet import SHEET, join_sheet
from levar.workflow.studies.visits import comparable, series, settled, understood, visits_in_paths
from levar.workflow.summary import COLUMNS, ONLY_IF_FILLED, POSITION, Row

_LOCK_SECONDS = 30  # how long an export waits for another to finish with the tables
_FIRST_COLUMNS = {"objects": ("name", "label"), "counts": ("subject", "region", "kind", "count")}
_COUNTS_IF_FILLED = {"view", "quality"}
_MIXED_VERSIONS = "Different versions of levar made these counts. Run all again to compare them."

# What says where a file lies, or where an image was taken. Notes may name files.
_PRIVATE = {"file", "notes", *POSITION, "longitude", "latitude", "x", "y", "peak_x", "peak_y"}


def row_of(record: Record, file: Path) -> Row:
    """An image's row of the summary."""
    status = "outdated" if record.outdated else "done"
    row = empty_row(record.name, file) | record.figures
    return row | {"status": status, "reviewed": record.reviewed}


def empty_row(name: str, file: Path, problem: str | None = None) -> Row:
    """That of an image without a result."""
    row = dict.fromkeys(COLUMNS) | {"name": name, "file": str(file), "notes": problem}
    return row | {"status": "failed" if problem else "not run"}


class Tables:
    """The tables of a study as it is now. A sheet that cannot be read is a ValueError."""

    def __init__(self, study: StudyFolder) -> None:
        self.study = study
        self.records, self._damaged = study.records()
        visits = visits_in_paths(study.images, study.inputs)
        sheet = sheet_of(study)
        joined = join_sheet(sheet, study.images, visits) if sheet else (visits, {}, [])
        visits, self.users_cells, remarks = joined
        self.visits = settled(visits)
        self.notes = [note for note in (understood(self.visits), *remarks) if note]
        if len({record.made_by for record in self.records.values()}) > 1:
            self.notes.append(_MIXED_VERSIONS)
        self._series = comparable(self.visits, self.records.keys())
        self._uncompared: dict[str, str] = {}

    def followed_up(self) -> "Tables":
        """The same, once regions are carried and spots compared. That may read the images."""
        for names in in_turn(self._series):
            records = [self.records[name] for name in names]
            self._uncompared |= follow_up(records)
            self.records |= zip(names, records, strict=True)
        self.notes += [f"{name}: {why}" for name, why in self._uncompared.items()]
        return self

    def visit_cells(self, name: str) -> Row:
        return {key: text or None for key, text in vars(self.visits[name]).items()}

    @cached_property
    def summary(self) -> list[Row]:
        """A row for each image, by subject and visit where those are known."""
        ordered = [name for names in series(self.visits) for name in names]
        return [self._summary_row(name) for name in dict.fromkeys([*ordered, *self.study.images])]

    @cached_property
    def counts(self) -> list[Row]:
        """The tidy table. An image's rows add up to its row of the summary."""
        kinds = {kind for objects in self._objects.values() for _, kind in objects.totals()}
        rows: list[Row] = []
        for image in self.summary:
            if objects := self._objects.get(image["name"]):
                earlier = self._objects.get(self._before.get(image["name"], ""))
                rows += count_rows(image, objects, earlier, sorted(kinds) or [UNSORTED])
        return rows

    def write(self) -> None:
        """Write the tables and the report in the study's folder."""
        study = self.study
        skipped = [{"file": file, "reason": why} for file, why in study.skipped.items()]
        try:
            for kind, rows in (self._tables() | {"skipped": skipped, "report": []}).items():
                path = study.table(kind)
                keep_if_edited(path, study.written.get(path.name))
                if kind == "report":
                    write_report(path, self._page(), private=True)
                elif rows or kind in _FIRST_COLUMNS:
                    write_rows(path, rows, () if rows else _FIRST_COLUMNS[kind])
                else:
                    path.unlink(missing_ok=True)
                    continue
                study.written[path.name] = fingerprint([path])
        finally:
            study.save()

    def write_for_sharing(self, folder: Path) -> None:
        """Write them, and the recipe, in a folder of drafts, with nothing private."""
        for kind, rows in self._tables().items():
            if public := [{key: row[key] for key in row if key not in _PRIVATE} for row in rows]:
                write_rows(folder / f"{kind}.csv", public)
        write_report(folder / "report.html", self._page(), private=False)
        settings = repathed(self.study.read_recipe().to_dict(), lambda file: file.name)
        Recipe.from_dict(settings).save(folder / "recipe.toml")

    def _page(self) -> Page:
        return Page(self.summary, self.counts, self.records, self.study.skipped, self.notes)

    def _tables(self) -> dict[str, list[Row]]:
        folder = self.study.folder
        summary = [row | {"file": relative(Path(row["file"]), folder)} for row in self.summary]
        objects = [
            {"name": name} | self.visit_cells(name) | row
            for name, listed in self._objects.items()
            for row in listed.rows()
        ]
        planes = [
            {"name": n} | row for n, each in self.records.items() for row in each.planes or ()
        ]
        return {
            "summary": self._joined(_without_empty(summary, ONLY_IF_FILLED)),
            "counts": self._joined(_without_empty(self.counts, _COUNTS_IF_FILLED)),
            "objects": _without_empty(objects, ONLY_IF_FILLED),
            "planes": planes,
        }

    def _summary_row(self, name: str) -> Row:
        file = self.study.images[name]
        problem = self._damaged.get(name) or self.study.problems.get(name)
        if (record := self.records.get(name)) is None:
            return empty_row(name, file, problem) | self.visit_cells(name)
        row = row_of(record, file) | ({"status": "outdated", "notes": problem} if problem else {})
        row["notes"] = f"{row['notes']} {self._uncompared.get(name, '')}".strip()
        return row | self.visit_cells(name)

    @cached_property
    def _before(self) -> dict[str, str]:
        return {later: first for names in self._series for first, later in pairwise(names)}

    @cached_property
    def _objects(self) -> dict[str, Objects]:
        before = {later: self.records[first] for later, first in self._before.items()}
        after = {first: self.records[later] for later, first in self._before.items()}
        return {
            name: Objects.of(record, before.get(name), after.get(name))
            for name in (row["name"] for row in self.summary)
            if (record := self.records.get(name)) and record.objects is not None
        }

    def _joined(self, rows: list[Row]) -> list[Row]:
        """With the user's columns. One that is called like one of ours gets "your_" before it."""
        ours = {*COLUMNS, *(self.counts[0] if self.counts else ())}
        for row in rows:
            for heading, cell in self.users_cells.get(row["name"], {}).items():
                row[f"your_{heading}" if heading in ours else heading] = cell
        return rows


def _without_empty(rows: list[Row], optional: set[str]) -> list[Row]:
    """Without those of the `optional` columns for which the study has no use."""
    empty = {key for key in optional if all(row.get(key) is None for row in rows)}
    return [{key: value for key, value in row.items() if key not in empty} for row in rows]


def sheet_of(study: StudyFolder) -> Path | None:
    """The user's sheet: the one that they named, or else that beside the results or the images."""
    beside = [folder / SHEET for folder in (study.folder, *study.inputs)]
    return next(
        (path for path in (study.places.get("sheet"), *beside) if path and path.is_file()), None
    )


def start_sheet(study: StudyFolder) -> Path:
    """The user's sheet. If they have none, one is written with a row for each image."""
    if (path := sheet_of(study)) is None:
        path = (study.folder if study.recipe else study.inputs[0]) / SHEET
        files = (f"{file.parent.name}/{file.name}" for file in study.images.values())
        write_rows(path, [{"file": file} for file in files], ("file", "subject", "visit", "group"))
    return path


@contextmanager
def changing(folder: Path) -> Iterator[StudyFolder | None]:
    """The study in `folder`, if it is one. Its tables follow what the block does to its records."""
    if not is_study(folder):
        yield None
        return
    with atomic.locked(folder, _LOCK_SECONDS):
        study = opened(folder)
        yield study
        if study is not None:
            study.save()
            Tables(study).followed_up().write()


def share(results: str | PathLike[str], folder: str | PathLike[str]) -> list[Path]:
    """Write a study's tables and report to a new folder, with no picture, path or position.

    The columns of the user's sheet go with them. Returns the files.
    """
    results = Path(results).expanduser()
    folder = Path(folder).expanduser()
    if folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Choose a new folder for sharing.")
    with changing(results) as study:
        if study is None:
            raise ValueError(f"{results} holds no study. Give the folder that has summary.csv.")
        with atomic.together(folder) as drafts:
            Tables(study).followed_up().write_for_sharing(drafts)
    return sorted(folder.glob("*.*"))
