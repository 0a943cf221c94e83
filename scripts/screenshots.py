"""Remake the screenshots in docs/images from the synthetic samples, in a real window.

Without a display: xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/screenshots.py
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDockWidget

from napari_levar.launch import open_window
from napari_levar.qt.window import fit_view

SCRIPTS = Path(__file__).resolve().parent
IMAGES = SCRIPTS.parent / "docs" / "images"
SIZE = (1366, 768)
BAND = 8


def settle(dock):
    while dock.busy or (dock.tuning() and dock.tuning().busy):
        QTest.qWait(20)
    QTest.qWait(700)


def main():
    viewer, dock = open_window()
    window = dock.native.window()
    window.resize(*SIZE)
    docks = {one.windowTitle(): one for one in window.findChildren(QDockWidget)}
    viewer.dims.set_current_step(0, BAND)

    def save(name):
        settle(dock)
        window.resizeDocks([dock.native.parent()], [350], Qt.Orientation.Horizontal)
        window.resizeDocks([docks["layer list"]], [SIZE[1]], Qt.Orientation.Vertical)
        settle(dock)
        fit_view(viewer)
        settle(dock)
        window.grab().save(str(IMAGES / f"{name}.png"))

    theme, viewer.theme = viewer.theme, "dark"
    for _ in range(2):  # the second run's time holds no loading of kernels
        dock.run()
        settle(dock)
    viewer.layers.selection.active = dock.tuning().score_layer
    save("detect")

    viewer.theme = "light"
    apron = np.array([(80, 20), (108, 185), (185, 170), (165, 12)])
    dock.inputs.region.value = viewer.add_shapes(
        apron, shape_type="polygon", name="apron", face_color="transparent", edge_color="yellow"
    )
    dock.form.detector.value = "spectral"
    dock.sections[0].expand()
    dock.run()
    settle(dock)
    viewer.layers.selection.active = dock.tuning().score_layer
    save("detect-region")

    viewer.theme = "dark"
    for layer in viewer.layers[1:]:
        layer.visible = False
    _, model = viewer.window.add_plugin_dock_widget("napari-levar", "AR model")
    model.run()
    while model.busy:
        QTest.qWait(20)
    save("ar-model")
    viewer.theme = theme
    viewer.close()


if __name__ == "__main__":
    main()
    subprocess.run([sys.executable, SCRIPTS / "skin_screenshots.py"], check=True)
