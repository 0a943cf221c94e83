"""The faults of a photograph that make a count of spots unreliable.

Each limit lies between what real, good photographs reach and what spoilt copies of them do.
"""

import math

import numpy as np
from scipy import ndimage

from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.detection.blur import block_sums
from levar.detection.skin.cells import Cells, cells_of, middle_of, smoothed
from levar.photograph import Encoding

ADVICE = {
    "blurred": "it is blurred",
    "compressed": "it is strongly compressed",
    "overexposed": "highlights on the skin are clipped",
    "shiny": "the skin is shiny",
    "doubtful skin region": "the skin's outline needs checking",
}

_LEAST_SHARPNESS = 0.33  # good photographs have 0.47 or more; a blur of 1 mm leaves 0.2
_BLOCK = 8  # JPEG's, in pixels
_MOST_BLOCKINESS = 2.6  # JPEG's quality 90 gives up to 2.1, and 20 gives 3 or more
_SAMPLED_ROWS = 128
_CELLS_ACROSS_SKIN = 80
_SAMPLES_ACROSS_CELL = 3
_MOST_CELLS = 2**18
_MOST_CLIPPED = 0.003  # of the skin, in red; good photographs have up to 0.001
_GAP = 7  # in cells: shine that is narrower than this may have been left out of the skin
_WIDEST_SHINE = 41  # in cells: half of the skin's side
_DARKEST_SKIN = 0.05  # as a quantile
_SHINE = 0.23  # of white: how much shine adds to the weakest colour
_MOST_SHINE = 0.075  # of the skin; portraits in a studio have up to 0.06
_LARGE_PIECE = 0.2  # of the region
_OTHER_COLOUR = 0.08  # from the main piece; those of one person differ by up to 0.07


def faults_of(
    photograph: Field,
    encoding: Encoding,
    skin: np.ndarray,
    millimetre: float,
    sharpness: float,
    is_automatic: bool,
) -> tuple[str, ...]:
    """The keys of `ADVICE` that hold for the `skin` of a whole `photograph` in colour.

    `millimetre` is in pixels, and `sharpness` is the skin's detail at 1 mm over that at 4 mm, or
    NaN. `is_automatic` says that the skin was found, and not drawn.
    """
    photograph = in_memory(photograph)
    step = max(round(math.sqrt(np.count_nonzero(skin)) / _CELLS_ACROSS_SKIN), 1)
    step = max(step, math.isqrt(skin.size // _MOST_CELLS))
    stride = max(step // _SAMPLES_ACROSS_CELL, 1)  # a few pixels of each cell are enough
    sampled = slice(None, None, stride), slice(None, None, stride)
    step = round(step / stride)
    cells = cells_of(photograph.window(sampled), np.eye(3, photograph.channels), encoding, step)
    inside = block_sums(skin[sampled], step) > step**2 / 2
    if cells is None or not inside.any():
        return ()
    holds = {
        "blurred": sharpness < _LEAST_SHARPNESS,
        # Blocks that are narrower than any spot do no harm.
        "compressed": millimetre < _BLOCK
        and _blockiness(photograph.within(skin)) > _MOST_BLOCKINESS,
        "overexposed": cells.clipped[0][inside].mean() > _MOST_CLIPPED,
        "shiny": _share_of_shine(cells, inside) > _MOST_SHINE,
        "doubtful skin region": is_automatic and _is_doubtful(cells, inside),
    }
    return tuple(fault for fault in ADVICE if holds[fault])


def sentence_on(faults: tuple[str, ...]) -> tuple[str, ...]:
    """One line for the notes, or none."""
    said = "; ".join(ADVICE[fault] for fault in faults)
    return (f"This photograph may give a wrong count: {said}.",) if faults else ()


def _blockiness(photograph: Field) -> float:
    """How much larger the steps between columns are at every eighth one than at the others."""
    rows = slice(None, None, max(photograph.shape[0] // _SAMPLED_ROWS, 1))
    steps = abs(np.diff(photograph.window((rows, slice(None))).floats()[1], axis=1))
    phases = [steps[:, first::_BLOCK] for first in range(_BLOCK)]
    means = [np.nansum(each) / max(np.count_nonzero(each >= 0), 1) for each in phases]
    usual = float(np.median(means))
    return max(means) / usual if usual else 1.0


def _share_of_shine(cells: Cells, skin: np.ndarray) -> float:
    """Shine adds white. So it shows in a white top-hat of the weakest colour."""
    closed = ndimage.minimum_filter(ndimage.maximum_filter(skin, _GAP), _GAP)
    whole = ndimage.binary_fill_holes(closed) & cells.known
    weakest = smoothed(whole, np.exp(cells.logs.min(axis=0)), 1.5)
    # An eye or a mole must not make the skin beside it seem to stand out.
    weakest = np.maximum(weakest, np.quantile(weakest[skin], _DARKEST_SKIN))
    eroded = ndimage.minimum_filter(np.where(whole, weakest, np.inf), _WIDEST_SHINE)
    opened = ndimage.maximum_filter(np.where(whole, eroded, 0), _WIDEST_SHINE)
    return float(np.mean((weakest - opened)[whole] > _SHINE))


def _is_doubtful(cells: Cells, skin: np.ndarray) -> bool:
    """Whether it lacks the hue of skin, or has a large piece of another colour than the rest."""
    if cells.has_hue[skin].mean() < 0.5:
        return bool(cells.red.any())  # a grey picture has no hue to lack
    pieces, _ = ndimage.label(skin)
    areas = np.bincount(pieces[skin])
    usual = cells.colour_of(pieces == np.bincount(pieces[middle_of(skin)]).argmax())
    large = np.flatnonzero(areas > _LARGE_PIECE * areas.sum())
    return any(math.dist(cells.colour_of(pieces == each), usual) > _OTHER_COLOUR for each in large)
