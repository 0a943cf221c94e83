"""One score layer's settings, and keeping its mask, objects and ROC up to date with them."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from levar import Curve, Detection, Recipe, Review, Scene, Segmentation
from levar.base.arrays import Array
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import ScoreSummary
from napari_levar.docks.tune.roc_dock import show_roc_dock
from napari_levar.layers.geometry import pixel_area
from napari_levar.layers.pairing import scene_as_read, scene_under
from napari_levar.layers.roc_shapes import RocShapes
from napari_levar.layers.scenes import MOVES, full_data, unwrapped
from napari_levar.qt.worker import Job, Runner
from napari_levar.session import carry, jobs
from napari_levar.session.reviewing import Reviewing
from napari_levar.session.workspace import Workspace

PAUSE_MS = 60  # objects are counted once a drag has rested this long


class Tuning(QObject):
    """One score layer's settings and review, and the mask and ROC that follow from them.

    Get one with `Tuning.of`. It needs no dock. The mask follows a new threshold at once, and
    `found` a moment later, from a worker; `changed` is emitted at both.
    """

    changed = Signal()

    def __init__(self, viewer: Any, score_layer: Any) -> None:
        super().__init__()
        self.viewer, self.score_layer = viewer, score_layer
        self.source_layer: Any = None
        self.band_axis: int | None = None  # of the source
        self.truth_layer: Any = None
        self.wants_source = True  # no run said which image was scored
        self.scored: jobs.Scored | None = None
        self.counted: jobs.Counted | None = None
        self.recipe = Recipe()
        self.threshold = np.nan
        self.note = self.error = ""
        self._workspace = Workspace.of(viewer)
        self.reviewing = Reviewing(viewer, self._review_changed)
        self._layer_data: Array = None
        self._runners = [Runner(self) for _ in range(4)]
        self._counter, self._describer, self._judge, drawer = self._runners
        self._mask, self._roc = self.reviewing.mask, RocShapes(viewer, drawer)
        self._pause = self._timer(PAUSE_MS, self._count)
        self._layer_check = self._timer(0, self._follow_layer)
        for name in ("data", *MOVES):
            getattr(score_layer.events, name).connect(self._layer_changed)
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.dims.events.point.connect(self._plane_changed)
        self._layer_check.start()  # a score from elsewhere is never given to `show`

    @classmethod
    def of(cls, viewer: Any, score_layer: Any) -> "Tuning":
        """The layer's tuning, made on first use."""
        viewer, score_layer = unwrapped(viewer), unwrapped(score_layer)
        tunings = Workspace.of(viewer).tunings
        for tuning in tunings:
            if tuning.score_layer is score_layer:
                return tuning
        tunings.append(cls(viewer, score_layer))
        return tunings[-1]

    @property
    def name(self) -> str:
        """The name of what was scored."""
        return "" if self.score_layer is None else self.score_layer.name.removesuffix(" score")

    @property
    def mask_layer(self) -> Any:
        return self._mask.layer

    @property
    def roc_layer(self) -> Any:
        return self._roc.layer

    @property
    def curve(self) -> Curve | None:
        return None if self.scored is None else self.scored.curve

    @property
    def found(self) -> Segmentation | None:
        """The objects last counted. While `busy`, they are those of the settings before."""
        return None if self.counted is None else self.counted.found

    @property
    def busy(self) -> bool:
        timing = self._pause.isActive() or self._layer_check.isActive()
        return timing or any(runner.busy for runner in self._runners)

    @property
    def review(self) -> Review:
        """The user's decisions and painting."""
        return self.reviewing.review

    def show(
        self,
        detection: Detection,
        *,
        scene: Scene | None = None,
        truth: Array | None = None,
        region: Array | None = None,
        summary: ScoreSummary,
        curve: Curve | None = None,
    ) -> None:
        """Take a new run, whose score is in the layer already."""
        self._describer.cancel()
        layer = self.score_layer
        levels = [as_score(detection), *(list(layer.data)[1:] if layer.multiscale else ())]
        self._layer_data = full_data(layer)
        self.truth_layer, self.wants_source = None, scene is None and self.source_layer is None
        self._set_scored(jobs.Scored(detection, levels, summary, scene, truth, region, curve))
        self._workspace.make_current(self)
        if truth is not None and curve is None:
            self.set_truth(lambda: truth)  # to learn why there is no curve

    def update(self, **settings: Any) -> None:
        """Change how objects are found: `threshold`, `percentile`, `min_area` and so on."""
        before, self.recipe = self.recipe, self.recipe.replace(**settings)
        self.note = ""
        if self.scored is not None:
            self._workspace.make_current(self)
            known = self.scored.known_threshold
            self._redraw(at_once=known(self.recipe) not in (known(before), None))

    def set_truth(self, make_truth: Callable[[], Array | None], layer: Any = None) -> None:
        """Judge the score against another truth, which a worker gets from `make_truth`."""
        if (scored := self.scored) is not None:
            self.truth_layer = layer
            self._prepare(lambda: jobs.with_truth(scored, make_truth), self._judge)

    def set_source(self, layer: Any) -> None:
        """Name the image layer behind a score that came without one, for spectra and export."""
        if self.scored is not None:
            scene = (
                scene_under(layer, self.score_layer) if layer else scene_as_read(self.score_layer)
            )
            self.source_layer = unwrapped(layer)
            self.scored = dataclasses.replace(self.scored, scene=scene)
            self.changed.emit()

    def decide(self, label: int, decision: str) -> None:
        """Mark an object of `found` "accepted", "rejected" or ""."""
        if (found := self.found) is not None:
            self.reviewing.decide(found, label, decision)

    def analysis_job(self) -> Job:
        """A job that gives the `Analysis` of what is on the screen now."""
        if self.scored is None:
            raise ValueError("There is no score yet. Press Run, or choose a score layer.")
        return self._job(jobs.analysis)

    def _job(self, work: Callable[..., Any]) -> Job:
        area = pixel_area(self.score_layer)
        return partial(work, self.scored, self.recipe, self.review.copy(), area)

    def _set_scored(self, scored: jobs.Scored) -> None:
        self._judge.cancel()
        self.reviewing.set_shape(tuple(scored.detection.score.shape))
        old, self.scored, self.counted = self.scored, scored, None
        if old is None:
            self._take_over_review()
        self.recipe, self.note = carry.starting_point(self.recipe, old, scored)
        self.threshold = scored.detection.threshold
        self._mask.set_score(scored.levels)
        if scored.curve is not None:
            show_roc_dock(self.viewer)
        self._roc.draw(scored.curve, self.score_layer, f"{self.name} ROC")
        self._mask.place(self.score_layer, f"{self.name} mask")
        self._redraw(at_once=True)

    def _take_over_review(self) -> None:
        """Succeed a deleted score of the same image: take its review, and replace its layers."""
        layers = self.viewer.layers
        for other in list(self._workspace.tunings):
            if other.score_layer is None and other.source_layer is self.source_layer:
                self.reviewing.take_over(other.reviewing)
                replaced = [other.mask_layer, other.roc_layer]
                other._close()
                for layer in replaced:
                    if layer is not None and layer in layers:
                        layers.remove(layer)

    def _redraw(self, *, at_once: bool) -> None:
        """Show the threshold now if asked, and count the objects after a pause."""
        assert self.scored is not None
        review = self.review
        if self.mask_layer is None:
            self._mask.place(self.score_layer, f"{self.name} mask")
            at_once = True
        if at_once:
            known = self.scored.known_threshold(self.recipe)
            self.threshold = self.threshold if known is None else known
            self._mask.draw_threshold(self.threshold, review)
        self.error = ""
        self._counter.cancel()
        self._pause.start()
        self.changed.emit()

    def _count(self) -> None:
        self._counter.start(self._job(jobs.count), self._show_counted, self._fail)

    def _show_counted(self, counted: jobs.Counted) -> None:
        if self.reviewing.keep_painting():  # the count lacks these strokes
            self._pause.start()
            return
        self.counted, self.threshold = counted, counted.found.threshold
        if counted.masks:
            self._mask.draw_final(counted.masks)
        else:
            self._mask.draw_threshold(self.threshold, self.review)
        self._roc.catch_up()
        self.changed.emit()

    def _prepare(self, job: Callable[[], jobs.Scored], runner: Runner) -> None:
        runner.start(job, self._set_scored, self._fail)
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.counted, self.error = None, message
        self._roc.catch_up()
        self.changed.emit()

    def _review_changed(self) -> None:
        if self.scored is not None:
            self._redraw(at_once=False)

    def _plane_changed(self) -> None:
        if self.scored is not None and self.score_layer.ndim > 2 and self.busy:
            self._mask.draw_threshold(self.threshold, self.review)  # a drag draws one plane

    def _layer_changed(self) -> None:
        self._layer_check.start()  # later: `show` may be about to explain the change

    def _follow_layer(self) -> None:
        data = full_data(self.score_layer)
        if data is not self._layer_data:
            self._layer_data = data
            job = partial(jobs.describe, data, scene_as_read(self.score_layer), self.scored)
            self._prepare(job, self._describer)
        elif self.scored is not None and self.mask_layer is not None:
            self._mask.place(self.score_layer, self.name)
            self._redraw(at_once=False)

    def _layer_removed(self, event: Any) -> None:
        if event.value is self.mask_layer:
            self.reviewing.keep_painting()
            self._mask.release()
        elif event.value is self.source_layer:
            self.source_layer = None
        elif event.value is self.score_layer:
            self._drop_score()
        # Without its score, a tuning only keeps the review for the next run on its image.
        if self.score_layer is None and self.source_layer is None:
            self._close()

    def _drop_score(self) -> None:
        self.score_layer.events.disconnect(self)
        self.score_layer = self.scored = self.counted = self._layer_data = None
        for timer in (self._pause, self._layer_check):
            timer.stop()
        for runner in self._runners:
            runner.cancel()
        self._roc.cancel()
        self._mask.forget_score()
        if self._workspace.current is self:
            others = [other for other in self._workspace.tunings if other.scored is not None]
            self._workspace.make_current(others[-1] if others else None)
        self.changed.emit()

    def _close(self) -> None:
        self._mask.release()
        self.viewer.layers.events.removed.disconnect(self._layer_removed)
        self._workspace.tunings.remove(self)

    def _timer(self, interval: int, slot: Callable[[], None]) -> QTimer:
        timer = QTimer(self)
        timer.setSingleShot(True)
        timer.setInterval(interval)
        timer.timeout.connect(slot)
        return timer
