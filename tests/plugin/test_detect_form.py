"""The controls, and the recipe that they stand for."""

import dataclasses

import numpy as np
import pytest
from plugin.detecting import spotted_cube, status
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QGraphicsView,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QScrollArea,
    QSlider,
    QTabBar,
    QTableView,
    QWidget,
)

import levar
from levar import Recipe
from levar.recipe.settings import SETTINGS
from napari_levar.docks.detect.detect_dock import DetectWidget
from napari_levar.docks.model.model_dock import ModelWidget
from napari_levar.docks.tune.tune_dock import TuneWidget
from napari_levar.qt.window import corner_text


def shown(dock):
    controls = {name: control.widget for name, control in dock.form.controls.items()}
    controls |= {
        "Bands": dock.form.band_mode,
        "Show": dock.view.choice,
        "Axis": dock.inputs.band_axis,
    }
    return {name for name, control in controls.items() if control.native.isVisibleTo(dock.native)}


def test_the_dock_opens_with_the_default_and_the_papers_choices_in_sight(dock):
    assert dock.image.recipe() == Recipe()
    assert dock.buttons.preset.value != "Custom"
    assert {"Bands", "detector", "order", "method"} <= shown(dock)
    dock.form.detector.value = "ar"
    assert "paper" in dock.form.detector.current_choice


@pytest.mark.no_window
def test_a_new_setting_gets_its_control(monkeypatch, add_dock):
    seed = dataclasses.replace(SETTINGS["seed"], label="New", needs=lambda _: True, in_sight=True)
    monkeypatch.setitem(SETTINGS, "seed", seed)
    dock = add_dock(DetectWidget)
    dock.form.seed.value = 5
    assert ("seed" in shown(dock), dock.form.seed.label, dock.image.recipe().seed) == (
        True,
        "New",
        5,
    )


@pytest.mark.no_window
def test_each_kind_of_image_has_its_own_choice_of_bands(viewer, dock, run):
    cube, _ = spotted_cube()
    viewer.add_image(cube, metadata={"wavelengths": range(400, 901, 100)})
    dock.form.band_mode.value, dock.form.wavelengths.value = "By wavelength", "390-510, 880-950"
    run(dock)
    assert dock.image.result.analysis.detection.bands == (0, 1, 5)
    dock.inputs.image.value = viewer.add_image(np.moveaxis(cube[:3], 0, -1).astype("u1"))
    assert dock.form.band_mode.choices == ("All", "Red", "Green", "Blue")
    assert dock.image.recipe() == Recipe()
    assert not shown(dock) & {"Show", "Axis", "bands", "wavelengths", "wavelength_range"}
    dock.form.band_mode.value = "Green"
    run(dock)
    assert dock.image.recipe().bands == (1,)
    assert "on green" in status(dock)
    viewer.add_image(cube[0])
    assert "Bands" not in shown(dock)
    assert dock.image.recipe() == Recipe()


@pytest.mark.no_window
def test_a_recipe_survives_the_form(viewer, dock):
    viewer.add_image(spotted_cube()[0])
    odd = Recipe(
        variable="cube",
        support=((0, 2), (-2, 0)),
        order=(2, 1, 3),
        detector="ar3d",
        flatten=2.125,
        seed=2**40,
        wavelengths=(500.25, 600),
        wavelengths_optional=True,
        wavelength_range=(400, 700),
        target_size=5,
        percentile=99,
        max_area=50,
    )
    for recipe in (odd, Recipe(bands=(4, 1, 2), stack=True), *levar.PRESETS.values(), Recipe()):
        dock.inputs.band_axis.value = 0
        dock.session.use_recipe(recipe)
        assert dock.image.settings == recipe
    dock.session.use_recipe(odd)
    dock.form.margin.value = 3
    assert dock.image.settings == odd.replace(margin=3)
    assert dock.image.recipe() == odd.replace(margin=3, seed=0, target_size=None)  # they are idle
    assert dock.buttons.preset.value == "Custom"


