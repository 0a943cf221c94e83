"""The figures that sum up one result, as its record holds them and the tables show them."""

import math
from typing import Any

import numpy as np

from levar.recipe.kinds import plain
from levar.recipe.settings import Recipe
from levar.workflow.analysis import Analysis

Row = dict[str, Any]

_COUNTS = ("objects", "automatic_objects", "reviewed", "decisions")
_AREAS = ("flagged_pixels", "valid_pixels", "area_share", "unscored_share")
_SCALED = ("pixel_size_mm", "flagged_mm2", "region_cm2", "objects_per_cm2")
_MATCHED = ("true_objects", "false_objects", "object_precision", "object_recall")
_JUDGED = ("auc", "average_precision", *_MATCHED)
_OWN = ("includes", *(f"detector_{name}" for name in ("objects", *_JUDGED)))
_VISIT = ("subject", "visit", "view")
POSITION = ("camera_longitude", "camera_latitude")
_OF_THE_IMAGE = ("quality", *POSITION)
COLUMNS = (
    *("name", *_VISIT, "status", "verdict"),
    *(*_COUNTS, *_AREAS, *_SCALED, "threshold", *_JUDGED, *_OWN, *_OF_THE_IMAGE),
    *("file", "notes"),
)
ONLY_IF_FILLED = {*_VISIT, "verdict", *_SCALED, *_MATCHED, *_OWN, *_OF_THE_IMAGE}

_WITH_UNIT = {
    "area": "area_pixels",
    "width": "width_pixels",
    "peak_wavelength": "peak_wavelength_nm",
}


def figures(analysis: Analysis) -> Row:
    """The result's columns of the summary."""
    found = analysis.found
    asked = math.prod(found.score.shape)
    if (region := analysis.region) is not None:
        asked = int(np.count_nonzero(region)) * (asked // region.size)
    notes = ["The score is another program's."] if analysis.foreign else []
    notes += [*analysis.notes, *(analysis.agreement.caveats if analysis.agreement else ())]
    row = {
        "objects": found.count,
        "automatic_objects": analysis.automatic().found.count,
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
    if analysis.recipe.normal:
        row["verdict"] = "fail" if found.count else "pass"
    if analysis.recipe.region == "skin" or analysis.detection.quality:
        row["quality"] = ", ".join(analysis.detection.quality) or "no warning"
    position = analysis.scene.camera_position if analysis.scene else None
    if position and not _is_for_people(analysis.recipe):
        row |= zip(POSITION, position, strict=True)
    return row


def plane_figures(analysis: Analysis) -> list[Row] | None:
    """The counts and the areas of each plane of a stack."""
    found = analysis.found
    if found.score.ndim == 2:
        return None
    valid = np.ravel(np.asarray((~np.isnan(found.score)).sum(axis=(-2, -1)))).tolist()
    kept = found.table[found.kept]
    objects = np.bincount(kept["plane"], minlength=len(valid)).tolist()
    automatic = np.bincount(analysis.automatic().found.table["plane"], minlength=len(valid))
    flagged = np.bincount(kept["plane"], kept["area"], len(valid)).astype(int).tolist()
    return [
        {"plane": k, "objects": objects[k], "automatic_objects": int(automatic[k])}
        | _areas(objects[k], flagged[k], valid[k], analysis.pixel_size)
        for k in range(len(valid))
    ]


def includes(analysis: Analysis) -> str:
    """What else than the detector had a part in the objects."""
    helps = {"decisions": analysis.review, "teaching": analysis.recipe.taught}
    return " and ".join(name for name, used in helps.items() if used)


def with_units(columns: dict[str, Any]) -> dict[str, Any]:
    """The objects' columns, and after each whose name has no unit, a copy whose name has."""
    return {
        name: column
        for plain_name, column in columns.items()
        for name in (plain_name, _WITH_UNIT.get(plain_name, plain_name))
    }


def _is_for_people(recipe: Recipe) -> bool:
    """Where such a photograph was taken may be the person's home."""
    return recipe.region == "skin" or recipe.detector == "spots"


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
