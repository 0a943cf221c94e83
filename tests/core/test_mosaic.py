"""Chunks with a halo hold what Dask's own `overlap` gives."""

import dask.array as da
import numpy as np
import pytest
from dask.array.overlap import overlap

from levar.blocks.mosaic import with_neighbours


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("depth", [(0, 3, 2), (0, 4, 0)])
def test_a_window_of_a_mosaic_is_that_of_the_overlapped_chunk(depth, masked):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 99, (2, 19, 16))
    values = np.ma.masked_greater(values, 90) if masked else values
    array = da.from_array(values, (2, (7, 4, 8), (5, 11)))
    mosaics = with_neighbours(array, depth).to_delayed().ravel()
    chunks = overlap(array, depth, boundary="none").to_delayed().ravel()
    for mosaic, chunk in zip(*da.compute(list(mosaics), list(chunks)), strict=True):
        assert mosaic.shape == chunk.shape
        for start in rng.integers(0, 5, (5, 2)):
            window = (slice(None), *(slice(first, first + 9) for first in start))
            assert mosaic[window].tolist() == chunk[window].tolist()
