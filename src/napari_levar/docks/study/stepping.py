"""Going through the images of a study, and keeping its table equal to the screen."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, Signal

from levar import __version__ as VERSION
from levar.workflow.exporting import update_result
from levar.workflow.kept import Work
from levar.workflow.record import Record
from levar.workflow.summary import Row
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.docks.opening import answers_in
from napari_levar.qt.activity import Activity
from napari_levar.qt.worker import Runner, pause
from napari_levar.session import carry
from napari_levar.session.spotlight import layers_of
from napari_levar.session.tuning import Tuning
from napari_levar.session.workspace import Workspace

PAUSE_MS = 800  # a correction is written once the user has rested this long
POLL_MS = 20


class Stepper(QObject):
    """Opens and runs one image of `rows` at a time in the Detect dock, which `detect()` gives.

    Where the image has a result in the folder `results`, each correction is written there.
    """

    changed = Signal()

    def __init__(self, viewer: Any, activity: Activity, detect: Callable[[], DetectWidget]) -> None:
        super().__init__(activity.parent)
        self._viewer, self._activity, self._detect = viewer, activity, detect
        self.rows: list[Row] = []
        self.results: Path | None = None
        self.index: int | None = None
        self.image: Any = None  # the layer of that row
        self._wanted: int | None = None
        self._region_edits = 0  # as of the last run that was started here
        self._checked = self._opening = self._is_old = False
        self._saved: tuple[Any, ...] | None = None  # as from `_state`
        self._failed: tuple[Any, ...] | None = None
        self._writer, self._pause = Runner(self), pause(self, self._proceed)
        activity.runner.busy_changed.connect(self._soon)

    @property
    def busy(self) -> bool:
        return self.moving or self._writer.busy or self._pause.isActive()

    @property
    def moving(self) -> bool:
        return self._opening or self._wanted is not None

    @property
    def tuning(self) -> Tuning | None:
        """That of the open image, once it has been run."""
        tunings = Workspace.of(self._viewer).tunings if self.image is not None else ()
        return next((t for t in tunings if t.source_layer is self.image and t.own), None)

    def take(self, rows: list[Row], results: Path | None, index: int) -> None:
        """Start on these images, with that at `index`."""
        self.rows, self.results, self.index, self._saved = rows, results, None, None
        self.go(index)

    def go(self, index: int, *, checked: bool = False) -> None:
        """Leave the open image once it is saved; if `checked`, as reviewed."""
        self._wanted, self._checked = index, checked
        self._soon()
        self.changed.emit()

    def _soon(self, *_: object) -> None:
        if self.rows:
            self._pause.start(0 if self.moving else PAUSE_MS)

    def _proceed(self) -> None:
        """Do the next thing that is due."""
        dock, tuning = self._detect() if self.moving else None, self.tuning
        if self._activity.runner.busy or self._writer.busy:
            return
        if dock is not None and dock.activity.runner.busy:
            self._pause.start(POLL_MS)
            return
        with self._activity.reporting():
            if dock is not None and self._opening:
                self._opened(dock, tuning)
            elif tuning is not None and tuning.counting:
                return
            elif dock is not None and self._region_is_newer(dock):
                dock.run()
                self._soon()
            elif tuning is not None and self._is_unsaved(tuning):
                self._save(tuning)
            elif dock is not None and (index := self._wanted) is not None:
                self._wanted, self._checked = None, False
                if index < len(self.rows):
                    self._open(dock, index)
                else:
                    left = sum(not row["reviewed"] for row in self.rows)
                    said = f"{left:,} still to review" if left else "All are reviewed"
                    self._activity.status.say(f"That was the last image. {said}.")
        self.changed.emit()

    def _record(self, index: int | None) -> Record | None:
        if self.results is None or index is None or self.rows[index]["status"] != "done":
            return None
        return Record.find(self.results, self.rows[index]["name"])

    def _open(self, dock: DetectWidget, index: int) -> None:
        record, path, work = self._record(index), self.rows[index]["file"], Work()
        self.index = index  # first, so that a bad file can be passed
        self._saved = self._failed = None
        if record is None:  # the threshold carries over, but not what one image's review taught
            recipe = dock.recipe().replace(taught=dock.form.recipe().taught)
        elif not record.is_of(Path(path), [record.origin or ""]):
            raise ValueError(f"{path} has changed since its result was made. Run the folder again.")
        else:
            recipe = record.read_batch_recipe()
            work = Work.in_result(self.results, self.rows[index]["name"], record)  # type: ignore[arg-type]
        dock.drawn.settle()
        drawings = [dock.inputs.truth.value, dock.inputs.region.value, dock.inputs.left_out.value]

        def run(image: Any) -> None:
            earlier, self.image = self.image, image
            for layer in filter(None, drawings):  # the user's own layers are only hidden
                layer.visible = False
            _remove(dock.viewer, earlier)
            dock.inputs.image.value = image
            dock.set_recipe(recipe)
            dock.drawn.bring_back(work)
            dock.run()

        self._opening = True
        dock.loader.open(path, run, **answers_in(recipe))
        self._soon()

    def _opened(self, dock: DetectWidget, tuning: Tuning | None) -> None:
        """Bring the screen to where the image's result is."""
        self._opening = False
        self._region_edits = dock.drawn.region_edits
        if tuning is None or dock.activity.status.is_error:
            raise ValueError(dock.activity.status.value)
        if (record := self._record(self.index)) is not None:
            review, tuned = record.read_review(), vars(record.read_recipe())
            # A correction changes a count by one, unless the user asks for teaching.
            tuning.set_teaching(tuned["taught"] != record.read_batch_recipe().taught)
            self._saved, self._is_old = _state(record.figures, review), record.made_by != VERSION
            if (merged := tuning.review.over(review)) != tuning.review:
                tuning.set_review(merged)
            tuning.update(**{name: tuned[name] for names in carry.TUNED for name in names})
        tuning.changed.connect(self._soon)
        self._soon()

    def _region_is_newer(self, dock: DetectWidget) -> bool:
        """Whether the result's region was edited, perhaps without a new run. True only once."""
        before, self._region_edits = self._region_edits, dock.drawn.region_edits
        is_open = self._saved is not None and dock.inputs.image.value is self.image
        return is_open and before != self._region_edits

    def _is_unsaved(self, tuning: Tuning) -> bool:
        if self._saved is None or self.index is None or tuning.counted is None:
            return False
        state = _state_on_screen(tuning)
        if self._is_old and state != self._saved:  # only looking must not change a count
            self._activity.status.complain(
                f"Another version of levar counted {self._saved[0]:,} here. Next, or a correction, "
                "puts the count on the screen in its place."
            )
            self._failed = state
        self._is_old = False
        if self._checked:
            return state != self._saved or not self.rows[self.index]["reviewed"]
        return state not in (self._saved, self._failed)

    def _save(self, tuning: Tuning) -> None:
        assert self.index is not None
        assert self.results is not None
        row, state = self.rows[self.index], _state_on_screen(tuning)
        on_screen, results, checked = tuning.analysis_job(), self.results, self._checked

        def saved(record: Record) -> None:
            row.update(record.figures)
            self._saved, self._failed = state, None
            self._soon()
            self.changed.emit()

        def failed(message: str) -> None:
            self._wanted, self._checked, self._failed = None, False, state
            self._activity.status.complain(f"The table lacks this image's corrections. {message}")
            self.changed.emit()

        def write() -> Record:
            return update_result(on_screen(), results, row["name"], reviewed=checked)

        self._writer.start(write, saved, failed)


def _state(figures: Row, review: Any) -> tuple[Any, ...]:
    """What tells a result from its correction."""
    names = ("objects", "flagged_pixels", "valid_pixels", "threshold", "pixel_size_mm")
    return (*map(figures.get, (*names, "true_objects")), review or None)


def _state_on_screen(tuning: Tuning) -> tuple[Any, ...]:
    shown = tuning.counted
    assert shown is not None
    found, true = shown.found, shown.agreement and shown.agreement.true_objects
    figures = found.count, found.flagged_pixels, found.valid_pixels, found.threshold
    return (*figures, shown.pixel_size, true, shown.review or None)


def _remove(viewer: Any, image: Any) -> None:
    """Remove the image, and all that came with it or was made from it."""
    if image is None:
        return
    # Or napari collects all garbage, and lays out every layer, after each. An older one must.
    with getattr(viewer.layers, "batched_update", nullcontext)():
        for layer in reversed(layers_of(viewer, image)):
            viewer.layers.remove(layer)
