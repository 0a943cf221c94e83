"""`like=`: known spectra, against Spectral Python and against what was planted."""

import dask.array as da
import numpy as np
import pytest
import spectral

import levar
from levar import Recipe, Scene, samples
from levar.detection.questions.resampling import resampled

SPECTRA = samples.spectra()
PAINT = SPECTRA["Red paint"]


@pytest.fixture(scope="module")
def airfield():
    return samples.airfield(size=96)


def mineral(centre, nm=np.linspace(350, 2500, 431)):  # noqa: B008
    return nm, 0.5 - 0.25 * np.exp(-(((nm - centre) / 60) ** 2))


def planted(scene, spectrum, where, share):
    cube = scene.data.copy()
    values = np.interp(scene.wavelengths, *spectrum)
    cube.T[where[::-1]] += share * (values - cube.T[where[::-1]])
    return scene.replace(data=cube)


def test_it_finds_the_material_and_not_the_other_anomalies(airfield):
    found = levar.segment(levar.detect(airfield, like=PAINT))
    assert found.table["area"].tolist() == [6, 6, 6]  # the vehicles, and no aircraft
    assert airfield.truth[found.mask].all()
    assert levar.segment(levar.detect(airfield, like=mineral(2200))).count == 0


def test_it_ranks_faint_pixels_no_worse_than_ace(airfield):
    where = tuple(np.random.default_rng(0).integers(96, size=(2, 30)))
    scene = planted(airfield, mineral(2200), where, 0.02)
    truth = np.zeros(scene.shape, bool)
    truth[where] = True
    ace = spectral.ace(scene.data.transpose(1, 2, 0), np.interp(scene.wavelengths, *mineral(2200)))
    ours = levar.detect(scene, like=mineral(2200))
    assert levar.roc(ours, truth).average_precision >= levar.roc(ace, truth).average_precision > 0.2


def test_a_wide_deposit_is_found_whole(airfield):
    where = np.s_[50:90, 5:45]
    found = levar.segment(
        levar.detect(planted(airfield, mineral(2200), where, 0.5), like=mineral(2200))
    )
    assert found.mask[where][~airfield.truth[where]].all()  # but for the aircraft that it covers
    assert found.mask.sum() <= 40 * 40


@pytest.mark.parametrize("white", [1, 10_000])
@pytest.mark.parametrize("unit", [100, 10_000])
@pytest.mark.parametrize("level", [0.05, 1.4])
def test_the_unit_of_reflectance_does_not_matter(airfield, white, unit, level):
    nm, values = PAINT
    expected = levar.detect(airfield, like=(nm, level * values)).score
    scene = airfield.replace(data=white * airfield.data)
    score = levar.detect(scene, like=(nm, unit * level * values)).score
    np.testing.assert_allclose(score, expected, rtol=0.01, atol=0.02)


def test_a_packed_scene_scores_as_it_does_unpacked(airfield):
    scales = np.linspace(2e-5, 4e-5, airfield.band_count)
    packing = np.column_stack([scales, np.full(len(scales), -0.2)])
    stored = np.rint((airfield.data + 0.2) / scales[:, None, None]).astype("u2")
    packed = airfield.replace(data=stored, packing=packing)
    plain = airfield.replace(data=stored * scales[:, None, None] - 0.2)
    np.testing.assert_allclose(
        levar.detect(packed, like=PAINT).score, levar.detect(plain, like=PAINT).score, 0.01, 0.02
    )
    unknown = packed.replace(packing=(np.nan, np.nan))
    with pytest.raises(ValueError, match="take the spectrum from the image"):
        levar.detect(unknown, like=PAINT)
    row, col = np.argwhere(airfield.truth)[0]
    own = (airfield.wavelengths, stored[:, row, col])
    for scene in (packed, unknown):
        assert levar.segment(levar.detect(scene, like=own)).mask[row, col]


def test_the_best_match_is_the_kind_and_a_library_names_other_objects(airfield):
    result = levar.detect(airfield, like=SPECTRA | {"Clay": mineral(2200)})
    table = levar.segment(result).table
    assert set(table["kind"][table["area"] == 6]) == {"Red paint"}
    assert set(table["kind"][table["area"] > 6]) == {"Aluminium"}
    np.testing.assert_allclose(
        result.match_of("Red paint"), np.interp(airfield.wavelengths, *PAINT), 1e-5
    )

    found = levar.segment(levar.detect(airfield))
    names = levar.name_objects(airfield, found, {"Red paint": PAINT, "Clay": mineral(2200)})
    assert list(names.values()).count("Red paint") == 3
    assert set(names.values()) == {"Red paint", "no close match"}


