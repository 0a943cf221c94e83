"""Whatever is given as a score or a truth map, in the one form that is worked on."""

import numpy as np

from levar.base.arrays import Array, as_array, is_dask, sliceable
from levar.base.limits import check_result, check_size
from levar.base.points import checked_truth, is_points
from levar.detection.result import Detection
from levar.labelled.xarrays import aligned


def as_score(source: Detection | Array) -> Array:
    """A NumPy or Dask array of floats with NaN where masked. Chunks hold one plane each."""
    given = source.score if isinstance(source, Detection) else source
    score = sliceable(as_array(given, "The score", "an array, or the result of levar.detect"))
    check_size(1, score.shape[-2:], "The score")
    if not is_dask(score) and not isinstance(score, np.memmap):
        check_result(5 * score.size)  # a mask and labels
    if score.dtype not in (np.float32, np.float64):
        score = score.astype(np.float64)
    if not is_dask(score):
        return np.asarray(np.ma.filled(score, np.nan))
    if np.ma.isMaskedArray(score._meta):
        score = score.map_blocks(np.ma.filled, np.nan, meta=np.empty(0, score.dtype))
    return score.rechunk(dict.fromkeys(range(score.ndim - 2), 1)) if score.ndim > 2 else score


def as_truth(truth: Array, score: Array, name: str = "truth") -> Array:
    """A map as booleans laid out like `score`: in memory, or lazy in the same chunks."""
    if truth is None:
        raise ValueError(f"{name} is None; give an array of shape {score.shape}.")
    if is_points(truth := checked_truth(aligned(truth), score.shape, name)):
        raise ValueError(
            f"{name[0].upper()}{name[1:]} is points, which tell where objects are but not their "
            "pixels. Judge by object, or give a map."
        )
    if not is_dask(score):
        return np.asarray(truth)
    import dask.array as da

    if is_dask(truth):
        return truth.rechunk(score.chunks)
    return da.from_array(truth, score.chunks, name=False)
