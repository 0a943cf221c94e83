"""Loading the kernels, or compiling them the first time, while the user is still choosing."""

from contextlib import suppress
from functools import partial

import numpy as np
from qtpy.QtCore import QObject, QTimer

from levar import Recipe, Scene
from levar.detection.drawing import Drawing
from napari_levar.qt import kernels
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import Runner
from napari_levar.session import running

# The compiler holds Python's lock, so the window is left to draw itself and new layers first.
START_MS, RESUME_MS = 300, 2000
SIDE = 64


class WarmUp(QObject):
    """Rehearses the run that the dock stands ready for. It stops while a real one works."""

    def __init__(self, parent: QObject, activity: Activity) -> None:
        super().__init__(parent)
        kernels.allow_layers_in_workers()
        self._activity, self._steps = activity, [for_runs]
        self._runner, self._timer = Runner(self), QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start)
        self._timer.start(START_MS)
        activity.runner.busy_changed.connect(self._give_way)

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or self._runner.busy

    def expect(self, scene: Scene, recipe: Recipe) -> None:
        """Kernels differ with the detector, and with the type and layout of the values."""
        data = scene.data
        is_last = isinstance(data, np.ndarray) and data.ndim == 3 and np.argmin(data.strides) == 0
        key = (np.dtype(data.dtype), min(scene.band_count, 40), is_last, recipe.detector)
        if key not in _REHEARSALS:
            _REHEARSALS[key] = kernels.Once(partial(_rehearse, *key))
        self._steps = [_REHEARSALS[key]]
        if not self._steps[0].done and not self._activity.is_analysing:
            self._timer.start(START_MS)

    def _give_way(self, dock_is_busy: bool) -> None:
        if self._activity.is_analysing:
            self._timer.stop()
            self._runner.cancel()
        elif not dock_is_busy and not self.busy:
            self._timer.start(RESUME_MS)

    def _start(self) -> None:
        steps = [*self._steps, kernels.for_paths, kernels.for_drawing]
        if not all(step.done for step in steps):
            self._runner.start(lambda: [step() for step in steps], lambda _: None, lambda _: None)


def _rehearse(dtype: np.dtype, bands: int, bands_last: bool, detector: str) -> None:
    shape = (SIDE, SIDE, bands) if bands_last else (bands, SIDE, SIDE)
    scene = Scene(
        np.random.default_rng(0).normal(100, 3, shape).astype(dtype), channel_axis=-bands_last
    )
    truth = Drawing("truth", scene.shape, labels=np.eye(SIDE, dtype=bool))
    with suppress(ValueError):  # the real run will say why this detector does not suit the image
        outcome = running.run(scene, Recipe(detector=detector), truth, None, None)
        outcome.analysis.replace(percentile=90).work_out("found", "agreement")


def is_cold() -> bool:
    return not any(rehearsal.done for rehearsal in _REHEARSALS.values())


_USUAL = (np.dtype(np.float32), 40, False, Recipe().detector)
for_runs = kernels.Once(partial(_rehearse, *_USUAL))
_REHEARSALS = {_USUAL: for_runs}
