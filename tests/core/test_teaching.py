import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from levar.detection.teaching import looks
from levar.objects.teacher import Teacher
from scipy import ndimage

import levar

TARGETS = [(15, 15), (15, 60), (60, 100), (75, 30)]
DECOYS = [(40, 20), (40, 60), (15, 100), (75, 70)]
FAINT = (45, 95)


def field(seed=0, bands=24, shape=(90, 120)):
    """Mixed ground with four targets, four stronger decoys, and one target too faint to flag."""
    materials = np.random.default_rng(99).normal(size=(5, 24))[:, :bands]
    rng = np.random.default_rng(seed)
    shares = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 5, 5))
    cube = 100 + 100 * np.tensordot(materials[:3].T, shares, 1) + rng.normal(size=(bands, *shape))
    for places, spectrum in ((TARGETS, 4), (DECOYS, 8), ([FAINT], 1)):
        material = materials[4 if places is DECOYS else 3]
        for row, col in places:
            cube[:, row : row + 2, col : col + 2] += spectrum * material[:, None, None]
    return levar.Scene(cube, np.linspace(400, 900, bands), channel_axis=0)


def at(result, places):
    return np.array([float(result.score[r : r + 2, c : c + 2].max()) for r, c in places])


@pytest.fixture(scope="module")
def lesson():
    scene = field()
    first = levar.detect(scene, detector="rx")
    return scene, first, levar.teach(scene, first, accepted=TARGETS[:1], rejected=DECOYS[:1])


def test_the_accepted_kind_rises_from_below_the_threshold_and_the_rejected_sinks(lesson):
    _, first, taught = lesson
    assert at(first, DECOYS).min() > at(first, TARGETS).max() > first.threshold
    assert at(first, [FAINT]) < first.threshold == taught.threshold
    assert at(taught, [*TARGETS, FAINT]).min() > taught.threshold > at(taught, DECOYS).max()
    assert levar.segment(taught).count == 5
    np.testing.assert_array_equal(taught.untaught.score, first.score)
    assert "1 accepted and 1 rejected" in taught.notes[-1]
    assert "include teaching" in str(levar.agreement(levar.segment(taught), TARGETS))


def test_a_missed_target_can_be_the_example(lesson):
    scene, first, _ = lesson
    taught = levar.teach(scene, first, accepted=[FAINT])
    assert (at(taught, TARGETS) > 1.2 * at(first, TARGETS)).all()
    assert at(taught, [FAINT]) > taught.threshold
    np.testing.assert_array_equal(at(taught, DECOYS), at(first, DECOYS))
    assert (taught.score >= first.score).all()  # to accept loses nothing


def test_the_recipe_carries_the_lesson_to_other_scenes(lesson, tmp_path):
    scene, _, taught = lesson
    taught.recipe.save(tmp_path / "taught.toml")
    recipe = levar.Recipe.load(tmp_path / "taught.toml")
    assert (
        recipe == taught.recipe == levar.Recipe.from_dict(json.loads(json.dumps(recipe.to_dict())))
    )
    assert hash(recipe) == hash(taught.recipe)
    np.testing.assert_allclose(levar.detect(scene, recipe=recipe).score, taught.score, rtol=1e-5)

    other = levar.detect(field(1).data * 0.3, channel_axis=0, recipe=recipe)
    assert at(other, TARGETS).min() > other.threshold > at(other, DECOYS).max()
    assert other.untaught.recipe.taught is None


def test_examples_add_up_over_scenes(lesson):
    other = field(1)
    result = levar.detect(other, recipe=lesson[2].recipe)
    reopened = levar.Detection(result.score, result.threshold, result.recipe, result.bands)
    again, from_file = (levar.teach(other, r, accepted=TARGETS[1:3]) for r in (result, reopened))
    assert str(again.recipe.taught).startswith("3 accepted and 1 rejected")
    np.testing.assert_array_equal(again.score, from_file.score)
    assert levar.teach(other, result) is result


def test_a_lazy_scene_is_taught_alike_whatever_its_chunks(lesson, monkeypatch):
    cube = field(2, shape=(200, 190)).data.astype("f4")
    cube[:, 100:110, 50:60] = np.nan
    whole = levar.detect(cube, channel_axis=0, recipe=lesson[2].recipe)
    monkeypatch.setattr("levar.blocks.chunks.CHUNK_PIXELS", 70 * 70)
    monkeypatch.setattr(looks, "_TILE_VALUES", 2**16)
    lazy_cube = da.from_array(cube, (-1, 70, 64))
    lazy = levar.detect(lazy_cube, channel_axis=0, recipe=lesson[2].recipe)
    assert isinstance(lazy.score, da.Array)
    np.testing.assert_allclose(lazy.score, whole.score, rtol=0.05)  # a byte may round the other way
    assert np.isclose(lazy.score.compute(), whole.score, 1e-4, equal_nan=True).mean() > 0.999
    more = levar.teach(lazy_cube, lazy, rejected=TARGETS)
    assert (at(more, TARGETS) <= at(whole, TARGETS) * 1.01).all()


