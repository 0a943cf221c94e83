"""A mask as a short piece of text, for a record or a script."""

import base64
import math
import zlib

import numpy as np

from levar.base.arrays import Array, as_mask
from levar.io.write.maps import strips

_MOST_AXES = 8  # of a point in a stack; anything wider is a map


def pack_mask(mask: Array) -> str:
    """The shape, such as "80x100:", then each row's bits, deflated, in base 64."""
    deflate = zlib.compressobj()
    rows = strips(as_mask(mask, np.shape(mask)))
    packed = b"".join(deflate.compress(np.packbits(strip, axis=-1).tobytes()) for _, strip in rows)
    shape = "x".join(map(str, np.shape(mask)))
    return f"{shape}:{base64.b64encode(packed + deflate.flush()).decode()}"


def unpack_mask(text: str) -> np.ndarray:
    """The mask that `pack_mask` was given."""
    try:
        shape, encoded = text.split(":")
        *rows, columns = map(int, shape.split("x"))
        size = math.prod(rows) * math.ceil(columns / 8)
        packed = zlib.decompressobj().decompress(base64.b64decode(encoded), size + 1)
        bits = np.frombuffer(packed, np.uint8).reshape(*rows, math.ceil(columns / 8))
    except (zlib.error, ValueError, OverflowError):
        raise ValueError(f"The packed mask {text[:20]!r}... is damaged.") from None
    return np.unpackbits(bits, axis=-1, count=columns).view(bool)


def pack_truth(truth: Array) -> str | list[list[float]]:
    """A map as `pack_mask` gives it, or a list of points."""
    is_table = np.ndim(truth) <= 2 and np.shape(truth)[-1] <= _MOST_AXES
    are_points = is_table and np.asarray(truth).dtype != bool
    return np.asarray(truth).tolist() if are_points else pack_mask(truth)


def unpack_truth(packed: str | list[list[float]]) -> np.ndarray:
    if isinstance(packed, str):
        return unpack_mask(packed)
    return np.array(packed) if packed else np.empty((0, 2), np.int64)
