import os
import threading
import time

import numpy as np
import psutil
import pytest
import tifffile
from spotted import read_table, write_mat

import levar
from levar.blocks import processes
from levar.blocks.threads import run_all


@pytest.fixture(autouse=True)
def handed(monkeypatch):
    """The other thread hands over every job, and this one waits for it. Lists those jobs."""
    monkeypatch.setattr("levar.blocks.threads.thread_count", lambda: 2)
    monkeypatch.setattr(processes, "thread_count", lambda: 2)
    monkeypatch.setattr(processes, "WORTHWHILE_SECONDS", -1)
    run = processes.Processes.run
    jobs = []

    def patiently(pool, job, *arguments):
        is_caller = pool._caller == threading.get_ident()
        if is_caller:
            result = run(pool, job, *arguments)
            wait_until(lambda: jobs)
            return result
        wait_until(lambda: pool._ready.done())
        jobs.append(arguments)
        return run(pool, job, *arguments)

    monkeypatch.setattr(processes.Processes, "run", patiently)
    return jobs


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_jobs_reach_another_process_which_ends_with_them():
    with processes.Processes(2) as pool:
        ids = run_all(lambda _: pool.run(os.getpid), range(2))
    (other,) = set(ids) - {os.getpid()}
    assert not psutil.pid_exists(other)


def test_the_job_of_a_process_that_dies_is_done_here():
    here = os.getpid()

    def job(number):
        if os.getpid() != here:
            os._exit(1)
        return number

    job.__module__ = "os"
    with processes.Processes(4) as pool:
        assert run_all(lambda number: pool.run(job, number), range(4)) == [0, 1, 2, 3]


def test_a_batch_gives_the_same_results_and_errors_from_another_process(tmp_path, handed):
    for seed, name in enumerate("abc"):
        write_mat(tmp_path / "in" / f"{name}.mat", seed)
    (tmp_path / "in" / "d.mat").write_bytes(b"not a scene")
    here = levar.run_batch(tmp_path / "in", tmp_path / "here", kept=True)
    assert not handed  # the window's own lock would not reach another process
    shared = levar.run_batch(tmp_path / "in", tmp_path / "shared")
    assert handed
    assert shared.failures == here.failures != []
    assert read_table(shared.summary_path) == read_table(here.summary_path)
    for name in "abc":
        files = [tmp_path / folder / f"{name}_score.tif" for folder in ("here", "shared")]
        np.testing.assert_array_equal(*map(tifffile.imread, files))
