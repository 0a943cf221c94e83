import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import regionprops

import levar
from levar.blocks import windows
from levar.blocks.pyramid import pyramid
from levar.objects import scanning
from levar.objects.runs import Runs
from levar.objects.spectra import object_spectra

EIGHT = np.ones((3, 3))
shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))


def plain_mask(score, threshold, min_area=1, max_area=None, fill_holes=False):
    mask = ndimage.binary_fill_holes(score > threshold) if fill_holes else score > threshold
    labels, _ = ndimage.label(mask, EIGHT)
    area = np.bincount(labels.ravel())[labels]
    return mask & (area >= min_area) & (area <= (max_area or np.inf))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.mask, expected.mask)
    assert found.table.dtype == expected.table.dtype
    for name in found.table.dtype.names:
        if name == "mean":
            np.testing.assert_allclose(found.table[name], expected.table[name], rtol=1e-12)
        else:
            np.testing.assert_array_equal(found.table[name], expected.table[name])
    assert (found.threshold, found.valid_pixels) == (expected.threshold, expected.valid_pixels)


@given(st.integers(0, 999), shapes, st.floats(0, 1), st.booleans(), st.sampled_from([1, 3]))
def test_equals_scipy_and_regionprops(seed, shape, threshold, fill_holes, min_area):
    score = np.random.default_rng(seed).random(shape)
    options = {"fill_holes": fill_holes, "min_area": min_area, "max_area": 400}
    found = levar.segment(score, threshold=threshold, **options)
    expected = plain_mask(score, threshold, **options)
    np.testing.assert_array_equal(found.mask, expected)
    np.testing.assert_array_equal(found.labels > 0, expected)
    assert (found.count, found.flagged_pixels) == (
        ndimage.label(expected, EIGHT)[1],
        expected.sum(),
    )
    assert (np.diff(found.table["peak"]) <= 0).all()
    for row, region in zip(found.table, regionprops(found.labels, score), strict=True):
        assert ndimage.label(region.image, EIGHT)[1] == 1
        assert (row["label"], row["area"]) == (region.label, region.area)
        assert (row["row"], row["col"]) == pytest.approx(region.centroid)
        assert row["mean"] == pytest.approx(region.intensity_mean)
        assert row["peak"] == region.intensity_max == score[row["peak_row"], row["peak_col"]]


@settings(max_examples=12)
@given(st.integers(0, 999), st.tuples(st.integers(5, 30), st.integers(5, 30)), st.booleans())
def test_chunks_change_nothing(seed, chunks, fill_holes):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, 20, (2, 31, 26)).astype(float)  # with tied peaks
    score[rng.random(score.shape) < 0.05] = np.nan
    options = {"percentile": 55, "fill_holes": fill_holes, "min_area": 2, "max_area": 300}
    lazy = levar.segment(da.from_array(score, (2, *chunks)), **options)
    assert isinstance(lazy.mask, da.Array)
    assert isinstance(lazy.labels, da.Array)
    assert_same(lazy, levar.segment(score, **options))


def test_strips_change_nothing(monkeypatch):
    score = np.random.default_rng(0).random((300, 20))
    whole = levar.segment(score, threshold=0.55, fill_holes=True)
    monkeypatch.setattr(windows, "STRIP_PIXELS", 1)
    assert_same(levar.segment(score, threshold=0.55, fill_holes=True), whole)


def test_a_stack_is_segmented_plane_by_plane():
    score = np.random.default_rng(0).random((2, 3, 15, 15))
    found = levar.segment(score, threshold=0.5, fill_holes=True)
    for number, at in enumerate(np.ndindex(2, 3)):
        alone = levar.segment(score[at], threshold=0.5, fill_holes=True)
        np.testing.assert_array_equal(found.mask[at], alone.mask)
        rows = found.table[found.table["plane"] == number]
        np.testing.assert_array_equal(rows["row"], alone.table["row"])


def test_hole_filling_never_flags_nan():
    score = np.full((9, 9), 9.0)
    score[1:8, 1:8] = 0
    score[3:6, 3:6] = np.nan
    score[4, 4] = 0
    found = levar.segment(score, fill_holes=True)
    assert (found.count, found.flagged_pixels, found.valid_pixels) == (1, 72, 73)
    assert not found.mask[3:6, 3:6].any()
    assert np.isfinite(found.table["mean"]).all()