def test_other_bands_get_a_clear_error(lesson):
    scene, _, taught = lesson
    for other, settings, message in (
        (field(bands=20), {}, "taught on 24 band.*has 20"),
        (scene.replace(wavelengths=scene.wavelengths + 300), {}, "at 400 nm.* at 700 nm"),
        (scene, {"bands": range(5)}, "uses only 5"),
        (scene, {"stack": True}, "not on a stack"),
    ):
        with pytest.raises(ValueError, match=message):
            levar.detect(other, recipe=taught.recipe, **settings)
    with_bad_band = scene.replace(good_bands=np.arange(24) != 3, wavelengths=scene.wavelengths + 2)
    result = levar.detect(with_bad_band, recipe=taught.recipe)
    assert at(result, [*TARGETS, FAINT]).min() > result.threshold > at(result, DECOYS).max()


def test_units_and_a_hot_pixel_change_nothing(lesson):
    scene, first, taught = lesson
    cube = scene.data * np.geomspace(1e-4, 1e4, 24)[:, None, None]
    cube[5, 85, 115] *= 1e6
    again = levar.teach(cube, first, accepted=TARGETS[:1], rejected=DECOYS[:1])
    np.testing.assert_allclose(at(again, TARGETS + DECOYS), at(taught, TARGETS + DECOYS), rtol=0.3)


def spots(*kinds):
    """A picture with a row of four blobs for each (colour, height, width), and its score."""
    rows, cols = np.indices((40 * len(kinds), 160))
    picture = 150 + np.random.default_rng(0).normal(size=(*rows.shape, 3))
    score = 1 + 0.05 * np.random.default_rng(1).normal(size=rows.shape)
    for number, (colour, height, width) in enumerate(kinds):
        down, across = (rows - 40 * number - 20) / height, (cols % 40 - 20) / width
        picture -= np.exp(-(down**2 + across**2) / 2)[..., None] * colour
        score += 20 * np.exp(-(down**2 + across**2) / 2)
    return picture, levar.Detection(score, 8.0)


@pytest.mark.parametrize(
    "other", [((10, 40, 30), 2, 2), ((30, 30, 30), 0.7, 0.7), ((30, 30, 30), 1, 4)]
)
def test_a_picture_is_taught_by_colour_size_and_shape(other):
    picture, first = spots(((30, 30, 30), 2, 2), other)
    taught = levar.teach(picture, first, accepted=[(20, 20)], rejected=[(60, 20)])
    assert taught.score[20, 60::40].min() > 21 > 2 * taught.score[60, 60::40].max()


def test_the_list_is_reordered_as_the_map_will_be(lesson):
    scene, first, taught = lesson
    teacher, found, review = Teacher(scene, first), levar.segment(first), levar.Review()
    assert teacher.taught(review) is first
    np.testing.assert_array_equal(teacher.peaks(found, review), found.table["peak"])
    review.decide(found, found.labels[TARGETS[0]], "accepted")
    review.decide(found, found.labels[DECOYS[0]], "rejected")
    review.decide(found, found.labels[TARGETS[1]], "rejected", example=False)
    np.testing.assert_array_equal(teacher.taught(review).score, taught.score)
    for listed in (found, levar.segment(taught, review=review)):
        peaks = taught.score[listed.table["peak_row"], listed.table["peak_col"]]
        ranks, above = teacher.peaks(listed, review), peaks > taught.threshold
        np.testing.assert_array_equal(ranks > taught.threshold, above)
        np.testing.assert_allclose(ranks[above], peaks[above], rtol=1e-4)

    def cancel(share):
        raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        teacher.taught(review, progress=cancel)


def test_many_examples_are_thinned_and_the_rare_kind_is_kept(lesson):
    scene, first, _ = lesson
    ground = [(85, col) for col in range(0, 120, 2)]
    taught = levar.teach(scene, first, rejected=[DECOYS[0], *ground])
    assert len(taught.recipe.taught["rejected"]) == 24
    assert str(taught.recipe.taught).startswith("0 accepted and 61 rejected")
    assert (at(taught, DECOYS) < at(first, DECOYS) / 3).all()


def test_an_object_stays_whole_or_goes_whole(lesson):
    scene, _, taught = lesson
    cube = scene.data.copy()
    for col in range(40, 54, 2):  # a bar of targets and decoys by turns
        top, left = (DECOYS if col % 4 else TARGETS)[0]
        contrast = cube[:, top, left] - cube[:, top - 1, left]
        cube[:, 28:30, col : col + 2] += contrast[:, None, None]
    result = levar.detect(cube, channel_axis=0, recipe=taught.recipe)
    for each in (result.untaught, result):
        assert levar.segment(each).mask[28:30, 40:54].all()
    assert result.score[28, 42] < result.untaught.score[28, 42]


