"""One job at a time, with the last message about it, and the widgets that show both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import PushButton
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QProgressBar

from napari_levar.qt.brief import Brief
from napari_levar.qt.controls import row, set_shown, tip
from napari_levar.qt.worker import Job, Runner, sentence


class Activity(QObject):
    """A runner and a message for the user. It has no widget: a `StatusLine` shows it."""

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.runner = Runner(self)
        self.message = ""
        self.is_error = False

    @property
    def busy(self) -> bool:
        return self.runner.busy

    def start(self, doing: str, job: Job, on_done: Callable[[Any], object]) -> None:
        """Run `job` in a worker, and give its result to `on_done`. Errors become the message."""

        def finish(result: Any) -> None:
            self.say("")
            with self.reporting():
                on_done(result)

        self.runner.start(job, finish, self.complain)
        self.say(f"{doing}…")

    def cancel(self) -> None:
        if self.busy:
            self.runner.cancel()
            self.say("Cancelled.")

    def say(self, message: str, *, is_error: bool = False) -> None:
        self.message = message
        self.is_error = is_error
        self.changed.emit()

    def complain(self, message: str) -> None:
        self.say(message, is_error=True)

    def clear(self) -> None:
        """Take the message away, unless it is about a job that is still under way."""
        if self.message and not self.busy:
            self.say("")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an error into the message, and carry on."""
        try:
            yield
        except Exception as error:
            self.complain(sentence(error))


class StatusLine(QObject):
    """Shows an activity: its message in `note`, and while it is busy, the row `progress`.

    `rows` is as in `Brief`.
    """

    def __init__(self, parent: QObject, rows: int | None = None) -> None:
        super().__init__(parent)
        self._activity: Activity | None = None
        self.note = Brief("What happened last.", rows)
        self.cancel = PushButton(text="Cancel", tooltip=tip("Stop this job. Earlier results stay."))
        self.bar = QProgressBar()
        self.bar.setToolTip("How much of the job is done.")
        self.progress = row(self.cancel, visible=False)
        self.progress.native.layout().insertWidget(0, self.bar, 1)
        self.cancel.native.clicked.connect(self._cancel)

    def follow(self, activity: Activity) -> None:
        if activity is self._activity:
            return
        if self._activity is not None:
            self._activity.changed.disconnect(self._refresh)
            self._activity.runner.progressed.disconnect(self._show_share)
        self._activity = activity
        activity.changed.connect(self._refresh)
        activity.runner.progressed.connect(self._show_share)
        self._refresh()

    def _refresh(self) -> None:
        assert self._activity is not None
        self.note.say(self._activity.message, is_error=self._activity.is_error)
        self._show_share(0.0)
        set_shown(self.progress, self._activity.busy)

    def _show_share(self, share: float) -> None:
        # No range makes the bar move by itself, as it should while kernels are first compiled.
        self.bar.setRange(0, 100 if share > 0 else 0)
        self.bar.setValue(round(100 * share))

    def _cancel(self) -> None:
        assert self._activity is not None
        self._activity.cancel()


def catching(kind: type[Exception], job: Job) -> Job:
    """`job`, giving an error of this kind as its result, so that the user can be asked."""

    def guarded() -> Any:
        try:
            return job()
        except kind as error:
            return error.with_traceback(None)

    return guarded
