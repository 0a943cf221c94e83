"""The table that sums a batch up, one row an input."""

import csv
from itertools import count
from pathlib import Path
from typing import Any

from levar.io.write.tables import write_csv

Row = dict[str, Any]

COLUMNS = (
    "name",
    "status",  # "done", "failed" or "not run"
    "objects",
    "flagged_pixels",
    "valid_pixels",
    "area_share",
    "threshold",
    "auc",
    "average_precision",
    "file",
    "notes",
)


def summary_row(path: Path, name: str, status: str, **figures: Any) -> Row:
    return dict.fromkeys(COLUMNS) | {"name": name, "status": status, "file": str(path)} | figures


def write_summary(folder: Path, rows: list[Row], *, overwrite: bool, resume: bool) -> Path:
    """Write summary.csv, or summary-2.csv and so on where that holds another batch."""
    files = {row["file"] for row in rows}
    for number in count(1):
        path = folder / ("summary.csv" if number == 1 else f"summary-{number}.csv")
        replace = overwrite or (resume and _lists_only(path, files))
        if replace or not path.exists():
            break
    write_csv(path, {column: [row[column] for row in rows] for column in COLUMNS}, replace)
    return path


def _lists_only(path: Path, files: set[str]) -> bool:
    """Whether this is an earlier summary with no row that the new one lacks."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file)
            return table.fieldnames == list(COLUMNS) and all(row["file"] in files for row in table)
    except (OSError, ValueError, csv.Error):
        return False
