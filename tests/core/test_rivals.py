"""What `local-rx` and `lartvad` both promise, beyond what every detector does."""

import dask.array as da
import numpy as np
import pytest

import levar

pytestmark = pytest.mark.parametrize("detector", ["local-rx", "lartvad"])


def flagged(cube, detector):
    result = levar.detect(cube, channel_axis=0, detector=detector)
    assert np.isfinite(result.score).all()
    return np.argwhere(result.score > result.threshold).tolist()


@pytest.mark.parametrize("bands", [1, 3, 60])
def test_a_clean_cube_flags_nothing(detector, bands):
    assert flagged(np.random.default_rng(0).normal(size=(bands, 40, 40)), detector) == []


@pytest.mark.parametrize("value", [0, 0.1, -1e30])
def test_a_constant_image_flags_nothing(detector, value):
    assert flagged(np.full((3, 30, 30), value), detector) == []


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("value", [5, 9])
def test_a_spot_on_a_constant_ground_is_found(detector, bands, value):
    cube = np.full((bands, 30, 30), 7, np.uint8)
    cube[:, 12, 20] = value
    assert flagged(cube, detector) == [[12, 20]]


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (1, 50), (50, 1)])
def test_tiny_and_thin_images(detector, shape):
    assert flagged(np.random.default_rng(0).random((5, *shape)), detector) == []


def test_progress_only_rises(detector):
    shares = []
    levar.detect(np.eye(30), detector=detector, progress=shares.append)
    assert np.diff(shares).min() > -1e-12
    assert shares[-1] == 1


def test_oversized_input_is_refused_unread(detector):
    def unreadable(block):
        raise AssertionError("The data were read.")

    cube = da.empty((200, 10**5, 10**5), chunks=(200, 10**4, 10**4))
    with pytest.raises(ValueError, match=r"block by block.*spectral"):
        flagged(cube.map_blocks(unreadable, meta=np.empty((0, 0, 0))), detector)
