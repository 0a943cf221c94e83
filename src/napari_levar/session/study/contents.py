"""What a study's folder holds: its images, or the results of an earlier sitting."""

from pathlib import Path
from typing import NamedTuple

from levar import Recipe
from levar.base.points import is_points
from levar.io.read.registry import scene_name
from levar.workflow.inputs import gather
from levar.workflow.kept import Kept, Work
from levar.workflow.record import Record
from levar.workflow.summary import Row, Summary, summary_row


class Contents(NamedTuple):
    summary: Summary | None  # None until the folder has been run
    rows: list[Row]
    marks: dict[str, int]  # how many are kept for each file
    lagging: list[int]  # rows whose result lacks work that is kept, as it may after a crash


def contents_of(folder: Path, recipe: Recipe) -> Contents:
    summary = max(Summary.all(folder), key=lambda each: each.path.stat().st_mtime, default=None)
    if not (rows := summary.rows() if summary else []):
        paths = [item.path for item in gather(folder, recipe=recipe)]
        summary = None
        rows = [summary_row(path, scene_name(path), "not run") for path in paths]
    latest = {str(each.source): each for each in reversed(Kept.all())}
    found = Contents(summary, rows, {}, [])
    for index, row in enumerate(rows):
        if (kept := latest.get(row["file"])) is None:
            continue
        if (marks := kept.marks) is not None and is_points(marks):
            found.marks[row["file"]] = len(marks)
        record = Record.find(folder, row["name"]) if summary else None
        if record and Work.in_result(folder, row["name"], record).lacks(kept, tuple(record.shape)):
            found.lagging.append(index)
    return found
