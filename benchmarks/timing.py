"""What the benchmarks share: the real data, how a case is timed, and the machine's limits."""

import os
import platform
import re
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from levar.blocks.threads import run_all, thread_count

DATA = Path(os.environ.get("LEVAR_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


class Case(NamedTuple):
    """`moved` is the bytes that must be read or written, `products` the multiply-adds needed.

    A `pause` before each call lets caches and threads go cold, as between a user's clicks.
    """

    name: str
    ours: Callable
    alternative_name: str = ""
    alternative: Callable | None = None
    moved: float = 0
    products: float = 0
    pause: float = 0


def best_time(func, budget=1.0, most=25, pause=0):
    """The least of several runs that follow a warm-up. A very slow function runs once."""
    time.sleep(0.1)  # BLAS threads spin for a while after the previous case
    times = []
    while len(times) <= most and (sum(times[1:]) < budget or len(times) < 3):
        time.sleep(pause)
        start = time.perf_counter()
        func()
        times.append(time.perf_counter() - start)
        if times[-1] > 5:
            break
    return min(times)


@cache
def copy_rate():
    """Bytes read plus bytes written a second, by a copy on all threads."""
    source = np.ones((16, 2**22))
    target = np.empty_like(source)
    seconds = best_time(lambda: run_all(lambda k: np.copyto(target[k], source[k]), range(16)))
    return 2 * source.nbytes / seconds


@cache
def matmul_rate():
    """float64 multiply-adds a second, by BLAS."""
    matrix = np.random.default_rng(0).random((2000, 2000))
    return 2000**3 / best_time(lambda: matrix @ matrix)


def limit_of(case):
    by_memory, by_arithmetic = case.moved / copy_rate(), case.products / matmul_rate()
    if not (case.moved or case.products):
        return ""
    kind = "copy" if by_memory >= by_arithmetic else "matmul"
    return f"{spoken(max(by_memory, by_arithmetic))} ({kind})"


def spoken(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.processor()}, {thread_count()} cores, {memory:.0f} GiB; "
        f"Python {platform.python_version()}, NumPy {np.__version__}"
    )


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def rewrite(page, marker, text):
    """Replace what stands between `<!-- marker -->` and `<!-- /marker -->`."""
    before, rest = page.read_text(encoding="utf-8").split(f"<!-- {marker} -->")
    after = rest.split(f"<!-- /{marker} -->")[1]
    page.write_text(f"{before}<!-- {marker} -->\n{text}\n<!-- /{marker} -->{after}", "utf-8")
