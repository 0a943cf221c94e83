"""A picture or cube as a small copy in the logarithm of its light.

There, shading is something added, and a pigment is one direction, whatever the skin's tone.
"""

import numpy as np

from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.blocks.jit import kernel
from levar.blocks.threads import run_all

_BLACK = 0.03  # of the bright level: it is added, or the darkest pixels' noise would have no bound
_STRIP_VALUES = 2**20


def reduced(field: Field, step: int, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`mix @ bands`, averaged over the valid pixels in each square of `step` pixels.

    Returns the float32 means (0 where there are none), the share of each square that is valid,
    and the valid pixels.
    """
    field = in_memory(field)
    height, width = (-(-side // step) for side in field.shape)
    means = np.zeros((len(mix), height, width), np.float32)
    shares = np.zeros((height, width), np.float32)
    valid = np.ones(field.shape, bool)
    rows = max(_STRIP_VALUES // (field.channels * field.shape[1] * step), 1)

    def reduce_strip(top: int) -> None:
        cells = slice(top, top + rows)
        pixels = slice(top * step, (top + rows) * step)
        strip = field.window((pixels, slice(None)))
        if strip.mask is not None:
            valid[pixels] = strip.mask
            if not valid[pixels].any():
                return
        if strip.data.dtype == np.uint8 and strip.nodata is None:
            values = strip.data[strip.band_index]
        else:
            values = strip.floats()
            valid[pixels] = ~np.isnan(values[0])
        sums = np.zeros((field.channels, *shares[cells].shape), np.float32)
        _add_squares(values, valid[pixels], step, sums, shares[cells])
        means[:, cells] = np.tensordot(mix.astype("f4"), sums, 1) / np.maximum(shares[cells], 1)

    run_all(reduce_strip, range(0, height, rows))
    return means, shares / step**2, valid


def logarithm(means: np.ndarray, known: np.ndarray, white: float) -> np.ndarray:
    """The logarithm of each plane, in place, against `white`."""
    sample = means.reshape(len(means), -1)[:, np.flatnonzero(known)[:: known.size // 20000 + 1]]
    low, high = np.quantile(sample, [0.01, 0.9])
    bright = float(max(high, high - low) or abs(sample).max() or 1.0)
    # Where a dark level was subtracted, the noise is signed.
    means += _BLACK * bright - 2 * min(low, 0)
    means /= white
    return np.log(np.maximum(means, _BLACK * bright / white, out=means), out=means)


@kernel
def _add_squares(
    values: np.ndarray, valid: np.ndarray, step: int, sums: np.ndarray, counts: np.ndarray
) -> None:
    line = np.empty(valid.shape[1], np.float32)
    for row in range(len(counts)):
        for band in range(-1, len(values)):  # first the count of the valid pixels
            line[:] = 0
            for at in range(row * step, min((row + 1) * step, len(valid))):
                known = valid[at]
                source = values[band, at]
                if band < 0:
                    for i in range(len(line)):
                        line[i] += known[i]
                else:
                    for i in range(len(line)):
                        line[i] += np.float32(source[i]) if known[i] else np.float32(0)
            out = counts[row] if band < 0 else sums[band, row]
            for offset in range(step):
                some = line[offset::step]
                for i in range(len(some)):
                    out[i] += some[i]
