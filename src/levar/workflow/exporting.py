"""Write an analysis as a set of files."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import levar
from levar.base import atomic
from levar.base.arrays import Array, as_mask
from levar.base.progress import Progress, reports_progress, stage
from levar.evaluation.curves import Curve
from levar.io.packing import pack_truth
from levar.io.write import overview as pictures
from levar.io.write.maps import fits_32_bits, is_small, suffixes, write_map
from levar.io.write.places import write_geojson
from levar.io.write.tables import write_csv
from levar.objects.review import Review
from levar.objects.spectra import spectra_columns
from levar.objects.table import as_lists, columns_of, stored_facts
from levar.recipe.settings import SCORING, Recipe
from levar.workflow import summary
from levar.workflow.analysis import Analysis
from levar.workflow.kept import with_parts
from levar.workflow.record import (
    ENDINGS,
    MASK_NODATA,
    RECORD,
    RECORDS_LOCK,
    Record,
    fingerprint,
    is_text,
    likeness,
)
from levar.workflow.reopening import SavedWork
from levar.workflow.studies.folder import StudyFolder, copies_since, edited_copies, keep_if_edited
from levar.workflow.studies.report import close_ups, picture_writers
from levar.workflow.studies.tables import changing

ROC_ROWS = 100_000  # a spreadsheet holds about a million
_LEVEL_ROWS = 500  # enough to look up the threshold for a false-alarm rate

_NOT_IN_NAMES = '<>:"/\\|?*' + "".join(map(chr, range(32)))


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
    regions: Mapping[str, Array] | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write the score, mask, object table, ROC and recipe, and what `reopen` needs.

    The files appear together or not at all. Returns their paths, the score's first. In the folder
    of a study, the tables and the report follow.

    Parameters
    ----------
    name
        What each file's name starts with; by default the scene's name, or its name in the study.
    format
        Of the maps: "geotiff", "envi" or "zarr".
    overview
        Also write files to look at: a PNG of the outlines, the score and the ROC, and for ImageJ
        a copy in 32 bits of a score that has 64.
    overwrite
        Replace an earlier result of this name. Otherwise that is a FileExistsError.
    reviewed
        A person has finished this list of objects. That holds until the list changes.
    regions
        (row, col) masks by name, such as "forehead". A study counts them apart, and carries them
        to the subject's other visits. By default, those of the earlier result stay.
    """
    if not isinstance(analysis, Analysis):
        raise TypeError(
            f"Export the result of levar.analyse, or of reopen(path).analysis(), "
            f"not a {type(analysis).__name__}."
        )
    folder = Path(folder).expanduser()
    scene = analysis.scene
    source = Path(scene.path).absolute() if scene and scene.path else None
    parts: dict[str, Any] = {"review": analysis.review, "region": analysis.region}
    if regions is not None:
        shape = analysis.detection.score.shape[-2:]
        parts["regions"] = {str(key): as_mask(mask, shape) for key, mask in regions.items()}
    atomic.recover(folder)
    copies = edited_copies(folder)
    with changing(folder) as study:
        listed = study.name_of(source) if study and source else None
        name = safe_name(name or listed or (scene.name if scene else "result"))
        earlier = Record.find(folder, name)
        review = analysis.review or Review()
        lost = review.over(earlier.read_review()).decisions - review.decisions if earlier else 0
        if lost > 0 and not overwrite:
            raise FileExistsError(
                f"{folder} already holds a reviewed result named {name}. "
                f"Replacing it would lose {lost:,} decision(s)."
            )
        record = _continued(analysis, folder / (name + RECORD), source, earlier, study)
        parts["alone"] = analysis.recipe.region == "all" != record.read_batch_recipe().region
        record = replace(record, work=with_parts(record.work, **parts), by_hand=True)
        record = write_result(
            analysis,
            record,
            earlier,
            format=format,
            overview=overview or bool(study and study.overview),
            overwrite=overwrite,
            reviewed=reviewed,
        )
        # A result under another name takes the image's row only if a person has worked on it.
        if study and source and (listed in (None, name) or record.has_work):
            study.enter(name, source, instead_of=listed)
    if lost > 0:
        message = f"The replaced result {name} had {lost:,} more decision(s)."
        warnings.warn(message, LostDecisionsWarning, stacklevel=3)
    for message in copies_since(folder, copies):
        warnings.warn(message, stacklevel=3)
    return [record.file(ending) for ending in (*record.files, RECORD)]


