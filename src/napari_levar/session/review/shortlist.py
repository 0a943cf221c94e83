"""The objects in the order in which they are reviewed, and which of them are chosen."""

from collections import Counter
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from levar import Segmentation
from levar.objects.runs import positions_of
from levar.objects.table import peak_places

DECISIONS = ("", "accepted", "rejected")
KIND_KEYS = 9  # the number keys


class Shortlist(QObject):
    """What the gallery, the table and the markers all show.

    A record is a row of `found.table`, and `order[row]` is the record in a row of the list.

    Attributes
    ----------
    columns
        Those of the table. Its decisions and kinds are ahead of the next count.
    groups
        The group of each record while the list is in groups, or else None.
    kind_names
        The kinds in the order of their number keys and colours. Some may have no object.
    current
        The record that was chosen last.
    pointed
        The row under the pointer.
    walking
        Whether the user is going down the list, as opposed to choosing on the canvas.
    """

    arranged = Signal()  # there are other objects, or they are in another order
    changed = Signal()  # that, or another choice, decision or kind
    picked = Signal()  # the user went to another object

    def __init__(self) -> None:
        super().__init__()
        self.found: Segmentation | None = None
        self.columns: dict[str, np.ndarray] = {}
        self.tally = dict.fromkeys(DECISIONS, 0)
        self.kind_counts: dict[str, int] = {}  # of the objects that are not rejected
        self.kind_names: list[str] = []
        self.pixels = 0  # of the objects that are not rejected
        self.order = np.arange(0)
        self.groups: np.ndarray | None = None
        self.chosen = np.zeros(0, bool)
        self.current: int | None = None
        self.pointed: int | None = None
        self.walking = False
        self._sorted_by: tuple[str, bool] | None = None
        self._anchor = 0  # the row from which a span is chosen

    @property
    def decisions(self) -> np.ndarray:
        return self.columns.get("decision", np.zeros(0, str))

    @property
    def kinds(self) -> np.ndarray:
        return self.columns.get("kind", np.zeros(0, str))

    @property
    def row(self) -> int | None:
        """The row of the current object."""
        return None if self.current is None else int(np.argmax(self.order == self.current))

    @property
    def is_ranked(self) -> bool:
        """Whether `rank` sets the order, and neither a column nor the groups."""
        return self._sorted_by is None and self.groups is None

    def labels(self, records: Any) -> np.ndarray:
        return self.columns.get("label", np.zeros(0, int))[records]

    def show(self, found: Segmentation | None, *, in_place: bool = False) -> None:
        """List a new count. With `in_place`, objects keep their rows, and new ones come last."""
        now = self._records_in(found)  # of each old record, or -1
        current = -1 if self.current is None else int(now[self.current])
        chosen = now[self.chosen]
        kept = now[self.order] if in_place else now[:0]
        kept = kept[np.sort(np.unique(kept, return_index=True)[1])]  # objects may merge
        kept = kept[kept >= 0]

        self.found = found
        self.current = None if current < 0 else current
        self.columns = {} if found is None else _columns(found.table)
        records = np.arange(len(self.decisions))
        self.chosen = np.isin(records, chosen)
        if self.groups is not None:  # new objects wait in a group of their own
            groups = np.full(len(records), self.groups.max(initial=-1) + 1)
            groups[now[now >= 0]] = self.groups[now >= 0]
            self.groups = groups
        self._add_up()
        others = self._strongest_first()
        self._arrange(np.concatenate([kept, others[~np.isin(others, kept)]]))

    def rank(self, heights: np.ndarray) -> None:
        """Put the highest of the undecided objects first.

        The decided ones keep their rows. So do the rows passed, those chosen, and the one under
        the pointer.
        """
        if not self.is_ranked:
            return
        free = (self.decisions == "")[self.order] & ~self.chosen[self.order]
        free[: self._passed()] = False
        if self.pointed is not None:
            free[self.pointed : self.pointed + 1] = False
        records = self.order[free]
        order = self.order.copy()
        order[free] = records[np.argsort(-heights[records], kind="stable")]
        if not np.array_equal(order, self.order):
            self._arrange(order)

    def sort(self, column: str | None, *, descending: bool = False) -> None:
        """Order the list, or each group, by a column of the table. With None, strongest first."""
        self._sorted_by = None if column is None else (column, descending)
        self._arrange(self._strongest_first())

    def group(self, groups: np.ndarray | None) -> None:
        """List the objects group by group, given the group of each. With None, as one list."""
        self.groups = groups
        self._arrange(self._strongest_first())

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

    def go_to_group(self, group: int) -> None:
        """Choose a group's undecided objects, or all of it if none is left."""
        members = self.groups == group
        waiting = members & (self.decisions == "")
        self.choose(np.flatnonzero(waiting if waiting.any() else members), walking=True)
        self.picked.emit()

    def go_on(self) -> None:
        """Go to the next undecided object further down, or after a whole group, to the next group.

        The canvas stays put under a click.
        """
        start = self._passed()
        waiting = np.flatnonzero(self.decisions[self.order[start:]] == "")
        if not self.walking or not len(waiting):
            return
        row = start + int(waiting[0])
        if self.groups is not None and self.groups[self.order[row]] != self.groups[self.current]:
            self.go_to_group(self.groups[self.order[row]])
        else:
            self.go_to(row)

    def choose(self, records: Any, *, walking: bool = False) -> None:
        """Choose these objects and no others, and leave the view where it is."""
        self.chosen[:] = False
        self.chosen[records] = True
        rows = np.flatnonzero(self.chosen[self.order])
        self.current = int(self.order[rows[0]]) if len(rows) else None
        self._anchor = self.row or 0
        self.walking = walking
        self.changed.emit()

    def mark(self, records: np.ndarray, decision: str | None, kind: str | None) -> None:
        """Show a decision or a kind at once. None leaves that as it is."""
        if decision is not None:
            self.decisions[records] = decision
        if kind is not None:
            self.columns["kind"] = self.kinds.astype(np.result_type(self.kinds, np.array(kind)))
            self.kinds[records] = kind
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
        (record,) = self.found.rows_at(positions_of(np.array([pixel]), self.found.score.shape))
        return None if record < 0 else int(record)

    def centres(self, records: Any = slice(None)) -> np.ndarray:
        """The centres of these objects, on all the axes of the score."""
        assert self.found is not None
        table = self.found.table[records]
        planes = self.found.score.shape[:-2]
        plane = np.unravel_index(table["plane"], planes) if planes else ()
        return np.column_stack([*plane, table["row"], table["col"]])

    def _records_in(self, found: Segmentation | None) -> np.ndarray:
        """Until there is a review, labels change with the threshold, so objects go by peaks."""
        if self.found is None or found is None:
            return np.full(len(self.order), -1)
        return found.rows_at(peak_places(self.found.table))

    def _add_up(self) -> None:
        having = {decision: self.decisions == decision for decision in DECISIONS}
        self.tally = {decision: int(each.sum()) for decision, each in having.items()}
        counted = ~having["rejected"]
        self.pixels = int(self.columns["area"][counted].sum()) if self.columns else 0
        counts = Counter(self.kinds[counted & (self.kinds != "")].tolist())
        self.kind_counts = dict(counts.most_common())
        new = [name for name in self.kind_counts if name not in self.kind_names]
        if new and len(self.kind_names) + len(new) > KIND_KEYS:  # those not in use give way
            self.kind_names = [name for name in self.kind_names if name in self.kind_counts]
        self.kind_names = self.kind_names + new

    def _passed(self) -> int:
        return row + 1 if self.walking and (row := self.row) is not None else 0

    def _strongest_first(self) -> np.ndarray:
        return np.argsort(-self.columns.get("peak", np.zeros(0)), kind="stable")

    def _arrange(self, order: np.ndarray) -> None:
        """List the records in this order, unless a column or the groups say otherwise."""
        if self._sorted_by is not None and self._sorted_by[0] in self.columns:
            column, descending = self._sorted_by
            order = np.argsort(self.columns[column], kind="stable")[:: -1 if descending else 1]
        if self.groups is not None:
            order = order[np.argsort(self.groups[order], kind="stable")]
        self.order = order
        self.arranged.emit()
        self.changed.emit()


def _columns(table: np.ndarray) -> dict[str, np.ndarray]:
    """The decisions are a copy, which `mark` may change."""
    columns = {name: table[name] for name in table.dtype.names or ()}
    return columns | {"decision": table["decision"].copy()}
