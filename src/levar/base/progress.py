"""Progress reports and cancelling, kept out of the signatures of the code that does the work.

A public function takes `progress`, a callable that gets the share done, from 0 to 1, and may raise
`Cancelled`. Below it, every pass over the data reports by itself, on the caller's thread. Nobody
counts the passes ahead: each takes a fixed share of what is left.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar, cast

Progress = Callable[[float], object]
Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_PASS_SHARE = 0.3


class Cancelled(Exception):
    """Raised by a progress callback to stop the work."""


@dataclass
class _Meter:
    """`stop` is where the innermost stage ends."""

    report: Progress
    at: float = 0.0
    stop: float = 1.0

    def ahead(self, share: float) -> float:
        return min(self.at + share * max(self.stop - self.at, 0.0), 1.0)

    def move_to(self, place: float) -> None:
        self.at = max(self.at, place)
        self.report(self.at)

    @contextmanager
    def up_to(self, stop: float) -> Iterator[None]:
        outer = self.stop
        self.stop = stop
        try:
            yield
        finally:
            self.stop = outer


_meter: ContextVar[_Meter | None] = ContextVar("levar progress", default=None)


def _current() -> _Meter:
    return _meter.get() or _Meter(lambda share: None)


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Send the progress of all that this thread does in the block to `progress`."""
    token = _meter.set(meter := _Meter(progress))
    try:
        checkpoint()
        yield
        if meter.at < 1:  # work that ends by saving reports its end while it can still be undone
            progress(1.0)
    finally:
        _meter.reset(token)


def reports_progress(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Serve a function's `progress` keyword. Without one, it reports to its caller's."""

    @wraps(function)
    def reported(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if (progress := keywords.get("progress")) is None:
            return function(*args, **keywords)
        with reporting(cast(Progress, progress)):
            return function(*args, **keywords)

    return reported


def checkpoint() -> None:
    """A chance to cancel, between long steps that make no report of their own."""
    _current().move_to(0.0)


@contextmanager
def stage(share: float) -> Iterator[None]:
    """The block takes this share of what is left, however many passes it makes."""
    meter = _current()
    end = meter.ahead(share)
    with meter.up_to(end):
        checkpoint()
        yield
    meter.move_to(end)


def in_turn(items: Collection[Item], share: float = 0.95) -> Iterator[Item]:
    """The items, each as an equal stage. Together they take `share` of what is left."""
    with stage(share):
        for done, item in enumerate(items):
            with stage(1 / (len(items) - done)):
                yield item


@contextmanager
def one_pass() -> Iterator[Progress]:
    """A pass over the data, which calls what it is given with its own share done."""
    meter = _current()
    start = meter.at
    end = meter.ahead(_PASS_SHARE)
    with meter.up_to(start):  # passes within its blocks only check for a cancel
        yield lambda done: meter.move_to(start + done * (end - start))
    meter.move_to(end)
