"""Several detectors over the same labelled images: one table and one figure."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.base import atomic
from levar.base.arrays import Array
from levar.base.points import checked_truth, is_points
from levar.base.progress import Progress, in_turn, reports_progress, stage
from levar.blocks.chunks import keep
from levar.blocks.pyramid import pyramid
from levar.detection.result import Detection
from levar.evaluation.curves import Curve, roc, threshold_areas
from levar.evaluation.ranks import Values
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import choose_threshold
from levar.io.write.comparison_plot import Maps, draw_comparison
from levar.io.write.tables import write_csv
from levar.objects.agreement import Agreement, agreement
from levar.objects.segmentation import segment
from levar.recipe.presets import PRESETS, preset_called
from levar.recipe.settings import DATA, DETECTORS, OBJECTS, Recipe, as_recipe, settings_in
from levar.scene import Scene
from levar.workflow.analysis import FOREIGN_PERCENTILE, Analysis
from levar.workflow.detecting import as_scene
from levar.workflow.inputs import Input, gather_among, naming

Contender = str | Recipe | Callable[[Scene], Array | Detection]
Row = dict[str, Any]

USUAL = "spectral", "ar", "rx"
FILES = "comparison.csv", "comparison.png"
_AREAS = "auc", "average_precision", "auc_detection_tau", "auc_false_alarm_tau"
_MAPPED = 4  # images whose maps are drawn
_WARM_UP_SIDE = 128
# The printed table: each column's heading and form.
_SHOWN = {
    "auc": ("AUC", ".4f"),
    "average_precision": ("AP", ".3f"),
    "object_precision": ("precision", ".2f"),
    "object_recall": ("recall", ".2f"),
    "object_f1": ("F1", ".2f"),
    "false_objects": ("false", ",d"),
    "seconds": ("seconds", ".3f"),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """How each detector fares.

    Attributes
    ----------
    rows
        One for each image and detector.
    summary
        One row for each detector, by name. Areas and times are means over the images, and the
        objects of all the images are pooled.
    curves
        For each detector, the thinned `Curve` of each image that has one.
    unlabelled
        The files that had no truth.
    """

    rows: list[Row]
    summary: dict[str, Row]
    curves: dict[str, list[Curve]]
    unlabelled: list[Path]
    _maps: list[Maps]

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write comparison.csv, which ends with the summary, and comparison.png."""
        rows = [*self.rows, *self.summary.values()]
        with atomic.together(Path(folder).expanduser(), overwrite=overwrite) as drafts:
            write_csv(drafts / FILES[0], {name: [row[name] for row in rows] for name in rows[0]})
            draw_comparison(drafts / FILES[1], self.curves, self._maps)

    def __repr__(self) -> str:
        width = max(map(len, [*self.summary, "detector"]))
        table = [["detector".ljust(width), *(heading for heading, _ in _SHOWN.values())]]
        for name, row in self.summary.items():
            cells = (format(row[column], form) for column, (_, form) in _SHOWN.items())
            table.append([name.ljust(width), *(cell.replace("nan", "-") for cell in cells)])
        lines = [line[0] + "".join(cell.rjust(10) for cell in line[1:]) for line in table]
        images = len(self.rows) // len(self.summary)
        lines.append(f"Over {images:,} image(s). Precision, recall, F1 and false count objects.")
        for name, row in self.summary.items():
            unmet = {kind: row[kind] for kind in ("unscored_objects", "left_out_objects")}
            lines += [f"{name}: {caveat}" for caveat in Agreement(**unmet).caveats]
        if self.unlabelled:
            lines.append(f"{len(self.unlabelled):,} file(s) without truth were left out.")
        return "\n".join(lines)


