import threading
import time
from functools import partial

import numpy as np
import pytest
from napari.components import ViewerModel
from pyproj import CRS
from qtpy.QtCore import QObject, Qt

from levar.base.progress import checkpoint, stage
from napari_levar.layers.scenes import is_source
from napari_levar.qt.activity import Activity, StatusLine
from napari_levar.qt.controls import LayerChooser, Note
from napari_levar.qt.worker import Runner


def endless(started, stopped):
    def job():
        started.set()
        try:
            with stage(0.5):
                pass
            while True:
                checkpoint()
                time.sleep(0.005)
        finally:
            stopped.set()

    return job


def test_the_job_runs_elsewhere_and_calls_back_here(wait_until):
    runner, seen = Runner(), []
    runner.start(
        lambda: threading.get_ident(),
        lambda there: seen.extend([there, threading.get_ident(), runner.busy]),
        seen.append,
    )
    wait_until(lambda: seen)
    assert seen[0] != threading.get_ident()
    assert seen[1:] == [threading.get_ident(), False]


@pytest.mark.parametrize("kind", [ValueError, RuntimeError, OSError])
def test_an_error_is_one_sentence(wait_until, kind):
    def job():
        raise kind("The order is too high.")

    runner, errors = Runner(), []
    runner.start(job, pytest.fail, errors.append)
    wait_until(lambda: errors)
    assert "The order is too high." in errors[0]
    assert not runner.busy


@pytest.mark.parametrize("how", ["cancel", "supersede", "destroy"])
def test_a_dropped_job_stops_and_never_calls_back(qtbot, wait_until, how):
    parent, seen = QObject(), []
    activity = Activity(parent)
    runner, row = activity.runner, StatusLine(None)
    row.follow(activity)
    started, stopped = threading.Event(), threading.Event()
    runner.start(endless(started, stopped), seen.append, seen.append)
    wait_until(lambda: row.bar.value() == 50)
    if how == "cancel":
        row.cancel.native.click()
        assert not runner.busy
    elif how == "supersede":
        runner.start(lambda: "new", seen.append, seen.append)
    else:
        parent.deleteLater()
    wait_until(stopped.is_set)
    qtbot.wait(100)
    assert seen == (["new"] if how == "supersede" else [])


def test_the_chooser_keeps_its_layer_through_renames_and_additions(qtbot):
    viewer, changes = ViewerModel(), []
    chooser = LayerChooser(viewer, is_source, "The image.")
    first, second = (viewer.add_image(np.zeros((5, 5)), name=name) for name in "ab")
    chooser.value = second
    chooser.changed.connect(changes.append)
    second.name = "None"
    viewer.layers.remove(first)
    chooser.reset_choices()
    assert (chooser.value, chooser.choices, changes) == (second, (None, second), [])
    chooser.value = None
    chooser.value = second
    viewer.layers.remove(second)
    assert (chooser.value, changes) == (None, [None, second])  # deleting is no choice


def test_a_note_shows_markup_as_text(qtbot):
    note = Note()
    note.complain("<b>name</b>")
    assert note.native.textFormat() == Qt.TextFormat.PlainText
    assert note.value == "<b>name</b>"


def test_jobs_in_a_row_may_use_pyproj(wait_until):
    """On one of Qt's own threads, the second job would crash the process."""
    runner, codes = Runner(), []
    for count, code in enumerate(range(32631, 32637), 1):
        runner.start(partial(lambda code: CRS(code).to_epsg(), code), codes.append, codes.append)
        wait_until(lambda count=count: len(codes) == count)
    assert codes == [*range(32631, 32637)]
