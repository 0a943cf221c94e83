import dask.array as da
import numpy as np
import pytest
from phantoms import SHADINGS, judge, phantom

import levar
from levar.detection.region import shrink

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


@pytest.mark.parametrize("method", ["exact", "approx"])
@pytest.mark.parametrize("first_band", [0, 15], ids=["all bands", "near infrared alone"])
def test_it_finds_the_spots_of_the_sample_cube_and_not_its_eyes(method, first_band):
    cube = levar.samples.skin()
    scene = levar.Scene(cube.data[first_band:], cube.wavelengths[first_band:])
    result = levar.detect(scene, recipe=SKIN, method=method)
    found = levar.segment(result)
    assert levar.agreement(found, cube.truth).object_recall >= 7 / 8
    assert found.table["area"].max() < 0.01 * found.valid_pixels
    pupil, nostril, hair, wall = (226, 173), (319, 224), (50, 240), (9, 9)
    assert all(np.isnan(result.score[place]) for place in (pupil, nostril, hair, wall))


def skin_in(image):
    return levar.find_region(levar.Scene(image), SKIN.replace(margin=0))


@pytest.mark.parametrize("shading", SHADINGS)
@pytest.mark.parametrize("backdrop", [0, 0.1, 0.95])
def test_without_colour_the_region_is_the_face_with_its_dark_spots(shading, backdrop):
    made = phantom(1, 300, shading=shading, backdrop=backdrop)
    made.scene.data[140:165, 140:165] = 0
    found = skin_in(made.scene.data)
    assert not (found & ~made.face).any()
    assert found[shrink(made.face, 9)].all()


@pytest.mark.parametrize("shading", SHADINGS)
def test_without_colour_a_close_up_is_all_skin(shading):
    assert skin_in(phantom(2, 128, shading=shading, backdrop=None).scene.data).all()


@pytest.mark.parametrize("backdrop", [0.05, 0.95])
def test_a_face_may_run_off_the_image(backdrop):
    made = phantom(0, 256, backdrop=backdrop)
    for crop in (np.s_[35:-35, 55:-55], np.s_[:170], np.s_[:, 90:]):
        found = skin_in(made.scene.data[crop])
        assert (found & ~made.face[crop]).sum() <= 2  # where the backdrop thins out to nothing
        assert found[shrink(made.face, 9)[crop]].all()


def test_dead_pixels_and_lines_do_not_break_the_region_up():
    made = phantom(0, 256)
    dead = np.random.default_rng(0).random(made.face.shape) < 0.2
    dead[:, 100] = True
    found = skin_in(np.where(dead, np.nan, made.scene.data))
    assert not (found & (dead | ~made.face)).any()
    assert found[shrink(made.face, 9) & ~dead].all()
