import json
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from lookalikes import DECOYS, FAINT, TARGETS, field
from scipy import ndimage
from skimage.measure import regionprops
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import levar
from levar.objects.runs import ROW
from levar.objects.teaching import learner
from levar.objects.teaching.hills import clear_hills, hills_at
from levar.objects.teaching.teacher import Teacher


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
    assert (taught.score >= first.score * (1 - 1e-12)).all()  # to accept loses nothing


def test_what_is_unlike_every_example_keeps_its_own_score(lesson):
    scene, first, _ = lesson
    for examples in ({"accepted": TARGETS[:2]}, {"rejected": TARGETS[:2]}):
        taught = levar.teach(scene, first, **examples)
        np.testing.assert_array_equal(at(taught, DECOYS), at(first, DECOYS))


def test_a_rejection_counts_against_any_number_of_accepted_lookalikes():
    one = field()
    scene = one.replace(data=np.concatenate([one.data, one.data], axis=2))
    first = levar.detect(scene, detector="rx")
    taught = levar.teach(scene, first, accepted=TARGETS[1:], rejected=TARGETS[:1])
    twins = np.add(TARGETS, (0, 120))
    assert at(taught, twins[:1]) < first.threshold < at(taught, twins[1:]).min()


@pytest.mark.parametrize("bands", [1, 3, 24])
@pytest.mark.parametrize("detector", ["spectral", "rx"])
def test_a_lesson_never_lifts_noise(bands, detector):
    noise, empty = np.random.default_rng(bands).normal(100, 2, (2, bands, 150, 150))
    noise[:, 40, 40] += 14  # as faint and as small as a target can be
    first = levar.detect(noise, channel_axis=0, detector=detector)
    recipe = levar.teach(noise, first, accepted=[(40, 40)], channel_axis=0).recipe
    result = levar.detect(empty, channel_axis=0, recipe=recipe)
    assert levar.segment(result).count == levar.segment(result.untaught).count


def test_the_faint_texture_of_an_image_is_not_lifted_but_a_rare_lookalike_is():
    def dotted(faint):
        """One strong dot, and so many like it below the threshold."""
        depths = np.zeros((12, 12))
        depths.flat[: faint + 1] = [20, *np.linspace(9, 15, faint)]
        dots = np.kron(depths, np.pad([[1]], 10))
        dots = ndimage.gaussian_filter(dots, 1.5) * 2 * np.pi * 1.5**2
        image = np.random.default_rng(0).normal(100 - dots, 0.5)
        return image, levar.Detection(1 + dots, 18.0)

    for faint, count in ((2, 3), (100, 1)):
        assert levar.segment(levar.teach(*dotted(faint), accepted=[(10, 10)])).count == count


def test_the_learner_is_a_gaussian_process():
    rng = np.random.default_rng(0)
    points, accepted = rng.normal(size=(300, 4)).astype("f4"), rng.random(12) < 0.5
    examples = learner.Examples(points[:12], np.zeros(12), accepted, np.ones(12))
    kernel = RBF(1) + learner._NARROW_SHARE * RBF(1 / learner._NARROWER)
    targets = np.where(accepted, learner._LIFT, -learner._SINK)
    process = GaussianProcessRegressor(kernel, alpha=learner._NOISE, optimizer=None)
    mean = process.fit(points[:12], targets).predict(points).clip(targets.min(), targets.max())
    expected = np.where(abs(mean) < learner._LEAST_GAIN, 0, mean)
    ours = learner.Learner(points)
    ours.gains(learner.Examples(*(column[3:8] for column in examples)))  # some are remembered
    np.testing.assert_allclose(ours.gains(examples), expected, atol=1e-3)


@pytest.mark.parametrize("wrap", [np.asarray, lambda score: da.from_array(score, (30, 45))])
def test_hills_are_what_labelling_at_half_their_height_gives(wrap):
    score = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 90)), 2) ** 2
    high = np.quantile(score, 0.99)
    expected = {}
    for top in np.argwhere((score == ndimage.maximum_filter(score, 3)) & (score > high / 4)):
        labels, _ = ndimage.label(score > score[*top] / 2, np.ones((3, 3)))
        hill = labels == labels[*top]
        if score[hill].max() == score[*top] <= high:
            expected[top @ (ROW, 1)] = hill
    hills = clear_hills(wrap(score), 0, high / 4, high, 999)
    assert len(expected) > 9 and sorted(hills.tops) == sorted(expected)
    outlines = hills_at(wrap(score), 0, hills.tops).outlines
    places, owners = outlines.pixels()
    for number, top in enumerate(hills.tops):
        assert sorted(places[owners == number]) == list(np.argwhere(expected[top]) @ (ROW, 1))
        long, short = np.add(regionprops(expected[top] * 1)[0].inertia_tensor_eigvals, 1 / 12)
        assert outlines.elongations[number] == pytest.approx(np.sqrt(long / short))


def test_a_lesson_of_format_2_opens_with_its_examples_and_still_teaches(tmp_path):
    recipe = levar.Recipe.load(Path(__file__).parent / "taught-format-2.toml")
    assert str(recipe.taught) == "2 accepted and 1 rejected example(s)"
    result = levar.detect(field(1), recipe=recipe)
    assert at(result, [*TARGETS, FAINT]).min() > result.threshold > at(result, DECOYS).max()
    more = levar.teach(field(1), result, rejected=DECOYS[1:2]).recipe
    more.save(tmp_path / "more.toml")
    assert levar.Recipe.load(tmp_path / "more.toml").taught.decisions == [2, 2]
    with pytest.raises(ValueError, match="taught is not as"):
        levar.Recipe.from_dict({"version": 2, "taught": {"accepted": [[1]], "rejected": []}})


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
    changed_mind = levar.teach(other, again, rejected=TARGETS[1:2])
    assert changed_mind.recipe.taught.decisions == [2, 2]


