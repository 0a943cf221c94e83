"""The score of one image, with its threshold, its review and the objects that follow from them."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from levar import Analysis, Curve, Recipe, Review, Segmentation
from levar.base.arrays import Array
from levar.objects.marks import DECISIONS, UNSIZED
from levar.objects.runs import Runs
from levar.recipe.lesson import Lesson
from napari_levar.layers.geometry import pixel_area
from napari_levar.layers.scenes import MOVES, Source, full_data
from napari_levar.layers.strokes import Painting
from napari_levar.qt.worker import Job, Runner, pause
from napari_levar.session import settings, steps
from napari_levar.session.review.history import History
from napari_levar.session.review.learning import Learning
from napari_levar.session.review.shortlist import Shortlist

PAUSE_MS = 60  # the worker starts once a drag has rested this long
UNSCORED = "Pixels outside the scored area cannot be flagged. Change the region, and run again."

TruthReader = Callable[[], Array | None]


class Result(QObject):
    """An image's result. It lasts as long as the image, so the review outlives each score.

    It draws nothing: layers and docks follow `changed`. `threshold` follows a change at once. One
    worker then does whichever steps are outdated, and ends by setting `counted`.

    Attributes
    ----------
    run
        The analysis of the last run, with nothing decided. None while there is no score.
    recipe
        The settings of what is on the screen: those of `run`, as they were tuned since.
    counted
        The analysis whose objects are listed. While `counting`, it is that of the settings before.
    unaided
        `counted` without decisions or teaching.
    masks
        The mask of `counted` at each level of the score, as from `steps.count`.
    source_layer
        The image that the user has named for a score that was made elsewhere.
    """

    changed = Signal()
    tuned = Signal(object)  # with the new values of the settings
    taught = Signal(object)  # with the lesson that the user asked for

    def __init__(self) -> None:
        super().__init__()
        self.score_layer: Any = None
        self.source_layer: Any = None
        self.take_painting: Callable[[], Painting] = list  # from the mask layer

        self.run: Analysis | None = None
        self.recipe = Recipe()
        self.threshold = np.nan
        self.counted: Analysis | None = None
        self.unaided: Analysis | None = None
        self.masks: list[Array] = []
        self.note = ""
        self.error = ""
        self.truth_problem = ""

        # One for each shape of score: a run as a stack must not cost the image's review.
        self.histories: defaultdict[tuple[int, ...], History] = defaultdict(History)
        self.shape: tuple[int, ...] = ()
        self.exported: Review | None = None
        self.shortlist = Shortlist()
        self.learning = Learning(self)
        self.learning.ready.connect(self._arrange)
        self.learning.failed.connect(self.say)

        self.levels: list[Array] = []  # the score, from its finest level to its coarsest
        self._layer_data: Array = None  # that `run` was made of
        self._new_truth: TruthReader | None = None
        self._preparing = False  # the worker's step comes before the count
        self.aside = Runner(self)  # for a job that the user asks for, about this score
        self._runner = Runner(self)
        self._pause = pause(self, self._work)

    @property
    def name(self) -> str:
        """The name of what was scored."""
        return "" if self.score_layer is None else self.score_layer.name.removesuffix(" score")

    @property
    def is_foreign(self) -> bool:
        """Whether the score was made elsewhere, so that no recipe can make it again."""
        return self.score_layer is not None and (self.run is None or self.run.foreign)

    @property
    def analysis(self) -> Analysis | None:
        """What is on the screen. Its objects are not worked out yet: `counted` has them."""
        if self.run is None:
            return None
        return (self.counted or self.run).replace(  # which keeps the steps that still hold
            detection=self.run.detection,
            scene=self.run.scene,
            truth=self.run.truth,
            recipe=self.recipe,
            review=self.review or None,
            pixel_area=pixel_area(self.score_layer),
        )

    @property
    def curve(self) -> Curve | None:
        """The ROC curve of the detector's own score."""
        return self.run.curve if self.run else None

    @property
    def found(self) -> Segmentation | None:
        return self.counted.found if self.counted else None

    @property
    def counting(self) -> bool:
        return self._pause.isActive() or self._runner.busy

    @property
    def busy(self) -> bool:
        """Whether anything is still to be counted or drawn. A busy runner has a timer going."""
        return any(timer.isActive() for timer in self.findChildren(QTimer))

    @property
    def review(self) -> Review:
        """The user's decisions and painting. Never change it: give `set_review` a copy."""
        return self._history().review

    def show(self, score_layer: Any, analysis: Analysis) -> None:
        """Take a new run, whose score is in the layer already."""
        self._runner.cancel()
        self._watch(score_layer)
        self._new_truth = None
        coarser = list(score_layer.data)[1:] if score_layer.multiscale else []
        self._take(full_data(score_layer), (analysis, [analysis.detection.score, *coarser]))

    def show_foreign(self, score_layer: Any) -> None:
        """Take any image as the score. The worker makes `run` of it."""
        self._watch(score_layer)
        self._outdate()

    def drop_score(self) -> None:
        """Keep only the review, for the next run on the image."""
        self.score_layer.events.disconnect(self)
        self.score_layer = self.run = self.counted = self.unaided = self._layer_data = None
        self.levels = []
        self.masks = []
        self.note = self.error = ""
        self._pause.stop()
        self._runner.cancel()
        self.aside.cancel()
        self.learning.start(None)
        self.shortlist.show(None)
        self.changed.emit()

    def update(self, **changes: Any) -> None:
        """Change how objects are found: `threshold`, `percentile`, `min_area` and so on."""
        before = self._known_threshold()
        self._tune(changes)
        self.note = ""
        if (known := self._known_threshold()) not in (None, before):
            self.threshold = known
        self._outdate()

    def set_truth(self, read_truth: TruthReader) -> None:
        """Judge the score against another truth, which the worker gets from `read_truth`."""
        self._new_truth = read_truth
        self._outdate()

    def set_source(self, layer: Any) -> None:
        """Name the image layer behind a score that came without one, for spectra and export."""
        if self.run is None:
            return
        scene = self._scene_of_score_file()
        if layer is not None:
            source = Source(layer)
            scene = source.scene(source.guess_band_axis())
            if scene.shape != self.shape[-2:]:
                raise ValueError(
                    f"{layer.name!r} has shape {scene.shape}, but the score has shape "
                    f"{self.shape[-2:]}."
                )
        self.source_layer = layer
        self.run = self.run.replace(scene=scene)
        self.learning.start(self.run)
        self._runner.cancel()
        self._outdate()

    def set_review(self, review: Review) -> None:
        """Go on with this review, as one step that can be undone."""
        self._history().replace(review)
        self.note = ""
        self._review_changed()

    def decide(
        self, labels: Any, decision: str | None, *, kind: str | None = None, example: bool = True
    ) -> None:
        """Mark one object of `found`, or several, "accepted", "rejected" or "", as one step.

        `kind` names them too. With None for the decision, that is all.
        """
        labels = np.atleast_1d(labels)
        if (found := self.found) is not None and len(labels):
            review = self.review.copy()
            if decision is not None:
                review.decide(found, labels, decision, example=example)
            if kind is not None:
                review.name(found, labels, kind)
            self.shortlist.mark(found.rows_of(labels), decision, kind)
            self.set_review(review)

    def accept_above(self) -> None:
        """Accept the undecided objects down to the current one. They teach nothing."""
        objects = self.shortlist
        self.decide(objects.labels(objects.undecided(above=True)), "accepted", example=False)

    def reject_rest(self) -> None:
        """Reject all that is undecided. They teach nothing."""
        objects = self.shortlist
        self.decide(objects.labels(objects.undecided()), "rejected", example=False)

    def set_grouped(self, grouped: bool) -> None:
        """List the objects in groups of lookalikes, or as one list."""
        self.learning.is_grouping = grouped
        if grouped:
            self.learning.get_ready()
        else:
            self.shortlist.group(None)
        self._arrange()
        self.changed.emit()

    def find_more(self) -> None:
        """Add the fainter objects that are like the accepted ones, as one step."""
        found = self.found
        review = self.review
        if found is None or not len(review.examples("accepted")):
            self.say("Accept an object first, or add one that was missed.")
            return
        recipe = self.recipe
        self.learning.ask(
            lambda teacher: teacher.more(found, review, recipe), partial(self._add, review, recipe)
        )
        self.say("Looking for more…")

    def make_lesson(self) -> None:
        """Make a lesson of the decisions, for `taught`. The list stays as it is."""
        found = self.found
        review = self.review
        if found is None or not any(len(review.examples(each)) for each in DECISIONS):
            self.say("Accept or reject some objects first.")
            return
        self.learning.ask(lambda teacher: teacher.lesson(found, review), self._take_lesson)

    def accept_pixel(self, pixel: tuple[int, ...]) -> None:
        """Accept a target that was missed."""
        if (found := self.found) is None:
            return
        if np.isnan(found.score[pixel]):
            self.say(UNSCORED)
            return
        note = f"Accepted the target at row {pixel[-2]}, column {pixel[-1]}"
        record = self.shortlist.record_at(pixel)
        if record is not None and self.shortlist.decisions[record] != "rejected":
            note += ", which was counted already"
        review = self.review.copy()
        review.accept_at(found, pixel, self.run.scene if self.run else None)
        if len(review.pixels(self.shape, UNSIZED)) > len(self.review.pixels(self.shape, UNSIZED)):
            note += ". It could not be outlined, so it has no size until you paint it"
        self.shortlist.choose([])
        self.set_review(review)
        self.say(f"{note}.")

    def say(self, note: str) -> None:
        self.note = note
        self.changed.emit()

    def painted(self) -> None:
        self._review_changed()

    def undo(self) -> None:
        self._history().undo()
        self._review_changed()

    def redo(self) -> None:
        self._history().redo()
        self._review_changed()

    def require_analysis(self) -> Analysis:
        if (analysis := self.analysis) is None:
            raise ValueError("There is no result yet. Press Run first.")
        return analysis

    def _watch(self, score_layer: Any) -> None:
        self.score_layer = score_layer
        for name in ("data", *MOVES):
            getattr(score_layer.events, name).connect(self._outdate)

    def _scene_of_score_file(self) -> Any:
        """What the file of a one-plane score says about it, if it came from one."""
        source = Source(self.score_layer)
        return source.scene(None) if self.score_layer.ndim == 2 and source.origin else None

    def _tune(self, changes: dict[str, Any]) -> None:
        tuned = self.recipe.replace(**changes)
        if settings.scores_by_pixel_size(tuned):  # the image will be run again for a new one
            self.recipe = tuned.replace(pixel_size=self.recipe.pixel_size)
        else:
            self.recipe = tuned
        for group in settings.TUNED_GROUPS:
            if changes.keys() & group:
                self.tuned.emit(settings.values(tuned, group))

    def _history(self) -> History:
        """The history, brought up to date with what was painted."""
        history = self.histories[self.shape]
        if painting := self.take_painting():
            review = history.review.copy()
            self.note = ""
            for pixels, flagged in painting:
                review.paint(pixels, flagged, self.found)
                if flagged and self.levels and np.isnan(self.levels[0][pixels]).any():
                    self.note = UNSCORED
            history.replace(review)
        return history

    def _review_changed(self) -> None:
        if self.review:
            self.learning.get_ready()
        self._arrange()
        self._outdate()

    def _arrange(self) -> None:
        """Bring the groups, or the order of the undecided objects, up to date."""
        objects = self.shortlist
        if not self.learning.knows(objects.found):
            return
        if self.learning.is_grouping and (groups := self.learning.groups) is not None:
            if objects.groups is None or not np.array_equal(objects.groups, groups):
                objects.group(groups)
        elif objects.is_ranked and (ranks := self.learning.ranks(self.review)) is not None:
            objects.rank(ranks)

    def _add(self, asked_of: Review, recipe: Recipe, objects: Runs) -> None:
        if self.found is None:
            return
        if asked_of is not self.review or recipe is not self.recipe:
            self.find_more()
        elif not objects:
            self.say("Nothing more is like the accepted objects.")
        else:
            review = self.review.copy()
            review.add(self.found, objects)
            self.shortlist.choose([])  # the review goes on from the first that is undecided
            self.set_review(review)
            count = len(objects.firsts)
            self.say(f"Added {count:,} like the accepted objects. Undo takes them away again.")

    def _take_lesson(self, lesson: Lesson) -> None:
        self.taught.emit(lesson)
        self.say(f"From now on, runs use a lesson of {lesson}.")

    def _known_threshold(self) -> float | None:
        return self.run.replace(recipe=self.recipe).known_threshold() if self.run else None

    def _outdate(self) -> None:
        """Have the worker catch up with a change."""
        if self.score_layer is not None:
            if not self._preparing:  # a drag must not throw away a slow step that still holds
                self._runner.cancel()
            self.error = ""
            self._pause.start(PAUSE_MS)
        self.changed.emit()

    def _work(self) -> None:
        """Start the first step that is outdated. Each leads back here when it is done."""
        if self._runner.busy:
            return
        data = full_data(self.score_layer)
        self._preparing = True
        if data is not self._layer_data:
            job: Job = partial(steps.analyse_foreign, data, self._scene_of_score_file(), self.run)
            self._runner.start(job, partial(self._take, data), self._fail)
        elif self.run is not None and self._new_truth is not None:
            job = partial(steps.judge, self.run, self._new_truth)
            self._runner.start(job, partial(self._judged, self._new_truth), self._fail)
        elif (analysis := self.analysis) is not None:
            self._preparing = False
            job = partial(steps.count, analysis, self.unaided)
            self._runner.start(job, partial(self._counted, analysis), self._fail)

    def _take(self, layer_data: Array, scored: tuple[Analysis, list[Array]]) -> None:
        """Go on with a new score, given as its analysis and its levels."""
        analysis, levels = scored
        self._history()  # what was painted belongs to the score before
        before = self.recipe
        if not (analysis.foreign and self.run is not None and self.run.foreign):
            self.recipe = analysis.recipe
        self.note = ""
        lost_value = isinstance(before.threshold, float) and self.recipe.threshold is None
        if lost_value and not settings.same_scale(before, self.recipe):
            self.note = "The score has another scale, so the threshold is its default."
        self._layer_data = layer_data
        self.levels = levels
        self.shape = tuple(levels[0].shape)
        if analysis.review is not None:  # saved work, which was reopened
            self.exported = analysis.review
            self._history().replace(analysis.review)
        self.counted = self.unaided = None
        self.aside.cancel()
        self.learning.start(analysis)
        self.shortlist.show(None)
        self._judged(None, (analysis.replace(review=None), analysis.curve_problem))

    def _judged(self, read_truth: TruthReader | None, judged: tuple[Analysis, str]) -> None:
        self.run, self.truth_problem = judged
        if read_truth is self._new_truth:
            self._new_truth = None
        if self.recipe.needs_truth and self.run.curve is None:
            self._tune(settings.NO_THRESHOLD)
            self.note = "That threshold needs truth, so the default is used."
        known = self._known_threshold()
        self.threshold = self.run.detection.default_threshold if known is None else known
        self._outdate()

    def _counted(self, analysis: Analysis, count: tuple[Analysis, list[Array]]) -> None:
        if (self.review or None) is not analysis.review:  # a script has painted meanwhile
            self._outdate()
            return
        before = self.counted
        self.counted = analysis
        self.unaided, self.masks = count
        self.threshold = analysis.found.threshold
        in_place = before is not None and settings.same_objects(before.recipe, self.recipe)
        self.shortlist.show(analysis.found, in_place=in_place)
        self.learning.follow(analysis.found)
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.counted = self._new_truth = None
        self.error = message
        self.shortlist.show(None)
        self.changed.emit()
