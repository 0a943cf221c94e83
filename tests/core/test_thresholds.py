import dask.array as da
import numpy as np
import pytest
from skimage.filters import threshold_otsu

import levar
from levar.evaluation.ranks import Values
from levar.evaluation.thresholds import flag, summarise


def long_tailed(shape=(320, 300), ties=False):
    rng = np.random.default_rng(0)
    score = rng.chisquare(3, shape)
    truth = rng.random(shape) < 0.02
    score[truth] += 6
    score[:20] = np.nan
    return (score.round() if ties else score), truth


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("percentile", [0, 0.001, 50, 99.9, 100])
def test_percentile_is_numpys_over_valid_pixels(percentile, ties):
    score, _ = long_tailed(ties=ties)
    for form in (score, da.from_array(score, (110, 170))):
        threshold = levar.segment(form, percentile=percentile).threshold
        assert threshold == pytest.approx(np.nanpercentile(score, percentile), rel=1e-12)


def test_ranks_are_exact_even_if_the_sample_misleads():
    score, _ = long_tailed()
    values = Values([score])
    values.survey = values.survey._replace(sample=values.survey.sample + 3)
    assert values.at_ranks(500, 503).tolist() == np.sort(score, axis=None)[500:504].tolist()


def test_otsu_is_scikit_images_over_valid_pixels():
    score, _ = long_tailed()
    expected = threshold_otsu(score[20:])
    score[0, 0] = np.inf
    for form in (score, da.from_array(score, 130)):
        assert levar.segment(form, threshold="otsu").threshold == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"threshold": "otsu"}, {"percentile": 90}, {}])
@pytest.mark.parametrize("value", [0.0, 1.0, np.nan])
def test_a_constant_score_flags_nothing(options, value):
    found = levar.segment(np.full((300, 300), value), **options)
    assert found.count == 0
    assert np.isfinite(found.threshold)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rule", ["f1", "youden"])
def test_the_best_threshold_beats_every_other(rule, dtype):
    score, truth = long_tailed((40, 50))
    score = score.astype(dtype)
    values, true = score[20:], truth[20:]

    def merit(threshold):
        mask = values > threshold
        if rule == "f1":
            return 2 * (mask & true).sum() / (mask.sum() + true.sum())
        return mask[true].mean() - mask[~true].mean()

    chosen = levar.segment(score, threshold=rule, truth=truth).threshold
    assert merit(chosen) == pytest.approx(max(map(merit, values.ravel())))
    assert levar.segment(da.from_array(score, 17), threshold=rule, truth=truth).threshold == chosen


@pytest.mark.parametrize("rate", [0, 0.001, 0.29])
def test_the_false_alarm_rate_is_met_to_the_pixel(rate):
    score, truth = long_tailed()
    found = levar.segment(score, false_alarm_rate=rate, truth=truth)
    assert (found.mask & ~truth).sum() == int(rate * (~truth[20:]).sum())


@pytest.mark.parametrize("options", [{"threshold": "f1"}, {"false_alarm_rate": 0.1}])
def test_rules_that_need_truth_say_so(options):
    with pytest.raises(ValueError, match="needs a truth map"):
        levar.segment(np.ones((4, 4)), **options)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32])
def test_flag_overwrites_the_buffer(dtype):
    score, _ = long_tailed()
    out = np.ones(score.shape, dtype)
    flag(score, 5, out)
    np.testing.assert_array_equal(out, score > 5)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_summary_follows_a_long_tail(lazy):
    score, _ = long_tailed()
    score[99, 99] = 1e7
    summary = summarise(da.from_array(score, 150) if lazy else score)
    assert (summary.low, summary.high) == (np.nanmin(score), 1e7)
    np.testing.assert_array_equal(summary.counts, np.histogram(score[20:], summary.edges)[0])
    assert summary.counts.max() < 0.1 * summary.counts.sum()
    assert summary.contrast_limits[1] < 100
    for percentile in (1, 50, 99, 99.99):
        value = np.nanpercentile(score, percentile)
        assert summary.value_at(percentile) == pytest.approx(value, rel=0.02)


@pytest.mark.parametrize("value", [0.0, 1e30, np.nan, np.inf])
def test_a_summary_of_next_to_nothing_is_usable(value):
    summary = summarise(np.full((3, 3), value))
    assert summary.contrast_limits[0] < summary.contrast_limits[1]
    assert (np.diff(summary.edges) > 0).all()
    assert summary.counts.sum() == (9 if np.isfinite(value) else 0)
    assert np.isfinite(summary.value_at(50))
