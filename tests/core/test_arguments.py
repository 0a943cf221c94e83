"""What scripts pass to the public functions, and what they get back."""

import numpy as np
import pytest

import levar

CUBE = np.random.default_rng(0).normal(100, 1, (5, 40, 50))
CUBE[:, 20, 30] += 15


@pytest.mark.parametrize("rule", [{"threshold": 9}, {"percentile": 99}, {"threshold": "otsu"}, {}])
def test_a_detections_threshold_is_the_one_that_is_used(rule):
    result = levar.detect(CUBE[0], **rule)
    np.testing.assert_array_equal(result.score > result.threshold, levar.segment(result).mask)
    assert result.threshold == levar.segment(result).threshold
    assert result.default_threshold == levar.detect(CUBE[0]).threshold


@pytest.mark.parametrize("shape", [(50, 60, 7), (50, 50, 7), (80, 100, 162), (2, 3, 40, 50)])
def test_an_unclear_band_axis_is_refused(shape):
    with pytest.raises(ValueError, match="channel_axis"):
        levar.Scene(np.zeros(shape))
    assert levar.Scene(np.zeros(shape), channel_axis=-1).band_count == shape[-1]


@pytest.mark.parametrize("shape", [(7, 50, 60), (205, 100, 100), (3, 8, 9), (100, 600, 2000)])
def test_bands_that_are_plainly_first_are_taken(shape):
    assert levar.Scene(np.broadcast_to(0.0, shape)).band_count == shape[0]


def test_wavelengths_and_maps_settle_the_band_axis():
    cube = np.zeros((162, 80, 100))
    assert levar.Scene(cube, np.arange(162) + 400).band_count == 162
    assert levar.Scene(cube, truth=cube[0]).band_count == 162
    with pytest.raises(ValueError, match="channel_axis"):
        levar.Scene(cube, np.arange(100) + 400)


def test_a_path_is_read(tmp_path):
    np.save(tmp_path / "cube.npy", CUBE)
    expected = levar.detect(CUBE, channel_axis=0).score
    np.testing.assert_allclose(levar.detect(tmp_path / "cube.npy").score, expected)
    np.testing.assert_allclose(levar.analyse(str(tmp_path / "cube.npy")).detection.score, expected)


def test_a_scene_is_fitted_by_its_band_mean():
    model = levar.fit(levar.Scene(CUBE))
    np.testing.assert_allclose(model.coefficients, levar.fit(CUBE.mean(0)).coefficients)
    assert levar.select_order(levar.Scene(CUBE), 2).order


@pytest.mark.parametrize("function", [levar.detect, levar.analyse, levar.fit])
@pytest.mark.parametrize("given", [None, {"a": 1}, levar.Recipe()])
def test_anything_else_is_told_what_to_pass(function, given):
    with pytest.raises(TypeError, match=r"an array.*levar\.Scene"):
        function(given)


def test_results_print_a_short_summary(tmp_path):
    analysis = levar.analyse(levar.Scene(CUBE, truth=CUBE[0] > 110))
    results = [analysis, analysis.detection, analysis.found, analysis.curve, analysis.agreement]
    results += [levar.fit(CUBE[0]), levar.select_order(CUBE[0], 2), levar.simulate(100, 2)]
    results += [levar.lsar(CUBE.ravel(), 3), levar.reopen(levar.export(analysis, tmp_path)[0])]
    for result in results:
        assert getattr(levar, type(result).__name__) is type(result)
        assert len(repr(result)) < 400
        assert "array(" not in repr(result)
