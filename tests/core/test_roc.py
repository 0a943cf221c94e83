import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

import levar


def labelled(seed=0, share=0.05, levels=None, shape=(60, 70)):
    rng = np.random.default_rng(seed)
    truth = rng.random(shape) < share
    truth.flat[:2] = True, False
    score = rng.normal(size=shape) + 1.5 * truth
    return (np.round(score * levels) if levels else score), truth


@given(st.integers(0, 99), st.sampled_from([0.01, 0.5, 0.98]), st.sampled_from([None, 0.3, 5]))
def test_equals_scikit_learn(seed, share, levels):
    score, truth = labelled(seed, share, levels)
    curve = levar.roc(score, truth)
    pair = truth.ravel(), score.ravel()
    assert curve.auc == pytest.approx(metrics.roc_auc_score(*pair), abs=1e-12)
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(*pair), 1e-12)
    expected = metrics.roc_curve(*pair, drop_intermediate=False)
    np.testing.assert_allclose([curve.fpr, curve.tpr, curve.thresholds], expected)
    np.testing.assert_allclose(curve.precision, metrics.precision_recall_curve(*pair)[0][::-1])


@pytest.mark.parametrize("lazy", [False, True])
def test_nan_and_masked_pixels_are_left_out_and_infinities_rank(lazy):
    score, truth = labelled(share=0.3)
    score[:5], score[5:7], score[7:9] = np.nan, np.inf, -np.inf
    mask = np.indices(score.shape)[1] > 9
    used = mask & ~np.isnan(score)
    pair = truth[used], score[used].clip(-99, 99)
    wrap = (lambda array: da.from_array(array, (25, 31))) if lazy else (lambda array: array)
    for curve in (
        levar.roc(wrap(score), truth, mask=mask),
        levar.roc(wrap(np.ma.array(score, mask=~mask)), truth),
    ):
        assert curve.auc == pytest.approx(metrics.roc_auc_score(*pair))
        assert curve.average_precision == pytest.approx(metrics.average_precision_score(*pair))


@pytest.mark.parametrize("dtype", ["u1", ">f8", "f2", "f4", bool])
def test_any_real_type(dtype):
    score, truth = labelled()
    score = (abs(score) * 3).round().astype(dtype)
    expected = metrics.roc_auc_score(truth.ravel(), score.astype(float).ravel())
    assert levar.roc(score.T, truth.T * 255).auc == pytest.approx(expected)


@pytest.mark.parametrize("levels", [None, 4])
def test_a_lazy_score_has_the_same_areas(levels):
    score, truth = labelled(levels=levels, shape=(400, 300))
    whole, lazy = levar.roc(score, truth), levar.roc(da.from_array(score, (130, 170)), truth)
    assert (lazy.auc, lazy.average_precision) == pytest.approx((whole.auc, whole.average_precision))
    assert np.trapezoid(lazy.tpr, lazy.fpr) == pytest.approx(whole.auc)
    assert lazy.at(2.0) == pytest.approx(whole.at(2.0), abs=1e-3)


def test_at_is_the_point_of_the_mask():
    score, truth = labelled(levels=2)
    curve = levar.roc(score, truth)
    for threshold in (-99, 0, 1.5, 2, score.max()):
        mask = score > threshold
        assert curve.at(threshold) == pytest.approx((mask[~truth].mean(), mask[truth].mean()))


def test_thinned_keeps_the_shape():
    curve = levar.roc(*labelled(shape=(300, 300)))
    thin = curve.thinned(200)
    assert len(thin.fpr) == len(thin.precision) <= 200
    assert (thin.fpr[0], thin.fpr[-1], thin.auc) == (0, 1, curve.auc)
    assert np.trapezoid(thin.tpr, thin.fpr) == pytest.approx(curve.auc, abs=1e-3)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_bad_input_is_named(wrap):
    score, truth = labelled()
    with pytest.raises(ValueError, match="none of the 4,200"):
        levar.roc(wrap(score), truth & False)
    with pytest.raises(ValueError, match="all of the 4,200"):
        levar.roc(wrap(score), truth | True)
    with pytest.raises(ValueError, match=r"\(70, 60\)"):
        levar.roc(wrap(score), truth.T)
    with pytest.raises(ValueError, match="no valid pixel"):
        levar.roc(wrap(score * np.nan), truth)
    with pytest.raises(ValueError, match="All of the truth lies on pixels that have no score"):
        levar.roc(wrap(np.where(truth, np.nan, score)), truth)
    with pytest.raises(ValueError, match="truth is None"):
        levar.roc(wrap(score), None)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_truth_that_a_detection_left_unscored_counts_as_missed(wrap):
    score, truth = labelled(share=0.2)
    region = np.indices(score.shape)[1] > 9
    score[:15] = score[~region] = np.nan
    curve = levar.roc(levar.Detection(wrap(score), 2.0, given_region=region), truth)

    counted = region & (truth | ~np.isnan(score))
    fpr, tpr, _ = metrics.roc_curve(truth[counted], np.nan_to_num(score, nan=-99)[counted])
    assert curve.auc == pytest.approx(np.trapezoid(tpr, fpr))
    assert curve.at(-50)[1] == pytest.approx(truth[15:, 10:].sum() / truth[:, 10:].sum())
    scored = ~np.isnan(score)
    flattering = metrics.average_precision_score(truth[scored], score[scored])
    assert curve.average_precision == pytest.approx(flattering * curve.tpr[-1])
    assert (curve.unscored, curve.left_out) == (truth[:15, 10:].sum(), truth[:, :10].sum())
    assert "count as missed" in str(curve)
    assert "are left out" in str(curve.thinned(50))


