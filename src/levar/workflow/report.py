"""report.html: a batch on one page that needs no other file."""

import base64
import io
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.io.write.overview import CHIP, chips, outlined, shown_plane
from levar.recipe.settings import DETECTORS, SETTINGS, THRESHOLDS
from levar.workflow.analysis import Analysis
from levar.workflow.record import Record

SIDE = 700
CHIPS = 8
PICTURE_BYTES = 32_000  # so that a page of 1,000 images stays near 50 MB

MARK = '<meta name="generator" content="levar">'

# The columns of the summary that are shown, if filled: heading and format.
_SHOWN = {
    "objects": ("Objects", "{:,}"),
    "automatic_objects": ("Automatic count", "{:,}"),
    "reviewed": ("Reviewed", ""),
    "area_share": ("Flagged share", "{:.3%}"),
    "flagged_mm2": ("Flagged mm²", "{:,.1f}"),
    "region_cm2": ("Region cm²", "{:,.1f}"),
    "objects_per_cm2": ("Objects per cm²", "{:.3g}"),
    "unscored_share": ("Unscored share", "{:.1%}"),
    "auc": ("AUC", "{:.4f}"),
    "false_objects": ("False objects", "{:,}"),
    "object_precision": ("Precision", "{:.0%}"),
    "object_recall": ("Recall", "{:.0%}"),
    "includes": ("Figures include", "{}"),
    "detector_auc": ("AUC, detector alone", "{:.4f}"),
    "detector_object_precision": ("Precision, detector alone", "{:.0%}"),
    "detector_object_recall": ("Recall, detector alone", "{:.0%}"),
}


def preview(analysis: Analysis) -> dict[str, Any]:
    """What the report shows of one result, to be kept in its record."""
    scene, found = analysis.scene, analysis.found
    picture, top = outlined(scene, found, SIDE), found.table[found.kept][:CHIPS]
    return {
        "picture": _jpeg(picture),
        "size": picture.shape[1::-1],
        "plane": shown_plane(found) if found.score.ndim > 2 else None,
        "chips": _jpeg(chips(scene, found, top)) if len(top) else None,
        "labels": top["label"].tolist(),
    }


def write_report(
    path: Path, rows: list[dict[str, Any]], records: dict[str, Record], skipped: list[Any]
) -> None:
    from jinja2 import Environment, PackageLoader

    def text(value: Any, form: str) -> str:
        return "" if value is None else form.format(value) or ("yes" if value else "no")

    shown = {n: column for n, column in _SHOWN.items() if any(r[n] is not None for r in rows)}
    methods = {name: _methods(record) for name, record in records.items()}
    templates = Environment(loader=PackageLoader("levar", "workflow"), autoescape=True)
    page = templates.get_template("report.html").generate(
        title=path.parent.resolve().name,
        headings=[heading for heading, _ in shown.values()],
        rows=[(row, [text(row[n], form) for n, (_, form) in shown.items()]) for row in rows],
        done=[row for row in rows if row["name"] in records],
        previews={name: record.preview for name, record in records.items()},
        methods=methods,
        usual=Counter(methods.values()).most_common(1),
        skipped=skipped,
        chip=CHIP,
    )
    with atomic.writing(path, overwrite=True) as draft, draft.open("wb") as file:
        file.writelines(part.encode(errors="replace") for part in page)


def _methods(record: Record) -> str:
    """How a result was made, in words that could stand in a paper."""
    recipe = record.read_recipe()
    tool = f"napari-levar {record.made_by or ''}".strip()
    detector = DETECTORS[recipe.detector].label
    made = f"Each pixel was scored with {tool}, by the detector “{detector}”"
    if record.foreign:
        made = f"The score was made by another program, and thresholded with {tool}"
    told = {"detector", "pixel_size", "taught", *THRESHOLDS}
    settings = [
        f"{name} = {setting.show(value)}"
        for name, setting in SETTINGS.items()
        if (value := getattr(recipe, name)) is not None and name not in told
        if value != setting.default or (setting.in_sight and not record.foreign)
        if setting.applies(recipe)
    ]
    level = f"{record.figures['threshold']:.4g}"
    if recipe.percentile is not None:
        level = f"the image's percentile {recipe.percentile:g}"
    elif recipe.false_alarm_rate is not None:
        level = f"the level that flags a share of {recipe.false_alarm_rate:g} of the background"
    elif isinstance(recipe.threshold, str):
        level = f"the level that the rule “{recipe.threshold}” chose for the image"
    elif recipe.threshold is None:
        level = f"the detector's default threshold ({level})"
    sentences = [
        f"{made} ({'; '.join(settings)})." if settings else f"{made}.",
        recipe.taught and f"The score was adjusted by teaching with {recipe.taught}.",
        f"An object is a set of 8-connected pixels that score above {level}.",
        record.pixel_size and f"A pixel is {record.pixel_size:.4g} mm wide.",
    ]
    return " ".join(str(sentence) for sentence in sentences if sentence)


def _jpeg(pixels: np.ndarray) -> str:
    from PIL import Image

    image = Image.fromarray(np.ascontiguousarray(pixels))
    for quality in (80, 55, 35, 20, 10):
        image.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if buffer.tell() <= PICTURE_BYTES:
            break
    return base64.b64encode(buffer.getvalue()).decode()
