"""Keeping Numba's compiler off the GUI thread.

With Numba installed, napari compiles kernels of its own for the first Labels and Shapes layer,
which takes many seconds after a fresh install. Making such a layer in a worker moves that there.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from napari.layers import Labels, Shapes
from napari.utils.transforms import Affine
from napari.utils.triangulation_backend import TriangulationBackend, set_backend


def once(step: Callable[[], None]) -> Callable[[], None]:
    """Run `step` at its first call only. Other threads wait until it is done."""
    lock, cached = threading.Lock(), functools.cache(step)

    def run() -> None:
        with lock:
            cached()

    return run


def allow_layers_in_workers() -> None:
    """Call this on the GUI thread: two threads that load napari's units together both fail."""
    Affine(ndim=2)


@once
def ready_for_masks() -> None:
    Labels(np.eye(2, dtype=np.uint8), colormap={0: "transparent", 1: "red", None: "red"})


@once
def ready_for_plain_shapes() -> None:
    """Enough for shapes that are made under `plain_shapes`."""
    Shapes()


@once
def ready_for_all_shapes() -> None:
    corners = np.array([(0, 0), (0, 9), (5, 5), (9, 0)], float)
    shapes = Shapes()
    shapes.add_paths([corners, np.asfortranarray(corners)])
    shapes.add_polygons([corners, np.asfortranarray(corners)])


@contextmanager
def plain_shapes() -> Iterator[None]:
    """Outline shapes with NumPy, which is quick for a few lines and spares most of the compile."""
    before = set_backend(TriangulationBackend.pure_python)
    try:
        yield
    finally:
        set_backend(before)