def test_points_have_no_curve():
    with pytest.raises(ValueError, match="Truth is points"):
        levar.roc(labelled()[0], [(3, 4)])


def test_agreement_by_pixel_and_by_object():
    score, truth = np.zeros((2, 12, 12))
    score[1:3, 1:3] = score[8, 8] = 9
    truth[2:4, 1:3] = truth[5, 9] = truth[10, 1] = 1
    score[10, 1] = np.nan
    found = levar.segment(score)
    result = levar.agreement(found, truth)
    assert (result.pixel_precision, result.pixel_recall) == (2 / 5, 2 / 6)
    assert (result.object_precision, result.object_recall) == (1 / 2, 1 / 3)
    assert (result.object_f1, result.false_objects, result.unscored_objects) == (2 / 5, 1, 1)
    assert str(result).startswith("Found 1 of 3 true object(s), with 1 false\n")
    assert "1 true object(s) lie on pixels without a score" in str(result)
    assert levar.agreement(levar.segment(da.from_array(score, 5)), truth) == result

    review = levar.Review()
    review.decide(found, 2, "rejected")
    reviewed = levar.agreement(levar.segment(score, review=review), truth)
    assert reviewed.object_precision == 1
    assert "include your decisions" in str(reviewed + result)
    assert (reviewed + result).object_precision == 2 / 3
    nothing = levar.agreement(levar.segment(score, threshold=99), truth)
    assert np.isnan(nothing.object_precision)
    assert nothing.pixel_recall == 0


def test_truth_outside_the_users_region_is_reported_apart():
    score, truth = np.zeros((2, 12, 12))
    score[2, 2] = 9
    truth[2, 2] = truth[9, 2] = truth[5, 5:8] = truth[9, 9] = 1
    region = np.indices(score.shape)[1] < 6
    score[~region] = np.nan
    told = levar.agreement(levar.segment(score), truth, mask=region)
    assert (told.true_objects, told.left_out_objects, told.unscored_objects) == (3, 1, 0)
    assert told.pixel_recall == 1 / 3
    detection = levar.Detection(score, 4.0, given_region=region)
    assert levar.agreement(levar.segment(detection), truth) == told


@pytest.mark.parametrize("seed", range(4))
def test_objects_are_matched_one_to_one(seed):
    flagged, truth = np.random.default_rng(seed).random((2, 40, 50)) < 0.25
    (ours, found), (theirs, true) = (ndimage.label(m, np.ones((3, 3))) for m in (flagged, truth))
    overlap = np.zeros((found + 1, true + 1))
    overlap[ours, theirs] = 1
    overlap = overlap[1:, 1:]
    matches = overlap[linear_sum_assignment(overlap, maximize=True)].sum()
    result = levar.agreement(levar.segment(9.0 * flagged), truth)
    assert result.object_f1 == 2 * matches / (found + true)
    assert result.false_objects == (~overlap.any(axis=1)).sum() < found - matches


def test_points_are_truth():
    score = np.zeros((40, 40))
    score[5:8, 5:8] = score[20, 20] = score[30, 0] = score[10, 39] = 9
    points = [(6.2, 5.9), (6, 7), (22, 22), (30, 4), (11, 0)]
    result = levar.agreement(levar.segment(score), points)
    assert (result.true_objects, result.matches, result.false_objects) == (5, 2, 2)
    assert np.isnan(result.pixel_precision)
    assert "By pixel" not in str(result)
    assert levar.agreement(levar.segment(score), []).false_objects == 4

    stack = levar.segment(np.stack([score, score]))
    assert levar.agreement(stack, points) == result + result
    assert levar.agreement(stack, [(1, 20, 20)]).false_objects == 7
    for wrong in ([(3, 40)], [(-1, 2)], [(np.nan, 2)]):
        with pytest.raises(ValueError, match="outside the image"):
            levar.agreement(levar.segment(score), wrong)


@pytest.mark.parametrize("options", [{"rule": "f1"}, {"rule": "youden"}, {"false_alarm_rate": 0.1}])
def test_a_study_pools_its_images(options):
    scores, truths = zip(labelled(0), labelled(1, shape=(30, 20)), labelled(2), strict=True)
    truths[2][:] = False
    pooled = [np.concatenate(arrays, axis=None)[None] for arrays in (scores, truths)]
    same = {"threshold": options["rule"]} if "rule" in options else options
    expected = levar.segment(pooled[0], truth=pooled[1], **same).threshold
    assert levar.study_threshold(scores, truths, **options) == expected
    assert levar.study_threshold(map(da.from_array, scores), truths, **options) == expected


def test_a_study_names_what_is_wrong():
    score, truth = labelled()
    with pytest.raises(ValueError, match="2 scores and 1 truth"):
        levar.study_threshold([score, score], [truth])
    with pytest.raises(ValueError, match="image 2"):
        levar.study_threshold([score, score], [truth, truth.T])
    with pytest.raises(ValueError, match="'best'"):
        levar.study_threshold([score], [truth], rule="best")
