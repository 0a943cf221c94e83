"""Sets of pixels as runs along rows: the form in which objects are found, joined and edited.

A pixel's position is one integer, ``plane * PLANE + row * ROW + column``. Rows and planes lie
so far apart that runs never join across the edge of an image, and the pixel below is always
`ROW` further on. So runs from any blocks of any stack can simply be put together.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from levar.base.limits import MAX_PLANES, MAX_SIDE
from levar.blocks.jit import kernel
from levar.blocks.windows import Window

_BITS = MAX_SIDE.bit_length()
ROW = 1 << _BITS
PLANE = ROW * ROW
_FAR = (MAX_PLANES + 1) * PLANE


def locate(positions: Any) -> tuple[Any, Any, Any]:
    """(plane, row, column) of each position."""
    return positions >> 2 * _BITS, (positions >> _BITS) & (ROW - 1), positions & (ROW - 1)


def origin(window: Window) -> int:
    """The position of a window's first pixel."""
    return window.plane * PLANE + window.rows.start * ROW + window.columns.start


def positions_of(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Those of (..., row, col) pixels, one in each row, in an image or a stack of `shape`."""
    planes = np.ravel_multi_index(pixels.T[:-2], shape[:-2]) if len(shape) > 2 else 0
    return planes * PLANE + pixels[:, -2] * ROW + pixels[:, -1]


def in_windows(positions: np.ndarray, windows: Iterable[Window]) -> list[np.ndarray]:
    """For each window, the indices of the `positions` that lie in it, in reading order."""
    order = np.argsort(positions, kind="stable")
    pixels = Runs(positions[order], positions[order] + 1)
    return [order[pixels.within(window)[1]] for window in windows]


class Runs:
    """Pixels from each of `starts` up to the matching `stops`, in order. Never changed.

    `|`, `&` and `-` work as for sets. Indexing picks runs, and `len` counts them.
    """

    def __init__(self, starts: Any = (), stops: Any = ()) -> None:
        self.starts = np.ascontiguousarray(starts, np.int64)
        self.stops = np.ascontiguousarray(stops, np.int64)

    @classmethod
    def of_mask(cls, mask: np.ndarray, first: int = 0) -> "Runs":
        """The True pixels of a 2-D block whose first pixel has the position `first`."""
        height, width = mask.shape
        padded = np.zeros(height * (width + 1) + 1, bool)
        padded[1:].reshape(height, width + 1)[:, :width] = mask
        edges = np.flatnonzero(padded[1:] != padded[:-1])
        edges += edges // (width + 1) * (ROW - width - 1) + first
        return cls(edges[::2], edges[1::2])

    @classmethod
    def of_positions(cls, positions: np.ndarray) -> "Runs":
        return cls.union([cls(positions, positions + 1)])

    @classmethod
    def union(cls, parts: Iterable["Runs"]) -> "Runs":
        """All the pixels of `parts`, with runs that touch or overlap made one."""
        parts = [cls(), *parts]
        # The stable sort merges stretches that are in order already.
        starts = np.sort(np.concatenate([part.starts for part in parts]), kind="stable")
        stops = np.sort(np.concatenate([part.stops for part in parts]), kind="stable")
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] > stops[:-1]
        return cls(starts[apart[:-1]], stops[apart[1:]])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Any) -> "Runs":
        return Runs(self.starts[chosen], self.stops[chosen])

    def __or__(self, other: "Runs") -> "Runs":
        return Runs.union([self, other]) if other else self

    def __sub__(self, other: "Runs") -> "Runs":
        return (self._gaps() | other)._gaps()[1:-1] if self and other else self

    def __and__(self, other: "Runs") -> "Runs":
        return self[self.touches(other)] - other._gaps()

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def area(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def firsts(self) -> np.ndarray:
        """The position of the first pixel of each connected component."""
        return self.starts[np.unique(self.components()[0], return_index=True)[1]]

    def shifted(self, by: int | np.ndarray) -> "Runs":
        return Runs(self.starts + by, self.stops + by)

    def positions(self) -> np.ndarray:
        """The position of every pixel."""
        lengths = self.lengths
        return np.repeat(self.stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())

    def touches(self, other: "Runs") -> np.ndarray:
        """For each run, whether it shares a pixel with `other`."""
        if not other:
            return np.zeros(len(self), bool)
        following = np.searchsorted(other.stops, self.starts, "right")
        return (following < len(other)) & (other.starts.take(following, mode="clip") < self.stops)

    def overlaps(self, other: "Runs") -> tuple[np.ndarray, np.ndarray]:
        """The indices of each run here and each in `other` that share a pixel."""
        first = np.searchsorted(other.stops, self.starts, "right")
        spans = Runs(first, np.searchsorted(other.starts, self.stops))
        return np.repeat(np.arange(len(self)), spans.lengths), spans.positions()

    def holding(self, positions: np.ndarray) -> np.ndarray:
        """The index of the run that holds each of these pixels, or -1."""
        if not self:
            return np.full(len(positions), -1)
        run = np.searchsorted(self.starts, positions, "right") - 1
        return np.where(positions < self.stops[run], run, -1)

    def grown(self, by: int = 1) -> "Runs":
        """With a square that reaches `by` pixels from each. It may go past the image's edge."""
        wider = Runs(self.starts - by, self.stops + by)
        return Runs.union(wider.shifted(rows * ROW) for rows in range(-by, by + 1))

    def bounds(self, margin: int, shape: tuple[int, ...]) -> Window:
        """The box around these runs of one plane, `margin` wider, within an image of `shape`."""
        planes, rows, columns = locate(self.starts)
        right = int((columns + self.lengths).max())
        return Window(
            int(planes[0]),
            slice(max(int(rows[0]) - margin, 0), min(int(rows[-1]) + 1 + margin, shape[-2])),
            slice(max(int(columns.min()) - margin, 0), min(right + margin, shape[-1])),
        )

    def within(self, window: Window) -> tuple["Runs", np.ndarray]:
        """The parts inside `window`, counted from its first pixel, and the run each is from."""
        top = window.plane * PLANE + window.rows.start * ROW
        first, last = np.searchsorted(self.starts, [top, top + window.shape[0] * ROW])
        near = self[first:last].shifted(-top)
        left = (near.starts & -ROW) + window.columns.start
        starts = np.maximum(near.starts, left)
        stops = np.minimum(near.stops, left + window.shape[1])
        kept = np.flatnonzero(starts < stops)
        return Runs(starts[kept], stops[kept]).shifted(-window.columns.start), kept + first

    def draw(self, shape: tuple[int, ...], values: np.ndarray) -> np.ndarray:
        """An array of zeros with one of `values` on each run."""
        image = np.zeros(shape, values.dtype)
        _fill(self.starts, self.stops, values, image.reshape(-1, *shape[-2:]))
        return image

    def mask(self, window: Window) -> np.ndarray:
        """These pixels as a boolean picture of `window`."""
        inside, _ = self.within(window)
        return inside.draw(window.shape, np.ones(len(inside), bool))

    def components(self, *, diagonal: bool = True) -> tuple[np.ndarray, int]:
        """The number of each run's connected component, from 0, and how many there are."""
        numbers = np.arange(len(self))
        return numbers, _connect(self.starts, self.stops, int(diagonal), numbers)

    def connected_to(self, other: "Runs") -> "Runs":
        """The components that share a pixel with `other`."""
        numbers, count = self.components()
        return self[np.bincount(numbers, self.touches(other), count)[numbers] > 0]

    def largest(self) -> "Runs":
        """The component with the most pixels."""
        numbers, _ = self.components()
        return self[numbers == np.bincount(numbers, self.lengths, 1).argmax()]

    def holes(self) -> "Runs":
        """The other pixels that have no 4-connected way to the edge of their plane."""
        gaps = self._gaps()  # the first is outside, as are all that run on into the next row
        return gaps[gaps.components(diagonal=False)[0] > 0]

    def _gaps(self) -> "Runs":
        return Runs(np.append(-_FAR, self.stops), np.append(self.starts, _FAR))


@kernel
def _connect(starts: np.ndarray, stops: np.ndarray, reach: int, parent: np.ndarray) -> int:
    """Union-find of each run with those above it. `parent` ends up as the component numbers."""
    above = 0
    for run in range(len(starts)):
        left = starts[run] - ROW - reach
        right = stops[run] - ROW + reach
        while stops[above] <= left:
            above += 1
        root = run
        other = above
        while other < run and starts[other] < right:
            joined = other
            while parent[joined] != joined:
                parent[joined] = parent[parent[joined]]
                joined = parent[joined]
            parent[max(root, joined)] = min(root, joined)
            root = min(root, joined)
            other += 1
    count = 0
    for run in range(len(starts)):  # a parent comes before its children, so it is numbered
        if parent[run] == run:
            parent[run] = count
            count += 1
        else:
            parent[run] = parent[parent[run]]
    return count


@kernel
def _fill(starts: np.ndarray, stops: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(starts)):
        line = out[starts[run] >> 2 * _BITS, (starts[run] >> _BITS) & (ROW - 1)]
        for column in range(starts[run] & (ROW - 1), stops[run] & (ROW - 1)):
            line[column] = values[run]