def _continued(
    analysis: Analysis,
    path: Path,
    source: Path | None,
    earlier: Record | None,
    study: StudyFolder | None,
) -> Record:
    """The record to write into: the earlier one if that is of this image, or else a new one."""
    image = likeness(source) if source and source.exists() else None
    shape = list(analysis.detection.score.shape)
    # Reopened work whose image has gone, or has changed, has the score to stand in for it.
    if earlier and earlier.shape == shape and image in (None, earlier.image):
        made_by = earlier.made_by if _has_its_old_score(analysis, earlier) else levar.__version__
        return replace(earlier, source=source or earlier.source, made_by=made_by)
    new = Record(path=path, source=source, image=image, shape=shape, made_by=levar.__version__)
    return replace(new, batch_recipe=study.recipe) if study and source else new


def _has_its_old_score(analysis: Analysis, earlier: Record) -> bool:
    """Whether it only corrects what another version scored. The methods then name that version."""
    if earlier.made_by != levar.__version__:
        with suppress(OSError, ValueError):
            old = SavedWork(earlier).score
            return bool(np.isclose(old, analysis.detection.score, 0, 0, equal_nan=True).all())
    return False


def write_result(
    analysis: Analysis,
    record: Record,
    earlier: Record | None,
    *,
    format: str,
    overview: bool,
    overwrite: bool,
    reviewed: bool = False,
) -> Record:
    """Write the files of one result, and `record` with that result in it.

    `earlier` is the record that was there when the work in `record` was read.
    """
    record = replace(record, **_described(analysis), outdated=False, in_regions=None)
    if reviewed:
        record = replace(record, finished=record.checksum)
    maps = _maps(analysis)
    others = _other_writers(analysis)
    if record.batch_recipe:
        others |= picture_writers(analysis)
    else:  # no summary shows the position, so nobody would look for it in the record
        for name in summary.POSITION:
            record.figures.pop(name, None)
    if overview:
        others["_overview.png"] = lambda path: _write_overview(analysis, path, record.name)
    score = maps["score"]
    if overview and format == "geotiff" and is_small(score) and not fits_32_bits(score):
        others["_score32.tif"] = lambda path: write_map(path, score.astype("f4"), nodata=np.nan)
    endings = [*map_endings(format, *maps), *others]
    paths = [record.file(ending) for ending in (*endings, RECORD)]
    stale = [record.file(ending) for ending in ENDINGS if earlier and ending in earlier.files]
    _refuse_source(record.source, [*paths, *stale])
    if not overwrite:
        atomic.refuse_existing(paths)
    for ending in filter(is_text, others.keys() | (earlier.files if earlier else ())):
        keep_if_edited(record.file(ending), earlier.files.get(ending) if earlier else None)
    staging = atomic.together(
        record.path.parent,
        overwrite=overwrite,
        stale=[path.name for path in stale],
        last=record.path.name,
    )
    place = analysis.scene.georeference if analysis.scene else None
    with ExitStack() as until_in_place, staging as drafts:
        with stage(1):
            for kind, array in maps.items():
                path = drafts / f"{record.name}_{kind}{suffixes(format)[0]}"
                nodata = MASK_NODATA if array.dtype == np.uint8 else np.nan
                write_map(path, array, nodata=nodata, georeference=place)
            for ending, write in others.items():
                write(drafts / (record.name + ending))
        files = {ending: fingerprint([drafts / (record.name + ending)]) for ending in endings}
        # A reopened score no longer knows its earlier image, but is the very same file.
        is_same_score = record.files.get(endings[0]) == files[endings[0]]
        since = record.since if is_same_score and not analysis.detection.since else _since(analysis)
        record = replace(record, files=files, since=since)
        until_in_place.enter_context(RECORDS_LOCK)
        latest = Record.find(record.path.parent, record.name)
        if earlier and latest and latest.work != earlier.work:  # the user went on meanwhile
            record = replace(record, work=latest.work, outdated=True)
        record.save(drafts / record.path.name)
    return record


def map_endings(format: str, *kinds: str) -> list[str]:
    return [f"_{kind}{suffix}" for kind in kinds for suffix in suffixes(format)]


def safe_name(name: str) -> str:
    """`name` as the start of a file's name on any system, with room left for the endings."""
    plain = "".join("_" if letter in _NOT_IN_NAMES else letter for letter in name).strip(" .")
    return (
        plain.encode(errors="replace")[:200].decode(errors="ignore").replace("?", "_") or "result"
    )


def _maps(analysis: Analysis) -> dict[str, Array]:
    """The score is never rounded, so any threshold gives the same mask after reopening."""
    found = analysis.found
    mask = np.isnan(found.score) * np.uint8(MASK_NODATA) + found.mask
    maps = {"score": found.score, "mask": mask}
    if analysis.region is not None:
        maps["region"] = as_mask(analysis.region, np.shape(analysis.region)).astype(np.uint8)
    place = analysis.scene.georeference if analysis.scene else None
    if place and place.transform is None:
        maps["lonlat"] = np.array([place.longitudes, place.latitudes])
    return maps


