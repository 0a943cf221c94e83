"""Write an analysis as a set of files."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import levar
from levar.base import atomic
from levar.base.arrays import Array, as_mask
from levar.base.progress import Progress, reports_progress, stage
from levar.evaluation.curves import Curve
from levar.georeference import Georeference
from levar.io.packing import pack_truth
from levar.io.write import overview as pictures
from levar.io.write.maps import FORMATS, suffixes, write_map
from levar.io.write.places import write_geojson
from levar.io.write.tables import write_csv
from levar.objects.review import Review
from levar.objects.table import stored_facts
from levar.recipe.settings import SCORING, Recipe
from levar.workflow import summary
from levar.workflow.analysis import Analysis
from levar.workflow.record import ENDINGS, RECORD, Record, fingerprint, likeness
from levar.workflow.report import preview

MASK_NODATA = 255
ROC_ROWS = 100_000  # a spreadsheet holds about a million

_NOT_LISTED = (
    "The summary in {} lacks this image, or was saved in another form. Run the folder again, and "
    "resume."
)
_NOT_IN_NAMES = '<>:"/\\|?*' + "".join(map(chr, range(32)))
_WITH_UNIT = {
    "area": "area_pixels",
    "width": "width_pixels",
    "peak_wavelength": "peak_wavelength_nm",
}


class LostDecisionsWarning(UserWarning):
    """An export has replaced a result that had more decisions."""


@reports_progress
def export(
    analysis: Analysis,
    folder: str | PathLike[str],
    *,
    name: str | None = None,
    format: str = "geotiff",
    overview: bool = False,
    overwrite: bool = False,
    reviewed: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Write the score, mask, object table, ROC and recipe, and what `reopen` needs.

    The files appear together or not at all. Returns their paths, the score's first. In the folder
    of a batch, the summary and the report follow.

    Parameters
    ----------
    name
        What each file's name starts with; by default the scene's name, or its name in the batch.
    format
        Of the maps: "geotiff", "envi" or "zarr".
    overview
        Also draw a PNG of the image with its outlines, the score and the ROC.
    overwrite
        Replace an earlier result of this name. Otherwise that is a FileExistsError.
    reviewed
        A person has checked the objects, even if that took no decision.
    """
    if not isinstance(analysis, Analysis):
        raise TypeError(
            f"Export the result of levar.analyse, or of reopen(path).analysis(), "
            f"not a {type(analysis).__name__}."
        )
    folder, scene = Path(folder).expanduser(), analysis.scene
    source = scene.path if scene else None
    name = safe_name(name or summary.name_of(folder, source) or (scene.name if scene else "result"))
    earlier = Record.to_replace(folder, name)
    review = analysis.review or Review()
    lost = review.over(earlier.read_review()).decisions - review.decisions if earlier else 0
    if lost > 0 and not overwrite:
        raise FileExistsError(
            f"{folder} already holds a reviewed result named {name}. "
            f"Replacing it would lose {lost:,} decision(s)."
        )
    options: dict[str, Any] = {"format": format, "overview": overview, "overwrite": overwrite}
    with summary.following(folder, name, source) as lists:
        paths = write_result(analysis, folder, name, reviewed=reviewed, **options)
    if earlier and earlier.batch_recipe and summary.Summary.all(folder) and not lists:
        warnings.warn(_NOT_LISTED.format(folder), stacklevel=3)
    if lost > 0:
        message = f"The replaced result {name} had {lost:,} more decision(s)."
        warnings.warn(message, LostDecisionsWarning, stacklevel=3)
    return paths


def update_result(analysis: Analysis, folder: Path, name: str, *, reviewed: bool) -> Record:
    """Put a correction of the result `name` in its place, and in the summary."""
    earlier = Record.load(folder / (name + RECORD))
    if edited := earlier.edited(folder, name):
        raise FileExistsError(f"{edited[0]} has changes of yours. Rename it, and try again.")
    format = next(kind for kind in FORMATS if map_endings(kind, "score")[0] in earlier.files)
    overview, reviewed = "_overview.png" in earlier.files, reviewed or earlier.reviewed
    options: dict[str, Any] = {"format": format, "overview": overview, "origin": earlier.origin}
    with summary.following(folder, name, analysis.scene.path if analysis.scene else None) as lists:
        write_result(analysis, folder, name, overwrite=True, reviewed=reviewed, **options)
    if not lists:
        raise ValueError(_NOT_LISTED.format(folder))
    return Record.load(folder / (name + RECORD))


def write_result(
    analysis: Analysis,
    folder: Path,
    name: str,
    *,
    format: str,
    overview: bool,
    overwrite: bool,
    reviewed: bool = False,
    **of_batch: Any,
) -> list[Path]:
    """The files of one result. A batch adds its own fields of the `Record`."""
    scene, earlier = analysis.scene, Record.find(folder, name)
    place = scene.georeference if scene else None
    maps, others = _maps(analysis, place), _other_writers(analysis, place)
    if overview:
        others["_overview.png"] = lambda path: _write_overview(analysis, path, name)
    endings = [*map_endings(format, *maps), *others]
    paths = [folder / (name + ending) for ending in (*endings, RECORD)]
    stale = [name + ending for ending in ENDINGS if earlier and ending in earlier.files]
    if scene and scene.path:
        _refuse_source(Path(scene.path), [*paths, *(folder / file for file in stale)])
    if not overwrite:
        atomic.refuse_existing(paths)
    staging = atomic.together(folder, overwrite=overwrite, stale=stale, last=name + RECORD)
    with staging as drafts, stage(1):
        for kind, array in maps.items():
            path = drafts / f"{name}_{kind}{suffixes(format)[0]}"
            nodata = MASK_NODATA if array.dtype == np.uint8 else np.nan
            write_map(path, array, nodata=nodata, georeference=place)
        for ending, write in others.items():
            write(drafts / (name + ending))
        files = {ending: fingerprint([drafts / (name + ending)]) for ending in endings}
        entries = _described(analysis) | _provenance(analysis, earlier, files) | of_batch
        record = Record(**entries, files=files, figures=summary.figures(analysis, reviewed))
        record.save(drafts / (name + RECORD))
    return paths


