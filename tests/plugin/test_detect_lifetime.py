"""Cancelling, deleting and closing, at any moment."""

import gc
import os
import random
import runpy
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from plugin.detecting import SPOTS, flagged, score, spotted_cube, status
from qtpy.QtCore import QThreadPool

import levar
import napari_levar
from levar.base.progress import checkpoint, stage
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.launch import open_window
from napari_levar.qt import kernels
from napari_levar.session import running, warm_up
from napari_levar.session.warm_up import for_runs


@pytest.fixture
def gate(monkeypatch):
    """Holds each run, which goes on reporting its progress, until it is set."""
    gate, real = threading.Event(), running.run

    def held(*arguments):
        with stage(0.1):
            pass
        while not gate.wait(0.005):
            checkpoint()
        return real(*arguments)

    for_runs()
    monkeypatch.setattr(running, "run", held)
    yield gate
    gate.set()


def test_what_the_user_does_during_a_run(viewer, dock, gate, settle, wait_until):
    def stopped_without_results():
        assert not dock.busy
        wait_until(lambda: QThreadPool.globalInstance().activeThreadCount() == 0)
        return not any("score" in layer.name for layer in viewer.layers)

    cube, _ = spotted_cube()
    image = viewer.add_image(cube)
    dock.run()
    wait_until(lambda: dock.buttons.status.bar.value() == 10)
    dock.buttons.status.cancel.native.click()
    assert stopped_without_results()
    assert status(dock) == "Cancelled."

    dock.run()
    viewer.layers.remove(image)
    assert stopped_without_results()

    image = viewer.add_image(cube)
    dock.run()
    dock.form.order[0].value = 2
    dock.buttons.run.native.click()
    image.name = "renamed"
    gate.set()
    settle(dock)
    assert [layer.name for layer in viewer.layers[:3]] == [
        "renamed",
        "renamed score",
        "renamed mask",
    ]
    assert dock.image.result.recipe.order == (2, 1)

    shown = score(dock)
    dock.run()
    image.data = cube[:, :20]
    settle(dock)
    assert score(dock) is shown
    assert "changed" in status(dock)


@pytest.mark.no_window
def test_two_docks_show_one_state(viewer, dock, add_dock, run):
    other = add_dock(DetectWidget, "other")
    first, _ = (viewer.add_image(spotted_cube(seed)[0]) for seed in (1, 2))
    other.inputs.image.value = first
    other.form.order[0].value = 2
    run(dock)
    assert (dock.inputs.image.value, dock.form.order[0].value) == (first, 2)
    assert status(other) == status(dock) != ""


@pytest.mark.soak
def test_200_rounds_leave_no_stale_result_and_nothing_behind(
    viewer, add_dock, qtbot, settle, wait_until
):
    def new_dock(name):
        widget = add_dock(DetectWidget, name)
        closed.append(weakref.ref(widget))
        return widget

    chance, closed, arrays = random.Random(0), [], []
    docks = [new_dock("0"), new_dock("1")]
    viewer.add_image(np.zeros((2, 2, 2)), name="stays", metadata={"levar_role": "bystander"})
    actions = ["finish"] * 40 + ["cancel"] * 120 + ["delete"] * 20 + ["close"] * 20
    chance.shuffle(actions)
    image = viewer.add_image(spotted_cube()[0])
    for seed, action in enumerate(actions):
        image.data = spotted_cube(seed)[0]
        arrays.append(weakref.ref(image.data))
        at = chance.randrange(2)
        for dock in docks[::-1] if at else docks:
            dock.run()
        time.sleep(chance.random() * 0.004)
        if action == "finish":
            for dock in docks:
                settle(dock)
            expected = levar.detect(image.data, channel_axis=0).score
            np.testing.assert_array_equal(score(dock), expected)
            arrays.append(weakref.ref(score(dock)))
        elif action == "cancel":
            docks[at].buttons.status.cancel.native.click()
        elif action == "delete":
            del viewer.layers[1:]
            qtbot.wait(5)
            assert len(viewer.layers) == 1
            image = viewer.add_image(spotted_cube()[0])
        else:
            viewer.window.remove_dock_widget(docks[at].native)
            docks[at] = new_dock(str(at))
        qtbot.wait(1)
    for dock in docks:
        settle(dock)
    wait_until(lambda: QThreadPool.globalInstance().activeThreadCount() == 0)
    for _ in range(3):
        qtbot.wait(20)
        gc.collect()
    assert sum(widget() is not None for widget in closed) == 2
    assert sum(array() is not None for array in arrays) <= 4