def test_settings_come_from_the_detection_unless_given():
    score = np.zeros((8, 8))
    score[1, 1], score[4:6, 4:6] = 9, 3
    result = levar.Detection(score, 2.0, levar.Recipe(min_area=2))
    assert levar.segment(result).table["area"].tolist() == [4]
    assert levar.segment(result, min_area=1).table["area"].tolist() == [1, 4]
    assert levar.segment(score, pixel_area=2.5).table["area_units"].tolist() == [2.5]
    by_percentile = levar.Detection(score, 2.0, levar.Recipe(percentile=50))
    assert levar.segment(by_percentile, threshold=5).threshold == 5


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_each_object_gets_its_most_anomalous_band(wrap):
    voxels = np.zeros((3, 6, 6))
    voxels[2, 1, 1], voxels[0, 4, 3] = 9, 8
    bands = {"bands": (4, 5, 7), "band_wavelengths": (400.0, 500.0, 700.0)}
    result = levar.Detection(voxels.max(axis=0), 4, voxel_score=wrap(voxels), **bands)
    table = levar.segment(result).table
    assert table[["peak_band", "peak_wavelength"]].tolist() == [(7, 700), (4, 400)]
    assert levar.segment(result, threshold=99).table.dtype == table.dtype


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (np.ones(5), {}, "rows and columns"),
        (np.ones((3, 3), complex), {}, "real numbers"),
        (np.ones((3, 3)), {"threshold": np.nan}, "nan"),
        (np.ones((3, 3)), {"threshold": 1, "percentile": 5}, "percentile"),
        (np.ones((3, 3)), {"percentile": 101}, "101"),
        (np.ones((3, 3)), {"min_area": 9, "max_area": 2}, "max_area"),
        (np.ones((3, 3)), {"pixel_area": 0}, "pixel_area"),
        (np.ones((3, 3)), {"review": {}}, "Review"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        levar.segment(score, **options)


def test_more_runs_than_memory_holds_are_refused(monkeypatch):
    monkeypatch.setattr(scanning, "_FEW_RUNS", 10)
    monkeypatch.setattr(scanning, "_BYTES_A_RUN", 2**50)
    with pytest.raises(ValueError, match="higher threshold"):
        levar.segment(np.random.default_rng(0).random((30, 30)), threshold=0.5)


def test_it_can_be_cancelled():
    def cancel(share):
        raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        levar.segment(np.ones((9, 9)), progress=cancel)


def test_no_heavy_library_is_imported():
    code = (
        "import sys, levar; levar.segment([[9, 0]], fill_holes=True); levar.roc([1, 0], [1, 0]);"
        "assert not {'scipy.ndimage', 'skimage', 'dask'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@given(st.integers(0, 999), shapes)
def test_runs_behave_as_sets(seed, shape):
    first, second = np.random.default_rng(seed).random((2, *shape)) < 0.6
    a, b, window = Runs.of_mask(first), Runs.of_mask(second), windows.windows(first)[0]
    for runs, mask in ((a | b, first | second), (a & b, first & second), (a - b, first & ~second)):
        np.testing.assert_array_equal(runs.mask(window), mask)
        assert len(runs) == len(Runs.of_mask(mask))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_pyramid_keeps_single_pixels(lazy):
    score = np.zeros((2051, 37), np.float32)
    score[2050, 36], score[4, 4], score[8:12, 8:12], score[5, 5] = 7, 9, np.nan, np.nan
    levels = pyramid(da.from_array(score, (333, 11)) if lazy else score)
    assert [level.shape for level in levels] == [(2051, 37), (1026, 19), (513, 10)]
    top = np.asarray(levels[-1])
    assert (top[512, 9], top[1, 1], np.isnan(top).sum(), np.nansum(top)) == (7, 9, 1, 16)


@pytest.mark.parametrize("lazy", [False, True])
def test_the_spectra_of_many_objects_are_those_that_filters_give(lazy):
    rng = np.random.default_rng(0)
    stack, score = rng.normal(size=(2, 4, 50, 70)), rng.random((2, 50, 70))
    score = ndimage.maximum_filter(score, (1, 2, 3))
    found = levar.segment(da.from_array(score, (1, 20, 30)) if lazy else score, threshold=0.995)
    _, inside, around = object_spectra(levar.Scene(stack, channel_axis=1), found)
    labels = np.asarray(found.labels)
    assert len(inside) > 20
    for row, (label, plane) in enumerate(found.table[["label", "plane"]].tolist()):
        own = labels[plane] == label
        ring = ndimage.maximum_filter(own, 15) & ~ndimage.maximum_filter(own, 5)
        ring &= labels[plane] == 0
        np.testing.assert_allclose(inside[row], stack[plane][:, own].mean(axis=1))
        np.testing.assert_allclose(around[row], stack[plane][:, ring].mean(axis=1))


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_an_objects_spectrum_and_its_surroundings(wrap):
    cube, score = np.ones((3, 20, 20)) * [[[1]], [[2]], [[3]]], np.zeros((20, 20))
    cube[:, :4, :4], cube[:, :2, :2], score[:2, :2] = 50, 9, 9  # with a mixed rim
    cube[:, 6, 6], score[6, 6] = 70, 5  # a neighbour
    cube[0, 5, 0] = -1
    scene = levar.Scene(wrap(cube), [500, 600, 700], nodata=-1, good_bands=[1, 1, 0])
    x, (inside,), (around,) = object_spectra(scene, levar.segment(score), 1)
    np.testing.assert_array_equal(
        [x, inside, around], [[500, 600, 700], [9, 9, np.nan], [1, 2, np.nan]]
    )
