"""Loading the kernels, or compiling them the first time, while the user is still choosing."""

import numpy as np
from qtpy.QtCore import QObject, QTimer

import levar
from levar.base.progress import checkpoint
from levar.detection.drawing import Drawing
from napari_levar.qt import kernels
from napari_levar.qt.worker import Runner
from napari_levar.session import running

# The compiler holds Python's lock, so the window is left to draw itself and new layers first.
START_MS, RESUME_MS = 300, 2000


class WarmUp(QObject):
    """Works only while the dock's own `runner` is idle, so that a run never waits for it."""

    def __init__(self, parent: QObject, runner: Runner) -> None:
        super().__init__(parent)
        kernels.allow_layers_in_workers()
        self._runner, self._timer = Runner(self), QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start)
        self._timer.start(START_MS)
        runner.busy_changed.connect(self._give_way)

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or self._runner.busy

    def _give_way(self, dock_is_busy: bool) -> None:
        self._timer.stop()
        self._runner.cancel()
        if not dock_is_busy:
            self._timer.start(RESUME_MS)

    def _start(self) -> None:
        if not all(step.done for step in _STEPS):
            self._runner.start(_warm_up, lambda result: None, lambda message: None)


@kernels.Once
def for_runs() -> None:
    cube = np.random.default_rng(0).random((2, 32, 32), np.float32)
    truth = Drawing("truth", (32, 32), labels=cube[0] > 0.9)
    outcome = running.run(levar.Scene(cube), levar.Recipe(), truth, None, None)
    checkpoint()
    levar.agreement(levar.segment(outcome.detection, percentile=90), outcome.truth)


def _warm_up() -> None:
    for step in _STEPS:
        step()


_STEPS = (for_runs, kernels.for_paths, kernels.for_drawing)
