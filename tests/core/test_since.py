"""`since=`: what is new on the ground and on skin."""

import dask.array as da
import numpy as np
import pytest
from rasterio.crs import CRS
from scipy import ndimage

import levar
from levar import Georeference, Scene
from levar.workflow.detecting import compare_spots

NEW = np.s_[60:64, 90:94]
GONE = np.s_[110:114, 40:44]


def ground(seed=0):
    """Three materials in four bands."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(3, 200, 200))
    shares = sum(sigma * ndimage.gaussian_filter(noise, (0, sigma, sigma)) for sigma in (1, 4))
    return 5 + np.tensordot(rng.uniform(0, 1, (4, 3)), shares, 1)


def dates():
    """The earlier one lies 12 rows higher and 7 columns further right, in another season."""
    rng = np.random.default_rng(1)
    season = np.eye(4) + rng.uniform(-0.2, 0.2, (4, 4))
    after = ground()[:, 20:180, 20:180]
    before = 30 * np.tensordot(season, ground(), 1) + 50
    after[:, *NEW] += np.reshape([3, -2, 2, 3], (4, 1, 1))
    before[:, 20:, 20:][:, *GONE] += np.reshape([90, 90, -60, 60], (4, 1, 1))
    after += rng.normal(0, 0.02, after.shape)
    return Scene(before[:, 8:168, 27:187], channel_axis=0), Scene(after, channel_axis=0)


def on_map(scene, row, col):
    place = Georeference((10, 0, 5e5 + 10 * col, 0, -10, 4e6 - 10 * row), CRS.from_epsg(32633).wkt)
    return scene.replace(georeference=place)


def centres(result):
    table = levar.segment(result).table
    return np.c_[table["row"], table["col"]]


def test_only_what_is_new_is_found_and_swapping_gives_what_has_gone():
    before, after = dates()
    result = levar.detect(after, since=before)
    np.testing.assert_allclose(centres(result), [(61.5, 91.5)], atol=0.6)
    np.testing.assert_allclose(
        centres(levar.detect(before, since=after)), [(123.5, 34.5)], atol=0.6
    )
    shown = np.zeros(after.shape, bool)
    shown[:148, 7:] = True
    assert np.array_equal(np.isfinite(result.score), shown)
    assert result.flaws.unscored == {"not shown earlier": (~shown).sum()}
    np.testing.assert_allclose(result.earlier.data[:, 50, 50], before.data[:, 62, 43], 0.01)


@pytest.mark.parametrize("error", [0, 3, 40])
def test_maps_align_and_are_corrected(error):
    before, after = dates()
    result = levar.detect(on_map(after, 20, 20), since=on_map(before, 8 + error, 27))
    np.testing.assert_allclose(centres(result), [(61.5, 91.5)], atol=0.6)
    assert any(f"{error}.0 pixel(s) apart" in note for note in result.notes) == (error > 0)


def test_maps_alone_align_open_water():
    before, after = np.random.default_rng(0).normal(100, 1, (2, 3, 80, 80))
    after[:, 30:33, 40:42] = before[:, 40:43, 10:12] = after[:, 50:53, 10:12] = 130
    result = levar.detect(
        on_map(Scene(after, channel_axis=0), 0, 0),
        since=on_map(Scene(before, channel_axis=0), 10, 0),
    )
    np.testing.assert_allclose(centres(result), [(31, 40.5)], atol=0.6)


def test_another_place_gives_no_objects_and_says_so():
    before, after = dates()
    for later, earlier in [
        (after, Scene(ground(5), channel_axis=0)),
        (on_map(after, 0, 0), on_map(before, 0, 900)),
    ]:
        analysis = levar.analyse(later, since=earlier)
        assert analysis.found.count == 0
        assert "same place" in analysis.detection.mismatch
        assert analysis.detection.mismatch in analysis.notes


def test_the_same_image_has_nothing_new():
    after = dates()[1]
    assert levar.segment(levar.detect(after, since=after)).count == 0


def test_regions_no_data_and_lazy_arrays():
    before, after = dates()
    before.data[:, 100:110, 100:110] = np.nan
    mask = np.zeros(after.shape, bool)
    mask[40:120, 60:130] = True
    score = levar.detect(after, since=before, mask=mask).score
    assert np.isfinite(score).sum() == mask.sum() - 100
    before, after = (
        each.replace(data=da.from_array(each.data, (4, 70, 70))) for each in (before, after)
    )
    lazy = levar.detect(after, since=before, mask=mask)
    assert isinstance(lazy.score, da.Array)
    np.testing.assert_allclose(lazy.score.compute(), score, rtol=1e-3)


def test_one_question_at_a_time():
    before, after = dates()
    with pytest.raises(ValueError, match="does not go with like"):
        levar.detect(after, since=before, like=np.ones(4))
    with pytest.raises(ValueError, match="only one of like and normal"):
        levar.detect(after, normal=before, like=np.ones(4))


SKIN = levar.PRESETS["Skin"]


def with_mole(photograph, place, sigma):
    rows, columns = np.indices(photograph.shape)
    depth = 0.6 * np.exp(-((rows - place[0]) ** 2 + (columns - place[1]) ** 2) / (2 * sigma**2))
    dimmed = photograph.data * np.exp(-np.multiply.outer([0.5, 1, 1.5], depth) / 2.2)
    return photograph.replace(data=np.rint(dimmed).astype(np.uint8))


def test_new_spots_are_the_objects_and_half_the_threshold_lists_the_others():
    before, after = levar.samples.visits()
    result = levar.detect(after, recipe=SKIN, since=before)
    new = levar.segment(result)
    assert new.count == ndimage.label(after.truth)[1] == 4
    assert after.truth[new.table["peak_row"], new.table["peak_col"]].all()
    assert set(new.table["change"]) == {"new"}
    table = levar.segment(result, threshold=result.threshold / 2).table
    old = table[table["change"] == "in both"]
    assert len(old) >= 6
    assert np.median(old["earlier_width_mm"] / old["width_mm"]) == pytest.approx(1, abs=0.1)

    places = np.c_[table["row"], table["col"]]
    absent = compare_spots(after, before, SKIN, places, table["width"])
    assert np.array_equal(absent, table["peak"] > result.threshold)


def test_a_spot_that_has_grown_has_its_earlier_width():
    face = levar.samples.skin(bands=None, spots=0)
    before, after = (with_mole(face, (300, 160), sigma) for sigma in (2.5, 5))
    (spot,) = levar.segment(levar.detect(after, recipe=SKIN, since=before)).table
    assert spot["change"] == "grown"
    assert spot["earlier_width"] / spot["width"] == pytest.approx(0.5, abs=0.12)


def test_another_person_gives_no_spots(data_dir):
    one, smiling, other = (
        data_dir / "skin/faces" / f"{n}.jpg" for n in ("008_03", "008_08", "012_03")
    )
    assert not levar.detect(one, recipe=SKIN, since=smiling).mismatch
    result = levar.detect(one, recipe=SKIN, since=other)
    assert "same place or person" in result.mismatch
    assert levar.segment(result).count == 0
