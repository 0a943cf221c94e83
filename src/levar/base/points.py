"""Truth is a map of the true anomalies, or one point on each."""

from typing import Any

import numpy as np

from levar.base.arrays import Array, as_mask


def is_points(truth: Array | None) -> bool:
    """Whether truth that `checked_truth` gave is points."""
    return truth is not None and truth.dtype != bool


def checked_truth(truth: Any, shape: tuple[int, ...], name: str = "truth") -> Array:
    """A boolean map of `shape`, or points: one row of whole numbers, (row, col), for each.

    In a stack of `shape`, a map of one plane, or a point without its plane, stands for every plane.
    """
    given = tuple(np.shape(truth))
    if given == (0,) or (len(given) == 2 and given[1] in (2, len(shape)) and given != shape[-2:]):
        points = as_points(truth, shape[-given[-1] :], f"A point of {name}")
        planes = np.ndindex(shape[: -points.shape[1]])
        return np.concatenate([np.insert(points, [0] * len(at), at, axis=1) for at in planes])
    if len(given) == 2 < len(shape):
        return np.broadcast_to(as_mask(truth, shape[-2:], name), shape)
    return as_mask(truth, shape, name)


def as_points(points: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """The pixel of each position, one row for each, in an image of `shape`."""
    try:
        given = np.array(points, float).reshape(len(points), len(shape))
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be (row, col), in a list such as [(20, 31)].") from None
    pixels = np.floor(given + 0.5)
    if len(outside := given[~((pixels >= 0) & (pixels < shape)).all(axis=1)]):
        place = ", ".join(f"{index:g}" for index in outside[0])
        raise ValueError(f"{name}, ({place}), lies outside the image, which has shape {shape}.")
    return pixels.astype(np.int64)
