"""What each part of `spectral` contributes, and how it does on a scene that chose nothing.

python benchmarks/spectral_study.py FOLDER_OF_LABELLED_SCENES
"""

import itertools
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

import levar

PARTS = {
    "as it is": {},
    "without clutter": {"spectral.CLUTTER_POWER": 0.0},
    "without `ar`": {"spectral.AR_SHARE": 0.0},
    "without contrast": {"spectral.AR_SHARE": 1.0},
    "equal weights on the components": {"innovations.HALF_WEIGHT": np.inf},
    "4 components": {"innovations.COMPONENTS": 4},
    "outliers kept in the fit": {"innovations._ORDINARY": np.inf},
    "target size 1": {"spectral.TARGET_SIZE": 1},
    "target size 20": {"spectral.TARGET_SIZE": 20},
}
GRID = {
    "spectral.CLUTTER_POWER": (0.6, 0.8, 1.0),
    "spectral.AR_SHARE": (0.2, 1 / 3, 0.5),
    "spectral.TARGET_SIZE": (3, 6, 10),
    "innovations.COMPONENTS": (8, 16, 24),
}


def accuracy(scenes, constants):
    """(scene, 2): AUC and average precision, with the detector's constants replaced."""
    with ExitStack() as patches:
        for name, value in constants.items():
            patches.enter_context(patch(f"levar.detection.detectors.{name}", value))
        curves = [levar.roc(levar.detect(s, detector="spectral").score, s.truth) for s in scenes]
    return np.array([(curve.auc, curve.average_precision) for curve in curves])


def report(name, figures):
    auc, precision = figures.mean(axis=0)
    print(f"| {name} | {auc:.4f} | {precision:.3f} | {figures[:, 0].min():.3f} |")


def main(folder):
    scenes = [levar.read(path) for path in sorted(Path(folder).glob("*.mat"))]
    print("| | mean AUC | mean AP | worst AUC |\n|---|---|---|---|")
    for name, constants in PARTS.items():
        report(name, accuracy(scenes, constants))

    settings = [dict(zip(GRID, row, strict=True)) for row in itertools.product(*GRID.values())]
    figures = np.array([accuracy(scenes, constants) for constants in settings])
    aucs = figures[..., 0]
    chosen = (aucs.sum(axis=1, keepdims=True) - aucs).argmax(axis=0)  # by the other scenes
    report("leaving one scene out", figures[chosen, np.arange(len(scenes))])
    report(f"the worst of the {len(settings)} settings", figures[aucs.mean(axis=1).argmin()])


if __name__ == "__main__":
    main(sys.argv[1])
