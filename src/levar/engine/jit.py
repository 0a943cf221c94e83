"""How kernels are compiled: without the GIL, so that threads can share the work, and cached."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, which lets them use vector registers. NaN keeps its meaning.
_REORDER = {"reassoc", "contract"}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` at its first call."""
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be taken in any order."""
    return kernel(function, fastmath=_REORDER)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, pasted into its caller."""
    return numba.njit(inline="always")(function)
