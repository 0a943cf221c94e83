"""Jobs that run off the GUI thread."""

import atexit
import logging
import threading
import weakref
from collections.abc import Callable
from typing import Any

from napari.qt.threading import FunctionWorker
from qtpy.QtCore import QCoreApplication, QObject, QThreadPool, QTimer, Signal

from levar.base.errors import explain
from levar.base.progress import Cancelled, reporting
from napari_levar.qt.wording import with_control_names

Job = Callable[[], Any]

PROGRESS_INTERVAL_MS = 50
# A dropped job keeps its thread until its next report, and must not hold up the one after it.
LEAST_THREADS = 16


def pause(parent: QObject, action: Callable[[], object]) -> QTimer:
    """A timer that acts once, however often it is started meanwhile."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


def sentence(error: BaseException) -> str:
    """What to tell the user about an error. A fault of ours is logged with its traceback."""
    if not isinstance(error, ValueError | TypeError | OSError | MemoryError):
        logging.getLogger("napari_levar").error("Unexpected error", exc_info=error)
    return with_control_names(explain(error))


class _Run:
    """One job and its outcome: all that the two threads share. It holds nothing of Qt."""

    def __init__(self, job: Job) -> None:
        self._jobs = [job]  # handed over, so that a finished worker keeps no image alive
        self.dropped = self.finished = False
        self.share = 0.0
        self.result: Any = None
        self.error: str | None = None

    def report(self, share: float) -> None:
        if self.dropped or not threading.main_thread().is_alive():
            raise Cancelled
        self.share = share

    def work(self) -> None:
        """Work on a thread of Python's own, and wait for it.

        Qt reuses its threads, but Python forgets their local data after each job. pyproj then
        crashes on what it has freed. On macOS, their 512 KiB of stack is also too little for the
        compiler, while Python's have 16 MiB.
        """
        thread = threading.Thread(target=self._work, daemon=True)
        thread.start()
        thread.join()

    def _work(self) -> None:
        job = self._jobs.pop()
        try:
            with reporting(self.report):
                self.result = job()
        except Cancelled:
            self.dropped = True
        except Exception as error:  # caught here: napari's workers lose a RuntimeError
            if threading.main_thread().is_alive():  # at exit, the thread pools refuse work
                self.error = sentence(error)
        if self.dropped:
            self.result = None
        self.finished = True


@atexit.register
def _let_jobs_stop() -> None:
    """Python crashes if it shuts down under a running worker."""
    if (pool := QThreadPool.globalInstance()) is not None:
        pool.waitForDone()


def _drop(runs: list[_Run]) -> None:
    while runs:
        run = runs.pop()
        run.dropped = True
        run.result = None


class Runner(QObject):
    """Runs one job at a time in a thread worker, and calls back on the GUI thread.

    A job that was cancelled or superseded never calls back, and stops at its next progress
    report. So does one whose runner is destroyed.
    """

    progressed = Signal(float)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._current: list[_Run] = []  # at most one; a list, to be emptied when `self` is gone
        self._callbacks: tuple[Any, ...] = ()
        self._timer = QTimer(self)
        self._timer.setInterval(PROGRESS_INTERVAL_MS)
        self._timer.timeout.connect(self._look)
        # Not a method or a partial: the garbage collector may have emptied those by then.
        self.destroyed.connect(weakref.finalize(self, _drop, self._current))
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return bool(self._current)

    def start(
        self, job: Job, on_done: Callable[[Any], object], on_error: Callable[[str], object]
    ) -> None:
        """Run `job()`, then call `on_done(result)` or `on_error(sentence)`."""
        _drop(self._current)
        run = _Run(job)
        self._current.append(run)
        self._callbacks = (on_done, on_error)
        pool = QThreadPool.globalInstance()
        pool.setMaxThreadCount(max(pool.maxThreadCount(), LEAST_THREADS))
        worker = FunctionWorker(run.work)
        worker.finished.connect(self._look)
        worker.start()
        self._timer.start()

    def cancel(self) -> None:
        """Drop the current job, if there is one."""
        if self.busy:
            _drop(self._current)
            self._callbacks = ()
            self._timer.stop()

    def _look(self) -> None:
        if not self.busy:
            return
        run = self._current[0]
        on_done, on_error = self._callbacks
        if not run.finished:
            self.progressed.emit(run.share)
            return
        cancelled = run.dropped
        result = run.result
        self.cancel()  # idle first: a callback may start the next job
        if run.error is not None:
            on_error(run.error)
        elif not cancelled:
            on_done(result)
