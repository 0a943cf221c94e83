"""report.html: a study on one page. Its pictures are files of their own, beside it."""

import io
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from levar.base import atomic
from levar.io.write.overview import CHIP, chip_strip, outlined
from levar.objects.kinds import colours
from levar.objects.segmentation import Segmentation
from levar.workflow.analysis import Analysis
from levar.workflow.record import CLOSE_UPS, PICTURE, Record
from levar.workflow.studies.methods import methods
from levar.workflow.summary import Row

SIDE = 700
CHIPS = 8

# The columns of the summary that are shown, if filled: heading and format.
_SHOWN = {
    "subject": ("Subject", "{}"),
    "visit": ("Visit", "{}"),
    "verdict": ("Verdict", "{}"),
    "objects": ("Objects", "{:,}"),
    "automatic_objects": ("Automatic count", "{:,}"),
    "reviewed": ("Reviewed", "{}"),
    "quality": ("Quality", "{}"),
    "area_share": ("Flagged share", "{:.3%}"),
    "flagged_mm2": ("Flagged mm²", "{:,.1f}"),
    "region_cm2": ("Region cm²", "{:,.1f}"),
    "objects_per_cm2": ("Objects per cm²", "{:.3g}"),
    "threshold": ("Threshold", "{:.4g}"),
    "auc": ("AUC", "{:.4f}"),
    "false_objects": ("False objects", "{:,}"),
    "object_precision": ("Precision", "{:.0%}"),
    "object_recall": ("Recall", "{:.0%}"),
    "includes": ("Figures include", "{}"),
    "detector_auc": ("AUC, detector alone", "{:.4f}"),
    "detector_object_precision": ("Precision, detector alone", "{:.0%}"),
    "detector_object_recall": ("Recall, detector alone", "{:.0%}"),
}


class Page(NamedTuple):
    """What a report shows."""

    summary: list[Row]
    counts: list[Row]
    records: dict[str, Record]
    skipped: dict[str, str]
    notes: list[str]


def close_ups(found: Segmentation) -> np.ndarray:
    """The rows of the objects that a report shows close up."""
    return found.table[found.kept][:CHIPS]


def picture_writers(analysis: Analysis) -> dict[str, Callable[[Path], None]]:
    """What writes each of a result's pictures for the report, by the ending of its file."""
    scene = analysis.scene
    found = analysis.found
    is_confined = analysis.recipe.region != "all" or analysis.region is not None
    picture = partial(outlined, scene, found, SIDE, with_region=is_confined)
    writers = {PICTURE: lambda path: _save(picture(), path)}
    if len(top := close_ups(found)):
        strip = partial(chip_strip, scene, found, top["label"].tolist())
        writers[CLOSE_UPS] = lambda path: _save(strip(), path)
    return writers


def write_report(path: Path, page: Page, *, private: bool) -> None:
    """Only a `private` report has pictures, and notes, which may name files."""
    from jinja2 import Environment, PackageLoader

    rows = page.summary
    shown = {n: column for n, column in _SHOWN.items() if any(r[n] is not None for r in rows)}
    subjects = defaultdict(list)
    counts = defaultdict(list)
    for number, row in enumerate(rows, 1):
        if record := page.records.get(row["name"]):
            pictures = _pictures(record) if private else {}
            subjects[row["subject"]].append((number, row, pictures))
    for row in page.counts:
        counts[row["name"]].append(row)
    templates = Environment(loader=PackageLoader("levar", "workflow/studies"), autoescape=True)
    text = templates.get_template("report.html").generate(
        title=path.parent.resolve().name if private else "Study",
        private=private,
        page=page,
        headings=[heading for heading, _ in shown.values()],
        rows=[(row, [_cell(row[n], form) for n, (_, form) in shown.items()]) for row in rows],
        done=[row for row in rows if row["name"] in page.records],
        methods=methods(list(page.records.values())),
        subjects=subjects,
        counts=counts,
        colours=colours(row["kind"] for row in page.counts),
        cell=_cell,
        chip=CHIP,
    )
    with atomic.writing(path, overwrite=True) as draft, draft.open("wb") as file:
        file.writelines(part.encode(errors="replace") for part in text)


def _cell(value: Any, form: str = "{:,}") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else form.format(value)


def _pictures(record: Record) -> dict[str, Any]:
    files = {"picture": record.file(PICTURE), "close_ups": record.file(CLOSE_UPS)}
    there = {key: path.name for key, path in files.items() if path.exists()}
    return there | {"labels": record.close_ups}


def _save(pixels: np.ndarray, path: Path) -> None:
    from PIL import Image

    buffer = io.BytesIO()  # given a file, Pillow does not notice that a write was cut short
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, "JPEG", quality=80)
    path.write_bytes(buffer.getvalue())
