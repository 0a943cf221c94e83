"""Every detector gives on a cluster what it gives in memory. The worker is another process."""

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from reference import texture

import levar
from levar.blocks import chunks

MIXING = np.random.default_rng(0).random((6, 3))
CUBE = 500 + 20 * np.tensordot(MIXING, [texture((48, 56), seed) for seed in range(3)], 1)
CUBE += np.random.default_rng(1).normal(0, 2, CUBE.shape)
CUBE[:, 20:22, 30:32] -= 150
MASK = np.tri(48, 56, 40, dtype=bool)
INPUTS = {
    "whole numbers": (CUBE.astype("u2"), {}),
    "one band": (CUBE[0], {}),
    "chosen bands, no data and a mask": (
        np.where(np.arange(56) < 3, np.nan, CUBE),
        {"bands": [0, 2, 3], "mask": MASK},
    ),
}


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("kind", INPUTS)
def test_every_detector_gives_the_same_on_a_cluster(client, monkeypatch, kind):
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 1500)
    data, options = INPUTS[kind]
    for detector in levar.DETECTORS:
        settings = {"detector": detector, "channel_axis": 0 if data.ndim > 2 else None, **options}
        expected = levar.detect(data, **settings)
        before = client.cluster.scheduler.n_tasks
        with client.as_current():
            result = levar.detect(da.from_array(data, 28), **settings)
            count = levar.segment(result).count
            (score,) = chunks.compute([result.score])
        assert client.cluster.scheduler.n_tasks > before, detector
        np.testing.assert_allclose(score, expected.score, rtol=1e-4, atol=1e-5, err_msg=detector)
        assert count == levar.segment(expected).count, detector
