"""Progress reports and cancelling.

Long functions take `progress`, a callable that gets the share done, from 0 to 1. It is called
on the caller's thread, between blocks. To cancel, raise `Cancelled` from it.
"""

from collections.abc import Callable

Progress = Callable[[float], object]


class Cancelled(Exception):
    """Raised by a progress callback to stop the work."""


def silent(share: float) -> None:
    """The default progress callback."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """A callback for one step that fills the span from `start` to `stop` of the whole."""
    return lambda share: progress(start + share * (stop - start))
