"""One shared pool of threads, with progress and cancelling between items."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np

from levar.base.progress import Cancelled, Progress, checkpoint, one_pass, reporting

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []
_POLL_SECONDS = 0.1
_LARGEST_SCRATCH = 3 * 2**18  # a tile with its halo; whole images are not held on to


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return numba.config.NUMBA_NUM_THREADS


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="levar")


def _forget_pools() -> None:
    """Threads do not survive a fork, and a pool that still counts on them hangs. Dask's too."""
    _pool.cache_clear()
    if threaded := sys.modules.get("dask.threaded"):
        vars(threaded).update(default_pool=None)
        threaded.pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pools)


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Keep `run_all` off the pool, for code that already runs beside other threads."""
    before = getattr(_this_thread, "alone", False)
    _this_thread.alone = True
    try:
        yield
    finally:
        _this_thread.alone = before


def run_all(func: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[func(item) for item in items]`, shared between this thread and the pool."""
    todo = list(items)
    if len(todo) == 1:
        checkpoint()
        return [func(todo[0])]
    results: list[Any] = [None] * len(todo)
    waiting = list(reversed(range(len(todo))))

    def work(report: Progress) -> None:
        try:
            with on_this_thread():
                while (index := _next_of(waiting)) is not None:
                    report(index / len(todo))
                    results[index] = func(todo[index])
        finally:
            waiting.clear()  # after an error or a cancel, the other threads stop too

    stopped = threading.Event()

    def stop_if_asked(share: float) -> None:
        if stopped.is_set():
            raise Cancelled

    def assist() -> None:
        with reporting(stop_if_asked):  # so that a long item also stops, at its next checkpoint
            work(stop_if_asked)

    alone = getattr(_this_thread, "alone", False)
    extra_threads = 0 if alone else min(thread_count(), len(todo)) - 1
    others = [_pool().submit(assist) for _ in range(extra_threads)]
    try:
        with one_pass() as advance:
            work(advance)
            others = [other for other in others if not other.cancel()]
            while others and wait(others, _POLL_SECONDS).not_done:
                checkpoint()
    finally:
        stopped.set()
        others = [other for other in others if not other.cancel()]
        for other in others:
            other.exception()  # waits
    for other in others:
        other.result()
    return results


def _next_of(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small factorisations: BLAS's own threads would spin afterwards, and slow the pool."""
    with _changing_blas():  # the limit is process-wide: the first in sets it, the last out lifts it
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _changing_blas():
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@contextmanager
def _changing_blas() -> Iterator[None]:
    """From threadpoolctl 3.8 on, only one thread's limits count until it is made to let go."""
    from threadpoolctl import OpenBLASController

    let_go = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    with _blas_lock:
        let_go(force=True)
        yield
        let_go(force=True)


def scratch(name: str, size: int) -> np.ndarray:
    """Uninitialised float64 memory, reused by this thread's next request under the same name.

    Fresh memory costs a page fault every 4 kB, which is more than a tile's arithmetic.
    """
    held = getattr(_this_thread, name, None)
    if held is None or len(held) < size:
        raw = np.empty(size + 8)
        held = raw[-raw.ctypes.data % 64 // 8 :]  # starts on a cache line
        if size <= _LARGEST_SCRATCH:
            setattr(_this_thread, name, held)
    return held[:size]
