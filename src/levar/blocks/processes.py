"""Other processes for a long list of small jobs, which are too much Python to share as threads."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from importlib import import_module
from typing import Any, Self

from levar.blocks.threads import thread_count

WORTHWHILE_SECONDS = 2.0  # of work left, since a process takes about one to start
_IDLE_SECONDS = 10  # then a process ends, so that none outlives a caller that was killed
_ONE_CORE = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Processes:
    """For `count` jobs of `run_all`. Its other threads hand theirs over, once that is faster."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._begun = 0
        self._start = time.perf_counter()
        self._caller = threading.get_ident()
        self._pool: Any = None
        self._ready: Future = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:  # no job is under way, but a process may still be starting
            self._pool.shutdown(kill_workers=True)

    def run(self, job: Callable[..., Any], *arguments: Any) -> Any:
        self._begun += 1
        if threading.get_ident() != self._caller:
            if self._ready.done():
                with suppress(BrokenExecutor):  # a process died, so the threads go on alone
                    return self._pool.submit(job, *arguments).result()
        elif self._pool is None and self._is_worthwhile():
            self._open_pool(job.__module__)
        return job(*arguments)

    def _is_worthwhile(self) -> bool:
        """In a process of somebody's own pool, the cores are already shared out."""
        if thread_count() == 1 or multiprocessing.parent_process():
            return False
        seconds_each = (time.perf_counter() - self._start) / self._begun
        return seconds_each * (self._count - self._begun) > WORTHWHILE_SECONDS

    def _open_pool(self, module: str) -> None:
        # Unlike multiprocessing, loky does not run the user's script again in each process.
        from loky import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(
            thread_count() - 1,
            timeout=_IDLE_SECONDS,
            initializer=_set_up,
            initargs=(module,),
            env=_ONE_CORE,
        )
        self._ready = self._pool.submit(bool)


def _set_up(module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    import_module(module)