def test_a_pixel_of_a_picture_needs_no_wavelengths():
    rng = np.random.default_rng(0)
    picture = rng.normal(120, 6, (60, 60, 3)).astype(np.uint8)
    picture[10, 10] = picture[40:43, 30:33] = (20, 25, 60)
    picture[25, 50] = (240, 30, 30)
    found = levar.segment(levar.detect(picture, channel_axis=-1, like=picture[10, 10]))
    assert sorted(found.table["area"]) == [1, 9]


def test_radiance_needs_a_spectrum_from_an_image():
    scene = samples.airfield(size=64, bands=200)
    nm = scene.wavelengths
    air = np.prod([1 - 0.7 * np.exp(-(((nm - at) / 20) ** 2)) for at in (762, 940, 1130)], axis=0)
    light = 9000 * air * (nm / 500) ** -1.5
    radiance = scene.replace(data=scene.data * light[:, None, None])
    with pytest.raises(ValueError, match=r"radiance.*from an image"):
        levar.detect(radiance, like=PAINT)
    other_flight = (nm + 0.5, light * np.interp(nm, *PAINT))
    assert levar.segment(levar.detect(radiance, like=other_flight)).count >= 1


def test_bands_are_resampled_by_their_widths():
    nm, values = mineral(2200, np.arange(1900.0, 2500))
    centres = np.arange(2000.0, 2400, 40)
    widths = np.full(10, 80.0)
    scene = Scene(np.ones((10, 4, 4)), centres, channel_axis=0, band_widths=widths)
    ours = resampled(Recipe(like=(nm, values)).like, scene, np.arange(10)).values[0]
    # A Gaussian dip through a Gaussian band is a wider and shallower Gaussian.
    width = np.hypot(60, 80 / (2 * np.sqrt(np.log(2))))
    expected = 0.5 - 0.25 * 60 / width * np.exp(-(((centres - 2200) / width) ** 2))
    np.testing.assert_allclose(ours, expected, atol=0.003)


def test_bands_beyond_the_spectrum_are_left_out(airfield):
    nm, values = PAINT
    result = levar.detect(airfield, like=(nm[nm <= 1300], values[nm <= 1300]))
    assert result.band_wavelengths == tuple(airfield.wavelengths[airfield.wavelengths <= 1300])


@pytest.mark.parametrize(
    ("like", "message"),
    [
        ((PAINT[0] / 1000, PAINT[1]), "overlaps the image too little.*in nm"),
        (([390, 420, 450], [1, 2, 3]), "covers 2 of 48 bands"),
        (np.ones(7), "7 values and no wavelengths"),
        (([400, 500], [1, 2, 3]), "2 wavelengths"),
        ({}, "no spectrum"),
        (([400, 500], [np.nan, np.nan]), "no finite value"),
        (5, "must be a"),
    ],
)
def test_what_cannot_be_laid_on_the_bands_is_refused(airfield, like, message):
    with pytest.raises(ValueError, match=message):
        levar.detect(airfield, like=like)


def test_regions_no_data_and_lazy_arrays(airfield):
    mask = np.ones(airfield.shape, bool)
    mask[:, 70:] = False
    cube = airfield.data.copy()
    cube[:, 20:25, 20:25] = -9999
    scene = airfield.replace(data=cube, nodata=-9999)
    score = levar.detect(scene, like=SPECTRA, mask=mask).score
    assert np.array_equal(np.isfinite(score), mask & (cube[0] != -9999))
    cube[:, :, 70:] = 1e6
    lazy = levar.detect(
        scene.replace(data=da.from_array(cube, (48, 40, 40))), like=SPECTRA, mask=mask
    )
    assert isinstance(lazy.score, da.Array)
    np.testing.assert_allclose(lazy.score.compute(), score, rtol=1e-3, atol=1e-3)
    assert "Red paint" in levar.segment(lazy).table["kind"]


def test_the_recipe_carries_the_spectra(airfield, tmp_path):
    result = levar.detect(airfield, like={'it\'s "red" \\ µ\n': PAINT, "Clay": mineral(2200)})
    result.recipe.save(tmp_path / "recipe.toml")
    again = Recipe.load(tmp_path / "recipe.toml")
    assert again == result.recipe
    np.testing.assert_array_equal(levar.detect(airfield, recipe=again).score, result.score)
