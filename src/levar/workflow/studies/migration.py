"""Opening a folder of results, which makes a study of one that an earlier release wrote."""

import base64
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from levar.base import atomic
from levar.io.write.maps import FORMATS
from levar.io.write.tables import write_rows
from levar.objects.table import as_lists, columns_of
from levar.workflow.record import (
    PICTURE,
    Record,
    data_file,
    fingerprint,
    holds_records,
    readable_records,
)
from levar.workflow.reopening import reopen
from levar.workflow.studies.folder import STUDY_FILE, StudyFolder, spare_name
from levar.workflow.studies.user_sheet import SHEET, called, read_sheet, ways_to_name
from levar.workflow.summary import COLUMNS

_OUR_REPORT = b'<meta name="generator" content="levar">'
# A column that is ours today, such as "subject", was the user's then.
_OURS = set(COLUMNS) - {"subject", "visit", "view", "verdict", "quality"}


def is_study(folder: Path) -> bool:
    """Whether a batch of this or an earlier release wrote there."""
    has_tables = any(folder.glob("summary*.csv")) and holds_records(folder)
    return (folder / STUDY_FILE).exists() or has_tables


def opened(folder: Path) -> StudyFolder | None:
    """The study in `folder`, which the caller has locked. None if that holds no results."""
    atomic.recover(folder)
    if (folder / STUDY_FILE).exists():
        return StudyFolder.load(folder)
    records = [_upgraded(record) for record in readable_records(folder)]
    if not records:
        return None
    batched = [record for record in records if record.batch_recipe or record.origin]
    study = StudyFolder(folder) if batched else StudyFolder.new(folder)
    # Of two results of one image, the one with a person's work counts, and then the later one.
    by_work = sorted(records, key=lambda record: record.has_work)
    chosen = {data_file(each.source): (each.name, each.source) for each in by_work if each.source}
    study.images = dict(sorted(chosen.values()))
    study.inputs = sorted({path.parent for path in study.images.values()})
    latest = (batched or records)[-1]
    study.recipe = latest.read_batch_recipe().to_dict()
    study.format = next(f for f, (end, *_) in FORMATS.items() if f"_score{end}" in latest.files)
    if batched:
        report = study.table("report")
        if report.exists() and _OUR_REPORT in report.read_bytes():
            study.written[report.name] = fingerprint([report])
        _move_added_columns(study)
    study.save()
    return study


def _upgraded(record: Record) -> Record:
    """The record in today's format, with its objects, and without its hidden picture."""
    path = record.path
    if record.objects is not None:
        return record
    preview = json.loads(path.read_bytes()).get("preview")
    if preview and record.batch_recipe and any(path.parent.glob("report*.html")):
        record.file(PICTURE).write_bytes(base64.b64decode(preview["picture"]))
        record.files[PICTURE] = fingerprint([record.file(PICTURE)])
    with suppress(ValueError, OSError):  # without its score, the result is made again
        saved = reopen(path)
        found = saved.segment()
        finished = found.checksum if record.reviewed else None
        objects = as_lists(columns_of(found.table))
        record = replace(record, objects=objects, checksum=found.checksum, finished=finished)
        if record.figures["automatic_objects"] is None:
            saved.review.clear()
            record.figures["automatic_objects"] = saved.segment().count
    record.save()
    return record


def _move_added_columns(study: StudyFolder) -> None:
    """Columns that the user added to a summary, and notes that they typed, start their sheet."""
    records, _ = study.records()
    known = ways_to_name(study.images)
    rows: dict[str, dict[str, str]] = {}
    for summary in sorted(study.folder.glob("summary*.csv")):
        for cells in _summary_rows(summary):
            # By the file, since a spreadsheet saves the name 1.10 as 1.1.
            name = next(iter(called(cells["file"], known)), None)
            added = {heading: cell for heading, cell in cells.items() if heading not in _OURS}
            if name in records and cells["status"] == "done":
                typed = cells.get("notes", "").replace(records[name].figures["notes"], "").strip()
                added |= {"notes": typed} if typed else {}
            if any(added.values()):
                key = Path(cells["file"].replace("\\", "/"))
                rows.setdefault(f"{key.parent.name}/{key.name}", {}).update(added)
    if rows:
        path = study.folder / SHEET
        study.places["sheet"] = spare_name(path, "added") if path.exists() else path
        write_rows(study.places["sheet"], [{"file": file} | row for file, row in rows.items()])


def _summary_rows(path: Path) -> list[dict[str, str]]:
    """Empty, unless it is one of our summaries, perhaps as a spreadsheet saved it."""
    with suppress(ValueError):
        headings, rows = read_sheet(path)
        return list(rows.values()) if {"status", "file"} <= set(headings) else []
    return []
