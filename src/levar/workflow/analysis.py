"""One scene through one recipe: read, detect, segment, evaluate."""

from __future__ import annotations

import base64
import copy
import dataclasses
import html
import io
import time
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import levar
from levar.base.arrays import Array, is_dask
from levar.base.points import checked_truth, is_points
from levar.base.progress import Progress, reports_progress, stage
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import ScoreSummary, summarise
from levar.objects.teaching.teacher import score_taught
from levar.recipe.settings import SCORING, SETTINGS, Recipe, as_recipe
from levar.scene import Scene
from levar.workflow.detecting import (
    Image,
    as_scene,
    reference_scene,
    with_references,
    with_threshold,
)

if TYPE_CHECKING:
    from levar import Agreement, Curve, Detection, Review, Segmentation

# A score from elsewhere has no default threshold, so it starts with its top half percent.
FOREIGN_PERCENTILE = 99.5

# What each step is worked out from. A change to one of these outdates it.
_OBJECTS = {"detection", "recipe", "scene", "truth", "review", "_marks", "pixel_area"}
_MADE_FROM = {
    "summary": {"detection"},
    "_judged": {"detection", "truth", "region"},
    "_found": _OBJECTS,
    "_agreement": _OBJECTS | {"region"},
}


@dataclass(eq=False, repr=False)
class Analysis:
    """A score, with all that it is judged by.

    `found`, `curve`, `agreement` and `summary` are worked out when they are first read.
    `replace` gives another threshold, review or truth without scoring again.

    Attributes
    ----------
    scene
        None for a score whose image is not at hand.
    recipe
        That of the detection, but for the settings that make objects of the score.
    truth
        A map, or one (row, col) point for each true object.
    region
        The mask that the user gave, not the automatic region.
    pixel_area
        As in `segment`.
    foreign
        Whether the score was made elsewhere, so that no recipe can make it again.
    """

    scene: Scene | None
    recipe: Recipe
    detection: Detection
    _: dataclasses.KW_ONLY
    truth: Array | None = None
    region: Array | None = None
    review: Review | None = None
    pixel_area: float | None = None
    foreign: bool = False

    @classmethod
    def run(
        cls,
        data: Image,
        recipe: Recipe,
        *,
        mask: Array | None = None,
        truth: Array | None = None,
        since: Image | None = None,
    ) -> Analysis:
        """Score the data, and no more. `truth` stands in for the scene's."""
        from numba.core.event import install_timer

        started = time.perf_counter()
        compiling = list[float]()
        with install_timer("numba:compiler_lock", compiling.append):
            scene = as_scene(data, recipe).within(mask)
            earlier = None if since is None else reference_scene(since, recipe)
            detection = score_taught(scene, recipe, earlier)
            score = _kept(detection.score)  # a lazy one was only planned
        seconds = max(time.perf_counter() - started - sum(compiling), 0.0)
        detection = dataclasses.replace(detection, score=score, seconds=seconds)
        truth = scene.truth if truth is None else truth
        return cls(scene, recipe, detection, truth=truth, region=scene.region)

    @classmethod
    def of_score(cls, score: Array, scene: Scene | None = None) -> Analysis:
        """The analysis of a score that was made elsewhere, from the image `scene`."""
        score = _kept(as_score(score))
        recipe = Recipe(percentile=FOREIGN_PERCENTILE)
        summary = summarise(score)
        detection = levar.Detection(score, summary.value_at(FOREIGN_PERCENTILE), recipe)
        analysis = cls(scene, recipe, detection, foreign=True)
        analysis.summary = summary
        return analysis

    def replace(self, **changes: Any) -> Analysis:
        """A copy with other attributes or recipe settings. It keeps what they do not outdate."""
        other = copy.copy(self)
        for field in dataclasses.fields(self):
            if field.name in changes:
                setattr(other, field.name, changes.pop(field.name))
        recipe = other.recipe.replace(**changes)
        for name in changes.keys() & set(SCORING) - {"pixel_size", "taught"}:
            if getattr(recipe, name) != getattr(other.detection.recipe, name):
                raise ValueError(f"Another {name} needs a new score. Give it to levar.analyse.")
        other.recipe = recipe
        if recipe.pixel_size != self.recipe.pixel_size and SETTINGS["widths"].applies(recipe):
            other._score_at_its_scale()
        return other

    def _score_at_its_scale(self) -> None:
        """The widths that are sought are in mm, so another pixel size finds other spots."""
        if self.scene is None:
            raise ValueError("Another pixel_size needs a new score. Give it to levar.analyse.")
        scene = self.scene.replace(pixel_size=self.recipe.pixel_size)
        again = Analysis.run(scene, self.recipe)
        self.scene = again.scene
        self.detection = with_threshold(again.detection, self.full_truth)

    def work_out(self, *steps: str) -> Analysis:
        """Do steps such as "found" now, on this thread, so that reading them later is free."""
        for step in steps:
            getattr(self, step)
        return self

    @property
    def found(self) -> Segmentation:
        """The objects, with the review applied."""
        self._follow_review()
        return self._found

    @property
    def agreement(self) -> Agreement | None:
        """The precision and recall of `found`. None without truth."""
        self._follow_review()
        return self._agreement

    @cached_property
    def summary(self) -> ScoreSummary:
        """The score's histogram and percentiles."""
        return summarise(self.detection.score)

    @property
    def curve(self) -> Curve | None:
        """The ROC curve. None without truth, or for the reason in `curve_problem`."""
        return self._judged[0]

    @property
    def curve_problem(self) -> str:
        return self._judged[1]

    @property
    def full_truth(self) -> Array | None:
        """The truth in the shape of the score."""
        return None if self.truth is None else checked_truth(self.truth, self.detection.score.shape)

    @property
    def pixel_size(self) -> float | None:
        """The width of a pixel in mm, where known."""
        return self.recipe.pixel_size or self.detection.pixel_size

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on how the scene was read, scored and judged."""
        notes = (*(self.scene.notes if self.scene else ()), *self.detection.notes)
        if self.curve_problem and not is_points(self.full_truth):
            return (*notes, f"There is no ROC curve. {self.curve_problem}")
        return notes

    def automatic(self) -> Analysis:
        """The same without the review."""
        return self.replace(review=None) if self.review else self

    def untaught(self) -> Analysis:
        """The detector's own result: without the review, and without teaching."""
        if (own := self.detection.untaught) is None:
            return self.automatic()
        return self.replace(review=None, detection=own, taught=None)

    def known_threshold(self) -> float | None:
        """The recipe's threshold, where `summary` gives it without a pass over the score."""
        recipe = self.recipe
        if recipe.percentile is not None:
            return self.summary.value_at(recipe.percentile)
        if isinstance(recipe.threshold, str) or recipe.false_alarm_rate is not None:
            return None
        return self.detection.default_threshold if recipe.threshold is None else recipe.threshold

    def _follow_review(self) -> None:
        """A review may be changed in place, which outdates the objects just as a new one does."""
        self._marks = getattr(self.review, "marks", None)

    @cached_property
    def _found(self) -> Segmentation:
        return levar.segment(
            self.detection,
            recipe=self.recipe,
            truth=self.full_truth,
            review=self.review,
            pixel_area=self.pixel_area,
            georeference=self.scene.georeference if self.scene else None,
        )

    @cached_property
    def _agreement(self) -> Agreement | None:
        if self.truth is None:
            return None
        return levar.agreement(self.found, self.truth, mask=self.region)

    @cached_property
    def _judged(self) -> tuple[Curve | None, str]:
        if (truth := self.full_truth) is None:
            return None, ""
        try:
            return levar.roc(self.detection, truth, mask=self.region), ""
        except ValueError as error:  # a clean scene's truth is empty, and its result still stands
            return None, str(error)

    def __setattr__(self, name: str, value: Any) -> None:
        if value is not vars(self).get(name, ...):
            for step in [step for step, sources in _MADE_FROM.items() if name in sources]:
                vars(self).pop(step, None)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        name = f" of {self.scene.name!r}" if self.scene else ""
        maker = "another program" if self.foreign else self.recipe.detector
        parts = [f"{self.found.count:,} object(s) above {self.found.threshold:.4g}"]
        parts += ["reviewed"] * bool(self.review)
        parts += ["taught"] * bool(self.detection.untaught)
        parts += [] if self.agreement is None else [f"{self.agreement.false_objects:,} false"]
        parts += [] if self.curve is None else [f"AUC {self.curve.auc:.4f}"]
        caveats = self.agreement.caveats if self.agreement else []
        return "\n".join([f"<Analysis{name} by {maker}: {', '.join(parts)}>", *caveats])

    def _repr_html_(self) -> str:
        """For a notebook: the same text, and the picture that `export` writes as its overview."""
        from levar.io.write.overview import write_overview

        png = io.BytesIO()
        curves = {} if self.curve is None else {"": self.curve}
        write_overview(png, self.scene, self.found, curves, "", self.pixel_size)
        picture = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        return f'<pre>{html.escape(repr(self))}</pre><img src="{picture}" style="max-width: 100%">'


