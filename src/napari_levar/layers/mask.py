"""The Labels layer that outlines what is flagged."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Labels

from levar import Review
from levar.base.arrays import Array
from levar.evaluation.thresholds import flag
from levar.objects.chips import outline
from napari_levar.layers.display import one_colour
from napari_levar.layers.markers import COLOURS
from napari_levar.layers.scenes import ROLE, move_to, placement
from napari_levar.layers.strokes import Editor, Painting, Strokes
from napari_levar.qt.window import add_unselected

WINDOWS_KEPT = 4


class MaskLayer:
    """One Labels layer over a score. It is made again if the user deletes it.

    The mask of a score in memory can be painted; that of a lazy score is lazy too.
    """

    def __init__(self, viewer: Any, editor: Editor) -> None:
        self._viewer = viewer
        self._editor = editor
        self.layer: Any = None
        self._own: Array = None  # the array that the layer was made with
        self._strokes: Strokes | None = None
        self._levels: list[Array] = []
        self._views: list[Flagged] = []

    @property
    def is_lazy(self) -> bool:
        return bool(self._views)

    def set_score(self, levels: Sequence[Array]) -> None:
        """Follow a new score, given from its finest level to its coarsest."""
        lazy = not isinstance(levels[0], np.ndarray)
        form = [level.shape for level in (levels if lazy else levels[:1])]
        fits = form == [level.shape for level in self._levels] and lazy == self.is_lazy
        self._levels = [as_dask(level) for level in levels] if lazy else [levels[0]]
        if not fits:
            stale = self.layer
            self.release()
            self._views = [Flagged(level, np.inf) for level in self._levels if lazy]
            if stale is not None:
                self._viewer.layers.remove(stale)

    def place(self, score_layer: Any, name: str) -> None:
        """Lay the mask exactly over the score, adding the layer if it is missing."""
        on_score = placement(score_layer, None)
        if self.layer is not None:
            move_to(self.layer, on_score)
            return
        multiscale = len(self._views) > 1
        data: list[Array] = [*self._views] or [np.zeros(self._levels[0].shape, np.uint8)]
        self.layer = Labels(
            data if multiscale else data[0],
            name=name,
            multiscale=multiscale,
            colormap=one_colour(COLOURS[""]),
            metadata={ROLE: "mask"},
            **on_score,
        )
        # napari's own contour lies inside an object, so it hides a small one, and it is slow.
        self.layer._calculate_contour = self._contour
        self.layer.contour = 1
        if not self.is_lazy:
            self._strokes = Strokes(self.layer, self._editor)
            self._own = self.layer.data
        if score_layer.visible:
            self._viewer.add_layer(self.layer)
        else:  # the user is at work on another image
            add_unselected(self._viewer, self.layer)
        self.layer.editable = not self.is_lazy

    def release(self) -> None:
        """Let go of the layer, which stays as it is."""
        if self._strokes is not None:
            self._strokes.release()
        if self.layer is not None:
            del self.layer._calculate_contour
        self.layer = self._strokes = self._own = None

    def forget_score(self) -> None:
        self._levels = []
        self._views = []

    def take_painting(self) -> Painting:
        return [] if self._strokes is None else self._strokes.take()

    def draw_threshold(self, threshold: float, review: Review) -> None:
        """Show `score > threshold` at once. The size rules follow with `draw_final`."""
        if self.layer is None:
            return
        if self.is_lazy:
            self._draw_lazy(self._levels, threshold)
            return
        buffer = self._buffer()
        shown = self._shown_part()
        flag(self._levels[0][shown], threshold, buffer[shown])
        review.apply(buffer, self._levels[0])
        self._refresh(thumbnail=False)

    def draw_review(self, review: Review) -> None:
        """Show a new decision at once."""
        if self.layer is not None and not self.is_lazy:
            review.apply(self._buffer(), self._levels[0])
            self._refresh(thumbnail=False)

    def draw_final(self, levels: Sequence[Array]) -> None:
        """Show a finished mask, given from its finest level to its coarsest."""
        if self.layer is None:
            return
        if self.is_lazy:
            self._draw_lazy(levels, 0)
            return
        np.copyto(self._buffer(), levels[0])
        self._refresh(thumbnail=True)

    def _contour(self, labels: np.ndarray, part: tuple[slice, ...]) -> np.ndarray | None:
        return outline(labels, part) if self.layer.contour else None

    def _draw_lazy(self, levels: Sequence[Array], threshold: float) -> None:
        for view, level in zip(self._views, levels, strict=False):
            view.values = as_dask(level)
            view.threshold = threshold
        self.layer.refresh(thumbnail=False, extent=False)

    def _buffer(self) -> np.ndarray:
        if self.layer.data is not self._own:  # a script's array is not ours to write in
            self.layer.data = self._own
        return self._own.view(bool)

    def _shown_part(self) -> tuple[int, ...]:
        """The plane of a stack that is on the screen, or else everything."""
        dims = self._viewer.dims
        shape = self._levels[0].shape
        if sorted(dims.displayed) != [dims.ndim - 2, dims.ndim - 1]:
            return ()
        position = np.round(self.layer.world_to_data(dims.point)).astype(int)
        return tuple(np.clip(position, 0, np.subtract(shape, 1))[:-2])

    def _refresh(self, *, thumbnail: bool) -> None:
        assert self._strokes is not None
        self._strokes.mark_drawn()
        self.layer.refresh(thumbnail=thumbnail, extent=False)


class Flagged:
    """`values > threshold`, as an array that napari can slice.

    The windows last read are kept, so that a new threshold reads nothing.
    """

    dtype = np.dtype(np.uint8)

    def __init__(
        self, values: Array, threshold: float, windows: dict[str, np.ndarray] | None = None
    ) -> None:
        self.values = as_dask(values)
        self.threshold = threshold
        self.shape = self.values.shape
        self.ndim = self.values.ndim
        self.size = self.values.size
        self._windows = {} if windows is None else windows

    def __getitem__(self, key: Any) -> "Flagged":
        return Flagged(self.values[key], self.threshold, self._windows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        window = self._windows.pop(self.values.name, None)
        if window is None:
            window = np.asarray(self.values)
        if window.ndim == 0:  # the pixel under the cursor
            return np.asarray(window > self.threshold, dtype or self.dtype)
        self._windows[self.values.name] = window
        for name in list(self._windows)[:-WINDOWS_KEPT]:
            del self._windows[name]
        flagged = np.empty(window.shape, bool)
        flag(window, self.threshold, flagged)
        return flagged.view(self.dtype).astype(dtype or self.dtype, copy=False)


def as_dask(values: Array) -> da.Array:
    return values if isinstance(values, da.Array) else da.from_array(values, name=False)
