"""Keeping Numba's compiler off the GUI thread.

With Numba installed, napari compiles kernels of its own for the first Shapes layer, which takes
seconds after a fresh install. Making such a layer in a worker moves that there.
"""

import threading
from collections.abc import Callable

import numpy as np
from napari.layers import Shapes
from napari.utils.transforms import Affine

from levar.base.progress import checkpoint

_CORNERS = np.array([(0, 0), (0, 9), (5, 5), (9, 0)], float)


class Once:
    """A job that runs until it has once finished. Other threads wait meanwhile."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._job = job
        self._lock = threading.Lock()
        self.done = False

    def __call__(self) -> None:
        with self._lock:
            if not self.done:
                checkpoint()
                self._job()
                self.done = True


def allow_layers_in_workers() -> None:
    """Call this on the GUI thread: two threads that load napari's units together both fail."""
    Affine(ndim=2)


@Once
def for_paths() -> None:
    """Enough for the ROC. An empty Shapes layer would make napari compile much more."""
    Shapes([_CORNERS], shape_type="path")


@Once
def for_drawing() -> None:
    """What napari needs when the user adds a Shapes layer and draws a region."""
    Shapes().add_polygons([_CORNERS, np.asfortranarray(_CORNERS)])
