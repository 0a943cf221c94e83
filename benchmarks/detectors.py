"""Run every detector on every labelled scene, and rewrite the tables of docs/detectors.md.

python benchmarks/detectors.py [--no-times]

The scenes are the files in $LEVAR_DATA/scenes, or in $LEVAR_DATA itself if it has no such folder.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_time, hardware, markdown_table, rewrite, spoken

import levar
from levar.io.read.folders import list_scenes, truth_beside

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "detectors.md"

# The marker of each table: how a figure is written, and which is the best.
TABLES = {
    "auc": ("{:.4f}".format, max),
    "precision": ("{:.3f}".format, max),
    "f1": ("{:.2f}".format, max),
    "time": (spoken, min),
}


def labelled_scenes():
    folder = Path(os.environ.get("LEVAR_DATA", ROOT.parent / "shared" / "data"))
    if (folder / "scenes").is_dir():
        folder /= "scenes"
    paths = list_scenes(folder) if folder.is_dir() else []
    scenes = {path.stem: levar.read(path, truth=truth_beside(path)) for path in paths}
    scenes = {name: scene for name, scene in scenes.items() if scene.truth is not None}
    if not scenes:
        raise SystemExit(f"There are no labelled scenes in {folder}. Set LEVAR_DATA.")
    return scenes


def measure(scene, detector, timed):
    detect = partial(levar.detect, scene, detector=detector)
    result = detect()
    curve, flagged = levar.roc(result.score, scene.truth), result.score > result.threshold
    return {
        "auc": curve.auc,
        "precision": curve.average_precision,
        "f1": 2 * (flagged & scene.truth).sum() / (flagged.sum() + scene.truth.sum()),
        "time": best_time(detect) if timed else None,
    }


def table(marker, figures):
    """A row a scene and one for the mean, with the best of each row in bold."""
    written, best = TABLES[marker]
    rows = {name: [each[marker] for each in row] for name, row in figures.items()}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    lines = []
    for name, row in rows.items():
        cells = [written(value) for value in row]
        lines.append([name, *(f"**{c}**" if c == written(best(row)) else c for c in cells)])
    return markdown_table(["scene", *(f"`{name}`" for name in levar.DETECTORS)], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-times", action="store_true", help="leave the time table as it is")
    timed = not parser.parse_args().no_times
    figures = {}
    for name, scene in labelled_scenes().items():
        print(name, flush=True)
        figures[name] = [measure(scene, detector, timed) for detector in levar.DETECTORS]
    for marker in ("auc", "precision", "f1"):
        rewrite(PAGE, marker, table(marker, figures))
    if timed:
        rewrite(PAGE, "time", f"{table('time', figures)}\n\nHardware: {hardware()}.")


if __name__ == "__main__":
    main()
