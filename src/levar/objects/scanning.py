"""Between scores and runs, block by block: find the flagged pixels, and draw them again."""

from functools import partial

import numpy as np

from levar.base.arrays import Array, is_dask
from levar.base.limits import check_memory
from levar.blocks.windows import Window, over_blocks, windows
from levar.evaluation.thresholds import flag
from levar.objects.runs import Runs, locate, origin

_BYTES_A_RUN = 200  # with the working arrays and its share of the table
_FEW_RUNS = 2**22


def runs_above(score: Array, threshold: float) -> tuple[Runs, int]:
    """The pixels above `threshold`, and the number of pixels that are not NaN."""
    parts = []
    valid = 0
    count = 0
    scan = partial(_scan, threshold)
    for runs, block_valid in over_blocks(scan, score, given=windows(score)):
        parts.append(runs)
        valid += block_valid
        count += len(runs)
        if count > _FEW_RUNS:
            task = f"Listing all that lies above the threshold {threshold:g}"
            check_memory(count * _BYTES_A_RUN, task, "a higher threshold")
    return Runs.union(parts), valid


def valid_part(runs: Runs, score: Array) -> Runs:
    """The pixels of `runs` where the score is not NaN."""
    if not runs:
        return runs
    jobs = [(runs.within(window)[0], origin(window)) for window in windows(score)]
    given = [job if job[0] else None for job in jobs]
    return runs - Runs.union(over_blocks(_missing, score, given=given))


def values_at(score: Array, places: np.ndarray) -> np.ndarray:
    """The score at each of these positions."""
    order = np.argsort(places, kind="stable")
    pixels = Runs(places[order], places[order] + 1)
    cuts = [pixels.within(window) for window in windows(score)]
    given = [inside.starts if inside else None for inside, _ in cuts]
    values = np.empty(len(places))
    read = [np.empty(0), *over_blocks(_pick, score, given=given)]
    values[order[np.concatenate([sources for _, sources in cuts])]] = np.concatenate(read)
    return values


def draw(runs: Runs, values: np.ndarray, like: Array) -> Array:
    """An image with one of `values` on each run; lazy, in the same chunks, if `like` is."""
    if not is_dask(like):
        return runs.draw(like.shape, values)
    import dask.array as da

    pieces = np.empty(like.numblocks, object)
    for number, window in enumerate(windows(like)):
        inside, sources = runs.within(window)
        shape = (1,) * (like.ndim - 2) + window.shape
        pieces.flat[number] = partial(inside.draw, shape, values[sources])
    meta = np.empty((0,) * like.ndim, values.dtype)
    return da.from_array(pieces, 1, name=False).map_blocks(_call, chunks=like.chunks, meta=meta)


def _scan(threshold: float, window: Window, block: np.ndarray) -> tuple[Runs, int]:
    missing = np.isnan(block)
    valid = block.size - int(np.count_nonzero(missing))
    return Runs.of_mask(flag(block, threshold, out=missing), origin(window)), valid


def _pick(places: np.ndarray, block: np.ndarray) -> np.ndarray:
    return block[locate(places)[1:]]


def _missing(job: tuple[Runs, int], block: np.ndarray) -> Runs:
    runs, first = job
    positions = runs.positions()
    return Runs.of_positions(positions[np.isnan(block[locate(positions)[1:]])] + first)


def _call(piece: np.ndarray) -> np.ndarray:
    return piece.item()()
