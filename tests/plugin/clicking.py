"""Random clicks in a real window: `python clicking.py SEED ACTIONS FOLDER`.

It fails on a crash, on any exception, and if a dock or the canvas differs from the session.
"""

import logging
import os
import random
import sys
import traceback
from pathlib import Path

import napari
import numpy as np
from qtpy.QtGui import QOpenGLContext
from qtpy.QtTest import QTest
from scipy.io import savemat

import levar


def fail(*error):
    traceback.print_exception(*error)
    os._exit(1)


def watch_gl_context(viewer):
    """Drawing commands that run in another widget's context crash only now and then."""
    canvas = viewer.window._qt_viewer.canvas
    context = canvas._scene_canvas.context
    flush = context.flush_commands

    def checked(*arguments):
        if QOpenGLContext.currentContext() is not canvas.native.context():
            traceback.print_stack()
            fail(AssertionError("Drawing commands ran in another OpenGL context."))
        flush(*arguments)

    context.flush_commands = checked


def main(seed, count, folder):
    for number in range(3):
        scene = levar.samples.airfield(number, size=64, bands=6)
        savemat(
            folder / f"{number}.mat", {"data": np.moveaxis(scene.data, 0, -1), "map": scene.truth}
        )
    chance = random.Random(seed)
    viewer = napari.Viewer()
    _, dock = viewer.window.add_plugin_dock_widget("napari-levar", "Detect anomalies")
    _, tuner = viewer.window.add_plugin_dock_widget("napari-levar", "Tune and review")
    session = dock.session
    sys.excepthook = fail
    watch_gl_context(viewer)
    logging.getLogger("napari_levar").addFilter(lambda record: fail(*record.exc_info))

    def rest():
        while dock.busy or any(image.busy for image in session.images):
            QTest.qWait(10)

    def open_and_run():
        dock.loader.open(folder / f"{chance.randrange(3)}.mat")
        rest()
        dock.run()
        rest()

    def delete():
        if viewer.layers:
            viewer.layers.selection.active = chance.choice(viewer.layers)
            viewer.layers.remove_selected()

    def clear():
        viewer.layers.clear()

    def choose_image():
        dock.inputs.image.value = chance.choice(dock.inputs.image.choices)

    def choose_score():
        tuner.score.value = chance.choice(tuner.score.choices)

    def decide():
        tuner.review.objects.go_to(chance.randrange(5))
        tab = tuner.review
        for button in chance.choices([tab.accept, tab.reject, tab.group, tab.more, tab.undo], k=2):
            button.native.click()

    def turn_tabs():
        chance.choice([dock.native, tuner]).parent().raise_()
        tuner.tabs.setCurrentIndex(chance.randrange(4))

    def drag():
        dock.slider.slider.setValue(chance.randrange(400, 900))

    def change_order():
        dock.form.order[0].value = chance.randint(1, 2)

    weights = {delete: 12, open_and_run: 4, clear: 1, dock.run: 3, choose_image: 2}
    weights |= {choose_score: 1, decide: 2, turn_tabs: 3, drag: 1, change_order: 1}
    for action in [open_and_run, *chance.choices([*weights], [*weights.values()], k=count)]:
        print(action.__name__, flush=True)
        action()
        QTest.qWait(chance.choice([0, 5, 60]))
        assert dock.inputs.image.value is session.current.layer
        assert tuner.score.value is session.current.result.score_layer
        for image in session.images:
            made = [*image.overlays.layers.values(), *image.result_layers.all()]
            assert all(layer in viewer.layers for layer in made)
    rest()
    viewer.close()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
