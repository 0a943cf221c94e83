"""The labels that objects have been given, so that they keep them when the list changes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from levar.objects.runs import PLANE, ROW, Runs, locate

_HIGHEST_LABEL = 2**30  # leaves room for new ones in an int32


@dataclass(frozen=True, eq=False)
class Numbering:
    """Each of `labels` belongs to the object that holds the pixel at its entry of `places`."""

    places: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    def including(self, places: np.ndarray, labels: np.ndarray) -> "Numbering":
        """With those of these labels that it lacks."""
        new = ~np.isin(labels, self.labels)
        if not new.any():
            return self
        return Numbering(np.append(self.places, places[new]), np.append(self.labels, labels[new]))

    def moved_off(self, erased: Runs, runs: Runs, run_labels: np.ndarray) -> "Numbering":
        """With each label whose pixel is `erased` tied to what is left of its object."""
        places = self.places.copy()
        for entry in np.flatnonzero(erased.holding(places) >= 0):
            if left := runs[run_labels == self.labels[entry]] - erased:
                places[entry] = left.starts[0]
        return Numbering(places, self.labels)

    def of(self, runs: Runs, objects: np.ndarray, count: int) -> np.ndarray:
        """The label of each of `count` objects, given the object of each run.

        Objects that have merged take the lowest of their labels. New ones get the next free
        labels, in their order.
        """
        none = np.iinfo(np.int32).max
        labels = np.full(count, none, np.int32)
        run = runs.holding(self.places)
        np.minimum.at(labels, objects[run[run >= 0]], self.labels[run >= 0])
        new = np.flatnonzero(labels == none)
        labels[new] = self.labels.max(initial=0) + 1 + np.arange(len(new))
        return labels

    @cached_property
    def text(self) -> str:
        """The label, plane, row and column of each, one after another.

        A review is saved after every key, and JSON writes one text far faster than many numbers.
        """
        numbers = np.column_stack([self.labels, *locate(self.places)])
        return " ".join(map(str, numbers.ravel().tolist()))

    @classmethod
    def from_text(cls, text: str) -> "Numbering":
        labels, planes, rows, columns = np.array(str.split(text), np.int64).reshape(-1, 4).T
        in_range = (labels >= 1) & (labels <= _HIGHEST_LABEL)
        if len(np.unique(labels[in_range])) < len(labels):
            raise ValueError(f"its labels must differ, and lie from 1 to {_HIGHEST_LABEL:,}.")
        return cls(planes * PLANE + rows * ROW + columns, labels.astype(np.int32))
