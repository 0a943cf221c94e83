"""The float32 projection gives what a plain matrix product does."""

import numpy as np
import pytest

from levar.blocks.field import Field
from levar.engine.projection import Projection

LAYOUTS = {
    "planes": lambda cube: cube,
    "spectra": lambda cube: np.moveaxis(np.moveaxis(cube, 0, -1).copy(), -1, 0),
    "columns": np.asfortranarray,
    "backwards": lambda cube: cube[:, ::-1].copy()[:, ::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(13, 7, 205), (3, 1, 5), (9, 120, 1)], ids=str)
@pytest.mark.parametrize("two_stages", [False, True])
def test_it_equals_a_matrix_product(layout, shape, two_stages):
    rng = np.random.default_rng(0)
    cube = (1e30 * rng.normal(100, 1, shape)).astype("f4")
    cube[-1, 0, 0] = np.inf
    cube[1, -1, -1] = -9999
    mask = rng.random(shape[1:]) < 0.9
    bands = np.arange(1, len(cube))
    centre = np.full(len(bands), 1e32)
    first = np.triu(rng.normal(size=(2, len(bands) + 1))) * np.append(np.full(len(bands), 1e-30), 1)
    second = np.tril(rng.normal(size=(5, 3)))

    def applied(matrix, values):
        return np.tensordot(matrix[:, :-1], values, 1) + matrix[:, -1, None, None]

    valid = mask & np.isfinite(cube[-1]) & (cube[1] != -9999)
    expected = applied(first, np.where(valid, cube[bands] - centre[:, None, None], np.nan))
    expected = applied(second, expected) if two_stages else expected
    projection = Projection(centre, second, first) if two_stages else Projection(centre, first)
    found = projection.of(Field(LAYOUTS[layout](cube), mask, -9999, bands))
    np.testing.assert_allclose(found, expected, atol=1e-5)
