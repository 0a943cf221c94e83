"""Dask, Zarr and memory-mapped input give the in-memory answer."""

import gc

import dask.array as da
import numpy as np
import psutil
import pytest
import zarr
from distributed import Client, LocalCluster
from reference import texture

import levar
from levar.blocks import chunks as dask_chunks
from levar.blocks import field

CUBE = np.stack([texture((90, 110), seed) for seed in range(5)]).astype("f4")
CUBE[:, :7] = 0  # undeclared fill
CUBE[:, 40, 50] = 65535  # a hot pixel
CUBE[:, 60:63, 20] = np.nan
MASK = np.ones((90, 110), bool)
MASK[70:, 80:] = False
STREAMING = [name for name in ("ar", "rx", "var", "spectral") if name in levar.DETECTORS]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(dask_chunks, "CHUNK_PIXELS", 2500)


def assert_same(ours, expected):
    np.testing.assert_allclose(np.asarray(ours), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("chunks", [(90, 110), (13, 110), (31, 17), (89, 1)])
def test_leverage_whatever_the_chunks(chunks):
    image = CUBE[0, 7:]
    scores = levar.leverage(da.from_array(image, chunks), order=(2, 3), mask=MASK[7:])
    assert isinstance(scores, da.Array)
    assert_same(scores, levar.leverage(image, order=(2, 3), mask=MASK[7:]))


def test_leverage_of_a_series_and_a_volume():
    for array, chunks in ((texture((9000,)), 1000), (texture((20, 25, 30)), 9)):
        assert_same(levar.leverage(da.from_array(array, chunks)), levar.leverage(array))


def test_approx_on_a_small_dask_array():
    image = texture((60, 60))
    scores = levar.leverage(da.from_array(image, 20), method="approx", rng=1)
    assert_same(scores, levar.leverage(image, method="approx", rng=1))


@pytest.mark.parametrize("detector", STREAMING)
@pytest.mark.parametrize("chunks", [(5, 29, 37), (2, 90, 110)])
def test_detect_whatever_the_chunks(detector, chunks):
    options = {"channel_axis": 0, "detector": detector, "mask": MASK, "bands": [0, 1, 3, 4]}
    result, expected = (levar.detect(x, **options) for x in (da.from_array(CUBE, chunks), CUBE))
    assert isinstance(result.score, da.Array)
    assert_same(result.score, expected.score)
    assert (result.threshold, result.notes) == (pytest.approx(expected.threshold), expected.notes)


def test_every_step_around_the_detector_streams():
    options = {"channel_axis": 0, "flatten": 3, "denoise": "median", "scaling": "unit"}
    score = levar.detect(da.from_array(CUBE, (5, 40, 40)), **options).score
    assert_same(score, levar.detect(CUBE, **options).score)


@pytest.mark.parametrize("channel_axis", [0, -1])
@pytest.mark.parametrize("limit", [2**29, 10_000], ids=["fits", "too large"])
def test_zarr_and_memory_maps(tmp_path, monkeypatch, channel_axis, limit):
    stored = np.moveaxis(CUBE, 0, channel_axis)
    expected = levar.detect(CUBE, channel_axis=0, bands=[0, 1, 4]).score
    np.save(tmp_path / "cube.npy", stored)
    for module in (field, dask_chunks):
        monkeypatch.setattr(module, "LAZY_BYTES", limit)
    for array in (
        zarr.create_array(tmp_path / "cube.zarr", data=stored, chunks=(32, 32, 32)),
        np.load(tmp_path / "cube.npy", mmap_mode="r"),
    ):
        score = levar.detect(array, channel_axis=channel_axis, bands=[0, 1, 4]).score
        assert isinstance(score, np.ndarray if limit > CUBE.nbytes else da.Array)
        assert_same(score, expected)


def test_a_lazy_stack():
    score = levar.detect(da.from_array(CUBE, (1, 50, 50)), stack=True).score
    assert isinstance(score, da.Array)
    assert_same(score, levar.detect(CUBE, stack=True).score)


def test_ar_reads_the_cube_once():
    read = []

    def count(block):
        read.append(block.size)
        return block

    cube = da.from_array(CUBE, (5, 3, 110)).map_blocks(count, meta=CUBE[:0])
    levar.detect(cube, channel_axis=0, detector="ar").score.compute()
    assert CUBE.size <= sum(read) < 1.3 * CUBE.size


def test_kept_chunks_leave_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_chunks, "LAZY_BYTES", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    doubled = 2 * dask_chunks.keep(da.from_array(CUBE, 40))
    gc.collect()
    assert_same(doubled, 2 * CUBE)
    assert list(tmp_path.iterdir())
    del doubled
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_cancelling():
    def cancel(share):
        if share > 0.1:
            raise levar.Cancelled

    with pytest.raises(levar.Cancelled):
        levar.detect(da.from_array(CUBE, 20), channel_axis=0, progress=cancel)


@pytest.mark.parametrize(
    "options",
    [{"method": "approx"}, {"region": "bright"}]
    + [{"detector": name} for name, each in levar.DETECTORS.items() if not each.streams],
    ids=str,
)
def test_what_cannot_stream_refuses_before_reading(options):
    def never(block):
        raise AssertionError("it was read")

    cube = da.zeros((31, 200_000, 200_000), dtype="f4", chunks=(31, 20_000, 20_000))
    with pytest.raises(ValueError, match=r"cannot work block by block.* Use "):
        levar.detect(cube.map_blocks(never, meta=CUBE[:0]), channel_axis=0, **options)


def test_on_a_cluster_that_loses_a_worker():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        victims = [psutil.Process(next(iter(cluster.workers.values())).pid)]

        def lose_a_worker(share):
            if share > 0.2 and victims:
                victims.pop().kill()

        cube = da.from_array(CUBE, (5, 30, 40))
        for detector in STREAMING:
            options = {"channel_axis": 0, "detector": detector, "mask": MASK}
            score = levar.detect(cube, progress=lose_a_worker, **options).score
            assert_same(client.compute(score).result(), levar.detect(CUBE, **options).score)
        assert not victims
        client.wait_for_workers(2)  # closing times out on a worker that is still starting