def _other_writers(analysis: Analysis) -> dict[str, Callable[[Path], None]]:
    """What writes each table and the recipe, by the ending of its file."""
    found = analysis.found
    scene = analysis.scene
    columns = summary.with_units(columns_of(found.table))
    writers: dict[str, Callable[[Path], None]] = {}
    writers["_objects.csv"] = lambda path: write_csv(path, columns)
    if scene and (place := scene.georeference) and "longitude" in columns:
        writers["_objects.geojson"] = lambda path: write_geojson(path, found, columns, place)
    if scene and scene.band_count > 1 and scene.stacked + scene.shape == found.score.shape:
        spectra, surroundings = spectra_columns(scene, found)
        writers["_spectra.csv"] = lambda path: write_csv(path, spectra)
        writers["_surroundings.csv"] = lambda path: write_csv(path, surroundings)
    if (curve := analysis.curve) is not None:
        writers["_roc.csv"] = lambda path: write_csv(path, _roc_columns(curve, analysis.recipe))
    if not analysis.foreign:
        writers["_recipe.toml"] = analysis.recipe.save
    return writers


def _refuse_source(source: Path | None, paths: list[Path]) -> None:
    for path in paths:
        if source and path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input. Choose another name or folder for the result.")


def _roc_columns(curve: Curve, recipe: Recipe) -> dict[str, Array]:
    """Every corner of the curve, and some points between. Most lie on its level stretches."""
    curve = curve.thinned(ROC_ROWS)
    rises = np.diff(curve.tpr) > 0
    written = np.r_[True, rises] | np.r_[rises, True]
    written[:: len(written) // _LEVEL_ROWS + 1] = True
    columns = {"threshold": curve.thresholds, "fpr": curve.fpr, "tpr": curve.tpr}
    columns["precision"] = curve.precision
    columns = {heading: values[written] for heading, values in columns.items()}
    if recipe.taught:
        columns["includes"] = np.full(written.sum(), "teaching")
    return columns


def _write_overview(analysis: Analysis, path: Path, name: str) -> None:
    found = analysis.found
    own = analysis.untaught()
    title = f"{name}: {found.count:,} object(s) above {found.threshold:.4g}"
    if helps := summary.includes(analysis):
        title += f", with {helps} ({own.found.count:,} by the detector alone)"
    if found.score.ndim > 2:
        title += f"; plane {pictures.shown_plane(found)} is shown"
    curves = {"": analysis.curve}
    if own.detection is not analysis.detection:
        curves = {"taught: ": analysis.curve, "untaught: ": own.curve}
    drawn = {label: curve for label, curve in curves.items() if curve is not None}
    pictures.write_overview(path, analysis.scene, found, drawn, title, analysis.pixel_size)


def _since(analysis: Analysis) -> str | None:
    if (earlier := analysis.detection.since) is None:
        return None
    return likeness(Path(earlier.scene.path)) if earlier.scene.path else ""


def _described(analysis: Analysis) -> dict[str, Any]:
    """The fields of a `Record` that hold the result."""
    scene = analysis.scene
    place = scene.georeference if scene else None
    recipe = analysis.recipe.to_dict()
    if analysis.foreign:  # no detector of ours had a part
        recipe = {name: value for name, value in recipe.items() if name not in SCORING}
    grid = place and place.transform and [*map(float, place.transform)]
    return {
        "parts": tuple(Path(part).absolute() for part in scene.parts) if scene else (),
        "foreign": analysis.foreign,
        "recipe": recipe,
        "default_threshold": float(analysis.detection.default_threshold),
        "pixel_size": analysis.pixel_size,
        "widths": analysis.detection.widths and [*map(float, analysis.detection.widths)],
        "calibration": list(scene.calibration) if scene else [],
        "bands": [*map(int, analysis.detection.bands)],
        "notes": list(analysis.detection.notes),
        "quality": list(analysis.detection.quality),
        "facts": stored_facts(analysis.found),
        "georeference": {"transform": grid, "crs": place.crs} if place else None,
        "truth": None if analysis.truth is None else pack_truth(analysis.truth),
        "checksum": analysis.found.checksum,
        "figures": summary.figures(analysis),
        "planes": summary.plane_figures(analysis),
        "objects": as_lists(columns_of(analysis.found.table)),
        "close_ups": close_ups(analysis.found)["label"].tolist(),
    }
