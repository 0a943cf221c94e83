"""Remake the screenshots in docs/images from the synthetic samples, in a real window.

Without a display: xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/screenshots.py
"""

from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDockWidget

from napari_levar.launch import open_window

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SIZE = (1366, 768)


def main():
    viewer, dock = open_window()
    window = dock.native.window()
    window.resize(*SIZE)
    docks = {one.windowTitle(): one for one in window.findChildren(QDockWidget)}

    def settle():
        while dock.busy:
            QTest.qWait(20)
        QTest.qWait(1000)

    def run():
        dock.run()
        settle()

    def save(name):
        window.resizeDocks([dock.native.parent()], [370], Qt.Orientation.Horizontal)
        window.resizeDocks([docks["layer list"]], [SIZE[1]], Qt.Orientation.Vertical)
        settle()
        dock.session.bring_forward(fit=True)
        settle()
        window.grab().save(str(IMAGES / f"{name}.png"))

    theme, viewer.theme = viewer.theme, "dark"
    run()
    viewer.layers.selection.active = viewer.layers[1]
    save("detect")

    viewer.theme = "light"
    apron = np.array([(72, 22), (104, 188), (190, 172), (166, 8)])
    dock.inputs.region.value = viewer.add_shapes(
        apron, shape_type="polygon", name="apron", face_color="transparent", edge_color="yellow"
    )
    dock.sections[0].expand()
    run()
    viewer.layers.selection.active = viewer.layers[1]
    save("detect-region")
    dock.sections[0].collapse()

    viewer.theme = "dark"
    del viewer.layers[2:]
    _, model = viewer.window.add_plugin_dock_widget("napari-levar", "AR model")
    model.run()
    while model.busy:
        QTest.qWait(20)
    save("ar-model")
    viewer.window.remove_dock_widget(model)

    viewer.layers.clear()
    _, truth = viewer.open_sample("napari-levar", "skin")
    viewer.layers.remove(truth)
    dock.buttons.preset.value = "Skin"
    run()
    save("skin-run")

    _, tuner = viewer.window.add_plugin_dock_widget("napari-levar", "Tune and review")
    settle()
    tuner.review.objects.go_to(0)
    for _ in range(2):
        tuner.review.accept.native.click()
        settle()
    save("skin-review")
    viewer.theme = theme
    viewer.close()


if __name__ == "__main__":
    main()
