"""The one job that a dock is busy with, and what it tells the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_levar.qt.controls import Note, ProgressRow, tip
from napari_levar.qt.worker import Job, Runner, sentence


class Activity:
    """A runner with its progress bar and status line. `parent` is for dialogs too."""

    def __init__(self, parent: QWidget) -> None:
        self.parent = parent
        self.runner = Runner(parent)
        self.progress = ProgressRow(self.runner)
        self.status = Note(tooltip=tip("What happened last."))
        self._on: object = None
        self.runner.busy_changed.connect(self._forget_layer)
        self.progress.cancel.clicked.connect(self._say_cancelled)

    @property
    def is_analysing(self) -> bool:
        return self.runner.busy and self._on is not None

    @property
    def may_be_replaced(self) -> bool:
        """A run may replace a run, but nothing may cut short the reading or writing of files."""
        return not self.runner.busy or self.is_analysing

    def start(
        self, doing: str, job: Job, on_done: Callable[[Any], object], *, on: object = None
    ) -> None:
        """Run `job`. `on` is the layer that it analyses, if it is not about files."""

        def finish(result: Any) -> None:
            with self.reporting():
                on_done(result)

        self._on = on
        self.status.say(f"{doing}…")
        self.runner.start(job, finish, self.status.complain)

    def stop(self, reason: str) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.status.say(reason)

    def clear(self, *_: object) -> None:
        """Take away a message that was about another image."""
        if not self.runner.busy:
            self.status.say("")

    def stop_if_on(self, deleted: object) -> None:
        if deleted is self._on:
            self.stop("Stopped, since the image was deleted.")

    def stop_if_closed(self) -> None:
        if self.parent.parent() is None:
            self.stop("Cancelled.")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error as a sentence, and carry on."""
        try:
            yield
        except Exception as error:
            self.status.complain(sentence(error))

    def _forget_layer(self, busy: bool) -> None:
        if not busy:
            self._on = None

    def _say_cancelled(self) -> None:
        self.status.say("Cancelled.")


def catching(kind: type[Exception], job: Job) -> Job:
    """`job`, giving an error of this kind as its result, so that the user can be asked."""

    def guarded() -> Any:
        try:
            return job()
        except kind as error:
            return error.with_traceback(None)

    return guarded
