"""Supports: the offsets whose values make up a pixel's row."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from levar.base.limits import MAX_OFFSETS, as_integer

Order = int | Sequence[int]
Support = str | ArrayLike


def orders_of(order: Order, ndim: int, name: str = "order") -> tuple[int, ...]:
    """One order for each axis."""
    orders = list(order) if np.iterable(order) else [order] * ndim
    if len(orders) != ndim:
        raise ValueError(f"{name}={order!r} needs one number, or one for each of {ndim} axes.")
    return tuple(as_integer(each, name) for each in orders)


def offsets_of(support: Support, order: Order, ndim: int) -> np.ndarray:
    """The offsets of a support, of shape (d, ndim).

    "full" is the box from -p to p on each axis and "causal" the box from -p to 0, both without
    the centre. "full" is in reading order; "causal" goes backwards from the centre, so that a
    series has lag 1 first. Anything else is a list of offsets, and `order` does not apply.
    """
    if not isinstance(support, str):
        return _own_offsets(support, ndim)
    orders = orders_of(order, ndim)
    if support == "full":
        ranges = [range(-p, p + 1) for p in orders]
    elif support == "causal":
        ranges = [range(0, -p - 1, -1) for p in orders]
    else:
        raise ValueError(f'support must be "full", "causal" or a list of offsets, not {support!r}.')
    if not any(orders):
        raise ValueError(f"order={order!r} leaves no neighbours; one axis needs at least 1.")
    _check_count(math.prod(abs(r.stop - r.start) for r in ranges) - 1, f"order={order!r}")
    return np.array([offset for offset in itertools.product(*ranges) if any(offset)])


def _own_offsets(support: ArrayLike, ndim: int) -> np.ndarray:
    offsets = np.asarray(support)
    if ndim == 1 and offsets.ndim == 1:
        offsets = offsets[:, None]
    if offsets.ndim != 2 or offsets.shape[1] != ndim or offsets.dtype.kind not in "iu":
        raise ValueError(
            f"support must be a list of offsets, each {ndim} whole number(s), not {support!r}."
        )
    _check_count(len(offsets), "This support")
    if not len(offsets) or not offsets.any(axis=1).all():
        raise ValueError(f"support needs offsets, and not the pixel itself (0): got {support!r}.")
    if len(np.unique(offsets, axis=0)) < len(offsets):
        raise ValueError(f"support lists an offset twice: {support!r}.")
    return offsets.astype(np.int64)


def _check_count(count: int, what: str) -> None:
    if count > MAX_OFFSETS:
        raise ValueError(f"{what} has {count:,} neighbours; the limit is {MAX_OFFSETS:,}.")
