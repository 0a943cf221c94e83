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