@reports_progress
def analyse(
    scene: Image,
    recipe: Recipe | None = None,
    *,
    mask: Array | None = None,
    truth: Array | str | PathLike[str] | None = None,
    review: Review | None = None,
    like: Any = None,
    normal: Any = None,
    since: Image | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Analysis:
    """Run a recipe on a scene, an array or a file.

    Parameters
    ----------
    mask
        (row, col); True marks the pixels to analyse.
    truth
        A map of the true anomalies, a point on each, or a file of either. By default the scene's,
        or the one beside a file.
    review
        Decisions and painting to apply to the objects.
    like, normal, since
        As in `detect`.
    **settings
        Any field of `Recipe`, as in `detect`.
    """
    recipe = as_recipe(recipe, **settings)
    reading = recipe if truth is None else recipe.replace(truth_variable="")
    scene = as_scene(scene, reading, channel_axis=settings.get("channel_axis"), given=settings)
    with stage(0.8):
        recipe = with_references(recipe, like=like, normal=normal)
        analysis = Analysis.run(scene, recipe, mask=mask, since=since)
    if isinstance(truth, str | PathLike):
        truth = levar.read_truth(
            truth,
            analysis.detection.score.shape,
            variable=recipe.truth_variable,
            georeference=scene.georeference,
            pixel_size=analysis.pixel_size,
        )
    if truth is not None:
        analysis.truth = scene.aligned(truth)
    analysis.detection = with_threshold(analysis.detection, analysis.full_truth)
    analysis.review = review.copy() if isinstance(review, levar.Review) else review
    return analysis.work_out("found", "curve")


def _kept(score: Array) -> Array:
    """A lazy score is computed once, since every later step reads it again."""
    if not is_dask(score):
        return score
    from levar.blocks.chunks import keep

    return keep(score)
