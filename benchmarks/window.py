"""Timings in a real napari window. `routes.py` runs this in a process of its own."""

import json
import sys
import time

import numpy as np
from qtpy.QtWidgets import QApplication

import levar
from napari_levar.launch import open_window
from napari_levar.session.warm_up import is_cold


def wait_for(condition):
    """Keep the window alive until `condition()`; returns the longest that it did not answer."""
    longest, last = 0.0, time.perf_counter()
    while not condition():
        time.sleep(0.001)
        QApplication.processEvents()
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    return longest


def idle(seconds):
    end = time.perf_counter() + seconds
    wait_for(lambda: time.perf_counter() > end)


def settle(dock):
    return wait_for(lambda: not dock.busy)


def click_run(dock):
    """Seconds from the click until the layers are there."""
    start = time.perf_counter()
    dock.buttons.run.native.click()
    frozen = wait_for(lambda: not dock.image.activity.busy)
    seconds = time.perf_counter() - start
    assert not dock.buttons.status.note.is_error, dock.buttons.status.note.value
    return seconds, max(frozen, settle(dock))


def analyses(jobs):
    viewer, dock = open_window()
    click_run(dock)
    wait_for(lambda: not dock.buttons.warm_up.busy)
    for path, settings in jobs:
        viewer.layers.clear()
        idle(0.2)
        dock.loader.open(path)
        settle(dock)
        dock.session.use_recipe(levar.Recipe(**settings))
        yield min(click_run(dock)[0] for _ in range(3))


def first_run(_):
    _, dock = open_window()
    idle(0.5)
    yield from click_run(dock)


def later_run(path):
    start = time.perf_counter()
    _, dock = open_window(path)
    settle(dock)
    wait_for(lambda: not is_cold())
    yield time.perf_counter() - start
    yield click_run(dock)[0]


def dragging(_):
    viewer, dock = open_window()
    wait_for(lambda: not dock.buttons.warm_up.busy)
    viewer.layers.clear()
    idle(0.2)
    viewer.add_image(np.random.default_rng(0).normal(100, 1, (4096, 4096)).astype("f4"))
    click_run(dock)
    slider, times = dock.slider.slider, []
    for step in np.linspace(0.2, 0.8, 30):
        start = time.perf_counter()
        slider.setValue(round(step * slider.maximum()))
        times.append(time.perf_counter() - start)
        QApplication.processEvents()
    yield float(np.median(times))
    yield settle(dock)


if __name__ == "__main__":
    print(json.dumps(list(globals()[sys.argv[1]](json.loads(sys.argv[2])))))