def test_a_rejected_example_stays_in_the_table_once_it_has_sunk(lesson):
    _, first, taught = lesson
    found, review = levar.segment(first), levar.Review()
    review.decide(found, found.labels[DECOYS[0]], "rejected")
    table = levar.segment(taught, review=review).table
    assert table[table["decision"] == "rejected"]["area"].tolist() == [4]


def test_spots_on_skin_keep_their_outlines_and_a_faint_rejection_spares_the_strong():
    face = levar.samples.skin(bands=None)
    first = levar.detect(face, recipe=levar.PRESETS["Skin"])
    table = levar.segment(first).table
    places = np.c_[table["peak_row"], table["peak_col"]]
    red, brown = (places[table["colour"] == name] for name in ("red", "brown"))
    taught = levar.teach(face, first, accepted=red[:1], rejected=brown[:1])
    factors = taught.score / np.where(first.score > 0, first.score, np.nan)
    assert factors[*red[1:].T].min() > factors[*brown[1:].T].max()
    spots, count = ndimage.label(first.score > 0, np.ones((3, 3)))
    numbers = np.arange(1, count + 1)
    low, high = (end(factors, spots, numbers) for end in (ndimage.minimum, ndimage.maximum))
    np.testing.assert_allclose(low, high, rtol=1e-4)

    strict = replace(first, default_threshold=0.98 * table["peak"][-1])
    corrected = levar.teach(face, strict, rejected=places[-1:])
    peaks = corrected.score[*places.T]
    assert peaks[-1] < strict.default_threshold
    stronger = table["peak"] > 1.3 * table["peak"][-1]
    assert stronger.sum() > 4
    assert (peaks[stronger] > strict.default_threshold).all()


@pytest.mark.parametrize("rule", [{"threshold": "f1"}, {"percentile": 99}])
def test_a_threshold_rule_is_applied_to_the_taught_score(lesson, rule):
    scene = lesson[0].replace(truth=lesson[2].score > lesson[2].threshold)
    taught = levar.teach(scene, levar.detect(scene, detector="rx", **rule), accepted=TARGETS[:1])
    assert taught.threshold == levar.segment(taught.score, truth=scene.truth, **rule).threshold


def test_a_flat_image_teaches_nothing():
    image = np.zeros((30, 30))
    result = levar.Detection(np.ones((30, 30)), 4.0)
    np.testing.assert_array_equal(levar.teach(image, result, accepted=[(3, 3)]).score, 1)
    no_spots = levar.detect(image + 9, detector="spots")
    assert not levar.teach(image + 9, no_spots, accepted=[(3, 3)]).score.any()


def test_bad_input_is_named(lesson):
    scene, first, taught = lesson
    for given, message in (
        ({"accepted": [(90, 3)]}, r"\(90, 3\), lies outside"),
        ({"accepted": (15, 15)}, r"a list such as"),
        ({"accepted": [(15, 15)], "rejected": [(16, 16)]}, "both accepted and rejected"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            levar.teach(scene, first, **given)
    with pytest.raises(ValueError, match=r"shape \(90, 120\) and the image \(50, 120\)"):
        levar.teach(scene.replace(data=scene.data[:, :50]), first, accepted=[(3, 3)])
    with pytest.raises(TypeError, match="not ndarray"):
        levar.teach(scene, first.score)
    inside = levar.detect(scene, detector="rx", mask=np.indices(scene.shape)[0] < 50)
    with pytest.raises(ValueError, match="has no score"):
        levar.teach(scene, inside, accepted=[TARGETS[2]])
    for damage in ({"bands": [3, 1]}, {"accepted": [[1, 2]]}, {"reach": 1e9}, {"colour": 1}):
        with pytest.raises(ValueError, match=r"taught is not as levar\.teach made it"):
            levar.Recipe(taught={**taught.recipe.taught, **damage})


def test_one_aircraft_and_one_roof_teach_a_real_scene(data_dir):
    scene = levar.read(data_dir / "scenes" / "san-diego.mat")
    first = levar.detect(scene)
    table = levar.segment(first).table
    peaks = np.c_[table["peak_row"], table["peak_col"]]
    true = scene.truth[*peaks.T]
    taught = levar.teach(scene, first, accepted=peaks[true][:1], rejected=peaks[~true][:1])
    before, after = (levar.roc(each, scene.truth).average_precision for each in (first, taught))
    assert after > max(before + 0.15, 0.8)
    assert levar.agreement(levar.segment(taught), scene.truth).matches == 3


def test_an_accepted_aircraft_raises_no_specks_of_noise(data_dir):
    scene = levar.read(data_dir / "scenes" / "abu-airport-4.mat")
    first = levar.detect(scene)
    top = levar.segment(first).table[0]
    taught = levar.teach(scene, first, accepted=[(top["peak_row"], top["peak_col"])])
    assert first.score[levar.segment(taught).mask].min() > first.threshold / 4
