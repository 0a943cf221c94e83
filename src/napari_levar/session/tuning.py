"""What the user has set and decided for one score, and the analysis that follows from it."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from levar import Analysis, Curve, Recipe, Review, Segmentation
from levar.base.arrays import Array
from napari_levar.layers.geometry import pixel_area
from napari_levar.layers.pairing import scene_as_read, scene_under
from napari_levar.layers.scenes import MOVES, full_data, unwrapped
from napari_levar.layers.strokes import Painting
from napari_levar.qt.worker import Job, Runner, pause
from napari_levar.session import carry, steps
from napari_levar.session.history import History
from napari_levar.session.shortlist import Shortlist
from napari_levar.session.taught_map import Teaching

PAUSE_MS = 60  # the worker starts once a drag has rested this long
UNSCORED = "Pixels outside the scored area cannot be flagged. Change the region, and run again."


class Tuning(QObject):
    """The state of one score layer. It draws nothing: layers and docks follow `changed`.

    Get one with `Workspace.tuning_of`. `threshold` follows a change at once. One worker then
    does whichever steps are outdated, and ends by setting `counted`.
    """

    changed = Signal()
    used = Signal()  # it was run or tuned

    def __init__(self, score_layer: Any) -> None:
        super().__init__()
        self.score_layer = score_layer
        self.source_layer: Any = None
        self.band_axis: int | None = None  # of the source
        self.truth_layer: Any = None
        self.layers: dict[str, Any] = {}  # those that show it, by role
        self.copies: WeakSet[Any] = WeakSet()  # the layers that were made of it for other plugins
        self.take_painting: Callable[[], Painting] = list  # from the mask layer

        self.recipe = Recipe()
        self.threshold = np.nan
        self.histories: defaultdict[tuple[int, ...], History] = defaultdict(History)
        self.shape: tuple[int, ...] = ()  # a run as a stack must not cost the image's review
        self.exported: Review | None = None
        self.shortlist = Shortlist()

        self.teaching = Teaching(self)

        self.own: Analysis | None = None  # the run itself: nothing decided, nothing taught
        self.counted: Analysis | None = None  # while `counting`, that of the settings before
        self.alone: Analysis | None = None  # `counted` without decisions or teaching
        self.masks: list[Array] = []  # of `counted`, as from `steps.count`
        self.note = self.error = self.truth_problem = ""

        self._levels: list[Array] = []
        self._layer_data: Array = None
        self._new_truth: Callable[[], Array | None] | None = None
        self._overruled = self._preparing = self._sweeping = False
        self.teaching.changed.connect(self._taught)
        self._runner, self._pause = Runner(self), pause(self, self._work)
        for name in ("data", *MOVES):
            getattr(score_layer.events, name).connect(self._outdate)
        self._pause.start(0)  # a score from elsewhere is never given to `show`

    @property
    def name(self) -> str:
        """The name of what was scored."""
        return "" if self.score_layer is None else self.score_layer.name.removesuffix(" score")

    @property
    def mask_layer(self) -> Any:
        return self.layers.get("mask")

    @property
    def roc_layer(self) -> Any:
        return self.layers.get("roc")

    @property
    def analysis(self) -> Analysis | None:
        """What is on the screen. Its objects are not worked out yet: `counted` has them."""
        if self.own is None:
            return None
        return (self.counted or self.own).replace(  # which keeps the steps that still hold
            detection=self.teaching.detection or self.own.detection,
            scene=self.own.scene,
            truth=self.own.truth,
            recipe=self.recipe,
            review=self.review or None,
            pixel_area=pixel_area(self.score_layer),
        )

    @property
    def levels(self) -> list[Array]:
        """The score on the screen, from its finest level to its coarsest."""
        return self.teaching.levels or self._levels

    @property
    def curve(self) -> Curve | None:
        """That of the detector's own score."""
        return self.own.curve if self.own else None

    @property
    def found(self) -> Segmentation | None:
        return self.counted.found if self.counted else None

    @property
    def counting(self) -> bool:
        return self._pause.isActive() or self._runner.busy or self.teaching.behind

    @property
    def busy(self) -> bool:
        """Whether anything is still to be counted or drawn. A busy runner has a timer going."""
        return any(timer.isActive() for timer in self.findChildren(QTimer))

    @property
    def review(self) -> Review:
        """The user's decisions and painting. Never change it: give `set_review` a copy."""
        return self._history().review

    def show(self, analysis: Analysis, *, source: Any = None, band_axis: int | None = None) -> None:
        """Take a new run of the image layer `source`. Its score is in the layer already."""
        layer = self.score_layer
        self._runner.cancel()
        self._layer_data, self._new_truth, self.truth_layer = full_data(layer), None, None
        self.source_layer, self.band_axis = source, band_axis
        coarser = list(layer.data)[1:] if layer.multiscale else []
        self.used.emit()  # first: the layers of a deleted score must make way
        self._take((analysis, [analysis.detection.score, *coarser]))

    def recipe_for(self, asked: Recipe) -> Recipe:
        """The settings in force after a run that asks for these, with what was taught here."""
        recipe = self._carried(asked)
        return (
            recipe if self.teaching.detection is None else recipe.replace(taught=self.recipe.taught)
        )

    def forget_tuning(self) -> None:
        """Let the next run's threshold and sizes win, as those of a preset or recipe must."""
        self._overruled = True

    def update(self, **settings: Any) -> None:
        """Change how objects are found: `threshold`, `percentile`, `min_area` and so on."""
        before, self.recipe = self._known_threshold(), self.recipe.replace(**settings)
        self.note, self._overruled, self._sweeping = "", False, False
        if (known := self._known_threshold()) not in (None, before):
            self.threshold = known
        self.used.emit()
        self._outdate()

    def set_truth(self, make_truth: Callable[[], Array | None], layer: Any = None) -> None:
        """Judge the score against another truth, which the worker gets from `make_truth`."""
        self._new_truth, self.truth_layer = make_truth, layer
        self._outdate()

    def set_source(self, layer: Any) -> None:
        """Name the image layer behind a score that came without one, for spectra and export."""
        if self.own is not None:
            score = self.score_layer
            scene = scene_under(layer, score) if layer else scene_as_read(score)
            self.source_layer, self.own = unwrapped(layer), self.own.replace(scene=scene)
            self._runner.cancel()
            self._outdate()

    def set_review(self, review: Review) -> None:
        """Go on with this review, as one step that can be undone."""
        self._history().replace(review)
        self.note = ""
        self._review_changed()

    def decide(self, labels: Any, decision: str, *, example: bool = True) -> None:
        """Mark one object of `found`, or several, "accepted", "rejected" or "", as one step."""
        labels = np.atleast_1d(labels)
        if (found := self.found) is not None and len(labels):
            review = self.review.copy()
            review.decide(found, labels, decision, example=example)
            self.shortlist.mark(labels - 1, decision)
            self.set_review(review)

    def accept_above(self) -> None:
        """Accept the undecided objects down to the current one. A sweep teaches nothing."""
        self.decide(self.shortlist.undecided(above=True) + 1, "accepted", example=False)

    def reject_rest(self) -> None:
        """Reject all that is undecided, and whatever a count under way is about to add."""
        counting = self.counting
        self.decide(self.shortlist.undecided() + 1, "rejected", example=False)
        self._sweeping = counting

    def accept_pixel(self, pixel: tuple[int, ...]) -> None:
        """Accept a target that was missed, and list afresh, so that its like come to the top."""
        if (found := self.found) is None:
            return
        if np.isnan(found.score[pixel]):
            self.say(UNSCORED)
            return
        review, where = self.review.copy(), "row {}, column {}".format(*pixel[-2:])
        record = self.shortlist.record_at(pixel)
        counted = record is not None and self.shortlist.decisions[record] != "rejected"
        review.accept_at(found, pixel)
        self.shortlist.choose([])
        self.set_review(review)
        self.say(f"Accepted the target at {where}{', which was counted already' * counted}.")

    def say(self, note: str) -> None:
        self.note = note
        self.changed.emit()

    def set_teaching(self, on: bool) -> None:
        self.teaching.on = on
        self._review_changed()

    def painted(self) -> None:
        self._review_changed()

    def undo(self) -> None:
        self._history().undo()
        self._review_changed()

    def redo(self) -> None:
        self._history().redo()
        self._review_changed()

    def analysis_job(self) -> Job:
        """A job that gives the `Analysis` of what is on the screen now, with its objects."""
        if self.own is None or self.analysis is None:
            raise ValueError("There is no score yet. Press Run, or choose a score layer.")
        analysis, sweeping = self.analysis.replace(unaided=self.own.detection), self._sweeping
        return lambda: (steps.swept(analysis) if sweeping else analysis).work_out("found")

    def drop_score(self) -> None:
        """Keep only the review, for the next run on the image."""
        self.score_layer.events.disconnect(self)
        self.score_layer = self.own = self.counted = self.alone = self._layer_data = None
        self._levels, self.masks = [], []
        self._pause.stop()
        self._runner.cancel()
        self.teaching.start(None, multiscale=False)
        self.shortlist.show(None)
        self.changed.emit()

    def _history(self) -> History:
        """The history, brought up to date with what was painted."""
        history = self.histories[self.shape]
        if painting := self.take_painting():
            review, self.note = history.review.copy(), ""
            for pixels, flagged in painting:
                review.paint(pixels, flagged)
                if flagged and self._levels and np.isnan(self._levels[0][pixels]).any():
                    self.note = UNSCORED
            history.replace(review)
        return history

    def _review_changed(self) -> None:
        self._sweeping = False
        self.teaching.learn(self.review)
        self._rank()
        self._outdate()

    def _rank(self) -> None:
        if self.found is not None and (peaks := self.teaching.peaks(self.found)) is not None:
            self.shortlist.rank(peaks)

    def _taught(self) -> None:
        if self.own is not None:
            lesson = (self.teaching.detection or self.own.detection).recipe.taught
            self.recipe = self.recipe.replace(taught=lesson)
            self.note = self.teaching.problem or self.note
            self._outdate()

    def _carried(self, asked: Recipe) -> Recipe:
        if self.own is None or self._overruled:
            return asked
        return carry.carry_over(self.recipe, self.own.detection.recipe, asked)

    def _known_threshold(self) -> float | None:
        return self.own.replace(recipe=self.recipe).known_threshold() if self.own else None

    def _outdate(self) -> None:
        if self.score_layer is not None:
            if not self._preparing:  # a drag must not throw away a slow step that still holds
                self._runner.cancel()
            self.error = ""
            self._pause.start(PAUSE_MS)
        self.changed.emit()

    def _work(self) -> None:
        """Start the first step that is outdated. Each calls this again when it is done."""
        if self._runner.busy:
            return
        data, own, analysis = full_data(self.score_layer), self.own, self.analysis
        self._preparing = True
        if data is not self._layer_data and not (self.levels and data is self.levels[0]):
            job: Job = partial(steps.take_foreign, data, scene_as_read(self.score_layer), own)
            self._runner.start(job, partial(self._take_foreign, data), self._fail)
        elif own is not None and (make_truth := self._new_truth) is not None:
            job = partial(steps.judge, own, make_truth)
            self._runner.start(job, partial(self._judged, make_truth), self._fail)
        elif own is not None and analysis is not None:
            self._preparing = False
            job = partial(steps.count, analysis, self.alone)
            self._runner.start(job, partial(self._counted, analysis), self._fail)

    def _take_foreign(self, data: Array, result: tuple[Analysis, list[Array]]) -> None:
        self._layer_data = data
        self._take(result)

    def _take(self, result: tuple[Analysis, list[Array]]) -> None:
        analysis, levels = result
        self._history()  # what was painted belongs to the score before
        recipe = self._carried(analysis.recipe)
        was_value = isinstance(self.recipe.threshold, float) and not self._overruled
        reset = was_value and recipe.threshold is None and recipe.percentile is None
        self.note = "The score has another scale, so the threshold is its default." * reset
        self.recipe, self._levels, self.shape = recipe, levels, tuple(levels[0].shape)
        if analysis.review is not None:  # saved work, which was reopened
            self.exported = analysis.review
            if analysis.review and analysis.recipe.taught is None:  # it must look as it was saved
                self.teaching.on = False
            self._history().replace(analysis.review)
        self.counted = self.alone = None
        self._overruled = self._sweeping = False
        self.teaching.start(analysis, multiscale=self.score_layer.multiscale)
        self.shortlist.show(None)
        self._judged(None, (analysis.replace(review=None), analysis.curve_problem))
        self.teaching.learn(self.review)

    def _judged(self, make_truth: object, result: tuple[Analysis, str]) -> None:
        self.own, self.truth_problem = result
        if make_truth is self._new_truth:
            self._new_truth = None
        if self.recipe.needs_truth and self.own.curve is None:
            self.recipe = self.recipe.replace(**carry.NO_THRESHOLD)
            self.note = "That threshold needs truth, so the default is used."
        known = self._known_threshold()
        self.threshold = self.own.detection.default_threshold if known is None else known
        self._outdate()

    def _counted(self, analysis: Analysis, result: tuple[Analysis, list[Array]]) -> None:
        if (self.review or None) is not analysis.review:  # a script has painted meanwhile
            self._outdate()
            return
        same = self.counted is not None and carry.same_objects(self.counted.recipe, self.recipe)
        self.counted, (self.alone, self.masks) = analysis, result
        self.threshold = analysis.found.threshold
        place = analysis.scene.georeference if analysis.scene else None
        self.shortlist.show(analysis.found, place, in_place=same)
        self._rank()
        self.changed.emit()
        if self._sweeping and not self.counting:
            self._history().review = steps.swept(analysis).review or Review()  # the same undo step
            self._review_changed()

    def _fail(self, message: str) -> None:
        self.counted, self.error, self._new_truth = None, message, None
        self.shortlist.show(None)
        self.changed.emit()
