import dask.array as da
import numpy as np
import pytest
from phantoms import SHADINGS, judge, phantom

import levar

SKIN = levar.PRESETS["Paper, skin"]


def assert_counts_the_spots(made):
    missed, false, on_outline = judge(made, levar.segment(levar.detect(made.scene, recipe=SKIN)))
    assert len(made.spots) >= 2
    assert (missed, on_outline) == (0, 0)
    assert false <= 1


@pytest.mark.parametrize("size", [128, 256])
@pytest.mark.parametrize("widths", [(1, 1.5), (2, 3), (4, 5), (1, 5)])
@pytest.mark.parametrize(("seed", "shading"), list(enumerate(SHADINGS)))
def test_every_spot_is_one_object(seed, shading, widths, size):
    made = phantom(seed + size, size, widths=widths, contrast=(8, 16), shading=shading)
    assert_counts_the_spots(made)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 1024, "count": 20},
        {"size": 512, "softness": 5, "noise": 0.002},
        {"softness": 1, "backdrop": 0},
        {"softness": 3, "backdrop": 0.95},
        {"backdrop": 0, "shading": "ball"},
        {"backdrop": None},
        {"bands": 7, "wavelengths": True},
        {"bands": 3},
        {"contrast": (3.5, 4), "widths": (2.5, 4)},
        {"contrast": (20, 150), "noise": 0.001},
        {"count": 40, "widths": (1.5, 3)},
        {"shot_noise": True, "shading": "side"},
        {"grain": 1, "contrast": (12, 20)},
        {"relief": 0.05},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", [0, 1])
def test_other_faces(seed, options):
    assert_counts_the_spots(phantom(seed, **{"contrast": (8, 16), **options}))


@pytest.mark.parametrize("seed", range(3))
def test_a_face_without_spots_has_next_to_nothing(seed):
    made = phantom(seed, 384, count=0, softness=seed)
    assert levar.segment(levar.detect(made.scene, recipe=SKIN)).count <= 1


def test_hot_pixels_are_specks_and_hide_nothing():
    made = phantom(0, contrast=(8, 16))
    made.scene.data[100:160:13, 128] = 1000
    assert_counts_the_spots(made)


def test_values_outside_a_drawn_region_and_chunks_change_nothing():
    made = phantom(0, 128)
    image, region = made.scene.data, np.indices((128, 128))[0] < 90
    expected = levar.detect(image, recipe=SKIN, mask=region)
    other = levar.detect(da.from_array(np.where(region, image, 9e9), 50), recipe=SKIN, mask=region)
    np.testing.assert_allclose(other.score, expected.score, rtol=1e-6)
    assert other.threshold == pytest.approx(expected.threshold)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_unit_changes_nothing(scale):
    image = phantom(0, 128).scene.data
    expected = levar.detect(image, recipe=SKIN).score
    np.testing.assert_allclose(levar.detect(image * scale, recipe=SKIN).score, expected, rtol=1e-5)


@pytest.mark.parametrize("method", ["exact", "approx"])
def test_it_works_near_900_nm_with_either_leverage(method):
    made = phantom(0, contrast=(8, 16), bands=7, wavelengths=True)
    result = levar.detect(made.scene, recipe=SKIN, method=method)
    assert result.band_wavelengths == (870, 900, 930)
    assert judge(made, levar.segment(result))[0] == 0


@pytest.mark.parametrize("shape", [(3, 3), (1, 200), (9, 9), (20, 300)])
@pytest.mark.parametrize("missing", [0, 0.2, 1])
def test_an_image_that_is_no_face_gives_a_score_or_a_plain_error(shape, missing):
    rng = np.random.default_rng(0)
    image = np.where(rng.random(shape) < missing, np.nan, rng.normal(size=shape))
    try:
        result = levar.detect(image, recipe=SKIN, margin=0)
    except ValueError as error:
        assert "pixel" in str(error) or "shape" in str(error)
    else:
        np.testing.assert_array_equal(np.isnan(result.score), np.isnan(image))
        assert levar.segment(result).count <= 1
