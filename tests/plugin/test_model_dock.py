import threading

import dask.array as da
import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt

import levar
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.docks.model.model_dock import ModelWidget
from napari_levar.session import fitting

IMAGE = levar.simulate((90, 120), (2, 1), coefficients=[0.15] * 5, stationary=True, rng=0).data


@pytest.fixture
def dock(add_dock):
    return add_dock(ModelWidget)


@pytest.fixture
def fit(dock, wait_until):
    def press():
        dock.fit_button.native.click()
        wait_until(lambda: not dock.busy)
        return dock.status.note.value

    return press


def test_the_order_kernel_and_residuals_are_shown_over_the_image(viewer, dock, fit):
    source = viewer.add_image(IMAGE, name="a", scale=(2, 3), translate=(5, 7))
    fit()
    expected, residuals = levar.fit(IMAGE, (2, 1)), viewer.layers["a residuals"]
    assert dock.view.headline.value == "Order (2, 1), the best by BIC"
    np.testing.assert_allclose(residuals.data, expected.residuals, atol=1e-6)
    assert dock.view.orders.picture.image.shape == (8, 8)
    assert dock.view.orders.picture.image[2, 1] == 0
    assert dock.view.kernel.picture.image[0, 0] == pytest.approx(expected.by_offset[-2, -1])
    assert len(dock.view.kernel.marks.data) == 5 + 1  # a dot each, and the cross
    source.translate = (9, 1)
    assert residuals.data_to_world((4, 6)) == source.data_to_world((4, 6))


def test_it_becomes_a_tab_beside_the_detect_dock(viewer, add_dock, wait_until):
    viewer.window.show()
    first, second = add_dock(DetectWidget).native.parent(), add_dock(ModelWidget).parent()
    wait_until(lambda: first.window().tabifiedDockWidgets(first) == [second])


@pytest.mark.no_window
def test_a_second_fit_updates_the_same_layers(viewer, dock, fit):
    viewer.add_image(IMAGE, name="a")
    dock.form.method.value, dock.form.sample_size.value = "approx", 400
    fit()
    layers = list(viewer.layers)
    assert viewer.layers["a sampled"].data.sum() == 400
    dock.form.criterion.value, dock.form.support.value = "given", "full"
    fit()
    assert list(viewer.layers) == layers
    assert "not causal" in dock.view.remarks.value
    assert not dock.view.tabs.isTabVisible(0)
    dock.form.method.value = "ols"
    fit()
    assert list(viewer.layers) == layers[:2]
    viewer.add_image(IMAGE.T)
    assert (dock.status.note.value, dock.view.isHidden()) == ("", True)
    dock.inputs.image.value = layers[0]
    assert dock.status.note.value.endswith("of a.") and not dock.view.isHidden()


def test_a_click_on_the_heat_map_fits_that_order(viewer, dock, fit, qtbot, wait_until):
    viewer.add_image(IMAGE)
    viewer.window._qt_window.show()
    fit()
    qtbot.wait(50)
    grid = dock.view.orders
    place = grid.mapFromScene(grid.getViewBox().mapViewToScene(QPointF(4, 3)))
    qtbot.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=place)
    wait_until(lambda: not dock.busy)
    assert dock.view.headline.value == "Order (3, 4); BIC picks (2, 1)"


@pytest.mark.no_window
def test_bands_a_region_and_dask_reach_the_core(viewer, dock, fit):
    cube = np.dstack([IMAGE, IMAGE**2, 3 * IMAGE, IMAGE**3, IMAGE**2])
    viewer.add_image(da.from_array(cube, (40, 50, 2)), name="a")
    corners = [(-0.5, -0.5), (-0.5, 59.5), (49.5, 59.5), (49.5, -0.5)]
    dock.form.bands.value = "0, 2"
    fit()
    dock.inputs.region.value = viewer.add_shapes([corners], shape_type="polygon")
    fit()
    expected = levar.fit(2 * IMAGE[:50, :60], (2, 1))
    np.testing.assert_allclose(dock.image.fit.found.model.coefficients, expected.coefficients)
    assert [layer.name for layer in viewer.layers].count("a by band") == 1
    assert viewer.layers["a residuals"].data.shape == IMAGE.shape


def test_a_large_image_gets_multiscale_layers(viewer, dock, fit, monkeypatch):
    monkeypatch.setattr(fitting, "MULTISCALE_SIDE", 1000)
    viewer.add_image(da.from_array(np.tile(IMAGE, (1, 20)), 700), name="a")
    dock.form.method.value = "uniform"
    fit()
    assert viewer.layers["a residuals"].multiscale
    assert viewer.layers["a sampled"].multiscale


@pytest.mark.parametrize(
    ("data", "message"),
    [(None, "Open an image"), (np.ones((3, 3)), "Lower the order"),
     (np.ones((2, 5, 40, 40)), "not to a stack")],
)  # fmt: skip
@pytest.mark.no_window
def test_an_error_is_a_sentence_and_the_dock_goes_on(viewer, dock, fit, data, message):
    if data is not None:
        viewer.add_image(data)
    assert message in fit()
    dock.inputs.image.value = viewer.add_image(np.full((40, 40), 3.0))
    fit()
    assert "perfect" in dock.view.remarks.value


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_an_interrupted_fit_leaves_nothing(viewer, dock, monkeypatch, qtbot, how):
    source, release, real = viewer.add_image(IMAGE), threading.Event(), fitting.run
    monkeypatch.setattr(fitting, "run", lambda *arguments: release.wait(30) and real(*arguments))
    dock.run()
    if how == "cancel":
        dock.status.cancel.native.click()
    else:
        viewer.layers.remove(source)
    assert not dock.busy
    release.set()
    qtbot.wait(200)
    assert dock.image.fit is None
    assert all(layer is source for layer in viewer.layers)


@pytest.mark.no_window
def test_saving_asks_before_it_replaces(viewer, dock, fit, wait_until, answer, tmp_path):
    viewer.add_image(IMAGE, name="a/b")
    fit()
    answer("folder", tmp_path, tmp_path)
    answer("decide", None)
    dock.save_button.native.click()
    wait_until(lambda: not dock.busy)
    assert "order (2, 1)" in (tmp_path / "a_b_model.txt").read_text()
    dock.save_button.native.click()
    assert not dock.busy
