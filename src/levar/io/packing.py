"""A mask as a short piece of text, for a record or a script."""

import base64
import math
import zlib
from collections.abc import Sequence

import numpy as np

from levar.arrays import Array, as_mask
from levar.io.maps import strips


def pack_mask(mask: Array) -> str:
    """Each row's bits, deflated, in base 64."""
    deflate = zlib.compressobj()
    rows = strips(as_mask(mask, np.shape(mask)))
    packed = b"".join(deflate.compress(np.packbits(strip, axis=-1).tobytes()) for _, strip in rows)
    return base64.b64encode(packed + deflate.flush()).decode()


def unpack_mask(text: str, shape: Sequence[int]) -> np.ndarray:
    """The mask that `pack_mask` was given."""
    size = math.prod(shape[:-1]) * math.ceil(shape[-1] / 8)
    try:
        packed = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
    except zlib.error:
        packed = b""
    if len(packed) != size:
        raise ValueError(f"The packed mask is damaged, or is not of shape {tuple(shape)}.")
    bits = np.frombuffer(packed, np.uint8).reshape(*shape[:-1], -1)
    return np.unpackbits(bits, axis=-1, count=shape[-1]).view(bool)
