"""Write an analysis as a set of files."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.base.arrays import Array, as_mask
from levar.base.progress import Progress, reports_progress, stage
from levar.io.packing import pack_mask
from levar.io.write.maps import suffixes, write_map
from levar.io.write.tables import write_csv
from levar.scene import Georeference
from levar.workflow.analysis import Analysis
from levar.workflow.record import ENDINGS, RECORD, Record, fingerprint

MASK_NODATA = 255
ROC_ROWS = 100_000  # a spreadsheet holds about a million

_NOT_IN_NAMES = '<>:"/\\|?*' + "".join(map(chr, range(32)))


@reports_progress
def export(
    analysis: Analysis,
    folder: str | PathLike[str],
    *,
    name: str | None = None,
    format: str = "geotiff",
    overview: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    origin: str | None = None,
) -> list[Path]:
    """Write the score, mask, object table, ROC and recipe, and what `reopen` needs.

    The files appear together or not at all. Returns their paths, the score's first.

    Parameters
    ----------
    name
        What each file's name starts with; by default the scene's name.
    format
        Of the maps: "geotiff", "envi" or "zarr".
    overview
        Also draw a PNG of the image, the score, the outlines and the ROC.
    overwrite
        Replace an earlier result of this name. Otherwise that is a FileExistsError.
    origin
        A batch's fingerprint of its input, by which it resumes.
    """
    folder, scene = Path(folder).expanduser(), analysis.scene
    name = safe_name(name or (scene.name if scene else "result"))
    endings = planned_endings(
        format, region=analysis.region is not None, roc=analysis.curve is not None, png=overview
    )
    paths = [folder / (name + ending) for ending in endings]
    earlier = Record.find(folder, name)
    stale = [name + ending for ending in ENDINGS if earlier and ending in earlier.files]
    if scene and scene.path:
        _refuse_source(Path(scene.path), [*paths, *(folder / file for file in stale)])
    if not overwrite:
        atomic.refuse_existing(paths)
    staging = atomic.together(folder, overwrite=overwrite, stale=stale, last=name + RECORD)
    with staging as drafts, stage(1):
        _write_maps(analysis, drafts, name, suffixes(format)[0])
        write_csv(drafts / f"{name}_objects.csv", _object_columns(analysis))
        if analysis.curve is not None:
            write_csv(drafts / f"{name}_roc.csv", _roc_columns(analysis))
        if overview:
            _write_overview(analysis, drafts / f"{name}_overview.png", name)
        analysis.recipe.save(drafts / f"{name}_recipe.toml")
        files = {e: fingerprint([drafts / (name + e)]) for e in endings if e != RECORD}
        _record(analysis, files, origin).save(drafts / (name + RECORD))
    return paths


def planned_endings(format: str, *, region: bool, roc: bool, png: bool) -> list[str]:
    """The endings of the files that such a result has."""
    kinds = ["score", "mask", *["region"] * region]
    maps = [f"_{kind}{suffix}" for kind in kinds for suffix in suffixes(format)]
    optional = ["_roc.csv"] * roc + ["_overview.png"] * png
    return [*maps, "_objects.csv", *optional, "_recipe.toml", RECORD]


def safe_name(name: str) -> str:
    """`name` as the start of a file's name on any system, with room left for the endings."""
    plain = "".join("_" if letter in _NOT_IN_NAMES else letter for letter in name).strip(" .")
    return (
        plain.encode(errors="replace")[:200].decode(errors="ignore").replace("?", "_") or "result"
    )


def figures(analysis: Analysis) -> dict[str, Any]:
    """The numbers that sum an analysis up."""
    found, curve = analysis.found, analysis.curve
    flagged, valid = int(found.flagged_pixels), int(found.valid_pixels)
    return {
        "objects": int(found.count),
        "flagged_pixels": flagged,
        "valid_pixels": valid,
        "area_share": flagged / valid if valid else None,
        "threshold": float(found.threshold),
        "auc": None if curve is None else float(curve.auc),
        "average_precision": None if curve is None else float(curve.average_precision),
        "notes": " ".join(analysis.notes),
    }


def _refuse_source(source: Path, paths: list[Path]) -> None:
    for path in paths:
        if path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input. Choose another name or folder for the result.")


def _georeference(analysis: Analysis) -> Georeference | None:
    return analysis.scene.georeference if analysis.scene else None


def _write_maps(analysis: Analysis, drafts: Path, name: str, suffix: str) -> None:
    def write(kind: str, array: Array, nodata: float) -> None:
        write_map(
            drafts / f"{name}_{kind}{suffix}",
            array,
            nodata=nodata,
            georeference=_georeference(analysis),
        )

    # The score is never rounded, so any threshold gives the same mask after reopening.
    score, mask = analysis.found.score, analysis.found.mask
    write("score", score, np.nan)
    write("mask", np.isnan(score) * np.uint8(MASK_NODATA) + mask, MASK_NODATA)
    if analysis.region is not None:
        region = as_mask(analysis.region, np.shape(analysis.region), "region")
        write("region", region.astype(np.uint8), MASK_NODATA)


def _object_columns(analysis: Analysis) -> dict[str, np.ndarray]:
    table = analysis.found.table
    columns = {name: table[name] for name in table.dtype.names or ()}
    if georeference := _georeference(analysis):
        a, b, c, d, e, f = georeference.transform
        for prefix in ("", "peak_"):
            row, col = table[prefix + "row"] + 0.5, table[prefix + "col"] + 0.5  # pixel centres
            columns[prefix + "x"] = a * col + b * row + c
            columns[prefix + "y"] = d * col + e * row + f
        if not (georeference.crs or "").startswith("GEOG"):  # square degrees mean nothing
            columns["map_area"] = table["area"] * abs(a * e - b * d)
    return columns


def _roc_columns(analysis: Analysis) -> dict[str, np.ndarray]:
    assert analysis.curve is not None
    curve = analysis.curve.thinned(ROC_ROWS)
    return {
        "threshold": curve.thresholds,
        "fpr": curve.fpr,
        "tpr": curve.tpr,
        "precision": curve.precision,
    }


def _write_overview(analysis: Analysis, path: Path, title: str) -> None:
    from levar.bands import band_image
    from levar.io.write.overview import write_overview

    scene, found = analysis.scene, analysis.found
    write_overview(
        path,
        None if scene is None else band_image(scene, analysis.recipe),
        found.score,
        found.mask,
        curve=analysis.curve,
        threshold=found.threshold,
        title=f"{title}: {found.count:,} object(s) above {found.threshold:.4g}",
    )


def _record(analysis: Analysis, files: dict[str, str], origin: str | None) -> Record:
    scene, georeference = analysis.scene, _georeference(analysis)
    truth = analysis.truth
    place = None
    if georeference:
        place = {"transform": list(map(float, georeference.transform)), "crs": georeference.crs}
    return Record(
        source=str(scene.path) if scene and scene.path else None,
        origin=origin,
        files=files,
        shape=list(analysis.detection.score.shape),
        recipe=vars(analysis.recipe),
        default_threshold=float(analysis.detection.default_threshold),
        figures=figures(analysis),
        georeference=place,
        review=analysis.review.to_dict() if analysis.review else None,
        truth=None if truth is None else pack_mask(truth),
    )
