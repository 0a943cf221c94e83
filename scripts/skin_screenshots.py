"""Walk through the skin tutorial in a real window, and save its pictures in docs/images.

Without a display: xvfb-run -a -s "-screen 0 1366x768x24" python scripts/skin_screenshots.py
"""

import os
import tempfile
from pathlib import Path

import napari
import numpy as np
from qtpy.QtTest import QTest
from scipy.io import savemat

import levar

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SIZE = (1366, 740)


def write_faces(folder):
    """Six synthetic faces, of which three are labelled."""
    folder.mkdir()
    for number, spots in enumerate((8, 3, 12, 0, 6, 10), 1):
        face = levar.samples.skin(number, spots=spots)
        variables = {"cube": np.moveaxis(face.data, 0, -1), "wavelengths": face.wavelengths}
        savemat(
            folder / f"face{number}.mat", variables | ({"gt": face.truth} if number < 4 else {})
        )


def main():
    viewer = napari.Viewer()
    viewer.theme = "dark"
    dock, detect = viewer.window.add_plugin_dock_widget("napari-levar", "Detect anomalies")
    window = dock.window()
    window.resize(*SIZE)
    runners = [detect.activity.runner]

    def settle():
        while any(thing.busy for thing in (*runners, detect.tuning()) if thing):
            QTest.qWait(20)
        QTest.qWait(500)

    def save(name):
        settle()
        window.grab().save(str(IMAGES / f"skin-{name}.png"))

    viewer.open_sample("napari-levar", "skin")
    detect.buttons.preset.value = "Skin"
    for _ in range(2):  # the time of a first run includes compiling
        detect.run()
        settle()
    viewer.reset_view()
    save("run")

    _, tuner = viewer.window.add_plugin_dock_widget("napari-levar", "Tune and review")
    runners += [tuner.activity.runner, tuner.review.spectrum.runner]
    tuner.tuning.update(threshold=2.5)
    save("tune")

    tuner.tabs.setCurrentIndex(1)
    table = tuner.review.table
    table.choose(0)
    for key in "aa":
        QTest.keyClick(table, key)
    save("review")

    tuner.tabs.setCurrentIndex(3)
    viewer.reset_view()
    write_faces(Path("faces"))
    for step in (
        lambda: tuner.study.add_files([f"faces/face{number}.mat" for number in (1, 2, 3)]),
        tuner.study.pick.native.click,
        lambda: tuner.saver.run_folder("faces", "results"),
    ):
        step()
        settle()
        print(tuner.activity.status.value)
    save("study")
    viewer.close()


if __name__ == "__main__":
    IMAGES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that the window shows no path of this computer
        main()
        os.chdir(IMAGES)
