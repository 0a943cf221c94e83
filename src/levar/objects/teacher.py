"""From accepted and rejected objects to a lesson, and to the score that it gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import keep
from levar.detection.result import Detection
from levar.detection.run import score_scene
from levar.detection.teaching.looks import picked
from levar.detection.teaching.rescoring import Verdict, examples_in, likeness, looks_of, rescored
from levar.evaluation.scores import as_score
from levar.objects.review import ACCEPTED, REJECTED, Review
from levar.objects.runs import Runs
from levar.objects.segmentation import Segmentation, segment
from levar.recipe.lesson import COUNT, FACTS, MOST_EXAMPLES, MOST_REACH, WIDTH, Lesson, as_lesson
from levar.scene import Scene

RECENT = 200  # of each decision; earlier ones are not looked at
_LEAST_REACH = 10
_MOST_NUMBERS = 20_000  # for each decision, which keeps a recipe of thousands of bands small


class Teacher:
    """Reads the scene once, and then rescores `detection` quickly after each decision.

    Examples that its recipe has already are kept. A ValueError says why it cannot be taught.
    """

    @reports_progress
    def __init__(
        self, scene: Scene, detection: Detection, *, progress: Progress | None = None
    ) -> None:
        self._scene, self._detection, self._before = scene, detection, detection.recipe.taught
        own = _untaught(scene, detection)
        self._own = own = replace(own, score=keep(as_score(own)))
        reach = _reach(own) if self._before is None else self._before["reach"]
        self._looks = looks_of(scene, own, reach, self._before)
        self._measured: dict[bytes, np.ndarray] = {}
        if trial := self.lesson([Runs([0], [1])], []):  # all is loaded before the first decision
            Verdict(self._looks, trial)

    def peaks(self, found: Segmentation, review: Review) -> np.ndarray:
        """For each object in `found`, taught or not, the number by which to rank it now."""
        lesson = self._lesson_of(review)
        at = found.table["peak_row"], found.table["peak_col"]
        heights = picked(self._own.score[None], *at)[0]
        if lesson is None:
            return heights
        looks = picked(self._looks.everywhere, *at)
        return heights * np.exp(Verdict(self._looks, lesson).for_ranking(looks))

    @reports_progress
    def taught(self, review: Review, *, progress: Progress | None = None) -> Detection:
        """The whole score, taught by the review's examples."""
        return self.under(self._lesson_of(review))

    def under(self, lesson: Lesson | None) -> Detection:
        """The whole score, taught by what `lesson` gave."""
        if lesson is None or lesson is self._before:
            return self._detection
        taught = rescored(self._own, self._looks, lesson)
        return replace(taught, score=keep(taught.score))

    def lesson(self, accepted: Sequence[Runs], rejected: Sequence[Runs]) -> Lesson | None:
        """What these objects teach, with what was taught before."""
        if not accepted and not rejected:
            return self._before
        bands, known = self._looks.bands, self._scene.wavelengths
        return as_lesson(
            {
                "band_count": self._scene.band_count,
                "bands": bands,
                "wavelengths": () if known is None or np.isnan(known).any() else known[bands],
                "reach": self._looks.reach,
                ACCEPTED: self._thinned(self._rows(accepted, ACCEPTED)),
                REJECTED: self._thinned(self._rows(rejected, REJECTED)),
            }
        )

    def _lesson_of(self, review: Review) -> Lesson | None:
        return self.lesson(review.examples(ACCEPTED, RECENT), review.examples(REJECTED, RECENT))

    def _rows(self, objects: Sequence[Runs], kind: str) -> np.ndarray:
        """One row for each example, oldest first. An object is measured only once."""
        keys = [runs.starts.tobytes() + runs.stops.tobytes() for runs in objects]
        new = {
            key: runs for key, runs in zip(keys, objects, strict=True) if key not in self._measured
        }
        windows = [runs.bounds(0, self._scene.shape) for runs in new.values()]
        measures = self._looks.measure([window[1:] for window in windows])
        for (key, runs), window, measured in zip(new.items(), windows, measures, strict=True):
            inside = runs.mask(window)
            self._measured[key] = self._row(*(part[..., inside] for part in measured))
        before = [] if self._before is None else list(examples_in(self._looks, self._before, kind))
        rows = {row[1:].tobytes(): row for row in [*before, *(self._measured[k] for k in keys)]}
        return np.array([row for row in rows.values() if row[FACTS:].any()])

    def _row(self, contrasts: np.ndarray, forms: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each pixel's colour counts by its score, and not by its strength as well."""
        scores = np.nan_to_num(scores).clip(1e-30, 1e30)
        lengths = np.linalg.norm(self._looks.whitener @ contrasts, axis=0)
        contrast = contrasts @ (scores / scores.max() / np.where(lengths > 0, lengths, np.inf))
        height = scores.max() / max(self._looks.threshold, 1e-30)
        form = forms[:, scores.argmax()] if height > 0.5 else (0, 1)  # a lower hill is mostly noise
        return np.array([float(f"{x:.6g}") for x in (1, height, *form, *contrast)])

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        """The newest example and those least like each other. Each stands for the nearest rest."""
        most = int(np.clip(_MOST_NUMBERS // rows.shape[-1] if len(rows) else 1, 1, MOST_EXAMPLES))
        if len(rows) <= most:
            return rows
        looks = self._looks.of(rows)
        alike = likeness(looks, rows[:, WIDTH] > 0, looks)
        np.fill_diagonal(alike, np.inf)
        kept = [len(rows) - 1]
        while len(kept) < most:
            kept.append(int(alike[kept].max(axis=0).argmin()))
        counts = np.bincount(alike[kept].argmax(axis=0), rows[:, COUNT], most)
        return np.column_stack([counts, rows[kept, 1:]])


def _untaught(scene: Scene, detection: Detection) -> Detection:
    if not scene.stacked and detection.score.shape != scene.shape:
        raise ValueError(
            f"Teaching needs the score of one image or cube, but the score has shape "
            f"{detection.score.shape} and the image {scene.shape}."
        )
    if detection.untaught is not None or detection.recipe.taught is None:
        return detection.untaught or detection
    # It was reopened from a file, which holds only the taught score.
    return score_scene(scene.within(detection.given_region), detection.recipe.replace(taught=None))


def _reach(own: Detection) -> int:
    """Surroundings reach well past the wider of the strongest objects."""
    areas = segment(own, threshold=own.default_threshold).table["area"][:50]
    width = np.sqrt(np.quantile(areas, 0.75)) if len(areas) else 0
    return int(np.clip(round(1.5 * width), _LEAST_REACH, MOST_REACH))
