"""The pixels of many objects, each kept apart, so that they are measured together."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from levar.base.arrays import Array
from levar.blocks.windows import windows
from levar.objects.runs import PLANE, ROW, Runs, in_windows, locate

_BATCH = 2048  # objects whose rings are held at once


@dataclass(frozen=True, eq=False)
class Outlines:
    """`count` objects. `owners` has the object of each of `runs`, from 0. Objects may overlap."""

    runs: Runs
    owners: np.ndarray
    count: int

    @classmethod
    def of_pixels(cls, places: np.ndarray, owners: np.ndarray, count: int) -> "Outlines":
        return cls(Runs(places, places + 1), owners, count)

    @classmethod
    def joined(cls, parts: Iterable["Outlines"]) -> "Outlines":
        """The objects of `parts`, one after another."""
        starts = [np.zeros(0, np.int64)]
        stops = starts.copy()
        owners = starts.copy()
        count = 0
        for part in parts:
            starts.append(part.runs.starts)
            stops.append(part.runs.stops)
            owners.append(part.owners + count)
            count += part.count
        runs = Runs(np.concatenate(starts), np.concatenate(stops))
        return cls(runs, np.concatenate(owners), count)

    @property
    def areas(self) -> np.ndarray:
        return np.bincount(self.owners, self.runs.lengths, self.count)

    @property
    def elongations(self) -> np.ndarray:
        """The long axis over the short one, of the ellipse with each object's second moments."""
        _, rows, columns = locate(self.runs.starts)
        lengths = self.runs.lengths.astype(float)
        middles = columns + (lengths - 1) / 2
        down = rows - self._mean(rows)[self.owners]
        right = middles - self._mean(middles)[self.owners]
        tall = self._mean(down**2 + 1 / 12)  # a pixel's own variance is 1 / 12
        wide = self._mean(right**2 + lengths**2 / 12)
        spread = np.hypot(tall - wide, 2 * self._mean(down * right))
        return np.sqrt((tall + wide + spread) / (tall + wide - spread))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Over the pixels of each object, given one value for each run."""
        return np.bincount(self.owners, values * self.runs.lengths, self.count) / self.areas

    def only(self, objects: np.ndarray) -> "Outlines":
        """These objects, numbered in the order given."""
        numbers = np.full(self.count, -1)
        numbers[objects] = np.arange(len(objects))
        chosen = numbers[self.owners] >= 0
        return Outlines(self.runs[chosen], numbers[self.owners[chosen]], len(objects))

    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """The position of every pixel, and its object."""
        return self.runs.positions(), np.repeat(self.owners, self.runs.lengths)

    def rings(self, inner: int, outer: int, shape: tuple[int, ...]) -> "Outlines":
        """The pixels more than `inner` and at most `outer` from each object of one plane."""
        plane = int(self.runs.starts[0] // PLANE)
        # Each object gets a plane of its own, and a margin, so that no ring meets another.
        margin = outer * ROW + outer
        apart = Runs.union([self.runs.shifted((self.owners - plane) * PLANE + margin)])
        rings = apart.grown(outer) - apart.grown(inner)
        owners, rows, columns = locate(rings.starts)
        rows = rows - outer
        first = np.maximum(columns - outer, 0)
        last = np.minimum(columns - outer + rings.lengths, shape[-1])
        within = (rows >= 0) & (rows < shape[-2]) & (first < last)
        line = plane * PLANE + rows * ROW
        return Outlines(Runs(line + first, line + last)[within], owners[within], self.count)

    def in_batches(self, score: Array) -> list[tuple[np.ndarray, "Outlines"]]:
        """Objects that start in the same block of `score`: their numbers, and their outlines."""
        firsts = np.full(self.count, np.iinfo(np.int64).max)
        np.minimum.at(firsts, self.owners, self.runs.starts)
        batches = (
            objects[first : first + _BATCH]
            for objects in in_windows(firsts, windows(score))
            for first in range(0, len(objects), _BATCH)
        )
        return [(some, self.only(some)) for some in batches]
