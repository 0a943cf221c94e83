import pytest
from qtpy.QtCore import QThreadPool

PATIENCE_MS = 120_000  # the first run compiles the kernels


@pytest.fixture
def viewer(make_napari_viewer, qtbot):
    """A real napari window, not shown. Its workers have ended before it closes."""
    yield make_napari_viewer()
    qtbot.wait(5)  # lets a queued worker start
    QThreadPool.globalInstance().waitForDone(PATIENCE_MS)
    qtbot.wait(5)


@pytest.fixture
def wait_until(qtbot):
    """`wait_until(condition)` keeps the window alive until `condition()` holds."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)


@pytest.fixture
def dock(viewer):
    """The Detect widget, docked as the Plugins menu does it."""
    from napari.utils._proxies import PublicOnlyProxy

    from napari_levar.detect.widget import DetectWidget

    widget = DetectWidget(PublicOnlyProxy(viewer))
    viewer.window.add_dock_widget(widget, name="Detect anomalies")
    return widget


@pytest.fixture
def settle(wait_until):
    """`settle(dock)` waits until the Detect widget has finished, and its objects are counted."""
    return lambda dock: wait_until(
        lambda: not dock.busy and not (dock.tuning() and dock.tuning().busy)
    )


@pytest.fixture
def run(settle):
    """`run(dock)` presses Run, waits, and fails on an error."""

    def press(dock):
        dock.buttons.run.native.click()
        settle(dock)
        assert not dock.activity.status.is_error, dock.activity.status.value

    return press
