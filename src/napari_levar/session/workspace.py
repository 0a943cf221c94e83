"""What the tunings of one viewer share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, ref

from qtpy.QtCore import QObject, Signal

from napari_levar.layers.scenes import unwrapped

if TYPE_CHECKING:
    from levar import Curve
    from napari_levar.docks.tune.roc_dock import RocDock
    from napari_levar.session.tuning import Tuning


@dataclass(frozen=True, eq=False)
class KeptRun:
    """A run put aside for comparison. Its curve is thinned: a whole one can take gigabytes."""

    name: str
    curve: "Curve"
    seconds: float
    colour: str
    whole_curve: "ref[Curve]"

    @classmethod
    def of(cls, name: str, curve: "Curve", seconds: float, colour: str) -> "KeptRun":
        return cls(name, curve.thinned(), seconds, colour, ref(curve))


class Workspace(QObject):
    """The viewer's tunings, the one last used, and the kept runs. It outlives every dock."""

    current_changed = Signal()
    kept_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.tunings: list[Tuning] = []
        self.current: Tuning | None = None
        self.kept: list[KeptRun] = []
        self.roc_dock: RocDock | None = None

    @staticmethod
    def of(viewer: Any) -> "Workspace":
        viewer = unwrapped(viewer)
        if viewer not in _WORKSPACES:
            _WORKSPACES[viewer] = Workspace()
        return _WORKSPACES[viewer]

    def make_current(self, tuning: "Tuning | None") -> None:
        if tuning is not self.current:
            self.current = tuning
            self.current_changed.emit()

    def set_kept(self, runs: list[KeptRun]) -> None:
        self.kept = runs
        self.kept_changed.emit()


_WORKSPACES: WeakKeyDictionary[Any, Workspace] = WeakKeyDictionary()