@reports_progress
def compare(
    paths: str | PathLike[str] | Scene | Iterable[str | PathLike[str] | Scene],
    detectors: Iterable[Contender] | Mapping[str, Contender] = USUAL,
    *,
    recipe: Recipe | None = None,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Run detectors over labelled images, and judge each by pixel and by object.

    Parameters
    ----------
    paths
        Files and folders, as in `run_batch`, and scenes. Those without truth are left out.
    detectors
        Names of detectors or presets, recipes, and functions; or a dict of these by name. A
        function takes a `Scene`, and returns a score in which higher means more anomalous. Its top
        half percent is flagged, unless it returns ``Detection(score, threshold)``.
    recipe
        How the files are read, and the settings of each detector that is given by its name. What
        it sets of the bands, the threshold and the size limits holds for the others too.
    truth, region
        For the files, as in `run_batch`.
    out, overwrite
        A folder for `Comparison.save`.
    """
    recipe = as_recipe(recipe)
    contenders = _named(detectors, recipe)
    if out is not None and not overwrite:
        atomic.refuse_existing(Path(out).expanduser() / name for name in FILES)
    sources: list[Scene | Input] = gather_among(paths, (Scene,), recipe, truth, region)

    result = Comparison([], {}, {name: [] for name in contenders}, [], [])
    pooled = dict.fromkeys(contenders, Agreement())
    warm: set[tuple[object, ...]] = set()
    for source in in_turn(sources):
        file = source.path if isinstance(source, Input) else source.path or Path(source.name)
        with naming(file):
            scene = source if isinstance(source, Scene) else Scene.within(*source.read(recipe))
        if (scene := as_scene(scene, recipe)).truth is None:
            result.unlabelled.append(file)
            continue
        shown = len(result._maps) < _MAPPED and not scene.stacked
        maps = Maps(file.name, scene.shape, _small_truth(scene), {}) if shown else None
        for name, contender in in_turn(contenders.items()):
            try:
                if isinstance(contender, Recipe):
                    _warm_up(scene, contender, warm)
                detection = _run(contender, scene, recipe)
                found = segment(detection, truth=scene.truth)
            except Exception as error:
                error.add_note(f"The detector is {name}, and the file is {file}.")
                raise
            figures = agreement(found, scene.truth)
            curve, areas = _areas(detection, scene.truth, figures)
            if curve is not None:
                result.curves[name].append(curve.thinned())
            pooled[name] += figures
            result.rows.append(_row(str(file), name, areas, figures, detection.seconds))
            if maps is not None:
                maps.scores[name] = np.asarray(pyramid(found.score)[-1], np.float32)
        if maps is not None:
            result._maps.append(maps)
    if not result.rows:
        raise ValueError(
            f"None of the {len(sources)} image(s) has truth. Give a map of the true anomalies: in "
            "the file, or beside it (NAME_truth.png)."
        )
    for name in contenders:
        rows = [row for row in result.rows if row["detector"] == name]
        *means, seconds = (_mean([row[column] for row in rows]) for column in (*_AREAS, "seconds"))
        result.summary[name] = _row("(all)", name, means, pooled[name], seconds)
    if out is not None:
        result.save(out, overwrite)
    return result


def _named(detectors: Any, recipe: Recipe) -> dict[str, Any]:
    """A recipe or a function for each name."""
    if isinstance(detectors, str | Recipe) or callable(detectors):
        detectors = [detectors]
    is_named = isinstance(detectors, Mapping)
    shared = _changes_in(recipe, DATA, OBJECTS)
    named: dict[str, Any] = {}
    for given, each in detectors.items() if is_named else ((None, each) for each in detectors):
        if isinstance(each, str):
            name = each
            contender = _recipe_called(each, recipe).replace(**shared)
        elif isinstance(each, Recipe):
            name = each.detector
            contender = each.replace(**shared)
        elif callable(each):
            name = getattr(each, "__name__", type(each).__name__)
            contender = each
        else:
            raise TypeError(f"A detector must be a name, a Recipe or a function, not {each!r}.")
        name = name if given is None else str(given)
        named[f"{name} ({len(named) + 1})" if name in named else name] = contender
    if not named:
        raise ValueError("Give at least one detector to compare.")
    return named


def _recipe_called(name: str, recipe: Recipe) -> Recipe:
    if name.lower() in DETECTORS:
        return recipe.replace(detector=name)
    if (preset := preset_called(name)) is not None:
        return preset
    known = ", ".join(map(repr, [*DETECTORS, *PRESETS]))
    raise ValueError(f"There is no detector or preset {name!r}. There are: {known}.")


def _changes_in(recipe: Recipe, *groups: str) -> dict[str, Any]:
    return {name: now for name, now in recipe.changes().items() if name in settings_in(*groups)}


def _warm_up(scene: Scene, recipe: Recipe, done: set[tuple[object, ...]]) -> None:
    """Compiling and importing are no part of a detector's time."""
    kind = recipe, np.dtype(scene.data.dtype), scene.band_count > 1
    if kind not in done and recipe.detector != "lartvad":  # which is slow, and compiles nothing
        done.add(kind)
        corner = scene.data[..., :_WARM_UP_SIDE, :_WARM_UP_SIDE]
        with stage(0.1), suppress(ValueError):  # the corner may be empty
            Analysis.run(scene.replace(data=corner, valid=None, truth=None, region=None), recipe)


def _run(contender: Any, scene: Scene, recipe: Recipe) -> Detection:
    if isinstance(contender, Recipe):
        return Analysis.run(scene, contender).detection
    # A function that works in place must not spoil the image for the next detector.
    in_memory = isinstance(scene.data, np.ndarray) and not isinstance(scene.data, np.memmap)
    given = scene.replace(data=scene.data.copy("K") if in_memory else scene.data, truth=None)
    started = time.perf_counter()
    answer = contender(given)
    if answer is None:
        raise TypeError("The function returned nothing; it must return a score.")
    score = keep(as_score(answer))
    seconds = time.perf_counter() - started
    if score.shape != scene.stacked + scene.shape:
        raise ValueError(
            f"The function must return a score of shape {scene.stacked + scene.shape}, "
            f"not {score.shape}. The scene's data are (band, row, col)."
        )
    if scene.allowed is not None:
        score = np.where(scene.allowed, score, np.nan)
    if not isinstance(answer, Detection):
        answer = Detection(score, _below_the_top(score))
    tuned = answer.recipe.replace(**_changes_in(recipe, OBJECTS))
    return replace(answer, score=score, recipe=tuned, seconds=seconds, given_region=scene.region)


def _below_the_top(score: Array) -> float:
    """The threshold of a function's score. A top that is one tie, as in a mask, is flagged."""
    level = choose_threshold(score, Recipe(percentile=FOREIGN_PERCENTILE), default=0)
    values = Values([score])
    return values.next_below(level) if values.survey.low < values.survey.high <= level else level


def _areas(
    detection: Detection, truth: Array, figures: Agreement
) -> tuple[Curve | None, list[float]]:
    """The curve and its areas. Points and a clean image have none, but still count by object."""
    if figures.true_pixels and figures.unscored_objects == figures.true_objects:
        # To leave the image out would raise the mean of a detector that has missed it all.
        rates = np.array([0.0, 1.0]), np.zeros(2), np.array([np.inf, -np.inf])
        return Curve(0, 0, *rates, figures.true_pixels, 1), [0, 0, 0, np.nan]
    try:
        curve = roc(detection, truth)
    except ValueError:
        return None, [np.nan] * len(_AREAS)
    along = threshold_areas(as_score(detection), truth, curve.positives)
    return curve, [curve.auc, curve.average_precision, *along]


def _small_truth(scene: Scene) -> np.ndarray:
    truth = checked_truth(scene.truth, scene.shape)
    return truth if is_points(truth) else np.asarray(pyramid(truth)[-1])


def _row(file: str, name: str, areas: Iterable[float], figures: Agreement, seconds: float) -> Row:
    named = dict(zip(_AREAS, areas, strict=True))
    return {"file": file, "detector": name, **named, **figures.row(), "seconds": seconds}


def _mean(values: list[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan
