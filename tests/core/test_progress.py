"""Progress, cancelling, and the threads under them."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import levar
from levar.base.progress import checkpoint, in_turn, reporting, stage
from levar.blocks import threads
from levar.blocks.threads import one_blas_thread
from levar.engine import partial


def test_stages_share_what_is_left():
    shares = []
    with reporting(shares.append):
        with stage(0.2):
            threads.run_all(abs, range(9))
        starts = [shares[-1] for _ in in_turn(range(4), 1)]
    assert starts == pytest.approx([0.2, 0.4, 0.6, 0.8])
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_cancel_reaches_a_long_item_on_another_thread(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    caller, busy, ended = threading.get_ident(), threading.Event(), []

    def item(_):
        if threading.get_ident() == caller:
            return busy.wait(30)
        busy.set()
        for _ in range(3000):
            checkpoint()
            threading.Event().wait(0.01)
        return ended.append(True)

    def cancel(share):
        if busy.is_set():
            raise levar.Cancelled

    with pytest.raises(levar.Cancelled), reporting(cancel):
        threads.run_all(item, range(2))
    assert not ended


def test_the_border_of_a_high_order_is_scored_in_pieces(monkeypatch):
    pieces = []
    monkeypatch.setattr(partial, "checkpoint", lambda: pieces.append(1))
    image = np.random.default_rng(0).normal(size=(40, 40))
    score = levar.detect(image, detector="ar", order=7).score
    assert len(pieces) > 3
    np.testing.assert_allclose(levar.detect(image.T, detector="ar", order=7).score, score.T, 1e-6)


FORKED = """
import multiprocessing
import dask.array as da, numpy as np
import levar

def peak(_):
    image = da.from_array(np.random.default_rng(0).normal(size=(60, 60)), 30)
    return float(levar.detect(image, detector="ar").score.max().compute())

here = peak(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(peak, [0]).get(60) == [here]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_pool_works_after_a_lazy_run():
    subprocess.run([sys.executable, "-c", FORKED], check=True)


def test_any_thread_can_hold_blas_to_one_thread():
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def while_held():
        with one_blas_thread():
            return min(blas_threads())

    before = blas_threads()
    with ThreadPoolExecutor(1) as worker:
        assert [while_held(), worker.submit(while_held).result(), while_held()] == [1, 1, 1]
    assert blas_threads() == before