def map_endings(format: str, *kinds: str) -> list[str]:
    return [f"_{kind}{suffix}" for kind in kinds for suffix in suffixes(format)]


def safe_name(name: str) -> str:
    """`name` as the start of a file's name on any system, with room left for the endings."""
    plain = "".join("_" if letter in _NOT_IN_NAMES else letter for letter in name).strip(" .")
    return (
        plain.encode(errors="replace")[:200].decode(errors="ignore").replace("?", "_") or "result"
    )


def _maps(analysis: Analysis, place: Georeference | None) -> dict[str, Array]:
    """The score is never rounded, so any threshold gives the same mask after reopening."""
    found = analysis.found
    mask = np.isnan(found.score) * np.uint8(MASK_NODATA) + found.mask
    maps = {"score": found.score, "mask": mask}
    if analysis.region is not None:
        maps["region"] = as_mask(analysis.region, np.shape(analysis.region)).astype(np.uint8)
    if place and place.transform is None:
        maps["lonlat"] = np.array([place.longitudes, place.latitudes])
    return maps


def _other_writers(
    analysis: Analysis, place: Georeference | None
) -> dict[str, Callable[[Path], None]]:
    """What writes each table and the recipe, by the ending of its file."""
    found, curve = analysis.found, analysis.curve
    columns = _object_columns(found.table)
    writers: dict[str, Callable[[Path], None]] = {}
    writers["_objects.csv"] = lambda path: write_csv(path, columns)
    if place and "longitude" in columns:
        writers["_objects.geojson"] = lambda path: write_geojson(path, found, columns, place)
    if curve is not None:
        writers["_roc.csv"] = lambda path: write_csv(path, _roc_columns(curve, analysis.recipe))
    if not analysis.foreign:
        writers["_recipe.toml"] = analysis.recipe.save
    return writers


def _refuse_source(source: Path, paths: list[Path]) -> None:
    for path in paths:
        if path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input. Choose another name or folder for the result.")


def _object_columns(table: np.ndarray) -> dict[str, np.ndarray]:
    """The table's own columns, and after each whose name has no unit, a copy whose name has."""
    columns = {}
    for name in table.dtype.names or ():
        columns[name] = table[name]
        if name in _WITH_UNIT:
            columns[_WITH_UNIT[name]] = table[name]
    return columns


def _roc_columns(curve: Curve, recipe: Recipe) -> dict[str, Array]:
    curve = curve.thinned(ROC_ROWS)
    columns = {"threshold": curve.thresholds, "fpr": curve.fpr, "tpr": curve.tpr}
    columns["precision"] = curve.precision
    if recipe.taught:
        columns["includes"] = np.full(len(curve.fpr), "teaching")
    return columns


def _write_overview(analysis: Analysis, path: Path, name: str) -> None:
    found, own = analysis.found, analysis.untaught()
    title = f"{name}: {found.count:,} object(s) above {found.threshold:.4g}"
    if helps := summary.includes(analysis):
        title += f", with {helps} ({own.found.count:,} by the detector alone)"
    if found.score.ndim > 2:
        title += f"; plane {pictures.shown_plane(found)} is shown"
    curves = {"": analysis.curve}
    if own.detection is not analysis.detection:
        curves = {"taught: ": analysis.curve, "untaught: ": own.curve}
    drawn = {label: curve for label, curve in curves.items() if curve is not None}
    pictures.write_overview(path, analysis.scene, found, drawn, title)


def _provenance(
    analysis: Analysis, earlier: Record | None, files: dict[str, str]
) -> dict[str, Any]:
    """Which image this is. One without a file is that of the result whose very score it has."""
    path = analysis.scene.path if analysis.scene else None
    source, image = str(path) if path else None, None
    score_ending = next(iter(files))
    if path and Path(path).exists():
        image = likeness(Path(path))
    elif earlier and earlier.files.get(score_ending) == files[score_ending]:
        source, image = earlier.source, earlier.image
    batch_recipe = earlier.batch_recipe if earlier and earlier.image == image else None
    by_hand = {"origin": None, "by_hand": True}  # unless a batch says otherwise
    return {"source": source, "image": image, "batch_recipe": batch_recipe, **by_hand}


def _described(analysis: Analysis) -> dict[str, Any]:
    place = analysis.scene and analysis.scene.georeference
    recipe, truth = analysis.recipe.to_dict(), analysis.truth
    if analysis.foreign:  # no detector of ours had a part
        recipe = {name: value for name, value in recipe.items() if name not in SCORING}
    grid = place and place.transform and [*map(float, place.transform)]
    return {
        "made_by": levar.__version__,
        "parts": [*map(str, analysis.scene.parts if analysis.scene else ())] or None,
        "shape": list(analysis.detection.score.shape),
        "foreign": analysis.foreign,
        "recipe": recipe,
        "default_threshold": float(analysis.detection.default_threshold),
        "pixel_size": analysis.pixel_size,
        "notes": list(analysis.detection.notes),
        "spots": stored_facts(analysis.found),
        "planes": summary.plane_figures(analysis),
        "georeference": {"transform": grid, "crs": place.crs} if place else None,
        "review": analysis.review.to_dict() if analysis.review else None,
        "truth": None if truth is None else pack_truth(truth),
        "preview": preview(analysis),
    }
