"""The objects in the order in which they are reviewed, and which of them are chosen."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from levar import Georeference, Segmentation
from levar.io.write.places import map_columns
from levar.objects.runs import PLANE, ROW

DECISIONS = ("", "accepted", "rejected")


class Shortlist(QObject):
    """What the gallery, the table and the markers all show.

    A record is a row of `found.table`, and `order[row]` is the record in a row of the list.
    Labels change at every count, so an object is followed by its peak pixel.
    """

    arranged = Signal()  # there are other objects, or they are in another order
    changed = Signal()  # that, or another choice or decision
    picked = Signal()  # the user went to another object

    def __init__(self) -> None:
        super().__init__()
        self.found: Segmentation | None = None
        self.columns: dict[str, np.ndarray] = {}  # of the table, and the place on the map
        self.tally = dict.fromkeys(DECISIONS, 0)
        self.pixels = 0  # of the objects that are not rejected
        self.order = np.arange(0)
        self.decisions = np.zeros(0, str)  # ahead of the next count
        self.chosen = np.zeros(0, bool)
        self.current: int | None = None  # the record last chosen
        self.pointed: int | None = None  # the row under the pointer
        self.walking = False  # down the list, as opposed to choosing on the canvas
        self._sorted_by: tuple[str, bool] | None = None
        self._anchor = 0  # the row from which a span is chosen
        self._peaks = np.zeros(0, np.int64)

    @property
    def row(self) -> int | None:
        """The row of the current object."""
        return None if self.current is None else int(np.argmax(self.order == self.current))

    def show(
        self,
        found: Segmentation | None,
        place: Georeference | None = None,
        *,
        in_place: bool = False,
    ) -> None:
        """List a new count. `in_place` keeps the rows that the user has been through."""
        now = _records_at(found, self._peaks)  # of each old record, or -1
        passed = now[self.order[: self._passed()]] if in_place else now[:0]
        held = now[self.order[self.pointed :][:1]] if in_place and self.pointed is not None else ()
        current = -1 if self.current is None else int(now[self.current])
        chosen = now[self.chosen]
        followed = in_place and self._passed()
        self.found = found
        self.current = None if current < 0 else current
        self.columns = {} if found is None else _columns(found.table, place)
        self.decisions = self.columns.get("decision", np.zeros(0, str))
        self._add_up()
        self.chosen = np.isin(np.arange(len(self.decisions)), chosen)
        self._peaks = self._peaks[:0] if found is None else _peaks(found.table)
        self._arrange(np.arange(len(self.decisions)), passed, held)
        if followed and current < 0:  # teaching took the current object away
            self._go_on_from(len(np.unique(passed[passed >= 0])))

    def rank(self, heights: np.ndarray) -> None:
        """Put the highest first, but for the rows passed and the one under the pointer."""
        held = () if self.pointed is None else self.order[self.pointed :][:1]
        self._arrange(np.argsort(-heights, kind="stable"), self.order[: self._passed()], held)

    def sort(self, column: str | None, *, descending: bool = False) -> None:
        """Order the list by a column of the table, or with None, strongest first."""
        self._sorted_by = None if column is None else (column, descending)
        self._arrange(np.arange(len(self.order)), self.order[:0], ())

    def go_to(self, row: int, *, span: bool = False, toggle: bool = False) -> None:
        """Choose a row alone, as a `span` from the row chosen before, or as well (`toggle`)."""
        if not len(self.order):
            return
        row = min(max(row, 0), len(self.order) - 1)
        if not span or self.current is None:
            self._anchor = row
        self.current = int(self.order[row])
        self.walking = True
        if toggle:
            self.chosen[self.current] ^= True
        else:
            first, last = sorted((self._anchor, row))
            self.chosen[:] = False
            self.chosen[self.order[first : last + 1]] = True
        self.changed.emit()
        self.picked.emit()

    def go_on(self) -> None:
        """Go to the next undecided object further down. The canvas stays put under a click."""
        if self.walking:
            self._go_on_from(self._passed())

    def choose(self, records: Any, *, walking: bool = False) -> None:
        """Choose these objects and no others, and leave the view where it is."""
        self.chosen[:] = False
        self.chosen[records] = True
        rows = np.flatnonzero(self.chosen[self.order])
        self.current = int(self.order[rows[0]]) if len(rows) else None
        self._anchor = self.row or 0
        self.walking = walking
        self.changed.emit()

    def mark(self, records: np.ndarray, decision: str) -> None:
        self.decisions[records] = decision
        self._add_up()
        self.changed.emit()

    def undecided(self, *, above: bool = False) -> np.ndarray:
        """Their records: all, or only those `above` the current one, and that too."""
        last = -1 if self.row is None else self.row
        records = self.order[: last + 1] if above else self.order
        return records[self.decisions[records] == ""]

    def nearest(self, pixel: tuple[int, ...], reach: float) -> int | None:
        """The object whose centre is nearest to a pixel of its plane, if within `reach`."""
        apart = self.centres() - pixel
        away = np.where(apart[:, :-2].any(axis=1), np.inf, np.hypot(*apart.T[-2:]))
        return int(away.argmin()) if (away <= reach).any() else None

    def record_at(self, pixel: tuple[int, ...]) -> int | None:
        """The object that holds a pixel of the score."""
        assert self.found is not None
        planes = self.found.score.shape[:-2]
        plane = np.ravel_multi_index(pixel[:-2], planes) if planes else 0
        (record,) = _records_at(self.found, np.array([plane * PLANE + pixel[-2] * ROW + pixel[-1]]))
        return None if record < 0 else int(record)

    def centres(self, records: Any = slice(None)) -> np.ndarray:
        """The centres of these objects, on all the axes of the score."""
        assert self.found is not None
        table = self.found.table[records]
        planes = self.found.score.shape[:-2]
        plane = np.unravel_index(table["plane"], planes) if planes else ()
        return np.column_stack([*plane, table["row"], table["col"]])

    def _go_on_from(self, start: int) -> None:
        if len(waiting := np.flatnonzero(self.decisions[self.order[start:]] == "")):
            self.go_to(start + int(waiting[0]))

    def _add_up(self) -> None:
        kinds = {decision: self.decisions == decision for decision in DECISIONS}
        self.tally = {decision: int(kind.sum()) for decision, kind in kinds.items()}
        self.pixels = int(self.columns["area"][~kinds["rejected"]].sum()) if self.columns else 0

    def _passed(self) -> int:
        return row + 1 if self.walking and (row := self.row) is not None else 0

    def _arrange(self, ranked: np.ndarray, passed: np.ndarray, held: Any) -> None:
        """List the records `passed`, then the others as `ranked`, with `held` where it was."""
        if self._sorted_by is not None and self._sorted_by[0] in self.columns:
            column, descending = self._sorted_by
            ranked = np.argsort(self.columns[column], kind="stable")[:: -1 if descending else 1]
        passed = passed[np.sort(np.unique(passed, return_index=True)[1])]  # objects may merge
        passed = passed[passed >= 0]
        held = [record for record in held if record >= 0 and record not in passed]
        waiting = np.ones(len(ranked), bool)
        waiting[passed] = waiting[held] = False
        order = np.concatenate([passed, ranked[waiting[ranked]]])
        self.order = np.insert(order, min(self.pointed or 0, len(order)), np.array(held, int))
        self.arranged.emit()
        self.changed.emit()


def _columns(table: np.ndarray, place: Georeference | None) -> dict[str, np.ndarray]:
    columns = {name: table[name] for name in table.dtype.names or ()}
    return columns | map_columns(table, place) | {"decision": table["decision"].copy()}


def _peaks(table: np.ndarray) -> np.ndarray:
    plane = table["plane"] if "plane" in (table.dtype.names or ()) else 0
    return plane * PLANE + table["peak_row"] * ROW + table["peak_col"]


def _records_at(found: Segmentation | None, positions: np.ndarray) -> np.ndarray:
    """The record at each position, or -1. The runs answer without reading a lazy image."""
    if found is None or not found.runs:
        return np.full(len(positions), -1)
    run = np.searchsorted(found.runs.starts, positions, "right") - 1
    inside = (run >= 0) & (positions < found.runs.stops[run])
    return np.where(inside, found.run_labels[run] - 1, -1)
