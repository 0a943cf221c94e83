"""`normal=`: what clean scans lack."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from scipy.spatial.distance import cdist

import levar
from levar import Recipe, samples


def tray(seed, foreign=0):
    return samples.tray(seed, foreign=foreign, size=120, bands=16)


@pytest.fixture(scope="module")
def recipe():
    return levar.detect(tray(0), normal=[tray(1), tray(2), tray(3)]).recipe


def test_foreign_things_are_found_and_the_product_is_not(recipe, tmp_path):
    recipe.save(tmp_path / "recipe.toml")
    assert Recipe.load(tmp_path / "recipe.toml") == recipe
    scan = tray(4, foreign=3)
    found = levar.segment(levar.detect(scan, recipe=recipe))
    assert found.count == 3
    assert scan.truth[found.mask].mean() > 0.98
    assert [levar.segment(levar.detect(tray(k), recipe=recipe)).count for k in (5, 6)] == [0, 0]


@pytest.mark.parametrize("where", [np.s_[60:61, 60:61], np.s_[10:110, 10:100]])
def test_size_does_not_matter(recipe, where):
    scan = tray(7)
    scan.data[:, *where] = np.linspace(0.5, 0.2, 16)[:, None, None]
    found = levar.segment(levar.detect(scan, recipe=recipe))
    assert found.mask[where].all()
    assert found.mask.sum() == found.mask[where].size


def test_a_pixel_scores_its_mahalanobis_distance_over_that_of_a_left_out_scan():
    rng = np.random.default_rng(0)
    first, second, scan = rng.normal(size=(3, 40, 40, 5)) @ rng.normal(size=(5, 5))
    scan[20, 20] += 30

    def distances(pixels, clean):
        clean = np.reshape(clean, (-1, 5))
        inverse = np.linalg.inv(np.cov(clean.T, bias=True))
        return cdist(pixels.reshape(-1, 5), [clean.mean(0)], "mahalanobis", VI=inverse) ** 2

    limit = max(distances(first, second).max(), distances(second, first).max())
    score = levar.detect(scan, channel_axis=-1, normal=[first, second]).score
    assert score[20, 20] == pytest.approx(distances(scan[20, 20], [first, second]) / limit, 1e-3)


def test_scans_come_from_a_folder_and_one_will_do(tmp_path):
    for seed in (1, 2):
        tifffile.imwrite(tmp_path / f"{seed}.tif", tray(seed).data, metadata={"axes": "CYX"})
    scan = tray(4, foreign=2)
    expected = levar.detect(scan, normal=[tray(1), tray(2)]).score
    np.testing.assert_allclose(levar.detect(scan, normal=tmp_path).score, expected, 1e-6)
    alone = levar.analyse(scan, normal=tmp_path / "1.tif")
    assert alone.found.count == 2
    assert any("One clean scan" in note for note in alone.notes)


def test_a_scan_that_is_not_clean_is_named():
    result = levar.detect(tray(4), normal=[tray(1), tray(2, foreign=1), tray(3)])
    assert any("Clean scan 2 of 3" in note for note in result.notes)


def test_a_band_of_unknown_wavelength_stops_nothing():
    *clean, scan = (tray(k).replace(wavelengths=[np.nan, *range(1, 16)]) for k in range(1, 5))
    assert levar.segment(levar.detect(scan, normal=clean)).count == 0


def test_other_bands_are_refused(recipe):
    with pytest.raises(ValueError, match=r"it has 32 band.* in place of 16"):
        levar.detect(samples.tray(), recipe=recipe)
    shifted = tray(4).replace(wavelengths=np.linspace(900, 1700, 16))
    with pytest.raises(ValueError, match="900 nm in place of 400 nm"):
        levar.detect(shifted, recipe=recipe)
    with pytest.raises(ValueError, match="other bands"):
        levar.detect(tray(4), normal=[tray(1), shifted])
    with pytest.raises(ValueError, match=r"not as levar\.detect made it"):
        recipe.replace(normal=recipe.normal | {"whiteners": [[1.0]] * 3})


def test_regions_no_data_and_lazy_arrays(recipe):
    scan = tray(4, foreign=3)
    scan.data[:, 50:55, 50:55] = np.nan
    mask = np.tri(120, dtype=bool, k=30)
    score = levar.detect(scan, recipe=recipe, mask=mask).score
    assert np.array_equal(np.isfinite(score), mask & np.isfinite(scan.data[0]))

    def lazy(scene):
        return scene.replace(data=da.from_array(scene.data, (16, 50, 50)))

    result = levar.detect(lazy(scan), normal=[lazy(tray(k)) for k in (1, 2, 3)], mask=mask)
    assert isinstance(result.score, da.Array)
    np.testing.assert_allclose(result.score.compute(), score, rtol=1e-3)
