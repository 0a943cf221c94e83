import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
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
    with pytest.raises(ValueError, match="truth is None"):
        levar.roc(wrap(score), None)


def test_agreement_by_pixel_and_by_object():
    score, truth = np.zeros((2, 12, 12))
    score[1:3, 1:3] = score[8, 8] = 9
    truth[2:4, 1:3] = truth[5, 9] = truth[10, 1] = 1
    score[10, 1] = np.nan
    found = levar.segment(score)
    result = levar.agreement(found, truth)
    assert (result.pixel_precision, result.pixel_recall) == (2 / 5, 2 / 5)
    assert (result.object_precision, result.object_recall) == (1 / 2, 1 / 2)
    assert levar.agreement(levar.segment(da.from_array(score, 5)), truth) == result

    review = levar.Review()
    review.decide(found, 2, "rejected")
    assert levar.agreement(levar.segment(score, review=review), truth).object_precision == 1
    nothing = levar.agreement(levar.segment(score, threshold=99), truth)
    assert np.isnan(nothing.object_precision)
    assert nothing.pixel_recall == 0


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
