"""How kernels are compiled: without the GIL, so that threads can share the work, and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Sums may be reordered and fused, which lets them use vector registers. NaN keeps its meaning.
_REORDER = {"reassoc", "contract"}
# Numba's cache watches a kernel's own file only, and outlives an upgrade. This goes into the names
# of its files, so that no kernel keeps old code or constants from the rest of the engine.
_SHARED = [Path(__file__), *sorted(Path(__file__).parents[1].glob("engine/*.py"))]
_ENGINE = zlib.crc32(b"".join(map(Path.read_bytes, _SHARED)))
_LOCK_SECONDS = 5


class _Cache(FunctionCache):
    """Numba's own, but a full disk only means compiling again next time."""

    def save_overload(self, *entry: Any) -> None:
        from filelock import FileLock

        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            # Two processes that save one kernel at once could swap its versions in the index.
            with FileLock(Path(self.cache_path, "kernels.lock"), timeout=_LOCK_SECONDS):
                super().save_overload(*entry)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` at its first call."""
    function.__qualname__ += f"_{_ENGINE:08x}"
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        compiled._cache = _Cache(function)
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be taken in any order."""
    return kernel(function, fastmath=_REORDER)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, pasted into its caller."""
    return numba.njit(inline="always")(function)