@pytest.mark.soak
def test_the_window_survives_random_clicks_with_many_deletions(tmp_path):
    """In a process of its own, since the fault to fear is a crash."""
    settings = {**os.environ, "NAPARI_CONFIG": str(tmp_path / "napari.yaml")}
    command = [sys.executable, Path(__file__).with_name("clicking.py"), "0", "80", tmp_path]
    subprocess.run(command, env=settings, check=True)


def test_the_window_of_levar_gui(viewer, monkeypatch, run, settle, tmp_path):
    monkeypatch.setattr("napari.Viewer", lambda **options: viewer)
    _, dock = open_window()
    assert dock.inputs.truth.value is viewer.layers[2]
    np.save(tmp_path / "cube.npy", spotted_cube()[0])
    open_window(tmp_path / "cube.npy")
    settle(dock)
    run(dock)
    assert flagged(dock) == SPOTS


@pytest.mark.soak
def test_the_gui_thread_compiles_nothing_in_a_first_run(tmp_path):
    script = """
import threading
from qtpy.QtTest import QTest
from numba.core.dispatcher import Dispatcher

load = Dispatcher.compile

def watched(self, signature):
    if threading.current_thread() is threading.main_thread():
        print("on the GUI thread:", self.py_func.__name__)
    return load(self, signature)

Dispatcher.compile = watched
from napari_levar.launch import open_window

viewer, dock = open_window()
dock.run()
while dock.busy or dock.buttons.warm_up.busy:
    QTest.qWait(20)
print(len(viewer.layers), "layers")
viewer.add_shapes().add_polygons([[(0, 0), (0, 9), (5, 5), (9, 0)]])
"""
    settings = {**os.environ, "NAPARI_CONFIG": str(tmp_path / "napari.yaml")}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    assert done.stdout == "7 layers\n"


def test_the_first_result_waits_for_neither_the_warm_up_nor_the_roc_layer(
    viewer, dock, monkeypatch, wait_until, settle
):
    compiled = threading.Event()
    monkeypatch.setattr(kernels, "for_paths", kernels.Once(lambda: compiled.wait(60)))
    cube, truth = spotted_cube()
    viewer.add_image(cube)
    dock.inputs.truth.value = viewer.add_labels(truth)
    assert dock.buttons.warm_up.busy
    dock.run()
    assert not dock.buttons.warm_up.busy
    wait_until(lambda: dock.image.result.found)
    assert (flagged(dock), dock.image.result_layers.roc) == (SPOTS, None)
    compiled.set()
    settle(dock)
    assert dock.image.result_layers.roc in viewer.layers
    assert viewer.layers.selection.active is dock.image.result_layers.mask


@pytest.mark.no_window
def test_the_warm_up_rehearses_the_chosen_image(viewer, dock, monkeypatch, wait_until):
    runs, real = [], levar.Analysis.run
    monkeypatch.setattr(levar.Analysis, "run", lambda *a, **k: runs.append(a) or real(*a, **k))
    monkeypatch.setattr(warm_up, "_rehearsed", set())
    monkeypatch.setattr(warm_up, "START_MS", 0)
    monkeypatch.setattr(warm_up, "REHEARSED_VALUES", 6 * 30 * 30)
    viewer.add_image(np.moveaxis(spotted_cube()[0], 0, -1).copy())
    dock.form.detector.value = "rx"
    wait_until(lambda: not dock.buttons.warm_up.busy)
    scene, recipe = runs[0]
    assert (scene.data.shape, scene.data.strides[0], recipe.detector) == ((6, 30, 30), 4, "rx")
    assert len(viewer.layers) == 1


def test_an_old_napari_is_named_before_anything_is_connected(monkeypatch):
    monkeypatch.setattr("napari.__version__", "0.5.6")
    with pytest.raises(ImportError, match=r"0\.6 or later, not 0\.5\.6"):
        runpy.run_path(napari_levar.__file__)


def test_the_two_manifests_are_one_file():
    top = Path(__file__).parents[2] / "napari.yaml"
    assert top.samefile(top.parent / "src" / "napari_levar" / "napari.yaml")
    assert (Path(napari_levar.__file__).parent / "napari.yaml").read_text() == top.read_text()
