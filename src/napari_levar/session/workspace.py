"""The tunings of one viewer, from their first score until their image is gone."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, ref

from qtpy.QtCore import QObject, Signal

from levar import Curve
from napari_levar.layers.scenes import unwrapped
from napari_levar.session.keeping import Keeper
from napari_levar.session.tuned_layers import TunedLayers
from napari_levar.session.tuning import Tuning


@dataclass(frozen=True, eq=False)
class KeptRun:
    """A run put aside for comparison. Its curve is thinned: a whole one can take gigabytes."""

    name: str
    curve: Curve
    seconds: float
    colour: str
    whole_curve: "ref[Curve]"

    @classmethod
    def of(cls, name: str, curve: Curve, seconds: float, colour: str) -> "KeptRun":
        return cls(name, curve.thinned(), seconds, colour, ref(curve))


@dataclass(frozen=True, eq=False)
class Dropped:
    """Work whose last layer was deleted, and that is nowhere else. It waits for the user's word."""

    layer: Any
    decisions: int
    histories: Any


class Workspace(QObject):
    """The viewer's tunings, the one last used, and the kept runs. It outlives every dock."""

    current_changed = Signal()
    kept_changed = Signal()
    dropped_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = ref(viewer)
        self._shown: dict[Tuning, TunedLayers] = {}
        self._keepers: dict[Tuning, Keeper] = {}
        self._deleted_images: dict[Tuning, Any] = {}
        self._brought_back: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # layer: histories
        self.dropped: list[Dropped] = []
        self.current: Tuning | None = None
        self.kept: list[KeptRun] = []
        viewer.layers.events.removed.connect(self._layer_removed)

    @staticmethod
    def of(viewer: Any) -> "Workspace":
        viewer = unwrapped(viewer)
        if viewer not in _WORKSPACES:
            _WORKSPACES[viewer] = Workspace(viewer)
        return _WORKSPACES[viewer]

    @property
    def tunings(self) -> list[Tuning]:
        return list(self._shown)

    @property
    def at_stake(self) -> int:
        """How many decisions would be lost with the window."""
        return sum(keeper.at_stake for keeper in self._keepers.values())

    def tuning_of(self, score_layer: Any) -> Tuning:
        """The layer's tuning, made on first use."""
        score_layer = unwrapped(score_layer)
        for tuning in self._shown:
            if tuning.score_layer is score_layer:
                return tuning
        tuning = Tuning(score_layer)
        tuning.teaching.on = self.current is None or self.current.teaching.on
        tuning.used.connect(self._tuning_used)
        tuning.histories = self._brought_back.pop(score_layer, tuning.histories)
        self._keepers[tuning] = Keeper(tuning)
        self._shown[tuning] = TunedLayers(self._viewer(), tuning)
        return tuning

    def image_of(self, tuning: Tuning | None) -> Any:
        """The layer that was scored, even if it has been deleted since."""
        return tuning and (tuning.source_layer or self._deleted_images.get(tuning))

    def tunings_of(self, image: Any) -> list[Tuning]:
        return [tuning for tuning in self._shown if self.image_of(tuning) is image]

    def make_current(self, tuning: Tuning | None) -> None:
        if tuning is not self.current:
            if self.current is not None:
                self.current.shortlist.choose([])
            self.current = tuning
            self.current_changed.emit()

    def turn_to(self, image: Any) -> None:
        """Follow the user to another image, so that no dock shows the figures of the one before."""
        if self.current is None or self.image_of(self.current) not in (image, None):
            self.make_current(next((one for one in self.tunings_of(image) if one.own), None))

    def set_kept(self, runs: list[KeptRun]) -> None:
        self.kept = runs
        self.kept_changed.emit()

    def settle_dropped(self, *, bring_back: bool) -> None:
        """Forget the work last dropped, or put its layer back for the next run to take it up."""
        dropped, viewer = self.dropped.pop(), self._viewer()
        if bring_back and viewer is not None:
            self._brought_back[dropped.layer] = dropped.histories
            if dropped.layer not in viewer.layers:
                viewer.add_layer(dropped.layer)
        self.dropped_changed.emit()

    def _tuning_used(self) -> None:
        tuning: Any = self.sender()
        if (image := tuning.source_layer) is not None:
            tuning.histories = self._brought_back.pop(image, tuning.histories)
            for other in self.tunings:  # a deleted score of the same image hands on its review
                if other.score_layer is None and other.source_layer is image:
                    _ = other.review  # takes in what was painted
                    tuning.histories = other.histories
                    self._shown[other].remove()
                    self._close(other)
        self.make_current(tuning)

    def _layer_removed(self, event: Any) -> None:
        layer = event.value
        for tuning in self.tunings:
            if layer is tuning.source_layer:
                tuning.source_layer, self._deleted_images[tuning] = None, layer
            elif layer is tuning.score_layer:
                tuning.drop_score()
            if tuning.score_layer is None and tuning.source_layer is None:
                if count := self._keepers[tuning].at_stake:
                    last = self.image_of(tuning) or layer
                    self.dropped.append(Dropped(last, count, tuning.histories))
                    self.dropped_changed.emit()
                self._close(tuning)
        if self.current is not None and self.current.score_layer is None:
            others = [other for other in self._shown if other.own is not None]
            self.make_current(others[-1] if others else None)

    def _close(self, tuning: Tuning) -> None:
        self._shown.pop(tuning).release()
        self._deleted_images.pop(tuning, None)
        del self._keepers[tuning]


_WORKSPACES: WeakKeyDictionary[Any, Workspace] = WeakKeyDictionary()
