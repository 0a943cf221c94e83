"""Loading the kernels, or compiling them the first time, while the user is still choosing."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
from qtpy.QtCore import QObject

import levar
from levar import Analysis, Recipe, Scene
from napari_levar.qt import kernels
from napari_levar.qt.worker import Job, Runner, pause

# The compiler holds Python's lock, so the window is left to draw itself and new layers first.
START_MS = 300
RESUME_MS = 2000
REHEARSED_VALUES = 2**22  # enough to take the paths of a large image, and still quick

_rehearsed: set[object] = set()


class WarmUp(QObject):
    """Rehearses the run that the dock stands ready for. It stops while a real one works."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        kernels.allow_layers_in_workers()
        self._is_held = False
        self._first: list[Job] = []
        self._runner = Runner(self)
        self._timer = pause(self, self._start)
        self._timer.start(START_MS)

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or self._runner.busy

    def expect(self, scene: Scene, recipe: Recipe) -> None:
        """Kernels differ with the detector, and with the type and layout of the values."""
        self._first = []
        if recipe.detector == "lartvad":  # it is slow, and compiles nothing
            return
        layout = tuple(np.argsort(getattr(scene.data, "strides", ())))
        key = (scene.data.dtype, layout, scene.band_count > 3, recipe.detector, recipe.region)
        if key not in _rehearsed:
            plain = Recipe(detector=recipe.detector, region=recipe.region)
            self._first = [partial(_rehearse, key, scene, plain)]
            if not self._is_held:
                self._timer.start(START_MS)

    def hold(self, is_held: bool) -> None:
        """Stop while a real run works, and go on after it."""
        if is_held:
            self._first = []
            self._timer.stop()
            self._runner.cancel()
        elif self._is_held:
            self._timer.start(RESUME_MS)
        self._is_held = is_held

    def _start(self) -> None:
        later = (for_runs, kernels.for_paths, kernels.for_drawing)
        steps: list[Job] = [*self._first, *(step for step in later if not step.done)]
        if steps:
            self._runner.start(lambda: [step() for step in steps], lambda _: None, lambda _: None)
        self._first = []


def _rehearse(key: object, scene: Scene, recipe: Recipe) -> None:
    """Analyse the middle of the scene, laid out in memory as the whole is."""
    scene = scene.plane((0,) * len(scene.stacked)) if scene.stacked else scene
    half = math.isqrt(REHEARSED_VALUES // scene.band_count) // 2
    middle = (..., *(slice(max(side // 2 - half, 0), side // 2 + half) for side in scene.shape))
    part = scene.replace(data=np.array(scene.data[middle]), valid=None, truth=None, region=None)
    with suppress(ValueError):  # the real run will say why the settings do not suit the image
        truth = np.eye(*part.shape, dtype=bool)
        Analysis.run(part, recipe, truth=truth).work_out("summary", "curve", "agreement")
    _rehearsed.add(key)


@kernels.Once
def for_runs() -> None:
    _rehearse("the sample", levar.samples.airfield(size=96), Recipe())


def is_cold() -> bool:
    """Whether no kernel has been loaded yet."""
    return not _rehearsed
