"""One threshold for a whole study, chosen on its labelled images."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from levar.base.arrays import Array
from levar.base.brief import listed, significant
from levar.base.points import checked_truth
from levar.base.progress import Progress, in_turn, reports_progress, stage
from levar.detection.result import Detection
from levar.evaluation.ranks import Values
from levar.evaluation.thresholds import study_threshold
from levar.objects.agreement import Agreement, agreement, percent
from levar.objects.segmentation import segment
from levar.recipe.settings import SCORING, Recipe, as_recipe
from levar.workflow.analysis import Analysis
from levar.workflow.inputs import Input, gather_among, naming
from levar.workflow.kept import Kept, Work, read_input

RULES = "objects", "f1", "youden"
GOOD = 0.8  # the lower of precision and recall
USABLE = 0.6
_FEW_MARKS = 20
_STEPS = 16  # thresholds tried for each halving of their height over the background
_HELD_BYTES = 2**30  # further scores wait on disk

Member = str | PathLike[str] | Input | Analysis


@dataclass(frozen=True, repr=False)
class Study:
    """The recipe with the chosen threshold, and how well that finds the marked objects.

    Attributes
    ----------
    rows, agreement
        The figures of each labelled image, and of all together. They chose the threshold, so these
        flatter it.
    held_out
        The same with each image's threshold chosen on the other images: what to expect of new
        ones. None for one image, or a rule other than "objects".
    unlabelled
        The files that had no truth, and so no say.
    """

    recipe: Recipe
    rows: list[dict[str, object]]
    unlabelled: list[Path]
    agreement: Agreement
    held_out: Agreement | None

    @property
    def threshold(self) -> float:
        return float(self.recipe.threshold or 0)

    @property
    def reliable(self) -> bool:
        """Whether precision and recall are good enough to count with, on images left out."""
        return self.held_out is not None and _weaker(self.held_out) >= GOOD

    @property
    def verdict(self) -> str:
        """Precision and recall, and what they are good for, in plain sentences."""
        figures = self.held_out or self.agreement
        where = "Leaving one image out at a time" if self.held_out else "On the same image(s)"
        text = (
            f"{where}, precision is {percent(figures.object_precision)} and recall "
            f"{percent(figures.object_recall)}, over {figures.true_objects:,} marked object(s). "
        )
        if _weaker(figures) < USABLE:
            return (
                text + "That is too poor to count with: review every image, or change the settings."
            )
        if self.held_out is None:
            return (
                text + "That flatters. For a fair figure, choose by objects on two images or more."
            )
        if not self.reliable:
            return text + "Counts will be rough: review each image before you use its count."
        few = ", but so few marks leave that uncertain" * (figures.true_objects < _FEW_MARKS)
        return text + f"That is good enough to count with{few}."

    @property
    def facts(self) -> list[str]:
        """Sentences on the threshold, and on what had no say in it."""
        lines = [f"The threshold is {self.threshold:.4g}, from {len(self.rows):,} image(s)."]
        lines += self.agreement.caveats
        if names := [path.name for path in self.unlabelled]:
            lines.append(f"Left out, having no truth: {listed(names, 5)}.")
        return lines

    def __repr__(self) -> str:
        threshold, *caveats = self.facts
        return "\n".join([threshold, self.verdict, *caveats])


class _Labelled(NamedTuple):
    name: str
    detection: Detection
    truth: Array


@reports_progress
def study(
    paths: Member | Iterable[Member],
    recipe: Recipe | None = None,
    *,
    rule: str = "objects",
    false_alarm_rate: float | None = None,
    truth: str | PathLike[str] | None = None,
    region: str | PathLike[str] | None = None,
    kept: bool = False,
    progress: Progress | None = None,
) -> Study:
    """Score the images that have truth, and choose the one threshold that serves them best.

    Parameters
    ----------
    paths
        Files and folders, as in `run_batch`, and results of `analyse`. Such a result is scored
        again only if its settings differ from `recipe`, and its review plays no part. A file that
        cannot be read is an error, as it would shift the threshold.
    rule
        "objects" for the best object F1; the truth may be points. Or by pixel, "f1" or "youden".
    false_alarm_rate
        Instead of `rule`: flag at most this share of the normal pixels.
    truth, region, kept
        For the files, as in `run_batch`.
    """
    recipe = as_recipe(recipe)
    if rule not in RULES:
        raise ValueError(f"rule must be 'objects', 'f1' or 'youden', not {rule!r}.")
    rate = Recipe(false_alarm_rate=false_alarm_rate).false_alarm_rate
    members = gather_among(paths, (Input, Analysis), recipe, truth, region)
    with stage(0.7):
        images, unlabelled = _score_all(members, recipe, kept)

    def judge(level: float) -> list[Agreement]:
        settings = recipe.replace(threshold=level)
        return [
            agreement(segment(image.detection, recipe=settings), image.truth)
            for image in in_turn(images, 0.1)
        ]

    scores = [image.detection.score for image in images]
    held_out = None
    if rule == "objects" and rate is None:
        level, figures, held_out = _best_for_objects(scores, judge)
    else:
        by_pixel = "f1" if rule == "objects" else rule
        truths = [image.truth for image in images]
        level = study_threshold(scores, truths, rule=by_pixel, false_alarm_rate=rate)
        figures = judge(level)
    rows: list[dict[str, object]] = [
        {"file": image.name, **each.row()} for image, each in zip(images, figures, strict=True)
    ]
    pooled = sum(figures, Agreement())
    judged = held_out or pooled
    chosen = {
        "threshold": level,
        "images": len(images),
        "marks": judged.true_objects,
        "precision": float(np.nan_to_num(judged.object_precision)),
        "recall": float(np.nan_to_num(judged.object_recall)),
        "by_objects": int(rule == "objects" and rate is None),
        "left_out": int(held_out is not None),
    }
    return Study(recipe.replace(threshold=level, chosen=chosen), rows, unlabelled, pooled, held_out)


def _score_all(
    members: list[Input | Analysis], recipe: Recipe, kept: bool
) -> tuple[list[_Labelled], list[Path]]:
    images = []
    unlabelled = []
    held = 0
    for source in in_turn(members):
        scene = source.scene if isinstance(source, Analysis) else None
        path = source.path if isinstance(source, Input) else Path(scene.name if scene else "score")
        with naming(path):
            if (analysis := _scored(source, recipe, kept)) is None:
                unlabelled.append(path)
                continue
            score = analysis.detection.score
            truth = checked_truth(analysis.truth, score.shape)
        if isinstance(score, np.ndarray) and (held := held + score.nbytes) > _HELD_BYTES:
            score = _on_disk(score)
        lean = replace(analysis.detection, score=score, voxel_score=None, untaught=None)
        images.append(_Labelled(str(path), replace(lean, given_region=analysis.region), truth))
    if not images:
        raise ValueError(
            f"None of the {len(members)} image(s) has truth. A study needs the true anomalies of "
            "some of them: marks, a map in the file, or a file beside it (NAME_truth.png, or "
            "NAME_points.csv)."
        )
    return images, unlabelled


def _scored(source: Input | Analysis, recipe: Recipe, kept: bool) -> Analysis | None:
    """None if it has no truth."""
    if isinstance(source, Input):
        scene, region = read_input(source, recipe)
        shape = scene.stacked + scene.shape
        work = Kept.of(source.path, shape, recipe.variable).work if kept else Work()
        scene = work.apply(scene, source, region, recipe)
        return None if scene.truth is None else Analysis.run(scene, work.fitted(recipe))
    if source.truth is None:
        return None
    made = source.detection.recipe
    if source.foreign or all(getattr(made, name) == getattr(recipe, name) for name in SCORING):
        return source
    if source.scene is None:
        raise ValueError("It was scored with other settings, and its image is not at hand.")
    return Analysis.run(source.scene, recipe, mask=source.region, truth=source.truth)


def _on_disk(score: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryFile() as file:  # it lasts as long as the mapping
        score.tofile(file)
        file.flush()
        return np.memmap(file, score.dtype, "r+", shape=score.shape)


def _best_for_objects(
    scores: list[Array], judge: Callable[[float], list[Agreement]]
) -> tuple[float, list[Agreement], Agreement | None]:
    """The threshold, each image's figures there, and those with each image left out in turn.

    Thresholds come down from the top in halves until false objects abound, and then close in on
    the best. Of equally good ones the middle one wins, as it is the safest for other images.
    """
    _, _, top, sample = Values(scores).survey
    if np.isnan(top):
        raise ValueError("No pixel of these images has a score.")
    ground = float(np.median(sample[np.isfinite(sample)]))
    tried: dict[int, list[Agreement]] = {}

    def level(step: int) -> float:
        return significant(ground + (top - ground) * 2 ** (-step / _STEPS), 7)

    def attempt(*steps: int) -> None:
        tried.update({step: judge(level(step)) for step in set(steps) - set(tried) if step >= 0})

    for step in range(0, 40 * _STEPS, _STEPS):
        attempt(step)
        every = sum(tried[step], Agreement())
        if not every.true_objects:
            raise ValueError("Nothing is marked in these images, so no threshold is the best.")
        flooded = np.mean(sample > level(step)) > 0.25
        if flooded or every.found_objects > 4 * every.true_objects + 10 * len(scores):
            break
    for gap in (8, 4, 2, 1):
        best = _best_steps(tried)
        attempt(best[0] - gap, best[0] + gap, best[-1] - gap, min(best[-1] + gap, max(tried)))
    best = _best_steps(tried)
    attempt((best[0] + best[-1]) // 2)
    chosen = _middle(_best_steps(tried))
    left_out = [tried[_middle(_best_steps(tried, k))][k] for k in range(len(scores))]
    return level(chosen), tried[chosen], sum(left_out, Agreement()) if len(scores) > 1 else None


def _best_steps(tried: dict[int, list[Agreement]], without: int | None = None) -> list[int]:
    """Those with the best pooled F1, in order, perhaps `without` one image."""
    merits = {}
    for step, figures in sorted(tried.items()):
        used = [each for number, each in enumerate(figures) if number != without]
        objects = sum(each.found_objects + each.true_objects for each in used)
        merits[step] = sum(each.matches for each in used) / objects if objects else 1.0
    return [step for step, merit in merits.items() if merit == max(merits.values())]


def _middle(steps: list[int]) -> int:
    return min(steps, key=lambda step: abs(2 * step - steps[0] - steps[-1]))


def _weaker(figures: Agreement) -> float:
    return float(np.nan_to_num([figures.object_precision, figures.object_recall]).min())
