"""The figures of a result, and the tables that sum a batch up."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.io.write.tables import as_cell, read_cells, write_cells
from levar.recipe.kinds import plain
from levar.workflow.analysis import Analysis
from levar.workflow.record import RECORD, Record, data_file
from levar.workflow.reopening import reopen
from levar.workflow.report import MARK, write_report

Row = dict[str, Any]

_COUNTS = ("objects", "automatic_objects", "reviewed", "decisions")
_AREAS = ("flagged_pixels", "valid_pixels", "area_share", "unscored_share")
_SCALED = ("pixel_size_mm", "flagged_mm2", "region_cm2", "objects_per_cm2")
_MATCHED = ("true_objects", "false_objects", "object_precision", "object_recall")
_JUDGED = ("auc", "average_precision", *_MATCHED)
_OWN = ("includes", *(f"detector_{name}" for name in ("objects", *_JUDGED)))
COLUMNS = (
    *("name", "status"),  # "done", "failed" or "not run"
    *(*_COUNTS, *_AREAS, *_SCALED, "threshold", *_JUDGED, *_OWN),
    *("file", "notes"),
)
_ONLY_IF_FILLED = {*_SCALED, *_MATCHED, *_OWN}

_FIRST_COLUMNS = {
    "objects": ("name", "label"),
    "planes": ("name", "plane"),
    "skipped": ("file", "reason"),
}
_OF_A_BATCH = re.compile(r"(summary|objects|planes|skipped)(-\d+)?\.csv|report(-\d+)?\.html")
_LOCK_SECONDS = 30  # how long an export waits for another to finish with the summary


def figures(analysis: Analysis, reviewed: bool) -> Row:
    """The numbers that sum an analysis up. `reviewed` holds anyway if it has a review."""
    found, region = analysis.found, analysis.region
    asked = math.prod(found.score.shape)
    if region is not None:
        asked = int(np.count_nonzero(region)) * (asked // region.size)
    notes = ["The score is another program's."] if analysis.foreign else []
    notes += [*analysis.notes, *(analysis.agreement.caveats if analysis.agreement else ())]
    row = {
        "objects": found.count,
        "automatic_objects": analysis.automatic().found.count,
        "reviewed": reviewed or bool(analysis.review),
        "decisions": analysis.review.decisions if analysis.review else 0,
        **_areas(found.count, found.flagged_pixels, int(found.valid_pixels), analysis.pixel_size),
        "unscored_share": max(1 - int(found.valid_pixels) / max(asked, 1), 0),
        "threshold": float(found.threshold),
        **_judged(analysis),
        "notes": " ".join(notes),
    }
    if helps := includes(analysis):
        own = analysis.untaught()
        alone = {"objects": own.found.count, **_judged(own)}
        row |= {"includes": helps} | {f"detector_{name}": value for name, value in alone.items()}
    return row


def plane_figures(analysis: Analysis) -> list[Row] | None:
    """The counts and the areas of each plane of a stack."""
    found = analysis.found
    if found.score.ndim == 2:
        return None
    valid = np.ravel(np.asarray((~np.isnan(found.score)).sum(axis=(-2, -1)))).tolist()
    kept, before = found.table[found.kept], analysis.automatic().found.table
    objects = np.bincount(kept["plane"], minlength=len(valid)).tolist()
    automatic = np.bincount(before["plane"], minlength=len(valid)).tolist()
    flagged = np.bincount(kept["plane"], kept["area"], len(valid)).astype(int).tolist()
    return [
        {"plane": k, "objects": objects[k], "automatic_objects": automatic[k]}
        | _areas(objects[k], flagged[k], valid[k], analysis.pixel_size)
        for k in range(len(valid))
    ]


def includes(analysis: Analysis) -> str:
    """What else than the detector had a part in the objects."""
    helps = ["decisions"] * bool(analysis.review) + ["teaching"] * bool(analysis.recipe.taught)
    return " and ".join(helps)


def summary_row(path: Path | str, name: str, status: str, **figures: Any) -> Row:
    return dict.fromkeys(COLUMNS) | {"name": name, "status": status, "file": str(path)} | figures


def is_summary(path: Path) -> bool:
    """Whether its name is that of a batch's table or report."""
    return bool(_OF_A_BATCH.fullmatch(path.name))


@dataclass(frozen=True)
class Summary:
    """summary.csv with the files that go with it; or summary-2.csv, objects-2.csv and so on."""

    path: Path

    @classmethod
    def choose(cls, folder: Path, rows: list[Row], *, overwrite: bool, resume: bool) -> "Summary":
        """The first that is free, or that the summary of a batch with these `rows` may replace."""
        names = ("summary.csv" if number == 1 else f"summary-{number}.csv" for number in count(1))
        summaries = (cls(folder / name) for name in names)
        return next(each for each in summaries if each._gives_way(rows, overwrite, resume))

    @classmethod
    def all(cls, folder: Path) -> list["Summary"]:
        return [cls(path) for path in sorted(folder.glob("summary*.csv")) if is_summary(path)]

    @property
    def report(self) -> Path:
        return self._beside("report")

    def cells(self) -> list[dict[str, str]]:
        return read_cells(self.path, "name", "status", "objects", "file") or []

    def rows(self) -> list[Row]:
        """Its rows, with the figures that each result has now."""
        records, rows = Record.all(self.path.parent), []
        # By the file too, since a spreadsheet saves the name 007 as 7.
        name_in = {as_cell(record.source): name for name, record in records.items()}
        name_in |= {as_cell(name): name for name in records}
        for cells in self.cells():
            name = name_in.get(cells["name"]) or name_in.get(cells["file"]) or cells["name"]
            row = summary_row(cells["file"], name, cells["status"], notes=cells.get("notes"))
            if row["status"] == "done":
                row |= records[name].figures if name in records else {"status": "not run"}
            rows.append(row)
        return rows

    def write(self, rows: list[Row], skipped: list[Row] | None = None) -> None:
        """Write it all. Without `skipped`, that list stays as it is."""
        folder = self.path.parent
        done = (row["name"] for row in rows if row["status"] == "done")
        records = {name: record for name in done if (record := Record.find(folder, name))}
        for row in rows:
            if row["name"] in records and row["automatic_objects"] is None:  # of format 1
                with suppress(ValueError, OSError):
                    saved = reopen(folder / (row["name"] + RECORD))
                    saved.review.clear()
                    row["automatic_objects"] = saved.segment().count
        self._write_summary(rows)
        if not records and self.report.exists():  # all failed, so the earlier results still stand
            return
        if skipped is None:
            skipped = read_cells(self._beside("skipped"), "file", "reason") or []
        self._write_tables(records, skipped)
        if self._is_ours("report"):
            write_report(self.report, rows, records, skipped)

    def update_others(self, rows: list[Row]) -> None:
        """Bring up to date the folder's other summaries that share an input with `rows`."""
        files = {as_cell(row["file"]) for row in rows}
        for other in Summary.all(self.path.parent):
            if other != self and any(cells["file"] in files for cells in other.cells()):
                other.write(other.rows())

    def _gives_way(self, rows: list[Row], overwrite: bool, resume: bool) -> bool:
        if not all(map(self._is_ours, [*_FIRST_COLUMNS, "report"])):
            return False
        if not self.path.exists():
            return True
        if not (earlier := self.cells()):  # a spreadsheet may have saved ours in another form
            return overwrite and not re.match(rb"\W*name\W+status", _head(self.path))
        files, names = ({as_cell(row[column]) for row in rows} for column in ("file", "name"))
        others = [cells for cells in earlier if cells["file"] not in files]
        if overwrite:
            return not any(_has_work(cells) and not _is_gone(cells) for cells in others)
        return resume and all(_is_gone(cells) and cells["name"] in names for cells in others)

    def _write_summary(self, rows: list[Row]) -> None:
        """Columns that a person added stay: by the input's path, or if that has moved, by name."""
        earlier = self.cells()
        by_file = {cells["file"]: _added(cells) for cells in earlier}
        by_name = {cells["name"]: _added(cells) for cells in earlier}
        filled = {name for row in rows for name, value in row.items() if value is not None}
        shown = [name for name in COLUMNS if name in filled or name not in _ONLY_IF_FILLED]
        table = [_cells({name: row[name] for name in shown}) for row in rows]
        for cells in table:
            cells |= by_file.get(cells["file"]) or by_name.get(cells["name"], {})
        _write(self.path, table)

    def _write_tables(self, records: dict[str, Record], skipped: list[Row]) -> None:
        objects = [
            {"name": as_cell(name), **cells}
            for name in records
            for cells in read_cells(self.path.with_name(f"{name}_objects.csv"), "label") or ()
        ]
        planes = [{"name": n, **plane} for n, r in records.items() for plane in r.planes or ()]
        tables = {
            "objects": objects,
            "planes": [*map(_cells, planes)],
            "skipped": [*map(_cells, skipped)],
        }
        for kind in filter(self._is_ours, tables):
            if tables[kind] or kind == "objects":
                _write(self._beside(kind), tables[kind], *_FIRST_COLUMNS[kind])
            else:
                self._beside(kind).unlink(missing_ok=True)

    def _beside(self, kind: str) -> Path:
        path = self.path.with_name(self.path.name.replace("summary", kind))
        return path.with_suffix(".html") if kind == "report" else path

    def _is_ours(self, kind: str) -> bool:
        """Whether that file is missing, or starts as we write it. Else it is the user's."""
        start = MARK if kind == "report" else ",".join(_FIRST_COLUMNS[kind])
        return not self._beside(kind).exists() or start.encode() in _head(self._beside(kind))


def name_of(folder: Path, source: Path | None) -> str | None:
    """The name that a batch in `folder` gave to the result of `source`."""
    for summary in Summary.all(folder) if source else ():
        if any(_is(cells["file"], source) for cells in summary.cells()):
            return next(row["name"] for row in summary.rows() if _is(row["file"], source))
    return None


@contextmanager
def following(folder: Path, name: str, source: Path | None) -> Iterator[list[Summary]]:
    """Bring each summary that lists it up to date with the result that the block writes."""

    def lists(row: Row) -> bool:
        return row["name"] in (name, as_cell(name)) or _is(row["file"], source)

    summaries = [each for each in Summary.all(folder) if any(map(lists, each.cells()))]
    with atomic.locked(folder, _LOCK_SECONDS) if summaries else nullcontext():
        yield summaries
        for summary in summaries:
            record, rows = Record.load(folder / (name + RECORD)), summary.rows()
            for row in filter(lists, rows):
                # A result under another name takes over only if it is the reviewed one.
                if row["name"] == name or record.reviewed or row["status"] != "done":
                    file = row["file"] if _is(row["file"], source) else source or row["file"]
                    row |= summary_row(file, name, "done", **record.figures)
            summary.write(rows)


def _is(file: str, source: Path | None) -> bool:
    """Whether both name one image."""
    alike = source and Path(file).name.split(".")[0] == Path(source).name.split(".")[0]
    return bool(source and alike and data_file(file) == data_file(source))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(200)


def _added(cells: Row) -> Row:
    return {name: cell for name, cell in cells.items() if name not in COLUMNS}


def _has_work(cells: Row) -> bool:
    """Whether a person has had a part in this row."""
    return cells.get("reviewed", "").lower() == "true" or any(_added(cells).values())


def _is_gone(cells: Row) -> bool:
    return not os.path.lexists(cells["file"])


def _areas(objects: int, flagged: int, valid: int, pixel_size: float | None) -> Row:
    row: Row = {"flagged_pixels": flagged, "valid_pixels": valid}
    row["area_share"] = flagged / valid if valid else None
    if pixel_size:
        cm2 = valid * pixel_size**2 / 100
        scaled = pixel_size, flagged * pixel_size**2, cm2, objects / cm2 if cm2 else None
        row |= zip(_SCALED, scaled, strict=True)
    return row


def _judged(analysis: Analysis) -> Row:
    """The figures that the truth gives. One with nothing to count is left out."""
    row = {}
    for name in _JUDGED:
        owner = analysis.agreement if name in _MATCHED else analysis.curve
        if owner is not None and not math.isnan(value := getattr(owner, name)):
            row[name] = plain(value)
    return row


def _cells(row: Row) -> Row:
    return {name: as_cell(value) for name, value in row.items()}


def _write(path: Path, rows: list[Row], *first: str) -> None:
    headings = dict.fromkeys([*first, *(name for row in rows for name in row)])
    write_cells(path, [headings, *(map(row.get, headings) for row in rows)], overwrite=True)
