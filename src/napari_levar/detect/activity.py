"""The one job that a dock is busy with, and what it tells the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_levar.controls import Note, ProgressRow, tip
from napari_levar.worker import Job, Runner, sentence


class Activity:
    """A runner with its progress bar and status line. `parent` is for dialogs too."""

    def __init__(self, parent: QWidget) -> None:
        self.parent = parent
        self.runner = Runner(parent)
        self.progress = ProgressRow(self.runner)
        self.status = Note(tooltip=tip("What happened last."))
        self.progress.cancel.clicked.connect(self._say_cancelled)

    def start(self, doing: str, job: Job, on_done: Callable[[Any], object]) -> None:
        def finish(result: Any) -> None:
            with self.reporting():
                on_done(result)

        self.status.say(f"{doing}…")
        self.runner.start(job, finish, self.status.complain)

    def stop(self, reason: str) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.status.say(reason)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error as a sentence, and carry on."""
        try:
            yield
        except Exception as error:
            self.status.complain(sentence(error))

    def _say_cancelled(self) -> None:
        self.status.say("Cancelled.")


def catching(kind: type[Exception], job: Job) -> Job:
    """`job`, giving an error of this kind as its result, so that the user can be asked."""

    def guarded(progress: Any) -> Any:
        try:
            return job(progress)
        except kind as error:
            return error.with_traceback(None)

    return guarded