def test_a_lazy_scene_is_taught_alike_whatever_its_chunks(lesson, monkeypatch):
    cube = field(2, shape=(200, 190)).data.astype("f4")
    cube[:, 100:110, 50:60] = np.nan
    whole = levar.detect(cube, channel_axis=0, recipe=lesson[2].recipe)
    monkeypatch.setattr("levar.blocks.chunks.CHUNK_PIXELS", 70 * 70)
    lazy_cube = da.from_array(cube, (-1, 70, 64))
    lazy = levar.detect(lazy_cube, channel_axis=0, recipe=lesson[2].recipe)
    assert isinstance(lazy.score, da.Array)
    np.testing.assert_allclose(lazy.score, whole.score, rtol=1e-4)
    more = levar.teach(lazy_cube, lazy, rejected=TARGETS)
    assert (at(more, TARGETS) <= at(whole, TARGETS) * 1.01).all()


def test_other_bands_get_a_clear_error(lesson):
    scene, _, taught = lesson
    for other, settings, message in (
        (field(bands=20), {}, "has 20 band.* in place of 24"),
        (
            scene.replace(wavelengths=scene.wavelengths + 300),
            {},
            "at 700 nm in place of 400 nm",
        ),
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


def test_a_review_ranks_adds_and_teaches_as_the_same_positions_do(lesson):
    scene, first, taught = lesson
    teacher, found, review = Teacher(scene, first), levar.segment(first), levar.Review()
    review.decide(found, found.labels[TARGETS[0]], "accepted")
    review.decide(found, found.labels[DECOYS[0]], "rejected")
    review.decide(found, found.labels[TARGETS[1]], "rejected", example=False)
    assert teacher.lesson(found, review) == taught.recipe.taught
    ranks = teacher.ranks(teacher.measured(found), found, review)
    peaks = taught.score[found.table["peak_row"], found.table["peak_col"]]
    np.testing.assert_allclose(ranks * first.threshold, peaks, rtol=1e-3)
    review.add(found, teacher.more(found, review, first.recipe))
    longer = levar.segment(first, review=review)
    np.testing.assert_array_equal(longer.labels == 9, levar.segment(taught).mask & ~found.mask)
    assert not teacher.more(found, review, first.recipe.replace(min_area=99))


def test_groups_part_the_kinds_however_many_objects_there_are(lesson, monkeypatch):
    scene, first, _ = lesson
    found = levar.segment(first)
    for sample in (2000, 6):
        monkeypatch.setattr("levar.objects.teaching.grouping._SAMPLE", sample)
        groups = Teacher(scene, first).measured(found).groups
        assert [groups[found.labels[at] - 1] for at in DECOYS + TARGETS] == [0] * 4 + [1] * 4


def test_many_examples_are_thinned_and_the_rare_kind_is_kept(lesson, monkeypatch):
    scene, first, _ = lesson
    monkeypatch.setattr("levar.objects.teaching.lessons._MOST_NUMBERS", 31 * 24)
    ground = [(85, col) for col in range(0, 120, 4)]  # two may lie on one hill
    taught = levar.teach(scene, first, rejected=[DECOYS[0], *ground])
    assert len(taught.recipe.taught["rejected"]) == 24
    assert 24 < taught.recipe.taught.decisions[1] <= 31
    assert (at(taught, DECOYS) < at(first, DECOYS) / 3).all()


@pytest.mark.parametrize("threshold", [None, 4.0, 12.0])
def test_an_object_keeps_its_outline_or_goes_whole(threshold):
    picture, first = spots(((30, 30, 30), 2, 2), ((-30, 10, 0), 1, 4))
    first = replace(first, threshold=threshold or 8, recipe=levar.Recipe(threshold=threshold))
    taught = levar.teach(picture, first, accepted=[(20, 20)], rejected=[(60, 20)])
    before, after = (levar.segment(each).mask for each in (first, taught))
    np.testing.assert_array_equal(after[:40], before[:40])
    assert not after[40:].any()
    assert taught.score[40:].argmax() in np.flatnonzero(first.score[40:] > 19)  # no ring is left


def test_spots_on_skin_are_taught_by_their_colour_and_keep_their_outlines():
    face = levar.samples.skin(bands=None)
    first = levar.detect(face, recipe=levar.PRESETS["Skin"])
    table = levar.segment(first).table
    places = np.c_[table["peak_row"], table["peak_col"]]
    red, brown = (places[table["colour"] == name] for name in ("red", "brown"))
    taught = levar.teach(face, first, accepted=red[:1], rejected=brown[:1])
    assert taught.score[*red.T].min() > first.threshold > taught.score[*brown[0]]
    factors = taught.score / np.where(first.score > 0, first.score, np.nan)
    assert factors[*red[1:].T].min() > factors[*brown[1:].T].max()
    before, after = (levar.segment(each).labels for each in (first, taught))
    for place in red:
        np.testing.assert_array_equal(after == after[*place], before == before[*place])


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
    for damage in ({"bands": [3, 1]}, {"accepted": [[1, 2]]}, {"level": 0}, {"colour": 1}):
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
    assert after > max(before + 0.1, 0.85)
    assert levar.agreement(levar.segment(taught), scene.truth).matches == 3
