import gc

import pytest
from napari.components import ViewerModel
from napari.utils._proxies import PublicOnlyProxy
from npe2 import PluginManager
from qtpy.QtCore import QThreadPool

from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.qt import dialogs
from napari_levar.session import warm_up
from napari_levar.session.session import Session

PATIENCE_MS = 120_000  # the first run compiles the kernels


@pytest.fixture(autouse=True)
def _quick_collections():
    """napari collects garbage for each layer that it removes, and would walk all its modules."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def viewer(request, qtbot, wait_until, monkeypatch):
    """A real napari window, not shown. Its workers have ended before it closes.

    Most of a test's time goes to that window, so one marked `no_window` gets only its model.
    """
    for delay in ("START_MS", "RESUME_MS"):  # or a warm-up could start as the window closes
        monkeypatch.setattr(warm_up, delay, 10**8)
    for dialog in ("file_to_open", "files_to_open", "file_to_save", "folder"):  # it would hang
        monkeypatch.setattr(dialogs, dialog, lambda _, title, *more: pytest.fail(f"Asked: {title}"))
    no_window = request.node.get_closest_marker("no_window")
    viewer = ViewerModel() if no_window else request.getfixturevalue("make_napari_viewer")()
    if "napari-levar" not in PluginManager.instance():  # a window would have found it
        PluginManager.instance().discover()
    yield viewer
    wait_until(lambda: not any(image.busy for image in Session.watching(viewer).images))
    qtbot.wait(5)  # lets a queued worker start
    QThreadPool.globalInstance().waitForDone(PATIENCE_MS)
    qtbot.wait(5)
    if no_window:
        viewer.layers.clear()


@pytest.fixture
def wait_until(qtbot):
    """`wait_until(condition)` keeps the window alive until `condition()` holds."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)


@pytest.fixture
def add_dock(viewer):
    """`add_dock(kind)` makes a widget of that class, and docks it as the Plugins menu does."""

    docks = []

    def add(kind, name=None):
        widget = kind(PublicOnlyProxy(viewer))
        if hasattr(viewer, "window"):
            viewer.window.add_dock_widget(widget, name=name or kind.__name__)
        else:
            docks.append(widget)
        return widget

    return add


@pytest.fixture
def dock(add_dock):
    return add_dock(DetectWidget)


@pytest.fixture
def answer(monkeypatch):
    """`answer(dialog, *replies)` replies to that dialog in turn, and gives what it was asked."""

    def install(dialog, *replies):
        asked, replies = [], iter(replies)

        def reply(parent, *words):
            asked.append((type(parent), *words))  # napari checks that nobody keeps its window
            return next(replies)

        monkeypatch.setattr(dialogs, dialog, reply)
        return asked

    return install


@pytest.fixture
def settle(wait_until):
    """`settle(dock)` waits until the Detect widget has finished, and its objects are counted."""
    return lambda dock: wait_until(lambda: not dock.busy)


@pytest.fixture
def run(settle):
    """`run(dock)` presses Run, waits, and fails on an error."""

    def press(dock):
        dock.buttons.run.native.click()
        settle(dock)
        assert not dock.buttons.status.note.is_error, dock.buttons.status.note.value

    return press