def test_only_the_options_that_apply_are_shown(dock):
    for section in dock.sections:
        section.expand(animate=False)
    options = {name for name in dock.form.controls if SETTINGS[name].used_by}
    assert not shown(dock) & {"sample_size", "seed"}
    dock.form.method.value = "approx"
    for name, detector in levar.DETECTORS.items():
        dock.form.detector.value = name
        assert shown(dock) & options == detector.options & options
    dock.form.detector.value = "rx"
    assert dock.image.recipe() == Recipe(detector="rx")


@pytest.mark.no_window
def test_the_skin_preset_and_a_tuned_threshold(viewer, dock, run, settle):
    viewer.open_sample("napari-levar", "skin")
    dock.buttons.preset.value = "Skin"
    run(dock)
    expected = levar.analyse(levar.samples.skin(bands=None), levar.PRESETS["Skin"])
    np.testing.assert_array_equal(dock.image.result_layers.mask.data, expected.found.mask)

    dock.slider.number.setValue(7.5)
    assert dock.image.recipe() == levar.PRESETS["Skin"].replace(threshold=7.5)
    run(dock)
    assert dock.image.result.threshold == 7.5
    dock.form.detector.value = "rx"
    assert dock.image.recipe().threshold is None  # it was chosen for another scale
    dock.buttons.preset.value = "Skin"
    assert dock.image.recipe() == levar.PRESETS["Skin"]
    run(dock)
    assert dock.image.result.recipe == levar.PRESETS["Skin"]


@pytest.mark.no_window
def test_each_image_keeps_its_truth_and_shows_its_wavelength(viewer, dock):
    airfield, its_truth = viewer.open_sample("napari-levar", "airfield")
    skin, skin_truth = viewer.open_sample("napari-levar", "skin")
    assert "ynthetic" in airfield.name
    assert (dock.inputs.image.value, dock.inputs.truth.value) == (skin, skin_truth)
    dock.inputs.image.value = airfield
    assert dock.inputs.truth.value is its_truth
    viewer.dims.set_current_step(0, 5)
    wavelength = levar.samples.airfield().wavelengths[5]
    assert corner_text(viewer).text == f"Band 5: {wavelength:.0f} nm"
    dock.form.band_mode.value = "By number"
    assert dock.image.recipe().bands == (5,)
    dock.inputs.image.value = viewer.add_image(np.zeros((9, 9)))
    assert dock.inputs.truth.value is None


@pytest.mark.parametrize("kind", [DetectWidget, TuneWidget, ModelWidget])
def test_every_control_has_a_tooltip(add_dock, kind):
    widget = add_dock(kind)
    root = getattr(widget, "native", widget)
    kinds = (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QSlider, QTableView)
    kinds += (QGraphicsView, QPlainTextEdit)
    parts_of_others = (QAbstractSpinBox, QTabBar, QTableView)
    controls = [child for child in root.findChildren(QWidget) if isinstance(child, kinds)]
    controls = [one for one in controls if not isinstance(one.parent(), parts_of_others)]
    controls += [action for menu in root.findChildren(QMenu) for action in menu.actions()]
    assert len(controls) > 15
    assert [control for control in controls if len(control.toolTip()) < 20] == []
    for tabs in root.findChildren(QTabBar):
        assert all(tabs.tabToolTip(number) for number in range(tabs.count()))


def test_it_fits_a_small_screen(viewer, dock, qtbot, run):
    viewer.window.show()
    window = dock.native.window()
    viewer.open_sample("napari-levar", "airfield")
    run(dock)
    dock.form.method.value = "approx"
    for section in dock.sections:
        section.expand(animate=False)
    window.resize(1366, 700)
    qtbot.wait(200)
    assert window.width() <= 1366
    assert window.height() <= 768
    for widget in (dock.buttons.run.native, dock.slider.slider, dock.buttons.export.native):
        assert widget.visibleRegion().boundingRect() == widget.rect()
    area = dock.native.findChild(QScrollArea)
    assert area.widget().width() <= area.viewport().width()
    for child in dock.native.findChildren(QWidget):
        one_line = isinstance(child, QLabel) and not child.wordWrap()
        if child.isVisible() and (one_line or isinstance(child, QAbstractButton)):
            assert child.width() >= child.sizeHint().width(), child.text()
